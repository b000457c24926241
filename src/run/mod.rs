//! Puts a model, the agents, a bus and a store together. Every rank runs the same task; the root gets the outcome.

mod accuracy;
mod baseline;
mod bridge;
mod by_probe;
mod census;
mod conformance;
mod crossing;
mod doubts;
mod driver;
mod expectation;
mod files;
mod fit;
mod inquiry;
mod overview;
mod probes;
mod record;
mod score;
mod sensitivity;
mod steering;
mod summary;
mod sweep;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;

use accuracy::Estimator;
use baseline::{Baseline, Heritage};
pub use bridge::Joining;
pub use by_probe::ByProbe;
pub use census::Census;
pub use conformance::{Conformance, conform};
use driver::{Driver, TransientState};
pub use fit::{Fit, Free};
pub use inquiry::{Answer, Inquiry};
pub use overview::Overview;
pub use probes::ProbeValue;
pub use score::{Scoreboard, score};
pub use summary::{Bars, BoundaryFlow, FieldSummary, InterfaceFlow, Load, Status, Summary, Uncertainty};
pub use sweep::{Axis, Sweep};

use crate::adviser::{Platform, Timetable};
use crate::agent::Supervisor;
use crate::agent::adviser_client::AdviserClient;
pub use crate::agent::executive::PROGRESS;
use crate::agent::executive::{
    Executive, Network, Observer, Phase, Plan, Schedule, StepControl, Watcher, check_readiness,
};
pub use crate::agent::keeper::Keeping;
use crate::agent::keeper::{Keeper, Saved};
use crate::agent::messages::{Brief, Survey};
pub use crate::agent::outside::Finding;
use crate::agent::outside::{Launch, OutsideSolver};
use crate::agent::solver::{Stored, build_pieces, survey_shapes};
use crate::bus::{Agreed, Bus};
use crate::fault::{Blame, Fault, Result};
use crate::host::Host;
use crate::model::{Model, Reaction};
use crate::physics::Law;
use crate::protocol::{TimeLevel, Topic};
use crate::signals;
use crate::space::FunctionSpace;
use crate::store::Notebook;

/// A signal to all processes of a job may end an outside solver this long before it reaches the ranks.
const SIGNAL_SPREAD: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub model: PathBuf,
    pub overrides: Vec<String>,
    pub refinements: u32,
    /// Where to record every message.
    pub trace: Option<PathBuf>,
    pub keeping: Option<Keeping>,
    /// Whether the process catches signals, so that the run must poll for them.
    pub heeds_signals: bool,
    pub joined: Option<bridge::Joined>,
    /// The history of runs, to which `check` fits its forecast and a run adds its cost.
    pub history: Option<Notebook>,
    /// Whether pieces are kept from migrating.
    pub stays_in_place: bool,
    /// The laws of the scalar fields, if they are not the built-in ones.
    pub laws: Option<&'static [Law]>,
    /// The parameters by which the outputs are differentiated.
    pub sensitivities: Vec<String>,
    /// Whether other runs of the model follow, as in a sweep or a fit.
    pub is_in_study: bool,
    /// As in `Time`.
    pub landings: Vec<f64>,
}

impl Job {
    fn wants_baseline(&self) -> bool {
        self.is_in_study || !self.sensitivities.is_empty()
    }
}

/// The outcome of a run, and the baseline that it has `left`.
struct Attempt {
    outcome: Result<Option<Summary>>,
    left: Option<Baseline>,
    /// Whether it has run on the meshes of an earlier baseline.
    has_taken_over: bool,
}

impl Job {
    fn read_model(&self) -> Result<Model> {
        crate::model::read(&self.model, &self.overrides, Some(crate::store::open_earlier))
    }
}

/// Solves the model. The root gets the summary, which may be that of a failed run; bad input gets none.
pub async fn solve(bus: &Bus<'_>, census: &Census, job: &Job, output: &Path) -> Result<Option<Summary>> {
    attempt(bus, census, job, output, None).await.outcome
}

/// Like `solve`, on the meshes of an `earlier` run if they serve.
async fn attempt(bus: &Bus<'_>, census: &Census, job: &Job, output: &Path, earlier: Option<Baseline>) -> Attempt {
    let (started, read) = (bus.seconds(), read_model(bus, job));
    let mut run = match Run::new(bus, census, job, &read, started).await {
        Ok(run) => run,
        Err(fault) => return Attempt { outcome: Err(fault), left: earlier, has_taken_over: false },
    };
    let earlier = earlier.filter(|baseline| baseline.serves(run.supervisor.model));
    let has_taken_over = earlier.is_some();
    let outcome = async {
        let model = run.supervisor.model;
        bus.agree(sensitivity::check_parameters(model, &job.sensitivities)).await?;
        let mut saved = run.start_keeper().await?;
        let target = bus.agree(bus.is_head().then(|| files::claim_output(model, output)).transpose()).await?;
        if job.trace.is_some() || job.joined.as_ref().is_some_and(|joined| joined.is_traced) {
            let path = job.trace.as_ref().filter(|_| bus.is_root());
            bus.start_trace(bus.agree(path.map(|path| files::claim_trace(model, path, output)).transpose()).await?);
        }
        run.launch =
            Some(Launch { folder: output.with_extension("solvers"), saves: job.keeping.is_some(), trial: None });
        if let Some(Saved { checkpoint, .. }) = &saved
            && !run.recall_discretisation(checkpoint.as_ref()).await?
        {
            run.start_over();
            saved = None;
        }
        let host = match earlier {
            Some(baseline) => run.take_over(baseline).await?,
            None => run.begin(saved.is_some()).await?,
        };
        Driver::new(&mut run, host, output, target).follow(saved).await
    };
    let outcome = outcome.await.map_err(Agreed::into_fault);
    signals::defer();
    let has_begun = run.summary.is_some() || run.supervisor.keeper.as_ref().is_some_and(|keeper| keeper.has_polled);
    let interruption = if outcome.is_err() { run.signal_behind_failure().await.filter(|_| !has_begun) } else { None };
    let traced =
        bus.end_trace().await.map_err(|error| files::trace_failure(&job.trace.clone().unwrap_or_default(), &error));
    if outcome.is_ok() {
        run.remember().await;
    }
    let left = run.baseline.take().filter(|_| outcome.is_ok());
    let outcome = match outcome.and(traced) {
        Err(fault) if fault.blame == Blame::Input || !bus.is_root() => Err(fault),
        Err(_) if let Some(reason) = interruption => Ok(Some(Summary::suspended_at_start(reason, bus.ranks()))),
        Err(fault) => Ok(Some(run.take_summary().failed(fault.to_string()))),
        Ok(()) => Ok(bus.is_root().then(|| run.take_summary())),
    };
    Attempt { outcome, left, has_taken_over }
}

/// Does all that a run does before it factors. The root gets the overview.
pub async fn check(bus: &Bus<'_>, census: &Census, job: &Job) -> Result<Option<Overview>> {
    let read = read_model(bus, job);
    let mut run = Run::new(bus, census, job, &read, 0.0).await?;
    run.prepare().await.map_err(Agreed::into_fault)?;
    Ok(Overview::new(&run))
}

fn read_model(bus: &Bus<'_>, job: &Job) -> Rc<Result<Model>> {
    if let Some(joined) = &job.joined {
        return Rc::new(Ok(joined.model.clone()));
    }
    bus.shared(|| {
        let model = job.read_model()?;
        model.check_reactions().map(|()| model.landing_at(&job.landings))
    })
}

/// The meshes that a rank has before the plan is made.
#[derive(Default)]
struct Meshes {
    stored: Stored,
    surveys: Vec<Survey>,
    /// How often all meshes are still to be halved.
    refinements: u32,
    /// Whether the plan leaves these meshes to be refined.
    will_adapt: bool,
    warnings: Vec<String>,
}

struct Run<'m> {
    bus: &'m Bus<'m>,
    census: &'m Census,
    job: &'m Job,
    supervisor: Supervisor<'m>,
    adviser_client: AdviserClient,
    schedule: Option<Schedule>,
    /// The meshes, if they have been made already.
    meshes: Option<Meshes>,
    /// Whether a plan may leave the meshes to be refined.
    may_adapt: bool,
    estimator: Option<Estimator<'m>>,
    /// The control that the time steps start with.
    steps: StepControl,
    /// How to start outside solvers. If it is `None`, none starts.
    launch: Option<Launch>,
    /// The network and, below, the summary: on the root only, once they are known.
    network: Option<Network>,
    summary: Option<Summary>,
    heritage: Heritage,
    /// Set once the run is finished, if the job wants one.
    baseline: Option<Baseline>,
}

impl<'m> Run<'m> {
    /// `started` is the start of the run on the bus's clock.
    async fn new(
        bus: &'m Bus<'m>,
        census: &'m Census,
        job: &'m Job,
        read: &'m Result<Model>,
        started: f64,
    ) -> Result<Self> {
        let with_schedule =
            |model: &'m Model| Ok((model, model.time.as_ref().map(|time| Schedule::new(model, time)).transpose()?));
        let read = read.as_ref().map_err(Fault::clone).and_then(with_schedule);
        let (model, schedule) = bus.agree(read).await.map_err(Agreed::into_fault)?;
        let supervisor = Supervisor { executive: Executive::new(model, move || bus.seconds() - started), keeper: None };
        Ok(Self {
            bus,
            census,
            job,
            supervisor,
            adviser_client: AdviserClient::default(),
            schedule,
            meshes: None,
            may_adapt: model.solve.accuracy.is_some(),
            estimator: None,
            steps: StepControl::default(),
            launch: None,
            network: None,
            summary: None,
            heritage: Heritage::default(),
            baseline: None,
        })
    }

    /// Starts the keeper, and returns the checkpoint that the run resumes from, if any.
    async fn start_keeper(&mut self) -> Result<Option<Saved<TransientState>>, Agreed> {
        let (bus, model) = (self.bus, self.supervisor.model);
        let Some(keeping) = &self.job.keeping else {
            let Some(watch) = model.watches.iter().find(|watch| matches!(watch.then, Reaction::Save)) else {
                self.supervisor.keeper = self.job.heeds_signals.then(|| Keeper::new(model));
                return Ok(None);
            };
            let cause = format!("watch \"{}\" has nowhere to save; add --checkpoint DIR", watch.name);
            return bus.agree(Err(Fault::input(&watch.place, cause))).await;
        };
        let hosted: Vec<usize> = (0..model.subdomains.len()).filter(|&subdomain| bus.hosts(subdomain)).collect();
        let (keeper, saved) = Keeper::start(bus, model, keeping, self.job.refinements, &hosted).await?;
        self.supervisor.keeper = Some(keeper);
        Ok(saved)
    }

    fn timetable(&self) -> Timetable {
        self.schedule.as_ref().map(Schedule::timetable).unwrap_or_default()
    }

    /// The level of the lines of progress.
    fn log_level(&self) -> log::Level {
        if self.supervisor.is_trial { log::Level::Debug } else { log::Level::Info }
    }

    /// Leaves a checkpoint of format 1 aside, whose meshes were refined for an `accuracy`.
    fn start_over(&mut self) {
        self.supervisor.keeper.iter_mut().flat_map(|keeper| &mut keeper.tally).for_each(|tally| tally.resumed = false);
        if self.bus.is_head() {
            log::warn!(
                "the checkpoint is of format 1 and lacks the meshes that `accuracy` chose, so the run starts over"
            );
        }
    }

    /// The reason to stop, if a signal may have ended an outside solver. All ranks call this after a failure.
    async fn signal_behind_failure(&self) -> Option<String> {
        if !self.job.heeds_signals || !self.supervisor.model.has_outside_parts() {
            return None;
        }
        let failed = Instant::now();
        while signals::reason().is_none() && failed.elapsed() < SIGNAL_SPREAD {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.bus.combine(Topic::Control, signals::reason(), Option::or).await
    }

    /// Has the executive plan the run. Returns this rank's meshes, and the briefs for the subdomains that it leads.
    async fn plan(&mut self) -> Result<(Meshes, Vec<Brief>), Agreed> {
        let (bus, model, machine) = (self.bus, self.supervisor.model, self.census.machine);
        let read = || {
            let (stored, surveys) = survey_shapes(model, bus)?;
            Ok(Meshes { stored, surveys, refinements: self.job.refinements, ..Meshes::default() })
        };
        let may_adapt = self.may_adapt && self.meshes.is_none();
        let mut meshes = bus.agree(self.meshes.take().map_or_else(read, Ok)).await?;
        let (surveys, refinements, warnings) = (meshes.surveys.clone(), meshes.refinements, &mut meshes.warnings);
        let (timetable, level) = (self.timetable(), self.log_level());
        let plan = |questions: Vec<_>| {
            let (surveys, seats): (Vec<_>, Vec<_>) = questions.into_iter().unzip();
            let plan = |will_adapt: bool| {
                let homes = (0..model.subdomains.len()).map(|subdomain| bus.home(subdomain)).collect();
                Plan::new(
                    model,
                    &surveys,
                    Platform { machine, seats: seats.clone(), homes },
                    (refinements, will_adapt),
                    timetable,
                )
            };
            let first = plan(may_adapt)?;
            let will_adapt =
                may_adapt && first.adviser.unknowns(model) <= accuracy::most_unknowns(model, first.dim, timetable);
            let plan = if will_adapt == may_adapt { first } else { plan(false)? };
            log::log!(target: PROGRESS, level, "meshing {} subdomain(s) on {} rank(s)", model.subdomains.len(), bus.ranks());
            warnings.extend(plan.warnings);
            let trial =
                self.adviser_client.adviser.insert(plan.adviser).trial(model).filter(|_| level == log::Level::Info);
            Ok(plan
                .briefs
                .into_iter()
                .map(|briefs| (plan.dim, trial, plan.typical_value, will_adapt, briefs))
                .collect())
        };
        let question = Ok((surveys, self.census.seat));
        let (dim, trial, typical_value, will_adapt, briefs) = bus.try_consult(Topic::Survey, question, plan).await?;
        (self.supervisor.executive.dim, self.adviser_client.trial, self.supervisor.executive.typical_value) =
            (dim, trial, typical_value);
        Ok((Meshes { will_adapt, ..meshes }, briefs))
    }

    /// Chooses the meshes, unless the run `resumes` on those of its checkpoint, and gives this rank its pieces.
    async fn begin(&mut self, resumes: bool) -> Result<Host<'m>, Agreed> {
        let (job, accuracy) = (self.job, self.supervisor.model.solve.accuracy);
        let needs_drafts = !resumes && (accuracy.is_some() || job.keeping.is_some() || job.wants_baseline());
        let guess = if needs_drafts { self.choose_discretisation().await? } else { None };
        let mut host = self.prepare().await?;
        if let Some((space, state)) = guess {
            _ = host.take_up_interpolated(self.bus, &space, &state).await;
        }
        if job.wants_baseline() {
            host.keep_factors();
        }
        Ok(host)
    }

    /// Mixed units, a gap or a crack may well be the cause of a refusal, and no summary will show their warnings.
    fn explain(&self, warnings: &[String]) {
        if self.bus.is_root() && !self.supervisor.is_nearby {
            warnings.iter().for_each(|it| log::warn!("{it}"));
        }
    }

    /// Meshes the model, and gives this rank its pieces.
    async fn prepare(&mut self) -> Result<Host<'m>, Agreed> {
        let (bus, model) = (self.bus, self.supervisor.model);
        let (Meshes { stored, refinements, warnings, .. }, briefs) = self.plan().await?;
        let (dim, warnings) = (self.supervisor.dim, [model.warnings.clone(), warnings].concat());
        let (pieces, reports, outside_solvers) =
            build_pieces(bus, model, briefs, stored, refinements, &mut self.adviser_client, self.launch.as_ref())
                .await
                .inspect_err(|_| self.explain(&warnings))?;
        self.supervisor.method = self.adviser_client.method;
        let connect =
            |reports| Network::new(model, dim, reports, warnings.clone()).inspect_err(|_| self.explain(&warnings));
        self.network = bus.review(Topic::Network, reports, connect).await?;
        self.supervisor.enter(Phase::Assembly);
        self.host_on(FunctionSpace::new(model, pieces).into(), outside_solvers).await
    }

    /// Gives the pieces of the network their equations, and checks that they can be solved.
    async fn host_on(
        &mut self,
        space: Arc<FunctionSpace>,
        outside_solvers: Vec<OutsideSolver<'m>>,
    ) -> Result<Host<'m>, Agreed> {
        let (bus, model, dim, machine) = (self.bus, self.supervisor.model, self.supervisor.dim, self.census.machine);
        self.supervisor.observer = Observer::new(model, |subdomain| space.hosts(subdomain));
        if let Some(network) = &self.network {
            self.supervisor.watcher = Watcher::new(model, network);
            let pieces: usize = network.subdomains.iter().map(|report| report.pieces).sum();
            let (unknowns, interfaces) = (network.unknowns(), network.interfaces.len());
            log::log!(target: PROGRESS, self.log_level(), "assembling {unknowns} unknowns in {pieces} piece(s), with {interfaces} interface(s)");
            self.supervisor.interfaces = network
                .interfaces
                .iter()
                .flat_map(|(&id, found)| found.pairs.iter().map(move |&pair| (pair, id)))
                .collect();
        }
        let start = self.schedule.as_ref().map_or_else(TimeLevel::default, Schedule::start);
        let mut host =
            Host::new(bus, &mut self.supervisor, space, self.job.laws.unwrap_or(crate::physics::LAWS), start).await?;
        if self.launch.is_some() && model.has_outside_parts() {
            host.attach_outside_solvers(bus, outside_solvers).await?;
        }
        let check = |ranks: Vec<_>| {
            let known = &self.network.as_ref().expect("the root knows the network").warnings;
            let more = check_readiness(model, dim, &ranks, machine).inspect_err(|_| self.explain(known))?;
            Ok(known.iter().cloned().chain(more).unique().collect())
        };
        let warnings = bus.review(Topic::Readiness, host.readiness(self.supervisor.method), check).await?;
        self.network.iter_mut().zip(warnings).for_each(|(network, warnings)| network.warnings = warnings);
        Ok(host)
    }

    /// The summary of the run, with as much as is known so far.
    fn take_summary(&mut self) -> Summary {
        let (model, ranks) = (self.supervisor.model, self.bus.ranks());
        let unsolved = || self.network.as_ref().map(|network| Summary::new(&self.supervisor, network, ranks));
        let summary = self.summary.take().or_else(unsolved).unwrap_or_else(|| Summary::empty(model, ranks));
        Summary { iterations: self.supervisor.work.iterations, seconds: self.supervisor.seconds().into(), ..summary }
    }
}
