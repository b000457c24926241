//! The coarsest level, and other sets of nodes that the root solves for.

use itertools::Itertools;

use super::NONE;
use super::level::Level;
use crate::bus::{Agreed, Bus};
use crate::linalg::Symmetry;
use crate::protocol::{Label, Unknown};
use crate::solve::gathered::Gathered;

/// An aggregate of nodes on one line has no rotation about that line. Adding this part of the diagonal makes the matrix
/// regular all the same, and keeps the round-off of a cycle's single precision from growing along that rotation.
const MARGIN: f64 = 1e-8;

/// Gathers and factors the level on the root. A rank's unknowns are those of its blocks, one block after the other.
pub async fn gather<const N: usize>(bus: &Bus<'_>, level: &Level<N>, symmetry: Symmetry) -> Result<Gathered, Agreed> {
    let all = level.blocks.iter().map(|block| (0..block.size() as u32).collect()).collect_vec();
    gather_nodes(bus, level, &all, symmetry).await
}

/// Like `gather`, for the `members` of each block. The sharers of a node must agree on whether it is one.
pub async fn gather_nodes<const N: usize>(
    bus: &Bus<'_>,
    level: &Level<N>,
    members: &[Vec<u32>],
    symmetry: Symmetry,
) -> Result<Gathered, Agreed> {
    let (rank, mut names, mut entries) = (bus.rank() as u32, Vec::new(), Vec::new());
    for (index, (block, members)) in level.blocks.iter().zip(members).enumerate() {
        let (labels, mut firsts) = (level.interface_nodes.labels(index).collect_vec(), vec![NONE; block.size()]);
        for &node in members {
            let (label, family) = match (node as usize).checked_sub(block.inner) {
                Some(shared) => (labels[shared], 0),
                None => (Label { subdomain: rank, node, home: rank }, index as u32 + 1),
            };
            firsts[node as usize] = names.len() as u32;
            names.extend((0..N as u8).map(|component| (Unknown { label, component }, family)));
        }
        let mut add = |[node, i]: [usize; 2], [other, j]: [usize; 2], value: f64| {
            let (row, column) = (firsts[node] + i as u32, firsts[other] + j as u32);
            if symmetry == Symmetry::General || row >= column {
                entries.push((row, column, value));
            }
        };
        for (node, (i, j)) in members.iter().map(|&it| it as usize).cartesian_product((0..N).cartesian_product(0..N)) {
            add([node, i], [node, j], block.matrix.diagonal[node][i][j]);
            for (other, [own, mirror]) in block.matrix.earlier(node).filter(|entry| firsts[entry.0] != NONE) {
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
