//! The cycle over the levels.
//!
//! On the interface nodes, the blocks' loads add up to the whole, while each block has the whole of the values.

use itertools::{Itertools, izip};

use super::interface_nodes::InterfaceNodes;
use super::split;
use crate::bus::Bus;
use crate::linalg::max_abs;
use crate::linalg::tiled::{Smoother, Transfer};
use crate::protocol::Topic;
use crate::solve::gathered::Gathered;
use crate::threads;

/// One block's work on one level, whatever the size of its tiles.
pub(super) trait Sweeps: Send + Sync {
    fn zeros(&self) -> Vec<f32>;
    /// Pre-smooths the inner nodes. Returns the block's part of the residual on the interface nodes.
    fn begin_descent(&self, x: &mut [f32], rest: &mut [f32]) -> Vec<f64>;
    /// Returns the load of the next level.
    fn end_descent(&self, on_interface: &[f64], x: &mut [f32], rest: &mut [f32]) -> Vec<f32>;
    /// Prolongs the coarse correction. Returns the block's part of the residual on the interface nodes.
    fn begin_ascent(&self, coarse_x: &[f32], x: &mut [f32], load: &mut [f32]) -> Vec<f64>;
    /// Post-smooths, and overwrites `load`.
    fn end_ascent(&self, on_interface: &[f64], x: &mut [f32], load: &mut [f32]);
    fn subtract_product(&self, x: &[f32], load: &mut [f32]);
}

impl<const N: usize, const M: usize> Sweeps for (Smoother<N>, Transfer<N, M>) {
    fn zeros(&self) -> Vec<f32> {
        self.0.zeros()
    }

    fn begin_descent(&self, x: &mut [f32], rest: &mut [f32]) -> Vec<f64> {
        self.0.begin_forward(x, rest)
    }

    fn end_descent(&self, on_interface: &[f64], x: &mut [f32], rest: &mut [f32]) -> Vec<f32> {
        self.0.end_forward(on_interface, x, rest);
        self.1.restrict(rest)
    }

    fn begin_ascent(&self, coarse_x: &[f32], x: &mut [f32], load: &mut [f32]) -> Vec<f64> {
        self.1.prolong(coarse_x, x);
        self.0.begin_backward(x, load)
    }

    fn end_ascent(&self, on_interface: &[f64], x: &mut [f32], load: &mut [f32]) {
        self.0.end_backward(on_interface, x, load);
    }

    fn subtract_product(&self, x: &[f32], load: &mut [f32]) {
        self.0.subtract_product(x, load);
    }
}

/// A level above the coarsest.
pub(super) struct Stage {
    pub interface_nodes: InterfaceNodes,
    pub width: usize,
    pub blocks: Vec<Box<dyn Sweeps>>,
    /// How many unknowns each block has on the next level.
    pub coarse_sizes: Vec<usize>,
    /// The next level is cycled once for each of these, which scales that cycle's correction. With none, it is cycled
    /// once.
    pub weights: Vec<f32>,
}

/// A vector for each block.
type Vectors = Vec<Vec<f32>>;

pub struct Cycle {
    /// The levels above the coarsest, finest first. There is at least one.
    pub(super) stages: Vec<Stage>,
    pub(super) coarsest: Gathered,
}

impl Cycle {
    /// The interface nodes of the finest level.
    pub fn interface_nodes(&self) -> &InterfaceNodes {
        &self.stages[0].interface_nodes
    }

    /// Replaces each block's load with an approximate solution.
    pub async fn apply(&self, bus: &Bus<'_>, vectors: &mut [&mut [f64]]) {
        // Single precision has the range for any load of order one.
        let own = vectors.iter().map(|load| max_abs(load)).fold(f64::MIN_POSITIVE, f64::max);
        let unit = bus.combine(Topic::Sum, own, f64::max).await.log2().round().exp2();
        let narrowed = threads::map(izip!(&self.stages[0].blocks, &*vectors), |(block, load)| {
            let (mut narrow, factor) = (block.zeros(), unit.recip());
            izip!(&mut narrow, &**load).for_each(|(narrow, value)| *narrow = (factor * value) as f32);
            narrow
        });
        let solved = self.cycle_from(bus, 0, narrowed.collect()).await;
        threads::each(izip!(vectors, solved), |(vector, x)| {
            izip!(&mut **vector, x).for_each(|(value, x)| *value = unit * f64::from(x))
        });
    }

    async fn cycle_from(&self, bus: &Bus<'_>, depth: usize, mut loads: Vectors) -> Vectors {
        let Stage { interface_nodes, width, blocks, .. } = &self.stages[depth];
        let (mut xs, mut rests) = (blocks.iter().map(|block| block.zeros()).collect_vec(), loads.clone());
        let parts = threads::map(izip!(blocks, &mut xs, &mut rests), |(block, x, rest)| block.begin_descent(x, rest));
        let sums = interface_nodes.sum(bus, *width, &parts.collect_vec()).await;
        let coarse_loads = threads::map(izip!(blocks, sums, &mut xs, rests), |(block, sums, x, mut rest)| {
            block.end_descent(&sums, x, &mut rest)
        });
        let coarse_xs = Box::pin(self.solve_below(bus, depth, coarse_loads.collect())).await;
        let parts = threads::map(izip!(blocks, coarse_xs, &mut xs, &mut loads), |(block, coarse_x, x, load)| {
            block.begin_ascent(&coarse_x, x, load)
        });
        let sums = interface_nodes.sum(bus, *width, &parts.collect_vec()).await;
        threads::each(izip!(blocks, sums, &mut xs, &mut loads), |(block, sums, x, load)| {
            block.end_ascent(&sums, x, load)
        });
        xs
    }

    /// An approximate solution on the level below that of this `depth`.
    async fn solve_below(&self, bus: &Bus<'_>, depth: usize, mut loads: Vectors) -> Vectors {
        let Stage { coarse_sizes, weights, .. } = &self.stages[depth];
        let Some(next) = self.stages.get(depth + 1) else {
            let load = izip!(&loads, coarse_sizes).flat_map(|(load, &size)| &load[..size]).map(|&it| it.into());
            let mut solved = self.coarsest.solve(bus, load.collect()).await;
            return split(&mut solved, coarse_sizes).iter().map(|x| x.iter().map(|&it| it as f32).collect()).collect();
        };
        if weights.is_empty() {
            return self.cycle_from(bus, depth + 1, loads).await;
        }
        let mut sums = next.blocks.iter().map(|block| block.zeros()).collect_vec();
        for (round, weight) in (1..).zip(weights) {
            let steps = self.cycle_from(bus, depth + 1, loads.clone()).await;
            threads::each(izip!(&next.blocks, steps, &mut sums, &mut loads), |(block, mut step, sum, load)| {
                for (step, sum) in izip!(&mut step, sum) {
                    *step *= weight;
                    *sum += *step;
                }
                if round < weights.len() {
                    block.subtract_product(&step, load);
                }
            });
        }
        sums
    }
}
