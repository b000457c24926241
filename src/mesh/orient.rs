//! Turns every cell so that its Jacobian is positive, and finds the cells for which that cannot be done.

use std::sync::LazyLock;

use itertools::Itertools;
use rayon::prelude::*;

use super::point::{self, Point};
use super::skin::Flaw;
use super::{Basis, MAX_NODES, Mesh, Order, Shape};

/// The relative error of a coordinate that was computed, printed and read again.
const COORDINATE_ERROR: f64 = 4e-15;

struct Tables {
    /// The first- and second-order bases where the Jacobian is tested.
    samples: [Vec<Basis>; 2],
    /// The node order that swaps the first two reference axes.
    mirror: Vec<usize>,
}

static TABLES: LazyLock<[Tables; 6]> = LazyLock::new(|| {
    Shape::ALL.map(|shape| Tables {
        samples: [Order::First, Order::Second].map(|order| samples(shape, order)),
        mirror: shape.nodes().iter().filter_map(|&[x, y, z]| shape.node_at([y, x, z])).collect(),
    })
});

/// The basis at the nodes and halfway between them, or at one point if the Jacobian is constant.
fn samples(shape: Shape, order: Order) -> Vec<Basis> {
    let count = if shape.is_simplex() && order == Order::First { 1 } else { shape.node_count(order) };
    let nodes = &shape.nodes()[..count];
    let places = nodes.iter().cartesian_product(nodes).map(|(&a, &b)| point::between(a, b, 0.5));
    places.unique_by(|xi| xi.map(f64::to_bits)).map(|xi| shape.basis(order, xi)).collect()
}

impl Shape {
    /// The second-order node with these reference coordinates.
    pub(super) fn node_at(self, xi: Point) -> Option<usize> {
        self.nodes().iter().position(|&node| node == xi)
    }
}

impl Mesh {
    /// Makes every Jacobian positive. Call this before the skin is found: it renumbers the sides of the cells that it
    /// turns.
    pub(super) fn orient(&mut self) -> Result<(), Flaw> {
        let judge = |cell: usize| orientation(&self.points, self.shapes[cell], self.cell(cell));
        let cells = (0..self.cell_count()).into_par_iter().with_min_len(4096);
        let is_sound: Vec<bool> = cells.map(|cell| judge(cell) == Ok(true)).collect();
        let unsound = is_sound.into_iter().positions(|is_sound| !is_sound);
        let turned = unsound
            .map(|cell| judge(cell).map(|_| cell as u32).map_err(|problem| Flaw { cells: vec![cell as u32], problem }));
        for cell in turned.collect::<Result<Vec<_>, _>>()? {
            let cell = cell as usize;
            let nodes = &mut self.nodes[self.starts[cell] as usize..self.starts[cell + 1] as usize];
            let mirror = &TABLES[self.shapes[cell] as usize].mirror[..nodes.len()];
            mirror.iter().enumerate().filter(|&(node, &image)| node < image).for_each(|(a, &b)| nodes.swap(a, b));
        }
        Ok(())
    }
}

/// Whether a cell's Jacobian is positive throughout or negative throughout; otherwise what is wrong with the cell.
#[inline]
pub(super) fn orientation(points: &[Point], shape: Shape, nodes: &[u32]) -> Result<bool, &'static str> {
    match nodes.len() {
        3 => is_positive::<3>(points, shape, &nodes[..3]),
        4 => is_positive::<4>(points, shape, &nodes[..4]),
        10 => is_positive::<10>(points, Shape::Tetrahedron, &nodes[..10]),
        _ => is_positive::<MAX_NODES>(points, shape, nodes),
    }
}

#[inline(always)]
fn is_positive<const CAPACITY: usize>(points: &[Point], shape: Shape, nodes: &[u32]) -> Result<bool, &'static str> {
    let (origin, dim) = (points[nodes[0] as usize], shape.dim());
    let mut offsets = [[0.0; 3]; CAPACITY];
    let (mut error, larger) = ([0.0; 3], |a: f64, b: f64| if b > a { b } else { a });
    for (offset, &node) in offsets.iter_mut().zip(nodes) {
        let at = points[node as usize];
        *offset = point::sub(at, origin);
        error = std::array::from_fn(|axis| larger(error[axis], COORDINATE_ERROR * at[axis].abs()));
    }
    let is_straight = |(corners, &middle): (&&[usize], &Point)| {
        let miss = point::sub(middle, point::mean(corners.iter().map(|&corner| offsets[corner])));
        (0..3).all(|axis| miss[axis].abs() <= error[axis])
    };
    let middles = &offsets[shape.corner_count()..nodes.len()];
    let order = if shape.middle_nodes().iter().zip(middles).all(is_straight) { Order::First } else { Order::Second };

    let (mut positive, mut negative, mut vanishes) = (false, false, false);
    for basis in &TABLES[shape as usize].samples[order as usize - 1] {
        let columns = match shape.is_simplex() && order == Order::First {
            true => std::array::from_fn(|axis| if axis < dim { offsets[(axis + 1) % CAPACITY] } else { UP }),
            false => tangents(dim, &offsets[..shape.node_count(order)], basis),
        };
        let (jacobian, doubt) = jacobian(dim, columns, error);
        positive |= jacobian > doubt;
        negative |= jacobian < -doubt;
        vanishes |= jacobian.is_nan() || jacobian.abs() <= doubt;
    }
    if positive && negative {
        Err("is tangled or not convex: its Jacobian changes sign")
    } else if vanishes {
        Err("is flat, or flat at a corner: its Jacobian vanishes")
    } else {
        Ok(positive)
    }
}

/// The third tangent of a 2D cell.
const UP: Point = [0.0, 0.0, 1.0];

#[inline(always)]
fn tangents(dim: usize, offsets: &[Point], basis: &Basis) -> [Point; 3] {
    let mut columns = [[0.0; 3], [0.0; 3], if dim == 2 { UP } else { [0.0; 3] }];
    for (&offset, gradient) in offsets.iter().zip(&basis.gradients).skip(1) {
        for (column, &slope) in columns.iter_mut().zip(gradient) {
            *column = point::add(*column, point::scale(offset, slope));
        }
    }
    columns
}

/// The Jacobian determinant, and how much the error of the coordinates can change it. A cell of any thinness passes as
/// long as its coordinates resolve it.
#[inline(always)]
fn jacobian(dim: usize, [a, b, c]: [Point; 3], error: Point) -> (f64, f64) {
    let cofactors = [point::cross(b, c), point::cross(c, a), point::cross(a, b)];
    let doubt = cofactors[..dim]
        .iter()
        .map(|cofactor| point::dot([cofactor[0].abs(), cofactor[1].abs(), cofactor[2].abs()], error))
        .sum();
    (point::dot(a, cofactors[0]), doubt)
}
