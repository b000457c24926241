//! Smoothed aggregation. In the tentative prolongation `T` each aggregate moves as a rigid body, or by a constant, and
//! a Jacobi step smooths the jumps between the aggregates: `P = (I - ω D⁻¹ A) T`.

use super::NONE;
use super::aggregation::STRONG;
use super::coarsening::Aggregates;
use super::level::{Block, strength};
use crate::linalg::tiled::{RowSums, Rows, Tile, tile};
use crate::mesh::{Point, point};

const POWER_STEPS: usize = 3;
/// `ω` times the estimate of the largest eigenvalue. It would be 4/3 if the estimate did not fall short.
const DAMPING: f64 = 1.2;

/// The near-null space at the end of `arm`: the first `N` translations and rotations there under each of `M` rigid-body
/// modes.
#[inline(always)]
fn rigid<const N: usize, const M: usize>([x, y, z]: Point) -> Tile<N, M> {
    let turns = [[0.0, z, -y], [-z, 0.0, x], [y, -x, 0.0]];
    let entry = |i: usize, j: usize| match (M, i, j) {
        (3, 0..2, 2) => turns[i][2],
        (6, 0..3, 3..) => turns[i][j - 3],
        _ => f64::from(i == j),
    };
    std::array::from_fn(|i| std::array::from_fn(|j| entry(i, j)))
}

/// The block's part of each row of the prolongation. A block's matrix resists no rigid motion, so each block may have
/// an `ω` of its own.
pub fn interpolate<const N: usize, const M: usize>(
    block: &Block<N>,
    aggregates: &Aggregates,
    translations: usize,
) -> Rows<Tile<N, M>> {
    let inverses: Vec<_> = (0..block.size()).map(|node| tile::inverse(block.diagonal(node))).collect();
    let damping = DAMPING / largest_eigenvalue(block, &inverses);
    let moved = |node: usize, aggregate: u32| {
        block.free_rows(node, rigid::<N, M>(point::sub(block.points[node], aggregates.centres[aggregate as usize])))
    };
    let (neighbours, mut forces) = (block.matrix.neighbours(), RowSums::new(aggregates.centres.len()));
    let mut rows = Rows::with_capacity(block.size(), 5 * block.size());
    for (node, &own) in aggregates.of_node.iter().enumerate() {
        if own != NONE {
            tile::add_product(forces.entry(own), &block.matrix.diagonal[node], &moved(node, own));
            neighbours.of(node, |other, tile| {
                // A weak neighbour counts as moving with this node's aggregate, which keeps the rows short.
                let is_strong = strength(tile, translations) > STRONG * block.strongest[node];
                let aggregate = if is_strong { aggregates.of_node[other] } else { own };
                if aggregate != NONE {
                    tile::add_product(forces.entry(aggregate), tile, &moved(other, aggregate));
                }
            });
            let mut step = tile::zero();
            // Plain aggregates keep the upwinding that convection needs on the coarse levels.
            let peclet = block.skews.get(node).map_or(0.0, |skew| skew / tile::trace(block.diagonal(node), N).abs());
            tile::add(&mut step, -damping * (1.0 - peclet).max(0.0), &inverses[node]);
            forces.drain(|aggregate, force| {
                let mut weights = if aggregate == own && block.owns(node) { moved(node, own) } else { tile::zero() };
                tile::add_product(&mut weights, &step, force);
                rows.push(aggregate, weights);
            });
        }
        rows.close_row();
    }
    rows
}

/// The largest eigenvalue of `D⁻¹ A`, by the power method, whose few steps fall a little short.
fn largest_eigenvalue<const N: usize>(block: &Block<N>, inverses: &[Tile<N, N>]) -> f64 {
    let mut random = fastrand::Rng::with_seed(0);
    let start = |inverse: &Tile<N, N>| std::array::from_fn(|i| (random.f64() - 0.5) * inverse[i][i].abs().sqrt());
    let (mut values, mut estimate): (Vec<[f64; N]>, f64) = (inverses.iter().map(start).collect(), 1.0);
    let mut last_energy = f64::NAN;
    for _ in 0..POWER_STEPS {
        let mut forces = vec![[0.0; N]; block.size()];
        for node in 0..block.size() {
            let mut sum = [0.0; N];
            tile::add_times(&mut sum, 1.0, &block.matrix.diagonal[node], &values[node]);
            for (other, [own, mirror]) in block.matrix.earlier(node) {
                tile::add_times(&mut sum, 1.0, own, &values[other]);
                tile::add_transposed_times(&mut forces[other], 1.0, mirror, &values[node]);
            }
            forces[node] = sum;
        }
        for ((value, inverse), force) in values.iter_mut().zip(inverses).zip(&forces) {
            *value = [0.0; N];
            tile::add_times(value, 1.0, inverse, force);
        }
        let energy = crate::linalg::dot(values.as_flattened(), forces.as_flattened());
        estimate = (energy / std::mem::replace(&mut last_energy, energy)).sqrt();
    }
    estimate.max(1.0)
}
