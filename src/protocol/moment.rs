//! The instant for which the equations are solved.

/// The default is that of a steady model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moment {
    /// The end of the time step.
    pub time: f64,
    /// A time within the step, at which whatever jumps is read.
    pub inside: f64,
    /// `du/dt` is `weights[0] (u - last) - weights[1] (last - before last)`.
    pub weights: [f64; 2],
}

impl Moment {
    /// A step that ends at `time`: of BDF2 if the length of the step `before` is given, else of backward Euler.
    pub fn step(time: f64, length: f64, before: Option<f64>) -> Self {
        let ratio = before.map_or(0.0, |before| length / before);
        let weights = [1.0 + 2.0 * ratio, ratio * ratio].map(|weight| weight / ((1.0 + ratio) * length));
        Self { time, inside: time - 0.5 * length, weights }
    }
}
