//! The iteration that makes the pieces agree on the unknowns that they share.

mod anderson;
mod balancing;
mod basis;
mod coarse;
mod deluxe;
mod halo;
mod interfaces;
mod krylov;
mod local;
mod means;
mod motion;
mod neumann;
mod pace;
mod recycler;
mod sharing;
mod strain;
#[cfg(test)]
mod tests;

pub use anderson::Anderson;
pub use balancing::Balancing;
pub use halo::Halo;
pub use krylov::iterate;
pub use motion::Motion;
pub use recycler::Recycler;

/// The method, as a model file names it.
pub const NAME: &str = "balancing";
