//! Conjugate gradients on the shared unknowns. After every step the ranks report, and the executive says what follows.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::Array1;
use rayon::prelude::*;

use super::balancing::Balancing;
use super::halo::{Halo, plain};
use crate::bus::Bus;
use crate::linalg::{axpy, max_abs};
use crate::protocol::{Ending, Evidence, Progress, Topic, Verdict};
use crate::solver::Solver;

pub struct Relaxed {
    pub values: Array1<f64>,
    pub ending: Ending,
    /// How often each solver was asked for its fluxes.
    pub solves: usize,
}

struct Interfaces<'a> {
    bus: &'a Bus<'a>,
    halo: &'a Halo,
    solvers: &'a [&'a dyn Solver],
    solves: usize,
}

/// `judge` runs on the root alone.
pub async fn conjugate_gradients(
    bus: &Bus<'_>,
    halo: &Halo,
    solvers: &[&dyn Solver],
    preconditioner: &Balancing<'_>,
    mut judge: impl FnMut(Vec<Progress>) -> Verdict,
) -> Relaxed {
    let mut interfaces = Interfaces { bus, halo, solvers, solves: 0 };
    let mut values = interfaces.best_level().await;
    loop {
        let (mut mismatch, evidence) = interfaces.mismatch(&values).await;
        let mut evidence = Some(evidence);
        let (mut direction, mut last_energy) = (Array1::zeros(values.len()), f64::INFINITY);
        loop {
            let correction = preconditioner.correction(bus, &mismatch).await;
            let progress = interfaces.progress(&values, &mismatch, &correction, evidence.take());
            let energy = match bus.reduce(Topic::Progress, progress, &mut judge).await {
                Verdict::Iterate { energy } => energy,
                Verdict::Confirm => break,
                Verdict::Stop(ending) => return Relaxed { values, ending, solves: interfaces.solves },
            };
            direction = correction + direction * (energy / last_energy);
            last_energy = energy;
            let fluxes = interfaces.respond(&direction);
            let response = halo.assemble(bus, &halo.values, &fluxes).await;
            let curvature = bus.sum(halo.partial_dot(&direction, &response)).await;
            if curvature <= 0.0 {
                break;
            }
            values.scaled_add(energy / curvature, &direction);
            mismatch.scaled_add(-energy / curvature, &response);
        }
    }
}

impl Interfaces<'_> {
    fn respond(&mut self, values: &Array1<f64>) -> Vec<Vec<f64>> {
        self.solves += 1;
        let halo = self.halo;
        let respond = |(piece, solver): (usize, &&dyn Solver)| {
            let values = halo.values_of(piece, values);
            let mut fluxes = vec![0.0; values.len()];
            solver.respond(&values, &mut fluxes);
            fluxes
        };
        self.solvers.par_iter().enumerate().map(respond).collect()
    }

    /// The constant that comes nearest to the solution, so that the zero of the user's scale costs no iterations.
    async fn best_level(&self) -> Array1<f64> {
        let load = self.bus.sum(self.solvers.iter().flat_map(|solver| solver.load()).sum()).await;
        let leak = self.bus.sum(self.solvers.iter().flat_map(|solver| solver.stiffness().leak).sum()).await;
        Array1::from_elem(self.halo.values.total(), if leak > 0.0 { load / leak } else { 0.0 })
    }

    /// The sum of the fluxes that leave the pieces at each shared unknown.
    async fn mismatch(&mut self, values: &Array1<f64>) -> (Array1<f64>, Evidence) {
        let mut fluxes = self.respond(&-values);
        let mut evidence = Evidence { traffic: 0.0, round_off: 0.0 };
        for (piece, (fluxes, solver)) in fluxes.iter_mut().zip(self.solvers).enumerate() {
            axpy(fluxes, 1.0, solver.load());
            evidence.traffic += fluxes.iter().map(|flux| flux.abs()).sum::<f64>();
            let stiffness = solver.stiffness().matrix;
            let held = self
                .halo
                .values_of(piece, values)
                .into_iter()
                .enumerate()
                .map(|(i, value)| stiffness.diagonal(i) * value);
            evidence.round_off += 4.0 * f64::EPSILON * held.map(f64::abs).sum::<f64>();
        }
        (self.halo.assemble(self.bus, &self.halo.values, &fluxes).await, evidence)
    }

    fn progress(
        &self,
        values: &Array1<f64>,
        mismatch: &Array1<f64>,
        correction: &Array1<f64>,
        evidence: Option<Evidence>,
    ) -> Progress {
        let halo = self.halo;
        let largest = |vector: &Array1<f64>, glob: usize| max_abs(&plain(vector)[halo.values.of(glob)]);
        let raise = |known: &mut f64, value: f64| *known = max_abs(&[*known, value]);
        let mut corrections = BTreeMap::new();
        for &glob in &halo.counted {
            let subdomains = halo.globs[glob].sharers.iter().map(|sharer| sharer.piece.subdomain).dedup().collect_vec();
            let inside = (subdomains.len() == 1).then_some([subdomains[0]; 2]);
            for pair in subdomains.into_iter().array_combinations().chain(inside) {
                raise(corrections.entry(pair).or_default(), largest(correction, glob));
            }
        }
        let mut magnitudes = BTreeMap::new();
        for ((piece, globs), solver) in halo.pieces.iter().zip(self.solvers) {
            let on_rim = globs.iter().map(|&glob| largest(values, glob)).fold(0.0, f64::max);
            raise(magnitudes.entry(piece.subdomain).or_default(), solver.magnitude(on_rim));
        }
        Progress {
            corrections: corrections.into_iter().collect(),
            magnitudes: magnitudes.into_iter().collect(),
            energy: halo.partial_dot(mismatch, correction),
            mismatch: halo.count(|block| plain(mismatch)[block].iter().map(|flux| flux.abs()).sum()),
            evidence,
        }
    }
}
