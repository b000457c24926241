//! Builds the next coarser level. Every sharer of a node gets the same row of the prolongation `P`, so each block's
//! part of the coarse matrix is the Galerkin product `Pᵀ A P` with its own `A`, and needs no messages.

use indexmap::IndexMap;
use itertools::{Itertools, izip};
use rustc_hash::FxBuildHasher;

use super::NONE;
use super::interface_nodes::{InterfaceNodes, Labelled};
use super::level::{Block, Draft, Level};
use crate::bus::Bus;
use crate::linalg::tiled::{RowSums, Rows, Tile, Transfer, galerkin, tile};
use crate::mesh::Point;
use crate::protocol::Label;
use crate::threads;

/// A coarse node, as blocks tell each other of it.
type Name = (Label, Point);

/// The coarse nodes that one block knows of: first its own, and then those that it has heard of.
pub struct Aggregates {
    /// For each fine node, its coarse node or none. At first only the owned nodes have one.
    pub of_node: Vec<u32>,
    pub centres: Vec<Point>,
    own: usize,
    /// The coarse nodes that other blocks may know too, by label.
    named: IndexMap<Label, u32, FxBuildHasher>,
    heard: Vec<Label>,
    /// The block's rank, its index on that rank, and how many blocks the rank has.
    origin: [u32; 3],
}

impl Aggregates {
    pub fn new(of_node: Vec<u32>, centres: Vec<Point>) -> Self {
        Self { own: centres.len(), of_node, centres, named: IndexMap::default(), heard: Vec::new(), origin: [0; 3] }
    }

    fn name(&mut self, aggregate: u32) -> Name {
        let [rank, block, blocks] = self.origin;
        let label = match (aggregate as usize).checked_sub(self.own) {
            Some(heard) => self.heard[heard],
            None => Label { subdomain: rank, node: aggregate * blocks + block, home: rank },
        };
        self.named.insert(label, aggregate);
        (label, self.centres[aggregate as usize])
    }

    fn number(&mut self, (label, centre): Name) -> u32 {
        let [rank, block, blocks] = self.origin;
        *self.named.entry(label).or_insert_with(|| {
            if label.home == rank && label.node % blocks == block {
                return label.node / blocks;
            }
            self.heard.push(label);
            self.centres.push(centre);
            self.centres.len() as u32 - 1
        })
    }

    fn labelled(&self) -> Labelled {
        (self.centres.len(), self.named.iter().map(|(&label, &aggregate)| (label, aggregate)).collect())
    }
}

/// Returns the transfers and the coarse level. `aggregate` gives each block's owned nodes their coarse nodes.
/// `interpolate` then gives the block's part of each row of the prolongation `P`. Both also get the block's index.
pub async fn coarsen<const N: usize, const M: usize>(
    bus: &Bus<'_>,
    fine: &Level<N>,
    aggregate: impl Fn(usize, &Block<N>) -> Aggregates + Sync,
    interpolate: impl Fn(usize, &Block<N>, &Aggregates) -> Rows<Tile<N, M>> + Sync,
) -> (Vec<Transfer<N, M>>, Level<M>) {
    let mut aggregates: Vec<_> =
        threads::map(fine.blocks.iter().enumerate(), |(index, block)| aggregate(index, block)).collect();
    spread_aggregates(bus, fine, &mut aggregates).await;
    let mut rows: Vec<_> = threads::map(izip!(0.., &fine.blocks, &aggregates), |(index, block, aggregates)| {
        interpolate(index, block, aggregates)
    })
    .collect();
    add_up_interface_rows(bus, fine, &mut aggregates, &mut rows).await;

    let (interface_nodes, numbers) =
        InterfaceNodes::connect(bus, aggregates.iter().map(Aggregates::labelled).collect()).await;
    let descend = |(block, aggregates, mut rows, numbers): (&Block<N>, Aggregates, Rows<Tile<N, M>>, Vec<u32>)| {
        rows.renumber_columns(&numbers);
        let mut points = aggregates.centres.clone();
        numbers.iter().zip(aggregates.centres).for_each(|(&number, centre)| points[number as usize] = centre);
        (
            Transfer::new(&rows, points.len()),
            Draft { matrix: galerkin(&block.matrix, &rows, points.len()), points, is_home: Vec::new() },
        )
    };
    let (transfers, drafts) = threads::map(izip!(&fine.blocks, aggregates, rows, numbers), descend).unzip();
    (transfers, Level::new(bus, interface_nodes, drafts, fine.translations).await)
}

/// The owner of each interface node tells the other sharers the node's aggregate.
async fn spread_aggregates<const N: usize>(bus: &Bus<'_>, fine: &Level<N>, aggregates: &mut [Aggregates]) {
    let tell = |((block, aggregates), index): ((&Block<N>, &mut Aggregates), u32)| {
        aggregates.origin = [bus.rank() as u32, index, fine.blocks.len() as u32];
        let interface = aggregates.of_node[block.inner..].to_vec();
        interface.into_iter().map(|aggregate| (aggregate != NONE).then(|| aggregates.name(aggregate))).collect()
    };
    let heard =
        fine.interface_nodes.pool(bus, fine.blocks.iter().zip(&mut *aggregates).zip(0..).map(tell).collect()).await;
    for (block, aggregates, heard) in izip!(&fine.blocks, aggregates, heard) {
        for (node, names) in (block.inner..).zip(heard) {
            aggregates.of_node[node] = names.into_iter().flatten().next().map_or(NONE, |name| aggregates.number(name));
        }
    }
}

async fn add_up_interface_rows<const N: usize, const M: usize>(
    bus: &Bus<'_>,
    fine: &Level<N>,
    aggregates: &mut [Aggregates],
    rows: &mut [Rows<Tile<N, M>>],
) {
    let tell = |(block, aggregates, rows): (&Block<N>, &mut Aggregates, &Rows<Tile<N, M>>)| {
        let of_node = |node: usize| -> (Vec<Name>, Vec<f64>) {
            let names = rows.row(node).map(|(aggregate, _)| aggregates.name(aggregate as u32)).collect();
            (names, rows.row(node).flat_map(|(_, weights)| weights.as_flattened()).copied().collect())
        };
        (block.inner..block.size()).map(of_node).collect_vec()
    };
    let heard = fine.interface_nodes.pool(bus, izip!(&fine.blocks, &mut *aggregates, &*rows).map(tell).collect()).await;
    for (block, aggregates, rows, heard) in izip!(&fine.blocks, aggregates, rows, heard) {
        let names = heard.iter().flatten().flat_map(|part| &part.0);
        let numbers = names.map(|&name| aggregates.number(name)).collect_vec();
        let (mut numbers, mut sums) = (numbers.into_iter(), RowSums::new(aggregates.centres.len()));
        rows.truncate(block.inner);
        for parts in heard {
            let tiles = parts.iter().flat_map(|part| part.1.as_chunks::<M>().0.as_chunks::<N>().0);
            tiles.zip(&mut numbers).for_each(|(weights, aggregate)| tile::add(sums.entry(aggregate), 1.0, weights));
            sums.append_to(rows);
        }
    }
}
