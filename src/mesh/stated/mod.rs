//! Meshes from what an outside solver states: all its cells, the faces of its interface, or only points on that
//! interface.

mod fins;
mod lattice;
mod rows;
mod samples;
mod spans;

use itertools::Itertools;

pub use samples::Seating;
pub use spans::faces_through;

use super::classes::classes;
use super::contact::Skin;
use super::point::{self, Bounds, Point};
use super::skin::Flaw;
use super::{Mesh, Order};

/// The faces of a part's shape, on which a solver's own faces must lie.
pub struct Outline<'s> {
    pub mesh: &'s Mesh,
    pub skin: &'s Skin,
}

impl Outline<'_> {
    /// How far a point may miss the outline, since it may have been printed with few digits.
    fn slack(&self) -> f64 {
        1e-5 * self.skin.bounds.diagonal()
    }

    /// For each face, the first face of its patch. Faces join where the dot product of their normals exceeds `least`.
    fn patches(&self, least: f64) -> Vec<usize> {
        let faces = &self.skin.faces;
        let around = faces.iter().enumerate().flat_map(|(face, it)| it.nodes.iter().map(move |&node| (node, face)));
        let links = around.into_group_map().into_values().flat_map(|near| near.into_iter().array_combinations());
        classes(faces.len(), links.filter(|&[a, b]| point::dot(faces[a].map.normal(), faces[b].map.normal()) > least))
    }

    /// The faces that a point lies on, or misses by `leeway`, each with its distance.
    fn faces_at(&self, x: Point, leeway: f64) -> impl Iterator<Item = (usize, f64)> {
        let leeway = leeway + self.slack();
        self.skin.near(Bounds::of([x]).grown(leeway)).filter_map(move |face| {
            let distance = self.skin.tiles(face).iter().map(|tile| tile.distance_to(x)).fold(f64::INFINITY, f64::min);
            let sag = self.skin.faces[face].sag;
            (distance <= leeway + 2.0 * (sag.convex + sag.concave)).then_some((face, distance))
        })
    }

    /// The nearest of the outline's faces that are about parallel to a facet with this middle and normal.
    fn face_under(&self, middle: Point, normal: Point, leeway: f64) -> Option<usize> {
        let is_parallel = |face: usize| point::dot(self.skin.faces[face].map.normal(), normal).abs() > 0.7;
        let parallel = self.faces_at(middle, leeway).filter(|found| is_parallel(found.0));
        parallel.min_by(|a, b| a.1.total_cmp(&b.1)).map(|found| found.0)
    }
}

impl Mesh {
    /// The points that carry an element of this order, and the cells in their numbers.
    pub fn rows(&self, order: Order) -> (Vec<Point>, Vec<Vec<usize>>) {
        let cells = || (0..self.cell_count()).map(|cell| self.cell_nodes(cell, order));
        let mut numbers = vec![usize::MAX; self.points.len()];
        cells().flatten().for_each(|&node| numbers[node as usize] = 0);
        let mut points = Vec::new();
        for (number, &x) in numbers.iter_mut().zip(&self.points).filter(|(number, _)| **number == 0) {
            *number = points.len();
            points.push(x);
        }
        (points, cells().map(|nodes| nodes.iter().map(|&node| numbers[node as usize]).collect()).collect())
    }

    /// The mesh of a solver's cells. The points keep their numbers, and facets get the names of the outline's facets
    /// under them. The error is a sentence about the solver.
    pub fn from_cells(outline: &Outline, points: &[Point], cells: &[Vec<usize>]) -> Result<Self, String> {
        let dim = outline.mesh.dim;
        let (order, cells) = rows::arrange("cell", dim, points, cells, dim)?;
        let mut mesh = Self { points: points.to_vec(), labels: outline.mesh.labels.clone(), ..Self::new(dim, order) };
        cells.into_iter().for_each(|(shape, nodes)| mesh.push_cell(shape, nodes));
        let (own, shape) = (mesh.bounds(), outline.mesh.bounds());
        if point::distance(own.low, shape.low).max(point::distance(own.high, shape.high)) > 0.05 * shape.diagonal() {
            let [own, shape] = [own, shape].map(|it| [it.low, it.high].map(|x| point::describe(x, dim)).join(" to "));
            return Err(format!("its mesh reaches from {own}, but the subdomain's shape from {shape}"));
        }
        let describe = |Flaw { cells, problem }| {
            let subject = if cells.len() == 1 { "cell" } else { "cells" };
            format!("its {subject} {} (counted from 0) {problem}", cells.iter().join(", "))
        };
        mesh.skin = mesh.orient().and_then(|()| mesh.find_skin()).map_err(describe)?;
        mesh.estimate_sag();
        for number in 0..mesh.skin.len() {
            let facet = mesh.skin[number];
            let map = mesh.facet_map(facet.cell as usize, facet.side.into());
            let under = outline.face_under(map.middle(), map.normal(), 2.0 * (facet.sag.convex + facet.sag.concave));
            mesh.skin[number].label = under.map_or(0, |face| outline.mesh.skin[face].label);
        }
        Ok(mesh)
    }

    /// Locates those of the points that lie on the skin, each in the cells behind it.
    pub fn locate_on_skin(&self, points: &[Point], tolerance: f64) -> Vec<super::Location> {
        let mut locations = Vec::new();
        for facet in self.skin.iter().take_while(|_| !points.is_empty()) {
            let (cell, side) = (facet.cell as usize, facet.side.into());
            let (map, slack) = (self.facet_map(cell, side), tolerance + 3.0 * (facet.sag.convex + facet.sag.concave));
            for (point, &x) in points.iter().enumerate().filter(|&(_, &x)| map.bounds().grown(slack).contains(x)) {
                let xi = map.shape.clamp(map.locate(x));
                let (miss, xi) = (point::distance(map.position_at(xi), x), self.shapes[cell].side_to_cell(side, xi));
                let exact_or = if miss <= map.bounds().round_off() { 0.0 } else { miss };
                locations.extend((miss <= slack).then_some(super::Location { point, cell, xi, miss: exact_or }));
            }
        }
        locations
    }
}
