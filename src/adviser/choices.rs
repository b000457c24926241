//! Elements and meshes for subdomains that name none. They depend only on the model, not on the ranks or the history.

use serde::{Deserialize, Serialize};

use super::features::{FeatureFinder, Features};
use super::meshing::{Mesher, Meshing};
use super::unknowns_a_node;
use crate::mesh::figure::{Figure, Resolution, Transform};
use crate::mesh::generate::Focus;
use crate::mesh::point::significant;
use crate::mesh::{Bounds, Order, Shape};
use crate::model::{Element, Geometry, Subdomain};

/// What is known of a subdomain before it is meshed or refined.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Outline {
    pub bounds: Bounds,
    /// The area or the volume.
    pub measure: f64,
    /// Twice the volume over the surface.
    pub thickness: f64,
    /// The order and the number of points of the mesh that its lead holds: from its file, or made for `accuracy`.
    pub stored: Option<(Order, usize)>,
}

impl Outline {
    pub fn of(figure: &Figure, transform: &Transform) -> Self {
        let measure = figure.measure(transform);
        Self {
            bounds: figure.bounds(transform),
            measure,
            thickness: 2.0 * measure / figure.surface(transform),
            stored: None,
        }
    }
}

/// The element and the mesh that a solver agent is told to use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advice {
    pub element: Element,
    /// The size or the number of the cells. Set for every subdomain that the program meshes.
    pub resolution: Option<Resolution>,
    pub foci: Vec<Focus>,
}

/// The advice for one subdomain, and what the adviser keeps in mind of it.
pub struct Choice {
    pub advice: Advice,
    pub outline: Outline,
    pub features: Features,
    /// The number of nodes, refinement included. Like `cells`, it is an estimate until the lead has meshed.
    pub nodes: f64,
    pub cells: f64,
    /// The number of the neighbours' nodes that the subdomain is coupled to.
    pub ghosts: f64,
    pub nodes_a_cell: f64,
    /// The memory that the lead needs to find interfaces: its own faces, and the nearby faces of its neighbours.
    pub contact_bytes: f64,
    /// The number of nodes through the subdomain's thickness.
    pub layers: f64,
    /// The number of cells before `--refine`, as a fraction of the number after.
    pub unrefined: f64,
    /// Why this element was chosen, if the user left it open. `mesh_reason` says why the mesh was.
    pub element_reason: Option<String>,
    pub mesh_reason: Option<String>,
}

impl Choice {
    pub fn new(examiner: &FeatureFinder, outline: Outline, refinements: u32) -> Self {
        let (FeatureFinder { subdomain, neighbours, dim, .. }, features) = (*examiner, examiner.features(&outline));
        let (given, meshing) = match &subdomain.geometry.value {
            Geometry::Figure(figure) if outline.stored.is_none() => {
                let order = subdomain.element.map_or(Order::Second, Element::order);
                let contact =
                    smallest_contact(neighbours.iter().map(|other| outline.bounds.intersection(other.1)), dim);
                let mesher = Mesher { examiner, figure, features, order, budget: budget(examiner, order), contact };
                let given = subdomain.resolution.as_ref().map(|given| given.value);
                (given, given.is_none().then(|| mesher.meshing()))
            }
            _ => (None, None),
        };
        let resolution = meshing.as_ref().map(|meshing| meshing.resolution).or(given);
        let nodes = |element: Order, refinements: u32| {
            let intervals = element as usize as f64 * f64::from(refinements).exp2();
            estimate_nodes(subdomain, &outline, resolution, dim, intervals)
                * meshing.as_ref().map_or(1.0, |it| it.growth)
        };
        let (element, element_reason) = match subdomain.element {
            Some(given) => (given, None),
            None => {
                let unknowns = nodes(Order::Second, 0) * unknowns_a_node(subdomain, dim) as f64;
                let (order, reason) = order(examiner, &outline, features, meshing.is_none().then_some(unknowns));
                (Element::Lagrange(order), Some(reason))
            }
        };
        let (nodes, corners) = (nodes(element.order(), refinements), nodes(Order::First, refinements));
        let cells_a_block = if element == Element::Differences { 1.0 } else { cells_a_point(dim) };
        let cells = corners * cells_a_block;
        let (foci, mesh_reason) = meshing.map(|Meshing { foci, reason, .. }| (foci, reason)).unzip();
        let advice = Advice { element, resolution, foci: foci.unwrap_or_default() };
        Self {
            advice,
            outline,
            features,
            nodes,
            cells,
            ghosts: 0.0,
            contact_bytes: contact_bytes(examiner, &outline, corners),
            nodes_a_cell: [Shape::Triangle, Shape::Tetrahedron][dim - 2].node_count(element.order()) as f64,
            layers: nodes.cbrt(),
            unrefined: (-f64::from(refinements) * dim as f64).exp2(),
            element_reason,
            mesh_reason,
        }
    }

    /// The mean distance between neighbouring nodes.
    pub fn spacing(&self, dim: usize) -> f64 {
        (self.outline.measure / self.nodes).powf(1.0 / dim as f64)
    }

    pub fn peclet(&self, dim: usize) -> f64 {
        self.spacing(dim) * f64::from(self.advice.element.order() as u8) / (2.0 * self.features.diffusion_length)
    }
}

/// The grid cells for one subdomain: many where parts are few, and a bounded total where they are many.
fn budget(&FeatureFinder { model, subdomain, dim, is_start, .. }: &FeatureFinder, order: Order) -> f64 {
    let (total, fewest, most) = if dim == 2 { (65_536.0, 16.0, 1600.0) } else { (6000.0, 27.0, 1000.0) };
    // Time steps make each pass dear, and a mesh that adapts never gets coarser.
    let coarser = if model.time.is_some() || dim == 3 { 32.0 } else { 4.0 };
    let most = if is_start { most / coarser } else { most };
    let finer = if order == Order::First { f64::from(1 << dim) } else { 1.0 };
    let heavier = match () {
        _ if subdomain.fluid.is_some() && (is_start == (dim == 2)) && (dim == 3 || model.time.is_none()) => 3.0,
        _ if dim == 3 && subdomain.elasticity.is_some() => 2.0,
        _ => 1.0,
    };
    f64::clamp(total / model.subdomains.len() as f64, fewest, most) * finer / heavier
}

/// The order of the element, with the reason. If the user gave the mesh, `unknowns` counts them at second order.
fn order(examiner: &FeatureFinder, outline: &Outline, features: Features, unknowns: Option<f64>) -> (Order, String) {
    let affordable = if examiner.dim == 2 { 500_000.0 } else { 150_000.0 };
    let is_slender = outline.thickness < 0.02 * outline.bounds.diagonal();
    let need = match () {
        _ if features.poisson > 0.45 => Some("first order locks in a solid that is nearly incompressible"),
        _ if examiner.subdomain.elasticity.is_some() && is_slender => Some("first order is too stiff in a thin solid"),
        _ if features.wavelength < outline.bounds.diagonal() => Some("first order lets waves fall behind"),
        _ => None,
    };
    let reason = match (need, unknowns.unwrap_or(0.0)) {
        _ if let Some((order, _)) = outline.stored.filter(|stored| stored.0 > Order::First) => {
            return (
                order,
                format!("the mesh is of {} order", if order == Order::Second { "second" } else { "a higher" }),
            );
        }
        _ if examiner.subdomain.fluid.is_some() && examiner.is_start && unknowns.is_none() => {
            return (Order::Third, "a smooth flow gains most from a high order".into());
        }
        _ if examiner.subdomain.fluid.is_some() => "a fluid needs it",
        (Some(need), unknowns) if unknowns <= 3.0 * affordable => need,
        (_, unknowns) if unknowns <= affordable => "second order is far more accurate for its cost",
        (_, unknowns) => {
            let unknowns = significant(unknowns, 2);
            return (Order::First, format!("the mesh is fine already: second order would have {unknowns} unknowns"));
        }
    };
    (Order::Second, reason.to_owned())
}

/// The size of the smallest patch that a neighbour may touch.
pub fn smallest_contact(contacts: impl Iterator<Item = Bounds>, dim: usize) -> f64 {
    let size = |contact: Bounds| {
        let mut extent = contact.extent();
        extent[..dim].sort_by(f64::total_cmp);
        let is_patch = extent[1] > 1e-6 * contact.diagonal() && extent[1] > 1e3 * contact.round_off();
        is_patch.then(|| extent[1..dim].iter().product::<f64>().powf(1.0 / (dim - 1) as f64))
    };
    contacts.filter_map(size).fold(f64::INFINITY, f64::min)
}

/// The memory for finding the interfaces of a mesh with so many `corners`. It outweighs all else in a model of many
/// small parts.
fn contact_bytes(&FeatureFinder { neighbours, dim, .. }: &FeatureFinder, outline: &Outline, corners: f64) -> f64 {
    const OWN_FACE: f64 = 750.0;
    const OFFERED_FACE: f64 = 400.0;
    let edge = outline.measure.powf(1.0 / dim as f64) / (corners.powf(1.0 / dim as f64) - 1.0).max(1.0);
    let faces_a_block = (dim - 1) as f64;
    // The cells of a thin part are wider than the mean edge.
    let own = (2.0 * outline.measure / outline.thickness / edge.powi(dim as i32 - 1)).min(corners) * faces_a_block;
    let offered = |(_, other): &(usize, Bounds)| {
        let mut extent = outline.bounds.intersection(*other).extent().map(|it| it.max(0.0) / edge + 2.0);
        extent[..dim].sort_by(f64::total_cmp);
        (extent[1..dim].iter().product::<f64>() * faces_a_block).min(own / 2.0)
    };
    OWN_FACE * own + OFFERED_FACE * neighbours.iter().map(offered).sum::<f64>().min(4.0 * own)
}

fn cells_a_point(dim: usize) -> f64 {
    if dim == 2 { 2.0 } else { 6.0 }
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
            figure.estimated_cells(&subdomain.transform, size) / cells_a_point(dim) * power(intervals)
        }
        (_, _, stored) => {
            stored.map_or(0.0, |(order, points)| points as f64 * power(intervals / order as usize as f64))
        }
    }
}
