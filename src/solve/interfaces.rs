//! The Schur complement system on the shared unknowns, as the Krylov iterations see it.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::Array1;

use super::Solver;
use super::bddc::Bddc;
use super::halo::{Halo, plain};
use super::pace::Remedy;
use super::problem::{Iterate, Problem};
use crate::bus::Bus;
use crate::linalg::{Symmetry, max_abs};
use crate::protocol::{Evidence, Progress};
use crate::threads;

pub struct Interfaces<'a> {
    bus: &'a Bus<'a>,
    halo: &'a Halo,
    solvers: &'a [&'a dyn Solver],
    balancing: &'a mut Bddc,
    solves: usize,
}

impl<'a> Interfaces<'a> {
    pub fn new(bus: &'a Bus<'a>, halo: &'a Halo, solvers: &'a [&'a dyn Solver], balancing: &'a mut Bddc) -> Self {
        Self { bus, halo, solvers, balancing, solves: 0 }
    }

    /// Multiplies `values` by each piece's Schur complement. `finish` takes each solver with its values and fluxes,
    /// while its matrix is still in the cache.
    fn apply_schur<T: Send>(
        &mut self,
        values: &Array1<f64>,
        finish: impl Fn(&dyn Solver, &[f64], Vec<f64>) -> T + Sync,
    ) -> Vec<T> {
        self.solves += 1;
        self.bus.charge_solves(self.solvers.len());
        let halo = self.halo;
        let apply_schur = |(piece, solver): (usize, &&dyn Solver)| {
            let values = halo.values_of(piece, values);
            let mut fluxes = vec![0.0; values.len()];
            solver.apply_schur(&values, &mut fluxes);
            finish(*solver, &values, fluxes)
        };
        threads::map(self.solvers.iter().enumerate(), apply_schur).collect()
    }
}

impl Problem for Interfaces<'_> {
    fn bus(&self) -> &Bus<'_> {
        self.bus
    }

    fn symmetry(&self) -> Symmetry {
        self.balancing.symmetry
    }

    fn solves(&self) -> usize {
        self.solves
    }

    fn partial_dot(&self, a: &Array1<f64>, b: &Array1<f64>) -> f64 {
        self.halo.partial_dot(a, b)
    }

    async fn load(&self) -> Array1<f64> {
        self.halo.sum(self.bus, &self.solvers.iter().map(|solver| solver.load().to_vec()).collect_vec()).await
    }

    async fn apply(&mut self, values: &Array1<f64>) -> Array1<f64> {
        let fluxes = self.apply_schur(values, |_, _, fluxes| fluxes);
        self.halo.sum(self.bus, &fluxes).await
    }

    async fn precondition(&self, residual: &Array1<f64>) -> Array1<f64> {
        self.bus.charge_solves(self.solvers.len());
        self.balancing.precondition(self.bus, self.halo, residual).await
    }

    fn yielding(&self, fluxes: Array1<f64>) -> Array1<f64> {
        self.balancing.weights.divide(self.halo, fluxes)
    }

    fn note_amplification(&mut self, ratio: f64) {
        self.balancing.amplification = self.balancing.amplification.max(ratio);
    }

    async fn strengthen(&mut self, remedy: Remedy) -> bool {
        self.balancing.strengthen(self.bus, self.halo, self.solvers, remedy).await
    }

    async fn best_level(&self) -> Array1<f64> {
        let mut level = 0.0;
        if self.balancing.symmetry == Symmetry::Definite {
            let load = self.bus.sum(self.solvers.iter().flat_map(|solver| solver.load()).sum()).await;
            let leaks = self.solvers.iter().filter_map(|solver| solver.stiffness().leak);
            let leak = self.bus.sum(leaks.flatten().sum()).await;
            level = if leak > 0.0 { load / leak } else { 0.0 };
        }
        Array1::from_elem(self.halo.values.total(), level)
    }

    async fn residual(&mut self, values: &Array1<f64>) -> (Array1<f64>, Evidence) {
        let weigh = |solver: &dyn Solver, values: &[f64], mut fluxes: Vec<f64>| {
            fluxes.iter_mut().zip(solver.load()).for_each(|(flux, load)| *flux = load - *flux);
            let stiffness = solver.stiffness().matrix;
            let held: f64 = values.iter().enumerate().map(|(i, value)| (stiffness.diagonal(i) * value).abs()).sum();
            let traffic = fluxes.iter().map(|flux| flux.abs()).sum();
            (fluxes, Evidence { traffic, round_off: 4.0 * f64::EPSILON * held })
        };
        let (fluxes, parts): (Vec<_>, Vec<_>) = self.apply_schur(values, weigh).into_iter().unzip();
        let sum = |term: fn(&Evidence) -> f64| parts.iter().map(term).sum();
        let evidence = Evidence { traffic: sum(|part| part.traffic), round_off: sum(|part| part.round_off) };
        (self.halo.sum(self.bus, &fluxes).await, evidence)
    }

    fn progress(&self, now: &Iterate, evidence: Option<Evidence>) -> Progress {
        let (halo, Iterate { values, residual, correction }) = (self.halo, now);
        let largest = |vector: &Array1<f64>, glob: usize| max_abs(&plain(vector)[halo.values.of(glob)]);
        let raise = |known: &mut f64, value: f64| *known = max_abs(&[*known, value]);
        let mut corrections = BTreeMap::new();
        for &glob in &halo.counted {
            for pair in halo.globs[glob].subdomain_pairs() {
                raise(corrections.entry(pair).or_default(), largest(correction, glob));
            }
        }
        let mut magnitudes = BTreeMap::new();
        for ((piece, globs), solver) in halo.pieces.iter().zip(self.solvers) {
            let on_interface = globs.iter().map(|&glob| largest(values, glob)).fold(0.0, f64::max);
            raise(magnitudes.entry(piece.subdomain).or_default(), solver.magnitude(on_interface));
        }
        Progress {
            corrections: corrections.into_iter().collect(),
            magnitudes: magnitudes.into_iter().collect(),
            amplification: self.balancing.amplification,
            energy: self.partial_energy(now),
            residual: halo.counted_values(residual).map(f64::abs).sum(),
            evidence,
        }
    }
}
