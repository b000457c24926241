//! What a piece tells the relaxers of its faces before they start.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::solve::small::{Matrix, cholesky, inverse, is_finite};

/// Adding this part of its diagonal makes a floating piece's stiffness definite.
const MARGIN: f64 = 1e-11;

/// A piece's stiffness on one glob, made symmetric and definite.
#[derive(Clone, Serialize, Deserialize)]
pub struct Side {
    /// The stiffness while the piece's other globs are constrained.
    pub stiffness: Matrix,
    /// The inverse of the stiffness while the piece's other globs are free.
    pub compliance: Matrix,
    /// Whether the matrix was far from definite, so that `stiffness` and `compliance` may hide that the piece floats.
    pub is_distorted: bool,
}

impl Side {
    /// The stiffness on all of a piece's shared unknowns.
    pub fn new(matrix: &Matrix, scales: &[f64]) -> Self {
        let (symmetric, diagonal) = ((matrix + &matrix.t()) / 2.0, Matrix::from_diag(&ndarray::aview1(scales)));
        let with = |margin: f64| &symmetric + &diagonal * margin;
        let margins = std::iter::successors(Some(MARGIN), |margin| Some(10.0 * margin)).take(18);
        let margin = margins.into_iter().find(|&margin| is_finite(&cholesky(&with(margin / 2.0)))).unwrap_or(f64::NAN);
        let stiffness = with(margin);
        Self { compliance: inverse(&stiffness), stiffness, is_distorted: margin > 1e3 * MARGIN }
    }

    pub fn on(&self, range: Range<usize>) -> Self {
        self.among(&range.collect::<Vec<_>>())
    }

    pub fn among(&self, rows: &[usize]) -> Self {
        let pick = |matrix| crate::solve::small::pick(matrix, rows, rows);
        Self { stiffness: pick(&self.stiffness), compliance: pick(&self.compliance), is_distorted: self.is_distorted }
    }
}
