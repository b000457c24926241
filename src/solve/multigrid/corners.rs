//! Coarsening from elements of a higher order to first-order ones (p-coarsening), whose prolongation the mesh gives.

use super::NONE;
use super::coarsening::Aggregates;
use super::level::Block;
use crate::linalg::tiled::{Rows, Tile};

/// For each node of a block that is no corner, its corners that are not constrained, each with its weight.
pub struct Middles {
    /// For each node, its row in `corners`, or none.
    pub rows: Vec<u32>,
    pub corners: Rows<f64>,
}

/// Each owned corner is a coarse node.
pub fn aggregate<const N: usize>(block: &Block<N>, middles: &Middles) -> Aggregates {
    let (mut of_node, mut centres) = (vec![NONE; block.size()], Vec::new());
    for node in (0..block.size()).filter(|&node| block.owns(node) && middles.rows[node] == NONE) {
        of_node[node] = centres.len() as u32;
        centres.push(block.points[node]);
    }
    Aggregates::new(of_node, centres)
}

/// The block's rows of the prolongation. A node's owner gives its whole row.
pub fn interpolate<const N: usize>(block: &Block<N>, middles: &Middles, aggregates: &Aggregates) -> Rows<Tile<N, N>> {
    let mut rows = Rows::with_capacity(block.size(), 2 * block.size());
    for node in 0..block.size() {
        let mut take = |corner: usize, weight: f64| {
            let weights = std::array::from_fn(|i| std::array::from_fn(|j| if i == j { weight } else { 0.0 }));
            rows.push(aggregates.of_node[corner], block.free_rows(node, weights));
        };
        match middles.rows[node] {
            _ if !block.owns(node) => {}
            NONE => take(node, 1.0),
            row => middles.corners.row(row as usize).for_each(|(corner, &weight)| take(corner, weight)),
        }
        rows.close_row();
    }
    rows
}
