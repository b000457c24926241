//! The summary of a run, whose fields are those of `--json`.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::ByProbe;
use super::accuracy::Estimate;
use super::probes::{ProbeLog, ProbeValue};
use crate::adviser::accuracy::{Assessment, Output};
use crate::agent::Supervisor;
use crate::agent::executive::{Firing, Network};
use crate::agent::keeper::{Intervention, Tally};
use crate::host::{ChannelReading, FieldMeasurements, FlowMeasurements, Host, Measurements};
use crate::model::{Field, InterfaceId, Model, Probe};
use crate::readout::{Account, ForceTotals, Wrench};

/// A smaller error from round-off does not show in the digits that anyone reads.
const NOTABLE_ROUND_OFF: f64 = 1e-5;

/// Numbers that a failed run did not come to are NaN, which JSON shows as null.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub iterations: usize,
    /// In a model with outside parts, the iterations that solved it with their stand-ins, within each of the
    /// `iterations`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stand_in_iterations: Option<usize>,
    /// The number of Newton steps, in a nonlinear model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newton_steps: Option<usize>,
    /// The relative change in each step of the last nonlinear solve.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub newton_changes: Vec<f64>,
    /// The number of solves for the displacement, in a model with contacts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contact_rounds: Option<usize>,
    /// How often a piece was factored, summed over the pieces.
    pub factorisations: usize,
    /// How often pieces were moved to other ranks.
    #[serde(skip_serializing_if = "is_zero")]
    pub migrations: usize,
    /// The number of time steps, in a transient model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<usize>,
    /// The steps that were taken for those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inner_steps: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    pub unknowns: usize,
    pub ranks: usize,
    pub probes: ByProbe<ProbeValue>,
    /// By the name under which the model defines a probe.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub units: IndexMap<String, String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub labels: IndexMap<String, String>,
    /// Where, in which subdomain and when the probes had their extremes.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub locations: ByProbe<Vec<f64>>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub parts: ByProbe<String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub times: ByProbe<f64>,
    pub boundaries: IndexMap<String, BoundaryFlow>,
    pub interfaces: IndexMap<String, InterfaceFlow>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub channels: IndexMap<String, ChannelSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fluid: Option<FluidSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertainty: Option<Uncertainty>,
    /// The derivatives of the outputs, laid out as `uncertainty` is, with one more level for the parameters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitivities: Option<serde_json::Value>,
    pub subdomains: IndexMap<String, SubdomainRange>,
    /// The named fields. The entries above are those of `u`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub fields: IndexMap<String, FieldSummary>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub watches: IndexMap<String, Firing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoints: Option<Tally>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub control: Vec<Intervention>,
    /// Whether a time limit or a signal has stopped the run.
    #[serde(skip)]
    pub is_suspended: bool,
    /// By job, where its result went if it could not take the name that was asked for.
    #[serde(skip)]
    pub diverted: IndexMap<usize, String>,
    pub balance: f64,
    /// The heat that a velocity field creates, if that is what spoils the balance.
    #[serde(skip)]
    pub created_by_flow: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// The estimated relative error of the fields in L2. NaN if none could be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_error: Option<f64>,
    /// In a model with outside parts, the subdomains whose errors no estimate or error bar covers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unestimated: Vec<String>,
    pub warnings: Vec<String>,
    pub seconds: Seconds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Converged,
    #[default]
    Failed,
    Stopped,
}

#[derive(Clone, Debug, Serialize)]
pub struct FieldSummary {
    pub boundaries: IndexMap<String, BoundaryFlow>,
    pub interfaces: IndexMap<String, InterfaceFlow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertainty: Option<Uncertainty>,
    /// The field's range in each subdomain that has it.
    pub subdomains: IndexMap<String, Range>,
    pub balance: f64,
    /// The amount of the field that a velocity creates, if that is what spoils the balance.
    #[serde(skip)]
    pub created_by_flow: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// The estimated absolute errors of the probes and the flows, by name. That of a singular value is infinite, which JSON
/// shows as null.
#[derive(Clone, Debug, Serialize)]
pub struct Uncertainty {
    /// The probes of all fields stand with the flows of `u`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probes: Option<ByProbe<f64>>,
    pub boundaries: IndexMap<String, f64>,
    pub interfaces: IndexMap<String, f64>,
    /// Each number bounds the error of all components.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forces: Option<Bars>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moments: Option<Bars>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_flows: Option<Bars>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub channels: IndexMap<String, ChannelBars>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct FluidSummary {
    pub reynolds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rayleigh: Option<f64>,
    /// The net volume that leaves, relative to all that crosses the boundaries.
    pub balance: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct ChannelBars {
    pub outlet: f64,
    pub heat: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct ChannelSummary {
    pub inlet: f64,
    pub outlet: f64,
    pub heat: f64,
    pub length: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reynolds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pressure_drop: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Bars {
    pub boundaries: IndexMap<String, f64>,
    pub interfaces: IndexMap<String, f64>,
}

impl Uncertainty {
    fn new(model: &Model, network: &Network, field: Field, assessment: &Assessment) -> Self {
        let bar = |output: Output| assessment.bars.get(&output).copied().unwrap_or(0.0);
        let bars = |output: &dyn Fn(Account) -> Output| {
            let (boundaries, interfaces) = (model.boundaries.iter().enumerate(), network.interfaces.keys());
            Bars {
                boundaries: boundaries
                    .map(|(index, it)| (it.name.clone(), bar(output(Account::Boundary(index)))))
                    .collect(),
                interfaces: interfaces
                    .map(|&id| (model.interface_name(id), bar(output(Account::Interface(id)))))
                    .collect(),
            }
        };
        let (Bars { boundaries, interfaces }, has_solids) =
            (bars(&|it| Output::Flow(field, it)), field == Field::U && model.has_forces());
        let channels = model.channels.iter().enumerate().filter(|_| field == Field::U).map(|(index, it)| {
            (it.name.clone(), ChannelBars { outlet: bar(Output::Outlet(index)), heat: bar(Output::CoolantHeat(index)) })
        });
        Self {
            probes: (field == Field::U)
                .then(|| ByProbe::new(&model.probes, |index, _| Some(bar(Output::Probe(index))))),
            boundaries,
            interfaces,
            forces: has_solids.then(|| bars(&Output::Force)),
            moments: has_solids.then(|| bars(&Output::Moment)),
            volume_flows: model
                .flow
                .filter(|_| field == Field::U)
                .map(|flow| bars(&|it| Output::Flow(flow.main(), it))),
            channels: channels.collect(),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Range {
    pub min: f64,
    pub max: f64,
}

impl FieldSummary {
    /// `summary` has the boundaries and the interfaces, without their flows.
    fn new(model: &Model, field: Field, summary: &Summary, measured: FieldMeasurements) -> Self {
        let (mut boundaries, mut interfaces) = (summary.boundaries.clone(), summary.interfaces.clone());
        let FieldMeasurements { flow_totals, ranges, error } = measured;
        if let Some(flow_totals) = &flow_totals {
            for (index, out) in boundaries.values_mut().enumerate() {
                out.flow = flow_totals.flows.get(&Account::Boundary(index)).copied().unwrap_or(0.0);
                out.carried = flow_totals.carried.get(&index).copied().unwrap_or(0.0);
            }
            interfaces.values_mut().for_each(|across| across.flow = 0.0);
            for (account, &flow) in &flow_totals.flows {
                let Account::Interface(id) = *account else { continue };
                interfaces.get_mut(&model.interface_name(id)).into_iter().for_each(|across| across.flow = flow);
            }
        }
        let with_field = model.subdomains.iter().enumerate().filter(|(_, subdomain)| subdomain.has(field));
        let subdomains = with_field.map(|(index, subdomain)| {
            let [min, max] = ranges.get(&index).copied().unwrap_or([f64::NAN; 2]);
            (subdomain.name.clone(), Range { min, max })
        });
        let is_known = model.equations(field).map(|equation| equation.exact.is_some()).all_equal_value() == Ok(true);
        let scale = if error.squared_exact == 0.0 { 1.0 } else { error.squared_exact };
        Self {
            boundaries,
            interfaces,
            uncertainty: None,
            subdomains: subdomains.collect(),
            balance: flow_totals.as_ref().map_or(f64::NAN, |flow_totals| flow_totals.balance()),
            created_by_flow: flow_totals.and_then(|flow_totals| flow_totals.created_by_flow()),
            error: is_known.then(|| Error { l2: (error.squared_error / scale).sqrt(), max: error.largest }),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct BoundaryFlow {
    pub flow: f64,
    pub carried: f64,
    /// The volume of fluid that leaves, in a model with a fluid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_flow: Option<f64>,
    pub measure: f64,
    /// What the surroundings exert on the model there, if it has elastic parts.
    #[serde(flatten)]
    pub load: Option<Load>,
}

#[derive(Clone, Debug, Serialize)]
pub struct InterfaceFlow {
    #[serde(skip)]
    pub id: InterfaceId,
    pub from: String,
    pub to: String,
    pub flow: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_flow: Option<f64>,
    pub measure: f64,
    pub relaxation: &'static str,
    /// What the side `from` exerts on the other, if the model has elastic parts.
    #[serde(flatten)]
    pub load: Option<Load>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Load {
    /// An entry for each axis of the model.
    pub force: Vec<f64>,
    /// About the origin, and about x, y and z in any model.
    pub moment: [f64; 3],
}

impl Load {
    fn new(model: &Model, dim: usize, forces: Option<&ForceTotals>, account: Account) -> Option<Self> {
        let [force, moment]: Wrench =
            forces.map_or([[f64::NAN; 3]; 2], |it| it.wrenches.get(&account).copied().unwrap_or_default());
        // Forces along the axis are spread evenly around it.
        let moment = if model.is_axisymmetric { [0.0; 3] } else { moment };
        model.has_forces().then(|| Self { force: force[..dim].to_vec(), moment })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct SubdomainRange {
    pub unknowns: usize,
    pub min: f64,
    pub max: f64,
    pub solves: usize,
    /// An outside solver's solves in probing, which `solves` does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probing_solves: Option<usize>,
    /// The seconds that an outside solver's `solves` took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solver_seconds: Option<f64>,
    pub ranks: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Error {
    pub l2: f64,
    pub max: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Seconds {
    pub mesh: f64,
    pub assembly: f64,
    pub setup: f64,
    pub solve: f64,
    pub write: f64,
    pub estimate: f64,
    pub total: f64,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl From<[f64; 6]> for Seconds {
    fn from(phases @ [mesh, assembly, setup, solve, write, estimate]: [f64; 6]) -> Self {
        Self { mesh, assembly, setup, solve, write, estimate, total: phases.iter().sum() }
    }
}

impl Summary {
    pub(super) fn empty(model: &Model, ranks: usize) -> Self {
        Self {
            title: model.title.clone(),
            units: model.probes.iter().filter_map(|it| Some((it.stem_and_part().0.into(), it.unit.clone()?))).collect(),
            labels: model.labels.clone(),
            ranks,
            watches: model.watches.iter().map(|watch| (watch.name.clone(), Firing::default())).collect(),
            balance: f64::NAN,
            warnings: model.warnings.clone(),
            ..Self::default()
        }
    }

    /// The summary of a run that a signal has stopped before it solved anything.
    pub fn suspended_at_start(reason: String, ranks: usize) -> Self {
        let reason = Some(reason);
        Self { status: Status::Stopped, reason, is_suspended: true, ranks, balance: f64::NAN, ..Self::default() }
    }

    /// The summary with what is known before the solve.
    pub(super) fn new(supervisor: &Supervisor, network: &Network, ranks: usize) -> Self {
        let model = supervisor.model;
        let (name, flow) = (|subdomain: usize| model.subdomains[subdomain].name.clone(), f64::NAN);
        let boundaries = model.boundaries.iter().zip(&network.boundaries);
        let interfaces = network.interfaces.iter().map(|(&id, interface)| {
            let ([from, to], relaxation) = (model.interface_sides(id), supervisor.relaxation(id).name());
            let described = InterfaceFlow {
                id,
                from,
                to,
                flow,
                volume_flow: None,
                measure: interface.measure,
                relaxation,
                load: None,
            };
            (model.interface_name(id), described)
        });
        let subdomains = network.subdomains.iter().map(|report| {
            let (unknowns, ranks) = (report.unknowns, report.ranks.clone());
            (
                name(report.subdomain),
                SubdomainRange {
                    unknowns,
                    min: f64::NAN,
                    max: f64::NAN,
                    solves: 0,
                    probing_solves: None,
                    solver_seconds: None,
                    ranks,
                },
            )
        });
        Self {
            unknowns: network.unknowns(),
            boundaries: boundaries
                .map(|(boundary, &measure)| {
                    (
                        boundary.name.clone(),
                        BoundaryFlow { flow, carried: flow, volume_flow: None, measure, load: None },
                    )
                })
                .collect(),
            interfaces: interfaces.collect(),
            subdomains: subdomains.collect(),
            watches: supervisor.watcher.firings.clone(),
            checkpoints: supervisor.keeper.as_ref().and_then(|keeper| keeper.tally.clone()),
            control: supervisor.keeper.iter().flat_map(|keeper| keeper.interventions.clone()).collect(),
            warnings: network.warnings.clone(),
            ..Self::empty(model, ranks)
        }
    }

    pub(super) fn measured(
        mut self,
        supervisor: &Supervisor,
        host: &Host,
        probes: &ProbeLog,
        measurements: Measurements,
    ) -> Self {
        let (model, Measurements { fields, solves, doubts, excursions, distortion, forces, channels, flow }) =
            (supervisor.model, measurements);
        let describe =
            |(field, measured)| (model.name_of(field).to_owned(), FieldSummary::new(model, field, &self, measured));
        self.fields = fields.into_iter().map(describe).collect();
        let of_u = self.fields.shift_remove(model.name_of(Field::U)).expect("u is always measured");
        for (index, (name, range)) in self.subdomains.iter_mut().enumerate() {
            of_u.subdomains.get(name).into_iter().for_each(|known| (range.min, range.max) = (known.min, known.max));
            range.solves = solves.get(&index).map_or_else(|| host.solves(index), |counts| counts.0);
            (range.probing_solves, range.solver_seconds) =
                solves.get(&index).map(|counts| (counts.1, counts.2)).unzip();
        }
        (self.boundaries, self.interfaces, self.error) = (of_u.boundaries, of_u.interfaces, of_u.error);
        let load = |account: Account| Load::new(model, supervisor.dim, forces.as_ref(), account);
        self.boundaries.values_mut().enumerate().for_each(|(index, it)| it.load = load(Account::Boundary(index)));
        self.interfaces.values_mut().for_each(|it| it.load = load(Account::Interface(it.id)));
        for (channel, ChannelReading { inlet, outlet, heat, length, reynolds, pressure_drop, warnings, .. }) in
            model.channels.iter().zip(channels)
        {
            self.channels
                .insert(channel.name.clone(), ChannelSummary { inlet, outlet, heat, length, reynolds, pressure_drop });
            self.warnings.extend(warnings);
        }
        if let Some(FlowMeasurements { volumes, regime, warnings, .. }) = flow {
            // What round-off leaves on a wall or a plane of symmetry is no flow.
            let is_notable = |volume: &f64| volume.abs() > 1e-13 * volumes.turnover.max(regime.circulation);
            let volume =
                |account: Account| Some(volumes.flows.get(&account).copied().filter(is_notable).unwrap_or(0.0));
            self.boundaries
                .values_mut()
                .enumerate()
                .for_each(|(index, it)| it.volume_flow = volume(Account::Boundary(index)));
            self.interfaces.values_mut().for_each(|it| it.volume_flow = volume(Account::Interface(it.id)));
            self.fluid =
                Some(FluidSummary { reynolds: regime.reynolds, rayleigh: regime.rayleigh, balance: volumes.balance() });
            self.warnings.extend(warnings);
        }
        self.warnings.extend(doubts.into_values());
        (self.balance, self.created_by_flow) = (of_u.balance, of_u.created_by_flow);
        self.warnings.extend((supervisor.round_off > NOTABLE_ROUND_OFF).then(|| {
            format!(
                "round-off leaves a relative error of about {} in the solution, as it does in very slender parts",
                crate::mesh::point::significant(supervisor.round_off, 1)
            )
        }));
        self.warnings.extend(
            excursions.warnings().chain(distortion.warning(model, supervisor.dim)).chain(probes.warnings(model)),
        );
        Self {
            iterations: supervisor.work.iterations,
            unestimated: model
                .subdomains
                .iter()
                .filter(|_| model.has_outside_parts())
                .map(|it| it.name.clone())
                .collect(),
            stand_in_iterations: model.has_outside_parts().then_some(supervisor.work.inner_iterations),
            newton_steps: supervisor.is_nonlinear.then_some(supervisor.work.newton_steps),
            newton_changes: supervisor.newton.clone(),
            contact_rounds: model.has_contact().then_some(supervisor.work.contact_rounds),
            factorisations: supervisor.work.factorisations,
            migrations: supervisor.work.migrations,
            probes: probes.values(),
            locations: probes.locations(supervisor.dim),
            parts: probes.parts(model),
            times: probes.moments(),
            ..self
        }
    }

    pub(super) fn add_estimate(
        &mut self,
        model: &Model,
        network: &Network,
        Estimate { assessment, warnings, unseen, .. }: Estimate,
    ) {
        self.warnings.extend(warnings);
        self.estimated_error = Some(assessment.as_ref().map_or(f64::NAN, |assessment| assessment.field_error));
        let Some(mut assessment) = assessment else { return };
        self.unestimated = unseen.iter().map(|&index| model.subdomains[index].name.clone()).collect();
        let never_came = |probe: &Probe| probe.time_when.is_some() && self.probes[&probe.name].values()[0].is_nan();
        assessment.bars.extend(model.probes.iter().positions(never_came).map(|index| (Output::Probe(index), f64::NAN)));
        self.uncertainty = Some(Uncertainty::new(model, network, Field::U, &assessment));
        for field in model.scalar_fields().into_iter().filter(|&field| field.is_named() && !model.is_flow(field)) {
            self.fields[model.name_of(field)].uncertainty = Some(Uncertainty::new(model, network, field, &assessment));
        }
    }

    pub(super) fn concluded(mut self, model: &Model, cut_short: Option<(Status, String)>) -> Self {
        if let Some((status, reason)) = cut_short {
            return Self { status, reason: Some(reason), ..self };
        }
        self.warnings.extend(super::doubts::of_solution(model, &self));
        Self { status: Status::Converged, ..self }
    }

    pub(super) fn failed(self, reason: String) -> Self {
        Self {
            status: Status::Failed,
            reason: Some(self.reason.iter().flat_map(|known| known.lines()).chain(reason.lines()).unique().join("\n")),
            ..self
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a summary holds plain data")
    }
}
