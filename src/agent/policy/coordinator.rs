//! The executive under `policy = "asynchronous"`. It keeps each rank's newest report, and never waits for one.

use itertools::Itertools;

use super::control::{RelaxationControl, goal};
use crate::monitor::Termination;
use crate::protocol::{Advice, Brief, Halt, Observation, Report, Standing};
use crate::solve::Gathered;

#[derive(Clone, Default)]
struct RankReports {
    /// What the rank was last told. It hears no more until it has replied, so messages cannot pile up behind a stall.
    advice: Option<Advice>,
    owes_reply: bool,
    /// Whether all the rank's active relaxers have made a step in the present iteration.
    has_swept: bool,
    is_suspended: bool,
}

pub struct AsyncCoordinator {
    ranks: Vec<RankReports>,
    loads: Vec<Vec<f64>>,
    standings: Vec<Standing>,
    /// The coarse solution for the present loads, by rank.
    coarse: Option<Vec<Vec<f64>>>,
    pub termination: Termination,
    /// The observations that the watches have yet to see.
    pub observations: Vec<Observation>,
}

impl AsyncCoordinator {
    pub fn new(ranks: usize, brief: &Brief) -> Self {
        Self {
            ranks: vec![RankReports::default(); ranks],
            loads: vec![Vec::new(); ranks],
            standings: vec![Standing { unmet: brief.error, ..Standing::default() }; ranks],
            coarse: None,
            termination: Termination::new(ranks),
            observations: Vec::new(),
        }
    }

    pub fn hear(&mut self, rank: usize, report: Report) {
        let sender = &mut self.ranks[rank];
        sender.owes_reply &= !report.is_reply;
        sender.has_swept |= report.has_swept;
        sender.is_suspended = report.is_suspended;
        if let Some(load) = report.load {
            (self.loads[rank], self.coarse) = (load, None);
        }
        self.standings[rank] = report.standing;
        self.termination.resumes(rank);
    }

    /// New advice for each rank that has replied to the last, if its coarse values or the goal have changed.
    pub fn advise(&mut self, system: &Gathered) -> Vec<(usize, Advice)> {
        let coarse = self.coarse.get_or_insert_with(|| system.solve_here(self.loads.clone()));
        let goal = goal(self.standings.iter().map(|standing| standing.unmet).fold(0.0, f64::max));
        let bits = |numbers: &[f64]| numbers.iter().map(|number| number.to_bits()).collect_vec();
        let mut letters = Vec::new();
        for (index, (rank, coarse)) in self.ranks.iter_mut().zip(coarse).enumerate() {
            let is_known = |advice: &Advice| advice.goal == goal && bits(&advice.coarse) == bits(coarse);
            if !rank.owes_reply && !rank.advice.as_ref().is_some_and(is_known) {
                let advice = Advice { coarse: coarse.clone(), goal };
                (rank.advice, rank.owes_reply) = (Some(advice.clone()), true);
                letters.push((index, advice));
            }
        }
        letters
    }

    /// Tells whether the pass halts, and counts the iterations. One is over when every relaxer that is not suspended
    /// has made a step, however many the fastest made.
    pub fn judge(&mut self, control: &mut RelaxationControl) -> Option<Halt> {
        if self.observations.drain(..).any(|observation| control.overhear(observation)) {
            return Some(Halt::Interrupted);
        }
        if self.termination.is_reached() {
            control.count(&self.standings);
            return Some(Halt::Rested);
        }
        let is_over = self.ranks.iter().all(|rank| rank.has_swept || rank.is_suspended);
        if !is_over || !self.ranks.iter().any(|rank| rank.has_swept) {
            return None;
        }
        self.ranks.iter_mut().for_each(|rank| rank.has_swept = false);
        control.count(&self.standings)
    }
}
