//! The displacement of the elastic parts, which follows the temperature without inertia.

mod axial;
mod contact;
mod forces;
mod motions;

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

pub use contact::Imprint;
pub use motions::OutsideLoad;

use super::linear::{LinearSolver, Matrices};
use super::scalars::Scalars;
use super::system::{System, agree_on_pieces};
use crate::agent::Supervisor;
use crate::agent::executive::{FreeMotions, Phase};
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::local::{Assembly, LocalSystem};
use crate::mesh::{Coordinates, Point};
use crate::model::Model;
use crate::physics::elasticity::{ElasticityForm, Rigid};
use crate::physics::stand_in::or_stand_in;
use crate::physics::{ElasticLoads, State, WeakForm};
use crate::protocol::{Field, Label, PieceId, Pin, TimeLevel};
use crate::readout::{Distortion, Fields};
use crate::solve::NearNullSpace;
use crate::space::{FunctionSpace, Layout};

pub struct Solid<'m> {
    model: &'m Model,
    space: Coordinates,
    pub system: System<'m>,
    /// An entry for each of the system's pieces.
    pieces: Vec<ElasticPiece<'m>>,
    /// Whether any body of the model is free to move, as the contacts are now.
    is_free: bool,
    /// The unconstrained rigid motions, on the root.
    motions: Option<FreeMotions>,
    /// Whether any body would be free with all contacts open. `None` until the contacts have their first state.
    may_come_loose: Option<bool>,
    /// The `contact_margin` of the solves.
    margin: f64,
    /// How all contacts were on other meshes, until they have their first state.
    expected: Vec<Imprint>,
    /// The strain of each body in generalised plane strain, on all ranks.
    axial_strains: Vec<f64>,
    solved_for: Option<TimeLevel>,
    /// The largest distortion on this rank, over all solves.
    pub distortion: Distortion,
}

struct ElasticPiece<'m> {
    /// The weak form, without `pins`.
    form: ElasticityForm<'m>,
    /// For each shared node, the pieces that have it.
    holders: FxHashMap<Label, Vec<PieceId>>,
    /// The pins that stop free motions.
    pins: Vec<Pin>,
    /// The force that cancels what is left of the loads on free motions.
    relief: Rigid,
    /// The resultant of the loads of an outside solver that the piece stands in for, and their sizes.
    outside_loads: (Rigid, Point),
    /// The piece's place in `axial_strains`.
    axial_body: Option<usize>,
    contacts: contact::Contacts,
}

impl ElasticPiece<'_> {
    fn drive<'a>(&'a self, scalars: &'a Scalars) -> ElasticLoads<'a> {
        let temperature = scalars.of(Field::U, self.form.layout().piece.id).map_or(&[][..], |heat| &heat.values);
        ElasticLoads { temperature, force: self.relief.0, closed: &self.contacts.closed }
    }

    fn state<'a>(&'a self, local: &'a LocalSystem, scalars: &'a Scalars, time_level: TimeLevel) -> State<'a> {
        State { drive: self.drive(scalars), ..local.state(statics(time_level)) }
    }
}

fn statics(time_level: TimeLevel) -> TimeLevel {
    TimeLevel { weights: [0.0; 2], ..time_level }
}

impl<'m> Solid<'m> {
    pub async fn new(bus: &Bus<'_>, model: &'m Model, dim: usize, functions: &FunctionSpace) -> Result<Self, Agreed> {
        let motion = match (dim, model.is_axisymmetric) {
            (3, _) => NearNullSpace::Solid,
            (_, true) => NearNullSpace::Axisymmetric,
            (_, false) => NearNullSpace::Plane,
        };
        let forms = |layout: Layout<'m>| {
            let equation = or_stand_in(&layout, Box::new(ElasticityForm::new(layout.clone())?));
            Ok((LocalSystem::new(equation, |_| false), ElasticityForm::new(layout)?))
        };
        let forms = functions.layouts(model, Field::DISPLACEMENT).into_iter().map(|it| (it.piece.id, forms(it)));
        let (locals, forms): (_, Vec<_>) = agree_on_pieces(bus, forms.collect()).await?.into_iter().unzip();
        let solver = LinearSolver::new(model, Field::DISPLACEMENT, motion);
        let system = System::connect(bus, Field::DISPLACEMENT, locals, solver).await;
        let piece = |(index, form)| {
            let (pins, relief, outside_loads, axial_body, contacts) = Default::default();
            ElasticPiece {
                form,
                holders: system.halo.holders(index),
                pins,
                relief,
                outside_loads,
                axial_body,
                contacts,
            }
        };
        let mut solid = Self {
            model,
            space: Coordinates { dim, is_axisymmetric: model.is_axisymmetric },
            pieces: forms.into_iter().enumerate().map(piece).collect(),
            system,
            is_free: false,
            motions: None,
            may_come_loose: None,
            margin: 1.0,
            expected: Vec::new(),
            axial_strains: Vec::new(),
            solved_for: None,
            distortion: Distortion::default(),
        };
        solid.pin_free_motions(bus).await?;
        solid.find_axial_bodies(bus).await;
        Ok(solid)
    }

    fn read_inputs(&mut self, scalars: &Scalars<'m>) {
        for local in &mut self.system.locals {
            local.inputs = scalars.inputs[scalars.space.position(local.layout().piece.id)].clone();
        }
    }

    /// Refuses loads that do not balance on a free body. Whether contacts hold a body shows only in the solve.
    pub async fn check_loads(
        &mut self,
        bus: &Bus<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        self.read_inputs(scalars);
        if self.is_free && !self.model.has_contact() {
            let resultants = self.resultants(bus, scalars, time_level).await?;
            self.relieve(bus, resultants, time_level).await?;
        }
        Ok(())
    }

    pub async fn assemble(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        supervisor.enter(Phase::Assembly);
        let (pieces, time_level) = (&self.pieces, statics(time_level));
        let assemble = |index: usize, local: &mut LocalSystem<'m>| {
            local.assemble(Assembly { time_level, drive: pieces[index].drive(scalars), ..Assembly::default() })
        };
        self.system.each(bus, assemble).await.map(drop)
    }

    /// Makes the displacement count as unsolved, since the other fields have changed within a time level.
    pub fn outdate(&mut self) {
        self.solved_for = None;
    }

    pub fn is_solved_for(&self, time_level: TimeLevel) -> bool {
        self.solved_for == Some(time_level)
    }

    /// Lets the present displacement stand for a time level at the same time.
    pub fn count_for(&mut self, time_level: TimeLevel) {
        self.solved_for = Some(time_level);
    }

    /// Solves for the displacement. `conclude` must follow the last solve of a time level.
    pub async fn solve(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        scalars: &mut Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        self.solved_for = None;
        self.system.locals.iter_mut().for_each(LocalSystem::outdate);
        match self.axial_strains.is_empty() {
            true => self.equilibrate(bus, supervisor, scalars, time_level).await,
            false => self.find_axial_strains(bus, supervisor, scalars, time_level).await,
        }
    }

    /// Measures the displacement, and lets the expressions see what follows from it.
    pub async fn conclude(
        &mut self,
        bus: &Bus<'_>,
        scalars: &mut Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        let measure = |_, local: &mut LocalSystem<'m>| {
            Fields::new(scalars.of(Field::U, local.layout().piece.id), Some(local), time_level).distortion()
        };
        let distortions =
            self.system.each(bus, measure).await?.into_iter().chain(self.pieces.iter().map(ElasticPiece::distortion));
        self.distortion = distortions.fold(self.distortion, Distortion::max);
        if self.model.input_fields().contains(&Field::DISPLACEMENT) {
            let with_contacts = self.pieces.iter().zip(&self.system.locals).filter(|it| it.0.contacts.exist());
            let deformations = with_contacts.map(|(piece, local)| {
                (
                    local.layout().piece.id,
                    Arc::new(piece.form.deformation(&piece.state(local, scalars, time_level), &piece.contacts.points)),
                )
            });
            scalars.amend_inputs(deformations.collect_vec(), |inputs, it| inputs.deformation = Some(it));
            self.read_inputs(scalars);
        }
        self.solved_for = Some(time_level);
        Ok(())
    }

    /// Solves for the displacement under the present axial strains.
    async fn equilibrate(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        supervisor.enter(Phase::Assembly);
        self.check_loads(bus, scalars, time_level).await?;
        if self.model.has_contact() {
            return self.solve_contact(bus, supervisor, scalars, time_level).await;
        }
        self.solve_linear(bus, supervisor, scalars, time_level, None).await
    }

    /// Solves with the contacts as they are. A free body stays where it was `before`, or else at the origin.
    async fn solve_linear(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
        before: Option<&[Vec<f64>]>,
    ) -> Result<(), Agreed> {
        self.assemble(bus, supervisor, scalars, time_level).await?;
        self.system.solve(bus, supervisor, time_level, Matrices::Freed).await?;
        if self.is_free { self.remove_drift(bus, before).await } else { Ok(()) }
    }
}
