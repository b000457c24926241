//! How large pieces should be, and how much memory they take.

use serde::{Deserialize, Serialize};

use super::choices::Choice;
use super::{Method, Timetable};
use crate::fault::{Fault, Result};
use crate::mesh::Order;
use crate::mesh::point::significant;
use crate::model::{Model, Probe, ProbeKind, Relaxation, Subdomain};

/// Cells and their nodes are counted in 32 bits, and a tetrahedral mesh lists each node about 24 times.
const MAX_NODES_IN_SUBDOMAIN: f64 = 1.5e8;
const LEAST_NODES_IN_CUT_FLUID: f64 = 250.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Machine {
    /// The bytes that all ranks together may use.
    pub total_memory: f64,
    /// The bytes that any one rank may use.
    pub rank_memory: f64,
}

pub fn unknowns_a_node(subdomain: &Subdomain, dim: usize) -> usize {
    // A fluid's pressure has few nodes, and in 2D its third velocity is not solved for.
    let unsolved = if subdomain.fluid.is_some() { 4 - dim } else { 0 };
    subdomain.equations.len() - unsolved + if subdomain.elasticity.is_some() { dim } else { 0 }
}

pub fn piece_count(subdomain: &Subdomain, dim: usize, nodes: f64, method: Method) -> usize {
    let unknowns = nodes * if subdomain.elasticity.is_some() { dim as f64 } else { 1.0 };
    let advised = if unknowns < method.whole_unknowns { 1.0 } else { (unknowns / method.piece_unknowns).round() };
    // A flow costs far more for each node, and its direct solver joins the pieces in pairs.
    let is_paired = subdomain.fluid.is_some() && nodes > LEAST_NODES_IN_CUT_FLUID;
    let advised = if is_paired { advised.max(2.0).log2().round().exp2() } else { advised };
    subdomain.split.as_ref().map_or(advised.max(1.0) as usize, |split| split.value)
}

/// The most ghosts in a piece. Its matrices are dense in them, so a piece that faces a much finer mesh is cut further.
pub fn ghost_limit(dim: usize) -> usize {
    if dim == 2 { 300 } else { 1000 }
}

/// The memory that a piece keeps for a field with this many `components`.
pub fn piece_bytes(dim: usize, components: usize, unknowns: f64, shared: f64, method: Method) -> f64 {
    if method.relaxation == Relaxation::Multilevel {
        // Vectors and coarse levels, and then three copies of each row's lower half.
        return unknowns * (mesh_bytes(dim) + 250.0 + components as f64 * if dim == 2 { 130.0 } else { 330.0 });
    }
    let factor = if dim == 2 { 32.0 * unknowns.max(2.0).log2() } else { 110.0 * unknowns.cbrt() };
    unknowns * (mesh_bytes(dim) + factor) + 8.0 * shared * shared
}

/// The memory of the mesh for each unknown.
fn mesh_bytes(dim: usize) -> f64 {
    if dim == 2 { 120.0 } else { 220.0 }
}

fn subdomain_bytes(subdomain: &Subdomain, dim: usize, nodes: f64, method: Method) -> f64 {
    let pieces = (piece_count(subdomain, dim, nodes, method) as f64).min(nodes);
    let each = nodes / pieces;
    let shared = 2.0 * dim as f64 * each.powf(1.0 - 1.0 / dim as f64) * (1.0 - 1.0 / pieces);
    let of_field =
        |components: usize| piece_bytes(dim, components, each * components as f64, shared * components as f64, method);
    let heat = subdomain.equations.values().map(|it| of_field(1) * it.substeps.min(2) as f64).sum::<f64>();
    pieces * (heat + subdomain.elasticity.as_ref().map_or(0.0, |_| of_field(dim)))
}

/// The memory of the check of a subdomain with this many `nodes` of an `order`, and of the meshes that its lead keeps.
pub fn check_bytes(subdomain: &Subdomain, dim: usize, nodes: f64, order: Order) -> f64 {
    let relaxation = if dim == 2 { Relaxation::Balancing } else { Relaxation::Multilevel };
    let method = Method { relaxation, piece_unknowns: 2000.0, ..Method::default() };
    let nodes = nodes * (1.0 + 1.0 / f64::from(order as u8)).powi(dim as i32);
    // Rows above second order are about twice as long.
    subdomain_bytes(subdomain, dim, nodes, method) * if order == Order::First { 1.0 } else { 2.0 }
}

pub(super) fn model_bytes(model: &Model, dim: usize, choices: &[Choice], method: Method) -> f64 {
    model
        .subdomains
        .iter()
        .zip(choices)
        .map(|(subdomain, choice)| subdomain_bytes(subdomain, dim, choice.nodes, method))
        .sum()
}

/// The memory for finding the interfaces, which is free again before anything is assembled.
pub(super) fn contact_bytes(choices: &[Choice]) -> f64 {
    choices.iter().map(|choice| choice.contact_bytes).sum()
}

fn columns(probe: &Probe) -> usize {
    if let ProbeKind::Line { points, .. } = probe.kind { points } else { 1 }
}

/// The memory of the probes' history. The root keeps the time and the probes of every step, and copies them as it
/// writes the result.
pub(super) fn history_bytes(model: &Model, timetable: Timetable) -> f64 {
    let row = size_of::<f64>() * (1 + model.probes.iter().map(columns).sum::<usize>());
    2.0 * row as f64 * (timetable.steps + 1) as f64
}

/// Refuses a run whose probes would fill the memory, before it takes a step.
pub fn check_history(model: &Model, timetable: Timetable, machine: Machine) -> Result<()> {
    // A list that grows by doubling reserves up to twice what it holds.
    let needed = 1.5 * history_bytes(model, timetable);
    let widest = model.probes.iter().max_by_key(|probe| columns(probe));
    let Some(probe) = widest.filter(|_| needed > machine.rank_memory) else { return Ok(()) };
    let cause = format!(
        "probe \"{}\": the values of the probes at {} time steps need about {} GiB of memory, and {} GiB are there; use \
         fewer `points`, fewer probes or a longer `time.step`",
        probe.name,
        timetable.steps,
        gibibytes(needed),
        gibibytes(machine.rank_memory)
    );
    Err(Fault::input(&probe.place, cause))
}

/// Refuses a model that cannot fit, before any of it is made.
pub fn check_memory(model: &Model, dim: usize, choices: &[Choice], method: Method, machine: Machine) -> Result<()> {
    let (to_solve, parts) = (model_bytes(model, dim, choices, method), model.subdomains.iter().zip(choices));
    let needed = if contact_bytes(choices) > to_solve { contact_bytes(choices) } else { to_solve };
    let (largest, choice) = parts.max_by(|a, b| a.1.nodes.total_cmp(&b.1.nodes)).expect("a model has subdomains");
    let to_mesh = choice.nodes * mesh_bytes(dim);
    let (cause, fix) = if needed.is_nan() || needed > machine.total_memory {
        (
            format!(
                "the model needs about {} GiB of memory, and {} GiB are there",
                gibibytes(needed),
                gibibytes(machine.total_memory)
            ),
            if crate::memory::limit().is_some() { "raise the limit of `ulimit`" } else { "run on more nodes" },
        )
    } else if to_mesh > machine.rank_memory || choice.nodes > MAX_NODES_IN_SUBDOMAIN {
        ("its mesh is too large for the memory of one rank".to_owned(), "divide it into several subdomains")
    } else {
        return Ok(());
    };
    let place = largest.resolution.as_ref().map_or(&largest.place, |resolution| &resolution.place);
    let (name, unknowns) = (&largest.name, significant(choice.nodes * unknowns_a_node(largest, dim) as f64, 2));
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
