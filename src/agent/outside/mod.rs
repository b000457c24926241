//! The solver agent of an outside part. Its lead starts the solver, takes over its mesh, and probes it to fit a
//! stand-in. The stand-in's pieces stay on that rank.

mod explicit;
mod folder;
mod greeting;
mod link;
mod needs;
mod ports;
mod prober;
mod probing;
mod pseudo_time;
mod sampled_regions;
mod sampling;
mod solver;
mod stated;
mod substeps;
mod trial;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

pub use greeting::greet;
pub use link::{Pair, distance};
pub use ports::resample;
pub use solver::OutsideSolver;
pub use trial::Finding;

/// How a run starts its outside solvers.
pub struct Launch {
    /// The folder for the solvers' logs and working folders.
    pub folder: PathBuf,
    /// Whether the run has a checkpoint folder.
    pub saves: bool,
    pub trial: Option<Trial>,
}

/// A run of `sciagents conform`: only these subdomains' solvers start, and each is tested.
pub struct Trial {
    pub subdomains: Vec<usize>,
    pub findings: Mutex<BTreeMap<usize, Vec<Finding>>>,
}
