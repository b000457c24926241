//! One comparison of a condition, with allowance for round-off in the points and in its two sides.

use std::cmp::Ordering;

use super::degree::{Degree, View};
use super::function::Relation;
use super::node::Node;
use super::variable::{Values, Variable};

pub(super) type Point = [f64; 3];

const ROUND_OFF: f64 = 8.0 * f64::EPSILON;

/// How far inside a region the middle of a face must lie, relative to the face's radius, for the face to span the region
/// rather than follow its curved rim. The chords of a circle with seven or more facets lie shallower.
const SPANNING_DEPTH: f64 = 0.25;

#[derive(Clone, Debug)]
pub(super) struct Comparison {
    left: Node,
    relation: Relation,
    right: Node,
    /// Those along which either side varies.
    axes: Vec<usize>,
    pub is_curved: bool,
}

impl Comparison {
    pub fn new(left: Node, relation: Relation, right: Node) -> Self {
        let sides = [left.variables(), right.variables()];
        let axes = (0..3).filter(|&axis| sides.iter().any(|side| side.contains(Variable::POSITION[axis]))).collect();
        let is_curved =
            [&left, &right].iter().any(|side| side.degree(View::Throughout(&Variable::POSITION)) == Degree::Other);
        Self { left, relation, right, axes, is_curved }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.left.descendants().chain(self.right.descendants())
    }

    fn sides(&self, point: Point) -> (f64, f64) {
        let values = Values::at(point);
        (self.left.eval(&values), self.right.eval(&values))
    }

    pub fn difference(&self, point: Point) -> f64 {
        let (left, right) = self.sides(point);
        left - right
    }

    /// How the left side compares with the right: equal if a move by `slack` could make it so, `None` if undefined.
    pub fn order(&self, point: Point, slack: f64) -> Option<Ordering> {
        let (left, right) = self.sides(point);
        let difference = left - right;
        if !difference.is_finite() {
            return difference.partial_cmp(&0.0);
        }
        // One-sided differences towards zero give slack * |gradient|, and stay right at kinks and jumps.
        let approach = |axis: usize, step: f64| {
            let mut moved = point;
            moved[axis] += step;
            (difference - self.difference(moved)) * difference.signum()
        };
        let reach = length(self.axes.iter().map(|&axis| approach(axis, slack).max(approach(axis, -slack)).max(0.0)));
        let level = difference.abs() <= reach + ROUND_OFF * left.abs().max(right.abs());
        if level { Some(Ordering::Equal) } else { difference.partial_cmp(&0.0) }
    }

    /// No corner may be on the wrong side, and a strict comparison must hold strictly somewhere.
    pub fn holds_on(&self, corners: &[Point], slack: f64) -> bool {
        let mut accepted = false;
        for &corner in corners {
            match self.order(corner, slack) {
                Some(order) if self.relation.accepts(order) => accepted = true,
                Some(Ordering::Equal) => {}
                _ => return false,
            }
        }
        accepted || self.spanned_by(corners, slack)
    }

    /// Whether a face with all corners on the rim lies across the region, as one facet may cover all of `abs(x) < w`.
    fn spanned_by(&self, corners: &[Point], slack: f64) -> bool {
        let middle: Point =
            std::array::from_fn(|axis| corners.iter().map(|corner| corner[axis]).sum::<f64>() / corners.len() as f64);
        let from_middle = |corner: &Point| length(self.axes.iter().map(|&axis| corner[axis] - middle[axis]));
        let radius = corners.iter().map(from_middle).fold(0.0, f64::max);
        self.order(middle, slack.max(SPANNING_DEPTH * radius)).is_some_and(|order| self.relation.accepts(order))
    }
}

pub(super) fn length(components: impl Iterator<Item = f64>) -> f64 {
    components.map(|component| component * component).sum::<f64>().sqrt()
}
