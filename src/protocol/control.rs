//! What a user asks of a running job, and what the job says of itself.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Status,
    Snapshot,
    Save,
    Stop,
    Reset,
    /// Settings, each as `--set` takes it.
    Set(Vec<String>),
}

/// The status of a job, with the fields of `control status --json`. An error that is not known yet is None.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Bulletin {
    pub state: String,
    pub seconds: f64,
    pub ranks: usize,
    pub iterations: usize,
    pub steps: Option<usize>,
    pub time: Option<f64>,
    pub residual: Option<f64>,
    /// The state of each subdomain's solver.
    pub subdomains: IndexMap<String, AgentState>,
    /// The state of each interface's relaxer.
    pub interfaces: IndexMap<String, AgentState>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentState {
    pub state: String,
    pub residual: Option<f64>,
}
