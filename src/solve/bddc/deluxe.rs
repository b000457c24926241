//! Deluxe scaling. On a glob, piece `i` has the weight `(Σ S_j)⁻¹ S_i`, from definite blocks that stand for the Schur
//! complements there, so the stiffer side dominates the average at any contrast.

use std::ops::Range;

use faer::Mat;
use ndarray::Array1;

use super::stiffness::LocalStiffness;
use crate::bus::Bus;
use crate::linalg::{Dense, DenseFactor, PackedFactor, Symmetry, axpy};
use crate::protocol::PieceId;
use crate::solve::halo::{Blocks, Halo, plain};
use crate::threads;

/// The part of its diagonal that is added to a block. A piece that floats on a single glob has a singular block, which
/// round-off would otherwise make indefinite.
const MARGIN: f64 = 1e-12;

pub struct Deluxe {
    /// For each piece, the block `S_i` on each of its globs.
    blocks: Vec<Vec<Dense>>,
    /// For each glob, the factor of `Σ S_j`.
    totals: Vec<PackedFactor<f64>>,
}

/// The block `S_i` on each of a piece's globs.
pub fn blocks(halo: &Halo, piece: usize, local: &LocalStiffness) -> Vec<Dense> {
    halo.globs_of(piece).map(|(_, range)| block(local, range)).collect()
}

/// The symmetric part of the stiffness on one glob, or the magnitude of its diagonal if that part is not definite.
fn block(local: &LocalStiffness, range: Range<usize>) -> Dense {
    let mut block = local.stiffness.matrix.symmetric_block(range.clone());
    for (own, i) in range.clone().enumerate() {
        block.set_diagonal(own, block.diagonal(own) + local.shift(i) + local.slack[i] + MARGIN * local.scales[i]);
    }
    if local.symmetry == Symmetry::Definite || DenseFactor::of(&block).is_ok() {
        return block;
    }
    let entry = |i, j| if i == j { local.scales[range.start + i] } else { 0.0 };
    Dense::new(Mat::from_fn(range.len(), range.len(), entry).as_ref(), Symmetry::Definite)
}

impl Deluxe {
    /// If a glob's blocks have no definite sum, fails with a piece that shares the glob.
    pub async fn new(bus: &Bus<'_>, halo: &Halo, blocks: Vec<Vec<Dense>>) -> Result<Self, PieceId> {
        let mut holders = vec![Vec::new(); halo.globs.len()];
        for ((_, globs), blocks) in halo.pieces.iter().zip(&blocks) {
            globs.iter().zip(blocks).for_each(|(&glob, block)| holders[glob].push(block.values()));
        }
        // Only the blocks of globs that other ranks share too pass through the halo, which works on one thread.
        let is_remote = |glob: usize| holders[glob].len() < halo.globs[glob].sharers.len();
        let remote = |glob: usize| if is_remote(glob) { holders[glob][0].len() } else { 0 };
        let packed = Blocks::new((0..holders.len()).map(remote));
        let part = |((_, globs), blocks): (&(PieceId, Vec<usize>), &Vec<Dense>)| {
            let remote = globs.iter().zip(blocks).filter(|&(&glob, _)| is_remote(glob));
            remote.flat_map(|(_, block)| block.values()).copied().collect()
        };
        let parts: Vec<Vec<f64>> = halo.pieces.iter().zip(&blocks).map(part).collect();
        let sums = halo.assemble(bus, &packed, &parts).await;
        let factor_sum = |glob: usize| {
            let terms = if is_remote(glob) { &[&plain(&sums)[packed.of(glob)]][..] } else { &holders[glob] };
            let mut sum = terms[0].to_vec();
            terms[1..].iter().for_each(|term| axpy(&mut sum, 1.0, term));
            let factor = DenseFactor::of(&Dense::from_values(halo.values.of(glob).len(), sum));
            factor.map(DenseFactor::packed).map_err(|_| halo.globs[glob].sharers[0].piece)
        };
        let totals: Vec<_> = threads::map(0..halo.globs.len(), factor_sum).collect();
        Ok(Self { blocks, totals: totals.into_iter().collect::<Result<_, _>>()? })
    }

    /// Applies `(Σ S_j)⁻¹` on each glob.
    pub fn divide(&self, halo: &Halo, mut vector: Array1<f64>) -> Array1<f64> {
        let mut rest = vector.as_slice_mut().expect("an owned vector is contiguous");
        let blocks: Vec<_> = halo.values.iter().filter_map(|block| rest.split_off_mut(..block.len())).collect();
        threads::each(blocks.into_iter().zip(&self.totals), |(block, total)| total.solve(block));
        vector
    }

    /// Applies `S_i - S_i (Σ S_j)⁻¹ S_i` on the piece's glob number `own`: the piece in series with the other sharers,
    /// which is what averaging costs if it alone has moved.
    pub fn resist(&self, halo: &Halo, piece: usize, own: usize, values: &[f64], fluxes: &mut [f64]) {
        let (block, mut jump) = (&self.blocks[piece][own], vec![0.0; values.len()]);
        block.apply(values, &mut jump);
        self.totals[halo.pieces[piece].1[own]].solve(&mut jump);
        jump.iter_mut().zip(values).for_each(|(average, value)| *average = value - *average);
        block.apply(&jump, fluxes);
    }

    /// Applies `S_i` on each of a piece's globs.
    pub fn weigh(&self, piece: usize, values: &[f64]) -> Vec<f64> {
        let (mut weighed, mut start) = (vec![0.0; values.len()], 0);
        for block in &self.blocks[piece] {
            let range = start..start + block.size();
            start = range.end;
            block.apply(&values[range.clone()], &mut weighed[range]);
        }
        weighed
    }
}
