//! Bounded least squares by Levenberg and Marquardt's method, and what the Jacobian says of the result.
//!
//! The library calls its problem, and the model's solves wait for other ranks. So it runs on a thread of its own, and asks
//! the root for what it needs.

use std::sync::mpsc::{Receiver, Sender, channel};

use itertools::{Itertools, izip};
use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::{DMatrix, DVector, Dyn, Owned};
use serde::{Deserialize, Serialize};

/// Below the first of these singular values, relative to the largest, the data can hardly tell some parameters apart. Below
/// the second, the Jacobian's own error is all that does.
const LEAST_SINGULAR: [f64; 2] = [5e-3, 3e-4];
/// A parameter takes part in a direction that the data do not fix if it has this share of it.
const LEAST_SHARE: f64 = 0.05;

#[derive(Clone, Serialize, Deserialize)]
pub enum Request {
    Residuals(Vec<f64>),
    Jacobian(Vec<f64>),
    /// The search has ended at these values.
    Done(Vec<f64>),
}

/// The residuals, or the Jacobian column after column. `None` if the model cannot be solved there.
pub type Answer = Option<Vec<f64>>;

#[derive(Clone, Copy)]
pub struct Unknown {
    pub value: f64,
    pub bounds: [f64; 2],
    /// The size of a usual change.
    pub scale: f64,
    pub is_held: bool,
}

/// The parameters are `1 + (value - start) / scale`, which makes the first step of a usual size.
struct Problem {
    unknowns: Vec<Unknown>,
    x: DVector<f64>,
    /// What stands for the residuals where the model cannot be solved, so that the method steps back.
    worse: DVector<f64>,
    line: (Sender<Request>, Receiver<Answer>),
}

impl Problem {
    fn unbounded(&self) -> impl Iterator<Item = (&Unknown, f64)> {
        izip!(&self.unknowns, &self.x)
            .map(|(it, x)| (it, it.value + if it.is_held { 0.0 } else { (x - 1.0) * it.scale }))
    }

    fn values(&self) -> Vec<f64> {
        self.unbounded().map(|(it, value)| value.clamp(it.bounds[0], it.bounds[1])).collect()
    }

    fn ask(&self, request: Request) -> Answer {
        self.line.0.send(request).ok()?;
        self.line.1.recv().ok()?
    }
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for Problem {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, x: &DVector<f64>) {
        self.x.copy_from(x);
    }

    fn params(&self) -> DVector<f64> {
        self.x.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        Some(self.ask(Request::Residuals(self.values())).map_or_else(|| self.worse.clone(), DVector::from_vec))
    }

    /// A parameter beyond its bound stays at the bound, and so has no effect.
    fn jacobian(&self) -> Option<DMatrix<f64>> {
        let mut jacobian =
            DMatrix::from_vec(self.worse.len(), self.x.len(), self.ask(Request::Jacobian(self.values()))?);
        for (mut column, (it, value)) in izip!(jacobian.column_iter_mut(), self.unbounded()) {
            column *= if it.is_held || !(it.bounds[0]..=it.bounds[1]).contains(&value) { 0.0 } else { it.scale };
        }
        Some(jacobian)
    }
}

/// Starts a search from values that have these `residuals`. It makes requests until one is `Done`.
pub fn search(unknowns: Vec<Unknown>, residuals: &[f64]) -> (Receiver<Request>, Sender<Answer>) {
    let ((asks, requests), (answers, hears)) = (channel(), channel());
    let (x, worse) = (DVector::repeat(unknowns.len(), 1.0), DVector::from_column_slice(residuals) * 20.0);
    let problem = Problem { unknowns, x, worse, line: (asks, hears) };
    std::thread::spawn(move || {
        let method =
            LevenbergMarquardt::new().with_ftol(1e-8).with_xtol(1e-6).with_stepbound(1.0).with_scale_diag(false);
        let (problem, _) = method.with_patience(20).minimize(problem);
        _ = problem.line.0.send(Request::Done(problem.values()));
    });
    (requests, answers)
}

/// The linearised problem at some values.
pub struct Analysis {
    /// The pseudo-inverse of the Jacobian: how each parameter moves with each measurement.
    pub influence: DMatrix<f64>,
    /// NaN for a parameter that the data do not fix.
    pub standard_errors: Vec<f64>,
    pub correlation: Vec<Vec<f64>>,
    /// The sets of parameters that the data cannot, or can hardly, tell apart.
    pub confounded: Vec<Vec<usize>>,
    /// One parameter of each direction that the data do not fix. Unless it is held, the search drifts along that direction
    /// to wherever the model's own error suits the noise best.
    pub redundant: Vec<usize>,
}

impl Analysis {
    /// The column of a parameter that is held is zero.
    pub fn new(jacobian: &DMatrix<f64>, residuals: &[f64]) -> Self {
        let count = jacobian.ncols();
        let inverse_norms = jacobian.column_iter().map(|it| if it.norm() > 0.0 { it.norm().recip() } else { 0.0 });
        let units = DMatrix::from_diagonal(&DVector::from_iterator(count, inverse_norms));
        let svd = (jacobian * &units).svd(true, true);
        let (largest, directions) = (svd.singular_values.max(), svd.v_t.clone().expect("it was asked for"));
        let members = |row: usize| {
            (0..count).filter(|&it| directions[(row, it)].abs() > LEAST_SHARE && units[(it, it)] > 0.0).collect_vec()
        };
        let below = |limit: f64| {
            (0..count).filter(|&row| svd.singular_values[row] <= limit * largest).map(members).collect_vec()
        };
        let (confounded, unfixed) = (below(LEAST_SINGULAR[0]), below(LEAST_SINGULAR[1]));
        let mut redundant = Vec::new();
        for row in (0..count).filter(|&row| svd.singular_values[row] <= LEAST_SINGULAR[1] * largest) {
            let open = members(row).into_iter().filter(|it| !redundant.contains(it));
            redundant.extend(open.max_by(|&a, &b| directions[(row, a)].abs().total_cmp(&directions[(row, b)].abs())));
        }
        let freedom = residuals.len() - (count - unfixed.len());
        let influence = &units * svd.pseudo_inverse(LEAST_SINGULAR[1] * largest).expect("it has its vectors");
        let covariance = &influence * influence.transpose();
        let is_fixed = |it: usize| units[(it, it)] > 0.0 && !unfixed.iter().flatten().contains(&it);
        let deviations =
            (0..count).map(|it| if is_fixed(it) { covariance[(it, it)].sqrt() } else { f64::NAN }).collect_vec();
        let variance =
            if freedom > 0 { residuals.iter().map(|it| it * it).sum::<f64>() / freedom as f64 } else { f64::NAN };
        let correlated = |i: usize| (0..count).map(|j| covariance[(i, j)] / (deviations[i] * deviations[j])).collect();
        Self {
            standard_errors: deviations.iter().map(|it| it * variance.sqrt()).collect(),
            correlation: (0..count).map(correlated).collect(),
            confounded: confounded.into_iter().filter(|it| it.len() > 1).unique().collect(),
            redundant,
            influence,
        }
    }
}
