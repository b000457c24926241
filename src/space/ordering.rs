//! Orders a piece's unknowns by nested dissection, with the shared ones last. It bisects the cells' corners, which are
//! fewer than the cells, and each cell goes with its first corner.

use super::{Layout, NONE, Numbering};
use crate::linalg::Dissection;
use crate::mesh::bisect::{Site, bisect};
use crate::mesh::point::{self, Bounds};
use crate::mesh::{Mesh, Order, Point};

/// A leaf of the tree holds at most about this many unknowns. Smaller fronts cost more in bookkeeping than they save.
const LEAF_UNKNOWNS: usize = 25;
/// About how many cells are measured to find their mean extent.
const SAMPLES: usize = 100;

struct Tree {
    /// For each branch in post-order, its first descendant, or the branch itself if it is a leaf.
    firsts: Vec<u32>,
    parents: Vec<u32>,
    /// The leaf that holds each corner node.
    leaves: Vec<u32>,
    leaf_corners: usize,
    units: Point,
}

impl Tree {
    fn new(mesh: &Mesh, unknowns: usize) -> Self {
        let mut sites = corners(mesh);
        let (leaves, units) = (vec![0; mesh.points.len()], cell_extent(mesh));
        let leaf_corners = (LEAF_UNKNOWNS * sites.len()).div_ceil(unknowns.max(1));
        let mut tree = Self { firsts: Vec::new(), parents: Vec::new(), leaves, leaf_corners, units };
        tree.grow(&mut sites);
        tree
    }

    fn grow(&mut self, sites: &mut [Site]) -> usize {
        let first = self.firsts.len() as u32;
        if sites.len() > self.leaf_corners {
            let middle = bisect(sites, self.units);
            let (front, back) = sites.split_at_mut(middle);
            for child in [self.grow(front), self.grow(back)] {
                self.parents[child] = self.firsts.len() as u32;
            }
        } else {
            sites.iter().for_each(|site| self.leaves[site.index as usize] = first);
        }
        self.firsts.push(first);
        self.parents.push(NONE);
        self.firsts.len() - 1
    }

    /// For each node, the first and the last leaf of its cells.
    fn spans(&self, layout: &Layout) -> Vec<[u32; 2]> {
        let mut spans = vec![[NONE, 0]; self.leaves.len()];
        for cell in 0..layout.mesh.cell_count() {
            let corners = layout.mesh.cell_nodes(cell, Order::First);
            let leaf = corners.iter().fold(NONE, |first, &corner| first.min(self.leaves[corner as usize]));
            for &node in layout.cell_nodes(cell) {
                let [first, last] = &mut spans[node as usize];
                (*first, *last) = (leaf.min(*first), leaf.max(*last));
            }
        }
        spans
    }

    /// The lowest common ancestor of two leaves.
    fn holding(&self, [first, last]: [u32; 2]) -> u32 {
        let mut branch = first;
        while branch < last {
            branch = self.parents[branch as usize];
        }
        branch
    }

    /// The elimination tree, in which a branch without unknowns leaves its children to its parent. `ends` has where
    /// each branch's unknowns end.
    fn dissection(&self, ends: &[u32]) -> Dissection {
        let (mut nodes, mut waiting, mut start) = (Vec::with_capacity(ends.len()), Vec::new(), 0);
        for (branch, (&end, &first)) in ends.iter().zip(&self.firsts).enumerate() {
            if std::mem::replace(&mut start, end) < end {
                let children = waiting.iter().rev().take_while(|&&child| child >= first).count();
                waiting.truncate(waiting.len() - children);
                waiting.push(branch as u32);
                nodes.push((end as usize, children));
            }
        }
        Dissection { nodes }
    }
}

fn corners(mesh: &Mesh) -> Vec<Site> {
    let bounds = mesh.bounds();
    let unit = bounds.diagonal().recip();
    let site = |node: u32| Site::new(point::scale(point::sub(mesh.point(node), bounds.low), unit), node);
    let nodes = 0..mesh.points.len() as u32;
    if mesh.order == Order::First {
        return nodes.map(site).collect();
    }
    let mut is_corner = vec![false; mesh.points.len()];
    for cell in 0..mesh.cell_count() {
        mesh.cell_nodes(cell, Order::First).iter().for_each(|&corner| is_corner[corner as usize] = true);
    }
    nodes.filter(|&node| is_corner[node as usize]).map(site).collect()
}

/// A vector proportional to the cells' mean extent along each axis.
fn cell_extent(mesh: &Mesh) -> Point {
    let extent = |cell| Bounds::of(mesh.cell_nodes(cell, Order::First).iter().map(|&node| mesh.point(node))).extent();
    (0..mesh.cell_count()).step_by((mesh.cell_count() / SAMPLES) | 1).map(extent).fold([0.0; 3], point::add)
}

/// Each unknown's position, and the tree over all but the `shared` ones, which keep their order at the end.
/// An unknown is eliminated in the smallest branch that holds all its cells.
/// The unknowns of the `fields`, which have one mesh, are numbered one field after the other.
pub fn order(fields: &[(&Layout, &Numbering)], shared: &[u32]) -> (Vec<u32>, Dissection) {
    let count = fields.iter().map(|field| field.1.count).sum();
    let tree = Tree::new(&fields[0].0.mesh, count);
    let root = tree.firsts.len() - 1;
    let mut branches = vec![root as u32; count];
    let mut rest = &mut branches[..];
    for (layout, numbering) in fields {
        let own = rest.split_off_mut(..numbering.count).expect("all unknowns were counted");
        let mut assign = |node: usize, branch: u32| {
            let unknowns = &numbering.unknowns[node * layout.components..][..layout.components];
            unknowns.iter().filter(|&&unknown| unknown != NONE).for_each(|&unknown| own[unknown as usize] = branch);
        };
        for (node, span) in tree.spans(layout).into_iter().enumerate().filter(|(_, span)| span[0] != NONE) {
            assign(node, tree.holding(span));
        }
        // A labelled unknown may be a ghost too, and so meet cells that it does not belong to. It stays at the root.
        layout.shared_nodes().for_each(|(node, ..)| assign(node, root as u32));
    }
    shared.iter().for_each(|&unknown| branches[unknown as usize] = root as u32 + 1);

    let mut next = vec![0; root + 3];
    branches.iter().for_each(|&branch| next[branch as usize + 1] += 1);
    (0..=root).for_each(|branch| next[branch + 1] += next[branch]);
    let mut positions = branches;
    for position in &mut positions {
        let next = &mut next[*position as usize];
        (*position, *next) = (*next, *next + 1);
    }
    shared.iter().zip(next[root]..).for_each(|(&unknown, position)| positions[unknown as usize] = position);
    (positions, tree.dissection(&next[..=root]))
}
