//! Solves the fields of outside solvers in turn. Each field has an iteration of its own, during which the data of the
//! others stand still. Where a solver or a block ties several fields together, the turns repeat until all agree.

use itertools::{Itertools, izip};

use super::Outside;
use super::coupled_solver::CoupledSolver;
use crate::agent::outside::distance;
use crate::agent::{Supervisor, on_threads};
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::host::Host;
use crate::host::inner_problem::{Equations, InnerProblem};
use crate::host::system::System;
use crate::linalg::max_abs;
use crate::mesh::point::significant;
use crate::model::Field;
use crate::protocol::{TimeLevel, Topic};

const MAX_PASSES: usize = 200;
/// The fields agree once a pass changes them by this many tolerances. Each of two passes may be off by one.
const TOLERANCES: f64 = 4.0;

impl<'m> Host<'m> {
    /// The outside solvers of each exchanged field, with the system that has their stand-ins.
    pub(in crate::host) fn exchanged(&mut self) -> impl Iterator<Item = (&mut Outside<'m>, &mut System<'m>)> {
        let systems = self.scalars.systems.values_mut().chain(self.solid.as_mut().map(|solid| &mut solid.system));
        let systems = systems.filter(|it| self.outside.contains_key(&it.field)).sorted_by_key(|it| it.field);
        izip!(self.outside.values_mut(), systems)
    }

    pub(in crate::host) fn coupled_solvers(&mut self) -> impl Iterator<Item = &mut CoupledSolver<'m>> {
        self.outside.values_mut().flat_map(|outside| &mut outside.coupled)
    }

    /// Solves for the displacement at a time level, unless that has been done.
    pub(in crate::host) async fn solve_solid(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        let Some(solid) = self.solid.as_mut().filter(|solid| !solid.is_solved_for(time_level)) else { return Ok(()) };
        let mut inner = InnerProblem { scalars: &mut self.scalars, equations: Equations::Solid(solid), time_level };
        match self.outside.get_mut(&Field::DISPLACEMENT) {
            Some(outside) => {
                Box::pin(outside.settle(bus, supervisor, &mut inner)).await?;
                solid.centre_free_bodies(bus).await?;
            }
            None => inner.solve(bus, supervisor).await?,
        }
        solid.conclude(bus, &mut self.scalars, time_level).await
    }

    /// Brings a displacement that outside solvers have up to date. They can go on only from their last accepted step, so
    /// they take an instant from there.
    pub(in crate::host) async fn deform_outside(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
    ) -> Result<(), Agreed> {
        let (time_level, instant) = (self.time_level, TimeLevel { weights: [0.0; 2], ..self.time_level });
        if self.solid.as_ref().is_some_and(|solid| solid.is_solved_for(time_level)) {
            return Ok(());
        }
        for (outside, system) in self.exchanged().filter(|it| it.0.field.is_scalar()) {
            outside.coupled.iter_mut().for_each(|coupled| coupled.stand_by(&system.locals));
        }
        self.solve_solid(bus, supervisor, instant).await?;
        self.solid.iter_mut().for_each(|solid| solid.count_for(time_level));
        Ok(())
    }

    fn needs_passes(&self) -> bool {
        let exchanged = |fields: &[Field]| fields.iter().filter(|field| self.outside.contains_key(field)).count();
        let of_solvers = self.model.subdomains.iter().flat_map(|it| &it.solver).map(|solver| &solver.fields);
        self.outside.len() > 1 && of_solvers.chain(self.blocks.iter().map(|it| &it.fields)).any(|it| exchanged(it) > 1)
    }

    /// Calls `solve` for the scalar fields, and if it `deforms`, then solves for a displacement that outside solvers have.
    /// That cannot wait until it is read, since the solvers' states follow it.
    pub(in crate::host) async fn in_passes<'s>(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'s>,
        (time_level, deforms): (TimeLevel, bool),
        mut solve: impl AsyncFnMut(&mut Self, &mut Supervisor<'s>) -> Result<(), Agreed>,
    ) -> Result<(), Agreed> {
        let (mut before, mut change) = (Vec::<Vec<f64>>::new(), (f64::INFINITY, Field::U));
        for _ in 0..MAX_PASSES {
            self.with_contact(bus, supervisor, time_level, &mut solve).await?;
            if deforms && self.outside.contains_key(&Field::DISPLACEMENT) {
                self.solid.iter_mut().for_each(|solid| solid.outdate());
                self.solve_solid(bus, supervisor, time_level).await?;
            }
            if !self.needs_passes() {
                return Ok(());
            }
            let of_field = |outside: &Outside| outside.coupled.iter().flat_map(|it| it.scaled_solution()).collect_vec();
            let (now, mut changes) = (self.outside.values().map(of_field).collect_vec(), Vec::new());
            for (&field, now, before) in izip!(self.outside.keys(), &now, &before) {
                let own = [distance(now, before), max_abs(now)];
                let [moved, size] = bus.combine(Topic::Progress, own, |a, b| [a[0].max(b[0]), a[1].max(b[1])]).await;
                changes.push((if moved == 0.0 { 0.0 } else { moved / size }, field));
            }
            (before, change) = (now, changes.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or(change));
            if change.0 <= TOLERANCES * self.model.solve.tolerance {
                // The solve of one field has put the stand-ins' values back into the others of its block.
                for (outside, system) in self.exchanged().filter(|it| it.0.field.is_scalar() && deforms) {
                    outside.show(bus, &mut system.locals).await?;
                }
                return Ok(());
            }
        }
        let cause = format!(
            "the fields of the outside solvers do not agree: after {MAX_PASSES} passes over them, {} still changes by {} of \
             its size; they may act on each other too strongly, or have no steady state",
            self.model.name_of(change.1),
            significant(change.0, 2)
        );
        bus.agree(Err(Fault::run(cause))).await
    }

    pub(in crate::host) async fn accept_outside_step(&mut self, bus: &Bus<'_>) -> Result<(), Agreed> {
        let states = bus.agree(on_threads(self.coupled_solvers().collect_vec(), CoupledSolver::prepare_step)).await?;
        izip!(self.coupled_solvers(), states).for_each(|(coupled, state)| coupled.accept_step(state));
        Ok(())
    }

    pub(in crate::host) async fn confirm_steady(&mut self, bus: &Bus<'_>) -> Result<(), Agreed> {
        for outside in self.outside.values_mut() {
            bus.agree(on_threads(&mut outside.coupled, |coupled| coupled.outside_solver.confirm_steady())).await?;
        }
        Ok(())
    }
}
