//! Multifrontal factorisation that stops before the last unknowns and leaves their Schur complement. It is `L D Lᵀ` for
//! definite matrices, and otherwise `L D U` with rows exchanged among each front's pivots.

use super::analysis::{Analysis, Dissection};
use super::front::Workspace;
use super::packed::PackedPanels;
use super::simd::{Aligned, Simd, eight, unrolled, with_simd};
use super::{Dense, Singular, SparseMatrix};

pub struct FrontalFactor {
    analysis: Analysis,
    sides: Vec<PackedPanels<f64>>,
    inverse_pivots: Vec<f64>,
    /// For each pivot, its row among its front's pivots. The list is empty if no rows were exchanged.
    pivot_rows: Vec<u32>,
}

impl FrontalFactor {
    /// Eliminates the unknowns in `dissection`, and returns the Schur complement on those after them.
    pub fn new(matrix: &SparseMatrix, dissection: &Dissection) -> Result<(Self, Dense), Singular> {
        let analysis = Analysis::new(matrix, dissection);
        let mut workspace = Workspace::take(&analysis, matrix.size());
        let mut sides: Vec<_> =
            (0..matrix.symmetry().sides()).map(|_| PackedPanels::with_capacity(analysis.entries)).collect();
        let (mut inverse_pivots, mut pivot_rows) = (Vec::with_capacity(matrix.size()), Vec::new());
        let mut has_exchanged = false;
        for (index, front) in analysis.fronts.iter().enumerate() {
            workspace.eliminate(matrix, &analysis, index)?;
            if front.pivots > 0 {
                let panel = &workspace.panel;
                sides.iter_mut().enumerate().for_each(|(side, packed)| packed.push(panel, side));
                inverse_pivots.extend_from_slice(panel.inverse_pivots());
                pivot_rows.extend_from_slice(&panel.order);
                has_exchanged |= !panel.order.is_sorted();
            }
        }
        let schur = workspace.finish(matrix, analysis.fronts.last().expect("the analysis adds a root"));
        let pivot_rows = if has_exchanged { pivot_rows } else { Vec::new() };
        Ok((Self { analysis, sides, inverse_pivots, pivot_rows }, schur))
    }

    /// A work vector that holds the longest border.
    fn work(&self) -> Aligned {
        let mut work = Aligned::default();
        work.reserve(self.analysis.zeros);
        work
    }

    /// Forward substitution. The kept entries of `x` become the right-hand side of the Schur complement's system.
    pub fn forward(&self, x: &mut [f64]) {
        let (mut work, mut unordered, lower, mut start) = (self.work(), Vec::new(), &self.sides[0], 0);
        let work = work.as_chunks_mut().0;
        with_simd!(|s| {
            for front in self.analysis.fronts.iter().filter(|front| front.pivots > 0) {
                let (own, border) = (&mut x[front.own()], self.analysis.border(front));
                if let Some(rows) = self.pivot_rows.get(front.own()) {
                    own.clone_into(&mut unordered);
                    own.iter_mut().zip(rows).for_each(|(value, &row)| *value = unordered[row as usize]);
                }
                lower.forward(s, start, own, &mut work[..border.len().div_ceil(8)], border.len());
                start += front.shape().entries();
                for (&row, value) in border.iter().zip(work.as_flattened()) {
                    x[row as usize] += value;
                }
            }
            x.iter_mut().zip(&self.inverse_pivots).for_each(|(value, inverse)| *value *= inverse);
        });
    }

    /// Back substitution, after `forward` and with the solution in the kept entries of `x`.
    pub fn backward(&self, x: &mut [f64]) {
        let (mut work, upper, mut end) = (self.work(), &self.sides[self.sides.len() - 1], self.analysis.entries);
        let work = work.as_chunks_mut().0;
        with_simd!(|s| {
            for front in self.analysis.fronts.iter().rev().filter(|front| front.pivots > 0) {
                let count = front.shape().border;
                let border = &mut work[..count.div_ceil(8)];
                for (index, gathered) in border.iter_mut().enumerate() {
                    let rows = eight(&self.analysis.borders, front.border.start as usize + 8 * index);
                    let mut values = [0.0; 8];
                    unrolled!(K from 0 => values[K] = x[rows[K] as usize]);
                    let mask = (1_u32 << (count - 8 * index).min(8)) - 1;
                    *gathered = s.to_array(s.keep(mask as u8, s.load(&values)));
                }
                upper.backward(s, end, &mut x[front.own()], border, count);
                end -= front.shape().entries();
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::super::simd::tests::on_all_instructions;
    use super::super::{DenseFactor, SparseFactor, Symmetry, Triplets};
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
                on_all_instructions(|| assert_solves(&matrix, &dissection));
            }
        }
    }

    #[test]
    fn fronts_of_every_padding_are_solved_whatever_the_last_matrix_left_behind() {
        for (symmetry, pivots) in itertools::iproduct!([Symmetry::Definite, Symmetry::General], 1..=17) {
            let (spoilt, tree) = random_system(diagonal(symmetry, 100, f64::NAN), [0, 0, 0], 100);
            FrontalFactor::new(&spoilt, &tree).unwrap();
            let (sizes, kept) = ([pivots, 18 - pivots, pivots], 2 * pivots + pivots / 4);
            let (matrix, dissection) = random_system(diagonal(symmetry, 18 + pivots + kept, 20.0), sizes, kept);
            on_all_instructions(|| assert_solves(&matrix, &dissection));
        }
    }

    #[test]
    fn rows_are_exchanged_where_the_diagonal_is_zero_or_small() {
        for ((sizes, kept), small) in itertools::iproduct!(SHAPES, [0.0, 1e-6]) {
            let (mut cycles, mut first) = (diagonal(Symmetry::General, sizes.iter().sum(), small), 0);
            for size in sizes.into_iter().chain([kept]).map(|size| size as u32) {
                (0..size).for_each(|i| cycles.add(first + i, first + (i + 1) % size, -20.0));
                first += size;
            }
            let (matrix, dissection) = random_system(cycles, sizes, kept);
            on_all_instructions(|| assert_solves(&matrix, &dissection));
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
