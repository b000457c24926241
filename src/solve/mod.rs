//! The linear and nonlinear iterations that make the pieces agree on the unknowns that they share.

mod anderson;
mod arnoldi;
mod bddc;
mod bracketed;
mod direct;
mod fixed_point;
mod formula;
mod gathered;
mod halo;
mod interfaces;
mod krylov;
mod line_search;
mod multigrid;
mod near_null_space;
pub mod network;
mod newton;
mod pace;
mod problem;
mod sharing;
mod small;
mod solver;
#[cfg(test)]
mod tests;

pub use anderson::Anderson;
pub use arnoldi::Arnoldi;
pub use bddc::Bddc;
pub use bracketed::find_bracketed;
pub use direct::{DirectSolver, Leaf};
pub use fixed_point::{FixedPoint, Image, find_fixed_point};
pub use gathered::Gathered;
pub use halo::Halo;
pub use interfaces::Interfaces;
pub use krylov::{Recycler, Relaxed, iterate};
pub use line_search::{Trial, backtrack};
pub use multigrid::{Multigrid, Whole};
pub use near_null_space::NearNullSpace;
pub use newton::{Newton, Nonlinear, Outcome};
pub use pace::Remedy;
pub use problem::{InnerProduct, Iterate, Problem};
pub use solver::{Assembled, Solver, Stiffness};
