//! Factors of dense matrices: `L D Lᵀ` if they are definite, else `L D U` with rows exchanged.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::ldlt::factor as ldlt;
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::prelude::ReborrowMut;
use faer::{Mat, MatMut, Par};

use super::packed::{PackedPanels, Precision};
use super::panel::{Panel, PanelShape};
use super::simd::{Aligned, with_simd};
use super::{Dense, Singular, Symmetry};

/// Overwrites the matrix with `L`, less its unit diagonal, and `U`. Returns the row permutation: for each row of the
/// factors, the row of the matrix.
pub(super) fn lu(mut matrix: MatMut<'_, f64>) -> Result<Vec<u32>, Singular> {
    let size = matrix.nrows();
    let (mut rows, mut inverse) = (vec![0; size], vec![0; size]);
    let mut scratch = MemBuffer::new(lu_in_place_scratch::<u32, f64>(size, size, Par::Seq, Default::default()));
    lu_in_place(matrix.rb_mut(), &mut rows, &mut inverse, Par::Seq, MemStack::new(&mut scratch), Default::default());
    (0..size).all(|i| matrix[(i, i)].is_normal()).then_some(rows).ok_or(Singular)
}

/// The unknowns that would, if constrained, leave a semidefinite matrix no pivot below `threshold` times its entry of
/// `scales`.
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

/// A factor for solving with many columns at once.
pub struct DenseFactor(Panel);

impl DenseFactor {
    /// Factors a square matrix. Only the lower triangle of a definite one is read.
    pub fn new(matrix: Mat<f64>, symmetry: Symmetry) -> Result<Self, Singular> {
        Self::of(&Dense::new(matrix.as_ref(), symmetry))
    }

    pub fn of(matrix: &Dense) -> Result<Self, Singular> {
        let (mut panel, size) = (Panel::default(), matrix.size());
        panel.reshape(PanelShape { pivots: size, border: 0 }, matrix.symmetry());
        for j in 0..size {
            (0..panel.sides).for_each(|side| panel.set_column(side, j, matrix.column_and_row(j)[side]));
        }
        if size > 0 {
            panel.factor()?;
        }
        Ok(Self(panel))
    }

    pub fn pivot(&self, i: usize) -> f64 {
        self.0.pivots()[i]
    }

    /// `A⁻¹ B`.
    pub fn solve(&self, columns: Mat<f64>) -> Mat<f64> {
        self.solve_ordered(0, columns, [&self.0.order, &[]])
    }

    /// `A⁻ᵀ B`.
    pub fn solve_transposed(&self, columns: Mat<f64>) -> Mat<f64> {
        self.solve_ordered(self.0.sides - 1, columns, [&[], &self.0.order])
    }

    /// Solves with row permutations: `orders` has that of the right-hand sides and that of the solutions. An empty
    /// permutation is the identity.
    fn solve_ordered(&self, lower: usize, mut columns: Mat<f64>, orders: [&[u32]; 2]) -> Mat<f64> {
        let (shape, mut work) = (self.0.shape, Aligned::default());
        work.reserve(64 * shape.block_columns());
        let rows = &mut work.as_chunks_mut::<8>().0[..8 * shape.block_columns()];
        let place = |order: &[u32], i: usize| order.get(i).map_or(i, |&row| row as usize);
        for first in (0..columns.ncols()).step_by(8) {
            let batch = first..columns.ncols().min(first + 8);
            rows.fill([0.0; 8]);
            for j in batch.clone() {
                let (column, rows) = (columns.col_as_slice(j), rows[shape.pad()..].iter_mut().enumerate());
                rows.for_each(|(i, row)| row[j % 8] = column[place(orders[0], i)]);
            }
            self.0.solve(lower, rows.as_chunks_mut().0);
            for j in batch {
                let (column, rows) = (columns.col_as_slice_mut(j), rows[shape.pad()..].iter().enumerate());
                rows.for_each(|(i, row)| column[place(orders[1], i)] = row[j % 8]);
            }
        }
        columns
    }

    pub fn packed<T: Precision>(self) -> PackedFactor<T> {
        let Self(panel) = self;
        let side = |side: usize| {
            let mut packed = PackedPanels::with_capacity(panel.shape.entries());
            packed.push(&panel, side);
            packed
        };
        let sides = (0..panel.sides).filter(|_| panel.shape.pivots > 1).map(side).collect();
        let rows = if panel.order.is_sorted() { Vec::new() } else { panel.order.clone() };
        PackedFactor { sides, inverse_pivots: panel.inverse_pivots().to_vec(), rows }
    }
}

/// A factor for solving with one vector: `L D U` with unit diagonals in `L` and `U`, so that both fit `f32` in any
/// units. Solves compute in `f64`, and stay symmetric and positive definite for a definite matrix however `L` was
/// rounded.
pub struct PackedFactor<T> {
    /// `L`, and `Uᵀ` if it differs. None if there is nothing beside the diagonal.
    sides: Vec<PackedPanels<T>>,
    inverse_pivots: Vec<f64>,
    /// The row permutation, which is empty if no rows were exchanged.
    rows: Vec<u32>,
}

impl<T: Precision> PackedFactor<T> {
    pub fn solve(&self, x: &mut [f64]) {
        let divide = |x: &mut [f64]| x.iter_mut().zip(&self.inverse_pivots).for_each(|(x, inverse)| *x *= inverse);
        let (Some(lower), Some(upper)) = (self.sides.first(), self.sides.last()) else { return divide(x) };
        if !self.rows.is_empty() {
            let ordered: Vec<f64> = self.rows.iter().map(|&row| x[row as usize]).collect();
            x.copy_from_slice(&ordered);
        }
        let shape = PanelShape { pivots: self.inverse_pivots.len(), border: 0 };
        let x = &mut x[..shape.pivots];
        lower.prefetch();
        with_simd!(|s| {
            lower.forward(s, 0, x, &mut [], 0);
            divide(x);
            upper.backward(s, shape.entries(), x, &[], 0);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::super::simd::tests::on_all_instructions;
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
        on_all_instructions(assert_undoes);
    }

    fn assert_undoes() {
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
