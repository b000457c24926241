//! The times at which an expression jumps or has a kink.
//!
//! Between the events of its operands, what an operation switches on is a straight line in time. Its own events are
//! where that line meets certain levels. A comparison of curves in time is found by bisection with interval
//! arithmetic instead.

use std::iter::once;

use itertools::Itertools;

use super::crossings::bisect;
use super::function::Binary;
use super::interval::{Interval, Ranges};
use super::node::{Node, branch};
use super::switch::{Levels, Switch};
use super::variable::{Values, Variable};

/// Times that differ by less than this fraction of their size are one.
const ROUND_OFF: f64 = 1e-13;
/// A comparison of curves is found unless it lasts less than this fraction of the run.
const SHORTEST_SPELL: f64 = 1e-7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub time: f64,
    /// Whether the value jumps. Otherwise only the slope does.
    pub is_jump: bool,
}

impl Node {
    /// Makes a jump that steps can land on take its side from the time inside the step. So does any `pulse`.
    pub fn held_over_steps(self) -> Self {
        match self {
            Self::Chain(time, mut rest)
                if matches!(&rest[..], [(Binary::Modulo, period)] if period.is_piecewise_constant_in_time())
                    && time.is_piecewise_linear_in_time() =>
            {
                Self::Sawtooth([*time, rest.remove(0).1].into())
            }
            Self::Pulse(_) if self.variables().contains(Variable::T) => Self::Inside(self.into()),
            _ if self.foreseen_switches().iter().any(|switch| switch.is_jump) => Self::Inside(self.into()),
            _ => self,
        }
    }

    /// The switches of the node's own operation whose events can be foreseen.
    fn foreseen_switches(&self) -> Vec<Switch<'_>> {
        // A `mod` whose jumps can be foreseen has become a `Sawtooth`.
        let switches = if self.as_modulo().is_some() { Vec::new() } else { self.switches() };
        let is_curve_in_time = |switch: &Switch| {
            switch.is_jump && matches!(switch.levels, Levels::Zero) && self.variables().is_within(&[Variable::T])
        };
        let is_foreseen = |first| self.is_piecewise_linear_in_time() || is_curve_in_time(first);
        if switches.first().is_some_and(is_foreseen) && self.eventless_tables().next().is_none() {
            switches
        } else {
            Vec::new()
        }
    }
}

pub(super) struct Search {
    start: f64,
    limit: usize,
    /// The shortest spell for which a comparison of curves is sure to be found.
    spacing: f64,
}

impl Search {
    pub fn new([start, end]: [f64; 2], limit: usize) -> Self {
        Self { start, limit, spacing: SHORTEST_SPELL * (end - start) }
    }

    /// The events strictly inside a window, in rising order.
    pub fn within(&self, node: &Node, window: [f64; 2]) -> Result<Vec<Event>, String> {
        let mut events = Vec::new();
        if let Node::If(arguments) = node
            && arguments[0].is_piecewise_constant_in_time()
        {
            // A branch has no events while it is switched off.
            events = self.within(&arguments[0], window)?;
            for stretch in stretches(&events, window) {
                if let Some(branch) = branch(arguments, &middle_of(stretch)) {
                    self.add(&mut events, self.within(branch, stretch)?, window)?;
                }
            }
        } else {
            for operand in node.operands() {
                self.add(&mut events, self.within(operand, window)?, window)?;
            }
            let switches = node.foreseen_switches();
            if !switches.is_empty() {
                self.tidy(&mut events, window)?;
                let find = if node.is_piecewise_linear_in_time() { Self::crossings } else { Self::changes_of_sign };
                for (stretch, switch) in stretches(&events, window).into_iter().cartesian_product(&switches) {
                    self.add(&mut events, find(self, switch, stretch)?, window)?;
                }
            }
        }
        self.tidy(&mut events, window)?;
        Ok(events)
    }

    /// The events of a switch that is linear in the stretch. Events at the ends of the stretch count, because a jump
    /// there outranks a kink.
    fn crossings(&self, switch: &Switch, [from, to]: [f64; 2]) -> Result<Vec<Event>, String> {
        let values = middle_of([from, to]);
        let (value, slope) = switch.line(&values, Variable::T);
        if !(value.is_finite() && slope.is_normal()) {
            return Ok(Vec::new());
        }
        let (middle, reach) = (from.midpoint(to), slope.abs() * (to - from) / 2.0);
        let mut events = Vec::new();
        for (count, level) in switch.levels.around([value - reach, value + reach], &values).enumerate() {
            if count > self.generous_limit() {
                return Err(self.too_many());
            }
            let guess = middle + (level - value) / slope;
            if (guess - middle).abs() <= (to - from) / 2.0 + self.round_off(from, to) {
                // The guess has the round-off of the middle, which may be far larger than its own.
                let guess = guess.clamp(from, to);
                let time = guess + (level - switch.line(&values.when(guess, middle), Variable::T).0) / slope;
                events.push(Event { time: time.clamp(from, to), is_jump: switch.is_jump });
            }
        }
        Ok(events)
    }

    fn changes_of_sign(&self, switch: &Switch, [from, to]: [f64; 2]) -> Result<Vec<Event>, String> {
        // The operands may jump at the ends of the stretch, so each is read from just inside.
        let margin = self.round_off(from, to).min((to - from) / 4.0);
        let is_above = |time: f64| switch.value(&Values::default().with(Variable::T, time)) > 0.0;
        let (mut events, mut pending) = (Vec::new(), vec![[from + margin, to - margin]]);
        while let Some([early, late]) = pending.pop() {
            let range = switch.range(&Ranges::UNKNOWN.with(Variable::T, Interval::between(early, late)));
            if range.low > 0.0 || range.high <= 0.0 {
                continue;
            }
            if late - early > self.spacing.max(self.round_off(early, late)) {
                pending.extend([[early.midpoint(late), late], [early, early.midpoint(late)]]);
            } else if is_above(early) != is_above(late) {
                let was_above = is_above(early);
                events.push(Event { time: bisect(early, late, |time| is_above(time) == was_above), is_jump: true });
            }
            if events.len() > self.generous_limit() {
                return Err(self.too_many());
            }
        }
        Ok(events)
    }

    fn add(&self, events: &mut Vec<Event>, more: Vec<Event>, window: [f64; 2]) -> Result<(), String> {
        events.extend(more);
        if events.len() > self.generous_limit() { self.tidy(events, window) } else { Ok(()) }
    }

    /// Sorts the events, merges those that coincide, and drops those at the ends of the window.
    fn tidy(&self, events: &mut Vec<Event>, [from, to]: [f64; 2]) -> Result<(), String> {
        let apart = |early: f64, late: f64| late - early > self.round_off(early, late);
        events.retain(|event| apart(from, event.time) && apart(event.time, to));
        events.sort_by(|a, b| a.time.total_cmp(&b.time));
        events.dedup_by(|next, kept| {
            let coincide = !apart(kept.time, next.time);
            kept.is_jump |= coincide && next.is_jump;
            coincide
        });
        if events.len() > self.limit { Err(self.too_many()) } else { Ok(()) }
    }

    fn round_off(&self, a: f64, b: f64) -> f64 {
        ROUND_OFF * a.abs().max(b.abs()).max(self.start.abs())
    }

    /// A limit on events that leaves room for candidates that will be merged or dropped.
    fn generous_limit(&self) -> usize {
        self.limit.saturating_add(4).saturating_mul(2)
    }

    fn too_many(&self) -> String {
        let fix = "shorten the run, or replace what changes so fast by its mean";
        format!("has more than {} jumps and kinks in time, and a step must land on each; {fix}", self.limit)
    }
}

pub(super) fn stretches(events: &[Event], [from, to]: [f64; 2]) -> Vec<[f64; 2]> {
    let ends = once(from).chain(events.iter().map(|event| event.time)).chain(once(to));
    ends.tuple_windows().map(|(from, to)| [from, to]).collect()
}

fn middle_of([from, to]: [f64; 2]) -> Values<'static> {
    Values::default().with(Variable::T, from.midpoint(to))
}
