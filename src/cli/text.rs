//! Standard output, for people.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use comfy_table::{Table, presets};
use itertools::Itertools;

use super::Exit;
use super::logging::{end_progress, printable};
use crate::mesh::point::significant;

/// A table with aligned columns, or None if there are no rows.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Option<String> {
    table_of_any_width(header.map(String::from).into(), rows.into_iter().map(Vec::from))
}

pub fn table_of_any_width(header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> Option<String> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    (!table.is_empty()).then(|| table.trim_fmt())
}

/// Lists rising ranks, with each run of them as its first and last: `0-3,5`.
pub fn ranks(ranks: &[usize]) -> String {
    ranks.chunk_by(|a, b| a + 1 == *b).map(|run| run.first().into_iter().chain(run.last()).dedup().join("-")).join(",")
}

pub fn bytes(bytes: f64) -> String {
    let (unit, name) = if bytes < 1e9 { (1 << 20, "MiB") } else { (1 << 30, "GiB") };
    format!("{} {name}", significant(bytes / f64::from(unit), 2))
}

pub fn paragraphs(paragraphs: impl IntoIterator<Item = Option<String>>, warnings: &[String]) -> String {
    let warnings =
        (!warnings.is_empty()).then(|| warnings.iter().map(|warning| format!("warning: {warning}")).join("\n"));
    printable(&paragraphs.into_iter().chain([warnings]).flatten().join("\n\n"))
}

/// Whether the output's reader is gone: the end of a pipe, as after `head`, or a terminal that was closed.
fn has_left(error: &io::Error) -> bool {
    let output = || File::from(io::stdout().as_fd().try_clone_to_owned()?).metadata();
    let is_terminal = || output().is_ok_and(|output| output.file_type().is_char_device());
    error.kind() == io::ErrorKind::BrokenPipe || (error.raw_os_error() == Some(libc::EIO) && is_terminal())
}

/// Prints `text` and returns `exit`, or a failure if the disk is full. A reader that has left is no failure.
pub fn print(text: &str, exit: Exit) -> Exit {
    end_progress();
    match writeln!(io::stdout(), "{text}") {
        Err(error) if !has_left(&error) => {
            log::error!("cannot write to standard output: {error}");
            Exit::Failed
        }
        _ => exit,
    }
}
