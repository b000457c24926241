//! The iteration of a model with outside parts. Each round asks every outside solver once, makes its stand-in agree
//! with the answer, and solves the whole model with the stand-ins. That solve weighs the sides against each other and
//! carries news across the whole model, as a coarse problem does. Anderson's method mixes the rounds.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::Outside;
use super::accepted::AcceptedIterate;
use super::coupled_solver::CoupledSolver;
use crate::agent::executive::Phase;
use crate::agent::executive::monitor::Monitor;
use crate::agent::{Supervisor, on_threads};
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::host::inner_problem::{Equations, InnerProblem};
use crate::host::nonlinear::plain;
use crate::host::observer::{are_iterates_watched, is_iterate_wanted, show_iterate};
use crate::linalg::max_abs;
use crate::local::LocalSystem;
use crate::protocol::{Ending, Evidence, Progress, Topic, Verdict};
use crate::solve::{Anderson, FixedPoint, Image, find_fixed_point};
use crate::threads;

/// After this many rounds in which the defect has not halved, it is as small as the solvers' digits allow.
const PATIENCE: usize = 30;
/// After this many new fits in one solve, each is followed by half a step.
const BOLD_FITS: usize = 2;

/// The outcome of one round: the state that the stand-ins answer with, and its defects.
pub(super) struct Round {
    answer: Vec<f64>,
    /// The defect of each outside solver; `errors` has the largest magnitude in each.
    defects: Vec<Array1<f64>>,
    errors: Vec<f64>,
    /// The largest of the `errors` on any rank.
    pub size: f64,
}

/// Splits a rank's state into those of its outside solvers.
pub(super) fn split<'s>(coupled: &[CoupledSolver], mut state: &'s [f64]) -> Vec<&'s [f64]> {
    coupled.iter().map(|coupled| state.split_off(..coupled.state_size()).expect("it has all states")).collect()
}

pub(super) fn fresh_monitor(supervisor: &mut Supervisor) -> Monitor {
    let mut monitor = supervisor.monitor();
    monitor.note(supervisor.interfaces.keys().map(|&(a, b)| ([a as u32, b as u32], 1.0)).collect());
    monitor
}

impl<'m> Outside<'m> {
    pub async fn settle(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        inner: &mut InnerProblem<'_, 'm>,
    ) -> Result<(), Agreed> {
        let mut monitor = fresh_monitor(supervisor);
        let mut ending = self.iterate(bus, supervisor, &mut monitor, inner).await?;
        if ending == Ending::Converged && supervisor.model.time.is_some() {
            ending = self.step_explicitly(bus, supervisor, &mut monitor, inner).await?;
        }
        if ending == Ending::Converged || supervisor.model.time.is_none() {
            self.show(bus, &mut inner.system(self.field).locals).await?;
        }
        let outcome =
            if bus.is_root() { supervisor.conclude(monitor, ending, self.field, inner.time_level) } else { Ok(()) };
        let hint = "an outside solver must answer with more digits than the tolerance has, and a very nonlinear one \
                    may need an `initial` near the solution; `sciagents conform` tries one alone";
        let hint = (ending != Ending::Interrupted).then(|| Fault::run(hint));
        bus.agree(outcome.or_else(|fault| Fault::any([fault].into_iter().chain(hint)))).await
    }

    pub(super) async fn iterate(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        monitor: &mut Monitor,
        inner: &mut InnerProblem<'_, 'm>,
    ) -> Result<Ending, Agreed> {
        self.give_holds(bus, &mut inner.system(self.field).locals).await;
        let state = self.solve_stand_ins(bus, supervisor, inner).await?;
        self.anderson.carry_over();
        self.amplification = self.amplification.min(10.0);
        let mut accepted_iterate = None;
        if std::mem::take(&mut self.is_at_rest) {
            let rest = self.coupled.iter().flat_map(CoupledSolver::resting_state).collect_vec();
            accepted_iterate =
                Some(self.accepted_iterate(&rest, self.compare(bus, &rest, state.clone()).await.size, true));
        }
        let (mut anderson, pace) = (std::mem::take(&mut self.anderson), Pace::default());
        let mut rounds =
            Rounds { bus, supervisor, monitor, inner, outside: self, accepted_iterate, latest: None, pace };
        let ending = find_fixed_point(bus, &mut rounds, &mut anderson, state.into()).await;
        self.anderson = anderson;
        ending
    }

    /// The state that the stand-ins make of the solvers' last answers.
    pub(super) async fn apply_schur(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        inner: &mut InnerProblem<'_, 'm>,
    ) -> Result<Vec<f64>, Agreed> {
        self.give_holds(bus, &mut inner.system(self.field).locals).await;
        let locals = &inner.system(self.field).locals;
        threads::each(&mut self.coupled, |coupled| coupled.follow(locals));
        self.solve_stand_ins(bus, supervisor, inner).await
    }

    pub(super) async fn compare(&self, bus: &Bus<'_>, asked: &[f64], answer: Vec<f64>) -> Round {
        let states = izip!(&self.coupled, split(&self.coupled, asked), split(&self.coupled, &answer));
        let defects = states.map(|(coupled, asked, answer)| coupled.defect(asked, answer)).collect_vec();
        let errors = defects.iter().map(|defect| max_abs(&defect.to_vec())).collect_vec();
        let size = bus.combine(Topic::Progress, max_abs(&errors), f64::max).await;
        Round { answer, defects, errors, size }
    }

    pub(super) async fn give_holds(&self, bus: &Bus<'_>, locals: &mut [LocalSystem<'_>]) {
        let mut constraints = self.coupled.iter().flat_map(|coupled| coupled.holds(locals)).collect_vec();
        if self.has_holds {
            constraints = bus.combine(Topic::Values, constraints, |some, more| [some, more].concat()).await;
        }
        // Of two solvers that constrain one node, the same must win on any number of ranks.
        let constraints = constraints.into_iter().sorted_by(|a, b| a.1.total_cmp(&b.1)).collect();
        locals.iter_mut().for_each(|local| local.give(&constraints));
    }

    /// Solves the model with the stand-ins, and returns this rank's state. These solves are neither watched nor saved,
    /// since the stand-ins' fields are not the solvers'.
    async fn solve_stand_ins(
        &self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        inner: &mut InnerProblem<'_, 'm>,
    ) -> Result<Vec<f64>, Agreed> {
        self.coupled.iter().for_each(|coupled| coupled.apply(&mut inner.system(self.field).locals));
        if let Equations::Solid(solid) = &mut inner.equations {
            solid.take_outside_loads(self.coupled.iter().flat_map(CoupledSolver::own_loads));
        }
        let (observer, iterations) = (std::mem::take(&mut supervisor.observer), supervisor.work.iterations);
        let keeper = supervisor.keeper.take();
        supervisor.is_inner = true;
        let outcome = inner.solve(bus, supervisor).await;
        supervisor.work.inner_iterations += supervisor.work.iterations - iterations;
        let executive = &mut supervisor.executive;
        (executive.observer, executive.work.iterations, executive.is_inner) = (observer, iterations, false);
        supervisor.keeper = keeper;
        supervisor.enter(Phase::Solve);
        outcome?;
        let (time_level, locals) = (inner.time_level, &inner.system(self.field).locals);
        Ok(bus.agree(on_threads(&self.coupled, |coupled| coupled.state(locals, time_level))).await?.concat())
    }

    /// This rank's report of a round. An outside solver's error counts on all its interfaces.
    fn progress(&self, locals: &[LocalSystem], errors: &[f64], is_lively: bool) -> Progress {
        let (mut corrections, mut magnitudes) = (Vec::new(), BTreeMap::<u32, f64>::new());
        for local in locals.iter().filter(|local| local.layout().surrogate().is_none()) {
            let known = magnitudes.entry(local.layout().piece.id.subdomain).or_default();
            *known = known.max(max_abs(&local.values[..local.layout().mesh.points.len() * local.layout().components]));
        }
        for (coupled, &error) in self.coupled.iter().zip(errors) {
            let own = coupled.outside_solver.index as u32;
            let surfaces = locals[coupled.pieces.clone()].iter().flat_map(|local| local.layout().surfaces.iter());
            let neighbours = surfaces.filter_map(|surface| surface.neighbour()).map(|other| other as u32).unique();
            let pairs = neighbours.pad_using(1, |_| own).map(|other| ([own.min(other), own.max(other)], error));
            corrections.extend(pairs);
            magnitudes.insert(own, coupled.magnitude());
        }
        let (magnitudes, amplification) = (magnitudes.into_iter().collect(), self.amplification);
        Progress { corrections, magnitudes, amplification, energy: f64::from(is_lively), residual: 0.0, evidence: None }
    }

    pub(super) async fn show(&mut self, bus: &Bus<'_>, locals: &mut [LocalSystem<'_>]) -> Result<(), Agreed> {
        let fields =
            bus.agree(on_threads(&mut self.coupled, |coupled| coupled.outside_solver.link.solved_field())).await?;
        self.coupled.iter_mut().zip(fields).for_each(|(coupled, field)| coupled.show(&field, locals));
        self.has_solved = true;
        Ok(())
    }
}

/// How the defect has fallen in one solve.
struct Pace {
    last: f64,
    /// The size of the defect that has yet to be halved; `idle` counts the rounds since it was set.
    record: f64,
    idle: usize,
    /// How often stand-ins have been fitted again; `is_refitted` tells whether they were in the last round.
    fits: usize,
    is_refitted: bool,
}

impl Default for Pace {
    fn default() -> Self {
        Self { last: f64::INFINITY, record: f64::INFINITY, idle: 0, fits: 0, is_refitted: false }
    }
}

/// The map from the solvers' data to the data that the stand-ins make of their answers.
struct Rounds<'a, 's, 'c, 'm> {
    bus: &'a Bus<'a>,
    supervisor: &'a mut Supervisor<'s>,
    monitor: &'a mut Monitor,
    inner: &'a mut InnerProblem<'c, 'm>,
    outside: &'a mut Outside<'m>,
    accepted_iterate: Option<AcceptedIterate>,
    latest: Option<Round>,
    pace: Pace,
}

impl FixedPoint for Rounds<'_, '_, '_, '_> {
    type Ending = Ending;

    async fn evaluate(
        &mut self,
        state: &mut Array1<f64>,
        anderson: &mut Anderson,
    ) -> Result<ControlFlow<Ending, Image>, Agreed> {
        let Self { bus, supervisor, monitor, inner, outside, accepted_iterate, latest, pace } = self;
        // Backtracking or a new fit invalidates Anderson's history, so `outside` borrows it in order to reset it.
        std::mem::swap(&mut outside.anderson, anderson);
        let round = async {
            let own = state.as_slice_mut().expect("an owned vector is contiguous");
            let round = outside.advance_from(bus, supervisor, monitor, inner, accepted_iterate.as_ref(), own).await?;
            pace.is_refitted = outside.refit(bus, accepted_iterate.as_ref(), inner.time_level).await?;
            if !pace.is_refitted {
                return Ok(round);
            }
            bus.agree(outside.install(inner.system(outside.field))).await?;
            let answer = outside.apply_schur(bus, supervisor, inner).await?;
            *state = outside.coupled.iter().flat_map(CoupledSolver::resting_state).collect();
            (pace.record, outside.amplification, pace.fits) = (f64::INFINITY, 1.0, pace.fits + 1);
            Ok(outside.compare(bus, plain(state), answer).await)
        };
        let round: Result<Round, Agreed> = round.await;
        std::mem::swap(&mut outside.anderson, anderson);
        let round = latest.insert(round?);
        *accepted_iterate = Some(outside.accepted_iterate(plain(state), round.size, pace.is_refitted));
        if round.size > 0.5 * pace.last {
            anderson.forget_carried();
        }
        let defect = round.defects.iter().flatten().copied().collect();
        Ok(ControlFlow::Continue(Image { answer: round.answer.clone().into(), defect }))
    }

    async fn advance(
        &mut self,
        state: &Array1<f64>,
        next: Array1<f64>,
    ) -> Result<ControlFlow<Ending, Array1<f64>>, Agreed> {
        let Self { bus, supervisor, monitor, inner, outside, latest, pace, .. } = self;
        let Round { answer, errors, size, .. } = latest.take().expect("a round comes first");
        let [asked, proposed] = [state, &next].map(|state| split(&outside.coupled, plain(state)));
        let steps =
            izip!(&outside.coupled, asked, proposed).map(|(coupled, asked, next)| coupled.distance(asked, next));
        let step = bus.combine(Topic::Progress, steps.fold(0.0, f64::max), f64::max).await;
        outside.amplification = outside.amplification.max(if size > 0.0 { step / size } else { 1.0 }).min(1e4);
        pace.last = size;
        (pace.record, pace.idle) = if size < 0.5 * pace.record { (size, 0) } else { (pace.record, pace.idle + 1) };

        let mut progress = outside.progress(&inner.system(outside.field).locals, &errors, pace.idle < PATIENCE);
        let mut verdict = bus.reduce(Topic::Progress, progress.clone(), |all| supervisor.judge(monitor, &all)).await;
        if verdict == Verdict::Confirm {
            let sums =
                izip!(&outside.coupled, split(&outside.coupled, &answer)).map(|(coupled, it)| coupled.traffic(it));
            let [traffic, residual, round_off] = sums.fold([0.0; 3], crate::mesh::point::add);
            (progress.residual, progress.evidence) = (residual, Some(Evidence { traffic, round_off }));
            verdict = bus.reduce(Topic::Progress, progress, |all| supervisor.judge(monitor, &all)).await;
        }
        if is_iterate_wanted(supervisor) {
            if are_iterates_watched(supervisor) {
                outside.show(bus, &mut inner.system(outside.field).locals).await?;
            }
            supervisor.keep_basis(|| outside.coupled.iter().map(CoupledSolver::memo_shard).collect());
            let locals = &inner.system(outside.field).locals;
            if show_iterate(bus, supervisor, monitor, locals, |index| locals[index].values.clone()).await {
                return Ok(ControlFlow::Break(Ending::Interrupted));
            }
        }
        Ok(match verdict {
            Verdict::Stop(ending) => ControlFlow::Break(ending),
            // Full steps from one fit to the next may cycle.
            _ if pace.is_refitted && pace.fits > BOLD_FITS => ControlFlow::Continue((next + state) * 0.5),
            _ => ControlFlow::Continue(next),
        })
    }
}
