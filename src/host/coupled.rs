//! Newton's linear system for fields that read each other, their own gradients, or probes.
//!
//! The Jacobian is `D + E`. Each field assembles and solves its own diagonal block of `D`. `E` holds the derivatives
//! along the inputs, and is only applied, as a difference of residuals along their tangents. A block Gauss-Seidel sweep
//! takes an increment `v` to `g + G v`, and a Krylov iteration solves `(1 - G) v = g`.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::nonlinear::{BlockEquations, Members, Vectors, plain};
use super::system::System;
use crate::agent::executive::Phase;
use crate::bus::{Agreed, Bus};
use crate::linalg::{Symmetry, axpy, max_abs};
use crate::local::{Assembly, LocalSystem};
use crate::model::Field;
use crate::physics::Reach;
use crate::physics::inputs::{Inputs, Tangent};
use crate::protocol::{Ending, Evidence, Progress, Topic, Verdict};
use crate::solve::{self, Iterate, Nonlinear, Problem, Remedy};

/// The relative step of the finite differences. A residual is nearly linear in its coefficients, so the step may be
/// long.
const DIFFERENCE: f64 = 1e-6;
/// The largest forcing term of the inexact Newton method. Smaller steps get a smaller one, so that convergence is
/// quadratic.
const FORCING: f64 = 1e-4;
const MAX_SWEEPS: usize = 600;

/// The field sizes and error amplifications that the coupled solves of a run have met.
#[derive(Default)]
pub struct CouplingHistory {
    /// By field, the largest magnitude that a solve has started from.
    sizes: BTreeMap<Field, f64>,
    /// For each block, keyed by its first field, the ratio of its error to the change in one sweep.
    amplifications: BTreeMap<Field, f64>,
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
    sizes: Vec<f64>,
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
        let first = self.sweep(coupling, &Array1::zeros(start.len()), true).await?;
        if !self.members.is_coupled() {
            return Ok((first, 0.0));
        }
        let changes = self.sizes(&first).await;
        let floors = self.members.systems().map(|system| self.least_size(system.field));
        let scales = izip!(&coupling.sizes, &changes, floors).map(|(size, change, floor)| size.max(*change).max(floor));
        let scales = scales.collect_vec();
        let size = izip!(&changes, &scales).map(|(&change, &scale)| relative(change, scale)).fold(0.0, f64::max);
        let mut sweeps = Sweeps::new(self, coupling, &scales);
        let (increment, left) = sweeps.solve(first / &sweeps.scales, FORCING.min(size)).await?;
        Ok((increment * &sweeps.scales, left))
    }

    fn amplification(&mut self) -> &mut f64 {
        let Members::Of(scalars, block) = &mut self.members else { unreachable!("one field alone needs no sweeps") };
        scalars.history.amplifications.entry(block.fields[0]).or_insert(1.0)
    }

    /// One block Gauss-Seidel sweep: returns `G v`, or `g + G v` if `with_residual` is set.
    async fn sweep(
        &mut self,
        coupling: &Coupling,
        v: &Array1<f64>,
        with_residual: bool,
    ) -> Result<Array1<f64>, Agreed> {
        let (bus, time_level, is_coupled) = (self.bus, self.time_level, self.members.is_coupled());
        let (parts, shifts) = (self.members.split(plain(v)), self.members.split(plain(&coupling.shift)));
        // Errors of the fields' solves are amplified as the changes of a sweep are.
        let tolerance = if is_coupled { (1e-6 / *self.amplification()).max(1e-11) } else { 1e-6 };
        let mut direction = self.direction(coupling, v).await;
        let mut swept = Vec::with_capacity(v.len());
        for member in 0..self.members.count() {
            self.supervisor.enter(Phase::Assembly);
            let mut loads = self.derivative(coupling, &direction, member).await?;
            for (load, residual, shift, v) in
                izip!(&mut loads, &self.residuals[member], &shifts[member], &parts[member])
            {
                axpy(load, f64::from(with_residual), residual);
                izip!(load, *shift, *v).for_each(|(load, shift, v)| *load += shift * v);
            }
            let moved = self.move_constraints(coupling, member, &mut loads).await?;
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
        if block.probes.is_empty() || size == 0.0 {
            return Direction { inputs, sizes, probe_size: 0.0 };
        }

        let (values, step, published) = (self.values(), DIFFERENCE / size, scalars.inputs.clone());
        let before = scalars.read_probes(bus, &block.probes, time_level).await;
        self.set_values(&(v * step + &values));
        let Members::Of(scalars, _) = &mut self.members else { unreachable!("the block has probes") };
        scalars.publish(bus, &block.fields, &[], time_level).await;
        let mut rates = vec![0.0; scalars.model.probes.len()];
        for (&probe, before, after) in
            izip!(&block.probes, before, scalars.read_probes(bus, &block.probes, time_level).await)
        {
            rates[probe] = Some((after - before) / step).filter(|rate| rate.is_finite()).unwrap_or(0.0);
        }
        scalars.set_inputs(published);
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

    /// Where a Dirichlet value follows the inputs, the load is the change of that value. Returns those changes, and
    /// adds their effect to the other loads.
    async fn move_constraints(
        &mut self,
        coupling: &Coupling,
        member: usize,
        loads: &mut [Vec<f64>],
    ) -> Result<Vec<Vec<f64>>, Agreed> {
        let (time_level, system, residuals) =
            (self.time_level, self.members.system_mut(member), &self.residuals[member]);
        let mut moved = zeros_like(loads);
        for (local, moved, load) in izip!(&system.locals, &mut moved, &*loads) {
            local.dirichlet_dofs().for_each(|dof| moved[dof] = load[dof]);
        }
        let size = relative(largest(self.bus, &moved).await, coupling.sizes[member]);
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
        Ok(moved)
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

/// The linear system `(1 - G) v = load`, with each field in units of its size.
pub struct Sweeps<'e, 'a, 's, 'm> {
    equations: &'e mut BlockEquations<'a, 's, 'm>,
    coupling: &'e Coupling,
    /// For each degree of freedom, the size of its field.
    scales: Array1<f64>,
    load: Array1<f64>,
    count: usize,
    pub amplification: f64,
    /// The fault of the first sweep that has failed.
    fault: Option<Agreed>,
}

impl<'e, 'a, 's, 'm> Sweeps<'e, 'a, 's, 'm> {
    /// `sizes` has the size of each field.
    fn new(equations: &'e mut BlockEquations<'a, 's, 'm>, coupling: &'e Coupling, sizes: &[f64]) -> Self {
        let of_field = |(system, &size): (&System, &f64)| {
            let count = system.locals.iter().map(|local| local.values.len()).sum();
            std::iter::repeat_n(if size > 0.0 { size } else { 1.0 }, count)
        };
        let (scales, amplification) =
            (equations.members.systems().zip(sizes).flat_map(of_field).collect(), *equations.amplification());
        Self { equations, coupling, scales, load: Array1::zeros(0), count: 0, amplification, fault: None }
    }

    /// The system at a converged solution, scaled by the sizes of its fields.
    pub fn at(equations: &'e mut BlockEquations<'a, 's, 'm>, coupling: &'e Coupling) -> Self {
        Self::new(equations, coupling, &coupling.sizes)
    }

    /// A vector that is one at each free degree of freedom, and zero at the constrained ones.
    pub fn ones(&self) -> Array1<f64> {
        let of_piece = |local: &LocalSystem| {
            let mut ones = vec![1.0; local.values.len()];
            local.constrained().for_each(|dof| ones[dof] = 0.0);
            ones
        };
        self.equations.members.systems().flat_map(|system| &system.locals).flat_map(of_piece).collect()
    }

    /// Applies `G` to `v`.
    pub async fn sweep(&mut self, v: &Array1<f64>) -> Result<Array1<f64>, Agreed> {
        self.count += 1;
        Ok(self.equations.sweep(self.coupling, &(v * &self.scales), false).await? / &self.scales)
    }

    /// Solves until the error is `forcing` times the solution's size, or a small fraction of the tolerance. Returns the
    /// solution, and the remaining error if that target was missed.
    pub async fn solve(&mut self, load: Array1<f64>, forcing: f64) -> Result<(Array1<f64>, f64), Agreed> {
        let (bus, floor) = (self.equations.bus, 0.05 * self.equations.supervisor.model.solve.tolerance);
        let (mut rounds, mut restarts, mut left) = (0, 0, 0.0);
        self.load = load.clone();
        let judge = async |progress: Progress, _: &Array1<f64>| {
            let own = [progress.corrections[0].1, progress.magnitudes[0].1, progress.energy];
            let merge = |a: [f64; 3], b: [f64; 3]| [a[0].max(b[0]), a[1].max(b[1]), a[2] + b[2]];
            let [change, size, energy] = bus.combine(Topic::Progress, own, merge).await;
            (rounds, restarts) = (rounds + 1, restarts + usize::from(progress.evidence.is_some()));
            left = progress.amplification * change;
            let is_met = left <= (forcing * size).max(floor) || change <= 1e-14;
            left = if is_met { 0.0 } else { left };
            match is_met || !energy.is_finite() || rounds > MAX_SWEEPS || restarts > 3 {
                true => Verdict::Stop(Ending::Converged),
                false => Verdict::Iterate { energy },
            }
        };
        // The first sweep from zero gives `load`, so the iteration starts there.
        let values = solve::iterate(self, Some(load), judge).await.values;
        // The amplification of one nearly singular iterate fades over the next Newton steps.
        *self.equations.amplification() = (0.7 * self.amplification).max(1.0);
        self.fault.take().map_or(Ok((values, left.min(1.0))), Err)
    }
}

impl Problem for Sweeps<'_, '_, '_, '_> {
    fn bus(&self) -> &Bus<'_> {
        self.equations.bus
    }

    fn symmetry(&self) -> Symmetry {
        Symmetry::General
    }

    fn solves(&self) -> usize {
        self.count
    }

    fn partial_dot(&self, a: &Array1<f64>, b: &Array1<f64>) -> f64 {
        a.dot(b)
    }

    async fn load(&self) -> Array1<f64> {
        self.load.clone()
    }

    async fn best_level(&self) -> Array1<f64> {
        Array1::zeros(self.load.len())
    }

    async fn apply(&mut self, values: &Array1<f64>) -> Array1<f64> {
        if self.fault.is_none() {
            match self.sweep(values).await {
                Ok(swept) => return values - swept,
                Err(fault) => self.fault = Some(fault),
            }
        }
        Array1::zeros(values.len())
    }

    async fn residual(&mut self, values: &Array1<f64>) -> (Array1<f64>, Evidence) {
        (-self.apply(values).await + &self.load, Evidence { traffic: 0.0, round_off: 0.0 })
    }

    /// A sweep is its own preconditioner.
    async fn precondition(&self, residual: &Array1<f64>) -> Array1<f64> {
        residual.clone()
    }

    fn yielding(&self, fluxes: Array1<f64>) -> Array1<f64> {
        fluxes
    }

    fn note_amplification(&mut self, ratio: f64) {
        self.amplification = self.amplification.max(ratio);
    }

    async fn strengthen(&mut self, _: Remedy) -> bool {
        false
    }

    fn progress(&self, now: &Iterate, evidence: Option<Evidence>) -> Progress {
        Progress {
            corrections: vec![([0, 0], max_abs(plain(&now.correction)))],
            magnitudes: vec![(0, max_abs(plain(&now.values)))],
            amplification: self.amplification,
            energy: if self.fault.is_some() { f64::NAN } else { self.partial_energy(now) },
            residual: 0.0,
            evidence,
        }
    }
}
