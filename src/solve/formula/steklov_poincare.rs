//! `steklov-poincare`: both sides take the value `g`, then solve without sources for `w` under the flux `r / 2`, and
//! `g ← g - omega (w₀ + w₁) / 2`.
//!
//! The error shrinks by `|1 - omega (s₀ + s₁)² / (4 s₀ s₁)|`.

use super::neumann_step::NeumannStep;
use super::{Face, Vector};

pub fn new(face: &Face, omega: Option<f64>) -> NeumannStep {
    NeumannStep::new(face, &[0, 1], |_| Vector::from_elem(face.size(), 0.5), omega)
}
