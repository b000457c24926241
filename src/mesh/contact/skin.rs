//! A mesh's skin as faces that stand alone, can travel to a neighbour, and can be searched by position.

use std::sync::OnceLock;

use arrayvec::ArrayVec;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::fragment::{Corner, Fragment, HalfSpace};
use super::search::{MAY_OPPOSE, may_oppose};
use super::smooth::SmoothSurface;
use super::tree::Tree;
use crate::mesh::point::{self, Bounds, Point};
use crate::mesh::{Facet, FacetMap, MAX_FACET_NODES, Mesh, Order, Sag, Shape};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Face {
    pub map: FacetMap,
    /// The nodes that carry unknowns, in the numbering of the face's own mesh.
    pub nodes: ArrayVec<u32, MAX_FACET_NODES>,
    pub sag: Sag,
    /// The middle of the cell behind the face.
    pub behind: Point,
    /// The smooth surface's normals at the corners, if the face is curved and may lie on a bridged gap.
    pub(super) normals: Option<Box<[Point; 4]>>,
}

/// A flat stand-in for a face or a part of it: a segment or a triangle.
#[derive(Clone)]
pub struct Tile {
    pub fragment: Fragment,
    pub normal: Point,
}

impl Face {
    /// The nodes that carry the unknowns of an element, which is of the skin's order or of the first.
    pub fn nodes_of(&self, element: Order) -> &[u32] {
        &self.nodes[..self.map.shape.node_count(element)]
    }

    pub fn is_curved(&self) -> bool {
        self.sag != Sag::default()
    }

    /// A box that holds the smooth surface that the face stands for, with room to spare.
    pub fn bounds(&self) -> Bounds {
        let bounds = self.map.bounds().grown(2.0 * (self.sag.convex + self.sag.concave));
        match self.has_round_rim() {
            true => bounds.union(Bounds::of(self.map.shape.nodes().iter().map(|&xi| self.tile_corner(xi)))),
            false => bounds,
        }
    }

    /// Whether the face is flat, but may have curved edges.
    fn has_round_rim(&self) -> bool {
        self.map.shape != Shape::Line && self.map.order == Order::Second && !self.map.is_affine() && !self.is_curved()
    }

    /// The corner of the tiles at one of the face's nodes. On a round rim it lies a third further from the chord, so that
    /// the tiles have the face's area.
    fn tile_corner(&self, xi: Point) -> Point {
        let at = self.map.position_at(xi);
        if !self.has_round_rim() {
            return at;
        }
        let (shares, normal) = (self.map.shape.basis(Order::First, xi).values, self.map.normal());
        let offsets =
            self.map.corners().iter().zip(shares).map(|(&corner, share)| point::scale(point::sub(at, corner), share));
        let bulge = offsets.fold([0.0; 3], point::add);
        point::add(at, point::scale(point::sub(bulge, point::scale(normal, point::dot(bulge, normal))), 1.0 / 3.0))
    }

    /// The tiles that tell what touches the face.
    pub fn tiles(&self) -> Vec<Tile> {
        self.tiles_with(|xi| self.tile_corner(xi))
    }

    /// The tiles between the face's own nodes. Those of all faces enclose the body without a leak.
    pub fn chords(&self) -> Vec<Tile> {
        self.tiles_with(|xi| self.map.position_at(xi))
    }

    fn tiles_with(&self, place: impl Fn(Point) -> Point) -> Vec<Tile> {
        let tile = |xi: &[Point]| {
            let corners: Vec<_> = xi.iter().map(|&xi| Corner { at: place(xi), xi }).collect();
            let edge = |i: usize| corners.get(i).map_or([0.0, 0.0, 1.0], |corner| point::sub(corner.at, corners[0].at));
            Tile { normal: point::unit(point::cross(edge(1), edge(2))), fragment: Fragment { corners } }
        };
        if self.map.shape == Shape::Line {
            return vec![tile(&Shape::Line.nodes()[..2])];
        }
        // A curved face in 3D may have curved edges, which chords alone would cut short.
        let steps = if self.map.order == Order::Second { 2 } else { 1 };
        let xi = |i: usize, j: usize| [i as f64 / steps as f64, j as f64 / steps as f64, 0.0];
        let has_room = |sum: usize| self.map.shape == Shape::Quadrangle || sum < steps;
        let mut tiles = Vec::new();
        for (i, j) in itertools::iproduct!(0..steps, 0..steps) {
            if has_room(i + j) {
                tiles.push(tile(&[xi(i, j), xi(i + 1, j), xi(i, j + 1)]));
            }
            if has_room(i + j + 1) {
                tiles.push(tile(&[xi(i + 1, j + 1), xi(i, j + 1), xi(i + 1, j)]));
            }
        }
        tiles
    }
}

impl Tile {
    pub fn corners(&self) -> ArrayVec<Point, 3> {
        self.fragment.positions().collect()
    }

    /// The walls of the prism that this tile sweeps along `direction`.
    #[inline]
    pub fn shadow(&self, direction: Point) -> ArrayVec<HalfSpace, 3> {
        let wall = |origin: Point, along: Point, beyond: Point| {
            let wall = HalfSpace { origin, inward: point::unit(point::cross(along, direction)) };
            if wall.depth(beyond) < 0.0 { wall.opposite() } else { wall }
        };
        let edge = |a: &Corner, b: &Corner, c: &Corner| wall(a.at, point::sub(b.at, a.at), c.at);
        match &self.fragment.corners[..] {
            [a, b, c] => [edge(a, b, c), edge(b, c, a), edge(c, a, b)].into(),
            ends => [0, 1].into_iter().map(|end| wall(ends[end].at, [0.0, 0.0, 1.0], ends[1 - end].at)).collect(),
        }
    }

    /// The `t` at which `from + t direction` lies in this tile's plane.
    pub fn distance_along(&self, from: Point, direction: Point) -> f64 {
        point::dot(point::sub(self.fragment.corners[0].at, from), self.normal) / point::dot(direction, self.normal)
    }

    /// The `t` at which `from + t direction` passes through this tile, or within `slack` of it.
    pub fn pierce(&self, from: Point, direction: Point, slack: f64) -> Option<f64> {
        let is_across = point::dot(direction, self.normal).abs() > 1e-9 * point::norm(direction);
        let t = is_across.then(|| self.distance_along(from, direction))?;
        // The slack counts in the tile's plane. Seen nearly edge on, the tile would stretch it without bound.
        let hit = point::add(from, point::scale(direction, t));
        self.shadow(self.normal).iter().all(|wall| wall.depth(hit) >= -slack).then_some(t)
    }

    pub fn distance_to(&self, x: Point) -> f64 {
        let at = self.corners();
        let to_edge = |i: usize| {
            let (a, b) = (at[i], at[(i + 1) % at.len()]);
            let edge = point::sub(b, a);
            let t = point::dot(point::sub(x, a), edge) / point::dot(edge, edge);
            point::distance(x, point::between(a, b, t.clamp(0.0, 1.0)))
        };
        let to_rim = || (0..at.len()).map(to_edge).fold(f64::INFINITY, f64::min);
        self.pierce(x, self.normal, 0.0).map_or_else(to_rim, f64::abs)
    }
}

/// The faces of a mesh, in the order of `Mesh::skin`.
pub struct Skin {
    pub faces: Vec<Face>,
    pub bounds: Bounds,
    pub dim: usize,
    /// The mesh's `Mesh::drawn`.
    pub drawn: u32,
    tree: Tree,
    /// The tiles of each face, made on demand: faces that are bare or have a twin need none.
    tiles: Vec<OnceLock<Vec<Tile>>>,
    chords: Vec<OnceLock<Vec<Tile>>>,
}

impl Skin {
    pub fn of(mesh: &Mesh, element: Order) -> Self {
        let face = |facet: &Facet| Face {
            map: mesh.facet_map(facet.cell as usize, facet.side.into()),
            nodes: mesh.facet_nodes(facet, element).collect(),
            sag: facet.sag,
            behind: mesh.middle_of(facet.cell as usize),
            normals: None,
        };
        let faces: Vec<Face> = mesh.skin.par_iter().with_min_len(1024).map(face).collect();
        let tree = Tree::new(&faces.iter().map(Face::bounds).collect::<Vec<_>>());
        let tiles = vec![OnceLock::new(); faces.len()];
        Self { chords: tiles.clone(), tiles, bounds: tree.bounds(), dim: mesh.dim, drawn: mesh.drawn, faces, tree }
    }

    /// Finds the corner normals of the faces within any of these bounds, which bridging a gap needs.
    pub fn find_normals(&mut self, bounds: impl Iterator<Item = Bounds>) {
        let near = bounds.flat_map(|bounds| self.near(bounds)).sorted_unstable().dedup();
        for (face, normals) in SmoothSurface::new(&self.faces, near, self.drawn).corner_normals() {
            self.faces[face].normals = Some(Box::new(normals));
        }
    }

    /// The faces whose bounds meet these.
    #[inline]
    pub fn near(&self, bounds: Bounds) -> impl Iterator<Item = usize> {
        self.tree.meeting(bounds)
    }

    /// The few faces that may touch others of this skin.
    pub fn facing_itself(&self, tolerance: f64) -> Vec<Face> {
        let (normals, mut found) = (self.faces.iter().map(|face| face.map.normal()).collect_vec(), Vec::new());
        self.tree.opposed_pairs(tolerance, &normals, MAY_OPPOSE, |a, b| {
            if may_oppose(&self.faces[a], &self.faces[b], normals[b]) {
                found.extend([a, b]);
            }
        });
        found.into_iter().sorted_unstable().dedup().map(|face| self.faces[face].clone()).collect()
    }

    pub fn tiles(&self, face: usize) -> &[Tile] {
        self.tiles[face].get_or_init(|| self.faces[face].tiles())
    }

    pub fn chords(&self, face: usize) -> &[Tile] {
        match self.faces[face].has_round_rim() {
            true => self.chords[face].get_or_init(|| self.faces[face].chords()),
            false => self.tiles(face),
        }
    }

    pub fn chords_near(&self, bounds: Bounds) -> impl Iterator<Item = &Tile> {
        self.near(bounds).flat_map(|face| self.chords(face))
    }
}
