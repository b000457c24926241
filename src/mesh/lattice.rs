//! The Lagrange nodes and bases of simplices, at any order.
//!
//! A node is known by its barycentric coordinates times the order, which are whole numbers. The corners come first.
//! At an even order the middles of the edges follow, as at second order.

use std::sync::OnceLock;

use itertools::Itertools;

use super::{Basis, MAX_NODES, Order, Point, Shape};

/// A node's barycentric coordinates times the order. Entry `i` belongs to corner `i`.
pub type Index = [u8; 4];

struct Lattice {
    indices: Vec<Index>,
    positions: Vec<Point>,
    /// For each side, the cell's local numbers of the side's nodes.
    sides: Vec<Vec<usize>>,
}

fn list(shape: Shape, order: Order) -> Vec<Index> {
    let (corners, steps) = (shape.corner_count(), order as u8);
    let between = |ends: &[usize]| -> Index {
        std::array::from_fn(|corner| if ends.contains(&corner) { steps / ends.len() as u8 } else { 0 })
    };
    let middles = shape.middle_nodes().iter().filter(|_| steps.is_multiple_of(2)).map(|ends| between(ends));
    let all = (0..4).map(|corner| 0..=if corner < corners { steps } else { 0 }).multi_cartesian_product();
    let all = all.filter(|index| index.iter().sum::<u8>() == steps).map(|it| [it[0], it[1], it[2], it[3]]);
    (0..corners).map(|corner| between(&[corner])).chain(middles).chain(all).unique().collect()
}

fn lattice(shape: Shape, order: Order) -> &'static Lattice {
    static LATTICES: [[OnceLock<Lattice>; 4]; 3] = [const { [const { OnceLock::new() }; 4] }; 3];
    assert!(shape.is_simplex(), "only simplices have elements above second order");
    LATTICES[shape.dim() - 1][order as usize - 1].get_or_init(|| {
        let indices = list(shape, order);
        let position = |index: &Index| std::array::from_fn(|axis| f64::from(index[axis + 1]) / f64::from(order as u8));
        let of_side = |side: &super::shape::Side| {
            let local = |on_side: Index| {
                let mut index = [0; 4];
                side.nodes(Order::First).iter().zip(on_side).for_each(|(&corner, share)| index[corner] = share);
                indices.iter().position(|known| *known == index).expect("a side's nodes are the cell's")
            };
            list(side.shape, order).into_iter().map(local).collect()
        };
        let (positions, sides) = (indices.iter().map(position).collect(), shape.sides().iter().map(of_side).collect());
        Lattice { indices, positions, sides }
    })
}

pub fn indices(shape: Shape, order: Order) -> &'static [Index] {
    &lattice(shape, order).indices
}

pub(super) fn positions(shape: Shape, order: Order) -> &'static [Point] {
    &lattice(shape, order).positions
}

/// The nodes of the side of a simplex that has these `corners`.
pub(super) fn side_nodes(corners: &[usize], order: Order) -> &'static [usize] {
    let shape = if corners.len() == 2 { Shape::Triangle } else { Shape::Tetrahedron };
    lattice(shape, order).sides.iter().find(|nodes| nodes.starts_with(corners)).expect("a simplex has that side")
}

/// Visits the value of each basis function at `xi`, and its derivatives by the barycentric coordinates.
#[inline(always)]
pub fn each_function(shape: Shape, order: Order, xi: Point, mut visit: impl FnMut(usize, f64, [f64; 4])) {
    const RECIPROCALS: [f64; 4] = [1.0, 0.5, 1.0 / 3.0, 0.25];
    // For each coordinate and `n`, the polynomial that is 1 at `n` steps and 0 at fewer, with its slope.
    let (steps, mut factors) = (f64::from(order as u8), [[(1.0, 0.0); 5]; 4]);
    for (factors, coordinate) in
        factors.iter_mut().zip([1.0 - xi[..shape.dim()].iter().sum::<f64>(), xi[0], xi[1], xi[2]])
    {
        for (n, reciprocal) in RECIPROCALS.into_iter().enumerate() {
            let ((value, slope), next) = (factors[n], (steps * coordinate - n as f64) * reciprocal);
            factors[n + 1] = (value * next, slope * next + value * steps * reciprocal);
        }
    }
    for (node, index) in indices(shape, order).iter().enumerate() {
        let factor = |corner: usize| factors[corner][usize::from(index[corner])];
        let (a, b, c, d) = (factor(0), factor(1), factor(2), factor(3));
        let (front, back) = (a.0 * b.0, c.0 * d.0);
        visit(node, front * back, [a.1 * b.0 * back, a.0 * b.1 * back, front * c.1 * d.0, front * c.0 * d.1]);
    }
}

#[inline(never)]
pub(super) fn basis(shape: Shape, order: Order, xi: Point) -> Basis {
    let mut basis = Basis { values: [0.0; MAX_NODES], gradients: [[0.0; 3]; MAX_NODES] };
    each_function(shape, order, xi, |node, value, slopes| {
        basis.values[node] = value;
        (0..shape.dim()).for_each(|axis| basis.gradients[node][axis] = slopes[axis + 1] - slopes[0]);
    });
    basis
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mesh::point;

    #[test]
    fn bases_reproduce_polynomials_of_their_order_with_their_gradients() {
        let (weights, xi) = ([0.3, -0.7, 1.1], [0.21, 0.17, 0.33]);
        for (shape, order) in
            itertools::iproduct!([Shape::Line, Shape::Triangle, Shape::Tetrahedron], [Order::Third, Order::Fourth])
        {
            let within = |x: Point| -> Point { std::array::from_fn(|i| if i < shape.dim() { x[i] } else { 0.0 }) };
            let (basis, power) = (basis(shape, order, within(xi)), order as i32);
            let line = |x: Point| 0.5 + point::dot(weights, x);
            let (mut value, mut gradient) = (0.0, [0.0; 3]);
            for (node, &at) in positions(shape, order).iter().enumerate() {
                value += basis.values[node] * line(at).powi(power);
                gradient = point::add(gradient, point::scale(basis.gradients[node], line(at).powi(power)));
            }
            let slope = point::scale(within(weights), f64::from(power) * line(within(xi)).powi(power - 1));
            assert_eq!(positions(shape, order).len(), shape.node_count(order));
            assert!((value - line(within(xi)).powi(power)).abs() < 1e-13 && point::distance(gradient, slope) < 1e-12);
        }
    }
}
