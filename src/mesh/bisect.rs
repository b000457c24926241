//! Recursive coordinate bisection of cells, which both splits a subdomain and orders a piece for elimination.

use super::Mesh;
use super::point::{self, Bounds, Point};

/// A cell, placed at the centre of its bounding box. The simplices of one grid cell thus coincide, and no cut
/// runs between them.
#[derive(Clone, Copy)]
pub struct Site {
    at: [f32; 3],
    pub cell: u32,
}

pub struct Sites {
    pub sites: Vec<Site>,
    /// The mean extent of a cell along each axis, in units of the mesh's diagonal.
    pub cell_extent: Point,
}

impl Sites {
    pub fn of(mesh: &Mesh) -> Self {
        let bounds = mesh.bounds();
        let inverse_diagonal = 1.0 / bounds.diagonal();
        let mut extent = [0.0; 3];
        let place = |cell: usize| {
            let own = Bounds::of(mesh.cell_nodes(cell, super::Order::First).iter().map(|&node| mesh.point(node)));
            extent = point::add(extent, own.extent());
            let at = point::scale(point::sub(own.centre(), bounds.low), inverse_diagonal);
            Site { at: at.map(|x| x as f32), cell: cell as u32 }
        };
        let sites: Vec<Site> = (0..mesh.cell_count()).map(place).collect();
        Self { cell_extent: point::scale(extent, inverse_diagonal / sites.len() as f64), sites }
    }
}

/// Moves about `fraction` of two or more sites to the front, and returns how many: at least one, and not all.
/// The cut is across the axis along which they spread over the most `units`.
pub fn bisect(sites: &mut [Site], fraction: f64, units: Point) -> usize {
    let (mut low, mut high, mut sum) = (sites[0].at, sites[0].at, [0.0; 3]);
    for site in sites.iter() {
        for axis in 0..3 {
            let x = site.at[axis];
            low[axis] = if x < low[axis] { x } else { low[axis] };
            high[axis] = if x > high[axis] { x } else { high[axis] };
            sum[axis] += f64::from(x);
        }
    }
    let range = |axis: usize| f64::from(high[axis] - low[axis]);
    let spread = |axis: usize| if range(axis) > 0.0 { range(axis) / units[axis] } else { 0.0 };
    let axis = (0..3).max_by(|&a, &b| spread(a).total_cmp(&spread(b))).expect("there are three axes");
    if range(axis) == 0.0 {
        return sites.len() / 2;
    }
    // The mean stands in for the median: it takes one pass, and callers adapt to the count that they get.
    let threshold = (sum[axis] / sites.len() as f64 + (fraction - 0.5) * range(axis)) as f32;
    let threshold = threshold.clamp(low[axis].next_up(), high[axis]);
    let mut front = 0;
    for next in 0..sites.len() {
        let is_before = sites[next].at[axis] < threshold;
        sites.swap(front, next);
        front += usize::from(is_before);
    }
    front
}
