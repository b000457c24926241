//! `diffusion`: a scalar, a diagonal or a matrix. What is constant is checked here, the rest when it is evaluated.

use itertools::Itertools;

use super::Diffusion;
use super::item::{Item, Value};
use super::reader::Reader;
use super::values::{Context, Range};
use crate::expr::Expr;

/// The round-off allowed in the tests of symmetry and definiteness, relative to the diagonal.
const ROUND_OFF: f64 = 1e-13;

pub fn read(reader: &mut Reader, item: &Item) -> Option<Diffusion> {
    let entries = match &item.value {
        Value::List(entries) => entries,
        _ => return positive(reader, item).map(Diffusion::Scalar),
    };
    let dim = entries.len();
    if !(2..=3).contains(&dim) {
        return reader.expected(item, "a number, a diagonal [kx, ky] or a matrix [[kxx, kxy], [kxy, kyy]]");
    }
    reader.implies_dimension(item, dim, if dim == 2 { "a tensor of size 2" } else { "a tensor of size 3" });
    if entries.iter().all(|entry| entry.as_list().is_none()) {
        let diagonal = reader.each(entries, positive)?;
        let entry = |i: usize, j: usize| if i == j { diagonal[i].clone() } else { Expr::constant(0.0) };
        return Some(Diffusion::Tensor((0..dim).map(|i| (0..dim).map(|j| entry(i, j)).collect()).collect()));
    }
    let mut rows = reader.each(entries, |reader, row| {
        let row = reader.tuple(row, dim, &format!("a row of {dim} entries"))?;
        reader.each(row, |reader, entry| reader.expr(entry, Context::DIFFUSION))
    })?;
    symmetrise(reader, item, &mut rows)?;
    if !may_be_definite(&rows) {
        let fix = "the diagonal must be positive and outweigh the rest, as in kxx * kyy > kxy^2";
        return reader.reject(item, format!("is not positive definite; {fix}"));
    }
    Some(Diffusion::Tensor(rows))
}

fn positive(reader: &mut Reader, item: &Item) -> Option<Expr> {
    Some(reader.limited(item, Context::DIFFUSION, &Range::POSITIVE)?.value)
}

/// Makes constant entries that differ from their mirror images by round-off equal to them.
fn symmetrise(reader: &mut Reader, item: &Item, rows: &mut [Vec<Expr>]) -> Option<()> {
    for (i, j) in pairs(rows.len()) {
        let (Some(upper), Some(lower)) = (rows[i][j].as_constant(), rows[j][i].as_constant()) else { continue };
        let size = [i, j].iter().filter_map(|&k| rows[k][k].as_constant()).fold(upper.abs(), f64::max);
        if (upper - lower).abs() > ROUND_OFF * size {
            let cause = format!("row {} has {upper} where row {} has {lower}", i + 1, j + 1);
            return reader.reject(item, format!("is not symmetric: {cause}; make the two equal"));
        }
        rows[j][i] = rows[i][j].clone();
    }
    Some(())
}

/// Whether every principal minor that is constant is positive, after scaling the diagonal to ones.
fn may_be_definite(rows: &[Vec<Expr>]) -> bool {
    let entry = |i: usize, j: usize| rows[i][j].as_constant();
    let scaled = |i: usize, j: usize| Some(entry(i, j)? / entry(i, i)?.sqrt() / entry(j, j)?.sqrt());
    let determinant = || {
        let (a, b, c) = (scaled(0, 1)?, scaled(0, 2)?, scaled(1, 2)?);
        Some(1.0 + 2.0 * a * b * c - a * a - b * b - c * c)
    };
    (0..rows.len()).filter_map(|i| entry(i, i)).all(|diagonal| diagonal > 0.0)
        && pairs(rows.len()).filter_map(|(i, j)| scaled(i, j)).all(|a| 1.0 - a * a > ROUND_OFF)
        && (rows.len() == 2 || determinant().is_none_or(|determinant| determinant > ROUND_OFF))
}

/// The positions above the diagonal.
fn pairs(dim: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..dim).cartesian_product(0..dim).filter(|(i, j)| i < j)
}
