//! The coarse problem, which the root solves for all ranks. Each unknown of a primal glob counts as a mean of its own.

use indexmap::IndexSet;
use itertools::Itertools;

use super::halo::{Blocks, Halo};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::{Dense, SparseFactor, SparseMatrix, Symmetry, Triplets};
use crate::protocol::{Topic, Unknown};

/// The names of a rank's means, and its part of the matrix in their order.
type Contribution = (Vec<(Unknown, u32)>, Vec<(u32, u32, f64)>);

struct System {
    factor: SparseFactor,
    size: usize,
    /// For each rank, the coarse unknown of each of its means.
    numbers: Vec<Vec<usize>>,
}

impl System {
    fn new(symmetry: Symmetry, contributions: Vec<Contribution>) -> Result<Self> {
        let (mut names, mut triplets) = (IndexSet::new(), Triplets::new(symmetry, 0));
        let mut numbers = Vec::new();
        for (means, entries) in contributions {
            let own: Vec<usize> = means.into_iter().map(|name| names.insert_full(name).0).collect();
            entries
                .into_iter()
                .for_each(|(i, j, value)| triplets.add(own[i as usize] as u32, own[j as usize] as u32, value));
            numbers.push(own);
        }
        let matrix = SparseMatrix::new(names.len(), &triplets);
        drop(triplets);
        let factor = SparseFactor::new(&matrix).map_err(|_| {
            Fault::run(
                "the coarse problem is singular to working precision; look for coefficients that differ by 1e15 or \
                 more, a level or a body that is held only very weakly, or a resonance",
            )
        })?;
        Ok(Self { factor, size: names.len(), numbers })
    }

    fn solve(&self, loads: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
        let mut x = vec![0.0; self.size];
        for (numbers, load) in self.numbers.iter().zip(loads) {
            numbers.iter().zip(load).for_each(|(&number, load)| x[number] += load);
        }
        self.factor.solve(&mut x);
        self.numbers.iter().map(|numbers| numbers.iter().map(|&number| x[number]).collect()).collect()
    }
}

pub struct Coarse {
    /// Where each glob's means lie among this rank's.
    means: Blocks,
    /// For each piece, its globs in the order of its matrix.
    orders: Vec<Vec<usize>>,
    on_root: Option<System>,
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
        let on_root = bus.review(Topic::Coarse, (names, entries), |all| System::new(symmetry, all)).await?;
        Ok(Self { means, orders, on_root })
    }

    /// Each piece's means, from each piece's load on them.
    pub async fn solve(&self, bus: &Bus<'_>, loads: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let mut load = vec![0.0; self.means.total()];
        self.orders.iter().zip(loads).for_each(|(globs, own)| self.means.add(globs, own, &mut load));
        let on_root = |loads| self.on_root.as_ref().expect("this is the root").solve(loads);
        let means: Vec<f64> = bus.consult(Topic::Coarse, load, on_root).await;
        self.orders.iter().map(|globs| self.means.pick(globs, &means)).collect()
    }
}
