//! The executive, on the root: it starts the agents, checks the network that they form, and monitors the iteration.
//! Everything here decides from reports alone, with no bus or file inside.

mod bodies;
mod groups;
pub mod monitor;
mod motions;
mod mover;
mod network;
mod patience;
mod plan;
mod readiness;
mod schedule;
mod slips;
mod supervisor;
mod umpire;
mod watcher;

pub use motions::FreeMotions;
pub use mover::{Directive, Effort, FIRST_STEPS, Mover, Route};
pub use network::Network;
pub use plan::{Brief, Neighbour, Plan};
pub use readiness::check_readiness;
pub use schedule::{Schedule, Step};
pub use supervisor::{Change, PROGRESS, Phase, Supervisor};
pub use umpire::{Ruling, Umpire, goal};
pub use watcher::{Firing, Watcher, is_about_iteration};
