//! `average`: both sides take the value `g`, then both take the weighted mean of their fluxes, and `g` moves by `omega`
//! towards the weighted mean of their values. A side's weight `w` is its part of the stiffness.
//!
//! Between sides of stiffness `s₀` and `s₁`, the error shrinks by `|1 - omega (s₀ + s₁) (w₀² / s₀ + w₁² / s₁)|`.

use super::neumann_step::NeumannStep;
use super::{Face, Vector};

pub fn new(face: &Face, omega: Option<f64>) -> NeumannStep {
    NeumannStep::new(face, &[0, 1], |side| Vector::from_elem(face.size(), face.weight(side)), omega)
}
