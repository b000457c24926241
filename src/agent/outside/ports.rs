//! Where an outside solver meets the model: on the faces that neighbours touch or boundaries claim.

use itertools::{Itertools, izip};
use rustc_hash::FxHashSet;

use super::greeting::{Arrival, give_mesh};
use super::link::{Ports, solver_of};
use super::sampling::Sampling;
use super::stated::Bare;
use super::substeps::Substeps;
use crate::agent::part::Part;
use crate::agent::relaxer::Subrelaxer;
use crate::fault::{Fault, Result};
use crate::mesh::contact::{Contact, Region};
use crate::mesh::point::{self, significant};
use crate::mesh::stated::{Outline, Seating};
use crate::outside::Data;
use crate::protocol::Surface;

/// Bare points whose faces leave out more of a contact than this fraction of one face are not nodes.
const MISSING: f64 = 0.3;

/// Takes the bare points that do not reach the ends of their contacts for samples. Tells whether any part has a new mesh
/// for that, and so must find its contacts again.
pub fn resample(arrivals: &mut [Option<Arrival>], parts: &mut [Part], subrelaxers: &[Vec<Subrelaxer>]) -> bool {
    let mut has_changed = false;
    for (arrival, part, subrelaxers) in izip!(arrivals, parts, subrelaxers) {
        let Some(arrival) = arrival.as_mut().filter(|it| matches!(it.bare, Bare::Doubtful(..))) else { continue };
        let falls_short = |it: &Subrelaxer| {
            arrival.shortfall(part, it).is_some()
                || arrival.contact(it).0 - it.own.measure > MISSING * it.own.face_measure
        };
        if tied(part, subrelaxers).any(falls_short)
            && let Bare::Doubtful(points, mesh) = std::mem::replace(&mut arrival.bare, Bare::Nodes)
        {
            give_mesh(part, *mesh);
            part.find_normals();
            (arrival.bare, has_changed) = (Bare::Samples(points), true);
        }
    }
    has_changed
}

/// The subrelaxers towards those neighbours of an outside part that have its field.
pub(super) fn tied<'s>(part: &'s Part, subrelaxers: &'s [Subrelaxer]) -> impl Iterator<Item = &'s Subrelaxer> {
    let field = solver_of(part.subdomain).field;
    subrelaxers.iter().filter(move |it| part.model.subdomains[it.neighbour.subdomain].ties(field))
}

impl Arrival<'_> {
    /// Tells the link its ports, and returns their faces. If a solver states no cells, all its points are ports.
    pub(super) fn open(&mut self, part: &Part, subrelaxers: &[Subrelaxer], claimed: &[Surface]) -> Result<Vec<usize>> {
        Fault::any(tied(part, subrelaxers).filter_map(|subrelaxer| self.shortfall(part, subrelaxer)))?;
        let (mesh, samples) = (&part.mesh, if let Bare::Samples(points) = &self.bare { Some(points) } else { None });
        let seating = samples.map(|points| Seating::new(&Outline { mesh, skin: &part.skin }, points)).transpose();
        let seating = seating.map_err(|cause| self.link.fail(cause))?.zip(samples);
        let regions = seating
            .as_ref()
            .map(|(seating, points)| self.sampled_regions(part, (seating, points), subrelaxers, claimed));
        let regions = regions.transpose()?;
        let claimed = claimed.iter().map(|it| (it.cell, it.side)).collect::<FxHashSet<_>>();
        let touched: FxHashSet<usize> = match &regions {
            Some(regions) => regions.iter().map(|region| region.0).collect(),
            None => tied(part, subrelaxers).flat_map(|it| &it.covers).map(|cover| cover.face).collect(),
        };
        let is_open = |&face: &usize| {
            part.has_fins() && regions.is_none()
                || touched.contains(&face)
                || claimed.contains(&(mesh.skin[face].cell, mesh.skin[face].side))
        };
        let faces = (0..mesh.skin.len()).filter(is_open).collect_vec();
        let mut areas = std::collections::BTreeMap::<usize, f64>::new();
        for face in faces.iter().map(|&face| &part.skin.faces[face]) {
            for at in Region::Whole.quadrature(part.space, &face.map, 2 * mesh.order as usize) {
                let shares = face.nodes.iter().zip(face.map.shape.basis(mesh.order, at.xi).values);
                shares.for_each(|(&node, share)| *areas.entry(node as usize).or_default() += share * at.weight);
            }
        }
        let (nodes, areas): (Vec<_>, Vec<_>) = areas.into_iter().unzip();
        if let Some(((seating, points), regions)) = seating.zip(regions) {
            let sampling = Sampling::new(part, (&seating, points), &regions, &nodes).map_err(|at| {
                let (at, fix) = (point::describe(at, mesh.dim), "state its points all over the interface");
                self.link.refusal(format!("has no points around {at}, where it meets the model; {fix}"))
            });
            (self.link.sampling, self.link.is_lumped) =
                (Some(sampling?), points.len() == 1 && self.link.kind != Data::Values);
            self.check_probes(part, &faces)?;
        }
        let field = solver_of(part.subdomain).field;
        let stiffness = |it: &Subrelaxer| (it.theirs.stiffness[field.index()] / it.own.stiffness[field.index()]).abs();
        let comparable =
            tied(part, subrelaxers).map(stiffness).filter(|ratio| ratio.is_normal()).minmax().into_option();
        self.link.comparable = comparable.map_or([1.0; 2], Into::into);
        let largest = areas.iter().copied().fold(0.0, f64::max);
        if let Some(port) = areas.iter().position(|&area| self.link.offer.is_per_area && area < 1e-12 * largest) {
            let at = point::describe(mesh.points[nodes[port]], mesh.dim);
            let cause = format!(
                "gives fluxes for each unit of area, but its point {at} has no area of its own; use fluxes through whole points"
            );
            return Err(self.link.refusal(cause));
        }
        let time = part.model.time.as_ref().filter(|_| solver_of(part.subdomain).substeps > 1);
        self.link.substeps = time.map(|time| Substeps::new(time.scheme, nodes.len()));
        self.link.ports = Ports { positions: nodes.iter().map(|&node| mesh.points[node]).collect(), nodes, areas };
        Ok(faces)
    }

    /// The measure of the shape's contact with a neighbour, and whether that is curved.
    fn contact(&self, subrelaxer: &Subrelaxer) -> (f64, bool) {
        let theirs = &subrelaxer.offer.faces;
        let (contact, rounding) = (
            Contact::find(&self.outline, (theirs, subrelaxer.offer.drawn), &subrelaxer.reach),
            subrelaxer.reach.most_rounding(),
        );
        let touches = contact.touches.iter().filter(|touch| touch.is_within(0.0));
        let whole: f64 = touches
            .map(|touch| touch.measure)
            .chain(contact.twins.iter().map(|twin| theirs[twin.1].map.measure()))
            .sum();
        (whole, contact.misfit.max(subrelaxer.own.misfit) > rounding)
    }

    /// Refuses a solver whose faces cover too little of a contact, since the rest would be silently insulated.
    fn shortfall(&self, part: &Part, subrelaxer: &Subrelaxer) -> Option<Fault> {
        let ((whole, is_curved), other) = (self.contact(subrelaxer), subrelaxer.neighbour.subdomain);
        (subrelaxer.own.measure < whole * if is_curved { 0.9 } else { 1.0 - 1e-4 }).then(|| {
            self.link.refusal(format!(
                "covers only {} of the {} where the shape touches subdomain \"{}\"; state its points along all of \
                 that, to at least nine digits",
                significant(subrelaxer.own.measure, 4),
                significant(whole, 4),
                part.model.subdomains[other].name
            ))
        })
    }
}
