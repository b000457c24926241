//! The iteration that makes the pieces agree on the unknowns that they share.

mod balancing;
mod coarse;
mod halo;
mod krylov;
mod neumann;
mod sharing;

pub use balancing::Balancing;
pub use halo::Halo;
pub use krylov::conjugate_gradients;

/// The method, as a model file names it.
pub const NAME: &str = "balancing";
