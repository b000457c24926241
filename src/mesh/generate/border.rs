//! The outline and the holes of a plane figure, as loops of curves that have the body on their left.

use itertools::Itertools;
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use super::grid;
use super::path::{self, Circle, Path};
use super::spacing::{self, SAME_MARK};
use crate::mesh::figure::{Figure, Outline, Transform};
use crate::mesh::point::{self, Point};
use crate::mesh::{Bounds, Sag, sag};

const FEWEST_CHORDS: f64 = 24.0;
/// A chord keeps this many times the height of its arc from other curves. Then no two chords cross.
const CLEARANCE: f64 = 3.0;

pub struct Curve {
    pub path: Path,
    /// 0 for the outline, and from 1 for the holes.
    pub ring: usize,
    /// The curves before and after it in its loop.
    pub neighbours: [usize; 2],
    pub label: u32,
    /// That of a polygon's edge.
    pub sag: Sag,
}

/// The part of a curve between two parameters.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub curve: usize,
    pub span: [f64; 2],
}

pub struct Border {
    pub curves: Vec<Curve>,
    pub labels: Vec<Vec<String>>,
    pub bounds: Bounds,
    pub area: f64,
    /// Points closer than this touch.
    pub tolerance: f64,
    tree: RTree<GeomWithData<Rectangle<[f64; 2]>, usize>>,
}

impl Curve {
    /// The number of equal segments that a share of the curve needs. A whole circle gets a vertex at each quarter.
    pub fn intervals(&self, share: f64, size: f64) -> f64 {
        let count = spacing::intervals(self.path.length() * share, size);
        match self.path {
            Path::Straight(_) => count,
            Path::Circle(_) if share == 1.0 => 4.0 * (count.max(FEWEST_CHORDS) / 4.0).ceil(),
            Path::Circle(_) => count.max(spacing::intervals(share, 1.0 / FEWEST_CHORDS)),
        }
    }
}

impl Border {
    pub fn new(figure: &Figure) -> Result<Self, String> {
        let Figure::Plane { outline, holes } = figure else { return Err("a box has no outline".into()) };
        let unmoved = Transform::default();
        let bounds = outline.bounds(&unmoved);
        let (area, tolerance) = (figure.measure(&unmoved), 10.0 * bounds.round_off());
        let mut border =
            Self { curves: Vec::new(), labels: vec![Vec::new()], bounds, area, tolerance, tree: RTree::new() };
        for (ring, outline) in [outline].into_iter().chain(holes).enumerate() {
            border.add_loop(ring, outline)?;
        }
        let boxes = border
            .curves
            .iter()
            .enumerate()
            .map(|(number, curve)| GeomWithData::new(Rectangle::from_aabb(envelope(curve.path.bounds())), number));
        border.tree = RTree::bulk_load(boxes.collect());
        Ok(border)
    }

    fn add_loop(&mut self, ring: usize, outline: &Outline) -> Result<(), String> {
        let paths = self
            .paths(ring, outline)
            .ok_or_else(|| format!("{} has no area; give it a width, or check its coordinates", ring_name(ring)))?;
        let mut extremes = paths.iter().flat_map(|path| [0.0, 0.25, 0.5, 0.75].map(|t| path.at(t)));
        if let Some(at) = extremes.find(|&at| !self.bounds.grown(self.tolerance).contains(at)) {
            return Err(outside(ring, at));
        }
        let first_label = self.labels.len() as u32;
        let labels = match outline {
            _ if ring > 0 => {
                self.labels.push(vec!["holes".into(), format!("hole{ring}")]);
                [first_label; 4]
            }
            Outline::Rectangle { .. } => {
                self.labels.extend(grid::side_names(2).iter().map(|name| vec![name.to_string()]));
                [2, 1, 3, 0].map(|side| first_label + side)
            }
            _ => [0; 4],
        };
        let sags = sag::around_loop(&paths.iter().map(|path| path.at(0.0)).collect_vec(), false);
        let (first, count) = (self.curves.len(), paths.len());
        self.curves.extend(paths.into_iter().zip(sags).enumerate().map(|(i, (path, sag))| {
            let neighbours = [count - 1, 1].map(|step| first + (i + step) % count);
            Curve { path, ring, neighbours, label: labels[i % 4], sag }
        }));
        Ok(())
    }

    /// `None` if they enclose nothing. Corners that differ by round-off are one corner.
    fn paths(&self, ring: usize, outline: &Outline) -> Option<Vec<Path>> {
        let sense = if ring == 0 { 1.0 } else { -1.0 };
        if let Outline::Disk { centre: [x, y], radius } = *outline {
            let circle = Circle { centre: [x, y, 0.0], radius, sense };
            return (radius > FEWEST_CHORDS * self.tolerance).then(|| vec![Path::Circle(circle)]);
        }
        let mut corners = outline.corners();
        corners.dedup_by(|corner, kept| point::distance(*corner, *kept) <= self.tolerance);
        let first = *corners.first()?;
        while corners.pop_if(|last| point::distance(*last, first) <= self.tolerance).is_some() {}
        let farthest_from = |from| {
            corners.iter().copied().max_by(|&a, &b| point::distance(from, a).total_cmp(&point::distance(from, b)))
        };
        let end = farthest_from(first)?;
        let longest = [end, farthest_from(end)?];
        corners.iter().find(|&&corner| path::distance_to_segment(corner, longest) > self.tolerance)?;
        if outline.signed_area() * sense < 0.0 {
            corners.reverse();
        }
        Some(corners.into_iter().circular_tuple_windows().map(|(from, to)| Path::Straight([from, to])).collect())
    }

    /// The curves other than `own` that may enter a box.
    pub fn others_near(&self, own: usize, bounds: Bounds) -> impl Iterator<Item = usize> {
        let found = self.tree.locate_in_envelope_intersecting(envelope(bounds));
        found.map(|entry| entry.data).filter(move |&curve| curve != own)
    }

    /// Whether the body has a corner of less than 60 degrees at the start (0) or the end (1) of a curve.
    pub fn is_acute(&self, curve: usize, end: usize) -> bool {
        let own = &self.curves[curve];
        let mut normals = [own, &self.curves[own.neighbours[end]]].map(|curve| curve.path.inward(0.0));
        normals.rotate_left(1 - end);
        point::dot(normals[0], normals[1]) < -0.501 && point::cross(normals[0], normals[1])[2] > 0.0
    }

    /// All the loops in order, cut at the breaks into segments of at most `size`.
    pub fn segments(&self, size: f64, breaks: impl Fn(&Path) -> Vec<f64>) -> Result<Vec<Segment>, String> {
        let mut segments = Vec::new();
        for (number, curve) in self.curves.iter().enumerate() {
            let gap = SAME_MARK.max(4.0 * self.tolerance / curve.path.length());
            for (from, to) in spacing::stops(breaks(&curve.path), gap).into_iter().tuple_windows() {
                for span in spacing::divide(from, to, curve.intervals(to - from, size) as usize).tuple_windows() {
                    self.add_clear_of_others(Segment { curve: number, span: <(f64, f64)>::into(span) }, &mut segments)?;
                }
            }
        }
        Ok(segments)
    }

    /// Halves an arc until its chords are clear of all other curves.
    fn add_clear_of_others(&self, segment: Segment, segments: &mut Vec<Segment>) -> Result<(), String> {
        let Segment { curve, span: [from, to] } = segment;
        let path = self.curves[curve].path;
        if let Path::Circle(circle) = path {
            let chord = [path.at(from), path.at(to)];
            let height = circle.height(point::distance(chord[0], chord[1]));
            let reach = CLEARANCE * height + self.tolerance;
            let near = self.others_near(curve, Bounds::of(chord).grown(reach));
            if let Some(other) = near.filter(|&other| self.curves[other].path.distance(chord) <= reach).min() {
                if CLEARANCE * height <= self.tolerance {
                    return Err(self.contact([curve, other], point::mean(chord)));
                }
                let middle = from.midpoint(to);
                self.add_clear_of_others(Segment { curve, span: [from, middle] }, segments)?;
                return self.add_clear_of_others(Segment { curve, span: [middle, to] }, segments);
            }
        }
        segments.push(segment);
        Ok(())
    }

    /// The message for two curves that meet.
    pub fn contact(&self, curves: [usize; 2], at: Point) -> String {
        let [a, b] = curves.map(|curve| self.curves[curve].ring);
        let (name, at) = (ring_name(a.max(b)), self.describe(at));
        if a == b {
            return format!("{name} crosses or touches itself at {at}; list its corners in order, once around");
        }
        let fix = if a.min(b) == 0 {
            "move the hole inside, or draw it as a notch in a polygon"
        } else {
            "move them apart, or draw them as one polygon"
        };
        format!("{name} crosses or touches {} near {at}; {fix}", ring_name(a.min(b)))
    }

    pub fn describe(&self, at: Point) -> String {
        point::describe(at.map(|x| if x.abs() < 3.0 * self.tolerance { 0.0 } else { x }), 2)
    }
}

fn envelope(Bounds { low, high }: Bounds) -> AABB<[f64; 2]> {
    AABB::from_corners([low[0], low[1]], [high[0], high[1]])
}

fn ring_name(ring: usize) -> String {
    if ring == 0 { "the outline".into() } else { format!("hole {ring}") }
}

/// The message for a hole with a point that is not in the body.
pub fn outside(ring: usize, at: Point) -> String {
    format!(
        "{} lies outside the outline or inside another hole at {}; a hole must be surrounded by the body",
        ring_name(ring),
        point::describe(at, 2)
    )
}
