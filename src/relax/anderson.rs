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
    /// Each answer, and its defect.
    rounds: VecDeque<(Array1<f64>, Array1<f64>)>,
}

impl Default for Anderson {
    fn default() -> Self {
        Self::with_depth(DEPTH)
    }
}

impl Anderson {
    pub(super) fn with_depth(depth: usize) -> Self {
        Self { depth, rounds: VecDeque::new() }
    }

    /// The defect is how far the answer is from its question.
    pub async fn next(&mut self, bus: &Bus<'_>, asked: Array1<f64>, answer: Array1<f64>) -> Array1<f64> {
        self.mix(Some(bus), &answer - &asked, answer).await
    }

    pub(super) async fn mix(&mut self, bus: Option<&Bus<'_>>, defect: Array1<f64>, plain: Array1<f64>) -> Array1<f64> {
        // The steps from the earlier defects, and last the defect itself.
        let earlier = |round: usize, i: usize| self.rounds.get(round).map_or(0.0, |round| round.1[i]);
        let rows = Array2::from_shape_fn((self.rounds.len() + 1, defect.len()), |(k, i)| defect[i] - earlier(k, i));
        let mut mixed = plain.clone();
        for (weight, (other, _)) in fit(add_up(bus, rows.dot(&rows.t())).await).into_iter().zip(&self.rounds) {
            mixed.scaled_add(weight, &(other - &plain));
        }
        self.rounds.push_back((plain, defect));
        if self.rounds.len() > self.depth {
            self.rounds.pop_front();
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
