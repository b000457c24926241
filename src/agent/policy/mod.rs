//! The control policies: when the solvers and relaxers of a network act, and how its passes end.

mod asynchronous;
mod control;
mod coordinator;
mod in_step;
mod termination;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use ndarray::Array1;

use crate::bus::Bus;
use crate::model::Policy;
use crate::protocol::{Ending, Halt, Spreads, Topic};
use crate::solve::network::{Network, audit, gauge};
use crate::solve::{Halo, Problem};
use control::PassDecision;
pub use control::RelaxationControl;

/// Whoever looks at the iterates as they come.
pub trait IterateObserver {
    /// Whether anything wants to see the iterate. Asked once at each cut, with the same answer on all ranks.
    fn is_watching(&self, control: &RelaxationControl) -> bool;

    /// Shows an iterate, and tells whether the iteration must stop.
    async fn show(&self, control: &mut RelaxationControl<'_, '_>, values: &Array1<f64>) -> bool;

    /// The statistics of this rank's watched pieces, each as it was last solved. No other rank takes part.
    fn glance(
        &self,
        control: &mut RelaxationControl,
        values: &Array1<f64>,
        network: &Network,
    ) -> BTreeMap<usize, Spreads>;
}

/// Improves the shared `values` pass by pass, until their true residual in `problem` satisfies the root's `control`.
pub async fn relax(
    bus: &Bus<'_>,
    halo: &Halo,
    network: &mut Network,
    problem: &mut impl Problem,
    control: &mut RelaxationControl<'_, '_>,
    audience: &impl IterateObserver,
    values: &mut Array1<f64>,
) -> Ending {
    let (policy, mut last) = (control.supervisor.model.solve.policy, None);
    loop {
        let (residual, progress) = audit(problem, values).await;
        let ruling = bus.reduce(Topic::Progress, progress, |reports| control.open(last, &reports)).await;
        let is_new = last.is_some() || matches!(ruling, PassDecision::Stop(Ending::Converged));
        if is_new && audience.is_watching(control) && audience.show(control, values).await {
            return Ending::Interrupted;
        }
        let brief = match ruling {
            PassDecision::Pass(brief) => brief,
            PassDecision::Stop(ending) => return ending,
        };
        network.begin(halo, &residual, &brief);
        let show = async |network: &Network, control: &mut RelaxationControl<'_, '_>| {
            audience.is_watching(control) && audience.show(control, &(network.change(bus, halo).await + &*values)).await
        };
        let glance = |network: &Network, control: &mut RelaxationControl| audience.glance(control, values, network);
        let mut halt = match policy {
            Policy::Global | Policy::Local => in_step::pass(bus, network, control, policy == Policy::Local, show).await,
            Policy::Asynchronous => asynchronous::pass(bus, network, control, &brief, glance).await,
        };
        if halt != Halt::Diverging {
            *values += &network.change(bus, halo).await;
        }
        match halt {
            // In an asynchronous pass, only the root knows the orders so far. An order to save lets the iteration go
            // on.
            Halt::Interrupted if policy == Policy::Asynchronous && !audience.show(control, values).await => {
                halt = Halt::Paused;
            }
            Halt::Interrupted => return Ending::Interrupted,
            Halt::Diverging => {}
            Halt::Paused => control.supervisor.keeper.iter().for_each(|keeper| keeper.hasten()),
            _ if std::mem::replace(&mut network.is_gauged, true) => {}
            _ => gauge(bus, problem, values).await,
        }
        last = Some(halt);
    }
}
