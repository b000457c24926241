//! Static condensation of a sum of small definite matrices (the parts), in the order of a nested dissection of the
//! parts.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use crate::linalg::{Dense, Dissection, FrontalFactor, Singular, SparseMatrix, Symmetry, Triplets};

/// A branch with no more unknowns than this is one front.
const LEAF_UNKNOWNS: usize = 16;

/// A matrix, with the name of each of its unknowns.
pub struct Part<N> {
    pub names: Vec<N>,
    pub matrix: Dense,
}

pub struct Elimination {
    factor: FrontalFactor,
    /// For each part, the position of each of its unknowns. Those that are kept come last.
    positions: Vec<Vec<usize>>,
    eliminated: usize,
    size: usize,
}

impl Elimination {
    /// Eliminates all unknowns but those that are kept, and also returns the Schur complement on the kept ones.
    pub fn new<N: Copy + Eq + std::hash::Hash>(
        parts: &[Part<N>],
        is_kept: impl Fn(N) -> bool,
    ) -> Result<(Self, Part<N>), Singular> {
        let mut names = IndexSet::<N, FxBuildHasher>::default();
        let mut number = |part: &Part<N>| part.names.iter().map(|&name| names.insert_full(name).0).collect_vec();
        let unknowns = parts.iter().map(&mut number).collect_vec();
        let (kept, inner): (Vec<_>, Vec<_>) = (0..names.len()).partition(|&unknown| is_kept(names[unknown]));
        let mut dissector = Dissector::new(&unknowns, names.len());
        dissector.dissect((0..parts.len()).collect(), inner);

        let mut position = vec![0; names.len()];
        dissector.order.iter().chain(&kept).enumerate().for_each(|(place, &unknown)| position[unknown] = place);
        let positions = unknowns.iter().map(|own| own.iter().map(|&it| position[it]).collect_vec()).collect_vec();
        let mut triplets =
            Triplets::new(Symmetry::Definite, positions.iter().map(|own| Dense::triangle(own.len())).sum());
        for (part, own) in parts.iter().zip(&positions) {
            for j in 0..own.len() {
                (j..own.len()).for_each(|i| triplets.add(own[i] as u32, own[j] as u32, part.matrix.entry(i, j)));
            }
        }
        let matrix = SparseMatrix::new(names.len(), &triplets);
        let (factor, schur) = FrontalFactor::new(&matrix, &Dissection { nodes: dissector.nodes })?;
        let rest = Part { names: kept.iter().map(|&unknown| names[unknown]).collect(), matrix: schur };
        Ok((Self { factor, positions, eliminated: dissector.order.len(), size: names.len() }, rest))
    }

    /// Forward substitution of the parts' loads. Returns what `backward` needs, and the load on the kept unknowns.
    pub fn forward(&self, loads: &[Vec<f64>]) -> (Vec<f64>, Vec<f64>) {
        let mut x = vec![0.0; self.size];
        for (own, load) in self.positions.iter().zip(loads) {
            own.iter().zip(load).for_each(|(&position, load)| x[position] += load);
        }
        self.factor.forward(&mut x);
        let kept = x.split_off(self.eliminated);
        (x, kept)
    }

    /// Back substitution. Returns each part's values, given the values of the kept unknowns.
    pub fn backward(&self, mut x: Vec<f64>, kept: &[f64]) -> Vec<Vec<f64>> {
        x.extend_from_slice(kept);
        self.factor.backward(&mut x);
        self.positions.iter().map(|own| own.iter().map(|&position| x[position]).collect()).collect()
    }
}

struct Dissector<'a> {
    /// The unknowns of each part.
    unknowns: &'a [Vec<usize>],
    /// For each unknown, the parts that have it.
    holders: Vec<Vec<usize>>,
    /// For each part, whether the present search has yet to reach it, and whether it is in the first half.
    is_unreached: Vec<bool>,
    is_in_front: Vec<bool>,
    order: Vec<usize>,
    nodes: Vec<(usize, usize)>,
}

impl<'a> Dissector<'a> {
    fn new(unknowns: &'a [Vec<usize>], count: usize) -> Self {
        let mut holders = vec![Vec::new(); count];
        for (part, own) in unknowns.iter().enumerate() {
            own.iter().for_each(|&unknown| holders[unknown].push(part));
        }
        let none = vec![false; unknowns.len()];
        Self { unknowns, holders, is_unreached: none.clone(), is_in_front: none, order: Vec::new(), nodes: Vec::new() }
    }

    /// Orders the `inner` unknowns, which only these parts have.
    fn dissect(&mut self, parts: Vec<usize>, mut inner: Vec<usize>) {
        let is_leaf = parts.len() == 1 || inner.len() <= LEAF_UNKNOWNS;
        if !is_leaf {
            // The first search ends at a far corner, from which the second sweeps across.
            let from_far = self.sweep(parts).into_iter().rev().collect();
            let mut front = self.sweep(from_far);
            front.iter().enumerate().for_each(|(place, &part)| self.is_in_front[part] = place < front.len() / 2);
            let back = front.split_off(front.len() / 2);
            let [in_front, in_back] = [true, false].map(|side| {
                let is_on_side =
                    |unknown: &mut usize| self.holders[*unknown].iter().all(|&it| self.is_in_front[it] == side);
                inner.extract_if(.., is_on_side).collect()
            });
            self.dissect(front, in_front);
            self.dissect(back, in_back);
        }
        self.order.extend(inner);
        self.nodes.push((self.order.len(), if is_leaf { 0 } else { 2 }));
    }

    /// The parts in breadth-first order, from the first, across the unknowns that just two of them share.
    fn sweep(&mut self, parts: Vec<usize>) -> Vec<usize> {
        parts.iter().for_each(|&part| self.is_unreached[part] = true);
        let (mut reached, mut searched) = (Vec::with_capacity(parts.len()), 0);
        for start in parts {
            reached.extend(std::mem::take(&mut self.is_unreached[start]).then_some(start));
            while let Some(&part) = reached.get(searched) {
                let faces =
                    self.unknowns[part].iter().map(|&unknown| &self.holders[unknown]).filter(|all| all.len() == 2);
                reached.extend(faces.flatten().filter(|&&other| std::mem::take(&mut self.is_unreached[other])));
                searched += 1;
            }
        }
        reached
    }
}
