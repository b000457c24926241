//! The constrained Delaunay triangulation of a border.
//!
//! It works on coordinates that are scaled to the figure and rounded well below the border's tolerance. Copies of a
//! figure at any scale then give the same numbers, and so the same mesh. Nodes on the border keep their exact places.

use std::cmp::Reverse;

use itertools::Itertools;
use spade::handles::{FixedDirectedEdgeHandle, FixedFaceHandle, FixedVertexHandle, InnerTag};
use spade::{ConstrainedDelaunayTriangulation, HasPosition, Point2, Triangulation as _};

use super::border::{self, Border, Segment};
use super::lattice;
use super::path::{self, Path};
use crate::mesh::point::{self, Point};

const QUANTUM: f64 = 1.0 / (1_u64 << 38) as f64;
/// Vertices around the figure, so that no nearly straight stretch of its border lies on the convex hull.
const FRAME: [Point; 4] = [[-2.0, -2.0, 0.0], [2.0, -2.0, 0.0], [2.0, 2.0, 0.0], [-2.0, 2.0, 0.0]];

pub type Face = FixedFaceHandle<InnerTag>;

/// A vertex of the triangulation. One on the border knows the segment that starts there.
#[derive(Clone, Copy)]
pub struct Site {
    pub at: Point,
    segment: Option<u32>,
}

impl HasPosition for Site {
    type Scalar = f64;

    fn position(&self) -> Point2<f64> {
        Point2::new(self.at[0], self.at[1])
    }
}

pub struct Triangulation<'a> {
    pub border: &'a Border,
    pub delaunay: ConstrainedDelaunayTriangulation<Site>,
    /// The wanted edge length, in the triangulation's coordinates.
    pub size: f64,
    /// Each segment with the vertices at its ends.
    segments: Vec<(Segment, [FixedVertexHandle; 2])>,
}

impl<'a> Triangulation<'a> {
    /// Triangulates the segments, and a lattice of spacing `size` inside them.
    pub fn new(border: &'a Border, segments: &[Segment], size: f64) -> Result<Self, String> {
        let mut next = Vec::new();
        for ring in segments.chunk_by(|a, b| border.curves[a.curve].circuit == border.curves[b.curve].circuit) {
            let first = next.len();
            next.extend((first + 1..first + ring.len()).chain([first]));
        }
        let mut this = Self {
            border,
            delaunay: ConstrainedDelaunayTriangulation::new(),
            size: f64::from((size / border.bounds.diagonal()).min(2.0) as f32),
            segments: segments.iter().map(|&segment| (segment, [FixedVertexHandle::from_index(0); 2])).collect(),
        };
        let sites = (0..segments.len()).map(|segment| this.start_of(segment)).collect_vec();
        let chords = sites.iter().zip(&next).map(|(site, &next)| [site.at, sites[next].at]).collect_vec();
        let free = lattice::points(&chords, this.size).into_iter().chain(FRAME);
        let free = free.map(|at| Site { at: rounded(at), segment: None }).collect();
        this.delaunay = ConstrainedDelaunayTriangulation::bulk_load(free).map_err(|_| this.too_fine(sites[0].at))?;
        this.insert_border(&sites)?;
        for (segment, next) in next.into_iter().enumerate() {
            this.segments[segment].1[1] = this.segments[next].1[0];
            this.constrain(segment)?;
        }
        Ok(this)
    }

    /// Inserts ever denser random samples, each in order along the border. That takes nearly linear time on any
    /// border, whereas bulk loading is quadratic on many points in a line.
    fn insert_border(&mut self, sites: &[Site]) -> Result<(), String> {
        let mut random = fastrand::Rng::with_seed(0);
        let mut last = FixedVertexHandle::from_index(0);
        for segment in (0..sites.len()).sorted_by_cached_key(|_| Reverse(random.u32(..).trailing_zeros())) {
            last = self.insert_site(sites[segment], last).ok_or_else(|| {
                let twin =
                    sites.iter().find(|site| site.at == sites[segment].at && site.segment != sites[segment].segment);
                twin.map_or_else(|| self.too_fine(sites[segment].at), |twin| self.contact(segment, twin))
            })?;
            self.segments[segment].1[0] = last;
        }
        Ok(())
    }

    fn start_of(&self, segment: usize) -> Site {
        let offset = point::sub(self.exact_start(segment), self.border.bounds.centre());
        Site { at: rounded(point::scale(offset, 1.0 / self.border.bounds.diagonal())), segment: Some(segment as u32) }
    }

    fn exact_start(&self, segment: usize) -> Point {
        let Segment { curve, span } = self.segments[segment].0;
        self.border.curves[curve].path.at(span[0])
    }

    /// A site's place in the figure's coordinates.
    pub fn place(&self, site: &Site) -> Point {
        site.segment.map_or_else(|| self.unscaled(site.at), |segment| self.exact_start(segment as usize))
    }

    fn unscaled(&self, at: Point) -> Point {
        point::add(self.border.bounds.centre(), point::scale(at, self.border.bounds.diagonal()))
    }

    /// The border's tolerance in the triangulation's coordinates.
    pub fn tolerance(&self) -> f64 {
        self.border.tolerance / self.border.bounds.diagonal()
    }

    /// The segment along an edge, if the edge is on the border and has the body on its left.
    pub fn segment_along(&self, edge: FixedDirectedEdgeHandle) -> Option<(usize, Segment)> {
        let edge = self.delaunay.directed_edge(edge);
        let number = edge.from().data().segment? as usize;
        let (segment, [_, end]) = self.segments[number];
        (end == edge.to().fix()).then_some((number, segment))
    }

    fn edges(&self) -> impl Iterator<Item = (usize, FixedDirectedEdgeHandle)> {
        let edge = |[from, to]: [FixedVertexHandle; 2]| self.delaunay.get_edge_from_neighbors(from, to);
        self.segments.iter().enumerate().filter_map(move |(number, &(_, ends))| Some((number, edge(ends)?.fix())))
    }

    fn constrain(&mut self, segment: usize) -> Result<(), String> {
        let [from, to] = self.segments[segment].1;
        if self.delaunay.get_edge_from_neighbors(from, to).is_some() {
            self.delaunay.add_constraint(from, to);
            return Ok(());
        }
        match self.delaunay.try_add_constraint(from, to)[..] {
            [_] => Ok(()),
            [] => Err(self.crossing(segment)),
            [first, ..] => Err(self.contact(segment, self.delaunay.directed_edge(first).to().data())),
        }
    }

    /// Adds a vertex inside the body; `None` if there is one at that place.
    pub fn insert(&mut self, at: Point, near: FixedVertexHandle) -> Option<FixedVertexHandle> {
        self.insert_site(Site { at: rounded(at), segment: None }, near)
    }

    fn insert_site(&mut self, site: Site, near: FixedVertexHandle) -> Option<FixedVertexHandle> {
        let count = self.delaunay.num_vertices();
        self.delaunay.insert_with_hint(site, near).ok().filter(|vertex| vertex.index() == count)
    }

    /// Cuts a segment at a parameter of its curve, and returns the edge along the second part.
    pub fn split(&mut self, number: usize, t: f64) -> Result<FixedDirectedEdgeHandle, String> {
        let (Segment { curve, span }, [from, to]) = self.segments[number];
        let (second, middle) = (self.segments.len(), FixedVertexHandle::from_index(self.delaunay.num_vertices()));
        self.segments[number] = (Segment { curve, span: [span[0], t] }, [from, middle]);
        self.segments.push((Segment { curve, span: [t, span[1]] }, [middle, to]));
        let site = self.start_of(second);
        self.insert_site(site, from).ok_or_else(|| self.too_fine(site.at))?;
        self.constrain(number)?;
        self.constrain(second)?;
        // The old chord is still there, unless the new vertex fell exactly on it.
        if let Some(chord) = self.delaunay.get_edge_from_neighbors(from, to) {
            self.delaunay.remove_constraint_edge(chord.fix().as_undirected());
        }
        self.delaunay.get_edge_from_neighbors(middle, to).map(|edge| edge.fix()).ok_or_else(|| self.too_fine(site.at))
    }

    /// The triangles of the body, in a fixed order. Fails if the body does not reach some hole.
    pub fn inside(&self) -> Result<Vec<Face>, String> {
        let mut is_inside = vec![false; self.delaunay.num_all_faces()];
        let mut entrances = self.edges().take(1).map(|(_, edge)| self.delaunay.directed_edge(edge)).collect_vec();
        while let Some(edge) = entrances.pop() {
            if !edge.is_outer_edge() && !std::mem::replace(&mut is_inside[edge.face().index()], true) {
                let exits = [edge, edge.next(), edge.prev()].into_iter().filter(|exit| !exit.is_constraint_edge());
                entrances.extend(exits.map(|exit| exit.rev()).filter(|entrance| !is_inside[entrance.face().index()]));
            }
        }
        match self.edges().find(|&(_, edge)| !is_inside[self.delaunay.directed_edge(edge).face().index()]) {
            Some((segment, _)) => Err(border::outside(self.ring(segment), self.exact_start(segment))),
            None => Ok(self.delaunay.fixed_inner_faces().filter(|face| is_inside[face.index()]).collect()),
        }
    }

    /// Refuses a corner that lies on a segment or on another corner, up to round-off.
    pub fn refuse_near_contact(&self) -> Result<(), String> {
        for (segment, edge) in self.edges() {
            let edge = self.delaunay.directed_edge(edge);
            let chord = edge.vertices().map(|end| end.data().at);
            let neighbours = edge.from().out_edges().map(|spoke| spoke.to()).filter(|&other| other != edge.to());
            let mut others = neighbours.map(|other| *other.data());
            if let Some(site) = others.find(|site| path::distance_to_segment(site.at, chord) < self.tolerance() / 2.0) {
                return Err(self.contact(segment, &site));
            }
        }
        Ok(())
    }

    fn contact(&self, segment: usize, site: &Site) -> String {
        let Some(other) = site.segment else { return self.too_fine(site.at) };
        self.border.contact([segment, other as usize].map(|number| self.ring(number)), self.place(site))
    }

    fn ring(&self, segment: usize) -> usize {
        self.border.curves[self.segments[segment].0.curve].ring
    }

    /// The message for a segment that an earlier one crosses.
    fn crossing(&self, segment: usize) -> String {
        let [from, to] = self.segments[segment].1;
        let [start, end] = [from, to].map(|vertex| self.delaunay.vertex(vertex).data().at);
        let message = self.delaunay.get_conflicting_edges_between_vertices(from, to).next().and_then(|edge| {
            let (other, _) = self.segment_along(edge.fix()).or(self.segment_along(edge.rev().fix()))?;
            let direction = point::unit(point::sub(end, start));
            let distance = Path::Straight(edge.vertices().map(|end| end.data().at)).hit(start, direction);
            let at = point::add(start, point::scale(direction, distance.unwrap_or(0.0)));
            Some(self.border.contact([segment, other].map(|number| self.ring(number)), self.unscaled(at)))
        });
        message.unwrap_or_else(|| self.too_fine(start))
    }

    fn too_fine(&self, at: Point) -> String {
        self.border.too_fine(self.unscaled(at))
    }
}

fn rounded(at: Point) -> Point {
    at.map(|x| (x / QUANTUM).round() * QUANTUM)
}
