//! Rigid motions, which place the parts of an assembly.

use itertools::izip;

use crate::mesh::{Point, point};

/// A rigid motion: the images of the three axes, and that of the origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Motion {
    pub axes: [Point; 3],
    pub origin: Point,
}

impl Motion {
    pub const NONE: Self = Self { axes: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], origin: [0.0; 3] };

    /// The motion that takes z to the direction `up`, and x as near to `ahead` as that allows.
    pub fn frame(origin: Point, up: Point, ahead: Point) -> Self {
        let z = point::unit(up);
        let y = point::unit(point::cross(z, ahead));
        Self { axes: [point::cross(y, z), y, z], origin }
    }

    pub fn apply(&self, at: Point) -> Point {
        point::add(self.turned(at), self.origin)
    }

    fn turned(&self, vector: Point) -> Point {
        izip!(self.axes, vector).map(|(axis, part)| point::scale(axis, part)).fold([0.0; 3], point::add)
    }

    pub fn inverse(&self) -> Self {
        let turn = Self { axes: [0, 1, 2].map(|i| self.axes.map(|axis| axis[i])), origin: [0.0; 3] };
        Self { origin: point::scale(turn.turned(self.origin), -1.0), ..turn }
    }

    /// This motion after `first`.
    pub fn after(&self, first: &Self) -> Self {
        Self { axes: first.axes.map(|axis| self.turned(axis)), origin: self.apply(first.origin) }
    }
}
