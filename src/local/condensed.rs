//! Static condensation: a piece reduced to the Schur complement on its shared unknowns, as its relaxers see it.

use super::assemble::Operator;
use crate::linalg::{Dense, Dissection, FrontalFactor, Singular, axpy, dot, max_abs};
use crate::mesh::{Point, point};
use crate::physics::elasticity::rigid_motions;
use crate::solve::{Solver, Stiffness};

pub struct Condensed {
    factor: FrontalFactor,
    schur: Dense,
    leak: Option<Vec<f64>>,
    slack: Vec<f64>,
    shift: Vec<f64>,
    positions: Vec<Point>,
    /// An orthonormal basis of the rigid-body motions in the null space of the Schur complement.
    free_motions: Vec<Vec<f64>>,
    /// The load after forward substitution.
    load: Vec<f64>,
    /// The size of the solution when all shared values are zero.
    own_magnitude: f64,
    known_magnitude: f64,
}

impl Condensed {
    /// Factors the operator. A vector field has `places`: the position and the direction of each shared unknown.
    pub fn new(operator: &Operator, dissection: &Dissection, places: Option<&[[Point; 2]]>) -> Result<Self, Singular> {
        let (factor, schur) = FrontalFactor::new(&operator.matrix, dissection)?;
        let shared = |vector: &[f64]| vector[vector.len().saturating_sub(schur.size())..].to_vec();
        let leak = places.is_none().then(|| shared(&forward(&factor, operator.leak.clone())));
        let places = places.unwrap_or_default();
        let (positions, free_motions) = (places.iter().map(|place| place[0]).collect(), free_motions(&schur, places));
        let (slack, shift) = (shared(&operator.slack), shared(&operator.shift));
        Ok(Self {
            factor,
            schur,
            leak,
            slack,
            shift,
            positions,
            free_motions,
            load: Vec::new(),
            own_magnitude: 0.0,
            known_magnitude: 0.0,
        })
    }

    /// The load after forward substitution.
    pub fn forward(&self, load: Vec<f64>) -> Vec<f64> {
        forward(&self.factor, load)
    }

    /// Sets a `load` that comes from `forward`. The solution is known to reach `magnitude`; `estimates` spends a back
    /// substitution on a better estimate of its size.
    pub fn set_load(&mut self, load: Vec<f64>, magnitude: f64, estimates: bool) {
        self.load = load;
        self.known_magnitude = magnitude;
        let is_worthwhile = estimates && max_abs(&self.load) != 0.0;
        self.own_magnitude = if is_worthwhile { max_abs(&self.expand(&vec![0.0; self.schur.size()])) } else { 0.0 };
    }

    /// The values of all unknowns, by back substitution from the shared ones.
    pub fn expand(&self, shared: &[f64]) -> Vec<f64> {
        let mut solved = [&self.load[..self.load.len() - shared.len()], shared].concat();
        self.factor.backward(&mut solved);
        solved
    }
}

/// Removes from `vector` its projection on an orthonormal basis.
fn remove(basis: &[Vec<f64>], vector: &mut [f64]) {
    basis.iter().for_each(|direction| {
        let part = dot(direction, vector);
        axpy(vector, -part, direction);
    });
}

fn free_motions(schur: &Dense, places: &[[Point; 2]]) -> Vec<Vec<f64>> {
    let centre = point::mean(places.iter().map(|place| place[0]));
    let (mut basis, mut forces) = (Vec::new(), vec![0.0; places.len()]);
    for motion in (0..6).take_while(|_| !places.is_empty()) {
        let mut moved: Vec<f64> =
            places.iter().map(|&[x, along]| rigid_motions(point::sub(x, centre), along)[motion]).collect();
        let size = max_abs(&moved);
        schur.apply(&moved, &mut forces);
        remove(&basis, &mut moved);
        let is_round_off =
            forces.iter().enumerate().all(|(i, force)| force.abs() <= 1e-11 * size * schur.diagonal(i).abs());
        if is_round_off && max_abs(&moved) > 1e-3 * size {
            let length = dot(&moved, &moved).sqrt();
            basis.push(moved.into_iter().map(|value| value / length).collect());
        }
    }
    basis
}

fn forward(factor: &FrontalFactor, mut vector: Vec<f64>) -> Vec<f64> {
    if vector.iter().any(|&value| value != 0.0) {
        factor.forward(&mut vector);
    }
    vector
}

impl Solver for Condensed {
    /// Applies the Schur complement. A good conductor among poor ones has a nearly constant field, and a piece of a
    /// slender solid moves far more than it strains. Round-off in `schur` times that constant or rigid-body motion
    /// would drown the true fluxes, so it is taken out first.
    fn apply_schur(&self, values: &[f64], fluxes: &mut [f64]) {
        if let Some(leak) = &self.leak {
            return self.schur.apply_to_differences(leak, values, fluxes);
        }
        let mut strain = values.to_vec();
        remove(&self.free_motions, &mut strain);
        self.schur.apply(&strain, fluxes);
        remove(&self.free_motions, fluxes);
    }

    fn load(&self) -> &[f64] {
        &self.load[self.load.len() - self.schur.size()..]
    }

    /// By the maximum principle, the shared values change the interior by no more than their own size.
    fn magnitude(&self, largest_value: f64) -> f64 {
        (self.own_magnitude - largest_value).max(largest_value).max(self.known_magnitude)
    }

    fn stiffness(&self) -> Stiffness<'_> {
        Stiffness {
            matrix: &self.schur,
            leak: self.leak.as_deref(),
            slack: &self.slack,
            shift: &self.shift,
            positions: &self.positions,
        }
    }
}
