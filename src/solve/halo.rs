//! The unknowns that one rank's pieces share, and the exchange of their values with the neighbouring ranks.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use ndarray::Array1;
use rustc_hash::FxHashMap;

use super::sharing::{Glob, find_globs};
use crate::bus::{Bus, Payload};
use crate::linalg::{axpy, dot};
use crate::protocol::{Label, PieceId, Topic, Unknown};

/// Where each glob's block of numbers lies in a rank's vector.
#[derive(Clone)]
pub struct Blocks(Vec<usize>);

impl Blocks {
    pub fn new(sizes: impl IntoIterator<Item = usize>) -> Self {
        let mut starts = vec![0];
        sizes.into_iter().for_each(|size| starts.push(starts[starts.len() - 1] + size));
        Self(starts)
    }

    pub fn of(&self, glob: usize) -> Range<usize> {
        self.0[glob]..self.0[glob + 1]
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.windows(2).map(|ends| ends[0]..ends[1])
    }

    pub fn total(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    /// The blocks of some globs, one after the other.
    pub fn pick(&self, globs: &[usize], vector: &[f64]) -> Vec<f64> {
        let mut picked = Vec::with_capacity(globs.iter().map(|&glob| self.of(glob).len()).sum());
        globs.iter().for_each(|&glob| picked.extend_from_slice(&vector[self.of(glob)]));
        picked
    }

    /// The transpose of `pick`.
    pub fn add(&self, globs: &[usize], mut picked: &[f64], vector: &mut [f64]) {
        for &glob in globs {
            axpy(&mut vector[self.of(glob)], 1.0, picked);
            picked = &picked[self.of(glob).len()..];
        }
    }
}

/// The layout of a rank's vector of shared unknowns. The vector has each of the rank's globs once, with the same bits
/// as on every other rank that shares the glob.
pub struct Halo {
    pub(super) globs: Vec<Glob>,
    /// The layout with one number for each unknown.
    pub(super) values: Blocks,
    /// For each of this rank's pieces, its globs in rising order.
    pub(super) pieces: Vec<(PieceId, Vec<usize>)>,
    /// The globs that this rank counts in sums over the whole model.
    pub(super) counted: Vec<usize>,
    /// For each neighbouring rank, the globs in common.
    neighbours: BTreeMap<usize, Vec<usize>>,
    /// The globs in common with any neighbouring rank.
    common: Vec<usize>,
}

impl Halo {
    /// `candidates` has, for each of this rank's pieces in rising order, the unknowns that others may have too.
    pub async fn connect(bus: &Bus<'_>, candidates: Vec<(PieceId, Vec<Unknown>)>) -> Self {
        let mut pieces = candidates.iter().map(|&(piece, _)| (piece, Vec::new())).collect_vec();
        let globs = find_globs(bus, candidates).await;
        let mut neighbours = BTreeMap::<usize, Vec<usize>>::new();
        for (index, glob) in globs.iter().enumerate() {
            for sharer in &glob.sharers {
                if let Ok(own) = pieces.binary_search_by_key(&sharer.piece, |piece| piece.0) {
                    pieces[own].1.push(index);
                }
            }
            glob.ranks()
                .filter(|&rank| rank != bus.rank())
                .for_each(|rank| neighbours.entry(rank).or_default().push(index));
        }
        let counted = globs.iter().positions(|glob| glob.sharers[0].rank as usize == bus.rank()).collect();
        let common = neighbours.values().flatten().copied().sorted_unstable().dedup().collect();
        Self {
            common,
            values: Blocks::new(globs.iter().map(|glob| glob.unknowns.len())),
            globs,
            pieces,
            counted,
            neighbours,
        }
    }

    /// The unknowns that one of this rank's pieces shares, in the order in which it gets their values.
    pub fn shared_by(&self, piece: usize) -> Vec<Unknown> {
        self.pieces[piece].1.iter().flat_map(|&glob| &self.globs[glob].unknowns).copied().collect()
    }

    pub fn neighbours_of(&self, piece: usize) -> Vec<PieceId> {
        let sharers = self.pieces[piece].1.iter().flat_map(|&glob| &self.globs[glob].sharers);
        sharers.map(|sharer| sharer.piece).sorted_unstable().dedup().collect()
    }

    /// For each shared node of one of this rank's pieces, the pieces that share it.
    pub fn holders(&self, piece: usize) -> FxHashMap<Label, Vec<PieceId>> {
        let of_glob = |&glob: &usize| {
            let Glob { unknowns, sharers } = &self.globs[glob];
            unknowns.iter().map(|unknown| (unknown.label, sharers.iter().map(|sharer| sharer.piece).collect()))
        };
        self.pieces[piece].1.iter().flat_map(of_glob).collect()
    }

    /// One piece's part of a rank's vector.
    pub fn values_of(&self, piece: usize, vector: &Array1<f64>) -> Vec<f64> {
        self.values.pick(&self.pieces[piece].1, plain(vector))
    }

    /// The sum over all sharers of the pieces' `parts`, each in the order of `shared_by`.
    pub async fn sum(&self, bus: &Bus<'_>, parts: &[Vec<f64>]) -> Array1<f64> {
        self.assemble(bus, &self.values, parts).await
    }

    /// The mean over all sharers of the pieces' `parts`, each in the order of `shared_by`.
    pub async fn mean(&self, bus: &Bus<'_>, parts: &[Vec<f64>]) -> Array1<f64> {
        let mut sums = self.sum(bus, parts).await;
        for (glob, block) in self.globs.iter().zip(self.values.iter()) {
            sums.slice_mut(ndarray::s![block]).mapv_inplace(|sum| sum / glob.sharers.len() as f64);
        }
        sums
    }

    /// The entries of a rank's vector that it counts. Each shared unknown of the model is counted on one rank.
    pub fn counted_values<'a>(&'a self, vector: &'a Array1<f64>) -> impl Iterator<Item = f64> {
        self.counted.iter().flat_map(|&glob| &plain(vector)[self.values.of(glob)]).copied()
    }

    /// A piece's globs, each with the range of its unknowns among the piece's.
    pub(super) fn globs_of(&self, piece: usize) -> impl Iterator<Item = (&Glob, Range<usize>)> {
        self.pieces[piece].1.iter().map(|&glob| &self.globs[glob]).scan(0, |end, glob| {
            *end += glob.unknowns.len();
            Some((glob, *end - glob.unknowns.len()..*end))
        })
    }

    /// Adds up the pieces' `parts` over all sharers, with one message to each neighbouring rank.
    pub(super) async fn assemble(&self, bus: &Bus<'_>, blocks: &Blocks, parts: &[Vec<f64>]) -> Array1<f64> {
        self.assemble_while(bus, blocks, parts, || ()).await
    }

    /// Like `assemble`, with `work` done while the messages travel.
    pub(super) async fn assemble_while(
        &self,
        bus: &Bus<'_>,
        blocks: &Blocks,
        parts: &[Vec<f64>],
        work: impl FnOnce(),
    ) -> Array1<f64> {
        let mut sums = vec![0.0; blocks.total()];
        self.pieces.iter().zip(parts).for_each(|((_, globs), part)| blocks.add(globs, part, &mut sums));
        let outgoing = self.neighbours.iter().map(|(&rank, globs)| (rank, blocks.pick(globs, &sums)));
        let incoming: Vec<Vec<f64>> = bus.exchange_while(Topic::Values, outgoing, work).await;

        // Every rank adds the terms of a glob in the order of the ranks, its own among them.
        let (common, own) = (&self.common, blocks.pick(&self.common, &sums));
        common.iter().for_each(|&glob| sums[blocks.of(glob)].fill(0.0));
        let theirs = self.neighbours.iter().zip(&incoming).map(|((&rank, globs), terms)| (rank, globs, terms));
        for (_, globs, terms) in theirs.merge_by([(bus.rank(), common, &own)], |a, b| a.0 < b.0) {
            blocks.add(globs, terms, &mut sums);
        }
        sums.into()
    }

    /// Gathers one item from each sharer of each glob. `said` has each piece's items, by glob. Returns each glob's
    /// items in the order of its sharers.
    pub(super) async fn pool<T: Payload + Clone>(&self, bus: &Bus<'_>, said: Vec<Vec<T>>) -> Vec<Vec<T>> {
        let mut heard: Vec<Vec<(PieceId, T)>> = vec![Vec::new(); self.globs.len()];
        for ((piece, globs), said) in self.pieces.iter().zip(said) {
            globs.iter().zip(said).for_each(|(&glob, said)| heard[glob].push((*piece, said)));
        }
        let outgoing = self
            .neighbours
            .iter()
            .map(|(&rank, globs)| (rank, globs.iter().map(|&glob| heard[glob].clone()).collect_vec()));
        for (globs, theirs) in self.neighbours.values().zip(bus.exchange(Topic::Sharing, outgoing).await) {
            globs.iter().zip(theirs).for_each(|(&glob, theirs)| heard[glob].extend(theirs));
        }
        heard.into_iter().map(|all| all.into_iter().sorted_by_key(|one| one.0).map(|one| one.1).collect()).collect()
    }

    /// This rank's part of the dot product over the whole model.
    pub(super) fn partial_dot(&self, a: &Array1<f64>, b: &Array1<f64>) -> f64 {
        let blocks = self.counted.iter().map(|&glob| self.values.of(glob));
        blocks.map(|block| dot(&plain(a)[block.clone()], &plain(b)[block])).sum()
    }
}

pub(super) fn plain(vector: &Array1<f64>) -> &[f64] {
    vector.as_slice().expect("an owned vector is contiguous")
}
