//! The iteration of a model with outside parts. Each round asks every outside solver once, makes its stand-in agree
//! with the answer, and solves the whole model with the stand-ins. That solve weighs the sides against each other and
//! carries news across the whole model, as a coarse problem does. Anderson's method mixes the rounds.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::Outside;
use super::seated::Seated;
use crate::agent::executive::monitor::Monitor;
use crate::agent::executive::{Phase, Supervisor};
use crate::agent::host::conduction::Conduction;
use crate::agent::host::observer::{are_iterates_watched, is_iterate_wanted, show_iterate};
use crate::agent::host::system::System;
use crate::agent::on_threads;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::linalg::max_abs;
use crate::protocol::{Ending, Evidence, Progress, Topic, Verdict};
use crate::solver::direct::Direct;
use crate::threads;

/// After this many rounds in which the defect has not halved, it is as small as the solvers' digits allow.
const PATIENCE: usize = 30;
/// After this many new fits in one solve, each is followed by half a step.
const BOLD_FITS: usize = 2;

/// Where a state has led.
pub(super) struct Round {
    answer: Vec<f64>,
    /// For each guest, with the largest entry of each.
    defects: Vec<Array1<f64>>,
    errors: Vec<f64>,
    /// The largest on any rank.
    pub size: f64,
}

/// Splits a rank's state into those of its guests.
pub(super) fn split<'s>(seated: &[Seated], mut state: &'s [f64]) -> Vec<&'s [f64]> {
    seated.iter().map(|seated| state.split_off(..seated.state_size()).expect("it has all states")).collect()
}

impl<'m> Outside<'m> {
    pub async fn settle(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        inner: &mut Conduction<'_, 'm>,
    ) -> Result<(), Agreed> {
        let mut monitor = supervisor.monitor();
        monitor.note(supervisor.interfaces.keys().map(|&(a, b)| ([a as u32, b as u32], 1.0)).collect());
        let ending = self.iterate(bus, supervisor, &mut monitor, inner).await?;
        if ending == Ending::Converged || supervisor.model.time.is_none() {
            self.show(bus, &mut inner.heat.directs).await?;
        }
        let outcome = if bus.is_root() { supervisor.conclude(monitor, ending, inner.moment) } else { Ok(()) };
        let hint = "an outside solver must answer with more digits than the tolerance has, and a very nonlinear one \
                    may need an `initial` near the solution; `sciagents conform` tries one alone";
        let hint = (ending != Ending::Interrupted).then(|| Fault::run(hint));
        bus.agree(outcome.or_else(|fault| Fault::any([fault].into_iter().chain(hint)))).await
    }

    async fn iterate(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        monitor: &mut Monitor,
        inner: &mut Conduction<'_, 'm>,
    ) -> Result<Ending, Agreed> {
        self.give_holds(bus, &mut inner.heat.directs).await;
        let mut state = self.solve_stand_ins(bus, supervisor, inner).await?;
        self.anderson.carry_over();
        self.amplification = self.amplification.min(10.0);
        let (mut last, mut record, mut idle) = (f64::INFINITY, f64::INFINITY, 0);
        let (mut footing, mut fits) = (None, 0);
        if std::mem::take(&mut self.is_at_rest) {
            let rest = self.seated.iter().flat_map(Seated::resting_state).collect_vec();
            footing = Some(self.footing(&rest, self.compare(bus, &rest, state.clone()).await.size, true));
        }
        loop {
            let mut round = self.advance_from(bus, supervisor, monitor, inner, footing.as_ref(), &mut state).await?;
            let is_refitted = self.refit(bus, footing.as_ref(), inner.moment).await?;
            if is_refitted {
                bus.agree(self.install(inner.heat)).await?;
                let answer = self.respond(bus, supervisor, inner).await?;
                state = self.seated.iter().flat_map(Seated::resting_state).collect();
                round = self.compare(bus, &state, answer).await;
                (record, self.amplification, fits) = (f64::INFINITY, 1.0, fits + 1);
            }
            footing = Some(self.footing(&state, round.size, is_refitted));
            let Round { answer, defects, errors, size } = round;
            let (asked, answers) = (split(&self.seated, &state), split(&self.seated, &answer));
            if size > 0.5 * last {
                self.anderson.forget_carried();
            }
            let next = self
                .anderson
                .mix(Some(bus), defects.into_iter().flatten().collect(), Array1::from(answer.clone()))
                .await
                .to_vec();
            let steps = izip!(&self.seated, &asked, split(&self.seated, &next))
                .map(|(seated, asked, next)| seated.distance(asked, next));
            let step = bus.combine(Topic::Progress, steps.fold(0.0, f64::max), f64::max).await;
            self.amplification = self.amplification.max(if size > 0.0 { step / size } else { 1.0 }).min(1e4);
            (last, record, idle) = if size < 0.5 * record { (size, size, 0) } else { (size, record, idle + 1) };

            let mut progress = self.progress(&inner.heat.directs, &errors, idle < PATIENCE);
            let mut verdict =
                bus.reduce(Topic::Progress, progress.clone(), |all| supervisor.judge(monitor, &all)).await;
            if verdict == Verdict::Confirm {
                let sums = izip!(&self.seated, &answers).map(|(seated, answer)| seated.traffic(answer));
                let [traffic, mismatch, round_off] = sums.fold([0.0; 3], crate::mesh::point::add);
                (progress.mismatch, progress.evidence) = (mismatch, Some(Evidence { traffic, round_off }));
                verdict = bus.reduce(Topic::Progress, progress, |all| supervisor.judge(monitor, &all)).await;
            }
            if is_iterate_wanted(supervisor) {
                if are_iterates_watched(supervisor) {
                    self.show(bus, &mut inner.heat.directs).await?;
                }
                // The keeper takes the iterate of a nonlinear model from its basis alone.
                let iterate = supervisor.is_nonlinear.then_some(&*inner.heat).into_iter().flat_map(System::shards);
                supervisor.keep_basis(|| self.seated.iter().map(Seated::memo_shard).chain(iterate).collect());
                let directs = &inner.heat.directs;
                if show_iterate(bus, supervisor, monitor, directs, |index| directs[index].values.clone()).await {
                    return Ok(Ending::Interrupted);
                }
            }
            match verdict {
                Verdict::Stop(ending) => return Ok(ending),
                // Whole steps from one fit to the next may go round in a circle.
                _ if is_refitted && fits > BOLD_FITS => {
                    izip!(&mut state, next).for_each(|(own, next)| *own = own.midpoint(next))
                }
                _ => state = next,
            }
        }
    }

    /// The state that the stand-ins make of the solvers' last answers.
    pub(super) async fn respond(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        inner: &mut Conduction<'_, 'm>,
    ) -> Result<Vec<f64>, Agreed> {
        self.give_holds(bus, &mut inner.heat.directs).await;
        let directs = &inner.heat.directs;
        threads::each(&mut self.seated, |seated| seated.follow(directs));
        self.solve_stand_ins(bus, supervisor, inner).await
    }

    pub(super) async fn compare(&self, bus: &Bus<'_>, asked: &[f64], answer: Vec<f64>) -> Round {
        let states = izip!(&self.seated, split(&self.seated, asked), split(&self.seated, &answer));
        let defects = states.map(|(seated, asked, answer)| seated.defect(asked, answer)).collect_vec();
        let errors = defects.iter().map(|defect| max_abs(&defect.to_vec())).collect_vec();
        let size = bus.combine(Topic::Progress, max_abs(&errors), f64::max).await;
        Round { answer, defects, errors, size }
    }

    async fn give_holds(&self, bus: &Bus<'_>, directs: &mut [Direct<'_>]) {
        let mut holds = self.seated.iter().flat_map(|seated| seated.holds(directs)).collect_vec();
        if self.has_holds {
            holds = bus.combine(Topic::Values, holds, |some, more| [some, more].concat()).await;
        }
        // Of two solvers that hold one node, the same must win on any number of ranks.
        let holds = holds.into_iter().sorted_by(|a, b| a.1.total_cmp(&b.1)).collect();
        directs.iter_mut().for_each(|direct| direct.give(&holds));
    }

    /// Returns this rank's state. Nobody watches or saves these solves: the stand-ins' fields are not the solvers'.
    async fn solve_stand_ins(
        &self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        inner: &mut Conduction<'_, 'm>,
    ) -> Result<Vec<f64>, Agreed> {
        self.seated.iter().for_each(|seated| seated.apply(&mut inner.heat.directs));
        let (observer, iterations) = (std::mem::take(&mut supervisor.observer), supervisor.iterations);
        let keeper = supervisor.keeper.take();
        supervisor.is_inner = true;
        let outcome = inner.solve(bus, supervisor).await;
        supervisor.inner_iterations += supervisor.iterations - iterations;
        (supervisor.observer, supervisor.iterations, supervisor.is_inner) = (observer, iterations, false);
        supervisor.keeper = keeper;
        supervisor.enter(Phase::Solve);
        outcome?;
        let (directs, moment) = (&inner.heat.directs, inner.moment);
        Ok(bus.agree(on_threads(&self.seated, |seated| seated.state(directs, moment))).await?.concat())
    }

    /// A guest's error counts on all its interfaces.
    fn progress(&self, directs: &[Direct], errors: &[f64], is_lively: bool) -> Progress {
        let (mut corrections, mut magnitudes) = (Vec::new(), BTreeMap::<u32, f64>::new());
        for direct in directs.iter().filter(|direct| direct.layout().piece.likeness.is_none()) {
            let known = magnitudes.entry(direct.layout().piece.id.subdomain).or_default();
            *known = known.max(max_abs(&direct.values[..direct.layout().mesh.points.len()]));
        }
        for (seated, &error) in self.seated.iter().zip(errors) {
            let own = seated.guest.index as u32;
            let surfaces = directs[seated.pieces.clone()].iter().flat_map(|direct| direct.layout().surfaces);
            let neighbours = surfaces.filter_map(|surface| surface.neighbour()).map(|other| other as u32).unique();
            let pairs = neighbours.pad_using(1, |_| own).map(|other| ([own.min(other), own.max(other)], error));
            corrections.extend(pairs);
            magnitudes.insert(own, seated.magnitude());
        }
        let (magnitudes, amplification) = (magnitudes.into_iter().collect(), self.amplification);
        Progress { corrections, magnitudes, amplification, energy: f64::from(is_lively), mismatch: 0.0, evidence: None }
    }

    async fn show(&mut self, bus: &Bus<'_>, directs: &mut [Direct<'_>]) -> Result<(), Agreed> {
        let fields = bus.agree(on_threads(&mut self.seated, |seated| seated.guest.link.solved_field())).await?;
        self.seated.iter_mut().zip(fields).for_each(|(seated, field)| seated.show(&field, directs));
        self.has_solved = true;
        Ok(())
    }
}
