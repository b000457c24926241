//! A subdomain's equation for `u` or for a named field.

use super::item::{Item, Value};
use super::layers::Layers;
use super::reader::Reader;
use super::start::{self, Start};
use super::values::{Context, Range, optional};
use super::vocabulary::{HEAT, SOURCES};
use super::{Diffusion, Latent, Placed, ScalarEquation, Source, diffusion, element, fluid};
use crate::expr::{Expr, Interval};

const MAX_SUBSTEPS: usize = 100_000;

pub fn read(reader: &mut Reader, layers: &Layers, is_elastic: bool, is_fluid: bool) -> Option<ScalarEquation> {
    let diffusion =
        match layers.get(reader, "diffusion") {
            Some(item) => diffusion::read(reader, &item).map(|diffusion| item.placed(diffusion)),
            None if is_fluid => layers
                .missing(reader, "has no `diffusion`; give it, or `diffusion = false` if the fluid carries no heat"),
            None if is_elastic => layers
                .missing(reader, "has no `diffusion`; give it, or `diffusion = false` if the part is purely elastic"),
            None => layers.missing(reader, "has no `diffusion`; give it here, in its material or under [defaults]"),
        };
    let (equation, substeps) =
        (with_diffusion(reader, layers, diffusion, is_fluid), substeps(reader, layers).unwrap_or(1));
    Some(ScalarEquation { substeps, ..equation? })
}

/// The equation `u = given`, which holds at each point alone.
pub fn given(reader: &mut Reader, layers: &Layers, item: &Item) -> Option<ScalarEquation> {
    for key in HEAT.iter().chain(SOURCES) {
        layers.forbid(reader, key, "has no effect where u is `given`; remove one of the two");
    }
    let given = start::read_values(reader, item, false)?;
    Some(ScalarEquation {
        diffusion: item.placed(Diffusion::Scalar(Expr::constant(0.0))),
        element: None,
        source: item.placed(Source::Density(given.value.clone())),
        reaction: item.placed(Expr::constant(1.0)),
        velocity: None,
        latent: None,
        capacity: None,
        initial: Some(given),
        starts_steady: false,
        exact: None,
        substeps: 1,
    })
}

/// Reads the equation of a named field from the `layers` of the field's own tables.
pub fn read_named(reader: &mut Reader, layers: &Layers, is_fluid: bool) -> Option<ScalarEquation> {
    let carrier = layers.get(reader, "capacity").filter(|_| is_fluid);
    let diffusion = match layers.get(reader, "diffusion").filter(|item| !matches!(item.value, Value::Flag(false))) {
        Some(item) => diffusion::read(reader, &item).map(|diffusion| item.placed(diffusion)),
        None => match layers.get(reader, "velocity") {
            Some(item) => reader.reject(&item, "needs the field's `diffusion`; give that, however small it is"),
            None if let Some(item) = &carrier => reader.reject(
                item,
                "lets the `fluid` carry the field, which then needs `diffusion`; give that, however small it is",
            ),
            None => Some(layers.owner.placed(Diffusion::Scalar(Expr::constant(0.0)))),
        },
    };
    let (equation, element) =
        (with_diffusion(reader, layers, diffusion, carrier.is_some()), element::read(reader, layers));
    Some(ScalarEquation { element, ..equation? })
}

fn with_diffusion(
    reader: &mut Reader,
    layers: &Layers,
    diffusion: Option<Placed<Diffusion>>,
    is_carried: bool,
) -> Option<ScalarEquation> {
    let source = source(reader, layers);
    let reaction = layers.get(reader, "reaction");
    let reaction = reader.expr_or(reaction.as_ref(), Context::COEFFICIENT, 0.0, layers.owner);
    let (velocity, mover) = match reader.flow.filter(|_| is_carried) {
        Some(flow) => {
            layers.forbid(
                reader,
                "velocity",
                "cannot stand beside `fluid`, whose velocity is solved for; remove one of the two",
            );
            (Some(Some(fluid::carrying_velocity(flow, layers.owner))), "`fluid`")
        }
        None => (layers.get(reader, "velocity").map(|item| reader.vector(&item, Context::COEFFICIENT)), "`velocity`"),
    };
    let may_be_static = reader.scope.subject.is_named() && layers.get(reader, "capacity").is_none();
    let is_stored = reader.setting.is_transient && !may_be_static;
    let capacity = capacity(reader, layers, is_stored, velocity.is_some().then_some(mover));
    let initial = match is_stored {
        true => require(reader, layers, "initial", "[time]"),
        false => layers.get(reader, "initial"),
    };
    let initial = initial.and_then(|item| start::read(reader, &item));
    let exact = layers.get(reader, "exact").and_then(|item| reader.placed_expr(&item, Context::GIVEN));
    Some(ScalarEquation {
        diffusion: diffusion?,
        element: None,
        source: source?,
        reaction: reaction?,
        velocity: optional(velocity)?,
        latent: latent(reader, layers).filter(|_| capacity.is_some()),
        capacity,
        starts_steady: is_stored && matches!(initial, Some(Start::Steady)),
        initial: initial.and_then(Start::given),
        exact,
        substeps: 1,
    })
}

fn require(reader: &mut Reader, layers: &Layers, key: &'static str, user: &str) -> Option<Item> {
    let subject = reader.scope.subject;
    let owner =
        if subject.is_named() { format!(" for field {}", reader.scope.field_name(subject)) } else { String::new() };
    layers.require(reader, key, &format!("which {user} needs{owner}"))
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

/// Reads `capacity`, and keeps it only if the equation has storage, or a velocity from the key `mover`.
fn capacity(reader: &mut Reader, layers: &Layers, is_stored: bool, mover: Option<&str>) -> Option<Placed<Expr>> {
    let (item, range) = if is_stored {
        (require(reader, layers, "capacity", "[time]"), Range::POSITIVE)
    } else if let Some(mover) = mover {
        (require(reader, layers, "capacity", mover), Range::NOT_NEGATIVE)
    } else {
        (layers.get(reader, "capacity"), Range::NOT_NEGATIVE)
    };
    reader.limited(&item?, Context::COEFFICIENT, &range).filter(|_| is_stored || mover.is_some())
}

fn latent(reader: &mut Reader, layers: &Layers) -> Option<Latent> {
    let keys = layers.nested(reader, "latent")?;
    let [heat, from] = ["heat", "from"].map(|key| keys.require(reader, key, "which a latent heat needs"));
    let (heat, from) = (reader.number_in(&heat?, &Range::NOT_NEGATIVE), reader.number(&from?)?);
    let Some(item) = keys.get(reader, "to") else { return Some(Latent { heat: heat?, range: Interval::point(from) }) };
    match reader.number(&item)? {
        to if to < from => reader.reject(&item, "is below `from`; give the lower value first"),
        to => Some(Latent { heat: heat?, range: Interval::between(from, to) }),
    }
}

pub fn substeps(reader: &mut Reader, layers: &Layers) -> Option<usize> {
    let item = layers.get(reader, "substeps")?;
    let substeps = reader.count(&item, 1, MAX_SUBSTEPS)?;
    if substeps > 1 && !reader.setting.is_transient {
        if reader.setting.frozen_at.is_none() {
            layers.forbid(reader, "substeps", "has no effect in a steady model; add [time], or remove this");
        }
        return None;
    }
    Some(substeps)
}
