//! The solved field on one piece.

use super::assemble::Bulk;
use super::coefficients::times;
use super::problem::Problem;
use crate::expr::{Expr, Values, Variable};
use crate::mesh::quadrature::{self, Station};
use crate::mesh::{CellMap, Point, point};
use crate::protocol::Piece;

pub struct Solution<'m> {
    pub(super) problem: Problem<'m>,
    /// At every node, the ghosts included.
    pub(super) values: Vec<f64>,
    pub(super) bulk: Bulk,
}

/// An expression of the field, with what it needs computed.
#[derive(Clone, Copy)]
pub struct Quantity<'e> {
    expr: &'e Expr,
    needs_position: bool,
    needs_flux: bool,
}

impl<'e> Quantity<'e> {
    pub fn new(expr: &'e Expr) -> Self {
        let uses = |variables: [Variable; 3]| variables.into_iter().any(|variable| expr.uses(variable));
        let needs_position = uses([Variable::X, Variable::Y, Variable::Z]);
        Self { expr, needs_position, needs_flux: uses([Variable::FluxX, Variable::FluxY, Variable::FluxZ]) }
    }
}

impl<'m> Solution<'m> {
    pub(super) fn new(problem: Problem<'m>, values: Vec<f64>, bulk: Bulk) -> Self {
        let mut solution = Self { problem, values, bulk };
        if solution.piece().element != solution.piece().mesh.order {
            solution.fill_middle_nodes();
        }
        solution
    }

    /// First-order elements on curved cells have no unknowns there.
    fn fill_middle_nodes(&mut self) {
        let mesh = &self.problem.piece.mesh;
        for (cell, shape) in mesh.shapes.iter().enumerate() {
            let (corners, middles) = mesh.cell(cell).split_at(shape.corner_count());
            for (&middle, of) in middles.iter().zip(shape.middle_nodes()) {
                let sum: f64 = of.iter().map(|&corner| self.values[corners[corner] as usize]).sum();
                self.values[middle as usize] = sum / of.len() as f64;
            }
        }
    }

    pub fn piece(&self) -> &Piece {
        &self.problem.piece
    }

    /// At the points of the mesh.
    pub fn values(&self) -> &[f64] {
        &self.values[..self.piece().mesh.points.len()]
    }

    #[inline(always)]
    pub(super) fn value(&self, cell: usize, at: &Station) -> f64 {
        let weights = &at.basis(self.piece().element).values;
        self.problem
            .cell_nodes(cell)
            .iter()
            .zip(weights)
            .map(|(&node, weight)| weight * self.values[node as usize])
            .sum()
    }

    #[inline(always)]
    fn flux(&self, cell: usize, map: &CellMap, at: &Station) -> Point {
        let nodes = self.problem.cell_nodes(cell);
        let level = self.values[nodes[0] as usize];
        let slopes = nodes.iter().zip(&at.basis(self.piece().element).gradients);
        let downhill = slopes.map(|(&node, &slope)| point::scale(slope, level - self.values[node as usize]));
        let k = self.problem.conductivity.beside(|| (map.position(at), map.middle()));
        times(&k, map.frame(at).gradient(downhill.fold([0.0; 3], point::add)))
    }

    #[inline(always)]
    pub(super) fn evaluate(&self, quantity: Quantity, cell: usize, map: &CellMap, at: &Station) -> f64 {
        let position = if quantity.needs_position { map.position(at) } else { [0.0; 3] };
        let mut values = Values::at(position).with(Variable::U, self.value(cell, at));
        if quantity.needs_flux {
            let [x, y, z] = self.flux(cell, map, at);
            values = values.with(Variable::FluxX, x).with(Variable::FluxY, y).with(Variable::FluxZ, z);
        }
        quantity.expr.eval(&values)
    }

    /// For each point, the sums over its cells of the flux there times the cell's measure, and of those measures.
    pub fn weighted_fluxes(&self) -> Vec<(Point, f64)> {
        let mesh = &self.piece().mesh;
        let mut sums = vec![([0.0; 3], 0.0); mesh.points.len()];
        for cell in 0..mesh.cell_count() {
            let map = mesh.cell_map(cell);
            let weight = map.measure();
            for (&node, at) in mesh.cell(cell).iter().zip(quadrature::nodes(map.shape)) {
                let flux = self.flux(cell, &map, at);
                // The map of a cell with a straight angle has no inverse at that corner.
                if flux.iter().all(|component| component.is_finite()) {
                    let (sum, total) = &mut sums[node as usize];
                    (*sum, *total) = (point::add(*sum, point::scale(flux, weight)), *total + weight);
                }
            }
        }
        sums
    }
}
