//! Solves the blocks of scalar fields in turn: for a steady state, or for a time step that is then accepted or
//! rejected.

use itertools::{Itertools, izip};

use super::Host;
use super::conduction::Conduction;
use super::nonlinear::{BlockEquations, Members};
use crate::agent::Supervisor;
use crate::agent::executive::Step;
use crate::bus::{Agreed, Bus};
use crate::fault::Blame;
use crate::local::LocalSystem;
use crate::model::{Block, Field};
use crate::protocol::TimeLevel;

/// A step that Newton's method cannot solve is halved, up to this many times.
const MAX_HALVINGS: u32 = 8;
/// A fraction of `time.step` so short that a field with a capacity does not change in it.
const INSTANT: f64 = 1e-9;

/// The present and past values of every piece of every scalar field.
type Levels = Vec<(Vec<f64>, [Vec<f64>; 3])>;

impl<'m> Host<'m> {
    fn scalar_pieces(&mut self) -> impl Iterator<Item = &mut LocalSystem<'m>> {
        self.scalars.systems.values_mut().flat_map(|system| &mut system.locals)
    }

    fn levels(&mut self) -> Levels {
        self.scalar_pieces().map(|local| (local.values.clone(), local.past.clone())).collect()
    }

    /// Solves one block. Afterwards the expressions see its new values, even if the solve has failed.
    async fn solve_block(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        block: &Block,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        let has_heat = block.fields.contains(&Field::U);
        let substeps = self.substeps.as_mut().filter(|_| has_heat);
        let conduction = &mut Conduction { scalars: &mut self.scalars, block, substeps, time_level };
        let outcome = match &mut self.outside {
            Some(outside) if has_heat => outside.settle(bus, supervisor, conduction).await,
            _ => conduction.solve(bus, supervisor).await,
        };
        self.scalars.publish(bus, &block.fields, &block.probes, time_level).await;
        outcome
    }

    /// Solves for the scalar fields of a steady model.
    pub async fn settle(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        for block in &*self.blocks.clone() {
            supervisor.keep_basis(|| self.scalars.shards(&block.fields));
            let outcome = async {
                let solved = self.solve_block(bus, supervisor, block, self.time_level).await;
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
        field.is_named() && self.model.equations(field).any(|equation| equation.capacity.is_none())
    }

    /// Brings the fields without a capacity into equilibrium with the others, at the present time.
    pub async fn equilibrate(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        let is_partly_stored =
            |&field: &Field| self.is_static(field) && self.model.equations(field).any(|it| it.capacity.is_some());
        let mut time_level = TimeLevel { weights: [0.0; 2], ..self.time_level };
        if let Some(time) = self.model.time.as_ref().filter(|_| self.scalars.systems.keys().any(is_partly_stored)) {
            time_level =
                TimeLevel { inside: time_level.inside, ..TimeLevel::step(time_level.time, INSTANT * time.step, None) };
        }
        for block in &*self.blocks.clone() {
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

    /// Solves one time step. It must then be accepted or rejected.
    pub async fn try_step(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>, step: Step) -> Result<(), Agreed> {
        self.scalar_pieces().for_each(LocalSystem::begin_step);
        self.substeps.iter_mut().for_each(|substeps| substeps.begin_step());
        if let Some(outside) = &mut self.outside {
            outside.begin_step(&mut self.scalars[Field::U], step, supervisor.typical_value);
        }
        for block in &*self.blocks.clone() {
            self.solve_block(bus, supervisor, block, step.time_level()).await?;
        }
        Ok(())
    }

    /// Accepts the step that was tried. If an outside solver fails to accept it, the caller must still reject it.
    pub async fn accept_step(&mut self, bus: &Bus<'_>, step: Step) -> Result<(), Agreed> {
        if let Some(outside) = &mut self.outside {
            outside.accept_step(bus).await?;
        }
        (self.time_level, self.earlier_flows) = (step.time_level(), None);
        Ok(())
    }

    /// Restores the values from the start of the step.
    pub async fn reject_step(&mut self, bus: &Bus<'_>) {
        if let Some(outside) = &mut self.outside {
            outside.reject_step(&mut self.scalars[Field::U]);
        }
        self.scalar_pieces().for_each(LocalSystem::abandon_step);
        self.substeps.iter_mut().for_each(|substeps| substeps.take_back());
        self.scalars.publish_all(bus, self.time_level).await;
    }

    /// Takes one step of the schedule, in parts if the model asks for `substeps` or if Newton's method needs them.
    /// After a failure, the host is at the start of the step.
    pub async fn advance(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>, step: Step) -> Result<(), Agreed> {
        let count = if self.substeps.is_some() { 1 } else { self.model.substeps() };
        let length = step.length / count as f64;
        let mut parts = (0..count).map(|left| (step.end - left as f64 * length, length, 0)).collect_vec();
        let (mut start, mut first_failure) = (None::<(Levels, TimeLevel)>, None);
        while let Some((end, length, halvings)) = parts.pop() {
            let part = step.part(end, length, self.time_level.lengths[0], start.is_none());
            let before = (start.is_none() && !parts.is_empty()).then(|| (self.levels(), self.time_level));
            let attempt = async {
                self.try_step(bus, supervisor, part).await?;
                self.accept_step(bus, part).await
            };
            let Err(fault) = attempt.await else {
                start = start.or(before);
                continue;
            };
            self.reject_step(bus).await;
            let is_interrupted = supervisor.observer.has_interrupted;
            let may_help = supervisor.is_nonlinear && fault.fault().blame != Blame::Input && !is_interrupted;
            if may_help && halvings < MAX_HALVINGS && self.outside.is_none() && self.substeps.is_none() {
                first_failure.get_or_insert(fault);
                parts.extend([end, end - 0.5 * length].map(|end| (end, 0.5 * length, halvings + 1)));
                continue;
            }
            if let Some((levels, time_level)) = start {
                izip!(self.scalar_pieces(), levels).for_each(|(local, level)| (local.values, local.past) = level);
                self.time_level = time_level;
                self.scalars.publish_all(bus, time_level).await;
            }
            return Err(first_failure.filter(|_| !is_interrupted).unwrap_or(fault));
        }
        Ok(())
    }
}
