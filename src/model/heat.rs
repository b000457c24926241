//! A subdomain's equation for `u`.

use super::layers::Layers;
use super::reader::Reader;
use super::values::{Context, Range, optional};
use super::vocabulary::SOURCES;
use super::{Heat, Placed, Source, diffusion};
use crate::expr::Expr;

const MAX_SUBSTEPS: usize = 100_000;

pub fn read(reader: &mut Reader, layers: &Layers, is_elastic: bool) -> Option<Heat> {
    let diffusion = match layers.get(reader, "diffusion") {
        Some(item) => diffusion::read(reader, &item).map(|diffusion| item.placed(diffusion)),
        None if is_elastic => {
            layers.missing(reader, "has no `diffusion`; give it, or `diffusion = false` if the part is purely elastic")
        }
        None => layers.missing(reader, "has no `diffusion`; give it here, in its material or under [defaults]"),
    };
    let source = source(reader, layers);
    let reaction = layers.get(reader, "reaction");
    let reaction = reader.expr_or(reaction.as_ref(), Context::COEFFICIENT, 0.0, layers.owner);
    let velocity = layers.get(reader, "velocity").map(|item| reader.vector(&item, Context::COEFFICIENT));
    let capacity = capacity(reader, layers, velocity.is_some());
    let initial = if reader.setting.is_transient {
        layers.require(reader, "initial", "which [time] needs")
    } else {
        layers.get(reader, "initial")
    };
    let [initial, exact] =
        [initial, layers.get(reader, "exact")].map(|item| reader.placed_expr(&item?, Context::GIVEN));
    let substeps = substeps(reader, layers).unwrap_or(1);
    Some(Heat {
        diffusion: diffusion?,
        source: source?,
        reaction: reaction?,
        velocity: optional(velocity)?,
        capacity,
        initial,
        exact,
        substeps,
    })
}

fn source(reader: &mut Reader, layers: &Layers) -> Option<Placed<Source>> {
    match layers.one_of(reader, SOURCES) {
        Some(("total_source", item)) => Some(item.placed(Source::Total(reader.expr(&item, Context::TOTAL)?))),
        density => {
            let item = density.as_ref().map(|found| &found.1);
            let Placed { value, place } = reader.expr_or(item, Context::COEFFICIENT, 0.0, layers.owner)?;
            Some(Placed { value: Source::Density(value), place })
        }
    }
}

/// Only where the equation has a use for it.
fn capacity(reader: &mut Reader, layers: &Layers, moves: bool) -> Option<Placed<Expr>> {
    let (item, range) = if reader.setting.is_transient {
        (layers.require(reader, "capacity", "which [time] needs"), Range::POSITIVE)
    } else if moves {
        (layers.require(reader, "capacity", "which `velocity` needs"), Range::NOT_NEGATIVE)
    } else {
        (layers.get(reader, "capacity"), Range::NOT_NEGATIVE)
    };
    reader.limited(&item?, Context::COEFFICIENT, &range).filter(|_| reader.setting.is_transient || moves)
}

pub fn substeps(reader: &mut Reader, layers: &Layers) -> Option<usize> {
    let item = layers.get(reader, "substeps")?;
    let substeps = reader.count(&item, 1, MAX_SUBSTEPS)?;
    if substeps > 1 && !reader.setting.is_transient {
        layers.forbid(reader, "substeps", "has no effect in a steady model; add [time], or remove this");
        return None;
    }
    Some(substeps)
}
