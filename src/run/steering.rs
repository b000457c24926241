//! Changes the model of a run between two solves.

use itertools::Itertools;

use super::Run;
use crate::agent::executive::{Phase, Schedule, check_readiness};
use crate::agent::messages::Readiness;
use crate::bus::Agreed;
use crate::fault::Fault;
use crate::host::Host;
use crate::model::{Model, is_method};
use crate::protocol::Topic;

/// A transient run's schedule, and the steps that it has taken.
type Progress<'s> = Option<(&'s mut Schedule, usize)>;

impl<'m> Run<'m> {
    /// Gives the pieces new equations. A transient run keeps its values, and its schedule goes on from the step
    /// that it has reached, as after any jump. On a failure, the host keeps the values and the model that it had.
    pub(super) async fn change(
        &mut self,
        host: &mut Host<'m>,
        settings: &[String],
        progress: Progress<'_>,
    ) -> Result<(), Agreed> {
        let Err(fault) = self.attempt(async |run| run.rebuild(host, settings, progress, false).await).await else {
            return Ok(());
        };
        // The input was good enough to start, so what was solved is still written.
        let key = |setting: &String| setting.split('=').next().unwrap_or_default().replace("parameters.", "");
        let names = settings.iter().map(|setting| format!("`{}`", key(setting))).join(", ");
        let causes =
            fault.into_fault().messages.into_iter().map(|cause| Fault::run(format!("cannot set {names}: {cause}")));
        self.bus.agree(Fault::any(causes)).await
    }

    /// Like `change`, for a user's settings. The run can go on after a failure, and a mere change of method disturbs
    /// neither the iterate nor the time scheme.
    pub(super) async fn steer(
        &mut self,
        host: &mut Host<'m>,
        settings: &[String],
        progress: Progress<'_>,
    ) -> Result<(), Agreed> {
        match settings.iter().all(|setting| is_method(setting)) {
            true => self.attempt(async |run| run.change_method(host, settings).await).await,
            false => self.attempt(async |run| run.rebuild(host, settings, progress, true).await).await,
        }
    }

    /// Gives the pieces the equations of an `earlier` model again, with their present values. The run must end then.
    pub(super) async fn revert(&mut self, host: &mut Host<'m>, earlier: &'m Model) -> Result<(), Agreed> {
        self.supervisor.adopt(earlier);
        let mut successor = host.successor(self.bus, &mut self.supervisor).await?;
        successor.inherit_outside_solvers(self.bus, host).await?;
        *host = successor;
        Ok(())
    }

    /// Runs `change`, and restores the run's model and method if it fails.
    async fn attempt(&mut self, change: impl AsyncFnOnce(&mut Self) -> Result<(), Agreed>) -> Result<(), Agreed> {
        let (before, method) = (self.supervisor.model, self.supervisor.method);
        let outcome = change(self).await;
        if outcome.is_err() {
            self.supervisor.adopt(before);
            self.supervisor.method = method;
        }
        outcome
    }

    async fn adopt(&mut self, settings: &[String]) -> Result<&'m Model, Agreed> {
        let changed =
            self.supervisor.model.changed(settings).and_then(|model| {
                self.network.iter().try_for_each(|network| network.check_tuned(&model)).map(|()| model)
            });
        // Agents borrow their model until the run ends, and a run changes it only a few times.
        let model: &'m Model = Box::leak(Box::new(self.bus.agree(changed).await?));
        self.supervisor.adopt(model);
        Ok(model)
    }

    async fn check(&self, readiness: Vec<Readiness>) -> Result<(), Agreed> {
        let (model, dim, machine) = (self.supervisor.model, self.supervisor.dim, self.census.machine);
        let check = |ranks: Vec<_>| check_readiness(model, dim, &ranks, machine);
        self.bus.review(Topic::Readiness, readiness, check).await.map(drop)
    }

    async fn change_method(&mut self, host: &mut Host<'_>, settings: &[String]) -> Result<(), Agreed> {
        self.adopt(settings).await?;
        host.retire();
        // The equations are those that were checked, but another method may need more memory.
        let readiness = host.readiness(self.supervisor.method);
        self.check(readiness.into_iter().map(|piece| Readiness { fields: Vec::new(), ..piece }).collect()).await
    }

    /// Replaces the host with one for the changed model. With `rehearses`, the next time step must also assemble.
    async fn rebuild(
        &mut self,
        host: &mut Host<'m>,
        settings: &[String],
        progress: Progress<'_>,
        rehearses: bool,
    ) -> Result<(), Agreed> {
        self.supervisor.enter(Phase::Assembly);
        let model = self.adopt(settings).await?;
        let rest = progress.as_ref().map(|(schedule, steps)| schedule.resumed(model, *steps, host.time()));
        let rest = self.bus.agree(rest.transpose()).await?;
        let mut successor = host.successor(self.bus, &mut self.supervisor).await?;
        self.check(successor.readiness(self.supervisor.method)).await?;
        if rehearses {
            let next = rest.as_ref().and_then(|rest| rest.steps().next());
            successor.rehearse(self.bus, &mut self.supervisor, next).await?;
        }
        successor.inherit_outside_solvers(self.bus, host).await?;
        *host = successor;
        progress.into_iter().zip(rest).for_each(|((schedule, _), rest)| *schedule = rest);
        Ok(())
    }
}
