//! The weak form that a discretisation gives a piece's local system: a sum of small linearised terms.

use super::inputs::{Inputs, Locus, Tangent};
use super::{Term, Terms};
use crate::fault::Result;
use crate::linalg::Symmetry;
use crate::mesh::{CellBatch, Point};
use crate::protocol::{DirichletConstraint, Pin, SurrogateParameters, TimeLevel};
use crate::space::Layout;

/// What terms depend on, apart from the model. Lists have an entry for each component of each node, ghosts included.
#[derive(Clone, Copy, Default)]
pub struct State<'s> {
    pub time_level: TimeLevel,
    /// The field about which a nonlinear equation is linearised.
    pub values: &'s [f64],
    /// The field at the last two time levels. With `None`, it counts as zero there.
    pub past: Option<[&'s [f64]; 2]>,
    pub jacobian: Jacobian,
    pub inputs: Option<&'s Inputs>,
    pub tangent: Option<Tangent<'s>>,
    /// In a stability test, a rise of `u`. Sources and influxes add what that rise would make them add.
    pub perturbation: Option<f64>,
    pub drive: ElasticLoads<'s>,
    /// A stand-in's multipliers: for each surface and each component, the entering flux at the facet's nodes. Empty if
    /// they are all zero.
    pub multipliers: &'s [[f64; 9]],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Jacobian {
    #[default]
    Newton,
    /// Omits the derivative of the diffusion.
    Picard,
}

/// What the rest of the model does to an elastic piece.
#[derive(Clone, Copy, Default)]
pub struct ElasticLoads<'s> {
    /// The temperature at the nodes; empty if the piece has none.
    pub temperature: &'s [f64],
    /// A body force per unit volume, as the amounts of the rigid motions about the piece's first point.
    pub force: [f64; 6],
    /// By surface, which quadrature points of a contact are closed. Empty if all are.
    pub closed: &'s [Vec<bool>],
}

/// What an equation's matrix and load change with.
#[derive(Clone, Copy, Debug)]
pub struct Properties {
    pub symmetry: Symmetry,
    pub is_nonlinear: bool,
    /// Whether the matrix changes from one time step to the next of the same length, or with the inputs.
    pub matrix_varies: bool,
    pub load_varies: bool,
    /// Whether a source or a flux depends on the solution, and so may fix its level even where its slope is zero.
    pub has_feedback: bool,
    /// Whether the residuals of the cells add up to more than their loads, as with storage or a reaction.
    pub absorbs: bool,
    /// Whether a condition, a reaction or a capacity fixes the level of the solution, as far as the model's text tells.
    pub is_anchored: bool,
    /// The terms that read other fields or probes.
    pub inputs_reach: Reach,
}

/// The terms that a residual is summed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Nothing,
    Surfaces,
    /// The surfaces, and the cells without their stiffness.
    Sources,
    Whole,
}

impl Properties {
    /// The properties of a symmetric, linear law with constant data that fixes its own level.
    pub const CONSTANT: Self = Self {
        symmetry: Symmetry::Definite,
        is_nonlinear: false,
        matrix_varies: false,
        load_varies: false,
        has_feedback: false,
        absorbs: true,
        is_anchored: true,
        inputs_reach: Reach::Nothing,
    };
}

/// Makes the weak form of a field on a piece, or `None` if the field obeys another law there.
pub type Law = for<'m> fn(&Layout<'m>) -> Option<Result<Box<dyn WeakForm + 'm>>>;

pub trait WeakForm: Send + Sync {
    fn layout(&self) -> &Layout<'_>;

    fn properties(&self) -> Properties;

    /// The number of terms. The cells' terms come first and the surfaces' next, both in their order.
    /// A second round over the surfaces may follow, and then terms that read no other field.
    fn term_count(&self) -> usize {
        self.layout().mesh.cell_count()
    }

    /// Fills in one term: `matrix u - load` is its residual at `state.values`, and the matrix is its Jacobian.
    fn term(&self, index: usize, state: &State, term: &mut Term) -> Result<()>;

    /// Whether a term beyond the cells is the same in every state, so that it need be integrated only once.
    fn is_fixed(&self, _index: usize) -> bool {
        false
    }

    /// The matrix of a cell that multiplies `du/dt`. Asked only of linear equations.
    fn storage(&self, _cell: usize, _state: &State, term: &mut Term) -> Result<()> {
        term.reset(&[], &[]);
        Ok(())
    }

    /// Whether a cell may have a load of its own in this state.
    fn has_cell_loads(&self, _state: &State) -> bool {
        true
    }

    /// The present values of the functions of time alone that the matrix depends on.
    fn matrix_data(&self, _time_level: TimeLevel) -> Vec<f64> {
        Vec::new()
    }

    /// Numbers of which the load is an affine function, if it varies only through such numbers.
    fn load_factors(&self, _time_level: TimeLevel) -> Option<Vec<f64>> {
        None
    }

    /// A quicker way to the `term` of each cell of a batch. With `None`, the cells must be taken one at a time.
    fn terms(&self, _batch: &CellBatch, _state: &State, _terms: &mut Terms) -> Option<()> {
        None
    }

    /// A quicker way to the `storage` of each cell of a batch. With `None`, the cells must be taken one at a time.
    fn storages(&self, _batch: &CellBatch, _state: &State, _terms: &mut Terms) -> Option<()> {
        None
    }

    /// For a field that a fluid carries, the derivatives of a cell's residual by the velocity. Each row has the nodes of
    /// one component after the other.
    fn slopes_by_velocity(&self, _cell: usize, _state: &State, _slopes: &mut Vec<f64>) -> Result<()> {
        unreachable!("only a field that diffuses is carried")
    }

    /// Shortens a step of Newton's method, at the nodes that are free, where it is sure to overshoot.
    fn limit_step(&self, _start: &[f64], _end: &mut [f64], _is_free: &dyn Fn(usize) -> bool) {}

    /// Gives a stand-in, or the form of its surfaces, new surrogate parameters.
    fn refit(&mut self, _surrogate: SurrogateParameters) {}

    /// Replaces the pins that stop a solid's free motions.
    fn pin(&mut self, _pins: Vec<Pin>) {}

    /// The value that a Dirichlet condition gives at a point.
    fn dirichlet_value(&self, constraint: DirichletConstraint, at: Point, locus: Locus, state: &State) -> Result<f64> {
        crate::physics::coefficients::dirichlet_value(self.layout(), constraint, at, locus, state)
    }
}
