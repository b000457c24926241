//! How far a Newton step has lowered the residual.

use itertools::izip;
use ndarray::Array1;

use super::nonlinear::{BlockEquations, Vectors, plain};
use super::system::Diagonal;
use crate::bus::Agreed;
use crate::linalg::{axpy, dot};
use crate::local::LocalSystem;
use crate::solve::Nonlinear;
use crate::threads;

/// A residual that has fallen to this part in the cheap norm needs no second look.
const CLEAR_DESCENT: f64 = 0.05;

/// In pseudo-time, the values at the start of a step, and the mass divided by the step's length.
pub type Inertia = (Array1<f64>, Array1<f64>);

/// The weighted norm in which the residuals of one Newton step are compared.
pub struct Norm {
    diagonals: Vec<Diagonal>,
    /// By field, the inverse square of its size.
    pub weights: Vec<f64>,
    pub inertia: Option<Inertia>,
    /// By field, the squared norm of the residual at the start of the step.
    squares: Vec<f64>,
    /// In an incremental solve, the residuals at the start of the step, and their `natural_squares` once needed.
    start: (Vectors, Option<Vec<f64>>),
}

impl Norm {
    fn ratio(&self, now: &[f64], start: &[f64]) -> f64 {
        let total = |squares: &[f64]| dot(squares, &self.weights);
        if total(now) == 0.0 { 0.0 } else { (total(now) / total(start)).sqrt() }
    }
}

impl BlockEquations<'_, '_, '_> {
    /// The norm for a step from the last linearisation, whose matrices must have been assembled.
    pub async fn start_norm(&mut self) -> Norm {
        let mut diagonals = Vec::new();
        for member in 0..self.members.count() {
            diagonals.push(self.members.system_mut(member).diagonal(self.bus).await);
        }
        let residuals = self.residuals.clone();
        let squares = self.scaled_squares(&diagonals, &residuals).await;
        Norm { weights: vec![1.0; diagonals.len()], diagonals, inertia: None, squares, start: (residuals, None) }
    }

    /// The norm of the residual at the last linearisation, over that at the start of the step.
    pub async fn compare_residuals(&mut self, norm: &mut Norm) -> f64 {
        let mut residuals = self.residuals.clone();
        if let Some((start, mass)) = &norm.inertia {
            let stored = (self.values() - start) * mass;
            for (system, residuals, stored) in
                izip!(self.members.systems(), &mut residuals, self.members.split(plain(&stored)))
            {
                for (local, residual, stored) in izip!(&system.locals, residuals, stored) {
                    let mut stored = stored.to_vec();
                    local.constrained().for_each(|dof| stored[dof] = 0.0);
                    axpy(residual, -1.0, &stored);
                }
            }
        }
        let scaled = norm.ratio(&self.scaled_squares(&norm.diagonals, &residuals).await, &norm.squares);
        if !self.is_incremental || scaled <= CLEAR_DESCENT || !scaled.is_finite() {
            return scaled;
        }
        let natural = async {
            let start = match norm.start.1.take() {
                Some(known) => known,
                None => self.natural_squares(&norm.start.0).await?,
            };
            let ratio = norm.ratio(&self.natural_squares(&residuals).await?, &start);
            norm.start.1 = Some(start);
            Ok::<_, Agreed>(ratio)
        };
        natural.await.unwrap_or(scaled)
    }

    /// By field, the squared norm of the residual over the diagonal. A solve that is not incremental has no
    /// `residuals` at hand, and takes those of its last assembly.
    async fn scaled_squares(&mut self, diagonals: &[Diagonal], residuals: &Vectors) -> Vec<f64> {
        let mut squares = Vec::new();
        for (member, diagonal) in diagonals.iter().enumerate() {
            let system = self.members.system_mut(member);
            let (by_unknown, unmet) = match residuals.get(member) {
                Some(residuals) => (
                    izip!(&system.locals, residuals).map(|(local, residual)| local.by_unknown(residual)).collect(),
                    self.bus.sum(unmet_constraints(&system.locals, residuals)).await,
                ),
                None => (threads::map(&mut system.locals, LocalSystem::residual).collect(), 0.0),
            };
            squares.push(system.squared_norm(self.bus, by_unknown, diagonal).await + unmet);
        }
        squares
    }

    /// By field, the squared norm of the increment that the matrix makes of the residual, as in Deuflhard's natural
    /// monotonicity test. The diagonal alone understates the error of a good conductor that is poorly cooled, which then
    /// counts for nothing beside that of another field.
    async fn natural_squares(&mut self, residuals: &Vectors) -> Result<Vec<f64>, Agreed> {
        let mut increments = Vec::new();
        if self.monolithic.is_some() {
            increments = self.solve_merged(residuals.clone(), 1e-3).await?;
        }
        for (member, loads) in residuals.iter().enumerate().skip(increments.len()) {
            let system = self.members.system_mut(member);
            increments
                .push(system.solve_increment(self.bus, self.supervisor, self.time_level, loads.clone(), 1e-3).await?);
        }
        let mut squares = Vec::new();
        for (system, increments, residuals) in izip!(self.members.systems(), increments, residuals) {
            let own: f64 = increments.iter().map(|increment| dot(increment, increment)).sum();
            squares.push(self.bus.sum(own + unmet_constraints(&system.locals, residuals)).await);
        }
        Ok(squares)
    }
}

/// The sum of the squares by which the values miss their Dirichlet conditions.
fn unmet_constraints(locals: &[LocalSystem], residuals: &[Vec<f64>]) -> f64 {
    izip!(locals, residuals).flat_map(|(local, residual)| local.constrained().map(|dof| residual[dof].powi(2))).sum()
}
