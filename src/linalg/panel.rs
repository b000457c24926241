//! The columns of a dense matrix that belong to some pivots, in tiles, and their factorisation as `L D U` with unit
//! diagonals in `L` and `U`. One side holds `L`, and the last `Uᵀ`.

use faer::Mat;

use super::factor::lu;
use super::kernels::max_abs;
use super::simd::{Aligned, Octet, Simd, eight, unrolled, with_constant, with_simd};
use super::tile::{self, Block, Tile};
use super::{Singular, Symmetry};

/// Rows stay in their order while no pivot has an entry below it, among the pivots, of more than this many times its size.
const MAX_MULTIPLIER: f64 = 4.0;

/// Rows and columns are padded in front so that the pivots end with a tile. A strip is a column of tiles.
#[derive(Clone, Copy, Default)]
pub struct Outline {
    pub pivots: usize,
    /// The number of rows below the pivots.
    pub border: usize,
}

impl Outline {
    #[inline(always)]
    pub fn pad(self) -> usize {
        self.pivots.wrapping_neg() % 8
    }

    #[inline(always)]
    pub fn strips(self) -> usize {
        self.pivots.div_ceil(8)
    }

    /// In tiles.
    #[inline(always)]
    pub fn height(self) -> usize {
        self.strips() + self.border.div_ceil(8)
    }

    /// The number of entries below the diagonal.
    #[inline(always)]
    pub fn entries(self) -> usize {
        self.pivots * self.pivots.saturating_sub(1) / 2 + self.pivots * self.border
    }

    /// The number of tiles above this row of them.
    #[inline(always)]
    fn tiles_above(self, row: usize) -> usize {
        let in_triangle = row.min(self.strips());
        in_triangle * (in_triangle + 1) / 2 + (row - in_triangle) * self.strips()
    }
}

/// Whatever lies above the diagonal is junk, which reaches no result.
#[derive(Default)]
pub struct Panel {
    pub outline: Outline,
    pub sides: usize,
    side_tiles: usize,
    /// Side after side, and in each the rows of tiles.
    values: Aligned,
    /// `D` and its inverse, padded.
    pivots: Vec<f64>,
    inverses: Vec<f64>,
    /// For each pivot, the row that it came from. Empty if the matrix is definite.
    pub order: Vec<u32>,
    /// To go back to, if rows must be exchanged after all.
    unfactored: Vec<f64>,
}

impl Panel {
    /// The tiles are junk afterwards, or zero in a new panel.
    #[inline]
    pub fn reshape(&mut self, outline: Outline, symmetry: Symmetry) {
        (self.outline, self.sides, self.side_tiles) =
            (outline, symmetry.sides(), outline.tiles_above(outline.height()));
        self.values.reserve(64 * self.sides * self.side_tiles);
        self.pivots.clear();
        self.inverses.clear();
        self.order.clear();
    }

    pub fn pivots(&self) -> &[f64] {
        &self.pivots[self.outline.pad()..]
    }

    pub fn inverse_pivots(&self) -> &[f64] {
        &self.inverses[self.outline.pad()..]
    }

    #[inline(always)]
    fn start(&self, side: usize, row: usize) -> usize {
        side * self.side_tiles + self.outline.tiles_above(row)
    }

    /// The columns of a row of tiles, and then others.
    #[inline(always)]
    pub fn row(&self, side: usize, row: usize) -> &[Octet] {
        &self.values.as_chunks().0[8 * self.start(side, row)..]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, side: usize, row: usize) -> &mut [Octet] {
        let start = 8 * self.start(side, row);
        &mut self.values.as_chunks_mut().0[start..]
    }

    #[inline(always)]
    pub fn tile(&self, side: usize, row: usize, strip: usize) -> &Tile {
        eight(self.row(side, row), 8 * strip)
    }

    #[inline(always)]
    pub fn tile_mut(&mut self, side: usize, row: usize, strip: usize) -> &mut Tile {
        &mut self.row_mut(side, row).as_chunks_mut().0[strip]
    }

    /// Both numbers count the padding.
    #[inline(always)]
    pub fn entry(&mut self, side: usize, row: usize, column: usize) -> &mut f64 {
        &mut self.row_mut(side, row / 8)[column][row % 8]
    }

    /// Sets a pivot's column from the diagonal down, in a panel without a border.
    pub fn set_column(&mut self, side: usize, pivot: usize, values: &[f64]) {
        let (column, (first, rest)) = (self.outline.pad() + pivot, values.as_rchunks());
        if !first.is_empty() {
            self.row_mut(side, column / 8)[column][8 - first.len()..].copy_from_slice(first);
        }
        rest.iter().zip(column.div_ceil(8)..).for_each(|(values, row)| self.row_mut(side, row)[column] = *values);
    }

    /// Subtracts what the first `strips` contribute where a row of tiles meets a column of them on one side.
    #[inline(always)]
    fn subtract_strips<S: Simd>(
        &self,
        s: S,
        block: &mut Block<S>,
        row: &[Octet],
        [side, column]: [usize; 2],
        strips: usize,
    ) {
        if strips > 0 {
            let (pad, other) = (self.outline.pad(), self.row(self.sides - 1 - side, column));
            tile::subtract_product(s, block, &row[pad..], &self.pivots[pad..8 * strips], &other[pad..]);
        }
    }

    /// A general matrix has its rows exchanged among the pivots, unless it does well without.
    pub fn factor(&mut self) -> Result<(), Singular> {
        if self.sides == 1 {
            self.factor_strips(false);
            return self.pivots().iter().all(|&pivot| pivot.is_normal() && pivot > 0.0).then_some(()).ok_or(Singular);
        }
        let size = 128 * self.side_tiles;
        self.values[..size].clone_into(&mut self.unfactored);
        self.factor_strips(false);
        if self.pivots().iter().all(|pivot| pivot.is_normal()) && self.has_small_multipliers() {
            self.order.extend(0..self.outline.pivots as u32);
            return Ok(());
        }
        self.values[..size].copy_from_slice(&self.unfactored);
        self.factor_general_pivots()?;
        self.factor_strips(true);
        Ok(())
    }

    fn has_small_multipliers(&self) -> bool {
        let is_small = |values: &[f64]| max_abs(values) <= MAX_MULTIPLIER;
        (0..self.outline.strips()).all(|row| {
            let (beside, diagonal) = self.row(0, row).split_at(8 * row);
            is_small(beside.as_flattened()) && (0..7).all(|k| is_small(&diagonal[k][k + 1..]))
        })
    }

    /// Of the border alone, if the pivots' own block `is_factored`.
    fn factor_strips(&mut self, is_factored: bool) {
        with_simd!(|s| {
            with_constant!(PAD = self.outline.pad() => self.factor_strip::<_, PAD>(s, 0, is_factored));
            for strip in 1..self.outline.strips() {
                self.factor_strip::<_, 0>(s, strip, is_factored);
            }
        });
    }

    #[inline(always)]
    fn factor_diagonal<S: Simd, const PAD: usize, const SIDES: usize>(&mut self, s: S, strip: usize) {
        let mut sides = [self.updated::<S, PAD>(s, 0, strip, strip); SIDES];
        if const { SIDES == 2 } {
            sides[SIDES - 1] = self.updated::<S, PAD>(s, 1, strip, strip);
        }
        let [pivots, inverses] = tile::factor::<S, PAD, SIDES>(s, &mut sides);
        for (side, &block) in sides.iter().enumerate() {
            tile::store(s, self.tile_mut(side, strip, strip), block);
        }
        self.pivots.extend_from_slice(&pivots);
        self.inverses.extend_from_slice(&inverses);
    }

    #[inline(always)]
    fn factor_strip<S: Simd, const PAD: usize>(&mut self, s: S, strip: usize, is_factored: bool) {
        match self.sides {
            _ if is_factored => {}
            1 => self.factor_diagonal::<S, PAD, 1>(s, strip),
            _ => self.factor_diagonal::<S, PAD, 2>(s, strip),
        }
        let first_row = if is_factored { self.outline.strips() } else { strip + 1 };
        for side in 0..self.sides {
            for row in first_row..self.outline.height() {
                let mut block = self.updated::<S, PAD>(s, side, row, strip);
                let (lower, inverses) =
                    (self.tile(self.sides - 1 - side, strip, strip), eight(&self.inverses, 8 * strip));
                tile::divide_by_upper::<S, PAD>(s, &mut block, lower, inverses);
                let tile = self.tile_mut(side, row, strip);
                unrolled!(K from PAD => tile[K] = s.octet(block[K]));
            }
        }
    }

    /// A tile, less what the strips before it contribute.
    #[inline(always)]
    fn updated<S: Simd, const PAD: usize>(&self, s: S, side: usize, row: usize, strip: usize) -> Block<S> {
        let mut block = tile::load(s, self.tile(side, row, strip));
        if const { PAD == 0 } {
            self.subtract_strips(s, &mut block, self.row(side, row), [side, strip], strip);
        }
        block
    }

    /// Factors the square block of the pivots, and exchanges the rows beside it to match.
    fn factor_general_pivots(&mut self) -> Result<(), Singular> {
        let (pad, size) = (self.outline.pad(), self.outline.pivots);
        let mut square =
            Mat::from_fn(size, size, |i, j| *self.entry(usize::from(i < j), pad + i.max(j), pad + i.min(j)));
        self.order = lu(square.as_mut())?;
        self.pivots.clear();
        self.inverses.clear();
        self.pivots.extend(std::iter::repeat_n(0.0, pad).chain(square.diagonal().column_vector().iter().copied()));
        self.inverses.extend(self.pivots.iter().map(|&pivot| if pivot == 0.0 { 0.0 } else { 1.0 / pivot }));
        for j in 0..size {
            for i in j + 1..size {
                *self.entry(0, pad + i, pad + j) = square[(i, j)];
                *self.entry(1, pad + i, pad + j) = square[(j, i)] * self.inverses[pad + j];
            }
        }
        if !self.order.is_sorted() {
            for row in self.outline.strips()..self.outline.height() {
                let ordered: Vec<Octet> = self.order.iter().map(|&j| self.row(1, row)[pad + j as usize]).collect();
                self.row_mut(1, row)[pad..pad + size].copy_from_slice(&ordered);
            }
        }
        Ok(())
    }

    /// Solves for eight right-hand sides, one in each lane, with the factored pivots. The rows are padded. `lower` is
    /// the side that is applied first: the last one solves with the transpose.
    pub fn solve(&self, lower: usize, rows: &mut [Tile]) {
        let upper = self.sides - 1 - lower;
        with_simd!(|s| {
            for strip in 0..rows.len() {
                let mut block = tile::load(s, &rows[strip]);
                self.subtract_strips(s, &mut block, rows.as_flattened(), [upper, strip], strip);
                let inverses = eight(&self.inverses, 8 * strip);
                tile::divide_by_upper::<_, 0>(s, &mut block, self.tile(lower, strip, strip), inverses);
                tile::store(s, &mut rows[strip], block);
            }
            for strip in (0..rows.len()).rev() {
                let mut block = tile::load(s, &rows[strip]);
                for (row, solved) in rows.iter().enumerate().skip(strip + 1) {
                    let tile = self.tile(upper, row, strip);
                    for (i, solved) in solved.iter().enumerate() {
                        unrolled!(K from 0 => block[K] = s.sub_product(block[K], s.load(solved), s.splat(tile[K][i])));
                    }
                }
                tile::divide_by_lower::<_, 0>(s, &mut block, self.tile(upper, strip, strip));
                tile::store(s, &mut rows[strip], block);
            }
        });
    }
}
