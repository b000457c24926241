//! The traces of the basis functions on a surface.

use super::MAX_TERM_NODES;
use crate::mesh::contact::FacetPoint;
use crate::mesh::{CellMap, MAX_NODES, Order, Point};
use crate::protocol::{Coupling, Surface};

/// The basis functions at one point of a surface.
pub struct Trace {
    /// How many basis functions belong to the cell. Those of the facet across from it follow.
    pub own: usize,
    /// The jump of each basis function: its value on the own side, or minus its value on the other.
    pub jumps: [f64; MAX_TERM_NODES],
    pub gradients: [Point; MAX_NODES],
}

impl Trace {
    pub fn new(cell: &CellMap, element: Order, surface: &Surface, at: &FacetPoint) -> Self {
        let mut trace = Self::blank();
        trace.move_to(cell, element, surface, at);
        trace
    }

    #[inline]
    pub fn blank() -> Self {
        Self { own: 0, jumps: [0.0; MAX_TERM_NODES], gradients: [[0.0; 3]; MAX_NODES] }
    }

    /// Evaluates the traces at another point of the same surface.
    #[inline(always)]
    pub fn move_to(&mut self, cell: &CellMap, element: Order, surface: &Surface, at: &FacetPoint) {
        let xi = cell.shape.side_to_cell(surface.side.into(), at.xi);
        let (frame, own) = (cell.frame_at(xi), cell.shape.node_count(element));
        self.own = own;
        cell.shape.each_basis_function(element, xi, |i, value, gradient| {
            (self.jumps[i], self.gradients[i]) = (value, frame.gradient(gradient));
        });
        if let Some(coupling @ Coupling { map, element, .. }) = surface.coupling() {
            map.shape.each_basis_function(*element, coupling.locate(at.at), |i, value, _| self.jumps[own + i] = -value);
        }
    }
}
