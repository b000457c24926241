//! Storage, reaction and source at one point of each cell of a batch, linearised about the values there.

use std::borrow::Cow;

use super::batch::PointBatch;
use super::coefficients::Coefficients;
use super::{Sign, State};
use crate::expr::{Antiderivative, Expr, Variable};
use crate::linalg::Lanes;
use crate::model::Source;

/// An integral in each lane, if the table covers them all.
#[inline(always)]
pub fn look_up(table: &Antiderivative, u: Lanes) -> Option<Lanes> {
    Some(Lanes(table.at_many(&u.0))).filter(|values| values.all(f64::is_finite))
}

/// What the balances of all points of a batch have in common.
pub struct Balances<'a> {
    coefficients: &'a Coefficients<'a>,
    /// The source as the time step sees it, and the share of it that a unit of volume has.
    pub source: Cow<'a, Expr>,
    share: f64,
    weights: [f64; 2],
    enthalpy: Option<&'a Antiderivative>,
}

impl<'a> Balances<'a> {
    #[inline(always)]
    pub fn new(coefficients: &'a Coefficients, state: &State, enthalpy: Option<&'a Antiderivative>) -> Self {
        let (source, share) = match &coefficients.equation.source.value {
            Source::Density(density) => (density, 1.0),
            Source::Total(total) => (total, 1.0 / coefficients.measure),
        };
        let source = coefficients.supplies.over_step(source, state.time_level);
        Self { coefficients, source, share, weights: state.time_level.weights, enthalpy }
    }

    /// The absorption and the supply in `absorption u - supply`. `past` has `u` at the last two time levels.
    #[inline(always)]
    pub fn at(&self, points: &PointBatch, past: Option<[Lanes; 2]>) -> Option<[Lanes; 2]> {
        let (equation, [new, old], u) = (self.coefficients.equation, self.weights, points.u);
        let (supply, rise) = points.read_with_slopes(&self.source, Sign::Any)?;
        let (mut supply, (mut absorption, steepening)) =
            (supply * self.share, points.read_with_slopes(&equation.reaction.value, Sign::Any)?);
        if rise.is_some() || steepening.is_some() {
            let gain = rise.unwrap_or(Lanes::ZERO) * self.share - steepening.unwrap_or(Lanes::ZERO) * u;
            (supply, absorption) = (supply - gain * u, absorption - gain);
            // Only a single term notes where a steady supply rises with `u`.
            (new != 0.0 || (gain.all(|it| it <= 0.0) && absorption.all(|it| it >= 0.0))).then_some(())?;
        }
        let Some(capacity) = &equation.capacity else { return Some([absorption, supply]) };
        let (value, has_enthalpy) = match self.coefficients.sensible_capacity {
            Some(sensible) => (sensible.into(), false),
            None => (points.read(&capacity.value, Sign::NotNegative)?, capacity.value.uses(Variable::U)),
        };
        let stored = match past {
            None => Lanes::ZERO,
            Some([last, before]) if has_enthalpy => {
                let table = self.enthalpy?;
                let [now, last] = [look_up(table, u)?, look_up(table, last)?];
                let before = if old == 0.0 { last } else { look_up(table, before)? };
                (value * u - (now - last)) * new + (last - before) * old
            }
            Some([last, before]) => value * (last * new + (last - before) * old),
        };
        Some([absorption + value * new, supply + stored])
    }
}
