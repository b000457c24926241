//! `sciagents run`.

use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;

use super::conclusion::{Conclusion, conclude};
use super::{Common, Exit, launch, text};
use crate::bus::Bus;
use crate::mesh::point::{rounded, significant};
use crate::run::{Census, Job, Joining, Keeping, ProbeValue, Status, Summary};
use crate::store::Notebook;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// The result file [default: the model's stem plus .hdf, in the current folder]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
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
    /// Save the run in this folder: at intervals, at its end, and on SIGUSR1 or SIGTERM, which then stop it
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

impl Arguments {
    pub fn saves(&self) -> bool {
        self.saving.checkpoint.is_some()
    }
}

pub async fn execute(
    bus: &Bus<'_>,
    Arguments { common, output, trace, no_migration, saving, bridging }: Arguments,
) -> Exit {
    let Saving { checkpoint, checkpoint_every: every, time_limit, resume: resumes } = saving;
    let keeping = checkpoint.map(|folder| Keeping { folder, every, time_limit, resumes });
    let census = launch::start_threads(bus, common.threads).await;
    let output = output.unwrap_or_else(|| super::named_after(&common.model, "hdf"));
    let (job, is_json) = (Job { trace, keeping, stays_in_place: no_migration, ..common.job() }, common.json);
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
            let abandon = move |summary| {
                let exit = Conclusion::of(&summary, is_json, "").deliver();
                // SAFETY: it only ends the process. `exit` would close HDF5 while the main thread may be using it.
                unsafe { libc::_exit(exit as i32) }
            };
            match (Joining { only, folder, timeout, listen }).run(bus, &job, &output, abandon, solve).await {
                Ok(conclusion) => conclusion,
                Err(outcome) => conclude(bus, outcome, is_json, &output).await,
            }
        }
    };
    conclusion.map_or(Exit::Solved, Conclusion::deliver)
}

pub(super) fn readable(summary: &Summary, output: &str) -> String {
    let Summary { iterations, unknowns, ranks, .. } = summary;
    let steps = summary
        .steps
        .zip(summary.time)
        .map_or_else(String::new, |(steps, time)| format!("{steps} step(s) to t = {}, ", rounded(time)));
    let counts = format!(
        "{steps}{iterations} iteration(s): {unknowns} unknowns on {ranks} rank(s), {:.2} s",
        summary.seconds.total
    );
    let headline = match summary.status {
        Status::Converged => format!("Converged in {counts}. The result is in {output}"),
        Status::Stopped if *unknowns == 0 => "STOPPED before the start".to_owned(),
        Status::Stopped => format!("STOPPED after {counts}. The result so far is in {output}"),
        Status::Failed if *unknowns == 0 => "FAILED".to_owned(),
        Status::Failed => format!("FAILED after {counts}"),
    };
    let mut paragraphs = vec![Some(summary.title.iter().chain([&headline]).join("\n"))];
    if summary.balance.is_nan() {
        return text::paragraphs(paragraphs, &summary.warnings);
    }

    let probes = summary.probes.iter().map(|(name, value)| [name.clone(), probe(value, summary.locations.get(name))]);
    let subdomains = summary.subdomains.iter().map(|(name, range)| {
        let [min, max] =
            [range.min, range.max].map(|value| if value.is_nan() { "-".to_owned() } else { rounded(value) });
        [name.clone(), min, max, range.unknowns.to_string(), text::ranks(&range.ranks)]
    });
    let boundaries =
        summary.boundaries.iter().map(|(name, out)| [name.clone(), rounded(out.flow), rounded(out.measure)]);
    let interfaces = summary.interfaces.iter().map(|(name, across)| {
        [name.clone(), format!("{} -> {}", across.from, across.to), rounded(across.flow), rounded(across.measure)]
    });
    let watches = (summary.watches.iter())
        .map(|(name, firing)| [name.clone(), if firing.fired { firing.describe() } else { "no".to_owned() }]);
    let error = summary.error.map(|error| {
        format!(
            "Error against `exact`: {} in L2 (relative), {} at the nodes",
            significant(error.l2, 3),
            significant(error.max, 3)
        )
    });
    paragraphs.extend([
        text::table(["probe", "value"], probes),
        text::table(["watch", "fired"], watches),
        text::table(["subdomain", "min", "max", "unknowns", "ranks"], subdomains),
        text::table(["boundary", "flow out", "measure"], boundaries),
        text::table(["interface", "direction", "flow", "measure"], interfaces),
        Some(format!("Flows and sources balance to {}", significant(summary.balance, 2))),
        (summary.estimated_error.filter(|error| !error.is_nan()))
            .map(|error| format!("Estimated error: {} in L2 (relative)", significant(error, 2))),
        error,
    ]);
    text::paragraphs(paragraphs, &summary.warnings)
}

fn probe(value: &ProbeValue, location: Option<&Vec<f64>>) -> String {
    match (value, location) {
        (ProbeValue::One(value), None) => rounded(*value),
        (ProbeValue::One(value), Some(at)) => {
            format!("{} at ({})", rounded(*value), at.iter().map(|&x| rounded(x)).join(", "))
        }
        (ProbeValue::Line(values), _) => {
            let extreme = |pick: fn(f64, f64) -> f64| rounded(values.iter().copied().fold(f64::NAN, pick));
            format!("{} values from {} to {}; --json lists them", values.len(), extreme(f64::min), extreme(f64::max))
        }
    }
}
