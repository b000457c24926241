//! The smooth surface that curved faces stand for, as their nodes show it.

use std::collections::VecDeque;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::quadric::Quadric;
use super::skin::Face;
use crate::mesh::sag::{FLAT, SHARP};
use crate::mesh::{Order, Point, Shape, classes, point};

/// The least cosine between the normal of a face and that of another which the fit around it uses.
const SPREAD: f64 = -0.3;

/// Some faces of one body. Faces without sag play no part.
pub struct SmoothSurface<'f> {
    faces: &'f [Face],
    /// By node, the curved faces that have it.
    around: FxHashMap<u32, Vec<usize>>,
    /// Nodes from this number on were added by refinement, and may miss the surface.
    drawn: u32,
}

impl<'f> SmoothSurface<'f> {
    pub fn new(faces: &'f [Face], chosen: impl Iterator<Item = usize>, drawn: u32) -> Self {
        let mut around = FxHashMap::<u32, Vec<usize>>::default();
        for face in chosen.filter(|&face| faces[face].is_curved()) {
            faces[face].nodes.iter().for_each(|&node| around.entry(node).or_default().push(face));
        }
        Self { faces, around, drawn }
    }

    /// The faces that meet this one without a sharp edge between them.
    fn beside(&self, face: usize) -> impl Iterator<Item = usize> {
        let (own, normal) = (&self.faces[face], self.faces[face].map.normal());
        let near = own.nodes[..own.map.shape.corner_count()].iter().filter_map(|node| self.around.get(node));
        let is_smooth = move |other: &usize| {
            let other = &self.faces[*other];
            point::dot(other.map.normal(), normal) > if other.map.order == Order::Second { 0.1 } else { SHARP.cos() }
        };
        near.flatten().copied().filter(is_smooth)
    }

    /// For each of these faces, the lowest one that a chain of them joins it to without a sharp edge.
    pub fn stretches(&self, faces: impl Iterator<Item = usize>) -> FxHashMap<usize, usize> {
        let faces = faces.sorted_unstable().dedup().collect_vec();
        let place = |face: usize| faces.binary_search(&face).ok();
        let links = (0..faces.len()).flat_map(|one| self.beside(faces[one]).filter_map(place).map(move |it| [one, it]));
        faces.iter().zip(classes(faces.len(), links)).map(|(&face, lowest)| (face, faces[lowest])).collect()
    }

    /// The nodes of a face that lie on the surface. Nodes in the midst of a flat stretch lie on a chord instead.
    pub fn nodes_on(&self, face: usize) -> impl Iterator<Item = (u32, Point)> {
        let Face { map, nodes, .. } = &self.faces[face];
        let is_kink = move |node: u32| {
            let bends = |&other: &usize| point::distance(self.faces[other].map.normal(), map.normal()) > FLAT;
            map.order == Order::Second || self.around.get(&node).is_some_and(|near| near.iter().any(bends))
        };
        // A quadrangle's centre may have been made up from its edges.
        let placed = nodes.iter().copied().zip(map.points().iter().copied()).take(8);
        placed.filter(move |&(node, _)| node < self.drawn && is_kink(node))
    }

    /// The surface near a face, from the nodes of ever wider rings of faces around it. `noise` is the error of the
    /// nodes.
    pub fn fit(&self, face: usize, noise: f64) -> Option<Quadric> {
        let Face { map, sag, .. } = &self.faces[face];
        let wanted = if map.shape == Shape::Line { 8 } else { 30 };
        let (mut queue, mut seen) = (VecDeque::from([face]), FxHashSet::from_iter([face]));
        let mut points = indexmap::IndexMap::<u32, Point, rustc_hash::FxBuildHasher>::default();
        while let Some(next) = queue.pop_front().filter(|_| points.len() < wanted) {
            points.extend(self.nodes_on(next));
            let is_near = |other: &usize| point::dot(self.faces[*other].map.normal(), map.normal()) > SPREAD;
            queue.extend(self.beside(next).filter(is_near).filter(|&other| seen.insert(other)));
        }
        let noise = noise + 3e-4 * (sag.convex + sag.concave);
        Quadric::fit(&points.into_values().collect_vec(), map.normal(), noise)
    }

    /// For each curved face, the surface's normals at its corners. Faces that share a corner get the same one there.
    pub fn corner_normals(&self) -> FxHashMap<usize, [Point; 4]> {
        let at_node = |(&node, faces): (&u32, &Vec<usize>)| {
            let (mut known, mut found) = (Vec::<Point>::new(), Vec::new());
            for &face in faces {
                let Face { map, nodes, .. } = &self.faces[face];
                let Some(corner) = nodes[..map.shape.corner_count()].iter().position(|&it| it == node) else {
                    continue;
                };
                let own = map.frame_at(map.shape.nodes()[corner]).normal();
                let agrees = |normal: &Point| point::dot(*normal, own) > SHARP.cos();
                let normal = known.iter().copied().find(agrees).unwrap_or_else(|| {
                    let fitted = self.fit(face, 0.0).map(|quadric| quadric.normal(map.points()[corner]));
                    known.push(fitted.filter(agrees).unwrap_or(own));
                    known[known.len() - 1]
                });
                found.push((face, corner, normal));
            }
            found
        };
        let found: Vec<_> = self.around.par_iter().flat_map_iter(at_node).collect();
        let mut normals = FxHashMap::<usize, [Point; 4]>::default();
        found.into_iter().for_each(|(face, corner, normal)| normals.entry(face).or_default()[corner] = normal);
        normals
    }
}
