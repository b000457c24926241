//! Makes a flow follow the facets of a curved wall.
//!
//! A velocity that is tangent to the true wall enters through some facets and leaves through others, and would take
//! heat with it. That leak is led along the wall instead, as the gradient of a potential whose surface Laplacian is the
//! leak.

use std::collections::BTreeMap;

use arrayvec::ArrayVec;
use indexmap::IndexSet;
use itertools::{Itertools, izip};
use rustc_hash::FxHashSet;

use crate::agent::part::Part;
use crate::linalg::{SparseFactor, SparseMatrix, Symmetry, Triplets};
use crate::mesh::contact::{Face, SmoothSurface};
use crate::mesh::{Bounds, MAX_FACET_NODES, Order, Point, point};
use crate::physics::Evaluator;
use crate::physics::diffusion::wall_quadrature;
use crate::protocol::{Field, TimeLevel, Wall};

/// At how many times a transient run is sampled to find its fastest flow.
const TIMES: u32 = 16;

/// The flow past one face, as capacity times velocity.
struct Leak {
    /// What leaves through the face, weighted by each node's basis function.
    nodal: ArrayVec<f64, MAX_FACET_NODES>,
    /// The integral of the magnitude of the flow's normal component. `whole` is the integral of the flow's magnitude.
    normal: f64,
    whole: f64,
}

/// The walls, by face. A wall is a smooth, curved stretch of the skin whose leak its facets' sag explains.
pub fn find_walls(part: &Part, field: Field) -> BTreeMap<usize, Wall> {
    let faces = &part.skin.faces;
    if part.subdomain.equations.get(&field).is_none_or(|heat| heat.velocity.is_none()) || part.subdomain.fluid.is_some()
    {
        return BTreeMap::new();
    }
    let curved = faces.iter().positions(Face::is_curved).collect_vec();
    let smooth = SmoothSurface::new(faces, curved.iter().copied(), part.skin.drawn);
    let (stretch_of, evaluator) = (smooth.stretches(curved.iter().copied()), fastest_evaluator(part, field, &curved));
    let is_inlet = |face: &&Face| {
        let flow = carriage(part, evaluator, face.map.middle());
        !face.is_curved() && point::dot(flow, face.map.normal()) < -0.25 * point::norm(flow)
    };
    let inlets = faces.iter().filter(is_inlet).flat_map(|face| face.nodes.iter().copied()).collect();
    let stretches = curved.into_iter().into_group_map_by(|face| stretch_of[face]);
    stretches.into_values().filter_map(|stretch| wall(part, evaluator, &stretch, &inlets)).flatten().collect()
}

fn order(part: &Part, evaluator: Evaluator) -> Order {
    part.element_of(evaluator.field).order()
}

fn carriage(part: &Part, evaluator: Evaluator, x: Point) -> Point {
    evaluator
        .at(x, part.model.first_guess(evaluator.field, part.brief.typical_value))
        .carriage()
        .map(|component| component.value)
}

fn fastest_evaluator<'m>(part: &Part<'m>, field: Field, faces: &[usize]) -> Evaluator<'m> {
    let start = Evaluator::at_start(part.model, part.subdomain, part.mesh.dim).of(field);
    let Some(span) = &part.model.time else { return start };
    let at = |index: u32| {
        let time = span.start + (span.end - span.start) * (f64::from(index) + 0.618) / f64::from(TIMES);
        Evaluator::new(
            part.model,
            part.subdomain,
            part.mesh.dim,
            TimeLevel { time, inside: time, ..TimeLevel::default() },
        )
        .of(field)
    };
    let speed = |evaluator: &Evaluator| -> f64 {
        let some = faces.iter().step_by(faces.len() / 64 + 1);
        some.map(|&face| point::norm(carriage(part, *evaluator, part.skin.faces[face].behind))).sum()
    };
    (0..TIMES).map(at).fold(start, |best, next| if speed(&next) > speed(&best) { next } else { best })
}

fn leak(part: &Part, evaluator: Evaluator, face: &Face) -> Leak {
    let mut leak =
        Leak { nodal: face.nodes_of(order(part, evaluator)).iter().map(|_| 0.0).collect(), normal: 0.0, whole: 0.0 };
    for (at, values, _) in wall_quadrature(part.space, &face.map, order(part, evaluator)) {
        let flow = carriage(part, evaluator, evaluator.beside(at.at, face.behind, 0.0).x);
        let outflow = at.weight * point::dot(flow, at.normal);
        leak.nodal.iter_mut().zip(values).for_each(|(sum, value)| *sum += outflow * value);
        (leak.normal, leak.whole) = (leak.normal + outflow.abs(), leak.whole + at.weight * point::norm(flow));
    }
    leak
}

/// Whether faceting alone can make a stretch leak so much: face by face, and in all, where its two ends differ.
fn is_due_to_facets(faces: &[&Face], leaks: &[Leak]) -> bool {
    let (mut normal, mut tilted, mut slivers, mut whole) = (0.0, 0.0, 0.0, 0.0);
    for (Face { map, sag, .. }, leak) in faces.iter().zip(leaks) {
        let sliver = leak.whole * (sag.convex + sag.concave);
        (normal, whole, slivers) = (normal + leak.normal, whole + leak.whole, slivers + sliver);
        tilted += 8.0 * sliver / map.bounds().diagonal();
    }
    let length = faces.iter().map(|face| face.map.bounds()).fold(Bounds::EMPTY, Bounds::union).diagonal();
    let net: f64 = leaks.iter().flat_map(|leak| &leak.nodal).sum();
    normal > 1e-12 * whole && normal <= tilted.min(0.35 * whole) && net.abs() <= slivers / length
}

fn wall(part: &Part, evaluator: Evaluator, stretch: &[usize], inlets: &FxHashSet<u32>) -> Option<Vec<(usize, Wall)>> {
    let faces = stretch.iter().map(|&face| &part.skin.faces[face]).collect_vec();
    let leaks = faces.iter().map(|face| leak(part, evaluator, face)).collect_vec();
    is_due_to_facets(&faces, &leaks).then_some(())?;

    let nodes: IndexSet<u32> =
        faces.iter().flat_map(|face| face.nodes_of(order(part, evaluator)).iter().copied()).collect();
    let rows = |face: &Face| -> ArrayVec<usize, MAX_FACET_NODES> {
        face.nodes_of(order(part, evaluator)).iter().filter_map(|it| nodes.get_index_of(it)).collect()
    };
    let (mut entries, mut potential) = (Triplets::new(Symmetry::Definite, 0), vec![0.0; nodes.len()]);
    for (face, leak) in faces.iter().zip(&leaks) {
        let (rows, mut stiffness) = (rows(face), [[0.0; MAX_FACET_NODES]; MAX_FACET_NODES]);
        for (at, _, gradients) in wall_quadrature(part.space, &face.map, order(part, evaluator)) {
            for (i, j) in (0..rows.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                stiffness[i][j] += at.weight * point::dot(gradients[i], gradients[j]);
            }
        }
        for (i, &row) in rows.iter().enumerate() {
            potential[row] += leak.nodal[i];
            // A spring on the first node fixes the level. It bears no load, since the loads are made to balance.
            stiffness[i][i] *= if row == 0 { 2.0 } else { 1.0 };
            (0..=i).for_each(|j| entries.add(row as u32, rows[j] as u32, stiffness[i][j]));
        }
    }
    // The polygons at a pipe's two ends may differ in area. The inlet makes up for that, at its own value of `u`.
    let fed = nodes.iter().positions(|node| inlets.contains(node)).collect_vec();
    let fed = if fed.is_empty() { (0..nodes.len()).collect() } else { fed };
    let share = potential.iter().sum::<f64>() / fed.len() as f64;
    fed.into_iter().for_each(|row| potential[row] -= share);
    SparseFactor::new(&SparseMatrix::new(nodes.len(), &entries)).ok()?.solve(&mut potential);

    let wall = |(&index, face): (&usize, &&Face)| {
        let (facet, carriage) = (part.mesh.skin[index], carriage(part, evaluator, face.behind));
        let potential = rows(face).into_iter().map(|row| potential[row]).collect();
        (index, Wall { cell: facet.cell, side: facet.side, potential, behind: face.behind, carriage })
    };
    Some(izip!(stretch, &faces).map(wall).collect())
}
