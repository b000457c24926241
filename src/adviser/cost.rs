//! How large pieces should be, and how much memory they take.

use serde::{Deserialize, Serialize};

use super::Advice;
use crate::fault::{Fault, Result};
use crate::mesh::point::significant;
use crate::model::{Model, Subdomain};

/// Cells and their nodes are counted in 32 bits, and a tetrahedral mesh lists each unknown about 24 times.
const MAX_UNKNOWNS_IN_SUBDOMAIN: f64 = 1.5e8;

/// Smaller pieces are cheaper to factor; larger ones have fewer shared unknowns, and a smaller coarse problem.
const PIECE_UNKNOWNS: f64 = 2000.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Machine {
    /// The bytes that all ranks together may use.
    pub total_memory: f64,
    /// The bytes that any one rank may use.
    pub rank_memory: f64,
}

pub fn piece_count(subdomain: &Subdomain, unknowns: f64) -> usize {
    subdomain.split.as_ref().map_or((unknowns / PIECE_UNKNOWNS).round().max(1.0) as usize, |split| split.value)
}

/// A piece's matrices are dense in its ghosts, so one that faces a much finer mesh is cut further.
pub fn ghost_limit(dim: usize) -> usize {
    if dim == 2 { 300 } else { 1000 }
}

/// The memory that a factored piece keeps.
pub fn piece_bytes(dim: usize, unknowns: f64, shared: f64) -> f64 {
    let factor = if dim == 2 { 32.0 * unknowns.max(2.0).log2() } else { 110.0 * unknowns.cbrt() };
    unknowns * (mesh_bytes(dim) + factor) + 8.0 * shared * shared
}

/// For each unknown.
fn mesh_bytes(dim: usize) -> f64 {
    if dim == 2 { 120.0 } else { 220.0 }
}

fn subdomain_bytes(subdomain: &Subdomain, dim: usize, unknowns: f64) -> f64 {
    let pieces = (piece_count(subdomain, unknowns) as f64).min(unknowns);
    let each = unknowns / pieces;
    let shared = 2.0 * dim as f64 * each.powf(1.0 - 1.0 / dim as f64) * (1.0 - 1.0 / pieces);
    pieces * piece_bytes(dim, each, shared)
}

/// Refuses a model that cannot fit, before any of it is made.
pub fn check_memory(model: &Model, dim: usize, advice: &[Advice], machine: Machine) -> Result<()> {
    let parts = || model.subdomains.iter().zip(advice);
    let needed: f64 = parts().map(|(subdomain, advice)| subdomain_bytes(subdomain, dim, advice.unknowns)).sum();
    let (largest, advice) =
        parts().max_by(|a, b| a.1.unknowns.total_cmp(&b.1.unknowns)).expect("a model has subdomains");
    let to_mesh = advice.unknowns * mesh_bytes(dim);
    let (cause, fix) = if needed.is_nan() || needed > machine.total_memory {
        (
            format!(
                "the model needs about {} GiB of memory, and {} GiB are there",
                gibibytes(needed),
                gibibytes(machine.total_memory)
            ),
            "run on more nodes",
        )
    } else if to_mesh > machine.rank_memory || advice.unknowns > MAX_UNKNOWNS_IN_SUBDOMAIN {
        ("its mesh is too large for the memory of one rank".to_owned(), "divide it into several subdomains")
    } else {
        return Ok(());
    };
    let place = largest.resolution.as_ref().map_or(&largest.place, |resolution| &resolution.place);
    let (name, unknowns) = (&largest.name, significant(advice.unknowns, 2));
    Err(Fault::input(
        place,
        format!(
            "subdomain \"{name}\" would have about {unknowns} unknowns: {cause}; use a coarser mesh or less --refine, or {fix}"
        ),
    ))
}

pub fn gibibytes(bytes: f64) -> String {
    significant(bytes / f64::from(1 << 30), 2)
}
