//! Finds the sides that belong to one cell only, and checks that the other sides join their cells properly.

use super::buckets::{Buckets, lowest_and_rest};
use super::{Facet, Mesh, Order, Sag};

/// What is wrong with some cells of a mesh.
#[derive(Debug)]
pub struct Flaw {
    pub cells: Vec<u32>,
    /// The end of a sentence whose subject is the cells.
    pub problem: &'static str,
}

impl Mesh {
    /// The skin of positively oriented cells, by cell and side, without labels or sag.
    pub(super) fn find_skin(&self) -> Result<Vec<Facet>, Flaw> {
        let sides = (0..self.cell_count()).flat_map(|cell| {
            let nodes = self.cell(cell);
            self.shapes[cell].sides().iter().zip(0u8..).map(move |(side, number)| {
                let corners = side.nodes(Order::First);
                let (lowest, [a, b, c]) = lowest_and_rest(corners.iter().map(|&corner| nodes[corner]));
                (
                    lowest,
                    ((u64::from(a) << 32 | u64::from(b), c), cell as u32, number, winds_upward(nodes, corners, lowest)),
                )
            })
        });
        let mut skin = Vec::new();
        for run in Buckets::new(self.points.len(), sides).runs(|side| side.0) {
            let problem = match *run {
                [(_, cell, side, _)] => {
                    skin.push(Facet { cell, side, label: 0, sag: Sag::default() });
                    continue;
                }
                [(.., one), (.., other)] if one != other => continue,
                [_, _] => "lie on the same side of the side that they share, so one is folded over the other",
                _ => "share one side, which can belong to two cells at most",
            };
            return Err(Flaw { cells: run.iter().take(3).map(|side| side.1).collect(), problem });
        }
        skin.sort_unstable_by_key(|facet| (facet.cell, facet.side));
        Ok(skin)
    }
}

/// Tells the two orientations of a side apart. Cells on opposite sides of it see opposite ones.
#[inline]
fn winds_upward(nodes: &[u32], corners: &[usize], lowest: u32) -> bool {
    let node = |position: usize| nodes[corners[position]];
    let last = corners.len() - 1;
    match (0..last).find(|&position| node(position) == lowest) {
        found if last == 1 => found.is_some(),
        Some(0) => node(1) < node(last),
        Some(position) => node(position + 1) < node(position - 1),
        None => node(0) < node(last - 1),
    }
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
