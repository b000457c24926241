//! Contact without friction, by the symmetric method of Nitsche (Chouly and Hild, 2013).
//!
//! With `s` the normal stress on the own side, and `d` the depth by which the sides pass through each other, the pressure
//! is the positive part of `c d - s`. A closed point has the term of a sliding joint. An open point has `-s(u) s(v) / c`,
//! so that the energy does not jump when a point closes.

use itertools::izip;

use super::ElasticityForm;
use super::nitsche::{Tied, TiedPoint};
use crate::fault::Result;
use crate::linalg::dot;
use crate::mesh::contact::FacetPoint;
use crate::mesh::point::{self, Point};
use crate::model::{InterfaceId, Joint, Model};
use crate::physics::{State, Term, Trace};
use crate::protocol::{Role, Surface};

/// Whether this side assembles a contact on the surface.
pub fn is_contact(model: &Model, surface: &Surface) -> bool {
    surface.coupling().is_some()
        && matches!(surface.role, Role::Interface { id, .. } if model.joint(id) == Joint::Contact)
}

/// A quadrature point of a contact, under some displacement.
#[derive(Clone, Copy, Debug)]
pub struct ContactPoint {
    pub surface: usize,
    /// The place on the facet, and in space.
    pub xi: Point,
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
    pub(super) fn pressed(&self, values: &[f64]) -> [f64; 2] {
        let Tied { jumps, tractions, held, thermal, .. } = &self.ties[0];
        let approach = dot(jumps, values);
        [approach, self.penalty * (approach - held) - dot(tractions, values) + thermal]
    }
}

pub(super) fn at_nodes(displacement: &[f64], nodes: &[u32], dim: usize) -> Vec<f64> {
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
                    xi: at.xi,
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
}
