//! Finds the sides that belong to one cell only, and checks that the other sides join their cells properly.

use std::collections::hash_map::Entry;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::buckets::lowest_and_rest;
use super::{Facet, Mesh, Order, Sag};

/// What is wrong with some cells of a mesh.
#[derive(Debug)]
pub struct Flaw {
    pub cells: Vec<u32>,
    /// The end of a sentence whose subject is the cells.
    pub problem: &'static str,
}

/// How many cells make one batch. Their sides fit in the cache.
const BATCH: usize = 4096;

/// A side, as one of its cells sees it.
#[derive(Clone, Copy)]
struct View {
    cell: u32,
    side: u8,
    winds_upward: bool,
}

/// The corners of a side, in rising order.
type Key = [u64; 2];

/// The skin that one batch can tell alone, and its sides that another batch may have too.
type Outside = (Vec<Facet>, Vec<(Key, View)>);

/// For each side, the first cell that has it, and the second.
#[derive(Default)]
struct Meetings(FxHashMap<Key, (View, Option<u32>)>);

impl Meetings {
    #[inline]
    fn add(&mut self, key: Key, view: View) -> Result<(), Flaw> {
        let (cells, problem) = match self.0.entry(key) {
            Entry::Vacant(entry) => {
                entry.insert((view, None));
                return Ok(());
            }
            Entry::Occupied(entry) => match entry.into_mut() {
                (first, second @ None) if first.winds_upward != view.winds_upward => {
                    *second = Some(view.cell);
                    return Ok(());
                }
                (first, None) => (
                    vec![first.cell, view.cell],
                    "lie on the same side of the side that they share, so one is folded over the other",
                ),
                (first, Some(second)) => {
                    (vec![first.cell, *second, view.cell], "share one side, which can belong to two cells at most")
                }
            },
        };
        Err(Flaw { cells, problem })
    }

    fn singles(&self) -> impl Iterator<Item = Facet> {
        let singles = self.0.values().filter(|(_, second)| second.is_none());
        singles.map(|&(View { cell, side, .. }, _)| Facet { cell, side, label: 0, sag: Sag::default() })
    }
}

impl Mesh {
    /// The skin of positively oriented cells, by cell and side, without labels or sag. It is quickest if cells that
    /// follow each other lie together.
    pub fn find_skin(&self) -> Result<Vec<Facet>, Flaw> {
        let is_shared = self.corners_between_batches();
        let batches = (0..self.cell_count().div_ceil(BATCH)).into_par_iter();
        let batches: Vec<_> =
            batches.map_init(Meetings::default, |room, batch| self.meet(batch, &is_shared, room)).collect();
        let (mut skin, mut between) = (Vec::new(), Meetings::default());
        for batch in batches {
            let (singles, open) = batch?;
            skin.extend(singles);
            open.into_iter().try_for_each(|(key, view)| between.add(key, view))?;
        }
        skin.extend(between.singles());
        skin.sort_unstable_by_key(|facet| (facet.cell, facet.side));
        Ok(skin)
    }

    /// For each point, whether cells of several batches have it.
    fn corners_between_batches(&self) -> Vec<bool> {
        let (mut is_shared, mut last) = (vec![false; self.points.len()], vec![u32::MAX; self.points.len()]);
        for cell in 0..self.cell_count() {
            for &node in self.cell_nodes(cell, Order::First) {
                let batch = (cell / BATCH) as u32;
                is_shared[node as usize] |= std::mem::replace(&mut last[node as usize], batch) < batch;
            }
        }
        is_shared
    }

    fn meet(&self, batch: usize, is_shared: &[bool], within: &mut Meetings) -> Result<Outside, Flaw> {
        let mut open = Vec::new();
        within.0.clear();
        for cell in batch * BATCH..self.cell_count().min((batch + 1) * BATCH) {
            let nodes = self.cell(cell);
            for (side, number) in self.shapes[cell].sides().iter().zip(0..) {
                let (key, winds_upward, is_open) = match *side.nodes(Order::First) {
                    [a, b] => describe([nodes[a], nodes[b]], is_shared),
                    [a, b, c] => describe([nodes[a], nodes[b], nodes[c]], is_shared),
                    ref corners => describe::<4>(std::array::from_fn(|i| nodes[corners[i]]), is_shared),
                };
                let view = View { cell: cell as u32, side: number, winds_upward };
                if is_open { open.push((key, view)) } else { within.add(key, view)? }
            }
        }
        Ok((within.singles().collect(), open))
    }
}

/// A side's key, its winding, and whether all its corners are shared.
#[inline(always)]
fn describe<const N: usize>(corners: [u32; N], is_shared: &[bool]) -> (Key, bool, bool) {
    let (lowest, [a, b, c]) = lowest_and_rest(corners);
    let key = [u64::from(lowest) << 32 | u64::from(a), u64::from(b) << 32 | u64::from(c)];
    (key, winds_upward(corners, lowest), corners.iter().fold(true, |all, &node| all & is_shared[node as usize]))
}

/// Tells the two orientations of a side apart. Cells on opposite sides of it see opposite ones.
#[inline(always)]
fn winds_upward<const N: usize>(corners: [u32; N], lowest: u32) -> bool {
    let rises_after = |i: usize| if N == 2 { i == 0 } else { corners[(i + 1) % N] < corners[(i + N - 1) % N] };
    (0..N).fold(false, |found, i| found | ((corners[i] == lowest) & rises_after(i)))
}

#[cfg(test)]
impl Mesh {
    /// Checks all that every mesh promises.
    pub(super) fn assert_sound(&self) {
        use itertools::Itertools;

        let mut turned = self.clone();
        turned.orient().unwrap();
        assert!(turned.nodes == self.nodes, "a Jacobian is negative");
        if self.order == Order::Second {
            turned.complete().unwrap();
        }
        assert_eq!(self.nodes.iter().unique().count(), self.points.len(), "a point is unused");
        assert!(self.dim == 3 || self.points.iter().all(|at| at[2] == 0.0));
        let sides = |skin: &[Facet]| skin.iter().map(|facet| (facet.cell, facet.side)).sorted().collect_vec();
        assert!(sides(&self.skin) == sides(&self.find_skin().unwrap()), "the skin is wrong");
    }

    pub(super) fn facets_called(&self, name: &str) -> impl Iterator<Item = &Facet> {
        self.skin.iter().filter(move |facet| self.labels[facet.label as usize].iter().any(|label| label == name))
    }

    pub(super) fn measure_of(&self, name: &str) -> f64 {
        self.facets_called(name).map(|facet| self.facet_map(facet.cell as usize, facet.side.into()).measure()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mesh::Shape;

    /// Triangles in a row, which fill several batches.
    fn strip(cells: u32) -> Mesh {
        let mut mesh = Mesh { points: vec![[0.0; 3]; cells as usize + 3], ..Mesh::new(2, Order::First) };
        (0..cells).for_each(|cell| mesh.push_cell(Shape::Triangle, [cell + cell % 2, cell + 1 - cell % 2, cell + 2]));
        mesh
    }

    #[test]
    fn sides_meet_across_batches_and_a_third_cell_is_noticed_there() {
        let cells = 3 * BATCH as u32;
        let mut mesh = strip(cells);
        assert_eq!(mesh.find_skin().unwrap().len(), cells as usize + 2);
        mesh.push_cell(Shape::Triangle, [10, 11, cells + 2]);
        assert_eq!(mesh.find_skin().unwrap_err().cells, [9, 10, cells]);
    }
}
