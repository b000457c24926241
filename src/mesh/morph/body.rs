//! A figure before and after a change of its dimensions, and what its sides ask of the points around them.

use itertools::{Itertools, izip};

use super::{Demand, NEAREST, ON_SIDE};
use crate::mesh::Bounds;
use crate::mesh::figure::{Figure, Outline, Transform};
use crate::mesh::point::{self, Point};

#[derive(Clone, Copy, PartialEq)]
enum Curve {
    Segment([Point; 2]),
    Circle { centre: Point, radius: f64 },
}

/// A plane figure in its own coordinates, which in 3D is swept along z between its `ends`.
#[derive(PartialEq)]
pub struct Prism {
    /// The outline, and then the holes.
    loops: Vec<Vec<Curve>>,
    ends: Option<[f64; 2]>,
    transform: Transform,
    axes: [Point; 3],
    bounds: Bounds,
}

pub struct Body {
    old: Prism,
    new: Prism,
}

impl Curve {
    fn of(outline: &Outline) -> Vec<Self> {
        match *outline {
            Outline::Disk { centre: [x, y], radius } => vec![Self::Circle { centre: [x, y, 0.0], radius }],
            _ => outline.corners().into_iter().circular_tuple_windows().map(|(a, b)| Self::Segment([a, b])).collect(),
        }
    }

    fn distance(self, at: Point) -> f64 {
        let Self::Segment([a, b]) = self else { return self.level(at).0.abs() };
        let along = point::sub(b, a);
        let share = point::dot(point::sub(at, a), along) / point::dot(along, along);
        point::distance(at, point::between(a, b, share.clamp(0.0, 1.0)))
    }

    /// The signed distance from the whole line or circle, and its gradient.
    fn level(self, at: Point) -> (f64, Point) {
        match self {
            Self::Segment([a, b]) => {
                let normal = point::unit(point::cross(point::sub(b, a), [0.0, 0.0, 1.0]));
                (point::dot(normal, point::sub(at, a)), normal)
            }
            Self::Circle { centre, radius } if at == centre => (-radius, [0.0; 3]),
            Self::Circle { centre, radius } => {
                (point::distance(at, centre) - radius, point::unit(point::sub(at, centre)))
            }
        }
    }

    /// Whether a ray from the point along x crosses the curve an odd number of times.
    fn is_crossed(self, at: Point) -> bool {
        let Self::Segment([a, b]) = self else { return self.level(at).0 < 0.0 };
        (a[1] > at[1]) != (b[1] > at[1]) && at[0] < a[0] + (b[0] - a[0]) * (at[1] - a[1]) / (b[1] - a[1])
    }
}

impl Prism {
    /// `ends` are those of an extruded plane figure.
    pub fn new(figure: &Figure, ends: Option<[f64; 2]>, transform: Transform) -> Self {
        let mut own = figure.bounds(&Transform::default());
        let (loops, ends) = match figure {
            Figure::Plane { outline, holes } => ([outline].into_iter().chain(holes).map(Curve::of).collect(), ends),
            Figure::Box { low, high } => {
                let base = Outline::Rectangle { low: [low[0], low[1]], high: [high[0], high[1]] };
                (vec![Curve::of(&base)], Some([low[2], high[2]]))
            }
        };
        [own.low[2], own.high[2]] = ends.unwrap_or_default();
        Self { loops, ends, transform, axes: transform.axes().map(point::unit), bounds: transform.around(own) }
    }

    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// A point of the model in the figure's plane, and its height.
    fn own(&self, at: Point) -> (Point, f64) {
        let Transform { scale, translate, .. } = self.transform;
        let [x, y, z] = self.axes.map(|axis| point::dot(axis, point::sub(at, translate)) / scale);
        ([x, y, 0.0], z)
    }

    fn direction(&self, own: Point) -> Point {
        izip!(self.axes, own).map(|(axis, part)| point::scale(axis, part)).fold([0.0; 3], point::add)
    }

    /// How far a point of the plane is from the figure.
    fn clearance(&self, at: Point) -> f64 {
        let is_beyond = |&(index, curves): &(usize, &Vec<Curve>)| {
            curves.iter().filter(|curve| curve.is_crossed(at)).count() % 2 == usize::from(index > 0)
        };
        let distance = |curves: &Vec<Curve>| curves.iter().map(|it| it.distance(at)).fold(f64::INFINITY, f64::min);
        self.loops.iter().enumerate().filter(is_beyond).map(|it| distance(it.1)).fold(0.0, f64::max)
    }
}

impl Body {
    /// `None` unless both have the same sides.
    pub fn new(old: Prism, new: Prism) -> Option<Self> {
        let are_alike = old.loops.iter().map(Vec::len).eq(new.loops.iter().map(Vec::len));
        are_alike.then_some(Self { old, new })
    }

    pub fn moves(&self) -> bool {
        self.old != self.new
    }

    /// Whether the body has a say anywhere within these bounds.
    pub(super) fn reaches(&self, bounds: Bounds) -> bool {
        self.old.bounds.grown(self.old.bounds.diagonal()).meets(bounds)
    }

    /// What the sides still ask of a point that has come `from` one place `to` another. Their say fades to nothing at a
    /// distance of the body's own size.
    pub(super) fn demands(&self, from: Point, to: Point) -> Vec<Demand> {
        let (old, new, size) = (&self.old, &self.new, self.old.bounds.diagonal());
        let ((before, height), (after, new_height)) = (old.own(from), new.own(to));
        let (scale, new_scale) = (old.transform.scale, new.transform.scale);
        let (aside, above) =
            (old.clearance(before), old.ends.map_or(0.0, |[low, high]| (low - height).max(height - high).max(0.0)));
        let fading = (1.0 - scale * aside.hypot(above) / size).max(0.0).powi(2);
        let mut all = Vec::new();
        if fading == 0.0 {
            return all;
        }
        let mut add = |normal: Point, shortfall: f64, distance: f64| {
            let (distance, normal) = (scale * distance, new.direction(normal));
            let is_exact = distance <= ON_SIDE * size + old.bounds.round_off();
            all.push(Demand { normal, shortfall, weight: fading / distance.max(NEAREST * size), is_exact });
        };
        for (&curve, &moved) in izip!(old.loops.iter().flatten(), new.loops.iter().flatten()) {
            let (distance, (level, normal)) = (curve.distance(before).max(aside).hypot(above), moved.level(after));
            let (Curve::Circle { centre, radius }, Curve::Circle { centre: new_centre, radius: new_radius }) =
                (curve, moved)
            else {
                add(normal, scale * curve.level(before).0 - new_scale * level, distance);
                continue;
            };
            // A circle takes the points around it along, and those within it grow with it.
            let offset = point::sub(before, centre);
            let growth = (new_radius - radius) / radius.max(point::norm(offset));
            let lag = point::sub(point::add(new_centre, point::scale(offset, 1.0 + growth)), after);
            add(normal, new_scale * (point::norm(offset) * (1.0 + growth) - new_radius - level), distance);
            add([1.0, 0.0, 0.0], new_scale * lag[0], radius + distance);
            add([0.0, 1.0, 0.0], new_scale * lag[1], radius + distance);
        }
        for (end, moved) in izip!(old.ends.into_iter().flatten(), new.ends.into_iter().flatten()) {
            add([0.0, 0.0, 1.0], scale * (height - end) - new_scale * (new_height - moved), aside.hypot(height - end));
        }
        all
    }
}
