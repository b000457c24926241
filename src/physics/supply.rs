//! Sources and influxes as a time step sees them, so that each delivers exactly its integral over the step.

use std::borrow::Cow;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::expr::{Expr, TimeFactor, Variable};
use crate::protocol::TimeLevel;

/// The supplies of one field on one piece, at the last time level that was asked for.
pub struct Supplies {
    /// A field without a capacity stores nothing, and follows the present value of its supplies.
    is_stored: bool,
    /// The expressions are known by their addresses in the model.
    known: Mutex<(TimeLevel, FxHashMap<usize, Expr>)>,
}

impl Supplies {
    pub fn new(is_stored: bool) -> Self {
        Self { is_stored, known: Mutex::default() }
    }

    #[inline(always)]
    pub fn over_step<'e>(&self, supply: &'e Expr, time_level: TimeLevel) -> Cow<'e, Expr> {
        match self.are_averaged(time_level) && supply.uses(Variable::T) {
            true => Cow::Owned(self.averaged(supply, time_level)),
            false => Cow::Borrowed(supply),
        }
    }

    #[inline(always)]
    fn are_averaged(&self, time_level: TimeLevel) -> bool {
        self.is_stored && time_level.weights[0] != 0.0
    }

    /// What the time step takes for a factor of a supply, unless that is its present value.
    pub fn mean(&self, factor: &TimeFactor, time_level: TimeLevel) -> Option<f64> {
        let windows = self.are_averaged(time_level).then(|| time_level.windows())?;
        Some(windows.map(|(window, weight)| weight * factor.mean(window)).sum())
    }

    fn averaged(&self, supply: &Expr, time_level: TimeLevel) -> Expr {
        let mut known = self.known.lock().expect("a panic ends the job");
        if known.0 != time_level {
            *known = (time_level, FxHashMap::default());
        }
        let average = || supply.with_time_factors(|it| self.mean(&it, time_level).expect("the step averages"));
        known.1.entry(std::ptr::from_ref(supply).addr()).or_insert_with(average).clone()
    }
}
