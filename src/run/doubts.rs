//! Warnings about a solution that has converged, but is hardly what was meant.

use itertools::{Itertools, chain};

use super::Summary;
use crate::mesh::point::significant;
use crate::model::{Field, Model, Subdomain};

pub fn of_solution(model: &Model, summary: &Summary) -> Vec<String> {
    let of_field = |field: Field| {
        let named = summary.fields.get(model.name_of(field));
        let range = move |part: &str| match named {
            Some(named) => named.subdomains.get(part).map(|range| [range.min, range.max]),
            None => summary.subdomains.get(part).map(|range| [range.min, range.max]),
        };
        let balance = named.map_or((summary.balance, summary.created_by_flow), |it| (it.balance, it.created_by_flow));
        chain!(poles(model, field, range), imbalance(model, field, balance))
    };
    chain!(
        below_absolute_zero(model, summary),
        model.scalar_fields().into_iter().filter(|&it| !model.is_flow(it)).flat_map(of_field)
    )
    .collect()
}

fn below_absolute_zero(model: &Model, summary: &Summary) -> Option<String> {
    let zero = model.absolute_zero?;
    let (name, range) = summary.subdomains.iter().find(|(_, range)| range.min < zero)?;
    Some(format!(
        "u falls to {} in subdomain \"{name}\", below `absolute_zero`; look for a sink that draws more than can flow in, \
         or a mesh too coarse for a sudden change",
        significant(range.min, 4)
    ))
}

/// Warns of expressions with a pole within the field's range. `range` gives the field's extremes in a subdomain.
fn poles(model: &Model, field: Field, range: impl Fn(&str) -> Option<[f64; 2]>) -> impl Iterator<Item = String> {
    model.subdomains.iter().filter_map(move |subdomain| {
        let (equation, range, name) = (subdomain.equations.get(&field)?, range(&subdomain.name)?, model.name_of(field));
        let (_, place) = equation.expressions().find(|(expr, _)| expr.has_pole_between(range))?;
        Some(format!(
            "{place}: the expression divides by zero at some {name} between {} and {}, which subdomain \"{}\" spans, so \
             this is hardly the solution that is meant; keep {name} in the law's range, as max({name}, 0) would",
            significant(range[0], 4),
            significant(range[1], 4),
            subdomain.name
        ))
    })
}

/// Warns if the field's `balance` is poor. `created` is the amount that its flow creates, if that is the cause.
fn imbalance(model: &Model, field: Field, (balance, created): (f64, Option<f64>)) -> Option<String> {
    (balance > f64::max(1e-3, 1e3 * model.solve.tolerance)).then_some(())?;
    let name = model.name_of(field);
    let (owner, amount) =
        if field.is_named() { (format!(" of {name}"), "an amount") } else { (String::new(), "a heat") };
    let cause = match created {
        None => format!(
            "round-off hides the differences in {name}; shift {name} so that its level is nearer to zero, or lessen the \
             contrast between the parts"
        ),
        Some(created) => {
            let flows = |part: &Subdomain| part.equations.get(&field).is_some_and(|it| it.velocity.is_some());
            format!(
                "the flow in {} {} {amount} of {}; `capacity` times `velocity` must be free of divergence, follow the \
                 walls, and pass whole from part to part, and curved walls or a steep profile need a mesh that resolves them",
                model.list_subdomains(&model.subdomains.iter().positions(flows).collect_vec()),
                if created > 0.0 { "creates" } else { "loses" },
                significant(created.abs(), 3)
            )
        }
    };
    Some(format!("flows and sources{owner} balance only to {}, since {cause}", significant(balance, 2)))
}
