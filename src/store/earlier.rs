//! A field of an earlier result, as a function that a model can read.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::fields::{Found, Part, PointValues, StoredFields};
use crate::expr::{Interval, Sampled};
use crate::fault::{Fault, Result};
use crate::mesh::{Order, Point, point};
use crate::model::EarlierResult;

/// The new mesh may cut across a hole, and so leave the earlier part by this fraction of that part's size.
const NEW_SAG: f64 = 0.01;
/// A parabola passes the range of its nodes by less than this fraction of that range.
const OVERSHOOT: f64 = 0.25;

pub fn open_earlier(path: &Path) -> Result<Arc<dyn EarlierResult>> {
    Ok(Arc::new(StoredFields::open(path)?))
}

struct EarlierField {
    result: Arc<StoredFields>,
    name: String,
    /// The parts to read from: that of the subdomain's name, or else all that have the field.
    parts: Vec<usize>,
    /// The values from this written step on.
    first_step: usize,
    steps: Vec<PointValues>,
    range: Interval,
}

impl EarlierResult for StoredFields {
    fn dim(&self) -> usize {
        self.dim
    }

    fn times(&self) -> &[f64] {
        &self.times
    }

    fn names(&self) -> Vec<&str> {
        self.columns.keys().map(String::as_str).collect()
    }

    fn has_converged(&self) -> bool {
        self.has_converged
    }

    fn field(self: Arc<Self>, name: &str, subdomain: &str, times: Interval) -> Result<Arc<dyn Sampled>> {
        let steps = self.steps_at(times.low).chain(self.steps_at(times.high)).map(|step| step.0);
        let (first_step, last) = steps.minmax().into_option().unwrap_or_default();
        let steps: Vec<PointValues> = (first_step..=last).map(|step| self.values(name, step)).try_collect()?;
        let has_field = |part: &Part| part.has(&steps[0]);
        let parts = match self.parts.iter().position(|part| part.name == subdomain && has_field(part)) {
            Some(namesake) => vec![namesake],
            None => self.parts.iter().positions(has_field).collect(),
        };
        if parts.is_empty() {
            return Err(Fault::run(format!("no part of {} has values of `{name}`; choose another field", self.source)));
        }
        let of_part = |part: &Part| {
            let values = steps.iter().flat_map(|values| &values[part.rows.clone()]).filter(|it| it.is_finite());
            let nodal = values.map(|&value| Interval::point(value)).fold(Interval::EMPTY, Interval::hull);
            let margin = if part.order > Order::First { OVERSHOOT * nodal.width().max(0.0) } else { 0.0 };
            // A law may have no value below zero.
            let floor = if nodal.low >= 0.0 { 0.0 } else { f64::NEG_INFINITY };
            Interval { low: (nodal.low - margin).max(floor), high: nodal.high + margin }
        };
        let range = parts.iter().map(|&part| of_part(&self.parts[part])).fold(Interval::EMPTY, Interval::hull);
        Ok(Arc::new(EarlierField { result: self, name: name.into(), parts, first_step, steps, range }))
    }
}

impl fmt::Debug for EarlierField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {:?}", self.name, self.result)
    }
}

impl EarlierField {
    fn find(&self, point: Point) -> Option<Found<'_>> {
        let near = self.parts.iter().map(|&part| &self.result.parts[part]).filter(|part| part.may_hold(point));
        let found = near.filter_map(|part| self.result.find(part, point));
        found.take_while_inclusive(|it| it.miss() > 0.0).min_by(|a, b| a.miss().total_cmp(&b.miss()))
    }
}

impl Sampled for EarlierField {
    fn at(&self, point: Point, time: f64) -> f64 {
        let Some(found) = self.find(point) else { return self.range.low.midpoint(self.range.high) };
        let of_step = |(step, weight): (usize, f64)| {
            weight * found.read(&self.steps[step.saturating_sub(self.first_step).min(self.steps.len() - 1)]).0
        };
        self.range.nearest(self.result.steps_at(time).map(of_step).sum())
    }

    fn objection(&self, point: Point) -> Option<String> {
        if self.find(point).is_some_and(|found| found.is_within(NEW_SAG * found.part.bounds.diagonal())) {
            return None;
        }
        let StoredFields { source, dim, parts, .. } = &*self.result;
        let bounds = self.parts.iter().map(|&part| parts[part].bounds).reduce(|some, more| some.union(more))?;
        let [point, low, high] = [point, bounds.low, bounds.high].map(|it| point::describe(it, *dim));
        let scope = match self.parts[..] {
            [only] => format!("part \"{}\"", parts[only].name),
            _ => format!("the parts with `{}`", self.name),
        };
        Some(format!(
            "its point {point} lies outside {scope} of {source}, whose extent is {low} to {high}; start from a result \
             that covers the whole subdomain"
        ))
    }

    fn range(&self) -> Interval {
        self.range
    }
}
