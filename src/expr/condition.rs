//! Conditions that select faces by their position.

use std::iter::once;
use std::sync::Arc;

use itertools::Itertools;

use super::Scope;
use super::comparison::{Comparison, Point, length};
use super::crossings::Search;
use super::error::ParseError;
use super::function::Relation;
use super::node::{Node, truth};
use super::parse::parse;
use super::variable::{Variable, VariableSet};

/// Comparisons joined by `&&`, `||` and `!`. Every `slack` is the distance by which a point may be off.
#[derive(Clone, Debug)]
pub struct Condition {
    claim: Arc<Claim>,
    variables: VariableSet,
}

/// A condition with every `!` pushed down into its comparisons.
#[derive(Debug)]
enum Claim {
    Constant(bool),
    Compare(Comparison),
    All(Vec<Claim>),
    Any(Vec<Claim>),
}

impl Condition {
    pub fn parse(text: &str, scope: &Scope) -> Result<Self, ParseError> {
        let root = parse(text, scope)?;
        let variables = root.variables();
        // A number may switch a part of a condition on or off, but is no condition by itself.
        let claim = if matches!(root, Node::Number(_)) { None } else { Claim::new(root, false) };
        claim.map(|claim| Self { claim: claim.into(), variables }).ok_or_else(|| {
            let fix = "write comparisons joined by `&&` or `||`, such as \"y == 0 && x <= 0.3\"";
            ParseError::whole(text, "is not a condition", fix)
        })
    }

    /// That of one node, if it is a comparison or a pulse of the position alone.
    pub(super) fn of_position(node: &Node) -> Option<Self> {
        let comparison = match node {
            Node::Compare(..) => node.clone(),
            Node::Pulse(_) => Node::Compare(node.clone().into(), vec![(Relation::Greater, Node::Number(0.5))]),
            _ => return None,
        };
        let variables = Some(node.variables()).filter(|variables| variables.is_within(&Variable::POSITION))?;
        Some(Self { claim: Claim::new(comparison, false)?.into(), variables })
    }

    pub fn uses(&self, variable: Variable) -> bool {
        self.variables.contains(variable)
    }

    /// Whether the face with these corners is claimed as a whole: for `||`, by one and the same alternative.
    pub fn holds_on(&self, corners: &[Point], slack: f64) -> bool {
        self.holds_near(corners, [slack; 2])
    }

    /// The same with one slack for the comparisons that describe planes, and another for the rest.
    pub fn holds_near(&self, corners: &[Point], slacks: [f64; 2]) -> bool {
        self.claim.holds_on(corners, slacks)
    }

    /// The rising parameters, strictly between 0 and 1, at which the claim starts or stops along a curve, or
    /// must pass from one alternative to another.
    pub fn breaks_along(&self, curve: &dyn Fn(f64) -> Point, slack: f64) -> Vec<f64> {
        let ends = once(0.0).chain(self.crossings_along(curve, slack)).chain(once(1.0));
        let mut breaks = Vec::new();
        // Points of the stretch since the last break.
        let mut stretch = Vec::new();
        for (from, to) in ends.tuple_windows() {
            // Two points at odd fractions, because a comparison may touch equality at one.
            let piece = [0.382, 0.707].map(|s| curve(from + s * (to - from)));
            let claimed =
                [&stretch[..], &piece].iter().any(|points| !points.is_empty() && self.holds_on(points, slack));
            stretch.extend(piece);
            if claimed && !self.holds_on(&stretch, slack) {
                breaks.push(from);
                stretch = piece.to_vec();
            }
        }
        breaks
    }

    /// The rising parameters, strictly between 0 and 1, at which any one comparison changes along a curve.
    pub fn crossings_along(&self, curve: &dyn Fn(f64) -> Point, slack: f64) -> Vec<f64> {
        let mut crossings = Vec::new();
        self.claim.for_each(&mut |comparison| crossings.extend(Search { comparison, curve, slack }.crossings()));
        let apart = |s: f64, t: f64| length(curve(s).into_iter().zip(curve(t)).map(|(a, b)| a - b)) > slack;
        crossings.retain(|&t| 0.0 < t && t < 1.0 && apart(t, 0.0) && apart(t, 1.0));
        crossings.sort_by(f64::total_cmp);
        crossings.dedup_by(|s, t| !apart(*s, *t));
        crossings
    }
}

impl Claim {
    /// `None` if the node, or a term of it, is a formula rather than a condition.
    fn new(node: Node, negated: bool) -> Option<Self> {
        let join = |all: bool, claims| if all == negated { Self::Any(claims) } else { Self::All(claims) };
        let each = |terms: Vec<Node>| terms.into_iter().map(|term| Self::new(term, negated)).collect::<Option<_>>();
        match node {
            Node::Not(inner) => Self::new(*inner, !negated),
            Node::Inside(inner) => Self::new(*inner, negated),
            Node::All(terms) => Some(join(true, each(terms)?)),
            Node::Any(terms) => Some(join(false, each(terms)?)),
            Node::Compare(first, rest) => {
                let mut previous = *first;
                let pairs = rest.into_iter().map(|(relation, right)| {
                    let left = std::mem::replace(&mut previous, right.clone());
                    Self::Compare(Comparison::new(left, if negated { relation.negated() } else { relation }, right))
                });
                Some(join(true, pairs.collect()))
            }
            other => Some(Self::Constant(truth(other.as_constant()?)? != negated)),
        }
    }

    fn holds_on(&self, corners: &[Point], slacks: [f64; 2]) -> bool {
        match self {
            Self::Constant(holds) => *holds,
            Self::Compare(comparison) => comparison.holds_on(corners, slacks[usize::from(comparison.is_curved)]),
            Self::All(claims) => claims.iter().all(|claim| claim.holds_on(corners, slacks)),
            Self::Any(claims) => claims.iter().any(|claim| claim.holds_on(corners, slacks)),
        }
    }

    fn for_each(&self, visit: &mut impl FnMut(&Comparison)) {
        match self {
            Self::Constant(_) => {}
            Self::Compare(comparison) => visit(comparison),
            Self::All(claims) | Self::Any(claims) => claims.iter().for_each(|claim| claim.for_each(visit)),
        }
    }
}
