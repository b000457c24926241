//! Contact without friction, by the symmetric method of Nitsche (Chouly and Hild, 2013).
//!
//! With `s` the normal stress on the own side, and `d` the depth by which the sides pass through each other, the pressure
//! is the positive part of `c d - s`. A closed point has the term of a sliding joint. An open point has `-s(u) s(v) / c`,
//! so that the energy does not jump when a point closes.

use std::sync::Arc;

use arrayvec::ArrayVec;
use itertools::izip;

use super::ElasticityForm;
use super::nitsche::{Tied, TiedPoint};
use crate::fault::Result;
use crate::linalg::dot;
use crate::mesh::MAX_FACET_NODES;
use crate::mesh::contact::FacetPoint;
use crate::mesh::point::{self, Point};
use crate::model::{InterfaceId, Joint, Model};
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
    /// Whether the point is pressed, though faces only a little further apart would lie beyond the `gap`.
    pub is_at_end_of_gap: bool,
}

impl TiedPoint {
    #[inline(always)]
    pub(super) fn add_open(&self, term: &mut Term, weight: f64) {
        let (Tied { tractions, thermal, .. }, weight) = (&self.ties[0], -weight / self.penalty);
        term.add_products(0.5 * weight, [tractions; 2].map(|it| &it[..]), [tractions; 2].map(|it| &it[..]));
        izip!(&mut term.load, tractions).for_each(|(load, traction)| *load += weight * traction * thermal);
    }

    /// The approach of the sides and `c d - s`, given the displacement at the degrees of freedom.
    fn pressed(&self, values: &[f64]) -> [f64; 2] {
        let Tied { jumps, tractions, held, thermal, .. } = &self.ties[0];
        let approach = dot(jumps, values);
        [approach, self.penalty * (approach - held) - dot(tractions, values) + thermal]
    }
}

fn at_nodes(displacement: &[f64], nodes: &[u32], dim: usize) -> Vec<f64> {
    nodes.iter().flat_map(|&node| &displacement[node as usize * dim..][..dim]).copied().collect()
}

impl ElasticityForm<'_> {
    /// The points of all contacts in their order, under the displacement `state.values`.
    pub fn contact_points(&self, state: &State) -> Result<Vec<ContactPoint>> {
        let (layout, dim, mut points) = (&self.layout, self.layout.space.dim, Vec::new());
        for (index, surface) in layout.surfaces.iter().enumerate().filter(|it| is_contact(layout.model, it.1)) {
            let (cell, (map, _, rule)) = (surface.cell as usize, layout.quadrature(surface));
            let (nodes, normal_error) =
                ([layout.cell_nodes(cell), &layout.partners[index]].concat(), self.normal_error(surface));
            let (values, mut trace) = (at_nodes(state.values, &nodes, dim), Trace::blank());
            for at in rule {
                trace.move_to(&map, layout.element, surface, &at);
                let point = self.point(cell, &map, at.at, &trace.jumps, state);
                let tied =
                    TiedPoint::new(layout, (surface, self.penalties[index], nodes.len()), (&at, &trace), &point)?;
                let ([approach, pressure], mut jump) = (tied.pressed(&values), [0.0; 3]);
                for (values, share) in values.chunks(dim).zip(&trace.jumps) {
                    izip!(&mut jump, values).for_each(|(sum, value)| *sum += share * value);
                }
                points.push(ContactPoint {
                    surface: index,
                    at: at.at,
                    weight: at.weight,
                    penalty: tied.penalty,
                    clearance: tied.clearance,
                    pressure,
                    approach,
                    slip: point::norm(point::cross(jump, tied.ties[0].direction)),
                    normal_error,
                    is_at_end_of_gap: pressure > 0.0 && self.is_at_end_of_gap(surface, &at, tied.link),
                });
            }
        }
        Ok(points)
    }

    /// Whether the faces are nearly the whole `gap` apart at a point, and part further beside it.
    fn is_at_end_of_gap(&self, surface: &Surface, at: &FacetPoint, link: Point) -> bool {
        let (Role::Interface { id: InterfaceId::Declared(index), .. }, Some(across)) =
            (&surface.role, surface.coupling())
        else {
            return false;
        };
        let Some(gap) = self.layout.model.interfaces[*index].gap.filter(|_| across.even_gap.is_none()) else {
            return false;
        };
        let parting = || point::norm(point::cross(at.normal, across.map.frame_at(across.locate(at.at)).normal()));
        point::norm(link) > 0.8 * gap && parting() * across.interface_size > 0.5 * gap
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
        tied.map_or(f64::NAN, |tied| tied.pressed(&values)[1].max(0.0))
    }
}
