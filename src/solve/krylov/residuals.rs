//! Generalised conjugate residuals, for systems that are not definite. Each iterate is at hand with its residual, for the
//! executive to judge.

use itertools::Itertools;

use super::basis::{Basis, Direction};
use crate::solve::problem::{InnerProduct, Iterate, Problem};

/// How many directions the iteration may keep.
const DEPTH: usize = 120;
/// A step that leaves more than this part of the squared norm that it minimises has all but stagnated.
const STAGNANT: f64 = 0.9;

/// With a linear preconditioner, the iterates are those of GMRES on the left-preconditioned system, and a direction's gauge
/// is its preconditioned fluxes. With any other they are those of flexible GMRES, and the gauge is `yielding`.
pub struct ConjugateResiduals {
    basis: Basis,
    /// For each direction, the length of its values over that of its preconditioned fluxes.
    amplifications: Vec<f64>,
    is_stagnant: bool,
}

impl ConjugateResiduals {
    pub fn new(problem: &impl Problem) -> Self {
        let basis = match problem.has_linear_preconditioner() {
            true => Basis::new(|direction| &direction.gauge),
            false => Basis::new(|direction| &direction.fluxes),
        };
        Self { basis, amplifications: Vec::new(), is_stagnant: false }
    }

    pub async fn step(&mut self, problem: &mut impl Problem, now: &mut Iterate) -> bool {
        let is_linear = problem.has_linear_preconditioner();
        // A residual that has hardly changed adds nothing new, but the last fluxes extend the same Krylov space.
        let values = match self.basis.directions.last().filter(|_| self.is_stagnant) {
            Some(last) if is_linear => last.gauge.clone(),
            Some(last) => problem.precondition(&last.fluxes).await,
            None => now.correction.clone(),
        };
        let fluxes = problem.apply(&values).await;
        let gauge = if is_linear { problem.precondition(&fluxes).await } else { problem.yielding(fluxes.clone()) };
        if self.amplifications.len() == DEPTH {
            self.forget_half();
        }
        self.basis.extend(problem, Direction { values, fluxes, gauge }).await;
        let Some(new) = self.basis.directions.get(self.amplifications.len()) else { return false };

        let yielded = (!is_linear).then(|| problem.yielding(now.residual.clone()));
        let [gauged, measured] = yielded.as_ref().map_or([&now.correction; 2], |yielded| [yielded, &now.residual]);
        let sums = problem.products([(&new.gauge, measured), (&new.values, &new.values), (gauged, measured)]).await;
        let (length, mut amplification, square) = (sums[0], sums[1].sqrt(), sums[2]);
        now.values.scaled_add(length, &new.values);
        now.residual.scaled_add(-length, &new.fluxes);
        self.is_stagnant = square - length * length > STAGNANT * square;
        if is_linear {
            now.correction.scaled_add(-length, &new.gauge);
        } else {
            let correction = problem.precondition(&now.residual).await;
            let change = std::mem::replace(&mut now.correction, correction) - &now.correction;
            let moved = problem.products([(&change, &change)]).await[0].sqrt();
            amplification = if moved > 0.0 { amplification * length.abs() / moved } else { 0.0 };
        }
        self.amplifications.push(amplification);
        problem.note_amplification(amplification);
        true
    }

    /// Keeps the directions that the preconditioner understates most, which would take longest to find again.
    fn forget_half(&mut self) {
        let all = self.amplifications.drain(..).zip(self.basis.directions.drain(..));
        let kept = all.sorted_by(|a, b| b.0.total_cmp(&a.0)).take(DEPTH / 2);
        (self.amplifications, self.basis.directions) = kept.unzip();
    }
}
