//! What every solve answers to on a rank: the executive, and the keeper, which may stop or save the run at a cut.

use std::ops::{Deref, DerefMut};

use super::executive::Executive;
use super::executive::monitor::Monitor;
use super::keeper::{Activity, Keeper, Memory};
use crate::bus::Bus;
use crate::protocol::{Order, Shard};

pub struct Supervisor<'m> {
    pub executive: Executive<'m>,
    /// Present in a run that heeds signals or has a checkpoint folder.
    pub keeper: Option<Keeper>,
}

impl<'m> Deref for Supervisor<'m> {
    type Target = Executive<'m>;

    fn deref(&self) -> &Self::Target {
        &self.executive
    }
}

impl DerefMut for Supervisor<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.executive
    }
}

impl Supervisor<'_> {
    pub fn begin(&mut self, activity: Activity) {
        self.keeper.iter_mut().for_each(|keeper| keeper.activity = activity);
    }

    /// Gives the keeper its `basis`, if the run saves and is steady.
    pub fn keep_basis(&mut self, shards: impl FnOnce() -> Vec<Shard>) {
        if let Some(keeper) =
            self.keeper.as_mut().filter(|keeper| keeper.saves() && self.executive.model.time.is_none())
        {
            keeper.basis = shards();
        }
    }

    /// Polls for requests at the cut after a time step, if a poll is due.
    pub async fn attend_step(&mut self, bus: &Bus<'_>) {
        if let Some(mut keeper) = self.keeper.take_if(|keeper| keeper.passes_cut()) {
            keeper.poll(bus, self, None).await;
            self.keeper = Some(keeper);
        }
    }

    /// Polls and saves at a cut in an iteration, once the keeper has counted the cut. `iterate` gives this rank's part
    /// of the iterate. Tells whether the orders interrupt the iteration.
    pub async fn attend_iterate(&mut self, bus: &Bus<'_>, monitor: &Monitor, iterate: impl Fn() -> Vec<Shard>) -> bool {
        let Some(mut keeper) = self.keeper.take() else { return !self.observer.orders.is_empty() };
        if keeper.is_due() {
            keeper.poll(bus, self, Some(monitor)).await;
        }
        let ends = self.observer.orders.iter().any(Order::ends_run);
        let interrupts = match keeper.activity {
            Activity::Settling | Activity::Deforming => {
                if keeper.saves() && (ends || self.observer.orders.contains(&Order::Save)) {
                    let memory = Memory::<()>::new(self, &keeper, monitor.iterations(), None);
                    let shards = keeper.basis.iter().cloned().chain(iterate()).collect();
                    _ = keeper.save(bus, &mut self.observer.orders, &memory, shards, false).await;
                }
                keeper.failure.is_some() || !self.observer.orders.is_empty()
            }
            Activity::Stepping => ends,
            Activity::Accepting | Activity::Ending => false,
        };
        self.keeper = Some(keeper);
        interrupts
    }
}
