//! One solve by `multilevel`: nothing is factored, and the iteration runs on all unknowns.

use itertools::Itertools;

use super::Choice;
use crate::agent::Supervisor;
use crate::agent::executive::Phase;
use crate::agent::executive::monitor::Monitor;
use crate::bus::{Agreed, Bus};
use crate::host::observer::judge_round;
use crate::host::system::System;
use crate::model::Relaxation;
use crate::protocol::{Ending, Topic};
use crate::relax::{self, Multilevel, Problem, Recycler, Relaxed, Whole};
use crate::solver::direct::Direct;
use crate::threads;

impl System<'_> {
    /// `None` if it has given up, and the rest of the field's solves are left to `balancing`.
    pub(super) async fn try_multigrid(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        monitor: &mut Monitor,
    ) -> Result<Option<Ending>, Agreed> {
        let start = threads::map(self.directs.iter().filter(|_| self.has_guess), Direct::free_values).collect_vec();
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
        self.directs.iter_mut().zip(start).for_each(|(direct, start)| direct.set_free_values(&start));
        supervisor.iterations += std::mem::replace(monitor, supervisor.monitor()).iterations();
        self.solver.multilevel = None;
        if self.field.is_named() {
            self.solver.choice = Choice::Balancing;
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
        let changed = self.directs.iter_mut().map(Direct::take_news).filter(|&is_new| is_new).count();
        let is_new = bus.sum(changed as f64).await > 0.0 || self.solver.multilevel.is_none();
        if is_new {
            supervisor.enter(Phase::Setup);
            self.solver.multilevel = None;
            let pieces = self.directs.iter().map(Direct::assembled).collect_vec();
            self.solver.multilevel =
                Some((Multilevel::new(bus, &self.halo, &pieces, self.solver.motion).await?, Recycler::default()));
        }
        supervisor.enter(Phase::Solve);
        let (multilevel, recycler) = self.solver.multilevel.as_mut().expect("it was just made");
        let (loads, held): (Vec<_>, _) =
            threads::map(&self.directs, |direct| (direct.whole_load(), direct.largest_held_value())).unzip();
        let mut problem = Whole::new(bus, multilevel, &loads, held).await;
        drop(loads);
        let is_repeated = supervisor.model.time.is_some() && !is_new;
        let start = if self.has_guess { Some(problem.values(start).await) } else { None };
        let (directs, hierarchy) = (&self.directs, &*multilevel);
        let judge = async |progress, values: &_| {
            let field = |index: usize| directs[index].with_free_values(&hierarchy.values_of(index, values));
            judge_round(bus, supervisor, monitor, progress, directs, field).await
        };
        let Relaxed { values, ending } = match is_repeated {
            true => recycler.iterate(&mut problem, start, judge).await,
            false => relax::iterate(&mut problem, start, judge).await,
        };
        self.solves += problem.solves();
        multilevel.amplification = problem.amplification;
        let adopt =
            |(index, direct): (usize, &mut Direct)| direct.set_free_values(&multilevel.values_of(index, &values));
        threads::each(self.directs.iter_mut().enumerate(), adopt);
        Ok(ending)
    }
}
