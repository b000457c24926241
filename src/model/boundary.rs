//! `[boundary.NAME]`: which outer faces, and what conditions apply there.

use super::definitions::{Definition, Definitions};
use super::item::{Item, Table};
use super::reader::Reader;
use super::roster::Roster;
use super::values::{Context, optional};
use super::vocabulary::{BOUNDARY, FIELD_LAW, LAWS, LOADS, SUPPORTS};
use super::{Boundary, FluidLaw, Selector, channel, emission, fields, fluid, law, support};
use crate::expr::Field;

pub fn read_all(
    reader: &mut Reader,
    definitions: &Definitions,
    roster: &Roster,
    channels: &Definitions,
) -> Vec<Boundary> {
    definitions
        .by_name
        .iter()
        .filter_map(|(name, definition)| read(reader, name, definition, roster, channels))
        .collect()
}

fn read(
    reader: &mut Reader,
    name: &str,
    definition: &Definition,
    roster: &Roster,
    channels: &Definitions,
) -> Option<Boundary> {
    let owner = &definition.item;
    let table = BOUNDARY.check(reader, owner)?;
    let selector = selector(reader, name, owner, &table);
    let subdomains = reach(reader, definition, &table, roster);
    let reached = subdomains.as_deref().unwrap_or_default();
    let check_reached = |reader: &mut Reader, item: &Item, field: Field| {
        if roster.all_lack(reached, field) {
            let cause = format!("none of the boundary's subdomains has `{}`", fields::key(reader, field));
            reader.report(item, format!("has no effect, because {cause}; add that, or remove this"));
        } else if roster.none_diffuses(reached, field) {
            reader.report(item, "has no effect on a field without `diffusion`; give it that, or remove this");
        }
    };
    let [has_law, has_support] = [(LAWS, Field::U), (SUPPORTS, Field::DISPLACEMENT)].map(|(keys, field)| {
        let first = keys.iter().find_map(|&key| table.get(key));
        first.inspect(|item| check_reached(reader, item, field)).is_some()
    });
    let fluid = table.get("fluid").map(|item| match reader.flow {
        Some(flow) => {
            check_reached(reader, item, flow.main());
            fluid::read_law(reader, item)
        }
        None => reader.reject(item, "has no effect, because no subdomain has `fluid`; add that, or remove this"),
    });
    // A faulty condition may have been meant as an opening.
    let is_opening = matches!(fluid, Some(Some(FluidLaw::Pressure(..)) | None));
    let named = fields::read_each(reader, &table, &FIELD_LAW, |reader, field, item, keys| {
        check_reached(reader, item, field);
        law::read(reader, keys, is_opening)
    });
    if !has_law && !has_support && named.is_empty() && fluid.is_none() {
        let keys = "`value`, `influx`, `convection`, `radiation`, `displacement`, `traction`, `force` or `pressure`";
        return reader.reject(owner, format!("sets no condition; give {keys}, or insulate with `influx = 0`"));
    }
    let law = has_law.then(|| (Field::U, law::read(reader, &table, is_opening)));
    let wall = table.get("channel").map(|item| channel::read_wall(reader, item, &table, channels));
    let emission = table.get("emissivity").map(|item| emission::read(reader, item, &table));
    let is_mirror = emission::read_mirror(reader, &table);
    let loads = Context::mechanical(reached.iter().all(|&it| roster.has(it, Field::U) != Some(false)));
    let support = has_support.then(|| support::read(reader, &table, loads));
    let edges = table.get("edges").filter(|edges| reader.flag(edges) == Some(true));
    edges.into_iter().for_each(|edges| check_edges(reader, edges, &table));
    if let Some(normal) = table.get("displacement").and_then(|it| it.as_table()?.get("normal"))
        && (edges.is_some() || table.contains_key("at"))
    {
        reader.report(normal, "needs faces, since a point or an edge has no normal; fix x, y or z instead");
    }
    Some(Boundary {
        is_on_edges: edges.is_some(),
        name: name.into(),
        place: owner.place(),
        subdomains: subdomains?,
        selector: selector?,
        laws: law.into_iter().chain(named).map(|(field, law)| Some((field, law?))).collect::<Option<_>>()?,
        support: optional(support)?,
        fluid: optional(fluid)?,
        wall: optional(wall)?,
        emission: optional(emission)?,
        is_mirror,
    })
}

fn check_edges(reader: &mut Reader, edges: &Item, table: &Table) {
    reader.implies_dimension(edges, 3, "`edges`");
    if !table.contains_key("where") {
        reader.report(edges, "needs a `where` that says which edges, such as \"x == 0 && z == 0\"");
    }
    if let Some(other) = LAWS.iter().chain(LOADS).chain(&["field", "fluid"]).find_map(|&key| table.get(key)) {
        reader.report(other, "needs faces, but `edges` takes only `displacement`; remove one of the two");
    }
}

fn reach(reader: &mut Reader, definition: &Definition, table: &Table, roster: &Roster) -> Option<Vec<usize>> {
    if let Some(item) = table.get("subdomain") {
        let objection = "is out of this file's reach; move the boundary to a file that defines or includes it";
        return roster.select(reader, item, |subdomain| roster.reaches(&definition.files, subdomain), objection);
    }
    let subdomains = roster.within(&definition.files);
    if subdomains.is_empty() && roster.count() > 0 {
        let cause = "claims nothing, because its file neither defines nor includes a subdomain";
        return reader.reject(&definition.item, format!("{cause}; move it to a file that does"));
    }
    Some(subdomains)
}

fn selector(reader: &mut Reader, name: &str, owner: &Item, table: &Table) -> Option<Selector> {
    let [on, condition, at] = ["on", "where", "at"].map(|key| table.get(key));
    if let Some(rest) = table.get("rest").filter(|rest| reader.flag(rest) == Some(true)) {
        [on, condition, at].into_iter().flatten().for_each(|other| reader.contradiction(other, rest));
        return Some(Selector::Rest);
    }
    if let Some(at) = at {
        [on, condition].into_iter().flatten().for_each(|other| reader.contradiction(other, at));
        if let Some(other) = LAWS.iter().chain(LOADS).chain(&["field", "fluid"]).find_map(|&key| table.get(key)) {
            reader
                .report(other, "needs faces, but `at` is one point and takes only `displacement`; use `on` or `where`");
        }
        return reader.point(at).map(Selector::At);
    }
    if on.is_none() && condition.is_none() {
        return Some(Selector::Faces { on: Some(owner.placed(vec![name.into()])), condition: None });
    }
    let on = on.and_then(|on| reader.names(on));
    Some(Selector::Faces { on, condition: condition.and_then(|it| reader.condition(it)) })
}
