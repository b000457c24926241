//! The line through the middles of a channel's cross-sections.

use itertools::{Itertools, izip};

use super::route::WallFace;
use super::wall_graph::WallGraph;
use crate::mesh::{Point, point};

/// The most segments of a line.
const MOST_SEGMENTS: f64 = 20_000.0;
/// A cross-section is closed if its normals cancel to this fraction.
const CLOSED: f64 = 0.1;

/// A polyline whose first and last segments go on without end.
pub struct CentreLine {
    points: Vec<Point>,
    /// For each point, the level of the cross-section that it is the middle of, and the length of the line up to it.
    levels: Vec<f64>,
    arcs: Vec<f64>,
    /// Whether the walls surround most cross-sections.
    pub is_closed: bool,
}

impl CentreLine {
    /// The line through the sections on which a field of the corners has evenly spaced levels. `girth` is about the
    /// perimeter of a section. `None` if the field has too few sections.
    pub fn new(dim: usize, graph: &WallGraph, walls: &[WallFace], field: &[f64], girth: f64) -> Option<Self> {
        let (low, high) = field.iter().copied().minmax().into_option()?;
        // The sections at the ends may be incomplete.
        let margin = (0.5 * girth).min(0.25 * (high - low));
        let (low, span) = (low + margin, high - low - 2.0 * margin);
        let segments = (6.0 * span / girth).clamp(1.0, MOST_SEGMENTS).floor();
        let level = |index: usize| low + span * index as f64 / segments;
        let mut sums = vec![(0.0, [0.0; 3], [0.0; 3]); segments as usize + 1];
        for (corners, wall) in izip!(&graph.faces, walls) {
            let (least, most) = corners.iter().map(|&it| (field[it] - low) / span * segments).minmax().into_option()?;
            for (index, sum) in sums.iter_mut().enumerate().take(most as usize + 2).skip(least as usize) {
                let crossing = |(&a, &b): (&usize, &usize)| {
                    let share = (level(index) - field[a]) / (field[b] - field[a]);
                    ((field[a] < level(index)) != (field[b] < level(index)))
                        .then(|| point::between(graph.points[a], graph.points[b], share))
                };
                let Some((a, b)) = corners.iter().circular_tuple_windows().filter_map(crossing).collect_tuple() else {
                    continue;
                };
                let weight = if dim == 2 { 1.0 } else { point::distance(a, b) };
                let [middle, normal] = [point::between(a, b, 0.5), wall.face.normal].map(|it| point::scale(it, weight));
                *sum = (sum.0 + weight, point::add(sum.1, middle), point::add(sum.2, normal));
            }
        }
        let sections = sums.iter().enumerate().filter(|(_, sum)| sum.0 > 0.0).collect_vec();
        let closed = sections.iter().filter(|(_, sum)| point::norm(sum.2) < CLOSED * sum.0).count();
        let middles = sections.iter().map(|&(index, sum)| (level(index), point::scale(sum.1, sum.0.recip())));
        let (levels, points): (Vec<_>, Vec<_>) = middles.dedup_by(|a, b| a.1 == b.1).unzip();
        let steps = points.iter().tuple_windows().map(|(&a, &b)| point::distance(a, b));
        let arcs = steps.fold(vec![0.0], |mut arcs, step| {
            arcs.push(arcs[arcs.len() - 1] + step);
            arcs
        });
        (points.len() > 1).then_some(Self { points, levels, arcs, is_closed: 2 * closed > sections.len() })
    }

    fn segment_at(&self, marks: &[f64], mark: f64) -> usize {
        marks.partition_point(|&it| it <= mark).clamp(1, self.points.len() - 1) - 1
    }

    /// The arc length at the point of the line that is nearest to `x`, among those within `reach` of this `level`.
    pub fn project(&self, x: Point, level: f64, reach: f64) -> f64 {
        let onto = |segment: usize| {
            let ([a, b], length) =
                ([self.points[segment], self.points[segment + 1]], self.arcs[segment + 1] - self.arcs[segment]);
            let least = if segment == 0 { f64::MIN } else { 0.0 };
            let most = if segment + 2 == self.points.len() { f64::MAX } else { 1.0 };
            let share = (point::dot(point::sub(x, a), point::sub(b, a)) / (length * length)).clamp(least, most);
            (point::distance(x, point::between(a, b, share)), self.arcs[segment] + share * length)
        };
        let [first, last] = [level - reach, level + reach].map(|level| self.segment_at(&self.levels, level));
        (first..=last).map(onto).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a segment").1
    }

    pub fn at(&self, arc: f64) -> Point {
        let segment = self.segment_at(&self.arcs, arc);
        let share = (arc - self.arcs[segment]) / (self.arcs[segment + 1] - self.arcs[segment]);
        point::between(self.points[segment], self.points[segment + 1], share)
    }
}
