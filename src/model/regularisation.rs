//! Gives each law a form that Newton's method can solve, without changing the solution beyond a fraction of the accuracy.

use itertools::chain;

use super::types::{Diffusion, InterfaceLaw, Law, Model, ScalarEquation, Source};
use super::{Reaction, Solve};
use crate::expr::{Expr, Field, Input, Interval, Ranges, Variable};

/// The width of a ramp, and of a latent heat at a single value, as a fraction of the accuracy times the field's span.
const RAMP: f64 = 0.05;
const MUSHY_RANGE: f64 = 1.0;
/// A root is straight up to this fraction of its argument's range, which is far below the iteration's tolerance.
const ROOT_FOOT: f64 = 1e-10;
/// A diffusion or a capacity that vanishes gains this fraction of its largest value.
const FLOOR: f64 = 1e-6;
/// How often the margin of a law's domain is halved in search of one in which the law is valid.
const MARGINS: i32 = 30;

/// The model with its latent heats in its capacities, ramps for its thresholds, and its laws kept within their domains.
/// A model that `is_fresh` starts from its initial values. One that goes on from another's values has no known bounds.
pub fn regularised(mut model: Model, is_fresh: bool) -> Model {
    let accuracy = model.solve.accuracy.or(Solve::default().accuracy).unwrap_or_default();
    let finite =
        |range: Interval| [range.low, range.high].into_iter().filter(|end| end.is_finite()).map(Interval::point);
    let given = |field: u16| model.given_values(Field(field)).flat_map(finite).fold(Interval::EMPTY, Interval::hull);
    let given: Vec<Interval> = (0..model.fields.len() as u16).map(given).collect();
    let plain_probes: Vec<_> = model.probes.iter().map(|it| it.of.is_unknown().then_some(it.subject)).collect();
    let may_change = model.watches.iter().any(|watch| matches!(watch.then, Reaction::Set(_)));
    for field in model.scalar_fields().into_iter().filter(|&it| !model.is_flow(it)).collect::<Vec<_>>() {
        let range = if is_fresh && !may_change { model.invariant_range(field) } else { Interval::WHOLE };
        let width = |input: Option<Input>, threshold: Option<f64>| {
            let field = match input {
                None => field,
                Some(Input::Value(other)) => other,
                Some(Input::Probe(probe)) => plain_probes[probe]?,
                Some(_) => return None,
            };
            Some(RAMP * accuracy * span(given[field.index()], threshold))
        };
        for index in 0..model.subdomains.len() {
            let ranges = model.ranges_in([&model.subdomains[index]]);
            let Some(equation) = model.subdomains[index].equations.get_mut(&field) else { continue };
            let diffusion = if let Diffusion::Scalar(it) = &mut equation.diffusion.value { Some(it) } else { None };
            for law in chain!(diffusion, equation.capacity.as_mut().map(|it| &mut it.value)) {
                lift_degenerate(law, [range, given[field.index()]], &ranges);
            }
            confine_laws(equation, range, &ranges);
            let widening = add_latent_heat(equation, given[field.index()], accuracy);
            let known = &mut model.fields[field.index()].smoothing;
            *known = known.max(widening);
        }
        let ranges = Variable::SOLUTION
            .into_iter()
            .fold(model.ranges_in(&model.subdomains), |it, own| it.with(own, given[field.index()]));
        supplies(&mut model, field)
            .filter(|it| it.as_constant().is_none())
            .for_each(|supply| *supply = supply.ramped(width).with_finite_slopes(ROOT_FOOT, &ranges));
        model.fields[field.index()].given = given[field.index()];
        model.fields[field.index()].bounds = model.proven_bounds(field, range);
    }
    model
}

/// The width of a field's `given` values and a threshold together, or where they are all one, a size of that order.
fn span(given: Interval, threshold: Option<f64>) -> f64 {
    let all = threshold.map_or(given, |threshold| given.hull(Interval::point(threshold)));
    [all.width(), 0.01 * all.magnitude()].into_iter().find(|width| width.is_normal() && *width > 0.0).unwrap_or(1.0)
}

/// The expressions that give or take some of a field.
fn supplies(model: &mut Model, field: Field) -> impl Iterator<Item = &mut Expr> {
    let equations = model.subdomains.iter_mut().filter_map(move |subdomain| subdomain.equations.get_mut(&field));
    let in_parts = equations.flat_map(|equation| {
        let (Source::Density(source) | Source::Total(source)) = &mut equation.source.value;
        [source, &mut equation.reaction.value]
    });
    let on_boundaries =
        model.boundaries.iter_mut().filter_map(move |boundary| match boundary.laws.get_mut(&field)? {
            Law::Value(_) => None,
            Law::Flux(law) => Some(&mut **law),
        });
    let on_boundaries = on_boundaries.flat_map(|law| {
        chain!(&mut law.influx, &mut law.total_influx, chain!(&mut law.convection, &mut law.radiation).flatten())
    });
    let on_interfaces =
        model.interfaces.iter_mut().filter_map(move |interface| interface.laws.get_mut(&field)).flat_map(|it| {
            let law = match &mut it.law {
                InterfaceLaw::Jump(law) => &mut law.resistance,
                InterfaceLaw::Transfer(transfer) => transfer,
            };
            chain!([law], &mut it.source)
        });
    in_parts.chain(on_boundaries.chain(on_interfaces).map(|placed| &mut placed.value))
}

/// Returns how far that has moved the ends of its range.
fn add_latent_heat(equation: &mut ScalarEquation, given: Interval, accuracy: f64) -> f64 {
    let Some((latent, capacity)) = equation.latent.zip(equation.capacity.as_mut()) else { return 0.0 };
    let (Interval { low, high }, least) = (latent.range, MUSHY_RANGE * accuracy * span(given, Some(latent.range.low)));
    // Matter that starts at its melting point is liquid if its surroundings are colder, and else solid.
    let range = match () {
        _ if high - low >= least => latent.range,
        _ if given.high == high && given.low < low => Interval::between(high - least, high),
        _ if given.low == low => Interval::between(low, low + least),
        _ => Interval::between(0.5 * (low + high - least), 0.5 * (low + high + least)),
    };
    capacity.value = capacity.value.with_plateau(latent.heat, range);
    (range.high - high).max(low - range.low)
}

/// Gives a floor to a law that vanishes at an end of the field's `range`, as those of a dry or a cold medium do.
fn lift_degenerate(law: &mut Expr, [range, given]: [Interval; 2], ranges: &Ranges) {
    let largest = |values: Interval| law.enclose(&ranges.with(Variable::U, values)).0.magnitude();
    let vanishes = |end: f64| end.is_finite() && largest(Interval::point(end)) == 0.0;
    let (low, high) = (vanishes(range.low), vanishes(range.high));
    if !law.uses(Variable::U) || law.has_inputs() || !(low || high) {
        return;
    }
    // Where the model gives no values but that end, a unit of the field stands in for them, with a wide margin.
    let beyond = Interval::point(if low { range.low + 1.0 } else { range.high - 1.0 });
    let floor = FLOOR * if largest(given) > 0.0 { largest(given) } else { 1e-3 * largest(beyond) };
    let domain = Interval {
        low: if low { range.low } else { f64::NEG_INFINITY },
        high: if high { range.high } else { f64::INFINITY },
    };
    if floor.is_normal() {
        *law = law.clamped(domain).plus(floor);
    }
}

/// Keeps iterates and overshoots from laws that are valid over the field's `range`, but not far beyond it.
fn confine_laws(equation: &mut ScalarEquation, range: Interval, ranges: &Ranges) {
    if let Diffusion::Scalar(diffusion) = &mut equation.diffusion.value {
        confine(diffusion, range, ranges, 0.0);
    }
    equation.capacity.iter_mut().for_each(|capacity| confine(&mut capacity.value, range, ranges, 0.0));
    let (Source::Density(source) | Source::Total(source)) = &mut equation.source.value;
    [source, &mut equation.reaction.value].into_iter().for_each(|law| confine(law, range, ranges, f64::NEG_INFINITY));
}

/// Holds `u` in a law within a margin around its `range`, where the law has a value above `floor`.
fn confine(law: &mut Expr, range: Interval, ranges: &Ranges, floor: f64) {
    if !law.uses(Variable::U) || law.has_inputs() {
        return;
    }
    let widest =
        [range.width(), range.low.abs(), range.high.abs()].into_iter().find(|it| it.is_normal()).unwrap_or(1.0);
    let is_valid = |values: Interval| {
        let (range, roughness) = law.enclose(&ranges.with(Variable::U, values));
        range.low > floor && !roughness.may_be_undefined
    };
    let limit = |end: f64, outward: f64| {
        // A tenth of the room keeps the law near to what it is within the range.
        let margins = (0..MARGINS).map(|halvings| widest * 0.5_f64.powi(halvings)).chain([0.0]);
        let valid =
            margins.filter(|_| end.is_finite()).find(|margin| is_valid(Interval::between(end, end + outward * margin)));
        valid.filter(|&margin| margin < widest).map_or(outward * f64::INFINITY, |margin| end + 0.1 * outward * margin)
    };
    let domain = Interval { low: limit(range.low, -1.0), high: limit(range.high, 1.0) };
    if domain != Interval::WHOLE {
        *law = law.clamped(domain);
    }
}
