//! Regions of a figure that get smaller cells, which grow again with the distance from them.

use serde::{Deserialize, Serialize};

use crate::mesh::{Bounds, Point};

/// The edge length that is gained with each unit of distance.
const GROWTH: f64 = 0.7;

/// A region with smaller cells, in the figure's own coordinates.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Focus {
    pub bounds: Bounds,
    /// The longest edge in the region, along each axis. Triangles follow the least of these.
    pub sizes: Point,
}

impl Focus {
    pub fn least_size(&self) -> f64 {
        self.sizes[0].min(self.sizes[1])
    }

    pub(super) fn wants_smaller(&self, triangle: Bounds) -> bool {
        let [across, up, _] = self.bounds.intersection(triangle).extent().map(|overlap| overlap.min(0.0));
        let [width, height, _] = triangle.extent();
        width.max(height) > 1.001 * (self.least_size() + GROWTH * across.hypot(up))
    }
}

/// The grid `lines` of one axis, with their intervals halved until they are as short as the foci ask.
pub fn graded(lines: &[f64], axis: usize, foci: &[Focus]) -> Vec<f64> {
    let (mut done, mut ahead) = (vec![lines[0]], lines[1..].iter().rev().copied().collect::<Vec<_>>());
    while let (Some(&low), Some(&high)) = (done.last(), ahead.last()) {
        let wants_smaller = |Focus { bounds, sizes }: &Focus| {
            let distance = (bounds.low[axis] - high).max(low - bounds.high[axis]).max(0.0);
            high - low > 1.001 * (sizes[axis] + GROWTH * distance)
        };
        let middle = low.midpoint(high);
        if low < middle && middle < high && foci.iter().any(wants_smaller) {
            ahead.push(middle);
        } else {
            done.extend(ahead.pop());
        }
    }
    done
}
