//! One solve by `multigrid`: nothing is factored, and the iteration runs on all unknowns.

use itertools::Itertools;

use super::Choice;
use crate::agent::Supervisor;
use crate::agent::executive::Phase;
use crate::agent::executive::monitor::Monitor;
use crate::bus::{Agreed, Bus};
use crate::host::observer::judge_round;
use crate::host::system::System;
use crate::local::LocalSystem;
use crate::model::Relaxation;
use crate::protocol::{Ending, Topic};
use crate::solve::{self, Multigrid, Problem, Recycler, Relaxed, Whole};
use crate::threads;

impl System<'_> {
    /// Returns `None` if multigrid has given up, and the rest of the field's solves are left to `balancing`.
    pub(super) async fn try_multigrid(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        monitor: &mut Monitor,
    ) -> Result<Option<Ending>, Agreed> {
        let start = threads::map(self.locals.iter().filter(|_| self.has_guess), LocalSystem::free_values).collect_vec();
        monitor.may_give_up = supervisor.method.has_fallback;
        let outcome = self.multigrid(bus, supervisor, monitor, &start).await;
        if !supervisor.method.has_fallback || matches!(outcome, Ok(Ending::Converged | Ending::Interrupted)) {
            return outcome.map(Some);
        }
        let has_run_out = monitor.iterations() >= supervisor.model.solve.max_iterations;
        if bus.combine(Topic::Progress, has_run_out, |a, b| a || b).await {
            return outcome.map(Some);
        }
        if bus.is_root() {
            log::info!("`multilevel` is slow on this model, so `balancing` takes over");
        }
        self.locals.iter_mut().zip(start).for_each(|(local, start)| local.set_free_values(&start));
        supervisor.work.iterations += std::mem::replace(monitor, supervisor.monitor()).iterations();
        self.solver.multigrid = None;
        if self.field.is_named() {
            self.solver.choice = Choice::Bddc;
        } else {
            (supervisor.method.relaxation, supervisor.method.has_fallback) = (Relaxation::Balancing, false);
        }
        Ok(None)
    }

    async fn multigrid(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        monitor: &mut Monitor,
        start: &[Vec<f64>],
    ) -> Result<Ending, Agreed> {
        let changed = self.locals.iter_mut().map(LocalSystem::take_matrix_changed).filter(|&is_new| is_new).count();
        let is_new = bus.sum(changed as f64).await > 0.0 || self.solver.multigrid.is_none();
        if is_new {
            supervisor.enter(Phase::Setup);
            self.solver.multigrid = None;
            let pieces = self.locals.iter().map(LocalSystem::assembled).collect_vec();
            self.solver.multigrid = Some((
                Multigrid::new(bus, &self.halo, &pieces, self.solver.near_null_space).await?,
                Recycler::default(),
            ));
        }
        supervisor.enter(Phase::Solve);
        let (multigrid, recycler) = self.solver.multigrid.as_mut().expect("it was just made");
        let (loads, held): (Vec<_>, _) =
            threads::map(&self.locals, |local| (local.whole_load(), local.largest_dirichlet_value())).unzip();
        let mut problem = Whole::new(bus, multigrid, &loads, held).await;
        drop(loads);
        let is_repeated = supervisor.model.time.is_some() && !is_new;
        let start = if self.has_guess { Some(problem.values(start).await) } else { None };
        let (locals, hierarchy) = (&self.locals, &*multigrid);
        let judge = async |progress, values: &_| {
            let field = |index: usize| locals[index].with_free_values(&hierarchy.values_of(index, values));
            judge_round(bus, supervisor, monitor, progress, locals, field).await
        };
        let Relaxed { values, ending } = match is_repeated {
            true => recycler.iterate(&mut problem, start, judge).await,
            false => solve::iterate(&mut problem, start, judge).await,
        };
        self.solves += problem.solves();
        multigrid.amplification = problem.amplification;
        let adopt =
            |(index, local): (usize, &mut LocalSystem)| local.set_free_values(&multigrid.values_of(index, &values));
        threads::each(self.locals.iter_mut().enumerate(), adopt);
        Ok(ending)
    }
}
