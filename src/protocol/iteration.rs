//! What relaxers report to the executive in each round, and what it answers.

use serde::{Deserialize, Serialize};

/// One rank's view of the iterate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// The largest preconditioned residual between each pair of subdomains. A subdomain paired with itself stands for
    /// the cuts inside it.
    pub corrections: Vec<([u32; 2], f64)>,
    /// For some subdomains, a size that the solution there is known to reach.
    pub magnitudes: Vec<(u32, f64)>,
    /// The largest ratio of the error to the preconditioned residual that the iteration has found. It is the same on
    /// all ranks.
    pub amplification: f64,
    /// This rank's part of the dot product of the preconditioned residual with the residual, or with itself if the
    /// system is general.
    pub energy: f64,
    /// This rank's part of the sum of the residual's magnitudes.
    pub residual: f64,
    /// The scales to judge the residual by. Present if the residual was computed afresh, rather than updated.
    pub evidence: Option<Evidence>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Evidence {
    /// The sum of the fluxes' magnitudes.
    pub traffic: f64,
    /// The residual that rounding the values alone would cause.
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
    /// An order of the executive has ended the iteration.
    Interrupted,
}
