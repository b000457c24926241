//! Tells the program's own outputs by their content. An output may replace only an earlier one of its kind.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::seal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Result,
    Report,
    Trace,
    /// The record of a sweep or a fit, and below its CSV table.
    Study,
    Table,
}

/// The start of a file: enough for a result's user block, and for the head of a report.
pub(super) fn first_bytes(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(1024).read_to_end(&mut bytes).map(|_| bytes)
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["result", "report", "trace", "study", "table"][self as usize]
    }

    /// Whether the name is free, or the file is empty or of this kind. Devices and pipes hold nothing to lose.
    pub fn may_replace(self, path: &Path) -> io::Result<bool> {
        if !path.is_file() {
            return Ok(true);
        }
        let start = first_bytes(&File::open(path)?)?;
        let text = String::from_utf8_lossy(&start);
        let has_record = || hdf5::File::open(path).and_then(|file| file.group("sciagents")?.attr("format_version"));
        Ok(start.is_empty()
            || match self {
                Self::Result => text.starts_with(seal::MARK) || has_record().is_ok(),
                Self::Report => text.starts_with("<!doctype html>") && text.contains("<title>sciagents report</title>"),
                Self::Trace => text.starts_with(r#"{"format":"sciagents-trace""#),
                Self::Study => text.split_whitespace().collect::<String>().starts_with(r#"{"format":"sciagents-"#),
                Self::Table => text.starts_with("\u{feff}result,"),
            })
    }

    /// The message that refuses a file which an output of this kind may not replace.
    pub fn refusal(self) -> String {
        format!("this file exists, and is no {} of sciagents; choose another name, or delete it", self.name())
    }
}
