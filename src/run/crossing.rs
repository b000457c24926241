//! The first time at which a probe's `time_when` holds.

use serde::{Deserialize, Serialize};

use crate::adviser::accuracy::Crossing;
use crate::expr::{Expr, Interval, Ranges, Values, Variable};

/// The most spans of one step that are judged. Bounds on a condition that repeats `p` may never become tight.
const MAX_SPANS: usize = 4096;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CrossingSearch {
    /// The time and the value of the last two readings since a jump, the latest last.
    recent: Vec<[f64; 2]>,
    pub found: Option<Crossing>,
}

/// The probe's value over one step: the parabola through its last three readings. Its slope is then of the order of the
/// time scheme, and so is the derivative of a crossing with respect to a parameter.
struct Arc {
    ends: [[f64; 2]; 2],
    slope: f64,
    bend: f64,
}

impl Arc {
    fn new(before: Option<[f64; 2]>, ends @ [start, end]: [[f64; 2]; 2]) -> Self {
        let slope_of = |from: [f64; 2], to: [f64; 2]| (to[1] - from[1]) / (to[0] - from[0]);
        let slope = slope_of(start, end);
        let bend = before.map_or(0.0, |before| (slope - slope_of(before, start)) / (end[0] - before[0]));
        // With no more than this bend, the arc stays between its ends.
        let most = slope.abs() / (end[0] - start[0]);
        Self { ends, slope, bend: bend.max(-most).min(most) }
    }

    fn at(&self, time: f64) -> f64 {
        let [[start, first], [end, last]] = self.ends;
        if time == end { last } else { first + (time - start) * (self.slope + self.bend * (time - end)) }
    }

    fn crossing(&self, time: f64) -> Crossing {
        let rate = self.slope + self.bend * (2.0 * time - self.ends[0][0] - self.ends[1][0]);
        Crossing { time, level: self.at(time), rate }
    }

    /// Bisects with interval arithmetic, so that a narrow band within the step is found too.
    fn first_time(&self, condition: &Expr) -> Option<f64> {
        let mut pending = vec![[self.ends[0][0], self.ends[1][0]]];
        for _ in 0..MAX_SPANS {
            let [early, late] = pending.pop()?;
            let ranges = Ranges::UNKNOWN.with(Variable::T, Interval::between(early, late));
            let truth =
                condition.enclose(&ranges.with(Variable::U, Interval::between(self.at(early), self.at(late)))).0;
            let middle = early.midpoint(late);
            if truth.low > 0.0 || (truth.high > 0.0 && (middle == early || middle == late)) {
                return Some(early);
            }
            if truth.high > 0.0 {
                pending.extend([[middle, late], [early, middle]]);
            }
        }
        None
    }
}

impl CrossingSearch {
    /// Takes the next reading. A second one at the same time follows a jump.
    pub fn note(&mut self, condition: &Expr, now @ [time, value]: [f64; 2]) {
        if self.found.is_some() {
            return;
        }
        if !value.is_finite() || self.recent.last().is_some_and(|last| last[0] >= time) {
            self.recent.clear();
        }
        let holds = condition.eval(&Values::default().with(Variable::T, time).with(Variable::U, value)) > 0.0;
        self.found = match self.recent.split_last() {
            Some((&last, before)) => {
                let arc = Arc::new(before.last().copied(), [last, now]);
                arc.first_time(condition).or(holds.then_some(time)).map(|time| arc.crossing(time))
            }
            None => holds.then_some(Crossing { time, level: value, rate: f64::INFINITY }),
        };
        self.recent = self.recent.last().copied().into_iter().chain(value.is_finite().then_some(now)).collect();
    }
}
