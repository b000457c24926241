//! The flow along a curved wall that makes up for what leaks through its facets.

use super::DiffusionForm;
use crate::mesh::contact::{FacetPoint, Region};
use crate::mesh::{Coordinates, FacetMap, MAX_FACET_NODES, Order, Point, point};
use crate::physics::inputs::Locus;
use crate::physics::{Dual, State, Term};
use crate::protocol::Wall;
use crate::space::interpolate;

/// The quadrature points of a facet, each with the values and tangential gradients of the basis functions.
pub fn wall_quadrature(
    space: Coordinates,
    facet: &FacetMap,
    element: Order,
) -> impl Iterator<Item = (FacetPoint, [f64; MAX_FACET_NODES], [Point; MAX_FACET_NODES])> {
    Region::Whole.quadrature(space, facet, 2 * element as usize + 2).into_iter().map(move |at| {
        let (frame, mut values, mut gradients) =
            (facet.frame_at(at.xi), [0.0; MAX_FACET_NODES], [[0.0; 3]; MAX_FACET_NODES]);
        facet.shape.each_basis_function(element, at.xi, |i, value, gradient| {
            (values[i], gradients[i]) = (value, frame.gradient(gradient));
        });
        (at, values, gradients)
    })
}

impl DiffusionForm<'_> {
    /// `-grad(potential) · grad(u) v` on the facet, in proportion to the present flow beside it.
    pub(super) fn wall_term(&self, wall: &Wall, state: &State, term: &mut Term) {
        let (layout, cell, side) = (&self.layout, wall.cell as usize, usize::from(wall.side));
        let (facet, nodes) = (layout.mesh.facet_map(cell, side), layout.side_nodes(cell, side));
        let (count, squared) = (nodes.len(), point::dot(wall.carriage, wall.carriage));
        term.reset(&nodes, &[]);
        for (at, values, gradients) in wall_quadrature(layout.space, &facet, layout.element).filter(|_| squared > 0.0) {
            let u = self.iterate(state).map_or(0.0, |u| interpolate(u, &nodes, &values));
            let present =
                layout.evaluator_at(state, Locus::Cell(cell, None)).at(wall.behind, Dual::variable(u, 0)).carriage();
            let scale = (0..3).fold(Dual::default(), |sum, axis| sum + present[axis] * wall.carriage[axis]) / squared;
            let slopes =
                wall.potential.iter().zip(gradients).map(|(&potential, slope)| point::scale(slope, -potential));
            let flow = point::scale(slopes.fold([0.0; 3], point::add), at.weight);
            let carried = gradients.map(|gradient| point::dot(flow, gradient));
            term.add(count, |i, j| scale.value * values[i] * carried[j]);
            (0..count).for_each(|j| term.outflow[j] += scale.value * carried[j]);
            if let Some(iterate) = self.iterate(state) {
                let slope = scale.slopes[0] * interpolate(iterate, &nodes, &carried);
                term.add_exchange(&values[..count], &values, slope, slope * u);
            }
        }
    }
}
