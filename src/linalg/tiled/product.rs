//! A matrix times a vector, from the vector's differences. These keep their digits where it is nearly level.

use std::array::from_fn;
use std::ops::Range;

use super::{Tile, TiledMatrix, tile};
use crate::linalg::vectorised;

/// The diagonal of `matrix` holds the sums of the rows.
pub struct Multiplier<const N: usize> {
    matrix: TiledMatrix<N>,
}

impl<const N: usize> Multiplier<N> {
    /// The caller may know the `row_sums` free of cancellation.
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
                    let (level, mut sum) = (x[node], y[node]);
                    tile::add_times(&mut sum, 1.0, &self.matrix.diagonal[node], &level);
                    for (other, [own, mirror]) in self.matrix.earlier(node) {
                        let rise = from_fn(|i| x[other][i] - level[i]);
                        tile::add_times(&mut sum, 1.0, own, &rise);
                        tile::add_transposed_times(&mut y[other], -1.0, mirror, &rise);
                    }
                    y[node] = sum;
                }
            },
        );
    }
}
