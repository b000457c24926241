//! The values of an expression at many points at once, so that walking its tree costs next to nothing.

use super::function::Binary;
use super::node::{Node, truth};
use super::slope::{combine, through};
use super::variable::{Values, Variable};
use super::{Expr, Input};

/// What differs from point to point.
#[derive(Clone, Copy)]
pub struct Varying<'a, const N: usize> {
    pub variables: &'a [(Variable, &'a [f64; N])],
    /// The rate of `u` along the direction in which slopes are taken.
    pub rates: &'a [f64; N],
    /// Each input's values, and its rates along that direction.
    pub inputs: &'a [(Input, [[f64; N]; 2])],
}

impl<const N: usize> Varying<'_, N> {
    fn input(&self, input: Input) -> &[[f64; N]; 2] {
        &self.inputs.iter().find(|known| known.0 == input).expect("the caller has read every input").1
    }
}

/// The points: what they have in common, and what differs.
struct Points<'a, const N: usize> {
    common: &'a Values<'a>,
    varying: Varying<'a, N>,
}

impl Expr {
    /// Evaluates the expression as `eval` does, at `N` points at once.
    pub fn eval_many<const N: usize>(&self, common: &Values, varying: Varying<N>) -> [f64; N] {
        let mut values = [0.0; N];
        if let Some(same) = (Points { common, varying }).eval(&self.root, &mut values) {
            values.fill(same);
        }
        values
    }

    /// Evaluates the expression as `eval_along` does, at `N` points at once.
    pub fn eval_many_with_slopes<const N: usize>(&self, common: &Values, varying: Varying<N>) -> [[f64; N]; 2] {
        let mut out = [[0.0; N]; 2];
        Points { common, varying }.eval_with_slopes(&self.root, &mut out);
        out[1].iter_mut().for_each(|slope| *slope = if slope.is_finite() { *slope } else { 0.0 });
        out
    }
}

/// Replaces each value and its slope.
#[inline(always)]
fn update<const N: usize>([values, slopes]: &mut [[f64; N]; 2], new: impl Fn(usize, (f64, f64)) -> (f64, f64)) {
    for point in 0..N {
        (values[point], slopes[point]) = new(point, (values[point], slopes[point]));
    }
}

impl<const N: usize> Points<'_, N> {
    /// Returns the value if it is the same at all points, and otherwise fills `out`.
    fn eval(&self, node: &Node, out: &mut [f64; N]) -> Option<f64> {
        match node {
            Node::Number(value) => Some(*value),
            Node::Variable(variable) => match self.varying.variables.iter().find(|known| known.0 == *variable) {
                Some((_, values)) => {
                    *out = **values;
                    None
                }
                None => Some(self.common.get(*variable)),
            },
            Node::Input(input) => {
                *out = self.varying.input(*input)[0];
                None
            }
            Node::Negate(a) => self.map(a, out, |a| -a),
            Node::Call(function, a) => self.map(a, out, function.apply),
            Node::Square(a) => self.map(a, out, |a| a * a),
            Node::WholePower(a, n) => self.map(a, out, |a| a.powi(*n)),
            Node::Lookup(table, a) => self.map(a, out, |a| table.eval_with_slope(a).0),
            Node::Chain(first, rest) => {
                let first = self.eval(first, out);
                rest.iter().fold(first, |same, (operator, operand)| self.combine(same, *operator, operand, out))
            }
            Node::Compare(first, rest) => {
                let mut lefts = self.filled(first);
                out.fill(1.0);
                for (relation, operand) in rest {
                    let rights = self.filled(operand);
                    for ((holds, left), right) in out.iter_mut().zip(lefts).zip(rights) {
                        *holds *= left.partial_cmp(&right).map_or(f64::NAN, |order| relation.accepts(order).into());
                    }
                    lefts = rights;
                }
                None
            }
            Node::If(arguments) if let Some(branch) = self.common_branch(arguments) => self.eval(branch, out),
            _ => {
                self.each(|point, values| out[point] = node.eval(values));
                None
            }
        }
    }

    fn eval_with_slopes(&self, node: &Node, out: &mut [[f64; N]; 2]) {
        let mut call = |argument: &Node, function: &dyn Fn(f64) -> (f64, f64)| {
            self.eval_with_slopes(argument, out);
            update(out, |_, it| through(it, function));
        };
        match node {
            Node::Variable(Variable::U) => *out = [self.filled(node), *self.varying.rates],
            Node::Input(input) => *out = *self.varying.input(*input),
            Node::Variable(_) | Node::Number(_) | Node::Compare(..) | Node::Inside(_) => {
                *out = [self.filled(node), [0.0; N]]
            }
            Node::Negate(a) => call(a, &|a| (-a, -1.0)),
            Node::Call(function, a) => call(a, &|a| ((function.apply)(a), (function.slope)(a))),
            Node::Square(a) => call(a, &|a| (a * a, 2.0 * a)),
            Node::WholePower(a, n) => call(a, &|a| (a.powi(*n), f64::from(*n) * a.powi(n - 1))),
            Node::Lookup(table, a) => call(a, &|a| table.eval_with_slope(a)),
            Node::Chain(first, rest) => {
                self.eval_with_slopes(first, out);
                let mut rights = [[0.0; N]; 2];
                for (operator, operand) in rest {
                    self.eval_with_slopes(operand, &mut rights);
                    let right = |point: usize| (rights[0][point], rights[1][point]);
                    // With the operator known at compile time, the loop takes vector instructions.
                    match operator {
                        Binary::Add => update(out, |point, it| combine(Binary::Add, it, right(point))),
                        Binary::Subtract => update(out, |point, it| combine(Binary::Subtract, it, right(point))),
                        Binary::Multiply => update(out, |point, it| combine(Binary::Multiply, it, right(point))),
                        _ => update(out, |point, it| combine(*operator, it, right(point))),
                    }
                }
            }
            Node::If(arguments) if let Some(branch) = self.common_branch(arguments) => {
                self.eval_with_slopes(branch, out)
            }
            _ => self.each(|point, values| {
                (out[0][point], out[1][point]) = node.eval_with_slope(values, &[self.varying.rates[point], 0.0, 0.0])
            }),
        }
    }

    fn filled(&self, node: &Node) -> [f64; N] {
        let mut values = [0.0; N];
        self.eval(node, &mut values).map_or(values, |same| [same; N])
    }

    /// The argument that an `if` chooses, if it is the same at all points.
    fn common_branch<'n>(&self, [condition, then, otherwise]: &'n [Node; 3]) -> Option<&'n Node> {
        let holds = self.filled(condition).map(truth);
        holds[0].filter(|_| holds == [holds[0]; N]).map(|holds| if holds { then } else { otherwise })
    }

    /// Visits the points one by one.
    fn each(&self, mut visit: impl FnMut(usize, &Values)) {
        let mut values = *self.common;
        for point in 0..N {
            self.varying.variables.iter().for_each(|&(variable, at)| values.set(variable, at[point]));
            let reader = |input: Input| self.varying.input(input).each_ref().map(|all| all[point]).into();
            visit(point, &values.reading(&reader));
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
