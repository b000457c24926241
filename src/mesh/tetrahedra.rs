//! Cuts pyramids, prisms and hexahedra into tetrahedra, without new corners.
//!
//! Each cell is the cone from its lowest node over the faces that lack this node, and each quadrangle is cut through its
//! own lowest node. Cells that share a face therefore cut it alike.

use itertools::Itertools;

use super::{Order, Shape};

pub const PYRAMID: [&[usize]; 5] = [&[0, 3, 2, 1], &[0, 1, 4], &[1, 2, 4], &[2, 3, 4], &[3, 0, 4]];

/// The corners of each side of a shape.
pub fn faces(shape: Shape) -> Vec<&'static [usize]> {
    shape.sides().iter().map(|side| side.nodes(Order::First)).collect()
}

/// The triangles of a face, which is given by its places in `nodes`.
pub fn triangles(face: &[usize], nodes: &[u32]) -> impl Iterator<Item = [usize; 3]> {
    let lowest = face.iter().map(|&corner| nodes[corner]).position_min().expect("a face has corners");
    (1..face.len() - 1).map(move |step| [0, step, step + 1].map(|offset| face[(lowest + offset) % face.len()]))
}

/// The tetrahedra of a cell with these `faces`, by the places of their corners in `nodes`.
pub fn tetrahedra(faces: &[&[usize]], nodes: &[u32]) -> Vec<[usize; 4]> {
    let apex = faces.concat().into_iter().min_by_key(|&corner| nodes[corner]).expect("a cell has corners");
    let far = faces.iter().filter(|face| !face.contains(&apex));
    far.flat_map(|face| triangles(face, nodes)).map(|[a, b, c]| [apex, a, b, c]).collect()
}
