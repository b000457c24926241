//! `relaxation = "balancing"`: balancing domain decomposition by constraints (BDDC), with deluxe weights.
//!
//! The mismatch of the fluxes is shared out among the pieces. Each solves its Neumann problem with its globs' means
//! held, the coarse problem moves those means, and the pieces' answers are averaged. On a glob, piece `i` has the
//! weight `(Σ S_j)⁻¹ S_i`, from the blocks of the stiffness there, so the stiffer side has its way at any contrast.

use ndarray::Array1;
use rayon::prelude::*;

use super::coarse::Coarse;
use super::halo::{Blocks, Halo, plain};
use super::neumann::Neumann;
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::{NotPositiveDefinite, PackedFactor, PackedMatrix, cholesky};
use crate::protocol::PieceId;
use crate::solver::{Solver, Stiffness};

pub struct Balancing<'h> {
    halo: &'h Halo,
    /// For each piece, the block `S_i` on each of its globs.
    blocks: Vec<Vec<PackedMatrix>>,
    /// For each glob, the factor of `Σ S_j`.
    totals: Vec<PackedFactor<f64>>,
    neumann: Vec<Neumann>,
    coarse: Coarse,
}

impl<'h> Balancing<'h> {
    /// `blame` makes the fault for a piece whose matrices are singular.
    pub async fn new(
        bus: &Bus<'_>,
        halo: &'h Halo,
        solvers: &[&dyn Solver],
        blame: impl Fn(PieceId) -> Fault + Sync,
    ) -> Result<Self, Agreed> {
        let size = |glob: usize| halo.values.of(glob).len();
        let own_globs = |piece: usize| Blocks::new(halo.pieces[piece].1.iter().map(|&glob| size(glob)));
        let each_piece = || solvers.par_iter().map(|solver| solver.stiffness()).enumerate();
        let blocks: Vec<_> =
            each_piece().map(|(piece, stiffness)| glob_blocks(&stiffness, &own_globs(piece))).collect();

        let packed = Blocks::new((0..halo.globs.len()).map(|glob| PackedMatrix::stored(size(glob))));
        let parts: Vec<_> =
            blocks.iter().map(|own| own.iter().map(PackedMatrix::values).collect::<Vec<_>>().concat()).collect();
        let sums = halo.assemble(bus, &packed, &parts).await;
        let factor_sum = |glob: usize| {
            let mut sum = PackedMatrix::from_values(size(glob), plain(&sums)[packed.of(glob)].to_vec()).to_lower();
            cholesky(sum.as_mut()).map_err(|NotPositiveDefinite| blame(halo.globs[glob].sharers[0].piece))?;
            Ok(PackedFactor::from_cholesky(sum.as_ref()))
        };
        let totals: Vec<Result<_>> = (0..halo.globs.len()).into_par_iter().map(factor_sum).collect();
        drop((parts, sums));

        let weights = mean_weights(bus, halo, &blocks).await;
        let prepare = |(piece, stiffness): (usize, Stiffness)| {
            Neumann::new(&stiffness, own_globs(piece), halo.values_of(piece, &weights))
                .map_err(|_| blame(halo.pieces[piece].0))
        };
        let prepared: Vec<Result<_>> = each_piece().map(prepare).collect();
        let both = Fault::collect(totals).and_then(|totals| Ok((totals, Fault::collect(prepared)?)));
        let (totals, prepared) = bus.agree(both).await?;
        let (neumann, matrices): (Vec<_>, Vec<_>) = prepared.into_iter().unzip();
        Ok(Self { halo, blocks, totals, neumann, coarse: Coarse::new(bus, halo, &matrices).await? })
    }

    /// The correction of the shared values that would about cancel this mismatch of the fluxes.
    pub async fn correction(&self, bus: &Bus<'_>, mismatch: &Array1<f64>) -> Array1<f64> {
        let halo = self.halo;
        let shares = self.divide(mismatch.clone());
        let solve = |(piece, neumann): (usize, &Neumann)| {
            let mut values = self.weigh(piece, &halo.values_of(piece, &shares));
            let load = neumann.solve(&mut values);
            (values, load)
        };
        let (values, loads): (Vec<_>, Vec<_>) = self.neumann.par_iter().enumerate().map(solve).unzip();

        let mut load = vec![0.0; halo.globs.len()];
        for ((_, globs), own) in halo.pieces.iter().zip(loads) {
            globs.iter().zip(own).for_each(|(&glob, own)| load[glob] += own);
        }
        let means = self.coarse.solve(bus, load).await;

        let answer = |(piece, mut values): (usize, Vec<f64>)| {
            let means: Vec<f64> = halo.pieces[piece].1.iter().map(|&glob| means[glob]).collect();
            self.neumann[piece].set_means(&mut values, &means);
            self.weigh(piece, &values)
        };
        let answers: Vec<_> = values.into_par_iter().enumerate().map(answer).collect();
        self.divide(halo.assemble(bus, &halo.values, &answers).await)
    }

    /// Applies `(Σ S_j)⁻¹` on each glob.
    fn divide(&self, mut vector: Array1<f64>) -> Array1<f64> {
        let mut rest = vector.as_slice_mut().expect("an owned vector is contiguous");
        let blocks: Vec<_> = self.halo.values.iter().filter_map(|block| rest.split_off_mut(..block.len())).collect();
        blocks.into_par_iter().zip(&self.totals).for_each(|(block, total)| total.solve(block));
        vector
    }

    /// Applies `S_i` on each of a piece's globs.
    fn weigh(&self, piece: usize, values: &[f64]) -> Vec<f64> {
        let (mut weighed, mut start) = (vec![0.0; values.len()], 0);
        for block in &self.blocks[piece] {
            let range = start..start + block.size();
            start = range.end;
            block.apply(&values[range.clone()], &mut weighed[range]);
        }
        weighed
    }
}

fn glob_blocks(stiffness: &Stiffness, globs: &Blocks) -> Vec<PackedMatrix> {
    let block = |range: std::ops::Range<usize>| {
        let mut block = stiffness.matrix.block(range.clone());
        for (i, slack) in stiffness.slack[range].iter().enumerate() {
            // A piece that floats on a single glob has a singular block, which round-off may make indefinite.
            block.add_to_diagonal(i, slack + 1e-12 * block.diagonal(i).abs());
        }
        block
    };
    globs.iter().map(block).collect()
}

/// Each unknown counts in its glob's mean as much as its sharers' stiffnesses in series, so that no piece can meet the
/// mean by moving an unknown that it hardly feels.
async fn mean_weights(bus: &Bus<'_>, halo: &Halo, blocks: &[Vec<PackedMatrix>]) -> Array1<f64> {
    let compliances = |own: &Vec<PackedMatrix>| {
        own.iter().flat_map(|block| (0..block.size()).map(|i| 1.0 / block.diagonal(i).abs().max(1e-200))).collect()
    };
    let parts: Vec<Vec<f64>> = blocks.iter().map(compliances).collect();
    let mut weights = halo.assemble(bus, &halo.values, &parts).await.mapv_into(f64::recip);
    for block in halo.values.iter() {
        let mut on_glob = weights.slice_mut(ndarray::s![block]);
        on_glob /= on_glob.sum();
    }
    weights
}
