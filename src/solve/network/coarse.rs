//! The coarse modes of a rank's pieces, whose values the root finds for the whole model.

use indexmap::IndexSet;
use itertools::{Itertools, iproduct};

use super::solver_agent::SolverAgent;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::linalg::Symmetry;
use crate::solve::gathered::Gathered;

/// The pieces' coarse matrices may have this many entries in all, since the root must hold them.
const MAX_ENTRIES: f64 = 1e8;

pub struct CoarseModes {
    pub system: Gathered,
    /// For each piece, the number of each of its coarse modes among the rank's.
    numbers: Vec<Vec<usize>>,
    count: usize,
}

impl CoarseModes {
    pub async fn new(bus: &Bus<'_>, symmetry: Symmetry, agents: &[SolverAgent]) -> Result<Self, Agreed> {
        let size = bus.sum(agents.iter().map(|agent| agent.coarse_matrix().len() as f64).sum()).await;
        let too_large = "the coarse problem of these relaxers is too large for the root; remove `relaxation`, \
                         `acceleration`, `omega` and `policy`, or use a smaller `split`";
        bus.agree(if size > MAX_ENTRIES { Err(Fault::run(too_large)) } else { Ok(()) }).await?;

        let (mut names, mut numbers, mut entries) = (IndexSet::new(), Vec::new(), Vec::new());
        for agent in agents {
            let modes = agent.ports.iter().flat_map(|port| (port.relaxed()..port.rows.len()).map(|k| (port.name, k)));
            let own = modes.map(|(name, mode)| names.insert_full((name, mode as u32)).0).collect_vec();
            let (matrix, all) = (agent.coarse_matrix(), iproduct!(0..own.len(), 0..own.len()));
            let stored = all.filter(|(i, j)| symmetry == Symmetry::General || i >= j);
            entries.extend(stored.map(|(i, j)| (own[i] as u32, own[j] as u32, matrix[[i, j]])));
            numbers.push(own);
        }
        let count = names.len();
        Ok(Self { system: Gathered::new(bus, symmetry, (names.into_iter().collect(), entries)).await?, numbers, count })
    }

    pub fn load(&self, agents: &[SolverAgent]) -> Vec<f64> {
        let mut load = vec![0.0; self.count];
        for (numbers, agent) in self.numbers.iter().zip(agents) {
            numbers.iter().zip(agent.coarse_load()).for_each(|(&number, own)| load[number] += own);
        }
        load
    }

    pub fn hand_out(&self, values: &[f64], agents: &mut [SolverAgent]) {
        for (numbers, agent) in self.numbers.iter().zip(agents) {
            agent.take_coarse(numbers.iter().map(|&number| values[number]).collect());
        }
    }
}
