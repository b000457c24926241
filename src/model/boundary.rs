//! `[boundary.NAME]`: which outer faces, and what holds there.

use super::definitions::{Definition, Definitions};
use super::item::{Item, Table};
use super::reader::Reader;
use super::roster::Roster;
use super::vocabulary::BOUNDARY;
use super::{Boundary, Law, Selector};

pub fn read_all(reader: &mut Reader, definitions: &Definitions, roster: &Roster) -> Vec<Boundary> {
    definitions.by_name.iter().filter_map(|(name, definition)| read(reader, name, definition, roster)).collect()
}

fn read(reader: &mut Reader, name: &str, definition: &Definition, roster: &Roster) -> Option<Boundary> {
    let owner = &definition.item;
    let table = BOUNDARY.check(reader, owner)?;
    let selector = selector(reader, name, owner, &table);
    let law = law(reader, owner, &table);
    let subdomains = match table.get("subdomain") {
        Some(item) => roster.select(reader, item, Some(&definition.files))?,
        None => roster.within(&definition.files),
    };
    if subdomains.is_empty() && !roster.is_empty() {
        let cause = "claims nothing, because its file neither defines nor includes a subdomain";
        return reader.reject(owner, format!("{cause}; move it to a file that does"));
    }
    Some(Boundary { name: name.into(), place: owner.place(), subdomains, selector, law: law? })
}

fn selector(reader: &mut Reader, name: &str, owner: &Item, table: &Table) -> Selector {
    let [on, condition] = ["on", "where"].map(|key| table.get(key));
    if let Some(rest) = table.get("rest").filter(|rest| reader.flag(rest) == Some(true)) {
        [on, condition].into_iter().flatten().for_each(|other| reader.contradiction(other, rest));
        return Selector::Rest;
    }
    if on.is_none() && condition.is_none() {
        return Selector::Faces { on: Some(owner.placed(vec![name.into()])), condition: None };
    }
    Selector::Faces { on: on.and_then(|on| reader.names(on)), condition: condition.and_then(|it| reader.condition(it)) }
}

fn law(reader: &mut Reader, owner: &Item, table: &Table) -> Option<Law> {
    let flux_items = ["influx", "convection", "ambient"].map(|key| table.get(key));
    if let Some(value) = table.get("value") {
        if let Some(other) = flux_items.into_iter().flatten().find(|other| !other.excused) {
            reader.contradiction(other, value);
        }
        return reader.coefficient(Some(value), owner).map(Law::Value);
    }
    match flux_items {
        [None, None, None] => {
            reader.report(
                owner,
                "sets no condition; give `value`, `influx` or `convection`, or insulate with `influx = 0`",
            );
        }
        [_, Some(convection), None] => reader.report(convection, "needs `ambient`, the value of u in the surroundings"),
        [_, None, Some(ambient)] => {
            reader.report(ambient, "has no effect without `convection`; add that, or remove this")
        }
        _ => {}
    }
    let [influx, convection, ambient] = flux_items.map(|item| reader.coefficient(item, owner));
    let convection = convection?;
    if convection.value.as_constant().is_some_and(|value| value < 0.0) {
        return reader.reject(&table["convection"], "cannot be negative; convection * (u - ambient) is what flows out");
    }
    Some(Law::Flux { influx: influx?, convection, ambient: ambient? })
}
