//! The operators and built-in functions. Each gives NaN if an argument is NaN.

use std::cmp::Ordering;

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
    #[inline]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Atan2 => a.atan2(b),
            Self::Modulo => modulo(a, b),
            // The standard library would drop the NaN in the rest.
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
    /// Whether it has a pattern that repeats without end.
    pub repeats: bool,
}

const fn plain(apply: fn(f64) -> f64) -> Function {
    Function::Unary(Unary { apply, repeats: false })
}

const fn repeating(apply: fn(f64) -> f64) -> Function {
    Function::Unary(Unary { apply, repeats: true })
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Function {
    Unary(Unary),
    Binary(Binary),
    /// Takes two or more arguments.
    Fold(Binary),
    If,
    Pulse,
}

pub(super) const FUNCTIONS: [(&str, Function); 25] = [
    ("sin", repeating(f64::sin)),
    ("cos", repeating(f64::cos)),
    ("tan", repeating(f64::tan)),
    ("asin", plain(f64::asin)),
    ("acos", plain(f64::acos)),
    ("atan", plain(f64::atan)),
    ("atan2", Function::Binary(Binary::Atan2)),
    ("sinh", plain(f64::sinh)),
    ("cosh", plain(f64::cosh)),
    ("tanh", plain(f64::tanh)),
    ("exp", plain(f64::exp)),
    ("ln", plain(f64::ln)),
    ("log", plain(f64::ln)),
    ("log10", plain(f64::log10)),
    ("sqrt", plain(f64::sqrt)),
    ("abs", plain(f64::abs)),
    ("sign", plain(sign)),
    ("floor", repeating(f64::floor)),
    ("mod", Function::Binary(Binary::Modulo)),
    ("min", Function::Fold(Binary::Min)),
    ("max", Function::Fold(Binary::Max)),
    ("erf", plain(libm::erf)),
    ("erfc", plain(libm::erfc)),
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
fn modulo(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) { remainder + b } else { remainder }
}

pub(super) fn pulse(t: f64, period: f64, width: f64) -> f64 {
    // A time that misses an edge by round-off alone, as 0.3 misses 3 * 0.1, counts as on it.
    let phase = modulo(t + 4.0 * f64::EPSILON * t.abs(), period);
    if phase.is_nan() || width.is_nan() || period < 0.0 { f64::NAN } else { f64::from(phase < width) }
}
