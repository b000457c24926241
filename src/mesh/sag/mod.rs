//! Estimates how far the smooth surface that a skin stands for lies from its flat facets.

mod curve;
mod surface;

pub use curve::around_loop;

use super::point::{self, Point};
use super::{Bounds, Facet, Mesh, Order, Sag};

/// A kink below this angle is round-off: its two sides are one flat stretch.
pub(super) const FLAT: f64 = 1e-6;
/// A kink above this angle is a true edge. A heptagon, which is Gmsh's coarsest circle, is still a curve.
pub(super) const SHARP: f64 = 55.0 * std::f64::consts::PI / 180.0;
/// Kinks tell the height over the middle of an edge. Over the middle of a triangle it is up to this much greater.
const MARGIN: f64 = 4.0 / 3.0;

fn angle(a: Point, b: Point) -> f64 {
    point::norm(point::cross(a, b)).atan2(point::dot(a, b))
}

/// How much a kink says about a flat stretch of this width. One that is far wider than its neighbour is a true plane
/// that runs into a fillet.
fn trust(width: f64, neighbour: f64) -> f64 {
    (3.0 * neighbour / width).min(1.0).powi(3)
}

impl Sag {
    pub(super) fn scaled(self, factor: f64) -> Self {
        Self { convex: self.convex * factor, concave: self.concave * factor }
    }

    /// This sag, widened to take in a point of the surface that lies `height` outside the facet.
    pub(super) fn reaching(self, height: f64) -> Self {
        Self { convex: self.convex.max(height), concave: self.concave.max(-height) }
    }
}

impl Mesh {
    /// Sets every facet's sag: from the middle nodes if they follow the surface, else from the kinks between facets.
    pub(super) fn estimate_sag(&mut self) {
        let is_curved = self.skin.iter().any(|facet| self.is_curved(facet));
        let from_kinks = if is_curved {
            vec![Sag::default(); self.skin.len()]
        } else if self.dim == 2 {
            curve::of_skin(self)
        } else {
            surface::of_skin(self)
        };
        for (facet, sag) in from_kinks.into_iter().enumerate() {
            let is_plane = !is_curved && self.side(&self.skin[facet]).shape.is_simplex();
            self.skin[facet].sag =
                if is_plane { sag } else { self.heights(&self.skin[facet]).fold(sag, Sag::reaching) };
        }
    }

    /// Whether a middle node lies off the flat facet.
    pub(super) fn is_curved(&self, facet: &Facet) -> bool {
        if self.order == Order::First {
            return false;
        }
        let shape = self.side(facet).shape;
        let points: arrayvec::ArrayVec<Point, 9> = self.facet_points(facet, Order::Second).collect();
        let (normal, noise) = (self.facet_normal(facet), self.height_noise(facet));
        shape.middle_nodes().iter().zip(&points[shape.corner_count()..]).any(|(corners, &middle)| {
            let straight = point::mean(corners.iter().map(|&corner| points[corner]));
            point::dot(point::sub(middle, straight), normal).abs() > noise
        })
    }

    /// How far a facet's nodes and its centre lie outside the mean plane of its corners, leaving out round-off.
    /// The corners of a warped quadrangle count too.
    fn heights(&self, facet: &Facet) -> impl Iterator<Item = f64> {
        let shape = self.side(facet).shape;
        let (normal, noise) = (self.facet_normal(facet), self.height_noise(facet));
        let origin = point::mean(self.facet_points(facet, Order::First));
        let heights =
            self.facet_points(facet, self.geometry()).map(move |at| point::dot(point::sub(at, origin), normal));
        let centre =
            heights.clone().zip(shape.basis(self.geometry(), shape.centre()).values).map(|(h, weight)| h * weight);
        heights.chain([centre.sum()]).filter(move |height| height.abs() > noise)
    }

    /// The sag that kinks of round-off would give.
    fn height_noise(&self, facet: &Facet) -> f64 {
        let bounds = Bounds::of(self.facet_points(facet, Order::First));
        FLAT / 8.0 * bounds.diagonal() + bounds.round_off()
    }

    fn facet_points(&self, facet: &Facet, order: Order) -> impl Iterator<Item = Point> + Clone + use<'_> {
        self.facet_nodes(facet, order).map(|node| self.point(node))
    }

    /// The outward unit normal of the mean plane of the corners.
    fn facet_normal(&self, facet: &Facet) -> Point {
        let (nodes, corners) = (self.cell(facet.cell as usize), self.side(facet).nodes(Order::First));
        let span =
            |from: usize, to: usize| point::sub(self.point(nodes[corners[to]]), self.point(nodes[corners[from]]));
        point::unit(match corners.len() {
            2 => point::cross(span(0, 1), [0.0, 0.0, 1.0]),
            count => point::cross(span(0, 2), span(1, count - 1)),
        })
    }
}
