//! Contact without friction, by the symmetric method of Nitsche (Chouly and Hild, 2013).
//!
//! With `s` the normal stress on the own side, and `d` the depth by which the sides pass through each other, the pressure
//! is the positive part of `c d - s`. A closed point has the term of a sliding joint. An open point has `-s(u) s(v) / c`,
//! so that the energy does not jump when a point closes.

use std::sync::Arc;

use arrayvec::ArrayVec;
use itertools::{Itertools, izip};

use super::ElasticityForm;
use super::nitsche::TiedPoint;
use crate::fault::Result;
use crate::mesh::MAX_FACET_NODES;
use crate::mesh::contact::FacetPoint;
use crate::mesh::point::{self, Point};
use crate::model::{Joint, Model};
use crate::physics::inputs::{Locus, Surroundings};
use crate::physics::{Evaluator, State, Term, Trace};
use crate::protocol::{Field, Role, Surface};
use crate::space::interpolate;

/// The strain of an everyday press fit. It gives the pressure that laws read before the displacement is known.
const TYPICAL_STRAIN: f64 = 1e-4;

/// Whether this side assembles a contact on the surface.
pub fn is_contact(model: &Model, surface: &Surface) -> bool {
    surface.coupling().is_some()
        && matches!(surface.role, Role::Interface { id, .. } if model.joint(id) == Joint::Contact)
}

pub fn typical_pressure(evaluator: Evaluator, x: Point) -> f64 {
    let Some(elasticity) = &evaluator.subdomain.elasticity else { return 0.0 };
    let u = evaluator.model.fields[Field::U.index()].typical;
    TYPICAL_STRAIN
        * Evaluator { surroundings: None, ..evaluator }.at(x, u).unchecked(&elasticity.young.value).value.abs()
}

/// A quadrature point of a contact, under some displacement.
#[derive(Clone, Copy, Debug)]
pub struct ContactPoint {
    pub surface: usize,
    pub at: Point,
    pub weight: f64,
    pub penalty: f64,
    /// How far the sides are apart before any load or heat.
    pub clearance: f64,
    /// `c d - s`, which is negative where the contact is open.
    pub pressure: f64,
    /// How far the sides move towards each other, and along each other.
    pub approach: f64,
    pub slip: f64,
    /// The angle by which the facet's normal may miss the true one.
    pub normal_error: f64,
}

impl TiedPoint {
    pub(super) fn add_open(&self, term: &mut Term, at: &FacetPoint) {
        let stresses = self.tractions.iter().map(|&traction| point::dot(traction, self.normal)).collect_vec();
        let weight = at.weight / self.penalty;
        term.add(stresses.len(), |i, j| -weight * stresses[i] * stresses[j]);
        izip!(&mut term.load, stresses)
            .for_each(|(load, stress)| *load -= weight * stress * point::dot(self.thermal, self.normal));
    }

    /// The approach of the sides and `c d - s`, given the displacement at the degrees of freedom.
    fn pressed(&self, values: impl Iterator<Item = f64>) -> [f64; 2] {
        let (normal, mut approach, mut stress) = (self.normal, 0.0, -point::dot(self.thermal, self.normal));
        for (value, &jump, &traction) in izip!(values, &self.jumps, &self.tractions) {
            approach += value * point::dot(jump, normal);
            stress += value * point::dot(traction, normal);
        }
        [approach, self.penalty * (approach - point::dot(self.held, normal)) - stress]
    }
}

fn at_nodes<'a>(displacement: &'a [f64], nodes: &'a [u32], dim: usize) -> impl Iterator<Item = f64> {
    nodes.iter().flat_map(move |&node| &displacement[node as usize * dim..][..dim]).copied()
}

impl ElasticityForm<'_> {
    /// The points of all contacts in their order, under the displacement `state.values`.
    pub fn contact_points(&self, state: &State) -> Result<Vec<ContactPoint>> {
        let (layout, dim, mut points) = (&self.layout, self.layout.space.dim, Vec::new());
        for (index, surface) in layout.surfaces.iter().enumerate().filter(|it| is_contact(layout.model, it.1)) {
            let (cell, (map, _, rule)) = (surface.cell as usize, layout.quadrature(surface));
            let (nodes, normal_error) =
                ([layout.cell_nodes(cell), &layout.partners[index]].concat(), self.normal_error(surface));
            for at in rule {
                let trace = Trace::new(&map, layout.element, surface, &at);
                let point = self.point(cell, &map, at.at, &trace.jumps, state);
                let tied =
                    TiedPoint::new(layout, (surface, self.penalties[index], nodes.len()), (&at, &trace), &point)?;
                let ([approach, pressure], mut jump) = (tied.pressed(at_nodes(state.values, &nodes, dim)), [0.0; 3]);
                for (dof, value) in at_nodes(state.values, &nodes, dim).enumerate() {
                    jump[dof % dim] += value * trace.jumps[dof / dim];
                }
                let slip = point::norm(point::cross(jump, tied.normal));
                let (penalty, clearance, FacetPoint { at, weight, .. }) = (tied.penalty, tied.clearance, at);
                points.push(ContactPoint {
                    surface: index,
                    at,
                    weight,
                    penalty,
                    clearance,
                    pressure,
                    approach,
                    slip,
                    normal_error,
                });
            }
        }
        Ok(points)
    }

    pub fn deformation(&self, state: &State) -> Deformation {
        Deformation {
            displacement: state.values.to_vec(),
            temperature: state.drive.temperature.to_vec(),
            penalties: self.penalties.clone(),
            partners: self.layout.partners.clone(),
        }
    }
}

/// A solved displacement of a piece, with all that the pressure on its contacts follows from.
pub struct Deformation {
    displacement: Vec<f64>,
    temperature: Vec<f64>,
    penalties: Vec<f64>,
    partners: Arc<[ArrayVec<u32, MAX_FACET_NODES>]>,
}

impl Deformation {
    /// The pressure at a point of a surface of any field. NaN unless this side assembles a contact there.
    pub(in crate::physics) fn pressure(
        &self,
        evaluator: Evaluator,
        around: &Surroundings,
        on: &Surface,
        x: Point,
    ) -> f64 {
        let (layout, cell) = (around.layout, on.cell as usize);
        let (conditions, Some(across)) = (&layout.piece.conditions[&Field::DISPLACEMENT], on.coupling()) else {
            return f64::NAN;
        };
        let first = conditions.surfaces.partition_point(|it| (it.cell, it.side) < (on.cell, on.side));
        let mut on_facet =
            (first..).zip(&conditions.surfaces[first..]).take_while(|(_, it)| (it.cell, it.side) == (on.cell, on.side));
        let faces = |surface: &Surface| surface.coupling().is_some_and(|it| it.map.corners() == across.map.corners());
        let Some((index, surface)) = on_facet.find(|it| is_contact(layout.model, it.1) && faces(it.1)) else {
            return f64::NAN;
        };

        let ((map, facet), element) = (layout.maps(surface), conditions.element.order());
        let xi = facet.locate(x);
        let at = FacetPoint { xi, at: x, normal: facet.frame_at(xi).normal(), weight: 0.0 };
        let (trace, own) = (Trace::new(&map, element, surface, &at), layout.mesh.cell_nodes(cell, element));
        let u = if self.temperature.is_empty() { 0.0 } else { interpolate(&self.temperature, own, &trace.jumps) };
        let surroundings = Some(Surroundings { locus: Locus::Cell(cell, None), tangent: None, ..*around });
        let point = Evaluator { surroundings, ..evaluator.of(Field::U) }.beside(x, map.middle(), u);
        let nodes = [own, &self.partners[index]].concat();
        let tied = TiedPoint::new(layout, (surface, self.penalties[index], nodes.len()), (&at, &trace), &point);
        let values = at_nodes(&self.displacement, &nodes, layout.space.dim);
        tied.map_or(f64::NAN, |tied| tied.pressed(values)[1].max(0.0))
    }
}
