//! Files of measurements: all their columns for a fit, or two of them for a table.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::files::{MAX_DATA_MEBIBYTES, read_at_most};
use super::sheet::{Column, Columns, Flaw, Header, Sheet, Wide, without_unit};
use crate::expr::Knots;
use crate::fault::{self, Fault, Place};

pub struct DataFile {
    pub source: String,
    /// The columns' names, without their units.
    pub headers: Vec<String>,
    pub header_line: usize,
    /// The line of each row, and a cell for each header. All cells of a column of text or dates are `None`.
    pub rows: Vec<(usize, Vec<Option<f64>>)>,
}

/// The points that a table has from a file. A model keeps them, so that reading it again costs little.
#[derive(Clone, Debug)]
pub struct Series {
    pub path: PathBuf,
    pub columns: Option<[Column; 2]>,
    pub knots: Arc<Knots>,
    /// The rows above a file of two columns.
    pub headers: Vec<Header>,
    pub warning: Option<String>,
}

/// Only the numbers and the names matter, so a heading in another encoding does no harm.
pub fn decoded(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub fn read_data(path: &Path) -> fault::Result<DataFile> {
    let source = path.display().to_string();
    let refusal = |Flaw { line, message }| Fault::input(&Place { source: source.clone(), line }, message);
    let unreadable =
        |error: io::Error| Flaw { line: None, message: format!("cannot read it: {error}; check the path") };
    let read = || -> Result<DataFile, Flaw> {
        let sheet = Sheet::new(&decoded(&read_at_most(path, MAX_DATA_MEBIBYTES).map_err(unreadable)?));
        let wide = Wide::new(&sheet, None)?;
        let Some(Header { line, labels }) = &wide.header else {
            return Err(Flaw {
                line: None,
                message: "has no header; name the columns in a row above the numbers".into(),
            });
        };
        let named = labels.iter().positions(|label| !label.is_empty()).collect_vec();
        let numeric = named.iter().copied().filter(|&column| !wide.is_of_text(column)).collect_vec();
        let Columns { lines, cells } = wide.read(&numeric)?;
        let row = |(line, cells): (usize, &[f64])| {
            let cell = |column: &usize| numeric.binary_search(column).ok().map(|index| cells[index]);
            (line, named.iter().map(|column| cell(column).filter(|it| !it.is_nan())).collect())
        };
        Ok(DataFile {
            source: source.clone(),
            headers: named.iter().map(|&column| without_unit(&labels[column]).into()).collect(),
            header_line: *line,
            rows: lines.into_iter().zip(cells.chunks(numeric.len().max(1))).map(row).collect(),
        })
    };
    read().map_err(refusal)
}

impl Series {
    pub(super) fn read(path: &Path, text: &str, columns: Option<[Column; 2]>) -> Result<Self, Flaw> {
        let sheet = Sheet::new(text);
        let (Columns { lines, cells }, headers) = match &columns {
            None => sheet.pairs()?,
            Some(columns) => (chosen(&sheet, columns)?, Vec::new()),
        };
        let rows = lines.into_iter().zip(cells.as_chunks::<2>().0.iter().copied());
        let (rows, gaps): (Vec<_>, Vec<_>) = rows.partition(|(_, [_, value])| !value.is_nan());
        if let Some(&(line, _)) = rows.iter().find(|(_, [argument, _])| argument.is_nan()) {
            let message = "the row has a value, but no argument; fill it in, or remove the row".into();
            return Err(Flaw { line: Some(line), message });
        }
        let (lines, points): (Vec<usize>, Vec<[f64; 2]>) = rows.into_iter().unzip();
        if let Some((index, message)) = super::table::disorder(&points) {
            return Err(Flaw { line: Some(lines[index]), message });
        }
        let warning = gaps.first().map(|(line, _)| {
            let (path, count) = (path.display(), gaps.len());
            format!("{path}:{line}: {count} row(s) from here on have no value, so the table runs straight across them")
        });
        Ok(Self { path: path.into(), columns, knots: Knots::new(points).into(), headers, warning })
    }
}

fn chosen(sheet: &Sheet, columns: &[Column; 2]) -> Result<Columns, Flaw> {
    let names = columns.iter().filter_map(|it| if let Column::Named(name) = it { Some(name.as_str()) } else { None });
    let wide = Wide::new(sheet, Some(&names.collect_vec()))?;
    match [wide.find(&columns[0])?, wide.find(&columns[1])?] {
        [argument, value] if argument == value => Err(Flaw {
            line: None,
            message: format!("the argument and the value are both column {}; choose two different ones", value + 1),
        }),
        both => wide.read(&both),
    }
}
