//! `fluid`: the incompressible Navier-Stokes equations in a part, and their conditions on boundaries.
//!
//! Each component of the velocity, and the pressure, is a scalar field of the model. Expressions, probes, watches,
//! checkpoints and estimates therefore treat them as they do named fields.

use itertools::Itertools;

use super::item::{Item, Table};
use super::keys::one_of;
use super::layers::Layers;
use super::reader::Reader;
use super::start::{self, Start};
use super::values::{Context, Range, optional};
use super::vocabulary::{FLUID_LAW, FLUID_LAWS};
use super::{Diffusion, Model, Placed, ScalarEquation, Source, fields};
use crate::expr::{Expr, Field, Input};
use crate::fault::Place;

const NAMES: [&str; 4] = ["vel_x", "vel_y", "vel_z", "pressure"];

/// The fields of the flow, which follow the named ones. In 2D, the velocity along z stays zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlowFields {
    pub velocity: [Field; 3],
    pub pressure: Field,
}

/// A part's viscosity is the `diffusion` of its velocity's components, and its body force is their `source`.
#[derive(Clone, Debug)]
pub struct Fluid {
    pub fields: FlowFields,
    pub density: f64,
}

#[derive(Clone, Debug)]
pub enum FluidLaw {
    Velocity(Placed<Vec<Expr>>),
    /// An inlet with the developed profile of its cross-section.
    VolumeFlow(Placed<Expr>),
    /// An opening, where `viscosity dv/dn - pressure n = -p n`.
    Pressure(Placed<Expr>, Inflow),
    Slip,
}

/// What an opening's pressure means for the fluid that enters there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inflow {
    /// It is the static pressure, as in a duct that goes on.
    Developed,
    /// It is the total pressure, as of surroundings at rest.
    FromRest,
}

impl FlowFields {
    /// The field that stands for the whole flow. It has the conditions on all components, the ghosts and the estimates.
    pub fn main(self) -> Field {
        self.velocity[0]
    }

    pub fn all(self) -> [Field; 4] {
        let [x, y, z] = self.velocity;
        [x, y, z, self.pressure]
    }
}

impl FluidLaw {
    pub fn expressions(&self) -> Vec<(&Expr, &Place)> {
        match self {
            Self::Velocity(velocity) => velocity.value.iter().map(|component| (component, &velocity.place)).collect(),
            Self::VolumeFlow(it) | Self::Pressure(it, _) => vec![(&it.value, &it.place)],
            Self::Slip => Vec::new(),
        }
    }

    pub fn gives_velocity(&self) -> bool {
        matches!(self, Self::Velocity(_) | Self::VolumeFlow(_))
    }

    pub fn is_wall_at_rest(&self) -> bool {
        matches!(self, Self::Velocity(velocity) if velocity.value.iter().all(|it| it.as_constant() == Some(0.0)))
    }
}

impl Model {
    /// Whether the field is a component of the velocity, or the pressure.
    pub fn is_flow(&self, field: Field) -> bool {
        self.flow.is_some_and(|flow| field >= flow.main())
    }

    pub fn is_main_flow(&self, field: Field) -> bool {
        self.flow.is_some_and(|flow| field == flow.main())
    }

    /// The field whose conditions and estimates serve this one: itself, unless it belongs to the flow.
    pub fn representative(&self, field: Field) -> Field {
        self.flow.filter(|_| self.is_flow(field)).map_or(field, FlowFields::main)
    }
}

/// Adds the fields of the flow to the reader's scope. A name that the user has taken stays the user's.
pub fn define(reader: &mut Reader) {
    let [x, y, z, pressure] = NAMES.map(|name| {
        let field = Field((Field::FIRST_NAMED + reader.scope.fields.len()) as u16);
        let name = if reader.scope.fields.contains_key(name) { format!("fluid.{name}") } else { name.into() };
        reader.scope.fields.insert(name, field);
        field
    });
    reader.flow = Some(FlowFields { velocity: [x, y, z], pressure });
}

/// Reads a part's fluid, with the equations of its fields, from the `layers` of its `fluid` tables.
pub fn read(reader: &mut Reader, layers: &Layers) -> Option<(Fluid, Vec<(Field, ScalarEquation)>)> {
    let (fields, owner, context) = (reader.flow?, layers.owner, Context::mechanical(false));
    let [density, viscosity] =
        ["density", "viscosity"].map(|key| layers.require(reader, key, "which its `fluid` needs unless that is false"));
    let density = density.and_then(|item| reader.positive(&item));
    // No field is the subject here, so the expressions read all of them as inputs.
    let (viscosity, force, initial) = fields::within(reader, Field::DISPLACEMENT, |reader| {
        (
            viscosity.and_then(|item| reader.limited(&item, Context::VISCOSITY, &Range::POSITIVE)),
            layers.get(reader, "body_force").map(|item| reader.vector(&item, context)),
            layers.get(reader, "initial").map(|item| start::read_velocity(reader, &item)),
        )
    });
    let (density, viscosity, force, initial) = (density?, viscosity?, optional(force)?, optional(initial)?);
    let starts_steady = reader.setting.is_transient && matches!(initial, Some(Start::Steady));
    let initial = initial.and_then(Start::given);
    let component = |vector: &Option<Placed<Vec<Expr>>>, axis: usize| {
        let given =
            vector.as_ref().and_then(|it| Some(Placed { value: it.value.get(axis)?.clone(), place: it.place.clone() }));
        given.unwrap_or_else(|| owner.placed(Expr::constant(0.0)))
    };
    let equation = |axis: usize| {
        let (Placed { value, place }, is_stored) = (component(&force, axis), reader.setting.is_transient && axis < 3);
        ScalarEquation {
            diffusion: Placed { value: Diffusion::Scalar(viscosity.value.clone()), place: viscosity.place.clone() },
            element: None,
            source: Placed { value: Source::Density(value), place },
            reaction: owner.placed(Expr::constant(0.0)),
            velocity: None,
            capacity: is_stored.then(|| owner.placed(Expr::constant(density))),
            latent: None,
            initial: Some(component(&initial, axis)),
            starts_steady,
            exact: None,
            substeps: 1,
        }
    };
    Some((Fluid { fields, density }, fields.all().into_iter().zip((0..4).map(equation)).collect()))
}

/// The `velocity` of an equation that the fluid carries.
pub fn carrying_velocity(fields: FlowFields, owner: &Item) -> Placed<Vec<Expr>> {
    owner.placed(fields.velocity.map(|field| Expr::of_input(Input::Value(field))).into())
}

/// Reads the `fluid` of a boundary.
pub fn read_law(reader: &mut Reader, item: &Item) -> Option<FluidLaw> {
    let table: Table = FLUID_LAW.check(reader, item)?;
    let Some((key, item)) = one_of(reader, &table, FLUID_LAWS) else {
        let keys = FLUID_LAWS.iter().map(|key| format!("`{key}`")).join(", ");
        return reader.reject(item, format!("sets no condition; give one of {keys}"));
    };
    fields::within(reader, Field::DISPLACEMENT, |reader| match key {
        "velocity" => reader.vector(item, Context::CONTROLLED).map(FluidLaw::Velocity),
        "volume_flow" => reader.placed_expr(item, Context::TOTAL).map(FluidLaw::VolumeFlow),
        "pressure" => Some(FluidLaw::Pressure(reader.placed_expr(item, Context::CONTROLLED)?, Inflow::Developed)),
        "total_pressure" => Some(FluidLaw::Pressure(reader.placed_expr(item, Context::CONTROLLED)?, Inflow::FromRest)),
        _ if reader.flag(item)? => Some(FluidLaw::Slip),
        _ => Some(FluidLaw::Velocity(item.placed(vec![Expr::constant(0.0); 3]))),
    })
}
