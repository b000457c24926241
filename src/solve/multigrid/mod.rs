//! `relaxation = "multilevel"`: a Krylov iteration on all unknowns, with a cycle of algebraic multigrid.
//!
//! Each thread merges its pieces into a block, and the system is the sum of the blocks' matrices on every level. Blocks
//! aggregate their own nodes and exchange the values on their interface nodes, and the root solves the coarsest level.

mod aggregation;
mod coarsening;
mod coarsest;
mod corners;
mod cycle;
mod finest;
mod hierarchy;
mod interface_nodes;
mod level;
mod merge;
mod patches;
mod patching;
mod smoothed;
mod stiff_groups;
mod whole;

use std::ops::Range;

use itertools::{Itertools, izip};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

use cycle::Cycle;
use finest::{Product, UnknownMap};
use interface_nodes::InterfaceNodes;
use level::Level;
use merge::Merged;
use patches::Patches;
pub use whole::Whole;

use super::halo::plain;
use super::{Assembled, Halo, NearNullSpace};
use crate::bus::{Agreed, Bus};
use crate::linalg::tiled::Multiplier;
use crate::linalg::{Symmetry, axpy, max_abs};
use crate::mesh::Order;
use crate::protocol::Topic;
use crate::threads;

/// Stands for no node, aggregate or unknown.
const NONE: u32 = u32::MAX;
/// A smaller block would spend more on its interface nodes than its thread gains.
const LEAST_BLOCK_UNKNOWNS: usize = 4000;

/// The multigrid preconditioner. It is valid for as long as the pieces' matrices stay the same.
pub struct Multigrid {
    symmetry: Symmetry,
    /// How many unknowns a node has.
    width: usize,
    /// The system is multiplied by this power of two, so that it fits single precision in any units.
    unit: f64,
    /// The map of each block's unknowns.
    unknown_maps: Vec<UnknownMap>,
    products: Vec<Box<dyn Product>>,
    sizes: Vec<usize>,
    cycle: Cycle,
    patches: Option<Patches>,
    /// Whether a hierarchy for a slow iteration would have more patches.
    pub has_reserve: bool,
    /// The largest ratio of an error to its preconditioned residual that any iteration has met, and at least one.
    pub amplification: f64,
}

/// What all ranks must know of the whole system.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Survey {
    symmetry: Symmetry,
    element: Order,
    stiffness: f64,
    length: f64,
}

impl Survey {
    const EMPTY: Self =
        Self { symmetry: Symmetry::Definite, element: Order::First, stiffness: f64::MIN_POSITIVE, length: 0.0 };

    fn of(piece: &Assembled) -> Self {
        let (stiffness, length) = (max_abs(&piece.matrix.diagonal()), piece.mesh.bounds().diagonal());
        Self { symmetry: piece.matrix.symmetry(), element: piece.element, stiffness, length }
    }

    fn merged(self, other: Self) -> Self {
        Self {
            symmetry: self.symmetry.max(other.symmetry),
            element: self.element.max(other.element),
            stiffness: self.stiffness.max(other.stiffness),
            length: self.length.max(other.length),
        }
    }
}

impl Multigrid {
    /// Builds the hierarchy. `halo` is the halo of the `pieces`. `is_slow` says that an earlier hierarchy has proved slow.
    pub async fn new(
        bus: &Bus<'_>,
        halo: &Halo,
        pieces: &[Assembled<'_>],
        near_null_space: NearNullSpace,
        is_slow: bool,
    ) -> Result<Self, Agreed> {
        match near_null_space {
            NearNullSpace::Level => Self::with_tiles::<1, 1>(bus, halo, pieces, is_slow).await,
            NearNullSpace::Plane | NearNullSpace::Axisymmetric => {
                Self::with_tiles::<2, 3>(bus, halo, pieces, is_slow).await
            }
            NearNullSpace::Solid => Self::with_tiles::<3, 6>(bus, halo, pieces, is_slow).await,
        }
    }

    /// Nodes have `N` unknowns, and aggregates `M`: one for each vector of the near-null space.
    async fn with_tiles<const N: usize, const M: usize>(
        bus: &Bus<'_>,
        halo: &Halo,
        pieces: &[Assembled<'_>],
        is_slow: bool,
    ) -> Result<Self, Agreed> {
        let own = threads::map(pieces, Survey::of).fold(Survey::EMPTY, Survey::merged);
        let Survey { symmetry, element, stiffness, length } = bus.combine(Topic::Coarse, own, Survey::merged).await;
        let unit = (-stiffness.log2().round()).exp2();

        let (mut merged, labelled): (Vec<_>, Vec<_>) =
            threads::map(runs(pieces), |run| Merged::<N>::new(halo, pieces, run)).unzip();
        let (interface_nodes, numbers) = InterfaceNodes::connect(bus, labelled).await;
        let prepare = |(block, merged, numbers): (usize, &mut Merged<N>, Vec<u32>)| {
            merged.renumber(&numbers, numbers.len() - interface_nodes.len(block));
            let middles = (element > Order::First).then(|| merged.middles(numbers.len()));
            (merged.draft(symmetry, unit, length), (merged.leaks(numbers.len(), unit), middles))
        };
        let (drafts, (leaks, middles)): (Vec<_>, (Vec<_>, Vec<_>)) =
            threads::map(izip!(0.., &mut merged, numbers), prepare).unzip();
        let finest = Level::new(bus, interface_nodes, drafts, N).await;
        let (groups, reserves): (Vec<_>, Vec<_>) = threads::map(&merged, |it| it.stiff_groups(is_slow)).unzip();
        let has_reserve = bus.combine(Topic::Coarse, reserves.contains(&true), |a, b| a || b).await;
        let patches = Patches::new(bus, &finest, &groups, symmetry).await?;
        drop(groups);
        let unknown_maps: Vec<_> =
            threads::map(izip!(merged, &finest.blocks), |(merged, block)| UnknownMap::new(halo, pieces, merged, block))
                .collect();

        let middles = (element > Order::First).then(|| middles.into_iter().flatten().collect());
        let (cycle, matrices) = Cycle::new::<N, M>(bus, finest, middles, symmetry).await?;
        let products =
            threads::map(izip!(matrices, leaks), |(matrix, leaks)| Box::new(Multiplier::new(matrix, leaks)) as _)
                .collect();
        let sizes = unknown_maps.iter().map(UnknownMap::size).collect();
        Ok(Self {
            symmetry,
            width: N,
            unit,
            unknown_maps,
            products,
            sizes,
            cycle,
            patches,
            has_reserve,
            amplification: 1.0,
        })
    }

    /// One piece's part of a rank's vector, by unknown.
    pub fn values_of(&self, piece: usize, vector: &Array1<f64>) -> Vec<f64> {
        let block = self.unknown_maps.partition_point(|chart| chart.members.end <= piece);
        let (chart, vector) = (&self.unknown_maps[block], &plain(vector)[self.sizes[..block].iter().sum()..]);
        chart.places[piece - chart.members.start].iter().map(|&place| vector[place as usize]).collect()
    }

    /// Builds a rank's vector from one vector for each piece, by unknown. `enter` puts each value in its place.
    fn gather(&self, of_pieces: &[Vec<f64>], enter: impl Fn(&mut f64, f64) + Sync) -> Vec<f64> {
        let mut vector = vec![0.0; self.sizes.iter().sum()];
        threads::each(izip!(&self.unknown_maps, split(&mut vector, &self.sizes)), |(chart, vector)| {
            for (places, given) in chart.places.iter().zip(&of_pieces[chart.members.clone()]) {
                places.iter().zip(given).for_each(|(&place, &given)| enter(&mut vector[place as usize], given));
            }
        });
        vector
    }

    /// Replaces each block's values on its interface nodes with their sum over all sharers.
    async fn add_up(&self, bus: &Bus<'_>, vector: &mut [f64]) {
        let interface_nodes = split(vector, &self.sizes)
            .into_iter()
            .zip(&self.unknown_maps)
            .map(|(vector, chart)| &mut vector[chart.inner..])
            .collect_vec();
        let sums = self
            .cycle
            .interface_nodes()
            .sum(bus, self.width, &interface_nodes.iter().map(|interface| interface.to_vec()).collect_vec())
            .await;
        interface_nodes.into_iter().zip(sums).for_each(|(interface, sums)| interface.copy_from_slice(&sums));
    }

    /// An approximate solution for a load that each block has the whole of.
    async fn precondition(&self, bus: &Bus<'_>, mut vector: Vec<f64>) -> Vec<f64> {
        self.share_out(&mut vector);
        let mut parts = split(&mut vector, &self.sizes);
        let Some(patches) = &self.patches else {
            self.cycle.apply(bus, &mut parts).await;
            return vector;
        };
        let loads = parts.iter().map(|load| load.to_vec()).collect_vec();
        let first = patches.forward(bus, &mut parts).await;
        self.cycle.apply(bus, &mut parts).await;
        izip!(&mut parts, first).for_each(|(x, first)| axpy(x, 1.0, &first));
        patches.backward(bus, &loads, &mut parts).await;
        vector
    }

    /// Undoes `add_up`, in one of the many ways.
    fn share_out(&self, vector: &mut [f64]) {
        self.unknown_maps.iter().zip(split(vector, &self.sizes)).for_each(|(chart, vector)| chart.share_out(vector));
    }

    fn diagonal(&self) -> impl Iterator<Item = f64> {
        self.unknown_maps.iter().flat_map(|chart| &chart.diagonal).map(|&entry| f64::from(entry))
    }
}

/// A run of pieces for each thread, with about equal numbers of unknowns.
fn runs(pieces: &[Assembled]) -> Vec<Range<usize>> {
    let total: usize = pieces.iter().map(|piece| piece.matrix.size()).sum();
    let count = threads::count().min(total / LEAST_BLOCK_UNKNOWNS).max(1);
    let mut before = 0;
    let runs = pieces.iter().map(|piece| {
        before += piece.matrix.size();
        ((2 * before - piece.matrix.size()) * count / (2 * total.max(1))).min(count - 1)
    });
    let ends = runs.dedup_with_count().scan(0, |end, (length, _)| Some(std::mem::replace(end, *end + length)..*end));
    ends.collect()
}

/// The blocks' parts of a rank's vector.
fn split<'v>(mut vector: &'v mut [f64], sizes: &[usize]) -> Vec<&'v mut [f64]> {
    sizes.iter().map(|&size| vector.split_off_mut(..size).expect("the blocks fit the vector")).collect()
}
