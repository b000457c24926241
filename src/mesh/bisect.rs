//! Recursive coordinate bisection, which splits a subdomain, orders a piece for elimination and sorts faces into a tree.

use super::point::Point;

/// Where a cell, a node or a face lies.
#[derive(Clone, Copy)]
pub struct Site {
    at: [f32; 3],
    pub index: u32,
}

impl Site {
    /// `at` is relative to a corner of the whole, in units of its diagonal.
    #[inline]
    pub fn new(at: Point, index: u32) -> Self {
        Self { at: [at[0] as f32, at[1] as f32, at[2] as f32], index }
    }

    #[inline]
    pub fn coincides(&self, other: &Self) -> bool {
        self.at == other.at
    }
}

/// What a cut needs to know of some sites.
#[derive(Clone, Copy)]
pub struct Spread {
    low: [f32; 3],
    high: [f32; 3],
    sum: [f64; 3],
    count: usize,
}

impl Spread {
    pub const EMPTY: Self = Self { low: [f32::INFINITY; 3], high: [f32::NEG_INFINITY; 3], sum: [0.0; 3], count: 0 };

    #[inline]
    pub fn of<'s>(sites: impl IntoIterator<Item = &'s Site>) -> Self {
        let mut spread = Self::EMPTY;
        for &Site { at, .. } in sites {
            spread.add(&Self { low: at, high: at, sum: [at[0].into(), at[1].into(), at[2].into()], count: 1 });
        }
        spread
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        for axis in 0..3 {
            self.low[axis] = if other.low[axis] < self.low[axis] { other.low[axis] } else { self.low[axis] };
            self.high[axis] = if other.high[axis] > self.high[axis] { other.high[axis] } else { self.high[axis] };
            self.sum[axis] += other.sum[axis];
        }
        self.count += other.count;
    }

    /// The cut that has about `fraction` of the sites before it: at least one, and not all. It is across the axis along
    /// which the sites spread over the most `units`. There is none if they coincide.
    pub fn cut(&self, fraction: f64, units: Point) -> Option<Cut> {
        let range = |axis: usize| f64::from(self.high[axis] - self.low[axis]);
        let spread = |axis: usize| if range(axis) > 0.0 { range(axis) / units[axis] } else { 0.0 };
        let axis = (0..3).max_by(|&a, &b| spread(a).total_cmp(&spread(b))).filter(|&axis| range(axis) > 0.0)?;
        // The mean stands in for the median: it takes one pass, and callers adapt to the count that they get.
        let threshold = (self.sum[axis] / self.count as f64 + (fraction - 0.5) * range(axis)) as f32;
        Some(Cut { axis, threshold: threshold.clamp(self.low[axis].next_up(), self.high[axis]) })
    }
}

#[derive(Clone, Copy)]
pub struct Cut {
    axis: usize,
    threshold: f32,
}

impl Cut {
    #[inline]
    pub fn has_before(self, site: &Site) -> bool {
        site.at[self.axis] < self.threshold
    }

    /// Whether all these sites lie before the cut, or all after it. None if the cut runs between them.
    #[inline]
    pub fn has_all_before(self, sites: &Spread) -> Option<bool> {
        let [first, last] = [sites.low[self.axis], sites.high[self.axis]].map(|x| x < self.threshold);
        (first == last).then_some(first)
    }
}

/// Moves about half of two or more sites to the front, and returns how many.
pub fn bisect(sites: &mut [Site], units: Point) -> usize {
    let Some(cut) = Spread::of(&*sites).cut(0.5, units) else { return sites.len() / 2 };
    let mut front = 0;
    for next in 0..sites.len() {
        let is_before = cut.has_before(&sites[next]);
        sites.swap(front, next);
        front += usize::from(is_before);
    }
    front
}
