//! Saves a run between two solves, and takes it up again.

use serde::{Deserialize, Serialize};

use super::Driver;
use crate::agent::Supervisor;
use crate::agent::executive::{Phase, Schedule, StepControl};
use crate::agent::keeper::{Memory, Saved};
use crate::bus::Agreed;
use crate::host::GlobalState;
use crate::mesh::point::rounded;
use crate::protocol::Topic;
use crate::protocol::consensus::Matter;
use crate::run::probes::ProbeHistory;
use crate::store::Block;

/// What a checkpoint of a transient run has besides the executive's counts.
#[derive(Serialize, Deserialize)]
pub struct TransientState {
    steps: usize,
    /// The step count and the time at which the schedule was last planned.
    origin: (usize, f64),
    written: Option<usize>,
    #[serde(rename = "bearings")]
    global_state: GlobalState,
    probes: ProbeHistory,
    /// How many of the settings the last step was solved with, if more have come since.
    #[serde(default)]
    solved_with: Option<usize>,
    /// A checkpoint of format 1 has none, since it took the stated steps.
    #[serde(default)]
    control: Option<StepControl>,
}

impl Driver<'_, '_> {
    /// Saves a checkpoint. Does nothing in a run without a checkpoint folder.
    pub(super) async fn save(&mut self, schedule: Option<&Schedule>, is_finished: bool) -> Result<(), Agreed> {
        let (bus, supervisor) = (self.run.bus, &mut self.run.supervisor);
        let Some(mut keeper) = supervisor.keeper.take_if(|keeper| keeper.saves()) else { return Ok(()) };
        supervisor.enter(Phase::Solve);
        let transient_state =
            schedule.zip(self.host.global_state(bus).await).map(|(schedule, global_state)| TransientState {
                steps: self.steps,
                origin: schedule.origin,
                written: self.written,
                global_state,
                control: Some(self.control.clone()),
                probes: self.probes.history(),
                solved_with: self.solved_with.map(|model| keeper.settings(model).len()),
            });
        let memory = Memory::new(supervisor, &keeper, 0, transient_state);
        let shards = self.host.shards().into_iter().chain(self.host.outside_solver_shards()).collect();
        let outcome = keeper.save(bus, &mut supervisor.observer.orders, &memory, shards, is_finished).await;
        supervisor.keeper = Some(keeper);
        outcome
    }

    /// Resumes from a checkpoint if there is one. Only afterwards does the folder lose the files that will not be
    /// needed.
    pub(super) async fn take_up(
        &mut self,
        saved: Option<Saved<TransientState>>,
        schedule: &mut Option<Schedule>,
    ) -> Result<(), Agreed> {
        let bus = self.run.bus;
        let Some(Saved { mut memory, checkpoint, warnings }) = saved else {
            // Bridged jobs number their checkpoints alike.
            let last = bus
                .combine(
                    Topic::Save,
                    self.checkpoint_folder().map_or(0, |checkpoint_folder| checkpoint_folder.last_serial()),
                    u64::max,
                )
                .await;
            bus.agree(self.checkpoint_folder().map_or(Ok(()), |folder| folder.start_after(last))).await?;
            let folder = self.run.supervisor.keeper.as_mut().and_then(|keeper| keeper.checkpoint_folder.as_mut());
            return self.run.estimator.as_ref().expect("a run that saves has drafts").store(folder).await;
        };
        let (transient_state, settings) = (memory.transient_state.take(), std::mem::take(&mut memory.settings));
        let (solved, later) =
            settings.split_at(transient_state.as_ref().and_then(|it| it.solved_with).unwrap_or(settings.len()));
        if !solved.is_empty() {
            self.run.change(&mut self.host, solved, None).await?;
        }
        let (mut global_state, mut position) = (None, None);
        if let Some(transient_state) = transient_state {
            (self.steps, self.time, self.written) =
                (transient_state.steps, transient_state.global_state.time_level.time, transient_state.written);
            self.control = transient_state.control.unwrap_or_else(|| StepControl::after(self.steps));
            self.probes.recall(transient_state.probes);
            (position, global_state) = (
                Some((transient_state.origin, transient_state.global_state.time_level)),
                Some(transient_state.global_state),
            );
        }
        let read = |table: &str, subdomain| checkpoint.as_ref().expect("a head has one").shards(table, subdomain);
        self.host.restore(bus, global_state, read).await?;
        if !later.is_empty() {
            self.solved_with = Some(self.run.supervisor.model);
            self.run.change(&mut self.host, later, None).await?;
        }
        if let Some(((origin, time_level), schedule)) = position.zip(schedule.as_mut()) {
            let share = self.control.done / self.host.parts_of_a_step();
            *schedule = bus
                .agree(schedule.continued(self.run.supervisor.model, origin, (self.steps, share), time_level))
                .await?;
        }
        let taken = self.steps_taken();
        let Supervisor { executive, keeper } = &mut self.run.supervisor;
        memory.recall(executive, keeper.as_mut().expect("a resumed run has a keeper"), taken);
        // No job deletes a later checkpoint before all jobs have restored this one.
        bus.concur(Matter::Restore).await;
        bus.agree(
            self.checkpoint_folder()
                .zip(checkpoint.as_ref())
                .map_or(Ok(()), |(checkpoint_folder, it)| checkpoint_folder.start_from(it)),
        )
        .await?;

        if bus.is_head() {
            warnings.iter().for_each(|warning| log::warn!("{warning}"));
            match schedule {
                Some(_) => log::info!("resuming after step {taken}, at t = {}", rounded(self.time)),
                None => log::info!("resuming after iteration {}", self.run.supervisor.work.iterations),
            }
        }
        self.run.network.iter_mut().for_each(|network| network.warnings.extend_from_slice(&warnings));
        let Some(schedule) = schedule else { return Ok(()) };
        self.run.supervisor.keeper.iter_mut().for_each(|keeper| keeper.steps = Some((taken, self.time)));
        self.write_earlier_steps().await?;
        let is_lost = checkpoint.is_none_or(|checkpoint| checkpoint.has_lost(self.time));
        if bus.combine(Topic::Save, is_lost, |a, b| a && b).await {
            self.written = None;
        }
        // The saved steps lack the last one of a finished run, and a run that is extended may be due to write it.
        if schedule.writes(self.steps, &self.control)
            && self.written != Some(self.control.taken)
            && self.solved_with.is_none()
        {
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
        self.host.stream(self.run.bus, &[], [true, true], false, write_mesh).await;
        let checkpoint_folder =
            self.run.supervisor.keeper.as_ref().and_then(|keeper| keeper.checkpoint_folder.as_ref());
        let replayed = checkpoint_folder
            .zip(self.writer.as_mut())
            .map(|(checkpoint_folder, writer)| checkpoint_folder.replay(writer, &self.arrays, &rows));
        self.run.bus.agree(replayed.unwrap_or(Ok(()))).await
    }
}
