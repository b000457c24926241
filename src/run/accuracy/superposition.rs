//! Error bars by superposition. Where runs on the same meshes differ only in their loads, and one solution is a linear
//! combination of others, so is its error. The bars of those others then bound it without a check of its own.

use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};

use crate::adviser::accuracy::{Assessment, Limit};
use crate::bus::Bus;
use crate::linalg::axpy;

const MOST_CHECKED: usize = 8;
/// A combination may miss the solution by this fraction of the spread of its least field.
const MISFIT: f64 = 1e-5;
/// The terms of a combination may together be this many times as large as the solution. Beyond that, they cancel, and
/// their bars would be too wide.
const MOST_CANCELLATION: f64 = 1.3;

/// A solution in the coordinates of the basis.
struct Projection {
    coordinates: Vec<f64>,
    /// For each field, the norm of its deviation from its mean.
    spreads: Vec<f64>,
}

/// The solutions that have been checked.
#[derive(Default)]
pub struct Superposition {
    /// The unit of each field, and an orthonormal basis of the solutions in those units.
    units: Vec<f64>,
    basis: Vec<Vec<f64>>,
    checked: Vec<(Projection, Assessment, Limit)>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    izip!(a, b).map(|(a, b)| a * b).sum()
}

impl Projection {
    fn allowed_misfit(&self) -> f64 {
        MISFIT * self.spreads.iter().copied().filter(|&it| it > 0.0).reduce(f64::min).unwrap_or(0.0)
    }
}

impl Superposition {
    /// Returns what the basis lacks of the solution too, with its norm. `fields` has this rank's values of each.
    async fn project(&mut self, bus: &Bus<'_>, fields: &[Vec<f64>]) -> (Projection, Vec<f64>, f64) {
        let sums = bus.sums(fields.iter().flat_map(|it| [it.iter().sum(), it.len() as f64]).collect()).await;
        let squares = izip!(fields, sums.chunks(2))
            .map(|(values, sums)| values.iter().map(|it| (it - sums[0] / sums[1]).powi(2)).sum());
        let spreads = bus.sums(squares.collect()).await.into_iter().map(f64::sqrt).collect_vec();
        if self.units.is_empty() {
            let unit = |(&spread, sums): (&f64, &[f64])| spread.max(1e-3 * sums[0].abs() / sums[1].sqrt());
            self.units = izip!(&spreads, sums.chunks(2)).map(unit).map(|it| if it > 0.0 { it } else { 1.0 }).collect();
        }
        let mut rest =
            izip!(fields, &self.units).flat_map(|(it, unit)| it.iter().map(move |it| it / unit)).collect_vec();
        let mut coordinates = vec![0.0; self.basis.len()];
        // The second round of Gram and Schmidt's method makes up for the round-off of the first.
        for _ in 0..2 {
            let more = bus.sums(self.basis.iter().map(|vector| dot(vector, &rest)).collect()).await;
            izip!(&self.basis, &more).for_each(|(vector, part)| axpy(&mut rest, -part, vector));
            axpy(&mut coordinates, 1.0, &more);
        }
        let (spreads, norm) =
            (izip!(spreads, &self.units).map(|(it, unit)| it / unit), bus.sum(dot(&rest, &rest)).await);
        (Projection { coordinates, spreads: spreads.collect() }, rest, norm.sqrt())
    }

    pub async fn add(&mut self, bus: &Bus<'_>, fields: &[Vec<f64>], assessment: Assessment, limit: Limit) {
        if self.checked.len() < MOST_CHECKED {
            let (mut projection, rest, norm) = self.project(bus, fields).await;
            if norm > 0.1 * projection.allowed_misfit() {
                projection.coordinates.push(norm);
                self.basis.push(rest.into_iter().map(|it| it / norm).collect());
            }
            self.checked.push((projection, assessment, limit));
        }
    }

    /// The weights with which these checked solutions make up another, and how many times larger than it they are together.
    fn combination(&self, terms: &[usize], wanted: &Projection) -> Option<(Vec<f64>, f64)> {
        let entry = |row: usize, term: usize| self.checked[terms[term]].0.coordinates.get(row).copied().unwrap_or(0.0);
        let (matrix, target) =
            (DMatrix::from_fn(self.basis.len(), terms.len(), entry), DVector::from_column_slice(&wanted.coordinates));
        let weights = matrix.clone().try_svd(true, true, f64::EPSILON, 1000)?.solve(&target, 0.0).ok()?;
        ((matrix * &weights - target).norm() <= wanted.allowed_misfit()).then_some(())?;
        let of_field = |(field, spread): (usize, &f64)| {
            izip!(terms, &weights).map(|(&it, weight)| weight.abs() * self.checked[it].0.spreads[field]).sum::<f64>()
                / spread
        };
        let cancellation = wanted.spreads.iter().enumerate().map(of_field).fold(1.0, f64::max);
        Some((weights.iter().map(|it| it.abs()).collect(), cancellation))
    }

    /// The errors of a solution, if the checked ones bound them well enough for this `accuracy`.
    pub async fn assess(&mut self, bus: &Bus<'_>, fields: &[Vec<f64>], accuracy: f64) -> Option<(Assessment, Limit)> {
        (!self.basis.is_empty()).then_some(())?;
        let (wanted, _, misfit) = self.project(bus, fields).await;
        (misfit <= wanted.allowed_misfit()).then_some(())?;
        let sets = (1..=self.basis.len()).flat_map(|count| (0..self.checked.len()).combinations(count));
        let found = sets.filter_map(|terms| Some((self.combination(&terms, &wanted)?, terms)));
        let ((weights, cancellation), terms) = found.min_by(|a, b| a.0.1.total_cmp(&b.0.1))?;
        let terms = terms.into_iter().map(|term| &self.checked[term]).collect_vec();
        let (_, worst, limit) = terms.iter().max_by(|a, b| a.1.worst.1.total_cmp(&b.1.worst.1))?;
        let is_spoilt = worst.worst.1 <= accuracy && cancellation * worst.worst.1 > accuracy;
        (cancellation <= MOST_CANCELLATION && !is_spoilt).then_some(())?;
        let mut sum = worst.clone();
        for (output, bar) in &mut sum.bars {
            let bars = terms.iter().map(|term| term.1.bars.get(output).copied().unwrap_or(0.0));
            *bar = izip!(bars, &weights).map(|(bar, weight)| if bar.is_finite() { weight * bar } else { bar }).sum();
        }
        sum.field_error = cancellation * terms.iter().map(|term| term.1.field_error).fold(0.0, f64::max);
        sum.worst.1 *= cancellation;
        Some((sum, limit.clone()))
    }
}
