//! What can be seen of each part, as triangles: its cells in 2D, and its skin in 3D.

use std::ops::Range;

use crate::fault::Result;
use crate::mesh::{Mesh, Order, Point, Shape, point};
use crate::store::{Stored, StoredPart};

#[derive(Clone, Copy)]
pub struct Vertex {
    pub at: Point,
    /// The vertex's row in the result's point arrays.
    pub row: usize,
    /// A bit for each of the six directions along the axes that a facet of the skin around it mostly faces. It tells
    /// the faces, edges and corners of a part from each other, and in 2D the outline from the inside.
    pub facing: u8,
}

pub struct Patch {
    pub subdomain: usize,
    pub triangles: Range<usize>,
}

#[derive(Default)]
pub struct Surface {
    pub dim: usize,
    pub vertices: Vec<Vertex>,
    pub triangles: Vec<[u32; 3]>,
    pub patches: Vec<Patch>,
}

impl Surface {
    pub fn of(stored: &Stored) -> Result<Self> {
        let mut surface = Self::default();
        for part in stored.parts()? {
            let mut part = part?;
            if part.mesh.points.as_flattened().iter().any(|x| !x.is_finite()) {
                return Err(stored.damaged("a point is not finite"));
            }
            part.mesh.skin = part.mesh.find_skin().map_err(|flaw| stored.damaged(format!("cells {}", flaw.problem)))?;
            surface.add(&part);
        }
        Ok(surface)
    }

    pub fn add(&mut self, StoredPart { subdomain, first_point, mesh }: &StoredPart) {
        let (facings, first) = (facings(mesh), self.triangles.len());
        let mut numbers = vec![None; mesh.points.len()];
        let mut add_face = |shape: Shape, nodes: &[u32]| {
            let mut number = |node: usize| {
                *numbers[node].get_or_insert_with(|| {
                    self.vertices.push(Vertex {
                        at: mesh.points[node],
                        row: first_point + node,
                        facing: facings[node],
                    });
                    self.vertices.len() as u32 - 1
                })
            };
            let corners = triangles(shape, mesh.order).iter();
            self.triangles.extend(corners.map(|corners| corners.map(|local| number(nodes[local] as usize))));
        };
        if mesh.dim == 2 {
            (0..mesh.cell_count()).for_each(|cell| add_face(mesh.shapes[cell], mesh.cell(cell)));
        } else {
            for facet in &mesh.skin {
                add_face(mesh.side(facet).shape, &Vec::from_iter(mesh.facet_nodes(facet, mesh.order)));
            }
        }
        self.dim = mesh.dim;
        self.patches.push(Patch { subdomain: *subdomain, triangles: first..self.triangles.len() });
    }

    pub fn corners(&self, triangle: [u32; 3]) -> [Point; 3] {
        triangle.map(|vertex| self.vertices[vertex as usize].at)
    }
}

fn facings(mesh: &Mesh) -> Vec<u8> {
    // Unequal, so that round-off does not decide for a face at 45 degrees.
    const WEIGHTS: Point = [1.0, 1.013, 1.029];
    let mut facings = vec![0; mesh.points.len()];
    for facet in &mesh.skin {
        let normal = mesh.facet_map(facet.cell as usize, facet.side.into()).normal();
        let share = |&axis: &usize| point::unit(normal)[axis].abs() * WEIGHTS[axis];
        let axis = (0..3).max_by(|a, b| share(a).total_cmp(&share(b))).expect("there are three");
        let bit = 1 << (2 * axis + usize::from(normal[axis] > 0.0));
        mesh.facet_nodes(facet, mesh.order).for_each(|node| facings[node as usize] |= bit);
    }
    facings
}

#[rustfmt::skip]
fn triangles(shape: Shape, order: Order) -> &'static [[usize; 3]] {
    match (shape, order) {
        (Shape::Triangle, Order::First) => &[[0, 1, 2]],
        (Shape::Triangle, _) => &[[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]],
        (_, Order::First) => &[[0, 1, 2], [0, 2, 3]],
        _ => &[[0, 4, 8], [4, 1, 8], [1, 5, 8], [5, 2, 8], [2, 6, 8], [6, 3, 8], [3, 7, 8], [7, 0, 8]],
    }
}
