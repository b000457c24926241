//! `[table.NAME]`: a function given by points, in the model or in a file of its own.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::data_file::{Series, decoded};
use super::files::{MAX_DATA_MEBIBYTES, MAX_MEBIBYTES, read_bytes, unreadable};
use super::header::Headers;
use super::item::{Item, Value};
use super::keys::one_of;
use super::reader::Reader;
use super::sheet::{Column, Flaw};
use super::values::optional;
use super::vocabulary::{TABLE, TABLE_DATA};
use super::{Model, SourceFile};
use crate::expr::{Table, Variable};
use crate::fault::Place;
use crate::mesh::point::rounded;

/// A file of many columns with more bytes than this is kept neither in memory nor in results.
const LARGEST_KEPT: usize = 1 << 20;
const MAX_COLUMNS: usize = 1_000_000;

pub fn read(reader: &mut Reader, name: &str, owner: &Item) -> Option<Table> {
    let table = TABLE.check(reader, owner)?;
    let Some((key, item)) = one_of(reader, &table, TABLE_DATA) else {
        return reader.reject(owner, "has no data; give points = [[0, 52], [400, 43]] or file = \"k.csv\"");
    };
    let has_events = table.get("events").map_or(Some(true), |item| reader.flag(item));
    let read = match (key, table.get("columns")) {
        // `--set` may replace a file with points.
        ("points", Some(columns)) if Rc::ptr_eq(&columns.origin, &item.origin) => {
            return reader.reject(columns, "applies only to a table with `file`; remove it");
        }
        ("points", _) => Table::new(name, listed(reader, item)?),
        (_, chosen) => {
            let chosen = optional(chosen.map(|item| columns(reader, item)))?;
            from_file(reader, name, item, chosen)?
        }
    };
    if read.count() < 2 {
        return reader.reject(item, "has fewer than two points; add more, or use a parameter for a constant");
    }
    Some(read.with_events(has_events?))
}

fn columns(reader: &mut Reader, item: &Item) -> Option<[Column; 2]> {
    let both = reader.tuple(item, 2, "the argument and the value, as in [\"time\", \"current\"] or [1, 3]")?;
    let column = |reader: &mut Reader, item: &Item| match &item.value {
        Value::Text(name) if !name.trim().is_empty() => Some(Column::Named(name.to_string())),
        Value::Number(_) => Some(Column::At(reader.count(item, 1, MAX_COLUMNS)? - 1)),
        _ => reader.expected(item, "a header in quotes, or a column's number from 1"),
    };
    reader.each(both, column)?.try_into().ok()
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

fn from_file(reader: &mut Reader, name: &str, item: &Item, columns: Option<[Column; 2]>) -> Option<Table> {
    let path = reader.path(item)?;
    let source = path.display().to_string();
    let series = match reader.kept_series.iter().find(|it| it.path == path && it.columns == columns).cloned() {
        Some(series) => {
            reader.table_files.extend(reader.kept.iter().find(|it| it.path == path).map(|it| (path, it.clone())));
            series
        }
        None => {
            let bytes = read_bytes(reader, &path, if columns.is_some() { MAX_DATA_MEBIBYTES } else { MAX_MEBIBYTES });
            let text = decoded(&bytes.map_or_else(|error| reader.reject(item, unreadable(&path, &error)), Some)?);
            let is_kept = columns.is_none() || text.len() <= LARGEST_KEPT;
            let series = Series::read(&path, &text, columns);
            reader.table_files.extend(is_kept.then(|| (path.clone(), SourceFile { path, text })));
            let report = |Flaw { line, message }| {
                reader.report_at(Place { source: source.clone(), line }, format!("{}: {message}", item.path));
            };
            series.map_err(report).ok()?
        }
    };
    reader.headers.insert(name.into(), Headers { file: source, rows: series.headers.clone(), arguments: Vec::new() });
    let table = Table::of_knots(name, series.knots.clone());
    reader.series.push(series);
    Some(table)
}

/// The first point that does not come after the one before it, and what to say of it.
pub fn disorder(points: &[[f64; 2]]) -> Option<(usize, String)> {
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
