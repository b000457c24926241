//! Divides the stated time steps as their error demands. Inner steps are halves, quarters and so on of a stated step,
//! so that a few factorisations serve a whole run.

use serde::{Deserialize, Serialize};

use super::Step;
use crate::expr::Interval;
use crate::model::Scheme;

/// A step that Newton's method cannot solve is halved up to this many times, unless the steps adapt.
const MAX_HALVINGS: i32 = 8;
const MAX_LEVEL: i32 = 44;
/// The shortest step, relative to the time.
const SHORTEST: f64 = 1e-12;
/// A step is rejected if its error is this many times the tolerance.
const REJECTION: f64 = 1.5;
/// The estimate from earlier levels needs this many steps since a jump, since the values at a jump may not meet their
/// conditions.
const START_STEPS: usize = 3;
/// The steps that a run may take before its tolerance starts to widen: in all, for each stated step and for each jump.
const ALLOWANCE: [f64; 3] = [1500.0, 20.0, 60.0];
/// The error of a run's last step counts this many times, which makes that step about 14 times shorter.
const WEIGHT_OF_LAST: f64 = 3000.0;
/// Where the data are rough, a check takes steps down to this fraction of those that it checks.
const CLOSEST_CHECK: f64 = 0.125;
/// The tolerance that `ALLOWANCE` is for.
const USUAL_TOLERANCE: f64 = 4e-4;

/// Where the stated steps were divided: the number of each such step, with the parts of it done at each inner end.
pub type Divisions = Vec<(usize, f64)>;

/// How the error of an inner step is to be found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Test {
    None,
    /// By comparison with two steps of half the length.
    Halving,
    /// By a divided difference of this order over the last levels.
    Difference(usize),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StepControl {
    /// The error that one step may make, relative to its field's range. Without it, steps are divided only as planned,
    /// or where Newton's method fails.
    pub tolerance: Option<f64>,
    /// By field, the range of its values so far, or in an earlier run of the model.
    pub ranges: Vec<Interval>,
    /// The parts of the present stated step that are done. It has as many parts as the model has `substeps`.
    pub done: f64,
    /// The number of inner steps so far.
    pub taken: usize,
    /// The largest error of an accepted step, in the units of `tolerance`.
    pub largest_error: f64,
    pub divisions: Divisions,
    /// The lengths of the last two steps, the latest first.
    pub lengths: [f64; 2],
    /// The longest that the next step may be, or zero if there is no limit.
    limit: f64,
    /// The steps and the time since the last jump.
    since_jump: (usize, f64),
    /// The time after a jump from which on the solution is looked at, or zero for the end of the stated step.
    horizon: f64,
    /// The length of the first step after the last jump.
    first_length: f64,
    /// Whether the last step's error would have allowed one twice as long.
    was_easy: bool,
    allowance: f64,
    /// The divisions to repeat, and whether each of those steps is to be halved.
    #[serde(skip)]
    plan: (Divisions, bool),
}

impl StepControl {
    pub fn adaptive(tolerance: f64, ranges: Vec<Interval>) -> Self {
        Self { tolerance: Some(tolerance), ranges, ..Self::default() }
    }

    /// Takes the steps of another run of the model, whole or in halves.
    pub fn repeating(divisions: Divisions, halves: bool) -> Self {
        Self { plan: (divisions, halves), ..Self::default() }
    }

    /// The control of a run that has taken this many stated steps whole.
    pub fn after(steps: usize) -> Self {
        Self { taken: steps, ..Self::default() }
    }

    /// Readies the control for a stated step.
    pub fn begin(&mut self, step: Step) {
        self.allowance += ALLOWANCE[1] + f64::from(step.follows_jump) * ALLOWANCE[2];
        if step.follows_jump {
            (self.since_jump, self.horizon, self.limit) = ((0, 0.0), 0.0, 2.0 * self.first_length);
        }
    }

    /// The parts that will be done after the next inner step of the stated `step`, which has this `number` and so many
    /// `parts`.
    pub fn propose(&self, (number, step): (usize, Step), parts: f64) -> f64 {
        let (start, end) = self.planned(number, parts);
        let end = if self.plan.1 && self.done < start.midpoint(end) { start.midpoint(end) } else { end };
        let limit = if self.limit > 0.0 { 1.000_001 * self.limit * parts / step.length } else { 1.0 };
        let shares = (0..=MAX_LEVEL).map(|level| 0.5_f64.powi(level));
        let share =
            shares.into_iter().find(|&share| share <= limit && self.done % share == 0.0 && self.done + share <= end);
        self.done + share.unwrap_or(0.5_f64.powi(MAX_LEVEL))
    }

    /// The parts that are done at the start and at the end of the planned step in which the run now is.
    fn planned(&self, number: usize, parts: f64) -> (f64, f64) {
        let (plan, whole) = (&self.plan.0, self.done.floor());
        let next = plan.partition_point(|&division| division <= (number, self.done));
        let within = |index: usize| plan.get(index).filter(|it| it.0 == number).map(|it| it.1);
        (within(next.wrapping_sub(1)).unwrap_or(0.0).max(whole), within(next).unwrap_or(parts).min(whole + 1.0))
    }

    pub fn repeats(&self) -> bool {
        !self.plan.0.is_empty()
    }

    /// Whether the run checks the steps of another, and may halve its next step, of this `share` of a part, once more.
    pub fn may_check_closer(&self, number: usize, share: f64, parts: f64) -> bool {
        let (start, end) = self.planned(number, parts);
        self.plan.1 && share > CLOSEST_CHECK * (end - start)
    }

    /// Whether the run has taken so many steps that its tolerance has widened.
    pub fn has_outrun_allowance(&self) -> bool {
        self.taken as f64 > self.allowance()
    }

    /// The relative error that a step may make now. A law that chatters must not hold the run for ever, so it widens once
    /// the allowance of steps is spent. The error bars show what that costs.
    pub fn leeway(&self) -> f64 {
        self.tolerance.unwrap_or(USUAL_TOLERANCE) * (self.taken as f64 / self.allowance()).max(1.0).powi(12)
    }

    /// A tighter tolerance needs more steps, as its cube root.
    fn allowance(&self) -> f64 {
        (ALLOWANCE[0] + self.allowance)
            * self.tolerance.map_or(1.0, |tolerance| (USUAL_TOLERANCE / tolerance).cbrt().max(1.0))
    }

    /// A step of BDF2 that is as long as the last two together may build on them as one. Its matrix is then that of the equal
    /// steps that follow it, which spares a factorisation.
    pub fn evened(&self, inner: Step) -> Step {
        let is_divided = self.tolerance.is_some() || !self.plan.0.is_empty();
        let is_doubled = self.lengths.iter().all(|length| (2.0 * length / inner.length - 1.0).abs() < 1e-9);
        match is_divided && is_doubled && inner.before.is_some() && self.since_jump.0 >= START_STEPS {
            true => Step { before: Some(inner.length), skips_level: true, ..inner },
            false => inner,
        }
    }

    pub fn is_starting(&self) -> bool {
        self.since_jump.0 == 0
    }

    pub fn test(&self, inner: Step) -> Test {
        match self.since_jump.0 {
            _ if self.tolerance.is_none() => Test::None,
            0 => Test::Halving,
            steps if steps < START_STEPS => Test::None,
            _ => Test::Difference(if inner.before.is_some() { 3 } else { 2 }),
        }
    }

    /// Makes the next attempt at most a fraction of the `inner` step of the stated `step`. Tells whether it can be shorter.
    pub fn shorten(&mut self, inner: Step, step: Step, fraction: f64) -> bool {
        let deepest = if self.tolerance.is_some() {
            MAX_LEVEL - 8
        } else {
            MAX_HALVINGS + if self.plan.0.is_empty() { 0 } else { MAX_LEVEL / 2 }
        };
        let shortest = (step.length * 0.5_f64.powi(deepest)).max(SHORTEST * inner.end.abs());
        let has_room = inner.length >= 1.999 * shortest;
        if has_room {
            (self.limit, self.was_easy) = ((fraction * inner.length).max(shortest), false);
        }
        has_room
    }

    /// Says that the solution counts from a time after the last jump on, which is earlier than the stated step's end.
    pub fn look_from(&mut self, age: f64) {
        self.horizon = age;
    }

    /// How much the error of a step counts, when this time is `left` of the run. Most outputs are read at the end, by when
    /// earlier errors have decayed. Shortening the last steps is far cheaper than shortening all.
    pub fn weight(inner: Step, left: f64) -> f64 {
        1.0 + WEIGHT_OF_LAST * (inner.length / (left + inner.length)).powi(2)
    }

    /// Judges the relative error of an inner step, and tells whether the step stands.
    pub fn judge(&mut self, inner: Step, step: Step, error: f64) -> bool {
        if self.tolerance.is_none() {
            return true;
        }
        // The fast modes that a jump excites have died away, with their errors, by the time that anyone looks.
        let horizon = if self.horizon > 0.0 { self.horizon.min(step.length) } else { step.length };
        let error = error * ((self.since_jump.1 + inner.length) / horizon).min(1.0);
        let ratio = error / self.leeway();
        let power = if inner.scheme == Scheme::Bdf2 && !self.is_starting() { 3.0 } else { 2.0 };
        if ratio > REJECTION && self.shorten(inner, step, ratio.powf(-1.0 / power).clamp(1e-3, 0.5)) {
            return false;
        }
        self.largest_error = self.largest_error.max(error);
        let is_easy = ratio * power.exp2() < 1.0;
        // A limit between two powers of two stays, since the next stated step may be of another length.
        self.limit = inner.length * if is_easy && self.was_easy { 2.3 } else { 1.3 };
        self.was_easy = is_easy;
        true
    }

    /// Notes an accepted inner step of the stated step with this `number`. Tells whether that stated step is complete.
    pub fn accept(&mut self, (number, inner): (usize, Step), done: f64, parts: f64) -> bool {
        if self.tolerance.is_none() {
            self.limit = if self.limit > 0.0 && done < parts { 2.0 * self.limit } else { 0.0 };
        } else if self.is_starting() {
            (self.first_length, self.limit) = (inner.length, inner.length);
        }
        self.since_jump = (self.since_jump.0 + 1, self.since_jump.1 + inner.length);
        let before = if inner.skips_level { inner.length } else { self.lengths[0] };
        (self.lengths, self.taken) = ([inner.length, before], self.taken + 1);
        self.divisions.extend((done.fract() != 0.0).then_some((number, done)));
        self.done = if done < parts { done } else { 0.0 };
        self.done == 0.0
    }
}
