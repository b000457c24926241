//! Warnings about a solution that has converged, but is hardly what was meant.

use itertools::{Itertools, chain};

use super::Summary;
use crate::mesh::point::significant;
use crate::model::Model;

pub fn of_solution(model: &Model, summary: &Summary) -> Vec<String> {
    chain!(below_absolute_zero(model, summary), poles(model, summary), imbalance(model, summary)).collect()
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

fn poles(model: &Model, summary: &Summary) -> impl Iterator<Item = String> {
    model.subdomains.iter().filter_map(|subdomain| {
        let (heat, range) = subdomain.heat.as_ref().zip(summary.subdomains.get(&subdomain.name))?;
        let (_, place) = heat.expressions().find(|(expr, _)| expr.has_pole_between([range.min, range.max]))?;
        Some(format!(
            "{place}: the expression divides by zero at some u between {} and {}, which subdomain \"{}\" spans, so \
             this is hardly the solution that is meant; keep u in the law's range, as max(u, 0) would",
            significant(range.min, 4),
            significant(range.max, 4),
            subdomain.name
        ))
    })
}

fn imbalance(model: &Model, summary: &Summary) -> Option<String> {
    (summary.balance > f64::max(1e-3, 1e3 * model.solve.tolerance)).then_some(())?;
    let cause = match summary.created_by_flow {
        None => "round-off hides the differences in u; shift u so that its level is nearer to zero, or lessen the \
                 contrast between the parts"
            .to_owned(),
        Some(heat) => {
            let flows = model.subdomains.iter().positions(|it| it.heat.iter().any(|heat| heat.velocity.is_some()));
            format!(
                "the flow in {} {} a heat of {}; `capacity` times `velocity` must be free of divergence, follow the \
                 walls, and pass whole from part to part, and curved walls or a steep profile need a mesh that resolves them",
                model.list_subdomains(&flows.collect_vec()),
                if heat > 0.0 { "creates" } else { "loses" },
                significant(heat.abs(), 3)
            )
        }
    };
    Some(format!("flows and sources balance only to {}, since {cause}", significant(summary.balance, 2)))
}
