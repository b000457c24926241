//! The outside solvers of one rank and one field, from one solve to the next.

mod accepted;
mod coupled_solver;
mod passes;
mod rounds;
mod staggered;
mod state;

use coupled_solver::CoupledSolver;

use super::system::System;
use crate::agent::executive::Step;
use crate::agent::on_threads;
use crate::agent::outside::OutsideSolver;
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::local::LocalSystem;
use crate::model::{Field, Model};
use crate::solve::Anderson;

/// The number of rounds that Anderson's method mixes.
const DEPTH: usize = 40;

pub struct Outside<'m> {
    pub coupled: Vec<CoupledSolver<'m>>,
    /// The field that the solvers exchange.
    pub field: Field,
    has_holds: bool,
    anderson: Anderson,
    /// The largest ratio of an error to its defect that the last solve has met.
    amplification: f64,
    last_length: f64,
    /// Whether the settings are those of the solvers' last answers, and those answers belong to the present problem.
    is_at_rest: bool,
    /// Whether the pieces show what the solvers have found.
    pub has_solved: bool,
}

impl<'m> Outside<'m> {
    pub async fn new(
        bus: &Bus<'_>,
        outside_solvers: Vec<OutsideSolver<'m>>,
        field: Field,
        system: &mut System<'m>,
    ) -> Result<Self, Agreed> {
        let coupled = bus
            .agree(on_threads(outside_solvers, |outside_solver| CoupledSolver::new(outside_solver, &system.locals)))
            .await?;
        let has_holds =
            bus.sum(coupled.iter().map(|coupled| coupled.outside_solver.held.len() as f64).sum()).await > 0.0;
        // Probing for one field has left the answers for another with older data.
        let is_at_rest =
            bus.sum(coupled.iter().filter(|it| it.outside_solver.link.has_other_fields()).count() as f64).await == 0.0;
        let anderson = Anderson::with_depth(DEPTH);
        Ok(Self {
            coupled,
            field,
            has_holds,
            anderson,
            amplification: 1.0,
            last_length: 0.0,
            is_at_rest,
            has_solved: false,
        })
    }

    /// Shows where a transient run starts: the solver's own field, or else the model's `initial`, or else NaN.
    pub fn show_start(&self, locals: &mut [LocalSystem]) {
        for coupled in self.coupled.iter().filter(|_| self.field.is_scalar()) {
            let field = &coupled.outside_solver.first_field;
            let is_stated = coupled.outside_solver.link.subdomain.equations[&self.field].initial.is_some();
            coupled.set_values(locals, |node| field.get(node).copied().or((!is_stated).then_some(f64::NAN)));
        }
    }

    /// Goes on under a model whose parameters have changed.
    pub fn adopt(&mut self, model: &Model) {
        for outside_solver in self.coupled.iter_mut().map(|coupled| &mut coupled.outside_solver) {
            let solver = model.subdomains[outside_solver.index].solver.as_ref().expect("it is still an outside part");
            outside_solver.link.parameters.clone_from(&solver.parameters);
            outside_solver.fitted_at.get_or_insert_with(|| outside_solver.pair.values.clone());
        }
    }

    /// Gives the stand-ins' pieces the fits and settings of their outside solvers.
    pub fn install(&mut self, system: &mut System) -> Result<()> {
        self.anderson = Anderson::with_depth(DEPTH);
        system.retire();
        self.coupled
            .iter_mut()
            .try_for_each(|coupled| coupled.install(&mut system.locals).map(|()| coupled.apply(&mut system.locals)))
    }

    /// Gives the pieces the present settings, so that the iteration of another field can solve them.
    pub async fn prepare(&self, bus: &Bus<'_>, system: &mut System<'m>) {
        self.give_holds(bus, &mut system.locals).await;
        self.coupled.iter().for_each(|coupled| coupled.apply(&mut system.locals));
    }

    /// Call this after the pieces have begun the step. Values that a solver has not reported start from `typical`.
    pub fn begin_step(&mut self, system: &mut System, step: Step, typical: f64) {
        let growth = (!step.follows_jump).then_some((step.length / self.last_length).min(2.0));
        for coupled in &mut self.coupled {
            let locals = system.locals[coupled.pieces.clone()].iter_mut();
            let unknown = locals.flat_map(|local| local.past.iter_mut().flatten().chain(&mut local.values));
            unknown.filter(|value| value.is_nan()).for_each(|value| *value = typical);
            coupled.presubstitute(growth);
        }
        (self.last_length, self.is_at_rest) = (step.length, false);
    }

    pub fn reject_step(&mut self, system: &mut System) {
        self.coupled.iter_mut().for_each(|coupled| coupled.abandon_step(&mut system.locals));
    }

    /// By degree of freedom, the fluxes of the solver that one of the system's pieces stands in for. Empty for any other
    /// piece.
    pub fn fluxes_beyond(&self, piece: usize, local: &LocalSystem) -> Vec<f64> {
        let coupled = self.coupled.iter().find(|coupled| coupled.pieces.contains(&piece));
        coupled.map_or_else(Vec::new, |coupled| coupled.fluxes_in(piece, local.values.len()))
    }
}
