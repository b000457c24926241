//! A figure's body and its sides, each with coordinates of its own, in which it can be searched.

use std::f64::consts::TAU;

use itertools::{Itertools, iproduct};

use super::grid::side_names;
use super::{Focus, Marks, spacing};
use crate::mesh::figure::{Figure, Outline, Transform};
use crate::mesh::{Bounds, Point, point};

const AXES: [Point; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// A figure's body, or one of its sides. A patch's coordinates are lengths, from zero to its `extent`.
pub struct Patch {
    pub dim: usize,
    pub extent: Point,
    /// The name, if the patch is a side of a rectangle or a box.
    pub name: Option<&'static str>,
    origin: Point,
    form: Form,
}

enum Form {
    /// A flat patch, with its axes along these directions.
    Flat([Point; 3]),
    /// A circle with this radius, about the patch's origin.
    Round(f64),
}

impl Patch {
    /// The patch that fills the figure's bounds.
    pub fn body(figure: &Figure) -> Self {
        let bounds = figure.bounds(&Transform::default());
        Self { dim: figure.dim(), extent: bounds.extent(), name: None, origin: bounds.low, form: Form::Flat(AXES) }
    }

    pub fn sides(figure: &Figure) -> Vec<Self> {
        let Figure::Plane { outline, holes } = figure else { return Self::body(figure).faces() };
        let unnamed = holes.iter().flat_map(Self::ring).map(|side| Self { name: None, ..side });
        Self::ring(outline).into_iter().chain(unnamed).collect()
    }

    fn ring(outline: &Outline) -> Vec<Self> {
        let edge = |(from, to): (Point, Point)| Self {
            dim: 1,
            extent: [point::distance(from, to), 0.0, 0.0],
            name: None,
            origin: from,
            form: Form::Flat([point::unit(point::sub(to, from)), [0.0; 3], [0.0; 3]]),
        };
        match *outline {
            Outline::Rectangle { .. } => Self::body(&Figure::Plane { outline: outline.clone(), holes: vec![] }).faces(),
            Outline::Polygon(ref corners) => {
                corners.iter().map(|&[x, y]| [x, y, 0.0]).circular_tuple_windows().map(edge).collect()
            }
            Outline::Disk { centre: [x, y], radius } => {
                let (extent, origin) = ([TAU * radius, 0.0, 0.0], [x, y, 0.0]);
                vec![Self { dim: 1, extent, name: None, origin, form: Form::Round(radius) }]
            }
        }
    }

    /// The sides of a body patch.
    fn faces(&self) -> Vec<Self> {
        let face = |(index, &name): (usize, &&'static str)| {
            let (normal, mut origin) = (index / 2, self.origin);
            origin[normal] += (index % 2) as f64 * self.extent[normal];
            let along = [[1, 2], [0, 2], [0, 1]][normal];
            let (extent, [first, second]) =
                ([self.extent[along[0]], self.extent[along[1]], 0.0], along.map(|it| AXES[it]));
            Self { dim: self.dim - 1, extent, name: Some(name), origin, form: Form::Flat([first, second, [0.0; 3]]) }
        };
        side_names(self.dim).iter().enumerate().map(face).collect()
    }

    /// A point of the patch, in the figure's own coordinates.
    pub fn at(&self, within: Point) -> Point {
        match self.form {
            Form::Flat(axes) => (0..3).fold(self.origin, |sum, i| point::add(sum, point::scale(axes[i], within[i]))),
            Form::Round(radius) => {
                let (sin, cos) = (within[0] / radius).sin_cos();
                point::add(self.origin, [radius * cos, radius * sin, 0.0])
            }
        }
    }

    /// A side of a figure with this `diagonal`, cut at the marks on its middle lines. `place` leads to model coordinates.
    pub fn stretches(&self, marks: &dyn Marks, place: &dyn Fn(Point) -> Point, diagonal: f64) -> Vec<Bounds> {
        let spans = |axis: usize| {
            let line =
                |t: f64| place(self.at(std::array::from_fn(|i| self.extent[i] * if i == axis { t } else { 0.5 })));
            let cuts = match self.dim {
                1 if axis == 0 => marks.breaks(&line),
                1 => Vec::new(),
                _ => marks.crossings(&line),
            };
            let stops = spacing::stops(cuts, spacing::same_mark(self.extent[axis], diagonal));
            stops.into_iter().map(|t| t * self.extent[axis]).tuple_windows().collect_vec()
        };
        let block = |((x0, x1), (y0, y1))| Bounds { low: [x0, y0, 0.0], high: [x1, y1, 0.0] };
        iproduct!(spans(0), spans(1)).map(block).collect()
    }

    /// The coordinates of a point of the model that lies on a flat patch, once the figure is in its `place`.
    pub fn find(&self, point: Point, place: &dyn Fn(Point) -> Point, slack: f64) -> Option<Point> {
        let origin = place(self.origin);
        let along = |axis: usize| {
            let edge = point::sub(place(self.at(point::scale(AXES[axis], self.extent[axis]))), origin);
            let fraction = point::dot(point::sub(point, origin), edge) / point::dot(edge, edge);
            self.extent[axis] * fraction.clamp(0.0, 1.0)
        };
        let within = std::array::from_fn(|axis| if axis < self.dim { along(axis) } else { 0.0 });
        (point::distance(place(self.at(within)), point) <= slack).then_some(within)
    }

    /// The patch's axis that runs along this axis of the figure.
    fn axis_along(&self, axis: usize) -> Option<usize> {
        let Form::Flat(axes) = self.form else { return None };
        axes[..self.dim].iter().position(|own| own[axis].abs() == 1.0)
    }

    /// The number of cells along each of the patch's axes, on a mesh with these `edges` along the figure's axes.
    pub fn counts(&self, edges: Point) -> [usize; 3] {
        let edge = |own: usize| edges[(0..3).find(|&axis| self.axis_along(axis) == Some(own)).unwrap_or(0)];
        std::array::from_fn(
            |own| if own < self.dim { (self.extent[own] / edge(own)).round().max(1.0) as usize } else { 1 },
        )
    }

    /// A focus on this patch, in the figure's coordinates. Across a side, cells are as small as the least size along
    /// it.
    pub fn placed(&self, Focus { bounds, sizes }: Focus) -> Focus {
        let least = sizes[..self.dim].iter().copied().fold(f64::INFINITY, f64::min);
        Focus {
            bounds: Bounds::of([bounds.low, bounds.centre(), bounds.high].map(|within| self.at(within))),
            sizes: std::array::from_fn(|axis| self.axis_along(axis).map_or(least, |own| sizes[own])),
        }
    }
}
