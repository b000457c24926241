//! `sciagents conform`.

use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;

use super::{Common, Exit, launch, text};
use crate::bus::{Bus, local};
use crate::run::{Conformance, Finding};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// The subdomains whose solvers to try
    #[arg(default_value = "*")]
    subdomain: String,
}

pub async fn execute(bus: &Bus<'_>, Arguments { common, subdomain }: Arguments) -> Exit {
    let (census, job) = (launch::start_threads(bus, common.threads).await, common.job());
    if !bus.is_root() {
        return Exit::Solved;
    }
    let folder = PathBuf::from(common.model.file_stem().unwrap_or_default()).with_added_extension("conform");
    let task = async |bus: &Bus<'_>| crate::run::conform(bus, &census, &job, &subdomain, &folder).await;
    let Conformance { findings, fault } = match local::run(1, 0, task).swap_remove(0) {
        Ok(conformance) => conformance,
        Err(fault) => return super::report(&fault),
    };
    let exit = match fault {
        // A problem that the trials found is the likely cause of any fault, so the fault is not reported.
        _ if findings.values().flatten().any(|finding| finding.problem.is_some()) => Exit::Failed,
        Some(fault) => return super::report(&fault),
        None => Exit::Solved,
    };
    let line = |Finding { test, problem }: &Finding| match problem {
        None => format!("  ok     {test}"),
        Some(problem) => format!("  WRONG  {problem}"),
    };
    let readable = || {
        let paragraph =
            |(name, all): (_, &Vec<_>)| format!("Subdomain \"{name}\"\n{}", all.iter().map(line).join("\n"));
        findings.iter().map(paragraph).join("\n\n")
    };
    let json = || serde_json::to_string_pretty(&serde_json::json!({ "subdomains": findings })).expect("plain data");
    text::print(&if common.json { json() } else { readable() }, exit)
}
