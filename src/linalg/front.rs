//! Assembles and factors one front after another. A front's update matrix is the Schur complement on its border, of
//! which only the tiles from the diagonal down are valid. The extend-add of the children's updates forms each tile in
//! registers, and writes it once.
#![allow(unsafe_code, reason = "the extend-add kernel checks its bounds outside its loops")]

use faer::MatRef;

use super::analysis::{Analysis, Front};
use super::panel::Panel;
use super::simd::{Aligned, Simd, unrolled, with_simd};
use super::tile::{self, Block};
use super::{Dense, Singular, SparseMatrix};

/// A workspace whose stacks hold more numbers than this is not kept for the next matrix.
const MAX_KEPT: usize = 1 << 22;

/// Where a child's update has the entries of one row, and of one column, of its parent's tiles.
#[derive(Clone, Copy, Default)]
struct ExtendAddMap {
    /// A bit for each row of the tile that the child has.
    mask: u8,
    /// The child's number for the first row of the mask.
    first_row: usize,
    /// Where each column starts on the stack. A column that the child lacks starts at zero, where the stack has zeros.
    columns: [usize; 8],
    /// The greatest entry of `columns`.
    last_column: usize,
}

#[derive(Default)]
pub struct Workspace {
    pub panel: Panel,
    /// The update matrices of fronts of even and of odd depth. A front reads one stack and writes the other.
    stacks: [Aligned; 2],
    /// For each unknown of the present front, its row, with the padding.
    rows: Vec<u32>,
    /// An extend-add map for each side, each child and each row of tiles.
    maps: Vec<ExtendAddMap>,
    /// The fronts whose parents are yet to come.
    pending: Vec<usize>,
}

thread_local! {
    /// The thread's last workspace, kept because small matrices are factored in less time than fresh memory takes to
    /// clear.
    static SPARE: std::cell::Cell<Workspace> = Default::default();
}

impl Workspace {
    pub fn take(analysis: &Analysis, size: usize) -> Self {
        let mut workspace = SPARE.take();
        for (stack, size) in workspace.stacks.iter_mut().zip(analysis.stack_sizes) {
            stack.reserve(size);
            stack[..analysis.zeros].fill(0.0);
        }
        workspace.rows.resize(size, 0);
        workspace.pending.clear();
        workspace
    }

    /// Eliminates a front's pivots. Their factors are left in `panel`, and the update matrix on the front's stack.
    pub fn eliminate(&mut self, matrix: &SparseMatrix, analysis: &Analysis, index: usize) -> Result<(), Singular> {
        let front = &analysis.fronts[index];
        self.panel.reshape(front.shape(), matrix.symmetry());
        self.map_children(analysis, front);
        if front.pivots > 0 {
            self.assemble_panel(matrix, front);
            self.panel.factor()?;
        }
        self.update(front);
        self.pending.push(index);
        Ok(())
    }

    fn map_children(&mut self, analysis: &Analysis, front: &Front) {
        let (pad, height, rows) = (front.shape().pad() as u32, front.shape().height(), &mut self.rows[..]);
        rows[front.own()].iter_mut().zip(pad..).for_each(|(row, number)| *row = number);
        let border = analysis.border(front).iter().zip(pad + front.pivots..);
        border.for_each(|(&unknown, number)| rows[unknown as usize] = number);

        let first_child = self.pending.len() - front.children as usize;
        self.maps.clear();
        self.maps.resize(self.panel.sides * front.children as usize * height, ExtendAddMap::default());
        let mut rest = &mut self.maps[..];
        for side in 0..self.panel.sides {
            for child in self.pending[first_child..].iter().map(|&child| &analysis.fronts[child]) {
                let maps = rest.split_off_mut(..height).expect("each has a part");
                let (stride, mut start) = (child.stride(), child.update + side * child.stride().pow(2));
                let (mut last, mut mask) = (0, 0);
                for &unknown in analysis.border(child) {
                    let row = rows[unknown as usize] as usize;
                    mask = if row / 8 == last { mask } else { 0 } | 1 << (row % 8);
                    last = row / 8;
                    let map = &mut maps[last];
                    (map.mask, map.columns[row % 8], map.last_column) = (mask, start, start);
                    start += stride;
                }
                let mut count = 0;
                for map in maps {
                    map.first_row = count;
                    count += map.mask.count_ones() as usize;
                }
            }
        }
        self.pending.truncate(first_child);
    }

    fn assemble_panel(&mut self, matrix: &SparseMatrix, front: &Front) {
        let (shape, panel) = (front.shape(), &mut self.panel);
        for side in 0..panel.sides {
            let children = ChildUpdates::new(&self.stacks[1 - front.stack()], &self.maps, front, side);
            with_simd!(|s| {
                for row in 0..shape.height() {
                    let tiles = &mut panel.row_mut(side, row).as_chunks_mut().0[..shape.block_columns().min(row + 1)];
                    for (block_column, tile) in tiles.iter_mut().enumerate() {
                        tile::store(s, tile, children.extend_add(s, row, block_column));
                    }
                }
            });
            for (unknown, column) in front.own().zip(shape.pad()..) {
                *panel.entry(side, column, column) += matrix.diagonal[unknown];
                let (rows, values) = matrix.column(side, unknown);
                for (&row, value) in rows.iter().zip(values) {
                    *panel.entry(side, self.rows[row as usize] as usize, column) += value;
                }
            }
        }
    }

    fn update(&mut self, front: &Front) {
        let (panel, stride, block_columns) = (&self.panel, front.stride(), front.shape().block_columns());
        let [own, below] = self.stacks.get_disjoint_mut([front.stack(), 1 - front.stack()]).expect("they differ");
        for side in 0..panel.sides {
            let children = ChildUpdates::new(below, &self.maps, front, side);
            let update = own[front.update + side * stride * stride..].as_chunks_mut().0;
            let (tiles, width, pad, pivots) = (stride / 8, 8 * block_columns, front.shape().pad(), panel.pivots());
            let [rows, other] = [side, panel.sides - 1 - side].map(|side| panel.row(side, block_columns));
            with_simd!(|s| {
                for j in 0..tiles {
                    let (other, columns) = (&other[j * width..][pad..width], &mut update[8 * j * tiles..][..8 * tiles]);
                    for i in j..tiles {
                        let mut block = children.extend_add(s, block_columns + i, block_columns + j);
                        tile::subtract_product(s, &mut block, &rows[i * width..][pad..width], pivots, other);
                        unrolled!(K from 0 => {
                            // SAFETY: there are eight columns of `tiles` vectors each, and `i` is less than `tiles`.
                            let target = unsafe { columns.get_unchecked_mut(K * tiles + i) };
                            *target = s.to_array(block[K]);
                        });
                    }
                }
            });
        }
    }

    /// The Schur complement, once the root has been eliminated.
    pub fn finish(mut self, matrix: &SparseMatrix, root: &Front) -> Dense {
        let (first, stride, size) = (root.own().start, root.stride(), root.shape().border);
        let (symmetry, update) = (matrix.symmetry(), &mut self.stacks[root.stack()][root.update..]);
        for side in 0..symmetry.sides() {
            for j in 0..size {
                let column = &mut update[(side * stride + j) * stride..];
                column[j] += matrix.diagonal[first + j];
                let (rows, values) = matrix.column(side, first + j);
                rows.iter().zip(values).for_each(|(&row, value)| column[row as usize - first] += value);
            }
        }
        let side =
            |side| MatRef::from_column_major_slice(&update[side * stride * stride..][..stride * size], stride, size);
        let schur = Dense::from_sides(symmetry, size, (0..symmetry.sides()).map(side));
        if self.stacks[0].len() + self.stacks[1].len() <= MAX_KEPT {
            SPARE.set(self);
        }
        schur
    }
}

/// One side of the updates of a front's children.
struct ChildUpdates<'w> {
    stack: &'w [f64],
    maps: &'w [ExtendAddMap],
    height: usize,
}

impl<'w> ChildUpdates<'w> {
    fn new(stack: &'w [f64], maps: &'w [ExtendAddMap], front: &Front, side: usize) -> Self {
        let height = front.shape().height();
        let count = front.children as usize * height;
        Self { stack, maps: &maps[side * count..][..count], height }
    }

    /// The sum of the children's updates on one of the front's tiles.
    #[inline(always)]
    fn extend_add<S: Simd>(&self, s: S, row: usize, column: usize) -> Block<S> {
        let (mut block, mut maps) = ([s.splat(0.0); 8], self.maps);
        while let Some(child) = maps.split_off(..self.height) {
            let (ExtendAddMap { mask, first_row, .. }, ExtendAddMap { columns, last_column, .. }) =
                (child[row], &child[column]);
            if mask == 0 || *last_column == 0 {
                continue;
            }
            let rows = &self.stack[first_row..][..last_column + 8];
            unrolled!(K from 0 => {
                // SAFETY: no column starts after the last, and `rows` has eight entries from there on.
                let values = unsafe { &*rows.as_ptr().add(columns[K]).cast() };
                block[K] = s.add(block[K], s.expand(mask, values));
            });
        }
        block
    }
}
