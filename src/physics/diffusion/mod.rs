//! `capacity (du/dt + velocity · grad u) - div(diffusion grad u) + reaction u = source`, in weak form.

mod batch;
mod bounds;
mod cell;
mod crossing;
mod nitsche;
mod surface;
mod wall;

use rustc_hash::{FxHashMap, FxHashSet};
pub use wall::wall_quadrature;

use super::coefficients::Coefficients;
use super::{Properties, Reach, State, Term, Terms, WeakForm};
use crate::expr::Variable;
use crate::fault::Result;
use crate::linalg::vectorised;
use crate::mesh::{CellBatch, Point, point};
use crate::space::Layout;

/// The weak form of a scalar field on one piece. Its terms are in this order: cells, surfaces, convection across each
/// surface, walls.
pub struct DiffusionForm<'m> {
    layout: Layout<'m>,
    pub coefficients: Coefficients<'m>,
    /// Nitsche's penalty for each surface. It is per unit of diffusion if that depends on more than position.
    pub(super) penalties: Vec<f64>,
    /// The outward direction at each Dirichlet node of a part with convection.
    outward: FxHashMap<u32, Point>,
    /// The cell and the side of each wall facet.
    walls: FxHashSet<(u32, u8)>,
    /// Whether the cells have no convection, and no coefficient that depends on the solution or on inputs.
    has_plain_cells: bool,
}

/// The default law, for every scalar field that no other law claims.
pub fn claim<'m>(layout: &Layout<'m>) -> Option<Result<Box<dyn WeakForm + 'm>>> {
    Some(DiffusionForm::new(layout.clone()).map(|equation| Box::new(equation) as _))
}

impl<'m> DiffusionForm<'m> {
    pub fn new(layout: Layout<'m>) -> Result<Self> {
        let coefficients = Coefficients::new(&layout);
        let held = layout
            .shared_nodes()
            .filter(|(_, _, shared_node)| coefficients.equation.velocity.is_some() && shared_node.outward != [0.0; 3]);
        let outward = held.map(|(node, _, shared_node)| (node as u32, point::unit(shared_node.outward))).collect();
        let has_plain_cells = coefficients.equation.velocity.is_none()
            && !coefficients.equation.expressions().any(|(expr, _)| expr.uses(Variable::U) || expr.has_inputs());
        let walls = layout.walls().iter().map(|wall| (wall.cell, wall.side)).collect();
        let mut equation = Self { coefficients, outward, walls, layout, has_plain_cells, penalties: Vec::new() };
        equation.penalties = match &equation.layout.piece.surrogate {
            Some(surrogate) => crate::physics::stand_in::penalties(&equation.layout, surrogate),
            None => equation.find_penalties()?,
        };
        Ok(equation)
    }

    /// The iterate to linearise about, or `None` for zero. A linear equation is linearised about zero, so that its load
    /// has no cancellation in it, unless it is perturbed or differentiated along its inputs.
    #[inline(always)]
    pub fn iterate<'s>(&self, state: &State<'s>) -> Option<&'s [f64]> {
        let Properties { is_nonlinear, inputs_reach, .. } = self.coefficients.properties;
        (is_nonlinear || state.perturbation.is_some() || inputs_reach != Reach::Nothing).then_some(state.values)
    }
}

impl WeakForm for DiffusionForm<'_> {
    fn layout(&self) -> &Layout<'_> {
        &self.layout
    }

    fn properties(&self) -> Properties {
        self.coefficients.properties
    }

    fn term_count(&self) -> usize {
        self.layout.mesh.cell_count() + 2 * self.layout.surfaces.len() + self.layout.walls().len()
    }

    fn term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let surfaces = self.layout.surfaces.len();
        match index.checked_sub(self.layout.mesh.cell_count()) {
            None => self.cell_term(index, state, term),
            Some(surface) if surface < surfaces => self.surface_term(surface, state, term),
            Some(beyond) if beyond < 2 * surfaces => self.upwind_term(beyond - surfaces, state, term),
            Some(beyond) => {
                self.wall_term(&self.layout.walls()[beyond - 2 * surfaces], state, term);
                Ok(())
            }
        }
    }

    fn storage(&self, cell: usize, state: &State, term: &mut Term) -> Result<()> {
        self.storage_term(cell, state, term)
    }

    fn terms(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        vectorised(
            #[inline(always)]
            || self.batch_terms(batch, state, terms),
        )
    }

    fn storages(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        vectorised(
            #[inline(always)]
            || self.storage_terms(batch, state, terms),
        )
    }
}
