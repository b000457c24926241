//! The coarse matrix `Pᵀ A P`.
//!
//! With `H` the lower half of `A`, its diagonal halved, and `H'` that of `Aᵀ`, it is `Pᵀ H P + (Pᵀ H' P)ᵀ`. A symmetric
//! matrix thus costs one product with half its entries.

use super::{Builder, RowSums, Rows, Tile, TiledMatrix, tile};
use crate::linalg::vectorised;

/// The Galerkin product `Pᵀ A P`, where `size` is the number of coarse nodes.
pub fn galerkin<const N: usize, const M: usize>(
    matrix: &TiledMatrix<N>,
    interpolation: &Rows<Tile<N, M>>,
    size: usize,
) -> TiledMatrix<M> {
    let supports = interpolation.by_column(size, |_| true);
    let half = |side: usize| {
        vectorised(
            #[inline(always)]
            || half_product(matrix, side, interpolation, &supports),
        )
    };
    let halves: Vec<_> = (0..matrix.symmetry().sides()).map(half).collect();
    let (own, mirror) = (&halves[0], &halves[halves.len() - 1]);

    let mut counts = vec![0; size];
    for row in 0..size {
        own.row(row).filter(|entry| entry.0 != row).for_each(|(column, _)| counts[row.max(column)] += 1);
    }
    let mut coarse = Builder::new(matrix.symmetry(), &counts);
    for row in 0..size {
        for ((column, own), (_, mirror)) in own.row(row).zip(mirror.row(row)) {
            if column == row {
                *coarse.diagonal(row) = tile::transposed(mirror);
                tile::add(coarse.diagonal(row), 1.0, own);
            } else {
                coarse.open(row, column, [own, mirror]);
            }
        }
    }
    coarse.finish(|_| true)
}

/// `Pᵀ H P` for one side of the matrix. It is formed row by row, so that `Pᵀ H` is never stored.
#[inline(always)]
fn half_product<const N: usize, const M: usize>(
    matrix: &TiledMatrix<N>,
    side: usize,
    interpolation: &Rows<Tile<N, M>>,
    supports: &Rows<u32>,
) -> Rows<Tile<M, M>> {
    let mut product = Rows::with_capacity(supports.len(), 32 * supports.len());
    let (mut restricted, mut sums) = (RowSums::<M, N>::new(matrix.size()), RowSums::new(supports.len()));
    for row in 0..supports.len() {
        for (node, &index) in supports.row(row) {
            let (weight, mut halved) = (tile::transposed(&interpolation.entries[index as usize]), tile::zero());
            let diagonal = &matrix.diagonal[node];
            tile::add(&mut halved, 0.5, &if side == 0 { *diagonal } else { tile::transposed(diagonal) });
            tile::add_product(restricted.entry(node as u32), &weight, &halved);
            for (other, tiles) in matrix.earlier(node) {
                tile::add_product(restricted.entry(other as u32), &weight, tiles[side]);
            }
        }
        restricted.drain(
            #[inline(always)]
            |node, tile| {
                for (column, weight) in interpolation.row(node as usize) {
                    tile::add_product(sums.entry(column as u32), tile, weight);
                }
            },
        );
        sums.append_to(&mut product);
    }
    product
}
