//! Standard error: a terminal shows one line of progress at a time, and a batch log keeps them all.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use log::Level;

use crate::run::PROGRESS;

const CLEAR_LINE: &str = "\r\x1b[2K";

static IS_PROGRESS_MUTED: AtomicBool = AtomicBool::new(false);

/// Leaves out the lines of progress within a run.
pub fn mute_progress() {
    IS_PROGRESS_MUTED.store(true, Ordering::Relaxed);
}

/// Replaces control characters, so that users' names and titles cannot steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() && letter != '\n' { '\u{fffd}' } else { letter }).collect()
}

fn is_terminal() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb")
}

pub fn start() {
    let (is_terminal, levels) = (is_terminal(), env_logger::Env::new().filter_or("SCIAGENTS_LOG", "info"));
    let clear = if is_terminal { CLEAR_LINE } else { "" };
    let mut logger = env_logger::Builder::from_env(levels);
    logger.format(move |out, record| {
        let message = printable(&record.args().to_string());
        match record.level() {
            Level::Error => writeln!(out, "{clear}error: {message}"),
            Level::Warn => writeln!(out, "{clear}warning: {message}"),
            Level::Info if record.target() == PROGRESS && IS_PROGRESS_MUTED.load(Ordering::Relaxed) => Ok(()),
            _ if is_terminal && record.target() == PROGRESS => write!(out, "{clear}{message}"),
            _ => writeln!(out, "{clear}{message}"),
        }
    });
    logger.init();
}

pub fn end_progress() {
    if is_terminal() {
        _ = write!(std::io::stderr(), "{CLEAR_LINE}");
    }
}
