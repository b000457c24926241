//! The built-in solver: Lagrange finite elements on one piece.
//!
//! A `Problem` is `Assembled`, then `Condensed` onto its shared unknowns, and ends as a `Solution`.

mod assemble;
mod coefficients;
mod condense;
mod flows;
mod junction;
mod ledger;
mod nitsche;
mod ordering;
mod problem;
mod readings;
mod solution;
mod spots;
mod terms;

pub use assemble::Assembled;
pub use coefficients::{Conductivity, Scene};
pub use condense::Condensed;
pub use junction::Junction;
pub use ledger::{Account, Ledger};
pub use nitsche::facet_stiffness;
pub use readings::{ErrorNorms, Reading};
pub use solution::Solution;
pub use spots::Spot;
