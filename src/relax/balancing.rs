//! `relaxation = "balancing"`: balancing domain decomposition by constraints (BDDC), with deluxe weights.
//!
//! The mismatch of the fluxes is shared out among the pieces. Each solves its Neumann problem with its globs' means
//! held, the coarse problem moves those means, and the pieces' answers are averaged.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use ndarray::Array1;
use rayon::prelude::*;

use super::coarse::Coarse;
use super::deluxe::{self, Deluxe};
use super::halo::{Blocks, Halo, plain};
use super::local::Local;
use super::means::Compliances;
use super::motion::Motion;
use super::neumann::Neumann;
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::Symmetry;
use crate::protocol::{PieceId, Topic};
use crate::solver::Solver;

/// The root takes all shared unknowns only if the pieces' matrices have no more entries than this in all.
const MAX_COMPLETE_ENTRIES: f64 = 2e7;

/// Serves for as long as the halo and the solvers' matrices stay the same.
pub struct Balancing {
    /// Of the whole system.
    pub(super) symmetry: Symmetry,
    pub(super) weights: Deluxe,
    neumann: Vec<Neumann>,
    coarse: Coarse,
    /// The coarse problem of all shared unknowns, once it has been asked for, unless it is too large or singular.
    complete: OnceLock<Option<Coarse>>,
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
        Ok(Self {
            symmetry,
            weights,
            neumann,
            coarse,
            complete: OnceLock::new(),
            amplification: 1.0_f64.to_bits().into(),
        })
    }

    /// Closed streamlines and short waves have more slow modes than the means can carry. This gives the coarse problem
    /// every shared unknown, if it can, and tells whether the corrections have changed by that.
    pub(super) async fn complete(&self, bus: &Bus<'_>, halo: &Halo, solvers: &[&dyn Solver]) -> bool {
        if self.complete.get().is_some() {
            return false;
        }
        let matrices = || solvers.iter().map(|solver| solver.stiffness().matrix);
        let mut coarse = None;
        if bus.sum(matrices().map(|matrix| matrix.size().pow(2) as f64).sum()).await <= MAX_COMPLETE_ENTRIES {
            coarse = Coarse::new(bus, halo, self.symmetry, halo.values.clone(), matrices()).await.ok();
        }
        if coarse.is_some() {
            self.amplification.store(1.0_f64.to_bits(), Ordering::Relaxed);
        }
        self.complete.get_or_init(|| coarse).is_some()
    }

    /// The correction of the shared values that would about cancel this mismatch of the fluxes.
    pub async fn correction(&self, bus: &Bus<'_>, halo: &Halo, mismatch: &Array1<f64>) -> Array1<f64> {
        if let Some(Some(complete)) = self.complete.get() {
            let mut load = vec![0.0; mismatch.len()];
            halo.values.add(&halo.counted, &halo.values.pick(&halo.counted, plain(mismatch)), &mut load);
            return complete.solve(bus, load).await.into();
        }
        let shares = self.weights.divide(halo, mismatch.clone());
        let solve = |(piece, neumann): (usize, &Neumann)| {
            let mut values = self.weights.weigh(piece, &halo.values_of(piece, &shares));
            let load = neumann.solve(&mut values);
            (values, load)
        };
        let (values, loads): (Vec<_>, Vec<_>) = self.neumann.par_iter().enumerate().map(solve).unzip();
        let means = self.coarse.solve_pieces(bus, halo, &loads).await;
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
