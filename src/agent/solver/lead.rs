//! The lead's work, from the executive's brief to pieces on their ranks.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::claims::{Exposures, field_conditions};
use super::cut::{SubdomainConditions, connectivity, cut};
use super::survey::Stored;
use crate::agent::adviser_client::AdviserClient;
use crate::agent::messages::{Brief, Report};
use crate::agent::on_threads;
use crate::agent::outside::{Launch, OutsideSolver, greet, unpair};
use crate::agent::part::Part;
use crate::agent::relaxer::{Cover, Link, Subrelaxer, negotiate, reconsider, settle_labels};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::mesh::{Order, Point, point};
use crate::model::{Geometry, Law, Model};
use crate::protocol::{Field, Piece, Role, Slice, Topic};
use crate::threads;

/// A subdomain's boundaries for each field, once its bare faces are known.
struct Outside {
    subdomain_conditions: SubdomainConditions,
    gaps: Vec<(usize, f64, Point)>,
}

/// Meshes, ties and cuts the subdomains that this rank leads. Returns the pieces that this rank is to host, the reports
/// on those subdomains, and their outside solvers. Without a `launch`, no outside solver starts.
pub async fn build_pieces<'m>(
    bus: &Bus<'_>,
    model: &'m Model,
    briefs: Vec<Brief>,
    mut stored: Stored,
    refinements: u32,
    adviser_client: &mut AdviserClient,
    launch: Option<&Launch>,
) -> Result<(Vec<Piece>, Vec<Report>, Vec<OutsideSolver<'m>>), Agreed> {
    let briefs = briefs.into_iter().map(|brief| (stored.remove(&brief.subdomain), brief)).collect_vec();
    let mut parts =
        bus.agree(on_threads(briefs, |(stored, brief)| Part::new(model, brief, stored, refinements))).await?;
    parts.iter_mut().for_each(|part| part.sole_rank = part.subdomain.solver.as_ref().map(|_| bus.rank()));
    let launch = launch.filter(|_| model.has_outside_parts());
    threads::each(&mut parts, Part::find_normals);
    let (mut subrelaxers, mut arrivals) = (negotiate(bus, &parts).await?, Vec::new());
    if let Some(launch) = launch {
        let shapes = std::mem::take(&mut subrelaxers);
        arrivals = bus.agree(greet(&mut parts, &shapes, launch)).await?;
        // A part's new faces leave those of its outside neighbours without partners too.
        let mut has_new_faces = true;
        while has_new_faces {
            subrelaxers = negotiate(bus, &parts).await?;
            let own = bus.agree(unpair(&mut arrivals, &mut parts, [&shapes, &subrelaxers])).await?;
            has_new_faces = bus.combine(Topic::Findings, own, |a, b| a || b).await;
        }
    }

    let overlaps = threads::map(parts.iter().zip(&subrelaxers), |(part, subrelaxers)| {
        part.overlaps(subrelaxers)
            .into_iter()
            .map(|(other, at)| (part.index(), other, point::describe(at, part.mesh.dim)))
    })
    .flatten();
    bus.review(Topic::Findings, overlaps.collect(), |overlaps| refuse_overlaps(model, overlaps)).await?;

    let (rank, fields) = (bus.rank(), model.solved_fields());
    let mut outsides = bus
        .agree(on_threads(parts.iter().zip(&subrelaxers), |(part, subrelaxers)| {
            outside(part, subrelaxers, &fields, rank)
        }))
        .await?;
    let mut outside_solvers = Vec::new();
    if let Some(launch) = launch {
        let all = itertools::izip!(arrivals, &mut parts, &subrelaxers, &mut outsides);
        let arrived =
            all.filter_map(|(arrival, part, subrelaxers, outside)| Some((arrival?, part, subrelaxers, outside)));
        let probed = on_threads(arrived, |(arrival, part, subrelaxers, outside)| {
            let conditions = outside.subdomain_conditions.iter_mut();
            let claims = conditions.map(|(&field, it)| (field, (&it.surfaces[..], &mut it.marks))).collect();
            arrival.probe(part, subrelaxers, claims, launch)
        });
        outside_solvers.extend(bus.agree(probed).await?.into_iter().flatten());
        reconsider(bus, &parts, &mut subrelaxers).await;
    }
    let mut shared_nodes = vec![BTreeMap::new(); parts.len()];
    for &field in &fields {
        let subdomain_conditions =
            outsides.iter_mut().filter_map(|outside| outside.subdomain_conditions.get_mut(&field));
        let mut marks = subdomain_conditions.map(|field_conditions| &mut field_conditions.marks).collect_vec();
        let settled = settle_labels(bus, field, &parts, &subrelaxers, &mut marks).await;
        shared_nodes
            .iter_mut()
            .zip(settled)
            .for_each(|(shared_nodes, settled)| _ = shared_nodes.insert(field, settled));
        measure_totals(bus, model, field, &parts, &mut outsides).await;
    }

    adviser_client.ask(bus, model, &mut parts, &subrelaxers).await;
    let (all, reads_across) =
        (itertools::izip!(parts, subrelaxers, outsides, shared_nodes), model.reads_across_interfaces());
    let (pieces, reports): (Vec<_>, Vec<_>) = threads::map(all, |(part, subrelaxers, mut outside, shared_nodes)| {
        for (index, subrelaxer) in subrelaxers.iter().enumerate() {
            let opposites = if reads_across { part.opposites(subrelaxer) } else { Vec::new() };
            for (field, field_conditions) in
                outside.subdomain_conditions.iter_mut().filter(|(field, _)| part.subdomain.has(**field))
            {
                field_conditions.surfaces.extend(part.interface_surfaces(
                    *field,
                    subrelaxer,
                    &shared_nodes[field][index],
                    &opposites,
                ));
            }
        }
        drop(shared_nodes);
        finish(part, subrelaxers, outside, rank)
    })
    .unzip();
    Ok((bus.deliver_in_batches(Topic::Pieces, pieces.into_iter().flatten()).await, reports, outside_solvers))
}

/// Tells every part the whole measure of each boundary that spreads a total of the field.
async fn measure_totals(bus: &Bus<'_>, model: &Model, field: Field, parts: &[Part<'_>], outsides: &mut [Outside]) {
    let has_total = |law: &Law| matches!(law, Law::Flux(law) if law.total_influx.is_some());
    let totals = model.boundaries.iter().positions(|it| match field.is_scalar() {
        true => it.laws.get(&field).is_some_and(has_total),
        false => it.support.as_ref().is_some_and(|support| support.force.is_some()),
    });
    let mut measures: BTreeMap<usize, f64> = totals.map(|index| (index, 0.0)).collect();
    if measures.is_empty() {
        return;
    }
    for (part, outside) in parts.iter().zip(&*outsides) {
        // The quadrature rule is that of the flux's own term, so that the total enters to round-off.
        let degree =
            2 * part.element_of(field).order().max(part.mesh.order) as usize + usize::from(part.space.is_axisymmetric);
        for surface in &outside.subdomain_conditions[&field].surfaces {
            let Role::Boundary { index, .. } = surface.role else { continue };
            let facet = part.mesh.facet_map(surface.cell as usize, surface.side.into());
            let area = || surface.region.quadrature(part.space, &facet, degree).iter().map(|at| at.weight).sum::<f64>();
            measures.entry(index).and_modify(|measure| *measure += area());
        }
    }
    let add = |some: BTreeMap<usize, f64>, more: BTreeMap<usize, f64>| {
        some.into_iter().map(|(index, it)| (index, it + more[&index])).collect()
    };
    let measures = bus.combine(Topic::Network, measures, add).await;
    outsides
        .iter_mut()
        .filter_map(|outside| outside.subdomain_conditions.get_mut(&field))
        .for_each(|it| it.measures = measures.clone());
}

/// One fault for each pair of subdomains that overlap, whichever of the two noticed.
fn refuse_overlaps(model: &Model, found: Vec<Vec<(usize, usize, String)>>) -> Result<()> {
    let pairs =
        found.into_iter().flatten().map(|(one, other, at)| ((one.min(other), one.max(other)), one, at)).sorted();
    Fault::any(pairs.dedup_by(|a, b| a.0 == b.0).map(|((first, second), _, at)| {
        let (first, second) = (&model.subdomains[first], &model.subdomains[second]);
        let solids = [second, first].into_iter().filter_map(|it| match &it.geometry.value {
            Geometry::Cad { assembly, solids } => Some(assembly.list(solids)),
            _ => None,
        });
        let fix = match solids.collect_vec().join(" and ") {
            none if none.is_empty() => "make them meet along a side, or cut one out of the other (in 2D, with `holes`)".into(),
            solids => format!("cut one out of the other where solid {solids} is drawn; for a press fit, draw one surface and give `interference`"),
        };
        let cause = format!("subdomains \"{}\" and \"{}\" ({}) overlap at {at}; {fix}", second.name, first.name, first.geometry.place);
        Fault::input(&second.geometry.place, cause)
    }))
}

fn outside(part: &Part, subrelaxers: &[Subrelaxer], fields: &[Field], rank: usize) -> Result<Outside> {
    let exposures = part.exposures(&subrelaxers.iter().collect_vec())?;
    subrelaxers.iter().try_for_each(|subrelaxer| part.check_laws(subrelaxer))?;
    let subdomain_conditions = fields.iter().map(|&field| {
        let covers =
            |it: &&Subrelaxer| it.covers.is_empty() || part.model.subdomains[it.neighbour.subdomain].ties(field);
        let with_field = subrelaxers.iter().filter(covers).collect_vec();
        let differs = part.subdomain.ties(field) && with_field.len() < subrelaxers.len();
        let for_field = differs.then(|| part.exposures(&with_field)).transpose()?;
        field_conditions(part, field, Exposures { outer: &exposures, for_field: for_field.as_deref() }, rank)
            .map(|field_conditions| (field, field_conditions))
    });
    Ok(Outside {
        subdomain_conditions: subdomain_conditions.collect::<Result<_>>()?,
        gaps: part.gaps(subrelaxers, &exposures),
    })
}

/// The measure of each boundary that claims anything. It is zero for a boundary that constrains only edges or points.
fn boundary_measures(part: &Part, subdomain_conditions: &SubdomainConditions) -> BTreeMap<usize, f64> {
    let pinned = subdomain_conditions
        .values()
        .flat_map(|field_conditions| &field_conditions.pins)
        .filter_map(|pin| pin.constraint.boundary);
    let on_ridges = subdomain_conditions.values().flat_map(|field_conditions| field_conditions.on_ridges.clone());
    let mut measures: BTreeMap<usize, f64> =
        pinned.map(|it| it as usize).chain(on_ridges).map(|it| (it, 0.0)).collect();
    for (&field, field_conditions) in subdomain_conditions {
        for surface in &field_conditions.surfaces {
            let Role::Boundary { index, .. } = surface.role else { continue };
            let measure = measures.entry(index).or_default();
            if part.model.boundaries[index].measuring(part.subdomain, Field::U) == field {
                *measure += surface
                    .region
                    .measure(part.space, &part.mesh.facet_map(surface.cell as usize, surface.side.into()));
            }
        }
    }
    measures
}

/// The unknowns of a fluid's pressure, which is one order below the part's. Those of third order are estimated.
fn pressure_unknowns(part: &Part) -> usize {
    match part.element().previous().expect("a fluid is of second order at least") {
        Order::Third => {
            part.mesh.node_count(Order::Fourth) * 3_usize.pow(part.mesh.dim as u32) / 4_usize.pow(part.mesh.dim as u32)
        }
        order => part.mesh.node_count(order),
    }
}

/// Cuts a part into pieces, each with its rank, and reports on it. `home` is the lead's rank.
fn finish(part: Part, subrelaxers: Vec<Subrelaxer>, outside: Outside, home: usize) -> (Vec<(usize, Piece)>, Report) {
    let Outside { subdomain_conditions, gaps } = outside;
    let (boundaries, mut interfaces) = (boundary_measures(&part, &subdomain_conditions), BTreeMap::new());
    let surfaces = subdomain_conditions.iter().flat_map(|(&field, it)| it.surfaces.iter().map(move |it| (field, it)));
    let claimed = surfaces
        .filter_map(|(field, it)| if let Role::Boundary { index, .. } = it.role { Some((index, field)) } else { None })
        .chain(
            subdomain_conditions.iter().flat_map(|(&field, it)| it.on_ridges.iter().map(move |&index| (index, field))),
        )
        .collect();
    for subrelaxer in &subrelaxers {
        let (neighbour, link) =
            (subrelaxer.neighbour.subdomain, subrelaxer.links.iter().copied().find(|&link| link != Link::Apart));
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
    let count = |field: Field| {
        if part.element_of(field).order() == part.element() { nodes } else { mesh.node_count(Order::First) }
    };
    let unknowns = part
        .subdomain
        .fields()
        .map(|field| match part.subdomain.fluid.as_ref().map(|fluid| fluid.fields) {
            Some(flow) if field == flow.velocity[2] && mesh.dim == 2 => 0,
            Some(flow) if field == flow.pressure => pressure_unknowns(&part),
            _ => count(field) * field.components(mesh.dim),
        })
        .sum();
    let open_inlet = subdomain_conditions.iter().filter_map(|(&field, field_conditions)| Some((field, field_conditions.open_inlet?))).map(|(field, at)| {
        let (name, at, field) = (&part.subdomain.name, point::describe(at, mesh.dim), part.model.name_of(field));
        format!("the flow enters subdomain \"{name}\" at {at}, where nothing says what it brings, so {field} may drift or grow; give that inlet a `value`")
    });
    let warnings = part
        .warnings(&subrelaxers)
        .into_iter()
        .chain(open_inlet)
        .chain(subdomain_conditions.values().flat_map(|field_conditions| field_conditions.warnings.clone()))
        .unique()
        .collect();
    drop(subrelaxers);
    let pieces = cut(&part, nodes, subdomain_conditions, home);
    let report = Report {
        subdomain: part.index(),
        element: part.brief.advice.element,
        resolution: part.brief.advice.resolution,
        size: Slice {
            points: mesh.node_count(mesh.geometry()),
            cells: mesh.cell_count(),
            connectivity: connectivity(mesh),
        },
        bounds: part.mesh.bounds(),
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
            .chain(part.brief.ridges.iter().map(|ridge| ridge.name.clone()))
            .unique()
            .collect(),
        boundaries,
        claimed,
        interfaces,
        gaps,
        warnings,
    };
    (pieces, report)
}
