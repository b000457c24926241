//! A boundary's part in the radiation between surfaces.

use super::item::{Item, Table};
use super::reader::Reader;
use super::values::{Context, Range, optional};
use super::{Placed, law};
use crate::expr::Expr;

/// The Stefan-Boltzmann constant in SI units.
pub const STEFAN_BOLTZMANN: f64 = 5.670_374_419e-8;

const EMISSIVITY: Range = Range { contains: |value| (0.0..=1.0).contains(&value), rule: "must be from 0 to 1" };

/// A grey and diffuse surface.
#[derive(Clone, Debug)]
pub struct Emission {
    pub emissivity: Placed<Expr>,
    /// The value of `u` in the black surroundings that escaping rays meet.
    pub ambient: Option<Placed<Expr>>,
}

/// Reads a boundary whose `emissivity` is this `item`.
pub fn read(reader: &mut Reader, item: &Item, table: &Table) -> Option<Emission> {
    law::require_absolute_zero(reader, item);
    table.get("radiation").into_iter().for_each(|other| reader.contradiction(other, item));
    let emissivity = reader.limited(item, Context::COEFFICIENT, &EMISSIVITY);
    let ambient = table.get("radiation_ambient").or(table.get("ambient")).map(|it| law::ambient(reader, it));
    Some(Emission { emissivity: emissivity?, ambient: optional(ambient)? })
}

/// Whether a boundary is a plane of symmetry, through which nothing may pass.
pub fn read_mirror(reader: &mut Reader, table: &Table) -> bool {
    let Some(mirror) = table.get("mirror").filter(|item| reader.flag(item) == Some(true)) else { return false };
    for other in ["emissivity", "radiation", "channel"].into_iter().filter_map(|key| table.get(key)) {
        reader.contradiction(other, mirror);
    }
    true
}
