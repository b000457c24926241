//! The terms of a stand-in.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::mesh::contact::Region;
use crate::mesh::{Coordinates, Facet, FacetMap, MAX_NODES, Mesh, Order, Point, point, quadrature};
use crate::model::{Model, Subdomain};
use crate::physics::conductivity::{Conductivity, Tensor, along, times};
use crate::physics::{Evaluator, Term};

/// The mesh of an outside part or of a piece of it. Its elements have the mesh's order.
pub struct Body<'m> {
    pub mesh: Arc<Mesh>,
    pub space: Coordinates,
    evaluator: Evaluator<'m>,
    conductivity: Conductivity<'m>,
    typical_value: f64,
    /// For each cell that is a fin, the side that is a face of the outside solver.
    fins: FxHashMap<u32, u8>,
}

impl<'m> Body<'m> {
    pub fn new(
        model: &'m Model,
        subdomain: &'m Subdomain,
        mesh: Arc<Mesh>,
        has_fins: bool,
        typical_value: f64,
    ) -> Self {
        let equation = subdomain.outside_equation().expect("this is an outside part");
        Self {
            space: Coordinates { dim: mesh.dim, is_axisymmetric: model.is_axisymmetric },
            evaluator: Evaluator::at_start(model, subdomain, mesh.dim).of(model.exchanged_field()),
            conductivity: Conductivity::new(&equation.diffusion, mesh.dim),
            typical_value,
            fins: mesh.skin.iter().filter(|_| has_fins).map(|facet| (facet.cell, facet.side)).collect(),
            mesh,
        }
    }

    /// The diffusion that the model gives, which defaults to one.
    fn diffusion(&self, x: Point) -> Tensor {
        self.conductivity.unchecked(&self.evaluator.at(x, self.typical_value))[0]
    }

    pub fn map(&self, facet: &Facet) -> FacetMap {
        self.mesh.facet_map(facet.cell as usize, facet.side.into())
    }

    /// The distance between the nodes of a facet.
    fn spacing(&self, map: &FacetMap) -> f64 {
        map.measure().powf(1.0 / (self.mesh.dim - 1) as f64) / self.mesh.order as usize as f64
    }

    /// An estimate of the flux per unit area that a unit value at the facet's nodes draws into the cell behind it.
    pub fn firmness(&self, facet: &Facet) -> f64 {
        let (map, cell) = (self.map(facet), self.mesh.cell_map(facet.cell as usize));
        let steepness = match self.fins.is_empty() {
            true => crate::physics::facet_ratio(&cell, &map, self.mesh.order),
            false => 2.0 * self.mesh.order as usize as f64 / self.spacing(&map),
        };
        steepness * along(&self.diffusion(point::between(map.middle(), cell.middle(), 0.1)), map.normal())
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
        let (k, order) = (self.diffusion(map.middle()), self.mesh.order as usize);
        let degree = if map.form().is_straight_simplex() { 2 * order - 2 } else { 2 * order };
        let mut slopes = [[0.0; 3]; MAX_NODES];
        for at in quadrature::rule(map.shape, degree + usize::from(self.space.is_axisymmetric)) {
            let (frame, basis) = (map.frame(at), at.basis(self.mesh.order));
            let weight = factor * self.space.weight(&map, at, &frame).abs();
            (0..nodes.len()).for_each(|i| slopes[i] = frame.gradient(basis.gradients[i]));
            term.add(nodes.len(), |i, j| weight * point::dot(times(&k, slopes[i]), slopes[j]));
        }
    }

    /// Springs among the face's nodes and to the fin's tips, about as stiff as a layer of cells would be.
    fn fin_term(&self, cell: usize, side: usize, factor: f64, term: &mut Term) {
        let (shape, nodes, map) = (self.mesh.shapes[cell], self.mesh.cell(cell), self.mesh.facet_map(cell, side));
        let on_face = shape.sides()[side].nodes(self.mesh.order);
        let tips: Vec<usize> = (0..shape.node_count(Order::First)).filter(|local| !on_face.contains(local)).collect();
        let (tip, spacing) = (self.mesh.point(nodes[tips[0]]), self.spacing(&map));
        let k = factor * along(&self.diffusion(point::between(map.middle(), tip, 0.1)), map.normal());
        let conductance = k * Region::Whole
            .measure(self.space, &map)
            .max(1e-3 * spacing * map.measure() * f64::from(self.space.is_axisymmetric))
            / on_face.len() as f64;
        let sideways = conductance
            / (spacing * (self.mesh.order as usize).pow(self.mesh.dim as u32 - 1) as f64 * (self.mesh.dim - 1) as f64);
        let inward = 2.0 * conductance / ((spacing * point::distance(tip, map.middle())).sqrt() * tips.len() as f64);
        let spring = |i: usize, j: usize| match [i, j].map(|local| (on_face.contains(&local), tips.contains(&local))) {
            _ if i == j => 0.0,
            [(true, _), (true, _)] => sideways,
            [(_, true), (_, false)] | [(_, false), (_, true)] => inward,
            _ => 0.0,
        };
        let count = nodes.len();
        term.add(count, |i, j| if i == j { (0..count).map(|other| spring(i, other)).sum() } else { -spring(i, j) });
    }

    /// `density u v`, over a facet.
    pub fn leak_term(&self, facet: &Facet, density: f64, term: &mut Term) {
        if density == 0.0 {
            return term.reset(&[], &[]);
        }
        let (map, nodes) = (self.map(facet), self.mesh.facet_nodes(facet, self.mesh.order).collect::<Vec<_>>());
        term.reset(&nodes, &[]);
        for at in Region::Whole.quadrature(self.space, &map, 2 * self.mesh.order as usize) {
            let values = &map.shape.basis(self.mesh.order, at.xi).values[..nodes.len()];
            term.add_exchange(values, values, density * at.weight, 0.0);
        }
    }
}
