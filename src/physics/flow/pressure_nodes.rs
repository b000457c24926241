//! The pressure's element is one order below the mesh's nodes, so it borrows some of those to hold its coefficients.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::mesh::{Order, Point, Shape, point};
use crate::space::Layout;

/// For each node of the lower element, the nearest nodes of the higher one. They lie on the same corner, edge or face.
fn nearest(shape: Shape, [lower, higher]: [Order; 2]) -> Vec<Vec<usize>> {
    // With the fourth barycentric coordinate, distances in a simplex favour no corner.
    let distance = |a: Point, b: Point| {
        let apart = point::sub(a, b);
        point::dot(apart, apart) + apart.iter().sum::<f64>().powi(2)
    };
    let of_node = |&x: &Point| {
        shape.nodes_of(higher).iter().positions({
            let least = shape.nodes_of(higher).iter().map(|&y| distance(x, y)).fold(f64::MAX, f64::min);
            move |&y| distance(x, y) < least + 1e-9
        })
    };
    shape.nodes_of(lower).iter().map(|x| of_node(x).collect()).collect()
}

/// For each cell, the node that holds each coefficient of its pressure. Of several that are equally near, all cells and
/// pieces choose the same.
pub fn find(layout: &Layout) -> Vec<Vec<u32>> {
    let orders = [layout.element.previous().expect("a velocity is of second order at least"), layout.element];
    let candidates: FxHashMap<_, _> = layout
        .mesh
        .shapes
        .iter()
        .dedup()
        .map(|&it| it as usize)
        .unique()
        .map(|it| (it, nearest(Shape::ALL[it], orders)))
        .collect();
    let labels: FxHashMap<_, _> =
        layout.shared_nodes().map(|(node, _, shared_node)| (node as u32, shared_node.label)).collect();
    let of_cell = |(cell, &shape): (usize, &Shape)| {
        let choose = |among: &Vec<usize>| {
            among
                .iter()
                .map(|&local| layout.cell_nodes(cell)[local])
                .min_by_key(|node| (labels.get(node), *node))
                .expect("one is nearest")
        };
        candidates[&(shape as usize)].iter().map(choose).collect()
    };
    layout.mesh.shapes.iter().enumerate().map(of_cell).collect()
}
