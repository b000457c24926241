//! The map from a reference cell to a cell or facet of a mesh.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::point::{self, Bounds, Point};
use super::quadrature::{self, Station};
use super::{Basis, MAX_NODES, Mesh, Order, Shape, Space};

/// The derivative of a map at one point.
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Map<const NODES: usize> {
    pub shape: Shape,
    /// First wherever the edges are straight, whatever the order of the mesh.
    pub order: Order,
    points: ArrayVec<Point, NODES>,
    /// The frame, if it is the same everywhere.
    affine: Option<Frame>,
}

pub type CellMap = Map<MAX_NODES>;
pub type FacetMap = Map<9>;

impl Mesh {
    #[inline(always)]
    pub fn cell_map(&self, cell: usize) -> CellMap {
        Map::new(self.shapes[cell], self.order, self.cell(cell).iter().map(|&node| self.point(node)))
    }

    pub fn facet_map(&self, cell: usize, side: usize) -> FacetMap {
        let (side, nodes) = (&self.shapes[cell].sides()[side], self.cell(cell));
        Map::new(side.shape, self.order, side.nodes(self.order).iter().map(|&local| self.point(nodes[local])))
    }

    pub fn measure(&self, space: Space) -> f64 {
        let measure = |map: CellMap| -> f64 {
            let stations = quadrature::rule(map.shape, if map.is_affine() { 1 } else { 3 * map.order as usize });
            stations.iter().map(|at| space.weight(&map, at, &map.frame(at))).sum()
        };
        (0..self.cell_count()).map(|cell| measure(self.cell_map(cell))).sum()
    }
}

impl<const NODES: usize> Map<NODES> {
    #[inline(always)]
    fn new(shape: Shape, order: Order, points: impl Iterator<Item = Point>) -> Self {
        let mut map = Self { shape, order, points: ArrayVec::new(), affine: None };
        points.for_each(|point| map.points.push(point));
        if order == Order::Second && map.has_straight_edges() {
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

    fn has_straight_edges(&self) -> bool {
        let middles =
            self.shape.middle_nodes().iter().map(|of| point::mean(of.iter().map(|&corner| self.points[corner])));
        self.lie_at(self.shape.corner_count(), middles)
    }

    fn is_spanned_by(&self, tangents: [Point; 3]) -> bool {
        let spanned =
            |xi: &Point| (0..3).fold(self.points[0], |x, axis| point::add(x, point::scale(tangents[axis], xi[axis])));
        self.lie_at(0, self.shape.nodes().iter().map(spanned))
    }

    /// Whether the nodes from `first` on are where `expected` says, up to round-off.
    fn lie_at(&self, first: usize, expected: impl Iterator<Item = Point>) -> bool {
        let largest = |vector: Point| vector[0].abs() + vector[1].abs() + vector[2].abs();
        let slack = 1e-11 * largest(point::sub(self.points[1], self.points[0])) + 1e-15 * largest(self.points[0]);
        self.points[first..].iter().zip(expected).all(|(&node, expected)| largest(point::sub(node, expected)) <= slack)
    }

    /// Whether the edges are straight but the basis is no polynomial in model coordinates, as on a trapezoid.
    pub fn is_skewed(&self) -> bool {
        self.order == Order::First && !self.is_affine()
    }

    #[inline]
    pub fn is_affine(&self) -> bool {
        self.affine.is_some()
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    pub fn corners(&self) -> &[Point] {
        &self.points[..self.shape.corner_count()]
    }

    /// The mean of the corners.
    pub fn middle(&self) -> Point {
        point::mean(self.corners().iter().copied())
    }

    /// A box around the nodes. A curved cell may reach a little beyond it.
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
    pub fn position(&self, at: &Station) -> Point {
        self.position_from(at.basis(self.order))
    }

    #[inline(always)]
    pub fn frame(&self, at: &Station) -> Frame {
        self.affine.unwrap_or_else(|| self.frame_from(at.basis(self.order)))
    }

    pub fn position_at(&self, xi: Point) -> Point {
        self.position_from(&self.shape.basis(self.order, xi))
    }

    pub fn frame_at(&self, xi: Point) -> Frame {
        self.affine.unwrap_or_else(|| self.frame_from(&self.shape.basis(self.order, xi)))
    }

    pub fn measure(&self) -> f64 {
        let degree = if self.is_affine() { 0 } else { 2 * self.order as usize };
        quadrature::rule(self.shape, degree).iter().map(|at| at.weight * self.frame(at).measure).sum()
    }

    /// The reference coordinates of `target`, or on a facet of the point nearest to it, by Newton's method.
    /// They may lie outside the reference cell.
    pub fn locate(&self, target: Point) -> Point {
        let mut xi = self.shape.centre();
        for _ in 0..20 {
            let (frame, miss) = (self.frame_at(xi), point::sub(target, self.position_at(xi)));
            let step: Point =
                std::array::from_fn(
                    |axis| if axis < self.shape.dim() { point::dot(frame.duals[axis], miss) } else { 0.0 },
                );
            xi = point::add(xi, step);
            if self.is_affine() || point::norm(step) < 1e-13 {
                break;
            }
        }
        xi
    }
}

impl Shape {
    /// The cell's reference coordinates of the point `on_side` in those of one of its sides.
    pub fn side_to_cell(self, side: usize, on_side: Point) -> Point {
        let side = &self.sides()[side];
        let weights = side.shape.basis(Order::First, on_side).values;
        let corners = side.nodes(Order::First).iter().zip(weights);
        corners.map(|(&corner, weight)| point::scale(self.nodes()[corner], weight)).fold([0.0; 3], point::add)
    }
}
