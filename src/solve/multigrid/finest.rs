//! One block of the finest level, as the outer iteration uses it.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;

use super::level::Block;
use super::merge::Merged;
use crate::linalg::tiled::Multiplier;
use crate::solve::Assembled;
use crate::solve::halo::Halo;

/// A block's matrix, whatever the size of its tiles.
pub trait Product: Send + Sync {
    /// Adds to `y` what the couplings of some unknowns with themselves and with earlier ones give.
    fn add_product(&self, unknowns: Range<usize>, x: &[f64], y: &mut [f64]);

    /// Adds to `y` each node's row sums times its values: the product with the matrix, if all nodes had that node's
    /// values.
    fn add_leaks(&self, x: &[f64], y: &mut [f64]);
}

impl<const N: usize> Product for Multiplier<N> {
    fn add_product(&self, unknowns: Range<usize>, x: &[f64], y: &mut [f64]) {
        self.add_product(unknowns.start / N..unknowns.end / N, x, y);
    }

    fn add_leaks(&self, x: &[f64], y: &mut [f64]) {
        for ((y, sum), x) in y.as_chunks_mut().0.iter_mut().zip(self.row_sums()).zip(x.as_chunks().0) {
            crate::linalg::tiled::tile::add_times(y, 1.0, sum, x);
        }
    }
}

/// How a block's unknowns map to its pieces and their subdomains.
pub struct UnknownMap {
    pub members: Range<usize>,
    /// For each piece and unknown, its place in the block.
    pub places: Vec<Vec<u32>>,
    /// How many unknowns come before those of the interface nodes.
    pub inner: usize,
    /// For each unknown of the interface nodes, whether this block counts it.
    pub interface_owned: Vec<bool>,
    /// The matrix's diagonal, summed over the sharers.
    pub diagonal: Vec<f32>,
    /// For each piece, its subdomain and the inner unknowns that no earlier piece has.
    pub insides: Vec<(u32, Range<usize>)>,
    /// The unknowns that the pieces of each pair of subdomains share. A subdomain paired with itself has only those on
    /// the block's interface nodes.
    pub joints: Vec<([u32; 2], Vec<u32>)>,
}

impl UnknownMap {
    pub fn new<const N: usize>(halo: &Halo, pieces: &[Assembled], merged: Merged<N>, block: &Block<N>) -> Self {
        let (inner, mut joints) = (N * block.inner, BTreeMap::<_, Vec<u32>>::new());
        for (piece, places) in merged.members.clone().zip(&merged.places) {
            for (glob, range) in halo.globs_of(piece) {
                let shared = pieces[piece].shared[range].iter().map(|&unknown| places[unknown as usize]);
                for pair in glob.subdomain_pairs() {
                    joints
                        .entry(pair)
                        .or_default()
                        .extend(shared.clone().filter(|&place| pair[0] != pair[1] || place as usize >= inner));
                }
            }
        }
        let spans = [0].into_iter().chain(merged.ends).tuple_windows().map(|(start, end)| N * start..N * end);
        Self {
            insides: halo.pieces[merged.members.clone()].iter().map(|piece| piece.0.subdomain).zip(spans).collect(),
            joints: joints
                .into_iter()
                .map(|(pair, places)| (pair, places.into_iter().sorted_unstable().dedup().collect()))
                .collect(),
            interface_owned: block.interface_owned.iter().flat_map(|&is_owned| [is_owned; N]).collect(),
            diagonal: (0..N * block.size())
                .map(|place| block.diagonal(place / N)[place % N][place % N] as f32)
                .collect(),
            members: merged.members,
            places: merged.places,
            inner,
        }
    }

    pub fn size(&self) -> usize {
        self.diagonal.len()
    }

    pub fn counts(&self, place: usize) -> bool {
        place < self.inner || self.interface_owned[place - self.inner]
    }

    /// Leaves each interface node's values to its owner, so that the blocks' vectors add up to the whole.
    pub fn share_out(&self, vector: &mut [f64]) {
        vector[self.inner..]
            .iter_mut()
            .zip(&self.interface_owned)
            .filter(|(_, owned)| !**owned)
            .for_each(|(value, _)| *value = 0.0);
    }
}
