//! What `control status` shows, from what the executive has heard.

use std::collections::BTreeMap;

use super::{Activity, Keeper};
use crate::agent::executive::Executive;
use crate::agent::executive::monitor::Monitor;
use crate::bus::Bus;
use crate::protocol::{AgentState, Bulletin};

/// The status of the run. `monitor` belongs to the iteration under way, if there is one.
pub fn bulletin(bus: &Bus<'_>, executive: &Executive, keeper: &Keeper, monitor: Option<&Monitor>) -> Bulletin {
    let (model, judge) = (executive.model, executive.monitor());
    let history = monitor.map_or(&executive.history, |monitor| &monitor.history);
    // For each agent, its largest error and whether all its errors are small enough.
    let (mut solvers, mut relaxers) = (vec![(0.0, true); model.subdomains.len()], BTreeMap::new());
    relaxers.extend(executive.interfaces.values().map(|&id| (id, (0.0, true))));
    for (&pair, &error) in history.pairs.last().into_iter().flatten() {
        let note = |agent: &mut (f64, bool)| *agent = (agent.0.max(error), agent.1 && judge.is_met(pair, error));
        let [a, b] = pair.map(|side| side as usize);
        [a, b].into_iter().for_each(|side| note(&mut solvers[side]));
        executive.interfaces.get(&(a, b)).and_then(|id| relaxers.get_mut(id)).map(note);
    }
    let agent = |busy: &str, (error, is_met): (f64, bool)| AgentState {
        state: if is_met { "converged" } else { busy }.into(),
        residual: Some(error),
    };
    let solvers = model.subdomains.iter().zip(solvers).map(|(it, state)| (it.name.clone(), agent("solving", state)));
    let state = match keeper.activity {
        Activity::Deforming => "solving the displacement",
        Activity::Settling => "solving",
        _ => "stepping",
    };
    Bulletin {
        state: state.into(),
        seconds: bus.seconds(),
        ranks: bus.ranks(),
        iterations: executive.work.iterations + monitor.map_or(0, Monitor::iterations),
        steps: keeper.steps.map(|steps| steps.0),
        time: keeper.steps.map(|steps| steps.1),
        residual: history.overall.last().copied(),
        subdomains: solvers.collect(),
        interfaces: relaxers
            .into_iter()
            .map(|(id, state)| (model.interface_name(id), agent("relaxing", state)))
            .collect(),
    }
}

/// The status of the run until its first cut.
pub fn starting<'a>(bus: &Bus<'_>, subdomains: impl Iterator<Item = &'a String>) -> Bulletin {
    let agent = || AgentState { state: "starting".into(), residual: None };
    let subdomains = subdomains.map(|name| (name.clone(), agent())).collect();
    Bulletin { state: "starting".into(), ranks: bus.ranks(), subdomains, ..Bulletin::default() }
}
