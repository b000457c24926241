//! Newton's method over all pieces together, damped so that it needs no first guess.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::Array1;

use super::system::System;
use crate::agent::executive::{Change, Supervisor};
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::linalg::max_abs;
use crate::protocol::{Moment, Topic};
use crate::solver::direct::Direct;
use crate::threads;

const MAX_STEPS: usize = 60;
const MAX_HALVINGS: usize = 40;
/// A step that is damped to less than this is a setback, and this many of them end the search.
const SETBACK: f64 = 0.01;
const MAX_SETBACKS: usize = 6;
/// A step this small is taken whole: what the residual does then is mostly round-off.
const SAFE_CHANGE: f64 = 1e-4;

/// The residual over the diagonal, so that good and poor conductors count alike. One step keeps one diagonal.
struct Merit {
    inner: Vec<Vec<f64>>,
    shared: Array1<f64>,
}

impl<'m> System<'m> {
    /// Solves the heat equation at one moment.
    pub async fn settle(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        moment: Moment,
    ) -> Result<(), Agreed> {
        if !supervisor.is_nonlinear {
            self.assemble(bus, supervisor, moment, false).await?;
            return self.solve(bus, supervisor, moment, false).await;
        }
        // A first guess meets its boundary values in a cliff, where the slope of the diffusion would mislead.
        let mut is_frozen = supervisor.has_nonlinear_diffusion && self.solves == 0;
        self.level_shared_values(bus).await;
        self.assemble(bus, supervisor, moment, is_frozen).await?;
        supervisor.newton.clear();

        let (tolerance, mut last_whole_change, mut setbacks) = (supervisor.model.solve.tolerance, f64::NAN, 0);
        for step in 1.. {
            let (merit, before) = self.merit(bus, None).await;
            let start = self.directs.iter().map(|direct| direct.values.clone()).collect_vec();
            supervisor.keep_basis(|| self.shards());
            if let Err(fault) = self.solve(bus, supervisor, moment, true).await {
                if supervisor.observer.is_pausing() {
                    // Half a step may lie where the laws do not hold.
                    self.directs.iter_mut().zip(start).for_each(|(direct, start)| direct.values = start);
                }
                return Err(fault);
            }
            let changes = self.changes(&start);
            let change = bus.reduce(Topic::Newton, changes, |changes| supervisor.newton_step(changes)).await;
            let contraction = change.size / last_whole_change;
            if change.size <= tolerance || (contraction < 0.5 && 6.0 * contraction * change.size <= tolerance) {
                return Ok(());
            }

            let bound = (!is_frozen && change.size >= SAFE_CHANGE).then_some((&merit, before));
            let (damping, obstacle) = self.damp(bus, supervisor, moment, &start, bound).await;
            last_whole_change = if damping == 1.0 && !is_frozen { change.size } else { f64::NAN };
            setbacks += usize::from(damping < SETBACK);
            if damping == 0.0 || setbacks == MAX_SETBACKS || step == MAX_STEPS {
                self.directs.iter_mut().zip(start).for_each(|(direct, start)| direct.values = start);
                let faults =
                    obstacle.map(Agreed::into_fault).into_iter().chain([supervisor.newton_failure(&change, moment)]);
                return bus.agree(if bus.is_root() { Fault::any(faults) } else { Ok(()) }).await;
            }
            // Picard's method is slow, but goes on where Newton's direction is of no use.
            is_frozen = damping < SETBACK && supervisor.has_nonlinear_diffusion && !is_frozen;
            if is_frozen {
                self.assemble(bus, supervisor, moment, true).await?;
            }
        }
        unreachable!("the last step returns")
    }

    /// Draws the values back towards `start` until the laws hold there and the residual is below the `bound`, and
    /// assembles for them. Returns the part of the step that is kept, zero if none, and the last law that broke.
    async fn damp(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        moment: Moment,
        start: &[Vec<f64>],
        bound: Option<(&Merit, f64)>,
    ) -> (f64, Option<Agreed>) {
        let (mut damping, mut obstacle) = (1.0, None);
        for _ in 0..MAX_HALVINGS {
            match (self.assemble(bus, supervisor, moment, false).await, bound) {
                (Err(fault), _) => obstacle = Some(fault),
                (Ok(()), Some((merit, before))) if !self.lowers(bus, merit, (1.0 - 1e-4 * damping) * before).await => {}
                (Ok(()), _) => return (damping, obstacle),
            }
            damping /= 2.0;
            for (direct, start) in self.directs.iter_mut().zip(start) {
                direct.values.iter_mut().zip(start).for_each(|(value, start)| *value = value.midpoint(*start));
            }
        }
        (0.0, obstacle)
    }

    async fn lowers(&mut self, bus: &Bus<'_>, merit: &Merit, bound: f64) -> bool {
        self.merit(bus, Some(merit)).await.1 <= bound
    }

    /// Subdomains that share nodes may start from different values there.
    async fn level_shared_values(&mut self, bus: &Bus<'_>) {
        let mean = self.halo.mean(bus, &self.directs.iter().map(Direct::shared_values).collect_vec()).await;
        self.directs
            .iter_mut()
            .enumerate()
            .for_each(|(index, direct)| direct.set_shared_values(&self.halo.values_of(index, &mean)));
        self.has_guess = true;
    }

    /// The norm of the residual, by the `known` diagonal or else by the present one.
    async fn merit(&mut self, bus: &Bus<'_>, known: Option<&Merit>) -> (Merit, f64) {
        let split = |direct: &mut Direct| {
            let inner = direct.sizes()[0];
            direct.residual().map(|mut vector| {
                let shared = vector.split_off(inner);
                (vector, shared)
            })
        };
        let (residuals, diagonals): (Vec<_>, Vec<_>) =
            threads::map(&mut self.directs, split).map(|[a, b]| (a, b)).unzip();
        let ((inner, shared), (inner_diagonals, shared_diagonals)): ((Vec<_>, Vec<_>), (Vec<_>, Vec<_>)) =
            (residuals.into_iter().unzip(), diagonals.into_iter().unzip());
        let present = Merit { inner: inner_diagonals, shared: self.halo.sum(bus, &shared_diagonals).await };
        let (scales, shared) = (known.unwrap_or(&present), self.halo.sum(bus, &shared).await);
        let on_shared = self.halo.counted_values(&shared).zip(self.halo.counted_values(&scales.shared));
        let inside = inner.iter().flatten().copied().zip(scales.inner.iter().flatten().copied());
        let squares = inside
            .chain(on_shared)
            .filter(|&(_, diagonal)| diagonal > 0.0)
            .map(|(residual, diagonal)| (residual / diagonal).powi(2))
            .sum();
        let norm = bus.sum(squares).await.sqrt();
        (present, norm)
    }

    /// For each subdomain, its largest change since `start`, and its largest value.
    fn changes(&self, start: &[Vec<f64>]) -> BTreeMap<usize, (Change, f64)> {
        let mut changes = BTreeMap::<usize, (Change, f64)>::new();
        for (direct, start) in self.directs.iter().zip(start) {
            let (piece, values) = (direct.layout().piece, &direct.values[..direct.layout().mesh.points.len()]);
            let sizes = values.iter().zip(start).map(|(value, start)| (value - start).abs()).enumerate();
            let (node, size) = sizes.max_by(|a, b| a.1.total_cmp(&b.1)).expect("a piece has nodes");
            let change = Change { subdomain: piece.subdomain(), size, at: piece.mesh.points[node] };
            let (largest, magnitude) = changes.entry(piece.subdomain()).or_insert((change, 0.0));
            *magnitude = magnitude.max(max_abs(values));
            if size > largest.size {
                *largest = change;
            }
        }
        changes
    }
}
