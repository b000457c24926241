//! The pieces that one rank hosts, from their first values to their measurements.

mod balance;
mod bounds;
mod conduction;
mod formulas;
mod multigrid;
mod newton;
mod observer;
mod outside;
mod readout;
mod solid;
mod stability;
mod state;
mod substeps;
mod system;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use conduction::Conduction;
pub use observer::Observer;
use outside::Outside;
pub use readout::Measurements;
use solid::Solid;
pub use state::{Bearings, Luggage};
use substeps::Substeps;
use system::{System, agree_on_pieces};

use crate::adviser::{self, Method};
use crate::agent::executive::{Step, Supervisor};
use crate::agent::outside::Guest;
use crate::bus::{Agreed, Bus};
use crate::expr::Variable;
use crate::fault::Result;
use crate::linalg::Symmetry;
use crate::mesh::{Location, Mesh, Point};
use crate::model::{Element, InterfaceLaw, Model, Probe};
use crate::protocol::{Field, Moment, Piece, PieceId};
use crate::relax::Motion;
use crate::solver::Sign;
use crate::solver::direct::{Direct, Equation, Layout};
use crate::solver::fd::Differences;
use crate::solver::fem::heat::HeatEquation;
use crate::solver::field::{Excursions, Fields, Ledger};
use crate::solver::outside::StandIn;
use crate::threads;

pub struct Host<'m> {
    model: &'m Model,
    pieces: &'m [Piece],
    /// For each piece and probe, the cells of the probe's points.
    locations: Vec<Vec<Vec<Location>>>,
    heat: Option<System<'m>>,
    substeps: Option<Substeps<'m>>,
    solid: Option<Solid<'m>>,
    /// On all ranks, if the model has outside parts and their solvers have started.
    outside: Option<Outside<'m>>,
    /// What the values belong to.
    moment: Moment,
    excursions: Excursions,
    /// By subdomain, the solves before the model last changed.
    earlier_solves: Vec<usize>,
    /// The flows of the last time step, if the model has changed since.
    earlier_flows: Option<Ledger>,
}

/// What the executive checks of one piece before anything is factored.
#[derive(Debug, Serialize, Deserialize)]
pub struct Readiness {
    pub piece: PieceId,
    pub is_anchored: bool,
    /// Those that it exchanges heat with.
    pub neighbours: Vec<PieceId>,
    pub somewhere: Point,
    pub bytes: f64,
    /// The points of probes that lie in it, each as the probe's index and the point's.
    pub found: Vec<(usize, usize)>,
}

impl<'m> Host<'m> {
    /// Gives the pieces their first values, and finds out with whom they share unknowns.
    pub async fn new<'s: 'm>(
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'s>,
        pieces: &'m [Piece],
        moment: Moment,
    ) -> Result<Self, Agreed> {
        let (model, has) = (supervisor.model, |field: Field| {
            supervisor.model.subdomains.iter().any(|subdomain| field.is_in(subdomain))
        });
        let points = model.probes.iter().map(Probe::points).collect_vec();
        let locate = |piece: &Piece| {
            let of_probe = |(probe, points): (&Probe, &Vec<Point>)| {
                let locate = if piece.is_opaque() { Mesh::locate_on_skin } else { Mesh::locate };
                locate(&piece.mesh, if probe.reaches(piece.subdomain()) { points } else { &[] }, piece.tolerance)
            };
            model.probes.iter().zip(&points).map(of_probe).collect()
        };
        let locations = threads::map(pieces.iter(), locate).collect();
        let mut host = Self {
            model,
            pieces,
            locations,
            heat: None,
            substeps: None,
            solid: None,
            outside: None,
            moment,
            excursions: Excursions::default(),
            earlier_solves: Vec::new(),
            earlier_flows: None,
        };
        let (has_heat, has_solid) = (has(Field::Heat), has(Field::Displacement));
        if has_heat {
            let mut heat = host.heat_system(bus, supervisor, false).await?;
            if model.time.is_none() {
                heat.assemble(bus, supervisor, moment, true).await?;
            }
            host.heat = Some(heat);
        }
        if model.substeps() > 1 {
            host.substeps = Some(Substeps::new(host.heat_system(bus, supervisor, true).await?, model.substeps()));
        }
        if has_solid {
            let solid = host.solid.insert(Solid::new(bus, model, supervisor.dim, pieces).await?);
            // Loads that follow the temperature can be judged only once it is known.
            let loads = model
                .boundaries
                .iter()
                .flat_map(|boundary| &boundary.support)
                .flat_map(|support| support.expressions())
                .map(|(expr, _)| expr);
            let forces = model
                .subdomains
                .iter()
                .flat_map(|subdomain| &subdomain.elasticity)
                .flat_map(|solid| &solid.body_force)
                .flat_map(|force| &force.value);
            if !loads.chain(forces).any(|expr| expr.uses(Variable::U)) {
                solid.relief(bus, model, host.heat.as_ref(), moment).await?;
            }
        }
        Ok(host)
    }

    /// Seats the outside solvers of this rank beside their stand-ins. All ranks call this, or none.
    pub async fn welcome(&mut self, bus: &Bus<'_>, guests: Vec<Guest<'m>>) -> Result<(), Agreed> {
        let heat = self.heat.as_mut().expect("outside parts conduct");
        let outside = self.outside.insert(Outside::new(bus, guests, heat).await?);
        if self.model.time.is_some() {
            outside.show_start(&mut heat.directs);
        }
        Ok(())
    }

    /// Of all parts that conduct, or of those alone that take substeps.
    async fn heat_system(
        &self,
        bus: &Bus<'_>,
        supervisor: &Supervisor<'_>,
        is_fast: bool,
    ) -> Result<System<'m>, Agreed> {
        let (model, moment, typical) = (self.model, self.moment, supervisor.typical_value);
        let is_slow = |subdomain: usize| is_fast && !model.subdomains[subdomain].has_substeps();
        // A law such as natural convection across a gap has no slope while its two sides are equal.
        let has_transfer =
            model.interfaces.iter().any(|it| matches!(it.law, InterfaceLaw::Transfer(_)) && !it.is_linear());
        let spread = if has_transfer { (0.1 * typical.abs()).max(1.0) } else { 0.0 };
        let is_nonlinear = supervisor.is_nonlinear;
        let guess = |subdomain: usize| {
            if is_nonlinear { typical + spread * (0.618 * (subdomain + 1) as f64).fract() } else { 0.0 }
        };
        let direct = |piece: &'m Piece| {
            let layout = Layout::new(model, piece, Field::Heat);
            let values = first_values(&layout, moment, guess)?;
            let equation: Box<dyn Equation + 'm> = match piece.element {
                _ if let Some(likeness) = &piece.likeness => Box::new(StandIn::new(layout, likeness)?),
                Element::Lagrange(_) => Box::new(HeatEquation::new(layout)?),
                Element::Differences => Box::new(Differences::new(layout)?),
            };
            Ok(Direct::new(equation, is_slow).starting_from(values))
        };
        let members = self
            .pieces
            .iter()
            .filter(|piece| Field::Heat.is_in(&model.subdomains[piece.subdomain()]) && !is_slow(piece.subdomain()));
        let directs = agree_on_pieces(bus, threads::map(members, |piece| (piece.id, direct(piece))).collect()).await?;
        let mut system = System::connect(bus, directs, Motion::Level).await;
        system.has_guess =
            model.subdomains.iter().flat_map(|subdomain| &subdomain.heat).any(|heat| heat.initial.is_some());
        Ok(system)
    }

    fn systems(&self) -> impl Iterator<Item = &System<'m>> {
        self.heat
            .iter()
            .chain(self.substeps.iter().map(|substeps| &substeps.system))
            .chain(self.solid.iter().map(|solid| &solid.system))
    }

    pub fn readiness(&self, method: Method) -> Vec<Readiness> {
        let describe = |(piece, locations): (&Piece, &Vec<Vec<Location>>)| {
            let heat = self.heat.as_ref().and_then(|heat| Some((heat, heat.position(piece.id)?)));
            let bytes = |direct: &Direct| {
                let ([inner, shared], is_general) =
                    (direct.sizes(), direct.equation.nature().symmetry == Symmetry::General);
                adviser::piece_bytes(piece.mesh.dim, direct.layout().components, inner as f64, shared as f64, method)
                    * if is_general { 2.0 } else { 1.0 }
            };
            Readiness {
                piece: piece.id,
                // Only its solver can tell of an outside part.
                is_anchored: self.model.time.is_some()
                    || (self.model.subdomains[piece.subdomain()].solver.is_some() && piece.likeness.is_none())
                    || heat.is_none_or(|(heat, index)| heat.directs[index].is_anchored()),
                neighbours: heat.map_or_else(Vec::new, |(heat, index)| heat.halo.neighbours_of(index)),
                somewhere: piece.mesh.cell_map(0).middle(),
                bytes: self.systems().filter_map(|system| system.of(piece.id)).map(bytes).sum(),
                found: locations
                    .iter()
                    .enumerate()
                    .flat_map(|(probe, found)| found.iter().map(move |at| (probe, at.point)))
                    .collect(),
            }
        };
        self.pieces.iter().zip(&self.locations).map(describe).collect()
    }

    /// Solves for `u` in a steady model.
    pub async fn settle(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        let Some(heat) = &mut self.heat else { return Ok(()) };
        let outcome = async {
            match &mut self.outside {
                Some(outside) => outside.settle(bus, supervisor, &mut Conduction::steady(heat)).await?,
                None => heat.settle(bus, supervisor, self.moment).await?,
            }
            heat.check_stability(bus, supervisor, self.moment).await?;
            heat.check_absolute_zero(bus, self.model).await
        };
        let outcome = outcome.await;
        heat.retire();
        outcome
    }

    /// Takes one time step for `u`, or on a failure, stays where it is.
    pub async fn advance(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>, step: Step) -> Result<(), Agreed> {
        if let Some(heat) = &mut self.heat {
            let conduction = &mut Conduction::begin_step(heat, self.substeps.as_mut(), step.moment());
            let outcome = match &mut self.outside {
                Some(outside) => outside.advance(bus, supervisor, conduction, step).await,
                None => conduction.solve(bus, supervisor).await,
            };
            outcome.inspect_err(|_| conduction.abandon_step())?;
        }
        (self.moment, self.earlier_flows) = (step.moment(), None);
        Ok(())
    }

    pub fn pieces(&self) -> &'m [Piece] {
        self.pieces
    }

    pub fn time(&self) -> f64 {
        self.moment.time
    }

    /// Says on which side of a jump at the present time the model is read, and returns what it was.
    pub fn look_from(&mut self, inside: f64) -> f64 {
        std::mem::replace(&mut self.moment.inside, inside)
    }

    /// Brings the displacement up to date.
    pub async fn deform(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        let Some(solid) = &mut self.solid else { return Ok(()) };
        solid.solve(bus, supervisor, self.heat.as_ref(), self.moment).await
    }

    /// Frees all but the values.
    pub fn retire(&mut self) {
        let others = self
            .substeps
            .iter_mut()
            .map(|substeps| &mut substeps.system)
            .chain(self.solid.iter_mut().map(|solid| &mut solid.system));
        self.heat.iter_mut().chain(others).for_each(System::retire);
    }

    pub fn has_solved(&self) -> bool {
        self.outside.as_ref().map_or_else(|| self.systems().any(|system| system.solves > 0), |it| it.has_solved)
    }

    pub fn has_deformed(&self) -> bool {
        self.solid.as_ref().is_some_and(|solid| solid.system.solves > 0)
    }

    /// How often each piece of a subdomain was solved.
    pub fn solves(&self, index: usize) -> usize {
        let (subdomain, earlier) = (&self.model.subdomains[index], self.earlier_solves.get(index).unwrap_or(&0));
        let heat = self.heat.iter().filter(|_| subdomain.heat.is_some());
        let substeps = self.substeps.iter().filter(|_| subdomain.has_substeps()).map(|substeps| &substeps.system);
        let solid = self.solid.iter().filter(|_| subdomain.elasticity.is_some()).map(|solid| &solid.system);
        earlier
            + heat
                .chain(substeps)
                .chain(solid)
                .map(|system| system.solves + system.formulas.solves(index))
                .sum::<usize>()
    }

    /// For each piece.
    fn fields(&self) -> Vec<Fields<'_>> {
        let of = |piece: &Piece| {
            let solid = self.solid.as_ref().and_then(|solid| solid.system.of(piece.id));
            Fields::new(self.heat.as_ref().and_then(|heat| heat.of(piece.id)), solid, self.moment)
        };
        self.pieces.iter().map(of).collect()
    }
}

/// Each node's own subdomain's `initial`, or else the `guess` for that subdomain.
fn first_values(layout: &Layout, moment: Moment, guess: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
    let own = layout.mesh.points.iter().map(|&x| (layout.piece.subdomain(), x));
    let value = |(subdomain, x): (usize, Point)| match layout.model.subdomains[subdomain]
        .heat
        .as_ref()
        .and_then(|heat| heat.initial.as_ref())
    {
        Some(initial) => Ok(layout.scene(moment).at(x, 0.0).read("initial", initial, Sign::Any)?.value),
        None => Ok(guess(subdomain)),
    };
    own.chain(layout.ghosts.iter().map(|&(subdomain, tag)| (subdomain, tag.at))).map(value).collect()
}
