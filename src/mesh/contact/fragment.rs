//! Convex parts of a facet: segments in 2D, polygons in 3D. They are clipped on chords, and integrated on the facet.

use serde::{Deserialize, Serialize};

use crate::mesh::point::{self, Bounds, Point};
use crate::mesh::{FacetMap, Order, Shape, Space, quadrature};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Corner {
    pub at: Point,
    /// The facet's reference coordinates.
    pub xi: Point,
}

impl Corner {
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
    pub fn depth(self, x: Point) -> f64 {
        point::dot(point::sub(x, self.origin), self.inward)
    }

    pub fn opposite(self) -> Self {
        Self { inward: point::scale(self.inward, -1.0), ..self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fragment {
    pub corners: Vec<Corner>,
}

impl Fragment {
    /// The part in the half-space, unless it has shrunk to a point (2D) or a line (3D).
    pub fn clipped(&self, by: HalfSpace) -> Option<Self> {
        let count = self.corners.len();
        let mut corners = Vec::with_capacity(count + 1);
        for (i, &corner) in self.corners.iter().enumerate() {
            let next = self.corners[(i + 1) % count];
            let (here, there) = (by.depth(corner.at), by.depth(next.at));
            if here >= 0.0 {
                corners.push(corner);
            }
            let is_edge = count > 2 || i == 0;
            if is_edge && ((here > 0.0 && there < 0.0) || (here < 0.0 && there > 0.0)) {
                corners.push(corner.towards(next, here / (here - there)));
            }
        }
        (corners.len() >= count.min(3)).then_some(Self { corners })
    }

    pub fn positions(&self) -> impl Iterator<Item = Point> + Clone {
        self.corners.iter().map(|corner| corner.at)
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::of(self.positions())
    }

    /// The segment itself, whose last corner is repeated, or a fan of triangles.
    fn simplices(&self) -> impl Iterator<Item = [Corner; 3]> {
        let (corners, last) = (&self.corners, self.corners.len() - 1);
        (1..last.max(2)).map(move |i| [corners[0], corners[i], corners[(i + 1).min(last)]])
    }

    /// The Jacobian of the map from the reference simplex to these corners.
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

    /// The length of a segment, or about the narrowest width of a polygon.
    pub fn width(&self) -> f64 {
        match (self.corners.len(), self.measure()) {
            (2, length) | (_, length @ 0.0) => length,
            (_, area) => area / self.bounds().diagonal(),
        }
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
    /// A rule for products of two basis functions of half this `degree`.
    pub fn quadrature(&self, space: Space, map: &FacetMap, degree: usize) -> Vec<FacetPoint> {
        self.quadrature_against(space, map, map, degree)
    }

    /// The same, where one of the two functions lives on the facet `other`.
    pub fn quadrature_against(&self, space: Space, map: &FacetMap, other: &FacetMap, degree: usize) -> Vec<FacetPoint> {
        let degree = degree + 2 * usize::from(!map.is_affine());
        let weigh = |xi: Point, weight: f64| {
            let (frame, at) = (map.frame_at(xi), map.position_at(xi));
            FacetPoint { xi, at, normal: frame.normal(), weight: weight * frame.measure * space.girth(at) }
        };
        let Self::Part(fragments) = self else {
            return quadrature::rule(map.shape, degree).iter().map(|at| weigh(at.xi, at.weight)).collect();
        };
        let has_quadrangle = [map, other].iter().any(|map| map.shape == Shape::Quadrangle);
        let degree = if map.is_skewed() || other.is_skewed() { 10 } else { degree + 2 * usize::from(has_quadrangle) };
        let mut points = Vec::new();
        for fragment in fragments {
            for corners in fragment.simplices() {
                let (xi, at) = (corners.map(|corner| corner.xi), corners.map(|corner| corner.at));
                for station in quadrature::rule(fragment.simplex(), degree) {
                    let inside = |[a, b, c]: [Point; 3]| {
                        point::add(point::between(a, b, station.xi[0]), point::scale(point::sub(c, a), station.xi[1]))
                    };
                    // A skewed facet's fragments are straight in space, not in reference coordinates.
                    points.push(if map.is_skewed() {
                        FacetPoint {
                            weight: station.weight * fragment.stretch(at),
                            ..weigh(map.locate(inside(at)), 0.0)
                        }
                    } else {
                        weigh(inside(xi), station.weight * fragment.stretch(xi))
                    });
                }
            }
        }
        points
    }

    pub fn measure(&self, space: Space, map: &FacetMap) -> f64 {
        match self {
            Self::Whole if map.is_affine() => map.measure() * space.girth(map.middle()),
            Self::Part(fragments) if map.is_affine() && !space.is_axisymmetric => {
                fragments.iter().map(Fragment::measure).sum()
            }
            _ => self.quadrature(space, map, 2).iter().map(|point| point.weight).sum(),
        }
    }

    /// The facet's reference coordinates of the nodes of this order, or of the fragments' corners.
    pub fn nodes(&self, map: &FacetMap, order: Order) -> Vec<Point> {
        match self {
            Self::Whole => map.shape.nodes()[..map.shape.node_count(order)].to_vec(),
            Self::Part(fragments) => (fragments.iter().flat_map(|fragment| &fragment.corners))
                .map(|corner| if map.order == Order::First { map.locate(corner.at) } else { corner.xi })
                .collect(),
        }
    }
}
