//! A linear system spread over the ranks, with its preconditioner, as the Krylov iterations see it.

use ndarray::Array1;

use super::pace::Remedy;
use crate::bus::Bus;
use crate::linalg::Symmetry;
use crate::protocol::{Evidence, Progress, Topic};

/// An unknown that several ranks share has the same bits in the vectors of each.
pub trait Problem {
    fn bus(&self) -> &Bus<'_>;

    fn symmetry(&self) -> Symmetry;

    /// How many products with the matrix have been made.
    fn solves(&self) -> usize;

    /// This rank's part of the dot product over the whole model.
    fn partial_dot(&self, a: &Array1<f64>, b: &Array1<f64>) -> f64;

    async fn load(&self) -> Array1<f64>;

    /// For a scalar definite system, the constant that comes nearest to the solution, so that the zero of the user's
    /// scale costs no iterations. Otherwise zero.
    async fn best_level(&self) -> Array1<f64>;

    /// The system's matrix times `values`.
    async fn apply(&mut self, values: &Array1<f64>) -> Array1<f64>;

    /// The load less the product of the matrix with `values`.
    async fn residual(&mut self, values: &Array1<f64>) -> (Array1<f64>, Evidence);

    /// The preconditioned residual: the change of the values that would about cancel `residual`.
    async fn precondition(&self, residual: &Array1<f64>) -> Array1<f64>;

    /// Whether `precondition` is linear to double precision.
    fn has_linear_preconditioner(&self) -> bool {
        true
    }

    /// Divides fluxes by the stiffness where they act, so that good and poor conductors count alike.
    fn yielding(&self, fluxes: Array1<f64>) -> Array1<f64>;

    /// Notes that an error has been this many times its preconditioned residual.
    fn note_amplification(&mut self, ratio: f64);

    /// Tries to strengthen the preconditioner, and tells whether it has changed.
    async fn strengthen(&mut self, remedy: Remedy) -> bool;

    fn progress(&self, now: &Iterate, evidence: Option<Evidence>) -> Progress;

    /// This rank's part of `Progress::energy`.
    fn partial_energy(&self, now: &Iterate) -> f64 {
        let gauge = if self.symmetry() == Symmetry::Definite { &now.residual } else { &now.correction };
        self.partial_dot(gauge, &now.correction)
    }
}

pub trait InnerProduct {
    /// Several dot products over the whole model, for the price of one global sum.
    async fn products<'v>(&self, pairs: impl IntoIterator<Item = (&'v Array1<f64>, &'v Array1<f64>)>) -> Vec<f64>;
}

impl<P: Problem> InnerProduct for P {
    async fn products<'v>(&self, pairs: impl IntoIterator<Item = (&'v Array1<f64>, &'v Array1<f64>)>) -> Vec<f64> {
        let terms: Array1<f64> = pairs.into_iter().map(|(a, b)| self.partial_dot(a, b)).collect();
        self.bus().combine(Topic::Sum, terms, |sum, term| sum + term).await.to_vec()
    }
}

pub struct Iterate {
    pub values: Array1<f64>,
    pub residual: Array1<f64>,
    pub correction: Array1<f64>,
}
