//! The lead's work, from the executive's brief to pieces on their ranks.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::claims::{Exposures, outfit};
use super::cut::{Outfit, cut};
use super::part::Part;
use super::survey::Stored;
use crate::adviser::unknowns_a_node;
use crate::agent::counsel::Counsel;
use crate::agent::executive::Brief;
use crate::agent::on_threads;
use crate::agent::outside::{Guest, Launch, greet};
use crate::agent::relaxer::{Cover, Link, Subrelaxer, negotiate, reconsider, settle_labels};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::mesh::figure::Resolution;
use crate::mesh::{Point, point};
use crate::model::{Element, InterfaceId, Model};
use crate::protocol::{Field, Piece, Role, Slice, Tag, Topic};
use crate::threads;

/// What a lead tells the executive of its subdomain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub subdomain: usize,
    pub element: Element,
    pub resolution: Option<Resolution>,
    pub size: Slice,
    pub unknowns: usize,
    pub pieces: usize,
    pub ranks: Vec<usize>,
    /// The names that its faces go by.
    pub side_names: Vec<String>,
    /// The measure of each boundary on it.
    pub boundaries: BTreeMap<usize, f64>,
    /// That of the faces which each boundary leaves out, though they are mostly within its `where`.
    pub missed: BTreeMap<usize, f64>,
    /// The measure of each interface that it speaks for, by neighbour, and whether the meshes match there.
    pub interfaces: BTreeMap<(InterfaceId, usize), (f64, bool)>,
    /// Neighbours that it just misses, with the width and place of the gap.
    pub gaps: Vec<(usize, f64, Point)>,
    pub warnings: Vec<String>,
}

/// A subdomain's boundaries for each field, once its bare faces are known.
struct Outside {
    outfits: [Outfit; 2],
    gaps: Vec<(usize, f64, Point)>,
}

/// Returns the pieces that this rank is to host, in rising order, the reports on the subdomains that it led, and
/// their outside solvers. Without a `launch`, none of those starts.
pub async fn build_pieces<'m>(
    bus: &Bus<'_>,
    model: &'m Model,
    briefs: Vec<Brief>,
    mut stored: Stored,
    refinements: u32,
    counsel: &mut Counsel,
    launch: Option<&Launch>,
) -> Result<(Vec<Piece>, Vec<Report>, Vec<Guest<'m>>), Agreed> {
    let briefs = briefs.into_iter().map(|brief| (stored.remove(&brief.subdomain), brief)).collect_vec();
    let mut parts =
        bus.agree(on_threads(briefs, |(stored, brief)| Part::new(model, brief, stored, refinements))).await?;
    parts.iter_mut().for_each(|part| part.sole_rank = part.subdomain.solver.as_ref().map(|_| bus.rank()));
    let launch = launch.filter(|_| model.has_outside_parts());
    let arrivals = if let Some(launch) = launch { bus.agree(greet(&mut parts, launch)).await? } else { Vec::new() };
    threads::each(&mut parts, Part::find_normals);
    let mut subrelaxers = negotiate(bus, &parts).await?;

    let overlaps = threads::map(parts.iter().zip(&subrelaxers), |(part, subrelaxers)| {
        part.overlaps(subrelaxers)
            .into_iter()
            .map(|(other, at)| (part.index(), other, point::describe(at, part.mesh.dim)))
    })
    .flatten();
    bus.review(Topic::Findings, overlaps.collect(), |overlaps| refuse_overlaps(model, overlaps)).await?;

    let rank = bus.rank();
    let mut outsides = bus
        .agree(on_threads(parts.iter().zip(&subrelaxers), |(part, subrelaxers)| outside(part, subrelaxers, rank)))
        .await?;
    let mut guests = Vec::new();
    if let Some(launch) = launch {
        let all = itertools::izip!(arrivals, &mut parts, &subrelaxers, &mut outsides);
        let arrived =
            all.filter_map(|(arrival, part, subrelaxers, outside)| Some((arrival?, part, subrelaxers, outside)));
        let probed = on_threads(arrived, |(arrival, part, subrelaxers, outside)| {
            let Outfit { surfaces, marks, .. } = &mut outside.outfits[Field::Heat as usize];
            arrival.probe(part, subrelaxers, (surfaces, marks), launch)
        });
        guests = bus.agree(probed).await?;
        reconsider(bus, &parts, &mut subrelaxers).await;
    }
    let mut tags = [Vec::new(), Vec::new()];
    for field in Field::ALL {
        let mut marks = outsides.iter_mut().map(|outside| &mut outside.outfits[field as usize].marks).collect_vec();
        tags[field as usize] = settle_labels(bus, field, &parts, &subrelaxers, &mut marks).await;
    }

    counsel.ask(bus, model, &mut parts, &subrelaxers).await;
    let [heat, displacement] = tags;
    let all = itertools::izip!(parts, subrelaxers, outsides, heat, displacement);
    let (pieces, reports): (Vec<_>, Vec<_>) = threads::map(all, |(part, subrelaxers, outside, heat, displacement)| {
        finish(part, subrelaxers, outside, [heat, displacement])
    })
    .unzip();
    let mut pieces = bus.deliver_in_batches(Topic::Pieces, pieces.into_iter().flatten()).await;
    pieces.sort_unstable_by_key(|piece| piece.id);
    Ok((pieces, reports, guests))
}

/// Once for each pair, whichever of the two noticed.
fn refuse_overlaps(model: &Model, found: Vec<Vec<(usize, usize, String)>>) -> Result<()> {
    let pairs =
        found.into_iter().flatten().map(|(one, other, at)| ((one.min(other), one.max(other)), one, at)).sorted();
    Fault::any(pairs.dedup_by(|a, b| a.0 == b.0).map(|((first, second), _, at)| {
        let (first, second) = (&model.subdomains[first], &model.subdomains[second]);
        let cause = format!(
            "subdomains \"{}\" and \"{}\" ({}) overlap at {at}; make them meet along a side, or cut one out of the other (in 2D, with `holes`)",
            second.name, first.name, first.geometry.place
        );
        Fault::input(&second.geometry.place, cause)
    }))
}

fn outside(part: &Part, subrelaxers: &[Subrelaxer], rank: usize) -> Result<Outside> {
    let exposures = part.exposures(&subrelaxers.iter().collect_vec())?;
    let [heat, displacement] = Field::ALL.map(|field| {
        let covers =
            |it: &&Subrelaxer| it.covers.is_empty() || field.is_in(&part.model.subdomains[it.neighbour.subdomain]);
        let with_field = subrelaxers.iter().filter(covers).collect_vec();
        let differs = field.is_in(part.subdomain) && with_field.len() < subrelaxers.len();
        let for_field = differs.then(|| part.exposures(&with_field)).transpose()?;
        outfit(part, field, Exposures { outer: &exposures, for_field: for_field.as_deref() }, rank)
    });
    Ok(Outside { outfits: [heat?, displacement?], gaps: part.gaps(subrelaxers, &exposures) })
}

/// The measure of each boundary that claims anything. One that holds a point has none.
fn boundary_measures(part: &Part, outfits: &[Outfit; 2]) -> BTreeMap<usize, f64> {
    let pinned = outfits.iter().flat_map(|outfit| &outfit.pins).filter_map(|pin| pin.hold.boundary);
    let mut measures: BTreeMap<usize, f64> = pinned.map(|boundary| (boundary as usize, 0.0)).collect();
    for (field, outfit) in Field::ALL.into_iter().zip(outfits) {
        for surface in &outfit.surfaces {
            let Role::Boundary { index, .. } = surface.role else { continue };
            let measure = measures.entry(index).or_default();
            if Field::measuring(&part.model.boundaries[index], part.subdomain) == field {
                *measure += surface
                    .region
                    .measure(part.space, &part.mesh.facet_map(surface.cell as usize, surface.side.into()));
            }
        }
    }
    measures
}

/// `tags` has, for each field and subrelaxer, those of the nodes that it wanted.
fn finish(
    part: Part,
    subrelaxers: Vec<Subrelaxer>,
    outside: Outside,
    tags: [Vec<Vec<Tag>>; 2],
) -> (Vec<(usize, Piece)>, Report) {
    let Outside { mut outfits, gaps } = outside;
    let (boundaries, mut interfaces) = (boundary_measures(&part, &outfits), BTreeMap::new());
    for (index, subrelaxer) in subrelaxers.iter().enumerate() {
        for field in Field::ALL.into_iter().filter(|field| field.is_in(part.subdomain)) {
            outfits[field as usize].surfaces.extend(part.interface_surfaces(
                field,
                subrelaxer,
                &tags[field as usize][index],
            ));
        }
        let (neighbour, link) =
            (subrelaxer.neighbour.subdomain, subrelaxer.links.into_iter().find(|&link| link != Link::Apart));
        let is_speaker = link == Some(Link::Couples) || (link != Some(Link::Lends) && part.index() < neighbour);
        // Across a gap, the law is for each unit of the first side's area.
        let speaks = |cover: &&Cover| match subrelaxer.reach.bridged > 0.0 {
            true => part.model.is_first_side(cover.id, part.index(), neighbour),
            false => is_speaker,
        };
        for cover in subrelaxer.covers.iter().filter(speaks) {
            let (measure, _) = interfaces.entry((cover.id, neighbour)).or_insert((0.0, subrelaxer.matches()));
            *measure += cover.area(&part, &subrelaxer.contact);
        }
    }

    let (mesh, nodes) = (&part.mesh, part.mesh.node_count(part.element()));
    let unknowns = nodes * unknowns_a_node(part.subdomain, mesh.dim);
    let open_inlet = outfits[Field::Heat as usize].open_inlet.map(|at| {
        let (name, at) = (&part.subdomain.name, point::describe(at, mesh.dim));
        format!("the flow enters subdomain \"{name}\" at {at}, where nothing says what it brings, so u may drift or grow; give that inlet a `value`")
    });
    let warnings = part
        .warnings(&subrelaxers)
        .into_iter()
        .chain(open_inlet)
        .chain(outfits.iter().flat_map(|outfit| outfit.warnings.clone()))
        .collect();
    drop((subrelaxers, tags));
    let missed = outfits.iter().flat_map(|outfit| outfit.missed.clone()).collect();
    let pieces = cut(&part, nodes, outfits);
    let report = Report {
        subdomain: part.index(),
        element: part.brief.advice.element,
        resolution: part.brief.advice.resolution,
        size: Slice { points: mesh.points.len(), cells: mesh.cell_count(), connectivity: mesh.nodes.len() },
        unknowns,
        pieces: pieces.len(),
        ranks: pieces.iter().map(|piece| piece.0).sorted().dedup().collect(),
        side_names: mesh
            .skin
            .iter()
            .chain(&mesh.inner)
            .map(|facet| facet.label)
            .dedup()
            .unique()
            .flat_map(|set| mesh.labels[set as usize].clone())
            .unique()
            .collect(),
        boundaries,
        missed,
        interfaces,
        gaps,
        warnings,
    };
    (pieces, report)
}
