//! A direct solver across pieces and ranks. It carries each piece's multifrontal factorisation on: neighbours merge their
//! Schur complements in pairs, and eliminate the unknowns that no other piece shares.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::prelude::ReborrowMut;
use faer::{Accum, Mat, MatMut, Par};
use indexmap::IndexMap;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use crate::bus::Bus;
use crate::linalg::{Dissection, FrontalFactor, Singular, SparseMatrix, add_columns};
use crate::mesh::{Bounds, Point};
use crate::protocol::{Topic, Unknown};
use crate::threads;

/// A front has this many unknowns or more before threads share its columns.
const SHARED_FRONT: usize = 256;

/// A shared unknown, with the number of its pieces that are inside a front, and that of all its pieces.
type Open = (Unknown, u32, u32);

/// One piece's matrix, whose last unknowns are shared.
pub struct Leaf<'a> {
    pub matrix: SparseMatrix,
    pub dissection: &'a Dissection,
    /// Each shared unknown, with the number of the pieces that have it.
    pub shared: &'a [(Unknown, u32)],
    pub middle: Point,
}

/// What is left of some pieces: a dense matrix on the unknowns that they share with others.
#[derive(Default, Serialize, Deserialize)]
struct Schur {
    open: Vec<Open>,
    /// The matrix, column after column.
    #[serde(with = "crate::mesh::bulk::bytes")]
    entries: Vec<f64>,
}

/// The elimination that joins two Schur complements. Its unknowns are its pivots, and then those that stay open.
struct Front {
    /// For each of the two, the places of its unknowns.
    places: [Vec<usize>; 2],
    pivots: PartialPivLu<f64>,
    /// The rows of the open unknowns in the pivots' columns, and the pivots' answer to the open unknowns.
    lower: Mat<f64>,
    upper: Mat<f64>,
}

enum Node {
    Empty,
    /// A piece by its index, with the number of its shared unknowns.
    Piece(usize, FrontalFactor, usize),
    Pair(Box<[Node; 2]>, Front),
}

pub struct DirectSolver {
    own: Node,
    /// The ranks whose Schur complements this one has taken in, in that order.
    merged: Vec<(usize, Front)>,
    parent: Option<usize>,
}

/// Shares the columns of a matrix among the threads, if there are enough.
fn by_columns(matrix: MatMut<'_, f64>, work: impl Fn(usize, MatMut<'_, f64>) + Sync) {
    let width = matrix.ncols().div_ceil(threads::count()).max(SHARED_FRONT / 2);
    let (mut shares, mut rest) = (Vec::new(), matrix);
    while rest.ncols() > 0 {
        let count = width.min(rest.ncols());
        let (share, others) = rest.split_at_col_mut(count);
        shares.push((shares.len() * width, share));
        rest = others;
    }
    threads::each(shares, |(first, share)| work(first, share));
}

impl Front {
    fn new(halves: [Schur; 2]) -> (Self, Schur) {
        let mut all = IndexMap::<_, _, rustc_hash::FxBuildHasher>::default();
        for &(unknown, inside, total) in halves.iter().flat_map(|half| &half.open) {
            all.entry(unknown).or_insert((0, total)).0 += inside;
        }
        all.sort_by_key(|_, (inside, total)| inside < total);
        let (size, count) = (all.len(), all.partition_point(|_, (inside, total)| inside == total));
        let places = halves
            .each_ref()
            .map(|half| half.open.iter().map(|it| all.get_index_of(&it.0).expect("it was entered")).collect_vec());
        let (mut matrix, mut entries) = (Mat::<f64>::zeros(size, size), vec![0.0; (size - count).pow(2)]);
        for (half, places) in izip!(halves, &places).filter(|it| !it.1.is_empty()) {
            for (column, &place) in izip!(half.entries.chunks_exact(places.len()), places) {
                let sums = matrix.col_as_slice_mut(place);
                izip!(column, places).for_each(|(entry, &row)| sums[row] += entry);
            }
        }
        let (corner, right, lower, rest) = matrix.as_ref().split_at(count, count);
        let (pivots, mut upper) = (corner.partial_piv_lu(), right.to_owned());
        by_columns(upper.as_mut(), |_, columns| pivots.solve_in_place(columns));
        by_columns(
            MatMut::from_column_major_slice_mut(&mut entries, size - count, size - count),
            |first, mut columns| {
                let width = columns.ncols();
                columns.copy_from(rest.subcols(first, width));
                matmul(columns.rb_mut(), Accum::Add, lower, upper.subcols(first, width), -1.0, Par::Seq);
            },
        );
        let open = all.into_iter().skip(count).map(|(unknown, (inside, total))| (unknown, inside, total)).collect();
        (Self { places, pivots, lower: lower.to_owned(), upper }, Schur { open, entries })
    }

    /// Takes the loads of the two halves. Returns the pivots' values if the open unknowns are zero, and the load on those.
    fn forward(&self, loads: [Vec<f64>; 2]) -> (Vec<f64>, Vec<f64>) {
        let count = self.upper.nrows();
        let mut values = vec![0.0; count + self.lower.nrows()];
        izip!(self.places.iter().flatten(), loads.iter().flatten()).for_each(|(&place, load)| values[place] += load);
        let mut open = values.split_off(count);
        self.pivots.solve_in_place(MatMut::from_column_major_slice_mut(&mut values, count, 1));
        add_columns(&mut open, &self.lower, &values.iter().map(|value| -value).collect_vec());
        (values, open)
    }

    /// The values of the two halves, from the first result of `forward` and the values of the open unknowns.
    fn backward(&self, mut values: Vec<f64>, open: &[f64]) -> [Vec<f64>; 2] {
        add_columns(&mut values, &self.upper, &open.iter().map(|value| -value).collect_vec());
        values.extend(open);
        self.places.each_ref().map(|places| places.iter().map(|&place| values[place]).collect())
    }
}

/// What the forward substitution keeps for the way back.
enum Partial {
    Piece(Vec<f64>),
    Pair(Box<[Partial; 2]>, Vec<f64>),
}

fn both<I: Send, T: Send>(items: [I; 2], work: impl Fn(I) -> T + Sync) -> [T; 2] {
    threads::map(items, work).collect_array().expect("there are two")
}

impl Node {
    fn new(mut leaves: Vec<(usize, Leaf)>) -> Result<(Self, Schur), Singular> {
        if leaves.len() > 1 {
            let extent = Bounds::of(leaves.iter().map(|leaf| leaf.1.middle)).extent();
            let axis = extent.into_iter().position_max_by(f64::total_cmp).expect("there are axes");
            leaves.sort_by(|a, b| a.1.middle[axis].total_cmp(&b.1.middle[axis]));
            let others = leaves.split_off(leaves.len() / 2);
            let [one, other] = both([leaves, others], Self::new);
            let ((one, its), (other, others)) = (one?, other?);
            let (front, schur) = Front::new([its, others]);
            return Ok((Self::Pair([one, other].into(), front), schur));
        }
        let Some((index, Leaf { matrix, dissection, shared, .. })) = leaves.pop() else {
            return Ok((Self::Empty, Schur::default()));
        };
        let (factor, dense) = FrontalFactor::new(&matrix, dissection)?;
        let (dense, mut entries) = (dense.unpacked(), vec![0.0; shared.len().pow(2)]);
        MatMut::from_column_major_slice_mut(&mut entries, shared.len(), shared.len()).copy_from(dense);
        let open = shared.iter().map(|&(unknown, total)| (unknown, 1, total)).collect();
        Ok((Self::Piece(index, factor, shared.len()), Schur { open, entries }))
    }

    fn forward(&self, loads: &[Vec<f64>]) -> (Partial, Vec<f64>) {
        match self {
            Self::Empty => (Partial::Piece(Vec::new()), Vec::new()),
            Self::Piece(index, factor, shared) => {
                let mut values = loads[*index].clone();
                factor.forward(&mut values);
                let open = values.split_off(values.len() - shared);
                (Partial::Piece(values), open)
            }
            Self::Pair(halves, front) => {
                let [(one, its), (other, others)] = both(halves.each_ref(), |half| half.forward(loads));
                let (values, open) = front.forward([its, others]);
                (Partial::Pair([one, other].into(), values), open)
            }
        }
    }

    /// The values of each piece below this node, with its index.
    fn backward(&self, partial: Partial, open: Vec<f64>) -> Vec<(usize, Vec<f64>)> {
        match (self, partial) {
            (Self::Piece(index, factor, _), Partial::Piece(mut values)) => {
                values.extend(open);
                factor.backward(&mut values);
                vec![(*index, values)]
            }
            (Self::Pair(halves, front), Partial::Pair(partials, values)) => {
                let all = izip!(halves.iter(), *partials, front.backward(values, &open));
                threads::map(all, |(half, partial, open)| half.backward(partial, open)).flatten().collect()
            }
            _ => Vec::new(),
        }
    }
}

impl DirectSolver {
    /// Factors the sum of all pieces' matrices. `None`, on all ranks, if some piece is singular.
    pub async fn new(bus: &Bus<'_>, leaves: Vec<Leaf<'_>>) -> Option<Self> {
        let own = Node::new(leaves.into_iter().enumerate().collect());
        (bus.sum(f64::from(own.is_err())).await == 0.0).then_some(())?;
        let ((own, mut schur), rank, mut merged) = (own.ok()?, bus.rank(), Vec::new());
        let strides =
            (0..).map(|level| 1 << level).take_while(|stride| rank % (2 * stride) == 0 && *stride < bus.ranks());
        for child in strides.map(|stride| rank + stride).filter(|&child| child < bus.ranks()) {
            let front;
            (front, schur) = Front::new([schur, bus.receive(child, Topic::Coarse).await]);
            merged.push((child, front));
        }
        let parent = (rank > 0).then(|| rank & (rank - 1));
        if let Some(parent) = parent {
            bus.send(parent, Topic::Coarse, schur);
        }
        Some(Self { own, merged, parent })
    }

    /// The values of each piece's unknowns. The pieces' loads on a shared unknown add up.
    pub async fn solve(&self, bus: &Bus<'_>, loads: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let ((partial, mut open), mut kept) = (self.own.forward(loads), Vec::new());
        for (child, front) in &self.merged {
            let values;
            (values, open) = front.forward([open, bus.receive(*child, Topic::Coarse).await]);
            kept.push(values);
        }
        if let Some(parent) = self.parent {
            bus.send(parent, Topic::Coarse, open);
            open = bus.receive(parent, Topic::Coarse).await;
        }
        for ((child, front), values) in izip!(&self.merged, kept).rev() {
            let theirs;
            [open, theirs] = front.backward(values, &open);
            bus.send(*child, Topic::Coarse, theirs);
        }
        bus.flush().await;
        self.own.backward(partial, open).into_iter().sorted_by_key(|piece| piece.0).map(|piece| piece.1).collect()
    }
}
