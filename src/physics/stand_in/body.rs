//! The terms of a stand-in.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::mesh::contact::Region;
use crate::mesh::{Coordinates, Facet, FacetMap, MAX_NODES, Mesh, Point, point, quadrature};
use crate::model::{Field, Model, Subdomain};
use crate::physics::conductivity::{Tensor, along, stiffness_at, times};
use crate::physics::elasticity::{Material, hoop_strain};
use crate::physics::{Evaluator, Term};
use crate::protocol::SurrogateParameters;

/// The mesh of an outside part or of a piece of it, with the law of one field. Its elements have the mesh's order.
pub struct Body<'m> {
    pub mesh: Arc<Mesh>,
    pub space: Coordinates,
    pub components: usize,
    field: Field,
    evaluator: Evaluator<'m>,
    typical_value: f64,
    /// For each cell that is a fin, the side that is a face of the outside solver.
    fins: FxHashMap<u32, u8>,
}

impl<'m> Body<'m> {
    pub fn new(
        (model, subdomain, field): (&'m Model, &'m Subdomain, Field),
        mesh: Arc<Mesh>,
        &SurrogateParameters { has_fins, typical_value, .. }: &SurrogateParameters,
    ) -> Self {
        Self {
            space: Coordinates { dim: mesh.dim, is_axisymmetric: model.is_axisymmetric },
            components: field.components(mesh.dim),
            field,
            evaluator: Evaluator::at_start(model, subdomain, mesh.dim).of(field),
            typical_value,
            fins: mesh.skin.iter().filter(|_| has_fins).map(|facet| (facet.cell, facet.side)).collect(),
            mesh,
        }
    }

    /// The diffusion or the stiffness that the model gives, which defaults to about one.
    pub(super) fn stiffness(&self, x: Point) -> Tensor {
        stiffness_at(self.field, &self.evaluator.at(x, self.typical_value))
    }

    /// The solid's material, if the field is the displacement. The solve reports moduli that are not valid.
    fn material(&self, x: Point) -> Option<Material> {
        let elasticity = self.evaluator.subdomain.elasticity.as_ref().filter(|_| !self.field.is_scalar())?;
        Some(Material::at(elasticity, &self.evaluator.at(x, self.typical_value)).unwrap_or(Material::UNIT))
    }

    pub fn map(&self, facet: &Facet) -> FacetMap {
        self.mesh.facet_map(facet.cell as usize, facet.side.into())
    }

    /// The distance between the nodes of a facet.
    pub(super) fn spacing(&self, map: &FacetMap) -> f64 {
        map.measure().powf(1.0 / (self.mesh.dim - 1) as f64) / self.mesh.order as usize as f64
    }

    /// An estimate of the flux per unit area that a unit value at the facet's nodes draws into the cell behind it.
    pub fn firmness(&self, facet: &Facet) -> f64 {
        let (map, cell) = (self.map(facet), self.mesh.cell_map(facet.cell as usize));
        let steepness = match self.fins.is_empty() {
            true => crate::physics::facet_ratio(&cell, &map, self.mesh.order),
            false => 2.0 * self.mesh.order as usize as f64 / self.spacing(&map),
        };
        steepness * along(&self.stiffness(point::between(map.middle(), cell.middle(), 0.1)), map.normal())
    }

    pub fn cell_term(&self, cell: usize, factor: f64, term: &mut Term) {
        let (nodes, map) = (self.mesh.cell(cell), self.mesh.cell_map(cell));
        term.reset(nodes, &[]);
        if !term.wants_stiffness {
            return;
        }
        if let Some(&side) = self.fins.get(&(cell as u32)) {
            return self.fin_term(cell, side.into(), factor, term);
        }
        let (k, material, order) =
            (self.stiffness(map.middle()), self.material(map.middle()), self.mesh.order as usize);
        let degree = if map.form().is_straight_simplex() { 2 * order - 2 } else { 2 * order };
        // The hoop strain is no polynomial.
        let around_axis = usize::from(self.space.is_axisymmetric) * if material.is_some() { 3 } else { 1 };
        let mut slopes = [[0.0; 3]; MAX_NODES];
        for at in quadrature::rule(map.shape, degree + around_axis) {
            let (frame, basis) = (map.frame(at), at.basis(self.mesh.order));
            let weight = factor * self.space.weight(&map, at, &frame).abs();
            (0..nodes.len()).for_each(|i| slopes[i] = frame.gradient(basis.gradients[i]));
            match material {
                None => term.add(nodes.len(), |i, j| weight * point::dot(times(&k, slopes[i]), slopes[j])),
                Some(material) => {
                    let hoop = |value: f64| [hoop_strain(self.space, map.position(at), 0.0, value, 0.0), 0.0, 0.0];
                    material.add_stiffness(term, weight, self.components, [&slopes, &basis.values.map(hoop)]);
                }
            }
        }
    }

    /// `density u v` over a facet, with a density for each component.
    pub fn leak_term(&self, facet: &Facet, densities: &[f64], term: &mut Term) {
        if densities.iter().all(|&density| density == 0.0) {
            return term.reset(&[], &[]);
        }
        let (map, nodes) = (self.map(facet), self.mesh.facet_nodes(facet, self.mesh.order).collect::<Vec<_>>());
        let width = self.components;
        term.reset(&nodes, &[]);
        for at in Region::Whole.quadrature(self.space, &map, 2 * self.mesh.order as usize) {
            let values = map.shape.basis(self.mesh.order, at.xi).values;
            for (component, density) in densities.iter().enumerate() {
                let along = |dof: usize| if dof % width == component { values[dof / width] } else { 0.0 };
                let values: Vec<f64> = (0..nodes.len() * width).map(along).collect();
                term.add_exchange(&values, &values, density * at.weight, 0.0);
            }
        }
    }
}
