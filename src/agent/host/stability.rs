//! Whether a steady solution is one that the model would stay at.
//!
//! Split the Jacobian as `A - B`, where `B` holds the slopes of the sources and influxes that rise with `u`. Add the heat
//! that a uniform rise of 1 would release, and let `w` solve `(A - B) w = B 1`. Then `1 + w` is the sum of the powers of
//! `A⁻¹ B` applied to 1. If the state is stable, that sum converges and `w` is nowhere negative. If not, `w` falls
//! below -1 somewhere: more heat makes the body colder.

use serde::{Deserialize, Serialize};

use super::bounds::UNDERSHOOT;
use super::system::System;
use crate::agent::executive::Supervisor;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::linalg::max_abs;
use crate::mesh::Point;
use crate::mesh::point::significant;
use crate::protocol::{Moment, Topic};
use crate::solver::Scene;
use crate::solver::direct::Direct;

/// Halfway between the least response of a stable state and the greatest that an unstable one must reach.
const UNSTABLE: f64 = -0.5;

/// The response at one node.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Response {
    rise: f64,
    subdomain: usize,
    at: Point,
    u: f64,
}

impl System<'_> {
    /// Costs a linear solve if some source or influx rises with `u`, and else nothing.
    pub async fn check_stability(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        moment: Moment,
    ) -> Result<(), Agreed> {
        let has_gain = self.directs.iter().any(|direct| direct.gaining_nodes().next().is_some());
        if bus.sum(f64::from(has_gain)).await == 0.0 {
            return Ok(());
        }
        let solution: Vec<Vec<f64>> = self.directs.iter().map(|direct| direct.values.clone()).collect();
        let size = solution.iter().map(|values| max_abs(values)).fold(0.0, f64::max);
        let rise = Some(bus.combine(Topic::Newton, size, f64::max).await).filter(|&size| size > 0.0).unwrap_or(1.0);

        let outcome = self.solve_perturbed(bus, supervisor, moment, rise).await;
        let responses = self.directs.iter().zip(&solution).flat_map(|(direct, before)| responses(direct, before, rise));
        let extremes = responses.map(|response| (response, response.rise)).reduce(widened);
        self.directs.iter_mut().zip(solution).for_each(|(direct, values)| direct.values = values);
        outcome?;
        let (model, dim) = (supervisor.model, supervisor.dim);
        let judge = |ranks: Vec<Option<(Response, f64)>>| match ranks.into_iter().flatten().reduce(widened) {
            Some((least, largest)) if least.rise < UNSTABLE.min(-UNDERSHOOT * largest) => {
                let place = Scene::new(model, &model.subdomains[least.subdomain], dim, moment).at(least.at, 0.0);
                let fix = if model.is_linear() {
                    ""
                } else {
                    "if a stable state exists, give an `initial` near it, or else "
                };
                Err(Fault::run(format!(
                    "the steady state that was found is not stable, so the model would never settle there: {}, where it has \
                     u = {}, a source or an influx rises with u faster than the heat can leave, as in thermal runaway; \
                     {fix}cool it better, or follow it with `[time]` (for waves, use a negative `reaction`)",
                    place.describe(),
                    significant(least.u, 4),
                )))
            }
            _ => Ok(()),
        };
        bus.review(Topic::Newton, extremes, judge).await.map(drop)
    }

    /// Nobody watches, saves or counts this solve.
    async fn solve_perturbed(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        moment: Moment,
        rise: f64,
    ) -> Result<(), Agreed> {
        let (observer, keeper) = (std::mem::take(&mut supervisor.observer), supervisor.keeper.take());
        let counts = (supervisor.iterations, supervisor.factorisations, supervisor.history.clone(), self.solves);
        let formulas = std::mem::take(&mut self.formulas);
        self.retire();
        self.directs.iter_mut().for_each(|direct| direct.perturbation = Some(rise));
        let mut outcome = self.assemble(bus, supervisor, moment, false).await;
        if outcome.is_ok() {
            outcome = self.solve(bus, supervisor, moment, false).await;
        }
        self.directs.iter_mut().for_each(|direct| direct.perturbation = None);
        (supervisor.iterations, supervisor.factorisations, supervisor.history, self.solves) = counts;
        (supervisor.observer, supervisor.keeper, self.formulas) = (observer, keeper, formulas);
        outcome
    }
}

/// At the nodes of the terms that gain.
fn responses<'a>(direct: &'a Direct, before: &'a [f64], rise: f64) -> impl Iterator<Item = Response> {
    let layout = direct.layout();
    direct.gaining_nodes().map(move |node| Response {
        rise: (direct.values[node] - before[node]) / rise,
        subdomain: layout.piece.subdomain(),
        at: layout.mesh.points[node],
        u: before[node],
    })
}

/// The least response and the largest, of two such pairs.
fn widened(one: (Response, f64), other: (Response, f64)) -> (Response, f64) {
    (if other.0.rise < one.0.rise { other.0 } else { one.0 }, one.1.max(other.1))
}
