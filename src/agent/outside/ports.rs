//! Where an outside solver meets the model: on the faces that neighbours touch or boundaries claim.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::greeting::Arrival;
use super::link::{Ports, solver_of};
use super::substeps::Substeps;
use crate::agent::part::Part;
use crate::agent::relaxer::Subrelaxer;
use crate::fault::{Fault, Result};
use crate::mesh::contact::{Contact, Region};
use crate::mesh::point::{self, significant};
use crate::protocol::Surface;

impl Arrival<'_> {
    /// Tells the link its ports, and returns their faces. If a solver states no cells, all its points are ports.
    pub(super) fn open(&mut self, part: &Part, subrelaxers: &[Subrelaxer], claimed: &[Surface]) -> Result<Vec<usize>> {
        Fault::any(subrelaxers.iter().filter_map(|subrelaxer| self.shortfall(part, subrelaxer)))?;
        let (mesh, claimed) = (&part.mesh, claimed.iter().map(|it| (it.cell, it.side)).collect::<FxHashSet<_>>());
        let touched: FxHashSet<usize> = subrelaxers.iter().flat_map(|it| &it.covers).map(|cover| cover.face).collect();
        let is_open = |&face: &usize| {
            part.has_fins()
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

    /// Refuses a solver whose faces cover too little of a contact, since the rest would be silently insulated.
    fn shortfall(&self, part: &Part, subrelaxer: &Subrelaxer) -> Option<Fault> {
        let (theirs, other) = (&subrelaxer.offer.faces, subrelaxer.neighbour.subdomain);
        let (contact, rounding) = (
            Contact::find(&self.outline, (theirs, subrelaxer.offer.drawn), &subrelaxer.reach),
            subrelaxer.reach.most_rounding(),
        );
        let touches = contact.touches.iter().filter(|touch| touch.is_within(0.0));
        let whole: f64 = touches
            .map(|touch| touch.measure)
            .chain(contact.twins.iter().map(|twin| theirs[twin.1].map.measure()))
            .sum();
        let is_curved = contact.misfit.max(subrelaxer.own.misfit) > rounding;
        (subrelaxer.own.measure < whole * if is_curved { 0.9 } else { 1.0 - 1e-4 }).then(|| {
            self.link.refusal(format!(
                "covers only {} of the {} where the shape touches subdomain \"{}\"; state its points along all of \
                 that, with the ends, and to at least nine digits",
                significant(subrelaxer.own.measure, 4),
                significant(whole, 4),
                part.model.subdomains[other].name
            ))
        })
    }
}
