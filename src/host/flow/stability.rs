//! Whether a steady flow would last, and the way to one that would.
//!
//! A layer that is heated from below has a state of rest at any Rayleigh number, and Newton's method finds that one. So
//! Arnoldi's method looks for disturbances that grow, with the factors at hand. If one grows steadily, the flow is disturbed
//! that way and followed in pseudo-time until it settles.

use ndarray::Array1;
use ndarray_linalg::c64;

use super::equations::Equations;
use super::newton::Norm;
use super::piece::Kind;
use crate::bus::{Agreed, Bus};
use crate::mesh::{Bounds, point};
use crate::protocol::Topic;
use crate::solve::{Arnoldi, InnerProduct};

/// The steps that find slow disturbances, and those that find oscillations.
const ARNOLDI_STEPS: [usize; 2] = [24, 120];
/// An eigenvalue counts once its residual is this small beside it.
const SETTLED: f64 = 1e-2;
const MAX_ESCAPES: usize = 4;
/// The first disturbance, relative to the fields.
const DISTURBANCE: f64 = 0.1;
const MAX_PSEUDO_STEPS: usize = 80;

/// The inner product that these weights on the unknowns make.
struct Weighted<'a>(&'a Bus<'a>, Array1<f64>);

impl InnerProduct for Weighted<'_> {
    async fn products<'v>(&self, pairs: impl IntoIterator<Item = (&'v Array1<f64>, &'v Array1<f64>)>) -> Vec<f64> {
        self.0.sums(pairs.into_iter().map(|(a, b)| (a * b).dot(&self.1)).collect()).await
    }
}

impl Equations<'_, '_, '_> {
    /// The pieces' masses, which add up at a shared unknown.
    fn masses(&self) -> Array1<f64> {
        self.flow.pieces.iter().flat_map(|piece| piece.masses(self.all, self.stage.time_level)).collect()
    }

    /// The norm in which the velocity is measured against the speed at which viscosity and inertia balance, or more.
    async fn norm_of_modes(&mut self, solution: &Array1<f64>) -> Norm {
        let (Norm(mut weights), most) = (self.norm([solution; 2]).await, self.flow.viscous_speed.recip());
        weights.iter_mut().zip(&self.kinds).filter(|it| *it.1 == Kind::Velocity).for_each(|it| *it.0 = it.0.min(most));
        Norm(weights)
    }

    /// The fastest growing disturbance that the factors show, with its rate. One that grows steadily comes first. The factors
    /// have `shift` times the masses on their diagonal.
    async fn growing_mode(&mut self, solution: &Array1<f64>, shift: f64) -> Option<(c64, Array1<f64>)> {
        let (steps, counted) = (ARNOLDI_STEPS[usize::from(shift > 0.0)], self.supervisor.work.iterations);
        let (masses, Norm(weights)) = (self.masses(), self.norm_of_modes(solution).await);
        let own = self.all.space.pieces.iter().map(|piece| piece.mesh.bounds()).fold(Bounds::EMPTY, Bounds::union);
        let bounds = self.bus.combine(Topic::Newton, own, Bounds::union).await;
        // The start has no symmetry, and follows from the position alone, so that all rank counts find the same branch.
        let wave = |_, _, x| {
            let [x, y, z] = point::scale(point::sub(x, bounds.low), bounds.diagonal().recip());
            (7.0 * x + 3.0 * y + 5.0 * z + 23.0 * x * x + 17.0 * y * y + 13.0 * z * z).sin()
        };
        let start = self.flow.nodal(self.bus, self.all, wave).await
            * weights.mapv(|it| if it > 0.0 { it.recip() } else { 0.0 });
        let space = Weighted(self.bus, &masses / self.mean_masses(&masses).await * &weights * &weights);
        let start = self.solve(&(start * &masses)).await;
        let mut arnoldi = Arnoldi::new(&space, start, steps).await;
        for _ in 0..steps {
            let Some(vector) = arnoldi.next_vector() else { break };
            let image = self.solve(&(vector * &masses)).await;
            arnoldi.take(&space, image).await;
        }
        self.supervisor.work.iterations = counted;
        let rate = |value: c64| shift - value.inv();
        let growing = arnoldi
            .ritz_pairs()?
            .into_iter()
            .filter(|it| it.residual < SETTLED * rate(it.value).re * it.value.norm_sqr());
        let key = |value: c64| (value.im == 0.0, rate(value).re);
        let fastest = growing.max_by(|a, b| key(a.value).partial_cmp(&key(b.value)).expect("they are numbers"))?;
        Some((rate(fastest.value), arnoldi.vector(&fastest)))
    }

    /// For each unknown, the mean mass of those of its kind, or one.
    async fn mean_masses(&self, masses: &Array1<f64>) -> Array1<f64> {
        let mut sums = vec![[0.0; 2]; 2 + self.flow.scalars.len()];
        for ((kind, mass), share) in self.kinds.iter().zip(masses).zip(&self.shares) {
            sums[kind.slot()] = [sums[kind.slot()][0] + mass, sums[kind.slot()][1] + share];
        }
        let sums = self.bus.sums(sums.into_flattened()).await;
        self.kinds
            .iter()
            .map(|kind| Some(sums[2 * kind.slot()] / sums[2 * kind.slot() + 1]).filter(|it| *it > 0.0).unwrap_or(1.0))
            .collect()
    }

    /// Factors the Jacobian at a solution, and looks for a disturbance that grows.
    async fn examine(&mut self, solution: &Array1<f64>, shift: f64) -> Result<Option<(c64, Array1<f64>)>, Agreed> {
        self.take(solution).await?;
        // An inlet at a static pressure feeds disturbances, which the duct that it stands for would not.
        let stage = self.stage;
        self.stage.from_rest = if self.flow.is_buoyant { stage.from_rest } else { 1.0 };
        let factored = self.factor(&(self.masses() * shift)).await;
        self.stage = stage;
        factored?;
        Ok(self.growing_mode(solution, shift).await)
    }

    /// The frequency near which a flow may oscillate, if it is fast enough for that, and the run checks its result.
    async fn frequency_of_oscillations(&mut self, solution: &Array1<f64>) -> Result<Option<f64>, Agreed> {
        if self.supervisor.is_trial || self.all.model.solve.accuracy.is_none() {
            return Ok(None);
        }
        self.take(solution).await?;
        Ok(self.flow.regime(self.bus, self.all, self.stage).await.0.frequency)
    }

    /// Leaves a steady solution that is unstable for one that is not. One that would oscillate is kept, with a warning.
    /// `None` if no other is found.
    pub async fn stabilise(&mut self, mut solution: Array1<f64>) -> Result<Option<Array1<f64>>, Agreed> {
        self.flow.instability = None;
        for _ in 0..MAX_ESCAPES {
            let is_suspect = self.flow.factors.is_none() || self.growing_mode(&solution, 0.0).await.is_some();
            // Only the factors at the solution itself can tell for sure.
            let mut mode = if is_suspect { self.examine(&solution, 0.0).await? } else { None };
            if mode.is_none()
                && let Some(shift) = self.frequency_of_oscillations(&solution).await?
            {
                mode = self.examine(&solution, shift).await?.filter(|mode| mode.0.im != 0.0);
                self.flow.factors = None;
            }
            let Some((rate, mode)) = mode else { return Ok(Some(solution)) };
            if rate.im != 0.0 {
                self.flow.instability = Some(format!(
                    "would start to oscillate, with a period near {}",
                    point::significant(std::f64::consts::TAU / rate.im.abs(), 2)
                ));
                return Ok(Some(solution));
            }
            let norm = self.norm_of_modes(&solution).await;
            let size = self.measure(&norm, &mode).await[1];
            let of_scalars = Norm(
                norm.0
                    .iter()
                    .zip(&self.kinds)
                    .map(|(it, kind)| if *kind == Kind::Velocity { 0.0 } else { *it })
                    .collect(),
            );
            let size = Some(self.measure(&of_scalars, &mode).await[1]).filter(|it| *it > 1e-3 * size).unwrap_or(size);
            match self.march(mode * (DISTURBANCE / size) + &solution, Some(rate.re)).await? {
                Some(found) => solution = found,
                None => break,
            }
        }
        self.take(&solution).await?;
        self.flow.instability = Some("was found, but a small disturbance of it grows, and leads to no other".into());
        Ok(None)
    }

    /// Follows the flow in pseudo-time, by backward Euler steps of one linearisation each, until Newton's method can end the way.
    /// While a disturbance grows at this `rate`, the steps stay short enough to let it.
    pub async fn march(&mut self, mut values: Array1<f64>, rate: Option<f64>) -> Result<Option<Array1<f64>>, Agreed> {
        let (masses, mut residual) = (self.masses(), self.residual(&values).await?);
        let speed = self
            .norm_of_modes(&values)
            .await
            .0
            .iter()
            .zip(&self.kinds)
            .find(|it| *it.1 == Kind::Velocity)
            .map_or(0.0, |it| it.0.recip());
        let width = self.flow.bodies[0].width(self.supervisor.dim);
        let first = rate.map_or(0.1 * width / self.largest(vec![speed]).await[0], |rate| 0.5 / rate);
        let (mut length, mut last_pace, mut near) = (first, 0.0, 0.05);
        for _ in 0..MAX_PSEUDO_STEPS {
            self.factor(&(&masses / length)).await?;
            let increment = self.solve(&residual).await;
            let norm = self.norm([&values, &(&values + &increment)]).await;
            let [size, change] = self.measure(&norm, &increment).await;
            self.note_step(change).await?;
            let mut contraction = f64::INFINITY;
            if let Ok(next) = self.residual(&(&values + &increment)).await {
                let left = self.solve(&(&next - &masses * &increment / length)).await;
                contraction = self.measure(&norm, &left).await[0] / size;
                if contraction < 0.7 {
                    (values, residual) = (values + increment, next);
                }
            }
            log::debug!(
                "a step of {length:.1e} in pseudo-time changes the flow by {change:.1e}, and contracts by {contraction:.1e}"
            );
            if contraction >= 0.7 {
                length /= contraction.sqrt().clamp(3.0, 100.0);
                self.take(&values).await?;
                continue;
            }
            let is_slowing = change / length < std::mem::replace(&mut last_pace, change / length);
            if is_slowing && change < near && (rate.is_none() || length > 4.0 * first) {
                (self.flow.factors, near) = (None, 0.3 * change);
                if let Some(found) = self.attempt(values.clone(), self.full_effort()).await? {
                    return Ok(Some(found));
                }
                self.take(&values).await?;
            }
            let grown = length * (0.25 / contraction).sqrt().clamp(0.7, 2.0);
            length = if is_slowing { grown } else { grown.min(length.max(first)) };
        }
        Ok(None)
    }
}
