//! From TOML text to items.

use std::rc::Rc;

use itertools::Itertools;
use toml::de::{DeTable, DeValue};

use super::item::{Item, Origin, Table, Value, child_path, shortened};
use super::reader::Reader;
use crate::characters;
use crate::fault::Place;

/// The top table of a file.
pub fn parse_file(reader: &mut Reader, text: &str, origin: &Rc<Origin>) -> Option<Item> {
    let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let converter = Converter { origin, line_starts: Some(starts) };
    match DeTable::parse(text) {
        Ok(table) => {
            let top = Value::Table(converter.table(table.get_ref(), "").into());
            Some(Item::new(top, origin, None, "".into()))
        }
        // Report only the first syntax error: the parser's later ones are mostly its echoes.
        Err(error) => {
            let line = error.span().and_then(|span| converter.line(span.start));
            let written = line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default().trim_ascii();
            let cause = error.message().lines().join(", ");
            // A title or a comment on the line may rightly have unusual characters, so only those from the fault on
            // replace the advice.
            let rest = error.span().and_then(|span| text.get(span.start..)?.lines().next()).unwrap_or_default();
            let remark = characters::remark(rest.split('#').next().unwrap_or_default());
            let fix = remark.unwrap_or_else(|| advice(&cause, written).into());
            let message = format!("not valid TOML: {cause}, in `{}`; {fix}", shortened(written));
            reader.report_at(Place { source: origin.name.clone(), line }, message);
            None
        }
    }
}

fn advice(cause: &str, line: &str) -> &'static str {
    if cause.contains("duplicate") {
        "give each key and each [table] once"
    } else if cause.contains("carriage return") {
        "save the file with the line ends of Unix or Windows"
    } else if line.starts_with("```") {
        "remove the lines of backticks that were copied with the model"
    } else if line.contains('\\') {
        "write paths with `/`"
    } else if line.starts_with('[') {
        "write a heading as [subdomain.name], with quotes around a name that has spaces or accents"
    } else {
        "write key = value, with expressions and words in quotes, decimal points, and all brackets closed"
    }
}

/// Parses a text as a TOML value, or else keeps it as bare text.
pub fn parse_value(text: &str, origin: &Rc<Origin>, path: Rc<str>) -> Item {
    match DeValue::parse(text) {
        Ok(value) => Converter { origin, line_starts: None }.item(value.get_ref(), 0, path),
        Err(_) => Item::new(Value::Text(text.into()), origin, None, path),
    }
}

struct Converter<'a> {
    origin: &'a Rc<Origin>,
    line_starts: Option<Vec<usize>>,
}

impl Converter<'_> {
    fn line(&self, offset: usize) -> Option<usize> {
        self.line_starts.as_ref().map(|starts| starts.partition_point(|&start| start <= offset))
    }

    fn table(&self, table: &DeTable, path: &str) -> Table {
        let entries = table.iter().map(|(key, value)| {
            let name: &str = key.get_ref();
            (name.to_owned(), self.item(value.get_ref(), key.span().start, child_path(path, name)))
        });
        entries.collect()
    }

    fn item(&self, value: &DeValue, offset: usize, path: Rc<str>) -> Item {
        let value = match value {
            DeValue::String(text) => Value::Text(text.as_ref().into()),
            DeValue::Integer(integer) if integer.radix() != 10 => {
                Value::Number(u128::from_str_radix(integer.as_str(), integer.radix()).map_or(f64::NAN, |n| n as f64))
            }
            DeValue::Integer(integer) => Value::Number(integer.as_str().parse().unwrap_or(f64::NAN)),
            DeValue::Float(float) => Value::Number(float.as_str().parse().unwrap_or(f64::NAN)),
            DeValue::Boolean(flag) => Value::Flag(*flag),
            DeValue::Datetime(date) => Value::Text(date.to_string().into()),
            DeValue::Array(entries) => {
                Value::List(entries.iter().map(|e| self.item(e.get_ref(), e.span().start, path.clone())).collect())
            }
            DeValue::Table(table) => Value::Table(self.table(table, &path).into()),
        };
        Item::new(value, self.origin, self.line(offset), path)
    }
}
