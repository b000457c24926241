//! The levels from the finest to the coarsest, and the V-cycle over them.
//!
//! On the interface nodes, the blocks' loads add up to the whole, while each block has the whole of the values.

use itertools::izip;

use super::coarsening::coarsen;
use super::corners::Middles;
use super::interface_nodes::InterfaceNodes;
use super::level::Level;
use super::{aggregation, coarsest, corners, smoothed, split};
use crate::bus::{Agreed, Bus};
use crate::linalg::Symmetry;
use crate::linalg::tiled::{Smoother, TiledMatrix, Transfer};
use crate::protocol::Topic;
use crate::solve::gathered::Gathered;
use crate::threads;

/// The root takes over when there are this few unknowns, or this few nodes for each block.
const FEW_UNKNOWNS: usize = 600;
const FEW_NODES: usize = 4;
/// The root also takes over when coarsening leaves more than this part of the nodes.
const STAGNANT: f64 = 0.8;

/// One block's work on one level, whatever the size of its tiles.
trait Sweeps: Send + Sync {
    /// Pre-smooths the inner nodes. Returns the block's part of the residual on the interface nodes.
    fn begin_descent(&self, load: &[f64], x: &mut [f64], rest: &mut [f64]) -> Vec<f64>;
    fn end_descent(&self, on_interface: &[f64], load: &[f64], x: &mut [f64], rest: &mut [f64], coarse_load: &mut [f64]);
    /// Prolongs the coarse correction. Returns the block's part of the residual on the interface nodes.
    fn begin_ascent(&self, coarse_x: &[f64], load: &[f64], x: &mut [f64]) -> Vec<f64>;
    /// Post-smooths, and overwrites `load`.
    fn end_ascent(&self, on_interface: &[f64], load: &mut [f64], x: &mut [f64]);
}

impl<const N: usize, const M: usize> Sweeps for (Smoother<N>, Transfer<N, M>) {
    fn begin_descent(&self, load: &[f64], x: &mut [f64], rest: &mut [f64]) -> Vec<f64> {
        self.0.forward(load, x, rest);
        self.0.interface_residual(load, x)
    }

    fn end_descent(
        &self,
        on_interface: &[f64],
        load: &[f64],
        x: &mut [f64],
        rest: &mut [f64],
        coarse_load: &mut [f64],
    ) {
        self.0.relax_interface(on_interface, x, rest);
        rest[load.len() - on_interface.len()..].copy_from_slice(&self.0.interface_residual(load, x));
        self.1.restrict(rest, coarse_load);
    }

    fn begin_ascent(&self, coarse_x: &[f64], load: &[f64], x: &mut [f64]) -> Vec<f64> {
        self.1.prolong(coarse_x, x);
        self.0.interface_residual(load, x)
    }

    fn end_ascent(&self, on_interface: &[f64], load: &mut [f64], x: &mut [f64]) {
        self.0.relax_interface(on_interface, x, load);
        self.0.backward(x, load);
    }
}

struct Stage {
    interface_nodes: InterfaceNodes,
    width: usize,
    blocks: Vec<Box<dyn Sweeps>>,
    /// How many unknowns each block has, here and on the next level.
    sizes: [Vec<usize>; 2],
}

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
        let sizes = [fine.sizes(), coarse.sizes()];
        let sweeps = |(block, transfer): (super::level::Block<N>, Transfer<N, M>)| {
            (
                Box::new((Smoother::new(&block.matrix, &block.interface_stiffness), transfer)) as Box<dyn Sweeps>,
                block.matrix,
            )
        };
        let (blocks, matrices) = threads::map(izip!(fine.blocks, transfers), sweeps).unzip();
        self.stages.push(Stage { interface_nodes: fine.interface_nodes, width: N, blocks, sizes });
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

pub struct Cycle {
    /// The levels above the coarsest, finest first. There is at least one.
    stages: Vec<Stage>,
    coarsest: Gathered,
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
                (matrices, builder.aggregate(first_order).await.1)
            }
        };
        while builder.goes_on(&level).await {
            level = builder.aggregate::<M, M>(level).await.1;
        }
        Ok((Self { stages: builder.stages, coarsest: coarsest::gather(bus, &level, symmetry).await? }, matrices))
    }

    /// The interface nodes of the finest level.
    pub fn interface_nodes(&self) -> &InterfaceNodes {
        &self.stages[0].interface_nodes
    }

    /// One V-cycle: an approximate solution for this load.
    pub async fn apply(&self, bus: &Bus<'_>, mut load: Vec<f64>) -> Vec<f64> {
        let (mut waiting, mut scratch) = (Vec::new(), vec![0.0; load.len()]);
        for Stage { interface_nodes, width, blocks, sizes: [sizes, coarse_sizes] } in &self.stages {
            scratch.resize(scratch.len().max(load.len()), 0.0);
            let (mut x, mut coarse_load) = (vec![0.0; load.len()], vec![0.0; coarse_sizes.iter().sum()]);
            let (loads, mut xs, mut rests) =
                (split(&mut load, sizes), split(&mut x, sizes), split(&mut scratch, sizes));
            let parts: Vec<_> = threads::map(izip!(blocks, &loads, &mut xs, &mut rests), |(block, load, x, rest)| {
                block.begin_descent(load, x, rest)
            })
            .collect();
            let sums = interface_nodes.sum(bus, *width, &parts).await;
            threads::each(
                izip!(blocks, sums, loads, xs, rests, split(&mut coarse_load, coarse_sizes)),
                |(block, on_interface, load, x, rest, coarse_load)| {
                    block.end_descent(&on_interface, load, x, rest, coarse_load)
                },
            );
            waiting.push((std::mem::replace(&mut load, coarse_load), x));
        }
        let mut coarse_x = self.coarsest.solve(bus, load).await;
        for (Stage { interface_nodes, width, blocks, sizes: [sizes, coarse_sizes] }, (mut load, mut x)) in
            self.stages.iter().zip(waiting).rev()
        {
            let (loads, mut xs) = (split(&mut load, sizes), split(&mut x, sizes));
            let parts = izip!(blocks, split(&mut coarse_x, coarse_sizes), &loads, &mut xs);
            let parts: Vec<_> =
                threads::map(parts, |(block, coarse_x, load, x)| block.begin_ascent(coarse_x, load, x)).collect();
            let sums = interface_nodes.sum(bus, *width, &parts).await;
            threads::each(izip!(blocks, sums, loads, xs), |(block, on_interface, load, x)| {
                block.end_ascent(&on_interface, load, x)
            });
            coarse_x = x;
        }
        coarse_x
    }
}
