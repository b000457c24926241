//! The times at which an expression jumps or has a kink.
//!
//! Between the events of its operands, what an operation switches on is a straight line in time. Its own events are
//! where that line meets certain levels. A comparison of curves in time is sampled instead.

use std::iter::once;

use itertools::Itertools;

use super::crossings::bisect;
use super::function::{Binary, Graph};
use super::node::{Node, branch};
use super::table::Table;
use super::variable::{Values, Variable};

/// Times that differ by less than this fraction of their size are one.
const ROUND_OFF: f64 = 1e-13;
/// A curve is sampled this often in each time step, and at most `MAX_SAMPLES` times in all.
const SAMPLES_A_STEP: f64 = 32.0;
const MAX_SAMPLES: f64 = 1e7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub time: f64,
    /// Whether the value jumps. Otherwise only the slope does.
    pub is_jump: bool,
}

/// An operation jumps or has a kink whenever `argument - origin` meets one of the levels.
struct Switch<'a> {
    argument: &'a Node,
    origin: Option<&'a Node>,
    levels: Levels<'a>,
    is_jump: bool,
}

enum Levels<'a> {
    Zero,
    WholeNumbers,
    Multiples { period: &'a Node },
    Edges { period: &'a Node, width: &'a Node },
    Knots(&'a Table),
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
            _ if self.switches().iter().any(|switch| switch.is_jump) => Self::Inside(self.into()),
            _ => self,
        }
    }

    /// The switches of the node's own operation whose events can be foreseen.
    fn switches(&self) -> Vec<Switch<'_>> {
        let one = |argument, origin, levels, is_jump| vec![Switch { argument, origin, levels, is_jump }];
        let switches = match self {
            Self::Call(function, a) => match function.graph {
                Graph::Kink => one(&**a, None, Levels::Zero, false),
                Graph::Step => one(a, None, Levels::Zero, true),
                Graph::Stairs => one(a, None, Levels::WholeNumbers, true),
                Graph::Smooth | Graph::Periodic => Vec::new(),
            },
            Self::Chain(a, rest) if let [(Binary::Min | Binary::Max, b)] = &rest[..] => {
                one(a, Some(b), Levels::Zero, false)
            }
            Self::Compare(..) => {
                let pairs = self.operands().into_iter().tuple_windows();
                pairs.flat_map(|(a, b)| one(a, Some(b), Levels::Zero, true)).collect()
            }
            Self::Pulse(arguments) => {
                let [time, period, width] = &**arguments;
                one(time, None, Levels::Edges { period, width }, true)
            }
            Self::Sawtooth(arguments) => one(&arguments[0], None, Levels::Multiples { period: &arguments[1] }, true),
            Self::Lookup(table, a) => one(a, None, Levels::Knots(table), false),
            _ => Vec::new(),
        };
        let can_be_sampled = |switch: &Switch| {
            switch.is_jump && matches!(switch.levels, Levels::Zero) && self.variables().is_within(&[Variable::T])
        };
        let is_foreseen = |first| self.is_piecewise_linear_in_time() || can_be_sampled(first);
        if switches.first().is_some_and(is_foreseen) { switches } else { Vec::new() }
    }
}

impl Switch<'_> {
    fn line(&self, values: &Values) -> (f64, f64) {
        let eval = |node: &Node| node.eval_with_slope(values, &[Variable::T][..]);
        let (argument, origin) = (eval(self.argument), self.origin.map_or((0.0, 0.0), eval));
        (argument.0 - origin.0, argument.1 - origin.1)
    }
}

impl Levels<'_> {
    /// All levels within the range, and perhaps a few beside it.
    fn around(&self, range: [f64; 2], values: &Values) -> Box<dyn Iterator<Item = f64> + '_> {
        match *self {
            Self::Zero => Box::new(once(0.0)),
            Self::WholeNumbers => Box::new(multiples(1.0, range)),
            Self::Multiples { period } => Box::new(multiples(period.eval(values).abs(), range)),
            Self::Edges { period, width } => {
                let (period, width) = (period.eval(values), width.eval(values));
                let rises = (0.0 < width && width < period).then(|| multiples(period, range));
                Box::new(rises.into_iter().flatten().flat_map(move |rise| [rise, rise + width]))
            }
            Self::Knots(table) => Box::new(table.knots_between(range)),
        }
    }
}

fn multiples(period: f64, [low, high]: [f64; 2]) -> impl Iterator<Item = f64> {
    let first = (low / period).floor();
    let count = if period > 0.0 { (high / period).ceil() - first + 1.0 } else { 0.0 };
    (0..count as u64).map(move |i| (first + i as f64) * period)
}

pub(super) struct Search {
    start: f64,
    limit: usize,
    /// The time between the samples of a curve.
    spacing: f64,
}

impl Search {
    pub fn new([start, end]: [f64; 2], step: f64, limit: usize) -> Self {
        Self { start, limit, spacing: (step / SAMPLES_A_STEP).max((end - start) / MAX_SAMPLES) }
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
            let switches = node.switches();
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
        let (value, slope) = switch.line(&values);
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
                let time = guess + (level - switch.line(&values.when(guess, middle)).0) / slope;
                events.push(Event { time: time.clamp(from, to), is_jump: switch.is_jump });
            }
        }
        Ok(events)
    }

    fn changes_of_sign(&self, switch: &Switch, [from, to]: [f64; 2]) -> Result<Vec<Event>, String> {
        let count = ((to - from) / self.spacing).ceil().max(1.0);
        // The operands may jump at the ends of the stretch, so each is read from just inside.
        let margin = self.round_off(from, to).min((to - from) / 4.0);
        let is_above = |time: f64| {
            let values = Values::default().with(Variable::T, time.clamp(from + margin, to - margin));
            switch.line(&values).0 > 0.0
        };
        let samples = (0..=count as usize).map(|i| from + (to - from) * (i as f64 / count));
        let changes = samples.map(|time| (time, is_above(time))).tuple_windows().filter(|(a, b)| a.1 != b.1);
        let event = |((early, was_above), (late, _)): ((f64, bool), (f64, bool))| Event {
            time: bisect(early, late, |time| is_above(time) == was_above),
            is_jump: true,
        };
        let events = changes.map(event).take(self.generous_limit().saturating_add(1)).collect_vec();
        if events.len() > self.generous_limit() { Err(self.too_many()) } else { Ok(events) }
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
