//! A run from its first solve to its finished result. Whatever was solved before a failure is still written.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::probes::ProbeLog;
use super::{PROGRESS, Run, Summary};
use crate::agent::executive::{Phase, Schedule};
use crate::agent::host::Host;
use crate::bus::Agreed;
use crate::expr::Variable;
use crate::fault::Blame;
use crate::mesh::point::rounded;
use crate::model::Reduction;
use crate::store::{Array, Target, Writer};

/// A batch log gets no more than a line for each of these.
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

pub struct Course<'r, 'm> {
    run: &'r mut Run<'m>,
    host: Host<'m>,
    probes: ProbeLog<'m>,
    arrays: Vec<Array>,
    /// On the root, the first until something is written, and then the second.
    target: Option<Target>,
    writer: Option<Writer>,
    has_tables: bool,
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
        Self { run, host, probes, arrays, target, writer: None, has_tables, steps: 0, time, written: None }
    }

    pub async fn follow(mut self) -> Result<(), Agreed> {
        let schedule = self.run.schedule.take();
        let outcome = match &schedule {
            Some(schedule) => self.march(schedule).await,
            None => self.settle().await,
        };
        let has_nothing = if schedule.is_some() { self.probes.is_unread() } else { !self.host.has_solved() };
        let failure = match outcome {
            Err(fault) if has_nothing || fault.fault().blame == Blame::Input => return Err(fault),
            outcome => outcome.err(),
        };
        if schedule.is_none() {
            self.observe().await;
        } else if failure.is_some() && self.written != Some(self.steps) {
            // The failure that counts is the first.
            _ = self.host.deform(self.run.bus, &mut self.run.supervisor).await;
        }
        self.host.retire();
        self.finish(failure.map(|fault| fault.into_fault().to_string())).await
    }

    async fn settle(&mut self) -> Result<(), Agreed> {
        self.announce("solving");
        self.host.settle(self.run.bus, &mut self.run.supervisor).await?;
        self.host.deform(self.run.bus, &mut self.run.supervisor).await
    }

    async fn march(&mut self, schedule: &Schedule) -> Result<(), Agreed> {
        let (bus, probes) = (self.run.bus, &self.run.supervisor.model.probes);
        let probes_deform = probes
            .iter()
            .any(|probe| probe.of.uses_any(&Variable::DISPLACEMENT) || probe.of.uses_any(&Variable::STRESS));
        let probes_integrate =
            probes.iter().any(|probe| matches!(probe.over_time, Some(Reduction::Integral | Reduction::Mean)));
        let (mut steps, mut announced) = (schedule.steps(), None::<Instant>);
        loop {
            let is_written = schedule.writes(self.steps);
            if is_written || probes_deform {
                self.host.deform(bus, &mut self.run.supervisor).await?;
            }
            self.observe().await;
            let Some(step) = steps.next() else { return Ok(()) };
            if is_written {
                self.write().await?;
            }
            if step.follows_jump && self.steps > 0 && probes_integrate {
                let before = self.host.look_from(step.moment().inside);
                let deformed =
                    if probes_deform { self.host.deform(bus, &mut self.run.supervisor).await } else { Ok(()) };
                self.probes.resume(self.host.read_probes(bus, false).await.unwrap_or_default());
                self.host.look_from(before);
                deformed?;
            }
            if announced.is_none_or(|last| last.elapsed() >= PROGRESS_EVERY) {
                self.announce(&format!(
                    "step {} of {}: t = {}",
                    self.steps + 1,
                    schedule.step_count,
                    rounded(step.end)
                ));
                announced = Some(Instant::now());
            }
            self.host.advance(bus, &mut self.run.supervisor, step).await?;
            (self.steps, self.time) = (self.steps + 1, step.end);
        }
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

    async fn finish(mut self, failure: Option<String>) -> Result<(), Agreed> {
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
            summary.concluded(model, failure)
        });

        self.announce("writing the result");
        if self.written != Some(self.steps) {
            self.write().await?;
        }
        self.run.supervisor.enter(Phase::Write);
        let finished = match (self.writer, &mut self.run.summary, &self.run.network) {
            (Some(writer), Some(summary), Some(network)) => {
                summary.seconds = self.run.supervisor.seconds().into();
                writer.finish(&summary.record(network, &self.run.supervisor, &self.probes, self.run.job.refinements))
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
