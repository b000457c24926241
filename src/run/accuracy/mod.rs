//! Meets `solve.accuracy`, and gives every output an error bar.
//!
//! A model that can afford it is solved in passes before the run proper. Each pass solves, checks and refines. Any other
//! model is solved once on meshes that are guessed, and checked afterwards.

mod check;
mod coarser;
mod kept;
mod refine;
mod sampler;
mod stored;
mod superposition;
mod trial;
mod unseen;

use std::collections::BTreeMap;

use itertools::Itertools;

use check::Checked;
pub use kept::KeptDrafts;
pub use sampler::Sampler;
pub use superposition::Superposition;
use trial::Trials;
pub use trial::{Ending, Solved, bare};
use unseen::{Reference, Unseen};

use super::{Job, Meshes, PROGRESS, Run};
use crate::adviser::Timetable;
use crate::adviser::accuracy::{Assessment, Budget, Goal, Limit};
use crate::agent::executive::{Phase, StepControl};
use crate::agent::on_threads;
use crate::agent::solver::{Discretisation, Draft, Held};
use crate::bus::{Agreed, Bus};
use crate::fault::{Blame, Fault};
use crate::mesh::point::significant;
use crate::model::{Model, Scheme};
use crate::physics::LawIntegral;
use crate::protocol::Topic;

const MAX_PASSES: usize = 24;
/// The error of one time step starts at this fraction of the accuracy, since a run adds up some ten such errors.
const FIRST_TOLERANCE: f64 = 0.08;
/// Each node that melts has a kink in its history, whose error the enthalpy does not keep.
const WIDER_FOR_MELTING: f64 = 10.0;
/// The inner steps that a run is expected to take beyond the stated ones, and after each event.
const EXTRA_STEPS: [usize; 2] = [40, 10];
/// Meshes whose error is no more than this many times too large are nearly the last.
const NEARLY_MET: f64 = 2.0;
/// A search ends if its rate would need this many times the unknowns that it may have, once it has that share of them.
const OUT_OF_REACH: [f64; 2] = [30.0, 0.25];
/// A run with this share of the most unknowns is first compared with a coarser solution.
const DEAR_CHECK: f64 = 0.2;
/// Above the most unknowns, that comparison suffices unless it leaves more than this error, and so tells little.
const ROUGHEST_BOUND: f64 = 0.25;

/// The outcome of an error estimate.
#[derive(Clone)]
pub struct Estimate {
    /// `None` if the estimate has failed.
    pub assessment: Option<Assessment>,
    /// What stands in the way, if the accuracy is not met.
    pub limit: Limit,
    pub warnings: Vec<String>,
    /// The outside parts whose solvers' errors it leaves out.
    pub unseen: Unseen,
}

/// The meshes of a run, and what is known of their errors.
pub struct Estimator<'m> {
    model: &'m Model,
    /// The model that trials solve.
    bare: Model,
    dim: usize,
    trials: Trials<'m>,
    /// The drafts of the subdomains that this rank leads.
    drafts: Vec<Draft<'m>>,
    goal: Goal,
    /// As in `Evidence`.
    share_left: f64,
    /// Present once a pass of a model with outside parts has been assessed.
    reference: Option<Reference>,
    /// The estimate that the passes have ended with.
    searched: Option<Estimate>,
}

/// What the passes have found for the run proper.
struct Start {
    steps: StepControl,
    guess: Option<Ending>,
}

/// The entries of all ranks, sorted by subdomain.
async fn listed<T: crate::bus::Payload + Clone>(bus: &Bus<'_>, own: Vec<(usize, T)>) -> Vec<(usize, T)> {
    let mut all = bus.combine(Topic::Accuracy, own, |some, more| [some, more].concat()).await;
    all.sort_by_key(|entry| entry.0);
    all
}

/// The control of the time steps that a run starts with.
pub fn first_steps(model: &Model) -> StepControl {
    let accuracy = model.solve.accuracy.filter(|_| model.time.is_some() && !model.has_outside_parts());
    let capacities = model.subdomains.iter().flat_map(|it| it.equations.iter());
    let melts = capacities
        .filter_map(|(field, it)| {
            LawIntegral::new(&it.capacity.as_ref()?.value)?.foot(model.fields[field.index()].given)
        })
        .count()
        > 0;
    let share = FIRST_TOLERANCE * if melts { WIDER_FOR_MELTING } else { 1.0 };
    accuracy.map_or_else(StepControl::default, |accuracy| StepControl::adaptive(share * accuracy, Vec::new()))
}

/// The most unknowns for a run that takes about its stated steps.
pub fn most_unknowns(model: &Model, dim: usize, timetable: Timetable) -> f64 {
    let steps = model.time.as_ref().map_or(0, |_| timetable.steps + EXTRA_STEPS[0] + EXTRA_STEPS[1] * timetable.starts);
    Budget::new(model, dim).unknowns(steps)
}

impl<'m> Run<'m> {
    /// Makes the drafts that a plan leads to.
    async fn draw(
        &mut self,
        (meshes, briefs): (Meshes, Vec<crate::agent::messages::Brief>),
    ) -> Result<Estimator<'m>, Agreed> {
        let (bus, model, Meshes { mut stored, surveys, refinements, .. }) = (self.bus, self.supervisor.model, meshes);
        let mut surveys: BTreeMap<_, _> = surveys.into_iter().map(|it| (it.subdomain, it)).collect();
        let read =
            briefs.iter().map(|it| stored.remove(&it.subdomain).zip(surveys.remove(&it.subdomain))).collect_vec();
        let drafts =
            on_threads(briefs.into_iter().zip(read), |(brief, read)| Draft::new(model, brief, read, refinements));
        let drafts = bus.agree(drafts).await?;
        let leads = listed(bus, drafts.iter().map(|draft| (draft.index(), bus.rank())).collect()).await;
        let trials = self.trials(leads.into_iter().map(|lead| lead.1).collect());
        Ok(Estimator::new(model, self.supervisor.dim, trials, drafts))
    }

    fn trials(&self, leads: Vec<usize>) -> Trials<'m> {
        let (folder, job) =
            (self.launch.as_ref().map(|it| it.folder.clone()), Job { laws: self.job.laws, ..Job::default() });
        Trials { bus: self.bus, census: self.census, leads, folder, job }
    }

    /// Settles the meshes and the control of the time steps, and leaves them for `prepare`. Returns a first guess, if the
    /// passes have found one.
    pub(super) async fn choose_discretisation(&mut self) -> Result<Option<Ending>, Agreed> {
        self.steps = first_steps(self.supervisor.model);
        let planned = self.plan().await?;
        let will_adapt = planned.0.will_adapt;
        let (mut estimator, mut guess) = (self.draw(planned).await?, None);
        if will_adapt && estimator.has_choices().await {
            self.supervisor.enter(Phase::Estimate);
            let searched = estimator.search().await;
            self.supervisor.enter(Phase::Mesh);
            match searched {
                Ok(start) => (self.steps, guess) = (start.steps, start.guess),
                Err(fault) if fault.blame == Blame::Input => return self.bus.agree(Err(fault)).await,
                // The meshes that are guessed are finer than those that a search starts from.
                Err(_) => {
                    self.may_adapt = false;
                    let planned = self.plan().await?;
                    estimator = self.draw(planned).await?;
                }
            }
        }
        self.meshes = Some(estimator.meshes());
        self.estimator = Some(estimator);
        Ok(guess)
    }
}

impl<'m> Estimator<'m> {
    fn new(model: &'m Model, dim: usize, trials: Trials<'m>, drafts: Vec<Draft<'m>>) -> Self {
        let (bare, goal) = (bare(model), Goal::default());
        Self { model, bare, dim, trials, drafts, goal, share_left: 1.0, reference: None, searched: None }
    }

    pub fn leads(&self) -> &[usize] {
        &self.trials.leads
    }

    fn meshes(&self) -> Meshes {
        self.meshes_of(&self.drafts.iter().map(Draft::discretisation).collect_vec())
    }

    /// The meshes for a run with these discretisations of the drafts.
    fn meshes_of(&self, discretisations: &[Discretisation]) -> Meshes {
        let mut meshes = Meshes::default();
        for (draft, discretisation) in self.drafts.iter().zip(discretisations) {
            meshes.surveys.push(draft.survey(discretisation));
            meshes.stored.insert(draft.index(), Held::Mesh(discretisation.mesh.clone().into_owned()));
        }
        meshes
    }

    /// Whether passes could change a mesh, an order or a time step.
    async fn has_choices(&self) -> bool {
        let own = self.drafts.iter().any(|draft| draft.subdomain.adapts || draft.can_rise());
        self.trials.bus.combine(Topic::Accuracy, own, |a, b| a || b).await
            || first_steps(self.model).tolerance.is_some()
    }

    async fn unknowns(&self) -> f64 {
        self.trials.bus.sum(self.drafts.iter().map(|draft| draft.outlook(0.0).unknowns).sum()).await.round()
    }

    /// Solves, checks and refines until the accuracy or a limit is met. Fails only if the first solve does.
    async fn search(&mut self) -> Result<Start, Fault> {
        let (model, budget) = (self.model, Budget::new(self.model, self.dim));
        let (mut steps, mut guess, mut last, mut progress) = (first_steps(model), None, None, Vec::new());
        // The relative error of the time steps when they were last checked, times their number squared.
        let mut of_steps = 0.0;
        let mut limit = loop {
            let outcome =
                match self.trials.solve(&self.bare, self.meshes(), (steps.clone(), guess.as_ref()), None).await {
                    Err(fault) if last.is_none() => return Err(fault),
                    Err(fault) => Err(fault),
                    Ok(solved) => {
                        let expected = last.as_ref().map(|_| of_steps / (solved.steps.taken as f64).powi(2));
                        self.judge(solved, expected).await
                    }
                };
            let (mut checked, assessment) = match outcome {
                Ok(checked) => checked,
                Err(fault) => break Limit::Failure(fault.messages[0].clone()),
            };
            let unknowns = self.unknowns().await;
            self.announce(&assessment, unknowns, checked.solved.steps.taken);
            progress.push((unknowns, assessment.worst.1));
            guess = checked.ending.take().or(guess);
            let (checked, _, used) = last.insert((checked, self.drafts.clone(), steps.clone()));
            if assessment.is_met() {
                break Limit::RoundOff;
            }
            let squared = (checked.solved.steps.taken as f64).powi(2);
            if !checked.lacks_check_of_steps {
                of_steps = assessment.worst.1 * assessment.worst.2 * squared;
            }
            let tightened = self.tightened(&checked.solved.steps, &assessment, budget.steps(unknowns));
            let tightened = tightened.or_else(|| {
                loosened(&checked.solved.steps, [assessment.worst.1, of_steps / squared], budget.steps(unknowns))
            });
            let expected = tightened.map_or(checked.solved.steps.taken, |it| it.1);
            let most = budget.unknowns(expected);
            let refined = match () {
                _ if assessment.demands.is_empty() => {
                    Err(if used.tolerance.is_some() { Limit::Steps } else { Limit::FixedSteps })
                }
                _ if progress.len() == MAX_PASSES || is_out_of_reach(&progress, most, model) => {
                    Err(Limit::Unknowns(most))
                }
                _ => {
                    self.improve(&self.blame(checked, &assessment.demands).await, assessment.demands.len(), most).await
                }
            };
            let is_of_use =
                |&tolerance: &f64| progress.len() < MAX_PASSES && (refined.is_ok() || Some(tolerance) < used.tolerance);
            let tolerance = tightened.map(|it| it.0).filter(is_of_use);
            match (refined, tolerance) {
                (Err(_), None) if assessment.worst.2 > 0.5 && used.tolerance.is_some() => break Limit::Steps,
                (Err(Limit::Unknowns(most)), None) => break Limit::Unknowns(most.max(unknowns)),
                (Err(limit), None) => break limit,
                (_, tolerance) => {
                    let tolerance = tolerance.or(used.tolerance);
                    steps = tolerance.map_or_else(StepControl::default, |it| {
                        StepControl::adaptive(it, checked.solved.steps.ranges.clone())
                    });
                }
            }
        };
        let mut assessment = None;
        if let Some((mut checked, drafts, used)) = last {
            (self.drafts, steps, self.goal.is_last) = (drafts, used, true);
            match self.check_steps(&mut checked).await {
                Ok(()) => assessment = Some(self.assess(&checked).await),
                Err(fault) => limit = Limit::Failure(fault.messages[0].clone()),
            }
        }
        self.searched = Some(self.estimate(assessment, &limit).await);
        Ok(Start { steps, guess })
    }

    /// Checks and assesses a solution. Its steps go unchecked if the meshes are far off, and the error that is `expected`
    /// of the steps is small beside theirs.
    async fn judge(&mut self, solved: Solved, expected: Option<f64>) -> Result<(Checked, Assessment), Fault> {
        let mut checked = self.check(solved).await?;
        if expected.is_some() || !checked.lacks_check_of_steps {
            let assessment = self.assess(&checked).await;
            let is_far_off = assessment.demands.iter().any(|it| it.ratio > NEARLY_MET);
            if !checked.lacks_check_of_steps || (is_far_off && expected < Some(0.5 * assessment.worst.1)) {
                return Ok((checked, assessment));
            }
        }
        self.check_steps(&mut checked).await?;
        let assessment = self.assess(&checked).await;
        Ok((checked, assessment))
    }

    /// A tolerance for the time steps that should meet the accuracy, with the steps that it takes, if `most` allow one.
    fn tightened(&self, steps: &StepControl, assessment: &Assessment, most: f64) -> Option<(f64, usize)> {
        let tolerance = steps.tolerance.filter(|_| assessment.step_ratio > 0.0)?.min(steps.largest_error);
        // The error of the run goes as the steps to the scheme's order, and that of one step as the next power.
        let order = if self.model.time.as_ref()?.scheme == Scheme::Bdf2 { 2 } else { 1 };
        let growth = (2.0 * assessment.step_ratio).powf(1.0 / f64::from(order)).min(6.0).min(most / steps.taken as f64);
        let is_of_use = growth > 1.25 && tolerance > self.bare.solve.tolerance && !steps.has_outrun_allowance();
        is_of_use.then(|| (tolerance / growth.powi(order + 1), (growth * steps.taken as f64) as usize))
    }

    fn announce(&self, assessment: &Assessment, unknowns: f64, steps: usize) {
        if self.trials.bus.is_root() {
            let steps = if steps > 0 { format!(" and {steps} inner steps") } else { String::new() };
            log::info!(target: PROGRESS, "with {unknowns} unknowns{steps}, the error is {}", significant(assessment.worst.1, 2));
            log::debug!("{assessment:?}");
        }
    }

    pub async fn estimate(&self, assessment: Option<Assessment>, limit: &Limit) -> Estimate {
        let (model, accuracy) = (self.model, significant(self.model.solve.accuracy.unwrap_or_default(), 3));
        let failure = || {
            vec![format!("`accuracy` = {accuracy} is not assured: the error is not known, as {}", limit.cause(model))]
        };
        let mut warnings = assessment.as_ref().map_or_else(failure, |assessment| assessment.warnings(model, limit));
        let unseen = Box::pin(self.unseen()).await;
        warnings.extend(unseen.warning(model));
        let assessment = assessment.filter(|_| unseen.parts.len() < model.subdomains.len());
        Estimate { assessment, limit: limit.clone(), warnings, unseen }
    }

    /// The estimate that the passes have left, if there were any.
    pub fn take_searched(&mut self) -> Option<Estimate> {
        self.searched.take()
    }

    /// Checks the run proper. `most_unknowns` is the limit that has kept it from adapting.
    pub async fn check_run(&mut self, solved: Solved, most_unknowns: f64, heeds_signals: bool) -> Estimate {
        (self.trials.job.heeds_signals, self.goal.is_last) = (heeds_signals, true);
        // The outside solvers of the run proper still hold their folder.
        self.trials.folder = self.trials.folder.take().map(|folder| folder.with_extension("checks.solvers"));
        let unknowns = self.unknowns().await;
        let bound = if unknowns > DEAR_CHECK * most_unknowns { self.bound_by_coarser(&solved).await } else { None };
        let accuracy = self.model.solve.accuracy.unwrap_or_default();
        let enough = if unknowns > most_unknowns { ROUGHEST_BOUND.max(accuracy) } else { accuracy };
        if bound.as_ref().is_some_and(|it| it.worst.1 <= enough && it.bars.values().all(|bar| bar.is_finite())) {
            return self.estimate(bound, &Limit::RoughCheck(most_unknowns)).await;
        }
        log::debug!("the bound is too rough: {bound:?}");
        let (checked, assessment) = match self.judge(solved, None).await {
            Ok(checked) => checked,
            Err(fault) => return self.estimate(bound, &Limit::Failure(fault.messages[0].clone())).await,
        };
        let limit = match self.limiting_meshes(&self.blame(&checked, &assessment.demands).await).await {
            _ if assessment.worst.2 > 0.5 && checked.solved.steps.tolerance.is_none() => Limit::FixedSteps,
            _ if assessment.worst.2 > 0.5 => Limit::Steps,
            Some(kept) => Limit::GivenMeshes(kept),
            None => Limit::Unknowns(most_unknowns),
        };
        self.estimate(Some(assessment), &limit).await
    }
}

/// A wider tolerance for the time steps, with the steps that it takes, if the meshes are far off and may not grow much
/// beside the present steps. The errors are the whole and that of the steps. A run with these meshes may take the
/// `most` steps.
fn loosened(steps: &StepControl, [whole, of_steps]: [f64; 2], most: f64) -> Option<(f64, usize)> {
    let (tolerance, wide) = (steps.tolerance?, FIRST_TOLERANCE * 0.1 * whole.min(0.5));
    let is_due = wide > 3.0 * tolerance && of_steps < 0.05 * whole && 8.0 * steps.taken as f64 > most;
    is_due.then(|| (wide, steps.taken - (steps.divisions.len() as f64 * (1.0 - (tolerance / wide).cbrt())) as usize))
}

/// Whether the last passes show that the accuracy needs far more than the `most` unknowns. `progress` has, for each
/// pass, its unknowns and its worst error.
fn is_out_of_reach(progress: &[(f64, f64)], most: f64, model: &Model) -> bool {
    let [.., (before, worse), _, (unknowns, error)] = *progress else { return false };
    let rate = (worse / error).ln() / (unknowns / before).ln();
    let wanted = (error / model.solve.accuracy.unwrap_or(error)).ln();
    unknowns > OUT_OF_REACH[1] * most
        && wanted > 0.0
        && unknowns > 2.0 * before
        && rate * (OUT_OF_REACH[0] * most / unknowns).ln() < wanted
}
