//! `[table.NAME]`: a function given by points, in the model or in a file of its own.

use super::files::{read_bytes, unreadable};
use super::item::Item;
use super::keys::one_of;
use super::reader::Reader;
use super::vocabulary::{TABLE, TABLE_DATA};
use super::{SourceFile, sheet};
use crate::expr::Table;
use crate::fault::Place;

pub fn read(reader: &mut Reader, name: &str, owner: &Item) -> Option<Table> {
    let table = TABLE.check(reader, owner)?;
    let Some((key, item)) = one_of(reader, &table, TABLE_DATA) else {
        return reader.reject(owner, "has no data; give points = [[0, 52], [400, 43]] or file = \"k.csv\"");
    };
    let points = if key == "points" { listed(reader, item)? } else { from_file(reader, item)? };
    if points.len() < 2 {
        return reader.reject(item, "has fewer than two points; add more, or use a parameter for a constant");
    }
    Some(Table::new(name, points))
}

fn listed(reader: &mut Reader, item: &Item) -> Option<Vec<[f64; 2]>> {
    let entries = item.as_list().filter(|entries| entries.iter().any(|entry| entry.as_list().is_some()));
    let entries = entries.or_else(|| reader.expected(item, "a list of pairs, such as [[0, 52], [400, 43]]"))?;
    let points = reader.each(entries, |reader, entry| {
        let pair = reader.tuple(entry, 2, "a pair, [argument, value]")?;
        reader.each(pair, Reader::number)?.try_into().ok()
    })?;
    match disorder(&points) {
        Some((index, message)) => reader.reject(&entries[index], message),
        None => Some(points),
    }
}

fn from_file(reader: &mut Reader, item: &Item) -> Option<Vec<[f64; 2]>> {
    let path = reader.path(item)?;
    let bytes = read_bytes(reader, &path).map_or_else(|error| reader.reject(item, unreadable(&path, &error)), Some)?;
    // Only the numbers matter, so a heading in another encoding does no harm.
    let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
    let points = sheet::read(&text).and_then(|(lines, points)| match disorder(&points) {
        Some((index, message)) => Err(sheet::Flaw { line: Some(lines[index]), message }),
        None => Ok(points),
    });
    let source = path.display().to_string();
    reader.table_files.insert(path.clone(), SourceFile { path, text });
    let report = |flaw: sheet::Flaw| {
        reader.report_at(Place { source, line: flaw.line }, format!("{}: {}", item.path, flaw.message));
    };
    points.map_err(report).ok()
}

/// The first point that does not come after the one before it, and what to say of it.
fn disorder(points: &[[f64; 2]]) -> Option<(usize, String)> {
    let index = points.windows(2).position(|pair| pair[1][0] <= pair[0][0])? + 1;
    let cause = format!("the first column must increase, but {} follows {}", points[index][0], points[index - 1][0]);
    let may_be_swapped = points.windows(2).all(|pair| pair[0][1] < pair[1][1]);
    let fix =
        if may_be_swapped { "put the argument first and the value second, or sort the rows" } else { "sort the rows" };
    Some((index, format!("{cause}; {fix}, and write a jump as two rows that differ slightly")))
}
