//! What concerns the model as a whole: the keys at the top of a file, and `[solve]`.

use super::definitions::Definitions;
use super::files::Files;
use super::item::{Item, Table, Value};
use super::reader::Reader;
use super::values::MAX_COUNT;
use super::vocabulary::{ACCELERATIONS, COORDINATES, POLICIES, RELAXATIONS, SOLVE};
use super::{Placed, Solve};

const FORMAT: f64 = 1.0;
const DEFAULT_SOLVE: Solve = Solve { tolerance: 1e-8, max_iterations: 500 };

/// The main file's title, and the groups that any file ignores.
pub fn read_headers(reader: &mut Reader, files: &Files) -> (Option<String>, Vec<Placed<String>>) {
    let mut title = None;
    let mut ignored = Vec::new();
    for file in &files.all {
        title = file.top.get("title").and_then(|item| match item.value {
            Value::Text(ref text) => Some(text.to_string()),
            Value::Number(number) => Some(number.to_string()),
            _ => reader.expected(item, "a text in quotes"),
        });
        if let Some(item) = file.top.get("format")
            && reader.number(item).is_some_and(|format| format != FORMAT)
        {
            reader.report(
                item,
                format!("this program reads format {FORMAT} only; check the file, or update the program"),
            );
        }
        if let Some(item) = file.top.get("coordinates") {
            reader.choice(item, &COORDINATES);
        }
        let groups = file.top.get("ignore_groups").into_iter().flat_map(Item::one_or_many);
        ignored.extend(groups.filter_map(|item| Some(item.placed(reader.name(item)?))));
    }
    (title, ignored)
}

/// Any file may set a key, as long as none sets it differently.
pub fn read_solve(reader: &mut Reader, files: &Files) -> Solve {
    let entries = Definitions::gather(reader, files, "solve").by_name.into_iter();
    let table =
        SOLVE.check_entries(reader, &entries.map(|(key, definition)| (key, definition.item)).collect::<Table>());
    for (key, choices) in [("policy", POLICIES), ("relaxation", RELAXATIONS), ("acceleration", ACCELERATIONS)] {
        if let Some(item) = table.get(key) {
            reader.choice(item, &choices);
        }
    }
    let max_iterations = table.get("max_iterations").and_then(|item| reader.count(item, 1, MAX_COUNT));
    Solve {
        tolerance: table.get("tolerance").and_then(|item| tolerance(reader, item)).unwrap_or(DEFAULT_SOLVE.tolerance),
        max_iterations: max_iterations.unwrap_or(DEFAULT_SOLVE.max_iterations),
    }
}

fn tolerance(reader: &mut Reader, item: &Item) -> Option<f64> {
    let tolerance = reader.positive(item)?;
    if tolerance < 1.0 { Some(tolerance) } else { reader.expected(item, "a relative error below 1, such as 1e-8") }
}
