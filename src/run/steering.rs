//! Carries out the executive's orders between two solves.

use std::ops::ControlFlow;

use itertools::Itertools;

use super::Run;
use crate::agent::executive::{Phase, Schedule, check_readiness};
use crate::agent::host::Host;
use crate::bus::Agreed;
use crate::fault::Fault;
use crate::model::Model;
use crate::protocol::{Order, Topic};

/// Parameters, with their new values.
pub type Changes = Vec<(String, f64)>;

/// The reason to stop, or else what to change before the run goes on.
pub fn sort_orders(orders: Vec<Order>) -> ControlFlow<String, Changes> {
    let (mut reasons, mut changes) = (Vec::new(), Vec::new());
    for order in orders {
        match order {
            Order::GlobalStop(reason) => reasons.push(reason),
            Order::Parameter(name, value) => changes.push((name, value)),
            Order::StopObserving => {}
        }
    }
    if reasons.is_empty() { ControlFlow::Continue(changes) } else { ControlFlow::Break(reasons.join("\n")) }
}

impl<'m> Run<'m> {
    /// Gives the pieces new equations. A transient run keeps its values, and its `schedule` goes on from the step
    /// that it has reached, as after any jump. On a failure, the host keeps the values and the model that it had.
    pub(super) async fn change(
        &mut self,
        host: &mut Host<'m>,
        changes: &Changes,
        schedule: Option<(&mut Schedule, usize)>,
    ) -> Result<(), Agreed> {
        let before = self.supervisor.model;
        let Err(fault) = self.rebuild(host, changes, schedule).await else { return Ok(()) };
        self.supervisor.adopt(before);
        // The input was good enough to start, so what was solved is still written.
        let names = changes.iter().map(|change| format!("`{}`", change.0)).join(", ");
        let causes =
            fault.into_fault().messages.into_iter().map(|cause| Fault::run(format!("cannot set {names}: {cause}")));
        self.bus.agree(Fault::any(causes)).await
    }

    async fn rebuild(
        &mut self,
        host: &mut Host<'m>,
        changes: &Changes,
        schedule: Option<(&mut Schedule, usize)>,
    ) -> Result<(), Agreed> {
        self.supervisor.enter(Phase::Assembly);
        // Agents borrow their model until the run ends, and a run changes it only a few times.
        let model: &'m Model = Box::leak(Box::new(self.bus.agree(self.supervisor.model.changed(changes)).await?));
        if let Some((schedule, steps)) = schedule {
            *schedule = self.bus.agree(schedule.resumed(model, steps, host.time())).await?;
        }
        self.supervisor.adopt(model);
        let successor = host.successor(self.bus, &mut self.supervisor).await?;
        let check = |ranks: Vec<_>| check_readiness(model, self.supervisor.dim, &ranks, self.census.machine);
        self.bus.review(Topic::Readiness, successor.readiness(self.supervisor.method), check).await?;
        *host = successor;
        Ok(())
    }
}
