//! The summary of a run, with its error bars and its sensitivities.

use super::Driver;
use crate::agent::executive::{Phase, Schedule};
use crate::host::Measurements;
use crate::model::is_method;
use crate::run::accuracy::{Estimate, Estimator, Solved, most_unknowns};
use crate::run::sensitivity::add_sensitivities;
use crate::run::{Status, Summary};
use crate::store::Completion;

impl<'m> Driver<'_, 'm> {
    /// Whether a user has changed the model during the run, which no later solve could follow.
    fn is_steered(&self) -> bool {
        let interventions = self.run.supervisor.keeper.iter().flat_map(|it| &it.interventions);
        interventions.flat_map(|it| &it.settings).any(|it| !is_method(it))
    }

    async fn check(&mut self, estimator: &mut Estimator<'m>, measurements: Option<&Measurements>) -> Estimate {
        self.announce("estimating the error");
        self.run.supervisor.enter(Phase::Estimate);
        self.host.free_matrices();
        let (bus, model, outputs) = (self.run.bus, self.model, (&self.probes, measurements));
        let timetable = model.time.as_ref().and_then(|time| Schedule::new(model, time).ok()).map(|it| it.timetable());
        let solved =
            Solved::collect(bus, (model, &mut self.host), outputs, self.control.clone(), estimator.leads()).await;
        let most = most_unknowns(model, self.run.supervisor.dim, timetable.unwrap_or_default());
        let estimate = Box::pin(estimator.check_run(solved, most, self.run.job.heeds_signals)).await;
        self.run.supervisor.enter(Phase::Solve);
        estimate
    }

    /// The error bars of the finished run: from the passes before it, from other runs of its study, or from a check.
    async fn estimate(&mut self, measurements: Option<&Measurements>) -> Option<Estimate> {
        let (bus, accuracy) = (self.run.bus, self.model.solve.accuracy.filter(|_| !self.is_steered())?);
        let mut estimator = self.run.estimator.take()?;
        let values = (self.run.job.is_in_study && self.model.time.is_none()).then(|| self.host.values());
        let superposed = match &values {
            Some(values) => self.run.heritage.superposition.assess(bus, values, accuracy).await,
            None => None,
        };
        let estimate = if let Some((assessment, limit)) = superposed {
            estimator.estimate(Some(assessment), &limit).await
        } else {
            let estimate = match estimator.take_searched() {
                Some(estimate) => estimate,
                None => self.check(&mut estimator, measurements).await,
            };
            if let Some((values, assessment)) = values.zip(estimate.assessment.clone()) {
                self.run.heritage.superposition.add(bus, &values, assessment, estimate.limit.clone()).await;
            }
            estimate
        };
        self.run.estimator = Some(estimator);
        Some(estimate)
    }

    /// The summary of what is solved, on the root.
    pub(super) fn summary(&self, measurements: Option<Measurements>) -> Option<Summary> {
        let (supervisor, steps) = (&self.run.supervisor, self.model.time.as_ref().map(|_| self.steps_taken()));
        let unsolved = Summary::new(supervisor, self.run.network.as_ref()?, self.run.bus.ranks());
        Some(Summary {
            steps,
            time: steps.map(|_| self.time),
            inner_steps: steps.map(|_| self.control.taken),
            is_suspended: self.is_suspended,
            ..unsolved.measured(supervisor, &self.host, &self.probes, measurements?)
        })
    }

    /// Gives the run its summary, and if it is finished and one is wanted, its baseline.
    pub(super) async fn conclude(&mut self, cut_short: Option<(Status, String)>, completion: Completion) {
        let (bus, job, model) = (self.run.bus, self.run.job, self.run.supervisor.model);
        self.run.supervisor.enter(Phase::Solve);
        let (measurements, is_finished) = (self.host.measure(bus).await, completion == Completion::Finished);
        let estimate = if is_finished { self.estimate(measurements.as_ref()).await } else { None };
        self.run.summary = self.summary(measurements).zip(self.run.network.as_ref()).map(|(mut summary, network)| {
            estimate.iter().cloned().for_each(|estimate| summary.add_estimate(model, network, estimate));
            summary.concluded(model, cut_short)
        });
        if is_finished && job.wants_baseline() && !self.is_steered() {
            self.run.baseline = self.run.leave_baseline((self.model, &mut self.host), self.control.clone(), estimate);
        }
        if is_finished && !job.sensitivities.is_empty() {
            let baseline = self.run.baseline.as_mut().ok_or("the run was steered, or its checkpoint has no meshes");
            let (wanted, summary) = ((self.model, &job.sensitivities[..]), &mut self.run.summary);
            let reason = Box::pin(add_sensitivities(bus, self.run.census, baseline, wanted, summary)).await;
            if let Some((summary, reason)) = summary.as_mut().zip(reason) {
                (summary.status, summary.reason, summary.is_suspended) = (Status::Stopped, Some(reason), true);
            }
        }
    }
}
