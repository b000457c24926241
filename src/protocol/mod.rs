//! What agents say to each other.

mod clock;
mod iteration;
mod moment;
mod piece;
mod watch;

pub use clock::Clock;
pub use iteration::{Ending, Evidence, Progress, Verdict};
pub use moment::Moment;
pub use piece::{
    Conditions, Coupling, Field, Hold, Label, Piece, PieceId, Pin, Role, Slice, Surface, Tag, Tie, Unknown,
};
pub use watch::{Observation, Order, Spread};

/// What a message is about, in the order in which a run comes to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Each rank's host, cores and memory.
    Census,
    /// The extent of each mesh file's subdomains, answered by the executive's briefs.
    Survey,
    /// The faces that a subrelaxer offers to its twin.
    Faces,
    /// What a subrelaxer found among them.
    Findings,
    /// The names and fixed values of the nodes on an interface.
    Labels,
    /// What a solver agent's lead knows of its subdomain once it is cut.
    Network,
    Pieces,
    /// Which pieces share which unknowns.
    Sharing,
    /// Which pieces have their level fixed, which hold probes, and how much memory they need.
    Readiness,
    /// Values on shared unknowns, between neighbours.
    Values,
    Coarse,
    Progress,
    /// The size of a residual or a step of Newton's method.
    Newton,
    /// The rigid motions that nothing holds, and the loads on them.
    Freedom,
    /// The fluxes that parts with a shorter time step return.
    Substeps,
    /// The flows through nodes on matching interfaces and held boundaries.
    Flows,
    /// The states of watched subdomains.
    Observation,
    /// What the executive makes of them.
    Orders,
    /// Probes, flows and errors.
    Readings,
    /// The field, for the result file.
    Field,
    Sum,
    /// Who is about to send to whom.
    Addresses,
    Faults,
}
