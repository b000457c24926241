//! One piece's part of the preconditioner: its Neumann problem, with the primal unknowns and the means on the other
//! globs constrained.

use std::ops::Range;

use faer::{Mat, MatRef};
use itertools::Itertools;

use super::means::Means;
use super::stiffness::LocalStiffness;
use crate::linalg::{
    Dense, DenseFactor, PackedFactor, Singular, Symmetry, add_columns, axpy, column_products, dot, vanishing_pivots,
};

/// A pivot below this part of its diagonal belongs to a mode that the means do not constrain. Scalar problems have few
/// such modes, and may have true pivots far smaller than slender solids do.
const LOOSE_IN_SOLID: f64 = 1e-10;
const LOOSE_IN_SCALAR: f64 = 1e-14;
/// A mode that the means leave loose is pinned at one unknown with this part of its sharers' stiffness in series. That
/// is softer than the neighbours that really support it, so the preconditioned residual does not understate the error.
const PIN: f64 = 1e-3;

/// The rows of `C` take the means. The coarse unknowns are those means and then the primal unknowns. A column of `Φ`
/// makes one of them one and the others zero, and causes no fluxes but their reactions. The columns of `Ψ` do the same
/// for the transpose. `C`, `Φ` and `Ψ` cover the free unknowns alone.
pub struct Neumann {
    free: Vec<usize>,
    primal: Vec<usize>,
    /// The rows of `C`, each with the range that it covers.
    constraints: Vec<(Range<usize>, Vec<f64>)>,
    /// The factor of `S + Cᵀ W C`. The springs `W` make it regular, and change nothing while the means are constrained.
    factor: PackedFactor<f32>,
    /// `Φ`, the coarse basis functions.
    modes: Mat<f64>,
    /// `Ψ`, the coarse basis functions of the transpose, unless they equal `Φ`.
    left_modes: Option<Mat<f64>>,
}

impl Neumann {
    /// The unknowns that no `means` cover are primal. Also returns the piece's coarse matrix `Ψᵀ S Φ`.
    pub fn new(local: &LocalStiffness, means: &[Means]) -> Result<(Self, Dense), Singular> {
        let free = means.iter().flat_map(|means| means.range.clone()).collect_vec();
        let primal = (0..local.scales.len())
            .filter(|i| free.len() < local.scales.len() && free.binary_search(i).is_err())
            .collect_vec();
        let factor = factorise(local, means, &free)?;
        let rows =
            placed(means).flat_map(|(range, means)| means.weights.iter().map(move |row| (range.clone(), row.clone())));
        let constraints = rows.collect_vec();
        let mut loads = Mat::zeros(free.len(), constraints.len());
        for (k, (range, weights)) in constraints.iter().enumerate() {
            loads.col_as_slice_mut(k)[range.clone()].copy_from_slice(weights);
        }
        let means_of = |columns: &Mat<f64>| {
            let mean = |i: usize, j| dot(&constraints[i].1, &columns.col_as_slice(j)[constraints[i].0.clone()]);
            Mat::from_fn(constraints.len(), columns.ncols(), mean)
        };

        let left_responses = (local.symmetry == Symmetry::General).then(|| factor.solve_transposed(loads.clone()));
        let responses = factor.solve(loads);
        let compliance = DenseFactor::new(means_of(&responses), local.symmetry)?;
        let mut sprung = compliance.solve(Mat::identity(constraints.len(), constraints.len()));
        let mut modes = responses * &sprung;
        let mut left_modes = left_responses.map(|left| left * sprung.transpose());
        if !primal.is_empty() {
            let matrix = local.stiffness.matrix;
            let (pulls, reactions) = (matrix.select(&free, &primal), matrix.select(&primal, &free));
            let on_means = left_modes.as_ref().unwrap_or(&modes).transpose() * &pulls;
            let widen = |modes: Mat<f64>, yielded: Mat<f64>| {
                beside(modes.as_ref(), (&modes * means_of(&yielded) - yielded).as_ref())
            };
            left_modes = left_modes.map(|left| widen(left, factor.solve_transposed(reactions.transpose().to_owned())));
            modes = widen(modes, factor.solve(pulls));
            let mut on_primal = reactions * &modes;
            let mut among_primal = on_primal.subcols_mut(constraints.len(), primal.len());
            among_primal += matrix.select(&primal, &primal);
            let on_means = beside(sprung.as_ref(), on_means.as_ref());
            sprung = beside(on_means.transpose(), on_primal.transpose()).transpose().to_owned();
        }
        let neumann = Self { free, primal, constraints, factor: factor.packed(), modes, left_modes };

        let mut coarse = Dense::new(sprung.as_ref(), local.symmetry);
        let springs = means.iter().flat_map(|means| springs(local, means));
        let diagonal = match local.stiffness.leak {
            Some(leak) => neumann.diagonal_from_leak(local, leak.to_vec(), &coarse),
            None => springs.enumerate().map(|(k, spring)| coarse.diagonal(k) - spring).collect(),
        };
        diagonal.into_iter().enumerate().for_each(|(k, value)| coarse.set_diagonal(k, value));
        Ok((neumann, coarse))
    }

    /// The diagonal of a scalar problem's coarse matrix, from its row sums `Ψᵀ S 1`. Subtracting the springs instead
    /// would cancel digits.
    fn diagonal_from_leak(&self, local: &LocalStiffness, mut leak: Vec<f64>, coarse: &Dense) -> Vec<f64> {
        self.free.iter().for_each(|&i| leak[i] += local.shift(i));
        let off_diagonal = |i| (0..coarse.size()).filter(|&j| j != i).map(|j| coarse.entry(i, j)).sum::<f64>();
        self.split(&leak).1.into_iter().enumerate().map(|(i, sum)| sum - off_diagonal(i)).collect()
    }

    /// Splits `fluxes` into those on the free unknowns, and the coarse load.
    fn split(&self, fluxes: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let free =
            if self.primal.is_empty() { fluxes.to_vec() } else { self.free.iter().map(|&i| fluxes[i]).collect() };
        let modes = self.left_modes.as_ref().unwrap_or(&self.modes);
        let mut load = column_products(modes, &free);
        load[self.constraints.len()..].iter_mut().zip(&self.primal).for_each(|(load, &i)| *load += fluxes[i]);
        (free, load)
    }

    /// The free values that `fluxes` cause, up to a combination of the modes, and the coarse load.
    pub fn solve(&self, fluxes: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let (mut free, load) = self.split(fluxes);
        for ((range, weights), &load) in self.constraints.iter().zip(&load) {
            axpy(&mut free[range.clone()], -load, weights);
        }
        self.factor.solve(&mut free);
        (free, load)
    }

    /// All the piece's shared values: the `free` ones, plus the combination of the modes that gives them these `coarse`
    /// unknowns.
    pub fn complete(&self, mut free: Vec<f64>, coarse: &[f64]) -> Vec<f64> {
        let mut changes = coarse.to_vec();
        for (change, (range, weights)) in changes.iter_mut().zip(&self.constraints) {
            *change -= dot(weights, &free[range.clone()]);
        }
        add_columns(&mut free, &self.modes, &changes);
        if self.primal.is_empty() {
            return free;
        }
        let mut values = vec![0.0; self.free.len() + self.primal.len()];
        let primal = self.primal.iter().zip(&coarse[self.constraints.len()..]);
        self.free.iter().zip(&free).chain(primal).for_each(|(&i, &value)| values[i] = value);
        values
    }
}

fn beside(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Mat<f64> {
    let mut both = Mat::zeros(left.nrows(), left.ncols() + right.ncols());
    both.subcols_mut(0, left.ncols()).copy_from(left);
    both.subcols_mut(left.ncols(), right.ncols()).copy_from(right);
    both
}

/// Each glob's means, with its range among the free unknowns.
fn placed(means: &[Means]) -> impl Iterator<Item = (Range<usize>, &Means)> {
    means.iter().scan(0, |end, means| {
        *end += means.range.len();
        Some((*end - means.range.len()..*end, means))
    })
}

/// For each mean, a spring that resists its mode about as much as one node resists being moved.
fn springs(local: &LocalStiffness, means: &Means) -> impl Iterator<Item = f64> {
    means.modes.iter().zip(&means.weights).map(|(mode, weights)| {
        let terms = mode.iter().zip(weights).zip(&local.scales[means.range.clone()]);
        terms.map(|((mode, weight), scale)| (mode * weight).abs() * mode * mode * scale).sum()
    })
}

/// `S + Cᵀ W C`, with shift and slack. The slack `D` enters as `Pᵀ D P`, where `P` removes each glob's modes, so that
/// it does not resist them.
fn sprung_matrix(local: &LocalStiffness, means: &[Means], free: &[usize]) -> Dense {
    let mut matrix = local.padded(free);
    for (range, means) in placed(means) {
        for ((mode, weights), spring) in means.modes.iter().zip(&means.weights).zip(springs(local, means)) {
            // The rest of the matrix is a sum of terms `c hᵀ + h cᵀ`, one for each row `c` of `C`.
            let slack = &local.slack[means.range.clone()];
            let resisted: Vec<f64> = mode.iter().zip(slack).map(|(mode, slack)| mode * slack).collect();
            let mut half: Vec<f64> = weights.iter().zip(&resisted).map(|(c, r)| 0.5 * spring * c - r).collect();
            for (other, weights) in means.modes.iter().zip(&means.weights) {
                axpy(&mut half, 0.5 * dot(other, &resisted), weights);
            }
            matrix.add_symmetric(range.start, &half, weights);
        }
    }
    matrix
}

/// Factors `sprung_matrix`, and pins any mode that neither the stiffness nor the means constrain. A pin on such a mode
/// leaves the coarse matrix as it is.
fn factorise(local: &LocalStiffness, means: &[Means], free: &[usize]) -> Result<DenseFactor, Singular> {
    let loose = if local.stiffness.leak.is_some() { LOOSE_IN_SCALAR } else { LOOSE_IN_SOLID };
    let scales = free.iter().map(|&i| local.scales[i]).collect_vec();
    let is_firm = |factor: &DenseFactor| scales.iter().enumerate().all(|(i, s)| factor.pivot(i) > loose * s);
    match DenseFactor::of(&sprung_matrix(local, means, free)) {
        factor if local.symmetry == Symmetry::General => return factor,
        Ok(factor) if is_firm(&factor) => return Ok(factor),
        _ => {}
    }
    let mut matrix = sprung_matrix(local, means, free);
    let series: Vec<f64> = means.iter().flat_map(|means| &means.series).copied().collect();
    for i in vanishing_pivots(matrix.unpacked(), &scales, loose)? {
        matrix.set_diagonal(i, matrix.diagonal(i) + PIN * series[i] + 10.0 * loose * scales[i]);
    }
    DenseFactor::of(&matrix)
}
