//! The outline and the holes of a plane figure, as loops of curves that have the body on their left.

use itertools::Itertools;
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use super::grid;
use super::path::{self, Circle, Path};
use super::spacing;
use crate::mesh::figure::{Figure, Outline, Transform};
use crate::mesh::point::{self, Point};
use crate::mesh::{Bounds, Sag, sag};

const FEWEST_CHORDS: f64 = 24.0;
/// A chord keeps this many times the height of its arc from other curves. Then no two chords cross.
const CLEARANCE: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Curve {
    /// The fewest segments on a whole circle.
    pub chords: f64,
    pub path: Path,
    /// The ring that the curve was drawn as part of: 0 for the outline, and from 1 for the holes.
    pub ring: usize,
    /// The number of the curve's loop. The first loop is the outer one.
    pub circuit: usize,
    /// The curves before and after it in its loop.
    pub neighbours: [usize; 2],
    pub label: u32,
    /// The sag, if the curve is a polygon's edge.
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
            Path::Arc(arc) if share * arc.sweep == 1.0 => 4.0 * (count.max(self.chords) / 4.0).ceil(),
            Path::Arc(arc) => count.max(spacing::intervals(share * arc.sweep, 1.0 / self.chords)),
        }
    }
}

impl Border {
    pub fn new(figure: &Figure) -> Result<Self, String> {
        let Figure::Plane { outline, holes } = figure else { return Err("a box has no outline".into()) };
        let bounds = outline.bounds(&Transform::default());
        let (labels, tolerance) = (vec![Vec::new()], 10.0 * bounds.round_off());
        let mut border = Self { curves: Vec::new(), labels, bounds, area: 0.0, tolerance, tree: RTree::new() };
        let rings = [outline].into_iter().chain(holes).collect_vec();
        let drawn = rings.iter().enumerate().map(|(ring, outline)| border.draw(ring, outline)).try_collect()?;
        border.set_loops(drawn);
        if !holes.is_empty() {
            border.set_loops(border.carved(&rings)?);
        }
        Ok(border)
    }

    fn set_loops(&mut self, loops: Vec<Vec<Curve>>) {
        self.area = loops.iter().map(|circuit| area(circuit)).sum();
        self.curves.clear();
        for (circuit, curves) in loops.into_iter().enumerate() {
            let (first, count) = (self.curves.len(), curves.len());
            self.curves.extend(curves.into_iter().enumerate().map(|(i, curve)| Curve {
                circuit,
                neighbours: [count - 1, 1].map(|step| first + (i + step) % count),
                ..curve
            }));
        }
        let boxes = self.curves.iter().map(|curve| Rectangle::from_aabb(envelope(curve.path.bounds())));
        self.tree = RTree::bulk_load(boxes.zip(0..).map(|(bounds, curve)| GeomWithData::new(bounds, curve)).collect());
        self.bounds = self.bounds_after(&Transform::default());
    }

    pub fn bounds_after(&self, transform: &Transform) -> Bounds {
        let outer = self.curves.iter().take_while(|curve| curve.circuit == 0);
        Bounds::of(outer.flat_map(|curve| curve.path.extremes(transform.degrees)).map(transform.mapping()))
    }

    pub fn length(&self) -> f64 {
        self.curves.iter().map(|curve| curve.path.length()).sum()
    }

    fn draw(&mut self, ring: usize, outline: &Outline) -> Result<Vec<Curve>, String> {
        let paths = self
            .paths(ring, outline)
            .ok_or_else(|| format!("{} has no area; give it a width, or check its coordinates", ring_name(ring)))?;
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
        let curves = itertools::izip!(paths, sags, labels.into_iter().cycle());
        Ok(curves
            .map(|(path, sag, label)| Curve {
                path,
                ring,
                circuit: ring,
                neighbours: [0; 2],
                label,
                sag,
                chords: FEWEST_CHORDS,
            })
            .collect())
    }

    /// The paths of one ring, or `None` if they enclose nothing. Corners that differ by round-off are one corner.
    fn paths(&self, ring: usize, outline: &Outline) -> Option<Vec<Path>> {
        let sense = if ring == 0 { 1.0 } else { -1.0 };
        if let Outline::Disk { centre: [x, y], radius } = *outline {
            let circle = Circle { centre: [x, y, 0.0], radius, sense };
            return (radius > FEWEST_CHORDS * self.tolerance).then(|| vec![circle.whole()]);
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

    /// The angle that the body fills at the start of a curve, in degrees.
    pub fn angle_at(&self, curve: usize) -> f64 {
        let own = &self.curves[curve];
        let (arriving, leaving) = (self.curves[own.neighbours[0]].path.inward(1.0), own.path.inward(0.0));
        180.0 - point::cross(arriving, leaving)[2].atan2(point::dot(arriving, leaving)).to_degrees()
    }

    /// Whether the body has a corner of less than 60 degrees at the start (0) or the end (1) of a curve.
    pub fn is_acute(&self, curve: usize, end: usize) -> bool {
        self.angle_at([curve, self.curves[curve].neighbours[1]][end]) < 59.93
    }

    /// All the loops in order, cut at the breaks into segments of at most `size`.
    pub fn segments(&self, size: f64, breaks: impl Fn(&Path) -> Vec<f64>) -> Result<Vec<Segment>, String> {
        let mut segments = Vec::new();
        for (number, curve) in self.curves.iter().enumerate() {
            let length = curve.path.length();
            let gap = spacing::same_mark(length, self.bounds.diagonal()).max(4.0 * self.tolerance / length);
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
        let Segment { curve, span: span @ [from, to] } = segment;
        let Curve { path, neighbours, .. } = self.curves[curve];
        if let Path::Arc(arc) = path {
            let chord = span.map(|t| path.at(t));
            let height = arc.circle.height(point::distance(chord[0], chord[1]));
            let reach = CLEARANCE * height + self.tolerance;
            // Only away from their corner can a chord be clear of the curve before or after it.
            let is_near = |&other: &usize| {
                let has_corner = |end: usize| neighbours[end] == other && span[end] == end as f64;
                let ends =
                    [0, 1].map(|end| point::between(chord[end], chord[1 - end], 0.4 * f64::from(has_corner(end))));
                self.curves[other].path.distance(ends) <= reach
            };
            if let Some(other) = self.others_near(curve, Bounds::of(chord).grown(reach)).filter(is_near).min() {
                if CLEARANCE * height <= self.tolerance {
                    return Err(self.contact([curve, other].map(|it| self.curves[it].ring), point::mean(chord)));
                }
                let middle = from.midpoint(to);
                self.add_clear_of_others(Segment { curve, span: [from, middle] }, segments)?;
                return self.add_clear_of_others(Segment { curve, span: [middle, to] }, segments);
            }
        }
        segments.push(segment);
        Ok(())
    }

    /// The message for two rings that meet, or for one that meets itself.
    pub fn contact(&self, [a, b]: [usize; 2], at: Point) -> String {
        let (name, at) = (ring_name(a.max(b)), self.describe(at));
        if a == b {
            return format!("{name} crosses or touches itself at {at}; list its corners in order, once around");
        }
        format!(
            "{name} touches {} near {at}, so that the body there is too thin to mesh; leave a clearance, such as a \
             thousandth of the hole's size, or let the two cross",
            ring_name(a.min(b))
        )
    }

    pub fn too_fine(&self, at: Point) -> String {
        let at = self.describe(at);
        format!("the detail near {at} is too fine to mesh, for the size of the shape; widen it or leave it out")
    }

    pub fn describe(&self, at: Point) -> String {
        point::describe(at.map(|x| if x.abs() < 3.0 * self.tolerance { 0.0 } else { x }), 2)
    }
}

/// The signed area of a loop, which is negative around a hole.
pub fn area(circuit: &[Curve]) -> f64 {
    circuit.iter().map(|curve| curve.path.swept_area(circuit[0].path.at(0.0))).sum()
}

pub fn envelope(Bounds { low, high }: Bounds) -> AABB<[f64; 2]> {
    AABB::from_corners([low[0], low[1]], [high[0], high[1]])
}

fn ring_name(ring: usize) -> String {
    if ring == 0 { "the outline".into() } else { format!("hole {ring}") }
}

/// The message for a hole that takes nothing from the body.
pub fn outside(ring: usize, at: Point) -> String {
    format!(
        "{} lies outside the outline or inside another hole at {}, and so cuts nothing; give it in the coordinates of \
         the outline, before `place`",
        ring_name(ring),
        point::describe(at, 2)
    )
}
