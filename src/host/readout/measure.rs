//! Collects what the pieces measure, on the root.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::agent::outside::OutsideSolver;
use crate::bus::{Agreed, Bus};
use crate::host::scalars::merged;
use crate::host::system::agree_on_pieces;
use crate::host::{ChannelReading, FlowMeasurements, Host};
use crate::local::LocalSystem;
use crate::model::Field;
use crate::protocol::{Label, PieceId, Topic};
use crate::readout::{
    Distortion, ErrorNorms, Excursions, Fields, FlowTotals, ForceTotals, Junction, Reading, flows, inflow,
};
use crate::threads;

/// What the summary says of one scalar field.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FieldMeasurements {
    /// `None` before the first time step, since the flows need one.
    pub flow_totals: Option<FlowTotals>,
    /// The least and the greatest value, by subdomain.
    pub ranges: BTreeMap<usize, [f64; 2]>,
    pub error: ErrorNorms,
}

/// The measurements for the summary, except the probes.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Measurements {
    /// The measurements of each scalar field. `u` has an entry even if the model lacks it.
    pub fields: BTreeMap<Field, FieldMeasurements>,
    /// By outside part: the solves in the iteration, the solves in probing, and the seconds that the former took.
    pub solves: BTreeMap<usize, (usize, usize, f64)>,
    /// The warnings about outside solvers, by part.
    pub doubts: BTreeMap<usize, String>,
    pub excursions: Excursions,
    pub distortion: Distortion,
    /// `None` unless the displacement is known.
    pub forces: Option<ForceTotals>,
    /// The same on all ranks.
    pub channels: Vec<ChannelReading>,
    /// `None` unless a flow is known. Its forces are among the `forces`.
    pub flow: Option<FlowMeasurements>,
}

impl FieldMeasurements {
    fn merge(&mut self, other: Self) {
        other
            .flow_totals
            .into_iter()
            .for_each(|flow_totals| self.flow_totals.get_or_insert_default().merge(flow_totals));
        for (subdomain, [low, high]) in other.ranges {
            let range = self.ranges.entry(subdomain).or_insert([low, high]);
            *range = [range[0].min(low), range[1].max(high)];
        }
        self.error = self.error.merged(other.error);
    }
}

impl Measurements {
    fn merged(mut self, other: Self) -> Self {
        other.fields.into_iter().for_each(|(field, more)| self.fields.entry(field).or_default().merge(more));
        self.excursions.merge(other.excursions);
        self.solves.extend(other.solves);
        self.doubts.extend(other.doubts);
        let forces = self.forces.into_iter().chain(other.forces).reduce(ForceTotals::merged);
        let flow = self.flow.into_iter().chain(other.flow).reduce(FlowMeasurements::merged);
        Self { distortion: self.distortion.max(other.distortion), forces, flow, ..self }
    }
}

impl Host<'_> {
    /// For each piece, a view of this scalar field if the piece has it. The displacement goes with `u`.
    pub(super) fn fields(&self, field: Field) -> Vec<Option<Fields<'_>>> {
        let of = |piece: PieceId| {
            let elastic = self.solid.as_ref().filter(|_| field == Field::U).and_then(|solid| solid.system.of(piece));
            let scalar = self.scalars.of(field, piece);
            (scalar.is_some() || elastic.is_some()).then(|| Fields::new(scalar, elastic, self.time_level))
        };
        self.space.pieces.iter().map(|piece| of(piece.id)).collect()
    }

    /// The fields to measure: `u`, whether the model has it or not, and the named fields.
    pub(super) fn subjects(&self) -> Vec<Field> {
        [Field::U]
            .into_iter()
            .chain(self.scalars.systems.keys().copied().filter(|&it| !self.model.is_flow(it)))
            .dedup()
            .collect()
    }

    /// Every probe's reading of the present fields, on the root. Also notes the tables whose range the fields exceed.
    pub async fn read_probes(&mut self, bus: &Bus<'_>, has_tables: bool) -> Option<Vec<Reading>> {
        let (probes, solid) = (&self.model.probes, self.solid.as_ref().map(|solid| &solid.system));
        let own = (0..probes.len()).map(|index| self.scalars.reading(index, solid, self.time_level)).collect_vec();
        for field in self.subjects().into_iter().filter(|_| has_tables) {
            let found = threads::map(self.fields(field).into_iter().flatten(), |fields| fields.excursions());
            found.for_each(|found| self.excursions.merge(found));
        }
        bus.gather(Topic::Readings, own).await?.into_iter().reduce(|sums, more| merged(sums, more, probes))
    }

    pub async fn measure(&mut self, bus: &Bus<'_>) -> Option<Measurements> {
        let of_piece = |fields: Fields| FieldMeasurements {
            ranges: fields.range().map(|range| (fields.layout().piece.subdomain(), range)).into_iter().collect(),
            error: fields.error_norms().unwrap_or_default(),
            flow_totals: None,
        };
        let (mut all_totals, mut fields) = (self.flows(bus).await.unwrap_or_default(), BTreeMap::new());
        for field in self.subjects() {
            let mut own = FieldMeasurements { flow_totals: all_totals.remove(&field), ..FieldMeasurements::default() };
            threads::map(self.fields(field).into_iter().flatten(), of_piece).for_each(|more| own.merge(more));
            fields.insert(field, own);
        }
        let mut solves = BTreeMap::<usize, (usize, usize, f64)>::new();
        for OutsideSolver { index, link, probing_solves, .. } in self.outside_solvers() {
            let sums = solves.entry(*index).or_default();
            *sums = (sums.0 + link.solves, sums.1 + probing_solves, sums.2 + link.seconds);
        }
        let doubts = self.outside_solvers().filter_map(|it| Some((it.index, it.warning()?))).collect();
        let forces = match &self.solid {
            Some(solid) => {
                let beyond = self.fluxes_beyond(Field::DISPLACEMENT, &solid.system.locals);
                solid.forces(bus, &self.scalars, self.time_level, &beyond).await
            }
            None => None,
        };
        let mut flow = match &mut self.flow {
            Some(flow) => flow.measure(bus, &self.scalars, self.time_level).await.ok(),
            None => None,
        };
        let forces = forces
            .into_iter()
            .chain(flow.as_mut().map(|it| std::mem::take(&mut it.forces)))
            .reduce(ForceTotals::merged);
        let channels = self.scalars.exchange.as_ref().map(|it| it.channels.readings.clone()).unwrap_or_default();
        let (excursions, distortion) = (self.excursions.clone(), self.distortion());
        let own = Measurements { fields, solves, doubts, excursions, distortion, forces, channels, flow };
        bus.gather(Topic::Readings, own).await?.into_iter().reduce(Measurements::merged)
    }

    /// The largest distortion on this rank so far.
    pub(in crate::host) fn distortion(&self) -> Distortion {
        self.solid.as_ref().map(|solid| solid.distortion).unwrap_or_default()
    }

    /// This rank's part of each field's flow totals, for the present values.
    pub async fn flows(&self, bus: &Bus<'_>) -> Option<BTreeMap<Field, FlowTotals>> {
        if self.earlier_flows.is_some() || (self.model.time.is_some() && self.time_level.weights[0] == 0.0) {
            return self.earlier_flows.clone();
        }
        let mut all_totals = BTreeMap::new();
        for field in self.subjects() {
            // An iterate that failed may lie where the laws are not valid; its flows are then unknown.
            all_totals.extend(self.flow_totals(bus, field).await.ok().map(|flow_totals| (field, flow_totals)));
        }
        Some(all_totals)
    }

    /// The mean value of the field over all inflow, weighted by the flow.
    async fn carried_level(&self, bus: &Bus<'_>, field: Field, locals: &[LocalSystem<'_>]) -> f64 {
        if self.model.equations(field).all(|heat| heat.velocity.is_none()) {
            return 0.0;
        }
        let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
        let own = threads::map(locals.iter(), |local| inflow(local, self.time_level)).fold([0.0; 2], add);
        let [flow, carried] = bus.combine(Topic::Flows, own, add).await;
        if flow > 0.0 { carried / flow } else { 0.0 }
    }

    /// For each piece of a field, what enters the outside solver that it stands in for.
    fn fluxes_beyond(&self, field: Field, locals: &[LocalSystem]) -> Vec<Vec<f64>> {
        let of_piece =
            |(index, local)| self.outside.get(&field).map_or_else(Vec::new, |it| it.fluxes_beyond(index, local));
        locals.iter().enumerate().map(of_piece).collect()
    }

    async fn flow_totals(&self, bus: &Bus<'_>, field: Field) -> Result<FlowTotals, Agreed> {
        let locals = self.scalars.systems.get(&field).map_or(&[][..], |system| &system.locals);
        let fluxes = self.fluxes_beyond(field, locals);
        let level = self.carried_level(bus, field, locals).await;
        let of_piece = |(index, local): (usize, &LocalSystem)| {
            let piece = local.layout().piece.id;
            match self.substeps.as_ref().and_then(|substeps| Some((substeps, substeps.system.position(piece)?))) {
                Some((substeps, index)) => (
                    piece,
                    flows(&substeps.system.locals[index], substeps.time_level, &substeps.in_transit(index), level),
                ),
                None => (piece, flows(local, self.time_level, &fluxes[index], level)),
            }
        };
        let (all_totals, junctions): (Vec<_>, Vec<_>) =
            agree_on_pieces(bus, threads::map(locals.iter().enumerate(), of_piece).collect())
                .await?
                .into_iter()
                .unzip();
        let mut flow_totals = FlowTotals::default();
        all_totals.into_iter().for_each(|own| flow_totals.merge(own));

        let homeward =
            junctions.into_iter().flatten().map(|(label, junction)| (label.home as usize, (label, junction)));
        let mut junctions = IndexMap::<Label, Junction, rustc_hash::FxBuildHasher>::default();
        for (label, junction) in bus.deliver(Topic::Flows, homeward).await {
            junctions.entry(label).or_default().merge(junction);
        }
        junctions.values().for_each(|junction| junction.settle(&mut flow_totals));
        Ok(flow_totals)
    }
}
