//! Cells that are given as rows of points, in whatever order their solver keeps them.

use itertools::Itertools;

use crate::mesh::point::{self, Point};
use crate::mesh::{Order, Shape};

pub type Cell = (Shape, Vec<u32>);

/// Where VTK's corners stand in the orders of VTK, of a tensor product, and of scikit-fem.
fn corner_orders(shape: Shape) -> &'static [&'static [usize]] {
    match shape {
        Shape::Quadrangle => &[&[0, 1, 2, 3], &[0, 1, 3, 2]],
        Shape::Hexahedron => &[&[0, 1, 2, 3, 4, 5, 6, 7], &[0, 1, 3, 2, 4, 5, 7, 6], &[0, 3, 6, 2, 1, 5, 7, 4]],
        _ => &[],
    }
}

/// Puts a row's nodes in VTK's order. The right order of the corners has the shortest edges, and each middle node is
/// nearest to its own place.
pub fn in_order(shape: Shape, points: &[Point], row: &[usize]) -> Vec<u32> {
    let (mut nodes, corners) = (row.to_vec(), shape.corner_count());
    let length = |order: &[usize]| -> f64 {
        let edges = shape.middle_nodes().iter().filter(|ends| ends.len() == 2);
        edges.map(|ends| point::distance(points[row[order[ends[0]]]], points[row[order[ends[1]]]])).sum()
    };
    if let Some(order) = corner_orders(shape).iter().min_by(|a, b| length(a).total_cmp(&length(b))) {
        order.iter().enumerate().for_each(|(corner, &place)| nodes[corner] = row[place]);
    }
    let nearest = |of: &&[usize]| {
        let place = point::mean(of.iter().map(|&corner| points[nodes[corner]]));
        let distance = |node: &&usize| point::distance(points[**node], place);
        row[corners..].iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).copied()
    };
    let middles = shape.middle_nodes().iter().filter_map(nearest).collect_vec();
    if middles.iter().all_unique() {
        nodes[corners..].copy_from_slice(&middles);
    }
    nodes.into_iter().map(|node| node as u32).collect()
}

/// Turns rows into cells. Each row is a `what` with `dim` dimensions, in a model with `space` dimensions.
pub fn arrange(
    what: &str,
    dim: usize,
    points: &[Point],
    rows: &[Vec<usize>],
    space: usize,
) -> Result<(Order, Vec<Cell>), String> {
    let kinds = Shape::ALL.into_iter().filter(|shape| shape.dim() == dim);
    let kinds = kinds.cartesian_product([Order::First, Order::Second]).collect_vec();
    let (mut is_used, mut cells, mut order) = (vec![false; points.len()], Vec::with_capacity(rows.len()), None);
    for (number, row) in rows.iter().enumerate() {
        let Some(&(shape, own)) = kinds.iter().find(|(shape, order)| shape.node_count(*order) == row.len()) else {
            let counts = kinds.iter().map(|(shape, order)| shape.node_count(*order)).sorted().join(", ");
            return Err(format!("a {what} of its has {} points; give a row for each, with one of {counts}", row.len()));
        };
        if let Some(stray) = row.iter().find(|&&node| node >= points.len()) {
            return Err(format!("its {what} {number} has point {stray}, of {} that count from 0", points.len()));
        }
        if *order.get_or_insert(own) != own {
            return Err(format!("its {what}s are of both first and second order"));
        }
        row.iter().for_each(|&node| is_used[node] = true);
        cells.push((shape, in_order(shape, points, row)));
    }
    match is_used.iter().position(|is_used| !is_used) {
        Some(node) => {
            Err(format!("its point {node}, at {}, belongs to no {what}", point::describe(points[node], space)))
        }
        None => Ok((order.unwrap_or(Order::First), cells)),
    }
}
