//! Carries out what watches, limits and users order, between two solves.

use itertools::Itertools;

use super::Driver;

use crate::agent::executive::{Phase, Schedule, Watcher, WorkCounts};
use crate::agent::keeper::{Activity, Intervention};
use crate::bus::Agreed;
use crate::model::as_settings;
use crate::protocol::{Command, Field, Order};
use crate::run::probes::ProbeLog;
use crate::run::{Status, files};
use crate::store::checkpoint::mailbox::{Answer, Refusal};
use crate::store::{Completion, Target};

pub enum NextAction {
    GoOn,
    Finish,
    /// Stop the run for the given reason.
    Stop(String),
}

impl Driver<'_, '_> {
    /// Carries out pending orders. Any order that stays pending is kept by the run's last checkpoint.
    pub(super) async fn obey(&mut self, schedule: &mut Option<Schedule>) -> Result<NextAction, Agreed> {
        let is_at_end = schedule.as_ref().is_some_and(|schedule| self.steps == schedule.step_count);
        let orders = &mut self.run.supervisor.observer.orders;
        orders.retain(|order| !is_at_end || !matches!(order, Order::Suspend(_)));
        if orders.iter().any(Order::ends_run) {
            return self.stop(schedule.as_ref()).await.map(NextAction::Stop);
        }
        if orders.contains(&Order::Snapshot) {
            orders.retain(|order| *order != Order::Snapshot);
            let answer = self.snapshot().await;
            self.answer(&Command::Snapshot, answer);
        } else if orders.contains(&Order::GlobalReset) {
            orders.retain(|order| matches!(order, Order::Set(_) | Order::Save));
            self.reset(schedule).await?;
            self.answer(&Command::Reset, Ok("the run has started over".into()));
        } else if is_at_end {
            return Ok(NextAction::Finish);
        } else {
            // Save first, since valid settings may still make the run fail.
            if orders.iter().any(|order| matches!(order, Order::Set(_))) {
                self.save(schedule.as_ref(), false).await?;
            }
            let (before, mut parameters, mut saves) = (self.run.supervisor.model, Vec::new(), false);
            for order in std::mem::take(&mut self.run.supervisor.observer.orders) {
                match order {
                    Order::Parameter(name, value) => parameters.push((name, value)),
                    Order::Set(settings) => self.set(settings, schedule.as_mut()).await,
                    _ => saves = true,
                }
            }
            let mut changed = Ok(());
            if !parameters.is_empty() {
                let schedule = schedule.as_mut().map(|schedule| (schedule, self.steps));
                changed = self.run.change(&mut self.host, &as_settings(&parameters), schedule).await;
            }
            if schedule.is_some() && !std::ptr::eq(before, self.run.supervisor.model) {
                self.solved_with.get_or_insert(before);
            }
            changed?;
            // Save only after the changes, since the checkpoint must not lose those that were ordered with it.
            if saves {
                self.save(schedule.as_ref(), false).await?;
            }
        }
        Ok(NextAction::GoOn)
    }

    fn answer(&mut self, command: &Command, answer: Answer) {
        self.run.supervisor.keeper.iter_mut().for_each(|keeper| keeper.answer(command, &answer));
    }

    fn note(&mut self, command: &str, settings: &[String]) {
        let (time, iteration) = (self.model.time.as_ref().map(|_| self.time), self.run.supervisor.work.iterations);
        let intervention = Intervention { command: command.into(), settings: settings.to_vec(), time, iteration };
        if self.run.bus.is_head() {
            log::info!(
                "carrying out `control {}`",
                [command].into_iter().chain(settings.iter().map(|it| &**it)).join(" ")
            );
        }
        self.run.supervisor.keeper.as_mut().expect("commands come through the keeper").interventions.push(intervention);
    }

    async fn stop(&mut self, schedule: Option<&Schedule>) -> Result<String, Agreed> {
        if self.run.supervisor.keeper.as_ref().is_some_and(|keeper| keeper.activity != Activity::Ending) {
            self.save(schedule, false).await?;
        }
        self.run.supervisor.begin(Activity::Ending);
        let orders = std::mem::take(&mut self.run.supervisor.observer.orders);
        self.is_suspended = !orders.iter().any(|order| matches!(order, Order::GlobalStop(_)));
        if self.is_suspended {
            self.leave_out_unsolved_arrays();
        } else if schedule.is_none() && !self.host.has_solved_for(Field::DISPLACEMENT) {
            // A result whose displacement is zero would mislead.
            _ = self.host.deform(self.run.bus, &mut self.run.supervisor).await;
        }
        Ok(orders.iter().filter_map(Order::reason).join("\n"))
    }

    /// Drops the unsolved fields of a steady model from the result, when there is no time to solve for them.
    fn leave_out_unsolved_arrays(&mut self) {
        if self.model.time.is_none() {
            let is_alone = self.model.scalar_fields().len() == 1;
            self.arrays.retain(|array| (is_alone && array.field.is_scalar()) || self.host.has_solved_for(array.field));
        }
    }

    /// Writes a result as if the run ended here, and goes on as if it had not.
    async fn snapshot(&mut self) -> Answer {
        let (bus, path) =
            (self.run.bus, self.checkpoint_folder().map(|checkpoint_folder| checkpoint_folder.next_snapshot()));
        let kept =
            (self.target.take(), self.writer.take(), self.written.take(), self.arrays.clone(), self.probes.history());
        let write = async {
            self.target = bus.agree(path.as_deref().map(Target::for_result).transpose()).await?;
            if self.model.time.is_some() {
                self.host.deform(bus, &mut self.run.supervisor).await?;
            } else {
                self.leave_out_unsolved_arrays();
                self.observe(true).await;
            }
            let reason = "this is a snapshot of a run that goes on";
            self.finish(Some((Status::Stopped, reason.into())), Completion::Unfinished).await
        };
        let outcome = write.await;
        let history;
        (self.target, self.writer, self.written, self.arrays, history) = kept;
        self.probes.recall(history);
        self.run.summary = None;
        outcome.map_err(|fault| Refusal::Failed(fault.into_fault().to_string()))?;
        Ok(format!("wrote {}", path.unwrap_or_default().display()))
    }

    /// Applies a user's settings. Settings that do not work leave the run as it was.
    async fn set(&mut self, settings: Vec<String>, schedule: Option<&mut Schedule>) {
        let outcome = self.run.steer(&mut self.host, &settings, schedule.map(|schedule| (schedule, self.steps))).await;
        if outcome.is_ok() {
            self.note("set", &settings);
        }
        let answer = outcome.map(|()| format!("set {}", settings.join(", ")));
        self.answer(&Command::Set(settings), answer.map_err(|fault| Refusal::Refused(fault.into_fault().to_string())));
    }

    /// Starts the run over, keeping the user's settings and dropping those of watches.
    async fn reset(&mut self, schedule: &mut Option<Schedule>) -> Result<(), Agreed> {
        self.note("reset", &[]);
        let (bus, supervisor) = (self.run.bus, &mut self.run.supervisor);
        supervisor.enter(Phase::Assembly);
        let interventions = supervisor.keeper.iter().flat_map(|keeper| &keeper.interventions);
        let settings = interventions.flat_map(|it| it.settings.iter().cloned()).collect_vec();
        let model = &*Box::leak(Box::new(bus.agree(self.model.changed(&settings)).await?));
        supervisor.adopt(model);
        supervisor.observer.reset(model);
        self.run.network.iter().for_each(|network| supervisor.watcher = Watcher::new(model, network));
        supervisor.work = WorkCounts::default();

        self.control = self.run.steps.clone();
        (self.steps, self.time) = (0, model.time.as_ref().map_or(0.0, |time| time.start));
        if let Some(schedule) = schedule {
            *schedule = bus.agree(schedule.resumed(model, 0, self.time)).await?;
        }
        self.host.retire();
        let mut host = self.host.renewed(bus, supervisor, self.host.space.clone()).await?;
        host.inherit_outside_solvers(bus, &mut self.host).await?;
        self.host = host;
        self.host.rewind_outside_solvers(bus).await?;
        self.probes = ProbeLog::new(&self.model.probes);
        (self.target, self.writer, self.written, self.solved_with) = (None, None, None, None);
        self.target = bus.agree(bus.is_head().then(|| files::claim_output(model, self.output)).transpose()).await?;
        self.checkpoint_folder().into_iter().for_each(|checkpoint_folder| checkpoint_folder.forget_steps());
        if let Some(schedule) = schedule {
            self.start(schedule).await?;
        }
        // Save now, so that `--resume` cannot return to the abandoned state.
        self.save(schedule.as_ref(), false).await
    }
}
