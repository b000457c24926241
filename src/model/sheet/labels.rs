//! The texts above the columns, and which column a name means.

use itertools::Itertools;

use super::{Flaw, Row, Sheet, shortened};
use crate::expr::nearest;

/// The most labels that a message lists.
const MAX_LISTED: usize = 20;
/// Units that stand in a row of their own without brackets, in lower case.
const UNITS: [&str; 16] =
    ["s", "sec", "ms", "min", "k", "degc", "c", "w", "kw", "a", "ma", "mv", "pa", "bar", "mm", "-"];

/// A row of texts above the numbers.
#[derive(Clone, Debug)]
pub struct Header {
    pub line: usize,
    pub labels: Vec<String>,
}

/// A column as the user names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    Named(String),
    /// The index, which is one less than the user's number.
    At(usize),
}

/// A label without its unit, as in `time [s]`, `time (s)`, `time in s` and `time/s`.
pub fn without_unit(label: &str) -> &str {
    let end = [label.find(['[', '(', '/', ',']), label.find(" in ")].into_iter().flatten().min();
    end.map(|end| label[..end].trim()).filter(|name| !name.is_empty()).unwrap_or(label)
}

impl Sheet {
    /// The rows of the first `lines`. Comments count, since NumPy and gnuplot put the header in one.
    pub(super) fn headers(&self, lines: usize, separator: u8) -> Vec<Header> {
        let above = self.text.lines().take(lines).map(|line| line.trim_start_matches(['#', '%', ' '])).join("\n");
        let header = |row: Row| {
            // Blanks also part a name from its unit, and so may a comma.
            let with_units = row.cells().map(String::from).coalesce(|name, next| {
                let is_open = name.matches(['[', '(']).count() > name.matches([']', ')']).count();
                let is_unit = separator == b' ' && next.starts_with(['[', '(']) && !name.starts_with(['[', '(']);
                if is_open || is_unit { Ok(format!("{name} {next}")) } else { Err((name, next)) }
            });
            Header { line: row.line, labels: with_units.collect() }
        };
        Sheet { text: above }.rows(separator).map(header).collect()
    }
}

impl Header {
    /// The columns that go by a name. Letter case and units count only as far as they tell columns apart.
    pub(super) fn matches(&self, name: &str) -> Vec<usize> {
        let (name, lower) = (name.trim(), name.trim().to_lowercase());
        let tests: [&dyn Fn(&str) -> bool; 5] = [
            &|label| label == name,
            &|label| without_unit(label) == name,
            &|label| label.to_lowercase() == lower,
            &|label| without_unit(label).to_lowercase() == lower,
            &|label| label.to_lowercase() == without_unit(&lower),
        ];
        let found = tests.iter().map(|test| self.labels.iter().positions(|label| test(label)).collect_vec());
        found.into_iter().find(|columns| !columns.is_empty()).unwrap_or_default()
    }

    pub(super) fn find(&self, name: &str) -> Result<usize, Flaw> {
        let labels = || self.labels.iter().map(String::as_str).filter(|label| !label.is_empty());
        let message = match self.matches(name)[..] {
            [column] => return Ok(column),
            [] => {
                let meant = nearest(name, labels().chain(labels().map(without_unit)));
                let meant = meant.map(|meant| format!("did you mean `{}`? ", shortened(meant))).unwrap_or_default();
                let more = if labels().count() > MAX_LISTED { ", ..." } else { "" };
                let listed = labels().take(MAX_LISTED).map(shortened).join(", ");
                format!("there is no column `{}`; {meant}the file has {listed}{more}", shortened(name))
            }
            ref several => format!(
                "the columns {} all go by `{}`; give the whole header, or the column's number",
                several.iter().map(|column| column + 1).join(" and "),
                shortened(name)
            ),
        };
        Err(Flaw { line: Some(self.line), message })
    }

    pub(super) fn count(&self) -> usize {
        self.labels.iter().filter(|label| !label.is_empty()).count()
    }

    pub(super) fn has_units(&self) -> bool {
        let is_unit =
            |label: &String| label.starts_with(['[', '(', '°', '%']) || UNITS.contains(&label.to_lowercase().as_str());
        self.labels.iter().any(is_unit)
    }
}
