//! Conditions that select faces by their position.

use std::iter::once;
use std::sync::Arc;

use itertools::Itertools;

use super::border::{Border, Source};
use super::comparison::{Comparison, Point, length};
use super::crossings::Search;
use super::error::ParseError;
use super::function::Relation;
use super::node::{Node, truth};
use super::parse::{Margins, parse_with_margins};
use super::variable::{Variable, VariableSet};
use super::{Expr, Ranges, Scope};

/// Comparisons joined by `&&`, `||` and `!`. Every `slack` is the distance by which a point may be off.
#[derive(Clone, Debug)]
pub struct Condition {
    claim: Arc<Claim>,
    variables: VariableSet,
}

/// A condition with every `!` pushed down into its comparisons.
#[derive(Clone, Debug)]
enum Claim {
    Constant(bool),
    Compare(Comparison),
    All(Vec<Claim>),
    Any(Vec<Claim>),
}

/// What one comparison of a condition adds to the region that it may be meant to describe.
#[derive(Clone, Copy)]
pub struct Margin<'c> {
    claim: &'c Claim,
    comparison: &'c Comparison,
}

impl Margin<'_> {
    pub fn is_thinner_than(self, distance: f64, near: Point) -> bool {
        self.comparison.margin <= 1.001 * self.comparison.variation(near, distance)
    }

    /// Whether the point lies on the region's border as it is written, rather than on the nominal one.
    pub fn ends_at(self, point: Point) -> bool {
        self.comparison.excess(point).abs() <= 1e-3 * self.comparison.margin
    }

    /// Whether the condition holds on a face, and would not without this comparison.
    pub fn helps_to_claim(self, corners: &[Point], slack: f64) -> bool {
        let holds = |comparison: &Comparison| comparison.holds_on(corners, slack);
        self.claim.holds(&holds) && !self.claim.holds(&|other| !std::ptr::eq(other, self.comparison) && holds(other))
    }

    /// Whether the point lies on the nominal border of the region, up to `slack`.
    pub fn surrounds(self, point: Point, slack: f64) -> bool {
        let Comparison { margin, .. } = *self.comparison;
        (self.comparison.excess(point) + margin).abs() <= self.comparison.variation(point, slack) + 1e-3 * margin
    }

    /// Whether the condition holds wherever this comparison does.
    pub fn stands_alone(self) -> bool {
        self.claim.holds(&|other| std::ptr::eq(other, self.comparison))
    }
}

impl Condition {
    pub fn parse(text: &str, scope: &Scope) -> Result<Self, ParseError> {
        let (root, margins) = parse_with_margins(text, scope)?;
        let variables = root.variables();
        // A number may switch a part of a condition on or off, but is no condition by itself.
        let claim = if matches!(root, Node::Number(_)) { None } else { Claim::new(root, false, &margins) };
        claim.map(|claim| Self { claim: claim.into(), variables }).ok_or_else(|| {
            let fix = "write comparisons joined by `&&` or `||`, such as \"y == 0 && x <= 0.3\"";
            ParseError::whole(text, "is not a condition", fix)
        })
    }

    /// The condition of one node, if that is a comparison or a pulse of the position alone.
    pub(super) fn of_position(node: &Node) -> Option<Self> {
        let comparison = match node {
            Node::Compare(..) => node.clone(),
            Node::Pulse(_) => Node::Compare(node.clone().into(), vec![(Relation::Greater, Node::Number(0.5))]),
            _ => return None,
        };
        let variables = Some(node.variables()).filter(|variables| variables.is_within(&Variable::POSITION))?;
        Some(Self { claim: Claim::new(comparison, false, &Margins::new())?.into(), variables })
    }

    pub fn uses(&self, variable: Variable) -> bool {
        self.variables.contains(variable)
    }

    /// Whether the face with these corners is claimed as a whole: for `||`, by one and the same alternative.
    pub fn holds_on(&self, corners: &[Point], slack: f64) -> bool {
        self.claim.holds(&|comparison| comparison.holds_on(corners, slack))
    }

    /// Like `holds_on`, for a face of a mesh, on which tolerances count as they are meant. There is one slack for the
    /// comparisons that describe planes, and another for the rest.
    pub fn holds_near(&self, corners: &[Point], slacks: [f64; 2]) -> bool {
        self.claim.holds(&|comparison| comparison.claims(corners, slacks))
    }

    /// Whether the condition may hold anywhere in a box, or on its very border.
    pub fn may_hold_within(&self, low: Point, high: Point) -> bool {
        self.claim.holds(&|comparison| comparison.may_hold_within(&Ranges::within(low, high)))
    }

    /// For a face that the condition does not claim whole, an expression that is 1 on the part where it holds. `None`
    /// if there can be no such part.
    pub fn on_part_of(&self, corners: &[Point], slacks: [f64; 2]) -> Option<Expr> {
        self.claim.on_part_of(corners, slacks).map(Expr::new).filter(|expr| expr.as_constant().is_none())
    }

    /// The surfaces at which its comparisons change.
    pub fn borders(&self) -> Vec<Border<'_>> {
        let mut borders = Vec::new();
        self.claim.for_each(&mut |comparison| borders.push(Border(Source::Comparison(comparison))));
        borders
    }

    pub fn has_margin(&self) -> bool {
        let mut has_margin = false;
        self.claim.for_each(&mut |comparison| has_margin |= comparison.margin > 0.0);
        has_margin
    }

    /// A copy of the condition in which the margins that pass the test are marked as tolerances too.
    pub fn with_tolerances(&self, mut is_tolerance: impl FnMut(Margin) -> bool) -> Self {
        let mut verdicts = Vec::new();
        self.claim.for_each(&mut |comparison| {
            let mut is_new = || comparison.margin > 0.0 && is_tolerance(Margin { claim: &self.claim, comparison });
            verdicts.push(comparison.has_tolerance || is_new());
        });
        let mut claim = Claim::clone(&self.claim);
        claim.mark(&mut verdicts.into_iter());
        Self { claim: claim.into(), variables: self.variables }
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
    /// Converts a node. Returns `None` if the node, or a term of it, is a formula rather than a condition.
    fn new(node: Node, negated: bool, margins: &Margins) -> Option<Self> {
        let join = |all: bool, claims| if all == negated { Self::Any(claims) } else { Self::All(claims) };
        let each =
            |terms: Vec<Node>| terms.into_iter().map(|term| Self::new(term, negated, margins)).collect::<Option<_>>();
        match node {
            Node::Not(inner) => Self::new(*inner, !negated, margins),
            Node::Inside(inner) => Self::new(*inner, negated, margins),
            Node::All(terms) => Some(join(true, each(terms)?)),
            Node::Any(terms) => Some(join(false, each(terms)?)),
            Node::Compare(first, rest) => {
                let mut previous = *first;
                let pairs = rest.into_iter().map(|(relation, right)| {
                    let left = std::mem::replace(&mut previous, right.clone());
                    Self::Compare(Comparison::new(
                        left,
                        if negated { relation.negated() } else { relation },
                        right,
                        margins,
                    ))
                });
                Some(join(true, pairs.collect()))
            }
            other => Some(Self::Constant(truth(other.as_constant()?)? != negated)),
        }
    }

    fn holds(&self, test: &impl Fn(&Comparison) -> bool) -> bool {
        match self {
            Self::Constant(holds) => *holds,
            Self::Compare(comparison) => test(comparison),
            Self::All(claims) => claims.iter().all(|claim| claim.holds(test)),
            Self::Any(claims) => claims.iter().any(|claim| claim.holds(test)),
        }
    }

    fn on_part_of(&self, corners: &[Point], slacks: [f64; 2]) -> Option<Node> {
        match self {
            Self::Constant(holds) => holds.then_some(Node::Truth(true)),
            Self::Compare(comparison) if comparison.claims(corners, slacks) => Some(Node::Truth(true)),
            Self::Compare(comparison) => comparison.on_part_of(corners, slacks),
            Self::All(claims) => {
                claims.iter().map(|it| it.on_part_of(corners, slacks)).collect::<Option<_>>().map(Node::All)
            }
            Self::Any(claims) => {
                let terms = claims.iter().filter_map(|it| it.on_part_of(corners, slacks)).collect_vec();
                (!terms.is_empty()).then_some(Node::Any(terms))
            }
        }
    }

    /// Says of each comparison in turn whether it has a tolerance.
    fn mark(&mut self, verdicts: &mut impl Iterator<Item = bool>) {
        match self {
            Self::Constant(_) => {}
            Self::Compare(comparison) => comparison.has_tolerance = verdicts.next() == Some(true),
            Self::All(claims) | Self::Any(claims) => claims.iter_mut().for_each(|claim| claim.mark(verdicts)),
        }
    }

    fn for_each<'c>(&'c self, visit: &mut impl FnMut(&'c Comparison)) {
        match self {
            Self::Constant(_) => {}
            Self::Compare(comparison) => visit(comparison),
            Self::All(claims) | Self::Any(claims) => claims.iter().for_each(|claim| claim.for_each(visit)),
        }
    }
}
