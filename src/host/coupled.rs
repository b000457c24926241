//! Newton's linear system for fields that read each other, their own gradients, or probes.
//!
//! The Jacobian is `D + E`. Each field assembles and solves its own diagonal block of `D`. `E` holds the derivatives
//! along the inputs, and is only applied, as a difference of residuals along their tangents. A block Gauss-Seidel sweep
//! takes an increment `v` to `g + G v`, and a Krylov iteration solves `(1 - G) v = g`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::nonlinear::{BlockEquations, Members, Vectors, plain};
use super::sweeps::{MAX_SWEEPS, Sweeps};
use crate::agent::executive::Phase;
use crate::bus::{Agreed, Bus};
use crate::linalg::{axpy, max_abs};
use crate::local::{Assembly, LocalSystem};
use crate::model::{Field, Relaxation};
use crate::physics::Reach;
use crate::physics::inputs::{Inputs, Tangent};
use crate::protocol::Topic;
use crate::solve::Nonlinear;

/// The relative step of the finite differences. A residual is nearly linear in its coefficients, so the step may be
/// long.
const DIFFERENCE: f64 = 1e-6;
/// The largest forcing term of the inexact Newton method. Smaller steps get a smaller one, so that convergence is
/// quadratic.
const FORCING: f64 = 1e-4;
/// The fields are merged into one matrix once a solve has taken this many sweeps: with factors, and with multigrid,
/// where the factors of the merged matrix cost far more than a sweep.
const SWEEPS_BEFORE_MERGING: [usize; 2] = [15, 50];

/// The right-hand side of a sweep.
#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    Zero,
    Residual,
}

/// The field sizes and error amplifications that the coupled solves of a run have met.
#[derive(Default)]
pub struct CouplingHistory {
    /// By field, the largest magnitude that a solve has started from.
    sizes: BTreeMap<Field, f64>,
    /// For each block, keyed by its first field, the ratio of its error to the change in one sweep.
    amplifications: BTreeMap<Field, f64>,
    /// The first field of each block that sweeps have been too slow for.
    merged: BTreeSet<Field>,
}

impl CouplingHistory {
    pub fn size(&self, field: Field) -> f64 {
        self.sizes.get(&field).copied().unwrap_or(0.0)
    }

    pub fn note_size(&mut self, field: Field, size: f64) {
        self.sizes.insert(field, self.size(field).max(size));
    }
}

/// The linearisation of a block.
pub struct Coupling {
    /// The unperturbed residuals, from which the finite differences along the tangents are taken.
    references: Vectors,
    /// By field, its largest magnitude.
    pub sizes: Vec<f64>,
    /// What the assembly has added to the diagonal of `D`: `mass` for a step in pseudo-time, and `shift` to make a
    /// block regular whose level only the coupling fixes. `E` takes `shift` back.
    mass: Array1<f64>,
    shift: Array1<f64>,
    has_mass: bool,
}

impl Coupling {
    pub fn inertia(&self) -> Option<Array1<f64>> {
        self.has_mass.then(|| self.mass.clone())
    }
}

/// A change of the fields and the probes, as the expressions read it.
struct Direction {
    /// The change of each piece's inputs.
    inputs: Vec<Inputs>,
    /// The magnitude of each field's change, relative to the field's size.
    sizes: Vec<f64>,
    /// The relative magnitude of the change of the fields from which the probes' change follows.
    probe_size: f64,
}

fn relative(change: f64, size: f64) -> f64 {
    if change == 0.0 { 0.0 } else { change / size.max(change) }
}

impl BlockEquations<'_, '_, '_> {
    /// Assembles `D` at the last linearisation.
    pub async fn assemble_coupling(&mut self, damping: f64) -> Result<Coupling, Agreed> {
        let (bus, time_level, dim) = (self.bus, self.time_level, self.supervisor.dim as f64);
        self.monolithic = None;
        let (mut references, mut mass, mut shift) = (Vec::new(), Vec::new(), Vec::new());
        for member in 0..self.members.count() {
            let system = self.members.system_mut(member);
            let all_properties = system.locals.iter().map(|local| local.equation.properties());
            let anchored =
                all_properties.filter(|properties| properties.is_anchored || properties.has_feedback).count();
            let own = [system.locals.iter().map(|local| local.values.len()).sum::<usize>(), anchored];
            let [nodes, anchored] = bus.combine(Topic::Newton, own, |a, b| [a[0] + b[0], a[1] + b[1]]).await;
            // `slowest` estimates the lowest eigenvalue of a stiffness matrix scaled by its diagonal.
            let diffuses = self.supervisor.model.equations(system.field).any(|equation| equation.diffuses());
            let slowest = if diffuses { (nodes as f64).powf(-2.0 / dim) } else { 1.0 };
            let shares = [damping * slowest, if anchored == 0 { slowest } else { 0.0 }];
            let assembly = Assembly {
                time_level,
                jacobian: self.jacobian,
                damping: Some(shares[0] + shares[1]),
                ..Assembly::default()
            };
            system.assemble(bus, self.supervisor, assembly).await?;
            for local in &system.locals {
                let added = || local.damping().iter().copied().pad_using(local.values.len(), |_| 0.0);
                let total = (shares[0] + shares[1]).max(f64::MIN_POSITIVE);
                mass.extend(added().map(|added| added * (shares[0] / total)));
                shift.extend(added().map(|added| added * (shares[1] / total)));
            }
            let whole = &self.residuals[member];
            let reference = |index: usize, local: &mut LocalSystem| match local.equation.properties().inputs_reach {
                Reach::Whole => Ok(whole[index].clone()),
                reach => local.weak_residual(time_level, &local.values, reach, None),
            };
            references.push(system.each(bus, reference).await?);
        }
        let sizes = self.sizes(&self.values()).await;
        Ok(Coupling { references, sizes, mass: mass.into(), shift: shift.into(), has_mass: damping > 0.0 })
    }

    /// Returns Newton's increment from `start`, and the relative error that the iteration may have left in it.
    pub async fn solve_coupled(
        &mut self,
        coupling: &Coupling,
        start: &Array1<f64>,
    ) -> Result<(Array1<f64>, f64), Agreed> {
        let zero = Array1::zeros(start.len());
        let Members::Of(scalars, block) = &self.members else {
            return Ok((self.sweep(coupling, &zero, Load::Residual).await?, 0.0));
        };
        let (key, mut may_merge) = (block.fields[0], block.fields.len() > 1);
        let mut wants_merged = may_merge && scalars.history.merged.contains(&key);
        let floors = self.members.systems().map(|system| self.least_size(system.field));
        let mut scales = izip!(&coupling.sizes, floors).map(|(size, floor)| size.max(floor)).collect_vec();
        loop {
            if wants_merged {
                // Where the merged matrix is singular, the sweeps are all that is left.
                (self.monolithic, may_merge) = (self.merge_fields(&scales).await.ok(), false);
            }
            let first = self.sweep(coupling, &zero, Load::Residual).await?;
            if !self.members.is_coupled() {
                return Ok((first, 0.0));
            }
            let changes = self.sizes(&first).await;
            izip!(&mut scales, &changes).for_each(|(scale, change)| *scale = scale.max(*change));
            let size = izip!(&changes, &scales).map(|(&change, &scale)| relative(change, scale)).fold(0.0, f64::max);
            let most = match self.supervisor.method.relaxation {
                _ if !may_merge => MAX_SWEEPS,
                Relaxation::Multilevel => SWEEPS_BEFORE_MERGING[1],
                _ => SWEEPS_BEFORE_MERGING[0],
            };
            let mut sweeps = Sweeps::new(self, coupling, &scales);
            let (increment, left) = sweeps.solve(first / &sweeps.scales, FORCING.min(size), most).await?;
            if left == 0.0 || !may_merge {
                return Ok((increment * &sweeps.scales, left));
            }
            (wants_merged, *self.amplification()) = (true, 1.0);
            if let Members::Of(scalars, _) = &mut self.members {
                scalars.history.merged.insert(key);
            }
        }
    }

    pub fn amplification(&mut self) -> &mut f64 {
        let Members::Of(scalars, block) = &mut self.members else { unreachable!("one field alone needs no sweeps") };
        scalars.history.amplifications.entry(block.fields[0]).or_insert(1.0)
    }

    /// The sweep of merged fields: one solve for all of them, with the part of `E` that the merged matrix lacks as its
    /// load. That part reads probes, the far sides of interfaces, and Dirichlet values that follow the inputs.
    async fn sweep_merged(&mut self, coupling: &Coupling, v: &Array1<f64>, load: Load) -> Result<Array1<f64>, Agreed> {
        let tolerance = (1e-6 / *self.amplification()).max(1e-11);
        let (whole, mut moved) = (self.direction(coupling, v).await, Vec::new());
        for member in 0..self.members.count() {
            let loads = self.loads(coupling, &whole, member, v, load).await?;
            moved.push(self.constrained_part(member, &loads));
        }
        let mut rest = Direction { inputs: whole.inputs.clone(), sizes: whole.sizes.clone(), ..whole };
        let Members::Of(scalars, block) = &self.members else { unreachable!("only a block is merged") };
        for (member, (&field, moved)) in block.fields.iter().zip(&moved).enumerate() {
            scalars.share(self.bus, field, &moved.iter().map(Vec::as_slice).collect_vec(), &mut rest.inputs).await;
            izip!(&mut rest.inputs, &whole.inputs).for_each(|(rest, whole)| rest.take_opposite(field, whole));
            let size = relative(largest(self.bus, moved).await, coupling.sizes[member]);
            rest.sizes[member] = rest.sizes[member].max(size);
        }
        let mut all_loads = Vec::new();
        for (member, moved) in moved.iter().enumerate() {
            let mut loads = self.loads(coupling, &rest, member, v, load).await?;
            self.move_constraints(coupling, member, moved, &mut loads).await?;
            all_loads.push(loads);
        }
        let increments = self.solve_merged(all_loads, tolerance).await?;
        Ok(izip!(increments.iter().flatten().flatten(), moved.iter().flatten().flatten()).map(|(a, b)| a + b).collect())
    }

    /// One field's right-hand side in a sweep from `v`, whose change of the inputs is `direction`.
    async fn loads(
        &mut self,
        coupling: &Coupling,
        direction: &Direction,
        member: usize,
        v: &Array1<f64>,
        load: Load,
    ) -> Result<Vec<Vec<f64>>, Agreed> {
        self.supervisor.enter(Phase::Assembly);
        let mut loads = self.derivative(coupling, direction, member).await?;
        let (parts, shifts) = (self.members.split(plain(v)), self.members.split(plain(&coupling.shift)));
        for (sum, residual, shift, v) in izip!(&mut loads, &self.residuals[member], &shifts[member], &parts[member]) {
            axpy(sum, f64::from(load == Load::Residual), residual);
            izip!(sum, *shift, *v).for_each(|(sum, shift, v)| *sum += shift * v);
        }
        Ok(loads)
    }

    /// The changes of a field's Dirichlet values, which are its `loads` there, and zero elsewhere.
    fn constrained_part(&mut self, member: usize, loads: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let mut moved = zeros_like(loads);
        for (local, moved, load) in izip!(&self.members.system_mut(member).locals, &mut moved, loads) {
            local.dirichlet_dofs().for_each(|dof| moved[dof] = load[dof]);
        }
        moved
    }

    /// One block Gauss-Seidel sweep: returns `G v`, or with the residual as its load, `g + G v`.
    pub async fn sweep(&mut self, coupling: &Coupling, v: &Array1<f64>, load: Load) -> Result<Array1<f64>, Agreed> {
        if self.monolithic.is_some() {
            return self.sweep_merged(coupling, v, load).await;
        }
        let (bus, time_level, is_coupled) = (self.bus, self.time_level, self.members.is_coupled());
        // Errors of the fields' solves are amplified as the changes of a sweep are.
        let tolerance = if is_coupled { (1e-6 / *self.amplification()).max(1e-11) } else { 1e-6 };
        let mut direction = self.direction(coupling, v).await;
        let mut swept = Vec::with_capacity(v.len());
        for member in 0..self.members.count() {
            let mut loads = self.loads(coupling, &direction, member, v, load).await?;
            let moved = self.constrained_part(member, &loads);
            self.move_constraints(coupling, member, &moved, &mut loads).await?;
            let system = self.members.system_mut(member);
            let mut increments = system.solve_increment(bus, self.supervisor, time_level, loads, tolerance).await?;
            increments.iter_mut().zip(&moved).for_each(|(increment, moved)| axpy(increment, 1.0, moved));
            if let Members::Of(scalars, block) = &self.members
                && member + 1 < block.fields.len()
            {
                let slices = increments.iter().map(Vec::as_slice).collect_vec();
                scalars.share(bus, block.fields[member], &slices, &mut direction.inputs).await;
                direction.sizes[member] = relative(largest(bus, &increments).await, coupling.sizes[member]);
            }
            swept.extend(increments.into_iter().flatten());
        }
        Ok(swept.into())
    }

    async fn direction(&mut self, coupling: &Coupling, v: &Array1<f64>) -> Direction {
        let (bus, time_level, parts) = (self.bus, self.time_level, self.members.split(plain(v)));
        let sizes =
            izip!(self.sizes(v).await, &coupling.sizes).map(|(change, &size)| relative(change, size)).collect_vec();
        let size = sizes.iter().copied().fold(0.0, f64::max);
        let Members::Of(scalars, block) = &self.members else {
            return Direction { inputs: Vec::new(), sizes, probe_size: 0.0 };
        };
        let (mut inputs, block) = (vec![Inputs::default(); scalars.inputs.len()], *block);
        for (&field, parts) in block.fields.iter().zip(&parts).filter(|_| size > 0.0) {
            scalars.share(bus, field, parts, &mut inputs).await;
        }
        let exchanges = scalars.exchange.is_some() && block.fields.contains(&Field::U);
        if (block.probes.is_empty() && !exchanges) || size == 0.0 {
            return Direction { inputs, sizes, probe_size: 0.0 };
        }

        let (values, step, published) = (self.values(), DIFFERENCE / size, scalars.published());
        let before = scalars.read_probes(bus, &block.probes, time_level).await;
        self.set_values(&(v * step + &values));
        let Members::Of(scalars, _) = &mut self.members else { unreachable!("the block has probes") };
        scalars.publish(bus, &block.fields, if exchanges { &block.probes } else { &[] }, time_level).await;
        for (rate, before, after) in izip!(&mut inputs, &published.inputs, &scalars.inputs).filter(|_| exchanges) {
            let both = before.incidence.as_ref().zip(after.incidence.as_ref());
            rate.incidence = both.map(|(before, after)| before.rate(after, step).into());
        }
        let mut rates = vec![0.0; scalars.model.probes.len()];
        for (&probe, before, after) in
            izip!(&block.probes, before, scalars.read_probes(bus, &block.probes, time_level).await)
        {
            rates[probe] = Some((after - before) / step).filter(|rate| rate.is_finite()).unwrap_or(0.0);
        }
        scalars.restore(published);
        self.set_values(&values);
        let rates = Arc::new(rates);
        inputs.iter_mut().for_each(|inputs| inputs.probes = rates.clone());
        Direction { inputs, sizes, probe_size: size }
    }

    /// One field's rows of `-E` times the direction.
    async fn derivative(
        &mut self,
        coupling: &Coupling,
        direction: &Direction,
        member: usize,
    ) -> Result<Vec<Vec<f64>>, Agreed> {
        let (time_level, references) = (self.time_level, &coupling.references[member]);
        let size = direction.sizes.iter().copied().fold(direction.probe_size, f64::max);
        let Members::Of(scalars, block) = &mut self.members else { return Ok(zeros_like(references)) };
        if size == 0.0 {
            return Ok(zeros_like(references));
        }
        let (step, space) = (DIFFERENCE / size, scalars.space.clone());
        let difference = |index: usize, local: &mut LocalSystem| {
            let tangent = Tangent { direction: &direction.inputs[space.position(local.layout().piece.id)], step };
            let moved = local.weak_residual(
                time_level,
                &local.values,
                local.equation.properties().inputs_reach,
                Some(tangent),
            )?;
            Ok(quotients(moved, &references[index], step))
        };
        scalars[block.fields[member]].each(self.bus, difference).await
    }

    /// Adds to a field's `loads` the effect of changing its Dirichlet values by `moved`.
    async fn move_constraints(
        &mut self,
        coupling: &Coupling,
        member: usize,
        moved: &[Vec<f64>],
        loads: &mut [Vec<f64>],
    ) -> Result<(), Agreed> {
        let (time_level, system, residuals) =
            (self.time_level, self.members.system_mut(member), &self.residuals[member]);
        let size = relative(largest(self.bus, moved).await, coupling.sizes[member]);
        if size > 0.0 {
            let step = DIFFERENCE / size;
            let difference = |index: usize, local: &mut LocalSystem| {
                if max_abs(&moved[index]) == 0.0 {
                    return Ok(moved[index].clone());
                }
                let mut values = local.values.clone();
                axpy(&mut values, step, &moved[index]);
                Ok(quotients(local.weak_residual(time_level, &values, Reach::Whole, None)?, &residuals[index], step))
            };
            loads
                .iter_mut()
                .zip(system.each(self.bus, difference).await?)
                .for_each(|(load, more)| axpy(load, 1.0, &more));
        }
        Ok(())
    }
}

fn zeros_like(vectors: &[Vec<f64>]) -> Vec<Vec<f64>> {
    vectors.iter().map(|vector| vec![0.0; vector.len()]).collect()
}

fn quotients(mut moved: Vec<f64>, reference: &[f64], step: f64) -> Vec<f64> {
    moved.iter_mut().zip(reference).for_each(|(moved, reference)| *moved = (*moved - reference) / step);
    moved
}

async fn largest(bus: &Bus<'_>, vectors: &[Vec<f64>]) -> f64 {
    bus.combine(Topic::Newton, vectors.iter().map(|vector| max_abs(vector)).fold(0.0, f64::max), f64::max).await
}
