//! Interval arithmetic: bounds on an expression over ranges of its variables, and whether it is smooth there.
//!
//! Sampling can miss a narrow peak or a thin layer. These bounds cannot, though they may be wider than the truth.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::function::{Binary, Graph, Growth, Relation, Trend, Unary, modulo};
use super::input::Input;
use super::node::Node;
use super::variable::{Values, Variable};

/// A Gauss rule of fourth degree integrates a wave or an exponential to 1e-4 while its argument changes by this much.
const WIDEST_ARGUMENT: f64 = 2.0;
/// An exponential counts as zero below this argument.
const FAINT: f64 = -13.0;
/// A divisor may change by this factor.
const WIDEST_RATIO: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const WHOLE: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };
    pub const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
    const EITHER: Self = Self { low: 0.0, high: 1.0 };

    pub fn between(a: f64, b: f64) -> Self {
        if a.is_nan() || b.is_nan() { Self::WHOLE } else { Self { low: a.min(b), high: a.max(b) } }
    }

    pub fn point(value: f64) -> Self {
        Self::between(value, value)
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    /// The nearest value within. NaN stays.
    #[inline]
    pub fn nearest(self, value: f64) -> f64 {
        if value < self.low {
            self.low
        } else if value > self.high {
            self.high
        } else {
            value
        }
    }

    /// The largest absolute value.
    pub fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    fn straddles(self, value: f64) -> bool {
        self.low < value && value < self.high
    }

    fn ends(self, function: impl Fn(f64) -> f64) -> Self {
        Self::between(function(self.low), function(self.high))
    }

    fn abs(self) -> Self {
        if self.straddles(0.0) { Self { low: 0.0, high: self.magnitude() } } else { self.ends(f64::abs) }
    }

    /// The hull of a function's values at the four pairs of ends.
    fn corners(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        other.ends(|b| function(self.low, b)).hull(other.ends(|b| function(self.high, b)))
    }

    pub fn times(self, other: Self) -> Self {
        self.corners(other, |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b })
    }

    pub fn minus(self, other: Self) -> Self {
        Self::between(self.low - other.high, self.high - other.low)
    }

    /// Whether some `first + n period` lies within.
    fn meets_series(self, first: f64, period: f64) -> bool {
        first + ((self.low - first) / period).ceil() * period <= self.high || !self.width().is_finite()
    }

    /// Whether all values are true, or all false.
    fn truth(self) -> Option<bool> {
        if self.contains(0.0) { (self.width() == 0.0).then_some(false) } else { Some(true) }
    }

    fn of_truth(truth: Option<bool>) -> Self {
        truth.map_or(Self::EITHER, |holds| Self::point(holds.into()))
    }
}

/// A range for each variable. A variable without one, like an input, is unknown: it may have any value, and what
/// depends on it is not judged for smoothness.
#[derive(Clone, Copy)]
pub struct Ranges([Interval; Variable::InsideT as usize + 1]);

impl Ranges {
    pub const UNKNOWN: Self = Self([Interval::WHOLE; Variable::InsideT as usize + 1]);

    /// The ranges in a box of space.
    pub fn within(low: [f64; 3], high: [f64; 3]) -> Self {
        (0..3).fold(Self::UNKNOWN, |all, axis| {
            all.with(Variable::POSITION[axis], Interval::between(low[axis], high[axis]))
        })
    }

    /// The position and the time of these values.
    pub fn at(values: &Values) -> Self {
        let known = Variable::POSITION.into_iter().chain([Variable::T, Variable::InsideT]);
        known.fold(Self::UNKNOWN, |all, variable| all.with(variable, Interval::point(values.get(variable))))
    }

    /// These ranges with another for one variable. That of `T` is also that of `InsideT`.
    pub fn with(mut self, variable: Variable, range: Interval) -> Self {
        self.0[variable as usize] = range;
        if variable == Variable::T {
            self.0[Variable::InsideT as usize] = range;
        }
        self
    }

    /// These ranges at one time, as in `Values::when`.
    pub fn when(self, t: f64, inside: f64) -> Self {
        self.with(Variable::T, Interval::point(t)).with(Variable::InsideT, Interval::point(inside))
    }
}

/// What may spoil a quadrature rule or a solve within some ranges.
#[derive(Clone, Copy, Debug, Default)]
pub struct Roughness {
    /// Whether a smooth function changes too fast for a polynomial of low degree.
    pub is_steep: bool,
    /// Whether there may be a jump or a kink.
    pub switches: bool,
    /// Whether some argument may leave its function's domain.
    pub may_be_undefined: bool,
}

impl Roughness {
    pub fn is_smooth(self) -> bool {
        !(self.is_steep || self.switches)
    }
}

/// A range, and whether it depends on known variables alone.
type Enclosure = (Interval, bool);

impl Node {
    pub fn enclose(&self, ranges: &Ranges, rough: &mut Roughness) -> Enclosure {
        match self {
            Self::Number(value) => (Interval::point(*value), true),
            Self::Truth(holds) => (Interval::of_truth(Some(*holds)), true),
            Self::Variable(variable) => (ranges.0[*variable as usize], ranges.0[*variable as usize] != Interval::WHOLE),
            Self::Input(Input::Dissipation(_) | Input::ContactPressure) => {
                (Interval { low: 0.0, high: f64::INFINITY }, false)
            }
            Self::Input(_) => (Interval::WHOLE, false),
            Self::Negate(a) => through(a.enclose(ranges, rough), |a| a.ends(|a| -a)),
            Self::Square(a) => through(a.enclose(ranges, rough), |a| a.abs().ends(|a| a * a)),
            Self::WholePower(a, n) => {
                let (base, is_known) = a.enclose(ranges, rough);
                let base = if *n < 0 { reciprocal((base, is_known), rough) } else { base };
                (if n % 2 == 0 { base.abs() } else { base }.ends(|a| a.powi(n.abs())), is_known)
            }
            Self::Call(function, a) => call(function, a.enclose(ranges, rough), rough),
            Self::Chain(first, rest) => rest.iter().fold(first.enclose(ranges, rough), |a, (operator, b)| {
                combine(*operator, a, b.enclose(ranges, rough), rough)
            }),
            Self::Compare(first, rest) => {
                let (mut left, mut all) = (first.enclose(ranges, rough), (Interval::point(1.0), true));
                for (relation, operand) in rest {
                    let right = operand.enclose(ranges, rough);
                    let (holds, is_known) = (compare(*relation, left.0.minus(right.0)), left.1 && right.1);
                    rough.switches |= is_known && holds.is_none();
                    (left, all) = (right, (all.0.times(Interval::of_truth(holds)), all.1 && is_known));
                }
                all
            }
            Self::Not(a) => through(a.enclose(ranges, rough), |a| Interval::of_truth(a.truth().map(|holds| !holds))),
            Self::All(terms) => decide(terms, false, ranges, rough),
            Self::Any(terms) => decide(terms, true, ranges, rough),
            Self::If(arguments) => {
                let (condition, is_known) = arguments[0].enclose(ranges, rough);
                if let Some(holds) = condition.truth() {
                    return arguments[if holds { 1 } else { 2 }].enclose(ranges, rough);
                }
                let [then, otherwise] = [1, 2].map(|branch| arguments[branch].enclose(ranges, rough));
                (then.0.hull(otherwise.0), is_known && then.1 && otherwise.1)
            }
            Self::Pulse(arguments) => {
                let [time, period, width] = arguments.each_ref().map(|it| it.enclose(ranges, rough));
                let (phase, is_known) = combine(Binary::Modulo, time, period, rough);
                let holds = compare(Relation::Less, phase.minus(width.0));
                rough.switches |= is_known && width.1 && holds.is_none();
                (Interval::of_truth(holds), is_known && width.1)
            }
            Self::Lookup(table, a) => {
                let (argument, is_known) = a.enclose(ranges, rough);
                let value = |argument: f64| table.eval_with_slope(argument).0;
                let at_knots = table.knots.range_inside(argument);
                rough.switches |= is_known && at_knots != Interval::EMPTY;
                (argument.ends(value).hull(at_knots), is_known)
            }
            Self::Sampled(function, _) => (function.range(), false),
            Self::Inside(a) => a.enclose(&ranges.with(Variable::T, ranges.0[Variable::InsideT as usize]), rough),
            Self::Sawtooth(arguments) => {
                let [time, period] = arguments.each_ref().map(|it| it.enclose(ranges, rough));
                combine(Binary::Modulo, time, period, rough)
            }
        }
    }
}

fn through((range, is_known): Enclosure, function: impl Fn(Interval) -> Interval) -> Enclosure {
    (function(range), is_known)
}

/// Whether a relation holds for all of a difference's values, or for none. A lone value on the level does not count.
fn compare(relation: Relation, difference: Interval) -> Option<bool> {
    let sum = difference.low + difference.high;
    (!difference.straddles(0.0)).then(|| relation.accepts(sum.partial_cmp(&0.0).unwrap_or(std::cmp::Ordering::Equal)))
}

/// The range of `&&` or `||`, which stops at the first term that is `decisive`.
fn decide(terms: &[Node], decisive: bool, ranges: &Ranges, rough: &mut Roughness) -> Enclosure {
    let (mut truth, mut all_known, switched) = (Some(!decisive), true, rough.switches);
    for term in terms {
        let (range, is_known) = term.enclose(ranges, rough);
        if range.truth() == Some(decisive) {
            rough.switches = switched;
            return (Interval::of_truth(Some(decisive)), true);
        }
        (truth, all_known) = (truth.and(range.truth()), all_known && is_known);
    }
    (Interval::of_truth(truth), all_known)
}

fn reciprocal((divisor, is_known): Enclosure, rough: &mut Roughness) -> Interval {
    rough.is_steep |= is_known && divisor.magnitude() > WIDEST_RATIO * divisor.abs().low;
    rough.may_be_undefined |= divisor.contains(0.0);
    match (divisor.low, divisor.high) {
        _ if divisor.straddles(0.0) => Interval::WHOLE,
        (0.0, high) => Interval::between(high.recip(), f64::INFINITY),
        (low, 0.0) => Interval::between(f64::NEG_INFINITY, low.recip()),
        _ => divisor.ends(f64::recip),
    }
}

fn is_steep_exponent(exponent: Interval) -> bool {
    // A tail weighs little, and so may be integrated less exactly.
    exponent.high > FAINT && exponent.width() > WIDEST_ARGUMENT - 0.7 * exponent.high.min(0.0)
}

fn call(function: &Unary, (argument, is_known): Enclosure, rough: &mut Roughness) -> Enclosure {
    let distance = argument.abs().low;
    rough.is_steep |= is_known
        && match function.growth {
            Growth::Mild => false,
            Growth::Exponential => is_steep_exponent(argument),
            Growth::Steady => argument.width() > WIDEST_ARGUMENT,
            Growth::Saturating => distance < -0.5 * FAINT && argument.width() > 0.5 * WIDEST_ARGUMENT + 0.7 * distance,
            Growth::Slowing => argument.width() > 0.5 * WIDEST_ARGUMENT + distance,
        };
    rough.switches |= is_known
        && match function.graph {
            Graph::Kink | Graph::Step => argument.straddles(0.0),
            Graph::Stairs => argument.high > argument.low.floor() + 1.0,
            Graph::Smooth | Graph::Periodic => false,
        };
    let range = match function.trend {
        Trend::Monotone([low, high]) => {
            rough.may_be_undefined |= argument.low < low || argument.high > high;
            argument.ends(|a| (function.apply)(a.clamp(low, high)))
        }
        Trend::Even => argument.abs().ends(function.apply),
        Trend::Wave { crest } => {
            let ends = argument.ends(function.apply);
            let low = if argument.meets_series(crest + PI, TAU) { -1.0 } else { ends.low };
            Interval { low, high: if argument.meets_series(crest, TAU) { 1.0 } else { ends.high } }
        }
        Trend::Tangent if argument.meets_series(FRAC_PI_2, PI) => Interval::WHOLE,
        Trend::Tangent => argument.ends(function.apply),
    };
    (range, is_known)
}

fn combine(
    operator: Binary,
    (a, a_is_known): Enclosure,
    (b, b_is_known): Enclosure,
    rough: &mut Roughness,
) -> Enclosure {
    let is_known = a_is_known && b_is_known;
    let range = match operator {
        Binary::Add => Interval::between(a.low + b.low, a.high + b.high),
        Binary::Subtract => a.minus(b),
        Binary::Multiply => a.times(b),
        Binary::Divide => a.times(reciprocal((b, b_is_known), rough)),
        Binary::Min | Binary::Max => {
            rough.switches |= is_known && a.minus(b).straddles(0.0);
            Interval::between(operator.apply(a.low, b.low), operator.apply(a.high, b.high))
        }
        Binary::Power => {
            let is_whole = b.width() == 0.0 && b.low.fract() == 0.0;
            rough.may_be_undefined |= (a.low < 0.0 && !is_whole) || (b.low < 0.0 && a.contains(0.0));
            let range = a.abs().corners(b, f64::powf);
            let is_fast = b.width() > 0.0 || !(0.0..=4.0).contains(&b.low);
            rough.is_steep |= is_known && is_fast && is_steep_exponent(range.ends(|it| it.ln().max(2.0 * FAINT)));
            if a.low < 0.0 && is_whole { Interval::between(-range.high, range.high) } else { range }
        }
        Binary::Atan2 if b.low > 0.0 || !a.contains(0.0) => a.corners(b, f64::atan2),
        Binary::Atan2 => Interval::between(-PI, PI),
        Binary::Modulo => {
            let ends = a.ends(|a| modulo(a, b.low));
            let is_one_tooth = b.width() == 0.0 && (a.low / b.low).floor() == (a.high / b.low).floor();
            rough.switches |= is_known && !is_one_tooth;
            if is_one_tooth && ends.width().is_finite() { ends } else { b.hull(Interval::point(0.0)) }
        }
    };
    (range, is_known)
}
