//! `geometric`: both sides take the value `g`, and `g ← g - omega r`, with `r` for each unit of area.
//!
//! The error shrinks by `|1 - omega (s₀ + s₁)|`.

use ndarray::Array2;

use super::{Face, Formula, Round, Vector, best_step, both, extremes};
use crate::solve::small::{eigenvalues, inverse};

pub struct Geometric {
    /// The matrix that turns the residual into the change of the value.
    step: Array2<f64>,
}

impl Geometric {
    /// The default `omega` follows the conductivities and the spacing from node to node, and the sides' widths through
    /// the softest mode.
    pub fn new(face: &Face, omega: Option<f64>) -> Self {
        let yielding = inverse(if omega.is_some() { &face.mass } else { &face.diagonal });
        let omega = omega.unwrap_or_else(|| best_step(extremes(&eigenvalues(&yielding))));
        Self { step: yielding * omega }
    }
}

impl Formula for Geometric {
    fn relax(&mut self, round: &Round) -> [Vector; 2] {
        both(&round.data[0] - self.step.dot(&round.residual()))
    }
}
