//! `sciagents run`.

use std::path::PathBuf;

use clap::Args;

use super::conclusion::{Conclusion, conclude};
use super::interrupt::{EarlyStop, exit_now};
use super::{Common, Exit, launch};
use crate::bus::Bus;
use crate::run::{Census, Job, Joining, Keeping};
use crate::store::{Notebook, keep_as_private_as};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// The result file [default: the model's stem plus .hdf, in the current folder]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Differentiate every probe and flow by these parameters: --sensitivity k,R
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = super::trimmed)]
    sensitivity: Vec<String>,
    /// Record every message between agents, with its vector clock
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Leave the pieces where they are, even if a rank becomes slow
    #[arg(long)]
    no_migration: bool,
    #[command(flatten)]
    saving: Saving,
    #[command(flatten)]
    bridging: Bridging,
}

#[derive(Args)]
#[command(next_help_heading = "Bridged jobs")]
struct Bridging {
    /// Host only these subdomains; `*` is a wildcard
    #[arg(long, value_name = "PATTERN", requires = "join")]
    only: Vec<String>,
    /// Meet the jobs that host the others through this folder
    #[arg(long, value_name = "DIR", requires = "only")]
    join: Option<PathBuf>,
    /// How long to wait for them
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds, requires = "join")]
    join_timeout: f64,
    /// Where they can reach this job, if they run on other hosts
    #[arg(long, value_name = "HOST[:PORT]", default_value = "127.0.0.1", requires = "join")]
    listen: String,
}

#[derive(Args)]
#[command(next_help_heading = "Checkpoints")]
struct Saving {
    /// Save the run in this folder: at intervals, at its end, and when a signal stops it
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// The time from one checkpoint to the next
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds, requires = "checkpoint")]
    checkpoint_every: f64,
    /// Save and stop after this time, with exit status 4
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "checkpoint")]
    time_limit: Option<f64>,
    /// Go on from the folder's last checkpoint, if it has one
    #[arg(long, requires = "checkpoint")]
    resume: bool,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (0.0..1e12).contains(seconds))
        .ok_or("expected a number of seconds, such as 3600")
}

pub async fn execute(
    bus: &Bus<'_>,
    Arguments { common, output, sensitivity: sensitivities, trace, no_migration, saving, bridging }: Arguments,
) -> Exit {
    let Saving { checkpoint, checkpoint_every: every, time_limit, resume: resumes } = saving;
    let keeping = checkpoint.map(|folder| Keeping { folder, every, time_limit, resumes });
    if bridging.join.is_none() {
        EarlyStop { is_root: bus.is_root(), ranks: bus.ranks(), is_json: common.json, saves: keeping.is_some() }
            .allow();
    }
    let census = launch::start_threads(bus, common.threads).await;
    let output = output.unwrap_or_else(|| super::named_after(&common.model, "hdf"));
    keep_as_private_as(&output);
    let job = Job { trace, keeping, sensitivities, heeds_signals: true, stays_in_place: no_migration, ..common.job() };
    let is_json = common.json;
    let Bridging { only, join, join_timeout: timeout, listen } = bridging;
    let solve = async |bus: &Bus<'_>, job: Job| {
        let census = if job.joined.is_some() {
            Census::take(bus, Some(census.seat.threads), Notebook::scores().as_ref()).await
        } else {
            census
        };
        let outcome = Box::pin(crate::run::solve(bus, &census, &job, &output)).await;
        conclude(bus, outcome, is_json, &output).await
    };
    let conclusion = match join {
        None => solve(bus, job).await,
        Some(folder) => {
            let abandon = move |summary| exit_now(Conclusion::of(&summary, is_json, "").deliver());
            match (Joining { only, folder, timeout, listen }).run(bus, &job, &output, abandon, solve).await {
                Ok(conclusion) => conclusion,
                Err(outcome) => conclude(bus, outcome, is_json, &output).await,
            }
        }
    };
    conclusion.map_or(Exit::Solved, Conclusion::deliver)
}
