//! Exact derivatives, carried forward through the tree beside the values (forward-mode automatic differentiation).

use super::function::Binary;
use super::node::{Node, branch, sawtooth};
use super::variable::{Values, Variable};

/// The rates at which the leaves of the tree change.
pub(super) trait Direction: Copy {
    const MOVES_INPUTS: bool;

    fn rate(self, variable: Variable) -> f64;
}

/// These variables rise at rate 1, and all else stands still.
impl Direction for &[Variable] {
    const MOVES_INPUTS: bool = false;

    fn rate(self, variable: Variable) -> f64 {
        self.contains(&variable).into()
    }
}

/// The inputs move as their reader says, and `u`, `ua` and `ub` at these rates.
impl Direction for &[f64; 3] {
    const MOVES_INPUTS: bool = true;

    fn rate(self, variable: Variable) -> f64 {
        Variable::SOLUTION.iter().position(|&known| known == variable).map_or(0.0, |index| self[index])
    }
}

impl Node {
    pub fn eval_with_slope<D: Direction>(&self, values: &Values, direction: D) -> (f64, f64) {
        let eval = |node: &Self| node.eval_with_slope(values, direction);
        match self {
            Self::Variable(variable) => (values.get(*variable), direction.rate(*variable)),
            Self::Input(input) if D::MOVES_INPUTS => values.input(*input),
            Self::Input(input) => (values.input(*input).0, 0.0),
            Self::Chain(first, rest) => {
                rest.iter().fold(eval(first), |a, (operator, b)| combine(*operator, a, eval(b)))
            }
            Self::If(arguments) => branch(arguments, values).map_or((f64::NAN, 0.0), eval),
            Self::Negate(a) => through(eval(a), |a| (-a, -1.0)),
            Self::Call(function, a) => through(eval(a), |a| ((function.apply)(a), (function.slope)(a))),
            Self::Square(a) => through(eval(a), |a| (a.powi(2), 2.0 * a)),
            Self::WholePower(a, n) => through(eval(a), |a| (a.powi(*n), f64::from(*n) * a.powi(n - 1))),
            Self::Lookup(table, a) => through(eval(a), |a| table.eval_with_slope(a)),
            Self::Sawtooth(arguments) => through(eval(&arguments[0]), |a| (sawtooth(a, arguments, values), 1.0)),
            Self::Number(_)
            | Self::Truth(_)
            | Self::Pulse(_)
            | Self::Sampled(..)
            | Self::Inside(_)
            | Self::Compare(..)
            | Self::Not(_)
            | Self::All(_)
            | Self::Any(_) => (self.eval(values), 0.0),
        }
    }
}

/// A product in which zero wins over an infinite or undefined factor: what stands still adds no slope.
#[inline(always)]
fn times(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

/// The chain rule; `function` gives its own value and slope.
#[inline(always)]
pub(super) fn through((a, da): (f64, f64), function: impl Fn(f64) -> (f64, f64)) -> (f64, f64) {
    let (value, slope) = function(a);
    (value, times(slope, da))
}

#[inline(always)]
pub(super) fn combine(operator: Binary, (a, da): (f64, f64), (b, db): (f64, f64)) -> (f64, f64) {
    let value = operator.apply(a, b);
    if da == 0.0 && db == 0.0 {
        return (value, 0.0);
    }
    let [by_a, by_b] = match operator {
        Binary::Add => [1.0, 1.0],
        Binary::Subtract => [1.0, -1.0],
        Binary::Multiply => [b, a],
        Binary::Divide => [b.recip(), -value / b],
        Binary::Power => [times(b, a.powf(b - 1.0)), times(value, a.ln())],
        Binary::Atan2 => [b, -a].map(|part| part / (a * a + b * b)),
        Binary::Modulo => [1.0, ((value - a) / b).round()],
        Binary::Min | Binary::Max if a == b => return (value, operator.apply(da, db)),
        Binary::Min | Binary::Max => [value == a, value == b].map(f64::from),
    };
    (value, times(by_a, da) + times(by_b, db))
}
