//! The interface nodes of one level: those that blocks share. Each block numbers them last.

use itertools::Itertools;

use super::NONE;
use crate::bus::{Bus, Payload};
use crate::protocol::{Label, PieceId, Unknown};
use crate::solve::halo::{Blocks, Halo, plain};

pub struct InterfaceNodes {
    halo: Halo,
}

/// A block's number of nodes, and the labels of those that other blocks may have too.
pub type Labelled = (usize, Vec<(Label, u32)>);

impl InterfaceNodes {
    /// Finds the nodes that blocks share. Also returns each block's new numbers of its nodes; the inner ones keep their
    /// order.
    pub async fn connect(bus: &Bus<'_>, blocks: Vec<Labelled>) -> (Self, Vec<Vec<u32>>) {
        let candidates = blocks.iter().zip(0..).map(|((_, labels), index)| {
            let unknowns = labels.iter().map(|&(label, _)| Unknown { label, component: 0 });
            (PieceId { subdomain: bus.rank() as u32, index }, unknowns.collect())
        });
        let halo = Halo::connect(bus, candidates.collect()).await;
        let renumber = |(block, (count, labels)): (usize, Labelled)| {
            let (nodes, interface) = (rustc_hash::FxHashMap::from_iter(labels), halo.shared_by(block));
            let mut numbers = vec![NONE; count];
            interface
                .iter()
                .zip((count - interface.len()) as u32..)
                .for_each(|(unknown, number)| numbers[nodes[&unknown.label] as usize] = number);
            numbers.iter_mut().filter(|number| **number == NONE).zip(0..).for_each(|(number, next)| *number = next);
            numbers
        };
        let numbers = blocks.into_iter().enumerate().map(renumber).collect();
        (Self { halo }, numbers)
    }

    pub fn len(&self, block: usize) -> usize {
        self.halo.globs_of(block).map(|(_, range)| range.len()).sum()
    }

    /// The label of each interface node of a block.
    pub fn labels(&self, block: usize) -> impl Iterator<Item = Label> {
        self.halo.shared_by(block).into_iter().map(|unknown| unknown.label)
    }

    /// For each interface node of a block, the block's place among the node's sharers.
    pub fn places(&self, block: usize) -> impl Iterator<Item = usize> {
        self.halo.globs_of(block).flat_map(move |(glob, range)| {
            let place = glob.sharers.iter().position(|sharer| sharer.piece == self.halo.pieces[block].0);
            std::iter::repeat_n(place.expect("a block shares its globs"), range.len())
        })
    }

    /// The sums over all sharers of the blocks' `parts`, which have `width` numbers for each interface node.
    pub async fn sum(&self, bus: &Bus<'_>, width: usize, parts: &[Vec<f64>]) -> Vec<Vec<f64>> {
        self.sum_while(bus, width, parts, || ()).await
    }

    /// Like `sum`, with `work` done while the messages travel.
    pub async fn sum_while(
        &self,
        bus: &Bus<'_>,
        width: usize,
        parts: &[Vec<f64>],
        work: impl FnOnce(),
    ) -> Vec<Vec<f64>> {
        let layout = Blocks::new(self.halo.values.iter().map(|block| width * block.len()));
        let sums = self.halo.assemble_while(bus, &layout, parts, work).await;
        self.halo.pieces.iter().map(|(_, globs)| layout.pick(globs, plain(&sums))).collect()
    }

    /// Each block gives an item for each of its interface nodes, and gets the items of all the node's sharers, in their
    /// order.
    pub async fn pool<T: Payload + Clone>(&self, bus: &Bus<'_>, said: Vec<Vec<T>>) -> Vec<Vec<Vec<T>>> {
        let by_glob = |(block, said): (usize, Vec<T>)| {
            let mut said = said.into_iter();
            self.halo.globs_of(block).map(|(_, range)| said.by_ref().take(range.len()).collect_vec()).collect()
        };
        let heard = self.halo.pool(bus, said.into_iter().enumerate().map(by_glob).collect()).await;
        let of_glob = |&glob: &usize| {
            let sharers: &Vec<Vec<T>> = &heard[glob];
            (0..sharers[0].len()).map(|node| sharers.iter().map(|said| said[node].clone()).collect())
        };
        self.halo.pieces.iter().map(|(_, globs)| globs.iter().flat_map(of_glob).collect()).collect()
    }
}
