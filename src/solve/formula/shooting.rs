//! `shooting`: both sides take the value `g`, which then makes `omega` times a secant step towards `r(g) = 0`.
//!
//! The secant has one slope for the whole face. An error of one mode is gone after the first such step.

use ndarray::Array2;

use super::{Face, Formula, Round, Vector, best_step, both, extremes};
use crate::solve::small::{eigenvalues, inverse};

pub struct Shooting {
    omega: f64,
    yielding: Array2<f64>,
    /// The least and the greatest slope of any mode.
    slopes: [f64; 2],
    /// The last value and residual.
    last: Option<[Vector; 2]>,
}

impl Shooting {
    pub fn new(face: &Face, omega: Option<f64>) -> Self {
        let yielding = inverse(&face.diagonal);
        Self { omega: omega.unwrap_or(1.0), slopes: extremes(&eigenvalues(&yielding)), yielding, last: None }
    }
}

impl Formula for Shooting {
    fn relax(&mut self, round: &Round) -> [Vector; 2] {
        let (value, residual) = (&round.data[0], round.residual());
        let secant = self.last.replace([value.clone(), residual.clone()]).map(|[last_value, last_residual]| {
            let (run, rise) = (value - last_value, &residual - last_residual);
            rise.dot(&self.yielding.dot(&rise)) / rise.dot(&run)
        });
        // The pieces' other faces move the residual too, and can feign a slope that this face does not have.
        let [least, greatest] = self.slopes;
        let secant = secant.filter(|&slope| slope > 0.0).map(|slope| slope.clamp(least, greatest).recip());
        both(value - self.yielding.dot(&residual) * self.omega * secant.unwrap_or(best_step(self.slopes)))
    }
}
