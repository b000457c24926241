//! What stands in for an outside solver among the built-in pieces: plain diffusion or elasticity on its mesh, with a
//! stiffness and a leak that probing has found. A load on its interface makes up for all that it gets wrong, so it
//! decides how fast the iteration is, but not where that ends.

mod body;
mod fins;
mod law;

pub use body::Body;
pub use law::{claim, or_stand_in, penalties};
