//! `policy = "global"` and `"local"`: all ranks go through each round together, so no result depends on the ranks.
//!
//! When the relaxers report, every note has been read. Each report is therefore a consistent cut with empty channels.

use super::control::{RelaxationControl, goal};
use crate::bus::Bus;
use crate::protocol::{Halt, Standing, Topic};
use crate::solve::network::Network;

/// One synchronous pass. `show` shows an iterate to the watches, and tells whether one of them interrupts.
pub async fn pass(
    bus: &Bus<'_>,
    network: &mut Network,
    control: &mut RelaxationControl<'_, '_>,
    may_rest: bool,
    show: impl AsyncFn(&Network, &mut RelaxationControl<'_, '_>) -> bool,
) -> Halt {
    loop {
        bus.charge_solves(network.solve());
        let coarse = network.coarse_system().solve(bus, network.coarse_load()).await;
        network.take_coarse(&coarse);
        network.answer();
        exchange(bus, network).await;

        let judge = |standings: Vec<Standing>| judge(control, &standings);
        let goal = match bus.reduce(Topic::Progress, network.measure(), judge).await {
            Ok(goal) => goal,
            Err(halt) => return halt,
        };
        if show(network, control).await {
            return Halt::Interrupted;
        }
        network.change_goal();
        network.decide(may_rest.then_some(goal));
        if network.has_pulls {
            exchange(bus, network).await;
            bus.charge_solves(network.echo());
            exchange(bus, network).await;
        }
        if may_rest {
            network.relax_apart().await
        } else {
            network.relax_together(bus).await
        }
        exchange(bus, network).await;
    }
}

/// The goal for the next round, or why there is none.
fn judge(control: &mut RelaxationControl, standings: &[Standing]) -> Result<f64, Halt> {
    match control.count(standings) {
        _ if standings.iter().all(|standing| standing.worst.is_none()) => Err(Halt::Rested),
        Some(halt) => Err(halt),
        None => Ok(goal(standings.iter().map(|standing| standing.unmet).fold(0.0, f64::max))),
    }
}

async fn exchange(bus: &Bus<'_>, network: &mut Network) {
    bus.exchange(Topic::Notes, network.take_notes()).await.into_iter().flatten().for_each(|note| network.hear(note));
}
