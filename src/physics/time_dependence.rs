//! The functions of time alone through which a piece's matrix and load vary.

use super::supply::Supplies;
use crate::expr::{Expr, Values, Variable};
use crate::protocol::TimeLevel;

pub struct TimeDependence<'m> {
    /// The functions of time in the laws that enter the matrix.
    pub of_matrix: Vec<Expr>,
    /// The laws of time that enter the load alone, each with whether it is a supply.
    pub loads: Vec<(&'m Expr, bool)>,
}

impl TimeDependence<'_> {
    pub fn in_matrix(&self, time_level: TimeLevel) -> Vec<f64> {
        let now = Values::default().when(time_level.time, time_level.inside);
        self.of_matrix.iter().map(|function| function.eval(&now)).collect()
    }

    /// The time factors of the loads' terms. `None` if a load is no sum of such terms, as a moving source is not.
    pub fn in_load(&self, supplies: &Supplies, time_level: TimeLevel) -> Option<Vec<f64>> {
        let (now, mut factors) = (Values::default().when(time_level.time, time_level.inside), Vec::new());
        for &(law, is_supply) in &self.loads {
            let rest = law.with_time_factors(|factor| {
                let mean = supplies.mean(&factor, time_level).filter(|_| is_supply);
                factors.push(mean.unwrap_or_else(|| factor.at(&now)));
                1.0
            });
            (!rest.uses_any(&[Variable::T, Variable::InsideT]) && !rest.has_inputs()).then_some(())?;
        }
        factors.iter().all(|factor| factor.is_finite()).then_some(factors)
    }
}
