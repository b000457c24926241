//! The coarsest level, which the root factors.

use itertools::Itertools;

use super::level::Level;
use crate::bus::{Agreed, Bus};
use crate::linalg::Symmetry;
use crate::protocol::{Label, Unknown};
use crate::solve::gathered::Gathered;

/// An aggregate of nodes on one line has no rotation about that line. Adding this part of the diagonal makes the matrix
/// regular all the same.
const MARGIN: f64 = 1e-11;

/// Gathers and factors the level on the root. A rank's unknowns are those of its blocks, one block after the other.
pub async fn gather<const N: usize>(bus: &Bus<'_>, level: &Level<N>, symmetry: Symmetry) -> Result<Gathered, Agreed> {
    let (rank, mut names, mut entries) = (bus.rank() as u32, Vec::new(), Vec::new());
    for (index, block) in level.blocks.iter().enumerate() {
        let first = names.len();
        let unshared =
            (0..block.inner).map(|node| (Label { subdomain: rank, node: node as u32, home: rank }, index as u32 + 1));
        for (label, family) in unshared.chain(level.interface_nodes.labels(index).map(|label| (label, 0))) {
            names.extend((0..N as u8).map(|component| (Unknown { label, component }, family)));
        }
        let mut add = |[node, i]: [usize; 2], [other, j]: [usize; 2], value: f64| {
            let (row, column) = (first + N * node + i, first + N * other + j);
            if symmetry == Symmetry::General || row >= column {
                entries.push((row as u32, column as u32, value));
            }
        };
        for (node, (i, j)) in (0..block.size()).cartesian_product((0..N).cartesian_product(0..N)) {
            add([node, i], [node, j], block.matrix.diagonal[node][i][j]);
            for (other, [own, mirror]) in block.matrix.earlier(node) {
                add([node, i], [other, j], own[i][j]);
                add([other, j], [node, i], mirror[i][j]);
            }
            if i == j && N > 1 && block.owns(node) {
                let (whole, largest) =
                    (block.diagonal(node), crate::linalg::max_abs(block.diagonal(node).as_flattened()));
                add(
                    [node, i],
                    [node, i],
                    if whole[i][i] > 1e-20 * largest { MARGIN * whole[i][i] } else { largest.max(1e-100) },
                );
            }
        }
    }
    Gathered::new(bus, symmetry, (names, entries)).await
}
