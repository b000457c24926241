//! Newton's method for the flow. A factorisation costs as much as many residuals, so each serves for as long as Anderson's
//! acceleration gains with it. Steps are damped by Deuflhard's natural monotonicity test.

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::equations::Equations;
use crate::bus::Agreed;
use crate::fault::Fault;
use crate::host::nonlinear::plain;
use crate::host::observer::{is_iterate_wanted, show_block};
use crate::linalg::max_abs;
use crate::protocol::Topic;
use crate::solve::Anderson;

/// Below this change, an iterate is near enough to its solution to go undamped.
const NEAR: f64 = 0.02;
/// An iteration that stalls below this change is at the floor of its round-off.
const ROUND_OFF: f64 = 1e-6;
/// The iterations in which the increment must halve before the Jacobian is renewed: in 2D, in 3D, and if it lacks terms.
const PATIENCE: [usize; 3] = [2, 4, 12];
const MAX_ITERATIONS: usize = 200;

/// How hard to try.
#[derive(Clone, Copy)]
pub struct Effort {
    pub tolerance: f64,
    pub most_factorisations: usize,
    pub least_damping: f64,
}

/// An iterate, with the increment that the factors make of its residual.
pub struct Iterate {
    pub values: Array1<f64>,
    pub residual: Array1<f64>,
    pub increment: Array1<f64>,
}

/// For each unknown, one over the size of its field. The pressure follows from the velocity, and does not count.
pub struct Norm(pub Array1<f64>);

impl Equations<'_, '_, '_> {
    /// The norm for changes between these iterates.
    pub async fn norm(&mut self, iterates: [&Array1<f64>; 2]) -> Norm {
        // The highest value and the negative of the lowest, for each field.
        let mut own = vec![[f64::MIN; 2]; 2 + self.flow.scalars.len()];
        for (&kind, &value) in iterates.into_iter().flat_map(|it| izip!(&self.kinds, it)) {
            let [high, low] = &mut own[kind.slot()];
            (*high, *low) = (high.max(value), low.max(-value));
        }
        own[0][0] = self.flow.streams().map(|it| max_abs(&it.1.held)).fold(own[0][0], f64::max);
        let ends = self.largest(own.into_flattened()).await;
        let (ends, tolerance) = (ends.as_chunks::<2>().0, self.all.model.solve.tolerance);
        let magnitude = |slot: usize| ends[slot][0].max(ends[slot][1]).max(0.0);
        // The round-off of a hydrostatic pressure stirs a fluid at rest.
        let stirred = 1e-15 / tolerance * magnitude(1) * self.flow.mobility;
        let speed = magnitude(0).max(stirred).max(1e-4 * self.flow.top_speed);
        let of_scalars = (2..ends.len()).map(|slot| (ends[slot][0] + ends[slot][1]).max(1e-4 * magnitude(slot)));
        let sizes =
            [speed, f64::INFINITY].into_iter().chain(of_scalars).map(|size| size.max(1e-150).recip()).collect_vec();
        Norm(self.kinds.iter().map(|&kind| sizes[kind.slot()]).collect())
    }

    /// The relative size of an increment: the root of its sum of squares, and its largest entry.
    pub async fn measure(&self, Norm(weights): &Norm, increment: &Array1<f64>) -> [f64; 2] {
        let relative = increment * weights;
        let own = [izip!(&relative, &self.shares).map(|(it, share)| it * it * share).sum(), max_abs(plain(&relative))];
        let [squares, largest] = self.bus.combine(Topic::Newton, own, |a, b| [a[0] + b[0], a[1].max(b[1])]).await;
        if squares.is_finite() { [squares.sqrt(), largest] } else { [f64::INFINITY; 2] }
    }

    pub async fn iterate_at(&mut self, values: Array1<f64>) -> Result<Iterate, Agreed> {
        let residual = self.residual(&values).await?;
        Ok(Iterate { increment: self.solve(&residual).await, values, residual })
    }

    /// Notes a step, and shows its iterate to the watches and the keeper, which may interrupt the solve.
    pub async fn note_step(&mut self, change: f64) -> Result<(), Agreed> {
        if self.bus.is_root() {
            self.supervisor.note_newton_step(change);
        }
        self.steps += 1;
        if !is_iterate_wanted(self.supervisor) {
            return Ok(());
        }
        self.finish().await;
        let all = &*self.all;
        self.supervisor.keep_basis(|| all.shards(&[]));
        let is_interrupted =
            show_block(self.bus, self.supervisor, self.flow.block.fields.iter().map(|&field| &all[field])).await;
        self.bus.agree(if is_interrupted { Err(Fault::run("the iteration was interrupted")) } else { Ok(()) }).await
    }

    /// Iterates from `values` with the factors at hand, if there are any. Returns the solution, or `None` if it is not found.
    pub async fn converge(&mut self, values: Array1<f64>, effort: Effort) -> Result<Option<Array1<f64>>, Agreed> {
        let (mut residual, mut values, mut factorisations) = (self.residual(&values).await?, values, 0);
        loop {
            let is_fresh = self.flow.factors.is_none();
            if is_fresh {
                self.factor(&Array1::zeros(0)).await?;
                factorisations += 1;
            }
            let now = Iterate { increment: self.solve(&residual).await, values, residual };
            let norm = self.norm([&now.values, &(&now.values + &now.increment)]).await;
            let [size, change] = self.measure(&norm, &now.increment).await;
            self.note_step(change).await?;
            if change <= effort.tolerance {
                return Ok(Some(now.values + now.increment));
            }
            let least_damping = if is_fresh { effort.least_damping } else { 1.0 };
            let next = match self.damp(&now, &norm, least_damping).await? {
                Some((next, true)) => self.accelerate(&now, next, &norm, effort.tolerance).await?,
                Some((next, false)) => next,
                None if is_fresh => return Ok((change < ROUND_OFF).then_some(now.values)),
                None => now,
            };
            let [left, change] = self.measure(&norm, &next.increment).await;
            if change <= effort.tolerance || (is_fresh && change < ROUND_OFF && left > 0.5 * size) {
                return Ok(Some(next.values + next.increment));
            }
            self.flow.factors = None;
            if factorisations >= effort.most_factorisations {
                return Ok(None);
            }
            self.take(&next.values).await?;
            Iterate { values, residual, .. } = next;
        }
    }

    /// The next iterate along the increment, and whether its factors are worth keeping. `None` if no step gains.
    async fn damp(&mut self, now: &Iterate, norm: &Norm, least: f64) -> Result<Option<(Iterate, bool)>, Agreed> {
        let ([size, change], mut part) = (self.measure(norm, &now.increment).await, 1.0);
        // Nodes that stop at a kink raise the residual, and yet are on their way.
        if let Some(limited) = self.limit_step(&now.values, &(&now.values + &now.increment)).await
            && let Ok(next) = self.iterate_at(limited).await
        {
            return Ok(Some((next, false)));
        }
        while part >= least && size.is_finite() {
            let next = match self.iterate_at(&now.increment * part + &now.values).await {
                Ok(next) => next,
                // The step has left the domain of some law.
                Err(_) => {
                    part *= 0.5;
                    continue;
                }
            };
            let contraction = self.measure(norm, &next.increment).await[0] / size;
            log::debug!(
                "{part:.2} of the step contracts by {contraction:.1e}, at {} times the viscosity",
                self.stage.viscous
            );
            let is_patient =
                self.flow.is_lagged && part == 1.0 && contraction < if change < NEAR { 10.0 } else { 1.05 };
            if contraction < 1.0 - 0.25 * part || is_patient {
                return Ok(Some((next, part == 1.0 && (contraction < 0.5 || change < NEAR || is_patient))));
            }
            let curvature = self.measure(norm, &(next.increment - &now.increment * (1.0 - part))).await[0];
            part = (0.5 * size * part * part / curvature).clamp(0.1 * part, 0.5 * part);
        }
        Ok(None)
    }

    /// Goes on from the whole step that led from `first` to `best`, and returns the iterate with the least increment.
    async fn accelerate(
        &mut self,
        first: &Iterate,
        mut best: Iterate,
        norm: &Norm,
        tolerance: f64,
    ) -> Result<Iterate, Agreed> {
        let patience = PATIENCE[if self.flow.is_lagged { 2 } else { self.supervisor.dim - 2 }];
        let (bus, weights, mut anderson) = (self.bus, &norm.0 * &self.shares.sqrt(), Anderson::default());
        let mut mix =
            async |it: &Iterate| anderson.mix(Some(bus), &it.increment * &weights, &it.values + &it.increment).await;
        mix(first).await;
        let (mut values, mut least) = (mix(&best).await, self.measure(norm, &best.increment).await);
        let (mut mark, mut waited) = (least[0], 0);
        for _ in 0..MAX_ITERATIONS {
            if least[1] <= tolerance || waited == patience {
                break;
            }
            let Ok(next) = self.iterate_at(values).await else { break };
            let sizes = self.measure(norm, &next.increment).await;
            (mark, waited) = if sizes[0] <= 0.5 * mark { (sizes[0], 0) } else { (mark, waited + 1) };
            if sizes[0] > 10.0 * least[0] {
                break;
            }
            values = mix(&next).await;
            if sizes[0] < least[0] {
                (best, least) = (next, sizes);
            }
        }
        Ok(best)
    }
}
