//! The geometry that a model asks for, before it is meshed.

use std::f64::consts::{PI, TAU};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::generate::{self, Border};
use super::point::{self, Bounds, Point};
use super::{Mesh, Order};

/// A closed curve in the plane.
#[derive(Clone, Debug, PartialEq)]
pub enum Outline {
    Rectangle {
        low: [f64; 2],
        high: [f64; 2],
    },
    /// The corners, in either orientation. No corner repeats the one before it, nor the last the first.
    Polygon(Vec<[f64; 2]>),
    Disk {
        centre: [f64; 2],
        radius: f64,
    },
}

/// A shape that the program meshes itself.
#[derive(Clone, Debug, PartialEq)]
pub enum Figure {
    Plane { outline: Outline, holes: Vec<Outline> },
    Box { low: Point, high: Point },
}

/// How fine a figure's mesh is, before any refinement.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Resolution {
    /// The target edge length, in model coordinates.
    Size(f64),
    /// A uniform grid on a box or on a rectangle without holes. In 2D the last count is 1.
    Cells([usize; 3]),
    /// A grid with about these counts, whose lines may move to where boundaries start and stop.
    AboutCells([usize; 3]),
}

/// Scales, then rotates about the origin, then translates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transform {
    /// The scale factor, which is positive.
    pub scale: f64,
    pub degrees: f64,
    /// The axis of the rotation, of unit length.
    pub axis: Point,
    pub translate: Point,
}

impl Default for Transform {
    fn default() -> Self {
        Self { scale: 1.0, degrees: 0.0, axis: [0.0, 0.0, 1.0], translate: [0.0; 3] }
    }
}

impl Transform {
    pub fn apply(&self, at: Point) -> Point {
        self.mapping()(at)
    }

    /// The bounds of a box once it is in its place.
    pub fn around(&self, Bounds { low, high }: Bounds) -> Bounds {
        let corners = itertools::iproduct!([low[0], high[0]], [low[1], high[1]], [low[2], high[2]]);
        Bounds::of(corners.map(Point::from).map(self.mapping()))
    }

    pub fn axes(&self) -> [Point; 3] {
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(Self { translate: [0.0; 3], ..*self }.mapping())
    }

    /// The map from the model's coordinates back to the figure's.
    pub fn inverse_mapping(&self) -> impl Fn(Point) -> Point + use<> {
        let (axes, Self { scale, translate, .. }) = (self.axes(), *self);
        move |at| axes.map(|axis| point::dot(axis, point::sub(at, translate)) / (scale * scale))
    }

    /// `apply` as a closure, which is quicker for many points.
    pub fn mapping(&self) -> impl Fn(Point) -> Point + use<> {
        let Self { scale, degrees, axis, translate } = *self;
        let (sin, cos) = sin_cos_of_turns(degrees % 360.0 / 360.0);
        let [x, y, z] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(|unit| {
            let along = point::scale(axis, point::dot(axis, unit));
            let across = point::scale(point::sub(unit, along), cos);
            point::scale(point::add(point::add(along, across), point::scale(point::cross(axis, unit), sin)), scale)
        });
        move |at| std::array::from_fn(|i| x[i] * at[0] + y[i] * at[1] + z[i] * at[2] + translate[i])
    }
}

/// The sine and cosine of a fraction of a full turn, exact at every quarter.
pub(super) fn sin_cos_of_turns(turns: f64) -> (f64, f64) {
    let quarters = (4.0 * turns).round();
    let (sin, cos) = (TAU * (turns - quarters / 4.0)).sin_cos();
    [(sin, cos), (cos, -sin), (-sin, -cos), (-cos, sin)][quarters.rem_euclid(4.0) as usize % 4]
}

impl Mesh {
    /// Moves a mesh to model coordinates, provided that they can still tell its nodes apart.
    pub(super) fn placed(mut self, transform: &Transform) -> Result<Mesh, String> {
        if *transform != Transform::default() {
            let map = transform.mapping();
            for at in &mut self.points {
                *at = map(*at);
                at[self.dim..].fill(0.0);
            }
            self.skin.iter_mut().for_each(|facet| facet.sag = facet.sag.scaled(transform.scale));
        }
        let is_resolved = |(a, b): (Point, Point)| {
            let length = point::distance(a, b);
            length.is_finite() && length > 1e-14 * point::norm(a)
        };
        for facet in &self.skin {
            let corners = self.facet_nodes(facet, Order::First).map(|node| self.point(node));
            if let Some((at, _)) = corners.clone().zip(corners.cycle().skip(1)).find(|&edge| !is_resolved(edge)) {
                return Err(format!(
                    "the cells near {} are lost in the round-off of their coordinates; move the model closer to the \
                     origin, or use larger cells or other units",
                    point::describe(at, self.dim)
                ));
            }
        }
        Ok(self)
    }
}

impl Outline {
    pub fn moved(&self, [dx, dy, _]: Point) -> Self {
        let moved = |&[x, y]: &[f64; 2]| [x + dx, y + dy];
        match self {
            Self::Rectangle { low, high } => Self::Rectangle { low: moved(low), high: moved(high) },
            Self::Polygon(corners) => Self::Polygon(corners.iter().map(moved).collect()),
            Self::Disk { centre, radius } => Self::Disk { centre: moved(centre), radius: *radius },
        }
    }

    /// The corners: a polygon's in the order given, a rectangle's anticlockwise from the lowest, and none for a disk.
    pub(super) fn corners(&self) -> Vec<Point> {
        match *self {
            Self::Rectangle { low: [x0, y0], high: [x1, y1] } => {
                vec![[x0, y0, 0.0], [x1, y0, 0.0], [x1, y1, 0.0], [x0, y1, 0.0]]
            }
            Self::Polygon(ref corners) => corners.iter().map(|&[x, y]| [x, y, 0.0]).collect(),
            Self::Disk { .. } => Vec::new(),
        }
    }

    pub(super) fn bounds(&self, transform: &Transform) -> Bounds {
        match *self {
            Self::Disk { centre: [x, y], radius } => {
                let (centre, radius) = (transform.apply([x, y, 0.0]), radius * transform.scale);
                Bounds::of([-radius, radius].map(|reach| point::add(centre, [reach, reach, 0.0])))
            }
            _ => Bounds::of(self.corners().into_iter().map(transform.mapping())),
        }
    }

    /// The enclosed area, which is negative for a clockwise polygon.
    pub(super) fn signed_area(&self) -> f64 {
        if let Self::Disk { radius, .. } = self {
            return PI * radius * radius;
        }
        let corners = self.corners();
        let spokes = corners.iter().map(|&corner| point::sub(corner, corners[0]));
        spokes.tuple_windows().map(|(a, b)| point::cross(a, b)[2] / 2.0).sum()
    }

    fn perimeter(&self) -> f64 {
        match self {
            Self::Disk { radius, .. } => TAU * radius,
            _ => self.corners().into_iter().circular_tuple_windows().map(|(a, b)| point::distance(a, b)).sum(),
        }
    }
}

impl Figure {
    pub fn dim(&self) -> usize {
        match self {
            Self::Plane { .. } => 2,
            Self::Box { .. } => 3,
        }
    }

    /// Refuses a figure without area or volume, one that crosses itself, and holes that cut nothing or pinch it.
    pub fn check(&self) -> Result<(), String> {
        generate::check(self)
    }

    /// The corners of a plane figure's outline, in model coordinates. A box has none.
    pub fn plane_corners(&self, transform: &Transform) -> Vec<Point> {
        let Self::Plane { outline, .. } = self else { return Vec::new() };
        outline.corners().into_iter().map(transform.mapping()).collect()
    }

    /// The border of what the holes leave of the figure, if it has holes and passes `check`.
    fn carved(&self) -> Option<Border> {
        matches!(self, Self::Plane { holes, .. } if !holes.is_empty()).then(|| Border::new(self).ok())?
    }

    pub fn bounds(&self, transform: &Transform) -> Bounds {
        match self {
            Self::Plane { outline, .. } => {
                let Bounds { low, high } =
                    self.carved().map_or_else(|| outline.bounds(transform), |border| border.bounds_after(transform));
                Bounds::of([low, high].map(|[x, y, _]| [x, y, 0.0]))
            }
            &Self::Box { low, high } => transform.around(Bounds { low, high }),
        }
    }

    /// The area or the volume.
    pub fn measure(&self, transform: &Transform) -> f64 {
        let own = match self {
            Self::Plane { outline, .. } => self.carved().map_or_else(|| outline.signed_area().abs(), |it| it.area),
            Self::Box { low, high } => point::sub(*high, *low).iter().product(),
        };
        own * transform.scale.powi(self.dim() as i32)
    }

    /// The perimeter, that of the holes included, or the surface area.
    pub fn surface(&self, transform: &Transform) -> f64 {
        match self {
            Self::Plane { outline, .. } => {
                self.carved().map_or_else(|| outline.perimeter(), |border| border.length()) * transform.scale
            }
            Self::Box { low, high } => {
                let [x, y, z] = point::scale(point::sub(*high, *low), transform.scale);
                2.0 * (x * y + y * z + z * x)
            }
        }
    }

    /// The side lengths along the figure's own axes, if it is meshed as a grid.
    pub fn grid_extent(&self, transform: &Transform) -> Option<Point> {
        self.block().map(|block| point::scale(block.extent(), transform.scale))
    }

    /// The corners of a box or of a rectangle without holes.
    pub(super) fn block(&self) -> Option<Bounds> {
        match *self {
            Self::Box { low, high } => Some(Bounds { low, high }),
            Self::Plane { outline: Outline::Rectangle { low, high }, ref holes } if holes.is_empty() => {
                Some(Bounds { low: [low[0], low[1], 0.0], high: [high[0], high[1], 0.0] })
            }
            Self::Plane { .. } => None,
        }
    }

    /// About how many cells the mesh has before any refinement. The cost does not depend on the answer.
    pub fn estimated_cells(&self, transform: &Transform, resolution: Resolution) -> f64 {
        generate::estimated_cells(self, transform, resolution)
    }
}
