//! Tries outside solvers alone, on the faces where they meet their model.

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Census, Job, Run, read_model};
use crate::agent::outside::{Finding, Launch, Trial};
use crate::bus::Bus;
use crate::fault::{Fault, Place, Result};
use crate::model::Pattern;

pub struct Conformance {
    /// The findings, by subdomain name.
    pub findings: IndexMap<String, Vec<Finding>>,
    /// Any other fault that would keep a run from starting.
    pub fault: Option<Fault>,
}

/// Tries the outside solvers of the subdomains that match `pattern`. The bus must have one rank. Logs go to `folder`.
pub async fn conform(bus: &Bus<'_>, census: &Census, job: &Job, pattern: &str, folder: &Path) -> Result<Conformance> {
    let read = read_model(bus, job);
    let mut run = Run::new(bus, census, job, &read, 0.0).await?;
    let all = &run.supervisor.model.subdomains;
    let subdomains =
        all.iter().positions(|it| it.solver.is_some() && Pattern::new(pattern).matches(&it.name)).collect_vec();
    if subdomains.is_empty() {
        let place = Place { source: job.model.display().to_string(), line: None };
        return Err(Fault::input(&place, format!("no subdomain that is called \"{pattern}\" has a `solver`")));
    }
    run.launch = Some(Launch {
        folder: folder.into(),
        saves: false,
        trial: Some(Trial { subdomains, findings: Default::default() }),
    });
    let fault = run.prepare().await.err().map(|fault| fault.into_fault());
    let trial = run.launch.and_then(|launch| launch.trial).expect("it was just set");
    let findings = trial.findings.into_inner().expect("a panic ends the run").into_iter();
    Ok(Conformance { findings: findings.map(|(index, findings)| (all[index].name.clone(), findings)).collect(), fault })
}
