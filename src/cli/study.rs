//! What `sweep` and `fit` share: a folder with a record, a CSV table and a report.

use std::io::Write;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use super::{Exit, interrupt, launch, logging};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Place, Result};
use crate::run::Census;
use crate::store::{Kind, Target, explained};

/// A header, and rows of numbers, texts and nulls. The first column is `result`, by which the file is known again.
pub type Table = (Vec<String>, Vec<Vec<Value>>);

pub struct Files {
    pub page: PathBuf,
    pub table: PathBuf,
    targets: [Target; 3],
}

/// Readies a process for many runs. They are not heard, and a signal ends it at once, since finished runs are on disk.
pub async fn start(bus: &Bus<'_>, threads: Option<u16>, farewell: &'static str) -> Census {
    logging::mute_progress();
    interrupt::stop_at_once(bus.is_root().then_some(farewell));
    launch::start_threads(bus, threads).await
}

/// The exit status after a fault, which only the root prints.
pub fn fail(bus: &Bus<'_>, fault: &Fault) -> Exit {
    if bus.is_root() { super::report(fault) } else { Exit::Failed }
}

/// A cell's text. One that a spreadsheet would take for a formula gets a `'` in front, wherever a cell may start.
fn cell(value: &Value) -> String {
    let Value::String(text) = value else { return if value.is_null() { String::new() } else { value.to_string() } };
    let guarded = |part: &str| {
        let is_formula =
            part.trim_start_matches(|it: char| it.is_whitespace() || it == '"').starts_with(['-', '=', '+', '@']);
        if is_formula { format!("'{part}") } else { part.to_owned() }
    };
    text.split_inclusive([',', ';', '\t', '\r', '\n']).map(guarded).join("")
}

fn csv((header, rows): Table) -> csv::Result<Vec<u8>> {
    // Without the byte order mark, Excel garbles accents.
    let mut bytes = "\u{feff}".as_bytes().to_vec();
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(bytes.by_ref());
    let header = header.into_iter().map(Value::from).collect();
    [header].iter().chain(&rows).try_for_each(|row| writer.write_record(row.iter().map(cell)))?;
    writer.flush()?;
    drop(writer);
    Ok(bytes)
}

impl Files {
    /// Claims `STEM.json`, `STEM.csv` and `STEM.html` in the folder, on the root, before anything is solved.
    pub async fn claim(bus: &Bus<'_>, folder: &Path, stem: &str) -> Result<Option<Self>> {
        let claim = || {
            let place = Place { source: format!("-o {}", folder.display()), line: None };
            std::fs::create_dir_all(folder).map_err(|error| {
                Fault::input(&place, format!("cannot make this folder: {}, or choose another", explained(error)))
            })?;
            let [record, table, page] = ["json", "csv", "html"].map(|ending| folder.join(stem).with_extension(ending));
            let target = |path: &Path, kind: Kind| Target::claim(path, kind, path);
            let targets = [target(&record, Kind::Study)?, target(&table, Kind::Table)?, target(&page, Kind::Report)?];
            Ok(Self { page, table, targets })
        };
        bus.agree(bus.is_root().then(claim).transpose()).await.map_err(Agreed::into_fault)
    }

    pub fn write(self, record: &Value, table: Table) -> Result<()> {
        let [of_record, of_table, of_page] = self.targets;
        of_record.write(format!("{record:#}\n").as_bytes())?;
        of_table.write(&csv(table).expect("all rows are as long as the header"))?;
        of_page.write(crate::report::study_page(record)?.as_bytes())
    }
}
