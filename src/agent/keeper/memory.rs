//! The executive's part of a checkpoint.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Keeper;
use crate::agent::executive::monitor::History;
use crate::agent::executive::{Executive, Firing};
use crate::protocol::Order;

/// A `set` or a `reset` by the user, as the summary shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intervention {
    pub command: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    pub iteration: usize,
}

/// The counters, histories and settings that a checkpoint keeps. `M` is what a transient run adds.
#[derive(Serialize, Deserialize)]
pub struct Memory<M> {
    /// A random number that tells this save from any other.
    stamp: u64,
    iterations: usize,
    inner_iterations: usize,
    pub(super) newton_steps: usize,
    factorisations: usize,
    history: History,
    newton: Vec<f64>,
    firings: IndexMap<String, Firing>,
    /// All that watches and users have set so far, in order.
    pub settings: Vec<String>,
    /// The parameters that watches have ordered set at this very cut.
    pub pending: Vec<(String, f64)>,
    interventions: Vec<Intervention>,
    #[serde(rename = "march")]
    pub transient_state: Option<M>,
}

impl<M> Memory<M> {
    /// Only the root's memory is complete. `under_way` counts the iterations of a solve that has not ended.
    pub fn new(executive: &Executive, keeper: &Keeper, under_way: usize, transient_state: Option<M>) -> Self {
        let pending = executive.observer.orders.iter().filter_map(|order| match order {
            Order::Parameter(name, value) => Some((name.clone(), *value)),
            _ => None,
        });
        Self {
            stamp: fastrand::u64(..),
            iterations: executive.work.iterations + under_way,
            inner_iterations: executive.work.inner_iterations,
            newton_steps: executive.work.newton_steps,
            factorisations: executive.work.factorisations,
            history: executive.history.clone(),
            newton: executive.newton.clone(),
            firings: executive.watcher.firings.clone(),
            settings: keeper.settings(executive.model).to_vec(),
            pending: pending.collect(),
            interventions: keeper.interventions.clone(),
            transient_state,
        }
    }

    /// Restores the executive and the keeper. `steps` counts the time steps taken before the checkpoint.
    pub fn recall(self, executive: &mut Executive, keeper: &mut Keeper, steps: usize) {
        (executive.work.iterations, executive.work.newton_steps) = (self.iterations, self.newton_steps);
        (executive.work.factorisations, executive.history, executive.newton) =
            (self.factorisations, self.history, self.newton);
        executive.work.inner_iterations = self.inner_iterations;
        executive.watcher.recall(self.firings);
        executive.observer.orders =
            self.pending.into_iter().map(|(name, value)| Order::Parameter(name, value)).collect();
        (keeper.interventions, keeper.pace.resumed_at) = (self.interventions, Some([steps, self.newton_steps]));
    }
}
