//! The summary of a run, whose fields are those of `--json`.

use indexmap::IndexMap;
use itertools::Itertools;
use ndarray::Array2;
use serde::Serialize;

use super::stopwatch::Seconds;
use crate::agent::executive::{History, Monitor, Network};
use crate::agent::solver::{Measurements, Solved};
use crate::mesh::point::significant;
use crate::model::{Model, Probe, ProbeKind, Reduction};
use crate::solver::fem::{Account, Reading};
use crate::store::Record;

/// Numbers that a failed run did not come to are NaN, which JSON shows as null.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub iterations: usize,
    pub unknowns: usize,
    pub ranks: usize,
    pub probes: IndexMap<String, ProbeValue>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub locations: IndexMap<String, Vec<f64>>,
    pub boundaries: IndexMap<String, BoundaryFlow>,
    pub interfaces: IndexMap<String, InterfaceFlow>,
    pub subdomains: IndexMap<String, SubdomainRange>,
    pub balance: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    pub warnings: Vec<String>,
    pub seconds: Seconds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Converged,
    #[default]
    Failed,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum ProbeValue {
    One(f64),
    Line(Vec<f64>),
}

impl ProbeValue {
    pub fn values(&self) -> &[f64] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Line(values) => values,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct BoundaryFlow {
    pub flow: f64,
    pub measure: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct InterfaceFlow {
    pub from: String,
    pub to: String,
    pub flow: f64,
    pub measure: f64,
    pub relaxation: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct SubdomainRange {
    pub unknowns: usize,
    pub min: f64,
    pub max: f64,
    pub solves: usize,
    pub ranks: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Error {
    pub l2: f64,
    pub max: f64,
}

impl Summary {
    pub(super) fn empty(model: &Model, ranks: usize) -> Self {
        Self {
            title: model.title.clone(),
            ranks,
            balance: f64::NAN,
            warnings: model.warnings.clone(),
            ..Self::default()
        }
    }

    /// Before the solve.
    pub(super) fn new(model: &Model, network: &Network, ranks: usize) -> Self {
        let (name, flow) = (|subdomain: usize| model.subdomains[subdomain].name.clone(), f64::NAN);
        let boundaries = model.boundaries.iter().zip(&network.boundaries);
        let interfaces = network.interfaces.iter().map(|(&(a, b), interface)| {
            let described = InterfaceFlow {
                from: name(a),
                to: name(b),
                flow,
                measure: interface.measure,
                relaxation: crate::relax::NAME,
            };
            (model.interface_name(a, b), described)
        });
        let subdomains = network.subdomains.iter().map(|report| {
            let (unknowns, ranks) = (report.unknowns, report.ranks.clone());
            (name(report.subdomain), SubdomainRange { unknowns, min: f64::NAN, max: f64::NAN, solves: 0, ranks })
        });
        Self {
            unknowns: network.unknowns(),
            boundaries: boundaries
                .map(|(boundary, &measure)| (boundary.name.clone(), BoundaryFlow { flow, measure }))
                .collect(),
            interfaces: interfaces.collect(),
            subdomains: subdomains.collect(),
            warnings: network.warnings.clone(),
            ..Self::empty(model, ranks)
        }
    }

    pub(super) fn measured(
        mut self,
        model: &Model,
        network: &Network,
        monitor: &Monitor,
        solved: &Solved,
        measurements: Measurements,
    ) -> Self {
        let Measurements { ledger, mut readings, ranges, error } = measurements;
        for (account, &flow) in &ledger.flows {
            match *account {
                Account::Boundary(boundary) => self.boundaries[boundary].flow = flow,
                Account::Interface(a, b) => self.interfaces[&model.interface_name(a, b)].flow = flow,
            }
        }
        for (subdomain, [min, max]) in ranges {
            let range = &mut self.subdomains[subdomain];
            (range.min, range.max, range.solves) = (min, max, solved.solves);
        }
        for (index, probe) in model.probes.iter().enumerate() {
            self.add_probe(probe, readings.remove(&index).unwrap_or_default(), network.dim);
        }
        if model.subdomains.iter().all(|subdomain| subdomain.exact.is_some()) {
            let scale = if error.squared_exact == 0.0 { 1.0 } else { error.squared_exact };
            self.error = Some(Error { l2: (error.squared_error / scale).sqrt(), max: error.largest });
        }
        (self.iterations, self.balance) = (monitor.iterations(), ledger.balance());
        if let Some(reason) = monitor.reason(model, solved.ending, |a, b| network.interfaces.contains_key(&(a, b))) {
            return self.failed(reason);
        }
        if self.balance > f64::max(1e-3, 1e3 * model.solve.tolerance) {
            self.warnings.push(format!(
                "flows and sources balance only to {}, since round-off hides the differences in u; shift u so that its \
                 level is nearer to zero, or lessen the contrast between the parts",
                significant(self.balance, 2)
            ));
        }
        Self { status: Status::Converged, ..self }
    }

    pub(super) fn failed(self, reason: String) -> Self {
        Self { status: Status::Failed, reason: Some(self.reason.iter().chain([&reason]).join("\n")), ..self }
    }

    fn add_probe(&mut self, probe: &Probe, reading: Reading, dim: usize) {
        let is_undefined =
            reading.samples.iter().map(|sample| sample.value).chain([reading.integral]).any(|value| !value.is_finite())
                || reading.extreme.is_some_and(|extreme| !extreme.value.is_finite());
        if is_undefined {
            self.warnings.push(format!("{}: probe \"{}\" is not finite; check its `of`", probe.place, probe.name));
        }
        let value = match probe.kind {
            ProbeKind::At(_) => ProbeValue::One(reading.sampled(1)[0]),
            ProbeKind::Line { points, .. } => ProbeValue::Line(reading.sampled(points)),
            ProbeKind::Reduce { how: Reduction::Integral, .. } => ProbeValue::One(reading.integral),
            ProbeKind::Reduce { how: Reduction::Mean, .. } => ProbeValue::One(reading.integral / reading.measure),
            ProbeKind::Reduce { how: Reduction::Min | Reduction::Max, .. } => {
                self.locations.extend(reading.extreme.map(|extreme| (probe.name.clone(), extreme.at[..dim].to_vec())));
                ProbeValue::One(reading.extreme.map_or(f64::NAN, |extreme| extreme.value))
            }
        };
        self.probes.insert(probe.name.clone(), value);
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a summary holds plain data")
    }

    pub(super) fn record<'r>(
        &self,
        model: &'r Model,
        network: &Network,
        history: &'r History,
        refinements: u32,
    ) -> Record<'r> {
        let pairs = network.interfaces.keys().map(|&(a, b)| [a as u32, b as u32]).collect_vec();
        let error = |(round, pair): (usize, usize)| history.pairs[round].get(&pairs[pair]).copied().unwrap_or(0.0);
        Record {
            model,
            refinements,
            summary: self.to_json(),
            errors: &history.overall,
            interfaces: self.interfaces.keys().cloned().collect(),
            interface_errors: Array2::from_shape_fn((history.pairs.len(), pairs.len()), error),
            probes: self.probes.values().map(|probe| probe.values().to_vec()).collect(),
        }
    }
}
