//! The tree of an expression, and its value. Runs of operators are flat, so only nesting makes a tree deep.

use std::sync::Arc;

use super::function::{Binary, Relation, Unary, modulo, pulse};
use super::input::Input;
use super::sampled::Sampled;
use super::table::Table;
use super::variable::{Values, Variable, VariableSet};

/// Up to this exponent, multiplying is faster than `powf` and about as accurate.
const LARGEST_MULTIPLIED_POWER: f64 = 16.0;

#[derive(Clone, Debug)]
pub(super) enum Node {
    Number(f64),
    /// A condition that is the same everywhere.
    Truth(bool),
    Variable(Variable),
    Input(Input),
    Negate(Box<Node>),
    Call(Unary, Box<Node>),
    Square(Box<Node>),
    WholePower(Box<Node>, i32),
    /// A run of binary operators, applied from left to right.
    Chain(Box<Node>, Vec<(Binary, Node)>),
    /// A run of comparisons: each operand is compared with the one before it.
    Compare(Box<Node>, Vec<(Relation, Node)>),
    Not(Box<Node>),
    All(Vec<Node>),
    Any(Vec<Node>),
    If(Box<[Node; 3]>),
    Pulse(Box<[Node; 3]>),
    Lookup(Arc<Table>, Box<Node>),
    /// A function of x, y, z and a time.
    Sampled(Arc<dyn Sampled>, Box<[Node; 4]>),
    /// A term that jumps in time, and so is read at the time inside the step.
    Inside(Box<Node>),
    /// `mod` of a time and a period. The time inside the step decides how many periods are taken off.
    Sawtooth(Box<[Node; 2]>),
}

impl Node {
    pub fn power(base: Self, exponent: Self) -> Self {
        match (base.as_constant(), exponent.as_constant()) {
            (None, Some(2.0)) => Self::Square(base.into()),
            (None, Some(n)) if n.fract() == 0.0 && (1.0..=LARGEST_MULTIPLIED_POWER).contains(&n.abs()) => {
                Self::WholePower(base.into(), n as i32)
            }
            _ => Self::chain(base, vec![(Binary::Power, exponent)]),
        }
    }

    /// Builds a `Chain`. Only the leading constants are folded: reordering would change the round-off, or overflow.
    pub fn chain(mut first: Self, rest: Vec<(Binary, Self)>) -> Self {
        let mut rest = rest.into_iter().peekable();
        while let Some((operator, operand)) = rest.peek()
            && let (Some(a), Some(b)) = (first.as_constant(), operand.as_constant())
        {
            first = Self::Number(operator.apply(a, b));
            rest.next();
        }
        if rest.len() == 0 { first } else { Self::Chain(first.into(), rest.collect()) }
    }

    /// Combines one or more operands two at a time, so that each kink of a `min` or `max` belongs to a pair.
    pub fn tournament(operator: Binary, mut operands: Vec<Self>) -> Self {
        if operands.len() == 1 {
            return operands.remove(0);
        }
        let rest = operands.split_off(operands.len() / 2);
        Self::chain(Self::tournament(operator, operands), vec![(operator, Self::tournament(operator, rest))])
    }

    pub fn choice([condition, then, otherwise]: [Self; 3]) -> Self {
        match condition.as_constant().map(truth) {
            Some(Some(true)) => then,
            Some(Some(false)) => otherwise,
            Some(None) => Self::Number(f64::NAN),
            None => Self::If([condition, then, otherwise].into()),
        }
    }

    /// Constant folding: replaces an operation whose operands are all constant with its value.
    pub fn folded(self) -> Self {
        if !self.operands().iter().all(|operand| operand.as_constant().is_some()) {
            return self;
        }
        let value = self.eval(&Values::default());
        match (self, truth(value)) {
            (Self::Compare(..) | Self::Not(_) | Self::All(_) | Self::Any(_), Some(holds)) => Self::Truth(holds),
            _ => Self::Number(value),
        }
    }

    #[inline]
    pub fn as_constant(&self) -> Option<f64> {
        match *self {
            Self::Number(value) => Some(value),
            Self::Truth(holds) => Some(holds.into()),
            _ => None,
        }
    }

    pub fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Number(_) | Self::Truth(_) | Self::Variable(_) | Self::Input(_) => Vec::new(),
            Self::Negate(a) | Self::Call(_, a) | Self::Square(a) | Self::WholePower(a, _) | Self::Not(a) => vec![a],
            Self::Lookup(_, a) | Self::Inside(a) => vec![a],
            Self::Sawtooth(arguments) => arguments.iter().collect(),
            Self::Sampled(_, arguments) => arguments.iter().collect(),
            Self::Chain(first, rest) => [&**first].into_iter().chain(rest.iter().map(|link| &link.1)).collect(),
            Self::Compare(first, rest) => [&**first].into_iter().chain(rest.iter().map(|link| &link.1)).collect(),
            Self::All(terms) | Self::Any(terms) => terms.iter().collect(),
            Self::If(arguments) | Self::Pulse(arguments) => arguments.iter().collect(),
        }
    }

    /// This node and all below it.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(node.operands())))
    }

    pub fn variables(&self) -> VariableSet {
        let mut variables = VariableSet::default();
        for node in self.descendants() {
            match *node {
                Self::Variable(variable) => variables.insert(variable),
                Self::Input(_) => variables.insert_input(),
                _ => {}
            }
        }
        variables
    }

    pub fn inputs(&self) -> impl Iterator<Item = Input> {
        self.descendants().filter_map(|node| if let Self::Input(input) = *node { Some(input) } else { None })
    }

    pub fn has_pole_between(&self, ends: [f64; 2]) -> bool {
        let changes_sign = |divisor: &Self| {
            let [low, high] = ends.map(|u| divisor.eval(&Values::default().with(Variable::U, u)));
            divisor.variables().is_within(&[Variable::U]) && low.min(high) < 0.0 && low.max(high) > 0.0
        };
        match self {
            Self::If(_) => false,
            Self::Chain(_, links) if links.iter().any(|link| link.0 == Binary::Divide && changes_sign(&link.1)) => true,
            _ => self.operands().iter().any(|operand| operand.has_pole_between(ends)),
        }
    }

    /// Evaluates leaves inline, since they are half of all nodes.
    #[inline(always)]
    pub fn eval(&self, values: &Values) -> f64 {
        match *self {
            Self::Number(value) => value,
            Self::Variable(variable) => values.get(variable),
            _ => self.operate(values),
        }
    }

    fn operate(&self, values: &Values) -> f64 {
        match self {
            Self::Number(value) => *value,
            Self::Truth(holds) => f64::from(*holds),
            Self::Variable(variable) => values.get(*variable),
            Self::Input(input) => values.input(*input).0,
            Self::Negate(a) => -a.eval(values),
            Self::Call(function, a) => (function.apply)(a.eval(values)),
            Self::Square(a) => a.eval(values).powi(2),
            Self::WholePower(a, n) => a.eval(values).powi(*n),
            Self::Chain(first, rest) => {
                rest.iter().fold(first.eval(values), |a, (operator, b)| operator.apply(a, b.eval(values)))
            }
            Self::Compare(first, rest) => number(compare(first, rest, values)),
            Self::Not(a) => number(truth(a.eval(values)).map(|holds| !holds)),
            Self::All(terms) => number(decide(terms, false, values)),
            Self::Any(terms) => number(decide(terms, true, values)),
            Self::If(arguments) => branch(arguments, values).map_or(f64::NAN, |branch| branch.eval(values)),
            Self::Pulse(arguments) => {
                let [t, period, width] = &**arguments;
                pulse(t.eval(values), period.eval(values), width.eval(values))
            }
            Self::Lookup(table, a) => table.eval_with_slope(a.eval(values)).0,
            Self::Sampled(function, arguments) => {
                let [x, y, z, time] = arguments.each_ref().map(|argument| argument.eval(values));
                function.at([x, y, z], time)
            }
            Self::Inside(a) => a.eval(&values.inside()),
            Self::Sawtooth(arguments) => sawtooth(arguments[0].eval(values), arguments, values),
        }
    }
}

/// The argument that an `if` chooses; none if its condition is NaN.
pub(super) fn branch<'a>([condition, then, otherwise]: &'a [Node; 3], values: &Values) -> Option<&'a Node> {
    truth(condition.eval(values)).map(|holds| if holds { then } else { otherwise })
}

/// The value of a `Sawtooth`. `now` is the value of `time`.
pub(super) fn sawtooth(now: f64, [time, period]: &[Node; 2], values: &Values) -> f64 {
    let period = period.eval(values);
    if values.get(Variable::T) == values.get(Variable::InsideT) {
        return modulo(now, period);
    }
    let inside = time.eval(&values.inside());
    // Round-off must not carry the end of a tooth out of its range.
    (modulo(inside, period) + (now - inside)).clamp(period.min(0.0), period.max(0.0))
}

/// Anything but zero is true; NaN is neither.
pub(super) fn truth(value: f64) -> Option<bool> {
    (!value.is_nan()).then_some(value != 0.0)
}

fn number(truth: Option<bool>) -> f64 {
    truth.map_or(f64::NAN, f64::from)
}

fn compare(first: &Node, rest: &[(Relation, Node)], values: &Values) -> Option<bool> {
    let mut left = first.eval(values);
    let mut holds = true;
    for (relation, operand) in rest {
        let right = operand.eval(values);
        holds &= relation.accepts(left.partial_cmp(&right)?);
        left = right;
    }
    Some(holds)
}

/// Evaluates `&&` or `||`. Stops at the first term that is `decisive`, so that `x > 0 && ln(x) < 1` is defined
/// everywhere.
fn decide(terms: &[Node], decisive: bool, values: &Values) -> Option<bool> {
    for term in terms {
        if truth(term.eval(values))? == decisive {
            return Some(decisive);
        }
    }
    Some(!decisive)
}
