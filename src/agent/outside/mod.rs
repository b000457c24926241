//! The solver agent of an outside part. Its lead starts the solver, takes over its mesh, and probes it to fit a
//! stand-in for each field. Their pieces stay on that rank.

mod connection;
mod coverage;
mod explicit;
mod folder;
mod gain;
mod greeting;
mod link;
mod mismatch;
mod needs;
mod pair;
mod pairing;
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

use std::path::PathBuf;

pub use greeting::greet;
pub use pair::{Pair, distance};
pub use pairing::unpair;
pub use solver::OutsideSolver;
pub use trial::{Finding, Trial};

/// How a run starts its outside solvers.
pub struct Launch {
    /// The folder for the solvers' logs and working folders.
    pub folder: PathBuf,
    /// Whether the run has a checkpoint folder.
    pub saves: bool,
    pub trial: Option<Trial>,
}
