//! How a part that takes substeps meets neighbours that take the long step, so that no heat is lost between them.

use ndarray::Array1;

use crate::model::Scheme;
use crate::protocol::TimeLevel;

/// One global step and its substeps.
pub struct Cycle {
    whole: TimeLevel,
    pub substeps: Vec<TimeLevel>,
}

impl Cycle {
    pub fn new(whole: TimeLevel, count: usize, scheme: Scheme) -> Self {
        let [length, before] = whole.lengths.map(|length| length / count as f64);
        let substep = |index: usize| {
            let before = match index {
                0 => (before > 0.0).then_some(before),
                _ => (scheme == Scheme::Bdf2).then_some(length),
            };
            TimeLevel::step(whole.time - (count - 1 - index) as f64 * length, length, before)
        };
        Self { whole, substeps: (0..count).map(substep).collect() }
    }

    /// The fraction of the global step that is left after a substep.
    fn left(&self, index: usize) -> f64 {
        (self.substeps.len() - 1 - index) as f64 / self.substeps.len() as f64
    }

    /// The data for each substep. They follow a line in time that `ends` at the neighbours' new data, with a slope such
    /// that its tally equals those data too. A part that responds at once then acts as it would without substeps; plain
    /// interpolation would make the scheme unstable.
    pub fn line(&self, so_far: &Tally, ends: Array1<f64>) -> impl Fn(usize) -> Array1<f64> + use<'_> {
        let of_slope = self.presubstitute(Tally::new(1), |index| Array1::from_elem(1, self.left(index)))[0];
        let slopes = (&ends - self.presubstitute(so_far.clone(), |_| ends.clone())) / of_slope;
        move |index| &ends + &slopes * self.left(index)
    }

    /// The global rate with which the tally would close after these rates in the substeps.
    fn presubstitute(&self, mut tally: Tally, rate: impl Fn(usize) -> Array1<f64>) -> Array1<f64> {
        self.substeps.iter().enumerate().for_each(|(index, &substep)| tally.add(substep, &rate(index)));
        tally.close(self.whole)
    }
}

/// Turns rates in the substeps into the one rate at which the global scheme adds up the same amount.
#[derive(Clone)]
pub struct Tally {
    in_last_substep: Array1<f64>,
    in_this_step: Array1<f64>,
    in_last_step: Array1<f64>,
}

impl Tally {
    pub fn new(size: usize) -> Self {
        Self {
            in_last_substep: Array1::zeros(size),
            in_this_step: Array1::zeros(size),
            in_last_step: Array1::zeros(size),
        }
    }

    pub fn add(&mut self, substep: TimeLevel, rate: &Array1<f64>) {
        // The scheme's own formula for a rate, solved for the amount.
        self.in_last_substep = (rate + &self.in_last_substep * substep.weights[1]) / substep.weights[0];
        self.in_this_step += &self.in_last_substep;
    }

    pub fn close(&mut self, step: TimeLevel) -> Array1<f64> {
        let rate = &self.in_this_step * step.weights[0] - &self.in_last_step * step.weights[1];
        self.in_last_step.assign(&self.in_this_step);
        self.in_this_step.fill(0.0);
        rate
    }

    /// All that the tally remembers between two global steps.
    pub fn memory(&mut self) -> [&mut [f64]; 2] {
        [&mut self.in_last_substep, &mut self.in_last_step].map(|array| array.as_slice_mut().expect("it is contiguous"))
    }
}
