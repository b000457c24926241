//! What a run is expected to cost, and the history by which that is corrected.

use std::sync::Once;

use serde::Serialize;
use sysinfo::System;

use super::accuracy::most_unknowns;
use super::{Run, Status};
use crate::adviser::experience::best_rate;
use crate::adviser::history::{self, Cost, Experience, Traits};
use crate::adviser::{Adviser, Forecast, slowness};
use crate::memory;
use crate::store::Notebook;

/// A solve with its check costs about this many plain ones, in 2D and in 3D, and this many times more in time.
const COST_OF_A_PASS: [f64; 2] = [4.0, 8.0];
const COST_OF_INNER_STEPS: f64 = 2.0;
const SECONDS_TO_TIME_A_CORE: f64 = 0.02;

/// The entry `expected` in `check --json`.
#[derive(Debug, Serialize)]
pub struct Expectation {
    /// The time of the run proper on its first meshes, with the stated steps.
    pub seconds: f64,
    /// The least and the most time of the whole run, with its error estimate and all refinement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds_range: Option<[f64; 2]>,
    /// The sum of the ranks' peak memory.
    pub bytes: f64,
    pub threads: usize,
    pub worthwhile_ranks: usize,
    pub fitted_runs: usize,
    /// The work whose cost the forecast cannot include.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omits: Vec<&'static str>,
}

/// A command gives one warning about the history and the scores, however many faults they have.
pub(super) fn complain(complaint: &impl std::fmt::Display) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| log::warn!("{complaint}"));
}

impl Run<'_> {
    /// The run's traits and its cost by the forecast's formulas alone, without the history.
    fn presubstitute(&self, forecast: &Forecast) -> (Traits, Cost) {
        let (node, ranks, threads) =
            (System::host_name().unwrap_or_default(), self.bus.ranks(), self.census.seat.threads);
        (Traits { node, ranks, threads, ..forecast.traits.clone() }, forecast.cost(ranks, threads))
    }

    fn unforeseen(&self) -> Vec<&'static str> {
        let model = self.supervisor.model;
        Vec::from_iter(model.has_outside_parts().then_some("the outside solvers"))
    }

    pub(super) fn expectation(&self, adviser: &Adviser) -> Expectation {
        let forecast = adviser.forecast(self.supervisor.model);
        let history = self.job.history.as_ref().and_then(|history| Notebook::read(history).inspect_err(complain).ok());
        let ((traits, plain), slowness) = (self.presubstitute(&forecast), slowness(best_rate(SECONDS_TO_TIME_A_CORE)));
        let (Cost { seconds, bytes }, fitted_runs) =
            history::fitted(&history.unwrap_or_default(), &traits, plain, slowness);
        let worthwhile_ranks = forecast.worthwhile_ranks(seconds / plain.seconds);
        let (model, dim) = (self.supervisor.model, self.supervisor.dim);
        let checked = seconds * COST_OF_A_PASS[dim - 2] * if model.time.is_some() { COST_OF_INNER_STEPS } else { 1.0 };
        let growth = most_unknowns(model, dim, self.timetable()) / adviser.unknowns(model);
        let adapts = growth > 1.0 && model.subdomains.iter().any(|subdomain| subdomain.adapts);
        Expectation {
            seconds_range: model.solve.accuracy.map(|_| [checked, 2.0 * checked * if adapts { growth } else { 1.0 }]),
            seconds,
            bytes: bytes.round(),
            threads: traits.threads,
            worthwhile_ranks,
            fitted_runs,
            omits: self.unforeseen(),
        }
    }

    /// Adds the run to the history, if it did all the work that was forecast and no other.
    pub(super) async fn remember(&mut self) {
        // `getrusage` would count the memory of the process that started this one.
        let bytes = self.bus.sum(memory::status("VmHWM:").map_or(f64::NAN, |peak| peak as f64)).await;
        let (Some(notebook), Some(adviser), Some(summary)) =
            (&self.job.history, &self.adviser_client.adviser, &self.summary)
        else {
            return;
        };
        let is_unusual = self.job.keeping.as_ref().is_some_and(|keeping| keeping.resumes) || self.job.trace.is_some();
        if summary.status == Status::Converged
            && !is_unusual
            && self.job.joined.is_none()
            && bytes.is_finite()
            && self.unforeseen().is_empty()
        {
            let (traits, expected) = self.presubstitute(&adviser.forecast(self.supervisor.model));
            let measured = Cost { seconds: summary.seconds.total - summary.seconds.estimate, bytes };
            let run = Experience { formulas: history::FORMULAS, traits, expected, measured };
            _ = notebook.update(|runs| history::remember(runs, run)).inspect_err(complain);
        }
    }
}
