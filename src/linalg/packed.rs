//! Factored panels, packed for solving with one vector, which is bound by memory.
//!
//! A block column whose diagonal tile is `L₁`, with `L₂` below it, is kept as `L₁⁻¹` and `L₂ L₁⁻¹`. Substitution with
//! it, or with its transpose, is then one product. Nothing is stored twice or for padding: first come the columns below
//! the diagonal of `L₁⁻¹`, then the whole tiles, and then the columns of what rows are left.
#![allow(unsafe_code, reason = "the substitution kernels check their bounds outside their loops")]

use super::panel::{Panel, PanelShape};
use super::simd::{F64x8, Simd, after, eight, prefetch, unrolled, with_constant, with_simd};
use super::tile::{self, Block};

/// The prefetch distance in bytes.
const PREFETCH_DISTANCE: isize = 8192;
/// Loads may reach this far beyond either end of a panel. The values there are ignored.
const MARGIN: usize = 8;

/// The type in which a factor's entries are stored.
pub trait Precision: Copy {
    fn round(value: f64) -> Self;
    fn load<S: Simd>(s: S, values: &[Self; 8]) -> S::Vector;
}

impl Precision for f64 {
    #[inline(always)]
    fn round(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn load<S: Simd>(s: S, values: &F64x8) -> S::Vector {
        s.load(values)
    }
}

impl Precision for f32 {
    #[inline(always)]
    fn round(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn load<S: Simd>(s: S, values: &[f32; 8]) -> S::Vector {
        s.widen(values)
    }
}

/// One side of any number of panels. Each panel is found by the number of entries before it.
pub struct PackedPanels<T>(Vec<T>);

/// The offset of a column in the packed triangle of a block column's diagonal tile.
const fn triangle(pad: usize, column: usize) -> usize {
    (column - pad) * (15 - pad - column) / 2
}

impl<T: Precision> PackedPanels<T> {
    pub fn with_capacity(entries: usize) -> Self {
        let mut values = Vec::with_capacity(entries + 3 * MARGIN);
        values.resize(2 * MARGIN, T::round(0.0));
        Self(values)
    }

    pub fn push(&mut self, panel: &Panel, side: usize) {
        self.0.truncate(self.0.len() - MARGIN);
        with_simd!(|s| {
            with_constant!(PAD = panel.shape.pad() => self.push_block_column::<_, PAD>(s, panel, side, 0));
            for block_column in 1..panel.shape.block_columns() {
                self.push_block_column::<_, 0>(s, panel, side, block_column);
            }
        });
        self.0.extend_from_slice(&[T::round(0.0); MARGIN]);
    }

    #[inline(always)]
    fn push_block_column<S: Simd, const PAD: usize>(&mut self, s: S, panel: &Panel, side: usize, block_column: usize) {
        let (lower, PanelShape { border, .. }) = (panel.tile(side, block_column, block_column), panel.shape);
        let mut inverse = [s.splat(0.0); 8];
        unrolled!(K from PAD => inverse[K] = s.keep(1 << K, s.splat(1.0)));
        tile::solve_lower::<S, PAD>(s, &mut inverse, lower);
        let columns = Self::rounded(s, inverse);
        unrolled!(K from PAD => self.0.extend_from_slice(&columns[K][K + 1..]));

        for row in block_column + 1..panel.shape.height() {
            let mut block = tile::load(s, panel.tile(side, row, block_column));
            tile::solve_lower::<S, PAD>(s, &mut block, lower);
            let columns = Self::rounded(s, block);
            if row < panel.shape.block_columns() + border / 8 {
                self.0.extend_from_slice(columns[PAD..].as_flattened());
                continue;
            }
            for column in &columns[PAD..] {
                self.0.extend_from_slice(column);
                self.0.truncate(self.0.len() - 8 + border % 8);
            }
        }
    }

    #[inline(always)]
    fn rounded<S: Simd>(s: S, block: Block<S>) -> [[T; 8]; 8] {
        let mut columns = [[T::round(0.0); 8]; 8];
        unrolled!(K from 0 => for (entry, value) in columns[K].iter_mut().zip(s.to_array(block[K])) {
            *entry = T::round(value);
        });
        columns
    }

    /// Prefetches the first entries, which the substitutions themselves do not prefetch.
    #[inline(always)]
    pub fn prefetch(&self) {
        self.0
            .chunks(64 / size_of::<T>())
            .take(PREFETCH_DISTANCE as usize / 64)
            .for_each(|line| prefetch(line.as_ptr()));
    }

    /// Substitutes forward in the `pivots` of the panel that begins at `start`. The `border`, of `rows` entries and
    /// then unspecified ones, is set to what that adds to the later unknowns.
    #[inline(always)]
    pub fn forward<S: Simd>(&self, s: S, start: usize, pivots: &mut [f64], border: &mut [F64x8], rows: usize) {
        let (first, mut rest) = pivots.split_at_mut((pivots.len() - 1) % 8 + 1);
        let mut at = with_constant!(PAD = 8 - first.len() => {
            self.forward_block_column::<S, PAD>(s, start + MARGIN, first, rest, (border, rows, 0))
        });
        while let Some(own) = rest.split_off_mut(..8) {
            at = self.forward_block_column::<S, 0>(s, at, own, rest, (border, rows, 0xff));
        }
    }

    /// Substitutes forward with one block column, and returns where it ends. `kept` masks what the border holds so far.
    #[inline(always)]
    fn forward_block_column<S: Simd, const PAD: usize>(
        &self,
        s: S,
        mut at: usize,
        own: &mut [f64],
        later: &mut [f64],
        (border, rows, kept): (&mut [F64x8], usize, u8),
    ) -> usize {
        let (own, mut x) = (&mut own[..8 - PAD], [s.splat(0.0); 8]);
        unrolled!(K from PAD => x[K] = s.splat(own[K - PAD]));
        let (columns, mut solved) = (self.triangle::<S, PAD>(s, at, PREFETCH_DISTANCE), s.load_last(own));
        unrolled!(K from PAD => if K < 7 { solved = s.add_product(solved, columns[K], x[K]) });
        s.store_last(own, solved);
        at += triangle(PAD, 8);

        for row in later.as_chunks_mut().0 {
            *row =
                s.to_array(subtract::<S, PAD>(s, s.load(row), self.columns::<S, PAD>(s, at, 8, PREFETCH_DISTANCE), x));
            at += 8 * (8 - PAD);
        }
        for (index, row) in border.iter_mut().enumerate() {
            let count = (rows - 8 * index).min(8);
            let columns = self.columns::<S, PAD>(s, at, count, PREFETCH_DISTANCE);
            *row = s.to_array(subtract::<S, PAD>(s, s.keep(kept, s.load(row)), columns, x));
            at += count * (8 - PAD);
        }
        at
    }

    /// Substitutes back in the `pivots` of the panel that stops at `end`. The `border` has the `rows` later unknowns,
    /// and then zeros.
    #[inline(always)]
    pub fn backward<S: Simd>(&self, s: S, end: usize, pivots: &mut [f64], border: &[F64x8], rows: usize) {
        let (mut at, mut split) = (end + MARGIN, pivots.len());
        while split > 8 {
            let (own, later) = pivots[split - 8..].split_at_mut(8);
            at = self.backward_block_column::<S, 0>(s, at, own, later, (border, rows));
            split -= 8;
        }
        let (own, later) = pivots.split_at_mut(split);
        with_constant!(PAD = 8 - split => self.backward_block_column::<S, PAD>(s, at, own, later, (border, rows)));
    }

    /// Substitutes back with one block column, and returns where it begins. The block column is read from its end, so
    /// that the whole substitution reads memory in one direction.
    #[inline(always)]
    fn backward_block_column<S: Simd, const PAD: usize>(
        &self,
        s: S,
        mut at: usize,
        own: &mut [f64],
        later: &[f64],
        (border, rows): (&[F64x8], usize),
    ) -> usize {
        let (own, mut sums) = (&mut own[..8 - PAD], [s.splat(0.0); 8]);
        for (index, row) in border.iter().enumerate().rev() {
            let count = (rows - 8 * index).min(8);
            at -= count * (8 - PAD);
            let (columns, x) = (self.columns::<S, PAD>(s, at, count, -PREFETCH_DISTANCE), s.load(row));
            unrolled!(K from PAD => sums[K] = s.sub_product(sums[K], columns[K], x));
        }
        for row in later.as_chunks().0.iter().rev() {
            at -= 8 * (8 - PAD);
            let (columns, x) = (self.columns::<S, PAD>(s, at, 8, -PREFETCH_DISTANCE), s.load(row));
            unrolled!(K from PAD => sums[K] = s.sub_product(sums[K], columns[K], x));
        }
        at -= triangle(PAD, 8);
        let (columns, x) = (self.triangle::<S, PAD>(s, at, -PREFETCH_DISTANCE), s.load_last(own));
        unrolled!(K from PAD => if K < 7 { sums[K] = s.add_product(sums[K], columns[K], x) });
        s.store_last(own, s.add(x, s.sums(sums)));
        at
    }

    /// Loads the strictly lower triangle of a block column's diagonal tile.
    #[inline(always)]
    fn triangle<S: Simd, const PAD: usize>(&self, s: S, at: usize, ahead: isize) -> Block<S> {
        let (values, mut block) = (&self.0[at - 8..][..8 + triangle(PAD, 8)], [s.splat(0.0); 8]);
        for line in (8..values.len()).step_by(8) {
            prefetch(values[line..].as_ptr().wrapping_byte_offset(ahead));
        }
        unrolled!(K from PAD => block[K] = s.keep(after(K), T::load(s, eight(values, triangle(PAD, K + 1)))));
        block
    }

    /// Loads columns of `rows` entries. The remaining lanes are finite but unspecified.
    #[inline(always)]
    fn columns<S: Simd, const PAD: usize>(&self, s: S, at: usize, rows: usize, ahead: isize) -> Block<S> {
        assert!(rows <= 8);
        let (values, mut block) = (&self.0[at..][..(7 - PAD) * rows + 8], [s.splat(0.0); 8]);
        unrolled!(K from PAD => {
            // SAFETY: `values` ends with the eight entries from the start of the last column.
            let column = unsafe { &*values.as_ptr().add((K - PAD) * rows).cast::<[T; 8]>() };
            prefetch(column.as_ptr().wrapping_byte_offset(ahead));
            block[K] = T::load(s, column);
        });
        block
    }
}

/// `sum - Σ columns[k] x[k]`, in two dependency chains that do not wait for each other.
#[inline(always)]
fn subtract<S: Simd, const PAD: usize>(s: S, sum: S::Vector, columns: Block<S>, x: Block<S>) -> S::Vector {
    let mut sums = [s.splat(0.0), sum];
    unrolled!(K from PAD => sums[K % 2] = s.sub_product(sums[K % 2], columns[K], x[K]));
    s.add(sums[0], sums[1])
}
