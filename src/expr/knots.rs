//! The points of a table, with what makes a million of them quick to ask.

use std::fmt;

use super::interval::Interval;

/// The range of the values is kept for each run of this many points.
const BLOCK: usize = 256;

pub struct Knots {
    pub(super) points: Vec<[f64; 2]>,
    blocks: Vec<Interval>,
    /// The range of all values.
    pub(super) range: Interval,
    /// The median distance of a value from the line through its neighbours.
    pub(super) noise: f64,
    /// The mean distance of the function from its mean.
    pub(super) spread: f64,
    pub digest: blake3::Hash,
}

/// Descriptions of expressions are compared, and must stay short.
impl fmt::Debug for Knots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.digest.to_hex())
    }
}

fn range_of(points: &[[f64; 2]]) -> Interval {
    points.iter().map(|point| Interval::point(point[1])).fold(Interval::EMPTY, Interval::hull)
}

/// How far a point lies from the line through two others.
pub(super) fn off_chord([x, y]: [f64; 2], [[x0, y0], [x1, y1]]: [[f64; 2]; 2]) -> f64 {
    (y - y0 - (y1 - y0) * (x - x0) / (x1 - x0)).abs()
}

impl Knots {
    /// The points' first coordinates must increase.
    pub fn new(points: Vec<[f64; 2]>) -> Self {
        let mut distances: Vec<f64> = points.windows(3).map(|it| off_chord(it[1], [it[0], it[2]])).collect();
        let (middle, is_long) = (distances.len() / 2, distances.len() >= BLOCK / 8);
        let mean_of = |function: &dyn Fn(f64) -> f64| {
            let areas =
                points.windows(2).map(|it| (it[1][0] - it[0][0]) * function(it[0][1]).midpoint(function(it[1][1])));
            areas.sum::<f64>() / points.last().map_or(1.0, |last| last[0] - points[0][0])
        };
        let mean = mean_of(&|value| value);
        Self {
            spread: mean_of(&|value| (value - mean).abs()),
            noise: if is_long { *distances.select_nth_unstable_by(middle, f64::total_cmp).1 } else { 0.0 },
            blocks: points.chunks(BLOCK).map(range_of).collect(),
            range: range_of(&points),
            digest: blake3::hash(bytemuck::cast_slice(points.as_flattened())),
            points,
        }
    }

    pub fn count(&self) -> usize {
        self.points.len()
    }

    /// The indices of the points strictly within a range of the argument.
    pub(super) fn inside(&self, range: Interval) -> std::ops::Range<usize> {
        let first = self.points.partition_point(|point| point[0] <= range.low);
        first..self.points.partition_point(|point| point[0] < range.high).max(first)
    }

    /// The range of the values at the points strictly within a range of the argument.
    pub(super) fn range_inside(&self, range: Interval) -> Interval {
        let std::ops::Range { start, end } = self.inside(range);
        let (first, last) = (start.div_ceil(BLOCK), end / BLOCK);
        if first >= last {
            return range_of(&self.points[start..end]);
        }
        let ends = range_of(&self.points[start..first * BLOCK]).hull(range_of(&self.points[last * BLOCK..end]));
        self.blocks[first..last].iter().copied().fold(ends, Interval::hull)
    }
}
