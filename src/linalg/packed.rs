//! Dense symmetric matrices and factors that store one triangle, since applying them is bound by memory.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::{Mat, MatMut, MatRef, Par};

use super::NotPositiveDefinite;
use super::kernels::{axpy, dot, vectorised};

/// Overwrites the lower triangle with its Cholesky factor.
pub fn cholesky(matrix: MatMut<'_, f64>) -> Result<(), NotPositiveDefinite> {
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(matrix.nrows(), Par::Seq, Default::default()));
    cholesky_in_place(matrix, Default::default(), Par::Seq, MemStack::new(&mut scratch), Default::default())
        .map(|_| ())
        .map_err(|_| NotPositiveDefinite)
}

fn from_diagonal_down(matrix: MatRef<'_, f64>, column: usize) -> &[f64] {
    &matrix.col(column).try_as_col_major().expect("columns are contiguous").as_slice()[column..]
}

/// The lower triangle, column after column.
#[derive(Clone)]
pub struct PackedMatrix {
    size: usize,
    values: Vec<f64>,
}

impl PackedMatrix {
    pub fn from_lower(matrix: MatRef<'_, f64>) -> Self {
        let size = matrix.nrows();
        let mut values = Vec::with_capacity(Self::stored(size));
        (0..size).for_each(|column| values.extend_from_slice(from_diagonal_down(matrix, column)));
        Self { size, values }
    }

    pub fn from_values(size: usize, values: Vec<f64>) -> Self {
        assert_eq!(values.len(), Self::stored(size));
        Self { size, values }
    }

    /// How many numbers a matrix of this size stores.
    pub fn stored(size: usize) -> usize {
        size * (size + 1) / 2
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    #[inline(always)]
    fn start(&self, column: usize) -> usize {
        Self::stored(self.size) - Self::stored(self.size - column)
    }

    #[inline(always)]
    fn column(&self, column: usize) -> &[f64] {
        &self.values[self.start(column)..][..self.size - column]
    }

    pub fn diagonal(&self, i: usize) -> f64 {
        self.values[self.start(i)]
    }

    pub fn add_to_diagonal(&mut self, i: usize, value: f64) {
        let at = self.start(i);
        self.values[at] += value;
    }

    /// The square block whose rows and columns are `range`.
    pub fn block(&self, range: std::ops::Range<usize>) -> Self {
        let mut values = Vec::with_capacity(Self::stored(range.len()));
        range.clone().for_each(|column| values.extend_from_slice(&self.column(column)[..range.end - column]));
        Self { size: range.len(), values }
    }

    /// A square matrix whose upper triangle is zero.
    pub fn to_lower(&self) -> Mat<f64> {
        let mut matrix = Mat::zeros(self.size, self.size);
        for column in 0..self.size {
            matrix.col_as_slice_mut(column)[column..].copy_from_slice(self.column(column));
        }
        matrix
    }

    /// `y = A x`.
    pub fn apply(&self, x: &[f64], y: &mut [f64]) {
        y.fill(0.0);
        vectorised(
            #[inline(always)]
            || {
                for j in 0..self.size {
                    let column = self.column(j);
                    y[j] += dot(column, &x[j..]);
                    axpy(&mut y[j + 1..], x[j], &column[1..]);
                }
            },
        );
    }
}

pub trait Precision: Copy + Into<f64> {
    fn round(value: f64) -> Self;
}

impl Precision for f64 {
    fn round(value: f64) -> Self {
        value
    }
}

impl Precision for f32 {
    fn round(value: f64) -> Self {
        value as f32
    }
}

/// `L D Lᵀ` with a unit diagonal in `L`, so that `L` fits `f32` in any units. Solves compute in `f64` and stay
/// symmetric and positive definite however `L` was rounded.
pub struct PackedFactor<T> {
    below_diagonal: Vec<T>,
    inverse_pivots: Vec<f64>,
}

impl<T: Precision> PackedFactor<T> {
    pub fn from_cholesky(factor: MatRef<'_, f64>) -> Self {
        let size = factor.nrows();
        let mut below_diagonal = Vec::with_capacity(PackedMatrix::stored(size) - size);
        let mut inverse_pivots = Vec::with_capacity(size);
        for j in 0..size {
            let column = from_diagonal_down(factor, j);
            let inverse = 1.0 / column[0];
            below_diagonal.extend(column[1..].iter().map(|value| T::round(value * inverse)));
            inverse_pivots.push(inverse * inverse);
        }
        Self { below_diagonal, inverse_pivots }
    }

    pub fn solve(&self, x: &mut [f64]) {
        let size = self.inverse_pivots.len();
        vectorised(
            #[inline(always)]
            || {
                let mut start = 0;
                for j in 0..size {
                    let (done, rest) = x.split_at_mut(j + 1);
                    axpy(rest, -done[j], &self.below_diagonal[start..start + size - j - 1]);
                    start += size - j - 1;
                }
                for j in (0..size).rev() {
                    start -= size - j - 1;
                    let column = &self.below_diagonal[start..start + size - j - 1];
                    x[j] = x[j] * self.inverse_pivots[j] - dot(column, &x[j + 1..]);
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_factor_undoes_its_matrix_in_any_units() {
        for unit in [1e-60, 1.0, 1e60] {
            let size = 37;
            let mut lower = Mat::from_fn(size, size, |i, j| unit * if i == j { 9.0 } else { 1.0 / (1 + i + j) as f64 });
            let matrix = PackedMatrix::from_lower(lower.as_ref());
            cholesky(lower.as_mut()).unwrap();
            let x: Vec<f64> = (0..size).map(|i| (i as f64).sin()).collect();
            let mut double = vec![0.0; size];
            matrix.apply(&x, &mut double);
            let mut single = double.clone();
            PackedFactor::<f64>::from_cholesky(lower.as_ref()).solve(&mut double);
            PackedFactor::<f32>::from_cholesky(lower.as_ref()).solve(&mut single);
            assert!((0..size).all(|i| (double[i] - x[i]).abs() < 1e-14 && (single[i] - x[i]).abs() < 1e-7));
        }
    }
}
