//! Rays among flat faces: in a plane, in space, and among the cones that segments sweep about an axis.

use serde::{Deserialize, Serialize};

use super::Coordinates;
use super::contact::Tree;
use super::point::{self, Bounds, Point};

/// A ray starts this fraction of the scene's size off its face, and faces overlap by this fraction of their own size.
const SLACK: f64 = 1e-9;
const MISS: f64 = f64::INFINITY;

/// A triangle, or in 2D a segment, whose last corner is then given twice.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FlatFace {
    pub corners: [Point; 3],
    /// The unit normal, which points out of the solid.
    pub normal: Point,
}

/// About an axis, the origin lies in the plane z = 0, and the direction's z is along the circumference.
#[derive(Clone, Copy, Debug)]
pub struct Ray {
    pub origin: Point,
    pub direction: Point,
}

pub struct Hit {
    pub face: usize,
    pub distance: f64,
    /// Whether the ray has come from outside the solid.
    pub is_front: bool,
    /// The ray as a mirror would send it on.
    pub reflected: Ray,
}

pub struct Scene {
    space: Coordinates,
    pub faces: Vec<FlatFace>,
    tree: Tree,
    offset: f64,
}

impl FlatFace {
    /// The face with these corners whose normal is on the side of `outward`.
    pub fn new(corners @ [a, b, c]: [Point; 3], dim: usize, outward: Point) -> Self {
        let normal =
            point::unit(point::cross(point::sub(b, a), if dim == 2 { [0.0, 0.0, 1.0] } else { point::sub(c, a) }));
        Self { corners, normal: point::scale(normal, point::dot(normal, outward).signum()) }
    }

    pub fn middle(&self, dim: usize) -> Point {
        point::mean(self.corners[..dim].iter().copied())
    }

    /// A name for the face that follows from its place alone, and not from round-off.
    pub fn key(&self, dim: usize) -> [u32; 3] {
        let size = point::distance(self.corners[0], self.corners[1]);
        self.middle(dim).map(|x| if x.abs() < SLACK * size { 0 } else { (x as f32).to_bits() })
    }

    /// Maps the unit square to the face, so that equal areas stay equal.
    #[inline]
    pub fn point(&self, space: Coordinates, [u, v]: [f64; 2]) -> Point {
        let [a, b, c] = self.corners;
        match space.dim {
            3 => point::between(a, point::between(b, c, v), u.sqrt()),
            _ if space.is_axisymmetric => {
                let radius = (a[0] * a[0] + u * (b[0] * b[0] - a[0] * a[0])).sqrt();
                point::between(a, b, u * (a[0] + b[0]) / (a[0] + radius).max(f64::MIN_POSITIVE))
            }
            _ => point::between(a, b, u),
        }
    }

    /// Maps the unit square to the directions that leave the face, as Lambert's law spreads them.
    #[inline]
    pub fn diffuse_direction(&self, space: Coordinates, [u, v]: [f64; 2]) -> Point {
        let tangent = point::unit(point::sub(self.corners[1], self.corners[0]));
        let [along, across] = match space.dim == 2 && !space.is_axisymmetric {
            true => [2.0 * u - 1.0, 0.0],
            false => <[f64; 2]>::from((std::f64::consts::TAU * v).sin_cos()).map(|it| u.sqrt() * it),
        };
        let sideways =
            point::add(point::scale(tangent, along), point::scale(point::cross(self.normal, tangent), across));
        point::add(sideways, point::scale(self.normal, (1.0 - along * along - across * across).max(0.0).sqrt()))
    }

    /// The distance along a ray to the triangle, by Möller and Trumbore's method.
    #[inline(always)]
    fn meets_in_space(&self, Ray { origin, direction }: Ray) -> f64 {
        let [a, b, c] = self.corners;
        let (first, second, arm) = (point::sub(b, a), point::sub(c, a), point::sub(origin, a));
        let (p, q) = (point::cross(direction, second), point::cross(arm, first));
        let inverse = point::dot(first, p).recip();
        let [u, v, distance] =
            [point::dot(arm, p), point::dot(direction, q), point::dot(second, q)].map(|it| it * inverse);
        if u >= -SLACK && v >= -SLACK && u + v <= 1.0 + SLACK && distance > 0.0 { distance } else { MISS }
    }

    /// Whether a point of the segment's line lies on the segment.
    #[inline(always)]
    fn spans(&self, x: Point) -> bool {
        let edge = point::sub(self.corners[1], self.corners[0]);
        (-SLACK..=1.0 + SLACK).contains(&(point::dot(point::sub(x, self.corners[0]), edge) / point::dot(edge, edge)))
    }

    #[inline(always)]
    fn meets_in_plane(&self, ray: Ray) -> f64 {
        let distance =
            point::dot(point::sub(self.corners[0], ray.origin), self.normal) / point::dot(ray.direction, self.normal);
        if distance > 0.0 && self.spans(ray.at(distance)) { distance } else { MISS }
    }

    /// The cone is `n r = a + b t`, where `r² = p t² + 2 q t + s` along the ray.
    #[inline(always)]
    fn meets_about_axis(&self, ray @ Ray { origin: [r, y, _], direction: [dr, dy, dz] }: Ray) -> f64 {
        let [n, along, _] = self.normal;
        let (a, b) = (point::dot(self.corners[0], self.normal) - along * y, -along * dy);
        let (p, q, s) = (dr * dr + dz * dz, r * dr, r * r);
        // The discriminant is expanded by hand, since its leading terms cancel on a flat disk.
        let root = n.abs() * ((a * dr - b * r).powi(2) + dz * dz * (a - n * r) * (a + n * r)).sqrt();
        let half = n * n * q - a * b;
        let sum = -(half + root.copysign(half));
        let is_on_cone = |t: &f64| {
            let is_this_nappe = n.abs() < 1e-7 || n * (a + b * t) >= 0.0;
            *t > 0.0 && is_this_nappe && self.spans(ray.turned_back(*t).origin)
        };
        [sum / (n * n * p - b * b), (n * n * s - a * a) / sum].into_iter().filter(is_on_cone).fold(MISS, f64::min)
    }
}

impl Ray {
    #[inline(always)]
    fn at(self, distance: f64) -> Point {
        point::add(self.origin, point::scale(self.direction, distance))
    }

    /// The ray from this distance on, turned about the axis so that it starts in the plane z = 0.
    #[inline(always)]
    fn turned_back(self, distance: f64) -> Self {
        let ([x, y, z], [dx, dy, dz]) = (self.at(distance), self.direction);
        let radius = (x * x + z * z).sqrt().max(f64::MIN_POSITIVE);
        Self { origin: [radius, y, 0.0], direction: [(x * dx + z * dz) / radius, dy, (x * dz - z * dx) / radius] }
    }
}

/// The stretch of a ray, within `[enters, leaves]`, in which one of its coordinates is within some bounds.
#[inline(always)]
fn clip([enters, leaves]: [f64; 2], bounds: &Bounds, axis: usize, origin: Point, inverse: Point) -> [f64; 2] {
    let [one, other] = [bounds.low[axis], bounds.high[axis]].map(|side| (side - origin[axis]) * inverse[axis]);
    let [near, far] = if one < other { [one, other] } else { [other, one] };
    [if near > enters { near } else { enters }, if far < leaves { far } else { leaves }]
}

impl Scene {
    /// There must be some faces.
    pub fn new(space: Coordinates, faces: Vec<FlatFace>) -> Self {
        let whole = Bounds::of(faces.iter().flat_map(|face| face.corners));
        let offset = SLACK * whole.diagonal() + whole.round_off();
        let boxes: Vec<_> = faces.iter().map(|face| Bounds::around(face.corners).grown(offset)).collect();
        Self { space, tree: Tree::new(&boxes), faces, offset }
    }

    /// The ray that leaves a point of a face.
    #[inline]
    pub fn leaving(&self, face: usize, at: Point, direction: Point) -> Ray {
        Ray { origin: point::add(at, point::scale(self.faces[face].normal, self.offset)), direction }
    }

    pub fn cast(&self, ray @ Ray { origin, direction }: Ray) -> Option<Hit> {
        let inverse = direction.map(f64::recip);
        let in_box = |bounds: &Bounds| {
            let [enters, leaves] = (0..3).fold([0.0, f64::MAX], |span, axis| clip(span, bounds, axis, origin, inverse));
            if enters <= leaves { enters } else { MISS }
        };
        // The radius is least at `nearest`, and grows from there as a hyperbola.
        let speed = direction[0].powi(2) + direction[2].powi(2) + f64::MIN_POSITIVE;
        let (nearest, least) = (-origin[0] * direction[0] / speed, (origin[0] * direction[2]).powi(2) / speed);
        let in_ring = |bounds: &Bounds| {
            let [enters, leaves] = clip([0.0, f64::MAX], bounds, 1, origin, inverse);
            let [inner, outer] =
                [bounds.low[0].max(0.0), bounds.high[0]].map(|radius| (radius * radius - least) / speed);
            let [inner, reach] = [inner, outer].map(|square| square.max(0.0).sqrt());
            let (enters, leaves) = (enters.max(nearest - reach), leaves.min(nearest + reach));
            let enters = if (enters - nearest).abs() < inner { nearest + inner } else { enters };
            if outer >= 0.0 && enters <= leaves { enters } else { MISS }
        };
        let (face, distance) = match self.space {
            Coordinates { dim: 3, .. } => self.tree.first_hit(in_box, |face| self.faces[face].meets_in_space(ray)),
            Coordinates { is_axisymmetric: true, .. } => {
                self.tree.first_hit(in_ring, |face| self.faces[face].meets_about_axis(ray))
            }
            _ => self.tree.first_hit(in_box, |face| self.faces[face].meets_in_plane(ray)),
        }?;
        let there = if self.space.is_axisymmetric {
            ray.turned_back(distance)
        } else {
            Ray { origin: ray.at(distance), direction }
        };
        let (normal, approach) = (self.faces[face].normal, point::dot(there.direction, self.faces[face].normal));
        let reflected =
            self.leaving(face, there.origin, point::sub(there.direction, point::scale(normal, 2.0 * approach)));
        Some(Hit { face, distance, is_front: approach < 0.0, reflected })
    }
}
