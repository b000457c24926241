//! Cuts a mesh into connected, compact sets of cells.

use rayon::prelude::*;

use super::bisect::{Site, Sites, bisect};
use super::classes::classes;
use super::{Mesh, Point};

const NOWHERE: u32 = u32::MAX;
/// Sets of this many cells are large enough for cells that coincide to stay together.
const AMPLE: usize = 64;

/// Some cells of a mesh, with their points numbered in the order in which the cells name them.
pub struct Excerpt {
    /// In rising order.
    pub cells: Vec<u32>,
    /// The number of each point in the whole mesh.
    pub points: Vec<u32>,
    /// Those of all the cells, in the excerpt's numbers.
    pub nodes: Vec<u32>,
}

/// About `count` sets of cells: more if one falls apart or is `too_heavy`, and never more than there are cells.
/// `reach` says how far, relatively, influence carries along each axis.
pub fn split(mesh: &Mesh, count: usize, reach: Point, too_heavy: &(dyn Fn(&[u32]) -> bool + Sync)) -> Vec<Excerpt> {
    let (Sites { mut sites, cell_extent }, follows) = Sites::in_runs(mesh, mesh.cell_count() >= AMPLE * count);
    // Pieces that are square in cells have the shortest cuts, and those square in reach converge fastest.
    let units = std::array::from_fn(|axis| (cell_extent[axis] * reach[axis]).sqrt());
    let sets = Splitter { units, follows, too_heavy }.sets(&mut sites, count);
    drop(sites);
    let connected = |locals: &mut Vec<u32>, cells| connected_excerpts(mesh, cells, locals);
    sets.into_par_iter().map_init(|| vec![NOWHERE; mesh.points.len()], connected).flatten_iter().collect()
}

struct Splitter<'a> {
    units: Point,
    /// For each cell, whether it has no site but goes with the cell before it.
    follows: Vec<bool>,
    too_heavy: &'a (dyn Fn(&[u32]) -> bool + Sync),
}

impl Splitter<'_> {
    fn sets(&self, sites: &mut [Site], count: usize) -> Vec<Vec<u32>> {
        if sites.len() == 1 || count <= 1 {
            let cells = self.cells(sites);
            if sites.len() == 1 || !(self.too_heavy)(&cells) {
                return vec![cells];
            }
        }
        let count = count.max(2);
        let front = bisect(sites, (count / 2) as f64 / count as f64, self.units);
        let in_front = ((count * front + sites.len() / 2) / sites.len()).clamp(1, count - 1);
        let (front, back) = sites.split_at_mut(front);
        let (mut sets, more) = rayon::join(|| self.sets(front, in_front), || self.sets(back, count - in_front));
        sets.extend(more);
        sets
    }

    fn cells(&self, sites: &[Site]) -> Vec<u32> {
        let mut firsts: Vec<u32> = sites.iter().map(|site| site.cell).collect();
        firsts.sort_unstable();
        let mut cells = Vec::with_capacity(firsts.len());
        for first in firsts {
            cells.push(first);
            let followers = self.follows[first as usize + 1..].iter().take_while(|&&follows| follows);
            followers.zip(first + 1..).for_each(|(_, cell)| cells.push(cell));
        }
        cells
    }
}

/// The parts of a set of cells that hang together by their nodes.
fn connected_excerpts(mesh: &Mesh, cells: Vec<u32>, locals: &mut [u32]) -> Vec<Excerpt> {
    let (whole, joints) = excerpt(mesh, cells, locals);
    let class_of = classes(joints.islands, joints.bridges.into_iter());
    if class_of.iter().all(|&class| class == 0) {
        return vec![whole];
    }
    let (mut sets, mut slot) = (vec![Vec::new(); joints.islands], 0);
    for cell in whole.cells {
        sets[class_of[joints.island_of[whole.nodes[slot] as usize] as usize]].push(cell);
        slot += mesh.cell(cell as usize).len();
    }
    sets.into_iter().filter(|cells| !cells.is_empty()).map(|cells| excerpt(mesh, cells, locals).0).collect()
}

/// A cell that meets no earlier one starts an island. Later cells join the island of a point of theirs.
#[derive(Default)]
struct Joints {
    islands: usize,
    /// By point.
    island_of: Vec<u32>,
    /// Pairs of islands that one cell touches.
    bridges: Vec<[usize; 2]>,
}

impl Joints {
    /// The cell's new points follow those that have an island.
    #[inline]
    fn add_cell(&mut self, nodes: &[u32], points: usize) {
        let oldest = nodes.iter().fold(NOWHERE, |oldest, &node| oldest.min(node)) as usize;
        let island = self.island_of.get(oldest).copied().unwrap_or_else(|| {
            self.islands += 1;
            self.islands as u32 - 1
        });
        while self.island_of.len() < points {
            self.island_of.push(island);
        }
        for &node in nodes.iter().take_while(|_| self.islands > 1) {
            let other = std::mem::replace(&mut self.island_of[node as usize], island);
            if other != island {
                self.bridges.push([island as usize, other as usize]);
            }
        }
    }
}

/// `locals` is scratch space for the mesh's points, full of `NOWHERE` before and after.
fn excerpt(mesh: &Mesh, cells: Vec<u32>, locals: &mut [u32]) -> (Excerpt, Joints) {
    let mut nodes = Vec::with_capacity(cells.iter().map(|&cell| mesh.cell(cell as usize).len()).sum());
    let (mut points, mut joints) = (Vec::with_capacity(cells.len()), Joints::default());
    for &cell in &cells {
        let start = nodes.len();
        nodes.extend(mesh.cell(cell as usize).iter().map(|&node| {
            let local = &mut locals[node as usize];
            if *local == NOWHERE {
                *local = points.len() as u32;
                points.push(node);
            }
            *local
        }));
        joints.add_cell(&nodes[start..], points.len());
    }
    points.iter().for_each(|&node| locals[node as usize] = NOWHERE);
    (Excerpt { cells, points, nodes }, joints)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::mesh::{Order, Shape};

    #[test]
    fn cells_in_any_order_fall_into_exactly_their_connected_sets() {
        // Three strips of triangles, which share no node.
        let (mut mesh, mut random) = (Mesh::new(2, Order::First), fastrand::Rng::with_seed(3));
        mesh.points = (0..300).map(|node| [f64::from(node / 2), f64::from(node % 2), 0.0]).collect();
        let mut firsts = (0..300).filter(|node| node % 100 < 98).collect_vec();
        random.shuffle(&mut firsts);
        firsts.iter().for_each(|&first| mesh.push_cell(Shape::Triangle, first..first + 3));

        let excerpts = split(&mesh, 1, [1.0; 3], &|_| false);
        assert_eq!(excerpts.iter().map(|excerpt| excerpt.cells.len()).collect_vec(), [98; 3]);
        for Excerpt { cells, points, nodes } in excerpts {
            assert!(points.iter().map(|point| point / 100).all_equal());
            let in_whole = cells.iter().flat_map(|&cell| mesh.cell(cell as usize));
            assert!(in_whole.eq(nodes.iter().map(|&node| &points[node as usize])));
        }
    }
}
