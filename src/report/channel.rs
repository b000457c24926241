//! The scalars by which the picture can be coloured.

use itertools::Itertools;
use ndarray::Array2;

use crate::mesh::point;
use crate::model::Field;
use crate::store::{Array, Quantity, Stored};

/// A scalar to colour by.
pub struct Channel {
    pub name: String,
    pub array: Array,
    /// The array's column to show, or None for the length of a vector.
    component: Option<usize>,
}

impl Channel {
    /// The channels of a result, with the main one first. Of stress in time there is only von Mises's equivalent, to
    /// leave room for the mesh.
    pub fn all(stored: &Stored, named: &[String], dim: usize, is_transient: bool) -> Vec<Self> {
        let stresses = ["stress_xx", "stress_yy", "stress_zz", "stress_xy", "stress_yz", "stress_xz"];
        let channels = |array: Array| {
            let channel = |name: &str, component| Self { name: name.into(), array: array.clone(), component };
            let components =
                |names: &[&str]| names.iter().zip(0..).map(|(name, it)| channel(name, Some(it))).collect_vec();
            match array.quantity {
                Quantity::Value | Quantity::VonMises => vec![channel(&array.name, Some(0))],
                Quantity::Flux => vec![channel(&array.name, None)],
                Quantity::Displacement => [channel(&array.name, None)]
                    .into_iter()
                    .chain(components(&["disp_x", "disp_y", "disp_z"][..dim]))
                    .collect(),
                Quantity::Velocity => [channel(&array.name, None)]
                    .into_iter()
                    .chain(components(&["vel_x", "vel_y", "vel_z"][..dim]))
                    .collect(),
                Quantity::Stress => components(&stresses[..if is_transient { 0 } else { 2 * dim }]),
            }
        };
        let of_named =
            (Field::FIRST_NAMED as u16..).zip(named).flat_map(|(index, name)| Array::of_field(Field(index), name));
        let of_flow = Array::of_flow([Field::U; 2], |name| named.iter().any(|it| it == name));
        let mut solid = Array::of_field(Field::DISPLACEMENT, "");
        solid.rotate_right(1);
        let all = Array::of_field(Field::U, "").into_iter().chain(of_named).chain(of_flow).chain(solid);
        all.filter(|array| stored.has(array)).flat_map(channels).collect()
    }

    /// The channel's name on the page, where bars mark the length of a vector.
    pub fn label(&self) -> String {
        if self.component.is_some() { self.name.clone() } else { format!("|{}|", self.name) }
    }

    pub fn is_named_flux(&self) -> bool {
        self.array.field.is_named() && self.array.quantity == Quantity::Flux
    }

    /// Whether it is a field in its own right, and no component or flux of another.
    pub fn is_primary(&self) -> bool {
        match self.array.quantity {
            Quantity::Value | Quantity::VonMises => true,
            Quantity::Velocity => self.component.is_none(),
            _ => false,
        }
    }

    /// The channel's value in each row of its array's `table`.
    pub fn values(&self, table: &Array2<f64>) -> Vec<f64> {
        match self.component {
            Some(column) => table.column(column).to_vec(),
            None => table.rows().into_iter().map(|row| point::norm([row[0], row[1], row[2]])).collect(),
        }
    }
}

/// The lowest and the highest of the finite values.
pub fn extremes(values: &[f64]) -> [f64; 2] {
    values.iter().copied().filter(|value| value.is_finite()).minmax().into_option().map_or([f64::NAN; 2], Into::into)
}
