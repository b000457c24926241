//! The displacement of the elastic parts, which follows the temperature without inertia.
//!
//! A rigid motion that nothing holds gets a pin, which bears no load once the loads balance, and is taken out of the
//! solution afterwards. What is left of their balance by quadrature is spread over the body as a force.

use std::sync::Arc;

use itertools::Itertools;

use super::linear::{LinearSolver, Matrices};
use super::scalars::Scalars;
use super::system::{System, agree_on_pieces};
use crate::agent::Supervisor;
use crate::agent::executive::{FreeMotions, Phase};
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::mesh::{Space, point};
use crate::model::Model;
use crate::protocol::{Field, Moment, Piece, Pin, Topic};
use crate::relax::Motion;
use crate::solver::direct::{Assembly, Direct, Drive, Layout, State};
use crate::solver::fem::elastic::{ElasticEquation, Rigid};
use crate::solver::field::{Distortion, Fields};
use crate::space::FunctionSpace;

pub struct Solid<'m> {
    pub system: System<'m>,
    /// Whether any body of the model is free to move.
    is_free: bool,
    /// On the root.
    motions: Option<FreeMotions>,
    solved_for: Option<Moment>,
    /// On this rank, over all solves.
    pub distortion: Distortion,
}

fn equation<'m>(model: &'m Model, piece: &Arc<Piece>, pins: Vec<Pin>) -> Result<ElasticEquation<'m>> {
    ElasticEquation::new(Layout::new(model, piece, Field::DISPLACEMENT), pins)
}

impl<'m> Solid<'m> {
    pub async fn new(bus: &Bus<'_>, model: &'m Model, dim: usize, functions: &FunctionSpace) -> Result<Self, Agreed> {
        let space = Space { dim, is_axisymmetric: model.is_axisymmetric };
        let motion = match (dim, model.is_axisymmetric) {
            (3, _) => Motion::Solid,
            (_, true) => Motion::Axisymmetric,
            (_, false) => Motion::Plane,
        };
        let direct =
            |piece: &Arc<Piece>, pins: Vec<Pin>| Ok(Direct::new(Box::new(equation(model, piece, pins)?), |_| false));
        let pieces =
            functions.pieces.iter().filter(|piece| piece.conditions.contains_key(&Field::DISPLACEMENT)).collect_vec();
        let directs =
            agree_on_pieces(bus, pieces.iter().map(|piece| (piece.id, direct(piece, Vec::new()))).collect()).await?;
        let mut system =
            System::connect(bus, Field::DISPLACEMENT, directs, LinearSolver::new(model, Field::DISPLACEMENT, motion))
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
        let pin = |index: usize, unpinned: &mut Direct<'m>| {
            if !pins[index].is_empty() {
                *unpinned = direct(pieces[index], pins[index].clone())?;
                unpinned.share(&shared[index]);
            }
            Ok(())
        };
        system.each(bus, pin).await?;
        Ok(Self { system, is_free, motions, solved_for: None, distortion: Distortion::default() })
    }

    /// For each piece, the force that cancels what is left of the loads on the free motions. Much is bad input.
    pub async fn relief(&mut self, bus: &Bus<'_>, scalars: &Scalars<'m>, moment: Moment) -> Result<Vec<Rigid>, Agreed> {
        let model = scalars.model;
        for direct in &mut self.system.directs {
            direct.inputs = scalars.inputs[scalars.space.position(direct.layout().piece.id)].clone();
        }
        if !self.is_free {
            return Ok(vec![Rigid::default(); self.system.directs.len()]);
        }
        let resultant = |_, direct: &mut Direct<'m>| {
            let drive = drive(direct, scalars, Rigid::default());
            equation(model, &direct.layout().piece, Vec::new())?.resultant(&State {
                moment,
                drive,
                inputs: Some(&direct.inputs),
                ..State::default()
            })
        };
        let resultants = self.system.each(bus, resultant).await?;
        let motions = &self.motions;
        bus.try_consult(Topic::Freedom, Ok(resultants), |ranks| {
            motions.as_ref().expect("this is the root").relief(model, &ranks, moment)
        })
        .await
    }

    pub async fn assemble(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        scalars: &Scalars<'m>,
        moment: Moment,
    ) -> Result<(), Agreed> {
        supervisor.enter(Phase::Assembly);
        let statics = Moment { weights: [0.0; 2], ..moment };
        let relief = self.relief(bus, scalars, moment).await?;
        let assemble = |index: usize, direct: &mut Direct<'m>| {
            direct.assemble(Assembly {
                moment: statics,
                drive: drive(direct, scalars, relief[index]),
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
        moment: Moment,
    ) -> Result<(), Agreed> {
        if self.solved_for == Some(moment) {
            return Ok(());
        }
        self.solved_for = None;
        let model = supervisor.model;
        self.assemble(bus, supervisor, scalars, moment).await?;
        self.system.solve(bus, supervisor, moment, Matrices::Freed).await?;
        if self.is_free {
            let parts = self
                .system
                .each(bus, |_, direct| equation(model, &direct.layout().piece, Vec::new())?.rigid_part(&direct.values))
                .await?;
            let motions = &self.motions;
            let drifts = bus
                .consult(Topic::Freedom, parts, |ranks| motions.as_ref().expect("this is the root").project(&ranks))
                .await;
            self.system.directs.iter_mut().zip(drifts).for_each(|(direct, drift)| subtract(direct, drift));
        }
        let measure = |_, direct: &mut Direct<'m>| {
            Fields::new(scalars.of(Field::U, direct.layout().piece.id), Some(direct), moment).distortion()
        };
        self.distortion = self.system.each(bus, measure).await?.into_iter().fold(self.distortion, Distortion::max);
        self.solved_for = Some(moment);
        Ok(())
    }
}

fn drive<'a>(direct: &Direct, scalars: &'a Scalars, force: Rigid) -> Drive<'a> {
    let temperature = scalars.of(Field::U, direct.layout().piece.id).map_or(&[][..], |heat| &heat.values);
    Drive { temperature, force: force.0 }
}

fn subtract(direct: &mut Direct, drift: Rigid) {
    let mesh = &direct.equation.layout().mesh;
    for (displacement, &x) in direct.values.chunks_mut(mesh.dim).zip(&mesh.points) {
        displacement.iter_mut().zip(drift.at(point::sub(x, mesh.points[0]))).for_each(|(value, drift)| *value -= drift);
    }
}
