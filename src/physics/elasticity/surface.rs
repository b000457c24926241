//! Surface loads, and Nitsche's terms for joints and for Dirichlet constraints on a part of a facet.
//!
//! With `t(u)` the traction on the own side, and `P` the projection on the directions that are tied, the term is the
//! integral of `c P[u] · [v] - P t(u) · [v] - P t(v) · [u]`. Where the two sides are apart, as two facetings or across a
//! `gap`, a rigid link that expands with the heat joins them, so that a body which turns or swells freely has no stress.

use super::{ElasticityForm, Material, hoop_strain};
use crate::fault::Result;
use crate::mesh::contact::FacetPoint;
use crate::mesh::point::{self, Point};
use crate::model::{InterfaceId, Joint, Model};
use crate::physics::conductivity::{Tensor, times};
use crate::physics::inputs::Locus;
use crate::physics::{MaterialPoint, Sign, State, Term, Trace, WeakForm};
use crate::protocol::{DirichletConstraint, Role, Surface};

pub(super) fn joint(model: &Model, id: InterfaceId) -> Joint {
    match id {
        InterfaceId::Found(..) => Joint::Bonded,
        InterfaceId::Declared(index) => model.interfaces[index].mechanical,
    }
}

impl ElasticityForm<'_> {
    pub(super) fn surface_term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let (layout, surface) = (&self.layout, &self.layout.surfaces[index]);
        if !surface.is_penalised() && !matches!(surface.role, Role::Boundary { is_loaded: true, .. }) {
            term.reset(&[], &[]);
            return Ok(());
        }
        let ((map, _, points), cell, dim) =
            (self.surface_rules.of(layout, index, state.time_level), surface.cell as usize, layout.space.dim);
        term.reset(layout.cell_nodes(cell), &layout.partners[index]);
        for at in points {
            let trace = Trace::new(&map, layout.element, surface, &at);
            let point = self.point(cell, &map, at.at, &trace.jumps, state);
            let load = self.surface_load(surface, &at, &point)?;
            (0..trace.own * dim).for_each(|dof| term.load[dof] += at.weight * load[dof % dim] * trace.jumps[dof / dim]);
            if surface.is_penalised() {
                self.add_nitsche(index, &at, &trace, (&point, load), state, term)?;
            }
        }
        Ok(())
    }

    /// The traction and pressure load per unit area. It is read on the surface itself, not just inside the cell, so
    /// that data may jump along a neighbouring side.
    pub(super) fn surface_load(&self, surface: &Surface, at: &FacetPoint, point: &MaterialPoint) -> Result<Point> {
        let Role::Boundary { index, is_loaded: true, .. } = surface.role else { return Ok([0.0; 3]) };
        let support = self.layout.model.boundaries[index].support.as_ref().expect("it claims this field");
        let point = point.evaluator.at(at.at, point.u);
        let traction = support.traction.as_ref().map(|traction| point.read_vector("traction", traction)).transpose()?;
        let pressure =
            support.pressure.as_ref().map(|pressure| point.read("pressure", pressure, Sign::Any)).transpose()?;
        Ok(point::sub(
            traction.unwrap_or_default().map(|component| component.value),
            point::scale(at.normal, pressure.unwrap_or_default().value),
        ))
    }

    /// The directions that a surface ties, as a projection.
    pub(super) fn tied(&self, surface: &Surface, normal: Point) -> Tensor {
        let axes =
            |is_tied: [bool; 3]| std::array::from_fn(|i| std::array::from_fn(|j| f64::from(i == j && is_tied[i])));
        match surface.role {
            Role::Boundary { constraints, .. } => axes(constraints),
            Role::Interface { id, .. } if joint(self.layout.model, id) == Joint::Sliding => {
                normal.map(|n| point::scale(normal, n))
            }
            Role::Interface { .. } => axes([true; 3]),
        }
    }

    fn add_nitsche(
        &self,
        index: usize,
        at: &FacetPoint,
        trace: &Trace,
        (point, load): (&MaterialPoint, Point),
        state: &State,
        term: &mut Term,
    ) -> Result<()> {
        let (layout, surface, dim) = (&self.layout, &self.layout.surfaces[index], self.layout.space.dim);
        let (material, tied) = (Material::at(self.elasticity, point)?, self.tied(surface, at.normal));
        let penalty = self.penalties[index] * material.stiffness();
        let link = surface.coupling().map_or([0.0; 3], |it| point::sub(it.map.position_at(it.locate(at.at)), at.at));
        // A link whose length is mere round-off would only add round-off to the matrix.
        let link = if point::norm(link) > 1e-3 * layout.piece.tolerance { link } else { [0.0; 3] };
        let of_basis = |dof: usize| {
            let (node, component) = (dof / dim, dof % dim);
            let jump = point::scale(tied[component], trace.jumps[node]);
            if node >= trace.own {
                return (jump, [0.0; 3]);
            }
            let slope = trace.gradients[node];
            let turn = point::sub(
                point::scale(tied[component], point::dot(slope, link)),
                point::scale(times(&tied, slope), link[component]),
            );
            let jump = point::add(jump, point::scale(turn, 0.5));
            let mut gradients = Tensor::default();
            gradients[component] = slope;
            let hoop = if component == 0 { hoop_strain(layout.space, at.at, 0.0, trace.jumps[node], 0.0) } else { 0.0 };
            (jump, times(&material.without_heat().stress(&gradients, hoop), at.normal))
        };
        let (jumps, tractions): (Vec<Point>, Vec<Point>) = (0..term.dofs.len()).map(of_basis).unzip();
        let pulls: Vec<Point> = jumps
            .iter()
            .zip(&tractions)
            .map(|(&jump, &traction)| point::sub(point::scale(jump, penalty), traction))
            .collect();
        term.add(jumps.len(), |i, j| at.weight * (point::dot(jumps[i], pulls[j]) - point::dot(tractions[i], jumps[j])));

        let mut held = point::scale(times(&tied, link), -material.free_strain(layout.space));
        if let Role::Boundary { index, constraints, .. } = surface.role {
            for component in (0..dim).filter(|&component| constraints[component]) {
                held[component] = self.dirichlet_value(
                    DirichletConstraint { component: component as u8, boundary: Some(index as u32) },
                    at.at,
                    Locus::Face(surface),
                    state,
                )?;
            }
        }
        // A load in a constrained direction is borne by the support.
        let borne = point::add(point::scale(at.normal, material.thermal), load);
        (0..jumps.len())
            .for_each(|i| term.load[i] += at.weight * (point::dot(pulls[i], held) - point::dot(jumps[i], borne)));
        Ok(())
    }
}
