//! Checks that a solved displacement lies within small-strain theory.

use serde::{Deserialize, Serialize};

use super::Fields;
use crate::fault::Result;
use crate::mesh::point::{self, Point};
use crate::mesh::quadrature;
use crate::model::Model;

/// At this strain, or this rotation in radians, the terms that small strains leave out reach about 5%.
const LARGE: f64 = 0.1;

/// The largest entry of the displacement's gradient that a run has met in the middle of a cell.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Distortion {
    size: f64,
    subdomain: usize,
    at: Point,
}

impl Distortion {
    pub fn max(self, other: Self) -> Self {
        if other.size > self.size { other } else { self }
    }

    pub fn warning(&self, model: &Model, dim: usize) -> Option<String> {
        (self.size > LARGE).then(|| {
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
        let Some(elasticity) = self.elastic.and(layout.subdomain.elasticity.as_ref()) else { return Ok(largest) };
        let varies = elasticity.expressions().any(|(expr, _)| expr.as_constant().is_none());
        for cell in 0..layout.mesh.cell_count() {
            let map = layout.mesh.cell_map(cell);
            let gradients = self.displacement_gradients(cell, &map, &quadrature::rule(map.shape, 0)[0]);
            let size = gradients.as_flattened().iter().map(|entry| entry.abs()).fold(0.0, f64::max);
            largest = largest.max(Distortion { size, subdomain: layout.piece.subdomain(), at: map.middle() });
            for at in quadrature::nodes(map.shape, layout.element).iter().filter(|_| varies) {
                self.material(elasticity, cell, &map, at)?;
            }
        }
        Ok(largest)
    }
}
