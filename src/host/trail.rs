//! The last solutions of one field in time, from which the next is predicted.

use itertools::{Itertools, izip};

use crate::bus::Bus;
use crate::linalg::{axpy, max_abs};
use crate::protocol::{TimeLevel, Topic};

/// The most levels that a prediction uses.
const LEVELS: usize = 6;
/// Times that differ by less than this fraction of a step are the same.
const SAME: f64 = 1e-3;

/// Times in rising order, each with the values of all the rank's pieces. The times are the same on all ranks.
#[derive(Default)]
pub struct Trail(Vec<(f64, Vec<f64>)>);

impl Trail {
    /// Notes the values at the start of a step. Of earlier attempts, only the solution at the step's end stays, and in
    /// case the step is one of a series that is being repeated, the later ones.
    pub fn begin(&mut self, step: TimeLevel, values: Vec<f64>) {
        let (start, slack) = (step.time - step.lengths[0], SAME * step.lengths[0]);
        let is_repeated = self.at(step).is_some();
        self.0.retain(|level| level.0 < start - slack || (is_repeated && level.0 > step.time - slack));
        let place = self.0.partition_point(|level| level.0 < start);
        self.0.insert(place, (start, values));
        self.0.drain(..(place + 1).saturating_sub(LEVELS));
    }

    /// Notes the solution at the end of a step.
    pub fn end(&mut self, step: TimeLevel, values: Vec<f64>) {
        match self.at(step) {
            Some(place) => self.0[place].1 = values,
            None => self.0.push((step.time, values)),
        }
    }

    fn at(&self, step: TimeLevel) -> Option<usize> {
        self.0.iter().position(|level| (level.0 - step.time).abs() <= SAME * step.lengths[0])
    }

    /// Whether more is known than the start of the step.
    pub fn has_history(&self) -> bool {
        self.0.len() > 1
    }

    /// The values at the end of a step that has begun: those of its last attempt, or else Newton's interpolation series
    /// through the earlier levels, for as long as its terms shrink.
    pub async fn predict(&self, bus: &Bus<'_>, step: TimeLevel) -> Vec<f64> {
        if let Some(place) = self.at(step) {
            return self.0[place].1.clone();
        }
        let (times, levels): (Vec<f64>, Vec<&[f64]>) =
            self.0.iter().rev().map(|(time, values)| ((time - step.time) / step.lengths[0], &values[..])).unzip();
        // Differences from the last level keep their digits.
        let rises = levels[1..].iter().map(|level| izip!(*level, levels[0]).map(|(a, b)| a - b).collect_vec());
        let rises = rises.collect_vec();
        let term = |order: usize| {
            let (reach, mut term) =
                (times[..order].iter().map(|time| -time).product::<f64>(), vec![0.0; levels[0].len()]);
            for (i, rise) in (1..=order).zip(&rises) {
                let spread: f64 = (0..=order).filter(|&j| j != i).map(|j| times[i] - times[j]).product();
                axpy(&mut term, reach / spread, rise);
            }
            term
        };
        let terms = (1..levels.len()).map(term).collect_vec();
        let own = terms.iter().map(|term| max_abs(term)).collect_vec();
        let sizes = bus.combine(Topic::Newton, own, |a, b| izip!(a, b).map(|(a, b)| a.max(b)).collect()).await;
        let shrinking = 1 + sizes.windows(2).take_while(|pair| pair[1] < 0.8 * pair[0]).count();
        let mut values = levels[0].to_vec();
        terms.iter().take(shrinking).for_each(|term| axpy(&mut values, 1.0, term));
        values
    }
}
