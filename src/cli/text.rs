//! Standard output, for people.

use std::io::Write;

use comfy_table::{Table, presets};
use itertools::Itertools;

use super::Exit;
use super::logging::{end_progress, printable};

/// Nothing if there are no rows.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Option<String> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    (!table.is_empty()).then(|| table.trim_fmt())
}

/// Ranks are handed out in runs, so the first and the last say it all.
pub fn ranks(ranks: &[usize]) -> String {
    ranks.first().into_iter().chain(ranks.last()).dedup().join("-")
}

pub fn paragraphs(paragraphs: impl IntoIterator<Item = Option<String>>, warnings: &[String]) -> String {
    let warnings =
        (!warnings.is_empty()).then(|| warnings.iter().map(|warning| format!("warning: {warning}")).join("\n"));
    printable(&paragraphs.into_iter().chain([warnings]).flatten().join("\n\n"))
}

/// A reader that has left, as `head` does, is no failure. A full disk is.
pub fn print(text: &str, exit: Exit) -> Exit {
    end_progress();
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            log::error!("cannot write to standard output: {error}");
            Exit::Failed
        }
        _ => exit,
    }
}
