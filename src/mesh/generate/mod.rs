//! Meshes the figures that a model describes: blocks as grids, all others by Delaunay refinement.

mod border;
mod carve;
mod estimate;
mod focus;
mod grid;
mod lattice;
mod lines;
mod newest_vertex;
mod patch;
mod path;
mod quality;
mod sketch;
mod solid;
mod spacing;
#[cfg(test)]
mod tests;
mod triangulation;
mod unstructured;

use super::figure::{Figure, Resolution, Transform};
use super::{Mesh, Order, Point};
pub(super) use border::Border;
pub use focus::{Focus, graded};
pub use lines::{Divisions, Lines};
pub use patch::Patch;
pub use sketch::Sketch;

/// Where the conditions of a model's boundaries change along a curve.
///
/// A curve is in model coordinates, over 0..1. Answers are parameters strictly inside, in any order, and may repeat.
pub trait Marks {
    /// Where a boundary starts or stops along an edge or a circle of a 2D figure.
    fn breaks(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64>;
    /// Where an edge of a box passes through a surface on which a boundary may start or stop.
    fn crossings(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64>;
}

/// What is asked of a figure's mesh.
struct Request<'a> {
    transform: &'a Transform,
    resolution: Resolution,
    order: Order,
    /// Whether the blocks of a grid are cut into simplices.
    is_cut: bool,
    refinements: u32,
    marks: &'a dyn Marks,
}

/// The mesh in model coordinates, with every edge halved `refinements` times.
pub fn mesh(
    figure: &Figure,
    transform: &Transform,
    resolution: Resolution,
    order: Order,
    refinements: u32,
    marks: &dyn Marks,
) -> Result<Mesh, String> {
    Request { transform, resolution, order, is_cut: true, refinements, marks }.mesh(figure)
}

/// Like `mesh`, for a rectangle or a box, in first-order quadrangles or hexahedra.
pub fn blocks(
    figure: &Figure,
    transform: &Transform,
    resolution: Resolution,
    refinements: u32,
    marks: &dyn Marks,
) -> Result<Mesh, String> {
    Request { transform, resolution, order: Order::First, is_cut: false, refinements, marks }.mesh(figure)
}

pub(super) fn check(figure: &Figure) -> Result<(), String> {
    match figure.block() {
        Some(block) => grid::check(block, figure.dim()),
        None => unstructured::check(&Border::new(figure)?),
    }
}

pub(super) fn estimated_cells(figure: &Figure, transform: &Transform, resolution: Resolution) -> f64 {
    match (figure.grid_extent(transform), resolution) {
        (None, Resolution::Size(size)) => {
            Border::new(figure).map_or(0.0, |border| estimate::cells(&border, size / transform.scale).total())
        }
        (extent, _) => {
            let intervals = |axis| grid::intervals(resolution, axis, extent.unwrap_or_default()[axis], 1.0);
            grid::simplices_per_block(figure.dim()) * (0..figure.dim()).map(intervals).product::<f64>()
        }
    }
}

impl Request<'_> {
    fn mesh(&self, figure: &Figure) -> Result<Mesh, String> {
        let mesh = match figure.block() {
            Some(block) => grid::mesh(block, figure.dim(), self),
            None => unstructured::mesh(&Border::new(figure)?, self),
        };
        mesh?.placed(self.transform)
    }

    /// Refuses a mesh of `cells` simplices before refinement whose nodes could not be numbered.
    fn check_count(&self, cells: f64, dim: usize) -> Result<(), String> {
        let cells = cells * (f64::from(self.refinements) * dim as f64).exp2();
        let shape = if dim == 2 { super::Shape::Triangle } else { super::Shape::Tetrahedron };
        let limit = f64::from(u32::MAX) / shape.node_count(self.order) as f64;
        if cells < limit {
            return Ok(());
        }
        Err(format!(
            "its mesh would have about {cells:.1e} cells, and one subdomain holds at most {limit:.1e}; use larger cells"
        ))
    }
}
