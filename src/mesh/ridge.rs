//! Named curves of a solid, and named points. They are kept as geometry, so that they outlast every refinement.

use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};
use serde::{Deserialize, Serialize};

use super::{Bounds, Point, point};

/// The edges or points of one physical group, in model coordinates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ridge {
    pub name: String,
    /// The ends and the middle of each edge. A point has the same for all three.
    pub edges: Vec<[Point; 3]>,
}

impl Ridge {
    /// A test for the points that lie on the ridge, up to `tolerance`.
    pub fn covers(&self, tolerance: f64) -> impl Fn(Point) -> bool {
        let boxed = |edge: &[Point; 3]| {
            let Bounds { low, high } = Bounds::of(*edge).grown(tolerance + point::norm(bulge(edge)));
            GeomWithData::new(Rectangle::from_corners(low, high), *edge)
        };
        let tree = RTree::bulk_load(self.edges.iter().map(boxed).collect());
        move |x| tree.locate_all_at_point(x).any(|found| distance(&found.data, x) <= tolerance)
    }
}

fn bulge(&[from, to, middle]: &[Point; 3]) -> Point {
    point::sub(middle, point::mean([from, to]))
}

/// The distance from a parabola, for a point that is near it.
fn distance(edge: &[Point; 3], x: Point) -> f64 {
    let (chord, bulge) = (point::sub(edge[1], edge[0]), bulge(edge));
    let miss = |t: f64| {
        point::sub(x, point::add(point::between(edge[0], edge[1], t), point::scale(bulge, 4.0 * t * (1.0 - t))))
    };
    let nearer = |t: f64, _| {
        let tangent = point::add(chord, point::scale(bulge, 4.0 - 8.0 * t));
        (t + point::dot(miss(t), tangent) / point::dot(tangent, tangent).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
    };
    point::norm(miss((0..6).fold(0.5, nearer)))
}
