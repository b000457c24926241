//! The iteration that makes the pieces agree on the unknowns that they share.

mod anderson;
mod balancing;
mod basis;
mod coarse;
mod deluxe;
mod elimination;
mod formula;
mod gathered;
mod halo;
mod interfaces;
mod krylov;
mod local;
mod means;
mod motion;
mod multilevel;
mod nested;
pub mod network;
mod neumann;
mod pace;
mod problem;
mod recycler;
mod ritz;
mod sharing;
mod small;
mod strain;
#[cfg(test)]
mod tests;

pub use anderson::Anderson;
pub use balancing::Balancing;
pub use gathered::Gathered;
pub use halo::Halo;
pub use interfaces::Interfaces;
pub use krylov::{Relaxed, iterate};
pub use motion::Motion;
pub use multilevel::{Multilevel, Whole};
pub use problem::Problem;
pub use recycler::Recycler;
