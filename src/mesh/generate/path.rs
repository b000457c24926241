//! Straight edges and arcs in the plane.

use std::f64::consts::TAU;

use itertools::Itertools;

use crate::mesh::figure::sin_cos_of_turns;
use crate::mesh::point::{self, Point};
use crate::mesh::{Bounds, Sag};

/// A curve over the parameters 0..1, at constant speed.
#[derive(Clone, Copy, Debug)]
pub enum Path {
    Straight([Point; 2]),
    Arc(Arc),
}

#[derive(Clone, Copy, Debug)]
pub struct Circle {
    pub centre: Point,
    pub radius: f64,
    /// 1 for anticlockwise, around the body; -1 for clockwise, around a hole.
    pub sense: f64,
}

/// An arc of a circle. Angles are in turns, in the circle's own sense.
#[derive(Clone, Copy, Debug)]
pub struct Arc {
    pub circle: Circle,
    start: f64,
    /// The arc's angle, which is 1 for the whole circle.
    pub sweep: f64,
    /// The end points, with the same bits as those of the curves that the arc meets there.
    ends: [Point; 2],
}

impl Circle {
    pub fn whole(self) -> Path {
        Path::Arc(Arc { circle: self, start: 0.0, sweep: 1.0, ends: [self.toward(0.0); 2] })
    }

    /// The circle's point at this many turns anticlockwise from the x axis.
    fn toward(&self, turns: f64) -> Point {
        let (sin, cos) = sin_cos_of_turns(turns);
        point::add(self.centre, [self.radius * cos, self.radius * sin, 0.0])
    }

    /// The circle's points on a line, whose point `foot` is nearest to the centre. A line that grazes the circle gives
    /// one.
    fn on_line(&self, foot: Point, direction: Point, tolerance: f64) -> Vec<Point> {
        let miss = point::distance(foot, self.centre);
        if miss >= self.radius - tolerance {
            return vec![foot];
        }
        let half = ((self.radius - miss) * (self.radius + miss)).sqrt();
        [-half, half].map(|step| point::add(foot, point::scale(direction, step))).into()
    }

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

impl Arc {
    /// The parameter of the arc's point that lies the same way from the centre as `at`; above 1 if the arc has none.
    fn parameter(&self, at: Point) -> f64 {
        let [x, y, _] = point::sub(at, self.circle.centre);
        (self.circle.sense * y.atan2(x) / TAU - self.start).rem_euclid(1.0) / self.sweep
    }
}

impl Path {
    pub fn at(&self, t: f64) -> Point {
        match *self {
            Self::Straight(ends) | Self::Arc(Arc { ends, .. }) if t == 0.0 || t == 1.0 => ends[t as usize],
            Self::Straight([from, to]) => point::between(from, to, t),
            Self::Arc(Arc { circle, start, sweep, .. }) => circle.toward(circle.sense * (start + t * sweep)),
        }
    }

    /// The unit normal to the left.
    pub fn inward(&self, t: f64) -> Point {
        point::unit(match *self {
            Self::Straight([from, to]) => point::cross([0.0, 0.0, 1.0], point::sub(to, from)),
            Self::Arc(Arc { circle, .. }) => point::scale(point::sub(circle.centre, self.at(t)), circle.sense),
        })
    }

    pub fn length(&self) -> f64 {
        match *self {
            Self::Straight([from, to]) => point::distance(from, to),
            Self::Arc(arc) => TAU * arc.circle.radius * arc.sweep,
        }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Arc(arc) if arc.sweep == 1.0)
    }

    /// The signed area that a line from `origin` sweeps as it follows the path.
    pub fn swept_area(&self, origin: Point) -> f64 {
        let [from, to] = [0.0, 1.0].map(|end| point::sub(self.at(end), origin));
        let bulge = match *self {
            Self::Straight(_) => 0.0,
            Self::Arc(Arc { circle, sweep, .. }) => {
                circle.sense * circle.radius * circle.radius * (TAU * sweep - sin_cos_of_turns(sweep).0)
            }
        };
        (point::cross(from, to)[2] + bulge) / 2.0
    }

    /// Points that have the path's bounds, once they and it are turned by this angle.
    pub fn extremes(&self, degrees: f64) -> impl Iterator<Item = Point> {
        let bulges = (0..4).filter_map(move |quarter| {
            let Self::Arc(arc) = self else { return None };
            Some(arc.circle.toward(f64::from(quarter) / 4.0 - degrees / 360.0)).filter(|&at| arc.parameter(at) <= 1.0)
        });
        bulges.chain([self.at(0.0), self.at(1.0)])
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::of(self.extremes(0.0))
    }

    /// The parameter of the path's point that is nearest to `at`.
    pub fn nearest(&self, at: Point) -> f64 {
        match *self {
            Self::Straight(ends) => along_line(at, ends).clamp(0.0, 1.0),
            Self::Arc(arc @ Arc { ends: [from, to], .. }) => match arc.parameter(at) {
                t if t <= 1.0 => t,
                _ => f64::from(point::distance(at, to) < point::distance(at, from)),
            },
        }
    }

    pub fn distance_to(&self, at: Point) -> f64 {
        point::distance(at, self.at(self.nearest(at)))
    }

    /// The least distance to a straight segment.
    pub fn distance(&self, segment: [Point; 2]) -> f64 {
        let other = Self::Straight(segment);
        let tips = [0.0, 1.0].into_iter().map(|end| other.at(other.nearest(self.at(end))));
        let foot = if let Self::Arc(arc) = self { Some(other.at(other.nearest(arc.circle.centre))) } else { None };
        let crossings = other.crossings(self, 0.0).into_iter().map(|at| other.at(other.nearest(at)));
        tips.chain(segment).chain(foot).chain(crossings).map(|at| self.distance_to(at)).fold(f64::INFINITY, f64::min)
    }

    /// Where two paths cross or touch, and where they start and stop running along each other.
    pub fn meetings(&self, other: &Self, tolerance: f64) -> Vec<Point> {
        let is_common = |at: &Point| [self, other].iter().all(|path| path.distance_to(*at) <= tolerance);
        let corners = [self, other].into_iter().filter(|path| !path.is_closed());
        let mut points = corners.flat_map(|path| [path.at(0.0), path.at(1.0)]).filter(is_common).collect_vec();
        // Round-off would let two edges that run along each other cross anywhere.
        if points.is_empty() || !matches!((self, other), (Self::Straight(_), Self::Straight(_))) {
            points.extend(self.crossings(other, tolerance).into_iter().filter(is_common));
        }
        points
    }

    /// The crossings of the whole lines or circles that two paths lie on. Among them may be points where those only
    /// come near, or that are not finite.
    fn crossings(&self, other: &Self, tolerance: f64) -> Vec<Point> {
        match (*self, *other) {
            (Self::Straight([from, to]), Self::Straight([start, end])) => {
                let side = |at: Point| point::cross(point::sub(end, start), point::sub(at, start))[2];
                vec![point::between(from, to, side(from) / (side(from) - side(to)))]
            }
            (Self::Straight(ends @ [from, to]), Self::Arc(Arc { circle, .. })) => {
                let foot = point::between(from, to, along_line(circle.centre, ends));
                circle.on_line(foot, point::unit(point::sub(to, from)), tolerance)
            }
            (Self::Arc(_), Self::Straight(_)) => other.crossings(self, tolerance),
            (Self::Arc(Arc { circle: a, .. }), Self::Arc(Arc { circle: b, .. })) => {
                let apart = point::sub(b.centre, a.centre);
                let share = 0.5 + (a.radius - b.radius) * (a.radius + b.radius) / (2.0 * point::dot(apart, apart));
                let across = point::unit(point::cross([0.0, 0.0, 1.0], apart));
                let smaller = if a.radius < b.radius { a } else { b };
                smaller.on_line(point::between(a.centre, b.centre, share), across, tolerance)
            }
        }
    }

    /// Cuts the path at some of its points, and returns the pieces.
    pub fn cut(&self, points: &[Point], tolerance: f64) -> Vec<Self> {
        let is_same = |a: Point, b: Point| point::distance(a, b) <= tolerance;
        let stops = points.iter().map(|&at| (self.nearest(at), at)).sorted_by(|a, b| a.0.total_cmp(&b.0));
        let (first, last) = match stops.as_slice().first() {
            Some(&(t, at)) if self.is_closed() => ((t, at), (t + 1.0, at)),
            _ => ((0.0, self.at(0.0)), (1.0, self.at(1.0))),
        };
        let inner = stops.filter(|stop| !is_same(stop.1, first.1) && !is_same(stop.1, last.1));
        let stops = [first].into_iter().chain(inner.dedup_by(|a, b| is_same(a.1, b.1))).chain([last]);
        let piece = |((s, from), (t, to))| match *self {
            Self::Straight(_) => Self::Straight([from, to]),
            Self::Arc(arc) => {
                Self::Arc(Arc { start: arc.start + s * arc.sweep, sweep: (t - s) * arc.sweep, ends: [from, to], ..arc })
            }
        };
        stops.tuple_windows().map(piece).collect()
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
            Self::Arc(arc @ Arc { circle: Circle { centre, radius, sense }, .. }) => {
                let offset = point::sub(centre, origin);
                let miss = point::cross(direction, offset)[2];
                let distance = point::dot(direction, offset) + sense * (radius * radius - miss * miss).sqrt();
                (arc.parameter(point::add(origin, point::scale(direction, distance))) <= 1.0).then_some(distance)?
            }
        };
        (distance > 0.0).then_some(distance)
    }
}

/// The parameter of the nearest point on the line through two others.
fn along_line(at: Point, [from, to]: [Point; 2]) -> f64 {
    let along = point::sub(to, from);
    point::dot(point::sub(at, from), along) / point::dot(along, along)
}

pub fn distance_to_segment(at: Point, ends @ [from, to]: [Point; 2]) -> f64 {
    point::distance(point::sub(at, from), point::scale(point::sub(to, from), along_line(at, ends).clamp(0.0, 1.0)))
}
