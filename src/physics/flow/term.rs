//! The residual of a cell or a surface of the flow, with its derivatives.

use faer::Mat;

use super::FlowForm;
use crate::model::Field;

#[derive(Default)]
pub struct FlowTerm {
    /// The degrees of freedom: for each component of the velocity its nodes, and then the pressure's.
    pub dofs: Vec<usize>,
    pub residual: Vec<f64>,
    pub wants_jacobian: bool,
    /// The Jacobian, row after row.
    pub jacobian: Vec<f64>,
    /// For each scalar field that a cell reads, the derivatives by its values at the cell's nodes, row after row.
    pub slopes: Vec<(Field, Vec<f64>)>,
    /// Room for the two factors of a cell's block of velocities, and for their product.
    pub(super) factors: Option<[Mat<f64>; 3]>,
}

impl FlowTerm {
    pub fn new(wants_jacobian: bool) -> Self {
        Self { wants_jacobian, ..Self::default() }
    }

    /// Empties the term, for a cell and these ghosts.
    pub(super) fn reset(&mut self, form: &FlowForm, cell: usize, ghosts: &[u32]) {
        self.dofs.clear();
        for axis in 0..form.layout.space.dim {
            self.dofs.extend(form.layout.cell_nodes(cell).iter().chain(ghosts).map(|&node| form.dof(node, axis)));
        }
        self.dofs.extend(form.pressure_dofs(cell));
        let count = self.dofs.len();
        for (list, length) in
            [(&mut self.residual, count), (&mut self.jacobian, if self.wants_jacobian { count * count } else { 0 })]
        {
            list.clear();
            list.resize(length, 0.0);
        }
        self.slopes.clear();
    }

    #[inline(always)]
    pub(super) fn add(&mut self, row: usize, column: usize, entry: f64) {
        self.jacobian[row * self.dofs.len() + column] += entry;
    }
}
