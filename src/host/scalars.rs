//! The scalar fields of one rank, and the copies of them and of the probes that their expressions read.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use itertools::{Itertools, izip};

use super::coupled::CouplingHistory;
use super::exchange::{ChannelReading, CoolantLevels, SurfaceExchange};
use super::opposite::OppositeExchange;
use super::system::System;
use crate::agent::Supervisor;
use crate::bus::{Agreed, Bus};
use crate::local::{Assembly, LocalSystem};
use crate::model::{Field, Model, Probe, ProbeKind};
use crate::physics::inputs::{Inputs, NodalValues};
use crate::physics::{Jacobian, Law};
use crate::protocol::{PieceId, Shard, TimeLevel, Topic};
use crate::readout::{Fields, Reading};
use crate::space::FunctionSpace;
use crate::threads;

pub struct Scalars<'m> {
    pub model: &'m Model,
    pub space: Arc<FunctionSpace>,
    pub systems: BTreeMap<Field, System<'m>>,
    /// For each piece, the fields and probes as its expressions read them.
    pub inputs: Vec<Arc<Inputs>>,
    pub history: CouplingHistory,
    /// The fields and the probes that some expression reads.
    input_fields: Vec<Field>,
    input_probes: Vec<usize>,
    opposite: Option<OppositeExchange>,
    /// The values of the probes, as they were last published.
    pub probes: Arc<Vec<f64>>,
    pub exchange: Option<SurfaceExchange<'m>>,
}

/// All that publishing changes.
pub struct Published {
    pub inputs: Vec<Arc<Inputs>>,
    probes: Arc<Vec<f64>>,
    coolants: Option<(Vec<f64>, Vec<ChannelReading>)>,
}

impl<'m> Index<Field> for Scalars<'m> {
    type Output = System<'m>;

    fn index(&self, field: Field) -> &System<'m> {
        &self.systems[&field]
    }
}

impl IndexMut<Field> for Scalars<'_> {
    fn index_mut(&mut self, field: Field) -> &mut Self::Output {
        self.systems.get_mut(&field).expect("some subdomain has the field")
    }
}

impl<'m> Scalars<'m> {
    pub async fn new(
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'m>,
        space: &Arc<FunctionSpace>,
        laws: &[Law],
        time_level: TimeLevel,
    ) -> Result<Self, Agreed> {
        let (model, mut systems) = (supervisor.model, BTreeMap::new());
        for field in model.scalar_fields() {
            let mut system = System::scalar(bus, supervisor, space, (field, laws), time_level, |_| false).await?;
            // The matrix tells best whether the level is fixed, but what it reads of other fields is not known yet.
            if model.time.is_none() && model.inputs_of(field).is_empty() && !supervisor.is_nearby {
                system
                    .assemble(
                        bus,
                        supervisor,
                        Assembly { time_level, jacobian: Jacobian::Picard, ..Assembly::default() },
                    )
                    .await?;
            }
            supervisor.is_nonlinear |= system.is_nonlinear;
            systems.insert(field, system);
        }
        let opposite =
            if model.reads_across_interfaces() { Some(OppositeExchange::new(bus, space).await) } else { None };
        let exchange = match model.has_surface_exchange() {
            true => Some(SurfaceExchange::new(bus, model, supervisor.dim, space, &systems[&Field::U]).await?),
            false => None,
        };
        let mut scalars = Self {
            probes: Arc::default(),
            exchange,
            inputs: vec![Arc::default(); space.pieces.len()],
            input_fields: model.input_fields().into_iter().filter(|field| systems.contains_key(field)).collect(),
            input_probes: model.input_probes(),
            history: CouplingHistory::default(),
            space: space.clone(),
            model,
            systems,
            opposite,
        };
        scalars.publish_all(bus, time_level).await;
        Ok(scalars)
    }

    pub fn of(&self, field: Field, piece: PieceId) -> Option<&LocalSystem<'m>> {
        self.systems.get(&field)?.of(piece)
    }

    pub fn of_mut(&mut self, field: Field, piece: PieceId) -> &mut LocalSystem<'m> {
        let index = self[field].position(piece).expect("the piece has the field");
        &mut self[field].locals[index]
    }

    pub fn inputs_of(&self, piece: PieceId) -> &Inputs {
        &self.inputs[self.space.position(piece)]
    }

    /// Puts a field among the `inputs` of all pieces. `values` has a slice for each piece of the field's system.
    pub async fn share(&self, bus: &Bus<'_>, field: Field, values: &[&[f64]], inputs: &mut [Inputs]) {
        if self.input_fields.binary_search(&field).is_err() {
            return;
        }
        let nodal = |piece: PieceId| {
            let index = self[field].position(piece)?;
            let layout = self[field].locals[index].layout();
            let mut nodal = values[index][..layout.mesh.points.len()].to_vec();
            layout.fill_other_points(&mut nodal);
            Some(nodal)
        };
        let own = self.space.pieces.iter().map(|piece| nodal(piece.id).unwrap_or_default()).collect_vec();
        let opposite = match &self.opposite {
            Some(exchange) => exchange.exchange(bus, &self.space, &own).await,
            None => vec![Vec::new(); own.len()],
        };
        izip!(inputs, own, opposite)
            .for_each(|(inputs, own, opposite)| inputs.set(field, NodalValues { own, opposite }));
    }

    /// Lets the expressions see the present values of these fields, then of these probes, and then what the surfaces exchange.
    pub async fn publish(&mut self, bus: &Bus<'_>, fields: &[Field], probes: &[usize], time_level: TimeLevel) {
        if fields.iter().any(|field| self.input_fields.contains(field)) {
            let mut inputs = self.copy_inputs();
            for &field in fields {
                let values = self[field].locals.iter().map(|local| &local.values[..]).collect_vec();
                self.share(bus, field, &values, &mut inputs).await;
            }
            self.set_inputs(inputs.into_iter().map(Arc::new).collect());
        }
        if !probes.is_empty() {
            let mut all = self.probes.to_vec();
            all.resize(self.model.probes.len(), f64::NAN);
            probes
                .iter()
                .zip(self.read_probes(bus, probes, time_level).await)
                .for_each(|(&probe, value)| all[probe] = value);
            let mut inputs = self.copy_inputs();
            self.probes = Arc::new(all);
            inputs.iter_mut().for_each(|inputs| inputs.probes = self.probes.clone());
            self.set_inputs(inputs.into_iter().map(Arc::new).collect());
        }
        if let Some(exchange) = self.exchange.as_mut().filter(|_| fields.contains(&Field::U)) {
            let heat = &self.systems[&Field::U];
            let incidences = exchange.update(bus, heat, time_level, &self.probes).await;
            let ids = heat.locals.iter().map(|local| local.layout().piece.id).collect_vec();
            self.amend_inputs(izip!(ids, incidences), |inputs, it| inputs.incidence = Some(it.into()));
        }
    }

    pub async fn publish_all(&mut self, bus: &Bus<'_>, time_level: TimeLevel) {
        self.publish(bus, &self.systems.keys().copied().collect_vec(), &self.input_probes.clone(), time_level).await;
    }

    pub fn published(&self) -> Published {
        let coolants =
            self.exchange.as_ref().map(|it| (it.channels.levels.values.clone(), it.channels.readings.clone()));
        Published { inputs: self.inputs.clone(), probes: self.probes.clone(), coolants }
    }

    /// Takes back what has been published for a trial.
    pub fn restore(&mut self, Published { inputs, probes, coolants }: Published) {
        self.set_inputs(inputs);
        self.probes = probes;
        if let Some((exchange, coolants)) = self.exchange.as_mut().zip(coolants) {
            (exchange.channels.levels.values, exchange.channels.readings) = coolants;
        }
    }

    pub fn coolants(&mut self) -> Option<&mut CoolantLevels> {
        self.exchange.as_mut().map(|exchange| &mut exchange.channels.levels)
    }

    /// Changes the inputs of some pieces, each with its own datum.
    pub fn amend_inputs<T>(&mut self, data: impl IntoIterator<Item = (PieceId, T)>, amend: impl Fn(&mut Inputs, T)) {
        let mut inputs = self.inputs.clone();
        data.into_iter()
            .for_each(|(piece, datum)| amend(Arc::make_mut(&mut inputs[self.space.position(piece)]), datum));
        self.set_inputs(inputs);
    }

    fn copy_inputs(&self) -> Vec<Inputs> {
        self.inputs.iter().map(|inputs| Inputs::clone(inputs)).collect()
    }

    pub fn set_inputs(&mut self, inputs: Vec<Arc<Inputs>>) {
        for local in self.systems.values_mut().flat_map(|system| &mut system.locals) {
            local.inputs = inputs[self.space.position(local.layout().piece.id)].clone();
        }
        self.inputs = inputs;
    }

    /// The fields that a probe of `subject` reads on a piece. Any field serves a probe that reads none.
    pub fn fields<'a>(
        &'a self,
        subject: Field,
        piece: PieceId,
        elastic: Option<&'a LocalSystem<'a>>,
        time_level: TimeLevel,
    ) -> Fields<'a> {
        let elastic = elastic.filter(|_| subject == Field::U);
        let any = || self.systems.values().find_map(|system| system.of(piece)).filter(|_| elastic.is_none());
        Fields::new(self.of(subject, piece).or_else(any), elastic, time_level)
    }

    /// This rank's part of a probe's reading. `solid` is the system of the displacement.
    pub fn reading(&self, index: usize, solid: Option<&System>, time_level: TimeLevel) -> Reading {
        let probe = &self.model.probes[index];
        let pieces = self.space.pieces.iter().zip(&self.space.locations);
        let reached = pieces.filter(|(piece, locations)| match probe.kind {
            ProbeKind::Reduce { .. } => probe.reaches(piece.subdomain()),
            _ => {
                !locations[index].is_empty() || (probe.of.reads_contact_pressure() && probe.reaches(piece.subdomain()))
            }
        });
        let read = threads::map(reached, |(piece, locations)| {
            let elastic = solid.and_then(|solid| solid.of(piece.id));
            let has_field = elastic.is_some() || piece.conditions.keys().any(|field| field.is_scalar());
            has_field
                .then(|| self.fields(probe.subject, piece.id, elastic, time_level).reading(probe, &locations[index]))
        });
        read.flatten().fold(Reading::default(), |sum, reading| sum.merged(reading, probe))
    }

    /// The values of probes of scalar fields, on all ranks.
    pub async fn read_probes(&self, bus: &Bus<'_>, indices: &[usize], time_level: TimeLevel) -> Vec<f64> {
        let probes = indices.iter().map(|&index| &self.model.probes[index]).collect_vec();
        let own = indices.iter().map(|&index| self.reading(index, None, time_level)).collect_vec();
        let values = |ranks: Vec<Vec<Reading>>| {
            let all = ranks.into_iter().reduce(|sums, more| merged(sums, more, probes.iter().copied()));
            all.into_iter().flatten().zip(&probes).map(|(reading, probe)| reading.values(probe)[0]).collect_vec()
        };
        bus.reduce(Topic::Readings, own, values).await
    }

    /// The state of a steady model, without the fields that are `left_out`.
    pub fn shards(&self, left_out: &[Field]) -> Vec<Shard> {
        self.systems.values().filter(|system| !left_out.contains(&system.field)).flat_map(System::shards).collect()
    }
}

/// Merges the readings of the same probes on two sets of pieces.
pub fn merged<'p>(sums: Vec<Reading>, more: Vec<Reading>, probes: impl IntoIterator<Item = &'p Probe>) -> Vec<Reading> {
    izip!(sums, more, probes).map(|(sum, more, probe)| sum.merged(more, probe)).collect()
}
