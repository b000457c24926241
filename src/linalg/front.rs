//! The dense work on one front. Each of its sides is a panel with a column for each pivot, and the square update matrix
//! of its border.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

use super::Singular;
use super::factor::{cholesky, lu};
use super::kernels::{axpy, vectorised};

/// Fronts with more pivots than this are worth the overhead of a blocked factorisation.
const FEW_PIVOTS: usize = 32;

/// Adds a child's update matrix, whose row `i` is the front's row `targets[i]`, to the front.
pub fn extend_add(child: &[f64], targets: &[u32], panel: &mut [f64], update: &mut [f64], pivots: usize, width: usize) {
    let (size, height) = (targets.len(), pivots + width);
    for (j, &target) in targets.iter().enumerate() {
        let target = target as usize;
        let (column, first_row) = match target.checked_sub(pivots) {
            None => (&mut panel[target * height..][..height], 0),
            Some(in_border) => (&mut update[in_border * width..][..width], pivots),
        };
        for (&row, value) in targets[j..].iter().zip(&child[j * size + j..]) {
            column[row as usize - first_row] += value;
        }
    }
}

/// Turns the panel into its columns of the Cholesky factor.
pub fn factor_definite(panel: &mut [f64], pivots: usize, height: usize) -> Result<(), Singular> {
    if pivots <= FEW_PIVOTS {
        return vectorised(
            #[inline(always)]
            || factor_narrow_panel(panel, pivots, height),
        );
    }
    let (mut top, below) = MatMut::from_column_major_slice_mut(panel, height, pivots).split_at_row_mut(pivots);
    cholesky(top.rb_mut())?;
    solve_lower_triangular_in_place(top.rb(), below.transpose_mut(), Par::Seq);
    Ok(())
}

/// Turns the two panels into their columns of `L` and of `Uᵀ`, and returns the order of the pivots' rows.
pub fn factor_general(panels: &mut [f64], pivots: usize, height: usize) -> Result<Vec<u32>, Singular> {
    let (lower, upper) = MatMut::from_column_major_slice_mut(panels, height, 2 * pivots).split_at_col_mut(pivots);
    let ((mut top, below), (mut upper_top, mut beside)) =
        (lower.split_at_row_mut(pivots), upper.split_at_row_mut(pivots));
    top.rb_mut().transpose_mut().copy_from_strict_triangular_lower(upper_top.rb());
    let rows = lu(top.rb_mut())?;
    if !rows.is_sorted() {
        let unordered = beside.to_owned();
        rows.iter().enumerate().for_each(|(j, &row)| beside.rb_mut().col_mut(j).copy_from(unordered.col(row as usize)));
    }
    upper_top.copy_from_triangular_lower(top.rb().transpose());
    solve_lower_triangular_in_place(upper_top.rb(), below.transpose_mut(), Par::Seq);
    solve_unit_lower_triangular_in_place(top.rb(), beside.transpose_mut(), Par::Seq);
    top.diagonal_mut().fill(1.0);
    Ok(rows)
}

/// Subtracts from one side's update matrix the product of its factored panel and the opposite side's.
pub fn subtract_product(update: &mut [f64], panels: [&[f64]; 2], pivots: usize, width: usize) {
    let [own, other] =
        panels.map(|panel| MatRef::from_column_major_slice(panel, pivots + width, pivots).subrows(pivots, width));
    let (update, full) = (MatMut::from_column_major_slice_mut(update, width, width), BlockStructure::Rectangular);
    matmul(update, BlockStructure::TriangularLower, Accum::Add, own, full, other.transpose(), full, -1.0, Par::Seq);
}

#[inline(always)]
fn factor_narrow_panel(panel: &mut [f64], pivots: usize, height: usize) -> Result<(), Singular> {
    for j in 0..pivots {
        let (done, rest) = panel.split_at_mut(j * height);
        let column = &mut rest[j..height];
        let earlier = |k: usize| &done[k * height + j..(k + 1) * height];
        // Four earlier columns at a time, so that this one passes through the registers less often.
        for k in (0..j - j % 4).step_by(4) {
            let (a, b, c, d) = (earlier(k), earlier(k + 1), earlier(k + 2), earlier(k + 3));
            let (fa, fb, fc, fd) = (a[0], b[0], c[0], d[0]);
            for ((((value, a), b), c), d) in column.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                *value -= (fa * a + fb * b) + (fc * c + fd * d);
            }
        }
        for k in j - j % 4..j {
            axpy(column, -earlier(k)[0], earlier(k));
        }
        if column[0].is_nan() || column[0] <= 0.0 {
            return Err(Singular);
        }
        let inverse_root = 1.0 / column[0].sqrt();
        column.iter_mut().for_each(|value| *value *= inverse_root);
    }
    Ok(())
}
