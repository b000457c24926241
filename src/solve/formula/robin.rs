//! `robin`: each side takes `q + a u = -q' + a u'` from the other's last answer. `omega` is `a`, for each unit of area.
//!
//! Between equal sides the error shrinks by `|a - s| / (a + s)`.

use ndarray::Array2;

use super::{Condition, Face, Formula, Round, Vector};

/// With the default impedance the formula goes this part of the way. Errors that only pass from side to side, as those
/// from stale data do, would not die out otherwise.
const DAMPING: f64 = 0.8;

pub struct Robin {
    impedances: [Array2<f64>; 2],
    damping: f64,
}

impl Robin {
    /// Without `omega`, a side's impedance is, mode by mode, the stiffness of the other side.
    pub fn new(face: &Face, omega: Option<f64>) -> Self {
        let impedance =
            |side: usize| omega.map_or_else(|| Array2::from_diag(&face.padded(1 - side)), |a| &face.mass * a);
        Self { impedances: [0, 1].map(impedance), damping: if omega.is_some() { 1.0 } else { DAMPING } }
    }
}

impl Formula for Robin {
    fn conditions(&self) -> [Condition; 2] {
        self.impedances.clone().map(Condition::Robin)
    }

    fn relax(&mut self, round: &Round) -> [Vector; 2] {
        [0, 1].map(|side| {
            let wanted = self.impedances[side].dot(&round.values[1 - side]) - &round.fluxes[1 - side];
            wanted * self.damping + &round.data[side] * (1.0 - self.damping)
        })
    }
}
