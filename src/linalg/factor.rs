//! Factors of dense matrices: Cholesky's if they are definite, else LU with rows exchanged.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::ldlt::factor as ldlt;
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place, solve_unit_upper_triangular_in_place,
    solve_upper_triangular_in_place,
};
use faer::prelude::ReborrowMut;
use faer::{Mat, MatMut, Par};

use super::kernels::{axpy, dot, vectorised};
use super::{Dense, Singular, Symmetry};

/// Overwrites the lower triangle with its Cholesky factor.
pub(super) fn cholesky(matrix: MatMut<'_, f64>) -> Result<(), Singular> {
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(matrix.nrows(), Par::Seq, Default::default()));
    cholesky_in_place(matrix, Default::default(), Par::Seq, MemStack::new(&mut scratch), Default::default())
        .map(|_| ())
        .map_err(|_| Singular)
}

/// Overwrites the matrix with `L`, less its unit diagonal, and `U`. Returns the row of the matrix for each of theirs.
pub(super) fn lu(mut matrix: MatMut<'_, f64>) -> Result<Vec<u32>, Singular> {
    let size = matrix.nrows();
    let (mut rows, mut inverse) = (vec![0; size], vec![0; size]);
    let mut scratch = MemBuffer::new(lu_in_place_scratch::<u32, f64>(size, size, Par::Seq, Default::default()));
    lu_in_place(matrix.rb_mut(), &mut rows, &mut inverse, Par::Seq, MemStack::new(&mut scratch), Default::default());
    (0..size).all(|i| matrix[(i, i)].is_normal()).then_some(rows).ok_or(Singular)
}

/// Unknowns that would, if held, leave a semidefinite matrix no pivot below `threshold` times its entry of `scales`.
pub fn vanishing_pivots(mut lower: Mat<f64>, scales: &[f64], threshold: f64) -> Result<Vec<usize>, Singular> {
    let size = lower.nrows();
    let units: Vec<f64> = (0..size).map(|i| scales[i].max(lower[(i, i)]).sqrt().recip()).collect();
    for j in 0..size {
        let column = &mut lower.col_as_slice_mut(j)[j..];
        column.iter_mut().zip(&units[j..]).for_each(|(value, unit)| *value *= unit * units[j]);
    }
    // No true pivot exceeds one now, so those that were replaced stand out.
    let replacement = ldlt::LdltRegularization {
        dynamic_regularization_signs: Some(&vec![1; size]),
        dynamic_regularization_delta: 4.0,
        dynamic_regularization_epsilon: threshold,
    };
    let mut scratch = MemBuffer::new(ldlt::cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
    ldlt::cholesky_in_place(lower.as_mut(), replacement, Par::Seq, MemStack::new(&mut scratch), Default::default())
        .map_err(|_| Singular)?;
    Ok((0..size).filter(|&i| lower[(i, i)] > 2.0).collect())
}

/// A factor in the place of its square matrix, for solving with many columns at once.
pub struct DenseFactor {
    factors: Mat<f64>,
    /// The order of the rows, if the factors are `L U` rather than `L Lᵀ`.
    rows: Option<Vec<u32>>,
}

impl DenseFactor {
    /// Reads only the lower triangle of a definite matrix.
    pub fn new(mut matrix: Mat<f64>, symmetry: Symmetry) -> Result<Self, Singular> {
        let rows = match symmetry {
            Symmetry::Definite => cholesky(matrix.as_mut()).map(|()| None)?,
            Symmetry::General => Some(lu(matrix.as_mut())?),
        };
        Ok(Self { factors: matrix, rows })
    }

    pub fn pivot(&self, i: usize) -> f64 {
        if self.rows.is_some() { self.factors[(i, i)] } else { self.factors[(i, i)].powi(2) }
    }

    /// `A⁻¹ B`.
    pub fn solve(&self, mut columns: Mat<f64>) -> Mat<f64> {
        let factors = self.factors.as_ref();
        if let Some(rows) = &self.rows {
            columns = Mat::from_fn(rows.len(), columns.ncols(), |i, j| columns[(rows[i] as usize, j)]);
            solve_unit_lower_triangular_in_place(factors, columns.as_mut(), Par::Seq);
            solve_upper_triangular_in_place(factors, columns.as_mut(), Par::Seq);
        } else {
            solve_lower_triangular_in_place(factors, columns.as_mut(), Par::Seq);
            solve_upper_triangular_in_place(factors.transpose(), columns.as_mut(), Par::Seq);
        }
        columns
    }

    /// `A⁻ᵀ B`.
    pub fn solve_transposed(&self, mut columns: Mat<f64>) -> Mat<f64> {
        let Some(rows) = &self.rows else { return self.solve(columns) };
        solve_lower_triangular_in_place(self.factors.transpose(), columns.as_mut(), Par::Seq);
        solve_unit_upper_triangular_in_place(self.factors.transpose(), columns.as_mut(), Par::Seq);
        let mut ordered = Mat::zeros(rows.len(), columns.ncols());
        rows.iter().enumerate().for_each(|(i, &row)| ordered.row_mut(row as usize).copy_from(columns.row(i)));
        ordered
    }

    pub fn packed<T: Precision>(self) -> PackedFactor<T> {
        let (size, is_lu) = (self.factors.nrows(), self.rows.is_some());
        let mut sides = Vec::with_capacity((1 + usize::from(is_lu)) * (Dense::triangle(size) - size));
        for j in 0..size {
            let column = &self.factors.col_as_slice(j)[j..];
            let inverse = if is_lu { 1.0 } else { 1.0 / column[0] };
            sides.extend(column[1..].iter().map(|value| T::round(value * inverse)));
        }
        let inverse_pivots: Vec<f64> = (0..size).map(|j| 1.0 / self.pivot(j)).collect();
        if is_lu {
            for (j, inverse) in inverse_pivots.iter().enumerate() {
                sides.extend(self.factors.row(j).iter().skip(j + 1).map(|value| T::round(value * inverse)));
            }
        }
        PackedFactor { sides, inverse_pivots, rows: self.rows }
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

/// `L D U` with unit diagonals in `L` and `U`, so that they fit `f32` in any units. Solves compute in `f64`, and stay
/// symmetric and positive definite for a definite matrix however `L` was rounded.
pub struct PackedFactor<T> {
    /// The columns of `L` below the diagonal, and then those of `Uᵀ` if they differ.
    sides: Vec<T>,
    inverse_pivots: Vec<f64>,
    rows: Option<Vec<u32>>,
}

impl<T: Precision> PackedFactor<T> {
    pub fn solve(&self, x: &mut [f64]) {
        let size = self.inverse_pivots.len();
        if let Some(rows) = &self.rows {
            let ordered: Vec<f64> = rows.iter().map(|&row| x[row as usize]).collect();
            x.copy_from_slice(&ordered);
        }
        vectorised(
            #[inline(always)]
            || {
                let mut start = 0;
                for j in 0..size {
                    let (done, rest) = x.split_at_mut(j + 1);
                    axpy(rest, -done[j], &self.sides[start..start + size - j - 1]);
                    start += size - j - 1;
                }
                start = self.sides.len();
                for j in (0..size).rev() {
                    start -= size - j - 1;
                    let row = &self.sides[start..start + size - j - 1];
                    x[j] = x[j] * self.inverse_pivots[j] - dot(row, &x[j + 1..]);
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: usize = 37;

    /// The large entries of the general one lie off the diagonal.
    fn example(symmetry: Symmetry, unit: f64) -> Mat<f64> {
        let skew = symmetry.sides() - 1;
        let entry = |i, j| if j == (i + 3 * skew) % SIZE { 9.0 } else { 1.0 / (1 + i + j + skew * j) as f64 };
        Mat::from_fn(SIZE, SIZE, |i, j| unit * entry(i, j))
    }

    #[test]
    fn a_factor_undoes_its_matrix_in_any_units() {
        for (symmetry, unit) in itertools::iproduct!([Symmetry::Definite, Symmetry::General], [1e-60, 1.0, 1e60]) {
            let square = example(symmetry, unit);
            let factor = || DenseFactor::new(square.clone(), symmetry).unwrap();
            let x: Vec<f64> = (0..SIZE).map(|i| (i as f64).sin()).collect();
            let mut double = vec![0.0; SIZE];
            Dense::new(square.as_ref(), symmetry).apply(&x, &mut double);
            let mut single = double.clone();
            factor().packed::<f64>().solve(&mut double);
            factor().packed::<f32>().solve(&mut single);
            assert!((0..SIZE).all(|i| (double[i] - x[i]).abs() < 1e-14 && (single[i] - x[i]).abs() < 1e-7));
            for product in [factor().solve(square.clone()), factor().solve_transposed(square.transpose().to_owned())] {
                assert!((product - Mat::<f64>::identity(SIZE, SIZE)).norm_max() < 1e-14);
            }
        }
    }

    #[test]
    fn each_loose_chain_has_one_vanishing_pivot() {
        let mut chains = Mat::<f64>::zeros(300, 300);
        for i in (1..300).filter(|i| i % 100 != 0) {
            let stiffness = 1e-20 * (2.0 + (i as f64).sin());
            chains[(i, i)] += stiffness;
            chains[(i - 1, i - 1)] += stiffness;
            chains[(i, i - 1)] -= stiffness;
        }
        chains[(150, 150)] += 1e-26;
        assert_eq!(vanishing_pivots(chains, &[1e-20; 300], 1e-10), Ok(vec![99, 299]));
    }
}
