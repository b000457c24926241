//! One piece's part of the preconditioner: its Neumann problem, with the means on each glob held.

use std::ops::Range;

use faer::Mat;

use super::local::Local;
use super::means::Means;
use crate::linalg::{Dense, DenseFactor, PackedFactor, Singular, Symmetry, axpy, dot, vanishing_pivots};

/// A pivot below this part of its diagonal belongs to a mode that the means do not hold. Scalar problems have few such
/// modes, and may have true pivots far smaller than slender solids do.
const LOOSE_IN_SOLID: f64 = 1e-10;
const LOOSE_IN_SCALAR: f64 = 1e-14;
/// Such a mode is pinned at one unknown with this part of its sharers' stiffness in series: softer than the neighbours
/// that hold it in truth, so that the correction does not understate the error.
const PIN: f64 = 1e-3;

/// The rows of `C` take the means. The columns of `Φ` have `C Φ = I` and cause no fluxes but the reactions of the
/// means. Those of `Ψ` do the same for the transpose.
pub struct Neumann {
    /// The rows of `C`, each with the range that it covers.
    constraints: Vec<(Range<usize>, Vec<f64>)>,
    /// Of `S + Cᵀ W C`. The springs `W` make it regular, and change nothing while the means are held.
    factor: PackedFactor<f32>,
    /// `Φ`.
    modes: Mat<f64>,
    /// `Ψ`, unless it is `Φ`.
    left_modes: Option<Mat<f64>>,
}

impl Neumann {
    /// Also returns the piece's coarse matrix `Ψᵀ S Φ`.
    pub fn new(local: &Local, means: Vec<Means>) -> Result<(Self, Dense), Singular> {
        let factor = factorise(local, &means)?;
        let springs: Vec<f64> = means.iter().flat_map(|means| springs(local, means)).collect();
        let rows = |Means { range, weights, .. }| weights.into_iter().map(move |row| (range.clone(), row));
        let constraints: Vec<_> = means.into_iter().flat_map(rows).collect();
        let count = constraints.len();
        let mut loads = Mat::zeros(local.scales.len(), count);
        for (k, (range, weights)) in constraints.iter().enumerate() {
            loads.col_as_slice_mut(k)[range.clone()].copy_from_slice(weights);
        }

        let left_responses = (local.symmetry == Symmetry::General).then(|| factor.solve_transposed(loads.clone()));
        let responses = factor.solve(loads);
        let mean = |i: usize, j| dot(&constraints[i].1, &responses.col_as_slice(j)[constraints[i].0.clone()]);
        let compliance = DenseFactor::new(Mat::from_fn(count, count, mean), local.symmetry)?;
        let sprung = compliance.solve(Mat::identity(count, count));
        let (modes, left_modes) = (responses * &sprung, left_responses.map(|left| left * sprung.transpose()));
        let neumann = Self { constraints, factor: factor.packed(), modes, left_modes };

        let mut coarse = Dense::new(sprung.as_ref(), local.symmetry);
        let diagonal = match local.stiffness.leak {
            Some(leak) => neumann.diagonal_from_leak(local, leak, &coarse),
            None => springs.iter().enumerate().map(|(k, spring)| coarse.diagonal(k) - spring).collect(),
        };
        diagonal.into_iter().enumerate().for_each(|(k, value)| coarse.set_diagonal(k, value));
        Ok((neumann, coarse))
    }

    /// Taking the springs off the coarse diagonal cancels digits, but for a scalar the rows add up to `Ψᵀ S 1`.
    fn diagonal_from_leak(&self, local: &Local, leak: &[f64], coarse: &Dense) -> Vec<f64> {
        let leak: Vec<f64> = leak.iter().enumerate().map(|(i, leak)| leak + local.shift(i)).collect();
        let off_diagonal = |i| (0..coarse.size()).filter(|&j| j != i).map(|j| coarse.entry(i, j)).sum::<f64>();
        self.coarse_load(&leak).into_iter().enumerate().map(|(i, sum)| sum - off_diagonal(i)).collect()
    }

    fn coarse_load(&self, fluxes: &[f64]) -> Vec<f64> {
        let modes = self.left_modes.as_ref().unwrap_or(&self.modes);
        (0..modes.ncols()).map(|k| dot(modes.col_as_slice(k), fluxes)).collect()
    }

    /// Turns `fluxes` into the values that they cause, up to a combination of the modes, and returns the coarse load.
    pub fn solve(&self, fluxes: &mut [f64]) -> Vec<f64> {
        let load = self.coarse_load(fluxes);
        for ((range, weights), &load) in self.constraints.iter().zip(&load) {
            axpy(&mut fluxes[range.clone()], -load, weights);
        }
        self.factor.solve(fluxes);
        load
    }

    /// Adds the combination of the modes that gives `values` these means.
    pub fn set_means(&self, values: &mut [f64], means: &[f64]) {
        let present: Vec<f64> =
            self.constraints.iter().map(|(range, weights)| dot(weights, &values[range.clone()])).collect();
        for (k, (wanted, present)) in means.iter().zip(present).enumerate() {
            axpy(values, wanted - present, self.modes.col_as_slice(k));
        }
    }
}

/// For each mean, a spring that resists its mode about as much as one node resists being moved.
fn springs(local: &Local, means: &Means) -> impl Iterator<Item = f64> {
    means.modes.iter().zip(&means.weights).map(|(mode, weights)| {
        let terms = mode.iter().zip(weights).zip(&local.scales[means.range.clone()]);
        terms.map(|((mode, weight), scale)| (mode * weight).abs() * mode * mode * scale).sum()
    })
}

/// `S + Cᵀ W C`, with shift and slack. The slack `D` enters as `Pᵀ D P`, where `P` removes each glob's modes, so that
/// it does not resist them.
fn sprung_matrix(local: &Local, means: &[Means]) -> Mat<f64> {
    let mut matrix = local.stiffness.matrix.unpacked();
    if local.symmetry != local.stiffness.matrix.symmetry() {
        matrix = Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| local.stiffness.matrix.entry(i, j));
    }
    (0..matrix.nrows()).for_each(|i| matrix[(i, i)] += local.shift(i) + local.slack[i]);
    for means in means {
        for ((mode, weights), spring) in means.modes.iter().zip(&means.weights).zip(springs(local, means)) {
            // The rest is a sum of terms `c hᵀ + h cᵀ`, one for each row `c` of `C`.
            let slack = &local.slack[means.range.clone()];
            let resisted: Vec<f64> = mode.iter().zip(slack).map(|(mode, slack)| mode * slack).collect();
            let mut half: Vec<f64> = weights.iter().zip(&resisted).map(|(c, r)| 0.5 * spring * c - r).collect();
            for (other, weights) in means.modes.iter().zip(&means.weights) {
                axpy(&mut half, 0.5 * dot(other, &resisted), weights);
            }
            for (j, column) in means.range.clone().enumerate() {
                let first = if local.symmetry == Symmetry::Definite { j } else { 0 };
                let entries = &mut matrix.col_as_slice_mut(column)[means.range.clone()][first..];
                axpy(entries, half[j], &weights[first..]);
                axpy(entries, weights[j], &half[first..]);
            }
        }
    }
    matrix
}

/// Pins any mode that neither stiffness nor means hold. A pin on such a mode leaves the coarse matrix as it is.
fn factorise(local: &Local, means: &[Means]) -> Result<DenseFactor, Singular> {
    let loose = if local.stiffness.leak.is_some() { LOOSE_IN_SCALAR } else { LOOSE_IN_SOLID };
    let is_firm = |factor: &DenseFactor| local.scales.iter().enumerate().all(|(i, s)| factor.pivot(i) > loose * s);
    match DenseFactor::new(sprung_matrix(local, means), local.symmetry) {
        factor if local.symmetry == Symmetry::General => return factor,
        Ok(factor) if is_firm(&factor) => return Ok(factor),
        _ => {}
    }
    let mut matrix = sprung_matrix(local, means);
    let series: Vec<f64> = means.iter().flat_map(|means| &means.series).copied().collect();
    for i in vanishing_pivots(matrix.clone(), &local.scales, loose)? {
        matrix[(i, i)] += PIN * series[i] + 10.0 * loose * local.scales[i];
    }
    DenseFactor::new(matrix, Symmetry::Definite)
}
