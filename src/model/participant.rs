//! `solver.precice`: the names under which a preCICE participant knows itself, its mesh and its data.

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::{Itertools, izip};
use serde::Serialize;

use super::item::{Item, Table};
use super::layers::Layers;
use super::reader::Reader;
use super::values::optional;
use super::vocabulary::{EXCHANGED, PRECICE};
use crate::expr::Field;

const FLUXES: [&str; 3] = ["influx", "outflux", "force"];

/// The participant's name for each kind of datum.
type Names = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Participant {
    pub participant: String,
    pub mesh: String,
    /// The mesh of the values, if they are not on `mesh` with the other data.
    pub value_mesh: Option<String>,
    /// The names of the data, by the name of their field.
    pub reads: BTreeMap<String, Names>,
    pub writes: BTreeMap<String, Names>,
    /// The configuration file that the participant opens.
    pub config: PathBuf,
    /// The network interface of the sockets.
    pub network: String,
    /// The interpreter that has `pyprecice` and our package.
    #[serde(skip)]
    pub python: String,
}

fn text(reader: &mut Reader, item: &Item) -> Option<String> {
    let text = item.as_text().filter(|text| !text.is_empty() && !text.contains(char::is_control));
    text.or_else(|| reader.expected(item, "a name in quotes")).map(str::to_owned)
}

fn has_flux(names: &Names) -> bool {
    FLUXES.iter().any(|&key| names.contains_key(key))
}

fn names(reader: &mut Reader, item: &Item, field: Field, is_read: bool) -> Option<Names> {
    let table = EXCHANGED.check(reader, item)?;
    let has = |key: &&str| table.contains_key(*key);
    let (others, fluxes) =
        (["value", "ambient"].into_iter().filter(has).count(), FLUXES.into_iter().filter(has).count());
    if has(&"ambient") != has(&"conductance") {
        return reader.reject(item, "needs both `ambient` and `conductance`, or neither");
    }
    if has(&"force") && field.is_scalar() {
        return reader.reject(item, "has a `force`, which belongs to `fields = [\"displacement\"]`");
    }
    if others + fluxes == 0 || fluxes > 1 || is_read && others + fluxes > 1 {
        let force = if field.is_scalar() { "" } else { "`force`, " };
        let form = format!("one of `value`, {force}`influx`, `outflux`, or `ambient` with `conductance`");
        return reader.expected(item, format!("{form}, such as {{ value = \"Temperature\" }}"));
    }
    let names = table.iter().map(|(key, item)| Some((key.clone(), text(reader, item)?))).collect_vec();
    names.into_iter().collect()
}

/// Reads `reads` or `writes`. With several `fields`, that has a table for each.
fn names_by_field(
    reader: &mut Reader,
    item: &Item,
    fields: &[Field],
    is_read: bool,
) -> Option<BTreeMap<String, Names>> {
    let all = fields.iter().map(|&field| reader.scope.field_name(field).to_owned()).collect_vec();
    let has_all = |table: &&Table| table.len() == all.len() && all.iter().all(|name| table.contains_key(name));
    let items = match item.as_table().filter(has_all).filter(|table| table.values().all(|it| it.as_table().is_some())) {
        Some(table) => all.iter().map(|name| &table[name]).collect(),
        None if fields.len() == 1 => vec![item],
        None => {
            let form = all.iter().map(|name| format!("{name} = {{ … }}")).join(", ");
            return reader.expected(item, format!("a table for each of the solver's `fields`, as in {{ {form} }}"));
        }
    };
    let each = izip!(all, items, fields).map(|(name, item, &field)| Some((name, names(reader, item, field, is_read)?)));
    each.collect_vec().into_iter().collect()
}

/// Reads `item`, which is the `precice` of the solver with these `keys`. `command` is the solver's command.
pub fn read(reader: &mut Reader, keys: &Layers, [item, command]: [&Item; 2], fields: &[Field]) -> Option<Participant> {
    let table = PRECICE.check(reader, item)?;
    let required = |reader: &mut Reader, key: &str, meaning: &str| {
        table.get(key).or_else(|| reader.reject(item, format!("has no `{key}`; give {meaning}")))
    };
    let [participant, mesh] = [("participant", "itself"), ("mesh", "its mesh")].map(|(key, whom)| {
        required(reader, key, &format!("the name that the program calls {whom}")).and_then(|item| text(reader, item))
    });
    let [reads, writes] = ["reads", "writes"].map(|key| {
        let item = required(reader, key, &format!("the data that the program {key}"))?;
        names_by_field(reader, item, fields, key == "reads")
    });
    let [network, python] = [("network", "lo"), ("python", "python3")]
        .map(|(key, usual)| table.get(key).map_or(Some(usual.into()), |item| text(reader, item)));
    let config = table.get("config").cloned().or_else(|| keys.get(reader, "config")).map(|item| reader.path(&item));
    let value_mesh = optional(table.get("value_mesh").map(|item| text(reader, item)));
    let (reads, writes, value_mesh) = (reads?, writes?, value_mesh?);
    if value_mesh.is_some() && !reads.values().chain(writes.values()).any(|names| names.contains_key("value")) {
        return reader.reject(item, "has a `value_mesh`, but neither `reads` nor `writes` has a `value`");
    }
    // The flux would follow from the conductance times a value that is only interpolated, and heat would be lost.
    let infers_flux = |(reads, writes): (&Names, &Names)| {
        reads.contains_key("ambient") && writes.contains_key("value") && !has_flux(writes)
    };
    if value_mesh.is_some() && izip!(reads.values(), writes.values()).any(infers_flux) {
        return reader
            .reject(item, "reads Robin data and has a `value_mesh`, so it must write its `influx` or `outflux` too");
    }
    let answers = izip!(reads.values(), writes.values()).all(|(reads, writes)| {
        writes.contains_key("ambient")
            || writes.contains_key("value") && !reads.contains_key("value")
            || has_flux(writes) && !has_flux(reads)
    });
    if !answers {
        let fix = "a program that reads a value must write a flux, and one that reads a flux must write a value";
        return reader.reject(item, format!("`writes` only the kind of data that it `reads`; {fix}"));
    }
    if let Some(twice) = reads.values().chain(writes.values()).flat_map(Names::values).duplicates().next() {
        return reader.reject(item, format!("names \"{twice}\" twice; preCICE needs a name for each datum"));
    }
    Some(Participant {
        participant: participant?,
        mesh: mesh?,
        value_mesh,
        reads,
        writes,
        config: optional(config)?.unwrap_or_else(|| command.origin.folder.join("precice-config.xml")),
        network: network?,
        python: python?,
    })
}
