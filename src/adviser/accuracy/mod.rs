//! Meets `solve.accuracy`: measures a solution against one with every edge halved, and finds where refinement pays.
//! Only computed solutions come in here, never `exact`.

mod errors;
mod gap;
mod goal;
mod remedy;

pub use errors::{Errors, Examined, Sums};
pub use gap::{Comparison, Solution};
pub use goal::{Goal, Limit, Standing, Verdict};
pub use remedy::{OpenMesh, Outlook, Remedy};
