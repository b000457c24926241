//! Reference cells and their Lagrange bases. Nodes are in VTK's order, so the corners come first.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::lattice;
use super::point::{self, Point};

/// The most nodes that an element has on a cell and on a facet: those of a fourth-order tetrahedron.
pub const MAX_NODES: usize = 35;
pub const MAX_FACET_NODES: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shape {
    Line,
    Triangle,
    Quadrangle,
    Tetrahedron,
    Hexahedron,
    Prism,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Order {
    First = 1,
    Second = 2,
    /// The third and fourth orders exist on simplices alone.
    Third = 3,
    Fourth = 4,
}

impl Order {
    pub fn next(self) -> Option<Self> {
        [Self::Second, Self::Third, Self::Fourth].get(self as usize - 1).copied()
    }

    pub fn previous(self) -> Option<Self> {
        [Self::First, Self::Second, Self::Third].get((self as usize).wrapping_sub(2)).copied()
    }
}

/// An edge of a 2D cell or a face of a 3D one, oriented so that its normal points out.
#[derive(Debug)]
pub struct Side {
    pub shape: Shape,
    nodes: &'static [usize],
}

impl Side {
    /// The cell's local numbers of this side's nodes.
    #[inline]
    pub fn nodes(&self, order: Order) -> &'static [usize] {
        if order > Order::Second {
            return lattice::side_nodes(&self.nodes[..self.shape.corner_count()], order);
        }
        &self.nodes[..self.shape.node_count(order)]
    }
}

/// The values of all basis functions at one point, and their gradients in reference coordinates.
#[derive(Clone, Debug)]
pub struct Basis {
    pub values: [f64; MAX_NODES],
    pub gradients: [Point; MAX_NODES],
}

/// An affine function `offset + slope · xi` that is 0 on one side of the reference cell and 1 farthest from it.
type Barycentric = (f64, Point);

const X: Barycentric = (0.0, [1.0, 0.0, 0.0]);
const Y: Barycentric = (0.0, [0.0, 1.0, 0.0]);
const Z: Barycentric = (0.0, [0.0, 0.0, 1.0]);
const NOT_X: Barycentric = (1.0, [-1.0, 0.0, 0.0]);
const NOT_Y: Barycentric = (1.0, [0.0, -1.0, 0.0]);
const NOT_Z: Barycentric = (1.0, [0.0, 0.0, -1.0]);
const NOT_XY: Barycentric = (1.0, [-1.0, -1.0, 0.0]);
const NOT_XYZ: Barycentric = (1.0, [-1.0, -1.0, -1.0]);

impl Shape {
    pub const ALL: [Shape; 6] =
        [Self::Line, Self::Triangle, Self::Quadrangle, Self::Tetrahedron, Self::Hexahedron, Self::Prism];

    #[inline]
    pub fn dim(self) -> usize {
        match self {
            Self::Line => 1,
            Self::Triangle | Self::Quadrangle => 2,
            Self::Tetrahedron | Self::Hexahedron | Self::Prism => 3,
        }
    }

    #[inline]
    pub fn is_simplex(self) -> bool {
        matches!(self, Self::Line | Self::Triangle | Self::Tetrahedron)
    }

    #[inline]
    pub fn node_count(self, order: Order) -> usize {
        match order {
            Order::First => [2, 3, 4, 4, 8, 6][self as usize],
            Order::Second => [3, 6, 9, 10, 27, 18][self as usize],
            Order::Third => [4, 10, 20][self.dim() - 1],
            Order::Fourth => [5, 15, 35][self.dim() - 1],
        }
    }

    #[inline]
    pub fn corner_count(self) -> usize {
        self.node_count(Order::First)
    }

    #[rustfmt::skip]
    fn corners(self) -> &'static [Point] {
        match self {
            Self::Line => &[[0., 0., 0.], [1., 0., 0.]],
            Self::Triangle => &[[0., 0., 0.], [1., 0., 0.], [0., 1., 0.]],
            Self::Quadrangle => &[[0., 0., 0.], [1., 0., 0.], [1., 1., 0.], [0., 1., 0.]],
            Self::Tetrahedron => &[[0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [0., 0., 1.]],
            Self::Hexahedron => &[
                [0., 0., 0.], [1., 0., 0.], [1., 1., 0.], [0., 1., 0.],
                [0., 0., 1.], [1., 0., 1.], [1., 1., 1.], [0., 1., 1.],
            ],
            Self::Prism => &[[0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [0., 0., 1.], [1., 0., 1.], [0., 1., 1.]],
        }
    }

    /// For each node that second order adds, the corners in whose middle it lies.
    #[rustfmt::skip]
    #[inline]
    pub fn middle_nodes(self) -> &'static [&'static [usize]] {
        match self {
            Self::Line => &[&[0, 1]],
            Self::Triangle => &[&[0, 1], &[1, 2], &[2, 0]],
            Self::Quadrangle => &[&[0, 1], &[1, 2], &[2, 3], &[3, 0], &[0, 1, 2, 3]],
            Self::Tetrahedron => &[&[0, 1], &[1, 2], &[2, 0], &[0, 3], &[1, 3], &[2, 3]],
            Self::Hexahedron => &[
                &[0, 1], &[1, 2], &[2, 3], &[3, 0], &[4, 5], &[5, 6], &[6, 7], &[7, 4],
                &[0, 4], &[1, 5], &[2, 6], &[3, 7],
                &[0, 3, 7, 4], &[1, 2, 6, 5], &[0, 1, 5, 4], &[3, 2, 6, 7], &[0, 1, 2, 3], &[4, 5, 6, 7],
                &[0, 1, 2, 3, 4, 5, 6, 7],
            ],
            Self::Prism => &[
                &[0, 1], &[1, 2], &[2, 0], &[3, 4], &[4, 5], &[5, 3], &[0, 3], &[1, 4], &[2, 5],
                &[0, 1, 4, 3], &[1, 2, 5, 4], &[2, 0, 3, 5],
            ],
        }
    }

    #[rustfmt::skip]
    #[inline]
    pub fn sides(self) -> &'static [Side] {
        use Shape::{Line, Quadrangle, Triangle};
        macro_rules! sides {
            ($($shape:ident $nodes:tt),*) => { &[$(Side { shape: $shape, nodes: &$nodes }),*] };
        }
        match self {
            Self::Line => &[],
            Self::Triangle => sides![Line [0, 1, 3], Line [1, 2, 4], Line [2, 0, 5]],
            Self::Quadrangle => sides![Line [0, 1, 4], Line [1, 2, 5], Line [2, 3, 6], Line [3, 0, 7]],
            Self::Tetrahedron => sides![
                Triangle [0, 2, 1, 6, 5, 4], Triangle [0, 1, 3, 4, 8, 7],
                Triangle [1, 2, 3, 5, 9, 8], Triangle [2, 0, 3, 6, 7, 9]
            ],
            Self::Hexahedron => sides![
                Quadrangle [0, 4, 7, 3, 16, 15, 19, 11, 20], Quadrangle [1, 2, 6, 5, 9, 18, 13, 17, 21],
                Quadrangle [0, 1, 5, 4, 8, 17, 12, 16, 22], Quadrangle [3, 7, 6, 2, 19, 14, 18, 10, 23],
                Quadrangle [0, 3, 2, 1, 11, 10, 9, 8, 24], Quadrangle [4, 5, 6, 7, 12, 13, 14, 15, 25]
            ],
            Self::Prism => sides![
                Triangle [0, 2, 1, 8, 7, 6], Triangle [3, 4, 5, 9, 10, 11],
                Quadrangle [0, 1, 4, 3, 6, 13, 9, 12, 15], Quadrangle [1, 2, 5, 4, 7, 14, 10, 13, 16],
                Quadrangle [2, 0, 3, 5, 8, 12, 11, 14, 17]
            ],
        }
    }

    /// The reference coordinates of all second-order nodes.
    pub fn nodes(self) -> &'static [Point] {
        static NODES: LazyLock<[Vec<Point>; 6]> = LazyLock::new(|| {
            Shape::ALL.map(|shape| {
                let corners = shape.corners();
                let middles = shape.middle_nodes().iter().map(|of| point::mean(of.iter().map(|&c| corners[c])));
                corners.iter().copied().chain(middles).collect()
            })
        });
        &NODES[self as usize]
    }

    /// The reference coordinates of the nodes of an element.
    pub fn nodes_of(self, order: Order) -> &'static [Point] {
        if order > Order::Second { lattice::positions(self, order) } else { &self.nodes()[..self.node_count(order)] }
    }

    #[inline]
    pub fn centre(self) -> Point {
        const THIRD: f64 = 1.0 / 3.0;
        [[0.5, 0.0, 0.0], [THIRD, THIRD, 0.0], [0.5, 0.5, 0.0], [0.25; 3], [0.5; 3], [THIRD, THIRD, 0.5]][self as usize]
    }

    /// The length, area or volume of the reference cell.
    #[inline]
    pub fn measure(self) -> f64 {
        [1.0, 0.5, 1.0, 1.0 / 6.0, 1.0, 0.5][self as usize]
    }

    fn barycentrics(self) -> &'static [Barycentric] {
        match self {
            Self::Line => &[X, NOT_X],
            Self::Triangle => &[X, Y, NOT_XY],
            Self::Quadrangle => &[X, NOT_X, Y, NOT_Y],
            Self::Tetrahedron => &[X, Y, Z, NOT_XYZ],
            Self::Hexahedron => &[X, NOT_X, Y, NOT_Y, Z, NOT_Z],
            Self::Prism => &[X, Y, NOT_XY, Z, NOT_Z],
        }
    }

    /// `xi` if it lies in the reference cell, else a point of the cell's surface close to it.
    pub fn clamp(self, xi: Point) -> Point {
        let mut xi = xi.map(|x| x.clamp(0.0, 1.0));
        let simplex_axes = match self {
            Self::Triangle | Self::Prism => 2,
            Self::Tetrahedron => 3,
            _ => 0,
        };
        let sum = xi[..simplex_axes].iter().sum::<f64>().max(1.0);
        xi[..simplex_axes].iter_mut().for_each(|x| *x /= sum);
        xi
    }

    /// Every cell is a product of simplices, so each basis function is a product over the barycentric coordinates
    /// `b`: of `b` at first order, and at second order of `b (2b - 1)` where the node has `b = 1` and `2b` where 1/2.
    #[inline(always)]
    pub fn each_basis_function(self, order: Order, xi: Point, mut visit: impl FnMut(usize, f64, Point)) {
        if order > Order::Second {
            let Basis { values, gradients } = lattice::basis(self, order, xi);
            return (0..self.node_count(order)).for_each(|i| visit(i, values[i], gradients[i]));
        }
        // For each node, the coordinates that do not vanish there, and whether they are one.
        type Factors = Vec<Vec<(Barycentric, bool)>>;
        static FACTORS: LazyLock<[Factors; 6]> = LazyLock::new(|| {
            Shape::ALL.map(|shape| {
                let at_node = |&node: &Point| {
                    let values = shape.barycentrics().iter().map(|&b| (b, b.0 + point::dot(b.1, node)));
                    values.filter(|&(_, value)| value != 0.0).map(|(b, value)| (b, value == 1.0)).collect()
                };
                shape.nodes().iter().map(at_node).collect()
            })
        });
        for (i, factors) in FACTORS[self as usize][..self.node_count(order)].iter().enumerate() {
            let (mut value, mut gradient) = (1.0, [0.0; 3]);
            for &((offset, slope), is_one) in factors {
                let b = offset + point::dot(slope, xi);
                let (factor, derivative) = match order {
                    Order::First => (b, 1.0),
                    _ if is_one => (b * (2.0 * b - 1.0), 4.0 * b - 1.0),
                    _ => (2.0 * b, 2.0),
                };
                gradient = point::add(point::scale(gradient, factor), point::scale(slope, value * derivative));
                value *= factor;
            }
            visit(i, value, gradient);
        }
    }

    pub fn basis(self, order: Order, xi: Point) -> Basis {
        if order > Order::Second {
            return lattice::basis(self, order, xi);
        }
        let mut basis = Basis { values: [0.0; MAX_NODES], gradients: [[0.0; 3]; MAX_NODES] };
        self.each_basis_function(order, xi, |i, value, gradient| {
            (basis.values[i], basis.gradients[i]) = (value, gradient)
        });
        basis
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_basis_function_is_one_at_its_node_and_zero_at_the_others() {
        for shape in Shape::ALL {
            for order in [Order::First, Order::Second] {
                let count = shape.node_count(order);
                for (i, &node) in shape.nodes()[..count].iter().enumerate() {
                    let values = shape.basis(order, node).values;
                    assert!((0..count).all(|j| values[j] == f64::from(i == j)), "{shape:?} {order:?} node {i}");
                }
            }
        }
    }

    #[test]
    fn sides_point_outward_and_list_their_own_middle_nodes() {
        for shape in Shape::ALL {
            for side in shape.sides() {
                let at: Vec<Point> = side.nodes(Order::Second).iter().map(|&node| shape.nodes()[node]).collect();
                let corners = side.shape.corner_count();
                for (of, &middle) in side.shape.middle_nodes().iter().zip(&at[corners..]) {
                    assert_eq!(point::mean(of.iter().map(|&corner| at[corner])), middle, "{shape:?} {side:?}");
                }
                let across = if corners == 2 { [0.0, 0.0, 1.0] } else { point::sub(at[corners - 1], at[0]) };
                let normal = point::cross(point::sub(at[1], at[0]), across);
                assert!(point::dot(normal, point::sub(at[0], shape.centre())) > 0.0, "{shape:?} {side:?}");
            }
        }
    }
}
