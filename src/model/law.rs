//! A boundary's conditions for `u` or for a named field.

use super::item::{Item, Table, Value};
use super::reader::Reader;
use super::values::{Context, Range, optional};
use super::vocabulary::LAWS;
use super::{FluxLaw, Law, Placed};
use crate::expr::Expr;
use crate::mesh::point::rounded;

/// The keys that may stand beside a `value`, since a held face still radiates to the others.
const BESIDE_VALUE: [&str; 4] = ["value", "emissivity", "ambient", "radiation_ambient"];

/// `is_opening` says whether a fluid may enter here.
pub fn read(reader: &mut Reader, table: &Table, is_opening: bool) -> Option<Law> {
    let (emits, is_wall) = (table.contains_key("emissivity"), table.contains_key("channel"));
    if let Some(value) = table.get("value") {
        let mut others = LAWS
            .iter()
            .filter(|key| !BESIDE_VALUE[..if emits { 4 } else { 1 }].contains(key))
            .filter_map(|&key| table.get(key));
        if let Some(other) = others.find(|other| !other.excused && !matches!(other.value, Value::Flag(false))) {
            reader.contradiction(other, value);
        }
        return reader.placed_expr(value, Context::DIRICHLET).map(Law::Value);
    }
    let [influx, convection, radiation, ambient, radiation_ambient] =
        ["influx", "convection", "radiation", "ambient", "radiation_ambient"].map(|key| table.get(key));
    // The `convection` of a channel's wall is towards the coolant.
    let convection = convection.filter(|_| !is_wall);
    if let (Some(item), None, None, false) = (ambient, convection, radiation, emits || is_opening) {
        let cause = match is_wall {
            true => "has no effect on the wall of a channel, which sees the coolant; remove this",
            false => "has no effect without `convection` or `radiation`; add one, or remove this",
        };
        reader.report(item, cause);
    }
    if let (Some(item), None, false) = (radiation_ambient, radiation, emits) {
        reader.report(item, "has no effect without `radiation`; add that, or remove this");
    }
    radiation.into_iter().for_each(|item| require_absolute_zero(reader, item));
    let total_influx = table.get("total_influx");
    influx.zip(total_influx).into_iter().for_each(|(influx, total)| reader.contradiction(total, influx));
    let total_influx = total_influx.map(|item| reader.placed_expr(item, Context::TOTAL));
    let is_uniform = table.get("uniform").map_or(Some(false), |item| reader.flag(item));
    let influx = influx.map(|item| reader.placed_expr(item, Context::COEFFICIENT));
    let convection = convection.map(|item| exchange(reader, item, ambient));
    let radiation = radiation.map(|item| exchange(reader, item, radiation_ambient.or(ambient)));
    let inflow = ambient.filter(|_| is_opening).map(|item| self::ambient(reader, item));
    let law = FluxLaw {
        inflow: optional(inflow)?,
        influx: optional(influx)?,
        total_influx: optional(total_influx)?,
        is_uniform: is_uniform?,
        convection: optional(convection)?,
        radiation: optional(radiation)?,
    };
    Some(Law::Flux(law.into()))
}

/// Reads a convection or radiation coefficient, and its ambient value.
fn exchange(reader: &mut Reader, coefficient: &Item, ambient: Option<&Item>) -> Option<[Placed<Expr>; 2]> {
    let factor = reader.limited(coefficient, Context::COEFFICIENT, &Range::NOT_NEGATIVE);
    let subject = reader.scope.subject;
    let missing = format!("needs `ambient`, the value of {} in the surroundings", reader.scope.field_name(subject));
    let item = ambient.or_else(|| reader.reject(coefficient, missing))?;
    let ambient = self::ambient(reader, item)?;
    Some([factor?, ambient])
}

pub fn require_absolute_zero(reader: &mut Reader, item: &Item) {
    if reader.setting.absolute_zero.is_none() {
        reader.report(item, "needs `absolute_zero` at the top of the file: 0 for kelvins, or -273.15 for Celsius");
    }
}

pub fn ambient(reader: &mut Reader, item: &Item) -> Option<Placed<Expr>> {
    let (ambient, subject) = (reader.placed_expr(item, Context::COEFFICIENT)?, reader.scope.subject);
    if let (Some(value), Some(zero)) = (ambient.value.as_constant(), reader.setting.absolute_zero.flatten())
        && value < zero
        && !subject.is_named()
    {
        let cause = format!("{} is below `absolute_zero`, which is {}", rounded(value), rounded(zero));
        return reader.reject(item, format!("{cause}; give both on the scale of u"));
    }
    Some(ambient)
}
