//! Sends the field to the root, a few pieces at a time and only when it asks, so that it never holds the whole.

use itertools::Itertools;
use ndarray::Array2;

use super::Host;
use crate::bus::{Bus, ROOT};
use crate::linalg::axpy;
use crate::protocol::{Piece, Topic};
use crate::solver::field::{Fields, Nodal};
use crate::store::{Array, Block, Cells};
use crate::threads;

const PIECES_A_MESSAGE: usize = 16;

impl Host<'_> {
    /// On the root, `write` gets every piece's block, numbered within its subdomain.
    pub async fn stream(&self, bus: &Bus<'_>, arrays: &[Array], with_mesh: bool, mut write: impl FnMut(Block)) {
        let fields = self.fields();
        let nodal = self.nodal_values(bus, &fields).await;
        let block = |(piece, nodal): (&Piece, &Nodal)| Block {
            subdomain: piece.subdomain(),
            first: piece.first,
            mesh: with_mesh.then(|| cells(piece)),
            arrays: arrays.iter().map(|&array| nodal.table(array, piece.owned_points())).collect(),
        };
        let mut blocks = self.pieces.iter().zip(&nodal).map(block);
        let mut next_batch = || blocks.by_ref().take(PIECES_A_MESSAGE).collect_vec();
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
    async fn nodal_values<'a>(&self, bus: &Bus<'_>, fields: &'a [Fields<'a>]) -> Vec<Nodal<'a>> {
        let mut nodal: Vec<_> = threads::map(fields.iter(), Nodal::new).collect();
        let lent = self.pieces.iter().zip(&nodal).flat_map(|(piece, nodal)| {
            let borrowed = piece.borrowed.iter().zip(&nodal.sums[piece.owned_points()..]);
            borrowed.map(|(&(number, rank), sums)| (rank as usize, (piece.subdomain(), number as usize, *sums)))
        });
        let starts = self.pieces.iter().map(|piece| (piece.subdomain(), piece.first.points)).collect_vec();
        for (subdomain, number, sums) in bus.deliver(Topic::Field, lent.collect_vec()).await {
            let owner = starts.partition_point(|&start| start <= (subdomain, number)) - 1;
            axpy(&mut nodal[owner].sums[number - starts[owner].1], 1.0, &sums);
        }
        nodal
    }
}

fn cells(piece: &Piece) -> Cells {
    let (mesh, owned) = (&piece.mesh, piece.owned_points());
    let number = |&node: &u32| match (node as usize).checked_sub(owned) {
        None => piece.first.points as u32 + node,
        Some(borrowed) => piece.borrowed[borrowed].0,
    };
    let (connectivity, points) = (mesh.nodes.iter().map(number).collect(), Array2::from(mesh.points[..owned].to_vec()));
    Cells { order: mesh.order, shapes: mesh.shapes.clone(), connectivity, points }
}
