//! A square matrix of tiles, stored as its diagonal and the rows to the left of it.

use super::{Rows, Slots, Tile, tile};
use crate::linalg::Symmetry;

pub struct TiledMatrix<const N: usize> {
    pub diagonal: Vec<Tile<N, N>>,
    pub(super) lower: Rows<Tile<N, N>>,
    /// The entries of `lower` in the transposed matrix, unless that is the same.
    pub(super) mirror: Option<Vec<Tile<N, N>>>,
}

impl<const N: usize> TiledMatrix<N> {
    pub fn size(&self) -> usize {
        self.diagonal.len()
    }

    pub fn symmetry(&self) -> Symmetry {
        if self.mirror.is_some() { Symmetry::General } else { Symmetry::Definite }
    }

    /// The lower entries of the matrix, or for the second side, of its transpose.
    #[inline(always)]
    pub(super) fn side(&self, side: usize) -> &[Tile<N, N>] {
        self.mirror.as_ref().filter(|_| side == 1).unwrap_or(&self.lower.entries)
    }

    /// Each earlier node that is coupled to this one, with their tile in the matrix and in its transpose.
    #[inline(always)]
    pub fn earlier(&self, node: usize) -> impl Iterator<Item = (usize, [&Tile<N, N>; 2])> {
        let mirror = &self.side(1)[self.lower.range(node)];
        self.lower.row(node).zip(mirror).map(|((other, tile), mirror)| (other, [tile, mirror]))
    }

    /// For each node, the magnitudes in its row of the matrix's skew part, which convection makes. Empty if the matrix is
    /// symmetric.
    pub fn skews(&self) -> Vec<f64> {
        let mut skews = vec![0.0; self.mirror.as_ref().map_or(0, |_| self.size())];
        for node in 0..skews.len() {
            for (other, [own, mirror]) in self.earlier(node) {
                let skew = 0.5 * (tile::trace(own, N) - tile::trace(mirror, N)).abs();
                skews[node] += skew;
                skews[other] += skew;
            }
        }
        skews
    }

    pub fn neighbours(&self) -> Neighbours<'_, N> {
        self.neighbours_of(|_| true)
    }

    /// Like `neighbours`, for the rows of some nodes only.
    pub fn neighbours_of(&self, is_wanted: impl Fn(usize) -> bool) -> Neighbours<'_, N> {
        Neighbours { matrix: self, later: self.lower.by_column(self.size(), is_wanted) }
    }
}

/// A view of a matrix's whole rows, on both sides of the diagonal.
pub struct Neighbours<'m, const N: usize> {
    matrix: &'m TiledMatrix<N>,
    later: Rows<u32>,
}

impl<const N: usize> Neighbours<'_, N> {
    /// Visits the tiles of a row beside the diagonal.
    #[inline(always)]
    pub fn of(&self, node: usize, visit: impl FnMut(usize, &Tile<N, N>)) {
        self.on_side(0, node, visit);
    }

    /// Like `of`, or for the second side, in the transposed matrix.
    #[inline(always)]
    pub fn on_side(&self, side: usize, node: usize, mut visit: impl FnMut(usize, &Tile<N, N>)) {
        let mirror = self.matrix.side(1 - side);
        for (other, tiles) in self.matrix.earlier(node) {
            visit(other, tiles[side]);
        }
        for (other, &index) in self.later.row(node) {
            visit(other, &tile::transposed(&mirror[index as usize]));
        }
    }
}

/// Fills a matrix in any order. Tiles that are opened twice add up.
pub struct Builder<const N: usize> {
    /// The matrix so far, in which the start of each row stands for the next free place in the row before it.
    matrix: TiledMatrix<N>,
}

impl<const N: usize> Builder<N> {
    /// A matrix of zeros. `counts` says how many tiles will be opened between each node and earlier ones.
    pub fn new(symmetry: Symmetry, counts: &[u32]) -> Self {
        let mut starts = vec![0; counts.len() + 2];
        counts.iter().enumerate().for_each(|(row, &count)| starts[row + 2] = starts[row + 1] + count as usize);
        let count = starts.pop().expect("there are two at least");
        let lower = Rows { starts, columns: vec![0; count], entries: vec![tile::zero(); count] };
        let mirror = (symmetry == Symmetry::General).then(|| vec![tile::zero(); count]);
        Self { matrix: TiledMatrix { diagonal: vec![tile::zero(); counts.len()], lower, mirror } }
    }

    #[inline(always)]
    pub fn diagonal(&mut self, node: usize) -> &mut Tile<N, N> {
        &mut self.matrix.diagonal[node]
    }

    /// Adds the tile of two different nodes, as it stands in the matrix and in its transpose.
    #[inline(always)]
    pub fn open(&mut self, i: usize, j: usize, [tile, mirror]: [&Tile<N, N>; 2]) {
        let lower = &mut self.matrix.lower;
        let next = &mut lower.starts[i.max(j) + 1];
        lower.columns[*next] = i.min(j) as u32;
        lower.entries[*next] = if i > j { *tile } else { tile::transposed(mirror) };
        if let Some(entries) = &mut self.matrix.mirror {
            entries[*next] = if i > j { *mirror } else { tile::transposed(tile) };
        }
        *next += 1;
    }

    /// Adds up the tiles that were opened twice, in the rows for which that `may_repeat`.
    pub fn finish(mut self, may_repeat: impl Fn(usize) -> bool) -> TiledMatrix<N> {
        let TiledMatrix { lower: Rows { starts, columns, entries }, mirror, diagonal } = &mut self.matrix;
        let (mut slots, mut kept) = (Slots::new(diagonal.len()), 0);
        for row in 0..diagonal.len() {
            let first = kept;
            let range = std::mem::replace(&mut starts[row], first)..starts[row + 1];
            if !may_repeat(row) {
                columns.copy_within(range.clone(), first);
                [Some(&mut *entries), mirror.as_mut()]
                    .into_iter()
                    .flatten()
                    .for_each(|it| it.copy_within(range.clone(), first));
                kept += range.len();
                continue;
            }
            for index in range {
                let slot = slots.find(&columns[first..kept], columns[index]);
                for side in [Some(&mut *entries), mirror.as_mut()].into_iter().flatten() {
                    let entry = side[index];
                    match slot {
                        Some(slot) => tile::add(&mut side[first + slot], 1.0, &entry),
                        None => side[kept] = entry,
                    }
                }
                columns[kept] = columns[index];
                kept += usize::from(slot.is_none());
            }
        }
        starts[diagonal.len()] = kept;
        columns.truncate(kept);
        entries.truncate(kept);
        mirror.iter_mut().for_each(|entries| entries.truncate(kept));
        self.matrix
    }
}
