//! Exact solves on patches of the finest level, before and after each cycle. Slivers and stretched cells tie their nodes so
//! stiffly that a sweep cannot move any of them alone.

use faer::Mat;
use itertools::{Itertools, izip};

use super::NONE;
use super::coarsest::gather_nodes;
use super::level::{Block, Level};
use super::patching::{Patcher, connected};
use crate::bus::{Agreed, Bus};
use crate::linalg::tiled::{Neighbours, Rows};
use crate::linalg::{DenseFactor, PackedFactor, SparseFactor, SparseMatrix, Symmetry, Triplets};
use crate::protocol::Topic;
use crate::solve::gathered::Gathered;
use crate::threads;

/// A patch with more unknowns gets a sparse factor.
const LARGEST_DENSE: usize = 150;
/// The most unknowns that the root solves for.
const LARGEST_SHARED: usize = 60_000;

/// Some unknowns of a block, and their couplings to the others.
struct Patch {
    places: Vec<u32>,
    /// For each unknown, the rest of its row, and of its column unless that is the same.
    couplings: Vec<Rows<f64>>,
}

enum Factor {
    Dense(PackedFactor<f64>),
    Sparse(SparseFactor),
}

pub struct Patches {
    /// For each block, the patches of its inner nodes.
    inner: Vec<Vec<(Patch, Factor)>>,
    /// Each block's part of the one patch that has interface nodes, which the root solves.
    shared: Option<(Vec<Patch>, Gathered)>,
}

/// Takes patches out of a block's matrix.
struct Extractor<'b, const N: usize> {
    block: &'b Block<N>,
    neighbours: Neighbours<'b, N>,
    /// For each unknown of the block, its number in the present patch.
    numbers: Vec<u32>,
}

impl<'b, const N: usize> Extractor<'b, N> {
    /// It can extract patches of these `nodes`.
    fn new(block: &'b Block<N>, nodes: impl Iterator<Item = u32>) -> Self {
        let mut is_wanted = vec![false; block.size()];
        nodes.for_each(|node| is_wanted[node as usize] = true);
        Self {
            block,
            neighbours: block.matrix.neighbours_of(|node| is_wanted[node]),
            numbers: vec![NONE; N * block.size()],
        }
    }

    /// The patch of these `nodes`, and the entries of its own matrix.
    fn extract(&mut self, nodes: &[u32]) -> (Patch, Vec<(u32, u32, f64)>) {
        let matrix = &self.block.matrix;
        let places = nodes.iter().flat_map(|&node| N as u32 * node..N as u32 * (node + 1)).collect_vec();
        izip!(&places, 0..).for_each(|(&place, number)| self.numbers[place as usize] = number);
        let mut entries = Vec::new();
        let mut of_side = |side: usize| {
            let mut rows = Rows::with_capacity(places.len(), 0);
            for (&place, row) in izip!(&places, 0..) {
                let (node, i) = (place as usize / N, place as usize % N);
                let mut enter = |other: usize, values: [f64; N]| {
                    for (place, value) in (N * other..).zip(values).filter(|entry| entry.1 != 0.0) {
                        match self.numbers[place] {
                            NONE => rows.push(place as u32, value),
                            column if side == 0 => entries.push((row, column, value)),
                            _ => {}
                        }
                    }
                };
                enter(node, matrix.diagonal[node][i]);
                self.neighbours.on_side(side, node, |other, tile| enter(other, tile[i]));
                // A component with a Dirichlet constraint has no equation.
                if side == 0 && matrix.diagonal[node][i][i] == 0.0 {
                    entries.push((row, row, 1.0));
                }
                rows.close_row();
            }
            rows
        };
        let couplings = (0..matrix.symmetry().sides()).map(&mut of_side).collect();
        places.iter().for_each(|&place| self.numbers[place as usize] = NONE);
        (Patch { places, couplings }, entries)
    }

    /// `None` if the patch is singular, as one of waves may be. The cycle then does without it.
    fn factored(&mut self, nodes: &[u32]) -> Option<(Patch, Factor)> {
        let ((patch, entries), symmetry) = (self.extract(nodes), self.block.matrix.symmetry());
        let size = patch.places.len();
        if size <= LARGEST_DENSE {
            let mut matrix = Mat::zeros(size, size);
            entries.into_iter().for_each(|(i, j, value)| matrix[(i as usize, j as usize)] = value);
            return Some((patch, Factor::Dense(DenseFactor::new(matrix, symmetry).ok()?.packed())));
        }
        let mut triplets = Triplets::sized(symmetry, size, entries.len());
        let stored = entries.into_iter().filter(|(i, j, _)| i >= j || symmetry == Symmetry::General);
        stored.for_each(|(i, j, value)| triplets.add(i, j, value));
        Some((patch, Factor::Sparse(SparseFactor::new(&SparseMatrix::new(size, &triplets)).ok()?)))
    }
}

impl Factor {
    fn solve(&self, mut x: Vec<f64>) -> Vec<f64> {
        match self {
            Self::Dense(factor) => factor.solve(&mut x),
            Self::Sparse(factor) => factor.solve(&mut x),
        }
        x
    }
}

impl Patch {
    /// Takes the patch's part out of a residual.
    fn take(&self, residual: &mut [f64]) -> Vec<f64> {
        self.places.iter().map(|&place| std::mem::take(&mut residual[place as usize])).collect()
    }

    /// Adds the `step` that cancels the patch's residual, and updates the residual around it.
    fn advance(&self, step: &[f64], x: &mut [f64], residual: &mut [f64]) {
        let columns = &self.couplings[self.couplings.len() - 1];
        for (index, (&place, step)) in izip!(&self.places, step).enumerate() {
            x[place as usize] += step;
            columns.row(index).for_each(|(other, entry)| residual[other] -= entry * step);
        }
    }

    /// The right-hand side for the patch's values, given all others.
    fn rest(&self, load: &[f64], x: &[f64]) -> Vec<f64> {
        let coupled = |index: usize| self.couplings[0].row(index).map(|(other, entry)| entry * x[other]).sum::<f64>();
        self.places.iter().enumerate().map(|(index, &place)| load[place as usize] - coupled(index)).collect()
    }

    fn put(&self, values: &[f64], x: &mut [f64]) {
        izip!(&self.places, values).for_each(|(&place, &value)| x[place as usize] = value);
    }
}

/// A block's inner patches, and the nodes that the root would solve for: all that hang together with interface
/// nodes, or only those that are grouped with one.
fn plan<const N: usize>(block: &Block<N>, groups: &Rows<()>) -> (Vec<Vec<u32>>, [Vec<u32>; 2]) {
    let is_shared = |group: &u32| groups.columns(*group as usize).iter().any(|&node| node as usize >= block.inner);
    let (mut patcher, mut reaching) = (Patcher::new(groups, &block.points, N), Vec::new());
    for mut component in connected(groups, block.size()) {
        if component.iter().any(is_shared) {
            reaching.extend_from_slice(&component);
            component.retain(|group| !is_shared(group));
        }
        patcher.add(&component);
    }
    let shared = [patcher.nodes(reaching.iter().copied()), patcher.nodes(reaching.iter().copied().filter(is_shared))];
    (patcher.patches, shared)
}

impl Patches {
    /// `groups` has the stiff groups of each block. `None` if no rank has any.
    pub async fn new<const N: usize>(
        bus: &Bus<'_>,
        level: &Level<N>,
        groups: &[Rows<()>],
        symmetry: Symmetry,
    ) -> Result<Option<Self>, Agreed> {
        if bus.sum(groups.iter().map(Rows::len).sum::<usize>() as f64).await == 0.0 {
            return Ok(None);
        }
        let (mut inner, choices): (Vec<_>, Vec<_>) =
            threads::map(izip!(&level.blocks, groups), |(block, groups)| plan(block, groups)).unzip();
        let count = |choice: usize| choices.iter().map(|nodes| N * nodes[choice].len()).sum::<usize>();
        let [all, near] = bus.combine(Topic::Coarse, [count(0), count(1)], |a, b| [a[0] + b[0], a[1] + b[1]]).await;
        // Whole planes side by side would make a solid block, which is dear to factor.
        let choice = [all <= (3 * near).min(LARGEST_SHARED), near <= LARGEST_SHARED].iter().position(|&fits| fits);
        let choice = choice.filter(|_| near > 0);
        let mut members =
            choices.into_iter().map(|mut it| choice.map_or(Vec::new(), |at| std::mem::take(&mut it[at]))).collect_vec();
        let mut gathered = None;
        if choice.is_some() {
            agree_on_members(bus, level, &mut members).await;
            gathered = Some(gather_nodes(bus, level, &members, symmetry).await?);
        }
        let extract = |(block, patches, members): (&Block<N>, &mut Vec<Vec<u32>>, &Vec<u32>)| {
            let mut is_member = vec![false; block.size()];
            members.iter().for_each(|&node| is_member[node as usize] = true);
            patches.retain(|nodes| !nodes.iter().all(|&node| is_member[node as usize]));
            let mut extractor = Extractor::new(block, patches.iter().flatten().chain(members).copied());
            (patches.iter().filter_map(|nodes| extractor.factored(nodes)).collect(), extractor.extract(members).0)
        };
        let (inner, parts) = threads::map(izip!(&level.blocks, &mut inner, &members), extract).unzip();
        Ok(Some(Self { inner, shared: gathered.map(|gathered| (parts, gathered)) }))
    }

    /// Solves on each patch in turn, from zero. Returns each block's values, and leaves their residuals.
    pub async fn forward(&self, bus: &Bus<'_>, residuals: &mut [&mut [f64]]) -> Vec<Vec<f64>> {
        let mut xs = threads::map(izip!(&self.inner, &mut *residuals), |(patches, residual)| {
            let mut x = vec![0.0; residual.len()];
            for (patch, factor) in patches {
                patch.advance(&factor.solve(patch.take(residual)), &mut x, residual);
            }
            x
        })
        .collect_vec();
        if let Some((parts, gathered)) = &self.shared {
            let load = izip!(parts, &mut *residuals).flat_map(|(part, residual)| part.take(residual)).collect();
            let mut steps = &gathered.solve(bus, load).await[..];
            for (part, x, residual) in izip!(parts, &mut xs, residuals) {
                part.advance(steps.split_off(..part.places.len()).expect("all parts are solved"), x, residual);
            }
        }
        xs
    }

    /// Solves on each patch in the reverse order, given the values around it.
    pub async fn backward(&self, bus: &Bus<'_>, loads: &[Vec<f64>], xs: &mut [&mut [f64]]) {
        if let Some((parts, gathered)) = &self.shared {
            let load = izip!(parts, loads, &*xs).flat_map(|(part, load, x)| part.rest(load, x)).collect();
            let mut values = &gathered.solve(bus, load).await[..];
            for (part, x) in izip!(parts, &mut *xs) {
                part.put(values.split_off(..part.places.len()).expect("all parts are solved"), x);
            }
        }
        threads::each(izip!(&self.inner, loads, xs), |(patches, load, x)| {
            patches.iter().rev().for_each(|(patch, factor)| patch.put(&factor.solve(patch.rest(load, x)), x))
        });
    }
}

/// Makes an interface node a member in all its blocks if it is one in any.
async fn agree_on_members<const N: usize>(bus: &Bus<'_>, level: &Level<N>, members: &mut [Vec<u32>]) {
    let votes = izip!(&level.blocks, &*members).map(|(block, members)| {
        let mut votes = vec![0.0; block.size() - block.inner];
        members.iter().filter_map(|&node| (node as usize).checked_sub(block.inner)).for_each(|it| votes[it] = 1.0);
        votes
    });
    let votes = level.interface_nodes.sum(bus, 1, &votes.collect_vec()).await;
    for (block, members, votes) in izip!(&level.blocks, members, votes) {
        members.retain(|&node| (node as usize) < block.inner);
        members.extend(votes.iter().positions(|&votes| votes > 0.0).map(|shared| (block.inner + shared) as u32));
    }
}
