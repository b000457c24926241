//! The chord method for the time steps of one nonlinear field: Newton's method with the Jacobian of an earlier step.
//! An iteration then costs a residual and a substitution, and no matrix is assembled or factored.

use itertools::izip;

use super::nonlinear::BlockEquations;
use crate::agent::executive::Phase;
use crate::bus::Agreed;
use crate::expr::{Expr, Ranges};
use crate::linalg::axpy;
use crate::local::{Assembly, LocalSystem};
use crate::model::{Field, Model};
use crate::physics::{LawIntegral, Reach};
use crate::protocol::Topic;
use crate::solve::Nonlinear;

/// The Jacobian is renewed within a step if the changes fall more slowly than this, and for the next step if they fall
/// more slowly than that.
const SLOWEST: [f64; 2] = [0.25, 0.03];
const MAX_ITERATIONS: usize = 8;
/// Each linear solve leaves this fraction of its increment, which the next iteration makes up for.
const FORCING: f64 = 1e-3;
/// The error is taken to be this many times what the rate of convergence suggests.
const SAFETY: f64 = 10.0;
const LONGEST_PAUSE: usize = 64;

/// How the method has fared on a field. It is the same on all ranks.
#[derive(Clone, Copy, Default)]
pub struct ChordHistory {
    is_stale: bool,
    /// The steps that are still left to Newton's method after a failure, and their number after the last failure.
    pause: [usize; 2],
}

impl ChordHistory {
    /// `None` unless the field is stored everywhere and its laws are gentle. Across a kink, an old Jacobian may be so stiff
    /// that small changes hide a large error.
    pub fn new(model: &Model, field: Field) -> Option<Self> {
        let is_abrupt = |law: &Expr| {
            LawIntegral::new(law).is_some_and(|it| it.is_abrupt)
                || (law.switches_with_solution() && law.enclose(&Ranges::UNKNOWN).0.low <= 0.0)
        };
        let is_stored = model.time.is_some() && model.equations(field).all(|equation| equation.capacity.is_some());
        let is_plain = is_stored && !model.has_formulas() && model.substeps() == 1;
        (is_plain && !model.expressions_of(field).any(|(law, _)| is_abrupt(law))).then(Self::default)
    }
}

impl BlockEquations<'_, '_, '_> {
    /// Tells whether the method has solved the step. If not, the values are of no use.
    pub(super) async fn try_chords(&mut self) -> Result<bool, Agreed> {
        let Some(history) = &mut self.members.system_mut(0).chords else { return Ok(false) };
        let ChordHistory { is_stale, pause: [left, last] } = *history;
        if left > 0 {
            history.pause[0] -= 1;
            return Ok(false);
        }
        let lacks_matrix = !self.members.system(0).locals.iter().all(|local| local.has_matrix_for(self.time_level));
        let renews = is_stale || self.bus.combine(Topic::Newton, lacks_matrix, |a, b| a || b).await;
        let mut outcome = self.iterate_chords(renews).await;
        if !renews && matches!(outcome, Ok(None)) {
            outcome = self.iterate_chords(true).await;
        }
        let rate = match outcome {
            Err(fault) if self.supervisor.observer.has_interrupted => return Err(fault),
            outcome => outcome.ok().flatten(),
        };
        let pause = if rate.is_some() { [0, last / 2] } else { [(2 * last).clamp(1, LONGEST_PAUSE); 2] };
        self.members.system_mut(0).chords =
            Some(ChordHistory { is_stale: rate.is_none_or(|it| it > SLOWEST[1]), pause });
        Ok(rate.is_some())
    }

    /// Returns the last rate of convergence, or `None` with the last good iterate if that rate is too slow.
    async fn iterate_chords(&mut self, renews: bool) -> Result<Option<f64>, Agreed> {
        let (bus, time_level, tolerance) = (self.bus, self.time_level, self.supervisor.model.solve.tolerance);
        self.members.system_mut(0).each(bus, |_, local| local.apply_dirichlet(time_level)).await?;
        if renews {
            let assembly = Assembly { time_level, damping: Some(0.0), ..Assembly::default() };
            self.members.system_mut(0).assemble(bus, self.supervisor, assembly).await?;
        }
        let mut last = f64::NAN;
        for _ in 0..MAX_ITERATIONS {
            self.supervisor.enter(Phase::Assembly);
            let (start, system) = (self.values(), self.members.system_mut(0));
            let residual =
                |_, local: &mut LocalSystem| local.weak_residual(time_level, &local.values, Reach::Whole, None);
            let loads = system.each(bus, residual).await?;
            let increments = system.solve_increment(bus, self.supervisor, time_level, loads, FORCING).await?;
            izip!(&mut system.locals, &increments).for_each(|(local, more)| axpy(&mut local.values, 1.0, more));
            let change = self.note_step(&start).await;
            let rate = change / last;
            if change <= tolerance || (rate < SLOWEST[0] && SAFETY * rate.max(FORCING) * change <= tolerance) {
                return Ok(Some(if change <= tolerance { 0.0 } else { rate }));
            }
            if rate >= SLOWEST[0] {
                self.set_values(&start);
                break;
            }
            last = change;
        }
        Ok(None)
    }
}
