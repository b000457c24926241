//! Loads that vary in time only through a few factors. Once enough have been assembled, the next is a combination of them.

use itertools::izip;

use crate::linalg::axpy;

/// A factor is matched if this fraction of the terms that make it up is left.
const ROUND_OFF: f64 = 1e-13;
/// A combination with a larger weight would lose too many digits.
const LARGEST_WEIGHT: f64 = 1e3;
const MAX_LOADS: usize = 8;

/// A combination of assembled loads.
struct Row {
    /// The factor that is zero in all later rows.
    pivot: usize,
    /// One, and then the time factors, combined as the loads are.
    factors: Vec<f64>,
    load: Vec<f64>,
    /// The load after forward substitution, once that is needed.
    substituted: Option<Vec<f64>>,
}

/// The loads so far, in echelon form. It is valid for as long as the matrix and the numbering stay the same.
#[derive(Default)]
pub struct LoadSpan {
    rows: Vec<Row>,
    /// The weight of each row in the latest load. `None` if the rows do not give that load.
    weights: Option<Vec<f64>>,
}

impl LoadSpan {
    /// The weight of each row, and what is left of the factors, with round-off cleared.
    fn reduce(&self, factors: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let mut rest = [&[1.0], factors].concat();
        let mut sizes: Vec<f64> = rest.iter().map(|factor| factor.abs()).collect();
        let weight = |row: &Row| {
            let weight = rest[row.pivot] / row.factors[row.pivot];
            axpy(&mut rest, -weight, &row.factors);
            izip!(&mut sizes, &row.factors).for_each(|(size, factor)| *size += (weight * factor).abs());
            weight
        };
        let weights = self.rows.iter().map(weight).collect();
        (
            weights,
            izip!(rest, sizes).map(|(rest, size)| if rest.abs() > ROUND_OFF * size { rest } else { 0.0 }).collect(),
        )
    }

    fn add_rows(&self, load: &mut [f64], sign: f64, weights: &[f64]) {
        izip!(&self.rows, weights).for_each(|(row, weight)| axpy(load, sign * weight, &row.load));
    }

    /// The load with these time factors, if the earlier ones give it, and the weights of the load before it.
    pub fn combine(&mut self, factors: &[f64]) -> Option<(Vec<f64>, Option<Vec<f64>>)> {
        let ((weights, rest), before) = (self.reduce(factors), self.weights.take());
        if weights.iter().any(|weight| weight.abs() > LARGEST_WEIGHT) {
            self.rows.clear();
        }
        let mut load = vec![0.0; self.rows.first().filter(|_| rest.iter().all(|&it| it == 0.0))?.load.len()];
        self.add_rows(&mut load, 1.0, &weights);
        self.weights = Some(weights);
        Some((load, before))
    }

    /// Turns the forward substitution of the load with the weights `before` into that of the latest load.
    pub fn update(&mut self, substituted: &mut [f64], before: &[f64], forward: impl Fn(Vec<f64>) -> Vec<f64>) {
        let weights = self.weights.as_ref().expect("a load has been combined");
        for (row, now, before) in izip!(&mut self.rows, weights, before).filter(|(_, now, before)| now != before) {
            axpy(substituted, now - before, row.substituted.get_or_insert_with(|| forward(row.load.clone())));
        }
    }

    /// Notes a load that had to be assembled.
    pub fn insert(&mut self, factors: &[f64], mut load: Vec<f64>) {
        let (weights, rest) = self.reduce(factors);
        let share = |index: &usize| rest[*index].abs() / index.checked_sub(1).map_or(0.0, |it| factors[it].abs());
        let pivots = (0..rest.len()).filter(|&index| rest[index] != 0.0 && self.rows.len() < MAX_LOADS);
        if let Some(pivot) = pivots.max_by(|a, b| share(a).total_cmp(&share(b)).then(b.cmp(a))) {
            self.add_rows(&mut load, -1.0, &weights);
            self.rows.push(Row { pivot, factors: rest, load, substituted: None });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_loads_give_all_that_have_two_factors_of_any_size() {
        let factors = |time: f64| [1e9 * time.sin(), 1e-9 * time * time];
        let load = |[a, b]: [f64; 2]| vec![3.0 + 1e-9 * a, 2e9 * b - 1e-9 * a, 7.0];
        let (mut span, mut assembled) = (LoadSpan::default(), 0);
        for factors in (0..50).map(|step| factors(0.2 * f64::from(step))) {
            let Some((combined, _)) = span.combine(&factors) else {
                span.insert(&factors, load(factors));
                assembled += 1;
                continue;
            };
            assert!(izip!(combined, load(factors)).all(|(got, wanted)| (got - wanted).abs() < 1e-10));
        }
        assert!((3..=6).contains(&assembled), "{assembled} loads were assembled");
    }
}
