//! The least Ritz value: the least eigenvalue of the preconditioned system, as far as conjugate gradients have found
//! it. The error may be as large as the preconditioned residual divided by this value.

/// The tridiagonal matrix of Lanczos's method, from the steps' coefficients.
#[derive(Default)]
pub struct Ritz {
    /// For each step, the diagonal entry and the square of the subdiagonal entry before it.
    rows: Vec<[f64; 2]>,
    last_length: f64,
}

impl Ritz {
    /// Adds a step of conjugate gradients, whose direction kept this `share` (β) of the last one, and was taken
    /// `length` (α) times.
    pub fn note(&mut self, share: f64, length: f64) {
        let carried = if self.rows.is_empty() { 0.0 } else { share / self.last_length };
        let beside = if self.rows.is_empty() { 0.0 } else { carried / self.last_length };
        self.rows.push([length.recip() + carried, beside]);
        self.last_length = length;
    }

    /// The least Ritz value, to within a tenth, and at most one.
    pub fn least(&self) -> f64 {
        let mut bounds = std::iter::successors(Some(1.0), |bound| Some(bound / 1.1).filter(|&next| next > 1e-16));
        bounds.find(|&bound| self.exceeds(0.95 * bound)).unwrap_or(1e-16)
    }

    /// Whether every eigenvalue exceeds `bound`, which the pivots of the shifted matrix tell.
    fn exceeds(&self, bound: f64) -> bool {
        let next =
            |pivot: f64, &[diagonal, beside]: &[f64; 2]| Some(diagonal - bound - beside / pivot).filter(|&p| p > 0.0);
        self.rows.iter().try_fold(1.0, next).is_some()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, array};

    use super::*;

    #[test]
    fn as_many_steps_as_eigenvalues_find_the_least() {
        let (eigenvalues, mut ritz) = (array![0.003, 0.2, 0.9, 4.0], Ritz::default());
        let (mut residual, mut direction, mut last) = (Array1::<f64>::ones(4), Array1::zeros(4), f64::INFINITY);
        for _ in 0..4 {
            let energy = residual.dot(&residual);
            direction = direction * (energy / last) + &residual;
            let length = energy / direction.dot(&(&eigenvalues * &direction));
            residual.scaled_add(-length, &(&eigenvalues * &direction));
            ritz.note(energy / last, length);
            last = energy;
        }
        assert!((ritz.least() / 0.003 - 1.0).abs() < 0.06, "{}", ritz.least());
    }
}
