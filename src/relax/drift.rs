//! The rigid motion of a piece that nothing holds.
//!
//! The pieces of a slender body move far more than they deform, and round-off in the stiffness times that motion would
//! drown the true forces. So it is taken out of the values, and the forces are made to balance.

use itertools::Itertools;

use super::halo::Halo;
use super::means::rigid_modes;
use super::motion::Motion;
use crate::linalg::{axpy, dot};
use crate::solver::{Solver, Stiffness};

/// A mode is free if its energy is below this part of what the diagonal alone gives it, which is round-off.
const FREE: f64 = 1e-13;
/// A mode is left out if less than this part of its square is new.
const INDEPENDENT: f64 = 1e-20;

/// Orthonormal rigid modes, or none if anything resists one of them.
pub struct Drift(Vec<Vec<f64>>);

impl Drift {
    pub fn new(halo: &Halo, piece: usize, motion: Motion, stiffness: &Stiffness) -> Self {
        let mut drift = Self(Vec::new());
        if stiffness.positions.is_empty() {
            return drift;
        }
        let mut forces = vec![0.0; stiffness.positions.len()];
        for mut mode in rigid_modes(motion, &halo.shared_by(piece), stiffness.positions) {
            let square = dot(&mode, &mode);
            // The second pass removes what cancellation left in the first.
            (0..2).for_each(|_| drift.remove(&mut mode));
            let remainder = dot(&mode, &mode);
            if remainder <= INDEPENDENT * square {
                continue;
            }
            stiffness.matrix.apply(&mode, &mut forces);
            let diagonal: f64 = mode.iter().enumerate().map(|(i, x)| stiffness.matrix.diagonal(i) * x * x).sum();
            if dot(&mode, &forces).abs() > FREE * diagonal {
                return Self(Vec::new());
            }
            drift.0.push(mode.iter().map(|x| x / remainder.sqrt()).collect_vec());
        }
        drift
    }

    fn remove(&self, vector: &mut [f64]) {
        self.0.iter().for_each(|mode| axpy(vector, -dot(mode, vector), mode));
    }

    pub fn respond(&self, solver: &dyn Solver, mut values: Vec<f64>) -> Vec<f64> {
        let mut fluxes = vec![0.0; values.len()];
        self.remove(&mut values);
        solver.respond(&values, &mut fluxes);
        self.remove(&mut fluxes);
        fluxes
    }
}
