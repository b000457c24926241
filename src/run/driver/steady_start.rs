//! Finds the steady state that a transient run starts from.

use super::Driver;
use crate::agent::Supervisor;
use crate::agent::executive::{Executive, check_readiness};
use crate::bus::Agreed;
use crate::fault::Fault;
use crate::mesh::point::rounded;
use crate::protocol::Topic;

impl Driver<'_, '_> {
    /// The solve has a supervisor of its own, so that neither watches nor checkpoints see its iterates.
    pub(super) async fn start_steady(&mut self) -> Result<(), Agreed> {
        self.announce("solving for the steady start");
        let (bus, machine, outer) = (self.run.bus, self.run.census.machine, &self.run.supervisor);
        let (model, dim) = (outer.model.at_rest(), outer.dim);
        let mut supervisor = Supervisor { executive: Executive::new(&model, || bus.seconds()), keeper: None };
        let inner = &mut supervisor.executive;
        (inner.dim, inner.method, inner.typical_value) = (dim, outer.method, outer.typical_value);
        (inner.interfaces, inner.work, inner.is_trial) = (outer.interfaces.clone(), outer.work, true);
        let solve = async {
            let (mut rest, readiness) = self.host.at_rest(bus, &mut supervisor).await?;
            let check = |ranks: Vec<_>| check_readiness(&model, dim, &ranks, machine);
            bus.review(Topic::Readiness, readiness, check).await?;
            rest.settle(bus, &mut supervisor).await?;
            self.host.start_from_rest(bus, rest).await;
            Ok(())
        };
        let outcome: Result<(), Agreed> = solve.await;
        self.run.supervisor.work = supervisor.work;
        let Err(Fault { blame, messages }) = outcome.map_err(Agreed::into_fault) else { return Ok(()) };
        let context = format!(
            "this is the steady state before t = {}, which `initial = \"steady\"` asks for",
            rounded(self.time)
        );
        let messages = messages.into_iter().map(|message| format!("{message} ({context})")).collect();
        bus.agree(Err(Fault { blame, messages })).await
    }
}
