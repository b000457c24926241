//! The smoother of a multigrid cycle. It works in single precision, and reads its matrix once for each sweep.

use itertools::izip;

use super::chunks::{CHUNK, Chunk, Values, add, push_row, times};
use super::{Tile, TiledMatrix, tile};
use crate::linalg::vectorised;

/// Some rows of the lower triangle: of the matrix, and of its transpose unless that is the same.
struct Triangle<const N: usize>(Vec<Vec<Chunk<N>>>);

impl<const N: usize> Triangle<N> {
    fn sides(&self) -> [&[Chunk<N>]; 2] {
        [&self.0[0], &self.0[self.0.len() - 1]]
    }

    /// `y -= L x`.
    #[inline(never)]
    fn gather(&self, x: &[Values<N>], y: &mut [Values<N>]) {
        vectorised(
            #[inline(always)]
            || {
                for chunk in self.sides()[0] {
                    chunk.gather(x, y);
                }
            },
        );
    }

    /// `y -= U x`.
    #[inline(never)]
    fn scatter(&self, x: &[Values<N>], y: &mut [Values<N>]) {
        vectorised(
            #[inline(always)]
            || {
                for chunk in self.sides()[1] {
                    chunk.scatter(x, y);
                }
            },
        );
    }
}

/// Gauss-Seidel sweeps over the inner nodes. The last nodes, those of the interface, have only part of their rows here,
/// so they take a Jacobi step between the sweeps, for which the caller adds up the parts.
pub struct Smoother<const N: usize> {
    inside: Triangle<N>,
    /// The couplings of the interface nodes to inner ones, and those among themselves.
    border: Triangle<N>,
    rim: Triangle<N>,
    /// The most chunks of an inner row. The two halves of a sweep run this far apart.
    lag: usize,
    inner: usize,
    diagonal: Vec<Tile<N, N, f32>>,
    inverses: Vec<Tile<N, N, f32>>,
    /// What the sweeps add to the diagonal of each inner node. Empty if they add nothing.
    excess: Vec<f32>,
}

impl<const N: usize> Smoother<N> {
    /// The smoother of a matrix. `jacobi_diagonal` has the diagonal tiles that the Jacobi step divides by.
    pub fn new(matrix: &TiledMatrix<N>, jacobi_diagonal: &[Tile<N, N>], excess: &[f64]) -> Self {
        let (size, lower, sides) = (matrix.size(), &matrix.lower, 0..matrix.symmetry().sides());
        let inner = size - jacobi_diagonal.len();
        let inside = |side: usize| {
            let mut chunks = Vec::with_capacity(lower.starts[inner] / CHUNK + inner);
            for row in 0..inner {
                let range = lower.range(row);
                push_row(&mut chunks, size, row, (&lower.columns[range.clone()], &matrix.side(side)[range]));
            }
            chunks
        };
        let on_interface = |side: usize, is_rim: bool| {
            let (mut chunks, mut kept) = (Vec::new(), (Vec::new(), Vec::new()));
            for row in inner..size {
                let entries = matrix.earlier(row).filter(|entry| (entry.0 >= inner) == is_rim);
                kept.extend(entries.map(|(column, tiles)| (column as u32, *tiles[side])));
                push_row(&mut chunks, size, row, (&kept.0, &kept.1));
                kept.0.clear();
                kept.1.clear();
            }
            chunks
        };
        let raised = matrix.diagonal[..inner].iter().enumerate().map(|(node, &diagonal)| {
            let (mut diagonal, more) = (diagonal, excess.get(node).unwrap_or(&0.0));
            (0..N).for_each(|i| diagonal[i][i] += more);
            diagonal
        });
        Self {
            inside: Triangle(sides.clone().map(inside).collect()),
            border: Triangle(sides.clone().map(|side| on_interface(side, false)).collect()),
            rim: Triangle(sides.map(|side| on_interface(side, true)).collect()),
            lag: (0..inner).map(|row| lower.range(row).len()).fold(16 * CHUNK, usize::max).div_ceil(CHUNK),
            inner,
            diagonal: matrix.diagonal.iter().map(tile::rounded).collect(),
            inverses: raised.chain(jacobi_diagonal.to_vec()).map(|it| tile::rounded(&tile::inverse(&it))).collect(),
            excess: excess.iter().take(inner).map(|&more| more as f32).collect(),
        }
    }

    /// A vector of zeros, with its spare nodes.
    pub fn zeros(&self) -> Vec<f32> {
        vec![0.0; N * (self.diagonal.len() + CHUNK)]
    }

    fn on_interface(&self, vector: &[Values<N>]) -> Vec<f64> {
        vector[self.inner..self.diagonal.len()].as_flattened().iter().map(|&value| value.into()).collect()
    }

    /// `y -= D x`, from the `first` node on.
    fn subtract_diagonal(&self, first: usize, x: &[Values<N>], y: &mut [Values<N>]) {
        izip!(&self.diagonal[first..], &x[first..], &mut y[first..])
            .for_each(|(tile, x, y)| add(y, -1.0, times(tile, x)));
    }

    /// The Jacobi step for the interface's whole `residual`. Subtracts what the new values give in the inner rows.
    fn relax_interface(&self, residual: &[f64], x: &mut [Values<N>], rest: &mut [Values<N>]) {
        for (x, inverse, residual) in izip!(&mut x[self.inner..], &self.inverses[self.inner..], residual.as_chunks().0)
        {
            add(x, 1.0, times(inverse, &residual.map(|value| value as f32)));
        }
        self.border.scatter(x, rest);
    }

    /// The forward sweep from `x = 0`, with the right-hand side in `rest`. Returns this block's part of the residual on
    /// the interface.
    pub fn begin_forward(&self, x: &mut [f32], rest: &mut [f32]) -> Vec<f64> {
        let (x, rest, [lower, upper]) = (x.as_chunks_mut().0, rest.as_chunks_mut().0, self.inside.sides());
        vectorised(
            #[inline(always)]
            || {
                for index in 0..lower.len() + self.lag {
                    if let Some(chunk) = lower.get(index) {
                        chunk.gather(x, rest);
                        x[chunk.row()] = times(&self.inverses[chunk.row()], &rest[chunk.row()]);
                    }
                    if let Some(chunk) = upper.get(index.wrapping_sub(self.lag)) {
                        chunk.scatter(x, rest);
                    }
                }
            },
        );
        self.border.gather(x, rest);
        self.on_interface(rest)
    }

    /// Relaxes the interface, given its whole residual, and leaves this block's part of the new residual in `rest`.
    pub fn end_forward(&self, on_interface: &[f64], x: &mut [f32], rest: &mut [f32]) {
        let (x, rest) = (x.as_chunks_mut().0, rest.as_chunks_mut().0);
        self.relax_interface(on_interface, x, rest);
        self.rim.gather(x, rest);
        self.rim.scatter(x, rest);
        self.subtract_diagonal(0, x, rest);
    }

    /// Returns this block's part of the residual on the interface, which it also leaves there in `rhs`.
    pub fn begin_backward(&self, x: &[f32], rhs: &mut [f32]) -> Vec<f64> {
        let (x, rhs) = (x.as_chunks().0, rhs.as_chunks_mut().0);
        self.border.gather(x, rhs);
        self.rim.gather(x, rhs);
        self.rim.scatter(x, rhs);
        self.subtract_diagonal(self.inner, x, rhs);
        self.on_interface(rhs)
    }

    /// Relaxes the interface, given its whole residual, and sweeps backward. Overwrites `rhs`.
    pub fn end_backward(&self, on_interface: &[f64], x: &mut [f32], rhs: &mut [f32]) {
        let (x, rhs, [lower, upper]) = (x.as_chunks_mut().0, rhs.as_chunks_mut().0, self.inside.sides());
        self.relax_interface(on_interface, x, rhs);
        izip!(&self.excess, &*x, &mut *rhs).for_each(|(&excess, &x, rhs)| add(rhs, excess, x));
        vectorised(
            #[inline(always)]
            || {
                for index in (0..lower.len() + self.lag).rev() {
                    if let Some(chunk) = lower.get(index.wrapping_sub(self.lag)) {
                        chunk.prefetch_earlier();
                        chunk.gather(x, rhs);
                    }
                    if let Some(chunk) = upper.get(index) {
                        if self.inside.0.len() > 1 {
                            chunk.prefetch_earlier();
                        }
                        x[chunk.row()] = times(&self.inverses[chunk.row()], &rhs[chunk.row()]);
                        chunk.scatter(x, rhs);
                    }
                }
            },
        );
    }

    /// `rhs -= A x`.
    pub fn subtract_product(&self, x: &[f32], rhs: &mut [f32]) {
        let (x, rhs) = (x.as_chunks().0, rhs.as_chunks_mut().0);
        for triangle in [&self.inside, &self.border, &self.rim] {
            triangle.gather(x, rhs);
            triangle.scatter(x, rhs);
        }
        self.subtract_diagonal(0, x, rhs);
    }
}
