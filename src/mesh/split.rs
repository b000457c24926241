//! Cuts a mesh into connected, compact sets of cells.

use super::bisect::{Site, Sites, bisect};
use super::{Mesh, Order, Point};

/// About `count` sets of cells: more if one falls apart or is `too_heavy`, and never more than there are cells.
/// `reach` says how far, relatively, influence carries along each axis.
pub fn split(mesh: &Mesh, count: usize, reach: Point, too_heavy: &dyn Fn(&[Site]) -> bool) -> Vec<Vec<u32>> {
    let Sites { mut sites, cell_extent } = Sites::of(mesh);
    // Pieces that are square in cells have the shortest cuts, and those square in reach converge fastest.
    let units = std::array::from_fn(|axis| (cell_extent[axis] * reach[axis]).sqrt());
    let mut components = Components { mesh, parents: vec![0; mesh.points.len()] };
    let mut pieces = Vec::new();
    let mut waiting = vec![(&mut sites[..], count)];
    while let Some((sites, count)) = waiting.pop() {
        if sites.len() == 1 || (count <= 1 && !too_heavy(sites)) {
            components.separate(sites, &mut pieces);
            continue;
        }
        let count = count.max(2);
        let front = bisect(sites, (count / 2) as f64 / count as f64, units);
        let in_front = ((count * front + sites.len() / 2) / sites.len()).clamp(1, count - 1);
        let (front, back) = sites.split_at_mut(front);
        waiting.extend([(back, count - in_front), (front, in_front)]);
    }
    pieces
}

/// Union-find over the nodes of one set of cells at a time.
struct Components<'m> {
    mesh: &'m Mesh,
    parents: Vec<u32>,
}

impl Components<'_> {
    fn root(&mut self, mut node: u32) -> u32 {
        while self.parents[node as usize] != node {
            let grandparent = self.parents[self.parents[node as usize] as usize];
            self.parents[node as usize] = grandparent;
            node = grandparent;
        }
        node
    }

    /// Appends the sets of cells that hang together by their corners.
    fn separate(&mut self, sites: &[Site], pieces: &mut Vec<Vec<u32>>) {
        let mesh = self.mesh;
        let mut cells: Vec<u32> = sites.iter().map(|site| site.cell).collect();
        cells.sort_unstable();
        let corners = |cell: u32| mesh.cell_nodes(cell as usize, Order::First);
        cells.iter().flat_map(|&cell| corners(cell)).for_each(|&node| self.parents[node as usize] = node);
        for &cell in &cells {
            let mut lowest = self.root(corners(cell)[0]);
            for &node in &corners(cell)[1..] {
                let root = self.root(node);
                self.parents[root.max(lowest) as usize] = root.min(lowest);
                lowest = root.min(lowest);
            }
        }
        cells.sort_by_key(|&cell| self.root(corners(cell)[0]));
        let mut last_root = None;
        for cell in cells {
            let root = Some(self.root(corners(cell)[0]));
            if std::mem::replace(&mut last_root, root) != root {
                pieces.push(Vec::new());
            }
            pieces.last_mut().expect("the first cell opens a piece").push(cell);
        }
    }
}
