//! Saves a run between two solves, and takes it up again.

use serde::{Deserialize, Serialize};

use super::Course;
use crate::agent::Supervisor;
use crate::agent::executive::{Phase, Schedule};
use crate::agent::keeper::{Memory, Saved};
use crate::bus::Agreed;
use crate::host::Bearings;
use crate::mesh::point::rounded;
use crate::protocol::Topic;
use crate::protocol::consensus::Matter;
use crate::run::probes::ProbeHistory;
use crate::store::Block;

/// What a checkpoint of a transient run has besides the executive's counts.
#[derive(Serialize, Deserialize)]
pub struct March {
    steps: usize,
    /// Where the steps were last planned.
    origin: (usize, f64),
    written: Option<usize>,
    bearings: Bearings,
    probes: ProbeHistory,
    /// How many of the settings the last step was solved with, if more have come since.
    #[serde(default)]
    solved_with: Option<usize>,
}

impl Course<'_, '_> {
    /// Does nothing in a run without a checkpoint folder.
    pub(super) async fn save(&mut self, schedule: Option<&Schedule>, is_finished: bool) -> Result<(), Agreed> {
        let (bus, supervisor) = (self.run.bus, &mut self.run.supervisor);
        let Some(mut keeper) = supervisor.keeper.take_if(|keeper| keeper.saves()) else { return Ok(()) };
        supervisor.enter(Phase::Solve);
        let march = schedule.zip(self.host.bearings(bus).await).map(|(schedule, bearings)| March {
            steps: self.steps,
            origin: schedule.origin,
            written: self.written,
            bearings,
            probes: self.probes.history(),
            solved_with: self.solved_with.map(|model| keeper.settings(model).len()),
        });
        let memory = Memory::new(supervisor, &keeper, 0, march);
        let shards = self.host.shards().into_iter().chain(self.host.guest_shards()).collect();
        let outcome = keeper.save(bus, &mut supervisor.observer.orders, &memory, shards, is_finished).await;
        supervisor.keeper = Some(keeper);
        outcome
    }

    /// Goes on from a checkpoint if there is one. Only then does the folder lose what will not be needed.
    pub(super) async fn take_up(
        &mut self,
        saved: Option<Saved<March>>,
        schedule: &mut Option<Schedule>,
    ) -> Result<(), Agreed> {
        let bus = self.run.bus;
        let Some(Saved { mut memory, checkpoint, warnings }) = saved else {
            // Bridged jobs number their checkpoints alike.
            let last = bus.combine(Topic::Save, self.vault().map_or(0, |vault| vault.last_serial()), u64::max).await;
            return bus.agree(self.vault().map_or(Ok(()), |vault| vault.start_after(last))).await;
        };
        let (march, settings) = (memory.march.take(), std::mem::take(&mut memory.settings));
        let (solved, later) = settings.split_at(march.as_ref().and_then(|it| it.solved_with).unwrap_or(settings.len()));
        if !solved.is_empty() {
            self.run.change(&mut self.host, solved, None).await?;
        }
        let (mut bearings, mut position) = (None, None);
        if let Some(march) = march {
            (self.steps, self.time, self.written) = (march.steps, march.bearings.moment.time, march.written);
            self.probes.recall(march.probes);
            (position, bearings) = (Some((march.origin, march.bearings.moment)), Some(march.bearings));
        }
        let read = |table: &str, subdomain| checkpoint.as_ref().expect("a head has one").shards(table, subdomain);
        self.host.restore(bus, bearings, read).await?;
        if !later.is_empty() {
            self.solved_with = Some(self.run.supervisor.model);
            self.run.change(&mut self.host, later, None).await?;
        }
        if let Some(((origin, moment), schedule)) = position.zip(schedule.as_mut()) {
            *schedule = bus.agree(schedule.continued(self.run.supervisor.model, origin, self.steps, moment)).await?;
        }
        let Supervisor { executive, keeper } = &mut self.run.supervisor;
        memory.recall(executive, keeper.as_mut().expect("a resumed run has a keeper"), self.steps);
        // No job gives up a later checkpoint before all stand on this one.
        bus.concur(Matter::Restore).await;
        bus.agree(self.vault().zip(checkpoint.as_ref()).map_or(Ok(()), |(vault, it)| vault.start_from(it))).await?;

        if bus.is_head() {
            warnings.iter().for_each(|warning| log::warn!("{warning}"));
            match schedule {
                Some(_) => log::info!("resuming after step {}, at t = {}", self.steps, rounded(self.time)),
                None => log::info!("resuming after iteration {}", self.run.supervisor.iterations),
            }
        }
        self.run.network.iter_mut().for_each(|network| network.warnings.extend_from_slice(&warnings));
        let Some(schedule) = schedule else { return Ok(()) };
        self.run.supervisor.keeper.iter_mut().for_each(|keeper| keeper.steps = Some((self.steps, self.time)));
        self.write_earlier_steps().await?;
        let is_lost = checkpoint.is_none_or(|checkpoint| checkpoint.has_lost(self.time));
        if bus.combine(Topic::Save, is_lost, |a, b| a && b).await {
            self.written = None;
        }
        // The last step of a finished run is not among them, and a run that is extended may be due to write it.
        if schedule.writes(self.steps) && self.written != Some(self.steps) && self.solved_with.is_none() {
            self.host.deform(bus, &mut self.run.supervisor).await?;
            if self.steps < schedule.step_count {
                self.write(true).await?;
            }
        }
        Ok(())
    }

    async fn write_earlier_steps(&mut self) -> Result<(), Agreed> {
        self.open_writer().await;
        let mut rows = vec![Vec::new(); self.model.subdomains.len()];
        let write_mesh = |block: Block| {
            let rows = &mut rows[block.subdomain];
            for (row, &node) in (block.first.points as u32..).zip(&block.nodes) {
                rows.resize(rows.len().max(node as usize + 1), 0);
                rows[node as usize] = row;
            }
            self.writer.as_mut().expect("a head has a writer").write(block);
        };
        self.host.stream(self.run.bus, &[], true, true, write_mesh).await;
        let vault = self.run.supervisor.keeper.as_ref().and_then(|keeper| keeper.vault.as_ref());
        let replayed = vault.zip(self.writer.as_mut()).map(|(vault, writer)| vault.replay(writer, &self.arrays, &rows));
        self.run.bus.agree(replayed.unwrap_or(Ok(()))).await
    }
}
