//! A boundary's conditions for `u` or for a named field.

use super::item::{Item, Table, Value};
use super::reader::Reader;
use super::values::{Context, Range, optional};
use super::vocabulary::LAWS;
use super::{FluxLaw, Law, Placed};
use crate::expr::Expr;
use crate::mesh::point::rounded;

pub fn read(reader: &mut Reader, table: &Table) -> Option<Law> {
    if let Some(value) = table.get("value") {
        let mut others = LAWS.iter().filter(|&&key| key != "value").filter_map(|&key| table.get(key));
        if let Some(other) = others.find(|other| !other.excused && !matches!(other.value, Value::Flag(false))) {
            reader.contradiction(other, value);
        }
        return reader.placed_expr(value, Context::DIRICHLET).map(Law::Value);
    }
    let [influx, convection, radiation, ambient, radiation_ambient] =
        ["influx", "convection", "radiation", "ambient", "radiation_ambient"].map(|key| table.get(key));
    if let (Some(item), None, None) = (ambient, convection, radiation) {
        reader.report(item, "has no effect without `convection` or `radiation`; add one, or remove this");
    }
    if let (Some(item), None) = (radiation_ambient, radiation) {
        reader.report(item, "has no effect without `radiation`; add that, or remove this");
    }
    if let (Some(item), None) = (radiation, reader.setting.absolute_zero) {
        reader.report(item, "needs `absolute_zero` at the top of the file: 0 for kelvins, or -273.15 for Celsius");
    }
    let total_influx = table.get("total_influx");
    influx.zip(total_influx).into_iter().for_each(|(influx, total)| reader.contradiction(total, influx));
    let total_influx = total_influx.map(|item| reader.placed_expr(item, Context::TOTAL));
    let is_uniform = table.get("uniform").map_or(Some(false), |item| reader.flag(item));
    let influx = influx.map(|item| reader.placed_expr(item, Context::COEFFICIENT));
    let convection = convection.map(|item| exchange(reader, item, ambient));
    let radiation = radiation.map(|item| exchange(reader, item, radiation_ambient.or(ambient)));
    let law = FluxLaw {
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
    let ambient = reader.placed_expr(item, Context::COEFFICIENT)?;
    if let (Some(value), Some(zero)) = (ambient.value.as_constant(), reader.setting.absolute_zero.flatten())
        && value < zero
        && !subject.is_named()
    {
        let cause = format!("{} is below `absolute_zero`, which is {}", rounded(value), rounded(zero));
        return reader.reject(item, format!("{cause}; give both on the scale of u"));
    }
    Some([factor?, ambient])
}
