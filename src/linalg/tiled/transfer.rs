//! The prolongation and the restriction of a multigrid cycle, in single precision.

use super::chunks::{CHUNK, add, times, transposed_times};
use super::{Rows, Tile, tile};
use crate::linalg::vectorised;

/// An interpolation from coarse nodes with `M` unknowns to fine ones with `N`.
pub struct Transfer<const N: usize, const M: usize> {
    /// Each weight has its two nodes beside it, since the end of such short and uneven rows cannot be predicted.
    weights: Vec<([u32; 2], Tile<N, M, f32>)>,
    coarse_nodes: usize,
}

impl<const N: usize, const M: usize> Transfer<N, M> {
    pub fn new(interpolation: &Rows<Tile<N, M>>, coarse_nodes: usize) -> Self {
        let mut weights = Vec::with_capacity(interpolation.entries.len());
        for node in 0..interpolation.len() {
            let row = interpolation.row(node);
            weights.extend(row.map(|(column, weight)| ([node as u32, column as u32], tile::rounded(weight))));
        }
        Self { weights, coarse_nodes }
    }

    /// `Pᵀ fine`, with the spare nodes that a smoother needs.
    pub fn restrict(&self, fine: &[f32]) -> Vec<f32> {
        let (fine, mut coarse) = (fine.as_chunks::<N>().0, vec![[0.0; M]; self.coarse_nodes + CHUNK]);
        vectorised(
            #[inline(always)]
            || {
                for ([node, column], weight) in &self.weights {
                    add(&mut coarse[*column as usize], 1.0, transposed_times(weight, &fine[*node as usize]));
                }
            },
        );
        coarse.into_flattened()
    }

    /// `fine += P coarse`.
    pub fn prolong(&self, coarse: &[f32], fine: &mut [f32]) {
        let (fine, coarse) = (fine.as_chunks_mut::<N>().0, coarse.as_chunks::<M>().0);
        vectorised(
            #[inline(always)]
            || {
                for ([node, column], weight) in &self.weights {
                    add(&mut fine[*node as usize], 1.0, times(weight, &coarse[*column as usize]));
                }
            },
        );
    }
}
