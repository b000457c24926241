//! The operators and built-in functions. Each gives NaN if an argument is NaN.

use std::cmp::Ordering;
use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, LOG10_E};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Atan2,
    Modulo,
    Min,
    Max,
}

impl Binary {
    pub fn is_polynomial(self) -> bool {
        matches!(self, Self::Add | Self::Subtract | Self::Multiply)
    }

    #[inline]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Atan2 => a.atan2(b),
            Self::Modulo => modulo(a, b),
            // In the remaining operators, the standard library would drop a NaN.
            _ if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Power => a.powf(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relation {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

impl Relation {
    pub const SYMBOLS: [(&str, Self); 6] = [
        ("<", Self::Less),
        ("<=", Self::AtMost),
        ("==", Self::Equal),
        ("!=", Self::Unequal),
        (">=", Self::AtLeast),
        (">", Self::Greater),
    ];

    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::AtLeast => order.is_ge(),
            Self::Greater => order.is_gt(),
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Less => Self::AtLeast,
            Self::AtMost => Self::Greater,
            Self::Equal => Self::Unequal,
            Self::Unequal => Self::Equal,
            Self::AtLeast => Self::Less,
            Self::Greater => Self::AtMost,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Unary {
    pub apply: fn(f64) -> f64,
    pub slope: fn(f64) -> f64,
    pub graph: Graph,
    pub trend: Trend,
    pub growth: Growth,
}

/// Where a function of one argument has its extremes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Trend {
    /// It rises or falls throughout this domain.
    Monotone([f64; 2]),
    /// It rises with the argument's magnitude.
    Even,
    Wave {
        crest: f64,
    },
    Tangent,
}

const MONOTONE: Trend = Trend::Monotone([f64::NEG_INFINITY, f64::INFINITY]);
const FROM_ZERO: Trend = Trend::Monotone([0.0, f64::INFINITY]);
const WITHIN_ONE: Trend = Trend::Monotone([-1.0, 1.0]);

/// Over how wide a range of its argument a polynomial can follow a function.
#[derive(Clone, Copy, Debug)]
pub(super) enum Growth {
    /// Any range will do.
    Mild,
    /// A range of order one, wherever it lies.
    Steady,
    /// A range of order one, except far below zero.
    Exponential,
    /// A range of order one, except far from zero.
    Saturating,
    /// A range that grows with the distance from zero.
    Slowing,
}

/// What a function of one argument looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Graph {
    Smooth,
    Periodic,
    /// Two straight lines that meet at zero.
    Kink,
    /// Constant, but for a jump at zero.
    Step,
    /// Constant, but for a jump at each whole number.
    Stairs,
}

const fn unary(graph: Graph, trend: Trend, growth: Growth, apply: fn(f64) -> f64, slope: fn(f64) -> f64) -> Function {
    Function::Unary(Unary { apply, slope, graph, trend, growth })
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Function {
    Unary(Unary),
    Binary(Binary),
    /// A function of two or more arguments.
    Fold(Binary),
    If,
    Pulse,
}

pub(super) const FUNCTIONS: [(&str, Function); 25] = [
    ("sin", unary(Graph::Periodic, Trend::Wave { crest: FRAC_PI_2 }, Growth::Steady, f64::sin, f64::cos)),
    ("cos", unary(Graph::Periodic, Trend::Wave { crest: 0.0 }, Growth::Steady, f64::cos, |a| -a.sin())),
    ("tan", unary(Graph::Periodic, Trend::Tangent, Growth::Steady, f64::tan, |a| a.cos().powi(-2))),
    ("asin", unary(Graph::Smooth, WITHIN_ONE, Growth::Mild, f64::asin, |a| (1.0 - a * a).sqrt().recip())),
    ("acos", unary(Graph::Smooth, WITHIN_ONE, Growth::Mild, f64::acos, |a| -(1.0 - a * a).sqrt().recip())),
    ("atan", unary(Graph::Smooth, MONOTONE, Growth::Slowing, f64::atan, |a| (1.0 + a * a).recip())),
    ("atan2", Function::Binary(Binary::Atan2)),
    ("sinh", unary(Graph::Smooth, MONOTONE, Growth::Steady, f64::sinh, f64::cosh)),
    ("cosh", unary(Graph::Smooth, Trend::Even, Growth::Steady, f64::cosh, f64::sinh)),
    ("tanh", unary(Graph::Smooth, MONOTONE, Growth::Saturating, f64::tanh, |a| a.cosh().powi(-2))),
    ("exp", unary(Graph::Smooth, MONOTONE, Growth::Exponential, f64::exp, f64::exp)),
    ("ln", unary(Graph::Smooth, FROM_ZERO, Growth::Mild, f64::ln, f64::recip)),
    ("log", unary(Graph::Smooth, FROM_ZERO, Growth::Mild, f64::ln, f64::recip)),
    ("log10", unary(Graph::Smooth, FROM_ZERO, Growth::Mild, f64::log10, |a| LOG10_E / a)),
    ("sqrt", unary(Graph::Smooth, FROM_ZERO, Growth::Mild, f64::sqrt, |a| 0.5 / a.sqrt())),
    ("abs", unary(Graph::Kink, Trend::Even, Growth::Mild, f64::abs, |a| if a < 0.0 { -1.0 } else { 1.0 })),
    ("sign", unary(Graph::Step, MONOTONE, Growth::Mild, sign, |_| 0.0)),
    ("floor", unary(Graph::Stairs, MONOTONE, Growth::Mild, f64::floor, |_| 0.0)),
    ("mod", Function::Binary(Binary::Modulo)),
    ("min", Function::Fold(Binary::Min)),
    ("max", Function::Fold(Binary::Max)),
    ("erf", unary(Graph::Smooth, MONOTONE, Growth::Saturating, libm::erf, |a| FRAC_2_SQRT_PI * (-a * a).exp())),
    ("erfc", unary(Graph::Smooth, MONOTONE, Growth::Saturating, libm::erfc, |a| -FRAC_2_SQRT_PI * (-a * a).exp())),
    ("if", Function::If),
    ("pulse", Function::Pulse),
];

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        FUNCTIONS.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    /// The arguments of a typical call.
    pub fn usage(self) -> &'static str {
        match self {
            Self::Unary(_) => "(a)",
            Self::Binary(_) => "(a, b)",
            Self::Fold(_) => "(a, b, ...)",
            Self::If => "(condition, a, b)",
            Self::Pulse => "(t, period, width)",
        }
    }
}

fn sign(a: f64) -> f64 {
    if a == 0.0 { 0.0 } else { a.signum() }
}

/// The remainder with the sign of `b`, so that it repeats evenly across zero.
pub(super) fn modulo(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) { remainder + b } else { remainder }
}

pub(super) fn pulse(t: f64, period: f64, width: f64) -> f64 {
    // A time that misses an edge by round-off alone, as 0.3 misses 3 * 0.1, counts as on it.
    let phase = modulo(t + 4.0 * f64::EPSILON * t.abs(), period);
    if phase.is_nan() || width.is_nan() || period < 0.0 { f64::NAN } else { f64::from(phase < width) }
}
