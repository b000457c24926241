//! What solvers, relaxers and the executive say to each other when each face has a formula of its own.

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::{Clock, Observation, Unknown};
use crate::model::InterfaceId;

/// Between a face's relaxer and the solver on one side.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    /// The face's first unknown.
    pub face: Unknown,
    pub side: usize,
    pub remark: Remark,
}

/// Data and answers are states, never increments, so only the newest counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Remark {
    /// To the solver: its condition on this face from now on.
    Data { serial: u32, data: Array1<f64> },
    /// To the relaxer: the solution on this face, under the data of this number.
    Answer { serial: u32, values: Array1<f64>, fluxes: Array1<f64> },
    /// To the solver: a flux for a solve without sources.
    Pull(Array1<f64>),
    /// To the relaxer: the values that a pull caused.
    Echo(Array1<f64>),
}

/// The executive's terms for one pass. Errors are relative to the scales.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Brief {
    /// The size of the solution in each subdomain.
    pub scales: Vec<f64>,
    /// At the start.
    pub error: f64,
    /// Whatever its tolerance, each relaxer aims for an error between these.
    pub floor: f64,
    pub ceiling: f64,
    /// Shortens the steps of formulas that have chosen their own `omega`.
    pub damping: f64,
}

/// How one rank's relaxers stand, by their own estimates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// By pair of subdomains; a pair of equals stands for the cuts inside one.
    pub errors: Vec<([u32; 2], f64)>,
    /// The largest error of those that have not converged.
    pub unmet: f64,
    /// None if all have.
    pub worst: Option<Worst>,
}

/// Of the relaxers that have not converged, the one whose values are furthest off.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worst {
    pub defect: f64,
    /// None on a cut.
    pub interface: Option<InterfaceId>,
    /// Whether the user has set it.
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
    /// By an order.
    Interrupted,
    /// For a cut, at which the keeper can act.
    Paused,
}

/// All that ranks send each other while nobody waits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Letter {
    Notes(Vec<Note>),
    Report(Report),
    Advice(Advice),
    /// To the executive: in the state of this clock, the rank had nothing to do, and had sent this many more counted
    /// letters than it had read.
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
    /// Whether it can give work to an agent, so that the pass is not over while it travels.
    pub fn is_counted(&self) -> bool {
        matches!(self, Self::Notes(_) | Self::Report(_) | Self::Advice(_))
    }
}

/// From a rank to the executive.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// On its coarse modes, if it has changed.
    pub load: Option<Vec<f64>>,
    pub standing: Standing,
    /// Each of its relaxers that is not suspended has made a step since it last said so.
    pub has_swept: bool,
    /// All of them are.
    pub is_suspended: bool,
    /// It has read the last advice.
    pub is_reply: bool,
}

/// From the executive to a rank.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advice {
    /// The values of its coarse modes, for the newest loads.
    pub coarse: Vec<f64>,
    /// The error below which a relaxer may rest for now.
    pub goal: f64,
}
