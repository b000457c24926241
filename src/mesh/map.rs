//! The map from a reference cell to a cell or facet of a mesh.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::point::{self, Bounds, Point};
use super::quadrature::{self, QuadraturePoint};
use super::{Basis, Mesh, Order, Shape};

/// The Jacobian of a map at one point: its determinant and its inverse.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Frame {
    /// Length, area or volume for each unit of the reference cell's.
    pub measure: f64,
    /// The gradients of the reference coordinates. On a facet, the last is the outward unit normal.
    pub duals: [Point; 3],
}

impl Frame {
    #[inline(always)]
    fn new(shape: Shape, mut tangents: [Point; 3]) -> Self {
        if shape == Shape::Line {
            tangents[1] = [0.0, 0.0, 1.0];
        }
        let across = point::cross(tangents[0], tangents[1]);
        if shape.dim() < 3 {
            tangents[2] = point::unit(across);
        }
        let measure = point::dot(across, tangents[2]);
        let duals = [point::cross(tangents[1], tangents[2]), point::cross(tangents[2], tangents[0]), across];
        let inverse = 1.0 / measure;
        Self { measure, duals: duals.map(|dual| point::scale(dual, inverse)) }
    }

    pub fn normal(&self) -> Point {
        self.duals[2]
    }

    /// A gradient in model coordinates, from that in reference coordinates.
    #[inline(always)]
    pub fn gradient(&self, reference: Point) -> Point {
        let [a, b, c] = self.duals;
        std::array::from_fn(|axis| reference[0] * a[axis] + reference[1] * b[axis] + reference[2] * c[axis])
    }
}

/// The kind of a map, which decides how to integrate over it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub shape: Shape,
    pub order: Order,
    pub is_affine: bool,
}

impl Form {
    #[inline]
    pub fn is_straight_simplex(self) -> bool {
        self.is_affine && self.shape.is_simplex()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Map<const NODES: usize> {
    pub shape: Shape,
    /// The order of the map: first wherever the edges are straight, whatever the order of the mesh.
    pub order: Order,
    points: ArrayVec<Point, NODES>,
    /// The frame, if it is the same everywhere.
    affine: Option<Frame>,
}

/// The most points of a map are those of a curved hexahedron and of its sides.
pub type CellMap = Map<27>;
pub type FacetMap = Map<9>;

impl Mesh {
    #[inline(always)]
    pub fn cell_map(&self, cell: usize) -> CellMap {
        let order = self.geometry();
        Map::new(self.shapes[cell], order, self.cell_nodes(cell, order).iter().map(|&node| self.point(node)))
    }

    #[inline]
    pub fn facet_map(&self, cell: usize, side: usize) -> FacetMap {
        let order = self.geometry();
        let (side, nodes) = (&self.shapes[cell].sides()[side], self.cell_nodes(cell, order));
        Map::new(side.shape, order, side.nodes(order).iter().map(|&local| self.point(nodes[local])))
    }

    /// The image of the reference cell's centre.
    pub fn middle_of(&self, cell: usize) -> Point {
        match self.order {
            Order::First => point::mean(self.cell(cell).iter().map(|&node| self.point(node))),
            _ => self.cell_map(cell).position(&quadrature::rule(self.shapes[cell], 0)[0]),
        }
    }

    /// The form of `cell_map`, which for a simplex is found without building the map.
    #[inline(always)]
    pub fn form(&self, cell: usize) -> Form {
        let shape = self.shapes[cell];
        if !shape.is_simplex() {
            return self.cell_map(cell).form();
        }
        let is_affine = self.order == Order::First || {
            let nodes = self.cell_nodes(cell, Order::Second);
            has_straight_edges(shape, |node| self.point(nodes[node]))
        };
        Form { shape, order: if is_affine { Order::First } else { Order::Second }, is_affine }
    }
}

fn has_straight_edges(shape: Shape, point: impl Fn(usize) -> Point) -> bool {
    let slack = slack(point(0), point(1));
    shape.middle_nodes().iter().zip(shape.corner_count()..).all(|(of, node)| {
        let middle = match **of {
            [a, b] => point::scale(point::add(point(a), point(b)), 0.5),
            _ => point::mean(of.iter().map(|&corner| point(corner))),
        };
        size(point::sub(point(node), middle)) <= slack
    })
}

#[inline(always)]
fn size(vector: Point) -> f64 {
    vector[0].abs() + vector[1].abs() + vector[2].abs()
}

/// How far round-off may move a node of the cell that has these two corners.
#[inline(always)]
fn slack(first: Point, second: Point) -> f64 {
    1e-11 * size(point::sub(second, first)) + 1e-15 * size(first)
}

impl<const NODES: usize> Map<NODES> {
    #[inline(always)]
    fn new(shape: Shape, order: Order, points: impl Iterator<Item = Point>) -> Self {
        let mut map = Self { shape, order, points: ArrayVec::new(), affine: None };
        points.for_each(|point| map.points.push(point));
        if order == Order::Second && has_straight_edges(shape, |node| map.points[node]) {
            map.order = Order::First;
            map.points.truncate(shape.corner_count());
        }
        if map.order == Order::First {
            let ends: &[usize] =
                if matches!(shape, Shape::Quadrangle | Shape::Hexahedron) { &[1, 3, 4] } else { &[1, 2, 3] };
            let mut tangents = [[0.0; 3]; 3];
            for axis in 0..shape.dim() {
                tangents[axis] = point::sub(map.points[ends[axis]], map.points[0]);
            }
            if shape.is_simplex() || map.is_spanned_by(tangents) {
                map.affine = Some(Frame::new(shape, tangents));
            }
        }
        map
    }

    fn is_spanned_by(&self, tangents: [Point; 3]) -> bool {
        let spanned =
            |xi: &Point| (0..3).fold(self.points[0], |x, axis| point::add(x, point::scale(tangents[axis], xi[axis])));
        let slack = slack(self.points[0], self.points[1]);
        self.points.iter().zip(self.shape.nodes()).all(|(&node, xi)| size(point::sub(node, spanned(xi))) <= slack)
    }

    #[inline]
    pub fn form(&self) -> Form {
        Form { shape: self.shape, order: self.order, is_affine: self.is_affine() }
    }

    /// Whether the edges are straight but the basis is no polynomial in model coordinates, as on a trapezoid.
    pub fn is_skewed(&self) -> bool {
        self.order == Order::First && !self.is_affine()
    }

    #[inline]
    pub fn is_affine(&self) -> bool {
        self.affine.is_some()
    }

    #[inline]
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    #[inline]
    pub fn corners(&self) -> &[Point] {
        &self.points[..self.shape.corner_count()]
    }

    /// The mean of the corners.
    #[inline]
    pub fn middle(&self) -> Point {
        point::mean(self.corners().iter().copied())
    }

    /// A box around the nodes. A curved cell may reach a little beyond it.
    #[inline]
    pub fn bounds(&self) -> Bounds {
        Bounds::of(self.points.iter().copied())
    }

    #[inline(always)]
    fn position_from(&self, basis: &Basis) -> Point {
        // Relative to a corner, so that a coordinate which all nodes share comes out exactly.
        let origin = self.points[0];
        let weighted =
            self.points.iter().zip(&basis.values).map(|(&x, &value)| point::scale(point::sub(x, origin), value));
        point::add(origin, weighted.fold([0.0; 3], point::add))
    }

    fn frame_from(&self, basis: &Basis) -> Frame {
        let mut tangents = [[0.0; 3]; 3];
        for (&x, gradient) in self.points.iter().zip(&basis.gradients) {
            for axis in 0..3 {
                tangents[axis] =
                    point::add(tangents[axis], point::scale(point::sub(x, self.points[0]), gradient[axis]));
            }
        }
        Frame::new(self.shape, tangents)
    }

    #[inline(always)]
    pub fn position(&self, at: &QuadraturePoint) -> Point {
        self.position_from(at.basis(self.order))
    }

    #[inline(always)]
    pub fn frame(&self, at: &QuadraturePoint) -> Frame {
        self.affine.unwrap_or_else(|| self.frame_from(at.basis(self.order)))
    }

    #[inline]
    pub fn position_at(&self, xi: Point) -> Point {
        let (origin, mut offset) = (self.points[0], [0.0; 3]);
        let mut add = |node: usize, weight: f64| {
            offset = point::add(offset, point::scale(point::sub(self.points[node], origin), weight))
        };
        match self.form().is_straight_simplex() {
            true => (1..self.points.len()).zip(xi).for_each(|(node, weight)| add(node, weight)),
            false => self.shape.each_basis_function(self.order, xi, |node, weight, _| add(node, weight)),
        }
        point::add(origin, offset)
    }

    #[inline]
    pub fn frame_at(&self, xi: Point) -> Frame {
        self.affine.unwrap_or_else(|| self.frame_from(&self.shape.basis(self.order, xi)))
    }

    /// The outward unit normal of a facet, in its middle.
    #[inline]
    pub fn normal(&self) -> Point {
        self.frame_at(self.shape.centre()).normal()
    }

    #[inline]
    pub fn measure(&self) -> f64 {
        if let Some(frame) = &self.affine {
            return self.shape.measure() * frame.measure;
        }
        quadrature::rule(self.shape, 2 * self.order as usize).iter().map(|at| at.weight * self.frame(at).measure).sum()
    }

    /// The reference coordinates of `target`, or on a facet of the point nearest to it, by Newton's method.
    /// They may lie outside the reference cell.
    #[inline]
    pub fn locate(&self, target: Point) -> Point {
        let step = |frame: &Frame, from: Point| -> Point {
            let miss = point::sub(target, from);
            std::array::from_fn(|axis| if axis < self.shape.dim() { point::dot(frame.duals[axis], miss) } else { 0.0 })
        };
        if let Some(frame) = &self.affine {
            return step(frame, self.points[0]);
        }
        let mut xi = self.shape.centre();
        for _ in 0..20 {
            let step = step(&self.frame_at(xi), self.position_at(xi));
            xi = point::add(xi, step);
            if point::norm(step) < 1e-13 {
                break;
            }
        }
        xi
    }
}

impl Shape {
    /// The cell's reference coordinates of the point `on_side` in those of one of its sides.
    pub fn side_to_cell(self, side: usize, on_side: Point) -> Point {
        let (side, nodes, mut xi) = (&self.sides()[side], self.nodes(), [0.0; 3]);
        let corners = side.nodes(Order::First);
        let add = |i: usize, weight: f64, _| xi = point::add(xi, point::scale(nodes[corners[i]], weight));
        side.shape.each_basis_function(Order::First, on_side, add);
        xi
    }
}
