//! The symmetric terms of a batch of cells, one in each lane.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use itertools::iproduct;

use super::Term;
use crate::linalg::Lanes;
use crate::mesh::{CellBatch, MAX_NODES, Order, Points, Shape};

/// A `Term` in each lane. `matrix`, `load` and `leak` mean what they do there.
pub struct Terms {
    /// The matrix's lower triangle, row after row.
    pub matrix: Vec<Lanes>,
    pub load: Vec<Lanes>,
    pub leak: Vec<Lanes>,
    pub wants_matrix: bool,
    /// Scratch space for the gradients of the basis functions.
    pub gradients: Vec<Points>,
    /// The nodal values that `gather` last read.
    pub field: Vec<Lanes>,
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
        let (matrix, load, leak, field, corners) = Default::default();
        let gradients = vec![Points::default(); MAX_NODES];
        Self { matrix, load, leak, wants_matrix: true, gradients, field, components, corners }
    }

    #[inline(always)]
    pub fn reset(&mut self, nodes: usize) {
        let size = nodes * self.components;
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
    pub fn gather(&mut self, batch: &CellBatch, field: impl Fn(usize) -> f64) {
        self.field.clear();
        for node in 0..self.size() / self.components {
            self.field.push(batch.read(node, &field));
        }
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
    /// into their second-order stiffness.
    #[inline(always)]
    pub fn elevate(&mut self, shape: Shape) {
        static RECIPES: [[OnceLock<Vec<Share>>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];
        let (dim, components) = (shape.dim(), self.components);
        let recipe = RECIPES[dim - 2][usize::from(components > 1)].get_or_init(|| recipe(shape, components));
        let first_order = &mut self.matrix[..packed((dim + 1) * components, 0)];
        self.corners.clear();
        self.corners.extend_from_slice(first_order);
        first_order.fill(Lanes::ZERO);
        for &([to, from], factor) in recipe {
            self.matrix[to] += self.corners[from] * factor;
        }
    }

    pub fn clear_lane(&mut self, lane: usize) {
        for list in [&mut self.matrix, &mut self.load, &mut self.leak] {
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
        for i in 0..size {
            (term.load[i], term.leak[i]) = (self.load[i].0[lane], self.leak[i].0[lane]);
        }
    }
}

/// The packed indices of a second-order entry and of a first-order entry, and the weight of the latter in the former.
type Share = ([usize; 2], f64);

/// The weights that turn a simplex's first-order stiffness into its second-order one. With the barycentric coordinates
/// `b`, the gradient of a corner's basis function is `(4 b_i - 1) grad b_i`, and that of an edge's
/// `4 b_j grad b_i + 4 b_i grad b_j`. The mean of `b_i b_j` is `(1 + [i = j]) / ((d + 1) (d + 2))`.
fn recipe(shape: Shape, components: usize) -> Vec<Share> {
    let (corners, dim) = (shape.corner_count(), shape.dim() as i32);
    // Each part of a gradient: the corner of `grad b`, that of the factor, and what the factor takes off.
    let parts = |node: usize| match node.checked_sub(corners).map(|edge| shape.middle_nodes()[edge]) {
        None => vec![(node, node, 1)],
        Some(ends) => vec![(ends[0], ends[1], 0), (ends[1], ends[0], 0)],
    };
    let (whole, mut shares) = ((dim + 1) * (dim + 2), BTreeMap::<[usize; 2], i32>::new());
    let size = shape.node_count(Order::Second) * components;
    for (row, column) in iproduct!(0..size, 0..size).filter(|(row, column)| column <= row) {
        for ((a, c, e), (b, d, f)) in iproduct!(parts(row / components), parts(column / components)) {
            let mean = 16 * (1 + i32::from(c == d)) - 4 * (e + f) * (dim + 2) + e * f * whole;
            // The gradients add up to zero. Leaving out the diagonal blocks makes entries that vanish do so exactly.
            for other in (0..corners).filter(|&other| other != a && (a == b || other == b)) {
                let from = packed(a * components + row % components, other * components + column % components);
                *shares.entry([packed(row, column), from]).or_default() += if a == b { -mean } else { mean };
            }
        }
    }
    let shares = shares.into_iter().filter(|share| share.1 != 0);
    shares.map(|(places, share)| (places, f64::from(share) / f64::from(whole))).collect()
}
