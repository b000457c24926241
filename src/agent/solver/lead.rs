//! The lead's work, from the executive's brief to pieces on their ranks.

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::claims::claim_faces;
use super::cut::cut;
use super::part::Part;
use super::survey::Stored;
use crate::agent::executive::Brief;
use crate::agent::on_threads;
use crate::agent::relaxer::{Link, Marks, Subrelaxer, negotiate, settle_labels};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::mesh::contact::Region;
use crate::mesh::figure::Resolution;
use crate::mesh::{Order, Point, point};
use crate::model::{Law, Model};
use crate::protocol::{Piece, Role, Slice, Surface, Tag, Topic};

/// What a lead tells the executive of its subdomain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub subdomain: usize,
    pub element: Order,
    pub resolution: Option<Resolution>,
    pub size: Slice,
    pub unknowns: usize,
    pub pieces: usize,
    pub ranks: Vec<usize>,
    /// The names that its faces go by.
    pub side_names: Vec<String>,
    /// The measure of each boundary on it.
    pub boundaries: BTreeMap<usize, f64>,
    /// The measure of each interface that it speaks for, by neighbour, and whether the meshes match there.
    pub interfaces: BTreeMap<usize, (f64, bool)>,
    /// Neighbours that it just misses, with the width and place of the gap.
    pub gaps: Vec<(usize, f64, Point)>,
    pub warnings: Vec<String>,
}

/// A subdomain's boundaries, once its bare faces are known.
struct Outside {
    surfaces: Vec<Surface>,
    gaps: Vec<(usize, f64, Point)>,
}

/// Returns the pieces that this rank is to host, in rising order, and the reports on the subdomains that it led.
pub async fn build_pieces(
    bus: &Bus<'_>,
    model: &Model,
    briefs: Vec<Brief>,
    mut stored: Stored,
    refinements: u32,
) -> Result<(Vec<Piece>, Vec<Report>), Agreed> {
    let briefs = briefs.into_iter().map(|brief| (stored.remove(&brief.subdomain), brief)).collect_vec();
    let parts = bus.agree(on_threads(briefs, |(stored, brief)| Part::new(model, brief, stored, refinements))).await?;
    let subrelaxers = negotiate(bus, &parts).await;

    let overlaps = parts.par_iter().zip(&subrelaxers).flat_map_iter(|(part, subrelaxers)| {
        part.overlaps(subrelaxers)
            .into_iter()
            .map(|(other, at)| (part.index(), other, point::describe(at, part.mesh.dim)))
    });
    bus.review(Topic::Findings, overlaps.collect(), |overlaps| refuse_overlaps(model, overlaps)).await?;

    let rank = bus.rank();
    let outsides = on_threads((&parts, &subrelaxers), |(part, subrelaxers)| outside(model, part, subrelaxers, rank));
    let (outsides, mut marks): (Vec<_>, Vec<_>) = bus.agree(outsides).await?.into_iter().unzip();
    let tags = settle_labels(bus, &parts, &subrelaxers, &mut marks).await;

    let finish = |(part, subrelaxers, outside, marks, tags): (Part, Vec<_>, _, Marks, Vec<_>)| {
        finish(model, part, &subrelaxers, outside, &marks, &tags)
    };
    let (pieces, reports): (Vec<_>, Vec<_>) =
        (parts, subrelaxers, outsides, marks, tags).into_par_iter().map(finish).unzip();
    let mut pieces = bus.deliver(Topic::Pieces, pieces.into_iter().flatten()).await;
    pieces.sort_unstable_by_key(|piece| piece.id);
    Ok((pieces, reports))
}

/// Once for each pair, whichever of the two noticed.
fn refuse_overlaps(model: &Model, found: Vec<Vec<(usize, usize, String)>>) -> Result<()> {
    let pairs =
        found.into_iter().flatten().map(|(one, other, at)| ((one.min(other), one.max(other)), one, at)).sorted();
    Fault::any(pairs.dedup_by(|a, b| a.0 == b.0).map(|((first, second), _, at)| {
        let (first, second) = (&model.subdomains[first], &model.subdomains[second]);
        let cause = format!(
            "subdomains \"{}\" and \"{}\" ({}) overlap at {at}; make them meet along a side, or cut one out of the other with `holes`",
            second.name, first.name, first.geometry.place
        );
        Fault::input(&second.geometry.place, cause)
    }))
}

fn outside(model: &Model, part: &Part, subrelaxers: &[Subrelaxer], rank: usize) -> Result<(Outside, Marks)> {
    let exposures = part.exposures(subrelaxers)?;
    let gaps = part.gaps(subrelaxers, &exposures);
    let (mut marks, mut surfaces) = (Marks::new(part.index(), rank), Vec::new());
    for claim in claim_faces(model, part, exposures)? {
        if let (Law::Value(value), Region::Whole) = (&model.boundaries[claim.boundary].law, &claim.region) {
            for &node in &part.skin.faces[claim.face].nodes {
                marks.hold(
                    node,
                    claim.boundary,
                    part.scene().finite("value", &value.value, &value.place, part.mesh.point(node))?,
                );
            }
        }
        surfaces.push(part.surface(claim.face, claim.region, Role::Boundary(claim.boundary)));
    }
    Ok((Outside { surfaces, gaps }, marks))
}

fn finish(
    model: &Model,
    part: Part,
    subrelaxers: &[Subrelaxer],
    outside: Outside,
    marks: &Marks,
    tags: &[Vec<Tag>],
) -> (Vec<(usize, Piece)>, Report) {
    let Outside { mut surfaces, gaps } = outside;
    let measure =
        |surface: &Surface| surface.region.measure(&part.mesh.facet_map(surface.cell as usize, surface.side.into()));
    let (mut boundaries, mut interfaces) = (BTreeMap::new(), BTreeMap::new());
    for surface in &surfaces {
        if let Role::Boundary(boundary) = surface.role {
            *boundaries.entry(boundary).or_default() += measure(surface);
        }
    }
    for (subrelaxer, tags) in subrelaxers.iter().zip(tags) {
        let (neighbour, on_interface) = (subrelaxer.neighbour.subdomain, part.interface_surfaces(subrelaxer, tags));
        let is_joined = subrelaxer.link == Link::Joined;
        if subrelaxer.link == Link::Couples || (is_joined && part.index() < neighbour) {
            interfaces.insert(neighbour, (on_interface.iter().map(measure).sum(), is_joined));
        }
        surfaces.extend(on_interface);
    }

    let (mesh, unknowns) = (&part.mesh, part.mesh.node_count(part.element()));
    let pieces = cut(&part, unknowns, surfaces, marks);
    let report = Report {
        subdomain: part.index(),
        element: part.element(),
        resolution: part.brief.advice.resolution,
        size: Slice { points: mesh.points.len(), cells: mesh.cell_count(), connectivity: mesh.nodes.len() },
        unknowns,
        pieces: pieces.len(),
        ranks: pieces.iter().map(|piece| piece.0).dedup().collect(),
        side_names: mesh
            .skin
            .iter()
            .map(|facet| facet.label)
            .unique()
            .flat_map(|set| mesh.labels[set as usize].clone())
            .unique()
            .collect(),
        boundaries,
        interfaces,
        gaps,
        warnings: part.warnings(model, subrelaxers),
    };
    (pieces, report)
}
