//! Where the two sides of a comparison change order along a curve.

use std::cmp::Ordering;

use super::comparison::{Comparison, Point};
use super::function::{Binary, Graph};
use super::node::Node;

/// Intervals into which a curve is cut to look for changes.
const INTERVALS: usize = 64;
/// The number of intervals for a comparison that may repeat itself many times along one edge.
const INTERVALS_IF_PERIODIC: usize = 4096;
/// The steps of a ternary search. Each keeps two thirds, so this many narrow an interval to round-off.
const TRISECTIONS: usize = 90;

#[derive(Clone, Copy)]
struct Sample {
    t: f64,
    difference: f64,
    order: Option<Ordering>,
}

impl Sample {
    fn is_level(&self) -> bool {
        self.order == Some(Ordering::Equal)
    }
}

pub(super) struct Search<'a> {
    pub comparison: &'a Comparison,
    /// The curve, with a parameter from 0 to 1.
    pub curve: &'a dyn Fn(f64) -> Point,
    pub slack: f64,
}

impl Search<'_> {
    pub fn crossings(&self) -> Vec<f64> {
        let intervals = if self.comparison.nodes().any(may_repeat) { INTERVALS_IF_PERIODIC } else { INTERVALS };
        let grid: Vec<Sample> = (0..=intervals).map(|i| self.sample(i as f64 / intervals as f64)).collect();
        // One level sample is a mere crossing or touch, which its neighbours bracket; several are a stretch.
        let telling = |&i: &usize| !grid[i].is_level() || neighbours(&grid, i).iter().any(|sample| sample.is_level());
        let mut samples: Vec<Sample> = (0..grid.len()).filter(telling).map(|i| grid[i]).collect();
        samples.extend((0..grid.len()).filter_map(|i| self.dip_near(&grid, i)));
        samples.sort_by(|a, b| a.t.total_cmp(&b.t));
        let changes = samples.windows(2).filter(|pair| pair[0].order != pair[1].order);
        changes.map(|pair| self.change_between(pair[0], pair[1])).collect()
    }

    fn difference(&self, t: f64) -> f64 {
        self.comparison.difference((self.curve)(t))
    }

    fn sample(&self, t: f64) -> Sample {
        let point = (self.curve)(t);
        Sample { t, difference: self.comparison.difference(point), order: self.comparison.order(point, self.slack) }
    }

    /// A point of the opposite order that hides between the neighbours of sample `i`.
    fn dip_near(&self, grid: &[Sample], i: usize) -> Option<Sample> {
        let [before, after] = neighbours(grid, i);
        let outside = before.order.filter(|&order| order.is_ne() && after.order == Some(order))?;
        let height = |difference: f64| if outside.is_gt() { difference } else { -difference };
        let here = height(grid[i].difference);
        if here > height(before.difference).min(height(after.difference)) {
            return None;
        }
        let nearby = &grid[i.saturating_sub(2)..grid.len().min(i + 3)];
        let steepest =
            nearby.windows(2).map(|pair| (pair[1].difference - pair[0].difference).abs()).fold(0.0, f64::max);
        if here > 4.0 * steepest {
            return None;
        }
        let (mut low, mut high) = (before.t.min(grid[i].t), after.t.max(grid[i].t));
        for _ in 0..TRISECTIONS {
            let third = (high - low) / 3.0;
            if height(self.difference(low + third)) < height(self.difference(high - third)) {
                high -= third;
            } else {
                low += third;
            }
        }
        Some(self.sample(low)).filter(|bottom| bottom.order == Some(outside.reverse()))
    }

    fn change_between(&self, a: Sample, b: Sample) -> f64 {
        if a.is_level() {
            self.end_of_level_stretch(a.t, b.t)
        } else if b.is_level() {
            self.end_of_level_stretch(b.t, a.t)
        } else {
            bisect(a.t, b.t, |t| self.difference(t).partial_cmp(&0.0) == a.order)
        }
    }

    /// Where a stretch on which the two sides are equal ends. Slack lengthens the stretch in proportion, so two slacks
    /// tell where it would end without any.
    fn end_of_level_stretch(&self, inside: f64, outside: f64) -> f64 {
        let beyond_inside = (2.0 * inside - outside).clamp(0.0, 1.0);
        let end = |slack: f64| {
            bisect(beyond_inside, outside, |t| self.comparison.order((self.curve)(t), slack) == Some(Ordering::Equal))
        };
        2.0 * end(self.slack) - end(2.0 * self.slack)
    }
}

/// The samples on either side of sample `i`; at an end of the grid, its only neighbour twice.
fn neighbours(grid: &[Sample], i: usize) -> [&Sample; 2] {
    [&grid[i.abs_diff(1)], grid.get(i + 1).unwrap_or_else(|| &grid[i - 1])]
}

/// The first parameter on the way from `from` to `to` at which `holds` fails.
pub(super) fn bisect(mut from: f64, mut to: f64, holds: impl Fn(f64) -> bool) -> f64 {
    loop {
        let middle = from.midpoint(to);
        if middle == from || middle == to {
            return to;
        }
        *(if holds(middle) { &mut from } else { &mut to }) = middle;
    }
}

fn may_repeat(node: &Node) -> bool {
    match node {
        Node::Call(function, _) => matches!(function.graph, Graph::Periodic | Graph::Stairs),
        Node::Chain(_, links) => links.iter().any(|link| link.0 == Binary::Modulo),
        Node::Pulse(_) => true,
        _ => false,
    }
}
