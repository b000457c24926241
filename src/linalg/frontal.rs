//! Multifrontal factorisation that stops before the last unknowns and leaves their Schur complement. It is Cholesky's
//! for definite matrices, and otherwise LU with rows exchanged among each front's pivots.

use std::ops::Range;

use faer::MatRef;

use super::front::{extend_add, factor_definite, factor_general, subtract_product};
use super::kernels::{axpy, dot, vectorised};
use super::{Dense, Singular, SparseMatrix, Symmetry};

/// An elimination tree in post-order. No matrix entry joins the pivots of two nodes unless one descends from the other.
#[derive(Default)]
pub struct Dissection {
    /// For each node, where its pivots end and how many children it has.
    pub nodes: Vec<(usize, usize)>,
}

struct Front {
    first_pivot: usize,
    pivots: usize,
    /// Its range in `FrontalFactor::borders`.
    border: Range<usize>,
    /// Where its `pivots + border` by `pivots` panels, one for each side, start in `FrontalFactor::panels`.
    panel: usize,
    children: usize,
}

impl Front {
    fn own(&self) -> Range<usize> {
        self.first_pivot..self.first_pivot + self.pivots
    }

    fn height(&self) -> usize {
        self.pivots + self.border.len()
    }
}

pub struct FrontalFactor {
    symmetry: Symmetry,
    fronts: Vec<Front>,
    /// For each front, the later unknowns that its pivots reach, in rising order.
    borders: Vec<u32>,
    panels: Vec<f64>,
    /// For each pivot, its row among its front's pivots. Empty if the matrix is definite.
    pivot_rows: Vec<u32>,
}

impl FrontalFactor {
    /// Eliminates the unknowns in `dissection`, and returns the Schur complement on those after them.
    pub fn new(matrix: &SparseMatrix, dissection: &Dissection) -> Result<(Self, Dense), Singular> {
        let mut factor = Self::analyse(matrix, dissection);
        let mut schur = factor.eliminate(matrix)?;
        let root = factor.fronts.pop().expect("the analysis adds a root");
        let kept = root.border.len();
        for side in 0..factor.symmetry.sides() {
            let columns = &mut schur[side * kept * kept..];
            add_columns(matrix, side, root.first_pivot..matrix.size(), columns, kept, |row| row - root.first_pivot);
        }
        let sides = (0..factor.symmetry.sides())
            .map(|side| MatRef::from_column_major_slice(&schur[side * kept * kept..][..kept * kept], kept, kept));
        let schur = Dense::from_sides(factor.symmetry, kept, sides);
        Ok((factor, schur))
    }

    /// Finds every front's border, and adds a root without pivots whose border is all the kept unknowns.
    fn analyse(matrix: &SparseMatrix, dissection: &Dissection) -> Self {
        let mut fronts: Vec<Front> = Vec::with_capacity(dissection.nodes.len() + 1);
        let (mut borders, mut waiting) = (Vec::<u32>::new(), Vec::<usize>::new());
        let mut seen_by = vec![usize::MAX; matrix.size()];
        let (mut border, mut merged) = (Vec::new(), Vec::new());
        let (symmetry, mut first_pivot, mut panel) = (matrix.symmetry(), 0, 0);
        for (index, &(end, children)) in dissection.nodes.iter().enumerate() {
            border.clear();
            for &row in (first_pivot..end).flat_map(|pivot| matrix.column(0, pivot).0) {
                if row as usize >= end && std::mem::replace(&mut seen_by[row as usize], index) != index {
                    border.push(row);
                }
            }
            border.sort_unstable();
            for child in waiting.drain(waiting.len() - children..) {
                let inherited = &borders[fronts[child].border.clone()];
                unite(&border, &inherited[inherited.partition_point(|&row| (row as usize) < end)..], &mut merged);
                std::mem::swap(&mut border, &mut merged);
            }
            let range = borders.len()..borders.len() + border.len();
            borders.extend_from_slice(&border);
            let front = Front { first_pivot, pivots: end - first_pivot, border: range, panel, children };
            panel += symmetry.sides() * front.height() * front.pivots;
            fronts.push(front);
            waiting.push(index);
            first_pivot = end;
        }
        let border = borders.len()..borders.len() + matrix.size() - first_pivot;
        borders.extend(first_pivot as u32..matrix.size() as u32);
        fronts.push(Front { first_pivot, pivots: 0, border, panel, children: waiting.len() });
        borders.shrink_to_fit();
        Self { symmetry, fronts, borders, panels: vec![0.0; panel], pivot_rows: Vec::new() }
    }

    /// Fills the panels, and returns what elimination adds to the kept unknowns' block.
    fn eliminate(&mut self, matrix: &SparseMatrix) -> Result<Vec<f64>, Singular> {
        let mut row_in_front = vec![0u32; matrix.size()];
        let mut targets = Vec::new();
        let mut waiting: Vec<(&Front, Vec<f64>)> = Vec::new();
        let mut spare: Vec<Vec<f64>> = Vec::new();
        let sides = self.symmetry.sides();
        for front in &self.fronts {
            let (pivots, height, width) = (front.pivots, front.height(), front.border.len());
            let (panel_size, update_size) = (height * pivots, width * width);
            let panels = &mut self.panels[front.panel..][..sides * panel_size];
            let mut updates = spare.pop().unwrap_or_default();
            updates.clear();
            updates.resize(sides * update_size, 0.0);

            let border = self.borders[front.border.clone()].iter().map(|&row| row as usize);
            for (row, unknown) in front.own().chain(border).enumerate() {
                row_in_front[unknown] = row as u32;
            }
            for side in 0..sides {
                let panel = &mut panels[side * panel_size..];
                add_columns(matrix, side, front.own(), panel, height, |row| row_in_front[row] as usize);
            }
            for (child, child_updates) in waiting.drain(waiting.len() - front.children..) {
                targets.clear();
                targets.extend(self.borders[child.border.clone()].iter().map(|&row| row_in_front[row as usize]));
                for side in 0..sides {
                    let (panel, update) = (&mut panels[side * panel_size..], &mut updates[side * update_size..]);
                    extend_add(&child_updates[side * targets.len().pow(2)..], &targets, panel, update, pivots, width);
                }
                spare.push(child_updates);
            }
            if pivots > 0 {
                match self.symmetry {
                    Symmetry::Definite => factor_definite(panels, pivots, height)?,
                    Symmetry::General => self.pivot_rows.extend(factor_general(panels, pivots, height)?),
                }
                for side in 0..sides {
                    let factors = [side, sides - 1 - side].map(|side| &panels[side * panel_size..][..panel_size]);
                    subtract_product(&mut updates[side * update_size..][..update_size], factors, pivots, width);
                }
            }
            waiting.push((front, updates));
        }
        Ok(waiting.pop().expect("the root waits for no parent").1)
    }

    /// Forward substitution. The kept entries of `x` become the right-hand side of the Schur complement's system.
    pub fn forward(&self, x: &mut [f64]) {
        let mut work = Vec::new();
        vectorised(
            #[inline(always)]
            || {
                for front in &self.fronts {
                    let own = front.own();
                    work.clear();
                    match self.pivot_rows.get(own.clone()) {
                        Some(rows) => work.extend(rows.iter().map(|&row| x[own.start + row as usize])),
                        None => work.extend_from_slice(&x[own.clone()]),
                    }
                    work.resize(front.height(), 0.0);
                    for j in 0..front.pivots {
                        let column = self.column(front, 0, j);
                        let solved = work[j] / column[0];
                        work[j] = solved;
                        axpy(&mut work[j + 1..], -solved, &column[1..]);
                    }
                    x[own].copy_from_slice(&work[..front.pivots]);
                    for (&row, value) in self.borders[front.border.clone()].iter().zip(&work[front.pivots..]) {
                        x[row as usize] += value;
                    }
                }
            },
        );
    }

    /// Back substitution, after `forward` and with the solution in the kept entries of `x`.
    pub fn backward(&self, x: &mut [f64]) {
        let (mut work, upper) = (Vec::new(), self.symmetry.sides() - 1);
        vectorised(
            #[inline(always)]
            || {
                for front in self.fronts.iter().rev() {
                    let own = front.own();
                    work.clear();
                    work.extend_from_slice(&x[own.clone()]);
                    work.extend(self.borders[front.border.clone()].iter().map(|&row| x[row as usize]));
                    for j in (0..front.pivots).rev() {
                        let column = self.column(front, upper, j);
                        work[j] = (work[j] - dot(&column[1..], &work[j + 1..])) / column[0];
                    }
                    x[own].copy_from_slice(&work[..front.pivots]);
                }
            },
        );
    }

    /// Column `j` of a front's panel, from the diagonal down.
    #[inline(always)]
    fn column(&self, front: &Front, side: usize, j: usize) -> &[f64] {
        &self.panels[front.panel + (side * front.pivots + j) * front.height()..][j..front.height()]
    }
}

/// Adds some columns of one side of the matrix to those of `dense`, which start at the same diagonal entry.
fn add_columns(
    matrix: &SparseMatrix,
    side: usize,
    columns: Range<usize>,
    dense: &mut [f64],
    height: usize,
    place: impl Fn(usize) -> usize,
) {
    for (j, column) in columns.enumerate() {
        dense[j * height + j] += matrix.diagonal[column];
        let (rows, values) = matrix.column(side, column);
        rows.iter().zip(values).for_each(|(&row, value)| dense[j * height + place(row as usize)] += value);
    }
}

/// The union of two rising lists.
fn unite(a: &[u32], b: &[u32], union: &mut Vec<u32>) {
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

#[cfg(test)]
mod tests {
    use super::super::{DenseFactor, SparseFactor, Triplets};
    use super::*;

    const SHAPES: [([usize; 3], usize); 5] =
        [([5, 9, 3], 4), ([70, 40, 50], 30), ([0, 6, 0], 2), ([8, 8, 8], 0), ([0, 0, 0], 5)];

    /// Two leaves and their separator, with `kept` unknowns after them, and random entries beside the given ones.
    fn random_system(mut triplets: Triplets, sizes: [usize; 3], kept: usize) -> (SparseMatrix, Dissection) {
        let mut random = fastrand::Rng::with_seed(7);
        let ends = [sizes[0], sizes[0] + sizes[1], sizes[0] + sizes[1] + sizes[2]];
        for i in 0..ends[2] + kept {
            for j in (0..i).filter(|&j| !(j < ends[0] && (ends[0]..ends[1]).contains(&i))) {
                for (row, column) in [(i, j), (j, i)] {
                    if random.f64() < 0.1 {
                        triplets.add(row as u32, column as u32, random.f64() - 0.5);
                    }
                }
            }
        }
        let nodes = vec![(ends[0], 0), (ends[1], 0), (ends[2], 2)];
        (SparseMatrix::new(ends[2] + kept, &triplets), Dissection { nodes })
    }

    fn diagonal(symmetry: Symmetry, size: usize, value: f64) -> Triplets {
        let mut triplets = Triplets::new(symmetry, 0);
        (0..size as u32).for_each(|i| triplets.add(i, i, value));
        triplets
    }

    fn assert_solves(matrix: &SparseMatrix, dissection: &Dissection) {
        let exact: Vec<f64> = (0..matrix.size()).map(|i| (i as f64).cos()).collect();
        let mut x = vec![0.0; exact.len()];
        matrix.multiply_add(1.0, &exact, &mut x);
        let mut direct = x.clone();
        SparseFactor::new(matrix).unwrap().solve(&mut direct);

        let (factor, schur) = FrontalFactor::new(matrix, dissection).unwrap();
        factor.forward(&mut x);
        let on_kept = DenseFactor::new(schur.unpacked(), schur.symmetry()).unwrap().packed::<f64>();
        on_kept.solve(&mut x[matrix.size() - schur.size()..]);
        factor.backward(&mut x);
        for solved in [x, direct] {
            assert!(solved.iter().zip(&exact).all(|(a, b)| (a - b).abs() < 1e-13), "{:?}", dissection.nodes);
        }
    }

    #[test]
    fn condensing_solving_and_expanding_solves_the_system() {
        for symmetry in [Symmetry::Definite, Symmetry::General] {
            for (sizes, kept) in SHAPES {
                let given = diagonal(symmetry, sizes.iter().sum::<usize>() + kept, 20.0);
                let (matrix, dissection) = random_system(given, sizes, kept);
                assert_solves(&matrix, &dissection);
            }
        }
    }

    #[test]
    fn rows_are_exchanged_where_the_diagonal_is_zero() {
        for (sizes, kept) in SHAPES {
            let (mut cycles, mut first) = (Triplets::new(Symmetry::General, 0), 0);
            for size in sizes.into_iter().chain([kept]).map(|size| size as u32) {
                (0..size).for_each(|i| cycles.add(first + i, first + (i + 1) % size, -20.0));
                first += size;
            }
            let (matrix, dissection) = random_system(cycles, sizes, kept);
            assert_solves(&matrix, &dissection);
        }
    }

    #[test]
    fn a_matrix_that_is_not_definite_as_claimed_or_is_singular_is_reported() {
        for sizes in [[20, 20, 5], [70, 40, 50]] {
            let (matrix, dissection) = random_system(diagonal(Symmetry::Definite, 45, 0.01), sizes, 3);
            assert!(FrontalFactor::new(&matrix, &dissection).is_err());
        }
        let matrix = SparseMatrix::new(3, &diagonal(Symmetry::General, 2, 1.0));
        assert!(FrontalFactor::new(&matrix, &Dissection { nodes: vec![(3, 0)] }).is_err());
        assert!(SparseFactor::new(&matrix).is_err());
    }
}
