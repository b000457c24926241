//! Estimates how strongly an explicit solver's answer follows its data, from the steps that it takes anyway. The answer
//! also moves by itself, with the solver's sources, so a change of it bounds the gain but does not show it.

use itertools::izip;

use crate::linalg::dot;

/// The least cosine at which the answer counts as following the data, and the data as opposing the last surprise.
const FOLLOWS: f64 = 0.5;
const OPPOSES: f64 = 0.3;
/// The factors by which one step may raise the bound, and lower the gain with and without a bound that says so.
const RISE: f64 = 4.0;
const FALL: f64 = 2.0;
const DRIFT: f64 = 1.2;
/// The gain is overstated by this factor, since the steps swing up if it is a little too low, but not if it is too high.
const MARGIN: f64 = 1.3;

pub struct Gain {
    pub estimate: f64,
    /// Whether the solver has ever been seen to swing against its neighbours.
    pub is_measured: bool,
    /// The gain is at most this, since the answer has once changed no more than that.
    pub bound: f64,
    least: f64,
    /// The last ratio of the changes, and the part of the last change that the stand-in did not foresee.
    ratio: f64,
    surprise: Vec<f64>,
}

fn norm(list: &[f64]) -> f64 {
    dot(list, list).sqrt()
}

impl Gain {
    pub fn new(least: f64, estimate: f64) -> Self {
        let is_measured = estimate > RISE * least;
        Self { estimate, is_measured, bound: f64::INFINITY, least, ratio: 0.0, surprise: Vec::new() }
    }

    /// The largest gain that fits this step and the last. The solver's own change may cancel its response in one step,
    /// but hardly in two.
    pub fn at_most(&mut self, present: f64, data: &[f64], answer: &[f64]) -> f64 {
        let ratio = present * norm(answer) / norm(data);
        ratio.max(std::mem::replace(&mut self.ratio, ratio))
    }

    /// Takes in an unexpected change of the data, times the `present` gain, and that of the answer.
    pub fn learn(&mut self, present: f64, data: &[f64], answer: &[f64]) {
        let cosine = |other: &[f64]| dot(data, other) / (norm(data) * norm(other));
        let surprise = std::mem::replace(&mut self.surprise, izip!(answer, data).map(|(a, b)| a - b).collect());
        if norm(data) == 0.0 {
            return;
        }
        let (at_most, ratio) = (self.at_most(MARGIN * present, data, answer), self.ratio);
        // Data that react to the solver's last surprise are independent of what it does by itself now.
        let reacts = !surprise.is_empty() && cosine(&surprise) < -OPPOSES;
        if ratio > present && reacts && cosine(answer) > FOLLOWS {
            self.bound *= RISE;
            (self.estimate, self.is_measured) = (ratio.min(self.bound).max(present), true);
        } else if at_most < self.estimate {
            self.estimate = at_most.max(self.estimate / FALL).max(self.least);
        } else if cosine(answer) < 0.0 {
            self.estimate = (self.estimate / DRIFT).max(self.least);
        }
        self.bound = self.bound.min(at_most.max(self.estimate));
    }
}
