//! The integral over `u` of a law of `u` alone, as a piecewise polynomial. It is far quicker to read than a quadrature.

use std::f64::consts::PI;

use super::Expr;
use super::interval::Interval;
use super::variable::{Values, Variable};

/// The points at which a polynomial meets the law.
const POINTS: usize = 8;
const MAX_PANELS: usize = 1 << 14;
/// A panel is halved, up to so many times, until its polynomial misses the law by less than this fraction.
const MAX_HALVINGS: usize = 14;
const TOLERANCE: f64 = 1e-11;

struct Panel {
    middle: f64,
    /// The integral as a polynomial in the distance from the middle, the highest power first.
    coefficients: [f64; POINTS + 1],
}

impl Panel {
    #[inline(always)]
    fn at(&self, u: f64) -> f64 {
        self.coefficients.iter().fold(0.0, |sum, coefficient| sum * (u - self.middle) + coefficient)
    }
}

pub struct Antiderivative {
    pub range: Interval,
    /// The values of `u` between the panels.
    edges: Vec<f64>,
    panels: Vec<Panel>,
}

/// The polynomial on -1..1 that meets a function at Chebyshev's points, the lowest power first.
fn interpolant(function: impl Fn(f64) -> f64) -> [f64; POINTS] {
    let nodes: [f64; POINTS] = std::array::from_fn(|index| (PI * (index as f64 + 0.5) / POINTS as f64).cos());
    let mut terms = nodes.map(function);
    // Divided differences, and then Newton's form multiplied out.
    for order in 1..POINTS {
        (order..POINTS).rev().for_each(|i| terms[i] = (terms[i] - terms[i - 1]) / (nodes[i] - nodes[i - order]));
    }
    for order in (0..POINTS - 1).rev() {
        (order..POINTS - 1).for_each(|i| terms[i] -= nodes[order] * terms[i + 1]);
    }
    terms
}

impl Antiderivative {
    /// `None` if the law is not finite throughout the range, or too rough.
    pub fn new(law: &Expr, range: Interval) -> Option<Self> {
        let (mut pending, mut whole) = (Vec::new(), Self { range, edges: Vec::new(), panels: Vec::new() });
        law.root.each_panel(Variable::U, range, &Values::default(), MAX_PANELS, |panel| pending.push((panel, 0)));
        pending.reverse();
        while let Some((Interval { low, high }, halvings)) = pending.pop() {
            let (middle, half) = (low.midpoint(high), 0.5 * (high - low));
            let at = |share: f64| law.eval(&Values::default().with(Variable::U, middle + share * half));
            let terms = interpolant(at);
            let size: f64 = terms.iter().map(|term| term.abs()).sum();
            (size.is_finite() && whole.panels.len() + pending.len() + 1 < MAX_PANELS).then_some(())?;
            let misses = |share: f64| (terms.iter().rfold(0.0, |sum, term| sum * share + term) - at(share)).abs();
            if halvings < MAX_HALVINGS && misses(-0.92).max(misses(0.71)) > TOLERANCE * size {
                pending
                    .extend([(middle, high), (low, middle)].map(|(low, high)| (Interval { low, high }, halvings + 1)));
                continue;
            }
            let mut panel = Panel { middle, coefficients: [0.0; POINTS + 1] };
            for (power, term) in terms.into_iter().enumerate().filter(|it| it.1.abs() > 1e-14 * size) {
                panel.coefficients[POINTS - 1 - power] = term / (power + 1) as f64 / half.powi(power as i32);
            }
            panel.coefficients[POINTS] = whole.panels.last().map_or(0.0, |last| last.at(low)) - panel.at(low);
            panel.coefficients[POINTS].is_finite().then_some(())?;
            whole.edges.extend(whole.panels.last().map(|_| low));
            whole.panels.push(panel);
        }
        Some(whole)
    }

    /// The integral from the start of the range. It is NaN outside the range.
    #[inline(always)]
    pub fn at(&self, u: f64) -> f64 {
        let is_within = self.range.low <= u && u <= self.range.high;
        if is_within { self.panels[self.edges.partition_point(|&edge| edge <= u)].at(u) } else { f64::NAN }
    }

    /// `at` for several values, which takes vector instructions if they lie in one panel.
    #[inline(always)]
    pub fn at_many<const N: usize>(&self, values: &[f64; N]) -> [f64; N] {
        let index = self.edges.partition_point(|&edge| edge <= values[0]);
        let low = index.checked_sub(1).map_or(self.range.low, |before| self.edges[before]);
        let (high, panel) = (self.edges.get(index).copied().unwrap_or(self.range.high), &self.panels[index]);
        let (mut sums, mut is_within) = ([0.0; N], true);
        for &u in values {
            is_within &= (low <= u) & (u < high);
        }
        if !is_within {
            return values.map(|u| self.at(u));
        }
        for &coefficient in panel.coefficients.iter().skip_while(|&&it| it == 0.0) {
            for (sum, u) in sums.iter_mut().zip(values) {
                *sum = *sum * (u - panel.middle) + coefficient;
            }
        }
        sums
    }

    /// The value on the way `from` one value `to` another at which the integral has changed by this much, or else `to`.
    /// The law must be positive.
    pub fn reach(&self, from: f64, mut to: f64, change: f64) -> f64 {
        let (start, mut short) = (self.at(from), from);
        let is_beyond = |u: f64| (self.at(u) - start).abs() > change.abs();
        for _ in 0..if is_beyond(to) { 50 } else { 0 } {
            let middle = short.midpoint(to);
            *if is_beyond(middle) { &mut to } else { &mut short } = middle;
        }
        to
    }
}
