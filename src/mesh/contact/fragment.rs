//! Convex parts of a facet: segments in 2D, polygons in 3D. They are clipped on chords, and integrated on the facet.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::mesh::map::Frame;
use crate::mesh::point::{self, Bounds, Point};
use crate::mesh::quadrature::QuadraturePoint;
use crate::mesh::{Coordinates, FacetMap, Order, Shape, quadrature};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Corner {
    pub at: Point,
    /// The corner in the facet's reference coordinates.
    pub xi: Point,
}

impl Corner {
    #[inline]
    fn towards(self, other: Self, t: f64) -> Self {
        Self { at: point::between(self.at, other.at, t), xi: point::between(self.xi, other.xi, t) }
    }
}

/// The points `x` with `(x - origin) · inward >= 0`.
#[derive(Clone, Copy, Debug)]
pub struct HalfSpace {
    pub origin: Point,
    pub inward: Point,
}

impl HalfSpace {
    #[inline]
    pub fn depth(self, x: Point) -> f64 {
        point::dot(point::sub(x, self.origin), self.inward)
    }

    pub fn opposite(self) -> Self {
        Self { inward: point::scale(self.inward, -1.0), ..self }
    }
}

/// Visits the corners of the part of a segment or a polygon that lies in a half-space.
#[inline(always)]
fn clip(corners: &[Corner], by: HalfSpace, mut keep: impl FnMut(Corner)) {
    let mut here = by.depth(corners[0].at);
    for (i, &corner) in corners.iter().enumerate() {
        let next = corners.get(i + 1).unwrap_or(&corners[0]);
        let there = by.depth(next.at);
        if here >= 0.0 {
            keep(corner);
        }
        let is_edge = corners.len() > 2 || i == 0;
        if is_edge && ((here > 0.0 && there < 0.0) || (here < 0.0 && there > 0.0)) {
            keep(corner.towards(*next, here / (here - there)));
        }
        here = there;
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fragment {
    pub corners: Vec<Corner>,
}

impl Fragment {
    /// The part in the half-space, unless it has shrunk to a point (2D) or a line (3D).
    pub fn clipped(&self, by: HalfSpace) -> Option<Self> {
        let mut corners = Vec::with_capacity(self.corners.len() + 1);
        clip(&self.corners, by, |corner| corners.push(corner));
        (corners.len() >= self.corners.len().min(3)).then_some(Self { corners })
    }

    /// Like `clipped`, for a segment or a triangle, and up to three half-spaces.
    #[inline]
    pub fn within(&self, walls: &[HalfSpace]) -> Option<Self> {
        // Even if round-off spoils convexity, a wall adds no more than half as many corners again.
        let [mut one, mut other] = [const { ArrayVec::<Corner, 9>::new_const() }; 2];
        let (mut corners, mut next) = (&mut one, &mut other);
        corners.extend(self.corners.iter().copied());
        for &wall in walls {
            next.clear();
            clip(corners, wall, |corner| next.push(corner));
            (next.len() >= self.corners.len()).then_some(())?;
            std::mem::swap(&mut corners, &mut next);
        }
        Some(Self { corners: corners.to_vec() })
    }

    /// A quadrature rule that is exact for quadratics on a polygon of a flat facet: an equilateral triangle, stretched
    /// to have the polygon's centroid and covariance. Its points may lie a little outside.
    pub fn three_points(&self, map: &FacetMap) -> [FacetPoint; 3] {
        let (origin, frame) = (self.corners[0].xi, map.frame_at(map.shape.centre()));
        let (mut area, mut first, mut second) = (0.0, [0.0; 3], [0.0; 3]);
        let products = |[x, y, _]: Point| [x * x, x * y, y * y];
        for [_, b, c] in self.simplices() {
            let (b, c) = (point::sub(b.xi, origin), point::sub(c.xi, origin));
            let (part, sum) = (0.5 * point::cross(b, c)[2].abs(), point::add(b, c));
            area += part;
            first = point::add(first, point::scale(sum, part / 3.0));
            let squares = point::add(point::add(products(b), products(c)), products(sum));
            second = point::add(second, point::scale(squares, part / 12.0));
        }
        let inverse = if area > 0.0 { 1.0 / area } else { 0.0 };
        let centroid = point::scale(first, inverse);
        let [xx, xy, yy] = point::sub(point::scale(second, inverse), products(centroid));
        // Cholesky's factor, with the longer axis first, so that a sliver divides by nothing small.
        let long = xx.max(yy).max(f64::MIN_POSITIVE).sqrt();
        let (lean, short) = (xy / long, (xx.min(yy) - (xy / long).powi(2)).max(0.0).sqrt());
        let (half, height) = (0.5_f64.sqrt(), 1.5_f64.sqrt());
        [(2.0 * half, 0.0), (-half, height), (-half, -height)].map(|(a, b)| {
            let (along, across) = (a * long, a * lean + b * short);
            let offset = if xx >= yy { [along, across, 0.0] } else { [across, along, 0.0] };
            let xi = point::add(origin, point::add(centroid, offset));
            FacetPoint { xi, at: map.position_at(xi), normal: frame.normal(), weight: area * frame.measure / 3.0 }
        })
    }

    pub fn positions(&self) -> impl Iterator<Item = Point> + Clone {
        self.corners.iter().map(|corner| corner.at)
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::of(self.positions())
    }

    /// The segment itself, whose last corner is repeated, or a fan of triangles.
    pub fn simplices(&self) -> impl Iterator<Item = [Corner; 3]> {
        let (corners, last) = (&self.corners, self.corners.len() - 1);
        (1..last.max(2)).map(move |i| [corners[0], corners[i], corners[(i + 1).min(last)]])
    }

    /// The Jacobian of the map from the reference simplex to these corners.
    #[inline]
    fn stretch(&self, [a, b, c]: [Point; 3]) -> f64 {
        match self.corners.len() {
            2 => point::distance(a, b),
            _ => point::norm(point::cross(point::sub(b, a), point::sub(c, a))),
        }
    }

    fn simplex(&self) -> Shape {
        if self.corners.len() == 2 { Shape::Line } else { Shape::Triangle }
    }

    /// The length or area, on the chords.
    pub fn measure(&self) -> f64 {
        self.simplices().map(|corners| self.stretch(corners.map(|c| c.at))).sum::<f64>() * self.simplex().measure()
    }

    /// The measure and the width. The width is the length of a segment, or about the narrowest width of a polygon.
    pub fn measure_and_width(&self) -> (f64, f64) {
        match (self.corners.len(), self.measure()) {
            (2, length) | (_, length @ 0.0) => (length, length),
            (_, area) => (area, area / self.bounds().diagonal()),
        }
    }

    pub fn width(&self) -> f64 {
        self.measure_and_width().1
    }
}

/// Some or all of one facet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Region {
    Whole,
    Part(Vec<Fragment>),
}

/// A quadrature point on a facet.
#[derive(Clone, Copy, Debug)]
pub struct FacetPoint {
    pub xi: Point,
    pub at: Point,
    pub normal: Point,
    pub weight: f64,
}

impl Region {
    /// A quadrature rule for products of two basis functions of half this `degree`.
    pub fn quadrature(&self, space: Coordinates, map: &FacetMap, degree: usize) -> Vec<FacetPoint> {
        self.quadrature_against(space, map, map, degree)
    }

    /// Like `quadrature`, where one of the two functions lives on the facet `other`.
    pub fn quadrature_against(
        &self,
        space: Coordinates,
        map: &FacetMap,
        other: &FacetMap,
        degree: usize,
    ) -> Vec<FacetPoint> {
        let degree = degree + 2 * usize::from(!map.is_affine());
        let point = |xi: Point, frame: Frame, at: Point, weight: f64| FacetPoint {
            xi,
            at,
            normal: frame.normal(),
            weight: weight * frame.measure * space.circumference(at),
        };
        let weigh = |xi: Point, weight: f64| point(xi, map.frame_at(xi), map.position_at(xi), weight);
        let Self::Part(fragments) = self else {
            let weigh = |at: &QuadraturePoint| point(at.xi, map.frame(at), map.position(at), at.weight);
            return quadrature::rule(map.shape, degree).iter().map(weigh).collect();
        };
        let has_quadrangle = [map, other].iter().any(|map| map.shape == Shape::Quadrangle);
        let degree = if map.is_skewed() || other.is_skewed() {
            degree.max(10)
        } else {
            degree + 2 * usize::from(has_quadrangle)
        };
        let mut points = Vec::with_capacity(16);
        for fragment in fragments {
            for corners in fragment.simplices() {
                let (xi, at) = (corners.map(|corner| corner.xi), corners.map(|corner| corner.at));
                for quad in quadrature::rule(fragment.simplex(), degree) {
                    let inside = |[a, b, c]: [Point; 3]| {
                        point::add(point::between(a, b, quad.xi[0]), point::scale(point::sub(c, a), quad.xi[1]))
                    };
                    // A skewed facet's fragments are straight in space, not in reference coordinates.
                    points.push(if map.is_skewed() {
                        FacetPoint { weight: quad.weight * fragment.stretch(at), ..weigh(map.locate(inside(at)), 0.0) }
                    } else {
                        weigh(inside(xi), quad.weight * fragment.stretch(xi))
                    });
                }
            }
        }
        points
    }

    pub fn measure(&self, space: Coordinates, map: &FacetMap) -> f64 {
        match self {
            Self::Whole if map.is_affine() => map.measure() * space.circumference(map.middle()),
            Self::Part(fragments) if map.is_affine() && !space.is_axisymmetric => {
                fragments.iter().map(Fragment::measure).sum()
            }
            _ => self.quadrature(space, map, 2).iter().map(|point| point.weight).sum(),
        }
    }

    /// The facet's reference coordinates of the nodes of this order, or of the fragments' corners.
    pub fn nodes(&self, map: &FacetMap, order: Order) -> Vec<Point> {
        match self {
            Self::Whole => map.shape.nodes_of(order).to_vec(),
            Self::Part(fragments) => (fragments.iter().flat_map(|fragment| &fragment.corners))
                .map(|corner| if map.order == Order::First { map.locate(corner.at) } else { corner.xi })
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mesh::Mesh;

    #[test]
    fn three_points_integrate_quadratics_on_any_polygon_as_its_triangles_do() {
        let mut mesh = Mesh::new(3, Order::First);
        mesh.points = vec![[0.1, 0.0, 0.2], [2.0, 0.3, 0.0], [0.5, 1.0, 0.1], [0.0, 0.0, 1.0]];
        mesh.push_cell(Shape::Tetrahedron, 0..4);
        let (map, mut random) = (mesh.facet_map(0, 0), fastrand::Rng::with_seed(2));
        let corners = Shape::Triangle.nodes()[..3].iter().map(|&xi| Corner { at: map.position_at(xi), xi });
        let (whole, mut most_corners) = (Fragment { corners: corners.collect() }, 0);
        for _ in 0..300 {
            let mut any = || [(); 3].map(|()| random.f64() - 0.5);
            let walls = [(); 3].map(|()| HalfSpace { origin: point::add(map.middle(), any()), inward: any() });
            let Some(fragment) = whole.within(&walls) else { continue };
            let (a, b) = (any(), any());
            let sum = |points: &[FacetPoint]| -> f64 {
                points.iter().map(|x| x.weight * (1.0 + point::dot(a, x.at)) * (1.0 + point::dot(b, x.at))).sum()
            };
            let short = sum(&fragment.three_points(&map));
            most_corners = most_corners.max(fragment.corners.len());
            assert!(
                (short - sum(&Region::Part(vec![fragment]).quadrature(Coordinates::default(), &map, 2))).abs() < 1e-14
            );
        }
        assert!(most_corners >= 5);
    }
}
