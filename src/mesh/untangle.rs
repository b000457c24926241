//! Straightens the second-order cells whose curved edges fold them over.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::orient::orientation;
use super::{Mesh, Point, Shape, point};

/// What is left of the bulge of a tangled cell's edges after each round. The last round makes them straight.
const KEPT_BULGES: [f64; 5] = [0.75, 0.66, 0.5, 0.5, 0.0];
/// In a damaged file, a middle node may be a corner too, and the rounds would never end.
const MAX_ROUNDS: usize = 100;

/// Moves middle nodes towards their chords until no cell is tangled that would be sound with straight edges. `cell` gives
/// the shape and the nodes of each of `count` cells. Returns how many were tangled.
pub fn untangle<'c>(points: &mut [Point], count: usize, cell: impl Fn(usize) -> (Shape, &'c [u32]) + Sync) -> usize {
    let mut tangled = FxHashSet::default();
    for round in 0..MAX_ROUNDS {
        let is_tangled = |&index: &usize| {
            let (shape, nodes) = cell(index);
            let sense = |nodes: &[u32]| orientation(points, shape, nodes);
            nodes.len() > shape.corner_count() && sense(nodes).is_err() && sense(&nodes[..shape.corner_count()]).is_ok()
        };
        let found: Vec<usize> = (0..count).into_par_iter().with_min_len(4096).filter(is_tangled).collect();
        // Straightening a cell may tangle its neighbour, but each round leaves fewer edges curved.
        let (kept, mut moved, mut is_stuck) =
            (KEPT_BULGES[round.min(KEPT_BULGES.len() - 1)], FxHashSet::default(), true);
        for (shape, nodes) in found.iter().map(|&index| cell(index)) {
            for (ends, &middle) in shape.middle_nodes().iter().zip(&nodes[shape.corner_count()..]) {
                if moved.insert(middle) {
                    let straight = point::mean(ends.iter().map(|&end| points[nodes[end] as usize]));
                    let at = point::between(straight, points[middle as usize], kept);
                    is_stuck &= std::mem::replace(&mut points[middle as usize], at) == at;
                }
            }
        }
        if is_stuck {
            break;
        }
        tangled.extend(found);
    }
    tangled.len()
}

impl Mesh {
    pub(super) fn untangle(&mut self) -> usize {
        let mut points = std::mem::take(&mut self.points);
        let count = untangle(&mut points, self.cell_count(), |cell| (self.shapes[cell], self.cell(cell)));
        self.points = points;
        count
    }
}
