//! Pairs the points of two faces across a gap, along the normals of the more convex one. Those normals fan out without
//! crossing, so that all of a rod faces all of the tube around it, however wide the gap is.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::fragment::{Corner, Fragment};
use super::skin::{Face, Tile};
use crate::mesh::Order;
use crate::mesh::point::{self, Point};

/// An affine map from a point of one facet to the reference coordinates of the point across from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pairing {
    origin: Corner,
    gradients: [Point; 2],
}

/// The gradients of the barycentric coordinates of a segment's or a triangle's second and third corners.
fn duals(corners: &[Point]) -> [Point; 2] {
    let edge = |i: usize| corners.get(i).map_or([0.0, 0.0, 1.0], |&corner| point::sub(corner, corners[0]));
    let across = point::cross(edge(1), edge(2));
    [point::cross(edge(2), across), point::cross(across, edge(1))]
        .map(|it| point::scale(it, 1.0 / point::dot(across, across)))
}

/// The point among the corners `to` that has the barycentric coordinates of `x` among the corners `from`.
pub(super) fn transfer(x: Point, from: &[Point], to: &[Point]) -> Point {
    let shares = duals(from).map(|dual| point::dot(dual, point::sub(x, from[0])));
    let steps = to[1..].iter().zip(shares).map(|(&corner, share)| point::scale(point::sub(corner, to[0]), share));
    steps.fold(to[0], point::add)
}

impl Pairing {
    pub(super) fn of(image: &Tile) -> Self {
        let (corners, duals) = (&image.fragment.corners, duals(&image.corners()));
        let gradient = |axis: usize| {
            let rises = corners[1..].iter().map(|corner| corner.xi[axis] - corners[0].xi[axis]);
            duals.into_iter().zip(rises).map(|(dual, rise)| point::scale(dual, rise)).fold([0.0; 3], point::add)
        };
        Self { origin: corners[0], gradients: [gradient(0), gradient(1)] }
    }

    /// The measure in the opposite facet's reference coordinates, for each unit of the own facet's measure.
    pub fn stretch(&self) -> f64 {
        let [first, second] = self.gradients;
        point::norm(if second == [0.0; 3] { first } else { point::cross(first, second) })
    }

    #[inline]
    pub fn across(&self, x: Point) -> Point {
        let [a, b] = self.gradients.map(|gradient| point::dot(gradient, point::sub(x, self.origin.at)));
        point::add(self.origin.xi, [a, b, 0.0])
    }
}

impl Face {
    /// 1 if the face bulges, -1 if it dips, and 0 if it is flat or a saddle.
    pub(super) fn convexity(&self) -> i8 {
        i8::from(self.sag.convex > 2.0 * self.sag.concave) - i8::from(self.sag.concave > 2.0 * self.sag.convex)
    }

    /// The smooth surface's normals at the corners of one of the face's tiles.
    fn normals_on(&self, tile: &Tile) -> ArrayVec<Point, 3> {
        let at = |corner: &Corner| {
            let Some(normals) = &self.normals else { return tile.normal };
            let weights = self.map.shape.basis(Order::First, corner.xi).values;
            normals.iter().zip(weights).map(|(&normal, weight)| point::scale(normal, weight)).fold([0.0; 3], point::add)
        };
        tile.fragment.corners.iter().map(at).collect()
    }
}

/// The neighbour's tile as it falls on the plane of the own one, along the normals of the own face or else of the
/// neighbour's. Each corner's image depends on that corner alone, so the images of adjoining tiles leave no holes.
pub(super) fn image((face, own): (&Face, &Tile), (their_face, other): (&Face, &Tile), by_own: bool) -> Option<Tile> {
    let (corners, rise) = (own.corners(), |direction: Point| point::dot(direction, own.normal));
    let normals = if by_own { face.normals_on(own) } else { their_face.normals_on(other) };
    normals.iter().all(|&normal| rise(normal).abs() > 0.2).then_some(())?;
    let moved = |x: Point, normal: Point, height: f64| point::add(x, point::scale(normal, height / rise(normal)));
    let project = |(index, corner): (usize, &Corner)| {
        let height = rise(point::sub(corner.at, corners[0]));
        if !by_own {
            return Some(Corner { at: moved(corner.at, normals[index], -height), ..*corner });
        }
        let layer: ArrayVec<Point, 3> = corners.iter().zip(&normals).map(|(&x, &it)| moved(x, it, height)).collect();
        // Beyond the focus of the normals, the layer is turned over.
        let is_upright = |i: usize| point::dot(point::sub(layer[i], layer[0]), duals(&corners)[i - 1]) > 0.02;
        (1..layer.len()).all(is_upright).then(|| Corner { at: transfer(corner.at, &layer, &corners), ..*corner })
    };
    let fragment = Fragment { corners: other.fragment.corners.iter().enumerate().map(project).collect::<Option<_>>()? };
    (fragment.measure() > 1e-9 * other.fragment.measure()).then_some(Tile { fragment, normal: own.normal })
}
