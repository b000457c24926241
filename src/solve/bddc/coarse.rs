//! The coarse problem of BDDC. Each unknown of a primal glob counts as a mean of its own.

use itertools::Itertools;

use super::elimination::Part;
use super::nested::{Name, Nested};
use crate::bus::{Agreed, Bus};
use crate::linalg::{Dense, Symmetry};
use crate::solve::gathered::Gathered;
use crate::solve::halo::{Blocks, Halo};

/// On up to this many ranks the root factors the coarse problem: its better ordering is worth more than sharing the
/// work.
const FEW_RANKS: usize = 4;

pub enum Coarse {
    Nested(Box<Nested>),
    /// Factored on the root: for few ranks, or an indefinite system, whose pivots must be chosen among all unknowns.
    OnRoot {
        /// Where each glob's means lie among this rank's.
        means: Blocks,
        /// For each piece, its globs in the order of its matrix.
        orders: Vec<Vec<usize>>,
        system: Box<Gathered>,
    },
}

impl Coarse {
    /// `matrices` has the coarse matrix of each of this rank's pieces, on the means of its globs, the `primal` ones
    /// last.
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
        let names = |&glob: &usize| {
            let (first, last) = halo.globs[glob].ranks().minmax().into_option().expect("a glob has sharers");
            let (count, glob) = (means.of(glob).len() as u32, halo.globs[glob].name());
            (0..count).map(move |mean| Name { glob, mean, ranks: [first, last] })
        };
        let part =
            |(globs, matrix): (&Vec<usize>, Dense)| Part { names: globs.iter().flat_map(names).collect(), matrix };
        let parts = orders.iter().zip(matrices).map(part).collect_vec();
        if symmetry == Symmetry::Definite
            && bus.ranks() > FEW_RANKS
            && let Some(nested) = Nested::new(bus, &parts).await
        {
            return Ok(Self::Nested(Box::new(nested)));
        }

        let mut entries = Vec::new();
        for (globs, Part { matrix, .. }) in orders.iter().zip(parts) {
            let own: Vec<u32> = globs.iter().flat_map(|&glob| means.of(glob)).map(|mean| mean as u32).collect();
            for j in 0..own.len() {
                let first = if symmetry == Symmetry::Definite { j } else { 0 };
                entries.extend((first..own.len()).map(|i| (own[i], own[j], matrix.entry(i, j))));
            }
        }
        let names = (0..halo.globs.len()).flat_map(|glob| names(&glob)).map(|name| (name.glob, name.mean)).collect();
        let system = Box::new(Gathered::new(bus, symmetry, (names, entries)).await?);
        Ok(Self::OnRoot { means, orders, system })
    }

    /// Solves the coarse problem: returns each piece's means, given each piece's load on them.
    pub async fn solve(&self, bus: &Bus<'_>, loads: &[Vec<f64>]) -> Vec<Vec<f64>> {
        match self {
            Self::Nested(nested) => nested.solve(bus, loads).await,
            Self::OnRoot { means, orders, system } => {
                let mut load = vec![0.0; means.total()];
                orders.iter().zip(loads).for_each(|(globs, own)| means.add(globs, own, &mut load));
                let values = system.solve(bus, load).await;
                orders.iter().map(|globs| means.pick(globs, &values)).collect()
            }
        }
    }
}
