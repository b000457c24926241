//! The agents. Every rank hosts some solvers with their subrelaxers, and the root hosts the executive too.
//!
//! A solver agent is a group of pieces. Its lead rank meshes the subdomain, lets its subrelaxers settle the interfaces
//! with their twins across them, cuts the mesh, and hands the pieces to their ranks.

pub mod adviser_client;
pub mod executive;
mod held;
pub mod keeper;
pub mod messages;
pub mod outside;
pub mod part;
pub mod policy;
pub mod relaxer;
pub mod solver;
pub mod subcycling;
mod supervisor;

pub use supervisor::Supervisor;

use crate::fault::{Fault, Result};
use crate::threads;

/// Does the work on all of the rank's threads, and reports every fault.
pub fn on_threads<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    Fault::collect(threads::map(items, work))
}
