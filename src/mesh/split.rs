//! Cuts a mesh into connected, compact sets of cells.

use std::ops::Range;

use rayon::prelude::*;

use super::excerpt::{Copier, Excerpt};
use super::sites::{Selection, Sites};
use super::{Mesh, Point};

/// If the sets have at least this many cells on average, cells whose sites coincide stay together.
const AMPLE: usize = 64;

/// Judges a set of cells, which come in runs.
type Test<'a> = &'a (dyn Fn(&[Range<u32>]) -> bool + Sync);

/// About `count` sets of cells: more if one falls apart or is `too_heavy`, and never more than there are cells.
/// `reach` says how far, relatively, influence carries along each axis.
pub fn split(mesh: &Mesh, count: usize, reach: Point, too_heavy: Test) -> Vec<Excerpt> {
    let all = Vec::from_iter(std::iter::once(0..mesh.cell_count() as u32));
    let sets = if count <= 1 && !too_heavy(&all) {
        vec![all]
    } else {
        let sites = Sites::of(mesh, mesh.cell_count() >= AMPLE * count);
        // Pieces that are square in cells have the shortest cuts, and those square in reach converge fastest.
        let units = std::array::from_fn(|axis| (sites.cell_extent[axis] * reach[axis]).sqrt());
        sets(sites.all(), count, units, too_heavy)
    };
    sets.into_par_iter().map_init(|| Copier::new(mesh), Copier::connected).flatten_iter().collect()
}

fn sets(sites: Selection, count: usize, units: Point, too_heavy: Test) -> Vec<Vec<Range<u32>>> {
    let total = sites.count();
    if total == 1 || count <= 1 {
        let cells = sites.cells();
        if total == 1 || !too_heavy(&cells) {
            return vec![cells];
        }
    }
    let count = count.max(2);
    let [front, back] = sites.bisect((count / 2) as f64 / count as f64, units);
    let in_front = ((count * front.count() + total / 2) / total).clamp(1, count - 1);
    let (mut sets, more) =
        rayon::join(|| sets(front, in_front, units, too_heavy), || sets(back, count - in_front, units, too_heavy));
    sets.extend(more);
    sets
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
        assert_eq!(excerpts.iter().map(|excerpt| excerpt.mesh.cell_count()).collect_vec(), [98; 3]);
        assert!(excerpts.iter().all(|excerpt| excerpt.points.iter().map(|point| point / 100).all_equal()));
        assert_cover(&mesh, &excerpts);
    }

    /// Each cell is in one excerpt, with the same shape and the same points.
    fn assert_cover(whole: &Mesh, excerpts: &[Excerpt]) {
        let all = excerpts.iter().flat_map(|excerpt| excerpt.cells.iter().cloned().flatten());
        assert!(all.sorted().eq(0..whole.cell_count() as u32));
        for Excerpt { cells, points, mesh } in excerpts {
            for (local, cell) in cells.iter().cloned().flatten().enumerate() {
                assert_eq!(mesh.shapes[local], whole.shapes[cell as usize]);
                assert!(mesh.cell(local).iter().map(|&node| &points[node as usize]).eq(whole.cell(cell as usize)));
            }
        }
    }

    #[test]
    fn a_mixed_grid_is_cut_into_equal_squares_in_any_order_of_its_cells() {
        for is_shuffled in [false, true] {
            let mut mesh = Mesh::new(2, Order::First);
            mesh.points = (0..41 * 41).map(|node| [f64::from(node % 41), f64::from(node / 41), 0.0]).collect();
            let mut blocks = (0..40 * 41).filter(|node| node % 41 < 40).collect_vec();
            if is_shuffled {
                fastrand::Rng::with_seed(1).shuffle(&mut blocks);
            }
            for node in blocks {
                if node / 41 % 3 == 0 {
                    mesh.push_cell(Shape::Quadrangle, [node, node + 1, node + 42, node + 41]);
                } else {
                    mesh.push_cell(Shape::Triangle, [node, node + 1, node + 42]);
                    mesh.push_cell(Shape::Triangle, [node, node + 42, node + 41]);
                }
            }
            let excerpts = split(&mesh, 16, [1.0; 3], &|_| false);
            assert_eq!(excerpts.iter().map(|excerpt| excerpt.points.len()).collect_vec(), [121; 16]);
            assert_cover(&mesh, &excerpts);
        }
    }

    #[test]
    fn cells_that_coincide_are_parted_if_each_is_to_be_a_piece() {
        let mut mesh = Mesh::new(2, Order::First);
        mesh.points = vec![[0.0; 3], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0]];
        [[0, 1, 2], [0, 2, 3]].into_iter().for_each(|nodes| mesh.push_cell(Shape::Triangle, nodes));
        let excerpts = split(&mesh, 5, [1.0; 3], &|_| false);
        assert_eq!(excerpts.len(), 2);
        assert_cover(&mesh, &excerpts);
    }
}
