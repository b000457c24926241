//! One comparison of a condition, with allowance for round-off in the points and in its two sides.

use std::cmp::Ordering;

use itertools::Itertools;

use super::degree::{Degree, View};
use super::function::{Binary, Graph, Relation};
use super::interval::{Interval, Ranges, Roughness};
use super::node::Node;
use super::parse::Margins;
use super::variable::{Values, Variable};

pub(super) type Point = [f64; 3];

const ROUND_OFF: f64 = 8.0 * f64::EPSILON;

/// How far inside a region the middle of a face must lie, relative to the face's radius, for the face to span the
/// region rather than follow its curved border. The chords of a circle with seven or more facets lie shallower.
const SPANNING_DEPTH: f64 = 0.25;

/// The fraction of a face that may jut out of a region. It is more if a tolerance has moved the region's border.
const OVERHANG: f64 = 1e-3;
const OVERHANG_BY_MARGIN: f64 = 0.03;

#[derive(Clone, Debug)]
pub(super) struct Comparison {
    left: Node,
    relation: Relation,
    right: Node,
    /// The axes along which either side varies.
    axes: Vec<usize>,
    pub is_curved: bool,
    /// The part of the comparison that may be a tolerance: by how much the region's border lies beyond the nominal one,
    /// in the units of the two sides. It is negative if it narrows the region.
    pub margin: f64,
    /// Whether the model's shapes have shown that the margin is a tolerance.
    pub has_tolerance: bool,
}

impl Comparison {
    pub fn new(left: Node, relation: Relation, right: Node, margins: &Margins) -> Self {
        let sides = [left.variables(), right.variables()];
        let axes = (0..3).filter(|&axis| sides.iter().any(|side| side.contains(Variable::POSITION[axis]))).collect();
        let is_curved =
            [&left, &right].iter().any(|side| side.degree(View::Throughout(&Variable::POSITION)) == Degree::Other);
        let of_side = |side: &Node| margins.get(&side.offset().to_bits()).copied().unwrap_or(0.0);
        let shifts = [-of_side(&left), of_side(&right)].into_iter().filter(|&shift| shift != 0.0);
        let shift = shifts.min_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        let is_continuous = !left.descendants().chain(right.descendants()).any(may_jump);
        let margin = if is_continuous { outward(relation) * shift } else { 0.0 };
        Self { left, relation, right, axes, is_curved, margin, has_tolerance: false }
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

    /// How far an inequality is from holding; negative where it does.
    pub fn excess(&self, point: Point) -> f64 {
        outward(self.relation) * self.difference(point)
    }

    /// By how much the difference of the two sides may change within a distance of the point.
    pub fn variation(&self, point: Point, distance: f64) -> f64 {
        let difference = self.difference(point);
        let change = |axis: usize, step: f64| {
            let mut moved = point;
            moved[axis] += step;
            (self.difference(moved) - difference).abs()
        };
        length(self.axes.iter().map(|&axis| change(axis, distance).max(change(axis, -distance))))
    }

    /// Whether the comparison holds on a face: no corner may be on the wrong side, and a strict comparison must hold
    /// strictly somewhere.
    pub fn holds_on(&self, corners: &[Point], slack: f64) -> bool {
        if self.margin_decides(corners, slack) {
            return self.margin > 0.0;
        }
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

    fn margin_decides(&self, corners: &[Point], slack: f64) -> bool {
        self.margin != 0.0 && corners.iter().all(|&corner| self.hides_margin(corner, slack))
    }

    /// Whether slack cannot tell the point from the region's border, nor that border from the nominal one. The margin
    /// still says on which side the point is meant to be, unless it narrows by mere round-off, as `cos(pi / 2)` would.
    fn hides_margin(&self, point: Point, slack: f64) -> bool {
        let reach = self.variation(point, slack);
        let is_written = self.margin > 0.0 || self.margin < -1e-7 * reach;
        is_written && self.margin.abs() <= 2.0 * reach && self.difference(point).abs() <= reach + self.margin.abs()
    }

    /// `holds_on` for a face of a mesh, which a tolerance should neither add nor take away by reaching across it.
    /// `slacks` has the slack for planes and that for curved surfaces.
    pub fn claims(&self, corners: &[Point], slacks: [f64; 2]) -> bool {
        if self.holds_on(corners, slacks[usize::from(self.is_curved)]) {
            !self.is_sliver(corners, slacks[0])
        } else {
            !self.margin_decides(corners, slacks[0]) && self.barely_overhangs(corners, slacks[0])
        }
    }

    pub fn may_hold_within(&self, ranges: &Ranges) -> bool {
        let [left, right] = [&self.left, &self.right].map(|side| side.enclose(ranges, &mut Roughness::default()).0);
        let (excess, slack) =
            (left.minus(right).times(Interval::point(outward(self.relation))), left.hull(right).magnitude());
        excess.low <= 1e-5 * slack + self.margin.abs()
    }

    /// The comparison as a node, if it may hold on a part of a face that it does not claim. It does not where its border
    /// is a tolerance, or is what the face or one of its edges stands for.
    pub fn on_part_of(&self, corners: &[Point], slacks: [f64; 2]) -> Option<Node> {
        let slack = slacks[usize::from(self.is_curved)];
        let on_border = corners.iter().filter(|&&corner| self.order(corner, slack) == Some(Ordering::Equal)).count();
        let is_chord =
            on_border >= 2 && self.is_curved && self.axes.len() > 1 && !self.holds_strictly_at_one(corners, slack);
        let is_border = on_border == corners.len() || is_chord || self.margin_decides(corners, slacks[0]);
        (outward(self.relation) != 0.0 && !self.has_tolerance && !is_border && !self.is_sliver(corners, slacks[0]))
            .then(|| Node::Compare(self.left.clone().into(), vec![(self.relation, self.right.clone())]))
    }

    /// Whether the face lies across the tolerance, and mostly beyond the nominal border.
    fn is_sliver(&self, corners: &[Point], slack: f64) -> bool {
        if self.margin <= 0.0 || corners.len() < 2 {
            return false;
        }
        let middle = mean(corners);
        let reach = self.variation(middle, slack);
        let beyond = |point: &Point| self.excess(*point) + self.margin;
        let values = || corners.iter().chain([&middle]).map(beyond);
        if !(self.has_tolerance || self.margin <= 2.0 * reach)
            || values().any(|it| it.abs() > 3.0 * self.margin + reach)
        {
            return false;
        }
        let spread = values().fold(f64::NEG_INFINITY, f64::max) - values().fold(f64::INFINITY, f64::min);
        let bias = corners.iter().map(beyond).sum::<f64>() / corners.len() as f64;
        // Two tolerances that meet share a face, which goes to the one on its lower side.
        let is_upper = || {
            let order = |a: &&Point, b: &&Point| beyond(a).total_cmp(&beyond(b));
            corners.iter().min_by(order) > corners.iter().max_by(order)
        };
        let is_outside = if bias.abs() > 1e-3 * spread { bias > 0.0 } else { is_upper() };
        is_outside && spread >= self.variation(middle, 0.1 * width(corners))
    }

    fn barely_overhangs(&self, corners: &[Point], slack: f64) -> bool {
        let depth = -corners.iter().map(|&corner| self.excess(corner)).fold(0.0, f64::min);
        let is_near = |&corner: &Point| {
            let excess = self.excess(corner);
            let is_nominal = || (excess + self.margin).abs() <= self.variation(corner, slack);
            excess <= OVERHANG * depth || (excess <= OVERHANG_BY_MARGIN * depth && is_nominal())
        };
        depth > 0.0 && depth.is_finite() && corners.iter().all(is_near) && self.holds_strictly_at_one(corners, slack)
    }

    fn holds_strictly_at_one(&self, corners: &[Point], slack: f64) -> bool {
        corners.iter().filter_map(|&at| self.order(at, slack)).any(|it| it.is_ne() && self.relation.accepts(it))
    }

    /// Whether a face with all corners on the region's border lies across the region, as one facet may cover all of
    /// `abs(x) < w`.
    fn spanned_by(&self, corners: &[Point], slack: f64) -> bool {
        let middle = mean(corners);
        let from_middle = |corner: &Point| length(self.axes.iter().map(|&axis| corner[axis] - middle[axis]));
        let radius = corners.iter().map(from_middle).fold(0.0, f64::max);
        self.order(middle, slack.max(SPANNING_DEPTH * radius)).is_some_and(|order| self.relation.accepts(order))
    }
}

/// The sign of `left - right` where an inequality fails; zero for the other relations.
fn outward(relation: Relation) -> f64 {
    match relation {
        Relation::Less | Relation::AtMost => 1.0,
        Relation::Greater | Relation::AtLeast => -1.0,
        Relation::Equal | Relation::Unequal => 0.0,
    }
}

fn may_jump(node: &Node) -> bool {
    match node {
        Node::Call(function, _) => matches!(function.graph, Graph::Step | Graph::Stairs),
        Node::Chain(_, links) => links.iter().any(|link| link.0 == Binary::Modulo),
        Node::Compare(..) | Node::Not(_) | Node::All(_) | Node::Any(_) | Node::If(_) | Node::Pulse(_) => true,
        _ => false,
    }
}

fn mean(corners: &[Point]) -> Point {
    std::array::from_fn(|axis| corners.iter().map(|corner| corner[axis]).sum::<f64>() / corners.len() as f64)
}

/// The length of a segment, or the extent of a polygon across its longest chord.
fn width(corners: &[Point]) -> f64 {
    let step = |from: Point, to: Point| -> Point { std::array::from_fn(|axis| to[axis] - from[axis]) };
    let chords = corners.iter().array_combinations().map(|[&from, &to]| (length(step(from, to).into_iter()), from, to));
    let (longest, from, to) = chords.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let height = |&corner: &Point| {
        let (a, b) = (step(from, to), step(from, corner));
        length([[1, 2], [2, 0], [0, 1]].into_iter().map(|[i, j]| a[i] * b[j] - a[j] * b[i])) / longest
    };
    if corners.len() == 2 { longest } else { corners.iter().map(height).fold(0.0, f64::max) }
}

pub(super) fn length(components: impl Iterator<Item = f64>) -> f64 {
    components.map(|component| component * component).sum::<f64>().sqrt()
}
