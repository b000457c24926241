//! How far apart two faces may be and still touch.

use crate::mesh::point::{self, Bounds, Point};

/// Faces of a body with these bounds touch others that are nearer than this: far above round-off, even that of a CAD
/// kernel, and far below the `thinnest` of the body and its neighbours.
pub fn touching_distance(bounds: Bounds, thinnest: f64) -> f64 {
    (1e-7 * bounds.diagonal()).min(1e-3 * thinnest).max(1e-14 * (point::norm(bounds.centre()) + bounds.diagonal()))
}

/// The distances that decide the contact of two bodies.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    /// Points that are nearer than this are the same.
    pub tolerance: f64,
    /// Along each axis, how far a face may lie from its place because its coordinates were rounded.
    rounding: Point,
    /// The widest `gap` that the model declares between the two.
    pub bridged: f64,
    /// Whether that gap may close, as in a contact.
    pub may_close: bool,
    /// Whether this body's normals pair the points across that gap, where neither face is more convex than the other.
    pub is_first: bool,
}

impl Reach {
    /// The reach for coordinates that are exact.
    pub fn exact(tolerance: f64) -> Self {
        Self { tolerance, rounding: [tolerance; 3], bridged: 0.0, may_close: false, is_first: true }
    }

    /// Allows for coordinates of six digits in two bodies with these bounds, unless that could skip a thin part.
    pub fn rounded(self, [one, other]: [Bounds; 2], thinnest: f64) -> Self {
        let (smaller, larger) = (one.diagonal().min(other.diagonal()), one.diagonal().max(other.diagonal()));
        let (common, most) = (one.intersection(other), (1e-4 * smaller).min(0.02 * thinnest));
        let along = |axis: usize| {
            let coordinate = common.low[axis].abs().max(common.high[axis].abs());
            // Far from the origin, six digits would not hold the shapes, so the coordinates must have more.
            let sixth_digit =
                if coordinate < 30.0 * larger { 10_f64.powf(coordinate.log10().floor() - 5.0) } else { 0.0 };
            // Two numbers that differ by a whole digit are not roundings of one.
            (0.9 * sixth_digit).max(3e-6 * smaller).min(most).max(self.tolerance)
        };
        Self { rounding: std::array::from_fn(along), ..self }
    }

    pub fn rounding_along(&self, normal: Point) -> f64 {
        point::norm(std::array::from_fn(|axis| normal[axis] * self.rounding[axis]))
    }

    pub fn most_rounding(&self) -> f64 {
        self.rounding.into_iter().fold(0.0, f64::max)
    }
}
