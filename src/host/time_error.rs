//! The local error of a time step, and whether a step resolves the model's data in time.

use itertools::{Itertools, chain, izip};

use super::Host;
use super::flow::Flow;
use crate::agent::executive::{Step, StepControl};
use crate::bus::Bus;
use crate::expr::{Departure, Expr, Interval, Ranges, Variable};
use crate::linalg::max_abs;
use crate::local::LocalSystem;
use crate::model::{Field, Law, Model};
use crate::protocol::Topic;
use crate::readout::{integral, range};
use crate::threads;

/// Differences below this many tolerances of a field's magnitude are those of the iteration.
const NOISE: f64 = 20.0;
/// The norm of an error is this many times the fourth root of its mean fourth power over the nodes. That is near the
/// largest error if it is widespread, and forgives the single nodes at which a law has a kink.
const PEAK: f64 = 1.4;
/// A table is rough where it departs from its chord by this fraction of its range.
const ROUGH: f64 = 0.02;

/// The values of each piece of each field that is stored.
pub type Level = Vec<Vec<Vec<f64>>>;

/// The parts of the model's expressions that depend on time alone.
pub struct TimeData {
    /// Those that a step reads at its end, and so must resolve.
    sampled: Vec<Expr>,
    all: Vec<Expr>,
    /// Those of `all` that read a table without events.
    eventless: Vec<Expr>,
}

impl TimeData {
    pub fn new(model: &Model) -> Self {
        let stored =
            model.scalar_fields().into_iter().filter(|&field| model.equations(field).all(|it| it.capacity.is_some()));
        let supplies = stored.flat_map(|field| {
            let laws =
                model.boundary_laws(field).filter_map(|law| if let Law::Flux(law) = law { Some(law) } else { None });
            let placed = chain!(
                laws.flat_map(|law| chain!(&law.influx, &law.total_influx)),
                model.transmissions(field).flat_map(|it| &it.source)
            );
            model.equations(field).map(|it| it.source.value.expr()).chain(placed.map(|it| &it.value))
        });
        let averaged: rustc_hash::FxHashSet<_> = supplies.map(std::ptr::from_ref).collect();
        let (mut sampled, mut all) = (Vec::new(), Vec::new());
        let of_scalars = model.scalar_fields().into_iter().flat_map(|field| model.expressions_of(field));
        for (expr, _) in of_scalars.filter(|(expr, _)| expr.uses(Variable::T)) {
            all.extend(expr.parts_of_time());
            let rest = if averaged.contains(&std::ptr::from_ref(expr)) {
                expr.with_time_factors(|_| 1.0)
            } else {
                expr.clone()
            };
            sampled.extend(rest.parts_of_time());
        }
        Self { eventless: all.iter().filter(|it| it.has_eventless_table()).cloned().collect(), sampled, all }
    }

    fn departure(data: &[Expr], step: Step) -> Departure {
        let window = Interval::between(step.end - step.length, step.end);
        data.iter().map(|data| data.departure(window)).fold(Departure::default(), Departure::max)
    }

    /// Whether an `inner` step of the stated `step` passes over too much of a table without events. What it misses is
    /// weighed against the whole stated step. A load is integrated, so only a spike and its opposite can hide in it.
    pub fn are_missed_by(&self, [inner, step]: [Step; 2], control: &StepControl) -> bool {
        let of_loads =
            if control.tolerance.is_some() { Self::departure(&self.eventless, inner).of_spikes } else { 0.0 };
        let missed = if self.eventless.is_empty() { 0.0 } else { Self::departure(&self.sampled, inner).beyond_noise };
        missed.max(of_loads) * inner.length > control.leeway() * step.length
    }

    /// Whether a table without events is so rough within a step that halving the step would not show its error.
    pub fn are_rough_within(&self, step: Step) -> bool {
        Self::departure(&self.eventless, step).mean > ROUGH
    }

    /// Whether a step follows the data that it must. The first after a jump must follow all, so that the steps pass
    /// over a fast wave only once they have seen that the solution does not follow it.
    pub fn are_resolved_by(&self, step: Step, is_first: bool) -> bool {
        let ranges =
            Ranges::UNKNOWN.with(Variable::T, Interval::between(step.end - step.length, step.end + 0.5 * step.length));
        let ranges = ranges.with(Variable::InsideT, Interval::point(step.time_level().inside));
        if is_first { &self.all } else { &self.sampled }.iter().all(|data| !data.enclose(&ranges).1.is_steep)
    }
}

impl Host<'_> {
    fn stored_fields(&self) -> impl Iterator<Item = Field> {
        self.scalars
            .systems
            .keys()
            .copied()
            .filter(|&field| self.model.equations(field).any(|it| it.capacity.is_some()))
    }

    pub(super) fn level(&self) -> Level {
        self.stored_fields()
            .map(|field| self.scalars[field].locals.iter().map(|it| it.values.clone()).collect())
            .collect()
    }

    /// Widens each stored field's range in `control` by its present values, and returns the largest norm of `error`
    /// relative to that range. `error` gets the field's and the piece's numbers, the piece, and a node.
    async fn relative_norm(
        &self,
        bus: &Bus<'_>,
        control: &mut StepControl,
        error: impl Fn([usize; 2], &LocalSystem, usize) -> f64 + Sync,
    ) -> f64 {
        type Sums = (Interval, f64, f64);
        let merge = |a: Sums, b: Sums| (a.0.hull(b.0), a.1.hypot(b.1), a.2 + b.2);
        let of_field = |(member, field): (usize, Field)| {
            let of_piece = |(index, local): (usize, &LocalSystem)| {
                let ([low, high], nodes) = (range(local.layout(), &local.values), 0..local.layout().piece.owned_points);
                let errors = nodes.clone().map(|node| error([member, index], local, node)).collect_vec();
                // Fourth powers would leave the range of numbers in any unit but the largest error.
                let unit = max_abs(&errors).max(1e-140);
                let powers: f64 = errors.iter().map(|error| (error / unit).powi(4)).sum();
                (Interval::between(low, high), powers.sqrt() * unit * unit, nodes.len() as f64)
            };
            threads::map(self.scalars[field].locals.iter().enumerate(), of_piece)
                .fold((Interval::EMPTY, 0.0, 0.0), merge)
        };
        let own = self.stored_fields().enumerate().map(of_field).collect_vec();
        let all =
            bus.combine(Topic::Accuracy, own, |some, more| izip!(some, more).map(|(a, b)| merge(a, b)).collect()).await;
        control.ranges.resize(self.model.fields.len(), Interval::EMPTY);
        // A component of the velocity is measured against the range of all of them, and against no less than a creeping flow.
        let least_speed = self.flow.as_ref().map_or(0.0, Flow::least_speed);
        for (field, (range, ..)) in izip!(self.stored_fields(), &all) {
            let alike =
                self.stored_fields().filter(|&it| self.model.representative(it) == self.model.representative(field));
            let range =
                if self.model.is_flow(field) { range.hull(Interval::between(0.0, least_speed)) } else { *range };
            alike.for_each(|it| control.ranges[it.index()] = control.ranges[it.index()].hull(range));
        }
        let relative = |(field, (_, squares, count)): (Field, Sums)| {
            let known = control.ranges[field.index()];
            let norm = PEAK * (squares / count.sqrt()).sqrt() - NOISE * self.model.solve.tolerance * known.magnitude();
            if norm > 0.0 { norm / known.width().max(norm) } else { 0.0 }
        };
        self.stored_fields().zip(all).map(relative).fold(0.0, f64::max)
    }

    /// Notes the range of the present values.
    pub(super) async fn note_ranges(&self, bus: &Bus<'_>, control: &mut StepControl) {
        self.relative_norm(bus, control, |_, _, _| 0.0).await;
    }

    /// The relative error of the step that was just tried, from the values that two steps of half its length gave.
    pub(super) async fn halving_error(&self, bus: &Bus<'_>, control: &mut StepControl, halved: &Level) -> f64 {
        self.relative_norm(bus, control, |[field, piece], local, node| {
            2.0 * (local.values[node] - halved[field][piece][node])
        })
        .await
    }

    /// The relative error of the step that was just tried, from a divided difference of this order.
    pub(super) async fn difference_error(
        &self,
        bus: &Bus<'_>,
        control: &mut StepControl,
        step: Step,
        order: usize,
    ) -> f64 {
        let (length, [last, before]) = (step.length, control.lengths);
        let mut times = [0.0, -length, -length - last, -length - last - before];
        if step.skips_level {
            times.swap(2, 3);
        }
        let last = step.before.unwrap_or(last);
        let factor =
            if order == 3 { (length * (length + last)).powi(2) / (2.0 * length + last) } else { length * length };
        let weight = |i: usize| factor / (0..=order).filter(|&j| j != i).map(|j| times[i] - times[j]).product::<f64>();
        let weights = (1..=order).map(weight).collect_vec();
        let error = |_, local: &LocalSystem, node: usize| {
            izip!(&weights, &local.past).map(|(weight, past)| weight * (past[node] - local.values[node])).sum()
        };
        self.relative_norm(bus, control, error).await
    }

    /// The largest mean distance of a stored field from `other` over a subdomain, relative to the field's range.
    pub(super) async fn mean_change(&self, bus: &Bus<'_>, control: &StepControl, other: &Level) -> f64 {
        let count = self.model.subdomains.len();
        let mut sums = vec![[0.0; 2]; other.len() * count];
        for (member, field) in self.stored_fields().enumerate() {
            let range = control.ranges[field.index()];
            let scale =
                range.width().max(1e3 * NOISE * self.model.solve.tolerance * range.magnitude()).max(f64::MIN_POSITIVE);
            for (local, other) in izip!(&self.scalars[field].locals, &other[member]) {
                let distances = izip!(&local.values, other).map(|(a, b)| (a - b).abs() / scale).collect_vec();
                let sum = &mut sums[member * count + local.layout().piece.subdomain()];
                izip!(sum, integral(local, &distances)).for_each(|(sum, more)| *sum += more);
            }
        }
        let add = |some: Vec<[f64; 2]>, more| {
            izip!(some, more).map(|(a, b): (_, [f64; 2])| [a[0] + b[0], a[1] + b[1]]).collect()
        };
        bus.combine(Topic::Accuracy, sums, add)
            .await
            .into_iter()
            .map(|[sum, measure]| sum / measure)
            .fold(0.0, f64::max)
    }
}
