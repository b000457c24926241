//! Reads a solved displacement as a whole: whether it lies within small-strain theory, and its force along z.

use serde::{Deserialize, Serialize};

use super::Fields;
use crate::fault::Result;
use crate::linalg::max_abs;
use crate::mesh::point::{self, Point};
use crate::mesh::quadrature;
use crate::model::{InterfaceId, Model};

/// At this strain, or this rotation in radians, the terms that small strains leave out reach about 5%.
const LARGE: f64 = 0.1;

/// The largest entry of the displacement's gradient that a run has met in the middle of a cell, or else the longest slip
/// of a contact as a fraction of its size.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Distortion {
    size: f64,
    subdomain: usize,
    at: Point,
    #[serde(default)]
    contact: Option<InterfaceId>,
    /// Whether that contact is closed as far as its `gap` reaches, so that faces beyond may pass through each other.
    #[serde(default)]
    is_at_end_of_gap: bool,
}

impl Distortion {
    pub fn of_slip(contact: InterfaceId, size: f64, at: Point) -> Self {
        Self { size, at, contact: Some(contact), ..Self::default() }
    }

    pub fn at_end_of_gap(contact: InterfaceId, at: Point) -> Self {
        Self { is_at_end_of_gap: true, ..Self::of_slip(contact, 2.0 * LARGE, at) }
    }

    /// The end of a gap comes first, since the pressure is singular there, and causes large strains itself.
    pub fn max(self, other: Self) -> Self {
        if (other.is_at_end_of_gap, other.size) > (self.is_at_end_of_gap, self.size) { other } else { self }
    }

    pub fn warning(&self, model: &Model, dim: usize) -> Option<String> {
        (self.size > LARGE).then(|| {
            if let Some(contact) = self.contact.filter(|_| self.is_at_end_of_gap) {
                return format!(
                    "contact \"{}\" is closed at {}, where its faces start nearly its whole `gap` apart; beyond that they pass \
                     through each other, so its pressure is wrong; widen the `gap`",
                    model.interface_name(contact),
                    point::describe(self.at, dim)
                );
            }
            if let Some(contact) = self.contact {
                return format!(
                    "the sides of contact \"{}\" slide by {}% of its size at {}, but the theory holds only while they slide \
                     little, so displacements and stresses are wrong; a contact has no friction, so hold the body sideways",
                    model.interface_name(contact),
                    point::significant(100.0 * self.size, 2),
                    point::describe(self.at, dim)
                );
            }
            format!(
                "strains or rotations reach {} at {} in subdomain \"{}\", but the theory holds only while they are small, so \
                 displacements and stresses are wrong; check the loads, the supports and the units",
                point::significant(self.size, 2),
                point::describe(self.at, dim),
                model.subdomains[self.subdomain].name
            )
        })
    }
}

impl Fields<'_> {
    /// The piece's largest distortion. Fails if the material is invalid at a node, where the stress is read though no
    /// quadrature point lies there.
    pub fn distortion(&self) -> Result<Distortion> {
        let (layout, mut largest) = (self.layout, Distortion::default());
        // An outside solver may well allow for large strains.
        let solid = self.elastic.filter(|solid| solid.layout().surrogate().is_none());
        let Some(elasticity) = solid.and(layout.subdomain.elasticity.as_ref()) else { return Ok(largest) };
        let varies = elasticity.expressions().any(|(expr, _)| expr.as_constant().is_none());
        for cell in 0..layout.mesh.cell_count() {
            let map = layout.mesh.cell_map(cell);
            let gradients = self.displacement_gradients(cell, &map, &quadrature::rule(map.shape, 0)[0]);
            let size = gradients.as_flattened().iter().map(|entry| entry.abs()).fold(0.0, f64::max);
            largest = largest.max(Distortion {
                size,
                subdomain: layout.piece.subdomain(),
                at: map.middle(),
                ..Distortion::default()
            });
            for at in quadrature::nodes(map.shape, layout.element).iter().filter(|_| varies) {
                self.material(elasticity, cell, &map, at)?;
            }
        }
        Ok(largest)
    }

    /// The integrals of the stress along z, of the sizes of the stresses that make it up, and of Young's modulus.
    pub fn axial_integrals(&self) -> [f64; 3] {
        let (layout, size, mut sums) = (self.layout, self.layout.mesh.bounds().diagonal(), [0.0; 3]);
        let elasticity = layout.subdomain.elasticity.as_ref().expect("the part is elastic");
        for cell in 0..layout.mesh.cell_count() {
            let map = layout.mesh.cell_map(cell);
            for at in quadrature::rule(map.shape, layout.full_degree(map.form())) {
                let Ok(material) = self.material(elasticity, cell, &map, at) else { continue };
                let (stress, weight) = (self.stress(cell, &map, at), layout.space.weight(&map, at, &map.frame(at)));
                let noise = material.stiffness() * max_abs(&self.displacement(cell, at)) / size;
                let terms = [stress[2], max_abs(&stress) + material.thermal.abs() + noise, material.young()];
                sums = point::add(sums, point::scale(terms, weight));
            }
        }
        sums
    }
}
