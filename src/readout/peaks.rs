//! Finds the extremes that lie between the nodes of a cell or a facet.

use arrayvec::ArrayVec;

use crate::mesh::{Order, Point, Shape, point};

/// How many of the most promising cells of a piece are searched.
const CANDIDATES: usize = 8;
/// The search in a cell ends with steps of this length, in reference coordinates.
const SHORTEST_STEP: f64 = 2e-4;
/// A gain below this fraction of the value is round-off, or the error of the iteration.
const LEAST_GAIN: f64 = 1e-7;

#[derive(Clone, Copy)]
struct Candidate {
    /// No value in the cell is likely to exceed this.
    bound: f64,
    index: usize,
    shape: Shape,
    start: Point,
}

/// The cells in which a function may exceed all its values at second-order nodes.
pub struct Peaks {
    /// 1 for a maximum, and -1 for a minimum.
    sign: f64,
    /// The share of a cell's spread by which terms above second order may add to its values.
    allowance: f64,
    best: f64,
    /// The best of the offered values. Those of a third-order element lie between its nodes.
    offered: Option<(usize, Point, f64)>,
    candidates: ArrayVec<Candidate, { CANDIDATES + 1 }>,
}

impl Peaks {
    /// `known` is a value that the function has somewhere.
    pub fn new(sign: f64, order: Order, known: f64) -> Self {
        let allowance = if order > Order::Second { 0.1 } else { 0.0 };
        Self { sign, allowance, best: (sign * known).max(f64::MIN), offered: None, candidates: ArrayVec::new() }
    }

    fn threshold(&self) -> f64 {
        self.best + LEAST_GAIN * self.best.abs()
    }

    /// Takes the function's `values` at the second-order nodes of a cell. `is_smooth` is asked only of a cell with promise.
    #[inline]
    pub fn offer(&mut self, index: usize, shape: Shape, values: &[f64], is_smooth: impl FnOnce() -> bool) {
        // A quadratic lies within the hull of its Bernstein coefficients.
        let control = |(ends, middle): (&&[usize], &f64)| {
            self.sign * (2.0 * middle - ends.iter().map(|&end| values[end]).sum::<f64>() / ends.len() as f64)
        };
        let bound =
            shape.middle_nodes().iter().zip(&values[shape.corner_count()..]).map(control).fold(f64::MIN, f64::max);
        if bound <= self.threshold() && self.allowance == 0.0 {
            return;
        }
        let signed = || values.iter().map(|value| self.sign * value);
        let (node, highest) =
            signed().enumerate().fold((0, f64::MIN), |best, it| if it.1 > best.1 { it } else { best });
        let bound = bound.max(highest) + self.allowance * (highest - signed().fold(f64::MAX, f64::min));
        if bound <= self.threshold() || !is_smooth() {
            return;
        }
        if highest > self.best {
            (self.best, self.offered) = (highest, Some((index, shape.nodes()[node], self.sign * highest)));
        }
        if bound > self.threshold() {
            let place = self.candidates.partition_point(|known| known.bound >= bound);
            self.candidates.insert(place, Candidate { bound, index, shape, start: shape.nodes()[node] });
            self.candidates.truncate(CANDIDATES);
        }
    }

    /// The cell, the place and the value of the extreme, if it exceeds the `known` value.
    pub fn find(mut self, known: f64, function: impl Fn(usize, Point) -> f64) -> Option<(usize, Point, f64)> {
        let mut found = self.offered.filter(|offered| self.sign * (offered.2 - known) > LEAST_GAIN * known.abs());
        self.best = self.best.max(self.sign * known);
        for Candidate { bound, index, shape, start } in self.candidates.take() {
            if bound > self.threshold() {
                let (xi, value) = climb(shape, start, |xi| self.sign * function(index, xi));
                if value > self.threshold() {
                    (self.best, found) = (value, Some((index, xi, self.sign * value)));
                }
            }
        }
        found
    }
}

/// A compass search for a maximum, along the directions of the reference cell's edges.
fn climb(shape: Shape, start: Point, function: impl Fn(Point) -> f64) -> (Point, f64) {
    let edges = shape.middle_nodes().iter().filter(|ends| ends.len() == 2);
    let directions = edges.map(|ends| point::sub(shape.nodes()[ends[1]], shape.nodes()[ends[0]]));
    let (mut best, mut step) = ((start, function(start)), 0.25);
    while step > SHORTEST_STEP {
        let before = best.1;
        for (direction, step) in itertools::iproduct!(directions.clone(), [step, -step]) {
            let xi = point::add(best.0, point::scale(direction, step));
            // Steps are powers of two, so a point on the cell's side is exactly there.
            if shape.clamp(xi) == xi
                && let value = function(xi)
                && value > best.1
            {
                best = (xi, value);
            }
        }
        step *= if best.1 > before { 1.0 } else { 0.5 };
    }
    best
}
