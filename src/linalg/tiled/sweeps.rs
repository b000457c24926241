//! The kernels of a multigrid cycle. They read their matrices in single precision, once each, and compute in double.

use super::{Rows, Tile, TiledMatrix, tile};
use crate::linalg::vectorised;

/// Gauss-Seidel sweeps over the inner nodes. The last nodes, the rim, have only part of their rows here, so they take a
/// Jacobi step between the sweeps, for which the caller adds up the parts.
pub struct Smoother<const N: usize> {
    lower: Rows<Tile<N, N, f32>>,
    mirror: Option<Vec<Tile<N, N, f32>>>,
    inverses: Vec<Tile<N, N, f32>>,
    rim_diagonal: Vec<Tile<N, N>>,
}

impl<const N: usize> Smoother<N> {
    /// `rim_stiffness` is what the Jacobi step divides by.
    pub fn new(matrix: &TiledMatrix<N>, rim_stiffness: &[Tile<N, N>]) -> Self {
        let (inner, rim) = matrix.diagonal.split_at(matrix.size() - rim_stiffness.len());
        Self {
            lower: matrix.lower.map(tile::rounded),
            mirror: matrix.mirror.as_ref().map(|mirror| mirror.iter().map(tile::rounded).collect()),
            inverses: inner
                .iter()
                .chain(rim_stiffness)
                .map(|diagonal| tile::rounded(&tile::inverse(diagonal)))
                .collect(),
            rim_diagonal: rim.to_vec(),
        }
    }

    fn inner(&self) -> usize {
        self.inverses.len() - self.rim_diagonal.len()
    }

    /// The `load` less what the earlier nodes' values give in this node's row.
    #[inline(always)]
    fn gather(&self, node: usize, mut load: [f64; N], x: &[[f64; N]]) -> [f64; N] {
        for (other, tile) in self.lower.row(node) {
            tile::add_times(&mut load, -1.0, tile, &x[other]);
        }
        load
    }

    /// Subtracts what this node's value gives in the earlier nodes' rows.
    #[inline(always)]
    fn scatter(&self, node: usize, value: [f64; N], rest: &mut [[f64; N]]) {
        let (range, mirror) = (self.lower.range(node), self.mirror.as_ref().unwrap_or(&self.lower.entries));
        for (&other, tile) in self.lower.columns[range.clone()].iter().zip(&mirror[range]) {
            tile::add_transposed_times(&mut rest[other as usize], -1.0, tile, &value);
        }
    }

    #[inline(always)]
    fn divided(&self, node: usize, load: [f64; N]) -> [f64; N] {
        let mut value = [0.0; N];
        tile::add_times(&mut value, 1.0, &self.inverses[node], &load);
        value
    }

    /// The forward sweep from `x = 0`. It leaves the inner nodes' residual in `rest`, but for what the rim will add.
    pub fn forward(&self, load: &[f64], x: &mut [f64], rest: &mut [f64]) {
        let (load, x, rest) = (load.as_chunks::<N>().0, x.as_chunks_mut::<N>().0, rest.as_chunks_mut::<N>().0);
        vectorised(
            #[inline(always)]
            || {
                for node in 0..self.inner() {
                    (x[node], rest[node]) = (self.divided(node, self.gather(node, load[node], x)), [0.0; N]);
                    self.scatter(node, x[node], rest);
                }
            },
        );
        x[self.inner()..].fill([0.0; N]);
    }

    /// The backward sweep. `rest` has the load less what the rim gives, and is used up.
    pub fn backward(&self, x: &mut [f64], rest: &mut [f64]) {
        let (x, rest) = (x.as_chunks_mut::<N>().0, rest.as_chunks_mut::<N>().0);
        vectorised(
            #[inline(always)]
            || {
                for node in (0..self.inner()).rev() {
                    if N > 1 {
                        self.lower.prefetch_before(node);
                    }
                    x[node] = self.divided(node, self.gather(node, rest[node], x));
                    self.scatter(node, x[node], rest);
                }
            },
        );
    }

    /// This part of the rim's residual.
    pub fn rim_residual(&self, load: &[f64], x: &[f64]) -> Vec<f64> {
        let (inner, x) = (self.inner(), x.as_chunks::<N>().0);
        let (mut residual, mirror) =
            (load.as_chunks::<N>().0[inner..].to_vec(), self.mirror.as_ref().unwrap_or(&self.lower.entries));
        vectorised(
            #[inline(always)]
            || {
                for (node, diagonal) in (inner..).zip(&self.rim_diagonal) {
                    residual[node - inner] = self.gather(node, residual[node - inner], x);
                    tile::add_times(&mut residual[node - inner], -1.0, diagonal, &x[node]);
                    for ((other, _), tile) in self.lower.row(node).zip(&mirror[self.lower.range(node)]) {
                        if other >= inner {
                            tile::add_transposed_times(&mut residual[other - inner], -1.0, tile, &x[node]);
                        }
                    }
                }
            },
        );
        residual.into_flattened()
    }

    /// The Jacobi step for the rim's whole `residual`. Subtracts what the new values give in the inner rows of `rest`.
    pub fn relax_rim(&self, residual: &[f64], x: &mut [f64], rest: &mut [f64]) {
        let (x, rest) = (x.as_chunks_mut::<N>().0, rest.as_chunks_mut::<N>().0);
        vectorised(
            #[inline(always)]
            || {
                for (node, residual) in (self.inner()..).zip(residual.as_chunks::<N>().0) {
                    tile::add_times(&mut x[node], 1.0, &self.inverses[node], residual);
                    self.scatter(node, x[node], rest);
                }
            },
        );
    }
}

/// An interpolation from coarse nodes with `M` unknowns to fine ones with `N`. Each weight has its two nodes beside it,
/// since the ends of rows as short and uneven as these cannot be predicted.
pub struct Transfer<const N: usize, const M: usize>(Vec<([u32; 2], Tile<N, M, f32>)>);

impl<const N: usize, const M: usize> Transfer<N, M> {
    pub fn new(interpolation: &Rows<Tile<N, M>>) -> Self {
        let mut weights = Vec::with_capacity(interpolation.entries.len());
        for node in 0..interpolation.len() {
            let row = interpolation.row(node);
            weights.extend(row.map(|(column, weight)| ([node as u32, column as u32], tile::rounded(weight))));
        }
        Self(weights)
    }

    /// `coarse = Pᵀ fine`.
    pub fn restrict(&self, fine: &[f64], coarse: &mut [f64]) {
        coarse.fill(0.0);
        let (fine, coarse) = (fine.as_chunks::<N>().0, coarse.as_chunks_mut::<M>().0);
        vectorised(
            #[inline(always)]
            || {
                for ([node, column], weight) in &self.0 {
                    tile::add_transposed_times(&mut coarse[*column as usize], 1.0, weight, &fine[*node as usize]);
                }
            },
        );
    }

    /// `fine += P coarse`.
    pub fn prolong(&self, coarse: &[f64], fine: &mut [f64]) {
        let (fine, coarse) = (fine.as_chunks_mut::<N>().0, coarse.as_chunks::<M>().0);
        vectorised(
            #[inline(always)]
            || {
                for ([node, column], weight) in &self.0 {
                    tile::add_times(&mut fine[*node as usize], 1.0, weight, &coarse[*column as usize]);
                }
            },
        );
    }
}
