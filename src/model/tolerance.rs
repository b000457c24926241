//! Tells a tolerance in a `where` from a narrow strip that is meant as it is written.
//!
//! `x < 1e-4` picks the side at `x == 0`. The mesher also gives the sides that adjoin it a face within the tolerance,
//! which is not meant. But on the top side alone, the same comparison can only mean that face. So a margin is a
//! tolerance if the condition claims something far wider with its help.

use std::cell::LazyCell;

use itertools::Itertools;

use super::{Geometry, Model, Selector, Subdomain};
use crate::expr::{Condition, Margin};
use crate::mesh::figure::{Figure, Transform};
use crate::mesh::generate::{Marks, Patch};
use crate::mesh::{Bounds, Point};

/// A tolerance is at most these fractions of a figure's diagonal, and of the width of what is claimed on it.
const LARGEST: [f64; 2] = [2e-3, 0.02];
/// The fractions that `LARGEST` gives, but for the thin side of a sheet.
const LARGEST_ON_SHEET: [f64; 2] = [1e-5, 0.2];

/// The places at which one condition changes.
pub struct Where<'c> {
    pub condition: &'c Condition,
    pub slack: f64,
}

impl Marks for Where<'_> {
    fn breaks(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64> {
        self.condition.breaks_along(curve, self.slack)
    }

    fn crossings(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64> {
        self.condition.crossings_along(curve, self.slack)
    }
}

/// A subdomain that the program meshes.
struct Shape<'m> {
    index: usize,
    figure: &'m Figure,
    transform: &'m Transform,
    bounds: Bounds,
}

/// A part of a side on which the condition does not change.
struct Stretch {
    /// Two opposite corners, and the middle.
    points: [Point; 3],
    width: f64,
    /// The bounds of the figure that the side belongs to.
    bounds: Bounds,
}

/// What a boundary or an interface may select among.
struct Reach<'a> {
    shapes: Vec<&'a Shape<'a>>,
    has_files: bool,
    on: Option<&'a [String]>,
    /// The width of the room that the selector has within these bounds on a subdomain.
    room: &'a dyn Fn(usize, Bounds) -> f64,
}

/// The model with the tolerances marked in every `where`.
pub fn settled(mut model: Model) -> Model {
    let shapes = LazyCell::new(|| model.subdomains.iter().enumerate().map(Shape::new).collect_vec());
    let settled = |condition: &Condition, among: &[usize], on, room: &dyn Fn(usize, Bounds) -> f64| {
        if !condition.has_margin() {
            return condition.clone();
        }
        let reached = among.iter().flat_map(|&index| &shapes[index]).collect_vec();
        Reach { has_files: reached.len() < among.len(), shapes: reached, on, room }.settle(condition)
    };
    let of_boundaries = model.boundaries.iter().map(|boundary| {
        let Selector::Faces { on, condition: Some(condition) } = &boundary.selector else { return None };
        Some(settled(condition, &boundary.subdomains, on.as_ref().map(|on| &on.value[..]), &|_, _| f64::INFINITY))
    });
    let of_interfaces = model.interfaces.iter().map(|interface| {
        let among = interface.between.iter().flatten().copied().sorted().dedup().collect_vec();
        let contact = |own: usize, bounds: Bounds| {
            let width = |other: usize| {
                let Some(shape) = &shapes[other] else { return f64::INFINITY };
                let reach = model.bridged_gap(own, other) + 1e3 * shape.bounds.round_off();
                let mut extent = bounds.intersection(shape.bounds.grown(reach)).extent();
                extent.sort_by(f64::total_cmp);
                if extent[0] < 0.0 { 0.0 } else { extent[4 - shape.figure.dim()] }
            };
            among
                .iter()
                .filter(|&&other| other != own && interface.joins(own, other))
                .map(|&it| width(it))
                .fold(0.0, f64::max)
        };
        Some(settled(interface.condition.as_ref()?, &among, None, &contact))
    });
    let (of_boundaries, of_interfaces) = (of_boundaries.collect_vec(), of_interfaces.collect_vec());
    drop(shapes);
    for (boundary, settled) in model.boundaries.iter_mut().zip(of_boundaries) {
        if let Selector::Faces { condition, .. } = &mut boundary.selector {
            *condition = settled;
        }
    }
    model.interfaces.iter_mut().zip(of_interfaces).for_each(|(interface, settled)| interface.condition = settled);
    model
}

/// The condition with those margins marked as tolerances that lie around some of the `faces` of a mesh file, which has
/// these `bounds`. Each face is given by its corners, and by how far they may be off.
pub fn settled_on_faces<'f>(
    condition: &Condition,
    bounds: Bounds,
    faces: impl Iterator<Item = (&'f [Point], f64)> + Clone,
) -> Condition {
    condition.with_tolerances(|margin| {
        faces.clone().any(|(corners, slack)| {
            corners.iter().all(|&corner| margin.surrounds(corner, slack))
                && margin.is_thinner_than(LARGEST[0] * bounds.diagonal(), corners[0])
                && margin.helps_to_claim(corners, slack)
        })
    })
}

impl<'m> Shape<'m> {
    fn new((index, Subdomain { geometry, transform, .. }): (usize, &'m Subdomain)) -> Option<Self> {
        let Geometry::Figure(figure) = &geometry.value else { return None };
        Some(Self { index, figure, transform, bounds: figure.bounds(transform) })
    }

    fn corners(&self) -> impl Iterator<Item = Point> {
        let ends = Patch::sides(self.figure).into_iter().flat_map(|side| [side.at([0.0; 3]), side.at(side.extent)]);
        ends.map(self.transform.mapping())
    }

    fn dwarfs(&self, margin: Margin) -> bool {
        let Bounds { low, high } = self.bounds;
        [low, high].into_iter().any(|at| margin.is_thinner_than(LARGEST[0] * self.bounds.diagonal(), at))
    }
}

impl Reach<'_> {
    fn settle(&self, condition: &Condition) -> Condition {
        let stretches = LazyCell::new(|| self.shapes.iter().flat_map(|it| self.stretches(it, condition)).collect_vec());
        condition.with_tolerances(|margin| {
            let is_dwarfed_by = |Stretch { points, width, bounds }: &Stretch| {
                let limit = |[of_diagonal, of_width]: [f64; 2]| (of_diagonal * bounds.diagonal()).min(of_width * width);
                let tolerance = limit(LARGEST).max(limit(LARGEST_ON_SHEET));
                points.iter().any(|&at| margin.is_thinner_than(tolerance, at))
                    && margin.helps_to_claim(points, bounds.round_off())
            };
            // The sides of a mesh file are not known yet.
            let may_pick_file = self.has_files && self.on.is_none() && margin.stands_alone();
            // A margin that ends at a corner is the thickness of a layer.
            self.shapes.iter().any(|shape| shape.dwarfs(margin))
                && !self.shapes.iter().flat_map(|shape| shape.corners()).any(|corner| margin.ends_at(corner))
                && (may_pick_file || stretches.iter().any(is_dwarfed_by))
        })
    }

    /// The stretches of a shape's sides that the condition claims.
    fn stretches(&self, shape: &Shape, condition: &Condition) -> Vec<Stretch> {
        let (place, slack) = (shape.transform.mapping(), shape.bounds.round_off());
        let is_named =
            |side: &Patch| self.on.is_none_or(|on| side.name.is_none_or(|name| on.iter().any(|it| it == name)));
        let diagonal = shape.figure.bounds(&Transform::default()).diagonal();
        let mut stretches = Vec::new();
        for side in Patch::sides(shape.figure).into_iter().filter(is_named) {
            for within in side.stretches(&Where { condition, slack }, &place, diagonal) {
                let points = [within.low, within.centre(), within.high].map(|at| place(side.at(at)));
                if condition.holds_on(&points, slack) {
                    let width = within.extent()[..side.dim].iter().copied().fold(f64::INFINITY, f64::min);
                    let width = (shape.transform.scale * width).min((self.room)(shape.index, Bounds::of(points)));
                    stretches.push(Stretch { points, width, bounds: shape.bounds });
                }
            }
        }
        stretches
    }
}
