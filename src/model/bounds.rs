//! The bounds that the maximum principle sets to a field.
//!
//! A field stays above the least of its initial, boundary and ambient values if no source or influx draws on it there,
//! and likewise below the greatest. Interval arithmetic proves this from the model's text.

use itertools::chain;

use super::types::{InterfaceLaw, Law, Model, Subdomain};
use crate::expr::{Expr, Field, Interval, Ranges, Variable};

impl Model {
    /// The ranges of the position in some subdomains, and of the time.
    pub(super) fn ranges_in<'s>(&self, subdomains: impl IntoIterator<Item = &'s Subdomain>) -> Ranges {
        let bounds = subdomains.into_iter().map(|subdomain| subdomain.geometry.value.bounds(&subdomain.transform));
        let bounds = bounds.reduce(|some, more| Some(some?.union(more?))).flatten();
        let earliest = self.earliest_time();
        let span = self.time.as_ref().map_or(Interval::point(0.0), |time| Interval::between(earliest, time.end));
        bounds.map_or(Ranges::UNKNOWN, |bounds| Ranges::within(bounds.low, bounds.high)).with(Variable::T, span)
    }

    /// Each boundary law of a field, with the ranges where it may apply.
    fn placed_laws(&self, field: Field) -> impl Iterator<Item = (&Law, Ranges)> {
        self.boundaries.iter().filter_map(move |boundary| {
            let law = boundary.laws.get(&field)?;
            Some((law, self.ranges_in(boundary.subdomains.iter().map(|&index| &self.subdomains[index]))))
        })
    }

    /// The range of each of a field's initial, boundary and ambient values.
    pub(super) fn given_values(&self, field: Field) -> impl Iterator<Item = Interval> {
        let initial = self.subdomains.iter().filter_map(move |subdomain| {
            Some(subdomain.equations.get(&field)?.initial.as_ref()?.value.enclose(&self.ranges_in([subdomain])).0)
        });
        let with_law = self.boundaries.iter().filter(move |boundary| boundary.laws.contains_key(&field));
        let on_boundaries = with_law.flat_map(move |boundary| {
            let ranges = self.ranges_in(boundary.subdomains.iter().map(|&index| &self.subdomains[index]));
            self.levels_given_by(boundary, field).into_iter().map(move |given| given.value.enclose(&ranges).0)
        });
        initial.chain(on_boundaries)
    }

    /// The range of all that may supply the field while it has these values, sinks included.
    fn supplies(&self, field: Field, values: Interval) -> Interval {
        let of = |expr: &Expr, ranges: Ranges| expr.enclose(&ranges.with(Variable::U, values)).0;
        let in_parts = self.subdomains.iter().filter_map(|subdomain| {
            let (equation, ranges) = (subdomain.equations.get(&field)?, self.ranges_in([subdomain]));
            let (source, absorbed) =
                (of(equation.source.value.expr(), ranges), of(&equation.reaction.value, ranges).times(values));
            Some(match equation.source.value {
                super::Source::Density(_) => source.minus(absorbed),
                super::Source::Total(_) => source.hull(Interval::point(0.0).minus(absorbed)),
            })
        });
        let on_boundaries = self.placed_laws(field).flat_map(|(law, ranges)| {
            let influxes = if let Law::Flux(law) = law { [&law.influx, &law.total_influx] } else { [&None; 2] };
            influxes.into_iter().flatten().map(move |influx| of(&influx.value, ranges))
        });
        let on_interfaces = self.transmissions(field).map(|transmission| match &transmission.law {
            InterfaceLaw::Jump(law)
                if [&law.ratio, &law.jump].map(|it| it.value.as_constant()) == [Some(1.0), Some(0.0)] =>
            {
                let source = transmission.source.as_ref();
                source.map_or(Interval::point(0.0), |source| source.value.enclose(&self.ranges_in(&self.subdomains)).0)
            }
            _ => Interval::WHOLE,
        });
        chain!(in_parts, on_boundaries, on_interfaces).fold(Interval::point(0.0), Interval::hull)
    }

    /// The values that a field cannot leave as time passes.
    pub(super) fn invariant_range(&self, field: Field) -> Interval {
        let given = self.given_values(field).fold(Interval::EMPTY, Interval::hull);
        if given == Interval::EMPTY || self.has_outside_parts() {
            return Interval::WHOLE;
        }
        let supplies = |level: &f64| self.supplies(field, Interval::point(*level));
        let low = [given.low, given.low.min(0.0)].into_iter().find(|level| supplies(level).low >= 0.0);
        let high = [given.high, given.high.max(0.0)].into_iter().find(|level| supplies(level).high <= 0.0);
        Interval::between(low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY))
    }

    /// The ends of an invariant range that no solution passes. Where nothing is stored, a solution may lie beyond the
    /// range unless all supplies there lead back to it.
    pub(super) fn proven_bounds(&self, field: Field, range: Interval) -> Interval {
        if self.time.is_some() && self.equations(field).all(|it| it.capacity.is_some() && !it.starts_steady) {
            return range;
        }
        let Interval { low, high } = Interval::WHOLE;
        Interval {
            low: if self.supplies(field, Interval { low, high: range.low }).low >= 0.0 { range.low } else { low },
            high: if self.supplies(field, Interval { low: range.high, high }).high <= 0.0 { range.high } else { high },
        }
    }
}
