//! Repeated solves with one matrix, each started from the best combination of the solutions before it.

use std::collections::VecDeque;

use ndarray::Array1;

use super::basis::{Basis, Direction};
use super::{Relaxed, iterate};
use crate::linalg::{Symmetry, axpy, dot};
use crate::protocol::{Progress, Verdict};
use crate::solve::problem::{InnerProduct, Problem};

/// When the basis has grown to `CAPACITY` directions, it shrinks to the span of the last `KEPT` solutions.
const CAPACITY: usize = 20;
const KEPT: usize = 10;

/// The span of earlier solutions. It is valid for as long as the matrix stays the same.
pub struct Recycler {
    /// The basis is orthonormal in energy if the system is definite, else in the fluxes, weighed by the compliance
    /// where they act.
    basis: Basis,
    /// The coordinates of the latest solutions, newest first. Each list is as long as the basis was at that solve.
    recent: VecDeque<Vec<f64>>,
}

impl Default for Recycler {
    fn default() -> Self {
        Self { basis: Basis::new(|direction| &direction.fluxes), recent: VecDeque::new() }
    }
}

impl Recycler {
    /// Like `iterate`, but `first_start` counts only until there is a solution to start from.
    pub async fn iterate(
        &mut self,
        problem: &mut impl Problem,
        first_start: Option<Array1<f64>>,
        judge: impl AsyncFnMut(Progress, &Array1<f64>) -> Verdict,
    ) -> Relaxed {
        let (load, solves_before) = (problem.load().await, problem.solves());
        let known = &self.basis.directions;
        let mut coordinates = problem.products(known.iter().map(|direction| (&direction.gauge, &load))).await;
        let mut mix = Array1::zeros(load.len());
        known.iter().zip(&coordinates).for_each(|(direction, &part)| mix.scaled_add(part, &direction.values));
        let is_first = known.is_empty();
        let start = if is_first { first_start } else { Some(mix.clone()) };
        let relaxed = iterate(problem, start, judge).await;

        // A single product with the matrix means that the start was good enough, so there is no new direction.
        if is_first || problem.solves() > solves_before + 1 {
            // The matrix times the change alone keeps digits that the difference of two products would lose.
            let values = &relaxed.values - &mix;
            let fluxes = problem.apply(&values).await;
            let gauge = match problem.symmetry() {
                Symmetry::Definite => values.clone(),
                Symmetry::General => problem.yielding(fluxes.clone()),
            };
            let change = self.basis.extend(problem, Direction { values, fluxes, gauge }).await;
            coordinates.resize(change.len(), 0.0);
            axpy(&mut coordinates, 1.0, &change);
            self.recent.push_front(coordinates);
            self.recent.truncate(KEPT);
        }
        if self.basis.directions.len() == CAPACITY {
            self.shrink(load.len());
        }
        relaxed
    }

    /// Shrinks the basis to the span of the recent solutions, by Gram-Schmidt on their coordinates. That needs no other
    /// rank, because the basis is orthonormal.
    fn shrink(&mut self, size: usize) {
        let mut axes: Vec<Vec<f64>> = Vec::new();
        for coordinates in &self.recent {
            let mut axis = coordinates.clone();
            axis.resize(CAPACITY, 0.0);
            for earlier in axes.iter().chain(&axes) {
                let part = dot(earlier, &axis);
                axpy(&mut axis, -part, earlier);
            }
            let length = dot(&axis, &axis).sqrt();
            if length > 10.0 * f64::EPSILON * dot(coordinates, coordinates).sqrt() {
                axes.push(axis.into_iter().map(|part| part / length).collect());
            }
        }
        for coordinates in &mut self.recent {
            *coordinates = axes.iter().map(|axis| dot(coordinates, axis)).collect();
        }
        let mix = |axis: &Vec<f64>| {
            let mut mixed = Direction::zero(size);
            axis.iter().zip(&self.basis.directions).for_each(|(&part, direction)| mixed.add(part, direction));
            mixed
        };
        self.basis.directions = axes.iter().map(mix).collect();
    }
}
