//! The integral of a quantity over a piece's cells or surfaces.

use super::{Fields, Quantity, Reading};
use crate::expr::{Expr, Values, Variable};
use crate::linalg::{Lanes, vectorised};
use crate::local::Functional;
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

    /// The integral of an expression of the position that is affine in the scalar field, for any values of that field.
    pub(super) fn functional(&self, expr: &Expr, surfaces: Option<&[&Surface]>) -> Functional {
        let layout = self.layout;
        let (mut functional, mut weights) = (Functional::default(), vec![0.0; layout.mesh.points.len()]);
        self.each_point(expr, surfaces, |cell, map, at, weight, _| {
            let (value, slope) =
                expr.eval_with_slope(&Values::at(map.position(at)).with(Variable::U, 0.0), &[Variable::U]);
            for (&node, share) in layout.cell_nodes(cell).iter().zip(&at.basis(layout.element).values) {
                weights[node as usize] += weight * slope * share;
            }
            functional.constant += weight * value;
            functional.measure += weight;
        });
        Functional { weights: (0..).zip(weights).filter(|it| it.1 != 0.0).collect(), ..functional }
    }

    /// The integral of a quantity over the cells, or over these surfaces.
    pub(super) fn integral(&self, quantity: Quantity, surfaces: Option<&[&Surface]>) -> Reading {
        let (quantity, mut reading) = (Quantity { is_bounded: false, ..quantity }, Reading::default());
        self.each_point(quantity.expr, surfaces, |cell, map, at, weight, on| {
            reading.integral += weight * self.evaluate(quantity, cell, map, at, on);
            reading.measure += weight;
        });
        reading
    }

    /// Visits the points of a quadrature that suits an expression, each with its cell, its weight and its surface.
    fn each_point(
        &self,
        expr: &Expr,
        surfaces: Option<&[&Surface]>,
        mut add: impl FnMut(usize, &CellMap, &QuadraturePoint, f64, Option<&Surface>),
    ) {
        let layout = self.layout;
        // Other fields may be of a higher order than the probe's own.
        let order = if expr.has_inputs() { layout.piece.order } else { layout.element };
        let integrand = self.rough_integrand(expr, order);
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
    }
}
