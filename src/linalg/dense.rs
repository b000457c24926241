//! Dense matrices that store only one triangle if they are symmetric, since applying them is bound by memory.

use std::ops::Range;

use faer::{Mat, MatRef};

use super::Symmetry;
use super::kernels::{axpy, dot, dot_above, max_abs, vectorised};

/// Side after side, and in each the columns from the diagonal down.
#[derive(Clone)]
pub struct Dense {
    symmetry: Symmetry,
    size: usize,
    values: Vec<f64>,
}

impl Dense {
    /// Reads only the lower triangle of a definite matrix.
    pub fn new(matrix: MatRef<'_, f64>, symmetry: Symmetry) -> Self {
        Self::from_sides(symmetry, matrix.nrows(), [matrix, matrix.transpose()].into_iter().take(symmetry.sides()))
    }

    pub(super) fn from_sides<'m>(
        symmetry: Symmetry,
        size: usize,
        sides: impl Iterator<Item = MatRef<'m, f64>>,
    ) -> Self {
        let mut values = Vec::with_capacity(symmetry.sides() * Self::triangle(size));
        for side in sides {
            for j in 0..size {
                let column = side.col(j).subrows(j, size - j);
                match column.try_as_col_major() {
                    Some(contiguous) => values.extend_from_slice(contiguous.as_slice()),
                    None => values.extend(column.iter()),
                }
            }
        }
        Self { symmetry, size, values }
    }

    /// The definite matrix that has these `values`.
    pub fn from_values(size: usize, values: Vec<f64>) -> Self {
        assert_eq!(values.len(), Self::triangle(size));
        Self { symmetry: Symmetry::Definite, size, values }
    }

    /// How many numbers a definite matrix of this size stores.
    pub fn triangle(size: usize) -> usize {
        size * (size + 1) / 2
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn symmetry(&self) -> Symmetry {
        self.symmetry
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    #[inline(always)]
    fn start(&self, side: usize, column: usize) -> usize {
        (side + 1) * Self::triangle(self.size) - Self::triangle(self.size - column)
    }

    /// Column `j` from the diagonal down, and row `j` from the diagonal on.
    #[inline(always)]
    fn hook(&self, j: usize) -> [&[f64]; 2] {
        let part = |side: usize| &self.values[self.start(side, j)..][..self.size - j];
        [part(0), part(self.symmetry.sides() - 1)]
    }

    pub fn entry(&self, i: usize, j: usize) -> f64 {
        self.hook(i.min(j))[usize::from(i <= j)][i.abs_diff(j)]
    }

    pub fn diagonal(&self, i: usize) -> f64 {
        self.entry(i, i)
    }

    pub fn set_diagonal(&mut self, i: usize, value: f64) {
        for side in 0..self.symmetry.sides() {
            let at = self.start(side, i);
            self.values[at] = value;
        }
    }

    /// For each unknown, the largest magnitude in its row and column.
    pub fn largest_entries(&self) -> Vec<f64> {
        let mut largest = vec![0.0_f64; self.size];
        for j in 0..self.size {
            for part in self.hook(j) {
                largest[j..].iter_mut().zip(part).for_each(|(largest, value)| *largest = largest.max(value.abs()));
                largest[j] = largest[j].max(max_abs(part));
            }
        }
        largest
    }

    /// The symmetric part of the square block whose rows and columns are `range`, taken to be definite.
    pub fn symmetric_block(&self, range: Range<usize>) -> Self {
        let mut values = Vec::with_capacity(Self::triangle(range.len()));
        for j in range.clone() {
            let [column, row] = self.hook(j);
            values.extend(column[..range.end - j].iter().zip(row).map(|(below, beside)| 0.5 * (below + beside)));
        }
        Self::from_values(range.len(), values)
    }

    /// The entries in some rows and columns.
    pub fn select(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        Mat::from_fn(rows.len(), columns.len(), |i, j| self.entry(rows[i], columns[j]))
    }

    /// The square matrix, with zeros in the upper triangle if it is definite.
    pub fn unpacked(&self) -> Mat<f64> {
        let mut matrix = Mat::zeros(self.size, self.size);
        for j in 0..self.size {
            let [column, row] = self.hook(j);
            matrix.col_as_slice_mut(j)[j..].copy_from_slice(column);
            if self.symmetry == Symmetry::General {
                row.iter().zip(j..).for_each(|(&value, column)| matrix[(j, column)] = value);
            }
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
                    let [column, row] = self.hook(j);
                    y[j] += dot(row, &x[j..]);
                    axpy(&mut y[j + 1..], x[j], &column[1..]);
                }
            },
        );
    }

    /// `y = A x` for a matrix whose rows add up to `row_sums`, from the differences of `x`. These keep their digits
    /// where `x` is nearly level, and for a symmetric matrix what leaves one entry of `y` enters another.
    pub fn apply_to_differences(&self, row_sums: &[f64], x: &[f64], y: &mut [f64]) {
        y.iter_mut().zip(row_sums).zip(x).for_each(|((y, sum), x)| *y = sum * x);
        vectorised(
            #[inline(always)]
            || {
                for j in 0..self.size {
                    let ([column, row], level) = (self.hook(j), x[j]);
                    y[j] += dot_above(&row[1..], &x[j + 1..], level);
                    for ((y, entry), x) in y[j + 1..].iter_mut().zip(&column[1..]).zip(&x[j + 1..]) {
                        *y += entry * (level - x);
                    }
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_general_matrix_keeps_its_triangles_apart() {
        let square = faer::mat![[1.0, 2.0, -9.0], [4.0, 5.0, 6.0], [7.0, 8.0, 0.0]];
        let matrix = Dense::new(square.as_ref(), Symmetry::General);
        let mut product = [0.0; 3];
        matrix.apply(&[1.0, 10.0, 100.0], &mut product);
        assert_eq!(product, [-879.0, 654.0, 87.0]);
        assert_eq!(matrix.unpacked(), square);
        assert_eq!([matrix.entry(0, 2), matrix.entry(2, 0)], [-9.0, 7.0]);
        assert_eq!(matrix.largest_entries(), [9.0, 8.0, 9.0]);
        assert_eq!(matrix.symmetric_block(1..3).values(), [5.0, 7.0, 0.0]);
    }
}
