//! `[table.NAME]`: a function given by points, in the model or in a file of its own.

use std::collections::BTreeMap;

use super::files::{read_bytes, unreadable};
use super::header::Headers;
use super::item::Item;
use super::keys::one_of;
use super::reader::Reader;
use super::vocabulary::{TABLE, TABLE_DATA};
use super::{Model, SourceFile, sheet};
use crate::expr::{Table, Variable};
use crate::fault::Place;
use crate::mesh::point::rounded;

pub fn read(reader: &mut Reader, name: &str, owner: &Item) -> Option<Table> {
    let table = TABLE.check(reader, owner)?;
    let Some((key, item)) = one_of(reader, &table, TABLE_DATA) else {
        return reader.reject(owner, "has no data; give points = [[0, 52], [400, 43]] or file = \"k.csv\"");
    };
    let points = if key == "points" { listed(reader, item)? } else { from_file(reader, name, item)? };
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

fn from_file(reader: &mut Reader, name: &str, item: &Item) -> Option<Vec<[f64; 2]>> {
    let path = reader.path(item)?;
    let bytes = read_bytes(reader, &path).map_or_else(|error| reader.reject(item, unreadable(&path, &error)), Some)?;
    // Only the numbers matter, so a heading in another encoding does no harm.
    let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
    let source = path.display().to_string();
    let points = sheet::read(&text).and_then(|sheet::Columns { headers, lines, points }| {
        if let Some((index, message)) = disorder(&points) {
            return Err(sheet::Flaw { line: Some(lines[index]), message });
        }
        reader.headers.insert(name.into(), Headers { file: source.clone(), rows: headers, arguments: Vec::new() });
        Ok(points)
    });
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

/// A warning for each end of a table of time that the run goes beyond.
pub fn outlasted(model: &Model) -> Vec<String> {
    let Some(time) = &model.time else { return Vec::new() };
    let mut reached = BTreeMap::<String, [[f64; 2]; 2]>::new();
    let mut note = |table: &Table, argument: f64| {
        let [_, [low, high]] = reached.entry(table.name().into()).or_insert([table.span(); 2]);
        (*low, *high) = (low.min(argument), high.max(argument));
    };
    let exprs = model.expressions().filter(|(expr, _)| expr.uses(Variable::T));
    let exprs = exprs.chain(model.probes.iter().map(|probe| (&probe.of, &probe.place)));
    exprs.for_each(|(expr, _)| expr.tables_outlasted([time.start, time.end], time.step, &mut note));
    let warnings = reached.into_iter().flat_map(|(name, [span, reach])| {
        (0..2).filter(move |&end| reach[end] != span[end]).map(move |end| {
            let ([low, high], at) = (span.map(rounded), rounded(reach[end]));
            let (verb, row) = [("starts before it, at", "first"), ("outlasts it, up to", "last")][end];
            format!(
                "table \"{name}\" runs from {low} to {high}, but the run {verb} {at}, where the table keeps its {row} \
                 value; extend the table"
            )
        })
    });
    warnings.collect()
}
