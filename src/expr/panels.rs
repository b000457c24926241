//! Integrals of an expression along one variable, by Gauss's rule on panels over which it is smooth.

use super::interval::{Interval, Ranges, Roughness};
use super::node::Node;
use super::variable::{Values, Variable};

/// Gauss's rule of four points on 0..1, each with its weight.
const GAUSS: [(f64, f64); 4] = [
    (0.069_431_844_202_973_71, 0.173_927_422_568_726_93),
    (0.330_009_478_207_571_87, 0.326_072_577_431_273_07),
    (0.669_990_521_792_428_1, 0.326_072_577_431_273_07),
    (0.930_568_155_797_026_3, 0.173_927_422_568_726_93),
];
const MAX_PANELS: usize = 1 << 18;
/// No panel is shorter than this fraction of the whole range.
const NARROWEST: f64 = 1e-9;

impl Node {
    /// Visits the points and the weights of a rule for the mean between two values of a variable. Of `values`, only the
    /// position and the time count.
    pub fn each_point_of_mean(
        &self,
        along: Variable,
        ends: Interval,
        values: &Values,
        mut visit: impl FnMut(f64, f64),
    ) {
        if !ends.width().is_normal() {
            return visit(ends.low, 1.0);
        }
        self.each_panel(along, ends, values, MAX_PANELS, |panel| {
            let share = panel.width() / ends.width();
            GAUSS.iter().for_each(|&(at, weight)| visit(panel.low + at * panel.width(), weight * share));
        });
    }

    /// Visits, in rising order, at most so many panels on which the expression is smooth.
    pub fn each_panel(
        &self,
        along: Variable,
        ends: Interval,
        values: &Values,
        most: usize,
        mut visit: impl FnMut(Interval),
    ) {
        let (ranges, mut switches, mut count) = (Ranges::at(values), None, 1);
        let (mut next, mut pending) = (Some(ends), Vec::new());
        while let Some(panel) = next {
            // A switch at the panel's very end does no harm.
            let margin = 1e-9 * panel.width() + 4.0 * f64::EPSILON * panel.magnitude();
            let (inner, mut rough) = (Interval::between(panel.low + margin, panel.high - margin), Roughness::default());
            self.enclose(&ranges.with(along, inner), &mut rough);
            if rough.is_smooth() || count >= most || panel.width() < (NARROWEST * ends.width()).max(8.0 * margin) {
                visit(panel);
                next = pending.pop();
                continue;
            }
            // The secant finds a linear switch at once, and others in a few rounds.
            let crossing = |switch: &super::Switch| {
                let [low, high] = [inner.low, inner.high].map(|end| switch.value(&values.with(along, end)));
                let level = switch.level_to_cut(Interval::between(low, high), values)?;
                Some(inner.low + inner.width() * (level - low) / (high - low))
            };
            let is_cut = rough.switches && !rough.is_steep;
            let found =
                is_cut.then(|| switches.get_or_insert_with(|| self.switches_along(&[along])).iter().find_map(crossing));
            let middle = found.flatten().unwrap_or(panel.low.midpoint(panel.high));
            pending.push(Interval { low: middle, ..panel });
            (next, count) = (Some(Interval { high: middle, ..panel }), count + 1);
        }
    }
}
