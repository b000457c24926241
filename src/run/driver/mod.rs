//! A run from its first solve to its finished result. Whatever was solved before a failure is still written.

mod conclusion;
mod migration;
mod orders;
mod saving;
mod steady_start;
mod writing;

use std::path::Path;
use std::time::{Duration, Instant};

use itertools::Itertools;

use migration::Timing;
use orders::NextAction;
pub use saving::TransientState;

use super::accuracy::{Sampler, Solved};
use super::probes::ProbeLog;
use super::{PROGRESS, Run, Status, Summary};
use crate::adviser::accuracy::Readings;
use crate::agent::executive::{Phase, Schedule, StepControl};
use crate::agent::keeper::{Activity, Saved};
use crate::bus::Agreed;
use crate::fault::{Blame, Fault};
use crate::host::{Host, Measurements};
use crate::mesh::point::rounded;
use crate::model::{Model, Probe, Reduction};
use crate::protocol::Order;
use crate::protocol::consensus::Matter;
use crate::signals;
use crate::store::checkpoint::CheckpointFolder;
use crate::store::{Array, Completion, Target, Writer};

/// The least interval between two lines of progress, which keeps a batch log short.
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

pub struct Driver<'r, 'm> {
    run: &'r mut Run<'m>,
    /// The model as it was read, whatever has been set since.
    model: &'m Model,
    host: Host<'m>,
    probes: ProbeLog<'m>,
    arrays: Vec<Array>,
    output: &'r Path,
    /// A head has the `target` until something is written, and then the `writer`.
    target: Option<Target>,
    writer: Option<Writer>,
    has_tables: bool,
    probes_deform: bool,
    /// The number of stated time steps that are complete. `time` is where the inner steps have led.
    steps: usize,
    time: f64,
    control: StepControl,
    /// The number of inner steps when the fields were last written.
    written: Option<usize>,
    /// The model that the present time step was solved with, if something has been set since.
    solved_with: Option<&'m Model>,
    is_suspended: bool,
    /// Whether orders have cut the last solve short.
    is_unconverged: bool,
    timing: Option<Timing>,
    /// In a check, this takes the place of the result.
    sampler: Option<Sampler>,
}

impl<'r, 'm> Driver<'r, 'm> {
    pub fn new(run: &'r mut Run<'m>, host: Host<'m>, output: &'r Path, target: Option<Target>) -> Self {
        let model = run.supervisor.model;
        let (probes, arrays, time) =
            (ProbeLog::new(&model.probes), Array::of(model), model.time.as_ref().map_or(0.0, |time| time.start));
        let has_tables = model.expressions().any(|(expr, _)| expr.has_table_of_solution());
        let probes_deform = model.probes.iter().any(|probe| probe.of.reads_solid());
        Self {
            control: run.steps.clone(),
            run,
            model,
            host,
            probes,
            arrays,
            output,
            target,
            writer: None,
            has_tables,
            probes_deform,
            steps: 0,
            time,
            written: None,
            solved_with: None,
            is_suspended: false,
            is_unconverged: false,
            timing: None,
            sampler: None,
        }
    }

    /// Solves to the end with no result. The root gets the measurements.
    async fn run_through(&mut self) -> Result<Option<Measurements>, Agreed> {
        let (bus, mut schedule) = (self.run.bus, self.run.schedule.take());
        let stop = self.steer(&mut schedule).await?;
        bus.agree(stop.filter(|_| self.is_suspended).map_or(Ok(()), |reason| Err(Fault::run(reason)))).await?;
        match schedule {
            Some(_) => self.host.deform(bus, &mut self.run.supervisor).await?,
            None => self.observe(true).await,
        }
        self.host.retire();
        Ok(self.host.measure(bus).await)
    }

    /// Solves to the end with no result, and gives the host back. The root gets the outputs.
    pub async fn replay(mut self) -> Result<(Option<(Summary, Readings)>, Host<'m>), Agreed> {
        let measurements = self.run_through().await?;
        Ok((self.summary(measurements).map(|summary| (summary, self.probes.readings())), self.host))
    }

    /// Solves to the end for an error estimate. `leads` has the lead rank of each subdomain.
    pub async fn try_out(mut self, sampler: Option<Sampler>, leads: &[usize]) -> Result<Solved, Agreed> {
        self.sampler = sampler;
        let (measurements, bus, model) = (self.run_through().await?, self.run.bus, self.model);
        let solved =
            Solved::collect(bus, (model, &mut self.host), (&self.probes, measurements.as_ref()), self.control, leads)
                .await;
        match self.sampler {
            Some(sampler) => Ok(Solved { samples: Some(sampler.finish(bus, &self.host, leads).await), ..solved }),
            None => Ok(solved),
        }
    }

    /// Solves to the end, and writes the result.
    pub async fn follow(mut self, saved: Option<Saved<TransientState>>) -> Result<(), Agreed> {
        let mut schedule = self.run.schedule.take();
        if self.saves() {
            self.take_up(saved, &mut schedule).await?;
        }
        self.timing = Timing::start(self.run).await;
        let outcome = self.steer(&mut schedule).await;
        self.run.supervisor.begin(Activity::Ending);
        signals::defer();
        // The result may well fit where the checkpoint did not.
        let outcome = self.failed_save().map_or(outcome, Err);
        let has_nothing = if schedule.is_some() { self.probes.is_unread() } else { !self.host.has_solved() };
        let cut_short = match outcome {
            Err(fault) if has_nothing || fault.fault().blame == Blame::Input => return Err(fault),
            Err(fault) => Some((Status::Failed, fault.into_fault().to_string())),
            Ok(stop) => stop.map(|reason| (Status::Stopped, reason)),
        };
        if schedule.is_none() {
            self.observe(true).await;
        } else if cut_short.is_some() {
            self.restore_last_step().await;
        }
        self.host.retire();
        let is_interrupted = self.run.supervisor.keeper.as_ref().is_some_and(|keeper| keeper.is_interrupted);
        // A watch that stops the run on a solution ends it as the model asks.
        let completion = match &cut_short {
            None => Completion::Finished,
            Some((Status::Stopped, _)) if !(self.is_suspended || is_interrupted || self.is_unconverged) => {
                Completion::Finished
            }
            Some(_) => Completion::Unfinished,
        };
        self.finish(cut_short, completion).await
    }

    /// Makes all fields those of the last step that was solved, under the parameters that it had. Failures here are not
    /// reported, since the run's first failure is the one that counts.
    async fn restore_last_step(&mut self) {
        let (latest, method) = (self.run.supervisor.model, self.run.supervisor.method);
        if let Some(earlier) = self.solved_with.take() {
            _ = self.run.revert(&mut self.host, earlier).await;
        }
        if self.written != Some(self.control.taken) {
            _ = self.host.deform(self.run.bus, &mut self.run.supervisor).await;
        }
        if !self.is_at_row() {
            self.observe(true).await;
        }
        self.run.supervisor.adopt(latest);
        self.run.supervisor.method = method;
    }

    /// Solves, and carries out the orders that come meanwhile. Returns the reason if one of them stops the run.
    async fn steer(&mut self, schedule: &mut Option<Schedule>) -> Result<Option<String>, Agreed> {
        if let Some(schedule) = schedule.as_ref().filter(|_| self.probes.is_unread()) {
            self.start(schedule).await?;
        }
        loop {
            if !self.run.supervisor.observer.orders.is_empty() {
                match self.obey(schedule).await? {
                    NextAction::GoOn => continue,
                    NextAction::Finish => break,
                    NextAction::Stop(reason) => return Ok(Some(reason)),
                }
            }
            let outcome = match schedule {
                Some(schedule) => self.take_steps(schedule).await,
                None => self.settle().await,
            };
            self.is_unconverged = std::mem::take(&mut self.run.supervisor.observer.has_interrupted);
            if let Err(fault) = outcome
                && (self.failed_save().is_some() || !(self.is_unconverged || self.suspend_for_signal().await))
            {
                return Err(fault);
            }
            if self.run.supervisor.observer.orders.is_empty() {
                break;
            }
        }
        self.save(schedule.as_ref(), true).await.map(|()| None)
    }

    /// Suspends the run if a solve has failed because a signal ended an outside solver. Tells whether it has done so.
    async fn suspend_for_signal(&mut self) -> bool {
        let has_iterate = self.run.supervisor.keeper.as_ref().is_some_and(|keeper| keeper.has_polled);
        if self.model.time.is_none() && !has_iterate {
            return false;
        }
        let Some(reason) = self.run.signal_behind_failure().await else { return false };
        self.run.supervisor.observer.orders.push(Order::Suspend(reason));
        true
    }

    /// Whether the run has a checkpoint folder.
    fn saves(&self) -> bool {
        self.run.job.keeping.is_some()
    }

    fn failed_save(&self) -> Option<Agreed> {
        self.run.supervisor.keeper.as_ref()?.failure.clone()
    }

    /// The checkpoint folder, which only a head has.
    fn checkpoint_folder(&mut self) -> Option<&mut CheckpointFolder> {
        self.run.supervisor.keeper.as_mut()?.checkpoint_folder.as_mut()
    }

    /// Whether there are orders, once the watches have seen the present solution. A save interrupts nothing.
    async fn is_interrupted(&mut self, schedule: Option<&Schedule>) -> Result<bool, Agreed> {
        if self.is_at_row() {
            self.host.show(self.run.bus, &mut self.run.supervisor).await;
        }
        if schedule.is_some() {
            self.run.supervisor.attend_step(self.run.bus).await;
        }
        if self.run.supervisor.observer.orders.iter().dedup().eq([&Order::Save]) {
            self.save(schedule, false).await?;
        }
        // Between two rows, only the end of the run cannot wait.
        let orders = &self.run.supervisor.observer.orders;
        Ok(if self.is_at_row() { !orders.is_empty() } else { orders.iter().any(Order::ends_run) })
    }

    /// Whether the probes have a row at the present time, as they have after each step if the model states none.
    fn is_at_row(&self) -> bool {
        self.control.done == 0.0 || self.model.time.as_ref().is_some_and(|time| !time.has_step)
    }

    /// The time steps so far, as the user counts them.
    fn steps_taken(&self) -> usize {
        if self.model.time.as_ref().is_some_and(|time| time.has_step) { self.steps } else { self.control.taken }
    }

    fn begin(&mut self, activity: Activity) {
        let steps = Some((self.steps_taken(), self.time));
        self.run.supervisor.keeper.iter_mut().for_each(|keeper| (keeper.activity, keeper.steps) = (activity, steps));
    }

    async fn settle(&mut self) -> Result<(), Agreed> {
        self.announce("solving");
        self.run.supervisor.begin(Activity::Settling);
        self.host.settle(self.run.bus, &mut self.run.supervisor).await?;
        if !self.is_interrupted(None).await? {
            self.run.supervisor.begin(Activity::Deforming);
            self.run.supervisor.keep_basis(|| self.host.scalar_shards());
            self.host.deform(self.run.bus, &mut self.run.supervisor).await?;
        }
        Ok(())
    }

    /// Takes steps until the end, or until there are orders.
    async fn take_steps(&mut self, schedule: &Schedule) -> Result<(), Agreed> {
        let (bus, probes) = (self.run.bus, &self.run.supervisor.model.probes);
        let spans_steps = |probe: &Probe| {
            probe.time_when.is_some() || matches!(probe.over_time, Some(Reduction::Integral | Reduction::Mean))
        };
        let probes_span_steps = probes.iter().any(spans_steps);
        let mut announced = None::<Instant>;
        if schedule.origin == (self.steps, self.time) {
            self.control.done = 0.0;
        }
        for step in schedule.steps_after(self.steps) {
            if step.follows_jump && self.control.done == 0.0 && self.control.taken > 0 && probes_span_steps {
                let before = self.host.look_from(step.time_level().inside);
                let deformed = self.follow_jump().await;
                self.probes.resume(self.host.read_probes(bus, false).await.unwrap_or_default());
                self.host.look_from(before);
                deformed?;
            }
            let number = self.steps;
            while self.steps == number {
                if announced.is_none_or(|last| last.elapsed() >= PROGRESS_EVERY) {
                    self.announce(&format!(
                        "step {} of {}: t = {}",
                        number + 1,
                        schedule.step_count,
                        rounded(step.end)
                    ));
                    announced = Some(Instant::now());
                }
                self.begin(Activity::Stepping);
                let is_complete = self.advance(step).await?;
                bus.concur(Matter::TimeAdvance).await;
                (self.steps, self.time, self.solved_with) = (number + usize::from(is_complete), self.host.time(), None);
                self.accept(schedule).await?;
                if self.is_interrupted(Some(schedule)).await? {
                    return Ok(());
                }
                self.review(schedule).await?;
            }
        }
        Ok(())
    }

    /// Solves for the fields that jump at once with their conditions, so that the probes can read them.
    async fn follow_jump(&mut self) -> Result<(), Agreed> {
        let (bus, supervisor) = (self.run.bus, &mut self.run.supervisor);
        if self.host.has_static_fields() {
            self.host.equilibrate(bus, supervisor).await?;
        }
        if self.probes_deform { self.host.deform(bus, supervisor).await } else { Ok(()) }
    }

    /// Completes the initial state, and accepts it.
    async fn start(&mut self, schedule: &Schedule) -> Result<(), Agreed> {
        self.run.supervisor.begin(Activity::Accepting);
        if self.run.supervisor.model.starts_steady() {
            Box::pin(self.start_steady()).await?;
        }
        self.host.look_from(schedule.start().inside);
        self.host.equilibrate(self.run.bus, &mut self.run.supervisor).await?;
        self.accept(schedule).await
    }

    /// Reads the probes at the present time, and writes the fields if they are due. The last step's fields wait for the
    /// summary.
    async fn accept(&mut self, schedule: &Schedule) -> Result<(), Agreed> {
        self.begin(Activity::Accepting);
        let (bus, is_row) = (self.run.bus, self.is_at_row());
        let is_written = !self.run.supervisor.is_trial && schedule.writes(self.steps, &self.control);
        let samples = self
            .sampler
            .as_ref()
            .filter(|_| self.control.taken > 0 || self.model.has_computed_start())
            .map_or_else(Vec::new, |it| it.due(self.time));
        let is_read = is_row || self.model.probes.iter().any(Probe::reads_inner_steps);
        if is_written || !samples.is_empty() || (is_read && self.probes_deform) {
            self.host.deform(bus, &mut self.run.supervisor).await?;
        }
        if is_read {
            self.observe(is_row).await;
        }
        if let Some(sampler) = self.sampler.as_mut().filter(|_| !samples.is_empty()) {
            sampler.take(bus, &self.host, &samples).await;
        }
        if is_written && self.steps < schedule.step_count { self.write(true).await } else { Ok(()) }
    }

    async fn observe(&mut self, is_row: bool) {
        self.run.supervisor.enter(Phase::Solve);
        let readings = self.host.read_probes(self.run.bus, self.has_tables).await.unwrap_or_default();
        self.probes.record(self.time, readings, is_row);
    }

    fn announce(&self, step: &str) {
        if self.run.bus.is_head() && !self.run.supervisor.is_trial {
            log::info!(target: PROGRESS, "{step}");
        }
    }
}
