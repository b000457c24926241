//! Newest-vertex bisection, which grades triangles towards a focus. Checkpoints of format 1 depend on its numbering.
//!
//! A triangle is cut through its first side, and each child's first side is the one that faces the new vertex.

use rustc_hash::FxHashMap;

use crate::mesh::{Facet, Mesh, Order, Point, Shape, point};

#[derive(Clone, Copy)]
struct Triangle {
    corners: [u32; 3],
    ancestor: u32,
    depth: u8,
}

impl Triangle {
    fn sides(self) -> [(u32, u32); 3] {
        let [a, b, c] = self.corners;
        [(a, b), (b, c), (c, a)]
    }
}

/// Turns each first-order triangle so that its longest side is its first.
pub fn lead_with_longest_sides(mesh: &mut Mesh) {
    let turn = |cell: usize| {
        let corners = mesh.cell(cell);
        let length = |side: usize| point::distance(mesh.point(corners[side]), mesh.point(corners[(side + 1) % 3]));
        // The margin keeps round-off from deciding ties.
        (1..3).fold(0, |best, side| if length(side) > 1.000_001 * length(best) { side } else { best })
    };
    let turns: Vec<usize> = (0..mesh.cell_count()).map(turn).collect();
    mesh.nodes.chunks_mut(3).zip(&turns).for_each(|(corners, &turn)| corners.rotate_left(turn));
    mesh.skin.iter_mut().for_each(|facet| facet.side = (facet.side + 3 - turns[facet.cell as usize] as u8) % 3);
}

/// The mesh after the `wanted` bisections of each cell. The points keep their numbers. `place` moves the middle of a facet with this
/// label onto the curve that it stands for.
pub fn bisected(mesh: &Mesh, wanted: &[u8], place: impl Fn(u32, Point) -> Point) -> Mesh {
    let start = |(cell, corners): (u32, &[u32; 3])| Triangle { corners: *corners, ancestor: cell, depth: 0 };
    let mut triangles: Vec<Triangle> = (0..).zip(mesh.nodes.as_chunks().0).map(start).collect();
    // Edges run as their triangle does, so that a neighbour has the same one in reverse.
    let mut owners: FxHashMap<(u32, u32), usize> =
        triangles.iter().enumerate().flat_map(|(cell, triangle)| triangle.sides().map(|side| (side, cell))).collect();
    let mut outer: FxHashMap<(u32, u32), Facet> =
        mesh.skin.iter().map(|&facet| (triangles[facet.cell as usize].sides()[facet.side as usize], facet)).collect();
    // The middles of the edges that only the neighbour has cut so far.
    let mut hanging = FxHashMap::<(u32, u32), u32>::default();
    let (mut points, mut pending) = (mesh.points.clone(), Vec::from_iter((0..triangles.len()).rev()));
    while let Some(cell) = pending.pop() {
        let triangle @ Triangle { corners: [a, b, c], ancestor, depth } = triangles[cell];
        let is_wanted = depth < wanted[ancestor as usize];
        if !is_wanted && !triangle.sides().iter().any(|side| hanging.contains_key(side)) {
            continue;
        }
        let middle = hanging.remove(&(a, b)).unwrap_or_else(|| {
            let (middle, at) = (points.len() as u32, point::mean([a, b].map(|end| points[end as usize])));
            if let Some(facet) = outer.remove(&(a, b)) {
                points.push(place(facet.label, at));
                outer.extend([((a, middle), facet), ((middle, b), facet)]);
            } else {
                points.push(at);
                hanging.insert((b, a), middle);
                pending.extend(owners.get(&(b, a)));
            }
            middle
        });
        owners.remove(&(a, b));
        triangles.push(triangle);
        for (child, corners) in [(cell, [c, a, middle]), (triangles.len() - 1, [b, c, middle])] {
            triangles[child] = Triangle { corners, ancestor, depth: depth + 1 };
            owners.extend(triangles[child].sides().map(|side| (side, child)));
            pending.push(child);
        }
    }

    triangles.sort_by_key(|triangle| triangle.ancestor);
    let mut fine = Mesh { points, labels: mesh.labels.clone(), ..Mesh::new(2, Order::First) };
    for (cell, triangle) in (0..).zip(triangles) {
        fine.push_cell(Shape::Triangle, triangle.corners);
        let sides = (0..).zip(triangle.sides());
        fine.skin.extend(sides.filter_map(|(side, ends)| Some(Facet { cell, side, ..*outer.get(&ends)? })));
    }
    fine
}
