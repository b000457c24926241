//! Finds bodies that reach into each other, and those that just miss each other.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::skin::{Face, Skin, Tile};
use crate::mesh::classes;
use crate::mesh::point::{self, Bounds, Point};

/// A point of the neighbour that lies more than `depth` inside this skin. The neighbour runs the same test on ours.
pub fn overlap<'f>(skin: &Skin, theirs: impl Iterator<Item = &'f Face>, depth: f64) -> Option<Point> {
    let core = |bounds: Bounds| (0..skin.dim).all(|axis| bounds.extent()[axis] > depth);
    for face in theirs {
        // Most neighbours only meet the bounding box, and so cannot be inside.
        let reach = face.bounds().union(Bounds::of([face.behind]));
        if !core(reach.intersection(skin.bounds)) {
            continue;
        }
        // Away from the skin, a face is inside as a whole or not at all.
        if skin.near(reach.grown(depth)).next().is_none() && !is_inside(skin, face.behind, depth) {
            continue;
        }
        let of_tile = |tile: Tile| {
            let corners = tile.fragment.positions().collect_vec();
            let edges = corners.iter().circular_tuple_windows().take(if corners.len() == 2 { 1 } else { 3 });
            let on_edges = edges.flat_map(|(&from, &to)| between_crossings(skin, from, to, depth));
            on_edges.chain([point::mean(corners.iter().copied())]).collect_vec()
        };
        let mut samples = face.chords().into_iter().flat_map(of_tile).chain([face.behind]);
        if let Some(inside) = samples.find(|&x| is_inside(skin, x, depth)) {
            return Some(inside);
        }
    }
    None
}

/// A point at which one body of a mesh reaches into another. Only a sample of each one's faces is tried.
pub fn self_overlap(skin: &Skin, depth: f64) -> Option<Point> {
    const SAMPLES: usize = 64;
    let count = *skin.faces.iter().flat_map(|face| &face.nodes).max()? as usize + 1;
    let links =
        skin.faces.iter().flat_map(|face| face.nodes.windows(2)).map(|ends| [ends[0] as usize, ends[1] as usize]);
    let shell_of = classes(count, links);
    let mut shells = BTreeMap::<usize, Vec<usize>>::new();
    (0..skin.faces.len())
        .for_each(|face| shells.entry(shell_of[skin.faces[face].nodes[0] as usize]).or_default().push(face));
    let samples =
        shells.values().filter(|_| shells.len() > 1).flat_map(|it| it.iter().step_by(it.len().div_ceil(SAMPLES)));
    let in_front =
        |tile: &Tile| point::add(point::mean(tile.fragment.positions()), point::scale(tile.normal, 4.0 * depth));
    samples.map(|&face| in_front(&skin.chords(face)[0])).find(|&x| is_inside(skin, x, depth))
}

/// The middle of each stretch of an edge between the places where it passes through the skin.
fn between_crossings(skin: &Skin, from: Point, to: Point, slack: f64) -> Vec<Point> {
    let crossings =
        skin.chords_near(Bounds::of([from, to])).filter_map(|tile| tile.pierce(from, point::sub(to, from), slack));
    let stops = crossings.filter(|t| (0.0..1.0).contains(t)).chain([0.0, 1.0]).sorted_by(f64::total_cmp);
    stops.tuple_windows().map(|(a, b)| point::between(from, to, 0.5 * (a + b))).collect()
}

/// Whether a point lies more than `depth` inside the skin. It is inside if the first face that a ray from it meets
/// looks away from it. A ray can graze an edge, so the winding number has the last word, though it costs a visit to
/// every face.
fn is_inside(skin: &Skin, x: Point, depth: f64) -> bool {
    if !skin.bounds.contains(x)
        || skin.chords_near(Bounds::of([x]).grown(depth)).any(|tile| tile.distance_to(x) <= depth)
    {
        return false;
    }
    // The point is moved off the lines on which meshes put their edges, where a ray could graze a face.
    let x = point::add(x, point::scale([0.0, 0.414, if skin.dim == 3 { 0.732 } else { 0.0 }], depth));
    let ray = Bounds::of([x, [skin.bounds.high[0], x[1], x[2]]]);
    let hits =
        skin.chords_near(ray).filter_map(|tile| Some((tile.pierce(x, [1.0, 0.0, 0.0], 1e-3 * depth)?, tile.normal[0])));
    hits.filter(|hit| hit.0 > 0.0).min_by(|a, b| a.0.total_cmp(&b.0)).is_some_and(|(_, outward)| outward > 0.0)
        && winding_number(skin, x) > 0.5
}

/// The part of the full angle that the skin fills as seen from `x`, counting faces that look towards `x` as negative.
fn winding_number(skin: &Skin, x: Point) -> f64 {
    let share = |tile: &Tile| {
        let ways: Vec<Point> = tile.fragment.positions().map(|corner| point::unit(point::sub(corner, x))).collect();
        let (sine, cosine) = match ways[..] {
            [a, b, c] => {
                (point::dot(a, point::cross(b, c)), 1.0 + point::dot(a, b) + point::dot(b, c) + point::dot(c, a))
            }
            _ => (point::cross(ways[0], ways[1])[2], point::dot(ways[0], ways[1])),
        };
        sine.atan2(cosine) / std::f64::consts::TAU
    };
    (0..skin.faces.len()).flat_map(|face| skin.chords(face)).map(share).sum()
}

/// The width and place of the narrowest gap, up to `reach`, between a bare face and a parallel face of the neighbour.
pub fn narrowest_gap<'f>(
    skin: &Skin,
    theirs: impl Iterator<Item = &'f Face>,
    is_bare: impl Fn(usize) -> bool,
    reach: f64,
) -> Option<(f64, Point)> {
    let mut gaps = Vec::new();
    for face in theirs {
        let mut bare = skin.near(face.bounds().grown(reach)).filter(|&own| is_bare(own)).peekable();
        let their_tiles = if bare.peek().is_some() { face.tiles() } else { continue };
        for (own, other) in bare.flat_map(|own| skin.tiles(own)).cartesian_product(&their_tiles) {
            if point::dot(own.normal, other.normal) < -0.99 {
                let middle = point::mean(own.fragment.positions());
                let width = other.pierce(middle, own.normal, 0.0).filter(|&width| width > 0.0 && width <= reach);
                gaps.extend(width.map(|width| (width, middle)));
            }
        }
    }
    gaps.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))
}
