//! Straight edges and circles in the plane.

use std::f64::consts::TAU;

use crate::mesh::figure::sin_cos_of_turns;
use crate::mesh::point::{self, Point};
use crate::mesh::{Bounds, Sag};

/// A curve over the parameters 0..1, at constant speed.
#[derive(Clone, Copy, Debug)]
pub enum Path {
    Straight([Point; 2]),
    Circle(Circle),
}

#[derive(Clone, Copy, Debug)]
pub struct Circle {
    pub centre: Point,
    pub radius: f64,
    /// 1 for anticlockwise, around the body; -1 for clockwise, around a hole.
    pub sense: f64,
}

impl Circle {
    /// The nearest point of the circle.
    pub fn project(&self, at: Point) -> Point {
        point::add(self.centre, point::scale(point::unit(point::sub(at, self.centre)), self.radius))
    }

    /// The height of the arc over a chord of this length, in a form that does not cancel.
    pub fn height(&self, chord: f64) -> f64 {
        let half = chord / 2.0;
        half * half / (self.radius + (self.radius * self.radius - half * half).sqrt())
    }

    pub fn sag(&self, chord: f64) -> Sag {
        Sag::default().reaching(self.sense * self.height(chord))
    }
}

impl Path {
    pub fn at(&self, t: f64) -> Point {
        match *self {
            Self::Straight([_, to]) if t == 1.0 => to,
            Self::Straight([from, to]) => point::between(from, to, t),
            Self::Circle(Circle { centre, radius, sense }) => {
                let (sin, cos) = sin_cos_of_turns(sense * t);
                point::add(centre, [radius * cos, radius * sin, 0.0])
            }
        }
    }

    /// The unit normal to the left.
    pub fn inward(&self, t: f64) -> Point {
        point::unit(match *self {
            Self::Straight([from, to]) => point::cross([0.0, 0.0, 1.0], point::sub(to, from)),
            Self::Circle(circle) => point::scale(point::sub(circle.centre, self.at(t)), circle.sense),
        })
    }

    pub fn length(&self) -> f64 {
        match *self {
            Self::Straight([from, to]) => point::distance(from, to),
            Self::Circle(circle) => TAU * circle.radius,
        }
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::of([0.0, 0.25, 0.5, 0.75, 1.0].map(|t| self.at(t)))
    }

    /// The least distance to a straight segment.
    pub fn distance(&self, segment: [Point; 2]) -> f64 {
        match *self {
            Self::Straight(own) if straddles(own, segment) && straddles(segment, own) => 0.0,
            Self::Straight(own) => {
                let ends = own.map(|end| distance_to_segment(end, segment)).into_iter();
                ends.chain(segment.map(|end| distance_to_segment(end, own))).fold(f64::INFINITY, f64::min)
            }
            Self::Circle(Circle { centre, radius, .. }) => {
                let farthest = point::distance(centre, segment[0]).max(point::distance(centre, segment[1]));
                (distance_to_segment(centre, segment) - radius).max(radius - farthest).max(0.0)
            }
        }
    }

    /// How far a ray with a unit direction, which starts on the left of the path, goes before it meets it.
    pub fn hit(&self, origin: Point, direction: Point) -> Option<f64> {
        let distance = match *self {
            Self::Straight([from, to]) => {
                let (along, offset) = (point::sub(to, from), point::sub(from, origin));
                let slant = point::cross(direction, along)[2];
                let t = point::cross(offset, direction)[2] / slant;
                (0.0..=1.0).contains(&t).then(|| point::cross(offset, along)[2] / slant)?
            }
            Self::Circle(Circle { centre, radius, sense }) => {
                let offset = point::sub(centre, origin);
                let miss = point::cross(direction, offset)[2];
                point::dot(direction, offset) + sense * (radius * radius - miss * miss).sqrt()
            }
        };
        (distance > 0.0).then_some(distance)
    }
}

/// Whether the ends of a segment lie on opposite sides of a line.
fn straddles(ends: [Point; 2], line: [Point; 2]) -> bool {
    let [a, b] = ends.map(|end| point::cross(point::sub(line[1], line[0]), point::sub(end, line[0]))[2]);
    a.min(b) < 0.0 && a.max(b) > 0.0
}

pub fn distance_to_segment(at: Point, [from, to]: [Point; 2]) -> f64 {
    let (along, offset) = (point::sub(to, from), point::sub(at, from));
    let t = (point::dot(offset, along) / point::dot(along, along)).clamp(0.0, 1.0);
    point::distance(offset, point::scale(along, t))
}
