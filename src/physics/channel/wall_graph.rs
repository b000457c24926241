//! The corners of a channel's walls as a graph. Its edges run along the walls and across the coolant, never through a solid.

use indexmap::IndexMap;
use itertools::Itertools;
use petgraph::graph::{NodeIndex, UnGraph};

use crate::mesh::rays::{FlatFace, Scene};
use crate::mesh::{Bounds, Coordinates, Point, point};

/// Corners that are nearer than this fraction of the walls' size are one.
const WELD: f64 = 1e-7;
/// A slanting ray counts up to this many times the width of the channel where it starts.
const LONGEST_SLANT: f64 = 3.0;

pub struct WallGraph {
    pub points: Vec<Point>,
    /// The corners of each face, as indices into `points`.
    pub faces: Vec<[usize; 3]>,
    /// The median distance from a face to the one opposite, if most faces have one.
    pub width: Option<f64>,
    graph: UnGraph<(), f64>,
}

impl WallGraph {
    pub fn new(space: Coordinates, flat: Vec<FlatFace>) -> Self {
        let bounds = Bounds::of(flat.iter().flat_map(|face| face.corners));
        let (unit, mut welded) = (WELD * bounds.diagonal(), IndexMap::new());
        let mut number = |x: Point| {
            let entry = welded.entry(point::sub(x, bounds.low).map(|it| (it / unit).round() as i64));
            let index = entry.index();
            entry.or_insert(x);
            index
        };
        let faces = flat.iter().map(|face| face.corners.map(&mut number)).collect_vec();
        let (points, scene) = (welded.into_values().collect_vec(), Scene::new(space, flat));
        let (mut pairs, mut widths) =
            (faces.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]).collect_vec(), Vec::new());
        // Rays tie the two walls of a slot, and the walls of parts whose meshes do not match.
        for (index, face) in scene.faces.iter().enumerate() {
            let cast = |at: Point, direction: Point| {
                scene.cast(scene.leaving(index, at, direction)).filter(|hit| hit.is_front)
            };
            let middle = face.middle(space.dim);
            let Some(width) = cast(middle, face.normal).map(|hit| hit.distance) else { continue };
            widths.push(width);
            for (&corner, &own) in face.corners.iter().zip(&faces[index]) {
                let slant = point::unit(point::add(face.normal, point::unit(point::sub(corner, middle))));
                let hits =
                    [face.normal, slant].into_iter().filter_map(|it| cast(point::between(corner, middle, 1e-3), it));
                let near = hits.filter(|hit| hit.distance <= LONGEST_SLANT * width);
                pairs.extend(near.flat_map(|hit| faces[hit.face].map(|other| [own, other])));
            }
        }
        let mut graph = UnGraph::with_capacity(points.len(), pairs.len());
        points.iter().for_each(|_| _ = graph.add_node(()));
        for [a, b] in pairs.into_iter().map(|[a, b]| [a.min(b), a.max(b)]).sorted_unstable().dedup() {
            graph.add_edge(NodeIndex::new(a), NodeIndex::new(b), point::distance(points[a], points[b]));
        }
        widths.sort_by(f64::total_cmp);
        Self { width: (2 * widths.len() > faces.len()).then(|| widths[widths.len() / 2]), points, faces, graph }
    }

    pub fn nearest(&self, x: Point) -> usize {
        self.points.iter().map(|&it| point::distance(it, x)).position_min_by(f64::total_cmp).expect("there are walls")
    }

    /// The length of the shortest way from a point to each corner, or infinity. The point is tied to the `seeds` directly.
    pub fn distances(&mut self, from: Point, seeds: impl IntoIterator<Item = usize>) -> Vec<f64> {
        let start = self.graph.add_node(());
        for seed in seeds {
            self.graph.add_edge(start, NodeIndex::new(seed), point::distance(from, self.points[seed]));
        }
        let found = petgraph::algo::dijkstra(&self.graph, start, None, |edge| *edge.weight());
        self.graph.remove_node(start);
        (0..self.points.len()).map(|it| found.get(&NodeIndex::new(it)).copied().unwrap_or(f64::INFINITY)).collect()
    }
}
