//! What one rank tells the executive of its watched pieces, and the orders that come back.

use std::collections::BTreeMap;

use crate::bus::Bus;
use crate::model::{Field, Gauge, Model};
use crate::protocol::{Observation, Order, Spreads, Topic};

/// Which statistics of a field the watches' terms read. Only those are computed.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub range: bool,
    pub mean: bool,
}

#[derive(Default)]
pub struct Observer {
    /// Whether any watch is still to fire. The same on all ranks, as the orders are.
    pub is_wanted: bool,
    /// What the watches read of each field, for each watched subdomain with pieces on this rank.
    pub needs: BTreeMap<(usize, Field), Needs>,
    pub spreads: BTreeMap<usize, Spreads>,
    /// On the root, the orders that the other ranks have yet to hear.
    held: Vec<Order>,
    /// The orders that the run has yet to carry out.
    pub orders: Vec<Order>,
    /// Whether orders have cut a solve short, which then seems to have failed.
    pub has_interrupted: bool,
}

impl Observer {
    /// `is_hosted` tells the subdomains that have pieces on this rank.
    pub fn new(model: &Model, is_hosted: impl Fn(usize) -> bool) -> Self {
        let mut observer = Self { is_wanted: !model.watches.is_empty(), ..Self::default() };
        for (subdomain, term) in model.watches.iter().flat_map(|watch| &watch.terms).filter(|term| is_hosted(term.0)) {
            observer.spreads.entry(*subdomain).or_default();
            for (gauge, field) in term.gauges().filter_map(|(gauge, _)| Some((gauge, gauge.field()?))) {
                let needs = observer.needs.entry((*subdomain, field)).or_default();
                *if matches!(gauge, Gauge::Mean(_)) { &mut needs.mean } else { &mut needs.range } = true;
            }
        }
        observer
    }

    /// Keeps orders until all ranks next report, and tells whether any are waiting.
    pub fn hold(&mut self, orders: Vec<Order>) -> bool {
        self.held.extend(orders.into_iter().filter(|order| *order != Order::StopObserving));
        !self.held.is_empty()
    }

    /// Updates what is observed, after this rank has come to host other pieces.
    pub fn turn_to(&mut self, model: &Model, is_hosted: impl Fn(usize) -> bool) {
        Self { needs: self.needs, spreads: self.spreads, .. } = Self::new(model, is_hosted);
    }

    /// Resumes observing, since every watch may fire again.
    pub fn reset(&mut self, model: &Model) {
        self.is_wanted = !model.watches.is_empty();
    }

    /// Whether the solve is cut short for a run that is to go on.
    pub fn is_pausing(&self) -> bool {
        self.has_interrupted && !self.orders.iter().any(|order| matches!(order, Order::GlobalStop(_)))
    }

    /// Sends all ranks' observations to the root, and brings back its orders. Each rank also ends its clock's state, so
    /// that no consistent cut joins that state to one of the next step or iteration.
    pub async fn report(&mut self, bus: &Bus<'_>, decide: impl FnOnce(Vec<Observation>) -> Vec<Order>) {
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
