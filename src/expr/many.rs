//! The values of an expression at many points at once, so that walking its tree costs next to nothing.

use super::Expr;
use super::function::Binary;
use super::node::Node;
use super::variable::{Values, Variable};

/// The points: what they have in common, and the variables in which they differ.
struct Points<'a, const N: usize> {
    common: &'a Values<'a>,
    varying: &'a [(Variable, &'a [f64; N])],
}

impl Expr {
    /// Evaluates the expression as `eval` does, at `N` points at once.
    pub fn eval_many<const N: usize>(&self, common: &Values, varying: &[(Variable, &[f64; N])]) -> [f64; N] {
        let mut values = [0.0; N];
        if let Some(same) = (Points { common, varying }).eval(&self.root, &mut values) {
            values.fill(same);
        }
        values
    }
}

impl<const N: usize> Points<'_, N> {
    /// Returns the value if it is the same at all points, and otherwise fills `out`.
    fn eval(&self, node: &Node, out: &mut [f64; N]) -> Option<f64> {
        match node {
            Node::Number(value) => Some(*value),
            Node::Variable(variable) => match self.varying.iter().find(|known| known.0 == *variable) {
                Some((_, values)) => {
                    *out = **values;
                    None
                }
                None => Some(self.common.get(*variable)),
            },
            Node::Negate(a) => self.map(a, out, |a| -a),
            Node::Call(function, a) => self.map(a, out, function.apply),
            Node::Square(a) => self.map(a, out, |a| a * a),
            Node::WholePower(a, n) => self.map(a, out, |a| a.powi(*n)),
            Node::Lookup(table, a) => self.map(a, out, |a| table.eval_with_slope(a).0),
            Node::Chain(first, rest) => {
                let first = self.eval(first, out);
                rest.iter().fold(first, |same, (operator, operand)| self.combine(same, *operator, operand, out))
            }
            // The remaining nodes choose between their operands, so they are evaluated point by point.
            _ => {
                let mut values = *self.common;
                for (point, out) in out.iter_mut().enumerate() {
                    self.varying.iter().for_each(|&(variable, at)| values.set(variable, at[point]));
                    *out = node.eval(&values);
                }
                None
            }
        }
    }

    #[inline(always)]
    fn map(&self, argument: &Node, out: &mut [f64; N], function: impl Fn(f64) -> f64) -> Option<f64> {
        if let Some(same) = self.eval(argument, out) {
            return Some(function(same));
        }
        out.iter_mut().for_each(|value| *value = function(*value));
        None
    }

    /// Applies a binary operator. The left operand is `same`, or else in `out`.
    fn combine(&self, same: Option<f64>, operator: Binary, right: &Node, out: &mut [f64; N]) -> Option<f64> {
        let mut rights = [0.0; N];
        match (same, self.eval(right, &mut rights)) {
            (Some(left), Some(right)) => return Some(operator.apply(left, right)),
            (Some(left), None) => out.fill(left),
            (None, Some(right)) => rights.fill(right),
            (None, None) => {}
        }
        let pairs = out.iter_mut().zip(rights);
        match operator {
            Binary::Add => pairs.for_each(|(a, b)| *a += b),
            Binary::Subtract => pairs.for_each(|(a, b)| *a -= b),
            Binary::Multiply => pairs.for_each(|(a, b)| *a *= b),
            Binary::Divide => pairs.for_each(|(a, b)| *a /= b),
            _ => pairs.for_each(|(a, b)| *a = operator.apply(*a, b)),
        }
        None
    }
}
