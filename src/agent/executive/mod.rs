//! The executive, on the root: it starts the agents, checks the network that they form, and monitors the iteration.
//! It decides from reports alone, and knows neither meshes nor files.

mod bodies;
mod groups;
mod layout_warnings;
mod load_balancer;
pub mod monitor;
mod motions;
mod network;
mod observer;
mod oversight;
mod plan;
mod readiness;
mod schedule;
mod slow_convergence;
mod step_control;
mod watcher;

pub use bodies::bonded_sets;
pub use load_balancer::{Directive, Effort, FIRST_STEPS, LoadBalancer, Route};
pub use motions::FreeMotions;
pub use network::Network;
pub use observer::{Needs, Observer};
pub use oversight::{Change, Executive, PROGRESS, Phase, Unknowns, WorkCounts};
pub use plan::Plan;
pub use readiness::check_readiness;
pub use schedule::{Schedule, Shifted, Step};
pub use step_control::{StepControl, Test};
pub use watcher::{Firing, Watcher, is_about_iteration};
