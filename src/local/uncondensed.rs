//! A piece with none of its unknowns eliminated, for a relaxer that works on all of them.

use super::LocalSystem;
use crate::mesh::{FlatCells, Order, Point, point, quadrature};
use crate::physics::conductivity::{Conductivity, make_isotropic};
use crate::physics::inputs::Locus;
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
            flat_cells: self.flat_cells.get_or_init(|| self.find_flat_cells()),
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

    fn find_flat_cells(&self) -> FlatCells {
        let (layout, time_level) = (self.layout(), self.last.as_ref().expect("assembly comes first").time_level);
        let conductivity = layout.equation.map(|equation| Conductivity::new(&equation.diffusion, layout.space.dim));
        let (tensor, state) = (conductivity.filter(|it| it.as_scalar().is_none()), self.state(time_level));
        let mapped = |cell: usize, corners: &mut [Point]| {
            let Some(tensor) = &tensor else { return };
            let k = tensor.constant.unwrap_or_else(|| {
                let centre = &quadrature::rule(layout.mesh.shapes[cell], 0)[0];
                let evaluator = layout.evaluator_at(&state, Locus::Cell(cell, Some(centre)));
                let u = self.values[layout.cell_nodes(cell)[0] as usize];
                tensor.unchecked(&evaluator.at(point::mean(corners.iter().copied()), u))[0]
            });
            make_isotropic(&k, corners);
        };
        // Aggregation alone follows the stretched cells of a scalar of first order, and no figure has slivers.
        let with_stretched = layout.element > Order::First || layout.components > 1;
        match with_stretched || layout.subdomain.geometry.value.figure().is_none() {
            true => FlatCells::of(&layout.mesh, layout.element, with_stretched, mapped),
            false => FlatCells::default(),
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
