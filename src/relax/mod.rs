//! The iteration that makes the pieces agree on the unknowns that they share.

mod anderson;
mod balancing;
mod basis;
mod coarse;
mod deluxe;
mod elimination;
mod fixed_point;
mod formula;
mod gathered;
mod halo;
mod interfaces;
mod krylov;
mod line_search;
mod local;
mod means;
mod motion;
mod multilevel;
mod nested;
pub mod network;
mod neumann;
mod newton;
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
pub use fixed_point::{FixedPoint, Image, find_fixed_point};
pub use gathered::Gathered;
pub use halo::Halo;
pub use interfaces::Interfaces;
pub use krylov::{Relaxed, iterate};
pub use line_search::{Trial, backtrack};
pub use motion::Motion;
pub use multilevel::{Multilevel, Whole};
pub use newton::{Newton, Nonlinear, Outcome};
pub use pace::Remedy;
pub use problem::{Iterate, Problem};
pub use recycler::Recycler;
