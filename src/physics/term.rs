//! A small linear system on a few degrees of freedom.

use super::State;
use crate::linalg::{Symmetry, axpy};
use crate::mesh::{MAX_FACET_NODES, MAX_NODES};

/// The most nodes that a term has: a cell's nodes and those of a facet across from it.
pub const MAX_TERM_NODES: usize = MAX_NODES + MAX_FACET_NODES;

pub struct Term {
    /// The degrees of freedom. Component `c` of node `n` is `n * components + c`.
    pub dofs: Vec<u32>,
    /// The matrix, row after row, each as long as `dofs`. A definite term fills only the lower triangle.
    pub matrix: Vec<f64>,
    pub load: Vec<f64>,
    /// The sums of the matrix's rows, integrated apart so that diffusion adds no round-off to them.
    pub leak: Vec<f64>,
    /// The column sums of the matrix's convective part.
    pub outflow: Vec<f64>,
    /// False if the caller needs only the load or the sum of the rows, to which a cell's stiffness adds nothing.
    pub wants_stiffness: bool,
    /// Whether only the `residual` at the state's values counts, so that the load alone may hold it.
    pub is_residual: bool,
    /// In a steady state, whether the term's source or influx rises with `u`.
    pub has_gain: bool,
    pub symmetry: Symmetry,
    components: u32,
}

impl Term {
    pub fn new(components: usize, symmetry: Symmetry) -> Self {
        let zeros = vec![0.0; MAX_TERM_NODES * components];
        let (matrix, load, leak) = (vec![0.0; zeros.len().pow(2)], zeros.clone(), zeros.clone());
        Self {
            dofs: Vec::new(),
            matrix,
            load,
            leak,
            outflow: zeros,
            wants_stiffness: true,
            is_residual: false,
            has_gain: false,
            symmetry,
            components: components as u32,
        }
    }

    #[inline(always)]
    pub fn reset(&mut self, own: &[u32], ghosts: &[u32]) {
        let components = self.components;
        self.dofs.clear();
        self.has_gain = false;
        if components == 1 {
            self.dofs.extend_from_slice(own);
            self.dofs.extend_from_slice(ghosts);
        } else {
            self.dofs.extend(own.iter().chain(ghosts).flat_map(|node| node * components..(node + 1) * components));
        }
        let count = self.dofs.len();
        self.matrix[..count * count].fill(0.0);
        self.load[..count].fill(0.0);
        self.leak[..count].fill(0.0);
        if self.symmetry == Symmetry::General {
            self.outflow[..count].fill(0.0);
        }
    }

    /// Adds `entry(i, j)` to the matrix of a term with `count` degrees of freedom.
    #[inline(always)]
    pub fn add(&mut self, count: usize, entry: impl Fn(usize, usize) -> f64) {
        let matrix = &mut self.matrix[..count * count];
        for i in 0..count {
            for (j, sum) in matrix[i * count..][..=i].iter_mut().enumerate() {
                *sum += entry(i, j);
            }
        }
        if self.symmetry == Symmetry::General {
            for i in 0..count {
                (i + 1..count).for_each(|j| matrix[i * count + j] += entry(i, j));
            }
        }
    }

    /// Adds `weight (a bᵀ + c dᵀ)`, which must be symmetric, to the matrix of a definite term.
    #[inline(always)]
    pub fn add_products(&mut self, weight: f64, [a, b]: [&[f64]; 2], [c, d]: [&[f64]; 2]) {
        let count = self.dofs.len();
        for (i, row) in self.matrix.chunks_exact_mut(count).take(count).enumerate() {
            let (a, c) = (weight * a[i], weight * c[i]);
            row[..=i].iter_mut().zip(b).zip(d).for_each(|((sum, b), d)| *sum += a * b + c * d);
        }
    }

    /// Adds `weight tests trialsᵀ` to a general term. The `trials` add up to zero, so a residual needs only the differences
    /// of `u`, and no matrix.
    #[inline(always)]
    pub fn add_transport(&mut self, weight: f64, tests: &[f64], trials: &[f64], u: &[f64]) {
        let count = self.dofs.len();
        if self.is_residual {
            let level = u[self.dofs[0] as usize];
            let change: f64 = self.dofs.iter().zip(trials).map(|(&dof, trial)| trial * (u[dof as usize] - level)).sum();
            return axpy(&mut self.load[..count], -weight * change, &tests[..count]);
        }
        self.matrix
            .chunks_exact_mut(count)
            .zip(&tests[..count])
            .for_each(|(row, test)| axpy(row, weight * test, &trials[..count]));
    }

    /// Adds `(absorption u - supply) v` at one quadrature point, whose weight both include.
    #[inline(always)]
    pub fn add_exchange(&mut self, tests: &[f64], values: &[f64], absorption: f64, supply: f64) {
        if absorption != 0.0 {
            self.add(tests.len(), |i, j| absorption * tests[i] * values[j]);
        }
        for (i, test) in tests.iter().enumerate() {
            self.leak[i] += absorption * test;
            self.load[i] += supply * test;
        }
    }

    /// Notes the `slope` of a supply along `u`, and returns what a perturbation adds to that supply.
    #[inline]
    pub fn note_gain(&mut self, slope: f64, state: &State) -> f64 {
        let gains = slope > 0.0 && state.time_level.weights[0] == 0.0;
        self.has_gain |= gains;
        state.perturbation.filter(|_| gains).map_or(0.0, |rise| rise * slope)
    }

    pub fn entry(&self, i: usize, j: usize) -> f64 {
        let (i, j) = if self.symmetry == Symmetry::Definite { (i.max(j), i.min(j)) } else { (i, j) };
        self.matrix[i * self.dofs.len() + j]
    }

    /// The convective part of a cell's residual at `u`, summed over the rows.
    pub fn convected(&self, u: &[f64]) -> f64 {
        let (Symmetry::General, Some(&first)) = (self.symmetry, self.dofs.first()) else { return 0.0 };
        self.dofs.iter().zip(&self.outflow).map(|(&dof, outflow)| outflow * (u[dof as usize] - u[first as usize])).sum()
    }

    /// Row `i` of `matrix u - load`, for a term of any number of components.
    pub fn plain_residual(&self, i: usize, u: &[f64]) -> f64 {
        self.dofs.iter().enumerate().map(|(j, &dof)| self.entry(i, j) * u[dof as usize]).sum::<f64>() - self.load[i]
    }

    /// Row `i` of `matrix u - load`, from differences of `u`, which keep their digits where `u` is nearly uniform.
    pub fn residual(&self, i: usize, u: &[f64]) -> f64 {
        let level = u[self.dofs[i] as usize];
        let varying: f64 =
            self.dofs.iter().enumerate().map(|(j, &dof)| self.entry(i, j) * (u[dof as usize] - level)).sum();
        varying + self.leak[i] * level - self.load[i]
    }
}
