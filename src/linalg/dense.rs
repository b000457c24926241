//! Dense matrices that store only one triangle if they are symmetric, since applying them is bound by memory.
#![allow(unsafe_code, reason = "the product kernel checks its bounds outside its loops")]

use std::ops::Range;

use faer::{Mat, MatRef};

use super::Symmetry;
use super::kernels::max_abs;
use super::simd::{Simd, prefetch, unrolled, with_constant, with_simd};

/// The prefetch distance, in cache lines beyond the present columns.
const PREFETCH_DISTANCE: usize = 32;

/// A square matrix in packed storage: side after side, and in each the columns from the diagonal down.
#[derive(Clone)]
pub struct Dense {
    symmetry: Symmetry,
    size: usize,
    values: Vec<f64>,
}

impl Dense {
    /// Packs a square matrix. Only the lower triangle of a definite one is read.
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
    pub(super) fn column_and_row(&self, j: usize) -> [&[f64]; 2] {
        let part = |side: usize| &self.values[self.start(side, j)..][..self.size - j];
        [part(0), part(self.symmetry.sides() - 1)]
    }

    #[inline]
    pub fn entry(&self, i: usize, j: usize) -> f64 {
        self.column_and_row(i.min(j))[usize::from(i <= j)][i.abs_diff(j)]
    }

    #[inline]
    pub fn diagonal(&self, i: usize) -> f64 {
        self.values[self.start(0, i)]
    }

    pub fn set_diagonal(&mut self, i: usize, value: f64) {
        for side in 0..self.symmetry.sides() {
            let at = self.start(side, i);
            self.values[at] = value;
        }
    }

    /// Adds `a bᵀ + b aᵀ` to the square block that starts at the diagonal entry `first`.
    pub fn add_symmetric(&mut self, first: usize, a: &[f64], b: &[f64]) {
        with_simd!(|_s| {
            for (side, j) in itertools::iproduct!(0..self.symmetry.sides(), 0..a.len()) {
                let start = self.start(side, first + j);
                for ((entry, own_a), own_b) in self.values[start..].iter_mut().zip(&a[j..]).zip(&b[j..]) {
                    *entry += own_a * b[j] + own_b * a[j];
                }
            }
        });
    }

    /// For each unknown, the largest magnitude in its row and column.
    pub fn largest_entries(&self) -> Vec<f64> {
        let mut largest = vec![0.0_f64; self.size];
        for j in 0..self.size {
            for part in self.column_and_row(j) {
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
            let [column, row] = self.column_and_row(j);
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
            let [column, row] = self.column_and_row(j);
            matrix.col_as_slice_mut(j)[j..].copy_from_slice(column);
            if self.symmetry == Symmetry::General {
                row.iter().zip(j..).for_each(|(&value, column)| matrix[(j, column)] = value);
            }
        }
        matrix
    }

    /// `y = A x`.
    pub fn apply(&self, x: &[f64], y: &mut [f64]) {
        if let [value] = self.values[..] {
            return y[0] = value * x[0];
        }
        y.fill(0.0);
        with_simd!(|s| self.add_product::<_, false>(s, x, y));
    }

    /// `y = A x` for a matrix whose rows add up to `row_sums`, from the differences of `x`. The differences avoid
    /// cancellation where `x` is nearly constant, and for a symmetric matrix what leaves one entry of `y` enters
    /// another.
    pub fn apply_to_differences(&self, row_sums: &[f64], x: &[f64], y: &mut [f64]) {
        y.iter_mut().zip(row_sums).zip(x).for_each(|((y, sum), x)| *y = sum * x);
        with_simd!(|s| self.add_product::<_, true>(s, x, y));
    }

    /// Adds `A x` to `y` by block columns of eight. The first block column takes the remainder, and may be narrower.
    #[inline(always)]
    fn add_product<S: Simd, const DIFFERENCES: bool>(&self, s: S, x: &[f64], y: &mut [f64]) {
        let (x, y, left_over) = (&x[..self.size], &mut y[..self.size], self.size % 8);
        // The hardware prefetcher cannot follow eight short streams at once, so entries are prefetched in storage
        // order.
        let prefetcher = &mut Prefetcher::new(&self.values, self.size + PREFETCH_DISTANCE);
        if left_over > 0 {
            with_constant!(PAD = 8 - left_over => self.add_block_column::<S, PAD, DIFFERENCES>(s, 0, x, y, prefetcher));
        }
        for first in (left_over..self.size).step_by(8) {
            self.add_block_column::<S, 0, DIFFERENCES>(s, first, &x[first..], &mut y[first..], prefetcher);
        }
    }

    /// Adds the products with the `8 - PAD` columns and rows from the `first` on, where `x` and `y` begin too.
    #[inline(always)]
    fn add_block_column<S: Simd, const PAD: usize, const DIFFERENCES: bool>(
        &self,
        s: S,
        first: usize,
        x: &[f64],
        y: &mut [f64],
        prefetcher: &mut Prefetcher,
    ) {
        let ((own_x, later_x), (own_y, later_y)) = (x.split_at(8 - PAD), y.split_at_mut(8 - PAD));
        let (later_x, later_y) = (later_x.as_chunks().0, later_y.as_chunks_mut().0);
        let (mut x_columns, mut sums) = ([s.splat(0.0); 8], [s.splat(0.0); 8]);
        let (length, count) = (x.len(), later_x.len());
        // Where each column's entries below the diagonal tile start.
        let below = |k: usize| (k + 1 - PAD) * length - (k + 1 - PAD) * (k - PAD) / 2 - 8 * count;
        let columns = &self.values[self.start(0, first)..][..below(7) + 8 * count];
        let rows = &self.values[self.start(self.symmetry.sides() - 1, first)..][..columns.len()];
        assert!(length == 8 - PAD + 8 * count && later_y.len() == count);

        let (x_rows, mut own) = (s.load_last(own_x), s.load_last(own_y));
        unrolled!(K from PAD => {
            x_columns[K] = s.splat(own_x[K - PAD]);
            // SAFETY: in both slices, column `K` has `8 - K` entries before `below(K)`, and `8 count` from there on.
            let [column, row] = unsafe { [columns.get_unchecked(below(K) - (7 - K)..below(K)), rows.get_unchecked(below(K) - (8 - K)..below(K))] };
            let entries = [s.load_last(column), s.load_last(row)];
            add_terms::<S, DIFFERENCES>(s, [&mut own, &mut sums[K]], entries, [x_columns[K], x_rows]);
        });
        for (i, (x, y)) in later_x.iter().zip(later_y).enumerate() {
            let (x_rows, mut sum) = (s.load(x), s.load(y));
            unrolled!(K from PAD => {
                prefetcher.fetch();
                // SAFETY: both slices have `8 count` entries from `below(K)` on, and `i` is less than `count`.
                let entries = unsafe { [s.load(&*columns.as_ptr().add(below(K) + 8 * i).cast()), s.load(&*rows.as_ptr().add(below(K) + 8 * i).cast())] };
                add_terms::<S, DIFFERENCES>(s, [&mut sum, &mut sums[K]], entries, [x_columns[K], x_rows]);
            });
            *y = s.to_array(sum);
        }
        (0..5).for_each(|_| prefetcher.fetch());
        s.store_last(own_y, s.add(own, s.sums(sums)));
    }
}

/// The next cache line to prefetch.
struct Prefetcher(*const f64);

impl Prefetcher {
    /// Prefetches the first lines of `values` at once.
    #[inline(always)]
    fn new(values: &[f64], lines: usize) -> Self {
        let mut prefetcher = Self(values.as_ptr());
        (0..lines.min(values.len().div_ceil(8))).for_each(|_| prefetcher.fetch());
        prefetcher
    }

    #[inline(always)]
    fn fetch(&mut self) {
        prefetch(self.0);
        self.0 = self.0.wrapping_add(8);
    }
}

/// Adds a column's entries times its own `x`, and the transposed row's times the `x` of the rows, to one sum each.
#[inline(always)]
fn add_terms<S: Simd, const DIFFERENCES: bool>(
    s: S,
    [down, across]: [&mut S::Vector; 2],
    [column, row]: [S::Vector; 2],
    [x_column, x]: [S::Vector; 2],
) {
    if DIFFERENCES {
        let difference = s.sub(x, x_column);
        (*down, *across) = (s.sub_product(*down, column, difference), s.add_product(*across, row, difference));
    } else {
        (*down, *across) = (s.add_product(*down, column, x_column), s.add_product(*across, row, x));
    }
}

#[cfg(test)]
mod tests {
    use super::super::simd::tests::on_all_instructions;
    use super::*;

    #[test]
    fn products_of_every_size_are_those_of_the_square_matrix() {
        for (size, symmetry) in itertools::iproduct!(0..27, [Symmetry::Definite, Symmetry::General]) {
            let entry = |i: usize, j: usize| ((i * j + (symmetry.sides() - 1) * i) % 7) as f64;
            let matrix = Dense::new(Mat::from_fn(size, size, entry).as_ref(), symmetry);
            let times =
                |x: &[f64]| (0..size).map(|i| (0..size).map(|j| entry(i, j) * x[j]).sum()).collect::<Vec<f64>>();
            let x: Vec<f64> = (0..size).map(|i| (i * i % 11) as f64).collect();
            on_all_instructions(|| {
                let (mut plain, mut from_differences) = (vec![f64::NAN; size], vec![f64::NAN; size]);
                matrix.apply(&x, &mut plain);
                matrix.apply_to_differences(&times(&vec![1.0; size]), &x, &mut from_differences);
                assert_eq!([plain, from_differences], [times(&x), times(&x)]);
            });
        }
    }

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
