//! Blocks of eight by eight numbers, worked on in registers. Their first `PAD` columns are not used.

use super::simd::{F64x8, Simd, unrolled};

/// A tile in memory, column after column.
pub type Tile = [F64x8; 8];
/// A tile in registers, with a vector for each column.
pub type Block<S> = [<S as Simd>::Vector; 8];

#[inline(always)]
pub fn load<S: Simd>(s: S, tile: &Tile) -> Block<S> {
    let mut block = [s.splat(0.0); 8];
    unrolled!(K from 0 => block[K] = s.load(&tile[K]));
    block
}

#[inline(always)]
pub fn store<S: Simd>(s: S, tile: &mut Tile, block: Block<S>) {
    unrolled!(K from 0 => tile[K] = s.to_array(block[K]));
}

/// Subtracts `A D Bᵀ`, for the columns of `A` and `B` that the diagonal `D` has.
#[inline(always)]
pub fn subtract_product<S: Simd>(s: S, block: &mut Block<S>, a: &[F64x8], d: &[f64], b: &[F64x8]) {
    if S::HAS_SPARE_REGISTERS {
        subtract_from_columns::<S, 0, 8>(s, block, a, d, b);
    } else {
        subtract_from_columns::<S, 0, 4>(s, block, a, d, b);
        subtract_from_columns::<S, 4, 8>(s, block, a, d, b);
    }
}

#[inline(always)]
fn subtract_from_columns<S: Simd, const FIRST: usize, const END: usize>(
    s: S,
    block: &mut Block<S>,
    a: &[F64x8],
    d: &[f64],
    b: &[F64x8],
) {
    let (a, b) = (&a[..d.len()], &b[..d.len()]);
    for k in 0..d.len() {
        let scaled = s.mul(s.load(&a[k]), s.splat(d[k]));
        unrolled!(J from FIRST => if J < END { block[J] = s.sub_product(block[J], scaled, s.splat(b[k][J])) });
    }
}

/// Turns the lower triangle of each side into that of the unit `L` or `Uᵀ` in `L D U`, and returns `D` and its inverse.
#[inline(always)]
pub fn factor<S: Simd, const PAD: usize, const SIDES: usize>(s: S, sides: &mut [Block<S>; SIDES]) -> [F64x8; 2] {
    let (mut pivots, mut inverses) = ([0.0; 8], [0.0; 8]);
    unrolled!(K from PAD => {
        let opposite = [s.to_array(sides[SIDES - 1][K]), s.to_array(sides[0][K])];
        (pivots[K], inverses[K]) = (opposite[0][K], 1.0 / opposite[0][K]);
        eliminate::<S, K>(s, &mut sides[0], &opposite[0], inverses[K]);
        if const { SIDES == 2 } {
            eliminate::<S, K>(s, &mut sides[SIDES - 1], &opposite[1], inverses[K]);
        }
    });
    [pivots, inverses]
}

#[inline(always)]
fn eliminate<S: Simd, const K: usize>(s: S, block: &mut Block<S>, row: &F64x8, inverse: f64) {
    block[K] = s.mul(block[K], s.splat(inverse));
    unrolled!(J from K + 1 => block[J] = s.sub_product(block[J], block[K], s.splat(row[J])));
}

/// Multiplies the block by `L⁻ᵀ D⁻¹` from the right. Only what lies below the diagonal of the unit `L` is read.
#[inline(always)]
pub fn solve_upper<S: Simd, const PAD: usize>(s: S, block: &mut Block<S>, lower: &Tile, inverses: &F64x8) {
    unrolled!(K from PAD => {
        unrolled!(J from K + 1 => block[J] = s.sub_product(block[J], block[K], s.splat(lower[K][J])));
        block[K] = s.mul(block[K], s.splat(inverses[K]));
    });
}

/// Multiplies the block by `L⁻¹` from the right.
#[inline(always)]
pub fn solve_lower<S: Simd, const PAD: usize>(s: S, block: &mut Block<S>, lower: &Tile) {
    unrolled!(K down to PAD => {
        unrolled!(J down to K + 1 => block[K] = s.sub_product(block[K], block[J], s.splat(lower[K][J])));
    });
}
