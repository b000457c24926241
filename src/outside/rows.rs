//! The tables of numbers that programs in file mode write.

use std::path::Path;

use itertools::Itertools;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::Error;
use crate::mesh::point::{self, Bounds, Point};

/// Parses a number as C or Fortran prints it. Fortran may write `D` for `E`, and drops the letter before an exponent of
/// three digits.
fn number(word: &str) -> Option<f64> {
    let word = word.replace(['d', 'D'], "e");
    word.parse().ok().or_else(|| {
        let (mantissa, exponent) = word.split_at(word.rfind(['+', '-'])?);
        (mantissa.contains('.') && exponent.len() == 4).then(|| format!("{mantissa}e{exponent}").parse().ok())?
    })
}

/// Reads the lines that hold nothing but numbers, which must all have one length. Other lines are titles or comments.
pub fn read(path: &Path) -> Result<Vec<Vec<f64>>, Error> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let row = |line: &str| {
        let words = line.split(|c: char| c.is_whitespace() || ",;\u{feff}".contains(c));
        words.filter(|word| !word.is_empty()).map(number).collect::<Option<Vec<f64>>>().filter(|row| !row.is_empty())
    };
    let mut rows = String::from_utf8_lossy(&bytes).lines().filter_map(row).collect_vec();
    // Many programs begin with the number of rows.
    if rows.len() > 1 && rows[0] == [(rows.len() - 1) as f64] && rows[1].len() > 1 {
        rows.remove(0);
    }
    match rows.iter().map(Vec::len).all_equal_value() {
        Ok(_) => Ok(rows),
        Err(_) if rows.is_empty() => Err(format!("{} holds no numbers", path.display()).into()),
        Err(_) => Err(format!("the rows of numbers in {} differ in length", path.display()).into()),
    }
}

pub fn point_of(row: &[f64], columns: &[usize]) -> Point {
    std::array::from_fn(|axis| columns.get(axis).map_or(0.0, |&column| row[column]))
}

/// For each of the `wanted` points, the row that has its coordinates in these `columns`, to five digits.
pub fn find(path: &Path, rows: &[Vec<f64>], columns: &[usize], wanted: &[Point]) -> Result<Vec<usize>, Error> {
    let bounds = Bounds::of(wanted.iter().copied());
    let slack = 1e-5 * (bounds.diagonal() + point::norm(bounds.centre()));
    let sites = rows.iter().enumerate().map(|(index, row)| GeomWithData::new(point_of(row, columns), index));
    let tree = RTree::bulk_load(sites.filter(|site| point::norm(*site.geom()).is_finite()).collect());
    let mut is_taken = vec![false; rows.len()];
    let find = |&x: &Point| match tree.nearest_neighbor(x) {
        Some(site) if point::distance(*site.geom(), x) <= slack && !is_taken[site.data] => {
            is_taken[site.data] = true;
            Ok(site.data)
        }
        _ => Err(format!("{} has no row for the point {}", path.display(), point::describe(x, columns.len())).into()),
    };
    wanted.iter().map(find).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_fortran_writes_them() {
        let words = ["1.5D+02", "-0.25-100", "3", "1e-3", "1-2", "******", "and"];
        assert_eq!(words.map(number), [Some(150.0), Some(-0.25e-100), Some(3.0), Some(1e-3), None, None, None]);
    }
}
