//! Sparse matrices, stored as their diagonal and the columns below it. The rows beside the diagonal have the same
//! pattern as those columns, and values of their own only if the matrix is general.

use std::hash::BuildHasher;

use faer::linalg::solvers::{Solve, SolveCore};
use faer::sparse::{SparseColMat, Triplet};

use super::{LANES, Lanes, Singular, Symmetry, max_abs};

/// The entries of a matrix, in any order. Repeated entries add up, and in a definite matrix each also stands for the
/// transposed entry.
pub struct Triplets {
    symmetry: Symmetry,
    diagonal: Vec<f64>,
    others: Vec<(u32, u32, f64)>,
}

impl Triplets {
    /// An empty list, with `capacity` for the entries off the diagonal.
    pub fn new(symmetry: Symmetry, capacity: usize) -> Self {
        Self::sized(symmetry, 0, capacity)
    }

    /// An empty list for a matrix whose size is known.
    pub fn sized(symmetry: Symmetry, size: usize, capacity: usize) -> Self {
        Self { symmetry, diagonal: vec![0.0; size], others: Vec::with_capacity(capacity) }
    }

    /// Adds a diagonal entry for each lane. The rows must lie within the known size.
    #[inline(always)]
    pub fn add_to_diagonal(&mut self, rows: &[u32; LANES], values: &Lanes) {
        let diagonal = &mut self.diagonal[..];
        rows.iter().zip(&values.0).for_each(|(&i, value)| diagonal[i as usize] += value);
    }

    /// Adds an entry off the diagonal for each lane, and the transposed entry.
    #[inline(always)]
    pub fn add_mirrored(&mut self, rows: &[u32; LANES], columns: &[u32; LANES], values: &Lanes) {
        self.add_lanes(rows, columns, values);
        if self.symmetry == Symmetry::General {
            self.add_lanes(columns, rows, values);
        }
    }

    /// Appends an entry for each lane that is not zero. Zeros are overwritten rather than skipped, which takes no
    /// branch.
    #[inline(always)]
    pub fn add_lanes(&mut self, rows: &[u32; LANES], columns: &[u32; LANES], values: &Lanes) {
        let (first, mut kept) = (self.others.len(), 0);
        self.others.extend([(0, 0, 0.0); LANES]);
        let slots = &mut self.others[first..first + LANES];
        for lane in 0..LANES {
            slots[kept % LANES] = (rows[lane], columns[lane], values.0[lane]);
            kept += usize::from(values.0[lane].to_bits() << 1 != 0);
        }
        self.others.truncate(first + kept);
    }

    #[inline]
    pub fn add(&mut self, i: u32, j: u32, value: f64) {
        if i == j {
            if self.diagonal.len() <= i as usize {
                self.diagonal.resize(i as usize + 1, 0.0);
            }
            self.diagonal[i as usize] += value;
        } else if value != 0.0 {
            self.others.push((i, j, value));
        }
    }
}

/// A square matrix in compressed columns. Two matrices are equal if they were given the same entries in the same order.
#[derive(Clone, PartialEq)]
pub struct SparseMatrix {
    pub(super) symmetry: Symmetry,
    pub(super) diagonal: Vec<f64>,
    pub(super) starts: Vec<usize>,
    pub(super) rows: Vec<u32>,
    /// For each side, a value for each of `rows`.
    pub(super) values: [Vec<f64>; 2],
}

/// `i`, `j`, and the values at `(i, j)` and `(j, i)`.
type Pair = (u32, u32, [f64; 2]);

impl SparseMatrix {
    pub fn new(size: usize, triplets: &Triplets) -> Self {
        let mut diagonal = vec![0.0; size];
        diagonal[..triplets.diagonal.len()].copy_from_slice(&triplets.diagonal);
        let pairs = triplets.others.iter().map(|&(i, j, value)| (i, j, [value, 0.0]));
        let mut matrix = Self::bucketed(triplets.symmetry, diagonal, pairs);
        match triplets.symmetry {
            Symmetry::Definite => matrix.merge_repeats::<1>(),
            Symmetry::General => matrix.merge_repeats::<2>(),
        }
        matrix
    }

    fn bucketed(symmetry: Symmetry, diagonal: Vec<f64>, pairs: impl Iterator<Item = Pair> + Clone) -> Self {
        let size = diagonal.len();
        let mut starts = vec![0; size + 2];
        pairs.clone().for_each(|(i, j, _)| starts[i.min(j) as usize + 2] += 1);
        for column in 2..size + 2 {
            starts[column] += starts[column - 1];
        }
        let count = starts[size + 1];
        let (mut rows, mut values) = (vec![0; count], [1, symmetry.sides() - 1].map(|used| vec![0.0; used * count]));
        pairs.for_each(|(i, j, pair)| {
            let next = &mut starts[i.min(j) as usize + 1];
            rows[*next] = i.max(j);
            match symmetry {
                Symmetry::Definite => values[0][*next] = pair[0],
                Symmetry::General => [values[usize::from(i < j)][*next], values[usize::from(i > j)][*next]] = pair,
            }
            *next += 1;
        });
        starts.pop();
        Self { symmetry, diagonal, starts, rows, values }
    }

    /// Adds up the repeated entries of each column, and drops the entries that cancel.
    fn merge_repeats<const SIDES: usize>(&mut self) {
        // For each row, one more than the last column that had it, and its sums there.
        let (mut kept, size) = (0, self.size());
        let (mut seen_in, mut sums) = (vec![0; size], vec![[0.0; SIDES]; size]);
        let (rows, starts, sides) = (&mut self.rows[..], &mut self.starts[..], &mut self.values[..SIDES]);
        for column in 0..size {
            let (first, mut end) = (kept, kept);
            for entry in starts[column]..starts[column + 1] {
                let row = rows[entry];
                sums[row as usize].iter_mut().zip(&*sides).for_each(|(sum, values)| *sum += values[entry]);
                rows[end] = row;
                end += usize::from(std::mem::replace(&mut seen_in[row as usize], column as u32 + 1) <= column as u32);
            }
            for entry in first..end {
                let sums = std::mem::replace(&mut sums[rows[entry] as usize], [0.0; SIDES]);
                rows[kept] = rows[entry];
                sides.iter_mut().zip(sums).for_each(|(values, sum)| values[kept] = sum);
                kept += usize::from(sums != [0.0; SIDES]);
            }
            starts[column] = first;
        }
        starts[size] = kept;
        // The lists are copied, because a shrunk block would leave a hole too small for the next piece's entries.
        self.rows = self.rows[..kept].to_vec();
        sides.iter_mut().for_each(|values| *values = values[..kept].to_vec());
    }

    pub fn size(&self) -> usize {
        self.diagonal.len()
    }

    pub fn symmetry(&self) -> Symmetry {
        self.symmetry
    }

    /// A hash of the entries, which tells matrices of one pattern apart.
    pub fn hash(&self) -> u64 {
        let [one_side, other] = &self.values;
        rustc_hash::FxBuildHasher
            .hash_one([&self.diagonal, one_side, other].map(|it| bytemuck::cast_slice::<f64, u8>(it)))
    }

    pub fn diagonal(&self) -> Vec<f64> {
        self.diagonal.clone()
    }

    /// The rows, in no order, and the values of one side's column below the diagonal.
    #[inline]
    pub(super) fn column(&self, side: usize, column: usize) -> (&[u32], &[f64]) {
        let range = self.starts[column]..self.starts[column + 1];
        (&self.rows[range.clone()], &self.values[side][range])
    }

    /// The entries of one column below the diagonal, in no order.
    #[inline]
    pub fn pairs_of(&self, column: usize) -> impl Iterator<Item = Pair> + Clone {
        let ((rows, below), (_, beside)) = (self.column(0, column), self.column(self.symmetry.sides() - 1, column));
        let values = below.iter().zip(beside);
        rows.iter().zip(values).map(move |(&row, (&below, &beside))| (row, column as u32, [below, beside]))
    }

    fn pairs(&self) -> impl Iterator<Item = Pair> + Clone {
        (0..self.size()).flat_map(|column| self.pairs_of(column))
    }

    /// The matrix in which unknown `i` has the number `position[i]`.
    /// Multiplies each row and each column by its scale.
    pub fn scale(&mut self, scales: &[f64]) {
        for (column, scale) in scales.iter().enumerate() {
            self.diagonal[column] *= scale * scale;
            let range = self.starts[column]..self.starts[column + 1];
            for values in &mut self.values[..self.symmetry.sides()] {
                let entries = values[range.clone()].iter_mut().zip(&self.rows[range.clone()]);
                entries.for_each(|(value, &row)| *value *= scale * scales[row as usize]);
            }
        }
    }

    pub fn permuted(&self, position: &[u32]) -> Self {
        let mut diagonal = vec![0.0; self.size()];
        position.iter().zip(&self.diagonal).for_each(|(&position, &value)| diagonal[position as usize] = value);
        let moved = self.pairs().map(|(i, j, pair)| (position[i as usize], position[j as usize], pair));
        Self::bucketed(self.symmetry, diagonal, moved)
    }

    /// The matrix of this `size` in which unknown `i` has the number `numbers[i]`. Unknowns with one number add up, and
    /// those with a number beyond the size are left out.
    pub fn restricted(&self, numbers: &[u32], size: usize) -> Self {
        let mut triplets = Triplets::sized(self.symmetry, size, self.rows.len() * self.symmetry.sides());
        let is_kept = |number: u32| (number as usize) < size;
        numbers.iter().zip(&self.diagonal).filter(|it| is_kept(*it.0)).for_each(|(&i, &it)| triplets.add(i, i, it));
        for (i, j, [below, beside]) in self.pairs() {
            let (i, j) = (numbers[i as usize], numbers[j as usize]);
            if is_kept(i) && is_kept(j) {
                triplets.add(i, j, below);
                if i == j || self.symmetry == Symmetry::General {
                    triplets.add(j, i, beside);
                }
            }
        }
        Self::new(size, &triplets)
    }

    /// `y += factor A x`.
    pub fn multiply_add(&self, factor: f64, x: &[f64], y: &mut [f64]) {
        let (x, y) = (&x[..self.size()], &mut y[..self.size()]);
        let (rows, mut entry) = (&self.rows[..], 0);
        let [below, beside] = [0, self.symmetry.sides() - 1].map(|side| &self.values[side][..rows.len()]);
        for (j, (diagonal, &end)) in self.diagonal.iter().zip(&self.starts[1..]).enumerate() {
            let (scaled, mut sum) = (factor * x[j], diagonal * x[j]);
            while entry < end {
                let row = rows[entry] as usize;
                sum += beside[entry] * x[row];
                y[row] += below[entry] * scaled;
                entry += 1;
            }
            y[j] += factor * sum;
        }
    }
}

/// A factor for matrices that come without geometry, in minimum degree order.
pub struct SparseFactor(Box<dyn SolveCore<f64> + Send + Sync>);

impl SparseFactor {
    pub fn new(matrix: &SparseMatrix) -> Result<Self, Singular> {
        let size = matrix.size();
        let mut entries: Vec<_> = (0..size).map(|i| Triplet::new(i, i, matrix.diagonal[i])).collect();
        for (i, j, [below, beside]) in matrix.pairs() {
            let both = [Triplet::new(i as usize, j as usize, below), Triplet::new(j as usize, i as usize, beside)];
            entries.extend_from_slice(&both[..matrix.symmetry.sides()]);
        }
        let columns = SparseColMat::try_new_from_triplets(size, size, &entries).expect("the entries lie inside");
        if matrix.symmetry == Symmetry::Definite {
            return Ok(Self(Box::new(columns.sp_cholesky(faer::Side::Lower).map_err(|_| Singular)?)));
        }
        // A pivot of zero shows only in a solve.
        let (factor, mut trial) = (Self(Box::new(columns.sp_lu().map_err(|_| Singular)?)), vec![1.0; size]);
        factor.solve(&mut trial);
        max_abs(&trial).is_finite().then_some(factor).ok_or(Singular)
    }

    pub fn solve(&self, x: &mut [f64]) {
        let size = x.len();
        self.0.solve_in_place(faer::MatMut::from_column_major_slice_mut(x, size, 1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example(symmetry: Symmetry) -> SparseMatrix {
        let mut triplets = Triplets::new(symmetry, 0);
        for (i, j, value) in [(0, 0, 1.0), (0, 2, 2.0), (2, 0, 3.0), (0, 2, 4.0), (1, 1, 5.0), (2, 1, 7.0)] {
            triplets.add(i, j, value);
        }
        SparseMatrix::new(3, &triplets)
    }

    fn product(matrix: &SparseMatrix, x: [f64; 3]) -> [f64; 3] {
        let mut y = [0.5; 3];
        matrix.multiply_add(-1.0, &x, &mut y);
        y.map(|y| 0.5 - y)
    }

    #[test]
    fn entries_add_up_and_are_mirrored_only_in_a_definite_matrix() {
        assert_eq!(product(&example(Symmetry::Definite), [1.0, 10.0, 100.0]), [901.0, 750.0, 79.0]);
        assert_eq!(product(&example(Symmetry::General), [1.0, 10.0, 100.0]), [601.0, 50.0, 73.0]);
    }

    #[test]
    fn entries_that_are_zero_or_cancel_are_not_stored() {
        let mut triplets = Triplets::sized(Symmetry::General, 17, 0);
        let values = Lanes::from_fn(|lane| (lane % 3) as f64);
        triplets.add_mirrored(&std::array::from_fn(|lane| lane as u32 + 1), &[0; LANES], &values);
        [(2, 0), (0, 2), (5, 0)].into_iter().for_each(|(i, j)| triplets.add(i, j, -1.0));
        let matrix = SparseMatrix::new(17, &triplets);
        assert_eq!(matrix.column(0, 0).0, [3, 5, 6, 8, 9, 11, 12, 14, 15]);
        assert_eq!([0, 1].map(|side| matrix.column(side, 0).1[1]), [0.0, 1.0]);
    }

    #[test]
    fn a_permuted_matrix_has_the_permuted_product() {
        let permuted = example(Symmetry::General).permuted(&[2, 0, 1]);
        assert_eq!(product(&permuted, [10.0, 100.0, 1.0]), [50.0, 73.0, 601.0]);
        assert_eq!(permuted.diagonal(), [5.0, 0.0, 1.0]);
    }
}
