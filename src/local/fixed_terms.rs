//! The surface terms that never change, summed once for the many residuals of a nonlinear or coupled solve.

use itertools::Itertools;

use crate::fault::Result;
use crate::physics::{State, Term, WeakForm};

pub struct FixedTerms {
    /// The entries off the diagonal, each with its row and column, by degree of freedom.
    entries: Vec<([u32; 2], f64)>,
    /// Each row's degree of freedom, with its `leak` and its `load` as in `Term`.
    rows: Vec<(u32, [f64; 2])>,
    /// The terms beyond the cells that are not fixed.
    pub others: Vec<usize>,
}

impl FixedTerms {
    pub fn new(equation: &dyn WeakForm, state: &State) -> Result<Self> {
        let beyond_cells = equation.layout().mesh.cell_count()..equation.term_count();
        let (fixed, others): (Vec<_>, _) = beyond_cells.partition(|&index| equation.is_fixed(index));
        let (mut term, mut rows) = (Term::new(1, equation.properties().symmetry), Vec::new());
        let mut entries = rustc_hash::FxHashMap::<[u32; 2], f64>::default();
        for index in fixed {
            equation.term(index, state, &mut term)?;
            for (i, &row) in term.dofs.iter().enumerate() {
                rows.push((row, [term.leak[i], term.load[i]]));
                for (j, &column) in term.dofs.iter().enumerate().filter(|it| *it.1 != row) {
                    *entries.entry([row, column]).or_default() += term.entry(i, j);
                }
            }
        }
        rows.sort_by_key(|row| row.0);
        let merged = rows.into_iter().coalesce(|a, b| match a.0 == b.0 {
            true => Ok((a.0, [a.1[0] + b.1[0], a.1[1] + b.1[1]])),
            false => Err((a, b)),
        });
        let entries = entries.into_iter().sorted_unstable_by_key(|entry| entry.0).collect();
        Ok(Self { entries, rows: merged.collect(), others })
    }

    /// Subtracts `Term::residual` of all fixed terms.
    pub fn subtract(&self, values: &[f64], residual: &mut [f64]) {
        for &(row, [leak, load]) in &self.rows {
            residual[row as usize] -= leak * values[row as usize] - load;
        }
        for &([row, column], entry) in &self.entries {
            residual[row as usize] -= entry * (values[column as usize] - values[row as usize]);
        }
    }
}
