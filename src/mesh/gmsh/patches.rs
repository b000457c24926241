//! A file of sixth-order triangles, which follow the true surfaces of a solid.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::{File, Kind, reader};
use crate::mesh::Point;
use crate::mesh::blending::{DEGREE, Sixths};

/// The bits of a point's coordinates.
type Key = [u64; 3];

pub struct Patches {
    points: Vec<Point>,
    /// The nodes of each triangle in Gmsh's order, by its corners in rising order.
    triangles: FxHashMap<[Key; 3], Vec<u32>>,
    lattice: Vec<Sixths>,
}

fn key(corners: [Point; 3]) -> [Key; 3] {
    let mut key = corners.map(|corner| corner.map(f64::to_bits));
    key.sort_unstable();
    key
}

/// The nodes of a triangle in Gmsh's order: the corners, the inner nodes of each edge, and then the triangle inside.
fn lattice(degree: usize) -> Vec<Sixths> {
    let along = |from: usize, step: usize| -> Sixths {
        std::array::from_fn(|i| usize::from(i == from) * (degree - step) + usize::from(i == (from + 1) % 3) * step)
    };
    if degree == 0 {
        return vec![[0; 3]];
    }
    let edges = (0..3).flat_map(|from| (1..degree).map(move |step| along(from, step)));
    let inside = degree.checked_sub(3).map(lattice).unwrap_or_default().into_iter().map(|node| node.map(|it| it + 1));
    (0..3).map(|corner| along(corner, 0)).chain(edges).chain(inside).collect()
}

impl Patches {
    pub fn read(path: &Path) -> Result<Self, String> {
        let reader::Contents { points, blocks, .. } =
            reader::read(&path.display().to_string(), &File::map(path)?, true)?;
        let count = Kind::PATCH.1.node_count;
        let elements = blocks.iter().filter(|it| it.kind.node_count == count).flat_map(|it| it.nodes.chunks(count));
        let keyed = |nodes: &[u32]| (key([0, 1, 2].map(|corner| points[nodes[corner] as usize])), nodes.to_vec());
        Ok(Self { triangles: elements.map(keyed).collect(), points, lattice: lattice(DEGREE) })
    }

    /// The node with these shares of the `corners`, if they are those of a triangle.
    pub fn node(&self, corners: [Point; 3], sixths: Sixths) -> Option<Point> {
        let nodes = self.triangles.get(&key(corners))?;
        let share = |own: usize| (0..3).find(|&i| corners[i] == self.points[nodes[own] as usize]).map(|i| sixths[i]);
        let wanted = [share(0)?, share(1)?, share(2)?];
        Some(self.points[nodes[self.lattice.iter().position(|&node| node == wanted)?] as usize])
    }
}
