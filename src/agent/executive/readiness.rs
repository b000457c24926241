//! The last checks before anything is factored.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use crate::adviser::{Machine, gibibytes};
use crate::agent::messages::{Anchoring, Readiness};
use crate::fault::{Fault, Result};
use crate::mesh::point;
use crate::model::{Field, Model, ProbeKind};
use crate::protocol::PieceId;

/// Refuses floating bodies, probes outside the model, and factors too large for memory. `ranks` has each rank's pieces.
/// Returns warnings.
pub fn check_readiness(model: &Model, dim: usize, ranks: &[Vec<Readiness>], machine: Machine) -> Result<Vec<String>> {
    let pieces: BTreeMap<PieceId, &Readiness> = ranks.iter().flatten().map(|piece| (piece.piece, piece)).collect();
    let (warnings, outside) = stray_probes(model, dim, &pieces);
    let floating = model.scalar_fields().into_iter().flat_map(|field| floating_bodies(model, field, dim, &pieces));
    Fault::any(floating.chain(outside).chain(too_large(model, ranks, machine)))?;
    Ok(warnings)
}

/// One fault for each set of connected pieces none of which has its level fixed.
fn floating_bodies(model: &Model, field: Field, dim: usize, all: &BTreeMap<PieceId, &Readiness>) -> Vec<Fault> {
    let (mut seen, mut faults) = (HashSet::new(), indexmap::IndexMap::new());
    let pieces: BTreeMap<PieceId, &Anchoring> =
        all.iter().filter_map(|(&id, piece)| Some((id, piece.fields.iter().find(|it| it.field == field)?))).collect();
    for &start in pieces.keys() {
        let mut body = Vec::from_iter(seen.insert(start).then_some(start));
        let mut visited = 0;
        while let Some(piece) = body.get(visited) {
            body.extend(pieces[piece].neighbours.iter().filter(|&&neighbour| seen.insert(neighbour)));
            visited += 1;
        }
        if body.is_empty() || body.iter().any(|piece| pieces[piece].is_anchored) {
            continue;
        }
        let subdomains = body.iter().map(|piece| piece.subdomain as usize).sorted().dedup().collect_vec();
        let names = model.list_subdomains(&subdomains);
        let fix = match model.subdomains[subdomains[0]].ties(field) {
            true => {
                "give it a boundary with `value` or `convection`, or a `reaction`, or make it touch a part that has one"
            }
            false => "it has no `diffusion`, so give it that, a `reaction`, or a `source` that depends on it",
        };
        let stored = if model.time.is_some() { ", or give the field a `capacity`" } else { "" };
        let (name, at) = (model.name_of(field), point::describe(all[&start].somewhere, dim));
        let cause = format!("nothing fixes the level of {name} in the body at {at}, made of {names}; {fix}{stored}");
        faults.entry(names).or_insert(Fault::input(&model.subdomains[subdomains[0]].place, cause));
    }
    faults.into_values().collect()
}

/// Warnings and faults for probe points outside the model. A line may cross a hole, but no probe may lie wholly
/// outside.
fn stray_probes(model: &Model, dim: usize, pieces: &BTreeMap<PieceId, &Readiness>) -> (Vec<String>, Vec<Fault>) {
    let found: HashSet<(usize, usize)> = pieces.values().flat_map(|piece| &piece.found).copied().collect();
    let (mut warnings, mut faults) = (Vec::new(), Vec::new());
    for (index, probe) in model.probes.iter().enumerate() {
        let points = probe.points();
        let missing = (0..points.len()).filter(|&point| !found.contains(&(index, point))).collect_vec();
        let Some(&first) = missing.first() else { continue };
        let (name, at) = (&probe.name, point::describe(points[first], dim));
        let scope = model.describe_scope(probe);
        if missing.len() < points.len() {
            let count = missing.len();
            warnings.push(format!(
                "probe \"{name}\": {count} of its points, the first at {at}, lie outside {scope} and have no value"
            ));
        } else {
            let what = if matches!(probe.kind, ProbeKind::At(_)) { at } else { "the whole line".to_owned() };
            let cause =
                format!("probe \"{name}\": {what} lies outside {scope}; give it in model coordinates, after `place`");
            faults.push(Fault::input(&probe.place, cause));
        }
    }
    (warnings, faults)
}

/// Checks the memory again: the plan could only guess how many unknowns the pieces share, and now that is known.
fn too_large(model: &Model, ranks: &[Vec<Readiness>], machine: Machine) -> Option<Fault> {
    let needs = ranks.iter().map(|pieces| pieces.iter().map(|piece| piece.bytes).sum::<f64>()).collect_vec();
    let needed: f64 = needs.iter().sum();
    if needed <= machine.total_memory && needs.iter().all(|&need| need <= machine.rank_memory) {
        return None;
    }
    let by_subdomain =
        ranks.iter().flatten().map(|piece| (piece.piece.subdomain, piece.bytes)).into_grouping_map().sum();
    let (largest, _) = by_subdomain.into_iter().max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)))?;
    Some(model.subdomains[largest as usize].fault(format!(
        "its factors do not fit in memory, since the model needs about {} GiB; use coarser meshes, meshes of more similar \
         sizes across its interfaces, a larger `split`, or more nodes",
        gibibytes(needed)
    )))
}
