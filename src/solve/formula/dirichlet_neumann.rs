//! `dirichlet-neumann`: the softer side takes the value `g`, the stiffer takes the flux that results and answers with
//! `u`, and `g ← omega u + (1 - omega) g`.
//!
//! The error shrinks by `|1 - omega (1 + s_soft / s_stiff)|`.

use super::neumann_step::NeumannStep;
use super::{Face, Vector};

pub fn new(face: &Face, omega: Option<f64>) -> NeumannStep {
    let stiffer = if face.weight(0) > face.weight(1) { &[0] } else { &[1] };
    NeumannStep::new(face, stiffer, |_| Vector::ones(face.size()), omega)
}
