//! A sparse accumulator, which adds up one row. Whether a column is new cannot be predicted, so no branch depends on
//! it.

use super::{Rows, Tile, tile};

pub struct RowSums<const R: usize, const C: usize> {
    /// The sum in each column, which is zero unless the column is open.
    tiles: Vec<Tile<R, C>>,
    is_open: Vec<bool>,
    /// The open columns, in the first `count` places. One more column is written before it is known to be new.
    opened: Vec<u32>,
    count: usize,
}

impl<const R: usize, const C: usize> RowSums<R, C> {
    #[inline(always)]
    pub fn new(columns: usize) -> Self {
        Self {
            tiles: vec![tile::zero(); columns],
            is_open: vec![false; columns],
            opened: vec![0; columns + 1],
            count: 0,
        }
    }

    /// The sum in this column, which starts as zero.
    #[inline(always)]
    pub fn entry(&mut self, column: u32) -> &mut Tile<R, C> {
        let was_open = std::mem::replace(&mut self.is_open[column as usize], true);
        self.opened[self.count] = column;
        self.count += usize::from(!was_open);
        &mut self.tiles[column as usize]
    }

    /// Visits the columns in the order in which they were opened, and begins the next row.
    #[inline(always)]
    pub fn drain(&mut self, mut visit: impl FnMut(u32, &Tile<R, C>)) {
        for &column in &self.opened[..std::mem::take(&mut self.count)] {
            self.is_open[column as usize] = false;
            visit(column, &std::mem::replace(&mut self.tiles[column as usize], tile::zero()));
        }
    }

    #[inline(always)]
    pub fn append_to(&mut self, rows: &mut Rows<Tile<R, C>>) {
        self.drain(
            #[inline(always)]
            |column, sum| rows.push(column, *sum),
        );
        rows.close_row();
    }
}
