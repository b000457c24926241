//! How far an explicit solver and the model have disagreed on their interface. The run is exact for an interface with a
//! jump in the values and a source of heat, so those two bound the error of the coupling.

use itertools::izip;

use super::pair::{Pair, distance};
use crate::expr::Interval;
use crate::mesh::point::{rounded, significant};

/// A jump above this fraction of the range of the values gets a warning, if it lasts or is there at the end.
const LASTING: f64 = 0.01;
/// The same for a jump in one step, and for the heat that is lost as a fraction of all that has passed.
const PASSING: f64 = 0.03;
/// A jump that has grown in this many steps in a row, to a third of the range, shows that the run diverges.
const GROWING: usize = 12;

pub struct Mismatch {
    /// The last jump, the largest, and the steps in a row in which it has grown.
    pub last: f64,
    peak: f64,
    growing: usize,
    /// The integral of the jump over time, and that time.
    integrals: [f64; 2],
    /// The range of the values at the ports so far.
    range: Interval,
    /// For each port, the heat that the model has given and the solver has not had. `traffic` is all that it has had.
    lost: Vec<f64>,
    traffic: f64,
}

impl Mismatch {
    pub fn new(ports: usize) -> Self {
        let range = Interval::EMPTY;
        Self { last: 0.0, peak: 0.0, growing: 0, integrals: [0.0; 2], range, lost: vec![0.0; ports], traffic: 0.0 }
    }

    /// Takes in a step. The model has these `values`, and fluxes that exceed those of the `answer` by `excesses`.
    pub fn note(&mut self, answer: &Pair, values: &[f64], excesses: &[f64], length: f64) {
        let jump = distance(&answer.values, values);
        self.range = values.iter().copied().map(Interval::point).fold(self.range, Interval::hull);
        self.growing = if jump > self.last { self.growing + 1 } else { 0 };
        (self.last, self.peak) = (jump, self.peak.max(jump));
        self.integrals = [self.integrals[0] + jump * length, self.integrals[1] + length];
        izip!(&mut self.lost, excesses).for_each(|(lost, excess)| *lost += excess * length);
        self.traffic += length * answer.fluxes.iter().map(|flux| flux.abs()).sum::<f64>();
    }

    /// The cause if the run diverges. The range counts as `least_range` or more.
    pub fn divergence(&self, time: f64, least_range: f64) -> Option<String> {
        (self.growing >= GROWING && 3.0 * self.last > self.range.width().max(least_range)).then(|| {
            format!(
                "the explicit coupling diverges, and at t = {} the two sides differ by {}; check the sign of its \
                 fluxes, let it take the other kind of data, or let it roll back",
                rounded(time),
                significant(self.last, 2)
            )
        })
    }

    /// A warning, as the end of a sentence about the solver, if the two sides have differed much.
    pub fn doubt(&self) -> Option<String> {
        let (mean, range) = (self.integrals[0] / self.integrals[1], self.range.width());
        let (noise, lost) = (1e-6 * self.range.magnitude(), self.lost.iter().map(|lost| lost.abs()).sum::<f64>());
        let cause = if mean.max(self.last) > (LASTING * range).max(noise) || self.peak > (PASSING * range).max(noise) {
            let [mean, peak, last, range] = [mean, self.peak, self.last, range].map(|it| significant(it, 2));
            format!(
                "its interface differs from the model's by {mean} in the mean, {peak} at most and {last} at the end, \
                 where the values span {range}"
            )
        } else if lost > PASSING * self.traffic && range > noise {
            let share = significant(100.0 * lost / (lost + self.traffic), 2);
            format!("{share}% of what has crossed its interface is missing on one side")
        } else {
            return None;
        };
        Some(format!("is coupled explicitly, and {cause}; shorten `time.step`"))
    }
}
