//! The outcome of a fit, as `--json` prints it.

use itertools::{Itertools, chain, izip};
use serde_json::{Value, json};

use super::least_squares::Unknown;
use super::objective::Objective;
use super::{Fit, Iterate};
use crate::mesh::point::{rounded, significant};
use crate::model::Model;

/// Residuals that follow each other in time with a larger correlation than this are no noise. It takes that many to tell.
const TREND: (f64, usize) = (0.7, 20);

impl Fit {
    fn warnings(&self, model: &Model, objective: &Objective, iterate: &Iterate) -> Vec<String> {
        let Iterate { unknowns, residuals, idle, analysis, model_errors } = iterate;
        let name = |index: usize| format!("`{}`", self.free[index].name);
        let confounded = analysis.confounded.iter().map(|set| {
            let (last, others) = set.split_last().expect("it has several");
            let verb = if set.iter().any(|&it| analysis.standard_errors[it].is_nan()) { "cannot" } else { "can hardly" };
            format!(
                "the data {verb} tell {} and {} apart, since a change of one makes up for a change of another; free fewer of \
                 them, or measure something that separates them",
                others.iter().map(|&it| name(it)).join(", "),
                name(*last)
            )
        });
        let of_unknown = |(index, it): (usize, &Unknown)| {
            let (name, value, error) = (name(index), rounded(it.value), analysis.standard_errors[index]);
            match () {
                _ if idle.contains(&index) => Some(format!(
                    "the data say nothing of {name}, since the measured probes do not change with it near {value}; start \
                     elsewhere, or measure something that does"
                )),
                _ if it.is_held => Some(format!(
                    "{name} has stopped at its bound {value}, and the data would take it further; check the bound and the model"
                )),
                _ if error > 0.5 * it.value.abs() && it.value != 0.0 => {
                    Some(format!("the data fix {name} only loosely: its standard error is {}", significant(error, 2)))
                }
                _ if model_errors[index] > (3.0 * error).max(0.01 * it.value.abs()) => Some(format!(
                    "the model's own error may move {name} by {}, which is more than its standard error; lower `solve.accuracy`",
                    significant(model_errors[index], 2)
                )),
                _ => None,
            }
        };
        let is_exact = residuals.len() == unknowns.len();
        let exact = is_exact
            .then(|| "there are only as many measurements as parameters, so no standard error is known".to_owned());
        let timed = izip!(objective.measurements(), residuals, objective.bars(), &objective.weights)
            .filter(|it| it.0.1.time.is_some());
        let series = timed
            .map(|((run, it), &residual, bar, weight)| ((it.probe, run), (residual, bar * weight)))
            .into_group_map();
        let trends = series.into_iter().filter(|(_, series)| {
            let squares: f64 = series.iter().map(|it| it.0 * it.0).sum();
            let lagged: f64 = series.iter().tuple_windows().map(|(a, b)| a.0 * b.0).sum();
            let least = series[0].1.max(1e-3);
            series.len() >= TREND.1 && lagged > TREND.0 * squares && squares > least * least * series.len() as f64
        });
        let trends = trends.map(|it| it.0.0).sorted().dedup().map(|probe| {
            format!(
                "the residuals of probe \"{}\" follow a trend, so the model lacks something that the data show, and the \
                 standard errors are too small; look at their plot",
                model.probes[probe].name
            )
        });
        let of_runs = objective.summaries.iter().flatten().flat_map(|it| it.warnings.iter().cloned());
        chain!(confounded, unknowns.iter().enumerate().filter_map(of_unknown), exact, trends, of_runs)
            .unique()
            .collect()
    }

    pub(super) fn record(
        &self,
        (model, start): (&Model, &[Unknown]),
        objective: &Objective,
        iterate: &Iterate,
        failure: Option<String>,
    ) -> Value {
        let Iterate { unknowns, residuals, analysis, model_errors, .. } = iterate;
        let parameters = izip!(&self.free, unknowns, start, &analysis.standard_errors, model_errors);
        let parameters = parameters.map(|(free, it, start, error, of_model)| {
            let entry = json!({
                "value": it.value, "standard_error": error, "model_error": (*of_model > 0.0).then_some(of_model),
                "start": start.value, "bounds": it.bounds, "at_bound": it.bounds.contains(&it.value),
            });
            (&free.name, entry)
        });
        let set = |run: usize| objective.experiments[run].set.iter().cloned().collect::<Value>();
        let misses =
            izip!(objective.measurements(), residuals, &objective.weights).map(|(of, it, weight)| (of, it / weight));
        let misses = misses.collect_vec();
        let rows = misses.iter().map(|&((run, it), residual)| {
            let mut row = json!({
                "probe": model.probes[it.probe].name, "line": it.line, "set": set(run),
                "measured": it.value, "computed": it.value + residual, "residual": residual,
            });
            it.time.into_iter().for_each(|time| row["t"] = time.into());
            row
        });
        let squares = misses.iter().map(|(of, residual)| (of.1.probe, residual * residual)).into_group_map();
        let rms = squares.into_iter().sorted_by_key(|it| it.0).map(|(probe, squares)| {
            (&model.probes[probe].name, (squares.iter().sum::<f64>() / squares.len() as f64).sqrt())
        });
        let runs = objective.summaries.iter().enumerate();
        let runs = runs
            .map(|(run, summary)| json!({ "set": set(run), "result": objective.result_of(run), "summary": summary }));
        let mut record = json!({
            "format": "sciagents-fit", "version": 1, "title": model.title,
            "status": if failure.is_some() { "failed" } else { "converged" },
            "parameters": parameters.collect::<Value>(), "correlation": analysis.correlation, "rms": rms.collect::<Value>(),
            "warnings": self.warnings(model, objective, iterate), "residuals": rows.collect_vec(), "runs": runs.collect_vec(),
        });
        failure.into_iter().for_each(|reason| record["reason"] = reason.into());
        record
    }
}
