//! A piece's equations with a condition on each face, in the modes of its ports.

use std::ops::Range;

use ndarray::{Axis, s};

use crate::solve::formula::Vector;
use crate::solve::small::{Matrix, inverse, is_finite, pick};

/// The inverse of a piece's matrix on some ranges of modes, each with an impedance. The other modes are constrained to
/// zero.
pub struct Response {
    free: Vec<usize>,
    inverse: Matrix,
}

impl Response {
    /// Returns none if the piece floats under these conditions.
    pub fn new(matrix: &Matrix, impedances: &[(Range<usize>, Matrix)]) -> Option<Self> {
        let free: Vec<usize> = impedances.iter().flat_map(|(range, _)| range.clone()).collect();
        let (mut loaded, mut start) = (pick(matrix, &free, &free), 0);
        for (range, impedance) in impedances {
            let own = start..start + range.len();
            start = own.end;
            loaded.slice_mut(s![own.clone(), own]).scaled_add(1.0, impedance);
        }
        Some(Self { free, inverse: inverse(&loaded) }).filter(|response| is_finite(&response.inverse))
    }

    /// The values of all modes under these loads on the free ones.
    pub fn solve(&self, loads: &Vector) -> Vector {
        let (free, mut values) = (self.inverse.dot(&loads.select(Axis(0), &self.free)), Vector::zeros(loads.len()));
        self.free.iter().zip(free).for_each(|(&mode, value)| values[mode] = value);
        values
    }
}
