//! What a checkpoint keeps of outside solvers, and how they follow a run that is changed or starts over.

use itertools::{Itertools, chain};

use super::Outside;
use super::coupled_solver::CoupledSolver;
use crate::agent::on_threads;
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::host::Host;
use crate::model::Model;
use crate::protocol::{Shard, Topic};

/// The table of a solver's own state. Its keys are the number of bytes, and then the bytes.
const STATE: &str = "outside state";

fn packed(bytes: &[u8]) -> Vec<u64> {
    let word = |chunk: &[u8]| u64::from_le_bytes(std::array::from_fn(|place| chunk.get(place).copied().unwrap_or(0)));
    chain!([bytes.len() as u64], bytes.chunks(8).map(word)).collect()
}

fn unpacked(words: &[u64]) -> Option<Vec<u8>> {
    let (&length, words) = words.split_first()?;
    Some(words.iter().flat_map(|word| word.to_le_bytes()).take(length as usize).collect())
}

impl CoupledSolver<'_> {
    /// The table whose one column is the `memo`.
    fn memo_table(&self) -> String {
        match self.outside_solver.link.place {
            0 => "outside memo".into(),
            place => format!("outside memo {place}"),
        }
    }

    pub(super) fn memo_shard(&self) -> Shard {
        let memo = self.memo();
        let keys = (0..memo.len() as u64).collect();
        Shard { table: self.memo_table(), subdomain: self.outside_solver.index, keys, columns: vec![memo] }
    }

    fn state_shard(&self) -> Option<Shard> {
        let keys = packed(self.accepted_state.as_ref()?);
        Some(Shard { table: STATE.into(), subdomain: self.outside_solver.index, keys, columns: Vec::new() })
    }

    /// Restores the memo and the solver's state from a checkpoint. A steady run can do without either.
    fn take_up(&mut self, [memo, state]: [Option<Shard>; 2], is_transient: bool) -> Result<()> {
        let fits = memo.is_none_or(|memo| self.recall(&memo.columns[0]));
        match state.and_then(|state| unpacked(&state.keys)) {
            _ if !fits => Err(self.outside_solver.link.refusal("has other points than when the checkpoint was saved")),
            _ if self.outside_solver.link.place > 0 => Ok(()),
            Some(state) => self.outside_solver.link.restore(self.accepted_state.insert(state)),
            None if is_transient => Err(self.outside_solver.link.refusal("has no state in the checkpoint")),
            None => Ok(()),
        }
    }
}

impl Outside<'_> {
    /// Fails if this model changes the parameters of a solver that reads them only at its start.
    pub fn check(&self, model: &Model) -> Result<()> {
        let deaf = self.coupled.iter().map(|coupled| &coupled.outside_solver).filter(|outside_solver| {
            let wanted = model.subdomains[outside_solver.index].solver.as_ref().map(|solver| &solver.parameters);
            !outside_solver.link.offer.follows_parameters && wanted != Some(&outside_solver.link.parameters)
        });
        Fault::any(deaf.map(|outside_solver| outside_solver.link.refusal("reads its parameters only at the start")))
    }
}

impl<'m> Host<'m> {
    /// The checkpoint shards of this rank's outside solvers. Call it between two solves.
    pub fn outside_solver_shards(&self) -> Vec<Shard> {
        let coupled = self.outside.values().flat_map(|outside| &outside.coupled);
        coupled.clone().map(CoupledSolver::memo_shard).chain(coupled.filter_map(CoupledSolver::state_shard)).collect()
    }

    /// Restores the outside solvers from a checkpoint. `read` is as in `restore`.
    pub async fn restore_outside_solvers(
        &mut self,
        bus: &Bus<'_>,
        read: impl Fn(&str, usize) -> Result<Vec<Shard>>,
    ) -> Result<(), Agreed> {
        let is_transient = self.model.time.is_some();
        for (outside, system) in self.exchanged() {
            let wanted = outside.coupled.iter().map(|it| (it.memo_table(), it.outside_solver.index)).collect_vec();
            let both =
                |(memo, subdomain): (String, _)| Ok([read(&memo, subdomain)?.pop(), read(STATE, subdomain)?.pop()]);
            let answer = |wanted: Vec<(String, usize)>| wanted.into_iter().map(both).collect::<Result<Vec<_>>>();
            let found = bus.agree(bus.ask_head(Topic::Save, wanted, answer).await).await?;
            let outside_solvers = outside.coupled.iter_mut().zip(found);
            bus.agree(on_threads(outside_solvers, |(coupled, shards)| coupled.take_up(shards, is_transient))).await?;
            outside.is_at_rest = false;
            bus.agree(outside.install(system)).await?;
        }
        Ok(())
    }

    /// Takes over the outside solvers of a host of the same pieces. They have passed `Outside::check`.
    pub async fn inherit_outside_solvers(&mut self, bus: &Bus<'_>, from: &mut Self) -> Result<(), Agreed> {
        let model = self.model;
        self.outside = std::mem::take(&mut from.outside);
        for (outside, system) in self.exchanged() {
            outside.adopt(model);
            bus.agree(outside.install(system)).await?;
        }
        Ok(())
    }

    /// Brings the outside solvers back to the start of the run.
    pub async fn rewind_outside_solvers(&mut self, bus: &Bus<'_>) -> Result<(), Agreed> {
        let is_transient = self.model.time.is_some();
        for (outside, system) in self.exchanged() {
            bus.agree(on_threads(&mut outside.coupled, CoupledSolver::rewind)).await?;
            outside.has_solved = false;
            if is_transient {
                outside.show_start(&mut system.locals);
            }
        }
        Ok(())
    }
}
