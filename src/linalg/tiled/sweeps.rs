//! The kernels of a multigrid cycle. They read their matrices in single precision, once each, and compute in double.

use super::{Rows, Tile, TiledMatrix, tile};
use crate::linalg::vectorised;

/// Gauss-Seidel sweeps over the interior nodes. The last nodes, those of the interface (the rim), have only part of
/// their rows here, so they take a Jacobi step between the sweeps, for which the caller adds up the parts.
pub struct Smoother<const N: usize> {
    lower: Rows<Tile<N, N, f32>>,
    mirror: Option<Vec<Tile<N, N, f32>>>,
    inverses: Vec<Tile<N, N, f32>>,
    interface_diagonal: Vec<Tile<N, N>>,
}

impl<const N: usize> Smoother<N> {
    /// The smoother of a matrix. `jacobi_diagonal` has the diagonal tiles that the Jacobi step divides by.
    pub fn new(matrix: &TiledMatrix<N>, jacobi_diagonal: &[Tile<N, N>]) -> Self {
        let (interior, interface) = matrix.diagonal.split_at(matrix.size() - jacobi_diagonal.len());
        Self {
            lower: matrix.lower.map(tile::rounded),
            mirror: matrix.mirror.as_ref().map(|mirror| mirror.iter().map(tile::rounded).collect()),
            inverses: interior
                .iter()
                .chain(jacobi_diagonal)
                .map(|diagonal| tile::rounded(&tile::inverse(diagonal)))
                .collect(),
            interface_diagonal: interface.to_vec(),
        }
    }

    fn interior(&self) -> usize {
        self.inverses.len() - self.interface_diagonal.len()
    }

    /// The `rhs` less what the earlier nodes' values give in this node's row.
    #[inline(always)]
    fn gather(&self, node: usize, mut rhs: [f64; N], x: &[[f64; N]]) -> [f64; N] {
        for (other, tile) in self.lower.row(node) {
            tile::add_times(&mut rhs, -1.0, tile, &x[other]);
        }
        rhs
    }

    /// Subtracts what this node's value gives in the earlier nodes' rows.
    #[inline(always)]
    fn scatter(&self, node: usize, value: [f64; N], defect: &mut [[f64; N]]) {
        let (range, mirror) = (self.lower.range(node), self.mirror.as_ref().unwrap_or(&self.lower.entries));
        for (&other, tile) in self.lower.columns[range.clone()].iter().zip(&mirror[range]) {
            tile::add_transposed_times(&mut defect[other as usize], -1.0, tile, &value);
        }
    }

    #[inline(always)]
    fn solve_diagonal(&self, node: usize, rhs: [f64; N]) -> [f64; N] {
        let mut value = [0.0; N];
        tile::add_times(&mut value, 1.0, &self.inverses[node], &rhs);
        value
    }

    /// The forward sweep from `x = 0`. It leaves the interior nodes' residual in `defect`, but for what the interface
    /// will add.
    pub fn forward(&self, rhs: &[f64], x: &mut [f64], defect: &mut [f64]) {
        let (rhs, x, defect) = (rhs.as_chunks::<N>().0, x.as_chunks_mut::<N>().0, defect.as_chunks_mut::<N>().0);
        vectorised(
            #[inline(always)]
            || {
                for node in 0..self.interior() {
                    (x[node], defect[node]) = (self.solve_diagonal(node, self.gather(node, rhs[node], x)), [0.0; N]);
                    self.scatter(node, x[node], defect);
                }
            },
        );
        x[self.interior()..].fill([0.0; N]);
    }

    /// The backward sweep. `defect` has the right-hand side less the interface's contribution, and is overwritten.
    pub fn backward(&self, x: &mut [f64], defect: &mut [f64]) {
        let (x, defect) = (x.as_chunks_mut::<N>().0, defect.as_chunks_mut::<N>().0);
        vectorised(
            #[inline(always)]
            || {
                for node in (0..self.interior()).rev() {
                    if N > 1 {
                        self.lower.prefetch_before(node);
                    }
                    x[node] = self.solve_diagonal(node, self.gather(node, defect[node], x));
                    self.scatter(node, x[node], defect);
                }
            },
        );
    }

    /// This piece's contribution to the residual on the interface.
    pub fn interface_residual(&self, rhs: &[f64], x: &[f64]) -> Vec<f64> {
        let (interior, x) = (self.interior(), x.as_chunks::<N>().0);
        let (mut residual, mirror) =
            (rhs.as_chunks::<N>().0[interior..].to_vec(), self.mirror.as_ref().unwrap_or(&self.lower.entries));
        vectorised(
            #[inline(always)]
            || {
                for (node, diagonal) in (interior..).zip(&self.interface_diagonal) {
                    residual[node - interior] = self.gather(node, residual[node - interior], x);
                    tile::add_times(&mut residual[node - interior], -1.0, diagonal, &x[node]);
                    for ((other, _), tile) in self.lower.row(node).zip(&mirror[self.lower.range(node)]) {
                        if other >= interior {
                            tile::add_transposed_times(&mut residual[other - interior], -1.0, tile, &x[node]);
                        }
                    }
                }
            },
        );
        residual.into_flattened()
    }

    /// The Jacobi step for the interface's whole `residual`. Subtracts what the new values give in the interior rows of
    /// `defect`.
    pub fn relax_interface(&self, residual: &[f64], x: &mut [f64], defect: &mut [f64]) {
        let (x, defect) = (x.as_chunks_mut::<N>().0, defect.as_chunks_mut::<N>().0);
        vectorised(
            #[inline(always)]
            || {
                for (node, residual) in (self.interior()..).zip(residual.as_chunks::<N>().0) {
                    tile::add_times(&mut x[node], 1.0, &self.inverses[node], residual);
                    self.scatter(node, x[node], defect);
                }
            },
        );
    }
}

/// An interpolation from coarse nodes with `M` unknowns to fine ones with `N`. Each weight has its two nodes beside it,
/// since a branch on the end of such short and uneven rows cannot be predicted.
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
