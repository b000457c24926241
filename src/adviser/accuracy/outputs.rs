//! The numbers that a run reports, and the scales against which their errors are judged.

use std::collections::{BTreeMap, BTreeSet};

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::expr::{Interval, Ranges, Variable};
use crate::mesh::Point;
use crate::model::{Extent, Field, Model, Probe, ProbeKind, Reduction};
use crate::readout::{Account, Spread};

/// A quantity whose range is below this many times its error is uniform or zero but for that error.
const ERROR_ALONE: f64 = 2.0;
/// No scale is below this fraction of that of the quantity's terms.
const LEAST_OF_TERMS: f64 = 2e-3;
/// Refinement holds a value to the accuracy of its own size too, down to these fractions of a probe's and a flow's scale.
const LEAST_AIMS: [f64; 2] = [0.02, 0.1];
/// The iteration leaves errors of up to this many tolerances of a value.
const NOISE: f64 = 30.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Output {
    Probe(usize),
    Flow(Field, Account),
    Force(Account),
    Moment(Account),
    /// The value at the outlet of the channel with this index, and the heat that its coolant takes up.
    Outlet(usize),
    CoolantHeat(usize),
}

/// What a field's flows are judged against.
#[derive(Clone, Copy, Debug, Default)]
pub struct FlowScale {
    /// The largest flow, conducted or carried.
    pub largest: f64,
    /// The sums of the magnitudes of all sources, stores and flows, and of the terms that cancel within the flows.
    pub turnover: f64,
    pub cancelled: f64,
}

impl FlowScale {
    /// The scale that is promised, the least aim, and the noise.
    fn sizes(self, difference: f64, tolerance: f64) -> (f64, f64, f64) {
        let share = if self.largest <= ERROR_ALONE * difference { 1.0 } else { 10.0 * LEAST_OF_TERMS };
        let scale = self.largest.max(share * self.turnover);
        (scale, LEAST_AIMS[1] * scale, NOISE * tolerance * scale + 1e-2 * tolerance * self.cancelled)
    }
}

/// When a probe's `time_when` first holds, with the measured value and its rate of change then.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Crossing {
    pub time: f64,
    pub level: f64,
    pub rate: f64,
}

/// The outputs of one solve of a model.
#[derive(Clone, Default)]
pub struct Readings {
    /// The value of each output, or its values along a line.
    pub values: BTreeMap<Output, Vec<f64>>,
    pub times: Vec<f64>,
    /// By probe: its rows, its measure, and the place and the time of its extreme.
    pub histories: Vec<Array2<f64>>,
    pub measures: Vec<f64>,
    pub places: Vec<Option<Point>>,
    pub moments: Vec<Option<f64>>,
    pub crossings: Vec<Option<Crossing>>,
    pub flows: BTreeMap<Field, FlowScale>,
    /// The same for forces, and for moments.
    pub wrenches: [FlowScale; 2],
    /// For each channel, the range of its inlet, its outlet and its walls.
    pub coolants: Vec<Interval>,
    /// The speed that a fluid's pressure could drive.
    pub driven_speed: f64,
    /// The faces at whose rim a given velocity jumps. The force on them has no limit.
    pub sheared: BTreeSet<Account>,
    /// A support on an edge or at a point that bears a load.
    pub loaded_edge: Option<usize>,
    /// The rest is known only of a check: each probe's spread over the run, and each field's largest flow in it.
    pub spreads: Vec<Spread>,
    pub largest_flows: BTreeMap<Field, f64>,
}

/// The sizes that an output's error is measured against.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    /// The accuracy is promised as a fraction of this.
    pub promised: f64,
    /// Refinement aims at the accuracy as a fraction of this, which is no larger.
    pub aim: f64,
    /// A difference below this is the iteration's, or round-off.
    pub noise: f64,
}

impl Output {
    pub fn probe(self, model: &Model) -> Option<&Probe> {
        if let Self::Probe(index) = self { Some(&model.probes[index]) } else { None }
    }

    /// The field whose error matters most to the output.
    pub fn field(self, model: &Model) -> Field {
        match self {
            Self::Flow(field, _) => field,
            Self::Outlet(_) | Self::CoolantHeat(_) => Field::U,
            Self::Force(account) | Self::Moment(account) => {
                let is_solid = match account {
                    Account::Boundary(index) => model.boundaries[index].support.is_some(),
                    _ => model.has_solids(),
                };
                model.flow.filter(|_| !is_solid).map_or(Field::DISPLACEMENT, |flow| flow.main())
            }
            Self::Probe(index) => {
                let Probe { of, subject, .. } = &model.probes[index];
                let other = of.inputs().iter().find_map(|input| input.field()).filter(|_| !of.uses(Variable::U));
                if of.reads_solid() { Field::DISPLACEMENT } else { model.representative(other.unwrap_or(*subject)) }
            }
        }
    }

    /// The faces over which the output adds up a stress or a pressure.
    pub fn faces_of_stress(self, model: &Model) -> Option<Account> {
        match (self, self.probe(model).map(|probe| &probe.kind)) {
            (Self::Force(account) | Self::Moment(account), _) => Some(account),
            (_, Some(&ProbeKind::Reduce { over: Extent::Boundary(index), .. })) if self.reads_pressure(model) => {
                Some(Account::Boundary(index))
            }
            _ => None,
        }
    }

    pub fn reads_pressure(self, model: &Model) -> bool {
        model.flow.zip(self.probe(model)).is_some_and(|(flow, probe)| probe.fields().contains(&flow.pressure))
    }

    /// Whether the output is made of a field's gradient, or of the pressure that balances one. Only such an output can be singular.
    pub fn reads_gradient(self, model: &Model) -> bool {
        self.probe(model).is_none_or(|Probe { of, .. }| {
            of.uses_any(&Variable::FLUX)
                || of.uses_any(&Variable::STRESS)
                || of.inputs().iter().any(|it| it.is_derived())
                || self.reads_pressure(model)
        })
    }

    /// The words for the output in a message.
    pub fn describe(self, model: &Model) -> String {
        let owner =
            |field: Field| if field.is_named() { format!(" of {}", model.name_of(field)) } else { String::new() };
        match self {
            Self::Probe(index) => format!("probe \"{}\"", model.probes[index].name),
            Self::Flow(field, Account::Boundary(index)) if model.is_flow(field) => {
                format!("the volume flow through boundary \"{}\"", model.boundaries[index].name)
            }
            Self::Flow(field, Account::Interface(id)) if model.is_flow(field) => {
                format!("the volume flow across interface \"{}\"", model.interface_name(id))
            }
            Self::Flow(field, Account::Boundary(index)) => {
                format!("the flow{} through boundary \"{}\"", owner(field), model.boundaries[index].name)
            }
            Self::Flow(field, Account::Interface(id)) => {
                format!("the flow{} across interface \"{}\"", owner(field), model.interface_name(id))
            }
            Self::Outlet(index) => format!("the outlet of channel \"{}\"", model.channels[index].name),
            Self::CoolantHeat(index) => format!("the heat of channel \"{}\"", model.channels[index].name),
            Self::Flow(field, Account::Drain) => format!("the flow{} into outside solvers", owner(field)),
            Self::Force(account) | Self::Moment(account) => {
                let kind = if self == Self::Force(account) { "force" } else { "moment" };
                match account {
                    Account::Boundary(index) => format!("the {kind} on boundary \"{}\"", model.boundaries[index].name),
                    Account::Interface(id) => format!("the {kind} across interface \"{}\"", model.interface_name(id)),
                    Account::Drain => unreachable!("an outside solver's own supports are not booked"),
                }
            }
        }
    }

    /// The output's scale, from the `check` and from the `difference` between the solution and that check. For a probe
    /// with `time_when`, it is that of the measured value.
    pub fn scale(self, model: &Model, check: &Readings, difference: f64) -> Scale {
        let size = check.values.get(&self).into_iter().flatten().fold(0.0, |size: f64, value| size.max(value.abs()));
        let tolerance = crate::model::Solve::reaching(model.solve.accuracy).tolerance;
        let (promised, least_aim, noise) = match self {
            Self::Probe(index) => {
                let (probe, spread, factor) = (&model.probes[index], check.spreads[index], extent(model, check, index));
                let per_unit = |value: &f64| Interval::point(value / extent_in_space(probe, check.measures[index]));
                let seen = check.histories[index]
                    .iter()
                    .filter(|it| it.is_finite())
                    .map(per_unit)
                    .fold(spread.range, Interval::hull);
                let seen = if probe.over_time == Some(Reduction::Integral) || probe.time_when.is_some() {
                    seen
                } else {
                    check.values[&self].iter().map(per_unit).fold(seen, Interval::hull)
                };
                let origin = Ranges::within([0.0; 3], [0.0; 3]).with(Variable::T, Interval::point(0.0));
                let (range, terms) = (factor * seen.width().max(0.0), factor * spread.of_terms(&probe.of, origin));
                let noise = NOISE
                    * tolerance
                    * (factor * seen.magnitude()).max(terms)
                    * if self.reads_gradient(model) { NOISE } else { 1.0 };
                // A flow is solved directly, so the level of its pressure adds only round-off, which stirs a fluid at rest.
                let stirred = if model.is_flow(self.field(model)) { factor * check.driven_speed } else { 0.0 };
                let (noise, stirred) = match self.reads_pressure(model) {
                    true => (NOISE * tolerance * range + 1e-6 * noise, 0.0),
                    false => (noise + NOISE * tolerance * stirred, stirred),
                };
                let terms = if range <= ERROR_ALONE * difference { terms.max(LEAST_AIMS[0] * stirred) } else { terms };
                match range <= ERROR_ALONE * difference {
                    true => (range.max(terms), range.max(terms), noise),
                    false => {
                        let least = (LEAST_AIMS[0] * range).max(0.5 * factor * spread.standard_deviation());
                        (range.max(LEAST_OF_TERMS * terms), least.max(LEAST_OF_TERMS * terms), noise)
                    }
                }
            }
            Self::Outlet(index) => {
                let (range, noise) =
                    (check.coolants[index].width(), NOISE * tolerance * check.coolants[index].magnitude());
                (range.max(noise), range.max(noise), noise)
            }
            Self::Flow(..) | Self::CoolantHeat(_) => {
                let field = self.field(model);
                let mut scale = check.flows.get(&field).copied().unwrap_or_default();
                scale.turnover = scale.turnover.max(check.largest_flows.get(&field).copied().unwrap_or(0.0));
                scale.sizes(difference, tolerance)
            }
            Self::Force(_) => check.wrenches[0].sizes(difference, tolerance),
            Self::Moment(_) => check.wrenches[1].sizes(difference, tolerance),
        };
        Scale { promised, aim: size.max(least_aim).min(promised), noise }
    }
}

fn extent_in_space(probe: &Probe, measure: f64) -> f64 {
    if matches!(probe.kind, ProbeKind::Reduce { how: Reduction::Integral, .. }) { measure } else { 1.0 }
}

/// The factor by which a probe's integrals multiply what it measures.
fn extent(model: &Model, check: &Readings, index: usize) -> f64 {
    let probe = &model.probes[index];
    let span = check.times.last().zip(check.times.first()).map_or(1.0, |(last, first)| last - first);
    extent_in_space(probe, check.measures[index])
        * if probe.over_time == Some(Reduction::Integral) { span } else { 1.0 }
}
