//! Anderson's method: finds a fixed point from the mix of earlier answers that has the least defect.

use ndarray::{Array1, Array2, Axis};
use ndarray_linalg::LeastSquaresSvd;

use crate::bus::Bus;
use crate::protocol::Topic;

const DEPTH: usize = 20;

#[derive(Default)]
pub struct Anderson {
    /// Each answer, and how far it was from its question.
    rounds: Vec<(Array1<f64>, Array1<f64>)>,
}

impl Anderson {
    pub async fn next(&mut self, bus: &Bus<'_>, asked: Array1<f64>, mut answer: Array1<f64>) -> Array1<f64> {
        let defect = &answer - &asked;
        let earlier = &self.rounds[self.rounds.len().saturating_sub(DEPTH)..];
        let steps = Array2::from_shape_fn((earlier.len(), defect.len()), |(round, i)| defect[i] - earlier[round].1[i]);
        let fit = |parts: Vec<(Array2<f64>, Array1<f64>)>| {
            let (products, loads) =
                parts.into_iter().reduce(|sum, part| (sum.0 + part.0, sum.1 + part.1)).expect("there are ranks");
            let scales = products.diag().mapv(|square| if square > 0.0 { square.sqrt().recip() } else { 0.0 });
            let scaled = &products * &scales * scales.view().insert_axis(Axis(1));
            let fitted = (!loads.is_empty()).then(|| scaled.least_squares(&(&loads * &scales)).ok()).flatten();
            fitted.map_or_else(Vec::new, |fitted| (fitted.solution * scales).to_vec())
        };
        let weights = bus.reduce(Topic::Sum, (steps.dot(&steps.t()), steps.dot(&defect)), fit).await;
        let plain = answer.clone();
        weights.into_iter().zip(earlier).for_each(|(weight, (other, _))| answer.scaled_add(weight, &(other - &plain)));
        self.rounds.push((plain, defect));
        answer
    }
}
