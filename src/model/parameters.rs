//! Working out the parameters and the tables, each after those that it mentions.

use itertools::Itertools;

use super::definitions::Definitions;
use super::files::Files;
use super::item::{Item, Value, shortened};
use super::reader::Reader;
use super::table;
use super::vocabulary::HEADER;
use crate::expr::{is_name, is_reserved, names_in};

const MAX_UNUSED_SHOWN: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Waiting,
    /// Being visited, at this position of the stack.
    Open(usize),
    Done,
}

/// Puts the parameters and the tables of all files into the reader's scope.
pub fn define(reader: &mut Reader, files: &Files) -> Definitions {
    let mut definitions = Definitions::gather(reader, files, "parameters");
    drop_ill_named(reader, &mut definitions);
    // All parameter names are known from the start, so that any can be suggested for a misspelling.
    reader.scope.parameters = definitions.names().map(|name| (name.into(), f64::NAN)).collect();
    add_tables(reader, files, &mut definitions);
    for index in dependency_order(reader, &definitions) {
        let Some((name, definition)) = definitions.by_name.get_index(index) else { continue };
        let defined = if index < reader.scope.parameters.len() {
            reader.number(&definition.item).map(|value| reader.scope.parameters[index] = value)
        } else {
            let table = table::read(reader, name, &definition.item);
            table.map(|table| drop(reader.scope.tables.insert(name.clone(), table.into())))
        };
        if defined.is_none() {
            reader.excused_names.insert(name.clone());
        }
    }
    definitions
}

/// Warnings of the definitions that no expression has mentioned, since a change to them would change nothing.
pub fn unused(reader: &Reader, definitions: &Definitions) -> Vec<String> {
    let unused = definitions.by_name.iter().filter(|(name, _)| !reader.used_names.contains(*name));
    let mut warnings = unused.map(|(name, definition)| {
        let kind = if reader.scope.parameters.contains_key(name) { "parameter" } else { "table" };
        format!("{}: nothing uses the {kind} `{name}`; use it, or remove it", definition.item.place())
    });
    let mut shown = warnings.by_ref().take(MAX_UNUSED_SHOWN).collect_vec();
    shown.extend(Some(warnings.count()).filter(|&more| more > 0).map(|more| format!("nothing uses {more} more names")));
    shown
}

fn add_tables(reader: &mut Reader, files: &Files, parameters: &mut Definitions) {
    let mut tables = Definitions::gather(reader, files, "table");
    tables.keep_tables(reader, "table");
    drop_ill_named(reader, &mut tables);
    for (name, table) in tables.by_name {
        if let Some(parameter) = parameters.by_name.get(&name) {
            let other = parameter.item.place();
            reader.report(&table.item, format!("has the name of the parameter at {other}; rename one of them"));
            reader.excused_names.insert(name);
        } else {
            parameters.by_name.insert(name, table);
        }
    }
}

fn drop_ill_named(reader: &mut Reader, definitions: &mut Definitions) {
    definitions.by_name.retain(|name, definition| {
        let Some(objection) = objection(name, definition.item.as_list().is_some()) else { return true };
        reader.report(&definition.item, objection);
        reader.excused_names.insert(name.clone());
        false
    });
}

fn objection(name: &str, is_list: bool) -> Option<&'static str> {
    if is_reserved(name) {
        Some("this name is reserved, because it has a meaning in expressions; choose another")
    } else if !is_name(name) {
        Some("an expression could not use this name; use letters, digits and `_`, and start with a letter")
    } else if is_list && HEADER.contains(&name) {
        Some("this key belongs at the top of the file, above every [table]")
    } else {
        None
    }
}

/// The texts of a parameter, or those among the points of a table.
fn formulas(item: &Item) -> Vec<&str> {
    match &item.value {
        Value::Text(text) => vec![text],
        Value::List(items) => items.iter().flat_map(formulas).collect(),
        Value::Table(table) => table.get("points").map(formulas).unwrap_or_default(),
        Value::Number(_) | Value::Flag(_) => Vec::new(),
    }
}

/// Orders the definitions so that each follows those it mentions. The depth-first search has a stack of its own,
/// because chains may be long. Cycles are reported and excused.
fn dependency_order(reader: &mut Reader, definitions: &Definitions) -> Vec<usize> {
    let parameters = &definitions.by_name;
    let names: Vec<&str> = definitions.names().collect();
    let mentions = |index: usize| {
        formulas(&parameters[index].item)
            .into_iter()
            .flat_map(names_in)
            .filter_map(|name| parameters.get_index_of(name))
    };
    let mut progress = vec![Progress::Waiting; names.len()];
    let mut order = Vec::new();
    for start in 0..names.len() {
        if progress[start] == Progress::Done {
            continue;
        }
        progress[start] = Progress::Open(0);
        let mut stack = vec![(start, mentions(start))];
        while let Some((index, pending)) = stack.last_mut() {
            match pending.next().map(|needed| (needed, progress[needed])) {
                Some((needed, Progress::Waiting)) => {
                    progress[needed] = Progress::Open(stack.len());
                    stack.push((needed, mentions(needed)));
                }
                Some((needed, Progress::Open(position))) => {
                    if reader.excused_names.insert(names[needed].into()) && !reader.is_full() {
                        let circle = stack[position..].iter().map(|open| names[open.0]).chain([names[needed]]);
                        let circle = shortened(&circle.format(" -> ").to_string());
                        let message = format!("depends on itself in a cycle ({circle}); give one of these a number");
                        reader.report(&parameters[needed].item, message);
                    }
                }
                Some((_, Progress::Done)) => {}
                None => {
                    progress[*index] = Progress::Done;
                    order.push(*index);
                    stack.pop();
                }
            }
        }
    }
    order
}
