//! Changes to a law that leave its solution as it is, within a small width, and let Newton's method find that solution.

use super::function::{Binary, Graph, Relation, Trend};
use super::interval::{Interval, Ranges, Roughness};
use super::node::Node;
use super::variable::Variable;

/// An `if` with more nodes than this stays sharp, since a ramp repeats its branches.
const LARGEST_RAMPED: usize = 500;

fn binary(a: Node, operator: Binary, b: Node) -> Node {
    Node::chain(a, vec![(operator, b)])
}

fn clamp(node: Node, range: Interval) -> Node {
    let ends = [(Binary::Max, range.low), (Binary::Min, range.high)].into_iter().filter(|end| end.1.is_finite());
    ends.fold(node, |node, (operator, end)| binary(node, operator, Node::Number(end)))
}

fn compare(a: Node, relation: Relation, b: f64) -> Node {
    Node::Compare(a.into(), vec![(relation, Node::Number(b))])
}

impl Node {
    fn with_operands(&self, change: &dyn Fn(&Self) -> Self) -> Self {
        let one = |a: &Self| Box::new(change(a));
        match self {
            Self::Number(_) | Self::Truth(_) | Self::Variable(_) | Self::Input(_) => self.clone(),
            Self::Negate(a) => Self::Negate(one(a)),
            Self::Call(function, a) => Self::Call(*function, one(a)),
            Self::Square(a) => Self::Square(one(a)),
            Self::WholePower(a, n) => Self::WholePower(one(a), *n),
            Self::Chain(first, rest) => Self::Chain(one(first), rest.iter().map(|it| (it.0, change(&it.1))).collect()),
            Self::Compare(first, rest) => {
                Self::Compare(one(first), rest.iter().map(|it| (it.0, change(&it.1))).collect())
            }
            Self::Not(a) => Self::Not(one(a)),
            Self::All(terms) => Self::All(terms.iter().map(change).collect()),
            Self::Any(terms) => Self::Any(terms.iter().map(change).collect()),
            Self::If(arguments) => Self::If(arguments.each_ref().map(change).into()),
            Self::Pulse(arguments) => Self::Pulse(arguments.each_ref().map(change).into()),
            Self::Lookup(table, a) => Self::Lookup(table.clone(), one(a)),
            Self::Sampled(function, arguments) => {
                Self::Sampled(function.clone(), arguments.each_ref().map(change).into())
            }
            Self::Inside(a) => Self::Inside(one(a)),
            Self::Sawtooth(arguments) => Self::Sawtooth(arguments.each_ref().map(change).into()),
        }
    }

    pub fn at_time(&self, time: f64) -> Self {
        match self.with_operands(&|operand| operand.at_time(time)) {
            Self::Variable(Variable::T) => Self::Number(time),
            leaf @ (Self::Variable(_) | Self::Input(_)) => leaf,
            Self::If(arguments) => Self::choice(*arguments),
            node => node.folded(),
        }
    }

    /// The expression with its unknown kept within a range.
    pub fn clamped(&self, range: Interval) -> Self {
        match self {
            Self::Variable(Variable::U) => clamp(self.clone(), range),
            _ => self.with_operands(&|operand| operand.clamped(range)),
        }
    }

    /// The expression plus `height` wherever the unknown is within a range.
    pub fn with_plateau(&self, height: Self, range: Interval) -> Self {
        let links = vec![(Relation::AtMost, Self::Variable(Variable::U)), (Relation::AtMost, Self::Number(range.high))];
        binary(
            self.clone(),
            Binary::Add,
            binary(height, Binary::Multiply, Self::Compare(Self::Number(range.low).into(), links)),
        )
    }

    /// The argument and the exponent, if the node is a root.
    fn as_root(&self) -> Option<(&Self, f64)> {
        match self {
            Self::Call(function, a) if [0.25, 9.0].map(function.apply) == [0.5, 3.0] => Some((a, 0.5)),
            Self::Chain(a, links) if let [(Binary::Power, Self::Number(power))] = links[..] => {
                (0.0 < power && power < 1.0).then_some((a, power))
            }
            _ => None,
        }
    }

    pub fn with_finite_slopes(&self, share: f64, ranges: &Ranges) -> Self {
        let Some((argument, power)) = self.as_root().filter(|root| root.0.follows_solution()) else {
            return self.with_operands(&|operand| operand.with_finite_slopes(share, ranges));
        };
        let slope = (share * argument.enclose(ranges, &mut Roughness::default()).0.high).powf(power - 1.0);
        match slope.is_normal() {
            true => binary(binary(argument.clone(), Binary::Multiply, Self::Number(slope)), Binary::Min, self.clone()),
            false => self.clone(),
        }
    }

    fn follows_solution(&self) -> bool {
        let variables = self.variables();
        Variable::SOLUTION.iter().any(|&variable| variables.contains(variable))
    }

    /// Whether the expression has a value for any value of the solution.
    fn is_defined_everywhere(&self) -> bool {
        self.descendants().all(|node| match node {
            Self::Call(function, a) => {
                !(matches!(function.trend, Trend::Monotone([low, _]) if low.is_finite()) && a.follows_solution())
            }
            Self::WholePower(a, n) => *n > 0 || !a.follows_solution(),
            Self::Chain(first, links) => links.iter().all(|(operator, operand)| match operator {
                Binary::Divide => !operand.follows_solution(),
                Binary::Power => !first.follows_solution(),
                _ => true,
            }),
            _ => true,
        })
    }

    /// For a condition, a number that goes from 0 to 1 while the solution passes its threshold. `width` gives the width
    /// of that ramp for the two sides of a comparison, or `None` to leave it sharp.
    fn ramp(&self, width: &dyn Fn(&Self, &Self) -> Option<f64>) -> Option<Self> {
        let each = |terms: &[Self], operator: Binary| {
            let ramps: Vec<_> = terms.iter().map(|term| term.ramp(width)).collect();
            let sharp = |term: &Self| compare(term.clone(), Relation::Unequal, 0.0);
            ramps.iter().any(Option::is_some).then(|| {
                Self::tournament(
                    operator,
                    ramps.into_iter().zip(terms).map(|it| it.0.unwrap_or_else(|| sharp(it.1))).collect(),
                )
            })
        };
        match self {
            Self::Compare(left, rest) if let [(relation, right)] = &rest[..] => {
                // At the threshold itself, the condition is as it was written.
                let (sign, at_threshold) = match relation {
                    Relation::Less => (-1.0, 0.0),
                    Relation::AtMost => (-1.0, 1.0),
                    Relation::Greater => (1.0, 0.0),
                    Relation::AtLeast => (1.0, 1.0),
                    Relation::Equal | Relation::Unequal => return None,
                };
                let line = vec![
                    (Binary::Subtract, right.clone()),
                    (Binary::Multiply, Self::Number(sign / width(left, right)?)),
                    (Binary::Add, Self::Number(at_threshold)),
                ];
                Some(clamp(Self::chain(Self::clone(left), line), Interval::between(0.0, 1.0)))
            }
            Self::Compare(_, rest) => {
                let pairs = self.operands().into_iter().zip(rest);
                each(
                    &pairs
                        .map(|(left, link)| Self::Compare(left.clone().into(), vec![link.clone()]))
                        .collect::<Vec<_>>(),
                    Binary::Min,
                )
            }
            Self::All(terms) => each(terms, Binary::Min),
            Self::Any(terms) => each(terms, Binary::Max),
            Self::Not(a) => Some(binary(Self::Number(1.0), Binary::Subtract, a.ramp(width)?)),
            _ => None,
        }
    }

    /// The expression with a narrow ramp for each jump at a threshold of the solution.
    pub fn ramped(&self, width: &dyn Fn(&Self, &Self) -> Option<f64>) -> Self {
        match self {
            Self::If(arguments) if self.is_defined_everywhere() && self.descendants().count() <= LARGEST_RAMPED => {
                let [then, otherwise] = [1, 2].map(|branch| arguments[branch].ramped(width));
                let Some(share) = arguments[0].ramp(width) else {
                    return Self::If([arguments[0].clone(), then, otherwise].into());
                };
                let blend =
                    vec![(Binary::Subtract, otherwise.clone()), (Binary::Multiply, share), (Binary::Add, otherwise)];
                Self::chain(then, blend)
            }
            Self::If(_) => self.clone(),
            Self::Call(function, a)
                if function.graph == Graph::Step
                    && let Some(width) = width(a, &Self::Number(0.0)) =>
            {
                clamp(binary(Self::clone(a), Binary::Divide, Self::Number(width)), Interval::between(-1.0, 1.0))
            }
            Self::Compare(..) | Self::All(_) | Self::Any(_) | Self::Not(_) => {
                self.ramp(width).unwrap_or_else(|| self.clone())
            }
            _ => self.with_operands(&|operand| operand.ramped(width)),
        }
    }
}
