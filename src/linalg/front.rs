//! Assembles and factors one front after another. What a front leaves on its border is its update: a square matrix of
//! which the tiles from the diagonal down count. Each tile is gathered from the children's updates in registers, and
//! written once.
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
struct Source {
    /// The rows that the child has, and the child's number for the first.
    mask: u8,
    first_row: usize,
    /// Where each column starts on the stack. Those that the child lacks are at zero, where the stack has zeros.
    columns: [usize; 8],
    /// The greatest of those.
    last_column: usize,
}

#[derive(Default)]
pub struct Workspace {
    pub panel: Panel,
    /// For fronts of even and of odd depth, so that a front reads one and writes the other.
    stacks: [Aligned; 2],
    /// For each unknown of the present front, its row, with the padding.
    rows: Vec<u32>,
    /// For each side, each child and each row of tiles.
    sources: Vec<Source>,
    /// The fronts whose parents are yet to come.
    waiting: Vec<usize>,
}

thread_local! {
    /// Small matrices are factored in less time than fresh memory takes to clear.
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
        workspace.waiting.clear();
        workspace
    }

    /// Leaves the factored panel, if the front has pivots, and its update.
    pub fn eliminate(&mut self, matrix: &SparseMatrix, analysis: &Analysis, index: usize) -> Result<(), Singular> {
        let front = &analysis.fronts[index];
        self.panel.reshape(front.outline(), matrix.symmetry());
        self.find_sources(analysis, front);
        if front.pivots > 0 {
            self.assemble_panel(matrix, front);
            self.panel.factor()?;
        }
        self.update(front);
        self.waiting.push(index);
        Ok(())
    }

    fn find_sources(&mut self, analysis: &Analysis, front: &Front) {
        let (pad, height, rows) = (front.outline().pad() as u32, front.outline().height(), &mut self.rows[..]);
        rows[front.own()].iter_mut().zip(pad..).for_each(|(row, number)| *row = number);
        let border = analysis.border(front).iter().zip(pad + front.pivots..);
        border.for_each(|(&unknown, number)| rows[unknown as usize] = number);

        let first_child = self.waiting.len() - front.children as usize;
        self.sources.clear();
        self.sources.resize(self.panel.sides * front.children as usize * height, Source::default());
        let mut rest = &mut self.sources[..];
        for side in 0..self.panel.sides {
            for child in self.waiting[first_child..].iter().map(|&child| &analysis.fronts[child]) {
                let sources = rest.split_off_mut(..height).expect("each has a part");
                let (stride, mut start) = (child.stride(), child.update + side * child.stride().pow(2));
                let (mut last, mut mask) = (0, 0);
                for &unknown in analysis.border(child) {
                    let row = rows[unknown as usize] as usize;
                    mask = if row / 8 == last { mask } else { 0 } | 1 << (row % 8);
                    last = row / 8;
                    let source = &mut sources[last];
                    (source.mask, source.columns[row % 8], source.last_column) = (mask, start, start);
                    start += stride;
                }
                let mut count = 0;
                for source in sources {
                    source.first_row = count;
                    count += source.mask.count_ones() as usize;
                }
            }
        }
        self.waiting.truncate(first_child);
    }

    fn assemble_panel(&mut self, matrix: &SparseMatrix, front: &Front) {
        let (outline, panel) = (front.outline(), &mut self.panel);
        for side in 0..panel.sides {
            let children = Children::new(&self.stacks[1 - front.stack()], &self.sources, front, side);
            with_simd!(|s| {
                for row in 0..outline.height() {
                    let tiles = &mut panel.row_mut(side, row).as_chunks_mut().0[..outline.strips().min(row + 1)];
                    for (strip, tile) in tiles.iter_mut().enumerate() {
                        tile::store(s, tile, children.gather(s, row, strip));
                    }
                }
            });
            for (unknown, column) in front.own().zip(outline.pad()..) {
                *panel.entry(side, column, column) += matrix.diagonal[unknown];
                let (rows, values) = matrix.column(side, unknown);
                for (&row, value) in rows.iter().zip(values) {
                    *panel.entry(side, self.rows[row as usize] as usize, column) += value;
                }
            }
        }
    }

    fn update(&mut self, front: &Front) {
        let (panel, stride, strips) = (&self.panel, front.stride(), front.outline().strips());
        let [own, below] = self.stacks.get_disjoint_mut([front.stack(), 1 - front.stack()]).expect("they differ");
        for side in 0..panel.sides {
            let children = Children::new(below, &self.sources, front, side);
            let update = own[front.update + side * stride * stride..].as_chunks_mut().0;
            let (tiles, width, pad, pivots) = (stride / 8, 8 * strips, front.outline().pad(), panel.pivots());
            let [rows, other] = [side, panel.sides - 1 - side].map(|side| panel.row(side, strips));
            with_simd!(|s| {
                for j in 0..tiles {
                    let (other, columns) = (&other[j * width..][pad..width], &mut update[8 * j * tiles..][..8 * tiles]);
                    for i in j..tiles {
                        let mut block = children.gather(s, strips + i, strips + j);
                        tile::subtract_product(s, &mut block, &rows[i * width..][pad..width], pivots, other);
                        unrolled!(K from 0 => {
                            // SAFETY: there are eight columns of `tiles` vectors each, and `i` is less than `tiles`.
                            let target = unsafe { columns.get_unchecked_mut(K * tiles + i) };
                            *target = s.octet(block[K]);
                        });
                    }
                }
            });
        }
    }

    /// The Schur complement, once the root has been eliminated.
    pub fn finish(mut self, matrix: &SparseMatrix, root: &Front) -> Dense {
        let (first, stride, size) = (root.own().start, root.stride(), root.outline().border);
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
struct Children<'w> {
    stack: &'w [f64],
    sources: &'w [Source],
    height: usize,
}

impl<'w> Children<'w> {
    fn new(stack: &'w [f64], sources: &'w [Source], front: &Front, side: usize) -> Self {
        let height = front.outline().height();
        let count = front.children as usize * height;
        Self { stack, sources: &sources[side * count..][..count], height }
    }

    /// Their sum on one of the front's tiles.
    #[inline(always)]
    fn gather<S: Simd>(&self, s: S, row: usize, column: usize) -> Block<S> {
        let (mut block, mut sources) = ([s.splat(0.0); 8], self.sources);
        while let Some(child) = sources.split_off(..self.height) {
            let (Source { mask, first_row, .. }, Source { columns, last_column, .. }) = (child[row], &child[column]);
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
