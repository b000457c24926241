//! Puts a model, the agents, a bus and a store together. Every rank runs the same task; the root gets the outcome.

mod census;
mod course;
mod overview;
mod probes;
mod steering;
mod summary;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::Instant;

use itertools::Itertools;

pub use census::Census;
use course::Course;
pub use overview::Overview;
pub use probes::ProbeValue;
pub use summary::{Status, Summary};

pub use crate::agent::executive::PROGRESS;
use crate::agent::executive::{Network, Phase, Plan, Schedule, Supervisor, Watcher, check_readiness};
use crate::agent::host::{Host, Observer};
use crate::agent::solver::{build_pieces, read_mesh_files};
use crate::bus::{Agreed, Bus};
use crate::fault::{Blame, Fault, Place, Result};
use crate::model::Model;
use crate::protocol::{Moment, Piece, Topic};
use crate::store::Target;

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub model: PathBuf,
    pub overrides: Vec<String>,
    pub refinements: u32,
}

/// Solves the model. The root gets the summary, which may be that of a failed run; bad input gets none.
pub async fn solve(bus: &Bus<'_>, census: &Census, job: &Job, output: &Path) -> Result<Option<Summary>> {
    let started = Instant::now();
    let (model, schedule) = read_model(bus, job).await?;
    let pieces = OnceCell::new();
    let mut run =
        Run { bus, census, job, supervisor: Supervisor::new(&model, started), schedule, network: None, summary: None };
    let outcome = async {
        let target = bus.agree(bus.is_root().then(|| claim_output(&model, output)).transpose()).await?;
        let host = run.prepare(&pieces).await?;
        Course::new(&mut run, host, target).follow().await
    };
    match outcome.await.map_err(Agreed::into_fault) {
        Err(fault) if fault.blame == Blame::Input || !bus.is_root() => Err(fault),
        Err(fault) => Ok(Some(run.take_summary().failed(fault.to_string()))),
        Ok(()) => Ok(bus.is_root().then(|| run.take_summary())),
    }
}

/// Does all that a run does before it factors. The root gets the overview.
pub async fn check(bus: &Bus<'_>, census: &Census, job: &Job) -> Result<Option<Overview>> {
    let (model, schedule) = read_model(bus, job).await?;
    let pieces = OnceCell::new();
    let mut run = Run {
        bus,
        census,
        job,
        supervisor: Supervisor::new(&model, Instant::now()),
        schedule,
        network: None,
        summary: None,
    };
    run.prepare(&pieces).await.map_err(Agreed::into_fault)?;
    let steps = run.schedule.map(|schedule| schedule.step_count);
    Ok(run.network.map(|network| Overview::new(&run.supervisor, &network, bus.ranks(), steps)))
}

async fn read_model(bus: &Bus<'_>, job: &Job) -> Result<(Model, Option<Schedule>)> {
    let with_schedule = |model: Model| {
        bus.is_root().then(|| model.check_reactions()).transpose()?;
        Ok((model.time.as_ref().map(|time| Schedule::new(&model, time)).transpose()?, model))
    };
    let read = bus.agree(crate::model::read(&job.model, &job.overrides).and_then(with_schedule)).await;
    read.map(|(schedule, model)| (model, schedule)).map_err(Agreed::into_fault)
}

struct Run<'m> {
    bus: &'m Bus<'m>,
    census: &'m Census,
    job: &'m Job,
    supervisor: Supervisor<'m>,
    schedule: Option<Schedule>,
    /// On the root, once they are known.
    network: Option<Network>,
    summary: Option<Summary>,
}

impl<'m> Run<'m> {
    /// The host borrows its pieces from `keep`.
    async fn prepare(&mut self, keep: &'m OnceCell<Vec<Piece>>) -> Result<Host<'m>, Agreed> {
        let (bus, model, machine, refinements) =
            (self.bus, self.supervisor.model, self.census.machine, self.job.refinements);
        let (stored, surveys) = bus.agree(read_mesh_files(model, bus.rank(), bus.ranks())).await?;
        let mut warnings = model.warnings.clone();
        let plan = |surveys: Vec<_>| {
            let plan = Plan::new(model, &surveys, machine, refinements)?;
            log::info!(target: PROGRESS, "meshing {} subdomain(s) on {} rank(s)", model.subdomains.len(), bus.ranks());
            warnings.extend(plan.warnings);
            Ok(plan.briefs.into_iter().map(|briefs| (plan.dim, plan.method, plan.typical_value, briefs)).collect())
        };
        let (dim, method, typical_value, briefs) = bus.try_consult(Topic::Survey, Ok(surveys), plan).await?;
        (self.supervisor.dim, self.supervisor.method, self.supervisor.typical_value) = (dim, method, typical_value);
        let (pieces, reports) = build_pieces(bus, model, briefs, stored, refinements).await?;
        self.network =
            bus.review(Topic::Network, reports, |reports| Network::new(model, dim, reports, warnings)).await?;
        self.supervisor.enter(Phase::Assembly);

        self.supervisor.observer = Observer::new(model, &pieces);
        if let Some(network) = &self.network {
            self.supervisor.watcher = Watcher::new(model, network);
            let pieces: usize = network.subdomains.iter().map(|report| report.pieces).sum();
            let (unknowns, interfaces) = (network.unknowns(), network.interfaces.len());
            log::info!(target: PROGRESS, "assembling {unknowns} unknowns in {pieces} piece(s), with {interfaces} interface(s)");
            self.supervisor.interfaces = network
                .interfaces
                .iter()
                .flat_map(|(&id, found)| found.pairs.iter().map(move |&pair| (pair, id)))
                .collect();
        }
        let start = self.schedule.as_ref().map_or_else(Moment::default, Schedule::start);
        let host = Host::new(bus, &mut self.supervisor, keep.get_or_init(|| pieces), start).await?;
        let check = |ranks: Vec<_>| {
            let network = self.network.as_mut().expect("the root knows the network");
            // A gap or a crack is the likeliest reason why a part floats, and no summary will show it.
            let explain = |_: &Fault| network.warnings.iter().for_each(|warning| log::warn!("{warning}"));
            let warnings = check_readiness(model, dim, &ranks, machine).inspect_err(explain)?;
            network.warnings.extend(warnings);
            Ok(())
        };
        bus.review(Topic::Readiness, host.readiness(method), check).await?;
        Ok(host)
    }

    /// As much as is known.
    fn take_summary(&mut self) -> Summary {
        let (model, ranks) = (self.supervisor.model, self.bus.ranks());
        let unsolved = || self.network.as_ref().map(|network| Summary::new(&self.supervisor, network, ranks));
        let summary = self.summary.take().or_else(unsolved).unwrap_or_else(|| Summary::empty(model, ranks));
        Summary { seconds: self.supervisor.seconds().into(), ..summary }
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
