//! From one level to the next. Every sharer of a node gets the same row of the interpolation `P`, so each block's part of
//! the coarse matrix is `Pᵀ A P` with its own `A`, and needs no messages.

use indexmap::IndexMap;
use itertools::{Itertools, izip};
use rustc_hash::FxBuildHasher;

use super::NONE;
use super::level::{Block, Draft, Level};
use super::rims::{Labelled, Rims};
use crate::bus::Bus;
use crate::linalg::tiled::{RowSums, Rows, Tile, Transfer, galerkin, tile};
use crate::mesh::Point;
use crate::protocol::Label;
use crate::threads;

/// A coarse node, as blocks tell each other of it.
type Name = (Label, Point);

/// The coarse nodes that one block knows of: first its own, and then those that it has heard of.
pub struct Groups {
    /// For each fine node, its coarse node or none. At first only the owned nodes have one.
    pub of_node: Vec<u32>,
    pub centres: Vec<Point>,
    own: usize,
    /// Those that other blocks may know too.
    named: IndexMap<Label, u32, FxBuildHasher>,
    heard: Vec<Label>,
    /// The rank, the block's index there, and how many blocks it has.
    origin: [u32; 3],
}

impl Groups {
    pub fn new(of_node: Vec<u32>, centres: Vec<Point>) -> Self {
        Self { own: centres.len(), of_node, centres, named: IndexMap::default(), heard: Vec::new(), origin: [0; 3] }
    }

    fn name(&mut self, group: u32) -> Name {
        let [rank, block, blocks] = self.origin;
        let label = match (group as usize).checked_sub(self.own) {
            Some(heard) => self.heard[heard],
            None => Label { subdomain: rank, node: group * blocks + block, home: rank },
        };
        self.named.insert(label, group);
        (label, self.centres[group as usize])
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
        (self.centres.len(), self.named.iter().map(|(&label, &group)| (label, group)).collect())
    }
}

/// `group` gives each block's owned nodes their coarse nodes. `interpolate` then gives the block's part of each row of `P`.
/// Both also get the block's index.
pub async fn coarsen<const N: usize, const M: usize>(
    bus: &Bus<'_>,
    fine: &Level<N>,
    group: impl Fn(usize, &Block<N>) -> Groups + Sync,
    interpolate: impl Fn(usize, &Block<N>, &Groups) -> Rows<Tile<N, M>> + Sync,
) -> (Vec<Transfer<N, M>>, Level<M>) {
    let mut groups: Vec<_> =
        threads::map(fine.blocks.iter().enumerate(), |(index, block)| group(index, block)).collect();
    spread_groups(bus, fine, &mut groups).await;
    let mut rows: Vec<_> =
        threads::map(izip!(0.., &fine.blocks, &groups), |(index, block, groups)| interpolate(index, block, groups))
            .collect();
    add_up_rim_rows(bus, fine, &mut groups, &mut rows).await;

    let (rims, numbers) = Rims::connect(bus, groups.iter().map(Groups::labelled).collect()).await;
    let descend = |(block, groups, mut rows, numbers): (&Block<N>, Groups, Rows<Tile<N, M>>, Vec<u32>)| {
        rows.renumber_columns(&numbers);
        let mut points = groups.centres.clone();
        numbers.iter().zip(groups.centres).for_each(|(&number, centre)| points[number as usize] = centre);
        (
            Transfer::new(&rows),
            Draft { matrix: galerkin(&block.matrix, &rows, points.len()), points, is_home: Vec::new() },
        )
    };
    let (transfers, drafts) = threads::map(izip!(&fine.blocks, groups, rows, numbers), descend).unzip();
    (transfers, Level::new(bus, rims, drafts, fine.translations).await)
}

/// The owner of each node of a rim tells the others its group.
async fn spread_groups<const N: usize>(bus: &Bus<'_>, fine: &Level<N>, groups: &mut [Groups]) {
    let tell = |((block, groups), index): ((&Block<N>, &mut Groups), u32)| {
        groups.origin = [bus.rank() as u32, index, fine.blocks.len() as u32];
        let rim = groups.of_node[block.inner..].to_vec();
        rim.into_iter().map(|group| (group != NONE).then(|| groups.name(group))).collect()
    };
    let heard = fine.rims.pool(bus, fine.blocks.iter().zip(&mut *groups).zip(0..).map(tell).collect()).await;
    for (block, groups, heard) in izip!(&fine.blocks, groups, heard) {
        for (node, names) in (block.inner..).zip(heard) {
            groups.of_node[node] = names.into_iter().flatten().next().map_or(NONE, |name| groups.number(name));
        }
    }
}

async fn add_up_rim_rows<const N: usize, const M: usize>(
    bus: &Bus<'_>,
    fine: &Level<N>,
    groups: &mut [Groups],
    rows: &mut [Rows<Tile<N, M>>],
) {
    let tell = |(block, groups, rows): (&Block<N>, &mut Groups, &Rows<Tile<N, M>>)| {
        let of_node = |node: usize| -> (Vec<Name>, Vec<f64>) {
            let names = rows.row(node).map(|(group, _)| groups.name(group as u32)).collect();
            (names, rows.row(node).flat_map(|(_, weights)| weights.as_flattened()).copied().collect())
        };
        (block.inner..block.size()).map(of_node).collect_vec()
    };
    let heard = fine.rims.pool(bus, izip!(&fine.blocks, &mut *groups, &*rows).map(tell).collect()).await;
    for (block, groups, rows, heard) in izip!(&fine.blocks, groups, rows, heard) {
        let names = heard.iter().flatten().flat_map(|part| &part.0);
        let numbers = names.map(|&name| groups.number(name)).collect_vec();
        let (mut numbers, mut sums) = (numbers.into_iter(), RowSums::new(groups.centres.len()));
        rows.truncate(block.inner);
        for parts in heard {
            let tiles = parts.iter().flat_map(|part| part.1.as_chunks::<M>().0.as_chunks::<N>().0);
            tiles.zip(&mut numbers).for_each(|(weights, group)| tile::add(sums.entry(group), 1.0, weights));
            sums.append_to(rows);
        }
    }
}
