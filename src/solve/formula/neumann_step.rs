//! The step that four formulas share: solves for the value `g`, solves without sources for shares of the flux `-r`, and
//! the same shares of their answers added to `g`.

use super::{Face, Formula, Round, Vector, best_step, both, extremes};

pub struct NeumannStep {
    sides: &'static [usize],
    /// The weights, by side and mode. They include the root of `omega`, so that it acts once on the flux of the Neumann
    /// solve and once on its result: faces of one piece that differ in `omega` then still act on each other
    /// symmetrically.
    weights: [Vector; 2],
}

impl NeumannStep {
    pub fn new(face: &Face, sides: &'static [usize], weight: impl Fn(usize) -> Vector, omega: Option<f64>) -> Self {
        let gain = |sum: Vector, &side: &usize| sum + weight(side).pow2() / face.padded(side);
        let omega = omega.unwrap_or_else(|| best_step(extremes(&sides.iter().fold(Vector::zeros(face.size()), gain))));
        Self { sides, weights: [0, 1].map(|side| weight(side) * omega.sqrt()) }
    }
}

impl Formula for NeumannStep {
    fn pulled_sides(&self) -> &[usize] {
        self.sides
    }

    fn pull(&self, side: usize, round: &Round) -> Vector {
        -round.residual() * &self.weights[side]
    }

    fn relax(&mut self, round: &Round) -> [Vector; 2] {
        let add = |value: Vector, &side: &usize| value + &self.weights[side] * &round.echoes[side];
        both(self.sides.iter().fold(round.data[0].clone(), add))
    }
}
