//! The agents. Every rank hosts some solvers with their subrelaxers, and the root hosts the executive too.
//!
//! A solver agent is a group of pieces. Its lead rank meshes the subdomain, lets its subrelaxers settle the interfaces
//! with their twins across them, cuts the mesh, and hands the pieces to their ranks.

pub mod executive;
pub mod host;
pub mod relaxer;
pub mod solver;

use rayon::prelude::*;

use crate::fault::{Fault, Result};

/// Does the work on all of the rank's threads, and reports every fault.
fn on_threads<I: IntoParallelIterator, T: Send>(
    items: I,
    work: impl Fn(I::Item) -> Result<T> + Sync + Send,
) -> Result<Vec<T>> {
    Fault::collect(items.into_par_iter().map(work).collect::<Vec<_>>())
}
