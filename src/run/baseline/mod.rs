//! What a finished run leaves for the same model under other parameters: its meshes, time steps, factors and solution.
//! Sensitivities, sweeps and fits all start from it.

mod departure;
mod replay;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use departure::Departure;
pub use replay::Replayed;

use super::accuracy::{Estimate, KeptDrafts, Superposition};
use super::{Attempt, Census, Job, Run, Summary, attempt};
use crate::adviser::Method;
use crate::adviser::accuracy::{Assessment, Limit, Output};
use crate::agent::executive::{Network, StepControl};
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::host::{Factors, Host, State};
use crate::model::Model;
use crate::space::FunctionSpace;

/// Meshes that have missed the accuracy serve another run whose error is at most this many times theirs.
const WORSENING: f64 = 1.2;
/// The tolerance of the solves whose differences are taken.
const TIGHT: f64 = 1e-10;

pub struct Baseline {
    pub model: Model,
    drafts: KeptDrafts,
    space: Arc<FunctionSpace>,
    network: Option<Network>,
    dim: usize,
    method: Method,
    typical_value: f64,
    steps: StepControl,
    /// The latest solution and factors of a steady model.
    state: Option<State>,
    factors: Option<Factors>,
    /// The errors of the run that chose the meshes, and of the latest one on them.
    assessments: [Option<Assessment>; 2],
    /// Whether the latest errors are only those of a coarser solution, and so far too large.
    is_roughly_checked: bool,
    superposition: Superposition,
    /// The job, the tolerance and the folder for outside solvers of a replay.
    job: Job,
    tolerance: f64,
    folder: Option<PathBuf>,
}

/// What a run on the meshes of a baseline hands on to the next.
#[derive(Default)]
pub struct Heritage {
    first_assessment: Option<Assessment>,
    pub superposition: Superposition,
}

impl Baseline {
    /// Whether a run of this model may do without meshes of its own, subject to its error bars. It starts from the last
    /// solution, which must not lead it to another steady state than a run by itself would find.
    pub(super) fn serves(&self, model: &Model) -> bool {
        let is_checked = model.solve.accuracy.is_some() || model.subdomains.iter().all(|it| it.resolution.is_some());
        is_checked
            && (model.time.is_some() || model.has_one_solution())
            && !model.has_outside_parts()
            && self.model.shares_pieces_with(model)
    }

    /// Whether the latest run is as accurate as meshes of its own could be expected to make it.
    fn is_adequate(&self) -> bool {
        match &self.assessments {
            [Some(first), Some(latest)] => {
                latest.is_met()
                    || (self.is_roughly_checked && Some(latest.worst.1) <= self.model.solve.accuracy)
                    || (!first.is_met() && latest.worst.1 <= WORSENING * first.worst.1)
            }
            _ => self.model.solve.accuracy.is_none(),
        }
    }

    /// The error bar of an output in the latest run.
    pub fn bar(&self, output: Output) -> Option<f64> {
        self.assessments[1].as_ref()?.bars.get(&output).copied()
    }

    pub fn forget_factors(&mut self) {
        self.factors = None;
    }
}

impl<'m> Run<'m> {
    /// Gives this rank the pieces of a baseline, with its factors and its solution.
    async fn host_from(&mut self, baseline: &mut Baseline) -> Result<Host<'m>, Agreed> {
        let executive = &mut self.supervisor.executive;
        (executive.dim, executive.method, executive.is_nearby) = (baseline.dim, baseline.method, true);
        executive.typical_value = baseline.typical_value;
        self.network.clone_from(&baseline.network);
        if let Some(Network { warnings, .. }) = &mut self.network {
            warnings.retain(|warning| !baseline.model.warnings.contains(warning));
            warnings.splice(..0, executive.model.warnings.iter().cloned());
        }
        let mut host = self.host_on(baseline.space.clone(), Vec::new()).await?;
        match baseline.factors.take() {
            Some(factors) => host.inherit(factors),
            None => host.keep_factors(),
        }
        if let Some(state) = &baseline.state {
            host.start_from(self.bus, state).await;
        }
        Ok(host)
    }

    /// Readies a run proper on the meshes of a baseline, whose error is checked afterwards.
    pub(super) async fn take_over(&mut self, mut baseline: Baseline) -> Result<Host<'m>, Agreed> {
        let host = self.host_from(&mut baseline).await?;
        self.steps =
            baseline.steps.tolerance.map_or_else(StepControl::default, |it| StepControl::adaptive(it, Vec::new()));
        self.estimator = Some(baseline.drafts.estimator(self));
        let Baseline { model, assessments: [first_assessment, _], superposition, .. } = baseline;
        let has_same_matrices =
            model.time.is_none() && model.digest_without_loads() == self.supervisor.model.digest_without_loads();
        self.heritage = Heritage {
            first_assessment,
            superposition: if has_same_matrices { superposition } else { Superposition::default() },
        };
        Ok(host)
    }

    /// The baseline of the finished run of `model`. `None` if it has resumed from a checkpoint without meshes.
    pub(super) fn leave_baseline(
        &mut self,
        (model, host): (&Model, &mut Host),
        steps: StepControl,
        estimate: Option<Estimate>,
    ) -> Option<Baseline> {
        let is_roughly_checked = matches!(estimate, Some(Estimate { limit: Limit::RoughCheck(_), .. }));
        let assessment = estimate.and_then(|it| it.assessment);
        let Heritage { first_assessment, superposition } = std::mem::take(&mut self.heritage);
        let (first, mut drafts) =
            (first_assessment.or_else(|| assessment.clone()), KeptDrafts::from(self.estimator.take()?));
        drafts.amplifications.extend(first.iter().flat_map(|it| &it.amplifications));
        Some(Baseline {
            model: model.clone(),
            drafts,
            space: host.space.clone(),
            network: self.network.clone(),
            dim: self.supervisor.dim,
            method: self.supervisor.method,
            typical_value: self.supervisor.typical_value,
            steps,
            state: model.time.is_none().then(|| host.state()),
            factors: host.release_factors(),
            assessments: [first, assessment],
            is_roughly_checked,
            superposition,
            job: Job { laws: self.job.laws, heeds_signals: self.job.heeds_signals, ..Job::default() },
            tolerance: model.solve.tolerance.min(TIGHT),
            // The outside solvers of the run proper may still hold their folder.
            folder: self.launch.as_ref().map(|launch| launch.folder.with_extension("checks.solvers")),
        })
    }
}

/// Like `solve`, with the help of the `baseline` of an earlier run that differs only in its parameters, which this run's
/// then replaces. A run that fails or misses the accuracy with that help is done again without it.
pub async fn solve_after(
    bus: &Bus<'_>,
    census: &Census,
    (job, output): (&Job, &Path),
    baseline: &mut Option<Baseline>,
) -> Result<Option<Summary>> {
    loop {
        let Attempt { outcome, left, has_taken_over } =
            Box::pin(attempt(bus, census, job, output, baseline.take())).await;
        if !has_taken_over || left.as_ref().is_some_and(Baseline::is_adequate) {
            *baseline = left;
            return outcome;
        }
    }
}
