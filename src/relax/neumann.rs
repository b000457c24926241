//! One piece's part of the preconditioner: its Neumann problem, with the mean on each glob held.

use faer::linalg::solvers::DenseSolveCore;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Mat, Par};

use super::halo::Blocks;
use crate::linalg::{NotPositiveDefinite, PackedFactor, PackedMatrix, axpy, cholesky, dot};
use crate::solver::Stiffness;

/// The rows of `C` take the weighted mean on each glob. The columns of `Φ` have the least energy with `C Φ = I`.
pub struct Neumann {
    globs: Blocks,
    /// The entries of `C`, which add up to one on each glob.
    weights: Vec<f64>,
    /// Of `S + Cᵀ W C`. The springs `W` make it definite, and change nothing while the means are held.
    factor: PackedFactor<f32>,
    /// `Φ`.
    modes: Mat<f64>,
}

impl Neumann {
    /// Also returns the piece's coarse matrix `Φᵀ S Φ`.
    pub fn new(
        stiffness: &Stiffness,
        globs: Blocks,
        weights: Vec<f64>,
    ) -> Result<(Self, PackedMatrix), NotPositiveDefinite> {
        let mut matrix = stiffness.matrix.to_lower();
        let mut modes = Mat::zeros(weights.len(), globs.iter().count());
        for (glob, block) in globs.iter().enumerate() {
            let (weights, slack) = (&weights[block.clone()], &stiffness.slack[block.clone()]);
            let spring: f64 =
                block.clone().zip(weights).map(|(i, weight)| weight * (matrix[(i, i)] + stiffness.slack[i])).sum();
            // The slack `D` enters as `Pᵀ D P`, where `P` removes the mean, so that it does not resist a common level.
            let on_mean = spring + slack.iter().sum::<f64>();
            for (j, column) in block.clone().enumerate() {
                let entries = &mut matrix.col_as_slice_mut(column)[column..block.end];
                entries[0] += slack[j];
                axpy(entries, on_mean * weights[j] - slack[j], &weights[j..]);
                axpy(entries, -weights[j], &slack[j..]);
            }
            modes.col_as_slice_mut(glob)[block].copy_from_slice(weights);
        }
        cholesky(matrix.as_mut())?;

        // With `Y = L⁻¹ Cᵀ`, the compliance of the means is `YᵀY`, and `Φ = L⁻ᵀ Y (YᵀY)⁻¹`.
        solve_lower_triangular_in_place(matrix.as_ref(), modes.as_mut(), Par::Seq);
        let mut coarse =
            (modes.transpose() * &modes).llt(faer::Side::Lower).map_err(|_| NotPositiveDefinite)?.inverse();
        let mut modes = &modes * &coarse;
        solve_upper_triangular_in_place(matrix.transpose(), modes.as_mut(), Par::Seq);

        // Taking the springs off the diagonal would cancel digits; the rows' sums are known to be `Φᵀ S 1`.
        for i in 0..coarse.nrows() {
            let off_diagonal: f64 = (0..coarse.nrows()).filter(|&j| j != i).map(|j| coarse[(i.max(j), i.min(j))]).sum();
            coarse[(i, i)] = dot(modes.col_as_slice(i), stiffness.leak) - off_diagonal;
        }
        let factor = PackedFactor::from_cholesky(matrix.as_ref());
        Ok((Self { globs, weights, factor, modes }, PackedMatrix::from_lower(coarse.as_ref())))
    }

    /// Turns `fluxes` into the values that they cause, up to a combination of the modes, and returns the coarse load.
    pub fn solve(&self, fluxes: &mut [f64]) -> Vec<f64> {
        let load: Vec<f64> = (0..self.modes.ncols()).map(|glob| dot(self.modes.col_as_slice(glob), fluxes)).collect();
        for (block, &load) in self.globs.iter().zip(&load) {
            axpy(&mut fluxes[block.clone()], -load, &self.weights[block]);
        }
        self.factor.solve(fluxes);
        load
    }

    /// Adds the combination of the modes that gives `values` these means.
    pub fn set_means(&self, values: &mut [f64], means: &[f64]) {
        let present: Vec<f64> =
            self.globs.iter().map(|block| dot(&self.weights[block.clone()], &values[block])).collect();
        for (glob, (wanted, present)) in means.iter().zip(present).enumerate() {
            axpy(values, wanted - present, self.modes.col_as_slice(glob));
        }
    }
}
