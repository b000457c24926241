//! The relaxer agent's set-up. Two subdomains whose bounds meet each get a subrelaxer for the other. The twins find
//! out whether and where they touch, and agree on how the two sides are tied together.

mod covers;
mod labels;
mod subrelaxer;
mod trade;

pub use covers::Cover;
pub use labels::{Marks, settle_labels};
pub use subrelaxer::{Link, Subrelaxer, negotiate, reconsider};
