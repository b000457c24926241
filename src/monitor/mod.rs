//! Detects predicates over several ranks at consistent cuts, from the states that they report.
//!
//! A rank's state lasts from one tick of its own count to the next. States make a consistent cut if none of their
//! clocks has heard of a tick that ended another. Nothing here has a bus, a timer or a file inside.

mod conjunction;
mod predicate;
mod termination;
#[cfg(test)]
mod tests;

pub use conjunction::{Conjunction, Sighting};
pub use predicate::Predicate;
pub use termination::Termination;
