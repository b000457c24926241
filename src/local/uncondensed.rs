//! A piece with none of its unknowns eliminated, for a relaxer that works on all of them.

use super::LocalSystem;
use crate::solve::Assembled;
use crate::space::NONE;

impl LocalSystem<'_> {
    /// Whether the matrix has changed since the last call.
    pub fn take_matrix_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_new_matrix)
    }

    pub fn assembled(&self) -> Assembled<'_> {
        let (layout, operator, unknowns) =
            (self.layout(), self.operator.as_ref().expect("assembly comes first"), &self.numbering.unknowns);
        Assembled {
            matrix: &operator.matrix,
            leak: &operator.leak,
            mesh: &layout.mesh,
            element: layout.element,
            ghosts: layout.ghosts.iter().map(|ghost| ghost.shared_node.at).collect(),
            terminal_nodes: layout
                .shared_nodes()
                .filter(|(_, _, shared_node)| shared_node.terminal().is_some())
                .map(|it| it.0)
                .collect(),
            unknowns,
            shared: self.shared.iter().map(|&dof| unknowns[dof as usize]).collect(),
        }
    }

    /// The present values, by unknown.
    pub fn free_values(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.numbering.count];
        self.numbering.free().for_each(|(dof, unknown)| values[unknown] = self.values[dof]);
        values
    }

    /// The values of all degrees of freedom, if the unknowns had the values `free`.
    pub fn with_free_values(&self, free: &[f64]) -> Vec<f64> {
        let mut values = self.values.clone();
        self.numbering.free().for_each(|(dof, unknown)| values[dof] = free[unknown]);
        values
    }

    pub fn set_free_values(&mut self, values: &[f64]) {
        self.numbering.free().for_each(|(dof, unknown)| self.values[dof] = values[unknown]);
    }

    /// The diagonal of the matrix, with the unknowns in their final order.
    pub fn diagonal(&mut self) -> Vec<f64> {
        self.order();
        self.operator.as_ref().expect("assembly comes first").matrix.diagonal()
    }

    /// The largest magnitude of a constrained value at the piece's own nodes.
    pub fn largest_dirichlet_value(&self) -> f64 {
        let own = &self.values[..self.layout().mesh.points.len() * self.layout().components];
        let held = own.iter().zip(&self.numbering.unknowns).filter(|(_, unknown)| **unknown == NONE);
        held.map(|(value, _)| value.abs()).fold(0.0, f64::max)
    }
}
