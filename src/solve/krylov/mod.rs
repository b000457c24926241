//! Krylov iterations. After every step the ranks report, and the executive says what follows.

mod basis;
mod recycler;
mod ritz;

pub use recycler::Recycler;

use itertools::Itertools;
use ndarray::Array1;

use super::pace::Pace;
use super::problem::{InnerProduct, Iterate, Problem};
use crate::linalg::Symmetry;
use crate::protocol::{Ending, Progress, Verdict};
pub(super) use basis::{Basis, Direction};
use ritz::Ritz;

/// How many directions the iteration for general systems may keep.
const DEPTH: usize = 120;
/// A step that leaves more than this part of the preconditioned residual's squared norm has all but stagnated.
const STAGNANT: f64 = 0.9;

pub struct Relaxed {
    pub values: Array1<f64>,
    pub ending: Ending,
}

/// Solves `problem` from `start`, which all ranks give or none. `judge` takes each round's report and values to the
/// executive.
pub async fn iterate(
    problem: &mut impl Problem,
    start: Option<Array1<f64>>,
    mut judge: impl AsyncFnMut(Progress, &Array1<f64>) -> Verdict,
) -> Relaxed {
    let mut values = match start {
        Some(values) => values,
        None => problem.best_level().await,
    };
    let mut pace = Pace::default();
    loop {
        let (residual, evidence) = problem.residual(&values).await;
        let mut evidence = Some(evidence);
        let mut now = Iterate { values, correction: problem.precondition(&residual).await, residual };
        let (mut gradients, mut residuals) = (ConjugateGradients::default(), ConjugateResiduals::new());
        loop {
            let progress = problem.progress(&now, evidence.take());
            let energy = match judge(progress, &now.values).await {
                Verdict::Iterate { energy } => energy,
                Verdict::Confirm => break,
                Verdict::Stop(ending) => return Relaxed { values: now.values, ending },
            };
            let has_stepped = match problem.symmetry() {
                Symmetry::Definite => gradients.step(problem, &mut now, energy).await,
                Symmetry::General => residuals.step(problem, &mut now).await,
            };
            if !has_stepped {
                break;
            }
            if let Some(remedy) = pace.note(energy)
                && problem.strengthen(remedy).await
            {
                (gradients, residuals) = (ConjugateGradients::default(), ConjugateResiduals::new());
                now.correction = problem.precondition(&now.residual).await;
            }
        }
        values = now.values;
    }
}

#[derive(Default)]
struct ConjugateGradients {
    /// The last search direction, and the energy (`Progress::energy`) before its step.
    last: Option<(Array1<f64>, f64)>,
    ritz: Ritz,
}

impl ConjugateGradients {
    async fn step(&mut self, problem: &mut impl Problem, now: &mut Iterate, energy: f64) -> bool {
        let (direction, share) = match self.last.take() {
            Some((mut direction, last_energy)) => {
                let share = energy / last_energy;
                direction.zip_mut_with(&now.correction, |along, correction| *along = share * *along + correction);
                (direction, share)
            }
            None => (now.correction.clone(), 0.0),
        };
        let response = problem.apply(&direction).await;
        let curvature = problem.bus().sum(problem.partial_dot(&direction, &response)).await;
        if curvature <= 0.0 {
            return false;
        }
        let length = energy / curvature;
        now.values.scaled_add(length, &direction);
        now.residual.scaled_add(-length, &response);
        now.correction = problem.precondition(&now.residual).await;
        self.ritz.note(share, length);
        problem.note_amplification(self.ritz.least().recip());
        self.last = Some((direction, energy));
        true
    }
}

/// Minimises the preconditioned residual over the directions so far. The iterates are those of GMRES on the
/// left-preconditioned system, but each is at hand with its residual, for the executive to judge.
struct ConjugateResiduals {
    /// The search directions. A direction's gauge is the preconditioner applied to its fluxes.
    basis: Basis,
    /// For each direction, the length of its values over that of its gauge.
    amplifications: Vec<f64>,
    is_stagnant: bool,
}

impl ConjugateResiduals {
    fn new() -> Self {
        Self { basis: Basis::new(|direction| &direction.gauge), amplifications: Vec::new(), is_stagnant: false }
    }

    async fn step(&mut self, problem: &mut impl Problem, now: &mut Iterate) -> bool {
        // A preconditioned residual that has hardly changed adds nothing new, but the last gauge extends the same
        // Krylov space.
        let last = self.basis.directions.last().filter(|_| self.is_stagnant);
        let values = last.map_or(&now.correction, |last| &last.gauge).clone();
        let fluxes = problem.apply(&values).await;
        let gauge = problem.precondition(&fluxes).await;
        if self.amplifications.len() == DEPTH {
            self.forget_half();
        }
        self.basis.extend(problem, Direction { values, fluxes, gauge }).await;
        let Some(new) = self.basis.directions.get(self.amplifications.len()) else { return false };

        let pairs = [(&new.gauge, &now.correction), (&new.values, &new.values), (&now.correction, &now.correction)];
        let sums = problem.products(pairs).await;
        let (length, amplification, square) = (sums[0], sums[1].sqrt(), sums[2]);
        now.values.scaled_add(length, &new.values);
        now.residual.scaled_add(-length, &new.fluxes);
        now.correction.scaled_add(-length, &new.gauge);
        self.is_stagnant = square - length * length > STAGNANT * square;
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
