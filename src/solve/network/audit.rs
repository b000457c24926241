//! The true residual of an iterate, and the error that it implies. No formula has a say in it.

use ndarray::Array1;

use crate::bus::Bus;
use crate::linalg::Symmetry;
use crate::protocol::{Ending, Progress, Topic, Verdict};
use crate::solve::iterate;
use crate::solve::problem::{Iterate, Problem};

/// The Krylov iteration that gauges a general system ends after this many steps, or this fall of its energy.
const GAUGING_STEPS: usize = 30;
const GAUGING_FALL: f64 = 1e-6;

/// Returns the residual at `values`, and this rank's report on it.
pub async fn audit(problem: &mut impl Problem, values: &Array1<f64>) -> (Array1<f64>, Progress) {
    let (residual, evidence) = problem.residual(values).await;
    let correction = problem.precondition(&residual).await;
    // The corrected values show the size of the solution before anything is solved.
    let now = Iterate { values: values + &correction, residual, correction };
    let progress = problem.progress(&now, Some(evidence));
    (now.residual, progress)
}

/// Measures by how much the preconditioned residual may understate the error in a system that is not definite. A few
/// Krylov steps from the iterate update the problem's amplification; their result is thrown away.
pub async fn gauge(bus: &Bus<'_>, problem: &mut impl Problem, values: &Array1<f64>) {
    if problem.symmetry() == Symmetry::Definite {
        return;
    }
    let mut energies = Vec::new();
    let mut judge = |reports: Vec<Progress>| {
        let energy = reports.iter().map(|report| report.energy).sum();
        energies.push(energy);
        let goes_on = energies.len() <= GAUGING_STEPS && energy > GAUGING_FALL * energies[0];
        if goes_on { Verdict::Iterate { energy } } else { Verdict::Stop(Ending::Converged) }
    };
    let report = async |progress, _: &_| bus.reduce(Topic::Progress, progress, &mut judge).await;
    iterate(problem, Some(values.clone()), report).await;
}
