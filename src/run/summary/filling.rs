//! Fills in the summary, from the measurements and from the estimate of the error.

use itertools::Itertools;

use super::{
    Bars, BoundaryFlow, ChannelBars, ChannelSummary, Error, FieldSummary, FluidSummary, InterfaceFlow, Load, Range,
    Status, SubdomainRange, Summary, Uncertainty,
};
use crate::adviser::accuracy::{Assessment, Output};
use crate::agent::Supervisor;
use crate::agent::executive::{Firing, Network};
use crate::host::{ChannelReading, FieldMeasurements, FlowMeasurements, Host, Measurements};
use crate::model::{Field, Model, Probe};
use crate::readout::{Account, ForceTotals, Wrench};
use crate::run::ByProbe;
use crate::run::accuracy::Estimate;
use crate::run::probes::ProbeLog;

/// A smaller error from round-off does not show in the digits that anyone reads.
const NOTABLE_ROUND_OFF: f64 = 1e-5;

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

impl Load {
    fn new(model: &Model, dim: usize, forces: Option<&ForceTotals>, account: Account) -> Option<Self> {
        let [force, moment]: Wrench =
            forces.map_or([[f64::NAN; 3]; 2], |it| it.wrenches.get(&account).copied().unwrap_or_default());
        // Forces along the axis are spread evenly around it.
        let moment = if model.is_axisymmetric { [0.0; 3] } else { moment };
        model.has_forces().then(|| Self { force: force[..dim].to_vec(), moment })
    }
}

impl Summary {
    pub(in crate::run) fn empty(model: &Model, ranks: usize) -> Self {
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
    pub(in crate::run) fn new(supervisor: &Supervisor, network: &Network, ranks: usize) -> Self {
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

    pub(in crate::run) fn measured(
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

    pub(in crate::run) fn add_estimate(
        &mut self,
        model: &Model,
        network: &Network,
        Estimate { assessment, warnings, unseen, .. }: Estimate,
    ) {
        self.warnings.extend(warnings);
        self.estimated_error = Some(assessment.as_ref().map_or(f64::NAN, |assessment| assessment.field_error));
        self.unestimated_share = unseen.worst.map(|worst| worst.1);
        let Some(mut assessment) = assessment else { return };
        self.unestimated = unseen.parts.iter().map(|&index| model.subdomains[index].name.clone()).collect();
        let never_came = |probe: &Probe| probe.time_when.is_some() && self.probes[&probe.name].values()[0].is_nan();
        assessment.bars.extend(model.probes.iter().positions(never_came).map(|index| (Output::Probe(index), f64::NAN)));
        self.uncertainty = Some(Uncertainty::new(model, network, Field::U, &assessment));
        for field in model.scalar_fields().into_iter().filter(|&field| field.is_named() && !model.is_flow(field)) {
            self.fields[model.name_of(field)].uncertainty = Some(Uncertainty::new(model, network, field, &assessment));
        }
    }

    pub(in crate::run) fn concluded(mut self, model: &Model, cut_short: Option<(Status, String)>) -> Self {
        if let Some((status, reason)) = cut_short {
            return Self { status, reason: Some(reason), ..self };
        }
        self.warnings.extend(crate::run::doubts::of_solution(model, &self));
        Self { status: Status::Converged, ..self }
    }

    pub(in crate::run) fn failed(self, reason: String) -> Self {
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
