//! A matrix times a vector, from the vector's differences. The differences avoid cancellation where the vector is
//! nearly constant.

use std::array::from_fn;
use std::ops::Range;

use super::{Tile, TiledMatrix, tile};
use crate::linalg::vectorised;

/// A matrix prepared for products with differences: the diagonal of `matrix` holds the sums of the rows.
pub struct Multiplier<const N: usize> {
    matrix: TiledMatrix<N>,
}

impl<const N: usize> Multiplier<N> {
    /// Takes the `row_sums` if the caller knows them free of cancellation, and otherwise adds up the rows.
    pub fn new(mut matrix: TiledMatrix<N>, row_sums: Option<Vec<Tile<N, N>>>) -> Self {
        let add_up = || {
            let mut sums = matrix.diagonal.clone();
            for node in 0..matrix.size() {
                for (other, [own, mirror]) in matrix.earlier(node) {
                    tile::add(&mut sums[node], 1.0, own);
                    tile::add(&mut sums[other], 1.0, &tile::transposed(mirror));
                }
            }
            sums
        };
        matrix.diagonal = row_sums.unwrap_or_else(add_up);
        Self { matrix }
    }

    pub fn row_sums(&self) -> &[Tile<N, N>] {
        &self.matrix.diagonal
    }

    /// Adds to `y` what the couplings of some `nodes` with themselves and with earlier ones give.
    pub fn add_product(&self, nodes: Range<usize>, x: &[f64], y: &mut [f64]) {
        let (x, y) = (x.as_chunks::<N>().0, y.as_chunks_mut::<N>().0);
        vectorised(
            #[inline(always)]
            || {
                for node in nodes {
                    let (x_node, mut sum) = (x[node], y[node]);
                    tile::add_times(&mut sum, 1.0, &self.matrix.diagonal[node], &x_node);
                    for (other, [own, mirror]) in self.matrix.earlier(node) {
                        let difference = from_fn(|i| x[other][i] - x_node[i]);
                        tile::add_times(&mut sum, 1.0, own, &difference);
                        tile::add_transposed_times(&mut y[other], -1.0, mirror, &difference);
                    }
                    y[node] = sum;
                }
            },
        );
    }
}
