//! Sag on the skin of a 3D mesh with flat facets.
//!
//! Coplanar neighbours form a patch, which is one chord of the surface however finely it is divided. The surface's
//! normal at a corner is a mean over the facets that meet there without a true edge between them. Where that normal
//! leans by a slope `s` away from a point of the patch at a distance `d`, a parabola to it rises by `s d / 4`.

use itertools::Itertools;

use super::{FLAT, MARGIN, SHARP, angle, trust};
use crate::mesh::buckets::Buckets;
use crate::mesh::classes::classes;
use crate::mesh::point::{self, Point};
use crate::mesh::{Mesh, Order, Sag};

/// A patch with more points than this is stood for by its outermost points in this many directions.
const DIRECTIONS: usize = 16;

/// An edge between two facets that is not a true edge.
struct Ridge {
    facets: [usize; 2],
    /// Each facet's corners at the two ends, numbered `4 facet + corner`.
    corners: [[usize; 2]; 2],
    nodes: [u32; 2],
    is_flat: bool,
}

/// The sag of each facet.
pub fn of_skin(mesh: &Mesh) -> Vec<Sag> {
    let normals = mesh.skin.iter().map(|facet| mesh.facet_normal(facet)).collect_vec();
    let ridges = ridges(mesh, &normals);
    let (kinks, mut sags) =
        (ridges.iter().filter(|ridge| !ridge.is_flat).collect_vec(), vec![Sag::default(); normals.len()]);
    if kinks.is_empty() {
        return sags;
    }
    let patch_of = classes(normals.len(), ridges.iter().filter(|ridge| ridge.is_flat).map(|ridge| ridge.facets));
    let patches = patches(mesh, &normals, &patch_of, &kinks);
    let smooth_normals = smooth_normals(mesh, &normals, &ridges);

    for kink in kinks {
        let pair = kink.facets.map(|facet| &patches[patch_of[facet]]);
        if !pair.iter().any(|patch| patch.has_two_neighbours) && pair.iter().any(|patch| patch.facets > 2) {
            // One crease between two planes, like the ridge of a roof.
            continue;
        }
        let ends = kink.nodes.map(|node| mesh.point(node));
        let along = point::unit(point::sub(ends[1], ends[0]));
        let widths = [0, 1].map(|side| {
            let [low, high] = pair[side].span(ends[0], point::cross(along, normals[kink.facets[side]]));
            high - low
        });
        for (side, end) in (0..2).cartesian_product(0..2) {
            let facet = kink.facets[side];
            let (flat, smooth) = (normals[facet], smooth_normals[kink.corners[side][end]]);
            let slope = point::sub(smooth, point::scale(flat, point::dot(smooth, flat)));
            let factor = -MARGIN * trust(widths[side], widths[1 - side]) / 4.0;
            let heights = pair[side].span(ends[end], point::scale(slope, factor));
            sags[patch_of[facet]] = heights.into_iter().fold(sags[patch_of[facet]], Sag::reaching);
        }
    }
    patch_of.iter().map(|&patch| sags[patch]).collect()
}

fn ridges(mesh: &Mesh, normals: &[Point]) -> Vec<Ridge> {
    let edges = mesh.skin.iter().enumerate().flat_map(|(number, facet)| {
        let corners = mesh.facet_nodes(facet, Order::First).zip(4 * number..);
        corners.clone().zip(corners.cycle().skip(1)).map(|(a, b)| {
            let (low, high) = (a.min(b), a.max(b));
            (low.0, ([low.0, high.0], [low.1, high.1]))
        })
    });
    let ridge = |run: &[([u32; 2], [usize; 2])]| {
        let &[(nodes, one), (_, other)] = run else { return None };
        let facets = [one[0] / 4, other[0] / 4];
        let kink = angle(normals[facets[0]], normals[facets[1]]);
        (kink <= SHARP).then_some(Ridge { facets, corners: [one, other], nodes, is_flat: kink <= FLAT })
    };
    Buckets::new(mesh.points.len(), edges).runs(|edge| edge.0).filter_map(ridge).collect()
}

/// The unit normal of the surface at each corner of each facet. The weights make it exact on a sphere.
fn smooth_normals(mesh: &Mesh, normals: &[Point], ridges: &[Ridge]) -> Vec<Point> {
    let links = ridges.iter().flat_map(|ridge| [0, 1].map(|end| ridge.corners.map(|corners| corners[end])));
    let fan_of = classes(4 * normals.len(), links);
    let mut sums = vec![[0.0; 3]; fan_of.len()];
    for (number, facet) in mesh.skin.iter().enumerate() {
        let corners = mesh.facet_points(facet, Order::First).collect_vec();
        for (corner, &at) in corners.iter().enumerate() {
            let [a, b] = [1, corners.len() - 1].map(|step| point::sub(corners[(corner + step) % corners.len()], at));
            let weight = point::norm(point::cross(a, b)) / (point::dot(a, a) * point::dot(b, b));
            let sum = &mut sums[fan_of[4 * number + corner]];
            *sum = point::add(*sum, point::scale(normals[number], weight));
        }
    }
    fan_of.iter().map(|&fan| point::unit(sums[fan])).collect()
}

#[derive(Clone, Default)]
struct Patch {
    /// Enough points to tell the patch's extent in any direction.
    points: Vec<Point>,
    facets: usize,
    /// The first patch met across a mild kink.
    neighbour: Option<usize>,
    has_two_neighbours: bool,
}

impl Patch {
    /// The least and the greatest of `direction · (x - origin)`.
    fn span(&self, origin: Point, direction: Point) -> [f64; 2] {
        let values = self.points.iter().map(|&at| point::dot(direction, point::sub(at, origin)));
        values.fold([0.0; 2], |[low, high], value| [low.min(value), high.max(value)])
    }

    /// Keeps the outermost points in `DIRECTIONS` directions. The first runs along a kink, so that a long strip keeps
    /// its exact width.
    fn keep_outermost(&mut self, along: Point, normal: Point) {
        let outermost = |step: usize| {
            let (sin, cos) = (std::f64::consts::TAU * step as f64 / DIRECTIONS as f64).sin_cos();
            let direction = point::add(point::scale(along, cos), point::scale(point::cross(normal, along), sin));
            self.points.iter().copied().max_by(|&a, &b| point::dot(direction, a).total_cmp(&point::dot(direction, b)))
        };
        self.points = (0..DIRECTIONS).filter_map(outermost).collect();
    }
}

/// The patches, each at the index of its lowest facet.
fn patches(mesh: &Mesh, normals: &[Point], patch_of: &[usize], kinks: &[&Ridge]) -> Vec<Patch> {
    let mut patches = vec![Patch::default(); patch_of.len()];
    for (facet, &patch) in mesh.skin.iter().zip(patch_of) {
        patches[patch].points.extend(mesh.facet_points(facet, Order::First));
        patches[patch].facets += 1;
    }
    for (kink, side) in kinks.iter().cartesian_product(0..2) {
        let (patch, other) = (&mut patches[patch_of[kink.facets[side]]], patch_of[kink.facets[1 - side]]);
        patch.has_two_neighbours |= *patch.neighbour.get_or_insert(other) != other;
        if patch.points.len() > DIRECTIONS {
            let along = point::unit(point::sub(mesh.point(kink.nodes[1]), mesh.point(kink.nodes[0])));
            patch.keep_outermost(along, normals[kink.facets[side]]);
        }
    }
    patches
}
