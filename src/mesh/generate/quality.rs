//! Delaunay refinement: a triangle that is too large or too sharp gets a vertex at its circumcentre, unless that is too
//! near the border, which is then split instead. New vertices of the border lie on its true curves.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use spade::Triangulation as _;
use spade::handles::{FixedDirectedEdgeHandle, FixedVertexHandle};

use super::border::Segment;
use super::triangulation::{Face, Triangulation};
use crate::mesh::point::{self, Point};

/// The largest ratio of a triangle's circumradius to its shortest edge: no angle is below 25 degrees.
const SHARPEST: f64 = 1.183;
/// The largest circumradius, in units of the wanted edge length. An equilateral triangle has 0.58.
const LARGEST: f64 = 0.75;

/// A triangle to improve. Its corners tell whether it is still there.
struct Task {
    face: Face,
    corners: [FixedVertexHandle; 3],
}

struct Disk {
    centre: Point,
    radius: f64,
}

impl Disk {
    fn through([a, b, c]: [Point; 3]) -> Self {
        let (u, v) = (point::sub(b, a), point::sub(c, a));
        let turned = point::sub(point::scale(v, point::dot(u, u)), point::scale(u, point::dot(v, v)));
        let offset = point::scale([turned[1], -turned[0], 0.0], 0.5 / point::cross(u, v)[2]);
        Self { centre: point::add(a, offset), radius: point::norm(offset) }
    }
}

impl Triangulation<'_> {
    /// Refines until no triangle is poor. The loop ends because no edge is made that is much shorter than the border's
    /// tolerance.
    pub fn refine(&mut self) -> Result<(), String> {
        let mut tasks: VecDeque<Task> = self.inside()?.into_iter().filter_map(|face| self.task(face)).collect();
        while let Some(task) = tasks.pop_front() {
            let face = self.delaunay.face(task.face);
            if !face.vertices().iter().all(|corner| task.corners.contains(&corner.fix())) {
                continue;
            }
            let centre = Disk::through(self.corners(task.face)).centre;
            match self.obstacle(task.face, centre) {
                None => {
                    let vertex = self.insert(centre, task.corners[0]);
                    let spoke = vertex.and_then(|vertex| self.delaunay.vertex(vertex).out_edge());
                    tasks.extend(spoke.into_iter().flat_map(|spoke| self.tasks_around(spoke.fix())));
                }
                Some((number, segment)) if self.length(segment) > 2.0 * self.tolerance() => {
                    let edge = self.split(number, self.cut(segment))?;
                    tasks.extend(self.tasks_around(edge));
                    tasks.push_back(task);
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn corners(&self, face: Face) -> [Point; 3] {
        self.delaunay.face(face).vertices().map(|corner| corner.data().at)
    }

    fn length(&self, Segment { curve, span }: Segment) -> f64 {
        (span[1] - span[0]) * self.border.curves[curve].path.length() / self.border.bounds.diagonal()
    }

    fn task(&self, face: Face) -> Option<Task> {
        let handle = self.delaunay.face(face);
        let mut edges = handle.adjacent_edges().map(|edge| (edge.length_2(), edge.is_constraint_edge()));
        edges.sort_by(|a, b| a.0.total_cmp(&b.0));
        let [(shortest, _), (middle, on_border), (longest, also_on_border)] = edges;
        let radius = Disk::through(self.corners(face)).radius;
        // Nothing can widen a sharp corner of the figure, but the other two angles are kept below 120 degrees.
        let is_tip = on_border && also_on_border && longest <= shortest + middle + (shortest * middle).sqrt();
        let is_poor = radius > LARGEST * self.size || (radius > SHARPEST * shortest.sqrt() && !is_tip);
        (is_poor && radius > self.tolerance())
            .then(|| Task { face, corners: handle.vertices().map(|corner| corner.fix()) })
    }

    /// The poor triangles around the start of an edge: anticlockwise from it, once around or as far as the border.
    fn tasks_around(&self, first: FixedDirectedEdgeHandle) -> impl Iterator<Item = Task> {
        let spokes = std::iter::successors(Some(self.delaunay.directed_edge(first)), move |spoke| {
            Some(spoke.ccw()).filter(|next| next.fix() != first && !next.is_constraint_edge())
        });
        spokes.filter_map(|spoke| self.task(spoke.face().fix().as_inner()?))
    }

    /// A segment that a new vertex would lie behind or too near to, among those of the triangles that it would replace.
    fn obstacle(&self, first: Face, at: Point) -> Option<(usize, Segment)> {
        let mut seen = FxHashSet::from_iter([first]);
        let mut faces = VecDeque::from([first]);
        while let Some(face) = faces.pop_front() {
            for edge in self.delaunay.face(face).adjacent_edges() {
                if edge.is_constraint_edge() {
                    let [from, to] = edge.vertices().map(|end| point::sub(end.data().at, at));
                    if point::dot(from, to) < 0.0 || point::cross(from, to)[2] <= 0.0 {
                        return self.segment_along(edge.fix());
                    }
                } else if let Some(next) = edge.rev().face().fix().as_inner() {
                    let disk = Disk::through(self.corners(next));
                    if point::distance(disk.centre, at) < disk.radius && seen.insert(next) {
                        faces.push_back(next);
                    }
                }
            }
        }
        None
    }

    /// Where to split a segment. Next to an acute corner, that is a power of two away from it, so that the two sides
    /// come to match and stop splitting each other.
    fn cut(&self, segment: Segment) -> f64 {
        let [from, to] = segment.span;
        let length = self.length(segment);
        let share = ((length / self.size).log2() - 0.501).floor().exp2() * self.size / length;
        if from == 0.0 && self.border.is_acute(segment.curve, 0) {
            share * to
        } else if to == 1.0 && self.border.is_acute(segment.curve, 1) {
            1.0 - share * (1.0 - from)
        } else {
            from.midpoint(to)
        }
    }
}
