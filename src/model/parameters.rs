//! Working out the parameters, each after those that it mentions.

use itertools::Itertools;

use super::definitions::Definitions;
use super::files::Files;
use super::item::shortened;
use super::reader::Reader;
use super::vocabulary::{HEADER, LATER_QUANTITIES};
use crate::expr::{is_name, is_reserved, names_in};

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Waiting,
    /// At this position of the stack.
    Open(usize),
    Done,
}

/// Puts the parameters of all files into the reader's scope.
pub fn define(reader: &mut Reader, files: &Files) {
    let mut definitions = Definitions::gather(reader, files, "parameters");
    definitions.by_name.retain(|name, definition| {
        let Some(objection) = objection(name, definition.item.as_list().is_some()) else { return true };
        reader.report(&definition.item, objection);
        reader.excused_names.insert(name.clone());
        false
    });
    // All are known from the start, so that a misspelling finds any of them.
    reader.scope.parameters = definitions.names().map(|name| (name.into(), f64::NAN)).collect();
    for index in dependency_order(reader, &definitions) {
        let Some((name, definition)) = definitions.by_name.get_index(index) else { continue };
        match reader.number(&definition.item) {
            Some(value) => reader.scope.parameters[index] = value,
            None => drop(reader.excused_names.insert(name.clone())),
        }
    }
}

fn objection(name: &str, is_list: bool) -> Option<&'static str> {
    if is_reserved(name) || LATER_QUANTITIES.contains(&name) {
        Some("this name is reserved, because it has a meaning in expressions; rename the parameter")
    } else if !is_name(name) {
        Some("an expression could not use this name; use letters, digits and `_`, and start with a letter")
    } else if is_list && HEADER.contains(&name) {
        Some("this key belongs at the top of the file, above every [table]")
    } else {
        None
    }
}

/// A depth-first search on a stack of its own, because chains may be long. Circles are reported and excused.
fn dependency_order(reader: &mut Reader, definitions: &Definitions) -> Vec<usize> {
    let parameters = &definitions.by_name;
    let names: Vec<&str> = definitions.names().collect();
    let mentions = |index: usize| {
        names_in(parameters[index].item.as_text().unwrap_or_default()).filter_map(|name| parameters.get_index_of(name))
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
