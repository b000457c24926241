//! The chord method: Newton's method with the Jacobian of an earlier iterate or time step, and with each field by itself.
//! An iteration then costs a residual and a rough linear solve, and no matrix is assembled or factored.

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::nonlinear::BlockEquations;
use super::system::System;
use super::trail::Trail;
use crate::agent::executive::{Phase, Unknowns};
use crate::bus::Agreed;
use crate::linalg::axpy;
use crate::local::{Assembly, LocalSystem};
use crate::model::{Field, Model, Relaxation};
use crate::physics::{Reach, has_gentle_laws};
use crate::protocol::Topic;
use crate::solve::Nonlinear;

/// The iteration gives up if the changes fall more slowly than this.
const SLOWEST: f64 = 0.25;
const MAX_ITERATIONS: usize = 8;
/// Each linear solve leaves this fraction of its increment, which the next iteration makes up for.
const FORCING: f64 = 1e-3;
/// Multigrid pays for each digit, so it may leave this share of the rate of convergence, up to that fraction.
const LOOSE_FORCING: [f64; 2] = [0.5, 0.03];
/// It need leave no less than this fraction of the tolerance.
const FLOOR: f64 = 0.3;
/// The error is taken to be this many times what the rate of convergence suggests.
const SAFETY: f64 = 10.0;
/// About the rate of a new Jacobian, and the factor by which a rate is taken to grow in each step that does not show it.
const FRESH_RATE: f64 = 3e-3;
const AGEING: f64 = 1.5;
/// A new Jacobian costs about this many iterations.
const RENEWAL: f64 = 8.0;
/// The largest `LocalSystem::drift` of a Jacobian that is still used.
const MOST_DRIFT: f64 = 0.15;
const LONGEST_PAUSE: usize = 64;
/// A step shorter than this fraction of the stated one only settles a jump.
const INSTANT: f64 = 1e-8;

/// How the method has fared on a block. It is the same on all ranks.
#[derive(Clone, Copy)]
struct Record {
    /// The rate of convergence to expect, or NaN if none is known.
    rate: f64,
    /// The iterations that new Jacobians would have saved since the last one.
    waste: f64,
    /// The steps that are still left to Newton's method after a failure, and their number after the last failure.
    pause: [usize; 2],
}

/// What the method keeps of a field. A block's record is that of its first field.
pub struct Chords {
    record: Record,
    trail: Trail,
}

impl Chords {
    /// `None` unless the method suits the field.
    pub fn new(model: &Model, field: Field) -> Option<Self> {
        let record = Record { rate: f64::NAN, waste: 0.0, pause: [0; 2] };
        let is_plain = !model.has_formulas() && !model.has_outside_parts() && !model.is_tied_by_contact();
        (is_plain && has_gentle_laws(model, field)).then(|| Self { record, trail: Trail::default() })
    }
}

impl System<'_> {
    fn chords(&mut self) -> &mut Chords {
        self.chords.as_mut().expect("the method suits the field")
    }

    fn all_values(&self) -> Vec<f64> {
        self.locals.iter().map(|local| &local.values[..]).collect_vec().concat()
    }
}

impl BlockEquations<'_, '_, '_> {
    fn suits_chords(&self) -> bool {
        self.members.count() > 0 && self.members.systems().all(|system| system.chords.is_some())
    }

    fn record(&mut self) -> &mut Record {
        &mut self.members.system_mut(0).chords().record
    }

    /// Whether this is a time step that the method can take.
    pub(super) fn may_step_by_chords(&self) -> bool {
        let is_step =
            self.supervisor.model.time.as_ref().is_some_and(|time| {
                self.time_level.weights[0] != 0.0 && self.time_level.lengths[0] > INSTANT * time.step
            });
        is_step && self.suits_chords()
    }

    /// Notes the present values as those of the start of the time step, or else of its end.
    pub(super) fn extend_trails(&mut self, is_start: bool) {
        for member in 0..self.members.count() {
            let system = self.members.system_mut(member);
            if !is_start {
                let values = system.all_values();
                system.chords().trail.end(self.time_level, values);
                continue;
            }
            let values = system.locals.iter().map(|local| &local.past[0][..]).collect_vec().concat();
            system.chords().trail.begin(self.time_level, values);
        }
    }

    /// Tells whether the method has solved the time step. If not, the values are as they were. Without `may_renew`, it
    /// leaves every new matrix to the caller.
    pub(super) async fn step_by_chords(&mut self, may_renew: bool) -> Result<bool, Agreed> {
        let Record { rate, waste, pause: [left, last] } = *self.record();
        if left > 0 || !self.members.system_mut(0).chords().trail.has_history() {
            *self.record() = Record { rate: f64::NAN, waste: 0.0, pause: [left.saturating_sub(1), last] };
            return Ok(false);
        }
        let drifts = self.members.systems().flat_map(|system| &system.locals).map(|it| it.drift(self.time_level));
        let drift = self.bus.combine(Topic::Newton, drifts.fold(0.0, f64::max), f64::max).await;
        let renews = waste > RENEWAL || drift > MOST_DRIFT;
        if renews && !may_renew {
            *self.record() = Record { rate: f64::NAN, waste: 0.0, pause: [0, last] };
            return Ok(false);
        }
        let start = self.values();
        self.predict_by_trails().await;
        self.record().rate = if rate.is_nan() { rate } else { (AGEING * rate).max(FRESH_RATE).max(drift) };
        let mut outcome = self.iterate_chords(renews).await;
        if may_renew && !renews && matches!(outcome, Ok(false)) {
            outcome = self.iterate_chords(true).await;
        }
        let is_solved = match outcome {
            Err(fault) if self.supervisor.observer.has_interrupted => return Err(fault),
            outcome => outcome.unwrap_or(false),
        };
        if is_solved {
            self.record().pause = [0, last / 2];
        } else {
            *self.record() = Record { rate: f64::NAN, waste: 0.0, pause: [(2 * last).clamp(1, LONGEST_PAUSE); 2] };
            self.set_values(&start);
        }
        Ok(is_solved)
    }

    /// Tries to finish a steady solve with the matrix of Newton's last step. If that fails, the values are as they were.
    pub(super) async fn finish_by_chords(&mut self) -> Result<bool, Agreed> {
        // A factorisation is cheap enough beside the iterations that the chords would add.
        let is_dear = self.supervisor.method.relaxation == Relaxation::Multilevel;
        if self.is_incremental || self.supervisor.model.time.is_some() || !is_dear || !self.suits_chords() {
            return Ok(false);
        }
        let (start, steps) = (self.values(), self.supervisor.newton.len());
        self.record().rate = f64::NAN;
        match self.iterate_chords(false).await {
            Ok(true) => return Ok(true),
            Err(fault) if self.supervisor.observer.has_interrupted => return Err(fault),
            _ => self.set_values(&start),
        }
        self.supervisor.newton.truncate(steps);
        Ok(false)
    }

    async fn predict_by_trails(&mut self) {
        for member in 0..self.members.count() {
            let system = self.members.system_mut(member);
            let mut predicted = &system.chords().trail.predict(self.bus, self.time_level).await[..];
            for local in &mut system.locals {
                local.adopt_free_values(predicted.split_off(..local.values.len()).expect("it has all pieces"));
            }
        }
    }

    /// Tells whether the iteration has converged. If it has proved too slow, the values are its last good iterate.
    async fn iterate_chords(&mut self, renews: bool) -> Result<bool, Agreed> {
        let (time_level, model) = (self.time_level, self.supervisor.model);
        // The flows of the last solution need a smaller residual than its values do.
        let is_final = model.time.as_ref().is_none_or(|time| time_level.time > time.end - 0.5 * time_level.lengths[0]);
        let (tolerance, mut last) = (model.solve.tolerance, f64::NAN);
        if renews {
            (self.record().rate, self.record().waste) = (f64::NAN, 0.0);
        }
        for iteration in 1..=MAX_ITERATIONS {
            let is_loose = self.supervisor.method.relaxation == Relaxation::Multilevel && !is_final;
            let loose = if is_loose { LOOSE_FORCING[0] * self.record().rate } else { 0.0 };
            let forcing = FORCING.max(loose).min(LOOSE_FORCING[1]);
            let floor = if is_final { 0.0 } else { FLOOR * tolerance };
            let start = self.sweep_chords(renews && iteration == 1, [forcing, floor]).await?;
            let change = self.note_step(&start).await;
            let (seen, record) = (change / last, self.record());
            let rate = if iteration == 1 && !is_final { record.rate } else { seen };
            if change <= tolerance || (rate < SLOWEST && SAFETY * rate.max(forcing) * change <= tolerance) {
                if seen > 0.0 && seen < SLOWEST {
                    record.rate = seen;
                    record.waste += iteration as f64 * (1.0 - seen.ln() / FRESH_RATE.ln()).max(0.0);
                }
                return Ok(true);
            }
            if seen >= SLOWEST {
                self.set_values(&start);
                break;
            }
            last = change;
        }
        Ok(false)
    }

    /// Corrects each field in turn, and returns the values before, with their Dirichlet conditions met unless those follow
    /// other fields. The linear solves may leave `forcing` times their increments, or `floor` times the fields.
    async fn sweep_chords(&mut self, renews: bool, [forcing, floor]: [f64; 2]) -> Result<Array1<f64>, Agreed> {
        let (bus, time_level, mut start) = (self.bus, self.time_level, Vec::new());
        let is_coupled = self.members.is_coupled();
        for member in 0..self.members.count() {
            self.supervisor.enter(Phase::Assembly);
            self.members.publish(bus, time_level).await;
            let system = self.members.system_mut(member);
            let before = is_coupled.then(|| system.all_values());
            system.each(bus, |_, local| local.apply_dirichlet(time_level)).await?;
            start.extend(before.unwrap_or_else(|| system.all_values()));
            if renews {
                let assembly = Assembly { time_level, damping: Some(0.0), ..Assembly::default() };
                system.assemble(bus, self.supervisor, assembly).await?;
            }
            let residual =
                |_, local: &mut LocalSystem| local.weak_residual(time_level, &local.values, Reach::Whole, None);
            let (loads, field) = (system.each(bus, residual).await?, system.field);
            let unknowns = |unit: f64| Unknowns::Chord { tolerance: forcing, field, floor: floor / unit };
            let increments = system.solve_for(bus, self.supervisor, time_level, loads, unknowns).await?;
            izip!(&mut system.locals, &increments).for_each(|(local, more)| axpy(&mut local.values, 1.0, more));
        }
        Ok(start.into())
    }
}
