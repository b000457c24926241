//! The time level for which the equations are solved.

use serde::{Deserialize, Serialize};

use crate::expr::Interval;

/// The default time level is that of a steady model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimeLevel {
    /// The end of the time step.
    pub time: f64,
    /// A time within the step, at which data that jump in time are read.
    pub inside: f64,
    /// `du/dt` is `weights[0] (u - last) - weights[1] (last - before last)`.
    pub weights: [f64; 2],
    /// The length of this step, and that of the one before if this step builds on it (BDF2), else zero.
    pub lengths: [f64; 2],
}

impl TimeLevel {
    /// A step that ends at `time`: of BDF2 if the length of the step `before` is given, else of backward Euler.
    pub fn step(time: f64, length: f64, before: Option<f64>) -> Self {
        let ratio = before.map_or(0.0, |before| length / before);
        let weights = [1.0 + 2.0 * ratio, ratio * ratio].map(|weight| weight / ((1.0 + ratio) * length));
        Self { time, inside: time - 0.5 * length, weights, lengths: [length, before.unwrap_or(0.0)] }
    }

    /// This step and the one before, with weights. The weighted sum of a supply's means over them is the rate at which
    /// the scheme delivers, in this step, exactly what the supply does.
    pub fn windows(self) -> impl Iterator<Item = (Interval, f64)> {
        let ([new, old], [length, before]) = (self.weights, self.lengths);
        let start = self.time - length;
        let windows = [
            (Interval::between(start, self.time), new * length),
            (Interval::between(start - before, start), -old * before),
        ];
        windows.into_iter().filter(|&(_, weight)| weight != 0.0)
    }
}
