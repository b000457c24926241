//! The small dense problems of one face or one piece. A failure comes back as numbers that are not finite.

use ndarray::{Array1, Array2};
use ndarray_linalg::{Cholesky, EigValsh, Eigh, Inverse, UPLO};

pub type Matrix = Array2<f64>;

fn failed(like: &Matrix) -> Matrix {
    Matrix::from_elem(like.dim(), f64::NAN)
}

pub fn is_finite(matrix: &Matrix) -> bool {
    matrix.iter().all(|entry| entry.is_finite())
}

pub fn pick(matrix: &Matrix, rows: &[usize], columns: &[usize]) -> Matrix {
    Matrix::from_shape_fn((rows.len(), columns.len()), |(i, j)| matrix[[rows[i], columns[j]]])
}

pub fn inverse(matrix: &Matrix) -> Matrix {
    if matrix.is_empty() { matrix.clone() } else { matrix.inv().unwrap_or_else(|_| failed(matrix)) }
}

/// The lower Cholesky factor `L` of `L Lᵀ`.
pub fn cholesky(matrix: &Matrix) -> Matrix {
    if matrix.is_empty() { matrix.clone() } else { matrix.cholesky(UPLO::Lower).unwrap_or_else(|_| failed(matrix)) }
}

/// The eigenvalues of a symmetric matrix, in rising order.
pub fn eigenvalues(matrix: &Matrix) -> Array1<f64> {
    matrix.eigvalsh(UPLO::Lower).unwrap_or_else(|_| failed(matrix).into_diag())
}

/// Like `eigenvalues`, with the vectors as columns.
pub fn eigenpairs(matrix: &Matrix) -> (Array1<f64>, Matrix) {
    matrix.eigh(UPLO::Lower).unwrap_or_else(|_| (failed(matrix).into_diag(), failed(matrix)))
}

/// `Bᵀ A B`.
pub fn in_basis(matrix: &Matrix, basis: &Matrix) -> Matrix {
    basis.t().dot(&matrix.dot(basis))
}
