//! Whether a steady solution is one that the model would stay at.
//!
//! Split the Jacobian as `A - B`, where `B` holds the slopes of the sources and influxes that rise with `u`. Add the
//! heat that a uniform rise of 1 would release, and let `w` solve `(A - B) w = B 1`. Then `1 + w` is the sum of the
//! powers of `A⁻¹ B` applied to 1. If the state is stable, that sum converges and `w` is nowhere negative. If not, `w`
//! falls below -1 somewhere: more heat makes the body colder.
//!
//! In a coupled block, the determinant of the Jacobian is the product of those of its fields and that of `1 - G`, where
//! `G` is the map of a sweep. A stable state has a positive one, so Arnoldi's method looks for eigenvalues of `G` above
//! 1.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::bounds::UNDERSHOOT;
use super::linear::Matrices;
use super::nonlinear::{BlockEquations, plain};
use super::sweeps::{MAX_SWEEPS, Sweeps};
use super::system::System;
use crate::agent::Supervisor;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::linalg::max_abs;
use crate::local::{Assembly, LocalSystem};
use crate::mesh::Point;
use crate::mesh::point::significant;
use crate::physics::{Evaluator, Jacobian};
use crate::protocol::{TimeLevel, Topic};
use crate::solve::{Arnoldi, Nonlinear};

/// Halfway between the least response of a stable state and the greatest that an unstable one must reach.
const UNSTABLE: f64 = -0.5;
const ARNOLDI_STEPS: usize = 12;

/// The response `w` at one node.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Response {
    rise: f64,
    subdomain: usize,
    at: Point,
    u: f64,
}

/// What the eigenvalues of a sweep say of a coupled block.
#[derive(PartialEq)]
enum LoopGain {
    /// All eigenvalues are well below 1.
    Low,
    /// An odd number of eigenvalues are above 1.
    High,
    Unclear,
}

impl BlockEquations<'_, '_, '_> {
    /// Fails if the steady solution is unstable. The solves of this check are not watched, saved or counted.
    pub async fn check_stability(&mut self) -> Result<(), Agreed> {
        let supervisor = &mut *self.supervisor;
        let (observer, keeper) = (std::mem::take(&mut supervisor.observer), supervisor.keeper.take());
        let counts = (supervisor.work.iterations, supervisor.work.factorisations, supervisor.history.clone());
        let mut own_counts = Vec::new();
        for member in 0..self.members.count() {
            let system = self.members.system_mut(member);
            own_counts.push((system.solves, std::mem::take(&mut system.solver.formulas)));
        }
        let outcome = self.judge_stability().await;
        for (member, counts) in own_counts.into_iter().enumerate() {
            let system = self.members.system_mut(member);
            (system.solves, system.solver.formulas) = counts;
        }
        let executive = &mut self.supervisor.executive;
        (executive.work.iterations, executive.work.factorisations, executive.history) = counts;
        (executive.observer, self.supervisor.keeper) = (observer, keeper);
        outcome
    }

    async fn judge_stability(&mut self) -> Result<(), Agreed> {
        let (bus, time_level, model) = (self.bus, self.time_level, self.supervisor.model);
        let gain = if self.members.is_coupled() { self.loop_gain().await? } else { LoopGain::Low };
        if gain == LoopGain::Unclear {
            return Ok(());
        }
        let mut unstable = Vec::new();
        for member in 0..self.members.count() {
            unstable
                .extend(self.members.system_mut(member).check_stability(bus, self.supervisor, time_level).await.err());
        }
        match (gain, unstable.into_iter().next()) {
            (LoopGain::Low, Some(fault)) => Err(fault),
            (LoopGain::High, None) => {
                let names = self.members.systems().map(|system| model.name_of(system.field)).join(" and ");
                bus.agree(Err(Fault::run(format!(
                    "the steady state that was found is not stable, so the model would never settle there: a change of \
                     {names} comes back larger through the terms that read other fields or probes, as in thermal runaway \
                     or with a controller of the wrong sign; check those terms, give an `initial` near a stable state, \
                     or follow the model with `[time]`"
                ))))
                .await
            }
            _ => Ok(()),
        }
    }

    /// Classifies the eigenvalues of a sweep. Also refuses a block whose level nothing fixes.
    async fn loop_gain(&mut self) -> Result<LoopGain, Agreed> {
        let (bus, model) = (self.bus, self.supervisor.model);
        let all_properties =
            self.members.systems().flat_map(|system| &system.locals).map(|local| local.equation.properties());
        let is_anchored =
            bus.sum(all_properties.filter(|properties| properties.is_anchored).count() as f64).await > 0.0;
        let fields = self.members.systems().map(|system| system.field).collect_vec();
        self.linearise(Jacobian::Newton).await?;
        let Ok(coupling) = self.assemble_coupling(0.0).await else { return Ok(LoopGain::Unclear) };
        let mut sweeps = Sweeps::at(self, &coupling);
        if !is_anchored && is_singular(bus, &mut sweeps).await.unwrap_or(false) {
            let part = model.subdomains.iter().find(|part| part.has(fields[0])).expect("some part has the field");
            let cause = format!(
                "nothing fixes the level of {}, whose sources only turn one into another; give one of them a boundary with \
                 `value` or `convection`, or follow them from an `initial` with `[time]`",
                fields.iter().map(|&field| model.name_of(field)).join(" and ")
            );
            return bus.agree(Err(Fault::input(&part.place, cause))).await;
        }
        Ok(arnoldi(&mut sweeps).await.unwrap_or(LoopGain::Unclear))
    }
}

/// Whether `1 - G` is singular: solving for the image of a vector then fails to recover that vector.
async fn is_singular(bus: &Bus<'_>, sweeps: &mut Sweeps<'_, '_, '_, '_>) -> Result<bool, Agreed> {
    let ones = sweeps.ones();
    let image = &ones - &sweeps.sweep(&ones).await?;
    let (found, _) = sweeps.solve(image, 1e-7, MAX_SWEEPS).await?;
    let miss = bus.combine(Topic::Newton, max_abs(plain(&(found - ones))), f64::max).await;
    Ok(miss > 0.01 || sweeps.amplification > 1e8)
}

async fn arnoldi(sweeps: &mut Sweeps<'_, '_, '_, '_>) -> Result<LoopGain, Agreed> {
    let mut arnoldi = Arnoldi::new(sweeps, sweeps.ones(), ARNOLDI_STEPS).await;
    for step in 0..ARNOLDI_STEPS {
        let Some(vector) = arnoldi.next_vector() else { break };
        let image = sweeps.sweep(vector).await?;
        arnoldi.take(sweeps, image).await;
        let Some(ritz) = arnoldi.ritz_pairs() else { break };
        let is_settled = step >= 2 || arnoldi.length <= 1e-6;
        if is_settled && ritz.iter().all(|it| it.value.re + it.residual < 0.9) {
            return Ok(LoopGain::Low);
        }
        let above = ritz.iter().filter(|it| it.value.im == 0.0 && it.value.re > 1.0).collect_vec();
        let is_sure = above.iter().all(|it| it.value.re - 1.0 > 1e-4 + 100.0 * it.residual);
        if is_settled && is_sure && above.len() % 2 == 1 {
            return Ok(LoopGain::High);
        }
        if arnoldi.length <= 1e-6 {
            break;
        }
    }
    Ok(LoopGain::Unclear)
}

impl System<'_> {
    /// Fails if the field alone is unstable. Costs a linear solve if some source or influx rises with the field, and
    /// else nothing.
    async fn check_stability(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        let has_gain = self.locals.iter().any(|local| local.gaining_nodes().next().is_some());
        if bus.sum(f64::from(has_gain)).await == 0.0 {
            return Ok(());
        }
        let solution: Vec<Vec<f64>> = self.locals.iter().map(|local| local.values.clone()).collect();
        let size = solution.iter().map(|values| max_abs(values)).fold(0.0, f64::max);
        let rise = Some(bus.combine(Topic::Newton, size, f64::max).await).filter(|&size| size > 0.0).unwrap_or(1.0);

        let outcome = self.solve_perturbed(bus, supervisor, time_level, rise).await;
        let responses = self.locals.iter().zip(&solution).flat_map(|(local, before)| responses(local, before, rise));
        let extremes = responses.map(|response| (response, response.rise)).reduce(widened);
        self.locals.iter_mut().zip(solution).for_each(|(local, values)| local.values = values);
        outcome?;
        let (model, dim, name) = (supervisor.model, supervisor.dim, supervisor.model.name_of(self.field));
        let judge = |ranks: Vec<Option<(Response, f64)>>| match ranks.into_iter().flatten().reduce(widened) {
            Some((least, largest)) if least.rise < UNSTABLE.min(-UNDERSHOOT * largest) => {
                let place =
                    Evaluator::new(model, &model.subdomains[least.subdomain], dim, time_level).at(least.at, 0.0);
                let fix = if model.is_linear() {
                    ""
                } else {
                    "if a stable state exists, give an `initial` near it, or else "
                };
                Err(Fault::run(format!(
                    "the steady state that was found is not stable, so the model would never settle there: {}, where it has \
                     {name} = {}, a source or an influx rises with {name} faster than the heat can leave, as in thermal runaway; \
                     {fix}cool it better, or follow it with `[time]` (for waves, use a negative `reaction`)",
                    place.describe(),
                    significant(least.u, 4),
                )))
            }
            _ => Ok(()),
        };
        bus.review(Topic::Newton, extremes, judge).await.map(drop)
    }

    async fn solve_perturbed(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        time_level: TimeLevel,
        rise: f64,
    ) -> Result<(), Agreed> {
        self.retire();
        self.locals.iter_mut().for_each(|local| local.perturbation = Some(rise));
        let mut outcome = self.assemble(bus, supervisor, Assembly { time_level, ..Assembly::default() }).await;
        if outcome.is_ok() {
            outcome = self.solve(bus, supervisor, time_level, Matrices::Freed).await;
        }
        self.locals.iter_mut().for_each(|local| local.perturbation = None);
        outcome
    }
}

/// The responses at the nodes of the sources and influxes that rise with the field.
fn responses<'a>(local: &'a LocalSystem, before: &'a [f64], rise: f64) -> impl Iterator<Item = Response> {
    let layout = local.layout();
    local.gaining_nodes().map(move |node| Response {
        rise: (local.values[node] - before[node]) / rise,
        subdomain: layout.piece.subdomain(),
        at: layout.mesh.points[node],
        u: before[node],
    })
}

/// Merges two pairs of the least response and the largest rise.
fn widened(one: (Response, f64), other: (Response, f64)) -> (Response, f64) {
    (if other.0.rise < one.0.rise { other.0 } else { one.0 }, one.1.max(other.1))
}
