//! Multifrontal Cholesky factorisation that stops before the last unknowns and leaves their Schur complement.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

use super::kernels::{axpy, dot, vectorised};
use super::{NotPositiveDefinite, PackedMatrix, SymmetricMatrix, cholesky};

/// Fronts with more pivots than this are worth the overhead of a blocked factorisation.
const FEW_PIVOTS: usize = 32;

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
    border: std::ops::Range<usize>,
    /// Where its `pivots + border` by `pivots` panel starts in `FrontalFactor::panels`.
    panel: usize,
    children: usize,
}

impl Front {
    fn height(&self) -> usize {
        self.pivots + self.border.len()
    }
}

pub struct FrontalFactor {
    fronts: Vec<Front>,
    /// For each front, the later unknowns that its pivots reach, in rising order.
    borders: Vec<u32>,
    panels: Vec<f64>,
}

impl FrontalFactor {
    /// Eliminates the unknowns in `dissection`, and returns the Schur complement on those after them.
    pub fn new(matrix: &SymmetricMatrix, dissection: &Dissection) -> Result<(Self, PackedMatrix), NotPositiveDefinite> {
        let mut factor = Self::analyse(matrix, dissection);
        let mut schur = factor.eliminate(matrix)?;
        let root = factor.fronts.pop().expect("the analysis adds a root");
        let kept = root.border.len();
        for j in 0..kept {
            let (rows, values) = matrix.column(root.first_pivot + j);
            for (&row, value) in rows.iter().zip(values) {
                schur[j * kept + row as usize - root.first_pivot] += value;
            }
        }
        Ok((factor, PackedMatrix::from_lower(MatRef::from_column_major_slice(&schur, kept, kept))))
    }

    /// Finds every front's border, and adds a root without pivots whose border is all the kept unknowns.
    fn analyse(matrix: &SymmetricMatrix, dissection: &Dissection) -> Self {
        let mut fronts: Vec<Front> = Vec::with_capacity(dissection.nodes.len() + 1);
        let (mut borders, mut waiting) = (Vec::<u32>::new(), Vec::<usize>::new());
        let mut seen_by = vec![usize::MAX; matrix.size()];
        let (mut border, mut merged) = (Vec::new(), Vec::new());
        let (mut first_pivot, mut panel) = (0, 0);
        for (index, &(end, children)) in dissection.nodes.iter().enumerate() {
            border.clear();
            for &row in (first_pivot..end).flat_map(|pivot| matrix.column(pivot).0) {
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
            panel += front.height() * front.pivots;
            fronts.push(front);
            waiting.push(index);
            first_pivot = end;
        }
        let border = borders.len()..borders.len() + matrix.size() - first_pivot;
        borders.extend(first_pivot as u32..matrix.size() as u32);
        fronts.push(Front { first_pivot, pivots: 0, border, panel, children: waiting.len() });
        borders.shrink_to_fit();
        Self { fronts, borders, panels: vec![0.0; panel] }
    }

    /// Fills the panels, and returns what elimination adds to the kept unknowns' block.
    fn eliminate(&mut self, matrix: &SymmetricMatrix) -> Result<Vec<f64>, NotPositiveDefinite> {
        let mut row_in_front = vec![0u32; matrix.size()];
        let mut targets = Vec::new();
        let mut waiting: Vec<(&Front, Vec<f64>)> = Vec::new();
        let mut spare: Vec<Vec<f64>> = Vec::new();
        for front in &self.fronts {
            let (pivots, height, width) = (front.pivots, front.height(), front.border.len());
            let panel = &mut self.panels[front.panel..][..height * pivots];
            let mut update = spare.pop().unwrap_or_default();
            update.clear();
            update.resize(width * width, 0.0);

            let own = front.first_pivot as u32..(front.first_pivot + pivots) as u32;
            for (row, unknown) in own.chain(self.borders[front.border.clone()].iter().copied()).enumerate() {
                row_in_front[unknown as usize] = row as u32;
            }
            for j in 0..pivots {
                let (rows, values) = matrix.column(front.first_pivot + j);
                for (&row, value) in rows.iter().zip(values) {
                    panel[j * height + row_in_front[row as usize] as usize] += value;
                }
            }
            for (child, child_update) in waiting.drain(waiting.len() - front.children..) {
                targets.clear();
                targets.extend(self.borders[child.border.clone()].iter().map(|&row| row_in_front[row as usize]));
                extend_add(&child_update, &targets, panel, &mut update, pivots, width);
                spare.push(child_update);
            }
            factor_front(panel, &mut update, pivots, width)?;
            waiting.push((front, update));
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
                    let own = front.first_pivot..front.first_pivot + front.pivots;
                    work.clear();
                    work.extend_from_slice(&x[own.clone()]);
                    work.resize(front.height(), 0.0);
                    for j in 0..front.pivots {
                        let column = self.column(front, j);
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
        let mut work = Vec::new();
        vectorised(
            #[inline(always)]
            || {
                for front in self.fronts.iter().rev() {
                    let own = front.first_pivot..front.first_pivot + front.pivots;
                    work.clear();
                    work.extend_from_slice(&x[own.clone()]);
                    work.extend(self.borders[front.border.clone()].iter().map(|&row| x[row as usize]));
                    for j in (0..front.pivots).rev() {
                        let column = self.column(front, j);
                        work[j] = (work[j] - dot(&column[1..], &work[j + 1..])) / column[0];
                    }
                    x[own].copy_from_slice(&work[..front.pivots]);
                }
            },
        );
    }

    /// Column `j` of a front's panel, from the diagonal down.
    #[inline(always)]
    fn column(&self, front: &Front, j: usize) -> &[f64] {
        &self.panels[front.panel + j * front.height()..][j..front.height()]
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

/// Adds a child's update matrix, whose row `i` is the front's row `targets[i]`, to the front.
fn extend_add(child: &[f64], targets: &[u32], panel: &mut [f64], update: &mut [f64], pivots: usize, width: usize) {
    let (size, height) = (targets.len(), pivots + width);
    for (j, &target) in targets.iter().enumerate() {
        let target = target as usize;
        let (column, first_row) = match target.checked_sub(pivots) {
            None => (&mut panel[target * height..][..height], 0),
            Some(in_border) => (&mut update[in_border * width..][..width], pivots),
        };
        for (&row, value) in targets[j..].iter().zip(&child[j * size + j..]) {
            column[row as usize - first_row] += value;
        }
    }
}

/// Turns the panel into its columns of the factor, and subtracts their product from the update matrix.
fn factor_front(panel: &mut [f64], update: &mut [f64], pivots: usize, width: usize) -> Result<(), NotPositiveDefinite> {
    let height = pivots + width;
    if pivots == 0 {
        return Ok(());
    }
    if pivots <= FEW_PIVOTS {
        vectorised(
            #[inline(always)]
            || factor_narrow_panel(panel, pivots, height),
        )?;
    } else {
        let (mut top, below) = MatMut::from_column_major_slice_mut(panel, height, pivots).split_at_row_mut(pivots);
        cholesky(top.rb_mut())?;
        solve_lower_triangular_in_place(top.rb(), below.transpose_mut(), Par::Seq);
    }
    let below = MatRef::from_column_major_slice(panel, height, pivots).subrows(pivots, width);
    let (update, full) = (MatMut::from_column_major_slice_mut(update, width, width), BlockStructure::Rectangular);
    matmul(update, BlockStructure::TriangularLower, Accum::Add, below, full, below.transpose(), full, -1.0, Par::Seq);
    Ok(())
}

#[inline(always)]
fn factor_narrow_panel(panel: &mut [f64], pivots: usize, height: usize) -> Result<(), NotPositiveDefinite> {
    for j in 0..pivots {
        let (done, rest) = panel.split_at_mut(j * height);
        let column = &mut rest[j..height];
        let earlier = |k: usize| &done[k * height + j..(k + 1) * height];
        // Four earlier columns at a time, so that this one passes through the registers less often.
        for k in (0..j - j % 4).step_by(4) {
            let (a, b, c, d) = (earlier(k), earlier(k + 1), earlier(k + 2), earlier(k + 3));
            let (fa, fb, fc, fd) = (a[0], b[0], c[0], d[0]);
            for ((((value, a), b), c), d) in column.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                *value -= (fa * a + fb * b) + (fc * c + fd * d);
            }
        }
        for k in j - j % 4..j {
            axpy(column, -earlier(k)[0], earlier(k));
        }
        if column[0].is_nan() || column[0] <= 0.0 {
            return Err(NotPositiveDefinite);
        }
        let inverse_root = 1.0 / column[0].sqrt();
        column.iter_mut().for_each(|value| *value *= inverse_root);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::{PackedFactor, SparseFactor, Triplets};
    use super::*;

    /// Two leaves and their separator, with `kept` unknowns after them.
    fn random_system(sizes: [usize; 3], kept: usize, diagonal: f64) -> (SymmetricMatrix, Dissection) {
        let mut random = fastrand::Rng::with_seed(7);
        let ends = [sizes[0], sizes[0] + sizes[1], sizes[0] + sizes[1] + sizes[2]];
        let mut triplets = Triplets::default();
        for i in 0..ends[2] + kept {
            triplets.add(i as u32, i as u32, diagonal);
            for j in (0..i).filter(|&j| !(j < ends[0] && (ends[0]..ends[1]).contains(&i))) {
                if random.f64() < 0.2 {
                    triplets.add(j as u32, i as u32, random.f64() - 0.5);
                }
            }
        }
        let nodes = vec![(ends[0], 0), (ends[1], 0), (ends[2], 2)];
        (SymmetricMatrix::new(ends[2] + kept, &triplets), Dissection { nodes })
    }

    #[test]
    fn condensing_solving_and_expanding_equals_a_direct_solve() {
        for (sizes, kept) in [([5, 9, 3], 4), ([70, 40, 50], 30), ([0, 6, 0], 2), ([8, 8, 8], 0), ([0, 0, 0], 5)] {
            let (matrix, dissection) = random_system(sizes, kept, 20.0);
            let mut x: Vec<f64> = (0..matrix.size()).map(|i| (i as f64).cos()).collect();
            let mut direct = x.clone();
            SparseFactor::new(&matrix).unwrap().solve(&mut direct);

            let (factor, schur) = FrontalFactor::new(&matrix, &dissection).unwrap();
            let mut schur = schur.to_lower();
            cholesky(schur.as_mut()).unwrap();
            factor.forward(&mut x);
            PackedFactor::<f64>::from_cholesky(schur.as_ref()).solve(&mut x[matrix.size() - kept..]);
            factor.backward(&mut x);
            assert!(x.iter().zip(&direct).all(|(a, b)| (a - b).abs() < 1e-14), "{sizes:?} and {kept} kept");
        }
    }

    #[test]
    fn an_indefinite_matrix_is_reported() {
        for sizes in [[20, 20, 5], [70, 40, 50]] {
            let (matrix, dissection) = random_system(sizes, 3, 0.01);
            assert!(FrontalFactor::new(&matrix, &dissection).is_err());
        }
    }
}
