//! A run from its first solve to its finished result. Whatever was solved before a failure is still written.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::probes::ProbeLog;
use super::steering::sort_orders;
use super::{PROGRESS, Run, Status, Summary};
use crate::agent::executive::{Phase, Schedule};
use crate::agent::host::Host;
use crate::bus::Agreed;
use crate::expr::Variable;
use crate::fault::Blame;
use crate::mesh::point::rounded;
use crate::model::{Model, Reduction};
use crate::store::{Array, Target, Writer};

/// A batch log gets no more than a line for each of these.
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

pub struct Course<'r, 'm> {
    run: &'r mut Run<'m>,
    /// As it was read, whatever has been set since.
    model: &'m Model,
    host: Host<'m>,
    probes: ProbeLog<'m>,
    arrays: Vec<Array>,
    /// On the root, the first until something is written, and then the second.
    target: Option<Target>,
    writer: Option<Writer>,
    has_tables: bool,
    probes_deform: bool,
    /// The time steps taken, and where they led.
    steps: usize,
    time: f64,
    /// How many had been taken when the fields were last written.
    written: Option<usize>,
}

impl<'r, 'm> Course<'r, 'm> {
    pub fn new(run: &'r mut Run<'m>, host: Host<'m>, target: Option<Target>) -> Self {
        let model = run.supervisor.model;
        let (probes, arrays, time) =
            (ProbeLog::new(&model.probes), Array::of(model), model.time.as_ref().map_or(0.0, |time| time.start));
        let has_tables = model.expressions().any(|(expr, _)| expr.has_table_of_solution());
        let probes_deform = (model.probes.iter())
            .any(|probe| probe.of.uses_any(&Variable::DISPLACEMENT) || probe.of.uses_any(&Variable::STRESS));
        Self {
            run,
            model,
            host,
            probes,
            arrays,
            target,
            writer: None,
            has_tables,
            probes_deform,
            steps: 0,
            time,
            written: None,
        }
    }

    pub async fn follow(mut self) -> Result<(), Agreed> {
        let mut schedule = self.run.schedule.take();
        let outcome = self.steer(&mut schedule).await;
        let has_nothing = if schedule.is_some() { self.probes.is_unread() } else { !self.host.has_solved() };
        let cut_short = match outcome {
            Err(fault) if has_nothing || fault.fault().blame == Blame::Input => return Err(fault),
            Err(fault) => Some((Status::Failed, fault.into_fault().to_string())),
            Ok(stop) => stop.map(|reason| (Status::Stopped, reason)),
        };
        if schedule.is_none() {
            self.observe().await;
        } else if cut_short.is_some() && self.written != Some(self.steps) {
            // The failure that counts is the first.
            _ = self.host.deform(self.run.bus, &mut self.run.supervisor).await;
        }
        self.host.retire();
        self.finish(cut_short).await
    }

    /// Solves, and carries out the orders that come meanwhile. Returns the reason if one of them stops the run.
    async fn steer(&mut self, schedule: &mut Option<Schedule>) -> Result<Option<String>, Agreed> {
        if let Some(schedule) = schedule {
            self.accept(schedule).await?;
        }
        loop {
            let outcome = match schedule {
                Some(schedule) => self.march(schedule).await,
                None => self.settle().await,
            };
            let is_at_end = schedule.as_ref().is_some_and(|schedule| self.steps == schedule.step_count);
            match sort_orders(std::mem::take(&mut self.run.supervisor.observer.orders)) {
                ControlFlow::Break(reason) if schedule.is_none() && !self.host.has_deformed() => {
                    // A result whose displacement is zero would mislead.
                    _ = self.host.deform(self.run.bus, &mut self.run.supervisor).await;
                    return Ok(Some(reason));
                }
                ControlFlow::Break(reason) => return Ok(Some(reason)),
                ControlFlow::Continue(changes) if changes.is_empty() || is_at_end => return outcome.map(|()| None),
                ControlFlow::Continue(changes) => {
                    let schedule = schedule.as_mut().map(|schedule| (schedule, self.steps));
                    self.run.change(&mut self.host, &changes, schedule).await?;
                }
            }
        }
    }

    /// Whether the watches, shown the present solution, have orders.
    async fn is_interrupted(&mut self) -> bool {
        self.host.show(self.run.bus, &mut self.run.supervisor).await;
        !self.run.supervisor.observer.orders.is_empty()
    }

    async fn settle(&mut self) -> Result<(), Agreed> {
        self.announce("solving");
        self.host.settle(self.run.bus, &mut self.run.supervisor).await?;
        if !self.is_interrupted().await {
            self.host.deform(self.run.bus, &mut self.run.supervisor).await?;
        }
        Ok(())
    }

    /// Takes steps until the end, or until there are orders.
    async fn march(&mut self, schedule: &Schedule) -> Result<(), Agreed> {
        let (bus, probes) = (self.run.bus, &self.run.supervisor.model.probes);
        let probes_integrate =
            probes.iter().any(|probe| matches!(probe.over_time, Some(Reduction::Integral | Reduction::Mean)));
        let mut announced = None::<Instant>;
        for step in schedule.steps() {
            if step.follows_jump && self.steps > 0 && probes_integrate {
                let before = self.host.look_from(step.moment().inside);
                let deformed =
                    if self.probes_deform { self.host.deform(bus, &mut self.run.supervisor).await } else { Ok(()) };
                self.probes.resume(self.host.read_probes(bus, false).await.unwrap_or_default());
                self.host.look_from(before);
                deformed?;
            }
            if announced.is_none_or(|last| last.elapsed() >= PROGRESS_EVERY) {
                let (number, count) = (self.steps + 1, schedule.step_count);
                self.announce(&format!("step {number} of {count}: t = {}", rounded(step.end)));
                announced = Some(Instant::now());
            }
            self.host.advance(bus, &mut self.run.supervisor, step).await?;
            (self.steps, self.time) = (self.steps + 1, step.end);
            self.accept(schedule).await?;
            if self.is_interrupted().await {
                break;
            }
        }
        Ok(())
    }

    /// Reads the probes at the present time, and writes the fields if they are due. The last wait for the summary.
    async fn accept(&mut self, schedule: &Schedule) -> Result<(), Agreed> {
        let is_written = schedule.writes(self.steps);
        if is_written || self.probes_deform {
            self.host.deform(self.run.bus, &mut self.run.supervisor).await?;
        }
        self.observe().await;
        if is_written && self.steps < schedule.step_count { self.write().await } else { Ok(()) }
    }

    async fn observe(&mut self) {
        self.run.supervisor.enter(Phase::Solve);
        self.probes.record(self.time, self.host.read_probes(self.run.bus, self.has_tables).await.unwrap_or_default());
    }

    async fn write(&mut self) -> Result<(), Agreed> {
        self.run.supervisor.enter(Phase::Write);
        if let (Some(target), Some(network)) = (self.target.take(), &self.run.network) {
            let sizes = network.subdomains.iter().map(|report| report.size).collect_vec();
            self.writer = Some(Writer::new(target, &sizes, &self.arrays, self.run.supervisor.model.time.is_some()));
        }
        self.writer.iter_mut().for_each(|writer| writer.begin_step(self.time));
        let write = |block| self.writer.as_mut().expect("the root has a writer").write(block);
        self.host.stream(self.run.bus, &self.arrays, self.written.is_none(), write).await;
        self.written = Some(self.steps);
        self.run.bus.agree(self.writer.as_ref().map_or(Ok(()), Writer::check)).await
    }

    async fn finish(mut self, cut_short: Option<(Status, String)>) -> Result<(), Agreed> {
        let (bus, model) = (self.run.bus, self.run.supervisor.model);
        self.run.supervisor.enter(Phase::Solve);
        let measurements = self.host.measure(bus).await;
        self.run.summary = self.run.network.as_ref().zip(measurements).map(|(network, measurements)| {
            let mut summary = Summary::new(&self.run.supervisor, network, bus.ranks()).measured(
                &self.run.supervisor,
                &self.host,
                &self.probes,
                measurements,
            );
            (summary.steps, summary.time) = model.time.as_ref().map(|_| (self.steps, self.time)).unzip();
            summary.concluded(model, cut_short)
        });

        self.announce("writing the result");
        if self.written != Some(self.steps) {
            self.write().await?;
        }
        self.run.supervisor.enter(Phase::Write);
        let finished = match (self.writer, &mut self.run.summary, &self.run.network) {
            (Some(writer), Some(summary), Some(network)) => {
                summary.seconds = self.run.supervisor.seconds().into();
                writer.finish(&summary.record(
                    self.model,
                    network,
                    &self.run.supervisor,
                    &self.probes,
                    self.run.job.refinements,
                ))
            }
            _ => Ok(()),
        };
        bus.agree(finished).await
    }

    fn announce(&self, step: &str) {
        if self.run.bus.is_root() {
            log::info!(target: PROGRESS, "{step}");
        }
    }
}
