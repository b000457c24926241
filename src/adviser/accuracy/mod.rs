//! Error estimates, and the refinement that they ask for. Only computed solutions come in here, never `exact`.
//!
//! A solution is compared with one of the next higher order on the same cells, and with one of half the time steps.

mod bars;
mod budget;
mod gap;
mod goal;
mod marking;
mod outputs;
mod remedy;

pub use bars::{Evidence, Site};
pub use budget::Budget;
pub use gap::{Comparison, Gap, Solution};
pub use goal::{Assessment, Demand, Goal, Limit};
pub use marking::{END, Errors, FIRST_EXTREME, Indicators, OVER_TIME, Weights};
pub use outputs::{Crossing, FlowScale, Output, Readings};
pub use remedy::{OpenMesh, Outlook, Remedy};
