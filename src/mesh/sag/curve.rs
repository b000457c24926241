//! Sag along closed chains of straight edges in the plane.

use std::ops::Range;

use itertools::Itertools;

use super::{FLAT, MARGIN, SHARP, angle, trust};
use crate::mesh::point::{self, Point};
use crate::mesh::{Mesh, Order, Sag};

/// Edges in one straight line.
struct Chord {
    /// The chord's edges, whose numbers may run on past the last edge of the loop.
    edges: Range<usize>,
    length: f64,
    /// The angle by which the loop turns left as it enters the chord.
    turn: f64,
}

/// The sag of the edge that starts at each corner of a loop, which has the body on its left. Successive mild turns the
/// same way are a curve; with `lone_turns`, so is a single one between two undivided edges.
pub fn around_loop(corners: &[Point], lone_turns: bool) -> Vec<Sag> {
    let chords = chords(corners);
    let mut sags = vec![Sag::default(); corners.len()];
    for index in 0..chords.len() {
        let [before, after, next] = [0, 1, 2].map(|step| &chords[(index + step) % chords.len()]);
        let bends_alike = |chord: &Chord| chord.turn.abs() <= SHARP && chord.turn * after.turn > 0.0;
        let counts_alone = lone_turns && before.edges.len() == 1 && after.edges.len() == 1;
        if after.turn.abs() > SHARP || !(bends_alike(before) || bends_alike(next) || counts_alone) {
            continue;
        }
        for (own, other) in [(before, after), (after, before)] {
            // On a circle, a chord meets the tangent at its share of the turn.
            let tilt = after.turn * own.length / (own.length + other.length);
            let height = MARGIN * trust(own.length, other.length) * own.length / 2.0 * (tilt / 2.0).tan();
            for edge in own.edges.clone().map(|edge| edge % corners.len()) {
                sags[edge] = sags[edge].reaching(height);
            }
        }
    }
    sags
}

fn chords(corners: &[Point]) -> Vec<Chord> {
    let count = corners.len();
    let edge = |from: usize, to: usize| point::sub(corners[to % count], corners[from % count]);
    let turn = |at: usize| {
        let (into, out) = (edge(at + count - 1, at), edge(at, at + 1));
        angle(into, out).copysign(point::cross(into, out)[2])
    };
    let kinks: Vec<usize> = (0..count).filter(|&at| turn(at).abs() > FLAT).collect();
    let ends = kinks.iter().copied().chain(kinks.first().map(|first| first + count));
    let chord = |(from, to)| Chord { edges: from..to, length: point::norm(edge(from, to)), turn: turn(from) };
    ends.tuple_windows().map(chord).collect()
}

/// The sag of each facet of a 2D mesh.
pub fn of_skin(mesh: &Mesh) -> Vec<Sag> {
    let ends: Vec<(u32, u32)> =
        mesh.skin.iter().filter_map(|facet| mesh.facet_nodes(facet, Order::First).collect_tuple()).collect();
    // As many facets leave each node as arrive there, so the two sorted lists pair them up.
    let arriving = (0..ends.len()).sorted_by_key(|&facet| ends[facet].1);
    let leaving = (0..ends.len()).sorted_by_key(|&facet| ends[facet].0);
    let mut successors = vec![None; ends.len()];
    arriving.zip(leaving).for_each(|(facet, next)| successors[facet] = Some(next));

    let mut sags = vec![Sag::default(); ends.len()];
    for first in 0..ends.len() {
        let ring = std::iter::successors(successors[first].take(), |&facet| successors[facet].take()).collect_vec();
        let corners = ring.iter().map(|&facet| mesh.point(ends[facet].0)).collect_vec();
        ring.into_iter().zip(around_loop(&corners, true)).for_each(|(facet, sag)| sags[facet] = sag);
    }
    sags
}
