//! The relaxer of one face between two pieces. It lives beside the first of them.

use super::acceleration::Accelerator;
use super::relaxer_state::{Duty, Event, RelaxerState};
use crate::linalg::max_abs;
use crate::model::{InterfaceId, Recipe};
use crate::protocol::{Brief, Note, Remark, Unknown};
use crate::solve::formula::{Formula, Round, Vector};
use crate::solve::small::Matrix;

/// The true error may be this many times a relaxer's own estimate before the pass has to be repeated.
const SAFETY: f64 = 20.0;

pub struct Seat {
    pub name: Unknown,
    /// The face's interface; none on a cut inside a subdomain.
    pub interface: Option<InterfaceId>,
    /// The subdomain on each side.
    pub subdomains: [u32; 2],
    pub ranks: [usize; 2],
    pub recipe: Recipe,
    /// The relaxed modes at the nodes.
    pub basis: Matrix,
    pub shares: [Vector; 2],
}

pub struct Relaxer {
    pub seat: Seat,
    formula: Box<dyn Formula>,
    /// The relaxer's own accelerator, for policies without sums over the model.
    pub accelerator: Accelerator,
    pub relaxer_state: RelaxerState,
    pub round: Round,
    /// While the relaxer is about to relax, how many results of second solves are still to come.
    awaited: Option<usize>,
    /// By how much the values are off, as far as the last answers show.
    pub defect: f64,
    /// The size of the solution, and the error that may be left of it.
    scale: f64,
    wanted: f64,
    damping: f64,
}

impl Relaxer {
    pub fn new(seat: Seat, formula: Box<dyn Formula>) -> Self {
        let (round, accelerator, relaxer_state) = (Round::zero(0), Accelerator::None, RelaxerState::default());
        Self {
            seat,
            formula,
            accelerator,
            relaxer_state,
            round,
            awaited: None,
            defect: 0.0,
            scale: 1.0,
            wanted: 0.0,
            damping: 1.0,
        }
    }

    pub fn begin(&mut self, brief: &Brief) {
        let Seat { subdomains, recipe, basis, .. } = &self.seat;
        (self.round, self.relaxer_state, self.awaited) = (Round::zero(basis.ncols()), RelaxerState::default(), None);
        self.accelerator = Accelerator::new(recipe.acceleration, false);
        self.scale = brief.scales[subdomains[0] as usize].min(brief.scales[subdomains[1] as usize]);
        self.wanted = (recipe.tolerance / SAFETY).min(brief.ceiling).max(brief.floor);
        self.defect = brief.error * self.scale;
        self.damping = if recipe.omega.is_some() { 1.0 } else { brief.damping };
    }

    pub fn error(&self) -> f64 {
        self.defect / self.scale
    }

    pub fn is_converged(&self) -> bool {
        self.error() <= self.wanted
    }

    pub fn take_answer(&mut self, side: usize, serial: u32, values: Vector, fluxes: Vector) {
        if self.relaxer_state.handle(Event::Answer { side, serial }) {
            (self.round.values[side], self.round.fluxes[side]) = (values, fluxes);
        }
    }

    pub fn take_echo(&mut self, side: usize, values: Vector) {
        self.round.echoes[side] = values;
        self.awaited = self.awaited.map(|count| count - 1);
    }

    fn jump(&self) -> Vector {
        &self.round.values[0] - &self.round.values[1]
    }

    /// Updates the defect: the larger of the jump and the change that would cancel the residual. No formula enters it,
    /// so a short step cannot pass for convergence.
    pub fn measure(&mut self) {
        if self.relaxer_state.is_due() {
            let largest = |modes: Vector| max_abs(&self.seat.basis.dot(&modes).to_vec());
            self.defect = max_abs(&[largest(self.jump()), largest(self.round.residual())]);
        }
    }

    /// Decides whether to relax. With a `goal`, the relaxer rests once its error is below that goal or its own. Returns
    /// the requests for second solves, each with its rank.
    pub fn decide(&mut self, goal: Option<f64>) -> Vec<(usize, Note)> {
        let may_rest = goal.is_some_and(|goal| self.is_converged() || self.error() <= goal);
        match self.relaxer_state.check(may_rest) {
            None | Some(Duty::Suspend) => return Vec::new(),
            Some(Duty::Resume) => self.accelerator = Accelerator::new(self.seat.recipe.acceleration, false),
            Some(Duty::Relax) => {}
        }
        let sides = self.formula.pulled_sides();
        self.awaited = Some(sides.len());
        sides.iter().map(|&side| self.note(side, Remark::Pull(self.formula.pull(side, &self.round)))).collect()
    }

    pub fn is_ready(&self) -> bool {
        self.awaited == Some(0)
    }

    /// The residual and the weighted jump, as one vector whose squared norm is about the energy of the error.
    pub fn disagreement(&self) -> impl Iterator<Item = f64> + use<> {
        let [first, second] = &self.seat.shares;
        self.round.residual().into_iter().chain(self.jump() * (first * second).sqrt())
    }

    /// Makes `factor` times the formula's step, and returns the new data, each with its rank.
    pub fn relax(&mut self, factor: f64) -> [(usize, Note); 2] {
        for (next, data) in self.formula.relax(&self.round).into_iter().zip(&mut self.round.data) {
            let step = next - &*data;
            data.scaled_add(factor * self.damping, &step);
        }
        self.awaited = None;
        let serial = self.relaxer_state.serial();
        [0, 1].map(|side| self.note(side, Remark::Data { serial, data: self.round.data[side].clone() }))
    }

    /// The mean of the two sides' values, weighted by stiffness.
    pub fn agreed(&self) -> Vector {
        let [first, second] = &self.seat.shares;
        (first * &self.round.values[0] + second * &self.round.values[1]) / (first + second)
    }

    fn note(&self, side: usize, remark: Remark) -> (usize, Note) {
        (self.seat.ranks[side], Note { face: self.seat.name, side, remark })
    }
}
