//! The summary's tables and the network, cut to what a person can look through.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::fault::Result;
use crate::store::Stored;

const MAX_ROWS: usize = 300;
/// A larger network would be a blot.
const MAX_CONTACTS: usize = 2500;

/// Keeps the largest flows and the hottest parts. Returns how many rows each table has lost.
pub fn shorten(summary: &mut Value) -> Map<String, Value> {
    let mut omitted = Map::new();
    for (name, weight) in [("boundaries", "flow"), ("interfaces", "flow"), ("subdomains", "max"), ("probes", "")] {
        let Some(table) = summary.get_mut(name).and_then(Value::as_object_mut) else { continue };
        if table.len() > MAX_ROWS {
            omitted.insert(name.into(), (table.len() - MAX_ROWS).into());
            let size = |row: &Value| row[weight].as_f64().unwrap_or(0.0).abs();
            let rows = std::mem::take(table).into_iter().sorted_by(|a, b| size(&b.1).total_cmp(&size(&a.1)));
            *table = rows.take(MAX_ROWS).collect();
        }
        // A line has a chart instead.
        table.retain(|_, row| !row.is_array());
    }
    if let Some(warnings) = summary.get_mut("warnings").and_then(Value::as_array_mut).filter(|it| it.len() > MAX_ROWS) {
        omitted.insert("warnings".into(), warnings.drain(MAX_ROWS..).count().into());
    }
    omitted
}

/// Null if it is too large to draw.
pub fn network(stored: &Stored, summary: &Value, parts: &[String]) -> Result<Value> {
    let (contacts, interfaces) = (stored.table::<u32>("contacts")?, stored.texts("convergence/interfaces")?);
    if contacts.nrows().max(parts.len()) > MAX_CONTACTS {
        return Ok(Value::Null);
    }
    let relaxer = |(&interface, &a, &b): (&u32, &u32, &u32)| {
        let name = interfaces.get(interface as usize)?;
        let found = &summary["interfaces"][name];
        Some(json!({ "name": name, "parts": [a, b], "flow": found["flow"], "relaxation": found["relaxation"] }))
    };
    Ok(json!({
        "ranks": parts.iter().map(|name| &summary["subdomains"][name]["ranks"]).collect_vec(),
        "relaxers": contacts.iter().tuples().filter_map(relaxer).collect_vec(),
    }))
}
