//! `balancing` as the formula of one face, for models that do not leave the whole iteration to it. It is `average` with
//! deluxe weights: each side counts, mode by mode, as much as it is stiff.

use super::Face;
use super::neumann_step::NeumannStep;

pub fn new(face: &Face, omega: Option<f64>) -> NeumannStep {
    NeumannStep::new(face, &[0, 1], |side| face.shares[side].clone(), omega)
}
