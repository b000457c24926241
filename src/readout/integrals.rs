//! The integral of a quantity over a piece's cells or surfaces.

use std::collections::BTreeMap;

use super::{Fields, Quantity, Reading};
use crate::expr::Expr;
use crate::linalg::{Lanes, vectorised};
use crate::mesh::quadrature::{self, QuadraturePoint};
use crate::mesh::subdivision::{CellRule, Integrand};
use crate::mesh::{CellMap, Frames, Order};
use crate::physics::Sign;
use crate::protocol::Surface;
use crate::space::mix;

impl Fields<'_> {
    /// The expression as an integrand, if it needs divided rules somewhere on the piece.
    fn rough_integrand<'e>(&self, expr: &'e Expr, order: Order) -> Option<Integrand<'e>> {
        let integrand = Integrand::new([expr], order, [self.time_level.time, self.time_level.inside]);
        integrand.filter(|integrand| !integrand.is_smooth_in(self.layout.mesh.bounds()))
    }

    /// The integral over the cells of a smooth and finite expression of the position, the time and the scalar field, whose
    /// nodal `values` these are. This is far quicker than `integral`.
    pub(super) fn plain_integral(&self, expr: &Expr, values: &[f64]) -> Option<Reading> {
        let (layout, mut reading, mut nodal, mut room) =
            (self.layout, Reading::default(), Vec::new(), Frames::default());
        self.rough_integrand(expr, layout.element).is_none().then_some(())?;
        let outcome = layout.mesh.try_in_batches(0..layout.mesh.cell_count(), |batch| {
            vectorised(
                #[inline(always)]
                || {
                    nodal.clear();
                    for node in 0..batch.form.shape.node_count(layout.element) {
                        nodal.push(batch.read(node, |node| values[node]));
                    }
                    let [mut integral, mut measure] = [Lanes::ZERO; 2];
                    for at in quadrature::rule(batch.form.shape, layout.full_degree(batch.form)) {
                        let u = mix(&nodal, &at.basis(layout.element).values);
                        let weight = batch.weights(layout.space, at, batch.frames(at, &mut room));
                        integral +=
                            layout.throughout(&self.state, batch, at, u).read(expr, Sign::Any).ok_or(())? * weight;
                        measure += weight;
                    }
                    reading.integral += batch.total(integral);
                    reading.measure += batch.total(measure);
                    Ok::<_, ()>(())
                },
            )
        });
        outcome.ok().map(|()| reading)
    }

    /// The integrals over some surfaces of the basis functions that are not zero there, each with its node.
    pub(super) fn areas(&self, surfaces: &[&Surface]) -> Vec<(u32, f64)> {
        let mut areas = BTreeMap::<u32, f64>::new();
        for surface in surfaces {
            let ((_, facet, points), nodes) = (self.layout.quadrature(surface), self.layout.facet_nodes(surface));
            let mut shares = [0.0; crate::mesh::MAX_FACET_NODES];
            for at in points {
                facet
                    .shape
                    .each_basis_function(self.layout.element, at.xi, |i, value, _| shares[i] += at.weight * value);
            }
            nodes.into_iter().zip(shares).for_each(|(node, share)| *areas.entry(node).or_default() += share);
        }
        areas.into_iter().collect()
    }

    /// The integral of a quantity over the cells, or over these surfaces.
    pub(super) fn integral(&self, quantity: Quantity, surfaces: Option<&[&Surface]>) -> Reading {
        let (layout, mut reading) = (self.layout, Reading::default());
        // Other fields may be of a higher order than the probe's own.
        let order = if quantity.expr.has_inputs() { layout.piece.order } else { layout.element };
        let integrand = self.rough_integrand(quantity.expr, order);
        let mut add = |cell: usize, map: &CellMap, at: &QuadraturePoint, weight: f64, on: Option<&Surface>| {
            reading.integral += weight * self.evaluate(quantity, cell, map, at, on);
            reading.measure += weight;
        };
        for cell in (0..layout.mesh.cell_count()).take_while(|_| surfaces.is_none()) {
            let map = layout.mesh.cell_map(cell);
            let degree = layout.full_degree(map.form()).max(2 * order as usize);
            let mut rule = CellRule::new(map.shape, degree, integrand.as_ref().and_then(|it| it.divide_cell(&map)));
            while let Some(at) = rule.next_point() {
                add(cell, &map, at, layout.space.weight(&map, at, &map.frame(at)), None);
            }
        }
        for &surface in surfaces.unwrap_or_default() {
            let simplices =
                integrand.as_ref().and_then(|it| it.divide_region(&surface.region, &layout.maps(surface).1));
            let (map, _, points) =
                simplices.map_or_else(|| layout.quadrature(surface), |it| layout.quadrature_on(surface, &it));
            for point in points {
                let at = QuadraturePoint::new(map.shape, map.shape.side_to_cell(surface.side.into(), point.xi), 0.0);
                add(surface.cell as usize, &map, &at, point.weight, Some(surface));
            }
        }
        reading
    }
}
