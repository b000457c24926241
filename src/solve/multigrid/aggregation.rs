//! Aggregation: joins each of a block's nodes with those to which it is most strongly connected.

use super::NONE;
use super::coarsening::Aggregates;
use super::level::{Block, strength};
use crate::linalg::tiled::Rows;
use crate::mesh::point;

/// A connection is strong for a node if its strength is at least this part of the node's strongest.
pub const STRONG: f64 = 0.25;

/// For each owned node, its strong connections to owned nodes, each with its strength.
fn strong_connections<const N: usize>(block: &Block<N>, translations: usize) -> Rows<f64> {
    let (neighbours, mut ties) = (block.matrix.neighbours(), Rows::with_capacity(block.size(), 8 * block.size()));
    for node in 0..block.size() {
        neighbours.of(node, |other, tile| {
            let strength = strength(tile, translations);
            if strength > STRONG * block.strongest[node] && block.owns(node) && block.owns(other) {
                ties.push(other as u32, strength);
            }
        });
        ties.close_row();
    }
    ties
}

/// Forms a block's aggregates. A node without a connection of positive strength is in none: smoothing alone solves for
/// it.
pub fn aggregate<const N: usize>(block: &Block<N>, translations: usize) -> Aggregates {
    let ties = strong_connections(block, translations);
    // A connection must be strong for both ends, or a poor conductor would join two good ones.
    let mutual = |node: usize| {
        ties.row(node).filter(|&(other, &strength)| strength > STRONG * block.strongest[other]).map(|tie| tie.0)
    };
    let (mut of_node, mut count) = (vec![NONE; block.size()], 0);
    for node in 0..block.size() {
        if of_node[node] == NONE && mutual(node).next().is_some() && mutual(node).all(|other| of_node[other] == NONE) {
            mutual(node).chain([node]).for_each(|member| of_node[member] = count);
            count += 1;
        }
    }

    let seeded = of_node.clone();
    for node in
        (0..block.size()).filter(|&node| seeded[node] == NONE && block.owns(node) && block.strongest[node] > 0.0)
    {
        let nearest = ties.row(node).filter(|tie| seeded[tie.0] != NONE).max_by(|a, b| a.1.total_cmp(b.1));
        let joined = nearest
            .map(|tie| seeded[tie.0])
            .or_else(|| ties.row(node).map(|tie| of_node[tie.0]).find(|&aggregate| aggregate != NONE));
        of_node[node] = joined.unwrap_or(count);
        count += u32::from(joined.is_none());
    }

    let mut sums = vec![([0.0; 3], 0.0); count as usize];
    for (&aggregate, &at) in of_node.iter().zip(&block.points).filter(|member| *member.0 != NONE) {
        let (sum, members) = &mut sums[aggregate as usize];
        (*sum, *members) = (point::add(*sum, at), *members + 1.0);
    }
    Aggregates::new(of_node, sums.into_iter().map(|(sum, members)| point::scale(sum, 1.0 / members)).collect())
}
