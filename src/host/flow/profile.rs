//! The developed profile of each inlet with a `volume_flow`: the solution of Poisson's equation on its faces, which is zero
//! on the walls around them. The root solves for it, since an inlet has few nodes.

use indexmap::IndexMap;
use itertools::{Itertools, iproduct, izip};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::stream::Stream;
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::{SparseFactor, SparseMatrix, Symmetry, Triplets};
use crate::mesh::{Point, point};
use crate::model::{FluidLaw, Model};
use crate::physics::diffusion::wall_quadrature;
use crate::physics::flow::Condition;
use crate::protocol::{Label, SharedNode, Topic};

/// The stiffness of the ties across a seam, and the diagonal that lets an inlet without walls have a uniform profile, both
/// relative to the matrix.
const TIE: f64 = 1e4;
const SLACK: f64 = 1e-13;

/// By node, the velocity of an inlet's profile, in any unit.
pub type Profiles = FxHashMap<Label, Point>;

#[derive(Default, Serialize, Deserialize)]
struct Share {
    entries: Vec<(Label, Label, f64)>,
    /// The integral of a node's basis function, and a vector along the normal there.
    loads: Vec<(Label, f64, Point)>,
    /// Sums of nodal values that are to vanish, where an inlet runs across an interface that does not match.
    ties: Vec<Vec<(Label, f64)>>,
}

/// The inlet with a `volume_flow` that holds a node, unless a wall or another boundary holds it too.
pub fn inlet_of(model: &Model, node: &SharedNode) -> Option<usize> {
    // The axis holds only the first component.
    let holder =
        node.constraints.iter().filter(|it| it.component == 1).map(|it| it.boundary).exactly_one().ok()?? as usize;
    matches!(model.boundaries[holder].fluid, Some(FluidLaw::VolumeFlow(_))).then_some(holder)
}

fn add_share(share: &mut Share, Stream { form, .. }: &Stream) {
    let layout = &form.layout;
    let free = layout.shared_nodes().filter(|it| inlet_of(layout.model, it.2).is_some());
    let free: FxHashMap<u32, &SharedNode> = free.map(|(node, _, shared_node)| (node as u32, shared_node)).collect();
    let inlets = form
        .surfaces
        .iter()
        .filter(|it| it.condition == Condition::Held && matches!(form.law(it), Some(FluidLaw::VolumeFlow(_))));
    for inlet in inlets {
        let (facet, nodes) = (layout.maps(&inlet.surface).1, layout.facet_nodes(&inlet.surface));
        let own = nodes.iter().enumerate().filter_map(|(i, node)| Some((i, free.get(node)?.label))).collect_vec();
        let points = wall_quadrature(layout.space, &facet, layout.element).collect_vec();
        for (&(i, row), &(j, column)) in iproduct!(&own, &own) {
            share.entries.push((
                row,
                column,
                points.iter().map(|(at, _, slopes)| at.weight * point::dot(slopes[i], slopes[j])).sum(),
            ));
        }
        let normal = |i: usize| facet.frame_at(facet.shape.nodes_of(layout.element)[i]).normal();
        share.loads.extend(
            own.iter().map(|&(i, label)| {
                (label, points.iter().map(|(at, values, _)| at.weight * values[i]).sum(), normal(i))
            }),
        );
    }
    for (surface, ghosts) in izip!(&*layout.surfaces, &*layout.partners) {
        let Some(coupling) = surface.coupling() else { continue };
        for node in layout.facet_nodes(surface).iter().filter_map(|node| free.get(node)) {
            let xi = coupling.map.shape.clamp(coupling.locate(node.at));
            if point::distance(coupling.map.position_at(xi), node.at) < 1e-3 * coupling.map.bounds().diagonal() {
                let across = izip!(ghosts, coupling.map.shape.basis(coupling.element, xi).values);
                let across = across.filter_map(|(ghost, weight)| Some((free.get(ghost)?.label, -weight))).collect_vec();
                share.ties.extend((!across.is_empty()).then(|| [vec![(node.label, 1.0)], across].concat()));
            }
        }
    }
}

fn solve(shares: Vec<Share>) -> Result<Vec<(Label, Point)>> {
    let mut nodes = IndexMap::<Label, (f64, Point)>::new();
    for &(label, load, normal) in shares.iter().flat_map(|share| &share.loads) {
        let sums = nodes.entry(label).or_default();
        *sums = (sums.0 + load, point::add(sums.1, normal));
    }
    if nodes.is_empty() {
        return Ok(Vec::new());
    }
    let (mut triplets, mut diagonal) = (Triplets::sized(Symmetry::General, nodes.len(), 0), vec![0.0; nodes.len()]);
    for (row, column, entry) in shares.iter().flat_map(|share| &share.entries) {
        let [i, j] = [row, column].map(|label| nodes.get_index_of(label).expect("each node has a load"));
        triplets.add(i as u32, j as u32, entry * if i == j { 1.0 + SLACK } else { 1.0 });
        diagonal[i] += if i == j { *entry } else { 0.0 };
    }
    for tie in shares.iter().flat_map(|share| &share.ties) {
        let terms = tie.iter().filter_map(|(label, weight)| Some((nodes.get_index_of(label)?, *weight))).collect_vec();
        for (&(i, one), &(j, other)) in iproduct!(&terms, &terms) {
            triplets.add(i as u32, j as u32, TIE * diagonal[terms[0].0] * one * other);
        }
    }
    let factor = SparseFactor::new(&SparseMatrix::new(nodes.len(), &triplets));
    let factor =
        factor.map_err(|_| Fault::run("the profile of a `volume_flow` was not found; give that inlet a `velocity`"))?;
    let mut speeds = nodes.values().map(|sums| sums.0).collect_vec();
    factor.solve(&mut speeds);
    Ok(izip!(nodes, speeds)
        .map(|((label, (_, normal)), speed)| (label, point::scale(point::unit(normal), -speed)))
        .collect())
}

pub async fn find<'a>(bus: &Bus<'_>, streams: impl Iterator<Item = &'a Stream<'a>>) -> Result<Profiles, Agreed> {
    let mut share = Share::default();
    streams.for_each(|stream| add_share(&mut share, stream));
    let found = bus.review(Topic::Coarse, share, solve).await?;
    Ok(bus.broadcast(Topic::Coarse, found).await.into_iter().collect())
}
