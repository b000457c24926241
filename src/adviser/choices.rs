//! Elements and mesh sizes for subdomains that name none. They depend on the model alone, never on the ranks.

use serde::{Deserialize, Serialize};

use super::unknowns_a_node;
use crate::mesh::figure::{Figure, Resolution, Transform};
use crate::mesh::{Bounds, Order, Point};
use crate::model::{Element, Geometry, Model, Subdomain};

/// What is known of a subdomain before it is meshed or refined.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Outline {
    pub bounds: Bounds,
    /// Twice the volume over the surface.
    pub thickness: f64,
    /// The order and the number of points of the mesh that its lead holds: from its file, or made for `accuracy`.
    pub stored: Option<(Order, usize)>,
}

impl Outline {
    pub fn of(figure: &Figure, transform: &Transform) -> Self {
        let thickness = 2.0 * figure.measure(transform) / figure.surface(transform);
        Self { bounds: figure.bounds(transform), thickness, stored: None }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Advice {
    pub element: Element,
    /// Set for every subdomain that the program meshes.
    pub resolution: Option<Resolution>,
    /// An estimate, refinement included.
    pub nodes: f64,
}

/// `neighbours` lists, for each subdomain, those whose bounds are near its own.
pub fn advise(
    model: &Model,
    dim: usize,
    outlines: &[Outline],
    neighbours: &[Vec<usize>],
    refinements: u32,
) -> Vec<Advice> {
    // Second-order grid cells for one subdomain: many where parts are few, and a bounded total where they are many.
    let (total, fewest, most) = if dim == 2 { (65_536.0, 16.0, 1600.0) } else { (6000.0, 27.0, 1000.0) };
    // Refinement for `accuracy` starts lower.
    let most = if model.solve.accuracy.is_some() { most / 4.0 } else { most };
    let budget = f64::clamp(total / model.subdomains.len() as f64, fewest, most);
    let advise_one = |(index, subdomain): (usize, &Subdomain)| {
        let resolution = match &subdomain.geometry.value {
            Geometry::Figure(figure) if outlines[index].stored.is_none() => {
                Some(subdomain.resolution.as_ref().map(|given| given.value).unwrap_or_else(|| {
                    let contacts = neighbours[index]
                        .iter()
                        .map(|&other| outlines[index].bounds.intersection(outlines[other].bounds));
                    let finer = if subdomain.element.is_some_and(|element| element.order() == Order::First) {
                        1 << dim
                    } else {
                        1
                    };
                    default_resolution(
                        subdomain,
                        figure,
                        budget * f64::from(finer) / if dim == 3 && subdomain.elasticity.is_some() { 2.0 } else { 1.0 },
                        smallest_contact(contacts, dim),
                    )
                }))
            }
            _ => None,
        };
        let nodes = |element: Order, refinements: u32| {
            let intervals = element as usize as f64 * f64::from(refinements).exp2();
            estimate_nodes(subdomain, &outlines[index], resolution, dim, intervals)
        };
        // Second order is far more accurate for its cost, unless the user's mesh is fine already.
        let is_curved = matches!(outlines[index].stored, Some((Order::Second, _)));
        let is_affordable = nodes(Order::Second, 0) * unknowns_a_node(subdomain, dim) as f64
            <= if dim == 2 { 500_000.0 } else { 150_000.0 };
        let element = subdomain.element.unwrap_or(Element::Lagrange(if is_curved || is_affordable {
            Order::Second
        } else {
            Order::First
        }));
        Advice { element, resolution, nodes: nodes(element.order(), refinements) }
    };
    model.subdomains.iter().enumerate().map(advise_one).collect()
}

/// The size of the smallest patch that a neighbour may touch.
fn smallest_contact(contacts: impl Iterator<Item = Bounds>, dim: usize) -> f64 {
    let size = |contact: Bounds| {
        let mut extent = contact.extent();
        extent[..dim].sort_by(f64::total_cmp);
        let is_patch = extent[1] > 1e-6 * contact.diagonal() && extent[1] > 1e3 * contact.round_off();
        is_patch.then(|| extent[1..dim].iter().product::<f64>().powf(1.0 / (dim - 1) as f64))
    };
    contacts.filter_map(size).fold(f64::INFINITY, f64::min)
}

/// About `budget` grid cells; or several times that, to resolve a thin shape or a small neighbour.
fn default_resolution(subdomain: &Subdomain, figure: &Figure, budget: f64, contact: f64) -> Resolution {
    let (dim, transform) = (figure.dim(), &subdomain.transform);
    let most = budget * if dim == 2 { 16.0 } else { 6.0 };
    let Some(extent) = figure.grid_extent(transform) else {
        let area = figure.measure(transform);
        let size_for = |cells: f64| (area / cells).sqrt().max(figure.surface(transform) / cells);
        let half_thickness = area / figure.surface(transform);
        return Resolution::Size(size_for(budget).min(half_thickness).min(contact / 4.0).max(size_for(most)));
    };
    let size = grid_size(extent, dim, budget).min(contact / 4.0).max(grid_size(extent, dim, most));
    Resolution::AboutCells(grid_counts(extent, dim, size).map(|count| count as usize))
}

fn grid_counts(extent: Point, dim: usize, size: f64) -> Point {
    let fewest = if dim == 2 { 4.0 } else { 2.0 };
    std::array::from_fn(|axis| if axis < dim { (extent[axis] / size + 0.01).round().max(fewest) } else { 1.0 })
}

/// The edge length that gives about this many grid cells, when thin directions keep a few cells whatever it is.
fn grid_size(extent: Point, dim: usize, cells: f64) -> f64 {
    let longest = extent.into_iter().fold(0.0, f64::max);
    let sizes = std::iter::successors(Some(longest), |size| Some(size / 1.03));
    let fitting = sizes.take_while(|&size| grid_counts(extent, dim, size).iter().product::<f64>() <= cells);
    fitting.last().unwrap_or(longest)
}

/// `intervals` is the number of steps from node to node along one edge of the unrefined mesh.
fn estimate_nodes(
    subdomain: &Subdomain,
    outline: &Outline,
    resolution: Option<Resolution>,
    dim: usize,
    intervals: f64,
) -> f64 {
    let power = |intervals: f64| intervals.powi(dim as i32);
    match (&subdomain.geometry.value, resolution, outline.stored) {
        (_, Some(Resolution::Cells(counts) | Resolution::AboutCells(counts)), _) => {
            counts[..dim].iter().map(|&count| count as f64 * intervals + 1.0).product()
        }
        (Geometry::Figure(figure), Some(size), _) => {
            let cells_a_point = if dim == 2 { 2.0 } else { 6.0 };
            figure.estimated_cells(&subdomain.transform, size) / cells_a_point * power(intervals)
        }
        (_, _, stored) => {
            stored.map_or(0.0, |(order, points)| points as f64 * power(intervals / order as usize as f64))
        }
    }
}
