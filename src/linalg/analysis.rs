//! The symbolic analysis of a multifrontal factorisation: its fronts, which follow from the matrix's pattern alone.

use std::ops::Range;

use super::SparseMatrix;
use super::panel::PanelShape;

/// An elimination tree in post-order. No matrix entry joins the pivots of two nodes unless one descends from the other.
#[derive(Clone, Default)]
pub struct Dissection {
    /// For each node, where its pivots end and how many children it has.
    pub nodes: Vec<(usize, usize)>,
}

/// A frontal matrix. Its rows are its pivots and then its border, the later unknowns that the pivots are coupled to.
pub struct Front {
    first_pivot: u32,
    pub pivots: u32,
    /// The range of the front's border in `Analysis::borders`.
    pub border: Range<u32>,
    pub children: u32,
    depth: u32,
    /// Where the front's update matrix starts on its stack.
    pub update: usize,
}

impl Front {
    #[inline(always)]
    pub fn own(&self) -> Range<usize> {
        self.first_pivot as usize..self.first_pivot as usize + self.pivots as usize
    }

    #[inline(always)]
    pub fn shape(&self) -> PanelShape {
        PanelShape { pivots: self.pivots as usize, border: (self.border.end - self.border.start) as usize }
    }

    /// The leading dimension of the front's update matrix.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.shape().border.next_multiple_of(8)
    }

    #[inline(always)]
    pub fn stack(&self) -> usize {
        self.depth as usize % 2
    }
}

pub struct Analysis {
    /// The fronts in post-order. The last is a root without pivots, whose border is all the unknowns that are kept.
    pub fronts: Vec<Front>,
    /// For each front, the later unknowns that its pivots reach, in ascending order. Eight zeros follow the last.
    pub borders: Vec<u32>,
    /// The number of entries below the diagonal on one side of the factor.
    pub entries: usize,
    /// The length of each stack of update matrices.
    pub stack_sizes: [usize; 2],
    /// The number of zeros that both stacks begin with.
    pub zeros: usize,
}

impl Analysis {
    pub fn new(matrix: &SparseMatrix, dissection: &Dissection) -> Self {
        let mut fronts: Vec<Front> = Vec::with_capacity(dissection.nodes.len() + 1);
        let (mut borders, mut pending) = (Vec::<u32>::with_capacity(5 * matrix.size()), Vec::<Range<usize>>::new());
        let (mut seen_by, mut border, mut merged) = (vec![u32::MAX; matrix.size()], Vec::new(), Vec::new());
        let mut first_pivot = 0;
        let mut add_front = |borders: &mut Vec<u32>, border: &[u32], pivots: Range<usize>, children: usize| {
            let start = borders.len();
            borders.extend_from_slice(border);
            let border = start as u32..u32::try_from(borders.len()).expect("a piece's borders fit 32 bits");
            let (first_pivot, pivots, children) = (pivots.start as u32, pivots.len() as u32, children as u32);
            fronts.push(Front { first_pivot, pivots, border, children, depth: 0, update: 0 });
            start..borders.len()
        };
        for (&(end, children), index) in dissection.nodes.iter().zip(0..) {
            border.clear();
            for child in pending.drain(pending.len() - children..) {
                let inherited = &borders[child];
                merge_sorted(
                    &border,
                    &inherited[inherited.partition_point(|&row| (row as usize) < end)..],
                    &mut merged,
                );
                std::mem::swap(&mut border, &mut merged);
            }
            // Above the leaves, the pivots seldom reach anything that the children have not.
            border.iter().for_each(|&row| seen_by[row as usize] = index);
            seen_by[first_pivot..end].fill(index);
            let inherited = border.len();
            for pivot in first_pivot..end {
                let is_new = |row: &&u32| std::mem::replace(&mut seen_by[**row as usize], index) != index;
                border.extend(matrix.column(0, pivot).0.iter().filter(is_new));
            }
            if border.len() > inherited {
                border.sort_unstable();
            }
            pending.push(add_front(&mut borders, &border, first_pivot..end, children));
            first_pivot = end;
        }
        let kept: Vec<u32> = (first_pivot as u32..matrix.size() as u32).collect();
        add_front(&mut borders, &kept, first_pivot..first_pivot, pending.len());
        borders.extend([0; 8]);
        let entries = fronts.iter().map(|front| front.shape().entries()).sum();
        let zeros = fronts.iter().map(Front::stride).max().unwrap_or(0) + 8;
        let stack_sizes = place_updates(&mut fronts, matrix.symmetry().sides(), zeros);
        Self { fronts, borders: borders.to_vec(), entries, stack_sizes, zeros }
    }

    #[inline(always)]
    pub fn border(&self, front: &Front) -> &[u32] {
        &self.borders[front.border.start as usize..front.border.end as usize]
    }
}

/// Gives each front its depth and a place for its update, and returns the sizes of the stacks.
fn place_updates(fronts: &mut [Front], sides: usize, zeros: usize) -> [usize; 2] {
    let mut depths = vec![0];
    for front in fronts.iter_mut().rev() {
        front.depth = depths.pop().expect("each front is the root or a child");
        depths.extend(std::iter::repeat_n(front.depth + 1, front.children as usize));
    }
    let (mut tops, mut sizes, mut pending) = ([zeros; 2], [zeros; 2], Vec::new());
    for front in fronts {
        let stack = front.stack();
        front.update = tops[stack];
        tops[stack] += sides * front.stride().pow(2);
        // Loads of whole vectors reach past the last column.
        sizes[stack] = sizes[stack].max(tops[stack] + 8);
        if let Some(first_child) = pending.drain(pending.len() - front.children as usize..).next() {
            tops[1 - stack] = first_child;
        }
        pending.push(front.update);
    }
    sizes
}

/// The union of two sorted lists.
fn merge_sorted(a: &[u32], b: &[u32], union: &mut Vec<u32>) {
    union.clear();
    let (mut i, mut j) = (0, 0);
    while i < a.len() && j < b.len() {
        let (x, y) = (a[i], b[j]);
        union.push(x.min(y));
        i += usize::from(x <= y);
        j += usize::from(y <= x);
    }
    union.extend_from_slice(&a[i..]);
    union.extend_from_slice(&b[j..]);
}
