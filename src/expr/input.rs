//! What an expression reads besides position, time and the unknown of its own equation: other fields, and probes.

use serde::{Deserialize, Serialize};

/// A quantity that is solved for, by its place in the model's list of fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Field(pub u16);

impl Field {
    pub const U: Self = Self(0);
    pub const DISPLACEMENT: Self = Self(1);
    /// The fields that the user names follow from this index on.
    pub const FIRST_NAMED: usize = 2;

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn is_scalar(self) -> bool {
        self != Self::DISPLACEMENT
    }

    /// The numbers that the field has at a point, in so many dimensions.
    pub fn components(self, dim: usize) -> usize {
        if self.is_scalar() { 1 } else { dim }
    }

    pub fn is_named(self) -> bool {
        self.index() >= Self::FIRST_NAMED
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    Value(Field),
    /// A field's value on side `a` or `b` of an interface, given as 0 or 1.
    Side(Field, u8),
    /// The component of a field's gradient along an axis.
    Gradient(Field, u8),
    Flux(Field, u8),
    Dissipation(Field),
    /// The pressure on a contact, which follows from the displacement.
    ContactPressure,
    /// A probe, by its place in the model's list of probes.
    Probe(usize),
    /// An alias, by its place in `Scope::aliases`.
    Alias(usize),
}

/// A function whose argument is the name of a field.
type Operator = fn(Field) -> Input;

pub(super) const OPERATORS: [(&str, Operator); 7] = [
    ("grad_x", |field| Input::Gradient(field, 0)),
    ("grad_y", |field| Input::Gradient(field, 1)),
    ("grad_z", |field| Input::Gradient(field, 2)),
    ("flux_x", |field| Input::Flux(field, 0)),
    ("flux_y", |field| Input::Flux(field, 1)),
    ("flux_z", |field| Input::Flux(field, 2)),
    ("dissipation", Input::Dissipation),
];

impl Input {
    pub const CONTACT_PRESSURE: &str = "contact_pressure";

    pub fn field(self) -> Option<Field> {
        match self {
            Self::Value(field) | Self::Side(field, _) => Some(field),
            Self::Gradient(field, _) | Self::Flux(field, _) | Self::Dissipation(field) => Some(field),
            Self::ContactPressure => Some(Field::DISPLACEMENT),
            Self::Probe(_) | Self::Alias(_) => None,
        }
    }

    /// A reader for expressions whose only inputs are probes, which have these values.
    pub fn reader_of_probes(values: &[f64]) -> impl InputReader {
        |input: Self| match input {
            Self::Probe(probe) => (values.get(probe).copied().unwrap_or(f64::NAN), 0.0),
            _ => (f64::NAN, 0.0),
        }
    }

    /// Whether the input is computed from a field's gradient.
    pub fn is_derived(self) -> bool {
        matches!(self, Self::Gradient(..) | Self::Flux(..) | Self::Dissipation(_) | Self::ContactPressure)
    }

    /// The name of the function that gives the input, if the input is derived.
    pub fn operator(self) -> Option<&'static str> {
        let field = self.field()?;
        OPERATORS.iter().find(|operator| operator.1(field) == self).map(|operator| operator.0)
    }
}

/// Gives the inputs at one point.
pub trait InputReader {
    /// The value, and its derivative along whatever direction the reader follows.
    fn read(&self, input: Input) -> (f64, f64);
}

impl<F: Fn(Input) -> (f64, f64)> InputReader for F {
    fn read(&self, input: Input) -> (f64, f64) {
        self(input)
    }
}
