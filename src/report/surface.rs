//! What can be seen of each part, as triangles: its cells in 2D, and its skin in 3D.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::fault::Result;
use crate::mesh::{Bounds, Order, Point, Shape};
use crate::store::{Stored, StoredPart};

#[derive(Clone, Copy)]
pub struct Vertex {
    pub at: Point,
    /// The rows in the result's point arrays between which the vertex lies, and the share of the second.
    pub rows: [usize; 2],
    pub share: f64,
}

impl Vertex {
    pub fn value(&self, field: &[f64]) -> f64 {
        let [first, second] = self.rows.map(|row| field[row]);
        first + self.share * (second - first)
    }
}

#[derive(Clone)]
pub struct Patch {
    pub subdomain: usize,
    pub triangles: Range<usize>,
    /// The number of the plane that cuts the part here, or None on its outside.
    pub plane: Option<usize>,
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
        let first = self.triangles.len();
        let mut numbers = vec![None; mesh.points.len()];
        let mut add_face = |shape: Shape, nodes: &[u32]| {
            let mut number = |node: usize| {
                *numbers[node].get_or_insert_with(|| {
                    self.vertices.push(Vertex { at: mesh.points[node], rows: [first_point + node; 2], share: 0.0 });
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
        self.patches.push(Patch { subdomain: *subdomain, triangles: first..self.triangles.len(), plane: None });
    }

    pub fn corners(&self, triangle: [u32; 3]) -> [Point; 3] {
        triangle.map(|vertex| self.vertices[vertex as usize].at)
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::of(self.vertices.iter().map(|vertex| vertex.at))
    }

    /// The room that it takes, in vertices with two triangles each, as a closed surface has. A cut's patch counts
    /// as half a vertex.
    pub fn size(&self) -> usize {
        let cuts = self.patches.iter().filter(|patch| patch.plane.is_some()).count();
        self.vertices.len().max(self.triangles.len().div_ceil(2)) + cuts.div_ceil(2)
    }

    pub fn append(&mut self, other: Self) {
        let (vertices, triangles) = (self.vertices.len() as u32, self.triangles.len());
        self.vertices.extend(other.vertices);
        self.triangles.extend(other.triangles.iter().map(|corners| corners.map(|corner| corner + vertices)));
        let moved = |range: &Range<usize>| range.start + triangles..range.end + triangles;
        self.patches.extend(other.patches.iter().map(|patch| Patch { triangles: moved(&patch.triangles), ..*patch }));
    }

    /// This surface with other corners of its triangles. Those that have no area and the unused vertices are dropped.
    pub fn with_triangles(&self, triangles: &[[u32; 3]]) -> Self {
        let (mut new, mut numbers) = (Self { dim: self.dim, ..Self::default() }, vec![None; self.vertices.len()]);
        for patch in &self.patches {
            let first = new.triangles.len();
            for triangle in triangles[patch.triangles.clone()].iter().filter(|[a, b, c]| a != b && b != c && c != a) {
                new.triangles.push(triangle.map(|vertex| {
                    *numbers[vertex as usize].get_or_insert_with(|| {
                        new.vertices.push(self.vertices[vertex as usize]);
                        new.vertices.len() as u32 - 1
                    })
                }));
            }
            new.patches.push(Patch { triangles: first..new.triangles.len(), ..*patch });
        }
        new
    }

    /// Merges the vertices in each cell of a lattice that is coarse enough for a size of `most`. This spoils the shapes,
    /// and is the last resort for more parts than there is room for their corners.
    pub fn clustered(self, most: usize) -> Self {
        if self.size() <= most {
            return self;
        }
        let bounds = self.bounds();
        let merged = |width: f64| {
            let mut firsts = FxHashMap::default();
            let mut head = |vertex: u32| {
                let at = self.vertices[vertex as usize].at;
                *firsts.entry([0, 1, 2].map(|axis| ((at[axis] - bounds.low[axis]) / width) as i32)).or_insert(vertex)
            };
            self.with_triangles(&Vec::from_iter(self.triangles.iter().map(|corners| corners.map(&mut head))))
        };
        let widths = std::iter::successors(Some(bounds.diagonal() / 2000.0), |width| Some(1.2 * width));
        widths.map(merged).find(|merged| merged.size() <= most).expect("one cell leaves no triangle")
    }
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
