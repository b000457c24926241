//! The coarse problem, with one unknown for each glob, which the root solves for all ranks.

use indexmap::IndexSet;

use super::halo::Halo;
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::{PackedMatrix, SparseFactor, SymmetricMatrix, Triplets};
use crate::protocol::{Topic, Unknown};

/// The names of a rank's globs, and its part of the matrix in their order.
type Contribution = (Vec<Unknown>, Vec<(u32, u32, f64)>);

struct System {
    factor: SparseFactor,
    size: usize,
    /// For each rank, the coarse unknown of each of its globs.
    numbers: Vec<Vec<usize>>,
}

impl System {
    fn new(contributions: Vec<Contribution>) -> Result<Self> {
        let (mut names, mut triplets) = (IndexSet::new(), Triplets::default());
        let mut numbers = Vec::new();
        for (globs, entries) in contributions {
            let own: Vec<usize> = globs.into_iter().map(|name| names.insert_full(name).0).collect();
            entries
                .into_iter()
                .for_each(|(i, j, value)| triplets.add(own[i as usize] as u32, own[j as usize] as u32, value));
            numbers.push(own);
        }
        let factor = SparseFactor::new(&SymmetricMatrix::new(names.len(), &triplets)).map_err(|_| {
            Fault::run(
                "the coarse problem is singular to working precision; look for coefficients that differ by 1e15 or \
                 more, or a level that is fixed only very weakly",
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
    on_root: Option<System>,
}

impl Coarse {
    /// `matrices` has one for each of this rank's pieces, on that piece's globs.
    pub async fn new(bus: &Bus<'_>, halo: &Halo, matrices: &[PackedMatrix]) -> Result<Self, Agreed> {
        let mut entries = Vec::new();
        for ((_, globs), matrix) in halo.pieces.iter().zip(matrices) {
            let places =
                (0..globs.len()).flat_map(|j| globs[j..].iter().map(move |&row| (row as u32, globs[j] as u32)));
            entries.extend(places.zip(matrix.values()).map(|((row, column), &value)| (row, column, value)));
        }
        let names = halo.globs.iter().map(|glob| glob.name()).collect();
        Ok(Self { on_root: bus.review(Topic::Coarse, (names, entries), System::new).await? })
    }

    /// The mean of each of this rank's globs, from its part of the load on them.
    pub async fn solve(&self, bus: &Bus<'_>, load: Vec<f64>) -> Vec<f64> {
        bus.consult(Topic::Coarse, load, |loads| self.on_root.as_ref().expect("this is the root").solve(loads)).await
    }
}
