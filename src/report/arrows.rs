//! The velocity of fluids at evenly spread nodes, inside the parts too.

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use ndarray::Array2;
use serde_json::{Value, json};

use crate::fault::Result;
use crate::mesh::{Bounds, Point, point};
use crate::store::{Array, Stored};

/// The most arrows, in 2D and in 3D, where they hide each other.
const MOST: [usize; 2] = [1000, 600];
/// The bytes of JSON that the arrows of one step take at most.
pub const BYTES_A_STEP: usize = MOST[0] * 3 * 2 * 4 / 3;
/// The finest lattice has this many cells along the fluids' diagonal, and each next one is this much coarser.
const FINEST: f64 = 400.0;
const COARSENING: f64 = 1.15;

fn row(table: &Array2<f64>, row: usize) -> Point {
    std::array::from_fn(|axis| table[[row, axis]])
}

/// The node nearest to the middle of each cell of a lattice with this spacing.
fn nearest_to_lattice(nodes: &[(usize, Point)], corner: Point, spacing: f64) -> Vec<(usize, Point)> {
    let place = |x: Point| point::scale(point::sub(x, corner), spacing.recip());
    let offset = |x: Point| point::norm(place(x).map(|it| it.fract() - 0.5));
    let by_cell = nodes.iter().copied().into_grouping_map_by(|node| place(node.1).map(|it| it as u32));
    by_cell.min_by(|_, a, b| offset(a.1).total_cmp(&offset(b.1))).into_values().sorted_by_key(|node| node.0).collect()
}

/// The arrows at these `steps`, or null if nothing moves. `position` maps a point into the picture.
pub fn arrows(
    stored: &Stored,
    velocity: &Array,
    steps: &[usize],
    dim: usize,
    position: impl Fn(Point) -> Point,
) -> Result<Value> {
    let mut is_moving = Vec::new();
    for &step in steps {
        let table = stored.field(velocity, step)?;
        is_moving.resize(table.nrows(), false);
        is_moving.iter_mut().enumerate().for_each(|(index, it)| *it |= point::norm(row(&table, index)) > 0.0);
    }
    let mut nodes = Vec::new();
    for part in stored.parts()? {
        let part = part?;
        nodes.extend((part.first_point..).zip(part.mesh.points).filter(|node| is_moving[node.0]));
    }
    let bounds = Bounds::of(nodes.iter().map(|node| node.1));
    if nodes.len() < 2 || bounds.diagonal() == 0.0 {
        return Ok(Value::Null);
    }
    let mut spacing = bounds.diagonal() / FINEST;
    let candidates = nearest_to_lattice(&nodes, bounds.low, spacing);
    // Where the lattice is finer than the mesh, the arrows would show the mesh.
    let most = MOST[dim - 2].min(candidates.len().div_ceil(2));
    let chosen = loop {
        spacing *= COARSENING;
        let chosen = nearest_to_lattice(&candidates, bounds.low, spacing);
        if chosen.len() <= most {
            break chosen;
        }
    };
    let mut vectors = Vec::new();
    for &step in steps {
        let table = stored.field(velocity, step)?;
        vectors.extend(chosen.iter().map(|node| row(&table, node.0)));
    }
    let top = vectors.iter().map(|&it| point::norm(it)).fold(f64::MIN_POSITIVE, f64::max);
    let codes = vectors.as_flattened().iter().map(|it| (it / top * f64::from(i16::MAX)).round() as i16);
    let points = chosen.iter().flat_map(|node| position(node.1)).map(|x| x as f32);
    Ok(json!({
        "points": BASE64_STANDARD.encode(points.flat_map(f32::to_le_bytes).collect_vec()),
        "vectors": BASE64_STANDARD.encode(codes.flat_map(i16::to_le_bytes).collect_vec()),
        "speed": top,
        "spacing": spacing,
    }))
}
