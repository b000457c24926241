//! A small system that the root solves for all ranks.

use indexmap::IndexSet;

use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::{SparseFactor, SparseMatrix, Symmetry, Triplets};
use crate::protocol::{Topic, Unknown};

/// The names of a rank's unknowns, and its part of the matrix in their order.
pub type Contribution = (Vec<(Unknown, u32)>, Vec<(u32, u32, f64)>);

struct System {
    factor: SparseFactor,
    size: usize,
    /// For each rank, the row of each of its unknowns in the system.
    numbers: Vec<Vec<usize>>,
}

impl System {
    fn new(symmetry: Symmetry, contributions: Vec<Contribution>) -> Result<Self> {
        let (mut names, mut triplets) = (IndexSet::new(), Triplets::new(symmetry, 0));
        let mut numbers = Vec::new();
        for (unknowns, entries) in contributions {
            let own: Vec<usize> = unknowns.into_iter().map(|name| names.insert_full(name).0).collect();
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

pub struct Gathered {
    on_root: Option<System>,
}

impl Gathered {
    pub async fn new(bus: &Bus<'_>, symmetry: Symmetry, own: Contribution) -> Result<Self, Agreed> {
        Ok(Self { on_root: bus.review(Topic::Coarse, own, |all| System::new(symmetry, all)).await? })
    }

    /// Solves for this rank's unknowns. The ranks' loads on one unknown add up.
    pub async fn solve(&self, bus: &Bus<'_>, load: Vec<f64>) -> Vec<f64> {
        bus.consult(Topic::Coarse, load, |loads| self.solve_here(loads)).await
    }

    /// Solves on the root, given each rank's load. An empty load is zero.
    pub fn solve_here(&self, loads: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
        self.on_root.as_ref().expect("this is the root").solve(loads)
    }
}
