//! `sciagents control`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use itertools::Itertools;

use super::{Exit, text};
use crate::mesh::point::{rounded, significant};
use crate::protocol::{AgentState, Bulletin, Command};
use crate::store::checkpoint::mailbox::{self, Outcome, Refusal};

/// How long `status` waits for the job's answer, before it shows what the job last published.
const STATUS_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Arguments {
    /// The job's checkpoint folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(subcommand)]
    request: Request,
    /// Print the status as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Request {
    /// Show how far the run is, and each agent's state and residual
    Status,
    /// Write the present field into the folder, as a result file
    Snapshot,
    /// Save a checkpoint
    Save,
    /// Save, write the result so far, and end the job with exit status 3
    Stop,
    /// Start over from the initial values, with all that `set` has changed
    Reset,
    /// Change parameters, or a tolerance or a method: set power=80 solve.relaxation=robin
    Set {
        #[arg(value_name = "K=V", required = true)]
        settings: Vec<String>,
    },
}

pub fn execute(Arguments { folder, request, json }: Arguments) -> Exit {
    let command = match request {
        Request::Status => Command::Status,
        Request::Snapshot => Command::Snapshot,
        Request::Save => Command::Save,
        Request::Stop => Command::Stop,
        Request::Reset => Command::Reset,
        Request::Set { settings } => Command::Set(settings),
    };
    let (name, patience) = (folder.display(), if command == Command::Status { STATUS_PATIENCE } else { Duration::MAX });
    let reply = || {
        let is_busy = match mailbox::ask(&folder, &command, patience)? {
            Outcome::NoJob => {
                let cause =
                    format!("no job is running with the checkpoint folder {name}; give the folder of its --checkpoint");
                return Ok(Err((cause, Exit::BadInput)));
            }
            Outcome::Ended => return Ok(Err((format!("the job in {name} ended before it answered"), Exit::Failed))),
            Outcome::Answered(Err(Refusal::Refused(cause))) => return Ok(Err((cause, Exit::BadInput))),
            Outcome::Answered(Err(Refusal::Failed(cause))) => return Ok(Err((cause, Exit::Failed))),
            Outcome::Answered(Ok(news)) if command != Command::Status => {
                return Ok(Ok(text::paragraphs([Some(news)], &[])));
            }
            outcome => matches!(outcome, Outcome::Busy),
        };
        let bulletin = mailbox::bulletin(&folder)?;
        if is_busy {
            log::warn!("the job is in the middle of a long computation, so this is what it last reported");
        }
        std::io::Result::Ok(Ok(if json { serde_json::to_string_pretty(&bulletin)? } else { readable(&bulletin) }))
    };
    match reply().unwrap_or_else(|error| Err((format!("cannot reach the job through {name}: {error}"), Exit::Failed))) {
        Ok(reply) => text::print(&reply, Exit::Solved),
        Err((cause, exit)) => {
            cause.lines().for_each(|line| log::error!("{line}"));
            exit
        }
    }
}

fn readable(bulletin: &Bulletin) -> String {
    let Bulletin { state, seconds, ranks, iterations, .. } = bulletin;
    let steps =
        bulletin.steps.zip(bulletin.time).map(|(steps, time)| format!("{steps} step(s) to t = {}", rounded(time)));
    let counts = steps.into_iter().chain([format!("{iterations} iteration(s)")]).join(", ");
    let row = |(name, agent): (&String, &AgentState)| {
        [name.clone(), agent.state.clone(), agent.residual.map_or("-".into(), |residual| significant(residual, 2))]
    };
    let paragraphs = [
        Some(format!("The job is running, and {state}: {counts} on {ranks} rank(s), {seconds:.1} s")),
        text::table(["solver", "state", "residual"], bulletin.subdomains.iter().map(row)),
        text::table(["relaxer", "state", "residual"], bulletin.interfaces.iter().map(row)),
    ];
    text::paragraphs(paragraphs, &[])
}
