//! Faces of first order through points on the surface of a shape. A flat side that has points only on its border gets
//! none, if those points have other faces.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use spade::{DelaunayTriangulation, HasPosition, Point2, Triangulation};

use super::Outline;
use crate::mesh::point::{self, Point};

/// Faces whose normals have a dot product below this meet in a corner.
pub(super) const SMOOTH: f64 = 0.8;
/// A span that is this many times longer than both its neighbours is a gap between two stretches.
const GAP: f64 = 3.5;

/// The faces through a solver's points, as rows of their numbers. The error is a sentence about the solver.
pub fn faces_through(outline: &Outline, points: &[Point]) -> Result<Vec<Vec<usize>>, String> {
    let dim = outline.mesh.dim;
    let under = points.iter().map(|&x| outline.faces_at(x, 0.0).collect_vec()).collect_vec();
    if let Some(stray) = under.iter().position(Vec::is_empty) {
        return Err(format!("its point {} is not on the surface of the shape", point::describe(points[stray], dim)));
    }
    let sides = if dim == 2 { along_loops(outline, points, &under) } else { on_planes(outline, points, &under)? };
    let (sure, doubtful): (Vec<_>, Vec<_>) = sides.into_iter().partition(|side| side.is_sure);
    let mut is_used = vec![false; points.len()];
    sure.iter().flat_map(|side| side.faces.iter().flatten()).for_each(|&node| is_used[node] = true);
    let needed = doubtful.into_iter().filter(|side| side.faces.iter().flatten().any(|&node| !is_used[node]));
    Ok(sure.into_iter().chain(needed).flat_map(|side| side.faces).collect())
}

struct Side {
    faces: Vec<Vec<usize>>,
    is_sure: bool,
}

fn along_loops(outline: &Outline, points: &[Point], under: &[Vec<(usize, f64)>]) -> Vec<Side> {
    let faces = &outline.skin.faces;
    let mut on_face = vec![Vec::new(); faces.len()];
    for (node, under) in under.iter().enumerate() {
        let face = under.iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("each point is on a face").0;
        on_face[face].push((faces[face].map.locate(points[node])[0] * faces[face].map.measure(), node));
    }
    let is_corner = |node: usize| {
        let normals = under[node].iter().map(|found| faces[found.0].map.normal());
        normals.array_combinations().any(|[a, b]| point::dot(a, b) < SMOOTH)
    };
    let mut leaving: FxHashMap<u32, usize> = faces.iter().map(|face| face.nodes[0]).zip(0..).collect();
    let mut sides = Vec::new();
    for first in faces {
        let (mut stops, mut length, mut node) = (Vec::new(), 0.0, first.nodes[0]);
        while let Some(face) = leaving.remove(&node) {
            stops.extend(on_face[face].iter().map(|&(along, node)| (length + along, node)));
            (length, node) = (length + faces[face].map.measure(), faces[face].nodes[1]);
        }
        stops.sort_by(|a, b| a.0.total_cmp(&b.0));
        let spans = stops.iter().circular_tuple_windows().map(|(a, b)| ([a.1, b.1], (b.0 - a.0).rem_euclid(length)));
        for (before, (ends, arc), after) in spans.collect_vec().into_iter().circular_tuple_windows() {
            if ends[0] != ends[1] && point::distance(points[ends[0]], points[ends[1]]) > 0.95 * arc {
                let is_sure = !ends.into_iter().all(is_corner) && arc < GAP * before.1.max(after.1);
                sides.push(Side { faces: vec![ends.to_vec()], is_sure });
            }
        }
    }
    sides
}

struct Site(Point2<f64>, usize);

impl HasPosition for Site {
    type Scalar = f64;

    fn position(&self) -> Point2<f64> {
        self.0
    }
}

fn on_planes(outline: &Outline, points: &[Point], under: &[Vec<(usize, f64)>]) -> Result<Vec<Side>, String> {
    let faces = &outline.skin.faces;
    let is_curved = |face: usize| {
        faces[face].sag != Default::default() || !faces[face].map.is_affine() && !faces[face].map.is_skewed()
    };
    if let Some(node) = under.iter().position(|under| under.iter().all(|found| is_curved(found.0))) {
        let at = point::describe(points[node], 3);
        return Err(format!("its point {at} is on a curved surface, where points are not enough; state faces too"));
    }
    let plane_of = outline.patches(1.0 - 1e-10);
    let planes_at = |node: usize| under[node].iter().map(|found| plane_of[found.0]).unique();
    let members = (0..points.len()).flat_map(|node| planes_at(node).map(move |plane| (plane, node)));

    let mut sides = Vec::new();
    for (plane, nodes) in members.into_group_map().into_iter().sorted() {
        let (corners, normal) = (faces[plane].map.corners(), faces[plane].map.normal());
        let first = point::unit(point::sub(corners[1], corners[0]));
        // The shear picks one diagonal throughout a grid, and the rounding keeps the grid's borders straight.
        let scaled =
            |x: Point, axis: Point| (point::dot(point::sub(x, corners[0]), axis) / outline.slack() * 1e3).round();
        let site = |&node: &usize| {
            let [a, b] = [first, point::cross(normal, first)].map(|axis| scaled(points[node], axis));
            Site(Point2::new(a + b / 1024.0, b), node)
        };
        let triangulation = DelaunayTriangulation::<Site>::bulk_load(nodes.iter().map(site).collect())
            .map_err(|error| format!("its points cannot be joined: {error}"))?;
        let is_on_plane = |triangle: &[usize; 3]| {
            let [a, b, c] = triangle.map(|node| points[node]);
            let area = point::norm(point::cross(point::sub(b, a), point::sub(c, a)));
            area > outline.slack() * 1e-2 * point::Bounds::around([a, b, c]).diagonal()
                && outline.faces_at(point::mean([a, b, c]), 0.0).any(|found| plane_of[found.0] == plane)
        };
        let triangles = triangulation.inner_faces().map(|face| face.vertices().map(|vertex| vertex.data().1));
        let faces = triangles.filter(is_on_plane).map(Vec::from).collect();
        sides.push(Side { faces, is_sure: nodes.iter().any(|&node| planes_at(node).count() == 1) });
    }
    Ok(sides)
}
