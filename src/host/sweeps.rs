//! The Krylov iteration on the sweeps over a block of coupled fields.

use ndarray::Array1;

use super::coupled::{Coupling, Load};
use super::nonlinear::{BlockEquations, plain};
use super::system::System;
use crate::bus::{Agreed, Bus};
use crate::linalg::{Symmetry, max_abs};
use crate::local::LocalSystem;
use crate::protocol::{Ending, Evidence, Progress, Topic, Verdict};
use crate::solve::{self, Iterate, Problem, Remedy};

pub const MAX_SWEEPS: usize = 600;

/// The linear system `(1 - G) v = load`, with each field in units of its size.
pub struct Sweeps<'e, 'a, 's, 'm> {
    equations: &'e mut BlockEquations<'a, 's, 'm>,
    coupling: &'e Coupling,
    /// For each degree of freedom, the size of its field.
    pub scales: Array1<f64>,
    load: Array1<f64>,
    count: usize,
    pub amplification: f64,
    /// The fault of the first sweep that has failed.
    fault: Option<Agreed>,
}

impl<'e, 'a, 's, 'm> Sweeps<'e, 'a, 's, 'm> {
    /// `sizes` has the size of each field.
    pub fn new(equations: &'e mut BlockEquations<'a, 's, 'm>, coupling: &'e Coupling, sizes: &[f64]) -> Self {
        let of_field = |(system, &size): (&System, &f64)| {
            let count = system.locals.iter().map(|local| local.values.len()).sum();
            std::iter::repeat_n(if size > 0.0 { size } else { 1.0 }, count)
        };
        let (scales, amplification) =
            (equations.members.systems().zip(sizes).flat_map(of_field).collect(), *equations.amplification());
        Self { equations, coupling, scales, load: Array1::zeros(0), count: 0, amplification, fault: None }
    }

    /// The system at a converged solution, scaled by the sizes of its fields.
    pub fn at(equations: &'e mut BlockEquations<'a, 's, 'm>, coupling: &'e Coupling) -> Self {
        Self::new(equations, coupling, &coupling.sizes)
    }

    /// A vector that is one at each free degree of freedom, and zero at the constrained ones.
    pub fn ones(&self) -> Array1<f64> {
        let of_piece = |local: &LocalSystem| {
            let mut ones = vec![1.0; local.values.len()];
            local.constrained().for_each(|dof| ones[dof] = 0.0);
            ones
        };
        self.equations.members.systems().flat_map(|system| &system.locals).flat_map(of_piece).collect()
    }

    /// Applies `G` to `v`.
    pub async fn sweep(&mut self, v: &Array1<f64>) -> Result<Array1<f64>, Agreed> {
        self.count += 1;
        Ok(self.equations.sweep(self.coupling, &(v * &self.scales), Load::Zero).await? / &self.scales)
    }

    /// Solves until the error is `forcing` times the solution's size, or a small fraction of the tolerance. Returns the
    /// solution, and the remaining error if that target was missed in `most` sweeps.
    pub async fn solve(&mut self, load: Array1<f64>, forcing: f64, most: usize) -> Result<(Array1<f64>, f64), Agreed> {
        let (bus, floor) = (self.equations.bus, 0.05 * self.equations.supervisor.model.solve.tolerance);
        let (mut rounds, mut restarts, mut left) = (0, 0, 0.0);
        self.load = load.clone();
        let judge = async |progress: Progress, _: &Array1<f64>| {
            let own = [progress.corrections[0].1, progress.magnitudes[0].1, progress.energy];
            let merge = |a: [f64; 3], b: [f64; 3]| [a[0].max(b[0]), a[1].max(b[1]), a[2] + b[2]];
            let [change, size, energy] = bus.combine(Topic::Progress, own, merge).await;
            (rounds, restarts) = (rounds + 1, restarts + usize::from(progress.evidence.is_some()));
            left = progress.amplification * change;
            let is_met = left <= (forcing * size).max(floor) || change <= 1e-14;
            left = if is_met { 0.0 } else { left };
            match is_met || !energy.is_finite() || rounds > most || restarts > 3 {
                true => Verdict::Stop(Ending::Converged),
                false => Verdict::Iterate { energy },
            }
        };
        // The first sweep from zero gives `load`, so the iteration starts there.
        let values = solve::iterate(self, Some(load), judge).await.values;
        // The amplification of one nearly singular iterate fades over the next Newton steps.
        *self.equations.amplification() = (0.7 * self.amplification).max(1.0);
        self.fault.take().map_or(Ok((values, left.min(1.0))), Err)
    }
}

impl Problem for Sweeps<'_, '_, '_, '_> {
    fn bus(&self) -> &Bus<'_> {
        self.equations.bus
    }

    fn symmetry(&self) -> Symmetry {
        Symmetry::General
    }

    fn solves(&self) -> usize {
        self.count
    }

    fn partial_dot(&self, a: &Array1<f64>, b: &Array1<f64>) -> f64 {
        a.dot(b)
    }

    async fn load(&self) -> Array1<f64> {
        self.load.clone()
    }

    async fn best_level(&self) -> Array1<f64> {
        Array1::zeros(self.load.len())
    }

    async fn apply(&mut self, values: &Array1<f64>) -> Array1<f64> {
        if self.fault.is_none() {
            match self.sweep(values).await {
                Ok(swept) => return values - swept,
                Err(fault) => self.fault = Some(fault),
            }
        }
        Array1::zeros(values.len())
    }

    async fn residual(&mut self, values: &Array1<f64>) -> (Array1<f64>, Evidence) {
        (-self.apply(values).await + &self.load, Evidence { traffic: 0.0, round_off: 0.0 })
    }

    /// A sweep is its own preconditioner.
    async fn precondition(&self, residual: &Array1<f64>) -> Array1<f64> {
        residual.clone()
    }

    fn yielding(&self, fluxes: Array1<f64>) -> Array1<f64> {
        fluxes
    }

    fn note_amplification(&mut self, ratio: f64) {
        self.amplification = self.amplification.max(ratio);
    }

    async fn strengthen(&mut self, _: Remedy) -> bool {
        false
    }

    fn progress(&self, now: &Iterate, evidence: Option<Evidence>) -> Progress {
        Progress {
            corrections: vec![([0, 0], max_abs(plain(&now.correction)))],
            magnitudes: vec![(0, max_abs(plain(&now.values)))],
            amplification: self.amplification,
            energy: if self.fault.is_some() { f64::NAN } else { self.partial_energy(now) },
            residual: 0.0,
            evidence,
        }
    }
}
