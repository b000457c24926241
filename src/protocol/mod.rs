//! What agents say to each other.

mod clock;
pub mod consensus;
mod control;
mod iteration;
pub mod kqml;
mod piece;
mod relaxation;
mod shard;
mod time_level;
mod watch;

use serde::{Deserialize, Serialize};

pub use crate::expr::Field;
pub use clock::Clock;
pub use control::{AgentState, Bulletin, Command};
pub use iteration::{Ending, Evidence, Progress, Verdict};
pub use piece::{
    Conditions, Coupling, DirichletConstraint, Label, Opening, Opposite, Piece, PieceId, Pin, Role, SharedNode, Slice,
    Surface, SurrogateParameters, Tie, Unknown, Wall,
};
pub use relaxation::{Advice, Brief, Halt, Letter, Note, Remark, Report, Standing, Worst};
pub use shard::Shard;
pub use time_level::TimeLevel;
pub use watch::{Observation, Order, Spread, Spreads};

/// What a message is about, in the order in which a run comes to them. Its name is the verb in KQML: that of
/// the SciAgents paper, where it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// Each rank's host, cores and memory.
    Census,
    /// The extent of each mesh file's subdomains, answered by the executive's briefs.
    #[serde(rename = "get_solution_parameters")]
    Survey,
    /// Trial solutions, their errors, and what refinement would bring.
    Accuracy,
    /// The faces that a subrelaxer offers to its twin.
    #[serde(rename = "get_boundary")]
    Faces,
    /// What a subrelaxer found among its twin's faces.
    #[serde(rename = "interface")]
    Findings,
    /// The labels and Dirichlet constraints of the nodes on an interface.
    #[serde(rename = "get_interface_points")]
    Labels,
    /// What solvers and relaxers have found, answered by the adviser's method and placement.
    #[serde(rename = "get_relaxation_parameters")]
    Advice,
    /// What a solver agent's lead knows of its subdomain once it is cut.
    Network,
    Pieces,
    /// Which pieces share which unknowns.
    Sharing,
    /// Which pieces have their level fixed, which hold probes, and how much memory they need.
    Readiness,
    /// Values on shared unknowns, between neighbours.
    #[serde(rename = "done_iteration")]
    Values,
    /// What pieces and the relaxers of their faces settle before they start.
    Wiring,
    /// The notes between pieces and the relaxers of their faces, round by round.
    Notes,
    /// The letters of asynchronous relaxation, for which no rank waits.
    Letters,
    Coarse,
    #[serde(rename = "iteration")]
    Progress,
    /// The size of a residual or a step of Newton's method.
    Newton,
    /// The rigid motions that nothing constrains, and the loads on them.
    Freedom,
    /// The fluxes that parts with a shorter time step return.
    Substeps,
    /// The flows through nodes on matching interfaces and Dirichlet boundaries.
    Flows,
    /// What surfaces exchange through coolants and by radiation.
    Exchange,
    /// The states of watched subdomains.
    Observation,
    /// Signals, limits and the user's commands.
    Control,
    /// The executive's orders, which follow from observations and from control.
    Orders,
    /// The state of the run, to or from a checkpoint.
    Save,
    /// How bridged jobs agree that all have saved, restored, taken a time step or ended.
    Consensus,
    /// A message of the bus that joins several jobs, on its way through one of them.
    Bridge,
    /// How long each rank has worked and waited, answered by where its pieces go.
    Effort,
    /// Probes, flows and errors.
    Readings,
    /// The field, for the result file.
    #[serde(rename = "get_solution")]
    Field,
    Sum,
    /// Which ranks are about to send to which.
    Addresses,
    Faults,
    /// Lines for the trace.
    Trace,
}
