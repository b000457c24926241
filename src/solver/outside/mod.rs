//! What stands in for an outside solver among the built-in pieces: plain diffusion on its mesh, with a conductivity
//! and a leak that probing has found. A load on its interface makes up for all that it gets wrong, so it decides how
//! fast the iteration is, but not where that ends.

mod mortar;
mod replica;
mod stand_in;
mod terms;

pub use mortar::Mortar;
pub use replica::Replica;
pub use stand_in::{claim, penalties};
pub use terms::Body;
