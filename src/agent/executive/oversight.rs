//! Follows a run through all its solves: judges each, counts their work, and says where a failure lies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::monitor::{History, Monitor, NEGLIGIBLE, SMALLEST_SCALE};
use super::observer::Observer;
use super::slow_convergence::is_too_slow;
use super::watcher::{Stage, Watcher};
use crate::adviser::Method;
use crate::fault::{Fault, Result};
use crate::mesh::point::{self, Point};
use crate::model::{Field, InterfaceId, Model, Relaxation, Solve};
use crate::physics::Evaluator;
use crate::protocol::{Ending, Observation, Order, Progress, TimeLevel, Verdict};

/// The log target of lines that a terminal may overwrite with the next.
pub const PROGRESS: &str = "progress";

/// How many times more exact than the tolerance a solve within a round tries to be.
const INNER_MARGIN: f64 = 100.0;

#[derive(Clone, Copy)]
pub enum Phase {
    Mesh,
    Assembly,
    Setup,
    Solve,
    Write,
    Estimate,
}

/// The largest change that a step of Newton's method makes in a subdomain.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Change {
    pub field: Field,
    pub subdomain: usize,
    pub size: f64,
    pub at: Point,
}

/// What the current linear solve solves for.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknowns {
    /// The field itself, so the iterates can be watched and saved.
    Solution,
    /// The field at the end of a Newton step. A resumed run goes on from the start of that step.
    NewtonIterate,
    /// A change of the field, to a tolerance of its own.
    Increment { tolerance: f64 },
    /// A step of the chord method: an increment that is solved to this `tolerance`, or until its error is below `floor` times
    /// the field's size.
    Chord { tolerance: f64, field: Field, floor: f64 },
}

impl Unknowns {
    pub fn is_increment(self) -> bool {
        matches!(self, Self::Increment { .. } | Self::Chord { .. })
    }
}

/// The work of a run so far.
#[derive(Clone, Copy, Default)]
pub struct WorkCounts {
    pub iterations: usize,
    /// The iterations of all solves of stand-ins.
    pub inner_iterations: usize,
    pub newton_steps: usize,
    pub contact_rounds: usize,
    pub factorisations: usize,
    pub migrations: usize,
}

/// The executive's state. Every rank has one, and only the root's hears the reports.
pub struct Executive<'m> {
    pub model: &'m Model,
    pub dim: usize,
    pub method: Method,
    pub typical_value: f64,
    pub is_nonlinear: bool,
    pub unknowns: Unknowns,
    /// The interface of each pair of subdomains that touch, the lower index first.
    pub interfaces: BTreeMap<(usize, usize), InterfaceId>,
    /// Whether the run only serves an error estimate, and so logs nothing.
    pub is_trial: bool,
    /// Whether the run starts from the solution and the factors of the same model under other parameters.
    pub is_nearby: bool,
    pub work: WorkCounts,
    /// Whether round-off has stalled the last linear solve.
    pub has_stalled: bool,
    /// The largest relative error at which round-off has ended a solve short of the tolerance.
    pub round_off: f64,
    /// Whether the current solve is of stand-ins, within one round of the outside solvers.
    pub is_inner: bool,
    /// The `margin` that the contacts need, since their pressures follow from small differences of displacements.
    pub contact_margin: f64,
    /// The convergence history of the last solve that had to iterate.
    pub history: History,
    /// The relative changes of the last nonlinear solve.
    pub newton: Vec<f64>,
    pub observer: Observer,
    pub watcher: Watcher,
    /// The relative errors with which the last solve ended, by pair of subdomains, if there are watches.
    last_errors: BTreeMap<[u32; 2], f64>,
    /// The largest magnitude of each field in each subdomain, after its last step of Newton's method.
    sizes: BTreeMap<(Field, usize), f64>,
    /// Reads the seconds since the run began.
    timer: Box<dyn Fn() -> f64 + 'm>,
    phase: (Phase, f64),
    seconds: [f64; 6],
}

impl<'m> Executive<'m> {
    pub fn new(model: &'m Model, timer: impl Fn() -> f64 + 'm) -> Self {
        Self {
            model,
            dim: 0,
            method: Method::default(),
            typical_value: 0.0,
            is_nonlinear: !model.is_linear(),
            unknowns: Unknowns::Solution,
            interfaces: BTreeMap::new(),
            is_trial: false,
            is_nearby: false,
            work: WorkCounts::default(),
            has_stalled: false,
            round_off: 0.0,
            is_inner: false,
            contact_margin: 1.0,
            history: History::default(),
            newton: Vec::new(),
            observer: Observer::default(),
            watcher: Watcher::default(),
            last_errors: BTreeMap::new(),
            sizes: BTreeMap::new(),
            timer: Box::new(timer),
            phase: (Phase::Mesh, 0.0),
            seconds: [0.0; 6],
        }
    }

    /// Goes on with the same model under other settings.
    pub fn adopt(&mut self, model: &'m Model) {
        let wish = |model: &Model| if model.has_formulas() { Relaxation::Balancing } else { model.solve.relaxation };
        if wish(model) != wish(self.model) && wish(model) != Relaxation::Auto {
            (self.method.relaxation, self.method.has_fallback) = (wish(model), false);
        }
        (self.model, self.is_nonlinear) = (model, !model.is_linear());
    }

    pub fn enter(&mut self, phase: Phase) {
        let now = (self.timer)();
        self.seconds[self.phase.0 as usize] += now - self.phase.1;
        self.phase = (phase, now);
    }

    /// The wall time so far, by phase.
    pub fn seconds(&mut self) -> [f64; 6] {
        self.enter(self.phase.0);
        self.seconds
    }

    /// Whether the solve gives a whole time level, which is then close to a combination of those before it.
    pub fn solves_time_level(&self) -> bool {
        self.model.time.is_some() && self.unknowns == Unknowns::Solution
    }

    pub fn monitor(&self) -> Monitor {
        let (solve, subdomains) = (self.model.solve, self.model.subdomains.len());
        match self.unknowns {
            Unknowns::Increment { tolerance } => Monitor::new(Solve { tolerance, ..solve }, subdomains),
            Unknowns::Chord { tolerance, field, floor } => {
                let mut monitor = Monitor::new(Solve { tolerance, ..solve }, subdomains);
                let least = |subdomain| floor / tolerance * self.sizes.get(&(field, subdomain)).unwrap_or(&0.0);
                // Only the root has heard of the sizes.
                let heard = if self.sizes.is_empty() { 0 } else { subdomains };
                (monitor.least_scales, monitor.is_rough) = ((0..heard).map(least).collect(), true);
                monitor
            }
            _ => {
                Monitor::new(solve, subdomains).with_tolerances(self.model, &self.interfaces).with_margin(self.margin())
            }
        }
    }

    /// How many times more exact than the tolerance the current solve tries to be.
    pub fn margin(&self) -> f64 {
        if self.is_inner { INNER_MARGIN } else { self.contact_margin }
    }

    pub fn relaxation(&self, interface: InterfaceId) -> Relaxation {
        if self.model.has_formulas() { self.model.recipe(Some(interface)).relaxation } else { self.method.relaxation }
    }

    pub fn judge(&self, monitor: &mut Monitor, reports: &[Progress]) -> Verdict {
        let (rounds, verdict) = (monitor.history.overall.len(), monitor.judge(reports));
        if monitor.history.overall.len() > rounds.max(1) {
            self.log_iteration(monitor);
        }
        let gives_up = monitor.patience.is_some_and(|it| is_too_slow(&monitor.energies, monitor.excess(), it));
        if gives_up && matches!(verdict, Verdict::Iterate { .. }) {
            Verdict::Stop(Ending::OutOfIterations)
        } else {
            verdict
        }
    }

    pub fn log_iteration(&self, monitor: &Monitor) {
        let level = if self.model.time.is_some()
            || self.is_inner
            || self.is_trial
            || (self.is_nonlinear && !self.model.has_outside_parts())
        {
            log::Level::Debug
        } else {
            log::Level::Info
        };
        log::log!(target: PROGRESS, level, "iteration {}: error {:.1e}", monitor.iterations(), monitor.error());
    }

    /// Whether a solve that round-off has stalled still gives an answer.
    pub fn accepts_stall(&self, monitor: &Monitor) -> bool {
        self.unknowns == Unknowns::Solution && monitor.is_round_off_harmless()
    }

    pub fn conclude(&mut self, monitor: Monitor, ending: Ending, field: Field, time_level: TimeLevel) -> Result<()> {
        // The next step of Newton's method makes up for the round-off in an increment.
        let is_rough = self.unknowns.is_increment() && ending == Ending::Stalled;
        self.has_stalled = ending == Ending::Stalled;
        let is_at_floor = self.has_stalled && self.accepts_stall(&monitor);
        if is_at_floor {
            self.round_off = self.round_off.max(monitor.safe_error());
        }
        let is_good_enough = is_at_floor || (is_rough && monitor.error() < 1e-4);
        let reason = monitor.reason(self.model, ending, &self.interfaces).filter(|_| !is_good_enough);
        let reason =
            reason.map(|it| if field.is_named() { format!("field {}: {it}", self.model.name_of(field)) } else { it });
        self.work.iterations += monitor.iterations();
        if !self.model.watches.is_empty() {
            self.last_errors = monitor.history.pairs.last().cloned().unwrap_or_default();
        }
        if monitor.iterations() > 0 || self.history.overall.is_empty() {
            self.history = monitor.history;
        }
        let when = if self.model.time.is_some() {
            format!("at t = {}: ", point::rounded(time_level.time))
        } else {
            String::new()
        };
        reason.map_or(Ok(()), |reason| Err(Fault::run(when + &reason)))
    }

    /// Shows an iterate to the watches. In a nonlinear model, its error counts as no less than the last Newton step.
    pub fn watch_iterate(&mut self, observations: Vec<Observation>, monitor: &Monitor) -> Vec<Order> {
        let least = if self.is_nonlinear { self.newton.last().copied().unwrap_or(1.0) } else { 0.0 };
        self.last_errors = monitor.history.pairs.last().cloned().unwrap_or_default();
        self.watch(
            observations,
            Stage { time: None, iteration: self.work.iterations + monitor.iterations(), is_iterate: true },
            least,
        )
    }

    pub fn watch_solution(&mut self, observations: Vec<Observation>, time: Option<f64>) -> Vec<Order> {
        self.watch(observations, Stage { time, iteration: self.work.iterations, is_iterate: false }, 0.0)
    }

    fn watch(&mut self, observations: Vec<Observation>, stage: Stage, least_residual: f64) -> Vec<Order> {
        let mut residuals = vec![least_residual; self.model.subdomains.len()];
        for (pair, &error) in &self.last_errors {
            pair.iter().for_each(|&side| residuals[side as usize] = residuals[side as usize].max(error));
        }
        for observation in observations {
            self.watcher.hear(self.model, observation, stage, |subdomain| residuals[subdomain]);
        }
        self.watcher.react(self.model, self.is_trial)
    }

    /// Records a Newton step, and returns its largest change relative to that subdomain's size. Each rank reports a
    /// change and a size for each field and subdomain.
    pub fn newton_step(&mut self, ranks: Vec<BTreeMap<(Field, usize), (Change, f64)>>) -> Change {
        let (mut scales, mut largest) = (BTreeMap::<_, f64>::new(), vec![0_f64; self.model.fields.len()]);
        for (&(field, subdomain), &(_, size)) in ranks.iter().flatten() {
            let scale = scales.entry((field, subdomain)).or_default();
            (*scale, largest[field.index()]) = (scale.max(size), largest[field.index()].max(size));
        }
        let relative = |&(change, _): &(Change, f64)| {
            let scale = scales[&(change.field, change.subdomain)].max(SMALLEST_SCALE * largest[change.field.index()]);
            Change { size: change.size / scale.max(change.size).max(NEGLIGIBLE), ..change }
        };
        let worst = ranks
            .iter()
            .flat_map(BTreeMap::values)
            .map(relative)
            .max_by(|a, b| a.size.total_cmp(&b.size))
            .expect("some part conducts");
        self.sizes.extend(scales);
        self.note_newton_step(worst.size);
        worst
    }

    pub fn note_newton_step(&mut self, change: f64) {
        self.newton.push(change);
        self.work.newton_steps += 1;
        let level = if self.model.time.is_some() || self.is_inner || self.is_trial {
            log::Level::Debug
        } else {
            log::Level::Info
        };
        log::log!(target: PROGRESS, level, "Newton step {}: change {:.1e}", self.newton.len(), change);
    }

    pub fn newton_failure(&self, change: &Change, time_level: TimeLevel) -> Fault {
        let point = Evaluator::new(self.model, &self.model.subdomains[change.subdomain], self.dim, time_level)
            .at(change.at, 0.0);
        let fix = match &self.model.time {
            None => "give a closer `initial`",
            Some(_) if self.model.solve.accuracy.is_some() && !self.model.has_outside_parts() => {
                "end the run earlier, since the solution may grow without bound there"
            }
            Some(_) => "use a shorter `time.step`",
        };
        Fault::run(format!(
            "Newton's method failed: its step {} still changed {} by {} of its size {}; check that the model has a solution, or {fix}",
            self.newton.len(),
            self.model.name_of(change.field),
            point::significant(change.size, 2),
            point.describe()
        ))
    }
}
