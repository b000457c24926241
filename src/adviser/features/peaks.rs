//! Finds where a load is concentrated: samples it on a lattice, climbs to each summit, and measures its width there.

use itertools::{Itertools, iproduct};

use crate::mesh::generate::Focus;
use crate::mesh::{Bounds, Point, point};

const CELLS_ACROSS: f64 = 4.0;
const MOST_CLIMBS: usize = 24;
/// The finest detail, in steps of the lattice.
const FINEST: f64 = 1e-3;
/// A summit is a mere tail if the load goes on to rise this many times in a neighbour.
const TAIL: f64 = 1e3;

/// A load on a patch, in the patch's coordinates. Heights are finite, and not negative.
pub struct LoadProfile<'a> {
    /// The load at a point, or `None` where the part has no such load.
    pub height: &'a dyn Fn(Point) -> Option<f64>,
    /// The load at a point in the neighbours, or zero.
    pub beyond: &'a dyn Fn(Point) -> f64,
    pub extent: Point,
    pub dim: usize,
    /// The cells of the plain mesh along each axis.
    pub counts: [usize; 3],
}

pub struct Peak {
    pub focus: Focus,
    /// Roughly the integral of the load over the peak.
    pub content: f64,
}

impl LoadProfile<'_> {
    /// The integral of the whole load, and the peaks that the plain mesh is too coarse for.
    pub fn peaks(&self) -> (f64, Vec<Peak>) {
        let counts: [usize; 3] = std::array::from_fn(|axis| if axis < self.dim { 2 * self.counts[axis] } else { 1 });
        let steps: Point = std::array::from_fn(|axis| self.extent[axis] / counts[axis] as f64);
        let sites = iproduct!(0..counts[2], 0..counts[1], 0..counts[0]).map(|(k, j, i)| [i, j, k]).collect_vec();
        let place = |site: [usize; 3]| -> Point { std::array::from_fn(|axis| (site[axis] as f64 + 0.5) * steps[axis]) };
        let heights = sites.iter().map(|&site| self.inside(place(site)).unwrap_or(0.0)).collect_vec();
        let is_summit = |&index: &usize| {
            let beats_neighbours = |(axis, stride): (usize, usize)| {
                (sites[index][axis] == 0 || heights[index - stride] < heights[index])
                    && (sites[index][axis] + 1 == counts[axis] || heights[index + stride] <= heights[index])
            };
            heights[index] > 0.0 && [1, counts[0], counts[0] * counts[1]].into_iter().enumerate().all(beats_neighbours)
        };
        let sum: f64 = heights.iter().sum();
        // Summits that differ by round-off alone keep their order, so that no choice depends on the units.
        let summits = (0..sites.len()).filter(is_summit).sorted_by_key(|&it| (-1e6 * heights[it] / sum).round() as i64);
        let (summits, mut peaks) = (summits.collect_vec(), Vec::<Peak>::new());
        for &index in summits.iter().step_by(summits.len().div_ceil(MOST_CLIMBS).max(1)) {
            let (top, height) = self.climb(&|at| self.inside(at).unwrap_or(0.0), place(sites[index]), steps);
            if !peaks.iter().any(|peak| peak.focus.bounds.contains(top)) {
                let anywhere = |at: Point| self.inside(at).unwrap_or_else(|| (self.beyond)(at));
                let peak = self.sharp_peak(top, height, steps);
                peaks.extend(peak.filter(|_| self.climb(&anywhere, top, steps).1 < TAIL * height));
            }
        }
        (sum * steps[..self.dim].iter().product::<f64>(), peaks)
    }

    fn inside(&self, at: Point) -> Option<f64> {
        Bounds { low: [0.0; 3], high: self.extent }.contains(at).then(|| (self.height)(at))?
    }

    fn climb(&self, height_at: &dyn Fn(Point) -> f64, start: Point, steps: Point) -> (Point, f64) {
        let (mut top, mut height, mut stride) = (start, height_at(start), 0.5);
        for _ in 0..100 {
            let moves =
                iproduct!(0..self.dim, [-stride, stride]).map(|(axis, by)| shifted(top, axis, by * steps[axis]));
            match moves.map(|at| (at, height_at(at))).find(|next| next.1 > height * (1.0 + 1e-9)) {
                Some(higher) => (top, height) = higher,
                None if stride > FINEST => stride /= 2.0,
                None => break,
            }
        }
        (top, height)
    }

    fn sharp_peak(&self, top: Point, height: f64, steps: Point) -> Option<Peak> {
        let (mut spread, mut is_sharp) = (Bounds::of([top]), false);
        for (axis, step) in steps.into_iter().enumerate().take(self.dim) {
            let [(before, falls), (after, falls_too)] =
                [-1.0, 1.0].map(|sign| self.foot(top, 0.5 * height, axis, sign * step));
            (spread.low[axis], spread.high[axis]) = (before, after);
            is_sharp |= (falls || falls_too) && (after - before) / CELLS_ACROSS < 1.5 * step;
        }
        let (widths, skirt) = (spread.extent(), point::scale(spread.extent(), 0.5));
        let bounds = Bounds { low: point::sub(spread.low, skirt), high: point::add(spread.high, skirt) };
        let focus = Focus { bounds, sizes: point::scale(widths, 1.0 / CELLS_ACROSS) };
        is_sharp.then_some(Peak { focus, content: height * widths[..self.dim].iter().product::<f64>() })
    }

    /// The coordinate at which the load has fallen to `half` or else ends, and whether it has fallen.
    fn foot(&self, top: Point, half: f64, axis: usize, step: f64) -> (f64, bool) {
        let mut at = shifted(top, axis, FINEST * step);
        while self.inside(at).is_some_and(|height| height >= half) {
            at = shifted(at, axis, 0.2 * (at[axis] - top[axis]));
        }
        (at[axis].clamp(0.0, self.extent[axis]), self.inside(at).is_some())
    }
}

fn shifted(mut at: Point, axis: usize, by: f64) -> Point {
    at[axis] += by;
    at
}
