//! The primal constraints of a glob: the weighted mean of each rigid-body mode that is independent there.
//!
//! A node counts as much as its sharers' stiffnesses in series, direction by direction, so that no piece can meet a
//! mean by a motion that costs it almost no energy, such as that of its ghosts along a sliding joint. All sharers
//! compute the means from the same bits in the same way, and so agree on them.

use std::ops::Range;

use ndarray::Array1;

use crate::bus::Bus;
use crate::linalg::{Dense, axpy, dot};
use crate::mesh::Point;
use crate::mesh::point::{norm, scale, sub};
use crate::protocol::Unknown;
use crate::solve::halo::{Blocks, Halo, plain};
use crate::solve::near_null_space::{NearNullSpace, turn};
use crate::solve::sharing::Glob;
use crate::threads;

/// A mode is left out if less than this part of a translation's weight remains once the earlier ones are removed.
const INDEPENDENT: f64 = 1e-8;

/// The stiffness or compliance between the components of one node.
type NodeMatrix = [[f64; 3]; 3];

/// Inverts a definite matrix by Gauss-Jordan elimination.
fn invert(size: usize, entry: impl Fn(usize, usize) -> f64) -> NodeMatrix {
    let mut matrix = NodeMatrix::default();
    (0..size).for_each(|i| (0..size).for_each(|j| matrix[i][j] = entry(i, j)));
    for k in 0..size {
        let pivot = std::mem::replace(&mut matrix[k][k], 1.0);
        matrix[k] = scale(matrix[k], 1.0 / pivot);
        for i in (0..size).filter(|&i| i != k) {
            let factor = std::mem::take(&mut matrix[i][k]);
            matrix[i] = sub(matrix[i], scale(matrix[k], factor));
        }
    }
    matrix
}

/// For each unknown, its row in the sum of the inverses of its sharers' node matrices.
pub struct Compliances {
    near_null_space: NearNullSpace,
    layout: Blocks,
    rows: Array1<f64>,
}

impl Compliances {
    /// `blocks` has each piece's definite stiffness on each of its globs.
    pub async fn new(bus: &Bus<'_>, halo: &Halo, near_null_space: NearNullSpace, blocks: &[Vec<Dense>]) -> Self {
        let of_piece = |(piece, blocks): (usize, &Vec<Dense>)| {
            let mut rows = Vec::new();
            for ((glob, _), block) in halo.globs_of(piece).zip(blocks) {
                for node in glob.nodes() {
                    let inverse = invert(node.len(), |i, j| block.entry(node.start + i, node.start + j));
                    inverse[..node.len()].iter().for_each(|row| rows.extend(&row[..near_null_space.components()]));
                }
            }
            rows
        };
        let parts: Vec<Vec<f64>> = threads::map(blocks.iter().enumerate(), of_piece).collect();
        let layout = Blocks::new(halo.values.iter().map(|block| block.len() * near_null_space.components()));
        Self { near_null_space, rows: halo.assemble(bus, &layout, &parts).await, layout }
    }

    /// The means on each of a piece's globs that is not `primal`.
    pub fn means(&self, halo: &Halo, piece: usize, positions: &[Point], primal: &[bool]) -> Vec<Means> {
        let on_glob = |((glob, range), &index): ((&Glob, Range<usize>), &usize)| {
            let (rows, width) = (&plain(&self.rows)[self.layout.of(index)], self.near_null_space.components());
            let in_series = |node: Range<usize>| {
                let matrix = invert(node.len(), |i, j| rows[(node.start + i) * width + j]);
                (node, matrix)
            };
            let modes =
                rigid_modes(self.near_null_space, &glob.unknowns, positions.get(range.clone()).unwrap_or_default());
            Means::new(range, &glob.nodes().map(in_series).collect::<Vec<_>>(), modes)
        };
        halo.globs_of(piece).zip(&halo.pieces[piece].1).filter(|&(_, &index)| !primal[index]).map(on_glob).collect()
    }
}

/// The rigid-body modes of a glob: translations, then rotations about its first node that move no node by more than
/// one.
fn rigid_modes(near_null_space: NearNullSpace, unknowns: &[Unknown], positions: &[Point]) -> Vec<Vec<f64>> {
    let components = || unknowns.iter().map(|unknown| usize::from(unknown.component));
    let arms = || positions.iter().map(|&position| sub(position, positions[0]));
    let reach = arms().map(norm).fold(0.0, f64::max);
    let translation = |along: usize| components().map(|component| f64::from(component == along)).collect();
    let rotation = |axis| arms().zip(components()).map(|(arm, component)| turn(axis, arm)[component] / reach).collect();
    (0..near_null_space.components())
        .map(translation)
        .chain(near_null_space.axes().filter(|_| reach > 0.0).map(rotation))
        .collect()
}

/// The mean `weights[k] · v` tells how much of `modes[k]` is in `v`: it is one for that mode and zero for the others.
pub struct Means {
    /// The glob's range among the piece's unknowns.
    pub range: Range<usize>,
    pub modes: Vec<Vec<f64>>,
    pub weights: Vec<Vec<f64>>,
    /// For each unknown, the stiffness of its node's sharers in series, summed over the components.
    pub series: Vec<f64>,
}

impl Means {
    /// Orthogonalises the `candidates` by Gram-Schmidt in the inner product of the `nodes`' matrices, which also
    /// centres the rotations.
    fn new(range: Range<usize>, nodes: &[(Range<usize>, NodeMatrix)], candidates: Vec<Vec<f64>>) -> Self {
        let (mut series, mut total) = (Vec::with_capacity(range.len()), 0.0);
        for (node, matrix) in nodes {
            let trace = matrix[0][0] + matrix[1][1] + matrix[2][2];
            series.resize(node.end, trace);
            total += trace;
        }
        let mut means = Self { range, modes: Vec::new(), weights: Vec::new(), series };
        for mut mode in candidates {
            // The second pass removes what cancellation left in the first.
            for (earlier, weights) in std::iter::repeat_n(means.modes.iter().zip(&means.weights), 2).flatten() {
                let part = dot(weights, &mode);
                axpy(&mut mode, -part, earlier);
            }
            let mut weights = Vec::with_capacity(mode.len());
            for (node, matrix) in nodes {
                weights.extend(matrix[..node.len()].iter().map(|row| dot(&mode[node.clone()], row)));
            }
            let weight = dot(&weights, &mode);
            if weight > INDEPENDENT * total {
                weights.iter_mut().for_each(|entry| *entry /= weight);
                means.modes.push(mode);
                means.weights.push(weights);
            }
        }
        means
    }
}
