//! Solves the blocks of scalar fields in turn: for a steady state, or for a time step that is then accepted or
//! rejected.

use itertools::{Itertools, izip};

use super::Host;
use super::exchange::CoolantLevels;
use super::inner_problem::{Equations, InnerProblem};
use super::nonlinear::{BlockEquations, Members};
use super::substeps::Substeps;
use super::time_error::Level;
use crate::agent::Supervisor;
use crate::agent::executive::{Step, StepControl, Test};
use crate::bus::{Agreed, Bus};
use crate::fault::{Blame, Fault};
use crate::local::LocalSystem;
use crate::model::{Block, Coupling, Field, Reduction, Subdomain};
use crate::protocol::TimeLevel;

/// While the first step after a jump changes some part by more than this fraction of its field's range, the step may
/// hide a transient.
const LARGEST_FIRST_CHANGE: f64 = 0.1;
/// The solution counts from this many times the first step that resolves such a transient.
const FIRST_STEPS_TO_HORIZON: f64 = 4.0;
/// Parts with `substeps` make an error in the first step after a jump, so that step is at most this fraction of its
/// stated step.
const FIRST_WITH_SUBSTEPS: f64 = 1e-3;
/// A fraction of `time.step` so short that a field with a capacity does not change in it.
const INSTANT: f64 = 1e-9;

/// The same for a fluid, whose pressure follows from the change of its velocity in that time.
const INSTANT_OF_FLOW: f64 = 1e-5;

/// The present and past values of every piece of every scalar field.
type Levels = Vec<(Vec<f64>, [Vec<f64>; 3])>;

impl<'m> Host<'m> {
    fn scalar_pieces(&mut self) -> impl Iterator<Item = &mut LocalSystem<'m>> {
        self.scalars.systems.values_mut().flat_map(|system| &mut system.locals)
    }

    fn levels(&mut self) -> Levels {
        self.scalar_pieces().map(|local| (local.values.clone(), local.past.clone())).collect()
    }

    fn swap_earlier_levels(&mut self) {
        self.scalar_pieces().for_each(LocalSystem::swap_earlier_levels);
        self.scalars.coolants().into_iter().for_each(|levels| levels.past.swap(1, 2));
    }

    /// Solves one block. Afterwards the expressions see its new values, even if the solve has failed.
    async fn solve_block(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        block: &Block,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        if let Some(flow) = self.flow.as_mut().filter(|flow| flow.is_in(block)) {
            return flow.solve(bus, supervisor, &mut self.scalars, time_level).await;
        }
        let substeps = self.substeps.as_mut().filter(|_| block.fields.contains(&Field::U));
        let mut inner =
            InnerProblem { scalars: &mut self.scalars, equations: Equations::Block(block, substeps), time_level };
        let mut exchanged = self.outside.values_mut().filter(|it| block.fields.contains(&it.field)).collect_vec();
        let outcome = async {
            if exchanged.is_empty() {
                return inner.solve(bus, supervisor).await;
            }
            for outside in &exchanged[1..] {
                outside.prepare(bus, inner.system(outside.field)).await;
            }
            for outside in &mut exchanged {
                outside.settle(bus, supervisor, &mut inner).await?;
            }
            Ok(())
        };
        let outcome = outcome.await;
        self.scalars.publish(bus, &block.fields, &block.probes, time_level).await;
        outcome
    }

    /// Solves for the scalar fields of a steady model.
    pub async fn settle(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        let time_level = self.time_level;
        self.in_passes(bus, supervisor, (time_level, true), async |host, supervisor| {
            host.settle_blocks(bus, supervisor).await
        })
        .await?;
        self.confirm_steady(bus).await
    }

    async fn settle_blocks(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        for block in &*self.blocks.clone() {
            supervisor.keep_basis(|| self.scalars.shards(&block.fields));
            let outcome = async {
                let solved = self.solve_block(bus, supervisor, block, self.time_level).await;
                if let Some(flow) = self.flow.as_mut().filter(|flow| flow.is_in(block)) {
                    flow.retire();
                    return solved;
                }
                if supervisor.is_nearby && supervisor.is_trial {
                    return solved;
                }
                let may_float = block.is_coupled && !supervisor.observer.has_interrupted;
                let mut equations =
                    BlockEquations::new(bus, supervisor, Members::Of(&mut self.scalars, block), self.time_level);
                match solved {
                    Ok(()) => equations.check_stability().await?,
                    // The check of stability also finds a level that nothing fixes, which is then the true cause.
                    Err(fault) if may_float => {
                        let cause = equations.check_stability().await.err();
                        return Err(cause.filter(|cause| cause.fault().blame == Blame::Input).unwrap_or(fault));
                    }
                    Err(fault) => return Err(fault),
                }
                match block.fields.contains(&Field::U) {
                    true => self.scalars[Field::U].check_absolute_zero(bus, self.model).await,
                    false => Ok(()),
                }
            };
            let outcome = outcome.await;
            block.fields.iter().for_each(|&field| self.scalars[field].retire());
            outcome?;
        }
        Ok(())
    }

    /// Whether some field of a transient model has no capacity, and so jumps when its conditions do.
    pub fn has_static_fields(&self) -> bool {
        self.scalars.systems.keys().any(|&field| self.is_static(field))
    }

    fn is_static(&self, field: Field) -> bool {
        // An explicit solver can be asked only at the end of a step.
        let is_explicit = |part: &Subdomain| part.solver.as_ref().is_some_and(|it| it.coupling == Coupling::Explicit);
        let mut equations =
            self.model.subdomains.iter().filter(|part| !is_explicit(part)).filter_map(|it| it.equations.get(&field));
        field.is_named() && equations.any(|equation| equation.capacity.is_none())
    }

    /// Brings the fields without a capacity into equilibrium with the others, at the present time.
    pub async fn equilibrate(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        let time_level = self.time_level;
        self.in_passes(bus, supervisor, (time_level, false), async |host, supervisor| {
            host.equilibrate_blocks(bus, supervisor).await
        })
        .await
    }

    async fn equilibrate_blocks(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        let is_partly_stored =
            |&field: &Field| self.is_static(field) && self.model.equations(field).any(|it| it.capacity.is_some());
        let mut time_level = TimeLevel { weights: [0.0; 2], ..self.time_level };
        if let Some(time) = self.model.time.as_ref().filter(|_| self.scalars.systems.keys().any(is_partly_stored)) {
            time_level =
                TimeLevel { inside: time_level.inside, ..TimeLevel::step(time_level.time, INSTANT * time.step, None) };
        }
        for block in &*self.blocks.clone() {
            if self.flow.as_ref().is_some_and(|flow| flow.is_in(block)) {
                self.project_flow(bus, supervisor, block).await?;
                continue;
            }
            let is_static = |field: &Field| self.is_static(*field);
            let fields = block.fields.iter().copied().filter(is_static).collect_vec();
            let differentiated = block.fields[..block.differentiated].iter().filter(|it| is_static(it)).count();
            let is_coupled = block.is_coupled && !fields.is_empty();
            let block = Block { fields, differentiated, probes: block.probes.clone(), is_coupled };
            let before = if block.fields.is_empty() { Vec::new() } else { self.levels() };
            self.scalar_pieces().take(before.len()).for_each(LocalSystem::begin_step);
            let outcome = self.solve_block(bus, supervisor, &block, time_level).await;
            for (local, (values, past)) in izip!(self.scalar_pieces(), before) {
                let is_stored = local.layout().equation.is_some_and(|equation| equation.capacity.is_some());
                local.past = past;
                if is_stored || outcome.is_err() {
                    local.values = values;
                }
            }
            self.scalars.publish(bus, &block.fields, &block.probes, time_level).await;
            outcome?;
        }
        Ok(())
    }

    /// Makes the velocity meet its conditions at once, as an incompressible fluid's does, and finds the pressure that goes with
    /// it. Each takes a step too short for anything else to change.
    async fn project_flow(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        block: &Block,
    ) -> Result<(), Agreed> {
        let (model, TimeLevel { time, inside, .. }) = (self.model, self.time_level);
        let length = INSTANT_OF_FLOW * model.time.as_ref().map_or(0.0, |time| time.step);
        let (mut kept, coolants, mut outcome) = (self.levels(), self.scalars.coolants().cloned(), Ok(()));
        self.flow.iter_mut().for_each(|flow| flow.is_instant = true);
        for (end, is_projection) in [(time, true), (time + length, false)] {
            self.scalar_pieces().for_each(LocalSystem::begin_step);
            self.scalars.coolants().into_iter().for_each(CoolantLevels::begin_step);
            if outcome.is_ok() {
                outcome = self
                    .solve_block(bus, supervisor, block, TimeLevel { inside, ..TimeLevel::step(end, length, None) })
                    .await;
            }
            for (local, (values, _)) in izip!(self.scalar_pieces(), &mut kept).filter(|_| outcome.is_ok()) {
                let is_stored = local.layout().equation.is_some_and(|equation| equation.capacity.is_some());
                if !is_stored || (is_projection && model.is_flow(local.layout().field)) {
                    values.clone_from(&local.values);
                }
            }
        }
        if let Some(flow) = &mut self.flow {
            flow.is_instant = false;
            flow.retire();
        }
        izip!(self.scalar_pieces(), kept).for_each(|(local, level)| (local.values, local.past) = level);
        self.scalars.coolants().into_iter().zip(coolants).for_each(|(levels, before)| *levels = before);
        self.scalars.publish_all(bus, self.time_level).await;
        outcome
    }

    /// Solves one time step. It must then be accepted or rejected.
    pub async fn try_step(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>, step: Step) -> Result<(), Agreed> {
        self.scalar_pieces().for_each(LocalSystem::begin_step);
        self.scalars.coolants().into_iter().for_each(CoolantLevels::begin_step);
        self.skips_level = step.skips_level;
        if step.skips_level {
            self.swap_earlier_levels();
        }
        self.substeps.iter_mut().for_each(|substeps| substeps.begin_step());
        let model = self.model;
        for (outside, system) in self.exchanged() {
            outside.begin_step(system, step, model.first_guess(outside.field, supervisor.typical_value));
        }
        let solve = async |host: &mut Self, supervisor: &mut Supervisor<'_>| {
            for block in &*host.blocks.clone() {
                host.solve_block(bus, supervisor, block, step.time_level()).await?;
            }
            Ok(())
        };
        self.in_passes(bus, supervisor, (step.time_level(), true), solve).await
    }

    /// Accepts the step that was tried. If an outside solver fails to accept it, the caller must still reject it.
    pub async fn accept_step(&mut self, bus: &Bus<'_>, step: Step) -> Result<(), Agreed> {
        if !self.outside.is_empty() {
            self.accept_outside_step(bus).await?;
        }
        (self.time_level, self.earlier_flows) = (step.time_level(), None);
        Ok(())
    }

    /// Restores the values from the start of the step.
    pub async fn reject_step(&mut self, bus: &Bus<'_>) {
        self.exchanged().for_each(|(outside, system)| outside.reject_step(system));
        if std::mem::take(&mut self.skips_level) {
            self.swap_earlier_levels();
        }
        self.scalar_pieces().for_each(LocalSystem::abandon_step);
        self.scalars.coolants().into_iter().for_each(CoolantLevels::abandon_step);
        self.substeps.iter_mut().for_each(|substeps| substeps.take_back());
        self.scalars.publish_all(bus, self.time_level).await;
    }

    /// The values that some `steps` would lead to. The host stays where it is.
    async fn explore(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        steps: &[Step],
    ) -> Result<Level, Agreed> {
        let (levels, substeps) = (self.levels(), self.substeps.as_ref().map(Substeps::present));
        let (coolants, mut outcome) = (self.scalars.coolants().cloned(), Ok(()));
        for &step in steps {
            if outcome.is_ok() {
                outcome = self.try_step(bus, supervisor, step).await;
            }
        }
        let reached = self.level();
        izip!(self.scalar_pieces(), levels).for_each(|(local, level)| (local.values, local.past) = level);
        self.substeps.iter_mut().zip(substeps).for_each(|(substeps, present)| substeps.go_back_to(present));
        self.scalars.coolants().into_iter().zip(coolants).for_each(|(levels, before)| *levels = before);
        self.scalars.publish_all(bus, self.time_level).await;
        outcome.map(|()| reached)
    }

    /// Whether every inner step shows in the result, as a row, in an extreme over time or in a `time_when`.
    fn shows_inner_steps(&self) -> bool {
        let has_extremes = self
            .model
            .probes
            .iter()
            .any(|it| it.time_when.is_some() || matches!(it.over_time, Some(Reduction::Min | Reduction::Max)));
        has_extremes || self.model.time.as_ref().is_some_and(|time| !time.has_step)
    }

    /// Solves the `inner` step of a stated `step`, and tells whether its error lets it stand. If it does not, or if the
    /// solve fails, the step has been rejected. `instant` keeps the values just after a jump from one attempt to the next.
    async fn attempt(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        [inner, step]: [Step; 2],
        (control, instant): (&mut StepControl, &mut Option<Level>),
    ) -> Result<bool, Agreed> {
        let (test, start) = (control.test(inner), inner.end - inner.length);
        let euler =
            |from: f64, length: f64| Step { end: from + length, length, before: None, skips_level: false, ..inner };
        let mut halved = Level::new();
        if test == Test::Halving {
            self.note_ranges(bus, control).await;
            let half = 0.5 * inner.length;
            halved = self.explore(bus, supervisor, &[euler(start, half), euler(start + half, half)]).await?;
        }
        let before = (test == Test::Halving && self.shows_inner_steps())
            .then(|| instant.clone().unwrap_or_else(|| self.level()));
        if let Err(fault) = self.try_step(bus, supervisor, inner).await {
            self.reject_step(bus).await;
            return Err(fault);
        }
        let error = match test {
            Test::None => return Ok(true),
            Test::Halving => self.halving_error(bus, control, &halved).await,
            Test::Difference(order) => self.difference_error(bus, control, inner, order).await,
        };
        let hides_transient = match &before {
            Some(before) => self.mean_change(bus, control, before).await > LARGEST_FIRST_CHANGE,
            None => false,
        };
        if hides_transient && instant.is_none() {
            // Values that jump at once, as beside a new boundary value, are no transient that a step could resolve.
            self.reject_step(bus).await;
            let length = (INSTANT * step.length).max(1e-13 * start.abs());
            let explored = self.explore(bus, supervisor, &[euler(start, length)]).await;
            *instant = Some(explored.unwrap_or_else(|_| self.level()));
            return Ok(false);
        }
        let is_hasty = hides_transient && control.shorten(inner, step, 0.125);
        if is_hasty {
            control.look_from(FIRST_STEPS_TO_HORIZON * 0.125 * inner.length);
        }
        let left = self.model.time.as_ref().map_or(0.0, |time| time.end - inner.end);
        let stands = !is_hasty && control.judge(inner, step, error * StepControl::weight(inner, left));
        if !stands {
            self.reject_step(bus).await;
        }
        Ok(stands)
    }

    /// The equal parts that every stated step is taken in.
    pub fn parts_of_a_step(&self) -> f64 {
        if self.substeps.is_some() { 1.0 } else { self.model.substeps() as f64 }
    }

    /// Takes the next inner step of the stated `step` with this `number`, and tells whether that completes it. After a
    /// failure, the host is at the start of the inner step.
    pub async fn advance(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        (number, step): (usize, Step),
        control: &mut StepControl,
    ) -> Result<bool, Agreed> {
        let parts = self.parts_of_a_step();
        let (adapts, mut instant, mut first_failure) = (control.tolerance.is_some(), None, None);
        if control.done == 0.0 {
            control.begin(step);
        }
        loop {
            let (done, unit) = (control.propose((number, step), parts), step.length / parts);
            let inner = step.part(
                step.end - (parts - done) * unit,
                (done - control.done) * unit,
                self.time_level.lengths[0],
                control.done == 0.0,
            );
            // Substeps and outside solvers keep earlier levels of their own.
            let inner = if self.substeps.is_none() && self.outside.is_empty() { control.evened(inner) } else { inner };
            let is_too_long = !self.time_data.are_resolved_by(inner, control.is_starting())
                && inner.length > INSTANT * step.length
                || control.is_starting() && self.substeps.is_some() && inner.length > FIRST_WITH_SUBSTEPS * step.length;
            let is_missed = if adapts || (self.model.solve.accuracy.is_none() && !control.repeats()) {
                self.outside.is_empty() && self.time_data.are_missed_by([inner, step], control)
            } else {
                self.outside.is_empty()
                    && control.may_check_closer(number, done - control.done, parts)
                    && self.time_data.are_rough_within(inner)
            };
            if (adapts && is_too_long || is_missed) && control.shorten(inner, step, 0.5) {
                continue;
            }
            let fault = match self.attempt(bus, supervisor, [inner, step], (control, &mut instant)).await {
                Ok(false) if !supervisor.observer.has_interrupted => continue,
                Ok(false) => return bus.agree(Err(Fault::run("the step was interrupted"))).await,
                Ok(true) => match self.accept_step(bus, inner).await {
                    Ok(()) => return Ok(control.accept((number, inner), done, parts)),
                    Err(fault) => {
                        self.reject_step(bus).await;
                        fault
                    }
                },
                Err(fault) => fault,
            };
            let is_interrupted = supervisor.observer.has_interrupted;
            let may_help = supervisor.is_nonlinear && fault.fault().blame != Blame::Input && !is_interrupted;
            if !(may_help && self.outside.is_empty() && control.shorten(inner, step, if adapts { 0.25 } else { 0.5 })) {
                return Err(first_failure.filter(|_| !is_interrupted).unwrap_or(fault));
            }
            first_failure.get_or_insert(fault);
        }
    }
}
