//! The linear solver of one field. Each method builds its preconditioner when a matrix has changed, and else keeps it.

mod bddc;
mod correction;
mod formulas;
mod multigrid;

use itertools::Itertools;

use formulas::Formulas;

use super::system::System;
use crate::agent::Supervisor;
use crate::agent::executive::{Phase, Unknowns};
use crate::bus::{Agreed, Bus};
use crate::linalg::max_abs;
use crate::local::{LocalSystem, singular};
use crate::model::{Field, Model, Relaxation};
use crate::protocol::{Ending, TimeLevel, Topic};
use crate::solve::{Bddc, Multigrid, NearNullSpace, Recycler};
use crate::threads;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice {
    /// The method that the adviser or the user has chosen for the model.
    Advised,
    /// `balancing`, since multigrid cannot coarsen the field or has proved slow on it.
    Bddc,
    /// The field diffuses nowhere, so its matrix is diagonal.
    Division,
}

/// Whether the pieces need their matrices after a solve.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Matrices {
    Kept,
    Freed,
}

pub struct LinearSolver {
    choice: Choice,
    near_null_space: NearNullSpace,
    /// The preconditioners, here and in `multigrid`, are valid for the present matrices only.
    balancing: Option<(Bddc, Recycler)>,
    multigrid: Option<(Multigrid, Recycler)>,
    /// Whether multigrid has proved slow without patches in bulk.
    needs_patches: bool,
    pub formulas: Formulas,
    /// Whether the preconditioner stays after the last solve, for a later model.
    pub is_kept: bool,
}

impl LinearSolver {
    pub fn new(model: &Model, field: Field, near_null_space: NearNullSpace) -> Self {
        let mut equations = model.equations(field);
        let choice = match () {
            _ if equations.clone().all(|equation| equation.diffuses()) => Choice::Advised,
            _ if equations.any(|equation| equation.diffuses()) => Choice::Bddc,
            _ => Choice::Division,
        };
        Self {
            choice,
            near_null_space,
            balancing: None,
            multigrid: None,
            needs_patches: false,
            formulas: Formulas::default(),
            is_kept: false,
        }
    }

    pub fn forget_matrices(&mut self) {
        (self.balancing, self.multigrid, self.formulas.network) = (None, None, None);
    }
}

impl System<'_> {
    /// Solves the system as it was last assembled. If it does not converge, the pieces keep the last iterate.
    pub async fn solve(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        time_level: TimeLevel,
        matrices: Matrices,
    ) -> Result<(), Agreed> {
        let may_be_stale = supervisor.is_nearby && supervisor.model.time.is_none();
        if self.solver.choice == Choice::Division {
            self.locals.iter_mut().for_each(LocalSystem::drop_stale_factors);
        } else if may_be_stale
            && !supervisor.unknowns.is_increment()
            && self.correct_defects(bus, supervisor, time_level).await?
        {
            return Ok(());
        }
        let mut monitor = supervisor.monitor();
        monitor.trusts_short_solves = supervisor.model.time.is_some() && !supervisor.model.has_formulas();
        let ending = match (self.solver.choice, supervisor.method.relaxation) {
            (Choice::Division, _) => self.divide(bus, supervisor).await?,
            (Choice::Advised, Relaxation::Multilevel)
                if let Some(ending) = self.try_multigrid(bus, supervisor, &mut monitor).await? =>
            {
                ending
            }
            _ => self.balance(bus, supervisor, &mut monitor, matrices).await?,
        };
        self.has_guess = true;
        let outcome = if bus.is_root() { supervisor.conclude(monitor, ending, self.field, time_level) } else { Ok(()) };
        bus.agree(outcome).await?;
        self.each(bus, |_, local| local.check_finite(time_level)).await.map(drop)
    }

    /// Solves for other `loads`, to this `tolerance`, and leaves the pieces' values as they are. Loads and increments
    /// are by degree of freedom.
    pub async fn solve_increment(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        time_level: TimeLevel,
        loads: Vec<Vec<f64>>,
        tolerance: f64,
    ) -> Result<Vec<Vec<f64>>, Agreed> {
        self.solve_for(bus, supervisor, time_level, loads, |_| Unknowns::Increment { tolerance }).await
    }

    /// Like `solve_increment`. `unknowns` gets the unit in which the increment is solved for.
    pub async fn solve_for(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        time_level: TimeLevel,
        mut loads: Vec<Vec<f64>>,
        unknowns: impl FnOnce(f64) -> Unknowns,
    ) -> Result<Vec<Vec<f64>>, Agreed> {
        // The loads are scaled to order one, since the iterations square them and they may be all but zero.
        let unit = self.gather_shared_loads(bus, &mut loads).await.max(1e-290);
        let scaled = |vector: Vec<f64>, factor: f64| vector.into_iter().map(|value| value * factor).collect_vec();
        self.locals.iter_mut().zip(loads).for_each(|(local, load)| local.begin_increment(scaled(load, unit.recip())));
        self.has_guess = false;
        let outer = std::mem::replace(&mut supervisor.unknowns, unknowns(unit));
        let outcome = self.solve(bus, supervisor, time_level, Matrices::Kept).await;
        (supervisor.unknowns, self.has_guess) = (outer, true);
        let increments = self.locals.iter_mut().map(|local| scaled(local.end_increment(), unit)).collect();
        outcome.map(|()| increments)
    }

    /// Gives all pieces equal shares of each load on a shared unknown, and returns the largest load on any rank. Near a
    /// solution the pieces' own loads there are large and all but cancel, and their round-off would stall an iteration.
    pub async fn gather_shared_loads(&self, bus: &Bus<'_>, loads: &mut [Vec<f64>]) -> f64 {
        let shared =
            self.locals.iter().zip(&mut *loads).map(|(local, load)| local.take_shared_loads(load)).collect_vec();
        let means = self.halo.mean(bus, &shared).await;
        for (index, (local, load)) in self.locals.iter().zip(&mut *loads).enumerate() {
            local.put_shared_loads(load, &self.halo.values_of(index, &means));
            local.constrained().for_each(|dof| load[dof] = 0.0);
        }
        bus.combine(Topic::Newton, loads.iter().map(|load| max_abs(load)).fold(0.0, f64::max), f64::max).await
    }

    async fn divide(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<Ending, Agreed> {
        supervisor.enter(Phase::Solve);
        let (diagonals, loads) = threads::map(&mut self.locals, |local| (local.diagonal(), local.whole_load())).unzip();
        let ((diagonals, shared_diagonals), (loads, shared_loads)) =
            (self.summed(bus, diagonals).await, self.summed(bus, loads).await);
        let shared = shared_loads / shared_diagonals;
        let quotients = loads.iter().zip(&diagonals).enumerate().map(|(index, (loads, diagonal))| {
            let inner = loads.iter().zip(diagonal).map(|(load, diagonal)| load / diagonal);
            inner.chain(self.halo.values_of(index, &shared)).collect_vec()
        });
        let quotients = quotients.collect_vec();
        self.solves += 1;
        let adopt = |index: usize, local: &mut LocalSystem| {
            let is_finite = quotients[index].iter().all(|value| value.is_finite());
            is_finite
                .then(|| local.set_free_values(&quotients[index]))
                .ok_or_else(|| singular(local.layout().subdomain))
        };
        self.each(bus, adopt).await.map(|_| Ending::Converged)
    }
}
