//! A matrix pencil, `A + factor B`, whose two matrices share one pattern so that any member is quick to form.

use itertools::izip;

use super::{SparseMatrix, axpy};

pub struct Pencil {
    /// `A`, with zeros where only `B` has entries.
    base: SparseMatrix,
    diagonal: Vec<f64>,
    /// The entries of `B`, laid out like those of `base`.
    values: [Vec<f64>; 2],
}

impl Pencil {
    /// The two matrices must be of one size and symmetry.
    pub fn new(a: &SparseMatrix, b: &SparseMatrix) -> Self {
        let (size, symmetry) = (a.size(), a.symmetry());
        let (mut starts, mut rows) = (vec![0], Vec::new());
        let (mut values, mut places) = <([[Vec<f64>; 2]; 2], Vec<usize>)>::default();
        places.resize(size, usize::MAX);
        for column in 0..size {
            for (term, matrix) in [a, b].into_iter().enumerate() {
                for (row, _, pair) in matrix.pairs_of(column) {
                    let place = &mut places[row as usize];
                    if !(starts[column]..rows.len()).contains(place) {
                        *place = rows.len();
                        rows.push(row);
                        values.iter_mut().flat_map(|sides| &mut sides[..symmetry.sides()]).for_each(|it| it.push(0.0));
                    }
                    izip!(&mut values[term][..symmetry.sides()], pair).for_each(|(side, value)| side[*place] = value);
                }
            }
            starts.push(rows.len());
        }
        let [of_a, values] = values;
        let base = SparseMatrix { symmetry, diagonal: a.diagonal(), starts, rows, values: of_a };
        Self { base, diagonal: b.diagonal(), values }
    }

    pub fn at(&self, factor: f64) -> SparseMatrix {
        let mut member = self.base.clone();
        axpy(&mut member.diagonal, factor, &self.diagonal);
        izip!(&mut member.values, &self.values).for_each(|(sums, terms)| axpy(sums, factor, terms));
        member
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Symmetry, Triplets};
    use super::*;

    #[test]
    fn a_member_has_the_sum_of_the_products_though_the_patterns_differ() {
        for symmetry in [Symmetry::Definite, Symmetry::General] {
            let matrix = |entries: &[(u32, u32, f64)]| {
                let mut triplets = Triplets::new(symmetry, 0);
                entries.iter().for_each(|&(i, j, value)| triplets.add(i, j, value));
                SparseMatrix::new(4, &triplets)
            };
            let a = matrix(&[(0, 0, 1.0), (2, 0, 2.0), (1, 3, 3.0), (3, 3, 4.0)]);
            let b = matrix(&[(1, 1, 5.0), (0, 2, 6.0), (3, 0, 7.0), (2, 1, 8.0), (3, 2, 9.0)]);
            let (x, mut got, mut wanted) = ([1.0, 10.0, 100.0, 1000.0], [0.0; 4], [0.0; 4]);
            Pencil::new(&a, &b).at(0.5).multiply_add(1.0, &x, &mut got);
            a.multiply_add(1.0, &x, &mut wanted);
            b.multiply_add(0.5, &x, &mut wanted);
            assert_eq!(got, wanted);
        }
    }
}
