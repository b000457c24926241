//! `schur`: Dirichlet-Neumann swept along the network, in the order of the subdomains' names. A piece takes a value from
//! the neighbour before it and a flux from the one after it, in one solve. When the next flux is there, the earlier side
//! answers with `u`, and `g ← omega u + (1 - omega) g`. All links do this at once, so a sweep advances one a round.
//!
//! The error shrinks by `|1 - omega (1 + s_later / s_earlier)|`.

use ndarray::Array2;

use super::{Condition, Face, Formula, Round, Vector, best_step, extremes};

/// A side with less than this part of the stiffness would answer a flux wildly, so there the sweep runs backwards.
const TOO_SOFT: f64 = 0.2;

pub struct Schur {
    omega: f64,
    /// The side that takes the flux.
    earlier: usize,
    padding: Vector,
}

impl Schur {
    pub fn new(face: &Face, omega: Option<f64>) -> Self {
        let earlier = usize::from(face.weight(0) < TOO_SOFT);
        let omega = omega.unwrap_or_else(|| best_step(extremes(&face.padded(earlier).recip())));
        Self { omega, earlier, padding: face.padding(earlier) }
    }
}

impl Formula for Schur {
    fn conditions(&self) -> [Condition; 2] {
        let flux = || Condition::Robin(Array2::from_diag(&self.padding));
        [0, 1].map(|side| if side == self.earlier { flux() } else { Condition::Value })
    }

    fn pulled_sides(&self) -> &[usize] {
        std::slice::from_ref(&self.earlier)
    }

    fn pull(&self, side: usize, round: &Round) -> Vector {
        (&round.values[1 - side] - &round.values[side]) * &self.padding - round.residual()
    }

    fn relax(&mut self, round: &Round) -> [Vector; 2] {
        let (earlier, later) = (self.earlier, 1 - self.earlier);
        let answer = &round.values[earlier] + &round.echoes[earlier];
        let value = answer * self.omega + &round.data[later] * (1.0 - self.omega);
        let flux = &self.padding * &round.data[later] - &round.fluxes[later];
        if earlier == 0 { [flux, value] } else { [value, flux] }
    }
}
