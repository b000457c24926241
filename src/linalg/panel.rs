//! The columns of a dense matrix that belong to some pivots, in tiles, and their factorisation as `L D U` with unit
//! diagonals in `L` and `U`. One side holds `L`, and the last `Uᵀ`.

use faer::Mat;

use super::factor::lu;
use super::kernels::max_abs;
use super::simd::{Aligned, F64x8, Simd, eight, unrolled, with_constant, with_simd};
use super::tile::{self, Block, Tile};
use super::{Singular, Symmetry};

/// The threshold of partial pivoting: rows are exchanged only if a multiplier among the pivots' rows exceeds it.
const MAX_MULTIPLIER: f64 = 4.0;

/// The dimensions of a panel. Rows and columns are padded in front so that the pivots end with a tile. A block column
/// is a column of tiles.
#[derive(Clone, Copy, Default)]
pub struct PanelShape {
    pub pivots: usize,
    /// The number of rows below the pivots.
    pub border: usize,
}

impl PanelShape {
    #[inline(always)]
    pub fn pad(self) -> usize {
        self.pivots.wrapping_neg() % 8
    }

    #[inline(always)]
    pub fn block_columns(self) -> usize {
        self.pivots.div_ceil(8)
    }

    /// The number of rows of tiles.
    #[inline(always)]
    pub fn height(self) -> usize {
        self.block_columns() + self.border.div_ceil(8)
    }

    /// The number of entries below the diagonal.
    #[inline(always)]
    pub fn entries(self) -> usize {
        self.pivots * self.pivots.saturating_sub(1) / 2 + self.pivots * self.border
    }

    /// The number of tiles that are stored before a row of tiles.
    #[inline(always)]
    fn tiles_above(self, row: usize) -> usize {
        let in_triangle = row.min(self.block_columns());
        in_triangle * (in_triangle + 1) / 2 + (row - in_triangle) * self.block_columns()
    }
}

/// The pivot columns of a front or of a dense matrix. Entries above the diagonal are unspecified, and reach no result.
#[derive(Default)]
pub struct Panel {
    pub shape: PanelShape,
    pub sides: usize,
    side_tiles: usize,
    /// The tiles, side after side, and in each side row after row.
    values: Aligned,
    /// `D` and its inverse, padded.
    pivots: Vec<f64>,
    inverses: Vec<f64>,
    /// For each pivot, the row that it came from. The list is empty if the matrix is definite.
    pub order: Vec<u32>,
    /// A copy of the values before factoring, which is restored if rows must be exchanged after all.
    unfactored: Vec<f64>,
}

impl Panel {
    /// Gives the panel a new shape. Its tiles are then unspecified, or zero if the panel is new.
    #[inline]
    pub fn reshape(&mut self, shape: PanelShape, symmetry: Symmetry) {
        (self.shape, self.sides, self.side_tiles) = (shape, symmetry.sides(), shape.tiles_above(shape.height()));
        self.values.reserve(64 * self.sides * self.side_tiles);
        self.pivots.clear();
        self.inverses.clear();
        self.order.clear();
    }

    pub fn pivots(&self) -> &[f64] {
        &self.pivots[self.shape.pad()..]
    }

    pub fn inverse_pivots(&self) -> &[f64] {
        &self.inverses[self.shape.pad()..]
    }

    #[inline(always)]
    fn start(&self, side: usize, row: usize) -> usize {
        side * self.side_tiles + self.shape.tiles_above(row)
    }

    /// The columns of a row of tiles, followed by the rest of the storage.
    #[inline(always)]
    pub fn row(&self, side: usize, row: usize) -> &[F64x8] {
        &self.values.as_chunks().0[8 * self.start(side, row)..]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, side: usize, row: usize) -> &mut [F64x8] {
        let start = 8 * self.start(side, row);
        &mut self.values.as_chunks_mut().0[start..]
    }

    #[inline(always)]
    pub fn tile(&self, side: usize, row: usize, block_column: usize) -> &Tile {
        eight(self.row(side, row), 8 * block_column)
    }

    #[inline(always)]
    pub fn tile_mut(&mut self, side: usize, row: usize, block_column: usize) -> &mut Tile {
        &mut self.row_mut(side, row).as_chunks_mut().0[block_column]
    }

    /// One entry, whose `row` and `column` count the padding.
    #[inline(always)]
    pub fn entry(&mut self, side: usize, row: usize, column: usize) -> &mut f64 {
        &mut self.row_mut(side, row / 8)[column][row % 8]
    }

    /// Sets a pivot's column from the diagonal down, in a panel without a border.
    pub fn set_column(&mut self, side: usize, pivot: usize, values: &[f64]) {
        let (column, (first, rest)) = (self.shape.pad() + pivot, values.as_rchunks());
        if !first.is_empty() {
            self.row_mut(side, column / 8)[column][8 - first.len()..].copy_from_slice(first);
        }
        rest.iter().zip(column.div_ceil(8)..).for_each(|(values, row)| self.row_mut(side, row)[column] = *values);
    }

    /// Subtracts what the first `block_columns` contribute where a row of tiles meets a block column on one side.
    #[inline(always)]
    fn subtract_block_columns<S: Simd>(
        &self,
        s: S,
        block: &mut Block<S>,
        row: &[F64x8],
        [side, column]: [usize; 2],
        block_columns: usize,
    ) {
        if block_columns > 0 {
            let (pad, other) = (self.shape.pad(), self.row(self.sides - 1 - side, column));
            tile::subtract_product(s, block, &row[pad..], &self.pivots[pad..8 * block_columns], &other[pad..]);
        }
    }

    /// Factors the panel in place. A general matrix has its rows exchanged among the pivots only if a pivot vanishes or
    /// a multiplier is large without that.
    pub fn factor(&mut self) -> Result<(), Singular> {
        if self.sides == 1 {
            self.factor_block_columns(false);
            return self.pivots().iter().all(|&pivot| pivot.is_normal() && pivot > 0.0).then_some(()).ok_or(Singular);
        }
        let size = 128 * self.side_tiles;
        self.values[..size].clone_into(&mut self.unfactored);
        self.factor_block_columns(false);
        if self.pivots().iter().all(|pivot| pivot.is_normal()) && self.has_small_multipliers() {
            self.order.extend(0..self.shape.pivots as u32);
            return Ok(());
        }
        self.values[..size].copy_from_slice(&self.unfactored);
        self.factor_general_pivots()?;
        self.factor_block_columns(true);
        Ok(())
    }

    fn has_small_multipliers(&self) -> bool {
        let is_small = |values: &[f64]| max_abs(values) <= MAX_MULTIPLIER;
        (0..self.shape.block_columns()).all(|row| {
            let (beside, diagonal) = self.row(0, row).split_at(8 * row);
            is_small(beside.as_flattened()) && (0..7).all(|k| is_small(&diagonal[k][k + 1..]))
        })
    }

    /// Factors each block column in turn. Only the border is solved for if the pivots' own block `is_factored`.
    fn factor_block_columns(&mut self, is_factored: bool) {
        with_simd!(|s| {
            with_constant!(PAD = self.shape.pad() => self.factor_block_column::<_, PAD>(s, 0, is_factored));
            for block_column in 1..self.shape.block_columns() {
                self.factor_block_column::<_, 0>(s, block_column, is_factored);
            }
        });
    }

    #[inline(always)]
    fn factor_diagonal<S: Simd, const PAD: usize, const SIDES: usize>(&mut self, s: S, block_column: usize) {
        let mut sides = [self.updated::<S, PAD>(s, 0, block_column, block_column); SIDES];
        if const { SIDES == 2 } {
            sides[SIDES - 1] = self.updated::<S, PAD>(s, 1, block_column, block_column);
        }
        let [pivots, inverses] = tile::factor::<S, PAD, SIDES>(s, &mut sides);
        for (side, &block) in sides.iter().enumerate() {
            tile::store(s, self.tile_mut(side, block_column, block_column), block);
        }
        self.pivots.extend_from_slice(&pivots);
        self.inverses.extend_from_slice(&inverses);
    }

    #[inline(always)]
    fn factor_block_column<S: Simd, const PAD: usize>(&mut self, s: S, block_column: usize, is_factored: bool) {
        match self.sides {
            _ if is_factored => {}
            1 => self.factor_diagonal::<S, PAD, 1>(s, block_column),
            _ => self.factor_diagonal::<S, PAD, 2>(s, block_column),
        }
        let first_row = if is_factored { self.shape.block_columns() } else { block_column + 1 };
        for side in 0..self.sides {
            for row in first_row..self.shape.height() {
                let mut block = self.updated::<S, PAD>(s, side, row, block_column);
                let (lower, inverses) = (
                    self.tile(self.sides - 1 - side, block_column, block_column),
                    eight(&self.inverses, 8 * block_column),
                );
                tile::solve_upper::<S, PAD>(s, &mut block, lower, inverses);
                let tile = self.tile_mut(side, row, block_column);
                unrolled!(K from PAD => tile[K] = s.to_array(block[K]));
            }
        }
    }

    /// A tile, less what the block columns before it contribute.
    #[inline(always)]
    fn updated<S: Simd, const PAD: usize>(&self, s: S, side: usize, row: usize, block_column: usize) -> Block<S> {
        let mut block = tile::load(s, self.tile(side, row, block_column));
        if const { PAD == 0 } {
            self.subtract_block_columns(s, &mut block, self.row(side, row), [side, block_column], block_column);
        }
        block
    }

    /// Factors the square block of the pivots, and exchanges the rows beside it to match.
    fn factor_general_pivots(&mut self) -> Result<(), Singular> {
        let (pad, size) = (self.shape.pad(), self.shape.pivots);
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
            for row in self.shape.block_columns()..self.shape.height() {
                let ordered: Vec<F64x8> = self.order.iter().map(|&j| self.row(1, row)[pad + j as usize]).collect();
                self.row_mut(1, row)[pad..pad + size].copy_from_slice(&ordered);
            }
        }
        Ok(())
    }

    /// Solves for eight right-hand sides, one in each lane, with the factored pivots. The rows are padded. `lower` is
    /// the side that is applied first: giving the last side solves with the transpose.
    pub fn solve(&self, lower: usize, rows: &mut [Tile]) {
        let upper = self.sides - 1 - lower;
        with_simd!(|s| {
            for block_column in 0..rows.len() {
                let mut block = tile::load(s, &rows[block_column]);
                self.subtract_block_columns(s, &mut block, rows.as_flattened(), [upper, block_column], block_column);
                let inverses = eight(&self.inverses, 8 * block_column);
                tile::solve_upper::<_, 0>(s, &mut block, self.tile(lower, block_column, block_column), inverses);
                tile::store(s, &mut rows[block_column], block);
            }
            for block_column in (0..rows.len()).rev() {
                let mut block = tile::load(s, &rows[block_column]);
                for (row, solved) in rows.iter().enumerate().skip(block_column + 1) {
                    let tile = self.tile(upper, row, block_column);
                    for (i, solved) in solved.iter().enumerate() {
                        unrolled!(K from 0 => block[K] = s.sub_product(block[K], s.load(solved), s.splat(tile[K][i])));
                    }
                }
                tile::solve_lower::<_, 0>(s, &mut block, self.tile(upper, block_column, block_column));
                tile::store(s, &mut rows[block_column], block);
            }
        });
    }
}
