//! `interface-newton`: each side takes a value. A secant gives the slope `s` of each side's flux against its value, and
//! the values move, by `omega`, to where they agree and `r = 0`: `g = (s₀ u₀ + s₁ u₁ - r) / (s₀ + s₁)`.
//!
//! A side has one slope for the whole face. An error of one mode is gone after the first such step.

use ndarray::{Array2, Axis};

use super::{Face, Formula, Round, Vector, both, extremes};
use crate::solve::small::{eigenvalues, inverse};

pub struct InterfaceNewton {
    omega: f64,
    diagonal: Array2<f64>,
    yielding: Array2<f64>,
    /// By side, the least and the greatest slope of any mode.
    slopes: [[f64; 2]; 2],
    last: Option<Round>,
}

impl InterfaceNewton {
    pub fn new(face: &Face, omega: Option<f64>) -> Self {
        let yielding = inverse(&face.diagonal);
        let slopes = face.shares.each_ref().map(|shares| {
            let roots = shares.sqrt();
            extremes(&eigenvalues(&(&yielding * &roots * roots.view().insert_axis(Axis(1)))))
        });
        Self { omega: omega.unwrap_or(1.0), diagonal: face.diagonal.clone(), yielding, slopes, last: None }
    }

    /// The secant slope of one side, kept within the slopes of its modes: the pieces' other faces move the flux too,
    /// and can feign a slope that this face does not have.
    fn slope(&self, side: usize, round: &Round) -> f64 {
        let [least, greatest] = self.slopes[side];
        let secant = self.last.as_ref().map(|last| {
            let (run, rise) = (&round.values[side] - &last.values[side], &round.fluxes[side] - &last.fluxes[side]);
            rise.dot(&run) / run.dot(&self.diagonal.dot(&run))
        });
        secant.filter(|&slope| slope > 0.0).map_or(greatest, |slope| slope.max(least).min(greatest))
    }
}

impl Formula for InterfaceNewton {
    fn relax(&mut self, round: &Round) -> [Vector; 2] {
        let [first, second] = [0, 1].map(|side| self.slope(side, round));
        self.last = Some(round.clone());
        let pull = self.yielding.dot(&round.residual()) * self.omega;
        both((&round.values[0] * first + &round.values[1] * second - pull) / (first + second))
    }
}
