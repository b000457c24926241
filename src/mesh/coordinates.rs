//! What the coordinates of a mesh stand for.

use serde::{Deserialize, Serialize};

use super::map::Frame;
use super::quadrature::QuadraturePoint;
use super::{CellMap, Point};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coordinates {
    pub dim: usize,
    /// Whether the plane is revolved about the line `x = 0`.
    pub is_axisymmetric: bool,
}

impl Coordinates {
    /// The circumference that a point of an axisymmetric mesh stands for; otherwise one.
    #[inline(always)]
    pub fn circumference(self, x: Point) -> f64 {
        if self.is_axisymmetric { std::f64::consts::TAU * x[0] } else { 1.0 }
    }

    /// The volume that a quadrature point stands for.
    #[inline(always)]
    pub fn weight(self, map: &CellMap, at: &QuadraturePoint, frame: &Frame) -> f64 {
        at.weight * frame.measure * if self.is_axisymmetric { self.circumference(map.position(at)) } else { 1.0 }
    }
}
