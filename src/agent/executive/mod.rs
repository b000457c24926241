//! The executive, on the root: it starts the agents, checks the network that they form, and monitors the iteration.
//! It decides from reports alone, and knows neither meshes nor files.

mod bodies;
mod groups;
pub mod monitor;
mod motions;
mod mover;
mod network;
mod observer;
mod oversight;
mod patience;
mod plan;
mod readiness;
mod schedule;
mod slips;
mod watcher;

pub use motions::FreeMotions;
pub use mover::{Directive, Effort, FIRST_STEPS, Mover, Route};
pub use network::Network;
pub use observer::{Needs, Observer};
pub use oversight::{Change, Executive, PROGRESS, Phase, Unknowns, WorkCounts};
pub use plan::Plan;
pub use readiness::check_readiness;
pub use schedule::{Schedule, Step};
pub use watcher::{Firing, Watcher, is_about_iteration};
