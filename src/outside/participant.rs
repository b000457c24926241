//! A preCICE participant. The Python package drives it through the real library, and is itself a piped solver.

use std::path::{Path, absolute};

use serde::Serialize;

use super::Error;
use super::piped::Piped;
use super::process::fresh_folder;
use crate::model::{Command, Participant};

/// The comment by which a configuration file shows that it is ours to replace.
const MARKER: &str = "sciagents writes this file afresh for each run";

/// The one argument of `sciagents._precice`.
#[derive(Serialize)]
struct Order<'a> {
    command: &'a [String],
    #[serde(flatten)]
    names: Participant,
    marker: &'a str,
    work: &'a Path,
    rolls_back: bool,
    timeout: Option<f64>,
}

/// Whether the participant's configuration file holds anything that we did not write.
pub fn has_foreign_config(participant: &Participant) -> bool {
    let is_foreign = |bytes: Vec<u8>| !bytes.is_empty() && !String::from_utf8_lossy(&bytes).contains(MARKER);
    std::fs::read(&participant.config).is_ok_and(is_foreign)
}

pub fn start(command: &Command, participant: &Participant, rolls_back: bool, stem: &Path) -> Result<Piped, Error> {
    let order = Order {
        command: &command.words,
        names: Participant { config: absolute(&participant.config)?, ..participant.clone() },
        marker: MARKER,
        work: &absolute(stem.with_added_extension("work"))?,
        rolls_back,
        timeout: command.timeout,
    };
    fresh_folder(order.work)?;
    let words = [&participant.python, "-m", "sciagents._precice", &serde_json::to_string(&order)?];
    Piped::start(&Command { words: words.map(str::to_owned).into(), ..command.clone() }, stem)
}
