//! Decides, round by round, whether the iteration goes on.
//!
//! In a definite system the preconditioner never understates the error in energy, so its correction stands for the
//! error; in others the iteration reports by how much it falls short. The iteration has converged when that error is
//! well below the tolerance in every subdomain, the fluxes agree, and a residual computed afresh confirms both.

mod failure;

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::linalg::max_abs;
use crate::model::{InterfaceId, Model, Solve};
use crate::protocol::{Ending, Progress, Verdict};

/// The true error may be this many times the correction, in the maximum norm.
const SAFETY: f64 = 3.0;
/// No subdomain's error is measured against less than this fraction of the model's largest value.
pub const SMALLEST_SCALE: f64 = 1e-6;
/// No error is measured against less than this: a solution that decays to zero has squares that underflow soon after.
pub const NEGLIGIBLE: f64 = 1e-120;
/// The flux residual may be this many tolerances of the fluxes' size. Between good and poor conductors, values that
/// agree to the tolerance do not yet make fluxes that do.
const FLUX_TOLERANCES: f64 = 100.0;
/// After this many recomputed residuals that disagree with the updated one, round-off has stalled the iteration.
const MAX_CONFIRMATIONS: usize = 4;
/// The largest fraction of its step that an inexact solve leaves.
const LOOSEST_FORCING: f64 = 1e-3;
/// An updated residual cannot drift far from the true one in a solve that starts within this many tolerances.
const SHORT_SOLVE: f64 = 1e4;
/// Unless a tolerance is stated, round-off may take this share of the accuracy, which counts as no looser than that.
const ROUND_OFF_SHARE: f64 = 0.1;
const LOOSEST_ACCURACY: f64 = 0.01;

/// The relative error before the first iteration, and after each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub overall: Vec<f64>,
    /// The errors by pair of subdomains; a pair of equals stands for the cuts inside one subdomain.
    pub pairs: Vec<BTreeMap<[u32; 2], f64>>,
}

pub struct Monitor {
    settings: Solve,
    /// The tolerances of the pairs of subdomains that do not use the model's.
    tolerances: BTreeMap<[u32; 2], f64>,
    /// By subdomain, the size that its error is measured against.
    pub scales: Vec<f64>,
    /// The interface to blame for a failure, if more is known than the errors of the pairs.
    pub culprit: Option<InterfaceId>,
    pub history: History,
    /// `Progress::energy` in each round.
    pub energies: Vec<f64>,
    /// If another method can take over, the most iterations that this one is worth.
    pub patience: Option<f64>,
    /// By subdomain, the least size that its error is measured against. Empty if there is none.
    pub least_scales: Vec<f64>,
    /// Whether the solve is an early step of Newton's method, whose error need only be small beside the step.
    pub is_inexact: bool,
    /// Whether the tolerance is so far above round-off that no fresh residual need confirm it.
    pub is_rough: bool,
    /// Whether a solve that starts near its end, as a time step does, need not confirm its residual.
    pub trusts_short_solves: bool,
    confirmations: usize,
    wanted_residual: f64,
    /// The monitor tries for an error this many times below the tolerance, but does not fail for want of that.
    margin: f64,
}

impl Monitor {
    pub fn new(settings: Solve, subdomains: usize) -> Self {
        Self {
            settings,
            tolerances: BTreeMap::new(),
            scales: vec![0.0; subdomains],
            culprit: None,
            history: History::default(),
            energies: Vec::new(),
            patience: None,
            least_scales: Vec::new(),
            is_inexact: false,
            is_rough: false,
            trusts_short_solves: false,
            confirmations: 0,
            wanted_residual: f64::INFINITY,
            margin: 1.0,
        }
    }

    /// Applies the interfaces' own tolerances. `interfaces` has the pairs of subdomains that touch.
    pub fn with_tolerances(mut self, model: &Model, interfaces: &BTreeMap<(usize, usize), InterfaceId>) -> Self {
        if model.interface_wishes().any(|wishes| wishes.tolerance.is_some()) {
            let own = |&(a, b): &(usize, usize)| ([a as u32, b as u32], model.tolerance_between(a, b));
            self.tolerances = interfaces.keys().map(own).collect();
        }
        self
    }

    pub fn with_margin(self, margin: f64) -> Self {
        Self { margin, ..self }
    }

    fn tolerance(&self, pair: &[u32; 2]) -> f64 {
        self.tolerances.get(pair).copied().unwrap_or(self.settings.tolerance)
    }

    pub fn is_met(&self, pair: [u32; 2], error: f64) -> bool {
        SAFETY * error <= self.tolerance(&pair)
    }

    /// The largest ratio of an error, with its safety factor, to its tolerance.
    pub fn excess(&self) -> f64 {
        let last = self.history.pairs.last().into_iter().flatten();
        last.map(|(pair, error)| SAFETY * error / self.tolerance(pair)).fold(0.0, f64::max)
    }

    /// Whether an iteration that round-off has stalled still gives an answer. It does not if the user asked for more.
    pub fn is_round_off_harmless(&self) -> bool {
        let Solve { is_tolerance_stated, accuracy, .. } = self.settings;
        let most = ROUND_OFF_SHARE * accuracy.map_or(LOOSEST_ACCURACY, |accuracy| accuracy.min(LOOSEST_ACCURACY));
        !is_tolerance_stated && self.tolerances.is_empty() && self.safe_error() <= most
    }

    /// The last error, with its safety factor.
    pub fn safe_error(&self) -> f64 {
        SAFETY * self.error()
    }

    /// Resets the count of recomputed residuals, so that those so far do not make a stall.
    pub fn reset_confirmations(&mut self) {
        self.confirmations = 0;
    }

    /// Adds an iteration with these errors.
    pub fn note(&mut self, pairs: BTreeMap<[u32; 2], f64>) {
        self.history.overall.push(max_abs(&pairs.values().copied().collect_vec()));
        self.history.pairs.push(pairs);
    }

    pub fn iterations(&self) -> usize {
        self.history.overall.len().saturating_sub(1)
    }

    pub fn error(&self) -> f64 {
        self.history.overall.last().copied().unwrap_or(f64::INFINITY)
    }

    pub fn judge(&mut self, reports: &[Progress]) -> Verdict {
        let sum = |term: fn(&Progress) -> f64| reports.iter().map(term).sum::<f64>();
        let (energy, residual) = (sum(|report| report.energy), sum(|report| report.residual));
        self.energies.push(energy);
        let is_fresh = reports[0].evidence.is_some();
        let is_confirmation = is_fresh && !self.history.overall.is_empty();
        if is_confirmation {
            self.confirmations += 1;
            self.history.overall.pop();
            self.history.pairs.pop();
        }
        if is_fresh {
            let traffic = sum(|report| report.evidence.map_or(0.0, |evidence| evidence.traffic));
            let round_off = sum(|report| report.evidence.map_or(0.0, |evidence| evidence.round_off));
            let loosest = self.tolerances.values().copied().fold(self.settings.tolerance, f64::max);
            self.wanted_residual = round_off.max(FLUX_TOLERANCES * loosest * traffic);
        }
        let is_finite = self.record(reports) && energy.is_finite();

        let (error, excess) = (self.error(), self.excess());
        let is_accurate = excess <= 1.0;
        let is_done = excess * self.margin <= 1.0 && residual <= self.wanted_residual + NEGLIGIBLE;
        let is_out_of_iterations = self.iterations() >= self.settings.max_iterations;
        let is_stalled = self.confirmations >= MAX_CONFIRMATIONS || energy <= 0.0;
        // An error of the step's square keeps Newton's convergence quadratic.
        let step = self.history.overall[0];
        let beside_step = if self.is_inexact { step * step.min(LOOSEST_FORCING) } else { 0.0 };
        let is_short = self.trusts_short_solves && step <= SHORT_SOLVE * self.settings.tolerance;
        let is_near_enough = beside_step > self.settings.tolerance && SAFETY * error <= beside_step;
        match () {
            _ if !is_finite => Verdict::Stop(Ending::NotFinite),
            _ if is_near_enough || (is_done && (self.is_rough || is_short)) => Verdict::Stop(Ending::Converged),
            _ if !is_fresh && (is_done || is_out_of_iterations || is_stalled || error < 0.1 * f64::EPSILON) => {
                Verdict::Confirm
            }
            _ if is_done || (is_accurate && is_out_of_iterations) || (is_stalled && excess <= SAFETY) => {
                Verdict::Stop(Ending::Converged)
            }
            _ if is_stalled => Verdict::Stop(Ending::Stalled),
            _ if is_out_of_iterations => Verdict::Stop(Ending::OutOfIterations),
            _ => Verdict::Iterate { energy },
        }
    }

    /// Records the scales and the errors of one iteration, and tells whether the solution is finite.
    fn record(&mut self, reports: &[Progress]) -> bool {
        let mut scales = vec![0.0; self.scales.len()];
        for &(subdomain, magnitude) in reports.iter().flat_map(|report| &report.magnitudes) {
            scales[subdomain as usize] = max_abs(&[scales[subdomain as usize], magnitude]);
        }
        let largest = max_abs(&scales);
        self.scales = scales.into_iter().map(|scale| scale.max(SMALLEST_SCALE * largest).max(NEGLIGIBLE)).collect();
        self.scales.iter_mut().zip(&self.least_scales).for_each(|(scale, least)| *scale = scale.max(*least));
        let mut pairs = BTreeMap::new();
        for &([a, b], correction) in reports.iter().flat_map(|report| &report.corrections) {
            let correction = correction * reports[0].amplification;
            let scale = self.scales[a as usize].min(self.scales[b as usize]);
            // Where nothing is known yet, the correction is all of the solution.
            let error = if correction == 0.0 { 0.0 } else { correction / scale.max(correction) };
            let known = pairs.entry([a, b]).or_default();
            *known = max_abs(&[*known, error]);
        }
        self.note(pairs);
        largest.is_finite() && self.error().is_finite()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Evidence;

    fn monitor(max_iterations: usize) -> Monitor {
        Monitor::new(Solve { max_iterations, ..Solve::default() }, 2)
    }

    /// Subdomain 0 has the size 1, and subdomain 1 the size 1e-3.
    fn report(correction: f64, residual: f64, is_fresh: bool) -> [Progress; 1] {
        let evidence = is_fresh.then_some(Evidence { traffic: 1.0, round_off: 1e-15 });
        [Progress {
            corrections: vec![([0, 1], correction)],
            magnitudes: vec![(0, 1.0), (1, 1e-3)],
            amplification: 1.0,
            energy: 1.0,
            residual,
            evidence,
        }]
    }

    const ITERATE: Verdict = Verdict::Iterate { energy: 1.0 };

    #[test]
    fn the_smallest_subdomain_decides_and_a_fresh_residual_confirms() {
        let mut monitor = monitor(50);
        assert_eq!(monitor.judge(&report(1.0, 1.0, true)), ITERATE);
        assert_eq!(monitor.judge(&report(1e-9, 0.0, false)), ITERATE);
        assert_eq!(monitor.judge(&report(1e-12, 0.0, false)), Verdict::Confirm);
        assert_eq!(monitor.judge(&report(1e-12, 0.0, true)), Verdict::Stop(Ending::Converged));
        assert_eq!(monitor.iterations(), 2);
    }

    #[test]
    fn values_that_agree_are_not_enough_while_the_fluxes_do_not() {
        let mut monitor = monitor(50);
        monitor.judge(&report(1.0, 1.0, true));
        assert_eq!(monitor.judge(&report(1e-12, 1e-3, false)), ITERATE);
        assert_eq!(monitor.judge(&report(1e-12, 1e-7, false)), Verdict::Confirm);
    }

    #[test]
    fn a_correction_that_understates_the_error_must_be_smaller() {
        let amplified = |amplification| report(1e-12, 0.0, true).map(|report| Progress { amplification, ..report });
        assert_eq!(monitor(50).judge(&amplified(1.0)), Verdict::Stop(Ending::Converged));
        assert_eq!(monitor(50).judge(&amplified(100.0)), ITERATE);
    }

    #[test]
    fn a_residual_that_is_never_confirmed_is_a_stall() {
        let mut monitor = monitor(50);
        monitor.judge(&report(1.0, 1.0, true));
        let mut round = || {
            assert_eq!(monitor.judge(&report(1e-14, 0.0, false)), Verdict::Confirm);
            monitor.judge(&report(1e-9, 0.0, true))
        };
        assert_eq!([round(), round(), round(), round()], [ITERATE, ITERATE, ITERATE, Verdict::Stop(Ending::Stalled)]);
    }

    #[test]
    fn the_limit_and_nan_end_the_iteration() {
        let mut limited = monitor(1);
        limited.judge(&report(1.0, 1.0, true));
        assert_eq!(limited.judge(&report(1e-5, 1.0, false)), Verdict::Confirm);
        assert_eq!(limited.judge(&report(1e-5, 1.0, true)), Verdict::Stop(Ending::OutOfIterations));
        assert_eq!(monitor(50).judge(&report(f64::NAN, 1.0, true)), Verdict::Stop(Ending::NotFinite));
    }
}
