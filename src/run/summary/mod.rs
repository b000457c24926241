//! The summary of a run, whose fields are those of `--json`.

mod filling;

use indexmap::IndexMap;
use serde::Serialize;

use super::ByProbe;
use super::probes::ProbeValue;
use crate::agent::executive::Firing;
use crate::agent::keeper::{Intervention, Tally};
use crate::model::InterfaceId;

/// Numbers that a failed run did not come to are NaN, which JSON shows as null.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub iterations: usize,
    /// In a model with outside parts, the iterations that solved it with their stand-ins, within each of the
    /// `iterations`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stand_in_iterations: Option<usize>,
    /// The number of Newton steps, in a nonlinear model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newton_steps: Option<usize>,
    /// The relative change in each step of the last nonlinear solve.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub newton_changes: Vec<f64>,
    /// The number of solves for the displacement, in a model with contacts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contact_rounds: Option<usize>,
    /// How often a piece was factored, summed over the pieces.
    pub factorisations: usize,
    /// How often pieces were moved to other ranks.
    #[serde(skip_serializing_if = "is_zero")]
    pub migrations: usize,
    /// The number of time steps, in a transient model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<usize>,
    /// The steps that were taken for those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inner_steps: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    pub unknowns: usize,
    pub ranks: usize,
    pub probes: ByProbe<ProbeValue>,
    /// By the name under which the model defines a probe.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub units: IndexMap<String, String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub labels: IndexMap<String, String>,
    /// Where, in which subdomain and when the probes had their extremes.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub locations: ByProbe<Vec<f64>>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub parts: ByProbe<String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub times: ByProbe<f64>,
    pub boundaries: IndexMap<String, BoundaryFlow>,
    pub interfaces: IndexMap<String, InterfaceFlow>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub channels: IndexMap<String, ChannelSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fluid: Option<FluidSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertainty: Option<Uncertainty>,
    /// The derivatives of the outputs, laid out as `uncertainty` is, with one more level for the parameters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitivities: Option<serde_json::Value>,
    pub subdomains: IndexMap<String, SubdomainRange>,
    /// The named fields. The entries above are those of `u`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub fields: IndexMap<String, FieldSummary>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub watches: IndexMap<String, Firing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoints: Option<Tally>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub control: Vec<Intervention>,
    /// Whether a time limit or a signal has stopped the run.
    #[serde(skip)]
    pub is_suspended: bool,
    /// By job, where its result went if it could not take the name that was asked for.
    #[serde(skip)]
    pub diverted: IndexMap<usize, String>,
    pub balance: f64,
    /// The heat that a velocity field creates, if that is what spoils the balance.
    #[serde(skip)]
    pub created_by_flow: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// The estimated relative error of the fields in L2. NaN if none could be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_error: Option<f64>,
    /// In a model with outside parts, the subdomains whose errors no estimate or error bar covers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unestimated: Vec<String>,
    /// The largest relative error in any result, for each unit of relative error in the fluxes of those subdomains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unestimated_share: Option<f64>,
    pub warnings: Vec<String>,
    pub seconds: Seconds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Converged,
    #[default]
    Failed,
    Stopped,
}

#[derive(Clone, Debug, Serialize)]
pub struct FieldSummary {
    pub boundaries: IndexMap<String, BoundaryFlow>,
    pub interfaces: IndexMap<String, InterfaceFlow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertainty: Option<Uncertainty>,
    /// The field's range in each subdomain that has it.
    pub subdomains: IndexMap<String, Range>,
    pub balance: f64,
    /// The amount of the field that a velocity creates, if that is what spoils the balance.
    #[serde(skip)]
    pub created_by_flow: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// The estimated absolute errors of the probes and the flows, by name. That of a singular value is infinite, which JSON
/// shows as null.
#[derive(Clone, Debug, Serialize)]
pub struct Uncertainty {
    /// The probes of all fields stand with the flows of `u`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probes: Option<ByProbe<f64>>,
    pub boundaries: IndexMap<String, f64>,
    pub interfaces: IndexMap<String, f64>,
    /// Each number bounds the error of all components.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forces: Option<Bars>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moments: Option<Bars>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_flows: Option<Bars>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub channels: IndexMap<String, ChannelBars>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct FluidSummary {
    pub reynolds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rayleigh: Option<f64>,
    /// The net volume that leaves, relative to all that crosses the boundaries.
    pub balance: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct ChannelBars {
    pub outlet: f64,
    pub heat: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct ChannelSummary {
    pub inlet: f64,
    pub outlet: f64,
    pub heat: f64,
    pub length: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reynolds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pressure_drop: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Bars {
    pub boundaries: IndexMap<String, f64>,
    pub interfaces: IndexMap<String, f64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Range {
    pub min: f64,
    pub max: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct BoundaryFlow {
    pub flow: f64,
    pub carried: f64,
    /// The volume of fluid that leaves, in a model with a fluid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_flow: Option<f64>,
    pub measure: f64,
    /// What the surroundings exert on the model there, if it has elastic parts.
    #[serde(flatten)]
    pub load: Option<Load>,
}

#[derive(Clone, Debug, Serialize)]
pub struct InterfaceFlow {
    #[serde(skip)]
    pub id: InterfaceId,
    pub from: String,
    pub to: String,
    pub flow: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_flow: Option<f64>,
    pub measure: f64,
    pub relaxation: &'static str,
    /// What the side `from` exerts on the other, if the model has elastic parts.
    #[serde(flatten)]
    pub load: Option<Load>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Load {
    /// An entry for each axis of the model.
    pub force: Vec<f64>,
    /// About the origin, and about x, y and z in any model.
    pub moment: [f64; 3],
}

#[derive(Clone, Debug, Serialize)]
pub struct SubdomainRange {
    pub unknowns: usize,
    pub min: f64,
    pub max: f64,
    pub solves: usize,
    /// An outside solver's solves in probing, which `solves` does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probing_solves: Option<usize>,
    /// The seconds that an outside solver's `solves` took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solver_seconds: Option<f64>,
    pub ranks: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Error {
    pub l2: f64,
    pub max: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Seconds {
    pub mesh: f64,
    pub assembly: f64,
    pub setup: f64,
    pub solve: f64,
    pub write: f64,
    pub estimate: f64,
    pub total: f64,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl From<[f64; 6]> for Seconds {
    fn from(phases @ [mesh, assembly, setup, solve, write, estimate]: [f64; 6]) -> Self {
        Self { mesh, assembly, setup, solve, write, estimate, total: phases.iter().sum() }
    }
}
