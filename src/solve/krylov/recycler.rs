//! Repeated solves, each started from the best combination of the solutions before it.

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

/// What outlasts a change of the matrix, as when a time step changes its length.
pub struct Span {
    pub vectors: Vec<Array1<f64>>,
    /// As in `Recycler`, but in terms of `vectors`.
    recent: VecDeque<Vec<f64>>,
}

/// A direction under the problem's present matrix.
async fn direction(problem: &mut impl Problem, values: Array1<f64>) -> Direction {
    let fluxes = problem.apply(&values).await;
    let gauge = match problem.symmetry() {
        Symmetry::Definite => values.clone(),
        Symmetry::General => problem.yielding(fluxes.clone()),
    };
    Direction { values, fluxes, gauge }
}

impl Recycler {
    pub fn is_empty(&self) -> bool {
        self.basis.directions.is_empty()
    }

    pub fn into_span(mut self) -> Span {
        if let Some(surplus) = self.basis.directions.get(KEPT) {
            self.shrink(surplus.values.len());
        }
        Span { vectors: self.basis.directions.into_iter().map(|it| it.values).collect(), recent: self.recent }
    }

    /// Starts from the solutions of another matrix.
    pub async fn spanning(problem: &mut impl Problem, Span { vectors, recent }: Span) -> Self {
        let (mut basis, mut images) = (Self::default().basis, Vec::new());
        for values in vectors {
            let direction = direction(problem, values).await;
            images.push(basis.extend(problem, direction).await);
        }
        let in_new_basis = |old: Vec<f64>| {
            let mut new = vec![0.0; basis.directions.len()];
            old.iter().zip(&images).for_each(|(&part, image)| axpy(&mut new[..image.len()], part, image));
            new
        };
        Self { recent: recent.into_iter().map(in_new_basis).collect(), basis }
    }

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
            let direction = direction(problem, &relaxed.values - &mix).await;
            let change = self.basis.extend(problem, direction).await;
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
