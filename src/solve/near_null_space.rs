//! The near-null space: the motions that cost a piece little or no energy, which only the coarse problem can carry
//! across the model.

use crate::mesh::Point;
use crate::mesh::point::cross;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NearNullSpace {
    /// The constant of a scalar field.
    Level,
    Plane,
    /// Only the axial translation is rigid, but a slender ring widens and rolls almost as freely.
    Axisymmetric,
    Solid,
}

impl NearNullSpace {
    pub(super) fn components(self) -> usize {
        match self {
            Self::Level => 1,
            Self::Plane | Self::Axisymmetric => 2,
            Self::Solid => 3,
        }
    }

    /// The axes of the rigid rotations.
    pub(super) fn axes(self) -> std::ops::Range<usize> {
        match self {
            Self::Level => 0..0,
            Self::Plane | Self::Axisymmetric => 2..3,
            Self::Solid => 0..3,
        }
    }
}

/// The displacement at the end of `arm` when it turns about a coordinate axis.
pub fn turn(axis: usize, arm: Point) -> Point {
    cross(std::array::from_fn(|i| f64::from(i == axis)), arm)
}
