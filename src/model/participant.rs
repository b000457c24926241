//! `solver.precice`: the names under which a preCICE participant knows itself, its mesh and its data.

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;

use super::item::Item;
use super::layers::Layers;
use super::reader::Reader;
use super::values::optional;
use super::vocabulary::{EXCHANGED, PRECICE};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Participant {
    pub participant: String,
    pub mesh: String,
    /// The participant's name for each kind of datum.
    pub reads: BTreeMap<String, String>,
    pub writes: BTreeMap<String, String>,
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

fn data(reader: &mut Reader, item: &Item, is_read: bool) -> Option<BTreeMap<String, String>> {
    let table = EXCHANGED.check(reader, item)?;
    let has = |key: &str| table.contains_key(key);
    let kinds = ["value", "influx", "outflux", "ambient"].into_iter().filter(|key| has(key)).count();
    if has("ambient") != has("conductance") {
        return reader.reject(item, "needs both `ambient` and `conductance`, or neither");
    }
    if kinds == 0 || kinds > 1 && (is_read || has("influx") && has("outflux")) {
        let form = "one of `value`, `influx`, `outflux`, or `ambient` with `conductance`";
        return reader.expected(item, format!("{form}, such as {{ value = \"Temperature\" }}"));
    }
    let names = table.iter().map(|(key, item)| Some((key.clone(), text(reader, item)?))).collect_vec();
    names.into_iter().collect()
}

/// Reads `item`, which is the `precice` of the solver with these `keys`. `command` is the solver's command.
pub fn read(reader: &mut Reader, keys: &Layers, item: &Item, command: &Item) -> Option<Participant> {
    let table = PRECICE.check(reader, item)?;
    let required = |reader: &mut Reader, key: &str, meaning: &str| {
        table.get(key).or_else(|| reader.reject(item, format!("has no `{key}`; give {meaning}")))
    };
    let [participant, mesh] = [("participant", "itself"), ("mesh", "its mesh")].map(|(key, whom)| {
        required(reader, key, &format!("the name that the program calls {whom}")).and_then(|item| text(reader, item))
    });
    let [reads, writes] = ["reads", "writes"].map(|key| {
        let item = required(reader, key, &format!("the data that the program {key}"))?;
        data(reader, item, key == "reads")
    });
    let [network, python] = [("network", "lo"), ("python", "python3")]
        .map(|(key, usual)| table.get(key).map_or(Some(usual.into()), |item| text(reader, item)));
    let config = table.get("config").cloned().or_else(|| keys.get(reader, "config")).map(|item| reader.path(&item));
    let (reads, writes) = (reads?, writes?);
    let has_flux = |data: &BTreeMap<String, String>| data.contains_key("influx") || data.contains_key("outflux");
    let answers = writes.contains_key("ambient")
        || writes.contains_key("value") && !reads.contains_key("value")
        || has_flux(&writes) && !has_flux(&reads);
    if !answers {
        let fix = "a program that reads a value must write a flux, and one that reads a flux must write a value";
        return reader.reject(item, format!("`writes` only the kind of data that it `reads`; {fix}"));
    }
    if let Some(twice) = reads.values().chain(writes.values()).duplicates().next() {
        return reader.reject(item, format!("names \"{twice}\" twice; preCICE needs a name for each datum"));
    }
    Some(Participant {
        participant: participant?,
        mesh: mesh?,
        reads,
        writes,
        config: optional(config)?.unwrap_or_else(|| command.origin.folder.join("precice-config.xml")),
        network: network?,
        python: python?,
    })
}
