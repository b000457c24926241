//! The coarse problem, which the root solves for all ranks. Each unknown of a primal glob counts as a mean of its own.

use itertools::Itertools;

use super::gathered::Gathered;
use super::halo::{Blocks, Halo};
use crate::bus::{Agreed, Bus};
use crate::linalg::{Dense, Symmetry};

pub struct Coarse {
    /// Where each glob's means lie among this rank's.
    means: Blocks,
    /// For each piece, its globs in the order of its matrix.
    orders: Vec<Vec<usize>>,
    system: Gathered,
}

impl Coarse {
    /// `matrices` has one for each of this rank's pieces, on the means of that piece's globs, the `primal` ones last.
    pub async fn new(
        bus: &Bus<'_>,
        halo: &Halo,
        symmetry: Symmetry,
        means: Blocks,
        primal: &[bool],
        matrices: Vec<Dense>,
    ) -> Result<Self, Agreed> {
        let order = |globs: &[usize]| globs.iter().copied().sorted_by_key(|&glob| primal[glob]).collect_vec();
        let orders = halo.pieces.iter().map(|(_, globs)| order(globs)).collect_vec();
        let mut entries = Vec::new();
        for (globs, matrix) in orders.iter().zip(matrices) {
            let own: Vec<u32> = globs.iter().flat_map(|&glob| means.of(glob)).map(|mean| mean as u32).collect();
            for j in 0..own.len() {
                let first = if symmetry == Symmetry::Definite { j } else { 0 };
                entries.extend((first..own.len()).map(|i| (own[i], own[j], matrix.entry(i, j))));
            }
        }
        let globs = halo.globs.iter().zip(means.iter());
        let names = globs.flat_map(|(glob, means)| (0..means.len() as u32).map(|mean| (glob.name(), mean))).collect();
        Ok(Self { means, orders, system: Gathered::new(bus, symmetry, (names, entries)).await? })
    }

    /// Each piece's means, from each piece's load on them.
    pub async fn solve(&self, bus: &Bus<'_>, loads: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let mut load = vec![0.0; self.means.total()];
        self.orders.iter().zip(loads).for_each(|(globs, own)| self.means.add(globs, own, &mut load));
        let means = self.system.solve(bus, load).await;
        self.orders.iter().map(|globs| self.means.pick(globs, &means)).collect()
    }
}
