//! Orders a piece's unknowns by nested dissection of its cells, with the shared ones last.

use super::Layout;
use super::numbering::{NONE, Numbering};
use crate::linalg::Dissection;
use crate::mesh::Point;
use crate::mesh::bisect::{Site, Sites, bisect};

/// About how many unknowns a leaf of the tree holds. Smaller fronts cost more in bookkeeping than they save.
const LEAF_UNKNOWNS: usize = 20;

/// A range of cells, in the order that bisection leaves them.
struct Branch {
    end: u32,
    children: usize,
    parent: usize,
}

struct Tree {
    /// In post-order.
    branches: Vec<Branch>,
    /// For each cell, in its new order.
    leaves: Vec<usize>,
    leaf_cells: usize,
    units: Point,
}

impl Tree {
    fn grow(&mut self, sites: &mut [Site]) -> usize {
        let children = if sites.len() > self.leaf_cells {
            let middle = bisect(sites, 0.5, self.units);
            let (front, back) = sites.split_at_mut(middle);
            [self.grow(front), self.grow(back)].iter().copied().collect()
        } else {
            self.leaves.extend(std::iter::repeat_n(self.branches.len(), sites.len()));
            arrayvec::ArrayVec::<usize, 2>::new()
        };
        let index = self.branches.len();
        children.iter().for_each(|&child| self.branches[child].parent = index);
        self.branches.push(Branch { end: self.leaves.len() as u32, children: children.len(), parent: index });
        index
    }

    /// The smallest branch that holds both of these cells.
    fn holding(&self, [first, last]: [u32; 2]) -> usize {
        let mut branch = self.leaves[first as usize];
        while self.branches[branch].end <= last {
            branch = self.branches[branch].parent;
        }
        branch
    }
}

/// Each unknown's position, and the tree over all but the `shared` ones, which keep their order at the end.
/// An unknown is eliminated in the smallest branch that holds all its cells.
pub fn order(layout: &Layout, numbering: &Numbering, shared: &[u32]) -> (Vec<u32>, Dissection) {
    let Sites { mut sites, cell_extent } = Sites::of(layout.mesh);
    let leaf_cells = (LEAF_UNKNOWNS * sites.len() / numbering.count.max(1)).max(1);
    let mut tree =
        Tree { branches: Vec::new(), leaves: Vec::with_capacity(sites.len()), leaf_cells, units: cell_extent };
    let root = tree.grow(&mut sites);

    let mut spans = vec![[u32::MAX, 0]; numbering.count];
    for (place, site) in sites.iter().enumerate() {
        let dofs = |&node: &u32| &numbering.unknowns[node as usize * layout.components..][..layout.components];
        for &unknown in layout.cell_nodes(site.cell as usize).iter().flat_map(dofs) {
            if let Some([first, last]) = spans.get_mut(unknown as usize) {
                (*first, *last) = ((*first).min(place as u32), place as u32);
            }
        }
    }
    let mut positions = vec![NONE; numbering.count];
    let first_shared = numbering.count - shared.len();
    shared.iter().zip(first_shared as u32..).for_each(|(&unknown, position)| positions[unknown as usize] = position);

    // A labelled unknown may be a ghost too, and so meet cells that it does not belong to.
    let branch_of =
        |unknown: usize| if unknown < numbering.labelled.len() { root } else { tree.holding(spans[unknown]) };
    let inner: Vec<(usize, usize)> =
        (0..numbering.count).filter(|&u| positions[u] == NONE).map(|u| (u, branch_of(u))).collect();
    let mut next = vec![0; root + 2];
    inner.iter().for_each(|&(_, branch)| next[branch + 1] += 1);
    (0..=root).for_each(|branch| next[branch + 1] += next[branch]);
    for (unknown, branch) in inner {
        positions[unknown] = next[branch] as u32;
        next[branch] += 1;
    }
    let nodes = next.into_iter().zip(&tree.branches).map(|(end, branch)| (end, branch.children)).collect();
    (positions, Dissection { nodes })
}
