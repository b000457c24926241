//! `relaxation = "balancing"`: balancing domain decomposition by constraints (BDDC), with deluxe weights.
//!
//! The residual is shared out among the pieces. Each solves its Neumann problem with its globs' means constrained, the
//! coarse problem moves those means, and the pieces' answers are averaged.
//!
//! Means are too few where a piece is thin, slender or much stiffer one way than another. If the iteration proves slow,
//! the globs at fault become primal: the coarse problem takes each of their unknowns.

mod coarse;
mod deluxe;
mod elimination;
mod means;
mod nested;
mod neumann;
pub(super) mod stiffness;
mod strain;

use itertools::Itertools;
use ndarray::Array1;

use super::Solver;
use super::halo::{Blocks, Halo};
use super::near_null_space::NearNullSpace;
use super::pace::Remedy;
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::{Dense, Symmetry};
use crate::protocol::{PieceId, Topic};
use crate::threads;
use coarse::Coarse;
use deluxe::Deluxe;
use means::Compliances;
use neumann::Neumann;
use stiffness::LocalStiffness;
use strain::strains;

/// The pieces' matrices on their primal unknowns may store this many entries in all, since the root must hold them.
const MAX_PRIMAL_ENTRIES: f64 = 3e7;
/// A glob becomes primal at the strain `STRAINED`, and at `MILDLY_STRAINED` if that was not enough.
const STRAINED: f64 = 5.0;
const MILDLY_STRAINED: f64 = 2.0;

/// The pieces' Neumann problems and the coarse problem, for one choice of primal globs.
struct Problems {
    primal: Vec<bool>,
    neumann: Vec<Neumann>,
    coarse: Coarse,
}

impl Problems {
    async fn new(
        bus: &Bus<'_>,
        halo: &Halo,
        symmetry: Symmetry,
        locals: &[LocalStiffness<'_>],
        compliances: &Compliances,
        primal: Vec<bool>,
        blame: impl Fn(PieceId) -> Fault + Sync,
    ) -> Result<Self, Agreed> {
        let prepare = |(piece, local): (usize, &LocalStiffness)| {
            let means = compliances.means(halo, piece, local.stiffness.positions, &primal);
            let counts: Vec<usize> = means.iter().map(|means| means.modes.len()).collect();
            Ok((Neumann::new(local, &means).map_err(|_| blame(halo.pieces[piece].0))?, counts))
        };
        let prepared: Vec<Result<_>> = threads::map(locals.iter().enumerate(), prepare).collect();
        let prepared = bus.agree(Fault::collect(prepared)).await?;
        let ((neumann, matrices), counts): ((Vec<_>, Vec<_>), Vec<_>) = prepared.into_iter().collect();

        let mut means = halo.values.iter().map(|block| block.len()).collect_vec();
        for ((_, globs), counts) in halo.pieces.iter().zip(counts) {
            globs.iter().filter(|&&glob| !primal[glob]).zip(counts).for_each(|(&glob, count)| means[glob] = count);
        }
        let coarse = Coarse::new(bus, halo, symmetry, Blocks::new(means), &primal, matrices).await?;
        Ok(Self { primal, neumann, coarse })
    }
}

fn locals<'s>(halo: &Halo, solvers: &[&'s dyn Solver]) -> Vec<LocalStiffness<'s>> {
    threads::map(solvers.iter().enumerate(), |(piece, &solver)| LocalStiffness::new(halo, piece, solver.stiffness()))
        .collect()
}

/// The BDDC preconditioner. It is valid for as long as the halo and the solvers' matrices stay the same.
pub struct Bddc {
    /// The symmetry of the whole system.
    pub(super) symmetry: Symmetry,
    pub(super) weights: Deluxe,
    compliances: Compliances,
    problems: Problems,
    /// The strongest remedy that has been tried.
    remedy: Option<Remedy>,
    /// The largest ratio of an error to its preconditioned residual that any iteration has met, and at least one.
    pub(super) amplification: f64,
}

impl Bddc {
    /// `blame` makes the fault for a piece whose matrices are singular.
    pub async fn new(
        bus: &Bus<'_>,
        halo: &Halo,
        solvers: &[&dyn Solver],
        near_null_space: NearNullSpace,
        blame: impl Fn(PieceId) -> Fault + Sync,
    ) -> Result<Self, Agreed> {
        let locals = locals(halo, solvers);
        let blocks: Vec<_> =
            threads::map(locals.iter().enumerate(), |(piece, local)| deluxe::blocks(halo, piece, local)).collect();
        let own = locals.iter().map(|local| local.symmetry).fold(Symmetry::Definite, Ord::max);
        let symmetry = bus.reduce(Topic::Coarse, own, |all| all.into_iter().fold(own, Ord::max)).await;
        let compliances = Compliances::new(bus, halo, near_null_space, &blocks).await;
        let weights = bus.agree(Deluxe::new(bus, halo, blocks).await.map_err(&blame)).await?;
        let primal = vec![false; halo.globs.len()];
        let problems = Problems::new(bus, halo, symmetry, &locals, &compliances, primal, blame).await?;
        Ok(Self { symmetry, weights, compliances, problems, remedy: None, amplification: 1.0 })
    }

    /// Makes more globs primal, unless this remedy has been tried, and tells whether the preconditioner has changed.
    pub(super) async fn strengthen(
        &mut self,
        bus: &Bus<'_>,
        halo: &Halo,
        solvers: &[&dyn Solver],
        remedy: Remedy,
    ) -> bool {
        if self.remedy >= Some(remedy) {
            return false;
        }
        self.remedy = Some(remedy);
        let primal = self.choose_primal(bus, halo, remedy).await;
        if bus.sum(f64::from(primal != self.problems.primal)).await == 0.0 {
            return false;
        }
        // If the new problems are singular, the present ones stay in use.
        let (locals, blame) = (locals(halo, solvers), |_| Fault::run("a piece is singular"));
        let Ok(problems) = Problems::new(bus, halo, self.symmetry, &locals, &self.compliances, primal, blame).await
        else {
            return false;
        };
        (self.problems, self.amplification) = (problems, 1.0);
        true
    }

    /// The globs that are primal already, and as many of those that the remedy asks for as fit, the worst first.
    async fn choose_primal(&self, bus: &Bus<'_>, halo: &Halo, remedy: Remedy) -> Vec<bool> {
        let all = vec![true; halo.globs.len()];
        let mut limit = match remedy {
            Remedy::StrainedGlobs => STRAINED,
            Remedy::AllGlobs if self.fits(bus, halo, &all).await => return all,
            Remedy::AllGlobs => MILDLY_STRAINED,
        };
        let strains = strains(bus, halo, &self.weights, &self.problems.neumann, limit).await;
        loop {
            let known = self.problems.primal.iter().zip(&strains);
            let primal = known.map(|(&is_primal, &strain)| is_primal || strain > limit).collect_vec();
            if self.fits(bus, halo, &primal).await {
                return primal;
            }
            limit *= 2.0;
        }
    }

    async fn fits(&self, bus: &Bus<'_>, halo: &Halo, primal: &[bool]) -> bool {
        let entries = |(_, globs): &(PieceId, Vec<usize>)| {
            let size = globs.iter().filter(|&&glob| primal[glob]).map(|&glob| halo.values.of(glob).len()).sum();
            (self.symmetry.sides() * Dense::triangle(size)) as f64
        };
        bus.sum(halo.pieces.iter().map(entries).sum()).await <= MAX_PRIMAL_ENTRIES
    }

    /// The preconditioned residual: the change of the shared values that would about cancel `residual`.
    pub async fn precondition(&self, bus: &Bus<'_>, halo: &Halo, residual: &Array1<f64>) -> Array1<f64> {
        let Problems { neumann, coarse, .. } = &self.problems;
        let shares = self.weights.divide(halo, residual.clone());
        let solve = |(piece, neumann): (usize, &Neumann)| {
            neumann.solve(&self.weights.weigh(piece, &halo.values_of(piece, &shares)))
        };
        let (values, loads): (Vec<_>, Vec<_>) = threads::map(neumann.iter().enumerate(), solve).unzip();
        let means = coarse.solve(bus, &loads).await;
        let answer =
            |(piece, free): (usize, Vec<f64>)| self.weights.weigh(piece, &neumann[piece].complete(free, &means[piece]));
        let answers: Vec<_> = threads::map(values.into_iter().enumerate(), answer).collect();
        self.weights.divide(halo, halo.sum(bus, &answers).await)
    }
}
