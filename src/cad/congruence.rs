//! Finds the solids that are copies of each other, so that each shape is meshed once.

use itertools::{Itertools, izip};

use super::Solid;
use super::motion::Motion;
use crate::mesh::{Point, point};

/// Two solids are equal if they differ by less than this fraction of their size.
const EQUAL: f64 = 1e-9;

fn landmarks(solid: &Solid) -> Vec<Point> {
    solid.faces.iter().flat_map(|face| face.vertices.iter().copied().chain([face.centre])).collect()
}

/// The motion that brings one solid onto another, if there is one that takes each face to the face in the same place of
/// the list.
fn motion(one: &Solid, other: &Solid) -> Option<Motion> {
    let is_same = |a: f64, b: f64| (a - b).abs() <= 100.0 * EQUAL * a.abs();
    let has_same_faces = || {
        izip!(&one.faces, &other.faces).all(|(a, b)| is_same(a.area, b.area) && a.vertices.len() == b.vertices.len())
    };
    (is_same(one.volume, other.volume) && one.faces.len() == other.faces.len() && has_same_faces()).then_some(())?;
    let ([from, to], slack) = ([one, other].map(landmarks), EQUAL * one.bounds.diagonal() + other.bounds.round_off());
    let farthest = |distance: &dyn Fn(Point) -> f64| {
        from.iter().map(|&at| distance(point::sub(at, from[0]))).position_max_by(f64::total_cmp)
    };
    let second = farthest(&point::norm)?;
    let third = farthest(&|way| point::norm(point::cross(way, point::sub(from[second], from[0]))))?;
    let frame = |all: &[Point]| Motion::frame(all[0], point::sub(all[second], all[0]), point::sub(all[third], all[0]));
    // A plain shift keeps faces along the axes exactly so.
    let shift = Motion { origin: point::sub(to[0], from[0]), ..Motion::NONE };
    let fits = |motion: &Motion| izip!(&from, &to).all(|(&a, &b)| point::distance(motion.apply(a), b) <= slack);
    [shift, frame(&to).after(&frame(&from).inverse())].into_iter().find(fits)
}

pub fn find_originals(solids: &mut [Solid]) {
    let mut originals = Vec::new();
    for index in 0..solids.len() {
        match originals.iter().find_map(|&original| Some((original, motion(&solids[original], &solids[index])?))) {
            Some(found) => solids[index].original = found,
            None => originals.push(index),
        }
    }
}
