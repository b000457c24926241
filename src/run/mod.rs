//! Puts a model, the agents, a bus and a store together. Every rank runs the same task; the root gets the outcome.

mod census;
mod overview;
mod stopwatch;
mod summary;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use itertools::Itertools;

pub use census::Census;
pub use overview::Overview;
use stopwatch::{Phase, Stopwatch};
pub use summary::{ProbeValue, Status, Summary};

use crate::agent::executive::{Monitor, Network, Plan, check_readiness};
use crate::agent::solver::{Host, Solved, build_pieces, read_mesh_files};
use crate::bus::{Agreed, Bus};
use crate::fault::{Blame, Fault, Place, Result};
use crate::model::Model;
use crate::protocol::Topic;
use crate::store::{Target, Writer};

/// The log target of lines that a terminal may overwrite with the next.
pub const PROGRESS: &str = "progress";

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub model: PathBuf,
    pub overrides: Vec<String>,
    pub refinements: u32,
}

/// Solves the model. The root gets the summary, which may be that of a failed run; bad input gets none.
pub async fn solve(bus: &Bus<'_>, census: &Census, job: &Job, output: &Path) -> Result<Option<Summary>> {
    let mut run = Run::new(bus, census, job);
    let model = run.read_model().await.map_err(Agreed::into_fault)?;
    let outcome = run.solve(&model, output).await.map_err(Agreed::into_fault);
    match outcome {
        Err(fault) if fault.blame == Blame::Input || !bus.is_root() => Err(fault),
        Err(fault) => Ok(Some(run.take_summary(&model).failed(fault.to_string()))),
        Ok(()) => Ok(bus.is_root().then(|| run.take_summary(&model))),
    }
}

/// Does all that a run does before it factors. The root gets the overview.
pub async fn check(bus: &Bus<'_>, census: &Census, job: &Job) -> Result<Option<Overview>> {
    let mut run = Run::new(bus, census, job);
    let model = run.read_model().await.map_err(Agreed::into_fault)?;
    run.prepare(&model).await.map_err(Agreed::into_fault)?;
    Ok(run.network.map(|network| Overview::new(&model, &network, bus.ranks())))
}

struct Run<'r> {
    bus: &'r Bus<'r>,
    census: &'r Census,
    job: &'r Job,
    stopwatch: Stopwatch,
    /// On the root, once they are known.
    network: Option<Network>,
    summary: Option<Summary>,
}

impl<'r> Run<'r> {
    fn new(bus: &'r Bus<'r>, census: &'r Census, job: &'r Job) -> Self {
        Self { bus, census, job, stopwatch: Stopwatch::start(), network: None, summary: None }
    }

    async fn read_model(&self) -> Result<Model, Agreed> {
        self.bus.agree(crate::model::read(&self.job.model, &self.job.overrides)).await
    }

    async fn prepare<'m>(&mut self, model: &'m Model) -> Result<Host<'m>, Agreed> {
        let (bus, machine, refinements) = (self.bus, self.census.machine, self.job.refinements);
        let (stored, surveys) = bus.agree(read_mesh_files(model, bus.rank(), bus.ranks())).await?;
        let (mut dim, mut warnings) = (0, model.warnings.clone());
        let plan = |surveys: Vec<_>| {
            let plan = Plan::new(model, &surveys, machine, refinements)?;
            log::info!(target: PROGRESS, "meshing {} subdomain(s) on {} rank(s)", model.subdomains.len(), bus.ranks());
            dim = plan.dim;
            warnings.extend(plan.warnings);
            Ok(plan.briefs)
        };
        let briefs = bus.try_consult(Topic::Survey, Ok(surveys), plan).await?;
        let (pieces, reports) = build_pieces(bus, model, briefs, stored, refinements).await?;
        self.network =
            bus.review(Topic::Network, reports, |reports| Network::new(model, dim, reports, warnings)).await?;
        self.stopwatch.enter(Phase::Assembly);

        if let Some(network) = &self.network {
            let pieces: usize = network.subdomains.iter().map(|report| report.pieces).sum();
            let (unknowns, interfaces) = (network.unknowns(), network.interfaces.len());
            log::info!(target: PROGRESS, "assembling {unknowns} unknowns in {pieces} piece(s), with {interfaces} interface(s)");
        }
        let host = Host::new(bus, model, pieces).await?;
        let check = |ranks: Vec<_>| {
            let network = self.network.as_mut().expect("the root knows the network");
            // A gap or a crack is the likeliest reason why a part floats, and no summary will show it.
            let explain = |_: &Fault| network.warnings.iter().for_each(|warning| log::warn!("{warning}"));
            let warnings = check_readiness(model, dim, &ranks, machine).inspect_err(explain)?;
            network.warnings.extend(warnings);
            Ok(())
        };
        bus.review(Topic::Readiness, host.readiness(), check).await?;
        Ok(host)
    }

    async fn solve(&mut self, model: &Model, output: &Path) -> Result<(), Agreed> {
        let bus = self.bus;
        let target = bus.agree(bus.is_root().then(|| claim_output(model, output)).transpose()).await?;
        let host = self.prepare(model).await?;
        self.stopwatch.enter(Phase::Setup);
        self.announce("factoring");

        let mut monitor = Monitor::new(model.solve, model.subdomains.len());
        let judge = |reports: Vec<_>| {
            let (rounds, verdict) = (monitor.history.overall.len(), monitor.judge(&reports));
            if monitor.history.overall.len() > rounds.max(1) {
                log::info!(target: PROGRESS, "iteration {}: error {:.1e}", monitor.iterations(), monitor.error());
            }
            verdict
        };
        let solved = host.solve(bus, || self.stopwatch.enter(Phase::Solve), judge).await?;
        let measurements = solved.measure(bus, model).await?;
        self.summary = self.network.as_ref().zip(measurements).map(|(network, measurements)| {
            Summary::new(model, network, bus.ranks()).measured(model, network, &monitor, &solved, measurements)
        });

        self.stopwatch.enter(Phase::Write);
        self.announce(&format!("writing {}", output.display()));
        self.write(model, &solved, &monitor, target).await
    }

    async fn write(
        &mut self,
        model: &Model,
        solved: &Solved<'_>,
        monitor: &Monitor,
        target: Option<Target>,
    ) -> Result<(), Agreed> {
        let sizes = self.network.iter().flat_map(|network| &network.subdomains).map(|report| report.size).collect_vec();
        let mut writer = target.map(|target| Writer::new(target, &sizes));
        solved.stream(self.bus, |block| writer.as_mut().expect("the root has a writer").write(block)).await;
        let written = match (writer, &mut self.summary, &self.network) {
            (Some(writer), Some(summary), Some(network)) => {
                summary.seconds = self.stopwatch.read();
                writer.finish(&summary.record(model, network, &monitor.history, self.job.refinements))
            }
            _ => Ok(()),
        };
        self.bus.agree(written).await
    }

    fn announce(&self, step: &str) {
        if self.bus.is_root() {
            log::info!(target: PROGRESS, "{step}");
        }
    }

    /// As much as is known.
    fn take_summary(&mut self, model: &Model) -> Summary {
        let unsolved = || self.network.as_ref().map(|network| Summary::new(model, network, self.bus.ranks()));
        let summary = self.summary.take().or_else(unsolved).unwrap_or_else(|| Summary::empty(model, self.bus.ranks()));
        Summary { seconds: self.stopwatch.read(), ..summary }
    }
}

fn claim_output(model: &Model, output: &Path) -> Result<Target> {
    let mesh_files = model.subdomains.iter().filter_map(|subdomain| subdomain.mesh_file());
    let mut inputs = model.files.iter().map(|file| file.path.as_path()).chain(mesh_files).unique();
    if let Ok(existing) = output.canonicalize()
        && inputs.any(|input| input.canonicalize().is_ok_and(|input| input == existing))
    {
        let place = Place { source: format!("-o {}", output.display()), line: None };
        return Err(Fault::input(&place, "the result would replace a file of the model; choose another name"));
    }
    Target::claim(output)
}
