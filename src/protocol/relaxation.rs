//! What solvers, relaxers and the executive say to each other when each face has a formula of its own.

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::{Clock, Observation, Unknown};
use crate::model::InterfaceId;

/// A message between a face's relaxer and the solver on one side.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    /// The face's first unknown.
    pub face: Unknown,
    pub side: usize,
    pub remark: Remark,
}

/// The content of a note. Data and answers are states, never increments, so only the newest counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Remark {
    /// To the solver: its condition on this face from now on.
    Data { serial: u32, data: Array1<f64> },
    /// To the relaxer: the solution on this face, under the data with this serial number.
    Answer { serial: u32, values: Array1<f64>, fluxes: Array1<f64> },
    /// To the solver: a flux for a second solve, without sources.
    Pull(Array1<f64>),
    /// To the relaxer: the values from the solve that `Pull` asked for.
    Echo(Array1<f64>),
}

/// The executive's terms for one pass. Errors are relative to the scales.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Brief {
    /// The size of the solution in each subdomain.
    pub scales: Vec<f64>,
    /// The error at the start of the pass.
    pub error: f64,
    /// Whatever its tolerance, each relaxer aims for an error between `floor` and `ceiling`.
    pub floor: f64,
    pub ceiling: f64,
    /// Shortens the steps of formulas that have chosen their own `omega`.
    pub damping: f64,
}

/// How one rank's relaxers stand, by their own estimates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// The largest error between each pair of subdomains. A subdomain paired with itself stands for the cuts inside it.
    pub errors: Vec<([u32; 2], f64)>,
    /// The largest error of the relaxers that have not converged.
    pub unmet: f64,
    /// None if all relaxers have converged.
    pub worst: Option<Worst>,
}

/// Of the relaxers that have not converged, the one whose values are furthest off.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worst {
    pub defect: f64,
    /// The relaxer's interface; none on a cut inside a subdomain.
    pub interface: Option<InterfaceId>,
    /// Whether the user has set the relaxer's `omega`.
    pub has_omega: bool,
}

/// Why a pass ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Halt {
    /// Every relaxer has converged by its own estimate.
    Rested,
    Diverging,
    Stagnant,
    OutOfIterations,
    /// An order of the executive has ended the pass.
    Interrupted,
    /// The pass pauses for a consistent cut, at which the keeper can act.
    Paused,
}

/// The messages of asynchronous relaxation, for which no rank waits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Letter {
    Notes(Vec<Note>),
    Report(Report),
    Advice(Advice),
    /// To the executive, for termination detection: in the state of this clock, the rank had nothing to do, and had
    /// sent `surplus` more counted letters than it had read.
    Rest {
        clock: Clock,
        surplus: i64,
    },
    /// To the executive, for the watches.
    Observation(Observation),
    /// To the executive: the sender's keeper has news.
    Nudge,
    /// The sender's last letter of the pass. The executive sends the first.
    Farewell(Halt),
}

impl Letter {
    /// Whether the letter can give work to an agent, so that the pass is not over while the letter travels.
    pub fn is_counted(&self) -> bool {
        matches!(self, Self::Notes(_) | Self::Report(_) | Self::Advice(_))
    }
}

/// A rank's report to the executive during asynchronous relaxation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// The load on the rank's coarse modes, if it has changed.
    pub load: Option<Vec<f64>>,
    pub standing: Standing,
    /// Whether each of the rank's relaxers that is not suspended has made a step since the rank last said so.
    pub has_swept: bool,
    /// Whether all the rank's relaxers are suspended.
    pub is_suspended: bool,
    /// Whether the rank has read the last advice.
    pub is_reply: bool,
}

/// The executive's answer to a rank's reports.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advice {
    /// The values of the rank's coarse modes, for the newest loads.
    pub coarse: Vec<f64>,
    /// The error below which a relaxer may rest for now.
    pub goal: f64,
}
