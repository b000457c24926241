//! Compressed sparse rows.

use std::ops::Range;

pub struct Rows<E> {
    pub(super) starts: Vec<usize>,
    pub(super) columns: Vec<u32>,
    pub(super) entries: Vec<E>,
}

/// For each column, where it may stand in the row that is being filled. A stale position is detected on use, so the
/// table is never cleared.
pub struct Slots(Vec<u32>);

impl Slots {
    pub fn new(columns: usize) -> Self {
        Self(vec![0; columns])
    }

    /// The place of `column` in the `row`, or `None`, with a note that it is about to be appended.
    #[inline(always)]
    pub fn find(&mut self, row: &[u32], column: u32) -> Option<usize> {
        let slot = &mut self.0[column as usize];
        if row.get(*slot as usize) == Some(&column) {
            return Some(*slot as usize);
        }
        *slot = row.len() as u32;
        None
    }
}

impl<E> Rows<E> {
    pub fn with_capacity(rows: usize, entries: usize) -> Self {
        let mut starts = Vec::with_capacity(rows + 1);
        starts.push(0);
        Self { starts, columns: Vec::with_capacity(entries), entries: Vec::with_capacity(entries) }
    }

    /// How many rows are closed.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub(super) fn range(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, &E)> + Clone {
        let range = self.range(row);
        self.columns[range.clone()].iter().map(|&column| column as usize).zip(&self.entries[range])
    }

    #[inline(always)]
    pub fn columns(&self, row: usize) -> &[u32] {
        &self.columns[self.range(row)]
    }

    /// Appends to the open row, which follows the closed ones.
    #[inline(always)]
    pub fn push(&mut self, column: u32, entry: E) {
        self.columns.push(column);
        self.entries.push(entry);
    }

    #[inline(always)]
    pub fn close_row(&mut self) {
        self.starts.push(self.columns.len());
    }

    /// Keeps only this many rows.
    pub fn truncate(&mut self, rows: usize) {
        self.starts.truncate(rows + 1);
        self.columns.truncate(self.starts[rows]);
        self.entries.truncate(self.starts[rows]);
    }

    pub fn renumber_columns(&mut self, numbers: &[u32]) {
        self.columns.iter_mut().for_each(|column| *column = numbers[*column as usize]);
    }

    /// For each of the `columns` that is wanted, the rows that have it, each with the index of that entry.
    pub(super) fn by_column(&self, columns: usize, is_wanted: impl Fn(usize) -> bool) -> Rows<u32> {
        let mut starts = vec![0; columns + 2];
        let wanted = self.columns.iter().filter(|&&column| is_wanted(column as usize));
        wanted.for_each(|&column| starts[column as usize + 2] += 1);
        (2..columns + 2).for_each(|column| starts[column] += starts[column - 1]);
        let (mut rows, mut entries) = (vec![0; starts[columns + 1]], vec![0; starts[columns + 1]]);
        for row in 0..self.len() {
            for index in self.range(row).filter(|&index| is_wanted(self.columns[index] as usize)) {
                let next = &mut starts[self.columns[index] as usize + 1];
                (rows[*next], entries[*next]) = (row as u32, index as u32);
                *next += 1;
            }
        }
        starts.pop();
        Rows { starts, columns: rows, entries }
    }
}
