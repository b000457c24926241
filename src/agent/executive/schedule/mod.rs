//! The time steps: equal ones from each event to the next.

mod shifted;

use itertools::Itertools;

pub use shifted::Shifted;

use super::StepControl;
use crate::adviser::Timetable;
use crate::expr::{Event, Variable};
use crate::fault::{Fault, Place, Result};
use crate::mesh::point::rounded;
use crate::model::{Model, Scheme, Time};
use crate::protocol::TimeLevel;

const MAX_EVENTS: usize = 1_000_000;
/// BDF2 loses its stability if steps keep growing faster than by `1 + √2`.
const MAX_GROWTH: f64 = 2.4;
const WRITTEN_BY_DEFAULT: usize = 20;

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub end: f64,
    pub length: f64,
    /// The length of the step before, if this one builds on it.
    pub before: Option<f64>,
    /// Whether `before` spans the last two steps, whose common level this one passes over.
    pub skips_level: bool,
    pub follows_jump: bool,
    pub scheme: Scheme,
}

impl Step {
    pub fn time_level(self) -> TimeLevel {
        TimeLevel::step(self.end, self.length, self.before)
    }

    /// The portion of this step that has this end and length, and follows a step whose length was `last`.
    pub fn part(self, end: f64, length: f64, last: f64, is_first: bool) -> Self {
        let may_build = if is_first { self.before.is_some() } else { self.scheme == Scheme::Bdf2 };
        let before = (may_build && length <= MAX_GROWTH * last).then_some(last);
        Self { end, length, before, follows_jump: self.follows_jump && is_first, ..self }
    }
}

/// The equal steps from one event to the next.
struct Stretch {
    start: Event,
    end: f64,
    steps: usize,
}

pub struct Schedule {
    stretches: Vec<Stretch>,
    scheme: Scheme,
    /// The steps before the first stretch, and the time that they led to.
    pub origin: (usize, f64),
    pub step_count: usize,
    write_every: usize,
    /// The steps that end at a time of `write_at`, in rising order.
    written_steps: Vec<usize>,
    /// Whether `write_every` counts inner steps, as it does in a model that states it and no `step`.
    counts_inner_steps: bool,
}

impl Schedule {
    pub fn new(model: &Model, time: &Time) -> Result<Self> {
        let stated = time.write_at.iter().chain(&time.landings).map(|&time| Event { time, is_jump: false });
        let stops = stops(model, time, stated.collect())?.into_iter();
        let stretch = |(start, end): (Event, Event)| Stretch {
            start,
            end: end.time,
            steps: ((end.time - start.time) / time.step * (1.0 - 1e-9)).ceil().max(1.0) as usize,
        };
        let stretches = stops.tuple_windows().map(stretch).collect_vec();
        let step_count: usize = stretches.iter().map(|stretch| stretch.steps).sum();
        let usual = if time.write_at.is_empty() {
            ((step_count + WRITTEN_BY_DEFAULT / 2) / WRITTEN_BY_DEFAULT).max(1)
        } else {
            usize::MAX
        };
        let ends = stretches.iter().scan(0, |count, stretch| {
            *count += stretch.steps;
            Some((*count, stretch.end))
        });
        let (ends, slack) = (ends.collect_vec(), 2e-13 * time.start.abs().max(time.end.abs()));
        let later = time.write_at.iter().filter(|&&at| at > time.start + slack);
        let written_steps = later.filter_map(|at| Some(ends.get(ends.partition_point(|end| end.1 < at - slack))?.0));
        Ok(Self {
            written_steps: written_steps.sorted_unstable().dedup().collect(),
            stretches,
            scheme: time.scheme,
            origin: (0, time.start),
            step_count,
            write_every: time.write_every.unwrap_or(usual),
            counts_inner_steps: time.write_every.is_some() && !time.has_step,
        })
    }

    /// The rest of the schedule, for a model that has changed after `steps` steps have led to `now`.
    pub fn resumed(&self, model: &Model, steps: usize, now: f64) -> Result<Self> {
        let time = model.time.clone().expect("a model stays transient");
        let rest = Self::new(model, &Time { start: now, ..time })?;
        let written_steps = rest.written_steps.iter().map(|step| steps + step).collect();
        Ok(Self {
            origin: (steps, now),
            step_count: steps + rest.step_count,
            write_every: self.write_every,
            written_steps,
            ..rest
        })
    }

    /// The schedule of a run that was last planned at `origin`, and saved at `now`, after `steps` steps and this `share` of the
    /// next. If the end has moved so that these are no longer its steps, the rest is planned anew.
    pub fn continued(
        &self,
        model: &Model,
        origin: (usize, f64),
        (steps, share): (usize, f64),
        now: TimeLevel,
    ) -> Result<Self> {
        let (end, slack) = (model.time.as_ref().expect("a model stays transient").end, 1e-6 * now.lengths[0]);
        if now.time > end + slack {
            let (place, now, end) = (Place { source: "--resume".into(), line: None }, rounded(now.time), rounded(end));
            let cause = format!("the checkpoint is at t = {now}, after `time.end` = {end}; give a later end");
            return Err(Fault::input(&place, cause));
        }
        if now.time >= end - slack {
            return Ok(Self { stretches: Vec::new(), origin, step_count: steps, written_steps: Vec::new(), ..*self });
        }
        let planned = self.resumed(model, origin.0, origin.1)?;
        let is_now = |step: Step| (step.end - (1.0 - share) * step.length - now.time).abs() <= slack;
        let holds = planned.steps_after(steps).next().is_some_and(is_now);
        if holds { Ok(planned) } else { self.resumed(model, steps, now.time) }
    }

    pub fn steps_after(&self, taken: usize) -> impl Iterator<Item = Step> {
        self.steps().skip(taken - self.origin.0)
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let steps = self.stretches.iter().flat_map(|stretch| {
            let length = (stretch.end - stretch.start.time) / stretch.steps as f64;
            (1..=stretch.steps).map(move |step| {
                (stretch.end - (stretch.steps - step) as f64 * length, length, step == 1 && stretch.start.is_jump)
            })
        });
        steps.scan(0.0, |last, (end, length, follows_jump)| {
            // Steps that differ by round-off alone are equal, and share their factors.
            let length = if (length - *last).abs() <= 1e-12 * length { *last } else { length };
            let builds_on_last = self.scheme == Scheme::Bdf2 && !follows_jump && length <= MAX_GROWTH * *last;
            Some(Step {
                skips_level: false,
                end,
                length,
                follows_jump,
                scheme: self.scheme,
                before: builds_on_last.then_some(std::mem::replace(last, length)),
            })
        })
    }

    /// The time level of the initial values.
    pub fn start(&self) -> TimeLevel {
        TimeLevel {
            time: self.stretches[0].start.time,
            weights: [0.0; 2],
            ..self.steps().next().expect("there is a step").time_level()
        }
    }

    pub fn timetable(&self) -> Timetable {
        let written_steps = self.step_count.div_ceil(self.write_every) + self.written_steps.len();
        Timetable { steps: self.step_count, starts: self.stretches.len(), written_steps }
    }

    /// Whether the fields are written after this many stated steps and the inner steps of `control`.
    pub fn writes(&self, steps: usize, control: &StepControl) -> bool {
        let is_listed = steps == self.step_count || self.written_steps.binary_search(&steps).is_ok();
        match self.counts_inner_steps {
            true => control.taken.is_multiple_of(self.write_every) || (control.done == 0.0 && is_listed),
            false => control.done == 0.0 && (steps.is_multiple_of(self.write_every) || is_listed),
        }
    }
}

/// The start, the model's events among these further `events`, and the end, in their order.
fn stops(model: &Model, time: &Time, mut events: Vec<Event>) -> Result<Vec<Event>> {
    for (expr, place) in model.expressions().filter(|(expr, _)| expr.uses(Variable::T)) {
        events.extend(
            expr.events([time.start, time.end], MAX_EVENTS)
                .map_err(|cause| Fault::input(place, format!("the expression {cause}")))?,
        );
        if events.len() > 4 * MAX_EVENTS {
            events = merged(events, time);
        }
    }
    let [start, end] = [time.start, time.end].map(|time| Event { time, is_jump: true });
    Ok([start].into_iter().chain(merged(events, time)).chain([end]).collect())
}

/// The events in order, without those that round-off alone separates from another or from the run's start or end.
fn merged(mut events: Vec<Event>, time: &Time) -> Vec<Event> {
    let slack = 1e-13 * time.start.abs().max(time.end.abs());
    events.retain(|event| time.start + slack < event.time && event.time < time.end - slack);
    events.sort_by(|a, b| a.time.total_cmp(&b.time));
    events.dedup_by(|next, kept| {
        let is_same = next.time - kept.time <= slack;
        kept.is_jump |= is_same && next.is_jump;
        is_same
    });
    events
}
