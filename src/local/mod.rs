//! The local system of one piece. It assembles any `WeakForm` and eliminates the interior unknowns (static
//! condensation), so that the iteration uses only the dense Schur complement, and one back substitution then gives the
//! field. It redoes only what a new time step or iterate has changed.

mod assemble;
mod condensed;
mod fixed_terms;
mod functional;
mod ghost_weights;
mod increment;
mod inherited;
mod linearise;
mod load_span;
mod merged;
mod mortar;
mod replica;
mod stepping;
mod stiffness;
mod uncondensed;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use itertools::Itertools;

use assemble::{Load, Operator};
use condensed::Condensed;
pub use functional::Functional;
use increment::Increment;
use inherited::Signature;
pub use inherited::{Factors, Reuse};
pub use linearise::Assembly;
use linearise::LastAssembly;
use load_span::LoadSpan;
pub use merged::{MergedSystem, ScaledField};
pub use mortar::Mortar;
pub use replica::SurrogateOperator;
use stepping::ForwardSubstituted;
use stiffness::Stiffness;

use crate::fault::{Fault, Result};
use crate::linalg::{Dissection, SparseMatrix, max_abs};
use crate::mesh::{FlatCells, Point};
use crate::model::Subdomain;
use crate::physics::inputs::{Inputs, Locus};
use crate::physics::{State, WeakForm};
use crate::protocol::{DirichletConstraint, TimeLevel, Unknown};
use crate::solve::Solver;
use crate::space::{Layout, NONE, Numbering, ordering};

pub struct LocalSystem<'m> {
    pub equation: Box<dyn WeakForm + 'm>,
    /// The field, by degree of freedom, ghosts included.
    pub values: Vec<f64>,
    /// The field at earlier time levels, the latest first. The third is kept only to undo a step. Empty if steady.
    pub past: [Vec<f64>; 3],
    /// A load beyond the equation's, by degree of freedom; empty if there is none.
    pub extra_load: Vec<f64>,
    /// A stand-in's mortar multipliers, as in `State::multipliers`.
    pub multipliers: Vec<[f64; 9]>,
    pub perturbation: Option<f64>,
    pub inputs: Arc<Inputs>,
    increment: Option<Increment>,
    numbering: Numbering,
    /// Whether some ghosts, constrained values or multipliers are given from outside, and so may change at any time.
    has_given_ghosts: bool,
    /// One degree of freedom of each shared unknown.
    shared: Vec<u32>,
    /// The position and the direction of each shared unknown of a vector field.
    places: Option<Vec<[Point; 2]>>,
    /// The nested dissection. Once it is known, the unknowns are numbered in its order.
    dissection: Option<Dissection>,
    last: Option<LastAssembly>,
    operator: Option<Operator>,
    has_new_matrix: bool,
    load: Load,
    load_span: LoadSpan,
    /// Whether the last assembly left the load as it was.
    is_load_steady: bool,
    substituted: Option<ForwardSubstituted>,
    /// The storage (mass) matrix, which spares a linear equation the assembly of its earlier time levels.
    storage: Option<SparseMatrix>,
    stiffness: Option<Stiffness>,
    /// The factor and the Schur complement. `None` until the present matrix has been factored.
    condensed: Option<Condensed>,
    pub reuse: Reuse,
    /// The matrix that the factors or the multigrid hierarchy are for, if they are to be reused.
    signature: Option<Signature>,
    /// Whether that is only near to the present matrix.
    pub has_stale_factors: bool,
    fixed_terms: OnceLock<Result<fixed_terms::FixedTerms>>,
    flat_cells: OnceLock<FlatCells>,
    volumes: OnceLock<Vec<f64>>,
    measure: OnceLock<f64>,
    /// The integrals that probes read at each time step. The probes are known by their addresses in the model.
    pub functionals: Mutex<BTreeMap<usize, Functional>>,
}

impl<'m> LocalSystem<'m> {
    /// The ghosts of subdomains for which `is_given` holds keep the values that the caller sets.
    pub fn new(equation: Box<dyn WeakForm + 'm>, is_given: impl Fn(usize) -> bool) -> Self {
        let layout = equation.layout();
        Self {
            values: vec![0.0; layout.dof_count()],
            past: Default::default(),
            extra_load: Vec::new(),
            multipliers: Vec::new(),
            perturbation: None,
            inputs: Arc::default(),
            increment: None,
            has_given_ghosts: layout.ghosts.iter().any(|ghost| is_given(ghost.subdomain)),
            numbering: Numbering::new(layout, is_given),
            shared: Vec::new(),
            places: None,
            dissection: None,
            last: None,
            operator: None,
            has_new_matrix: false,
            load: Load::default(),
            load_span: LoadSpan::default(),
            is_load_steady: false,
            substituted: None,
            storage: None,
            stiffness: None,
            condensed: None,
            reuse: Reuse::None,
            signature: None,
            has_stale_factors: false,
            fixed_terms: OnceLock::new(),
            flat_cells: OnceLock::new(),
            volumes: OnceLock::new(),
            measure: OnceLock::new(),
            functionals: Mutex::default(),
            equation,
        }
    }

    pub fn starting_from(self, values: Vec<f64>) -> Self {
        Self { values, ..self }
    }

    /// Frees the matrices and their factors. The next assembly makes them anew.
    pub fn free_matrices(&mut self) {
        (self.last, self.operator, self.substituted, self.storage, self.stiffness) = (None, None, None, None, None);
    }

    pub fn layout(&self) -> &Layout<'_> {
        self.equation.layout()
    }

    /// The integral of the basis function of each of the mesh's points.
    pub fn volumes(&self) -> &[f64] {
        self.volumes.get_or_init(|| self.layout().volumes())
    }

    pub fn measure(&self) -> f64 {
        *self.measure.get_or_init(|| self.volumes().iter().sum())
    }

    /// The unknowns that other pieces may share.
    pub fn candidates(&self) -> Vec<Unknown> {
        self.numbering.labelled.keys().copied().collect()
    }

    /// Sets the shared unknowns, in the order of the values and fluxes that `solver` takes and returns.
    pub fn share(&mut self, shared: &[Unknown]) {
        self.shared = shared.iter().map(|unknown| self.numbering.labelled[unknown]).collect();
        let components = self.layout().components;
        if components > 1 {
            let points: rustc_hash::FxHashMap<usize, Point> =
                self.layout().shared_nodes().map(|(node, _, shared_node)| (node, shared_node.at)).collect();
            let place = |dof: usize| {
                [points[&(dof / components)], std::array::from_fn(|axis| f64::from(axis == dof % components))]
            };
            self.places = Some(self.shared.iter().map(|&dof| place(dof as usize)).collect());
        }
    }

    /// Whether a Dirichlet constraint gives the value of a degree of freedom that the element has.
    pub fn is_constrained(&self, dof: usize) -> bool {
        self.numbering.unknowns[dof] == NONE
    }

    /// The numbers of interior and of shared unknowns.
    pub fn sizes(&self) -> [usize; 2] {
        [self.numbering.count - self.shared.len(), self.shared.len()]
    }

    pub fn shared_values(&self) -> Vec<f64> {
        self.shared.iter().map(|&dof| self.values[dof as usize]).collect()
    }

    /// Sets the shared unknowns, and gives one value to all degrees of freedom that have the same unknown.
    pub fn set_shared_values(&mut self, values: &[f64]) {
        let mut free = self.free_values();
        let unknowns = self.shared.iter().map(|&dof| self.numbering.unknowns[dof as usize] as usize);
        unknowns.zip(values).for_each(|(unknown, &value)| free[unknown] = value);
        self.set_free_values(&free);
    }

    /// Whether the piece's own conditions fix the level of its solution. The last assembly tells best, if there is one.
    pub fn is_anchored(&self) -> bool {
        let properties = self.equation.properties();
        properties.has_feedback
            || self.operator.as_ref().map_or(properties.is_anchored, |operator| operator.is_anchored)
    }

    /// The sum of the cells' loads and that of their magnitudes, as of the last assembly.
    pub fn cell_loads(&self) -> [f64; 2] {
        self.load.in_cells
    }

    /// The own nodes at which the supply of heat rises with `u`, as of the last assembly.
    pub fn gaining_nodes(&self) -> impl Iterator<Item = usize> {
        self.load.gains.iter().take(self.layout().mesh.points.len()).positions(|&gains| gains)
    }

    pub fn state(&self, time_level: TimeLevel) -> State<'_> {
        let past = (!self.past[0].is_empty()).then(|| [&self.past[0][..], &self.past[1][..]]);
        let (multipliers, perturbation) = (&self.multipliers[..], self.perturbation);
        State {
            time_level,
            values: &self.values,
            past,
            inputs: Some(&self.inputs),
            multipliers,
            perturbation,
            ..State::default()
        }
    }

    /// Each degree of freedom that has a Dirichlet constraint from a boundary, with its value.
    fn dirichlet_values(&self, state: &State) -> Result<Vec<(usize, f64)>> {
        let (layout, mut values) = (self.equation.layout(), Vec::new());
        for (node, _, shared_node) in layout.shared_nodes() {
            for constraints in shared_node.constraints.chunk_by(|a, b| a.component == b.component) {
                // `give` sets the values that only an outside solver constrains.
                let is_given = constraints[0].boundary.is_none() && (layout.field.is_scalar() || self.has_given_ghosts);
                let constraints = &constraints[usize::from(is_given)..];
                let Some(first) = constraints.first() else { continue };
                let each = constraints.iter().map(|&constraint| {
                    self.equation.dirichlet_value(constraint, shared_node.at, Locus::Node(node), state)
                });
                let mean = each.sum::<Result<f64>>()? / constraints.len() as f64;
                values.push((node * layout.components + usize::from(first.component), mean));
            }
        }
        Ok(values)
    }

    pub fn apply_dirichlet(&mut self, time_level: TimeLevel) -> Result<()> {
        let values = self.dirichlet_values(&self.state(time_level))?;
        values.into_iter().for_each(|(dof, value)| self.values[dof] = value);
        Ok(())
    }

    /// Sets the unknowns that no boundary constrains, but an outside solver or the axis: to these values, or else to zero.
    pub fn give(&mut self, values: &rustc_hash::FxHashMap<Unknown, f64>) {
        let layout = self.equation.layout();
        self.has_given_ghosts |= layout.surrogate().is_some();
        for (node, _, shared_node) in layout.shared_nodes() {
            for constraints in shared_node.constraints.chunk_by(|a, b| a.component == b.component) {
                self.has_given_ghosts |= constraints[0].boundary.is_none();
                let [DirichletConstraint { boundary: None, component }] = *constraints else { continue };
                let value = values.get(&Unknown { label: shared_node.label, component }).copied().unwrap_or(0.0);
                self.values[node * layout.components + usize::from(component)] = value;
            }
        }
    }

    /// The residual of the last assembly at the present values, for the interior unknowns and then the shared ones.
    pub fn residual(&mut self) -> Vec<f64> {
        self.order();
        let (mut residual, x) = (self.whole_load(), self.free_values());
        let matrix = &self.operator.as_ref().expect("a nonlinear model keeps its matrices").matrix;
        matrix.multiply_add(-1.0, &x, &mut residual);
        residual
    }

    fn order(&mut self) {
        if self.dissection.is_some() {
            return;
        }
        let shared: Vec<u32> = self.shared.iter().map(|&dof| self.numbering.unknowns[dof as usize]).collect();
        let (positions, dissection) = ordering::order(&[(self.equation.layout(), &self.numbering)], &shared);
        let operator = self.operator.as_mut().expect("assembly comes first");
        operator.matrix = operator.matrix.permuted(&positions);
        for vector in [&mut self.load.values, &mut operator.leak, &mut operator.slack, &mut operator.shift] {
            let natural = vector.clone();
            positions.iter().zip(natural).for_each(|(&position, value)| vector[position as usize] = value);
        }
        self.numbering
            .unknowns
            .iter_mut()
            .filter(|unknown| **unknown != NONE)
            .for_each(|unknown| *unknown = positions[*unknown as usize]);
        self.numbering.labelled = Default::default();
        // What multigrid has built belongs to the old numbers.
        (self.dissection, self.has_new_matrix, self.load_span) = (Some(dissection), true, LoadSpan::default());
        self.stiffness = None;
        self.renew_signature();
    }

    /// Shortens the step that has led from `start` to the present values where it overshoots. Tells whether it does.
    pub fn limit_step(&mut self, start: &[f64]) -> bool {
        let (unlimited, unknowns) = (self.values.clone(), &self.numbering.unknowns);
        self.equation.limit_step(start, &mut self.values, &|dof| unknowns[dof] != NONE);
        self.values != unlimited
    }

    pub fn is_factored(&self) -> bool {
        self.condensed.is_some()
    }

    /// Readies `solver` for the last assembly: factors the matrix if it is new, and forward-substitutes the load.
    /// With `wants_size`, it may spend a back substitution on the size of the solution.
    pub fn condense(&mut self, keeps_matrix: bool, wants_size: bool) -> Result<()> {
        self.order();
        let is_new = self.condensed.is_none();
        let (presubstituted, layout) = (self.presubstituted_load().filter(|_| !is_new), self.equation.layout());
        if is_new {
            let (operator, dissection) = (
                self.operator.as_ref().expect("assembly comes first"),
                self.dissection.as_ref().expect("just ordered"),
            );
            let condensed = Condensed::new(operator, dissection, self.places.as_deref());
            self.condensed = Some(condensed.map_err(|_| singular(layout.subdomain))?);
        }
        if !keeps_matrix && !self.equation.properties().matrix_varies {
            self.operator = None;
        }
        let own = &self.values[..layout.mesh.points.len() * layout.components];
        // The last step or iterate tells the size of the solution as well as an extra solve would.
        let has_solved = !is_new && self.numbering.free().any(|(dof, _)| self.values[dof] != 0.0);
        let known = if has_solved { max_abs(own) } else { self.largest_dirichlet_value() };
        let load =
            presubstituted.unwrap_or_else(|| self.condensed.as_ref().expect("just made").forward(self.whole_load()));
        self.condensed.as_mut().expect("just made").set_load(load, known, wants_size && !has_solved);
        Ok(())
    }

    pub fn solver(&self) -> &dyn Solver {
        self.condensed.as_ref().expect("condensing comes first")
    }

    /// Sets the field that goes with these shared values, by back substitution.
    pub fn expand(&mut self, shared: &[f64]) {
        let solved = self.condensed.as_ref().expect("condensing comes first").expand(shared);
        self.numbering.free().for_each(|(dof, unknown)| self.values[dof] = solved[unknown]);
    }

    /// The values that `expand` would set.
    pub fn expanded(&self, shared: &[f64]) -> Vec<f64> {
        self.with_free_values(&self.condensed.as_ref().expect("condensing comes first").expand(shared))
    }

    pub fn check_finite(&self, time_level: TimeLevel) -> Result<()> {
        let layout = self.layout();
        let own = &self.values[..layout.mesh.points.len() * layout.components];
        if max_abs(own).is_finite() {
            return Ok(());
        }
        let dof = own.iter().position(|value| !value.is_finite()).expect("the largest is one");
        let point = layout.evaluator(time_level).at(layout.mesh.points[dof / layout.components], 0.0);
        Err(Fault::run(format!(
            "the solution is not finite {}; look for data near 1e±300, or a solution that grows without bound",
            point.describe()
        )))
    }

    /// Frees the matrices and, unless it is to be reused, the factor. The values stay.
    pub fn retire(&mut self) {
        self.free_matrices();
        self.condensed.take_if(|_| self.reuse == Reuse::None);
    }
}

pub fn singular(subdomain: &Subdomain) -> Fault {
    Fault::run(format!(
        "{}: the equations of subdomain \"{}\" are singular to working precision; look for coefficients or cells that \
         differ by 1e15 or more, or a level that is fixed only very weakly",
        subdomain.place, subdomain.name
    ))
}
