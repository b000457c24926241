//! A definite system that the ranks factor and solve together, along the bus's tree.
//!
//! Each rank eliminates the unknowns that are its alone, and then those that no rank outside its subtree has. Its parent
//! gets the Schur complement on the rest. The solution is exact, and the root is left with the cuts between eight subtrees.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::elimination::{Elimination, Part};
use crate::bus::Bus;
use crate::linalg::Dense;
use crate::protocol::{Topic, Unknown};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name {
    pub glob: Unknown,
    pub mean: u32,
    /// The first and the last rank that have this coarse unknown.
    pub ranks: [usize; 2],
}

/// A Schur complement on its way up the tree; none if a pivot below it was not positive.
type Remainder = Option<(Vec<Name>, Vec<f64>)>;

pub struct Nested {
    own: Elimination,
    subtree: Elimination,
}

fn eliminate(parts: &[Part<Name>], within: &Range<usize>) -> Option<(Elimination, Part<Name>)> {
    Elimination::new(parts, |name| !name.ranks.iter().all(|rank| within.contains(rank))).ok()
}

impl Nested {
    /// Factors the sum of all ranks' `parts`. Returns none on all ranks if it is not definite to working precision.
    pub async fn new(bus: &Bus<'_>, parts: &[Part<Name>]) -> Option<Self> {
        let tree = bus.tree();
        let (own, remainder) = eliminate(parts, &(bus.rank()..bus.rank() + 1)).unzip();
        let mut remainders = vec![remainder];
        for child in &tree.children {
            let part = |(names, values): (Vec<_>, _)| Part { matrix: Dense::from_values(names.len(), values), names };
            remainders.push(bus.receive::<Remainder>(child.start, Topic::Coarse).await.map(part));
        }
        let remainders: Option<Vec<_>> = remainders.into_iter().collect();
        let (subtree, remainder) = remainders.and_then(|parts| eliminate(&parts, &tree.subtree)).unzip();
        if !bus.is_root() {
            let remainder: Remainder = remainder.map(|part| (part.names, part.matrix.values().to_vec()));
            bus.send(tree.parent, Topic::Coarse, remainder);
        }
        let is_definite = bus.broadcast(Topic::Coarse, bus.is_root().then_some(subtree.is_some())).await;
        is_definite.then_some(Self { own: own?, subtree: subtree? })
    }

    /// Returns each part's values, given each part's load.
    pub async fn solve(&self, bus: &Bus<'_>, loads: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let tree = bus.tree();
        let (own, load) = self.own.forward(loads);
        let mut loads = vec![load];
        for child in &tree.children {
            loads.push(bus.receive(child.start, Topic::Coarse).await);
        }
        let (subtree, load) = self.subtree.forward(&loads);
        let from_above = bus.exchange(Topic::Coarse, (!bus.is_root()).then_some((tree.parent, load))).await.concat();
        let mut values = self.subtree.backward(subtree, &from_above);
        for (child, values) in tree.children.iter().zip(values.drain(1..)) {
            bus.send(child.start, Topic::Coarse, values);
        }
        bus.flush().await;
        self.own.backward(own, &values[0])
    }
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    use super::*;
    use crate::bus::local;
    use crate::linalg::Symmetry;
    use crate::protocol::Label;

    const SIDE: usize = 15;

    /// Each cell of a grid is a part on its four corners. Cells go to the ranks in runs of length `run`.
    fn solve_grid(ranks: usize, run: usize, shift: f64) -> Vec<Option<f64>> {
        let rank_of = |cell: usize| cell / run % ranks;
        let corners = |cell: usize| [0, 1, SIDE + 1, SIDE + 2].map(|offset| cell + cell / SIDE + offset);
        let name = |node: usize| {
            let holders = || (0..SIDE * SIDE).filter(|&cell| corners(cell).contains(&node)).map(rank_of);
            let glob = Unknown { label: Label { subdomain: 0, node: node as u32, home: 0 }, component: 0 };
            Name { glob, mean: 0, ranks: [holders().min().unwrap(), holders().max().unwrap()] }
        };
        let exact = |cell: usize| corners(cell).map(|node| (node as f64).sin());
        let matrix = Mat::from_fn(4, 4, |i, j| if i == j { 3.0 + shift } else { -1.0 });
        let matrix = Dense::new(matrix.as_ref(), Symmetry::Definite);
        local::run(ranks, 0, async |bus| {
            let cells = || (0..SIDE * SIDE).filter(|&cell| rank_of(cell) == bus.rank());
            let part = |cell| Part { names: corners(cell).map(name).to_vec(), matrix: matrix.clone() };
            let nested = Nested::new(bus, &cells().map(part).collect::<Vec<_>>()).await?;
            let mut loads: Vec<_> = cells().map(|_| vec![0.0; 4]).collect();
            cells().zip(&mut loads).for_each(|(cell, load)| matrix.apply(&exact(cell), load));
            let values = nested.solve(bus, &loads).await.concat();
            Some(cells().flat_map(exact).zip(values).map(|(exact, value)| (exact - value).abs()).sum())
        })
    }

    #[test]
    fn the_solution_is_exact_on_any_ranks_in_any_placement() {
        for (ranks, run) in [(1, 1), (5, 45), (7, 2), (90, 3), (250, 1)] {
            assert!(solve_grid(ranks, run, 0.1).into_iter().all(|error| error.unwrap() < 1e-10), "{ranks} ranks");
        }
    }

    #[test]
    fn every_rank_hears_of_a_system_that_is_not_definite() {
        for shift in [-0.001, -5.0] {
            assert!(solve_grid(12, 19, shift).iter().all(Option::is_none));
        }
    }
}
