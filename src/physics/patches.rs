//! The patches of a piece: small, flat parts of the surfaces that exchange heat with a coolant or with each other.
//!
//! The weak form and the exchange share the patches' quadrature, so that what one takes, the other receives exactly.

use itertools::{Itertools, iproduct};

use crate::fault::Fault;
use crate::mesh::contact::{FacetPoint, Region};
use crate::mesh::rays::FlatFace;
use crate::mesh::{Coordinates, FacetMap, MAX_FACET_NODES, Order, Point, Shape, point, quadrature};
use crate::model::Boundary;
use crate::protocol::{Role, Surface};
use crate::space::Layout;

/// A quadrature point on the true surface, with its barycentric coordinates in its patch.
pub type PatchPoint = (FacetPoint, [f64; 3]);

pub struct Patch {
    /// The index of the patch's surface in its layout.
    pub surface: usize,
    pub face: FlatFace,
    pub points: Vec<PatchPoint>,
    /// How many points the piece's earlier patches have.
    pub first_point: usize,
}

/// What reaches a piece's patches from afar.
#[derive(Clone)]
pub struct Incidence {
    /// The patches, in the order of their surfaces.
    pub patches: std::sync::Arc<[Patch]>,
    /// For each patch, the radiation that arrives on a unit of its area.
    pub irradiation: Vec<f64>,
    /// For each point, the value of the coolant there, and the film coefficient of the correlation.
    pub coolant: Vec<[f64; 2]>,
    /// A law of the exchange that does not hold at the present values.
    pub fault: Option<Fault>,
}

impl Patch {
    pub fn area(&self) -> f64 {
        self.points.iter().map(|point| point.0.weight).sum()
    }
}

impl Incidence {
    /// The difference quotient from these values to those `after` a step.
    pub fn rate(&self, after: &Self, step: f64) -> Self {
        let rate = |before: f64, after: f64| Some((after - before) / step).filter(|it| it.is_finite()).unwrap_or(0.0);
        Self {
            patches: self.patches.clone(),
            irradiation: self.irradiation.iter().zip(&after.irradiation).map(|(&a, &b)| rate(a, b)).collect(),
            coolant: self.coolant.iter().zip(&after.coolant).map(|(a, b)| [0, 1].map(|i| rate(a[i], b[i]))).collect(),
            fault: None,
        }
    }
}

impl<'m> Layout<'m> {
    /// The boundary of a surface, if that is on one.
    pub fn boundary_of(&self, surface: &Surface) -> Option<&'m Boundary> {
        if let Role::Boundary { index, .. } = surface.role { Some(&self.model.boundaries[index]) } else { None }
    }

    /// The basis functions of a surface's facet at a point.
    #[inline]
    pub fn facet_basis(&self, surface: &Surface, xi: Point) -> [f64; MAX_FACET_NODES] {
        let mut values = [0.0; MAX_FACET_NODES];
        let shape = self.mesh.shapes[surface.cell as usize].sides()[usize::from(surface.side)].shape;
        shape.each_basis_function(self.element, xi, |i, value, _| values[i] = value);
        values
    }

    pub fn patches(&self) -> Vec<Patch> {
        let (mut patches, mut first_point) = (Vec::new(), 0);
        for (index, surface) in self.surfaces.iter().enumerate() {
            let Some(boundary) = self.boundary_of(surface).filter(|it| it.exchanges()) else { continue };
            let divisions = if boundary.emission.is_some() { divisions(self.space, self.element) } else { 1 };
            let facet = self.maps(surface).1;
            let degree = 2 * self.element as usize
                + usize::from(self.space.is_axisymmetric)
                + 2 * usize::from(!facet.is_affine());
            for (face, points) in divide(self.space, &facet, &surface.region, divisions, degree) {
                let count = points.len();
                patches.push(Patch { surface: index, face, points, first_point });
                first_point += count;
            }
        }
        patches
    }
}

/// The patches along a facet's edge. They grow with the order, so that a check of higher order sees their error too.
pub fn divisions(space: Coordinates, element: Order) -> usize {
    if space.dim == 2 { 1 << element as usize } else { element as usize }
}

/// Divides a region of a facet into simplices, each with a quadrature rule of this `degree`.
pub fn divide(
    space: Coordinates,
    facet: &FacetMap,
    region: &Region,
    divisions: usize,
    degree: usize,
) -> Vec<(FlatFace, Vec<PatchPoint>)> {
    let corners = facet.shape.nodes();
    let whole = match (region, facet.shape.corner_count()) {
        (Region::Whole, 4) => vec![[0, 1, 2].map(|i| corners[i]), [0, 2, 3].map(|i| corners[i])],
        (Region::Whole, count) => vec![[0, 1, count - 1].map(|i| corners[i])],
        (Region::Part(fragments), _) => {
            fragments.iter().flat_map(|it| it.simplices()).map(|corners| corners.map(|it| it.xi)).collect()
        }
    };
    let (rule, n) = (quadrature::rule(if space.dim == 2 { Shape::Line } else { Shape::Triangle }, degree), divisions);
    let steps = match space.dim {
        2 => (0..n).map(|i| [[i, 0], [i + 1, 0], [i + 1, 0]]).collect_vec(),
        _ => iproduct!(0..n, 0..n)
            .flat_map(|(i, j)| [[[i, j], [i + 1, j], [i, j + 1]], [[i + 1, j], [i + 1, j + 1], [i, j + 1]]])
            .filter(|corners| corners.iter().all(|[i, j]| i + j <= n))
            .collect(),
    };
    let inside = |[a, b, c]: [Point; 3], [s, t]: [f64; 2]| {
        point::add(point::between(a, b, s), point::scale(point::sub(c, a), t))
    };
    let patch = |(whole, steps): (&[Point; 3], &[[usize; 2]; 3])| {
        let xi @ [a, b, c] = steps.map(|step| inside(*whole, step.map(|i| i as f64 / n as f64)));
        let stretch = if space.dim == 2 {
            point::distance(a, b)
        } else {
            point::norm(point::cross(point::sub(b, a), point::sub(c, a)))
        };
        let of_rule = |quad: &quadrature::QuadraturePoint| {
            let [s, t, _] = quad.xi;
            let xi = inside(xi, [s, t]);
            let (frame, at) = (facet.frame_at(xi), facet.position_at(xi));
            let weight = quad.weight * stretch * frame.measure * space.circumference(at);
            (FacetPoint { xi, at, normal: frame.normal(), weight }, [1.0 - s - t, s, t])
        };
        let points = rule.iter().map(of_rule).collect_vec();
        let face = FlatFace::new(xi.map(|xi| facet.position_at(xi)), space.dim, points[0].0.normal);
        (stretch > 1e-12 && point::norm(face.normal) > 0.5).then_some((face, points))
    };
    iproduct!(&whole, &steps).filter_map(patch).collect()
}
