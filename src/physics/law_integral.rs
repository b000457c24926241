//! The integral of a law of `u`: the enthalpy of a capacity, or Kirchhoff's potential of a diffusion.

use std::sync::{Arc, Mutex};

use crate::expr::{Antiderivative, Expr, Interval, Ranges, Values, Variable};
use crate::linalg::extremes;
use crate::model::{Field, Model};

/// A law is abrupt if it jumps, or if it has kinks or narrow peaks and changes by this factor.
const ABRUPT_RATIO: f64 = 2.0;
const HIGH_PEAK: f64 = 8.0;
const VAST: f64 = 1e30;
/// A table reaches this fraction of the values' range beyond them, since elements overshoot their nodes.
const MARGIN: f64 = 0.25;
/// A table that is this many times as wide as it need be has lost digits.
const WIDEST: f64 = 100.0;
/// A Newton step is cut where it changes the integral by this many times what its linearisation has promised.
const OVERSHOOT: f64 = 1.5;

/// Whether an old Jacobian of the field can be trusted. Across a kink it may be so stiff that small changes hide a large
/// error.
pub fn has_gentle_laws(model: &Model, field: Field) -> bool {
    let is_abrupt = |law: &Expr| {
        LawIntegral::new(law).is_some_and(|it| it.is_abrupt)
            || (law.switches_with_solution() && law.enclose(&Ranges::UNKNOWN).0.low <= 0.0)
            || law.switches_with_inputs()
    };
    !model.expressions_of(field).any(|(law, _)| is_abrupt(law))
}

pub struct LawIntegral<'m> {
    pub law: &'m Expr,
    /// Whether the law's slope says little about its values nearby.
    pub is_abrupt: bool,
    table: Mutex<Option<Arc<Antiderivative>>>,
}

impl<'m> LawIntegral<'m> {
    /// `None` unless the law depends on `u` alone.
    pub fn new(law: &'m Expr) -> Option<Self> {
        law.is_law_of_unknown().then_some(())?;
        let (range, roughness) = law.enclose(&Ranges::UNKNOWN.with(Variable::U, Interval::between(-VAST, VAST)));
        let is_peaked = !roughness.is_smooth()
            && range.low > 0.0
            && (ABRUPT_RATIO..VAST.sqrt()).contains(&(range.high / range.low));
        Some(Self { law, is_abrupt: is_peaked || law.jumps_with_unknown(), table: Mutex::default() })
    }

    /// The least value of the law, if it has a peak as high as that of a latent heat. A law that drifts without bound is
    /// judged at its kinks and the `given` values.
    pub fn foot(&self, given: Interval) -> Option<f64> {
        let near = self.law.span_of_switches().map_or(given, |span| span.hull(given));
        let within = |range: Interval| self.law.enclose(&Ranges::UNKNOWN.with(Variable::U, range)).0;
        let ranges = [Interval::between(-VAST, VAST), near].into_iter().map(within);
        let range =
            ranges.filter(|_| self.is_abrupt).find(|range| range.low > 0.0 && range.high < VAST.sqrt() * range.low)?;
        (range.high > HIGH_PEAK * range.low).then_some(range.low)
    }

    /// A table that covers all these values.
    pub fn over(&self, values: &[&[f64]]) -> Option<Arc<Antiderivative>> {
        let ranges = values.iter().map(|values| extremes(values));
        let [low, high] = ranges.fold([f64::MAX, f64::MIN], |[low, high], more| [low.min(more[0]), high.max(more[1])]);
        let width = (high - low).max(1e-2 * low.abs().max(high.abs())).max(1e-30);
        let widened = |margin: f64| Interval::between(low - margin * width, high + margin * width);
        let mut table = self.table.lock().expect("a panic ends the job");
        let serves = |range: Interval| range.hull(widened(0.2 * MARGIN)) == range && range.width() < WIDEST * width;
        if !table.as_ref().is_some_and(|table| serves(table.range)) && width.is_finite() {
            *table = [MARGIN, 0.0].into_iter().find_map(|it| Antiderivative::new(self.law, widened(it))).map(Arc::new);
        }
        table.clone()
    }

    /// Shortens the Newton step of each node that runs into far larger values of the law, so that it is in effect a step of
    /// the integral.
    pub fn limit_step(&self, start: &[f64], end: &mut [f64], is_free: impl Fn(usize) -> bool) {
        let Some(table) = self.is_abrupt.then(|| self.over(&[start, end])).flatten() else { return };
        for (node, (&from, to)) in start.iter().zip(end).enumerate() {
            let promised = self.law.eval(&Values::default().with(Variable::U, from)) * (*to - from);
            let is_notable = (*to - from).abs() > 1e-9 * table.range.width();
            if is_notable && (table.at(*to) - table.at(from)).abs() > OVERSHOOT * promised.abs() && is_free(node) {
                *to = table.reach(from, *to, promised);
            }
        }
    }
}
