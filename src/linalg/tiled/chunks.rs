//! Rows of tiles in single precision, cut into chunks of equal length. A loop over whole rows would mispredict the end of
//! each, which on an unstructured mesh costs as much as the arithmetic.

use std::array::from_fn;

use super::{Tile, tile};
use crate::linalg::simd::prefetch;

/// The tiles of a chunk. A vector has this many spare nodes at its end, which the padding of short chunks points to.
pub const CHUNK: usize = 4;
/// The prefetch distance in bytes.
const PREFETCH_DISTANCE: usize = 8192;

/// The values of a node.
pub type Values<const N: usize> = [f32; N];

pub struct Chunk<const N: usize> {
    row: u32,
    columns: [u32; CHUNK],
    tiles: [Tile<N, N, f32>; CHUNK],
}

/// Appends the chunks of a row, which are at least one, to those of a matrix with `size` nodes.
#[inline(always)]
pub fn push_row<const N: usize>(chunks: &mut Vec<Chunk<N>>, size: usize, row: usize, entries: (&[u32], &[Tile<N, N>])) {
    for first in (0..entries.0.len().max(1)).step_by(CHUNK) {
        let mut chunk =
            Chunk { row: row as u32, columns: from_fn(|k| (size + k) as u32), tiles: [[[0.0; N]; N]; CHUNK] };
        for (k, (&column, entry)) in entries.0[first..].iter().zip(&entries.1[first..]).take(CHUNK).enumerate() {
            (chunk.columns[k], chunk.tiles[k]) = (column, tile::rounded(entry));
        }
        chunks.push(chunk);
    }
}

/// `a x`.
#[inline(always)]
pub fn times<const R: usize, const C: usize>(a: &Tile<R, C, f32>, x: &Values<C>) -> Values<R> {
    let mut product = [0.0; R];
    for i in 0..R {
        product[i] = a[i][0] * x[0];
        for j in 1..C {
            product[i] += a[i][j] * x[j];
        }
    }
    product
}

/// `aᵀ x`.
#[inline(always)]
pub fn transposed_times<const R: usize, const C: usize>(a: &Tile<R, C, f32>, x: &Values<R>) -> Values<C> {
    let mut product = a[0];
    for j in 0..C {
        product[j] *= x[0];
        for i in 1..R {
            product[j] += a[i][j] * x[i];
        }
    }
    product
}

/// `y += factor x`.
#[inline(always)]
pub fn add<const N: usize>(y: &mut Values<N>, factor: f32, x: Values<N>) {
    for i in 0..N {
        y[i] += factor * x[i];
    }
}

impl<const N: usize> Chunk<N> {
    #[inline(always)]
    pub fn row(&self) -> usize {
        self.row as usize
    }

    /// `y -= A x`, for these entries of `A`.
    #[inline(always)]
    pub fn gather(&self, x: &[Values<N>], y: &mut [Values<N>]) {
        let [a, b, c, d] = &self.tiles;
        let [i, j, k, l] = self.columns;
        let (mut sum, mut more) = (times(a, &x[i as usize]), times(b, &x[j as usize]));
        add(&mut sum, 1.0, times(c, &x[k as usize]));
        add(&mut more, 1.0, times(d, &x[l as usize]));
        add(&mut sum, 1.0, more);
        add(&mut y[self.row()], -1.0, sum);
    }

    /// `y -= Aᵀ x`, for these entries of `A`.
    #[inline(always)]
    pub fn scatter(&self, x: &[Values<N>], y: &mut [Values<N>]) {
        let value = x[self.row()];
        for k in 0..CHUNK {
            add(&mut y[self.columns[k] as usize], -1.0, transposed_times(&self.tiles[k], &value));
        }
    }

    /// Prefetches for a sweep from the last chunk to the first, which the hardware follows poorly.
    #[inline(always)]
    pub fn prefetch_earlier(&self) {
        let start = std::ptr::from_ref(self).wrapping_byte_sub(PREFETCH_DISTANCE);
        for line in 0..size_of::<Self>().div_ceil(64) {
            prefetch(start.wrapping_byte_add(64 * line));
        }
    }
}
