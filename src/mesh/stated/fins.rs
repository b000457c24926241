//! A mesh for a solver that states only faces. Each face gets a cell, its fin, which reaches to the nearest corner
//! behind it of a mesh that fills the shape. Fins overlap that core: they tie the faces to it, and have no geometry.

use itertools::Itertools;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::{Outline, rows};
use crate::mesh::elevate::MISSING;
use crate::mesh::point::{self, Point};
use crate::mesh::{Facet, Mesh, Order, Shape};

/// A face's normal by the right-hand rule, not of unit length.
fn normal(points: &[Point], shape: Shape, nodes: &[u32]) -> Point {
    let edge = |to: usize| point::sub(points[nodes[to] as usize], points[nodes[0] as usize]);
    point::cross(edge(1), if shape == Shape::Line { [0.0, 0.0, 1.0] } else { edge(2) })
}

impl Mesh {
    /// The mesh of the `core` with a fin for each face. The points keep their numbers, and the skin has the faces
    /// alone. The error is a sentence about the solver.
    pub fn from_faces(outline: &Outline, core: &Mesh, points: &[Point], faces: &[Vec<usize>]) -> Result<Self, String> {
        let dim = outline.mesh.dim;
        let (order, faces) = rows::arrange("face", dim - 1, points, faces, dim)?;
        if let Some(&stray) = points.iter().find(|&&x| outline.faces_at(x, 0.0).next().is_none()) {
            return Err(format!("its point {} is not on the surface of the shape", point::describe(stray, dim)));
        }
        let ((corners, cells), first) = (core.rows(Order::First), points.len());
        let labels = outline.mesh.labels.clone();
        let mut mesh = Self { points: [points, &corners].concat(), labels, ..Self::new(dim, order) };
        for (&shape, cell) in core.shapes.iter().zip(cells) {
            mesh.push_incomplete_cell(shape, &cell.into_iter().map(|node| (first + node) as u32).collect_vec());
        }
        let tree =
            RTree::bulk_load((first as u32..).zip(corners).map(|(node, x)| GeomWithData::new(x, node)).collect());

        for (shape, mut nodes) in faces {
            let corners = nodes[..shape.corner_count()].iter().map(|&node| points[node as usize]).collect_vec();
            let (middle, mut outward) = (point::mean(corners.clone()), point::unit(normal(points, shape, &nodes)));
            let size = point::Bounds::of(corners).diagonal();
            let stray = || format!("its face at {} does not lie along the shape", point::describe(middle, dim));
            let under = outline.face_under(middle, outward, 0.15 * size).ok_or_else(stray)?;
            if point::dot(outline.skin.faces[under].map.normal(), outward) < 0.0 {
                nodes[..shape.corner_count()].reverse();
                nodes = rows::in_order(shape, points, &nodes.iter().map(|&node| node as usize).collect_vec());
                outward = point::scale(outward, -1.0);
            }
            let (fin, side) = match shape {
                Shape::Line => (Shape::Triangle, 0),
                Shape::Triangle => (Shape::Tetrahedron, 0),
                _ => (Shape::Prism, 2),
            };
            let mut cell = vec![MISSING; fin.node_count(order)];
            fin.sides()[side].nodes(order).iter().zip(nodes).for_each(|(&local, node)| cell[local] = node);
            let is_behind = |x: Point| point::dot(point::sub(middle, x), outward) > 1e-4 * point::distance(middle, x);
            let near = tree.nearest_neighbor_iter(point::sub(middle, point::scale(outward, 0.7 * size)));
            let mut tips = near.filter(|site| is_behind(*site.geom()));
            for tip in cell[..fin.corner_count()].iter_mut().filter(|node| **node == MISSING) {
                *tip = tips.next().ok_or_else(stray)?.data;
            }
            // A facet's sag grows with the square of its size.
            let (Facet { label, sag, .. }, map) = (outline.mesh.skin[under], &outline.skin.faces[under].map);
            let bulge = point::distance(map.middle(), point::mean(map.corners().iter().copied()));
            let outwards = point::dot(point::sub(map.middle(), map.corners()[0]), outward) > 0.0;
            let sag = sag.reaching(if outwards { bulge } else { -bulge });
            let sag = sag.scaled(1.5 * (size / map.bounds().diagonal()).powi(2));
            mesh.skin.push(Facet { cell: mesh.cell_count() as u32, side: side as u8, label, sag });
            mesh.push_cell(fin, cell);
        }
        if order == Order::Second {
            mesh.complete().map_err(|flaw| format!("two of its faces {}", flaw.problem))?;
        }
        Ok(mesh)
    }
}
