//! Judges a solve in which each face has a formula of its own.
//!
//! The relaxers' estimates only end a pass. Whether the solve has converged is for the monitor to say, from the true
//! residual. If it has not, the next pass aims lower, or after a divergence, takes shorter steps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::agent::Supervisor;
use crate::agent::executive::monitor::Monitor;
use crate::linalg::max_abs;
use crate::protocol::{Brief, Ending, Halt, Observation, Progress, Standing, Verdict, Worst};

/// One pass reduces the error to no less than this fraction, which round-off still allows at high contrast.
const DEEPEST: f64 = 1e-11;
/// A pass diverges when the worst defect has grown this many times.
const GROWTH: f64 = 1e3;
/// A pass stagnates when the worst defect has had no new low in this many iterations.
const PATIENCE: usize = 50;
/// The damping is halved after each pass that diverges or stagnates, and the solve gives up below this.
const LEAST_DAMPING: f64 = 0.05;
/// A relaxer rests for the time being while its error is below this fraction of the worst, since the worst relaxer
/// would only undo its work.
const AHEAD: f64 = 0.01;
/// An error below this that will not fall is round-off.
const ROUND_OFF: f64 = 1e-10;

#[derive(Clone, Serialize, Deserialize)]
pub enum PassDecision {
    Pass(Brief),
    Stop(Ending),
}

pub struct RelaxationControl<'a, 'm> {
    pub supervisor: &'a mut Supervisor<'m>,
    pub monitor: &'a mut Monitor,
    brief: Brief,
    /// The lowest defect of this pass, and the iteration that reached it.
    low: (f64, usize),
    worst: Option<Worst>,
}

impl<'a, 'm> RelaxationControl<'a, 'm> {
    pub fn new(supervisor: &'a mut Supervisor<'m>, monitor: &'a mut Monitor) -> Self {
        let brief = Brief { error: f64::INFINITY, ceiling: f64::INFINITY, damping: 1.0, ..Brief::default() };
        Self { supervisor, monitor, brief, low: (f64::INFINITY, 0), worst: None }
    }

    /// Decides from the true residual, at the start or after a pass, whether to stop or to run another pass.
    pub fn open(&mut self, last: Option<Halt>, reports: &[Progress]) -> PassDecision {
        if matches!(last, Some(Halt::Diverging | Halt::Stagnant)) {
            self.brief.damping /= 2.0;
            self.monitor.culprit = self.worst.and_then(|worst| worst.interface);
        }
        let is_hopeless = self.brief.damping < LEAST_DAMPING || self.worst.is_some_and(|worst| worst.has_omega);
        if last == Some(Halt::Diverging) {
            if is_hopeless {
                return PassDecision::Stop(Ending::Diverged);
            }
            self.monitor.reset_confirmations();
        }
        if last == Some(Halt::Paused) {
            self.monitor.reset_confirmations();
        }
        let estimate = self.monitor.error();
        let verdict = self.supervisor.judge(self.monitor, reports);
        let error = self.monitor.error();
        let has_fallen = error < 0.5 * self.brief.error;
        let is_stuck = last == Some(Halt::Stagnant) && !has_fallen && error > ROUND_OFF;
        match verdict {
            Verdict::Stop(Ending::Stalled) | Verdict::Iterate { .. } if is_stuck && is_hopeless => {
                return PassDecision::Stop(Ending::Stagnated);
            }
            Verdict::Stop(Ending::Stalled) if is_stuck => return PassDecision::Stop(Ending::Stagnated),
            Verdict::Stop(ending) => return PassDecision::Stop(ending),
            _ if has_fallen => self.monitor.reset_confirmations(),
            _ => {}
        }
        if last == Some(Halt::Rested) {
            let reached = estimate.max(1e-3 * error).min(self.brief.ceiling);
            self.brief.ceiling = reached / (3.0 * self.monitor.excess().max(3.0));
        }
        (self.brief.scales, self.brief.error, self.brief.floor) = (self.monitor.scales.clone(), error, DEEPEST * error);
        (self.low, self.monitor.culprit) = ((f64::INFINITY, 0), None);
        PassDecision::Pass(self.brief.clone())
    }

    /// Shows the watches one rank's state, and tells whether they have orders for all.
    pub fn overhear(&mut self, observation: Observation) -> bool {
        let orders = self.supervisor.watch_iterate(vec![observation], self.monitor);
        self.supervisor.observer.hold(orders)
    }

    /// Counts an iteration, and says whether the pass is in trouble.
    pub fn count(&mut self, standings: &[Standing]) -> Option<Halt> {
        let mut pairs = BTreeMap::<_, f64>::new();
        for &(pair, error) in standings.iter().flat_map(|standing| &standing.errors) {
            let known = pairs.entry(pair).or_default();
            *known = max_abs(&[*known, error]);
        }
        self.monitor.note(pairs);
        self.supervisor.log_iteration(self.monitor);

        let iteration = self.monitor.iterations();
        self.worst =
            standings.iter().filter_map(|standing| standing.worst).max_by(|a, b| a.defect.total_cmp(&b.defect));
        let defect = self.worst.map_or(f64::NAN, |worst| worst.defect);
        if defect < 0.999 * self.low.0 {
            self.low = (defect, iteration);
        }
        match () {
            _ if defect >= GROWTH * self.low.0 => Some(Halt::Diverging),
            _ if iteration >= self.supervisor.model.solve.max_iterations => Some(Halt::OutOfIterations),
            _ if self.worst.is_some() && iteration >= self.low.1 + PATIENCE => Some(Halt::Stagnant),
            _ => None,
        }
    }
}

/// The error below which a relaxer may rest although it has not converged, given the largest unconverged error. The
/// goal moves in powers of two, so that it seldom needs a message.
pub fn goal(unmet: f64) -> f64 {
    (AHEAD * unmet.min(1.0)).log2().floor().exp2()
}
