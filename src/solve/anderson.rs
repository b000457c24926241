//! Anderson's method: finds a fixed point from the mix of earlier answers that has the least defect.

use std::collections::VecDeque;

use ndarray::{Array1, Array2, Axis, Dimension};
use ndarray_linalg::LeastSquaresSvd;

use crate::bus::Bus;
use crate::protocol::Topic;

const DEPTH: usize = 20;

/// The sum over all ranks, or without a bus, this rank's terms as they are.
pub(super) async fn add_up<D: Dimension + crate::bus::Payload>(
    bus: Option<&Bus<'_>>,
    terms: ndarray::Array<f64, D>,
) -> ndarray::Array<f64, D> {
    let Some(bus) = bus else { return terms };
    bus.reduce(Topic::Sum, terms, |all| all.into_iter().reduce(|sum, terms| sum + terms).expect("there are ranks"))
        .await
}

pub struct Anderson {
    depth: usize,
    rounds: VecDeque<Round>,
    /// How many of the first rounds belong to earlier problems.
    carried: usize,
    is_new_problem: bool,
}

struct Round {
    answer: Array1<f64>,
    defect: Array1<f64>,
    /// The length of the defect over all ranks; or of a carried round, its distance from the first of this problem.
    size: f64,
}

impl Default for Anderson {
    fn default() -> Self {
        Self::with_depth(DEPTH)
    }
}

impl Anderson {
    pub fn with_depth(depth: usize) -> Self {
        Self { depth, rounds: VecDeque::new(), carried: 0, is_new_problem: false }
    }

    /// The next round belongs to a problem with other data and about the same slopes, so the rounds so far still tell.
    pub fn carry_over(&mut self) {
        self.is_new_problem = true;
    }

    pub fn forget_carried(&mut self) {
        self.rounds.drain(..std::mem::take(&mut self.carried));
    }

    /// Moves the rounds so that they differ from `first` as they did from their last, each by about its length.
    /// Those that were near the last differ from it by noise.
    fn rebase(&mut self, first: &Round) {
        let Some(last) = self.rounds.pop_back() else { return };
        let mut earlier = self.rounds.split_off(self.carried.min(self.rounds.len()));
        // Carried rounds are measured from the first of their successors, as they were made.
        let (origin, mut moved) = (earlier.front().unwrap_or(&last), VecDeque::new());
        let shift = |round: &Round, from: &Round| Round {
            answer: (&round.answer - &from.answer) * (first.size / round.size) + &first.answer,
            defect: (&round.defect - &from.defect) * (first.size / round.size) + &first.defect,
            size: first.size,
        };
        moved.extend(self.rounds.iter().map(|round| shift(round, origin)));
        earlier.retain(|round| round.size > 100.0 * last.size);
        moved.extend(earlier.iter().map(|round| shift(round, &last)));
        moved.retain(|_| first.size > 0.0);
        (self.carried, self.rounds) = (moved.len(), moved);
    }

    pub async fn mix(&mut self, bus: Option<&Bus<'_>>, defect: Array1<f64>, plain: Array1<f64>) -> Array1<f64> {
        let mut round = Round { answer: plain, defect, size: 0.0 };
        if std::mem::take(&mut self.is_new_problem) {
            round.size = add_up(bus, Array1::from_elem(1, round.defect.dot(&round.defect))).await[0].sqrt();
            self.rebase(&round);
        }
        let (plain, defect) = (&round.answer, &round.defect);
        // The steps from the earlier defects, and last the defect itself.
        let earlier = |round: usize, i: usize| self.rounds.get(round).map_or(0.0, |round| round.defect[i]);
        let rows = Array2::from_shape_fn((self.rounds.len() + 1, defect.len()), |(k, i)| defect[i] - earlier(k, i));
        let (mut mixed, products) = (plain.clone(), add_up(bus, rows.dot(&rows.t())).await);
        round.size = products[[self.rounds.len(); 2]].sqrt();
        for (weight, other) in fit(products).into_iter().zip(&self.rounds) {
            mixed.scaled_add(weight, &(&other.answer - plain));
        }
        self.rounds.push_back(round);
        if self.rounds.len() > self.depth {
            self.rounds.pop_front();
            self.carried = self.carried.saturating_sub(1);
        }
        mixed
    }
}

/// The mix of some vectors that comes nearest to a last one, from the products of all.
fn fit(products: Array2<f64>) -> Vec<f64> {
    let count = products.nrows() - 1;
    if count == 0 || products.iter().any(|product| !product.is_finite()) {
        return Vec::new();
    }
    let (loads, products) =
        (products.slice(ndarray::s![..count, count]), products.slice(ndarray::s![..count, ..count]));
    let scales = products.diag().mapv(|square| if square > 0.0 { square.sqrt().recip() } else { 0.0 });
    let scaled = &products * &scales * scales.view().insert_axis(Axis(1));
    scaled.least_squares(&(&loads * &scales)).map_or_else(|_| Vec::new(), |fitted| (fitted.solution * scales).to_vec())
}
