//! One level's matrix, as a sum over blocks. A rank has a block for each thread.

use itertools::{Itertools, izip};

use super::interface_nodes::InterfaceNodes;
use crate::bus::Bus;
use crate::linalg::tiled::{Tile, TiledMatrix, tile};
use crate::mesh::Point;
use crate::threads;

/// The smoother adds this share of a row's skew to its diagonal. Less lets sweeps grow, and more slows them.
const SKEW_SHARE: f64 = 0.4;

/// A block before it has heard from its neighbours.
pub struct Draft<const N: usize> {
    pub matrix: TiledMatrix<N>,
    pub points: Vec<Point>,
    /// Whether the block has cells at each node, rather than a ghost alone. Empty if it has cells at all nodes.
    pub is_home: Vec<bool>,
}

pub struct Block<const N: usize> {
    pub matrix: TiledMatrix<N>,
    pub points: Vec<Point>,
    /// How many nodes come before the interface nodes.
    pub inner: usize,
    /// For each node, its greatest strength of connection.
    pub strongest: Vec<f64>,
    /// For each node, what the smoother adds to its diagonal, so that convection cannot make a sweep diverge. Empty if the
    /// matrix is symmetric.
    pub skews: Vec<f64>,
    /// For each interface node, the sum of its sharers' diagonal tiles.
    interface_diagonal: Vec<Tile<N, N>>,
    /// For each interface node, the tile that a Jacobi step divides by.
    pub interface_stiffness: Vec<Tile<N, N>>,
    /// For each interface node, whether this block owns it, as its stiffest sharer.
    pub interface_owned: Vec<bool>,
}

pub struct Level<const N: usize> {
    pub interface_nodes: InterfaceNodes,
    pub blocks: Vec<Block<N>>,
    /// How many of a node's unknowns are not rotations.
    pub translations: usize,
}

/// The strength of connection of two nodes with this tile. For a solid it is a multiple of what diffusion would give.
#[inline(always)]
pub fn strength<const N: usize>(tile: &Tile<N, N>, translations: usize) -> f64 {
    -tile::trace(tile, translations)
}

/// The tile that a Jacobi step on an interface node divides by. `bound` is no softer than the matrix of the interface
/// nodes, so the step converges with over half of it. The `diagonal`, which smooths best, is used where it is enough.
fn jacobi_stiffness<const N: usize>(diagonal: &Tile<N, N>, bound: &Tile<N, N>) -> Tile<N, N> {
    const SHARE: f64 = 0.55;
    let least_ratio = (0..N).map(|i| bound[i][i] / diagonal[i][i]).fold(f64::INFINITY, f64::min);
    let mut stiffness = tile::zero();
    tile::add(&mut stiffness, SHARE, bound);
    tile::add(&mut stiffness, (1.0 - SHARE * least_ratio).clamp(0.0, 1.0), diagonal);
    stiffness
}

impl<const N: usize> Level<N> {
    pub async fn new(
        bus: &Bus<'_>,
        interface_nodes: InterfaceNodes,
        drafts: Vec<Draft<N>>,
        translations: usize,
    ) -> Self {
        let inner = drafts
            .iter()
            .enumerate()
            .map(|(block, draft)| draft.matrix.size() - interface_nodes.len(block))
            .collect_vec();
        let survey = |(draft, &inner): (&Draft<N>, &usize)| {
            let strongest = draft.strongest(translations);
            let claims =
                (inner..strongest.len()).map(|node| [draft.claim(node, translations), strongest[node]]).collect_vec();
            let skews = draft.matrix.skews().into_iter().map(|skew| SKEW_SHARE * skew).collect_vec();
            let tiles = draft.interface_tiles(inner, &skews);
            ((strongest, skews), (claims, tiles))
        };
        let (strongest, (claims, tiles)): (Vec<_>, (Vec<_>, Vec<_>)) =
            threads::map(drafts.iter().zip(&inner), survey).unzip();
        let (claims, tiles) =
            (interface_nodes.pool(bus, claims).await, interface_nodes.sum(bus, 2 * N * N, &tiles).await);

        let mut blocks = Vec::new();
        for (draft, inner, (mut strongest, skews), claims, tiles) in izip!(drafts, inner, strongest, claims, tiles) {
            let is_stiffest = |(claims, place): (&Vec<[f64; 2]>, usize)| {
                claims.iter().position_max_by(|a, b| a[0].total_cmp(&b[0])) == Some(place)
            };
            let interface_owned = claims.iter().zip(interface_nodes.places(blocks.len())).map(is_stiffest).collect();
            for (strongest, claims) in strongest[inner..].iter_mut().zip(&claims) {
                *strongest = claims.iter().map(|claim| claim[1]).fold(0.0, f64::max);
            }
            let pairs = tiles.as_chunks::<N>().0.as_chunks::<N>().0.iter().copied().tuples();
            let (interface_diagonal, interface_stiffness) =
                pairs.map(|(diagonal, bound)| (diagonal, jacobi_stiffness(&diagonal, &bound))).unzip();
            let Draft { matrix, points, .. } = draft;
            blocks.push(Block {
                matrix,
                points,
                inner,
                strongest,
                skews,
                interface_diagonal,
                interface_stiffness,
                interface_owned,
            });
        }
        Self { interface_nodes, blocks, translations }
    }

    /// For each block, how many unknowns it has.
    pub fn sizes(&self) -> Vec<usize> {
        self.blocks.iter().map(|block| N * block.size()).collect()
    }

    /// This rank's part of the number of nodes.
    pub fn owned_nodes(&self) -> usize {
        self.blocks.iter().map(|block| block.inner + block.interface_owned.iter().filter(|&&owned| owned).count()).sum()
    }
}

impl<const N: usize> Draft<N> {
    fn strongest(&self, translations: usize) -> Vec<f64> {
        let mut strongest = vec![0.0_f64; self.matrix.size()];
        for node in 0..self.matrix.size() {
            for (other, [own, mirror]) in self.matrix.earlier(node) {
                strongest[node] = strongest[node].max(strength(own, translations));
                strongest[other] = strongest[other].max(strength(mirror, translations));
            }
        }
        strongest
    }

    fn claim(&self, node: usize, translations: usize) -> f64 {
        if self.is_home.get(node) == Some(&false) {
            -1.0
        } else {
            tile::trace(&self.matrix.diagonal[node], translations).abs()
        }
    }

    /// For each interface node, its diagonal tile, and that tile plus the magnitudes of its couplings to other
    /// interface nodes and twice its skew.
    fn interface_tiles(&self, inner: usize, skews: &[f64]) -> Vec<f64> {
        let diagonal = &self.matrix.diagonal;
        let mut tiles = diagonal[inner..].iter().map(|&tile| [tile; 2]).collect_vec();
        for node in inner..diagonal.len() {
            (0..N).for_each(|i| tiles[node - inner][1][i][i] += 2.0 * skews.get(node).unwrap_or(&0.0));
            for (other, [own, mirror]) in self.matrix.earlier(node).filter(|entry| entry.0 >= inner) {
                for (i, j) in (0..N).cartesian_product(0..N) {
                    // Any positive ratio gives a bound, and this one does not depend on the unknowns' units.
                    let ratio =
                        Some((diagonal[node][i][i] / diagonal[other][j][j]).sqrt()).filter(|ratio| ratio.is_normal());
                    tiles[node - inner][1][i][i] += own[i][j].abs() * ratio.unwrap_or(1.0);
                    tiles[other - inner][1][j][j] += mirror[i][j].abs() / ratio.unwrap_or(1.0);
                }
            }
        }
        tiles.into_flattened().into_flattened().into_flattened()
    }
}

impl<const N: usize> Block<N> {
    pub fn size(&self) -> usize {
        self.matrix.size()
    }

    #[inline(always)]
    pub fn owns(&self, node: usize) -> bool {
        node < self.inner || self.interface_owned[node - self.inner]
    }

    /// The node's diagonal tile, summed over its sharers.
    #[inline(always)]
    pub fn diagonal(&self, node: usize) -> &Tile<N, N> {
        if node < self.inner { &self.matrix.diagonal[node] } else { &self.interface_diagonal[node - self.inner] }
    }

    /// Clears the rows of the node's unknowns that have a Dirichlet constraint.
    #[inline(always)]
    pub fn free_rows<const M: usize>(&self, node: usize, weights: Tile<N, M>) -> Tile<N, M> {
        std::array::from_fn(|i| if self.diagonal(node)[i][i] == 0.0 { [0.0; M] } else { weights[i] })
    }
}
