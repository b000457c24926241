//! The residuals of a fit and their Jacobian, on the meshes and time steps of the last runs.

use std::path::PathBuf;

use itertools::{Itertools, izip};
use ndarray::ArrayView1;

use super::Fit;
use super::data::{Experiment, Measurement};
use crate::adviser::accuracy::{Output, Readings};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::model::{Model, as_settings};
use crate::protocol::Topic;
use crate::run::baseline::{Baseline, Departure, solve_after};
use crate::run::{Census, Job, Summary};

/// Steps land on at most this many of the measurements' times. The others are interpolated between inner steps.
const MAX_LANDINGS: usize = 100;
/// With more experiments than this, their factors would take too much memory.
const MOST_WITH_FACTORS: usize = 4;
/// Beyond this distortion, a model gets meshes and steps of its own.
const MOST_DISTORTION: f64 = 0.3;
/// The relative step of a difference: where the pieces and the steps stay, where they move, and where the problem is grainy.
const STEPS: [f64; 3] = [1e-5, 1e-3, 2e-2];

pub struct Objective<'a> {
    bus: &'a Bus<'a>,
    census: &'a Census,
    fit: &'a Fit,
    pub experiments: Vec<Experiment>,
    /// For each experiment, the baseline of its last run, and on the root that run's summary.
    baselines: Vec<Option<Baseline>>,
    pub summaries: Vec<Option<Summary>>,
    /// The weight of each measurement's residual.
    pub weights: Vec<f64>,
    /// The values that were last tried, with what they gave.
    last: (Vec<f64>, Vec<f64>),
}

/// A history's value between its rows, by the flatter of the two parabolas through them. That keeps clear of a jump.
fn interpolated(times: &[f64], values: ArrayView1<f64>, time: f64) -> f64 {
    let Some(last) = times.len().checked_sub(1).filter(|&last| last > 0) else { return f64::NAN };
    let row = times.partition_point(|&it| it <= time).clamp(1, last) - 1;
    let slope = |row: usize| (values[row + 1] - values[row]) / (times[row + 1] - times[row]);
    let bends =
        (row.max(1)..(row + 2).min(last)).map(|it| (slope(it) - slope(it - 1)) / (times[it + 1] - times[it - 1]));
    let bend = bends.reduce(|a, b| if a * b > 0.0 { a.signum() * a.abs().min(b.abs()) } else { 0.0 }).unwrap_or(0.0);
    values[row] + (time - times[row]) * (slope(row) + bend * (time - times[row + 1]))
}

fn computed(measurement: &Measurement, readings: &Readings) -> f64 {
    match measurement.time {
        // A watch may have stopped the run before.
        Some(time) if readings.times.last().is_none_or(|&end| time > end + 0.05 * (end - readings.times[0])) => {
            f64::NAN
        }
        Some(time) => interpolated(&readings.times, readings.histories[measurement.probe].column(0), time),
        None => readings.values[&Output::Probe(measurement.probe)][0],
    }
}

/// Measurements of one quantity count alike. Those of different quantities count by the spread of each.
fn weights(model: &Model, experiments: &[Experiment]) -> Vec<f64> {
    let all = || experiments.iter().flat_map(|it| &it.measurements);
    let of_probes = model.probes.iter().map(|it| [false, true].map(|at_time| it.quantity(at_time))).collect_vec();
    let quantity = |it: &Measurement| of_probes[it.probe][usize::from(it.time.is_some())];
    let ranges = all().map(|it| (quantity(it), it.value)).into_grouping_map().minmax_by(|_, a, b| a.total_cmp(b));
    let weight = |it: &Measurement| {
        let (low, high) = ranges[&quantity(it)].into_option().expect("it has a value");
        [(high - low).max(0.01 * high.abs()), 1.0].into_iter().find(|it| it.is_normal()).expect("one is").recip()
    };
    all().map(weight).collect()
}

impl<'a> Objective<'a> {
    pub fn new(
        bus: &'a Bus<'a>,
        census: &'a Census,
        fit: &'a Fit,
        model: &Model,
        experiments: Vec<Experiment>,
    ) -> Self {
        let (baselines, summaries) = experiments.iter().map(|_| (None, None)).unzip();
        Self {
            bus,
            census,
            fit,
            weights: weights(model, &experiments),
            experiments,
            baselines,
            summaries,
            last: Default::default(),
        }
    }

    pub fn measurements(&self) -> impl Iterator<Item = (usize, &Measurement)> {
        self.experiments.iter().enumerate().flat_map(|(index, it)| it.measurements.iter().map(move |it| (index, it)))
    }

    /// The error bar of each measurement's probe in its last run, or NaN. That of a time says nothing of a history.
    pub fn bars(&self) -> Vec<f64> {
        let bar = |(index, it): (usize, &Measurement)| {
            let baseline = self.baselines[index].as_ref()?;
            let is_same =
                baseline.model.probes[it.probe].quantity(false) == baseline.model.probes[it.probe].quantity(true);
            baseline.bar(Output::Probe(it.probe)).filter(|_| is_same || it.time.is_none())
        };
        self.measurements().map(|it| bar(it).unwrap_or(f64::NAN)).collect()
    }

    pub fn result_of(&self, experiment: usize) -> PathBuf {
        if self.experiments.len() == 1 { "fitted.hdf".into() } else { format!("fitted-{}.hdf", experiment + 1).into() }
    }

    fn named(&self, values: &[f64]) -> Vec<(String, f64)> {
        izip!(&self.fit.free, values).map(|(free, &value)| (free.name.clone(), value)).collect()
    }

    /// Runs one experiment with error bars, and keeps its meshes and steps.
    async fn run(&mut self, index: usize, values: &[f64]) -> Result<()> {
        let Experiment { set, measurements } = &self.experiments[index];
        let times = measurements.iter().filter_map(|it| it.time).sorted_by(f64::total_cmp).dedup().collect_vec();
        let job = Job {
            overrides: [self.fit.job.overrides.clone(), as_settings(set), as_settings(&self.named(values))].concat(),
            landings: times.iter().copied().step_by(times.len().div_ceil(MAX_LANDINGS).max(1)).collect(),
            is_in_study: true,
            stays_in_place: true,
            history: None,
            ..self.fit.job.clone()
        };
        let (path, mut baseline) = (self.fit.folder.join(self.result_of(index)), self.baselines[index].take());
        let summary = solve_after(self.bus, self.census, (&job, &path), &mut baseline).await;
        let failure = match &summary {
            Ok(Some(summary)) if baseline.is_none() => Some(Fault::run(summary.reason.as_deref().unwrap_or_default())),
            outcome => outcome.as_ref().err().filter(|_| self.bus.is_root()).cloned(),
        };
        self.bus.agree(failure.map_or(Ok(()), Err)).await.map_err(Agreed::into_fault)?;
        (self.baselines[index], self.summaries[index]) = (baseline, summary?);
        Ok(())
    }

    /// Runs all experiments at these values, and returns their residuals.
    pub async fn start_at(&mut self, values: &[f64]) -> Result<Vec<f64>> {
        let mut residuals = Vec::new();
        for index in 0..self.experiments.len() {
            self.run(index, values).await?;
            let replayed = self.baselines[index].as_mut().expect("it has run").reference(self.bus, self.census).await?;
            residuals.extend(self.compare(index, replayed.outputs.map(|it| it.1)).await?);
        }
        self.last = (values.to_vec(), izip!(residuals, &self.weights).map(|(it, weight)| it * weight).collect());
        Ok(self.last.1.clone())
    }

    /// The computed values less the measured ones.
    async fn compare(&mut self, index: usize, readings: Option<Readings>) -> Result<Vec<f64>> {
        if self.experiments.len() > MOST_WITH_FACTORS {
            self.baselines[index].iter_mut().for_each(Baseline::forget_factors);
        }
        let measurements = &self.experiments[index].measurements;
        let own =
            readings.map(|readings| measurements.iter().map(|it| computed(it, &readings) - it.value).collect_vec());
        let residuals: Vec<f64> = self.bus.broadcast(Topic::Readings, own).await;
        let Some(lacking) = residuals.iter().position(|it| !it.is_finite()).map(|it| &measurements[it]) else {
            return Ok(residuals);
        };
        let name = &self.baselines[index].as_ref().expect("it has run").model.probes[lacking.probe].name;
        let place = format!("{}:{}", self.fit.data.display(), lacking.line);
        Err(Fault::run(format!(
            "{place}: probe \"{name}\" has no value to compare with this row; start from other values"
        )))
    }

    async fn departure(&self, index: usize, values: &[f64]) -> Result<Departure> {
        let baseline = self.baselines[index].as_ref().ok_or_else(|| Fault::run("its last run has failed"))?;
        baseline.departure(self.bus, &self.named(values)).await
    }

    async fn replay(&mut self, index: usize, departure: Result<Departure>) -> Result<Vec<f64>> {
        let (departure, baseline) = (departure?, self.baselines[index].as_mut().expect("it has a departure"));
        let replayed = baseline.replay(self.bus, self.census, departure).await?;
        self.compare(index, replayed.outputs.map(|it| it.1)).await
    }

    /// The weighted residuals. Values that are too far from an experiment's last run give it a new one.
    pub async fn residuals(&mut self, values: &[f64]) -> Result<Vec<f64>> {
        if self.last.0 != values {
            let mut residuals = Vec::new();
            for index in 0..self.experiments.len() {
                let mut departure = self.departure(index, values).await;
                if !departure.as_ref().is_ok_and(|it| it.distortion <= MOST_DISTORTION) {
                    self.run(index, values).await?;
                    departure = self.departure(index, values).await;
                }
                residuals.extend(self.replay(index, departure).await?);
            }
            self.last = (values.to_vec(), izip!(residuals, &self.weights).map(|(it, weight)| it * weight).collect());
        }
        Ok(self.last.1.clone())
    }

    async fn moved(&mut self, index: usize, values: &[f64], (free, change): (usize, f64)) -> Result<Departure> {
        let mut values = values.to_vec();
        values[free] += change;
        self.departure(index, &values).await
    }

    /// One experiment's part of a column of the Jacobian, without weights. `centre` has its residuals.
    async fn slopes(
        &mut self,
        index: usize,
        (values, centre): (&[f64], &[f64]),
        free: usize,
        size: f64,
    ) -> Result<Vec<f64>> {
        let baseline = &self.baselines[index];
        let is_special = baseline.as_ref().is_some_and(|it| it.model.has_contact() || it.model.has_outside_parts());
        let first = self.moved(index, values, (free, STEPS[0] * size)).await;
        let quotients = |high: &[f64], low: &[f64], step: f64| izip!(high, low).map(|(a, b)| (a - b) / step).collect();
        let is_plain = first.as_ref().is_ok_and(|it| it.shares_pieces() && it.distortion == 0.0 && !it.is_grainy);
        let step = size * STEPS[if first.as_ref().is_ok_and(|it| it.is_grainy) { 2 } else { 1 }];
        if is_plain
            && !is_special
            && values[free] != 0.0
            && let Ok(above) = self.replay(index, first).await
        {
            return Ok(quotients(&above, centre, STEPS[0] * size));
        }
        let mut sides = Vec::new();
        for change in [step, -step] {
            let departure = self.moved(index, values, (free, change)).await;
            sides.push(self.replay(index, departure).await);
        }
        let (one, step) = match (sides.remove(0), sides.remove(0)) {
            (Ok(above), Ok(below)) => return Ok(quotients(&above, &below, 2.0 * step)),
            (Err(_), Ok(below)) => (below, -step),
            (above, Err(_)) => (above?, step),
        };
        // A term that is zero at the centre may be discretised otherwise there.
        let departure = self.moved(index, values, (free, 2.0 * step)).await;
        Ok(quotients(&self.replay(index, departure).await?, &one, step))
    }

    /// The Jacobian of the weighted residuals, column after column. `sizes` has the size of each parameter.
    pub async fn jacobian(&mut self, values: &[f64], sizes: &[f64]) -> Result<Vec<f64>> {
        let centre = izip!(self.residuals(values).await?, &self.weights).map(|(it, weight)| it / weight).collect_vec();
        let mut jacobian = Vec::new();
        for (free, &size) in sizes.iter().enumerate() {
            let mut rest = &centre[..];
            for index in 0..self.experiments.len() {
                let own = rest.split_off(..self.experiments[index].measurements.len()).expect("it has all residuals");
                let name = &self.fit.free[free].name;
                let blame = |fault: Fault| {
                    Fault::run(format!("the slopes along `{name}` are not known: {}", fault.messages[0]))
                };
                jacobian.extend(self.slopes(index, (values, own), free, size).await.map_err(blame)?);
            }
        }
        Ok(izip!(jacobian, self.weights.iter().cycle()).map(|(slope, weight)| slope * weight).collect())
    }
}
