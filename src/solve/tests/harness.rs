//! Relaxes pieces on simulated ranks, and compares the outcome with a direct solve.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::grid::Equations;
use crate::agent::executive::monitor::Monitor;
use crate::bus::{Bus, local};
use crate::fault::Fault;
use crate::linalg::{Dense, Dissection, FrontalFactor, SparseFactor, SparseMatrix, Symmetry, Triplets, max_abs};
use crate::mesh::Point;
use crate::model::Solve;
use crate::protocol::{Ending, PieceId, Progress, Topic, Unknown, Verdict};
use crate::solve::{Bddc, Halo, Interfaces, NearNullSpace, Solver, Stiffness, iterate};

pub const TOLERANCE: f64 = 1e-8;

fn matrix<'e>(pieces: impl Iterator<Item = &'e Equations> + Clone, order: &[Unknown]) -> SparseMatrix {
    let numbers: BTreeMap<Unknown, u32> = order.iter().copied().zip(0..).collect();
    let symmetry = pieces.clone().map(|piece| piece.symmetry).max().unwrap();
    let mut triplets = Triplets::new(symmetry, 0);
    for (row, column, value) in pieces.flat_map(|piece| &piece.entries) {
        if symmetry == Symmetry::General || row >= column {
            triplets.add(numbers[row], numbers[column], *value);
        }
    }
    SparseMatrix::new(order.len(), &triplets)
}

pub fn solve_directly(pieces: &[Equations]) -> BTreeMap<Unknown, f64> {
    let mut loads = BTreeMap::<Unknown, f64>::new();
    pieces.iter().flat_map(|piece| &piece.unknowns).for_each(|(&name, load)| *loads.entry(name).or_default() += load.0);
    let (order, mut values): (Vec<_>, Vec<_>) = loads.into_iter().unzip();
    SparseFactor::new(&matrix(pieces.iter(), &order)).unwrap().solve(&mut values);
    order.into_iter().zip(values).collect()
}

pub struct Condensed {
    schur: Dense,
    pub load: Vec<f64>,
    leak: Option<Vec<f64>>,
    slack: Vec<f64>,
    shift: Vec<f64>,
    positions: Vec<Point>,
}

impl Condensed {
    fn new(piece: &Equations, shared: &[Unknown], near_null_space: NearNullSpace) -> Self {
        let order = piece.unknowns.keys().filter(|name| !shared.contains(name)).chain(shared).copied().collect_vec();
        let inner = order.len() - shared.len();
        let tree = Dissection { nodes: vec![(inner, 0)] };
        let (factor, schur) = FrontalFactor::new(&matrix([piece].into_iter(), &order), &tree).unwrap();
        let mut load = order.iter().map(|name| piece.unknowns[name].0).collect_vec();
        factor.forward(&mut load);
        let mut leak = vec![0.0; shared.len()];
        schur.apply(&vec![1.0; shared.len()], &mut leak);
        Self {
            schur,
            load: load.split_off(inner),
            leak: (near_null_space == NearNullSpace::Level).then_some(leak),
            slack: vec![0.0; shared.len()],
            shift: shared.iter().filter_map(|name| piece.shift.get(name)).copied().collect(),
            positions: shared
                .iter()
                .filter(|_| near_null_space != NearNullSpace::Level)
                .map(|name| piece.unknowns[name].1)
                .collect(),
        }
    }
}

impl Solver for Condensed {
    fn apply_schur(&self, values: &[f64], fluxes: &mut [f64]) {
        self.schur.apply(values, fluxes);
    }

    fn load(&self) -> &[f64] {
        &self.load
    }

    fn magnitude(&self, largest_value: f64) -> f64 {
        largest_value
    }

    fn stiffness(&self) -> Stiffness<'_> {
        let Self { schur, leak, slack, shift, positions, .. } = self;
        Stiffness { matrix: schur, leak: leak.as_deref(), slack, shift, positions }
    }
}

/// One rank's share of a model.
pub struct Rank {
    pub halo: Halo,
    pub pieces: Vec<Condensed>,
    pub balancing: Bddc,
}

pub fn solvers(pieces: &[Condensed]) -> Vec<&dyn Solver> {
    pieces.iter().map(|piece| piece as &dyn Solver).collect()
}

pub fn monitor() -> Monitor {
    Monitor::new(Solve { tolerance: TOLERANCE, ..Solve::default() }, 1)
}

impl Rank {
    pub async fn new(bus: &Bus<'_>, all: &[Equations], near_null_space: NearNullSpace) -> Self {
        let own = || all.iter().zip(0..).skip(bus.rank()).step_by(bus.ranks());
        let candidates = own().map(|(piece, index)| (PieceId { subdomain: 0, index }, piece.unknowns.keys().copied()));
        let halo = Halo::connect(bus, candidates.map(|(id, names)| (id, names.collect())).collect()).await;
        let pieces =
            own().enumerate().map(|(i, own)| Condensed::new(own.0, &halo.shared_by(i), near_null_space)).collect_vec();
        let balancing =
            Bddc::new(bus, &halo, &solvers(&pieces), near_null_space, |_| Fault::run("singular")).await.unwrap();
        Self { halo, pieces, balancing }
    }
}

/// The number of iterations, after checking the true error, and that a start from the solution costs none.
pub fn relax(pieces: &[Equations], near_null_space: NearNullSpace, ranks: usize) -> usize {
    let exact = solve_directly(pieces);
    let scale = max_abs(&exact.values().copied().collect_vec());
    local::run(ranks, 1, async |bus| {
        let Rank { halo, pieces, mut balancing } = Rank::new(bus, pieces, near_null_space).await;
        let (solvers, mut first, mut second) = (solvers(&pieces), monitor(), monitor());
        let mut problem = Interfaces::new(bus, &halo, &solvers, &mut balancing);
        let relaxed = iterate(&mut problem, None, judge(bus, &mut first)).await;
        assert_eq!(relaxed.ending, Ending::Converged, "{:?}", first.history.overall);
        for piece in 0..pieces.len() {
            for (name, value) in halo.shared_by(piece).iter().zip(halo.values_of(piece, &relaxed.values)) {
                assert!((value - exact[name]).abs() <= TOLERANCE * scale, "{value} for {}", exact[name]);
            }
        }
        iterate(&mut problem, Some(relaxed.values), judge(bus, &mut second)).await;
        assert_eq!(second.iterations(), 0);
        first.iterations()
    })[0]
}

pub fn judge(bus: &Bus<'_>, monitor: &mut Monitor) -> impl AsyncFnMut(Progress, &ndarray::Array1<f64>) -> Verdict {
    async |progress, _| bus.reduce(Topic::Progress, progress, |reports| monitor.judge(&reports)).await
}
