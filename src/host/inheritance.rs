//! What a steady solve hands on to one of the same pieces under other parameters: its factors and its solution.

use itertools::izip;

use super::linear::LinearSolver;
use super::{Host, flow};
use crate::local::{self, Reuse};
use crate::solve::NearNullSpace;

/// The factors and the preconditioners of all fields on one rank.
pub struct Factors {
    systems: Vec<(LinearSolver, Vec<local::Factors>)>,
    flow: Option<flow::Factors>,
}

impl Host<'_> {
    /// Makes the solves keep their factors, where another model could use them.
    pub fn keep_factors(&mut self) {
        if self.model.time.is_some() || self.model.has_formulas() || self.model.has_outside_parts() {
            return;
        }
        self.flow.iter_mut().for_each(|flow| flow.keeps_factors = true);
        for system in self.systems_mut() {
            system.solver.is_kept = true;
            system.locals.iter_mut().for_each(|local| local.reuse = Reuse::Kept);
        }
    }

    /// `None` if the factors were not kept.
    pub fn release_factors(&mut self) -> Option<Factors> {
        let model = self.model;
        self.systems().all(|system| system.solver.is_kept).then_some(())?;
        let systems = self.systems_mut().map(|system| {
            let unused = LinearSolver::new(model, system.field, NearNullSpace::Level);
            let of_pieces = system.locals.iter_mut().map(|local| local.release_factors()).collect();
            (std::mem::replace(&mut system.solver, unused), of_pieces)
        });
        Some(Factors { systems: systems.collect(), flow: self.flow.as_mut().and_then(|flow| flow.factors.take()) })
    }

    /// Takes over the factors of a host with the same space.
    pub fn inherit(&mut self, Factors { systems, flow }: Factors) {
        self.keep_factors();
        self.flow.iter_mut().zip(flow).for_each(|(own, factors)| own.factors = Some(factors));
        for (system, (solver, of_pieces)) in izip!(self.systems_mut(), systems) {
            system.solver = solver;
            izip!(&mut system.locals, of_pieces).for_each(|(local, factors)| local.inherit(factors));
        }
    }

    /// For each field, this rank's values, piece after piece.
    pub fn values(&self) -> Vec<Vec<f64>> {
        self.systems().map(|system| system.locals.iter().flat_map(|it| &it.values).copied().collect()).collect()
    }
}
