//! What relaxers report to the executive in each round, and what it answers.

use serde::{Deserialize, Serialize};

/// One rank's view of the iterate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// The largest correction still wanted between each pair of subdomains. A pair of equals stands for the cuts
    /// inside one.
    pub corrections: Vec<([u32; 2], f64)>,
    /// For some subdomains, a size that the solution there is known to reach.
    pub magnitudes: Vec<(u32, f64)>,
    /// How many times the correction the error may be, as far as the iteration has found. The same on all ranks.
    pub amplification: f64,
    /// This rank's part of the product of the correction with the residual, or with itself if the system is general.
    pub energy: f64,
    /// This rank's part of the sum of the fluxes' mismatches, in magnitude.
    pub residual: f64,
    /// Present if the residual was computed afresh, rather than updated.
    pub evidence: Option<Evidence>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Evidence {
    /// The sum of the fluxes' magnitudes.
    pub traffic: f64,
    /// The mismatch that rounding the values alone would cause.
    pub round_off: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[serde(rename = "next_iteration")]
    Iterate { energy: f64 },
    /// Compute the residual afresh, and report again.
    Confirm,
    #[serde(rename = "global_stop")]
    Stop(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Converged,
    OutOfIterations,
    Stalled,
    /// A formula has stopped making progress, far above round-off.
    Stagnated,
    Diverged,
    NotFinite,
    /// By an order of the executive.
    Interrupted,
}
