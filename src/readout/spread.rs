//! The extremes and the integral of a scalar field on a piece, from its values at the nodes.

use crate::linalg::dot;
use crate::local::LocalSystem;
use crate::space::Layout;

const LANES: usize = 8;

/// The least and the greatest nodal value, within the field's bounds.
pub fn range(layout: &Layout, values: &[f64]) -> [f64; 2] {
    unbounded_range(layout, values).map(|end| layout.bounds().nearest(end))
}

fn unbounded_range(layout: &Layout, values: &[f64]) -> [f64; 2] {
    let (mesh, empty) = (&layout.mesh, [f64::INFINITY, f64::NEG_INFINITY]);
    let widen = |[low, high]: [f64; 2], u: f64| [if u < low { u } else { low }, if u > high { u } else { high }];
    if !mesh.is_filled_by(layout.element) {
        let nodes = (0..mesh.cell_count()).flat_map(|cell| layout.cell_nodes(cell));
        return nodes.map(|&node| values[node as usize]).fold(empty, widen);
    }
    let (chunks, rest) = values[..mesh.points.len()].as_chunks::<LANES>();
    let (mut lows, mut highs) = ([empty[0]; LANES], [empty[1]; LANES]);
    for chunk in chunks {
        (0..LANES).for_each(|lane| [lows[lane], highs[lane]] = widen([lows[lane], highs[lane]], chunk[lane]));
    }
    let of_lanes = [lows.into_iter().fold(empty[0], f64::min), highs.into_iter().fold(empty[1], f64::max)];
    rest.iter().copied().fold(of_lanes, widen)
}

/// The integral of a field over the piece, and the piece's measure.
pub fn integral(local: &LocalSystem, values: &[f64]) -> [f64; 2] {
    [dot(local.volumes(), values), local.measure()]
}
