//! Sends the field to the root, a few pieces at a time and only when it asks, so that it never holds the whole.

use itertools::Itertools;
use ndarray::{Array1, Array2};
use rayon::prelude::*;

use super::host::Solved;
use crate::bus::{Bus, ROOT};
use crate::mesh::{Point, point};
use crate::protocol::Topic;
use crate::solver::fem::Solution;
use crate::store::Block;

const PIECES_A_MESSAGE: usize = 16;

/// For each point of a piece, a weighted sum of fluxes and the sum of the weights.
type FluxSums = Vec<(Point, f64)>;

impl Solved<'_> {
    /// On the root, `write` gets every piece's block, numbered within its subdomain.
    pub async fn stream(&self, bus: &Bus<'_>, mut write: impl FnMut(Block)) {
        let fluxes = self.nodal_fluxes(bus).await;
        let mut batches = self.solutions.chunks(PIECES_A_MESSAGE).zip(fluxes.chunks(PIECES_A_MESSAGE));
        let mut next_batch = || -> Vec<Block> {
            let (solutions, fluxes) = batches.next().unwrap_or_default();
            solutions.iter().zip(fluxes).map(|(solution, fluxes)| block(solution, fluxes)).collect()
        };
        if !bus.is_root() {
            loop {
                let batch = next_batch();
                let is_last = batch.is_empty();
                bus.receive::<()>(ROOT, Topic::Field).await;
                bus.send(ROOT, Topic::Field, batch);
                bus.flush().await;
                if is_last {
                    return;
                }
            }
        }
        for rank in 0..bus.ranks() {
            loop {
                let batch = if rank == ROOT {
                    next_batch()
                } else {
                    bus.send(rank, Topic::Field, ());
                    bus.receive(rank, Topic::Field).await
                };
                if batch.is_empty() {
                    break;
                }
                batch.into_iter().for_each(&mut write);
            }
        }
    }

    /// A point on a cut gets the cells of all the pieces around it, so that the cuts do not show.
    async fn nodal_fluxes(&self, bus: &Bus<'_>) -> Vec<FluxSums> {
        let mut fluxes: Vec<FluxSums> = self.solutions.par_iter().map(Solution::weighted_fluxes).collect();
        let lent = self.solutions.iter().zip(&fluxes).flat_map(|(solution, sums)| {
            let piece = solution.piece();
            let borrowed = piece.borrowed.iter().zip(&sums[piece.owned_points()..]);
            borrowed.map(|(&(number, rank), &sum)| (rank as usize, (piece.subdomain(), number as usize, sum)))
        });
        let starts = self
            .solutions
            .iter()
            .map(|solution| (solution.piece().subdomain(), solution.piece().first.points))
            .collect_vec();
        for (subdomain, number, (flux, weight)) in bus.deliver(Topic::Field, lent.collect_vec()).await {
            let owner = starts.partition_point(|&start| start <= (subdomain, number)) - 1;
            let sum = &mut fluxes[owner][number - starts[owner].1];
            *sum = (point::add(sum.0, flux), sum.1 + weight);
        }
        fluxes
    }
}

fn block(solution: &Solution, fluxes: &FluxSums) -> Block {
    let (piece, mesh) = (solution.piece(), &solution.piece().mesh);
    let owned = piece.owned_points();
    let number = |&node: &u32| match (node as usize).checked_sub(owned) {
        None => piece.first.points as u32 + node,
        Some(borrowed) => piece.borrowed[borrowed].0,
    };
    let mean = |&(sum, weight): &(Point, f64)| if weight > 0.0 { point::scale(sum, 1.0 / weight) } else { sum };
    Block {
        subdomain: piece.subdomain(),
        first: piece.first,
        order: mesh.order,
        shapes: mesh.shapes.clone(),
        connectivity: mesh.nodes.iter().map(number).collect(),
        points: Array2::from(mesh.points[..owned].to_vec()),
        u: Array1::from(solution.values()[..owned].to_vec()),
        flux: Array2::from(fluxes[..owned].iter().map(mean).collect_vec()),
    }
}
