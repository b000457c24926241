//! Anderson acceleration: finds a fixed point from the combination of earlier answers that has the least residual
//! (`defect`).

use std::collections::VecDeque;

use ndarray::{Array1, Array2, Axis, Dimension};
use ndarray_linalg::LeastSquaresSvd;

use crate::bus::Bus;
use crate::protocol::Topic;

const DEPTH: usize = 20;

/// Sums `terms` over all ranks. Without a bus, returns this rank's terms as they are.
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
    /// The norm of the defect over all ranks. For a carried round, its distance from this problem's first round.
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

    /// Keeps the history for a problem with other data but about the same Jacobian, which the next round begins.
    pub fn carry_over(&mut self) {
        self.is_new_problem = true;
    }

    pub fn forget_carried(&mut self) {
        self.rounds.drain(..std::mem::take(&mut self.carried));
    }

    /// Moves the stored rounds so that they differ from `first` as they did from their problem's last round, each by
    /// about the size of `first`. Rounds that were near that last round differ from it only by noise, and are dropped.
    fn rebase(&mut self, first: &Round) {
        let Some(last) = self.rounds.pop_back() else { return };
        let mut earlier = self.rounds.split_off(self.carried.min(self.rounds.len()));
        // Rounds that were carried already are measured from the round that followed them, around which they were
        // placed.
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
        // The rows are the differences from the earlier defects, and last the defect itself.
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

/// The least-squares weights with which some vectors approximate a last one, from the Gram matrix of all of them.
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
