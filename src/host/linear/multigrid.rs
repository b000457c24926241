//! One solve by `multigrid`: nothing is factored, and the iteration runs on all unknowns.

use itertools::Itertools;

use super::Choice;
use crate::agent::Supervisor;
use crate::agent::executive::monitor::Monitor;
use crate::agent::executive::{Phase, Unknowns};
use crate::bus::{Agreed, Bus};
use crate::host::observer::judge_round;
use crate::host::system::System;
use crate::local::LocalSystem;
use crate::model::Relaxation;
use crate::protocol::{Ending, Topic};
use crate::solve::{self, Multigrid, Problem, Recycler, Relaxed, Whole};
use crate::threads;

/// The most iterations that multigrid is worth before it gets patches in bulk, and before `balancing` takes over. Each is
/// for a scalar and for a solid, whose factors are dearer.
const BEFORE_PATCHES: [f64; 2] = [110.0, 300.0];
const BEFORE_BALANCING: [f64; 2] = [200.0, 400.0];

impl System<'_> {
    /// Returns `None` if multigrid has given up, and the rest of the field's solves are left to `balancing`.
    pub(super) async fn try_multigrid(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        monitor: &mut Monitor,
    ) -> Result<Option<Ending>, Agreed> {
        let start = threads::map(self.locals.iter().filter(|_| self.has_guess), LocalSystem::free_values).collect_vec();
        loop {
            let outcome = self.multigrid(bus, supervisor, monitor, &start).await;
            let has_reserve = outcome.is_ok() && self.solver.multigrid.as_ref().is_some_and(|it| it.0.has_reserve);
            let has_ended = matches!(outcome, Ok(Ending::Converged | Ending::Interrupted));
            if has_ended || !(has_reserve || supervisor.method.has_fallback) {
                return outcome.map(Some);
            }
            let has_run_out = monitor.iterations() >= supervisor.model.solve.max_iterations;
            let is_at_floor =
                bus.is_root() && matches!(outcome, Ok(Ending::Stalled)) && supervisor.accepts_stall(monitor);
            if bus.combine(Topic::Progress, has_run_out || is_at_floor, |a, b| a || b).await {
                return outcome.map(Some);
            }
            supervisor.work.iterations += std::mem::replace(monitor, supervisor.monitor()).iterations();
            self.solver.multigrid = None;
            if !has_reserve {
                break;
            }
            self.solver.needs_patches = true;
        }
        if bus.is_root() {
            log::info!("`multilevel` is slow on this model, so `balancing` takes over");
        }
        self.locals.iter_mut().zip(start).for_each(|(local, start)| local.set_free_values(&start));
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
        let (is_level, mut inherited) = (supervisor.solves_time_level(), None);
        if is_new {
            supervisor.enter(Phase::Setup);
            // Another hierarchy numbers the unknowns otherwise, so the solutions pass through the pieces' own numbers.
            inherited = self.solver.multigrid.take().filter(|_| is_level).map(|(old, recycler)| {
                let mut span = recycler.into_span();
                let by_piece = |vector| (0..self.locals.len()).map(|piece| old.values_of(piece, &vector)).collect_vec();
                (span.vectors.drain(..).map(by_piece).collect_vec(), span, old.amplification)
            });
            let pieces = threads::map(&self.locals, LocalSystem::assembled).collect_vec();
            self.solver.multigrid = Some((
                Multigrid::new(bus, &self.halo, &pieces, self.solver.near_null_space, self.solver.needs_patches)
                    .await?,
                Recycler::default(),
            ));
        }
        supervisor.enter(Phase::Solve);
        let (multigrid, recycler) = self.solver.multigrid.as_mut().expect("it was just made");
        monitor.is_inexact = supervisor.unknowns == Unknowns::NewtonIterate && !supervisor.is_inner;
        let kind = usize::from(!self.field.is_scalar());
        monitor.patience = match multigrid.has_reserve {
            true => Some(BEFORE_PATCHES[kind]),
            false => supervisor.method.has_fallback.then_some(BEFORE_BALANCING[kind]),
        };
        let (loads, held): (Vec<_>, _) =
            threads::map(&self.locals, |local| (local.whole_load(), local.largest_dirichlet_value())).unzip();
        let mut problem = Whole::new(bus, multigrid, &loads, held).await;
        drop(loads);
        if let Some((vectors, mut span, amplification)) = inherited {
            for by_piece in vectors {
                span.vectors.push(problem.values(&by_piece).await);
            }
            // A good start leaves too few iterations to find the amplification anew.
            problem.amplification = amplification;
            *recycler = Recycler::spanning(&mut problem, span).await;
        }
        let is_repeated = supervisor.model.time.is_some() && (!is_new || !recycler.is_empty()) && !monitor.is_rough;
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
