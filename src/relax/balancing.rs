//! `relaxation = "balancing"`: balancing domain decomposition by constraints (BDDC), with deluxe weights.
//!
//! The mismatch of the fluxes is shared out among the pieces. Each solves its Neumann problem with its globs' means
//! held, the coarse problem moves those means, and the pieces' answers are averaged.

use std::sync::atomic::{AtomicU64, Ordering};

use ndarray::Array1;
use rayon::prelude::*;

use super::coarse::Coarse;
use super::deluxe::{self, Deluxe};
use super::halo::{Blocks, Halo};
use super::local::Local;
use super::means::Compliances;
use super::motion::Motion;
use super::neumann::Neumann;
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::Symmetry;
use crate::protocol::{PieceId, Topic};
use crate::solver::Solver;

/// Serves for as long as the halo and the solvers' matrices stay the same.
pub struct Balancing {
    /// Of the whole system.
    pub(super) symmetry: Symmetry,
    pub(super) weights: Deluxe,
    neumann: Vec<Neumann>,
    coarse: Coarse,
    /// The bits of a positive number, which order as it does.
    amplification: AtomicU64,
}

impl Balancing {
    /// `blame` makes the fault for a piece whose matrices are singular.
    pub async fn new(
        bus: &Bus<'_>,
        halo: &Halo,
        solvers: &[&dyn Solver],
        motion: Motion,
        blame: impl Fn(PieceId) -> Fault + Sync,
    ) -> Result<Self, Agreed> {
        let examine = |(piece, solver): (usize, _)| {
            let local = Local::new(halo, piece, Solver::stiffness(solver));
            (deluxe::blocks(halo, piece, &local), local)
        };
        let (blocks, locals): (Vec<_>, Vec<_>) = solvers.par_iter().copied().enumerate().map(examine).unzip();
        let own = locals.iter().map(|local| local.symmetry).fold(Symmetry::Definite, Ord::max);
        let symmetry = bus.reduce(Topic::Coarse, own, |all| all.into_iter().fold(own, Ord::max)).await;
        let compliances = Compliances::new(bus, halo, motion, &blocks).await;
        let weights = Deluxe::new(bus, halo, blocks).await.map_err(&blame);

        let prepare = |(piece, local): (usize, Local)| {
            let means = compliances.means(halo, piece, local.stiffness.positions);
            let counts: Vec<usize> = means.iter().map(|means| means.modes.len()).collect();
            Ok((Neumann::new(&local, means).map_err(|_| blame(halo.pieces[piece].0))?, counts))
        };
        let prepared: Vec<Result<_>> = locals.into_par_iter().enumerate().map(prepare).collect();
        let (weights, prepared) =
            bus.agree(weights.and_then(|weights| Ok((weights, Fault::collect(prepared)?)))).await?;
        let ((neumann, matrices), counts): ((Vec<_>, Vec<_>), Vec<_>) = prepared.into_iter().collect();

        let mut means = vec![0; halo.globs.len()];
        for ((_, globs), counts) in halo.pieces.iter().zip(counts) {
            globs.iter().zip(counts).for_each(|(&glob, count)| means[glob] = count);
        }
        let coarse = Coarse::new(bus, halo, symmetry, Blocks::new(means), &matrices).await?;
        Ok(Self { symmetry, weights, neumann, coarse, amplification: 1.0_f64.to_bits().into() })
    }

    /// The correction of the shared values that would about cancel this mismatch of the fluxes.
    pub async fn correction(&self, bus: &Bus<'_>, halo: &Halo, mismatch: &Array1<f64>) -> Array1<f64> {
        let shares = self.weights.divide(halo, mismatch.clone());
        let solve = |(piece, neumann): (usize, &Neumann)| {
            let mut values = self.weights.weigh(piece, &halo.values_of(piece, &shares));
            let load = neumann.solve(&mut values);
            (values, load)
        };
        let (values, loads): (Vec<_>, Vec<_>) = self.neumann.par_iter().enumerate().map(solve).unzip();
        let means = self.coarse.solve(bus, halo, &loads).await;
        let answer = |(piece, mut values): (usize, Vec<f64>)| {
            self.neumann[piece].set_means(&mut values, &means[piece]);
            self.weights.weigh(piece, &values)
        };
        let answers: Vec<_> = values.into_par_iter().enumerate().map(answer).collect();
        self.weights.divide(halo, halo.sum(bus, &answers).await)
    }

    /// The largest ratio of an error to its correction that any iteration has met, and at least one.
    pub(super) fn amplification(&self) -> f64 {
        f64::from_bits(self.amplification.load(Ordering::Relaxed))
    }

    pub(super) fn note_amplification(&self, ratio: f64) {
        self.amplification.fetch_max(ratio.to_bits(), Ordering::Relaxed);
    }
}
