//! What one rank tells the monitor of its watched pieces, and the orders that come back.

use std::collections::BTreeMap;

use super::Host;
use super::state::slot::shards_of;
use crate::agent::executive::monitor::Monitor;
use crate::agent::executive::{Supervisor, is_about_iteration};
use crate::agent::keeper::Keeper;
use crate::bus::Bus;
use crate::model::{Gauge, Model};
use crate::protocol::{Ending, Field, Observation, Order, Piece, Progress, Spread, Topic, Verdict};
use crate::solver::direct::Direct;
use crate::solver::field::{integral, range};
use crate::threads;

/// Only what some term reads is computed.
#[derive(Clone, Copy, Default)]
struct Needs {
    range: bool,
    mean: bool,
}

#[derive(Default)]
pub struct Observer {
    /// Whether any watch is still to fire. The same on all ranks, as the orders are.
    is_wanted: bool,
    /// By watched subdomain with pieces here.
    needs: BTreeMap<usize, Needs>,
    spreads: BTreeMap<usize, Spread>,
    /// On the root, the orders that the other ranks have yet to hear.
    held: Vec<Order>,
    /// Those that the run has yet to carry out.
    pub orders: Vec<Order>,
    /// Whether they have cut a solve short, which then seems to have failed.
    pub has_interrupted: bool,
}

impl Observer {
    pub fn new(model: &Model, pieces: &[Piece]) -> Self {
        let mut needs = BTreeMap::<usize, Needs>::new();
        let terms = model.watches.iter().flat_map(|watch| &watch.terms);
        for (subdomain, term) in terms.filter(|term| pieces.binary_search_by_key(&term.0, Piece::subdomain).is_ok()) {
            let needs = needs.entry(*subdomain).or_default();
            needs.range |= term.uses(Gauge::Min) || term.uses(Gauge::Max);
            needs.mean |= term.uses(Gauge::Mean);
        }
        let spreads = needs.keys().map(|&subdomain| (subdomain, Spread::EMPTY)).collect();
        Self { is_wanted: !model.watches.is_empty(), needs, spreads, ..Self::default() }
    }

    /// Keeps orders for the next report of all ranks, and tells whether there are any.
    pub fn hold(&mut self, orders: Vec<Order>) -> bool {
        self.held.extend(orders.into_iter().filter(|order| *order != Order::StopObserving));
        !self.held.is_empty()
    }

    /// This rank now hosts these pieces.
    pub fn turn_to(&mut self, model: &Model, pieces: &[Piece]) {
        Self { needs: self.needs, spreads: self.spreads, .. } = Self::new(model, pieces);
    }

    /// Every watch may fire again.
    pub fn reset(&mut self, model: &Model) {
        self.is_wanted = !model.watches.is_empty();
    }

    /// Whether the solve is cut short for a run that is to go on.
    pub fn is_pausing(&self) -> bool {
        self.has_interrupted && !self.orders.iter().any(|order| matches!(order, Order::GlobalStop(_)))
    }

    /// `field` gives all values of the piece with this index. While the displacement is solved, `u` stays as it was.
    pub(super) fn look<V: AsRef<[f64]>>(
        &mut self,
        directs: &[Direct],
        field: impl Fn(usize) -> V + Sync,
    ) -> &BTreeMap<usize, Spread> {
        let wanted = |(index, direct): (usize, &Direct)| {
            let needs = *self.needs.get(&direct.layout().piece.subdomain())?;
            (direct.layout().field == Field::Heat && (needs.range || needs.mean)).then_some((index, needs))
        };
        let measure = |(index, needs): (usize, Needs)| {
            let (direct, values, mut spread) = (&directs[index], field(index), Spread::EMPTY);
            if needs.range {
                [spread.min, spread.max] = range(direct.layout(), values.as_ref());
            }
            if needs.mean {
                [spread.integral, spread.measure] = integral(direct, values.as_ref());
            }
            (direct.layout().piece.subdomain(), spread)
        };
        let wanted: Vec<_> = directs.iter().enumerate().filter_map(wanted).collect();
        let of_pieces: Vec<_> = threads::map(wanted, measure).collect();
        for pieces in of_pieces.chunk_by(|a, b| a.0 == b.0) {
            self.spreads.insert(pieces[0].0, pieces.iter().map(|piece| piece.1).fold(Spread::EMPTY, Spread::merged));
        }
        &self.spreads
    }

    /// All ranks report their state and end it, so that no cut joins it to one of the next step or iteration.
    async fn report(&mut self, bus: &Bus<'_>, decide: impl FnOnce(Vec<Observation>) -> Vec<Order>) {
        let clock = bus.begin_state();
        bus.begin_state();
        let own = Observation { rank: bus.rank(), clock, spreads: self.spreads.clone() };
        let own = Vec::from_iter((!own.spreads.is_empty()).then_some(own));
        let all = bus.fold(Topic::Observation, own, |some, more| itertools::concat([some, more])).await;
        let orders = all.map(|all| self.held.drain(..).chain(decide(all)).collect::<Vec<_>>());
        for order in bus.broadcast(Topic::Orders, orders).await {
            self.is_wanted &= !matches!(order, Order::StopObserving | Order::GlobalStop(_));
            self.orders.extend((order != Order::StopObserving).then_some(order));
        }
    }
}

/// One round of an iteration in which all ranks move in step: the executive judges it, and in a steady run the
/// watches see it. `field` gives all values of the piece with this index, as the iterate has them.
pub(super) async fn judge_round(
    bus: &Bus<'_>,
    supervisor: &mut Supervisor<'_>,
    monitor: &mut Monitor,
    progress: Progress,
    directs: &[Direct<'_>],
    field: impl Fn(usize) -> Vec<f64> + Sync,
) -> Verdict {
    let has_stepped = progress.evidence.is_none();
    let verdict = bus.reduce(Topic::Progress, progress, |reports| supervisor.judge(monitor, &reports)).await;
    let is_new = has_stepped || verdict == Verdict::Stop(Ending::Converged);
    let is_shown = is_new && is_iterate_wanted(supervisor);
    if is_shown && show_iterate(bus, supervisor, monitor, directs, field).await {
        return Verdict::Stop(Ending::Interrupted);
    }
    verdict
}

/// Counts a cut, and tells whether the watches or the keeper attend to it.
pub(super) fn is_iterate_wanted(supervisor: &Supervisor) -> bool {
    supervisor.keeper.as_ref().is_some_and(Keeper::passes_cut) || are_iterates_watched(supervisor)
}

pub(super) fn are_iterates_watched(supervisor: &Supervisor) -> bool {
    let model = supervisor.model;
    supervisor.observer.is_wanted && model.time.is_none() && model.watches.iter().any(is_about_iteration)
}

/// Tells whether an order interrupts the iteration.
pub(super) async fn show_iterate(
    bus: &Bus<'_>,
    supervisor: &mut Supervisor<'_>,
    monitor: &Monitor,
    directs: &[Direct<'_>],
    field: impl Fn(usize) -> Vec<f64> + Sync,
) -> bool {
    if are_iterates_watched(supervisor) {
        let mut observer = std::mem::take(&mut supervisor.observer);
        observer.look(directs, &field);
        observer.report(bus, |observations| supervisor.watch_iterate(observations, monitor)).await;
        supervisor.observer = observer;
    }
    // Newton's method goes on from the start of its step, which the keeper has.
    let is_nonlinear = supervisor.is_nonlinear;
    let kept = directs.iter().enumerate().filter(|(_, direct)| !is_nonlinear || direct.layout().field != Field::Heat);
    let iterate = || threads::map(kept.clone(), |(index, direct)| shards_of(direct, field(index))).flatten().collect();
    supervisor.observer.has_interrupted = supervisor.attend_iterate(bus, monitor, iterate).await;
    supervisor.observer.has_interrupted
}

impl Host<'_> {
    /// Shows the watches a solution: that of a steady model, or an accepted time step.
    pub async fn show(&self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) {
        if !supervisor.observer.is_wanted {
            return;
        }
        let mut observer = std::mem::take(&mut supervisor.observer);
        self.heat.iter().for_each(|heat| _ = observer.look(&heat.directs, |index| &heat.directs[index].values));
        let time = self.model.time.as_ref().map(|_| self.moment.time);
        observer.report(bus, |observations| supervisor.watch_solution(observations, time)).await;
        supervisor.observer = observer;
    }
}
