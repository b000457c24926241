//! Finds where a source is concentrated: samples it on a lattice, climbs to each summit, and measures its width there.

use itertools::{Itertools, iproduct};

use crate::mesh::generate::Focus;
use crate::mesh::{Bounds, Point, point};

const CELLS_ACROSS: f64 = 4.0;
const MOST_CLIMBS: usize = 24;
/// More peaks than this are a band or a pattern, and get one focus around them all.
const MOST_PEAKS: usize = 6;
/// A peak counts if it holds this part of the whole source.
const NOTABLE: f64 = 0.01;
/// The finest detail, in steps of the lattice.
const FINEST: f64 = 1e-3;

pub struct Landscape<'a> {
    /// Finite, and not negative.
    pub height: &'a dyn Fn(Point) -> f64,
    pub bounds: Bounds,
    pub dim: usize,
    /// The cells of the plain mesh along each axis.
    pub counts: [usize; 3],
}

impl Landscape<'_> {
    /// Those that the plain mesh is too coarse for.
    pub fn peaks(&self) -> Vec<Focus> {
        let counts: [usize; 3] = std::array::from_fn(|axis| if axis < self.dim { 2 * self.counts[axis] } else { 1 });
        let steps: Point = std::array::from_fn(|axis| self.bounds.extent()[axis] / counts[axis] as f64);
        let sites = iproduct!(0..counts[2], 0..counts[1], 0..counts[0]).map(|(k, j, i)| [i, j, k]).collect_vec();
        let place = |site: [usize; 3]| -> Point {
            std::array::from_fn(|axis| self.bounds.low[axis] + (site[axis] as f64 + 0.5) * steps[axis])
        };
        let heights = sites.iter().map(|&site| (self.height)(place(site))).collect_vec();
        let whole = heights.iter().sum::<f64>() * steps[..self.dim].iter().product::<f64>();
        let is_summit = |&index: &usize| {
            let beats_neighbours = |(axis, stride): (usize, usize)| {
                (sites[index][axis] == 0 || heights[index - stride] < heights[index])
                    && (sites[index][axis] + 1 == counts[axis] || heights[index + stride] <= heights[index])
            };
            heights[index] > 0.0 && [1, counts[0], counts[0] * counts[1]].into_iter().enumerate().all(beats_neighbours)
        };
        // Summits that differ by round-off alone keep their order, so that no choice depends on the units.
        let summits = (0..sites.len()).filter(is_summit).sorted_by_key(|&index| {
            (-1e6 * heights[index] * steps[..self.dim].iter().product::<f64>() / whole).round() as i64
        });
        let (summits, mut peaks) = (summits.collect_vec(), Vec::<Focus>::new());
        for &index in summits.iter().step_by(summits.len().div_ceil(MOST_CLIMBS).max(1)) {
            let top = self.climb(place(sites[index]), steps);
            let spread = self.spread(top, steps);
            let widths = spread.extent();
            let is_sharp = (0..self.dim).any(|axis| widths[axis] / CELLS_ACROSS < 1.5 * steps[axis]);
            let is_notable = (self.height)(top) * widths[..self.dim].iter().product::<f64>() >= NOTABLE * whole;
            if is_sharp && is_notable && !peaks.iter().any(|peak| peak.bounds.contains(top)) {
                let skirt = point::scale(widths, 0.5);
                let bounds = Bounds { low: point::sub(spread.low, skirt), high: point::add(spread.high, skirt) };
                peaks.push(Focus { bounds, sizes: point::scale(widths, 1.0 / CELLS_ACROSS) });
            }
        }
        if peaks.len() > MOST_PEAKS { Vec::from_iter(hull(peaks)) } else { peaks }
    }

    fn shifted(&self, mut at: Point, axis: usize, by: f64) -> Point {
        at[axis] = (at[axis] + by).clamp(self.bounds.low[axis], self.bounds.high[axis]);
        at
    }

    fn climb(&self, start: Point, steps: Point) -> Point {
        let (mut top, mut height, mut stride) = (start, (self.height)(start), 0.5);
        for _ in 0..100 {
            let moves =
                iproduct!(0..self.dim, [-stride, stride]).map(|(axis, by)| self.shifted(top, axis, by * steps[axis]));
            match moves.map(|at| (at, (self.height)(at))).find(|next| next.1 > height * (1.0 + 1e-9)) {
                Some(higher) => (top, height) = higher,
                None if stride > FINEST => stride /= 2.0,
                None => break,
            }
        }
        top
    }

    /// Along each axis, to where the height has halved.
    fn spread(&self, top: Point, steps: Point) -> Bounds {
        let half = 0.5 * (self.height)(top);
        let foot = |(axis, sign): (usize, f64)| {
            let distances = std::iter::successors(Some(FINEST * steps[axis]), |distance| Some(1.2 * distance));
            let path = distances.take_while(|&distance| distance < 1.2 * self.bounds.extent()[axis]);
            let path = path.map(|distance| self.shifted(top, axis, sign * distance));
            path.find_or_last(|&at| (self.height)(at) < half).unwrap_or(top)
        };
        Bounds::of(iproduct!(0..self.dim, [-1.0, 1.0]).map(foot))
    }
}

pub fn hull(foci: Vec<Focus>) -> Option<Focus> {
    foci.into_iter().reduce(|a, b| Focus {
        bounds: a.bounds.union(b.bounds),
        sizes: std::array::from_fn(|axis| a.sizes[axis].min(b.sizes[axis])),
    })
}
