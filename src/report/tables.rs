//! The summary's tables and the network, cut to what a person can look through.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::outputs::{Output, Rank, Reading, entries, outputs};
use crate::fault::Result;
use crate::linalg::max_abs;
use crate::mesh::point::vector_with_bar;
use crate::model::Field;
use crate::store::{Array, Stored};

const MAX_ROWS: usize = 300;
/// The most rows that the tables of one kind have in all named fields together.
const MAX_NAMED_ROWS: usize = 3000;
/// The most contacts in a drawn network. A larger one would be a blot.
const MAX_CONTACTS: usize = 2500;

/// Cuts the tables of `u` or of a named field to the largest flows and values. Returns how many rows each has lost.
fn shorten_tables(owner: &mut Value, most: usize) -> Map<String, Value> {
    let mut omitted = Map::new();
    for (name, weight) in [("boundaries", "flow"), ("interfaces", "flow"), ("subdomains", "max")] {
        let Some(table) = owner.get_mut(name).and_then(Value::as_object_mut) else { continue };
        if table.len() > most {
            omitted.insert(name.into(), (table.len() - most).into());
            let size = |row: &Value| row[weight].as_f64().unwrap_or(0.0).abs();
            let rows = std::mem::take(table).into_iter().sorted_by(|a, b| size(&b.1).total_cmp(&size(&a.1)));
            *table = rows.take(most).collect();
        }
    }
    print_bars(owner);
    omitted
}

/// Gives each flow the text of its value with its bar, in place of the table `uncertainty`.
fn print_bars(owner: &mut Value) {
    let bars = owner.get_mut("uncertainty").map(Value::take).unwrap_or_default();
    for kind in ["boundaries", "interfaces"] {
        let rows = owner.get_mut(kind).and_then(Value::as_object_mut).into_iter().flatten();
        for (name, row) in rows.filter(|(_, row)| row.is_object()) {
            row["reading"] = Reading::new(&row["flow"], bars[kind].get(name)).cell();
        }
    }
}

/// The probes but the lines. One with `each` has rows of its own, and keeps both ends of their range if they are many.
pub fn probes(summary: &Value) -> Value {
    let probes = entries(&summary["probes"]).filter(|(_, value)| !value.is_array()).collect_vec();
    let with_each = probes.iter().filter(|(_, value)| value.is_object()).count();
    let most = (MAX_NAMED_ROWS / with_each.max(1)).clamp(2, MAX_ROWS);
    let tables = [&summary["uncertainty"]["probes"], &summary["locations"], &summary["times"], &summary["parts"]];
    let row = |name: &str, value: &Value, tables: [&Value; 4]| {
        let [bar, at, time, part] = tables.map(|table| table.get(name));
        json!({ "name": name, "reading": Reading::new(value, bar).cell(), "at": at, "time": time, "part": part })
    };
    let probe = |&(name, value): &(&String, &Value)| {
        let Some(parts) = value.as_object() else { return row(name, value, tables) };
        let mut kept = parts.iter().collect_vec();
        if kept.len() > most {
            let size = |value: &Value| value.as_f64().unwrap_or(f64::NEG_INFINITY);
            kept.sort_by(|a, b| size(b.1).total_cmp(&size(a.1)));
            kept.drain(most / 2..parts.len() - most / 2);
        }
        let rows = kept.iter().map(|(part, value)| row(part, value, tables.map(|table| &table[name])));
        json!({ "name": name, "each": rows.collect_vec(), "omitted": parts.len() - kept.len() })
    };
    let rows = probes.iter().take(MAX_ROWS).map(probe).collect_vec();
    json!({ "rows": rows, "omitted": probes.len().saturating_sub(MAX_ROWS) })
}

/// The derivatives of the outputs, or null if the run took none.
pub fn sensitivities(summary: &Value) -> Value {
    let parameters = entries(&summary["sensitivities"]["parameters"]).collect_vec();
    if parameters.is_empty() {
        return Value::Null;
    }
    let moves = |output: &Output| output.slopes.iter().flatten().any(|&slope| slope != 0.0);
    let all = outputs(summary).into_iter().filter(|output| !output.is_idle() || moves(output)).collect_vec();
    let most = (MAX_NAMED_ROWS / parameters.len()).clamp(1, MAX_ROWS);
    let row = |it: &Output| json!({ "name": it.title(), "unit": it.unit, "reading": it.reading.cell(), "slopes": it.slopes, "isProbe": it.rank == Rank::Probe });
    let rows = all.iter().take(most).map(row).collect_vec();
    json!({ "parameters": parameters, "rows": rows, "omitted": all.len().saturating_sub(most) })
}

/// Removes the boundaries and interfaces that one field of several does not cross, since most of them serve other fields.
fn remove_idle_surfaces(field: &mut Value) {
    for name in ["boundaries", "interfaces"] {
        if let Some(table) = field.get_mut(name).and_then(Value::as_object_mut) {
            table.retain(|_, row| row["flow"] != 0.0 || row["carried"].as_f64().is_some_and(|it| it != 0.0));
        }
    }
}

/// The largest forces on boundaries and across interfaces. Each row has a name, a force and a moment, with their bars.
pub fn loads(summary: &Value) -> Value {
    let numbers = |vector: &Value| vector.as_array()?.iter().map(Value::as_f64).collect::<Option<Vec<_>>>();
    let table = |kind: &str| {
        let row = |(name, row): (&String, &Value)| {
            let (force, moment) = (numbers(&row["force"])?, numbers(&row["moment"])?);
            let bar =
                |of: &str| summary["uncertainty"][of][kind].get(name).map(|it| it.as_f64().unwrap_or(f64::INFINITY));
            let moment = moment.get(if force.len() == 2 { 2 } else { 0 }..)?;
            let cells = [name.clone(), vector_with_bar(&force, bar("forces")), vector_with_bar(moment, bar("moments"))];
            (max_abs(&force) + max_abs(moment) > 0.0).then(|| (max_abs(&force), cells))
        };
        let rows = entries(&summary[kind]).filter_map(row);
        rows.sorted_by(|a, b| b.0.total_cmp(&a.0)).take(MAX_ROWS).map(|row| row.1).collect_vec()
    };
    json!({ "boundaries": table("boundaries"), "interfaces": table("interfaces") })
}

/// The rows of the channels, and those of the boundaries that fluid crosses. A value with a bar is printed with it.
pub fn cooling(summary: &Value) -> Value {
    let rows = |kind: &str| entries(&summary[kind]);
    let printed = |value: &Value, bar: Option<&Value>| Reading::new(value, bar).cell();
    let channels = rows("channels").map(|(name, row)| {
        let cells = ["inlet", "outlet", "heat", "length", "reynolds", "pressure_drop"];
        let cells = cells.map(|key| printed(&row[key], summary["uncertainty"]["channels"][name].get(key)));
        [json!(name)].into_iter().chain(cells).collect_vec()
    });
    let openings = rows("boundaries").filter(|(_, row)| row["volume_flow"].as_f64().is_some_and(|it| it != 0.0));
    let openings = openings.map(|(name, row)| {
        json!([name, printed(&row["volume_flow"], summary["uncertainty"]["volume_flows"]["boundaries"].get(name))])
    });
    json!({ "channels": channels.take(MAX_ROWS).collect_vec(), "openings": openings.take(MAX_ROWS).collect_vec() })
}

/// Cuts the summary's tables and warnings. Returns how many rows each has lost, in the layout of the summary.
pub fn shorten(summary: &mut Value) -> Map<String, Value> {
    // These have tables of their own.
    for key in ["probes", "locations", "times", "parts", "sensitivities"] {
        summary[key].take();
    }
    if summary.get("fields").is_some() {
        remove_idle_surfaces(summary);
    }
    let mut omitted = shorten_tables(summary, MAX_ROWS);
    if let Some(fields) = summary.get_mut("fields").and_then(Value::as_object_mut) {
        let most = (MAX_NAMED_ROWS / fields.len().max(1)).min(MAX_ROWS);
        let lost = fields.iter_mut().map(|(name, field)| {
            remove_idle_surfaces(field);
            (name.clone(), shorten_tables(field, most))
        });
        omitted.insert("fields".into(), lost.collect());
    }
    if let Some(warnings) = summary.get_mut("warnings").and_then(Value::as_array_mut).filter(|it| it.len() > MAX_ROWS) {
        omitted.insert("warnings".into(), warnings.drain(MAX_ROWS..).count().into());
    }
    omitted
}

/// The parts' ranks and contacts, with the flows of the main field. Null if the network is too large to draw.
pub fn network(stored: &Stored, summary: &Value, parts: &[String]) -> Result<Value> {
    let (contacts, interfaces) = (stored.table::<u32>("contacts")?, stored.texts("convergence/interfaces")?);
    if contacts.nrows().max(parts.len()) > MAX_CONTACTS {
        return Ok(Value::Null);
    }
    let has_u = Array::of_field(Field::U, "").iter().any(|array| stored.has(array));
    let first_named = summary["fields"].as_object().and_then(|fields| fields.iter().next()).filter(|_| !has_u);
    let (field, tables) = first_named.map_or(("u", summary), |(name, tables)| (name, tables));
    let relaxer = |(&interface, &a, &b): (&u32, &u32, &u32)| {
        let name = interfaces.get(interface as usize)?;
        let found = &tables["interfaces"][name];
        Some(json!({ "name": name, "parts": [a, b], "flow": found["flow"], "relaxation": found["relaxation"] }))
    };
    Ok(json!({
        "field": field,
        "ranks": parts.iter().map(|name| &summary["subdomains"][name]["ranks"]).collect_vec(),
        "relaxers": contacts.iter().tuples().filter_map(relaxer).collect_vec(),
    }))
}
