//! Krylov iterations. After every step the ranks report, and the executive says what follows.

mod basis;
mod recycler;
mod residuals;
mod ritz;

pub use recycler::Recycler;

use ndarray::Array1;

use super::pace::Pace;
use super::problem::{InnerProduct, Iterate, Problem};
use crate::linalg::Symmetry;
use crate::protocol::{Ending, Progress, Verdict};
pub(super) use basis::{Basis, Direction};
use residuals::ConjugateResiduals;
use ritz::Ritz;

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
        let (mut gradients, mut residuals) = (ConjugateGradients::default(), ConjugateResiduals::new(problem));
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
                (gradients, residuals) = (ConjugateGradients::default(), ConjugateResiduals::new(problem));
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
    /// The new correction times the residual before the last step. It would be zero for a linear preconditioner.
    overlap: f64,
    ritz: Ritz,
}

impl ConjugateGradients {
    async fn step(&mut self, problem: &mut impl Problem, now: &mut Iterate, energy: f64) -> bool {
        let (direction, share) = match self.last.take() {
            Some((mut direction, last_energy)) => {
                let share = (energy - self.overlap).max(0.0) / last_energy;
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
        if !problem.has_linear_preconditioner() {
            let sums = problem.products([(&now.correction, &now.residual), (&now.correction, &response)]).await;
            self.overlap = sums[0] + length * sums[1];
        }
        self.ritz.note(share, length);
        problem.note_amplification(self.ritz.least().recip());
        self.last = Some((direction, energy));
        true
    }
}
