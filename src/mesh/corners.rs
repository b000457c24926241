//! What a figure's shape tells before it is meshed, in the figure's own coordinates.

use itertools::Itertools;

use super::figure::{Figure, Outline};
use super::generate::Border;
use super::point::Point;

impl Figure {
    /// The corners at which the body fills more than `degrees`.
    pub fn corners_wider_than(&self, degrees: f64) -> Vec<Point> {
        let Ok(border) = Border::new(self) else { return Vec::new() };
        let wide = (0..border.curves.len()).filter(|&curve| border.angle_at(curve) > degrees);
        wide.map(|curve| border.curves[curve].path.at(0.0)).collect()
    }

    /// Whether the body covers a point, which must lie within the figure's bounds.
    pub fn covers(&self, at: Point) -> bool {
        let Self::Plane { outline, holes } = self else { return true };
        outline.encloses(at) && !holes.iter().any(|hole| hole.encloses(at))
    }
}

impl Outline {
    pub(super) fn encloses(&self, [x, y, _]: Point) -> bool {
        match self {
            Self::Rectangle { low, high } => (low[0]..=high[0]).contains(&x) && (low[1]..=high[1]).contains(&y),
            Self::Disk { centre, radius } => (x - centre[0]).hypot(y - centre[1]) <= *radius,
            Self::Polygon(corners) => {
                let crosses = |(a, b): &(&[f64; 2], &[f64; 2])| {
                    (a[1] > y) != (b[1] > y) && x < a[0] + (b[0] - a[0]) * (y - a[1]) / (b[1] - a[1])
                };
                corners.iter().circular_tuple_windows().filter(crosses).count() % 2 == 1
            }
        }
    }
}
