//! The equations of one block of fields at one time level, as Newton's method sees them.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::linear::Matrices;
use super::monolithic::Monolithic;
use super::norm::Norm;
use super::observer::{are_iterates_watched, show_block};
use super::scalars::Scalars;
use super::system::System;
use crate::agent::Supervisor;
use crate::agent::executive::monitor::SMALLEST_SCALE;
use crate::agent::executive::{Change, Phase, Unknowns};
use crate::bus::{Agreed, Bus};
use crate::expr::Variable;
use crate::fault::Fault;
use crate::linalg::max_abs;
use crate::local::{Assembly, LocalSystem};
use crate::model::{Block, Field};
use crate::physics::{Jacobian, Reach};
use crate::protocol::{TimeLevel, Topic};
use crate::solve::{Newton, Nonlinear, Outcome};
use crate::threads;

/// The systems of a block. One field with local terms alone needs nothing of the others.
pub enum Members<'a, 'm> {
    One(&'a mut System<'m>),
    Of(&'a mut Scalars<'m>, &'a Block),
}

/// For each field of a block and each of its pieces, a vector by degree of freedom.
pub type Vectors = Vec<Vec<Vec<f64>>>;

pub struct BlockEquations<'a, 's, 'm> {
    pub bus: &'a Bus<'a>,
    pub supervisor: &'a mut Supervisor<'s>,
    pub members: Members<'a, 'm>,
    pub time_level: TimeLevel,
    pub jacobian: Jacobian,
    /// Whether steps are solved for as increments from `residuals`, rather than for the new values.
    pub is_incremental: bool,
    pub residuals: Vectors,
    /// The fields as one system, at the last linearisation, if sweeps are too slow.
    pub monolithic: Option<Monolithic>,
    norm: Option<Norm>,
    last_change: Option<Change>,
}

impl<'m> Members<'_, 'm> {
    pub fn count(&self) -> usize {
        if let Self::Of(_, block) = self { block.fields.len() } else { 1 }
    }

    pub fn system(&self, member: usize) -> &System<'m> {
        match self {
            Self::One(system) => system,
            Self::Of(scalars, block) => &scalars[block.fields[member]],
        }
    }

    pub fn system_mut(&mut self, member: usize) -> &mut System<'m> {
        match self {
            Self::One(system) => system,
            Self::Of(scalars, block) => &mut scalars[block.fields[member]],
        }
    }

    pub fn systems(&self) -> impl Iterator<Item = &System<'m>> {
        (0..self.count()).map(|member| self.system(member))
    }

    pub fn is_coupled(&self) -> bool {
        matches!(self, Self::Of(_, block) if block.is_coupled)
    }

    /// Lets the expressions see the present values.
    pub async fn publish(&mut self, bus: &Bus<'_>, time_level: TimeLevel) {
        if let Self::Of(scalars, block) = self {
            scalars.publish(bus, &block.fields, &block.probes, time_level).await;
        }
    }

    /// Cuts a vector over all fields and pieces into its parts.
    pub fn split<'v>(&self, mut whole: &'v [f64]) -> Vec<Vec<&'v [f64]>> {
        let mut part = |local: &LocalSystem| whole.split_off(..local.values.len()).expect("the vector has all pieces");
        self.systems().map(|system| system.locals.iter().map(&mut part).collect()).collect()
    }
}

pub fn plain(vector: &Array1<f64>) -> &[f64] {
    vector.as_slice().expect("an owned vector is contiguous")
}

impl<'a, 's, 'm> BlockEquations<'a, 's, 'm> {
    pub fn new(
        bus: &'a Bus<'a>,
        supervisor: &'a mut Supervisor<'s>,
        members: Members<'a, 'm>,
        time_level: TimeLevel,
    ) -> Self {
        let (is_incremental, jacobian) = (members.is_coupled(), Jacobian::Newton);
        Self {
            bus,
            supervisor,
            members,
            time_level,
            jacobian,
            is_incremental,
            residuals: Vec::new(),
            monolithic: None,
            norm: None,
            last_change: None,
        }
    }

    /// Solves the block, by Newton's method if it is nonlinear or coupled. After a failure the pieces keep the last
    /// iterate.
    pub async fn solve(&mut self) -> Result<(), Agreed> {
        let is_linear = !self.is_incremental && !self.members.systems().any(|system| system.is_nonlinear);
        let keeps_matrix = is_linear && !self.members.systems().any(|system| system.matrix_varies);
        let tries_chords = !keeps_matrix && self.may_step_by_chords();
        let mut is_solved = false;
        if tries_chords {
            let steps = self.supervisor.work.newton_steps;
            let changes = std::mem::take(&mut self.supervisor.newton);
            self.extend_trails(true);
            is_solved = self.step_by_chords(!is_linear).await?;
            if is_linear {
                (self.supervisor.work.newton_steps, self.supervisor.newton) = (steps, changes);
            }
        }
        match () {
            _ if is_solved => {}
            _ if is_linear => self.solve_directly().await?,
            _ => self.solve_by_newton().await?,
        }
        if tries_chords {
            self.extend_trails(false);
        }
        Ok(())
    }

    async fn solve_directly(&mut self) -> Result<(), Agreed> {
        let (bus, time_level) = (self.bus, self.time_level);
        for member in 0..self.members.count() {
            let system = self.members.system_mut(member);
            system.assemble(bus, self.supervisor, Assembly { time_level, ..Assembly::default() }).await?;
            system.solve(bus, self.supervisor, time_level, Matrices::Freed).await?;
        }
        Ok(())
    }

    async fn solve_by_newton(&mut self) -> Result<(), Agreed> {
        let (bus, time_level, model) = (self.bus, self.time_level, self.supervisor.model);
        let follows_itself = |system: &System| {
            model.equations(system.field).flat_map(|it| it.diffusion.value.entries()).any(|k| k.uses(Variable::U))
        };
        let has_picard = self.members.systems().any(follows_itself);
        // A first guess jumps to its boundary values, and there the derivative of the diffusion would mislead Newton's
        // method.
        let is_first = self.members.systems().any(|system| follows_itself(system) && system.solves == 0);
        let is_near = self.supervisor.is_nearby && model.time.is_none();
        let jacobian = if is_first && !is_near { Jacobian::Picard } else { Jacobian::Newton };
        let newton = Newton { tolerance: model.solve.tolerance, jacobian, has_picard };
        self.start().await?;
        self.supervisor.newton.clear();

        let may_continue = time_level.weights[0] == 0.0 && !model.has_outside_parts();
        let guess = may_continue.then(|| self.values());
        if time_level.lengths[1] > 0.0 && !model.has_outside_parts() {
            let last = self.values();
            self.extrapolate();
            self.limit_step(&last).await;
            match newton.solve(self).await {
                Ok(Outcome::Converged) => return Ok(()),
                Err(fault) if self.supervisor.observer.has_interrupted => return Err(fault),
                _ => self.set_values(&last),
            }
            self.supervisor.newton.clear();
        }
        let mut outcome = newton.solve(self).await;
        if outcome.is_err() && may_continue && self.supervisor.newton.is_empty() && self.lift_zero_fields().await? {
            outcome = newton.solve(self).await;
        }
        let failure = match outcome {
            Ok(Outcome::Converged) => return Ok(()),
            Ok(Outcome::Runaway(_)) => unreachable!("only pseudo-time shows a runaway"),
            Ok(Outcome::Stuck(obstacle)) => self.failure(obstacle).await,
            Err(fault) if self.supervisor.observer.has_interrupted => return Err(fault),
            // The Jacobian at a poor guess may be all but singular, which pseudo-time mends.
            Err(fault) if self.is_incremental || self.has_stalled().await => fault,
            Err(fault) => return Err(fault),
        };
        let Some(guess) = guess else { return Err(failure) };
        let (stuck, changes) = (self.values(), self.supervisor.newton.len());
        self.set_values(&guess);
        self.is_incremental = true;
        let is_interrupted = |equations: &Self| equations.supervisor.observer.has_interrupted;
        let continued = async {
            self.start().await?;
            newton.continue_in_pseudo_time(self, is_interrupted).await
        };
        match continued.await {
            Ok(Outcome::Converged) => Ok(()),
            Err(fault) if is_interrupted(self) => Err(fault),
            outcome => {
                self.set_values(&stuck);
                self.supervisor.newton.truncate(changes);
                let Ok(Outcome::Runaway(member)) = outcome else { return Err(failure) };
                let name = model.name_of(self.members.system_mut(member).field);
                bus.agree(Err(Fault::run(format!(
                    "no steady state was found: followed from its first guess, {name} grows without bound, as in thermal \
                     runaway; lower the load, cool the model better, or follow it with `[time]`"
                ))))
                .await
            }
        }
    }

    /// Records the step that has led from `start` to the present values, and returns its relative change.
    pub(super) async fn note_step(&mut self, start: &Array1<f64>) -> f64 {
        let changes = self.changes(start);
        let change = self.bus.reduce(Topic::Newton, changes, |changes| self.supervisor.newton_step(changes)).await;
        self.last_change.insert(change).size
    }

    /// Guesses the values at the end of a time step from the last two levels.
    fn extrapolate(&mut self) {
        let ratio = self.time_level.lengths[0] / self.time_level.lengths[1];
        for member in 0..self.members.count() {
            self.members.system_mut(member).locals.iter_mut().for_each(|local| local.extrapolate(ratio));
        }
    }

    async fn has_stalled(&self) -> bool {
        self.bus.combine(Topic::Newton, self.supervisor.has_stalled, |a, b| a || b).await
    }

    /// Starts again with one for each coupled field whose guess is zero, since a law may divide by it, as a supply of
    /// constant power does by the voltage. Tells whether there is such a field.
    async fn lift_zero_fields(&mut self) -> Result<bool, Agreed> {
        if !self.is_incremental || self.supervisor.observer.has_interrupted {
            return Ok(false);
        }
        let zeros = self.sizes(&self.values()).await.into_iter().positions(|size| size == 0.0).collect_vec();
        for &member in &zeros {
            self.members.system_mut(member).locals.iter_mut().for_each(|local| local.values.fill(1.0));
        }
        if !zeros.is_empty() {
            self.start().await?;
        }
        Ok(!zeros.is_empty())
    }

    /// Makes the first iterate continuous, and in an incremental solve, meet the Dirichlet conditions.
    async fn start(&mut self) -> Result<(), Agreed> {
        let (bus, time_level) = (self.bus, self.time_level);
        for member in 0..self.members.count() {
            self.members.system_mut(member).level_shared_values(bus).await;
        }
        if !self.is_incremental {
            return Ok(());
        }
        self.predict().await?;
        self.members.publish(bus, time_level).await;
        for member in 0..self.members.count() {
            self.members.system_mut(member).each(bus, |_, local| local.apply_dirichlet(time_level)).await?;
        }
        let sizes = self.sizes(&self.values()).await;
        if let Members::Of(scalars, block) = &mut self.members {
            block.fields.iter().zip(sizes).for_each(|(&field, size)| scalars.history.note_size(field, size));
        }
        Ok(())
    }

    /// Solves separately for each field whose gradient the others read. That gradient would be enormous where the
    /// field's last values meet new boundary values.
    async fn predict(&mut self) -> Result<(), Agreed> {
        let (bus, time_level) = (self.bus, self.time_level);
        let Members::Of(scalars, block) = &mut self.members else { return Ok(()) };
        for &field in &block.fields[..block.differentiated] {
            scalars.publish(bus, &block.fields, &block.probes, time_level).await;
            let values = scalars[field].locals.iter().map(|local| local.values.clone()).collect_vec();
            let mut alone = BlockEquations::new(bus, self.supervisor, Members::One(&mut scalars[field]), time_level);
            match Box::pin(alone.solve()).await {
                Err(fault) if self.supervisor.observer.has_interrupted => return Err(fault),
                // The whole block may have a solution though this field alone has none.
                Err(_) => izip!(&mut scalars[field].locals, values).for_each(|(local, values)| local.values = values),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    async fn failure(&self, obstacle: Option<Agreed>) -> Agreed {
        let failure = self.last_change.iter().map(|change| self.supervisor.newton_failure(change, self.time_level));
        let faults = obstacle.map(Agreed::into_fault).into_iter().chain(failure);
        let outcome = self.bus.agree(if self.bus.is_root() { Fault::any(faults) } else { Ok(()) }).await;
        outcome.expect_err("the root reports the failure")
    }

    /// By field, the largest magnitude of a vector on any rank.
    pub async fn sizes(&self, vector: &Array1<f64>) -> Vec<f64> {
        let parts = self.members.split(plain(vector));
        let own = parts.iter().map(|parts| parts.iter().map(|part| max_abs(part)).fold(0.0, f64::max)).collect_vec();
        self.bus.combine(Topic::Newton, own, |some, more| izip!(some, more).map(|(a, b)| a.max(b)).collect()).await
    }

    /// The least size against which a field is measured, since a coupled field that falls to zero is left with the
    /// noise of its increments.
    pub fn least_size(&self, field: Field) -> f64 {
        let Members::Of(scalars, _) = &self.members else { return 0.0 };
        if self.is_incremental { SMALLEST_SCALE * scalars.history.size(field) } else { 0.0 }
    }

    /// For each field and subdomain, its largest change since `start`, and its largest value.
    fn changes(&self, start: &Array1<f64>) -> BTreeMap<(Field, usize), (Change, f64)> {
        let mut changes = BTreeMap::<_, (Change, f64)>::new();
        for (system, starts) in self.members.systems().zip(self.members.split(plain(start))) {
            for (local, start) in system.locals.iter().zip(starts) {
                let (piece, field) = (&local.layout().piece, system.field);
                let values = &local.values[..piece.mesh.points.len()];
                let steps = izip!(values, start).map(|(value, start)| value - start).collect_vec();
                let size = max_abs(&steps);
                let node = steps.iter().rposition(|step| step.abs() == size).unwrap_or(0);
                let change = Change { field, subdomain: piece.subdomain(), size, at: piece.mesh.points[node] };
                let (largest, magnitude) =
                    changes.entry((field, piece.subdomain())).or_insert((change, self.least_size(field)));
                *magnitude = magnitude.max(max_abs(values));
                if size > largest.size {
                    *largest = change;
                }
            }
        }
        changes
    }

    /// Shows the watches an iterate of a coupled solve, whose linear solves have only increments to show.
    async fn show(&mut self) -> Result<(), Agreed> {
        if !are_iterates_watched(self.supervisor) || self.supervisor.newton.is_empty() {
            return Ok(());
        }
        let is_interrupted = show_block(self.bus, self.supervisor, self.members.systems()).await;
        self.bus.agree(if is_interrupted { Err(Fault::run("the iteration was interrupted")) } else { Ok(()) }).await
    }

    /// Moves the values to the solution of the linearised system. Returns the error that the linear solve may have
    /// left, relative to the fields.
    async fn move_to_linear_solution(&mut self, start: &Array1<f64>, damping: f64) -> Result<f64, Agreed> {
        let mut left = 0.0;
        let mut coupling = None;
        if self.is_incremental {
            self.show().await?;
            coupling = Some(self.assemble_coupling(damping).await?);
        }
        let mut norm = self.start_norm().await;
        if let Some(coupling) = coupling {
            let increment;
            (increment, left) = self.solve_coupled(&coupling, start).await?;
            let end = start + &increment;
            let sizes = izip!(self.sizes(start).await, self.sizes(&end).await).map(|(start, end)| start.max(end));
            let floors = self.members.systems().map(|system| self.least_size(system.field));
            norm.weights = sizes.zip(floors).map(|(size, floor)| size.max(floor).max(1e-100).powi(-2)).collect();
            norm.inertia = coupling.inertia().map(|mass| (start.clone(), mass));
            self.set_values(&end);
        } else {
            self.members.system_mut(0).solve(self.bus, self.supervisor, self.time_level, Matrices::Kept).await?;
        }
        self.norm = Some(norm);
        Ok(left)
    }
}

impl Nonlinear for BlockEquations<'_, '_, '_> {
    fn values(&self) -> Array1<f64> {
        let parts = self.members.systems().flat_map(|system| &system.locals).map(|local| &local.values[..]);
        parts.collect_vec().concat().into()
    }

    fn set_values(&mut self, values: &Array1<f64>) {
        for (member, parts) in self.members.split(plain(values)).into_iter().enumerate() {
            izip!(&mut self.members.system_mut(member).locals, parts)
                .for_each(|(local, part)| local.values.copy_from_slice(part));
        }
    }

    async fn limit_step(&mut self, start: &Array1<f64>) -> bool {
        let mut is_limited = false;
        for (member, starts) in self.members.split(plain(start)).into_iter().enumerate() {
            let system = self.members.system_mut(member);
            let limited = threads::map(izip!(&mut system.locals, starts), |(local, start)| local.limit_step(start));
            if self.bus.combine(Topic::Newton, limited.filter(|&it| it).count(), usize::max).await > 0 {
                system.level_shared_values(self.bus).await;
                is_limited = true;
            }
        }
        is_limited
    }

    /// A part that a front has not yet reached holds nothing but noise, which a root may blow up beyond its own size.
    async fn is_negligible(&self, start: &Array1<f64>) -> bool {
        let (values, tolerance) = (self.values(), self.supervisor.model.solve.tolerance);
        self.time_level.weights[0] != 0.0
            && izip!(self.sizes(&(&values - start)).await, self.sizes(&values).await)
                .all(|(change, size)| change <= tolerance * size)
    }

    /// Beside `u`, the other fields count as steady, since a product may grow from next to nothing as a reaction ignites.
    async fn magnitudes(&self) -> Vec<f64> {
        let has_u = self.members.systems().any(|system| system.field == Field::U);
        let sizes = self.sizes(&self.values()).await.into_iter().zip(self.members.systems());
        sizes.map(|(size, system)| if has_u && system.field.is_named() { 1.0 } else { size }).collect()
    }

    async fn linearise(&mut self, jacobian: Jacobian) -> Result<(), Agreed> {
        let (bus, time_level) = (self.bus, self.time_level);
        self.jacobian = jacobian;
        if !self.is_incremental {
            let assembly = Assembly { time_level, jacobian, ..Assembly::default() };
            return self.members.system_mut(0).assemble(bus, self.supervisor, assembly).await;
        }
        self.supervisor.enter(Phase::Assembly);
        self.members.publish(bus, time_level).await;
        self.residuals.clear();
        for member in 0..self.members.count() {
            let residual =
                |_, local: &mut LocalSystem| local.weak_residual(time_level, &local.values, Reach::Whole, None);
            self.residuals.push(self.members.system_mut(member).each(bus, residual).await?);
        }
        Ok(())
    }

    async fn step(&mut self, start: &Array1<f64>, damping: f64) -> Result<f64, Agreed> {
        self.supervisor.keep_basis(|| match &self.members {
            Members::One(system) => system.shards(),
            Members::Of(scalars, _) => scalars.shards(&[]),
        });
        let outer = std::mem::replace(&mut self.supervisor.unknowns, Unknowns::NewtonIterate);
        let outcome = self.move_to_linear_solution(start, damping).await;
        self.supervisor.unknowns = outer;
        // An interrupted step may leave values where the laws are not valid.
        if outcome.is_err() && self.supervisor.observer.is_pausing() {
            self.set_values(start);
        }
        let left = outcome?;
        Ok(self.note_step(start).await.max(left))
    }

    async fn finish_cheaply(&mut self) -> Result<bool, Agreed> {
        self.finish_by_chords().await
    }

    async fn residual_ratio(&mut self) -> f64 {
        let mut norm = self.norm.take().expect("a step comes first");
        let ratio = self.compare_residuals(&mut norm).await;
        self.norm = Some(norm);
        ratio
    }
}
