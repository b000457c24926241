//! The mesh of an outside part, from what its solver states: cells, faces, or bare points. Bare points are the nodes of
//! faces if they can be, and else samples on the faces of a mesh of the shape.

use itertools::Itertools;

use crate::agent::part::Part;
use crate::mesh::contact::Skin;
use crate::mesh::figure::Resolution;
use crate::mesh::stated::{Outline, Seating, faces_through};
use crate::mesh::{Bounds, Mesh, Order, Point, generate, point};
use crate::model::Geometry;
use crate::outside::Offer;

/// The core of a mesh with fins has at most about this many nodes.
const CORE_NODES: f64 = 20_000.0;
/// The faces under samples are this many times wider than the samples' spacing, in 2D and in 3D. Finer ones would have
/// patterns that the samples cannot see.
const WIDER: [f64; 2] = [1.15, 1.4];

/// What a solver's bare points are taken for.
pub enum Bare {
    /// Nodes, or the solver states cells or faces.
    Nodes,
    /// Nodes so far. If their faces end short of a contact, they are samples. They then need this `mesh`, unless they
    /// are paired with a neighbour's, and have these `areas`.
    Doubtful {
        points: Vec<Point>,
        mesh: Box<Mesh>,
        areas: Option<Vec<f64>>,
    },
    Samples(Vec<Point>),
}

struct Unmarked;

impl generate::Marks for Unmarked {
    fn breaks(&self, _: &dyn Fn(f64) -> Point) -> Vec<f64> {
        Vec::new()
    }

    fn crossings(&self, _: &dyn Fn(f64) -> Point) -> Vec<f64> {
        Vec::new()
    }
}

/// A mesh of the shape with cells of about this size, unless the shape comes with its own. A face has that many
/// `intervals` between its nodes.
fn core(part: &Part, size: f64, intervals: f64) -> Option<Mesh> {
    let (Geometry::Figure(figure), transform) = (&part.subdomain.geometry.value, &part.subdomain.transform) else {
        return None;
    };
    let dim = part.mesh.dim as f64;
    let by_volume = (figure.measure(transform) / CORE_NODES).powf(1.0 / dim);
    let least = intervals * by_volume.max((figure.surface(transform) / CORE_NODES).powf(1.0 / (dim - 1.0)));
    generate::mesh(figure, transform, Resolution::Size(size.max(least)), Order::First, 0, &Unmarked).ok()
}

fn with_fins(part: &Part, outline: &Outline, points: &[Point], faces: &[Vec<usize>]) -> Result<Mesh, String> {
    let extent = |face: &Vec<usize>| Bounds::of(face.iter().filter_map(|&node| points.get(node).copied())).diagonal();
    let (dim, size) = (part.mesh.dim as f64, faces.iter().map(extent).sum::<f64>() / faces.len() as f64);
    let intervals = |face: &Vec<usize>| if face.len() > 4 || dim == 2.0 && face.len() == 3 { 2.0 } else { 1.0 };
    let core = faces.first().and_then(|face| core(part, size / (dim - 1.0).sqrt(), intervals(face)));
    Mesh::from_faces(outline, core.as_ref().unwrap_or(&part.mesh), points, faces)
}

/// The mesh whose faces are the sampled patches of the shape.
fn under_samples(part: &Part, outline: &Outline, seating: &Seating, samples: &[Point]) -> Result<Mesh, String> {
    let core = core(part, WIDER[part.mesh.dim - 2] * seating.spacing(), 1.0);
    let core = core.as_ref().unwrap_or(&part.mesh);
    let skin = Skin::of(core, Order::First);
    let faces = Seating::new(&Outline { mesh: core, skin: &skin }, samples)?.sampled_faces();
    let nodes = faces.iter().flat_map(|&face| &skin.faces[face].nodes).copied().sorted().dedup().collect_vec();
    let row = |&face: &usize| skin.faces[face].nodes.iter().map(|node| nodes.partition_point(|it| it < node)).collect();
    let points = nodes.iter().map(|&node| core.point(node)).collect_vec();
    Mesh::from_faces(outline, core, &points, &faces.iter().map(row).collect_vec())
}

fn from_bare_points(part: &Part, outline: &Outline, points: &[Point]) -> Result<(Mesh, Bare), String> {
    if let Some(&twice) = points.iter().duplicates_by(|x| x.map(|along| (along + 0.0).to_bits())).next() {
        return Err(format!("it lists the point {} twice", point::describe(twice, part.mesh.dim)));
    }
    let seating = Seating::new(outline, points)?;
    let joined = faces_through(outline, points).and_then(|faces| with_fins(part, outline, points, &faces));
    let sampled = || under_samples(part, outline, &seating, points);
    Ok(match joined {
        Ok(mesh) if seating.reaches_an_edge() => (mesh, Bare::Nodes),
        // Only a neighbour can show whether the points reach the ends of the interface.
        Ok(mesh) if !part.brief.neighbours.is_empty() => {
            let doubtful = |other: Mesh| Bare::Doubtful { points: points.to_vec(), mesh: other.into(), areas: None };
            (mesh, sampled().map_or(Bare::Nodes, doubtful))
        }
        _ => (sampled()?, Bare::Samples(points.to_vec())),
    })
}

/// The part still has the mesh of its shape. The error is a sentence about the solver.
pub fn mesh_of(part: &Part, offer: &Offer) -> Result<(Mesh, Bare), String> {
    let (outline, Offer { points, cells, faces, .. }) = (Outline { mesh: &part.mesh, skin: &part.skin }, offer);
    if points.iter().flatten().any(|coordinate| !coordinate.is_finite()) {
        return Err("one of its points is not finite".into());
    }
    match (cells.is_empty(), faces.is_empty()) {
        (false, false) => Err("it states both cells and faces; state one of the two".into()),
        (false, true) => Ok((Mesh::from_cells(&outline, points, cells)?, Bare::Nodes)),
        _ if offer.has_field => Err("it offers its field, but states no cells for it".into()),
        (true, false) => Ok((with_fins(part, &outline, points, faces)?, Bare::Nodes)),
        (true, true) => from_bare_points(part, &outline, points),
    }
}
