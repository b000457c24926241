//! Builds the levels of a cycle, from the finest to the coarsest.

use itertools::izip;

use super::coarsening::coarsen;
use super::corners::Middles;
use super::cycle::{Cycle, Stage, Sweeps};
use super::level::Level;
use super::{aggregation, coarsest, corners, smoothed};
use crate::bus::{Agreed, Bus};
use crate::linalg::Symmetry;
use crate::linalg::tiled::{Smoother, TiledMatrix, Transfer};
use crate::protocol::Topic;
use crate::threads;

/// The root takes over when there are this few unknowns, or this few nodes for each block.
const FEW_UNKNOWNS: usize = 600;
const FEW_NODES: usize = 4;
/// The root also takes over when coarsening leaves more than this part of the nodes.
const STAGNANT: f64 = 0.8;

/// Aggregates bend poorly, so a solid cycles twice on its first coarse levels. The weights are about those of Chebyshev's
/// polynomial for the spectrum of one cycle: for the level of first order, and for the next.
const SOLID_WEIGHTS: [[f32; 2]; 2] = [[1.1, 2.4], [1.1, 2.2]];

/// Makes the stages, level by level.
struct HierarchyBuilder<'b> {
    bus: &'b Bus<'b>,
    stages: Vec<Stage>,
    /// How many nodes the last level had.
    last_nodes: f64,
}

impl HierarchyBuilder<'_> {
    async fn goes_on<const N: usize>(&mut self, level: &Level<N>) -> bool {
        let add = |sum: [usize; 2], own: [usize; 2]| [sum[0] + own[0], sum[1] + own[1]];
        let [nodes, blocks] = self.bus.combine(Topic::Sum, [level.owned_nodes(), level.blocks.len()], add).await;
        if self.bus.is_root() {
            log::debug!("level with {nodes} nodes of {N} unknowns");
        }
        let has_shrunk = (nodes as f64) < STAGNANT * std::mem::replace(&mut self.last_nodes, nodes as f64);
        has_shrunk && nodes * N > FEW_UNKNOWNS && nodes > FEW_NODES * blocks
    }

    /// Adds the stage from `fine` to `coarse`. Returns the matrices of the `fine` level, which the stage does not need.
    fn push<const N: usize, const M: usize>(
        &mut self,
        fine: Level<N>,
        transfers: Vec<Transfer<N, M>>,
        coarse: &Level<M>,
    ) -> Vec<TiledMatrix<N>> {
        let coarse_sizes = coarse.sizes();
        let sweeps = |(block, transfer): (super::level::Block<N>, Transfer<N, M>)| {
            (
                Box::new((Smoother::new(&block.matrix, &block.interface_stiffness, &block.skews), transfer))
                    as Box<dyn Sweeps>,
                block.matrix,
            )
        };
        let (blocks, matrices) = threads::map(izip!(fine.blocks, transfers), sweeps).unzip();
        self.stages.push(Stage {
            interface_nodes: fine.interface_nodes,
            width: N,
            blocks,
            coarse_sizes,
            weights: Vec::new(),
        });
        matrices
    }

    async fn aggregate<const N: usize, const M: usize>(&mut self, fine: Level<N>) -> (Vec<TiledMatrix<N>>, Level<M>) {
        let translations = fine.translations;
        let (transfers, coarse) = coarsen(
            self.bus,
            &fine,
            |_, block| aggregation::aggregate(block, translations),
            |_, block, aggregates| smoothed::interpolate(block, aggregates, translations),
        )
        .await;
        (self.push(fine, transfers, &coarse), coarse)
    }

    async fn lower_order<const N: usize>(
        &mut self,
        fine: Level<N>,
        middles: &[Middles],
    ) -> (Vec<TiledMatrix<N>>, Level<N>) {
        let (transfers, coarse) = coarsen(
            self.bus,
            &fine,
            |index, block| corners::aggregate(block, &middles[index]),
            |index, block, aggregates| corners::interpolate(block, &middles[index], aggregates),
        )
        .await;
        (self.push(fine, transfers, &coarse), coarse)
    }
}

impl Cycle {
    /// Nodes have `N` unknowns, and aggregates `M`. `middles` is for a model with second-order elements. Gives the
    /// finest matrices back.
    pub async fn new<const N: usize, const M: usize>(
        bus: &Bus<'_>,
        finest: Level<N>,
        middles: Option<Vec<Middles>>,
        symmetry: Symmetry,
    ) -> Result<(Self, Vec<TiledMatrix<N>>), Agreed> {
        let mut builder = HierarchyBuilder { bus, stages: Vec::new(), last_nodes: f64::INFINITY };
        let (matrices, mut level): (_, Level<M>) = match middles {
            None => builder.aggregate(finest).await,
            Some(middles) => {
                let (matrices, first_order) = builder.lower_order(finest, &middles).await;
                if !builder.goes_on(&first_order).await {
                    let coarsest = coarsest::gather(bus, &first_order, symmetry).await?;
                    return Ok((Self { stages: builder.stages, coarsest }, matrices));
                }
                builder.stages[0].weights = if N > 1 { SOLID_WEIGHTS[0].to_vec() } else { Vec::new() };
                (matrices, builder.aggregate(first_order).await.1)
            }
        };
        while builder.goes_on(&level).await {
            let depth = builder.stages.len();
            builder.stages[depth - 1].weights = if N > 1 && depth < 3 { SOLID_WEIGHTS[1].to_vec() } else { Vec::new() };
            level = builder.aggregate::<M, M>(level).await.1;
        }
        Ok((Self { stages: builder.stages, coarsest: coarsest::gather(bus, &level, symmetry).await? }, matrices))
    }
}
