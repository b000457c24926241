//! Finds parameters from measurements.
//!
//! Each round runs the model with its error bars, and then searches on those meshes and time steps, where the residuals are
//! smooth functions of the parameters. The fit ends when new runs no longer move the best values.

mod data;
mod least_squares;
mod objective;
mod record;

use std::path::PathBuf;
use std::str::FromStr;

use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};
use serde_json::Value;

use data::Experiment;
use least_squares::{Analysis, Request, Unknown};
use objective::Objective;

use super::sensitivity::check_parameter;
use super::{Census, Job};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Place, Result};
use crate::mesh::point::rounded;
use crate::model::Model;
use crate::protocol::Topic;

const MAX_ROUNDS: usize = 10;
/// The fit has ended when the next step is below this fraction of each standard error, or that fraction of each parameter.
const SETTLED: [f64; 2] = [0.05, 1e-5];
/// A parameter has no effect if doubling it would change the weighted residuals by less than this.
const NO_EFFECT: f64 = 1e-6;

/// `--free K` or `--free K=LOW:HIGH`.
#[derive(Clone, Debug)]
pub struct Free {
    name: String,
    bounds: [f64; 2],
}

impl FromStr for Free {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, bounds) = text.split_once('=').unwrap_or((text, ":"));
        let bound = |text: &str, open: f64| if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() };
        let bounds =
            bounds.split_once(':').and_then(|(low, high)| bound(low, -f64::INFINITY).zip(bound(high, f64::INFINITY)));
        let usage =
            "expected K or K=LOW:HIGH with LOW below HIGH, such as h=1:100 or h=0:; --set gives the first guess";
        Ok(Self { name: name.trim().to_owned(), bounds: bounds.filter(|it| it.0 < it.1).ok_or(usage)?.into() })
    }
}

pub struct Fit {
    pub job: Job,
    pub free: Vec<Free>,
    pub data: PathBuf,
    /// The headers of columns that stand for other names, and those of the columns that are left out.
    pub renamed: Vec<(String, String)>,
    pub ignored: Vec<String>,
    pub folder: PathBuf,
}

/// A fit whose model and data have been read.
pub struct Plan {
    model: Model,
    experiments: Vec<Experiment>,
    start: Vec<Unknown>,
}

/// All that is known at some values of the parameters.
struct Iterate {
    unknowns: Vec<Unknown>,
    residuals: Vec<f64>,
    /// The parameters that the residuals do not depend on.
    idle: Vec<usize>,
    analysis: Analysis,
    /// How far the error bars of the probes could move each parameter. NaN without such bars.
    model_errors: Vec<f64>,
}

fn values_of(unknowns: &[Unknown]) -> Vec<f64> {
    unknowns.iter().map(|it| it.value).collect()
}

/// The size of each parameter at these values. One that has come near zero keeps a share of its first size.
fn sizes(start: &[Unknown], values: &[f64]) -> Vec<f64> {
    izip!(start, values).map(|(start, value)| value.abs().max(1e-3 * start.scale)).collect()
}

impl Iterate {
    /// Whether a step of Gauss and Newton's method would leave the values as they are. Once new runs have confirmed them,
    /// a step within the model's own error is no gain.
    fn is_settled(&self, round: usize) -> bool {
        let step = &self.analysis.influence * DVector::from_column_slice(&self.residuals);
        izip!(&step, &self.unknowns, &self.analysis.standard_errors, &self.model_errors).all(
            |(step, it, error, of_model)| {
                let of_model =
                    if round < 2 { 0.0 } else { of_model.max(100.0 * SETTLED[1] * it.scale).max(0.3 * error) };
                step.abs() <= (SETTLED[0] * error).max(SETTLED[1] * it.scale).max(of_model)
            },
        )
    }
}

impl Fit {
    fn inspect(&self) -> Result<Plan> {
        let model = self.job.read_model()?;
        let unknown = |(index, Free { name, bounds }): (usize, &Free)| {
            let place = Place { source: format!("--free {name}"), line: None };
            if self.free[..index].iter().any(|it| it.name == *name) {
                return Err(Fault::input(&place, "this parameter is named twice; keep one"));
            }
            let (given, [low, high]) = (model.parameter(name, &place)?, *bounds);
            // A guess outside the bounds says nothing, and the model may not exist on the bound itself.
            let value = match () {
                _ if (low..=high).contains(&given) => given,
                _ if low > 0.0 && high.is_finite() => (low * high).sqrt(),
                _ if (high - low).is_finite() => low.midpoint(high),
                _ => given.clamp(low, high),
            };
            if !check_parameter(&model.varied(&[(name.clone(), value)])?, name, &place)? && self.free.len() == 1 {
                let cause = format!(
                    "the model does not change with `{name}` near {}; use it, or start elsewhere",
                    rounded(value)
                );
                return Err(Fault::input(&place, cause));
            }
            let scale = [value.abs(), 0.1 * (high - low), 1.0].into_iter().find(|it| it.is_normal()).expect("one is");
            Ok(Unknown { value, bounds: *bounds, scale, is_held: false })
        };
        let start = Fault::collect(self.free.iter().enumerate().map(unknown))?;
        Ok(Plan { experiments: self.experiments(&model)?, model, start })
    }

    pub async fn plan(&self, bus: &Bus<'_>) -> Result<Plan> {
        bus.agree(self.inspect()).await.map_err(Agreed::into_fault)
    }

    /// Runs the model at these values, and linearises it there.
    async fn iterate(
        &self,
        bus: &Bus<'_>,
        objective: &mut Objective<'_>,
        start: &[Unknown],
        values: &[f64],
    ) -> Result<Iterate> {
        let (residuals, sizes) = (objective.start_at(values).await?, sizes(start, values));
        let mut jacobian = DMatrix::from_vec(residuals.len(), values.len(), objective.jacobian(values, &sizes).await?);
        let gradient = jacobian.tr_mul(&DVector::from_column_slice(&residuals));
        let (mut unknowns, mut idle) = (Vec::new(), Vec::new());
        for (index, mut column, start, &value, &size) in izip!(0.., jacobian.column_iter_mut(), start, values, &sizes) {
            let is_held = value == start.bounds[usize::from(gradient[index] < 0.0)];
            let scale = size.max(0.1 * start.scale * f64::from(value == 0.0));
            idle.extend((column.amax() * size.max(start.scale) < NO_EFFECT && value != 0.0).then_some(index));
            column *= f64::from(!is_held && !idle.contains(&index));
            unknowns.push(Unknown { value, scale, is_held, ..*start });
        }
        let (analysis, bars) = (Analysis::new(&jacobian, &residuals), objective.bars());
        let weighted = izip!(bars, &objective.weights).map(|(bar, weight)| bar * weight).collect_vec();
        let model_errors = (analysis.influence.abs() * DVector::from_vec(weighted)).as_slice().to_vec();
        bus.is_root().then(|| self.announce("after a run", values, &residuals, objective));
        Ok(Iterate { unknowns, residuals, idle, analysis, model_errors })
    }

    fn announce(&self, when: &str, values: &[f64], residuals: &[f64], objective: &Objective) {
        let values =
            izip!(&self.free, values).map(|(free, &value)| format!("{} = {}", free.name, rounded(value))).join(", ");
        let squares: f64 = izip!(residuals, &objective.weights).map(|(it, weight)| (it / weight).powi(2)).sum();
        let rms = crate::mesh::point::significant((squares / residuals.len() as f64).sqrt(), 4);
        log::info!("{values}: the residuals' root mean square is {rms} {when}");
    }

    /// The best values on the meshes and steps of the last runs.
    async fn search(
        &self,
        bus: &Bus<'_>,
        objective: &mut Objective<'_>,
        start: &[Unknown],
        from: &Iterate,
    ) -> Vec<f64> {
        let mut unknowns = from.unknowns.clone();
        from.idle.iter().chain(&from.analysis.redundant).for_each(|&index| unknowns[index].is_held = true);
        let line = bus.is_root().then(|| least_squares::search(unknowns, &from.residuals));
        loop {
            let request = line.as_ref().map(|line| line.0.recv().expect("the search ends with a request"));
            let answer = match bus.broadcast(Topic::Control, request).await {
                Request::Done(values) => return values,
                Request::Jacobian(values) => objective.jacobian(&values, &sizes(start, &values)).await,
                Request::Residuals(values) => objective.residuals(&values).await.inspect(|residuals| {
                    bus.is_root().then(|| self.announce("in the search", &values, residuals, objective));
                }),
            };
            line.iter().for_each(|line| _ = line.1.send(answer.clone().ok()));
        }
    }

    /// The root gets the record of the fit, which may have failed to settle. A model that cannot be solved at the first guess
    /// gives none.
    pub async fn carry_out(&self, bus: &Bus<'_>, census: &Census, plan: Plan) -> Result<Option<Value>> {
        let Plan { model, experiments, start } = plan;
        for (Free { name, .. }, it) in izip!(&self.free, &start).filter(|_| bus.is_root()) {
            let is_moved = it.value != model.parameters[name];
            is_moved.then(|| log::info!("the model's {name} is outside its bounds, so the fit starts within them"));
        }
        let mut objective = Objective::new(bus, census, self, &model, experiments);
        let (mut iterate, mut failure) = (self.iterate(bus, &mut objective, &start, &values_of(&start)).await?, None);
        for round in 0.. {
            if bus.broadcast(Topic::Control, bus.is_root().then(|| iterate.is_settled(round))).await {
                break;
            }
            if round == MAX_ROUNDS {
                failure =
                    Some(format!("the values still change after {MAX_ROUNDS} rounds; start nearer, or give bounds"));
                break;
            }
            let values = self.search(bus, &mut objective, &start, &iterate).await;
            iterate = self.iterate(bus, &mut objective, &start, &values).await.map_err(|fault| {
                let values = izip!(&self.free, &values).map(|(it, &value)| format!("{} = {}", it.name, rounded(value)));
                Fault::run(format!("the fit has led to {}, where {fault}; give bounds", values.format(", ")))
            })?;
        }
        Ok(bus.is_root().then(|| self.record((&model, &start), &objective, &iterate, failure)))
    }
}
