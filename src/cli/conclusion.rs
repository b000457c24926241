//! What a job prints at the end of `run`, and how it exits.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::summary::readable;
use super::{Exit, text};
use crate::bus::Bus;
use crate::fault::{Blame, Fault};
use crate::protocol::Topic;
use crate::run::{Status, Summary};

#[derive(Serialize, Deserialize)]
pub struct Conclusion {
    warnings: Vec<String>,
    /// The cause of a failure or a stop, a line each.
    reasons: Vec<String>,
    printed: Option<String>,
    exit: Exit,
}

/// Ends a run. The root has its outcome, and words that for the first rank of each job to print.
pub async fn conclude(
    bus: &Bus<'_>,
    outcome: Result<Option<Summary>, Fault>,
    is_json: bool,
    output: &Path,
) -> Option<Conclusion> {
    let word = |(job, is_json, output): (usize, bool, String)| match &outcome {
        Ok(summary) => {
            let summary = summary.as_ref().expect("the root has the summary");
            Conclusion::of(summary, is_json, summary.diverted.get(&job).unwrap_or(&output))
        }
        Err(fault) => {
            let exit = if fault.blame == Blame::Input { Exit::BadInput } else { Exit::Failed };
            Conclusion { warnings: Vec::new(), reasons: fault.messages.clone(), printed: None, exit }
        }
    };
    let wish = bus.is_head().then(|| (bus.job(), is_json, output.display().to_string()));
    bus.consult(Topic::Faults, wish, |wishes| wishes.into_iter().map(|wish| wish.map(word)).collect()).await
}

impl Conclusion {
    pub fn of(summary: &Summary, is_json: bool, output: &str) -> Self {
        let (exit, sequel) = match summary.status {
            Status::Converged => (Exit::Solved, ""),
            Status::Failed => (Exit::Failed, ""),
            Status::Stopped if summary.is_suspended && summary.checkpoints.is_some() => {
                (Exit::Suspended, "; run again with --resume to go on")
            }
            Status::Stopped if summary.is_suspended => (Exit::Suspended, "; stopping"),
            Status::Stopped => (Exit::Stopped, "; stopping"),
        };
        Self {
            warnings: if is_json { summary.warnings.clone() } else { Vec::new() },
            reasons: summary.reason.iter().flat_map(|it| it.lines()).map(|line| format!("{line}{sequel}")).collect(),
            printed: Some(if is_json { summary.to_json() } else { readable(summary, output) }),
            exit,
        }
    }

    pub fn deliver(self) -> Exit {
        self.warnings.iter().for_each(|warning| log::warn!("{warning}"));
        match self.exit {
            Exit::Failed | Exit::BadInput => _ = super::report(&Fault { blame: Blame::Run, messages: self.reasons }),
            _ => self.reasons.iter().for_each(|reason| log::info!("{reason}")),
        }
        self.printed.map_or(self.exit, |printed| text::print(&printed, self.exit))
    }
}
