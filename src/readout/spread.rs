//! The extremes and the integral of a scalar field on a piece, from its values at the nodes.

use crate::linalg::{dot, extremes};
use crate::local::LocalSystem;
use crate::space::Layout;

/// The least and the greatest nodal value, within the field's bounds.
pub fn range(layout: &Layout, values: &[f64]) -> [f64; 2] {
    unbounded_range(layout, values).map(|end| layout.bounds().nearest(end))
}

fn unbounded_range(layout: &Layout, values: &[f64]) -> [f64; 2] {
    let mesh = &layout.mesh;
    if !mesh.is_filled_by(layout.element) {
        let nodes = (0..mesh.cell_count()).flat_map(|cell| layout.cell_nodes(cell));
        return extremes(&nodes.map(|&node| values[node as usize]).collect::<Vec<_>>());
    }
    extremes(&values[..mesh.points.len()])
}

/// The integral of a field over the piece, and the piece's measure.
pub fn integral(local: &LocalSystem, values: &[f64]) -> [f64; 2] {
    [dot(local.volumes(), values), local.measure()]
}
