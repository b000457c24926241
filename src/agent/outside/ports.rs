//! Where an outside solver meets the model: on the faces that neighbours touch or boundaries claim.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::connection::solver_of;
use super::link::Link;
use super::pair::Ports;
use super::sampling::Sampling;
use super::stated::Bare;
use super::substeps::Substeps;
use crate::agent::part::Part;
use crate::agent::relaxer::Subrelaxer;
use crate::fault::Result;
use crate::mesh::contact::Region;
use crate::mesh::point;
use crate::mesh::stated::{Outline, Seating};
use crate::model::Field;
use crate::outside::Data;
use crate::protocol::Surface;

/// The subrelaxers towards those neighbours of an outside part that have the field.
pub(super) fn tied<'s>(
    part: &'s Part,
    subrelaxers: &'s [Subrelaxer],
    field: Field,
) -> impl Iterator<Item = &'s Subrelaxer> {
    subrelaxers.iter().filter(move |it| part.model.subdomains[it.neighbour.subdomain].ties(field))
}

impl Link<'_> {
    /// Finds the ports, and returns their faces. If a solver states no cells, all its points are ports.
    pub(super) fn open(
        &mut self,
        part: &Part,
        bare: &Bare,
        subrelaxers: &[Subrelaxer],
        claimed: &[Surface],
    ) -> Result<Vec<usize>> {
        let (mesh, field) = (&part.mesh, self.field);
        let samples = if let Bare::Samples(points) = bare { Some(points) } else { None };
        let seating = samples.map(|points| Seating::new(&Outline { mesh, skin: &part.skin }, points)).transpose();
        let seating = seating.map_err(|cause| self.fail(cause))?.zip(samples);
        let regions = seating
            .as_ref()
            .map(|(seating, points)| self.sampled_regions(part, (seating, points), subrelaxers, claimed));
        let regions = regions.transpose()?;
        let claimed = claimed.iter().map(|it| (it.cell, it.side)).collect::<FxHashSet<_>>();
        let touched: FxHashSet<usize> = match &regions {
            Some(regions) => regions.iter().map(|region| region.0).collect(),
            None => tied(part, subrelaxers, field).flat_map(|it| &it.covers).map(|cover| cover.face).collect(),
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
        if let Bare::Doubtful { areas: Some(of_cells), .. } = bare {
            areas.iter_mut().for_each(|(&node, area)| *area = of_cells[node]);
        }
        let (nodes, areas): (Vec<_>, Vec<_>) = areas.into_iter().unzip();
        if let Some(((seating, points), regions)) = seating.zip(regions) {
            let sampling = Sampling::new(part, (&seating, points), &regions, &nodes).map_err(|at| {
                let (at, fix) = (point::describe(at, mesh.dim), "state its points all over the interface");
                self.refusal(format!("has no points around {at}, where it meets the model; {fix}"))
            });
            (self.sampling, self.is_lumped) =
                (Some(sampling?), points.len() == 1 && self.kind != Data::Values && field.is_scalar());
            self.check_probes(part, &faces)?;
        }
        let stiffness = |it: &Subrelaxer| (it.theirs.stiffness[field.index()] / it.own.stiffness[field.index()]).abs();
        let comparable =
            tied(part, subrelaxers, field).map(stiffness).filter(|ratio| ratio.is_normal()).minmax().into_option();
        self.comparable = comparable.map_or([1.0; 2], Into::into);
        let largest = areas.iter().copied().fold(0.0, f64::max);
        if let Some(port) = areas.iter().position(|&area| self.offer.is_per_area && area < 1e-12 * largest) {
            let at = point::describe(mesh.points[nodes[port]], mesh.dim);
            let cause = format!(
                "gives fluxes for each unit of area, but its point {at} has no area of its own; use fluxes through whole points"
            );
            return Err(self.refusal(cause));
        }
        let time = part.model.time.as_ref().filter(|_| solver_of(part.subdomain).substeps > 1);
        self.substeps = time.map(|time| Substeps::new(time.scheme, nodes.len()));
        let ports = Ports { positions: nodes.iter().map(|&node| mesh.points[node]).collect(), dofs: nodes, areas };
        self.own_points = self.sampling.as_ref().map_or(&ports, |it| &it.samples).with_components(self.components);
        self.ports = ports.with_components(self.components);
        Ok(faces)
    }
}
