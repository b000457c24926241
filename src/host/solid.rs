//! The displacement of the elastic parts, which follows the temperature without inertia.
//!
//! An unconstrained rigid motion gets a pin, which bears no load once the loads balance, and is projected out of the
//! solution afterwards. The imbalance that quadrature leaves in the loads is spread over the body as a force.

use std::sync::Arc;

use itertools::Itertools;

use super::linear::{LinearSolver, Matrices};
use super::scalars::Scalars;
use super::system::{System, agree_on_pieces};
use crate::agent::Supervisor;
use crate::agent::executive::{FreeMotions, Phase};
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::local::{Assembly, LocalSystem};
use crate::mesh::{Coordinates, point};
use crate::model::Model;
use crate::physics::elasticity::{ElasticityForm, Rigid};
use crate::physics::{ElasticLoads, State};
use crate::protocol::{Field, Piece, Pin, TimeLevel, Topic};
use crate::readout::{Distortion, Fields};
use crate::solve::NearNullSpace;
use crate::space::{FunctionSpace, Layout};

pub struct Solid<'m> {
    pub system: System<'m>,
    /// Whether any body of the model is free to move.
    is_free: bool,
    /// The unconstrained rigid motions, on the root.
    motions: Option<FreeMotions>,
    solved_for: Option<TimeLevel>,
    /// The largest distortion on this rank, over all solves.
    pub distortion: Distortion,
}

fn equation<'m>(model: &'m Model, piece: &Arc<Piece>, pins: Vec<Pin>) -> Result<ElasticityForm<'m>> {
    ElasticityForm::new(Layout::new(model, piece, Field::DISPLACEMENT), pins)
}

impl<'m> Solid<'m> {
    pub async fn new(bus: &Bus<'_>, model: &'m Model, dim: usize, functions: &FunctionSpace) -> Result<Self, Agreed> {
        let space = Coordinates { dim, is_axisymmetric: model.is_axisymmetric };
        let motion = match (dim, model.is_axisymmetric) {
            (3, _) => NearNullSpace::Solid,
            (_, true) => NearNullSpace::Axisymmetric,
            (_, false) => NearNullSpace::Plane,
        };
        let local = |piece: &Arc<Piece>, pins: Vec<Pin>| {
            Ok(LocalSystem::new(Box::new(equation(model, piece, pins)?), |_| false))
        };
        let pieces =
            functions.pieces.iter().filter(|piece| piece.conditions.contains_key(&Field::DISPLACEMENT)).collect_vec();
        let locals =
            agree_on_pieces(bus, pieces.iter().map(|piece| (piece.id, local(piece, Vec::new()))).collect()).await?;
        let mut system =
            System::connect(bus, Field::DISPLACEMENT, locals, LinearSolver::new(model, Field::DISPLACEMENT, motion))
                .await;

        let holders = (0..pieces.len()).map(|index| system.halo.holders(index)).collect_vec();
        let reports =
            system.each(bus, |index, _| equation(model, pieces[index], Vec::new())?.freedom(&holders[index])).await?;
        let mut motions = None;
        let find = |ranks: Vec<Vec<_>>| {
            let (found, pins) = FreeMotions::find(space, &ranks);
            let is_free = motions.insert(found).exist();
            pins.into_iter().map(|pins| (is_free, pins)).collect()
        };
        let (is_free, pins): (bool, Vec<Vec<Pin>>) = bus.consult(Topic::Freedom, reports, find).await;
        let shared = (0..pieces.len()).map(|index| system.halo.shared_by(index)).collect_vec();
        let pin = |index: usize, unpinned: &mut LocalSystem<'m>| {
            if !pins[index].is_empty() {
                *unpinned = local(pieces[index], pins[index].clone())?;
                unpinned.share(&shared[index]);
            }
            Ok(())
        };
        system.each(bus, pin).await?;
        Ok(Self { system, is_free, motions, solved_for: None, distortion: Distortion::default() })
    }

    /// Inertia relief: for each piece, the force that cancels the loads' imbalance on the free motions. A large
    /// imbalance is bad input.
    pub async fn relief(
        &mut self,
        bus: &Bus<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<Vec<Rigid>, Agreed> {
        let model = scalars.model;
        for local in &mut self.system.locals {
            local.inputs = scalars.inputs[scalars.space.position(local.layout().piece.id)].clone();
        }
        if !self.is_free {
            return Ok(vec![Rigid::default(); self.system.locals.len()]);
        }
        let resultant = |_, local: &mut LocalSystem<'m>| {
            let drive = drive(local, scalars, Rigid::default());
            equation(model, &local.layout().piece, Vec::new())?.resultant(&State {
                time_level,
                drive,
                inputs: Some(&local.inputs),
                ..State::default()
            })
        };
        let resultants = self.system.each(bus, resultant).await?;
        let motions = &self.motions;
        bus.try_consult(Topic::Freedom, Ok(resultants), |ranks| {
            motions.as_ref().expect("this is the root").relief(model, &ranks, time_level)
        })
        .await
    }

    pub async fn assemble(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        supervisor.enter(Phase::Assembly);
        let statics = TimeLevel { weights: [0.0; 2], ..time_level };
        let relief = self.relief(bus, scalars, time_level).await?;
        let assemble = |index: usize, local: &mut LocalSystem<'m>| {
            local.assemble(Assembly {
                time_level: statics,
                drive: drive(local, scalars, relief[index]),
                ..Assembly::default()
            })
        };
        self.system.each(bus, assemble).await.map(drop)
    }

    pub async fn solve(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        if self.solved_for == Some(time_level) {
            return Ok(());
        }
        self.solved_for = None;
        let model = supervisor.model;
        self.assemble(bus, supervisor, scalars, time_level).await?;
        self.system.solve(bus, supervisor, time_level, Matrices::Freed).await?;
        if self.is_free {
            let parts = self
                .system
                .each(bus, |_, local| equation(model, &local.layout().piece, Vec::new())?.rigid_part(&local.values))
                .await?;
            let motions = &self.motions;
            let drifts = bus
                .consult(Topic::Freedom, parts, |ranks| motions.as_ref().expect("this is the root").project(&ranks))
                .await;
            self.system.locals.iter_mut().zip(drifts).for_each(|(local, drift)| subtract(local, drift));
        }
        let measure = |_, local: &mut LocalSystem<'m>| {
            Fields::new(scalars.of(Field::U, local.layout().piece.id), Some(local), time_level).distortion()
        };
        self.distortion = self.system.each(bus, measure).await?.into_iter().fold(self.distortion, Distortion::max);
        self.solved_for = Some(time_level);
        Ok(())
    }
}

fn drive<'a>(local: &LocalSystem, scalars: &'a Scalars, force: Rigid) -> ElasticLoads<'a> {
    let temperature = scalars.of(Field::U, local.layout().piece.id).map_or(&[][..], |heat| &heat.values);
    ElasticLoads { temperature, force: force.0 }
}

fn subtract(local: &mut LocalSystem, drift: Rigid) {
    let mesh = &local.equation.layout().mesh;
    for (displacement, &x) in local.values.chunks_mut(mesh.dim).zip(&mesh.points) {
        displacement.iter_mut().zip(drift.at(point::sub(x, mesh.points[0]))).for_each(|(value, drift)| *value -= drift);
    }
}
