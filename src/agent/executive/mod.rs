//! The executive, on the root: it starts the agents, checks the network that they form, and monitors the iteration.
//! Everything here decides from reports alone, with no bus, clock or file inside.

mod groups;
mod monitor;
mod network;
mod plan;
mod readiness;

pub use monitor::{History, Monitor};
pub use network::Network;
pub use plan::{Brief, Neighbour, Plan};
pub use readiness::check_readiness;
