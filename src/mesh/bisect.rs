//! Recursive coordinate bisection of cells, which both splits a subdomain and orders a piece for elimination.

use std::ops::Range;

use rayon::prelude::*;

use super::Mesh;
use super::point::{self, Bounds, Point};

/// A cell, placed at the centre of its bounding box. The simplices of one grid cell thus coincide, and no cut
/// runs between them.
#[derive(Clone, Copy)]
pub struct Site {
    at: [f32; 3],
    pub cell: u32,
}

impl Site {
    /// `at` is relative to a corner of the whole, in units of its diagonal.
    #[inline]
    pub fn new(at: Point, cell: u32) -> Self {
        Self { at: [at[0] as f32, at[1] as f32, at[2] as f32], cell }
    }
}

pub struct Sites {
    pub sites: Vec<Site>,
    /// The mean extent of a cell along each axis, in units of the mesh's diagonal.
    pub cell_extent: Point,
}

impl Sites {
    /// If it `merges`, one site stands for each run of cells that coincide. The list tells
    /// for each cell whether it goes on with a run.
    pub fn in_runs(mesh: &Mesh, merges: bool) -> (Self, Vec<bool>) {
        const SHARE: usize = 3 << 13;
        let (bounds, mut follows) = (mesh.bounds(), vec![false; mesh.cell_count()]);
        let of_share = |(share, follows): (usize, &mut [bool])| {
            let (first, mut sites) = (share * SHARE, Vec::<Site>::with_capacity(follows.len()));
            let extent = place(mesh, bounds, first..first + follows.len(), |site| match sites.last() {
                Some(last) if merges && last.at == site.at => follows[site.cell as usize - first] = true,
                _ => sites.push(site),
            });
            sites.shrink_to_fit();
            (sites, extent)
        };
        let (sites, extents): (Vec<_>, Vec<_>) = follows.par_chunks_mut(SHARE).enumerate().map(of_share).unzip();
        (Self { sites: sites.concat(), cell_extent: extents.into_iter().fold([0.0; 3], point::add) }, follows)
    }
}

/// Visits the sites of some cells, and returns their part of the mean extent.
#[inline(always)]
fn place(mesh: &Mesh, bounds: Bounds, cells: Range<usize>, mut visit: impl FnMut(Site)) -> Point {
    let (inverse_diagonal, mut extent) = (1.0 / bounds.diagonal(), [0.0; 3]);
    for cell in cells {
        let own = match *mesh.cell_nodes(cell, super::Order::First) {
            [a, b, c] => Bounds::around([mesh.point(a), mesh.point(b), mesh.point(c)]),
            [a, b, c, d] => Bounds::around([mesh.point(a), mesh.point(b), mesh.point(c), mesh.point(d)]),
            ref corners => Bounds::of(corners.iter().map(|&node| mesh.point(node))),
        };
        extent = point::add(extent, own.extent());
        visit(Site::new(point::scale(point::sub(own.centre(), bounds.low), inverse_diagonal), cell as u32));
    }
    point::scale(extent, inverse_diagonal / mesh.cell_count() as f64)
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
