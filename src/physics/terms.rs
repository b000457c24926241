//! The terms of a batch of cells, one in each lane.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use itertools::iproduct;

use super::{State, Term};
use crate::expr::Antiderivative;
use crate::linalg::Lanes;
use crate::mesh::{CellBatch, MAX_NODES, Order, Points, Shape, lattice, quadrature};

/// A `Term` in each lane. `matrix`, `load` and `leak` mean what they do there.
pub struct Terms {
    /// The lower triangle of the matrix's symmetric part, row after row.
    pub matrix: Vec<Lanes>,
    /// The rest of the matrix, row after row. Empty if there is none.
    pub unsymmetric: Vec<Lanes>,
    pub load: Vec<Lanes>,
    pub leak: Vec<Lanes>,
    pub wants_matrix: bool,
    /// Whether only the `residual` at the state's values counts. There is then no matrix.
    pub is_residual: bool,
    /// Whether that residual includes the diffusion.
    pub wants_fluxes: bool,
    /// Scratch space for the gradients of the basis functions.
    pub gradients: Vec<Points>,
    /// The nodal values that `gather` last read.
    pub field: Vec<Lanes>,
    /// Scratch space for nodal values less that of the first node.
    pub rises: Vec<Lanes>,
    /// Scratch space for the nodal values at the last two time levels.
    pub past: [Vec<Lanes>; 2],
    /// The tables of the enthalpy and of Kirchhoff's potential for the state that is assembled, once they are looked for.
    pub integrals: Option<[Option<Arc<Antiderivative>>; 2]>,
    components: usize,
    corners: Vec<Lanes>,
}

/// The index of entry `(i, j)` in a packed lower triangle.
#[inline(always)]
pub fn packed(i: usize, j: usize) -> usize {
    i.max(j) * (i.max(j) + 1) / 2 + i.min(j)
}

impl Terms {
    pub fn new(components: usize) -> Self {
        let (matrix, unsymmetric, load, leak, field, past, corners) = Default::default();
        let gradients = vec![Points::default(); MAX_NODES];
        Self {
            matrix,
            unsymmetric,
            load,
            leak,
            wants_matrix: true,
            is_residual: false,
            wants_fluxes: false,
            rises: Vec::new(),
            gradients,
            field,
            past,
            integrals: None,
            components,
            corners,
        }
    }

    #[inline(always)]
    pub fn reset(&mut self, nodes: usize) {
        let size = nodes * self.components;
        self.unsymmetric.clear();
        let entries = if self.wants_matrix { packed(size, 0) } else { 0 };
        for (list, length) in [(&mut self.matrix, entries), (&mut self.load, size), (&mut self.leak, size)] {
            if list.len() != length {
                list.resize(length, Lanes::ZERO);
            }
            list.iter_mut().for_each(|entry| *entry = Lanes::ZERO);
        }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.load.len()
    }

    #[inline(always)]
    pub fn entry(&self, i: usize, j: usize) -> Lanes {
        let symmetric = self.matrix[packed(i, j)];
        self.unsymmetric.get(i * self.size() + j).map_or(symmetric, |&rest| symmetric + rest)
    }

    #[inline(always)]
    pub fn gather(&mut self, batch: &CellBatch, field: impl Fn(usize) -> f64) {
        self.field.clear();
        for node in 0..self.size() / self.components {
            self.field.push(batch.read(node, &field));
        }
    }

    /// Reads the last two time levels into `past`, and tells whether the state has them.
    #[inline(always)]
    pub fn gather_past(&mut self, batch: &CellBatch, state: &State) -> bool {
        let past = state.past.filter(|_| state.time_level.weights[0] != 0.0);
        for (nodal, level) in self.past.iter_mut().zip(past.into_iter().flatten()) {
            nodal.clear();
            for node in 0..self.load.len() {
                nodal.push(batch.read(node, |node| level[node]));
            }
        }
        past.is_some()
    }

    /// `Term::residual` of a scalar field, at the values that were gathered.
    #[inline(always)]
    pub fn residual(&self, i: usize) -> Lanes {
        let mut sum = self.leak[i] * self.field[i] - self.load[i];
        for j in (0..self.size()).filter(|_| self.wants_matrix) {
            sum += self.entry(i, j) * (self.field[j] - self.field[i]);
        }
        sum
    }

    /// Adds `(absorption u - supply) v` at one quadrature point, whose weight both include.
    #[inline(always)]
    pub fn add_exchange(&mut self, values: &[f64], absorption: Option<Lanes>, supply: Lanes) {
        for (load, &value) in self.load.iter_mut().zip(values) {
            *load += supply * value;
        }
        let Some(absorption) = absorption else { return };
        for (i, (leak, &value)) in self.leak.iter_mut().zip(values).enumerate() {
            let tested = absorption * value;
            *leak += tested;
            for (entry, &other) in self.matrix.iter_mut().skip(packed(i, 0)).zip(&values[..=i]) {
                *entry += tested * other;
            }
        }
    }

    /// Turns the first-order stiffness of straight simplices of uniform material, which is all that the matrix holds,
    /// into their stiffness at a higher `order`.
    #[inline(always)]
    pub fn elevate(&mut self, shape: Shape, order: Order) {
        static RECIPES: [[OnceLock<Vec<Share>>; 4]; 3] = [const { [const { OnceLock::new() }; 4] }; 3];
        let (dim, components) = (shape.dim(), self.components);
        let recipe = &RECIPES[order as usize - 2][2 * (dim - 2) + usize::from(components > 1)];
        let recipe = recipe.get_or_init(|| find_recipe(shape, order, components));
        let first_order = &mut self.matrix[..packed((dim + 1) * components, 0)];
        self.corners.clear();
        self.corners.extend_from_slice(first_order);
        first_order.fill(Lanes::ZERO);
        for &([to, from], factor) in recipe {
            self.matrix[to] += self.corners[from] * factor;
        }
    }

    pub fn clear_lane(&mut self, lane: usize) {
        for list in [&mut self.matrix, &mut self.unsymmetric, &mut self.load, &mut self.leak] {
            list.iter_mut().for_each(|entry| entry.0[lane] = 0.0);
        }
    }

    /// Copies the term of the cell in `lane` into `term`.
    pub fn extract(&self, batch: &CellBatch, lane: usize, term: &mut Term) {
        let size = self.size();
        let nodes: arrayvec::ArrayVec<u32, MAX_NODES> =
            batch.nodes[..size / self.components].iter().map(|nodes| nodes[lane]).collect();
        term.reset(&nodes, &[]);
        term.add(size, |i, j| self.matrix[packed(i, j)].0[lane]);
        term.matrix.iter_mut().zip(&self.unsymmetric).for_each(|(entry, rest)| *entry += rest.0[lane]);
        for i in 0..size {
            (term.load[i], term.leak[i]) = (self.load[i].0[lane], self.leak[i].0[lane]);
        }
    }
}

/// The packed indices of a higher-order entry and of a first-order entry, and the weight of the latter in the former.
type Share = ([usize; 2], f64);

/// The weights that turn a simplex's first-order stiffness into that of a higher order. The gradient of a basis function
/// is the sum of its derivatives by the barycentric coordinates, each times the gradient of that coordinate.
fn find_recipe(shape: Shape, order: Order, components: usize) -> Vec<Share> {
    let (corners, nodes) = (shape.corner_count(), shape.node_count(order));
    // For each pair of nodes and each pair of coordinates, the mean product of those derivatives.
    let mut means = vec![[[0.0; 4]; 4]; nodes * nodes];
    for at in quadrature::rule(shape, 2 * (order as usize - 1)) {
        let mut slopes = Vec::new();
        lattice::each_function(shape, order, at.xi, |_, _, of_node| slopes.push(of_node));
        for (mean, (one, other)) in means.iter_mut().zip(iproduct!(&slopes, &slopes)) {
            iproduct!(0..4, 0..4).for_each(|(a, b)| mean[a][b] += at.weight / shape.measure() * one[a] * other[b]);
        }
    }
    let (size, mut shares) = (nodes * components, BTreeMap::<[usize; 2], f64>::new());
    for (row, column) in iproduct!(0..size, 0..size).filter(|(row, column)| column <= row) {
        let mean = &means[row / components * nodes + column / components];
        // The gradients add up to zero. Leaving out the diagonal blocks makes entries that vanish do so exactly.
        for (a, b) in iproduct!(0..corners, 0..corners).filter(|(a, b)| a != b) {
            let from = packed(a * components + row % components, b * components + column % components);
            *shares.entry([packed(row, column), from]).or_default() += mean[a][b] - mean[a][a];
        }
    }
    shares.into_iter().filter(|share| share.1.abs() > 1e-12).collect()
}
