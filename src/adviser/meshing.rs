//! The mesh of a figure that names none: one size throughout, and smaller cells where its features need them.

use std::f64::consts::TAU;

use itertools::{Itertools, iproduct};

use super::features::{FeatureFinder, Features};
use crate::mesh::figure::{Figure, Resolution, Transform};
use crate::mesh::generate::{Focus, graded};
use crate::mesh::point::significant;
use crate::mesh::{Bounds, Order, Point};

/// The least angle of a re-entrant corner that gets finer cells. Flatter ones are hardly singular, and mostly stand for
/// curves.
const REENTRANT_DEGREES: f64 = 220.0;
const MOST_CORNERS: usize = 64;
const FINER_AT_CORNERS: f64 = 24.0;
/// How far a wave may fall behind on its way across the part, in radians.
const PHASE_ERROR: f64 = 2e-3;
/// The thinnest cell, as a fraction of the part's diagonal. Thinner cells come near the touching distance.
const THINNEST: f64 = 1e-4;

pub struct Meshing {
    pub resolution: Resolution,
    pub foci: Vec<Focus>,
    /// About how many times the foci multiply the cells.
    pub growth: f64,
    pub reason: String,
}

pub struct Mesher<'a> {
    pub examiner: &'a FeatureFinder<'a>,
    pub figure: &'a Figure,
    pub features: Features,
    pub order: Order,
    /// The number of grid cells for a part without features.
    pub budget: f64,
    /// The size of the smallest patch that a neighbour may touch.
    pub contact: f64,
}

impl<'a> Mesher<'a> {
    fn transform(&self) -> &Transform {
        &self.examiner.subdomain.transform
    }

    /// Whether the mesh must resolve the equation's features by itself. It need not if it will adapt, which finds all
    /// that shows on a coarse mesh, or for an outside solver, which has an equation of its own.
    fn is_final(&self) -> bool {
        !self.examiner.is_start && self.examiner.subdomain.solver.is_none()
    }

    /// The fewest cells along an axis of a grid.
    fn fewest(&self) -> f64 {
        let fewest = if self.figure.dim() == 2 { 4.0 } else { 2.0 };
        if self.examiner.is_start { fewest / 2.0 } else { fewest }
    }

    fn most_cells(&self) -> f64 {
        self.budget * if self.figure.dim() == 2 { 16.0 } else { 6.0 }
    }

    pub fn meshing(&self) -> Meshing {
        let (dim, fewest, (size, reason)) = (self.figure.dim(), self.fewest(), self.size());
        let grid = self.figure.grid_extent(self.transform());
        let extent = grid.unwrap_or_else(|| self.own_bounds().extent().map(|own| own * self.transform().scale));
        // A thin polygon leaves most of its bounds empty.
        let counts = grid_counts(extent, dim, fewest, size.max(grid_size(extent, dim, fewest, 100.0 * self.budget)));
        let counts = counts.map(|count| count as usize);
        let resolution = match grid {
            Some(extent) => Resolution::AboutCells(grid_counts(extent, dim, fewest, size).map(|count| count as usize)),
            None => Resolution::Size(size),
        };
        let own_size = size / self.transform().scale;
        let edges = std::array::from_fn(|axis| self.own_bounds().extent()[axis] / counts[axis] as f64);
        let if_final = |foci: fn(&FeatureFinder<'a>, &Figure, f64) -> Vec<Focus>| {
            if self.is_final() { foci(self.examiner, self.figure, own_size) } else { Vec::new() }
        };
        let kinds = [
            (self.examiner.sharp_source(self.figure, edges), "at the sharp source".to_owned()),
            (self.examiner.sharp_initial(self.figure, edges), "at the sharp initial value".to_owned()),
            (self.examiner.sharp_loads(self.figure, edges), "at the sharp load".to_owned()),
            (if_final(FeatureFinder::ends_of_boundaries), "where a boundary ends".to_owned()),
            (if_final(FeatureFinder::ends_of_neighbours), "around a small neighbour".to_owned()),
            (self.corners(own_size), "at the re-entrant corners".to_owned()),
            (self.layers(counts), format!("along the sides, where a layer is {} thick", length(self.features.layer))),
            (Vec::from_iter(self.bore(counts)), "at the narrow bore".to_owned()),
        ];
        let places = kinds.iter().filter(|kind| !kind.0.is_empty()).map(|kind| &kind.1).join(" and ");
        let reason = if places.is_empty() { reason } else { format!("{reason}; finer {places}") };
        let mut foci = kinds.into_iter().flat_map(|kind| kind.0).collect_vec();
        let plain = self.cells(&[], counts, own_size);
        while self.cells(&foci, counts, own_size) > plain + self.most_cells().max(2.0 * plain) {
            foci.iter_mut().for_each(|focus| focus.sizes = focus.sizes.map(|size| 2.0 * size));
        }
        Meshing { resolution, growth: self.cells(&foci, counts, own_size) / plain, foci, reason }
    }

    fn own_bounds(&self) -> Bounds {
        self.figure.bounds(&Transform::default())
    }

    /// The edge length that gives about this many grid cells.
    fn size_for(&self, cells: f64) -> f64 {
        let (figure, transform) = (self.figure, self.transform());
        match figure.grid_extent(transform) {
            Some(extent) => grid_size(extent, figure.dim(), self.fewest(), cells),
            None => (figure.measure(transform) / cells).sqrt().max(figure.surface(transform) / cells),
        }
    }

    /// The least of the sizes that the features ask for, each within its own allowance of cells.
    fn size(&self) -> (f64, String) {
        let (figure, transform, Features { wavelength, layer, diffusion_length, .. }) =
            (self.figure, self.transform(), self.features);
        let (is_grid, usual) = (figure.grid_extent(transform).is_some(), self.size_for(self.budget));
        let mut best = (usual, "the usual number of cells for a part of this model".to_owned());
        let mut ask = |wanted: f64, most: f64, reason: &dyn Fn(f64) -> String| {
            let granted = if wanted < best.0 { wanted.max(self.size_for(most)) } else { wanted };
            if granted < best.0 {
                best = (granted, reason(granted));
            }
        };
        let half_thickness = figure.measure(transform) / figure.surface(transform);
        if !is_grid {
            ask(half_thickness, self.most_cells(), &|_| {
                format!("the part is only {} thick", length(2.0 * half_thickness))
            });
        }
        ask(self.contact / 4.0, self.most_cells(), &|_| format!("a neighbour is only {} wide", length(self.contact)));
        if self.is_final() {
            let peclet = |size: f64| length(size / (2.0 * diffusion_length));
            ask(2.0 * diffusion_length, 3.0 * self.budget, &|size| {
                format!(
                    "the flow is strong: cells of the usual size have a Peclet number of {}, and these of {}",
                    peclet(usual),
                    peclet(size)
                )
            });
        }
        if self.is_final() && !is_grid {
            ask(layer, 4.0 * self.budget, &|_| format!("a layer along the rim is {} thick", length(layer)));
        }
        let phase = TAU * figure.bounds(transform).diagonal() / wavelength;
        let radians_a_cell = match self.order {
            Order::First => (24.0 * 10.0 * PHASE_ERROR / phase).sqrt(),
            _ => (1440.0 * PHASE_ERROR / phase).powf(0.25),
        };
        let allowance = self.budget * if figure.dim() == 2 { 64.0 } else { 8.0 };
        ask(radians_a_cell * wavelength / TAU, allowance, &|size| {
            format!("the waves are {} long, which is {} cells", length(wavelength), length(wavelength / size))
        });
        best
    }

    fn corners(&self, size: f64) -> Vec<Focus> {
        let corners = self.figure.corners_wider_than(REENTRANT_DEGREES);
        let focus = |&at: &Point| Focus { bounds: Bounds::of([at]), sizes: [size / FINER_AT_CORNERS; 3] };
        corners.iter().filter(|_| self.is_final() && corners.len() <= MOST_CORNERS).map(focus).collect()
    }

    /// Foci at the boundary layers along the sides of a grid.
    fn layers(&self, counts: [usize; 3]) -> Vec<Focus> {
        let (bounds, layer) = (self.own_bounds(), self.features.layer / self.transform().scale);
        let is_wanted = self.is_final() && self.figure.grid_extent(self.transform()).is_some();
        let axes =
            (0..self.figure.dim()).filter(|&axis| is_wanted && layer < bounds.extent()[axis] / counts[axis] as f64);
        let focus = |(axis, side): (usize, Point)| {
            let mut focus = Focus { bounds, sizes: [bounds.diagonal(); 3] };
            (focus.bounds.low[axis], focus.bounds.high[axis]) = (side[axis], side[axis]);
            focus.sizes[axis] = (0.35 * layer * f64::from(self.order as u8)).max(THINNEST * bounds.diagonal());
            focus
        };
        iproduct!(axes, [bounds.low, bounds.high]).map(focus).collect()
    }

    /// A focus at the inner side of an axisymmetric grid that starts near the axis, as around a well: `u` varies as the
    /// radius's logarithm there.
    fn bore(&self, counts: [usize; 3]) -> Option<Focus> {
        let (mut bounds, transform) = (self.own_bounds(), self.transform());
        let (radius, width) = (transform.apply(bounds.low)[0] / transform.scale, bounds.extent()[0]);
        let is_upright_grid = self.figure.grid_extent(transform).is_some() && transform.degrees == 0.0;
        let is_narrow = (1e-5 * width..2.0 * width / counts[0] as f64).contains(&radius);
        let sizes = [0.5 * radius, bounds.diagonal(), bounds.diagonal()];
        bounds.high[0] = bounds.low[0];
        (self.examiner.model.is_axisymmetric && self.is_final() && is_upright_grid && is_narrow)
            .then_some(Focus { bounds, sizes })
    }

    /// About how many grid cells, or pairs of triangles, the mesh has with these foci.
    fn cells(&self, foci: &[Focus], counts: [usize; 3], size: f64) -> f64 {
        let (bounds, own) = (self.own_bounds(), Transform::default());
        if self.figure.grid_extent(&own).is_some() {
            let intervals = |axis: usize| {
                let line = |index| bounds.low[axis] + bounds.extent()[axis] * index as f64 / counts[axis] as f64;
                graded(&(0..=counts[axis]).map(line).collect_vec(), axis, foci).len() as f64 - 1.0
            };
            return (0..self.figure.dim()).map(intervals).product();
        }
        let added = |focus: &Focus| {
            let [across, up, _] = focus.bounds.intersection(bounds).extent().map(|it| it.max(0.0) / focus.least_size());
            2.5 * across * up + 8.0 * (across + up) + 15.0 * (size / focus.least_size()).log2()
        };
        self.figure.measure(&own) / (size * size)
            + foci.iter().filter(|it| it.least_size() < size).map(added).sum::<f64>()
    }
}

fn length(value: f64) -> String {
    significant(value, 2)
}

fn grid_counts(extent: Point, dim: usize, fewest: f64, size: f64) -> Point {
    std::array::from_fn(|axis| if axis < dim { (extent[axis] / size + 0.01).round().max(fewest) } else { 1.0 })
}

/// The edge length that gives about this many grid cells, when thin directions keep a few cells whatever it is.
fn grid_size(extent: Point, dim: usize, fewest: f64, cells: f64) -> f64 {
    let longest = extent.into_iter().fold(0.0, f64::max);
    let sizes = std::iter::successors(Some(longest), |size| Some(size / 1.03));
    let fitting = sizes.take_while(|&size| grid_counts(extent, dim, fewest, size).iter().product::<f64>() <= cells);
    fitting.last().unwrap_or(longest)
}
