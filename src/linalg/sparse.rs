//! Sparse symmetric matrices, stored as the columns of their lower triangle.

use faer::linalg::solvers::Solve;
use faer::sparse::linalg::solvers::Llt;
use faer::sparse::{SparseColMat, Triplet};

use super::NotPositiveDefinite;

/// Entries in any order. Repeated ones add up, and each also stands for its mirror image.
#[derive(Default)]
pub struct Triplets(Vec<(u32, u32, f64)>);

impl Triplets {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    #[inline]
    pub fn add(&mut self, i: u32, j: u32, value: f64) {
        if value != 0.0 {
            self.0.push((i.max(j), i.min(j), value));
        }
    }
}

pub struct SymmetricMatrix {
    starts: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<f64>,
}

impl SymmetricMatrix {
    pub fn new(size: usize, triplets: &Triplets) -> Self {
        let mut matrix = Self::bucketed(size, triplets.0.iter().copied());
        matrix.merge_repeats();
        matrix
    }

    fn bucketed(size: usize, entries: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Self {
        let mut starts = vec![0; size + 2];
        entries.clone().for_each(|(_, column, _)| starts[column as usize + 2] += 1);
        for column in 2..size + 2 {
            starts[column] += starts[column - 1];
        }
        let count = starts[size + 1];
        let (mut rows, mut values) = (vec![0; count], vec![0.0; count]);
        entries.for_each(|(row, column, value)| {
            let next = &mut starts[column as usize + 1];
            (rows[*next], values[*next]) = (row, value);
            *next += 1;
        });
        starts.pop();
        Self { starts, rows, values }
    }

    fn merge_repeats(&mut self) {
        // One more than the index at which each row was last kept.
        let mut kept_at = vec![0; self.size()];
        let mut kept = 0;
        for column in 0..self.size() {
            let first = kept;
            for entry in self.starts[column]..self.starts[column + 1] {
                let (row, value) = (self.rows[entry], self.values[entry]);
                let slot = &mut kept_at[row as usize];
                if *slot > first {
                    self.values[*slot - 1] += value;
                } else {
                    (self.rows[kept], self.values[kept]) = (row, value);
                    kept += 1;
                    *slot = kept;
                }
            }
            self.starts[column] = first;
        }
        *self.starts.last_mut().expect("there is one start more than columns") = kept;
        // Copies, because a shrunk block would leave a hole too small for the next piece's entries.
        (self.rows, self.values) = (self.rows[..kept].to_vec(), self.values[..kept].to_vec());
    }

    pub fn size(&self) -> usize {
        self.starts.len() - 1
    }

    /// The rows, in no order, and the values of a column.
    #[inline]
    pub fn column(&self, column: usize) -> (&[u32], &[f64]) {
        let range = self.starts[column]..self.starts[column + 1];
        (&self.rows[range.clone()], &self.values[range])
    }

    fn entries(&self) -> impl Iterator<Item = (u32, u32, f64)> + Clone {
        (0..self.size()).flat_map(|column| {
            let (rows, values) = self.column(column);
            rows.iter().zip(values).map(move |(&row, &value)| (row, column as u32, value))
        })
    }

    /// The matrix in which unknown `i` has the number `position[i]`.
    pub fn permuted(&self, position: &[u32]) -> Self {
        let moved = self.entries().map(|(row, column, value)| {
            let (i, j) = (position[row as usize], position[column as usize]);
            (i.max(j), i.min(j), value)
        });
        Self::bucketed(self.size(), moved)
    }
}

/// A Cholesky factor for matrices that come without geometry, in minimum degree order.
pub struct SparseFactor(Llt<usize, f64>);

impl SparseFactor {
    pub fn new(matrix: &SymmetricMatrix) -> Result<Self, NotPositiveDefinite> {
        let entries: Vec<_> =
            matrix.entries().map(|(i, j, value)| Triplet::new(i as usize, j as usize, value)).collect();
        let matrix = SparseColMat::try_new_from_triplets(matrix.size(), matrix.size(), &entries)
            .expect("the entries lie inside the matrix");
        matrix.sp_cholesky(faer::Side::Lower).map(Self).map_err(|_| NotPositiveDefinite)
    }

    pub fn solve(&self, x: &mut [f64]) {
        let size = x.len();
        self.0.solve_in_place(faer::MatMut::from_column_major_slice_mut(x, size, 1));
    }
}
