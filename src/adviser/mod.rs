//! Chooses what the user left open, foresees what a model costs, and places the work.

pub mod accuracy;
mod choices;
mod cost;
mod method;
mod placement;

pub use choices::{Advice, Outline, advise};
pub use cost::{Machine, check_bytes, check_memory, ghost_limit, gibibytes, piece_bytes, piece_count, unknowns_a_node};
pub use method::{Method, choose_method};
pub use placement::{Share, shares_at_home};
