//! Gmsh's types of element.

use crate::mesh::{Order, Shape};

#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// A point counts as a line of one node, and a pyramid as a tetrahedron of 5, 13 or 14.
    pub shape: Shape,
    /// An incomplete second-order element lacks the middles of its faces and of its volume, which come last.
    pub node_count: usize,
}

impl Kind {
    /// The triangle of sixth order, in which Gmsh tells the surfaces of a CAD solid, and its type code.
    pub const PATCH: (i64, Self) = (42, Self { shape: Shape::Triangle, node_count: 28 });

    /// The kind of a Gmsh type code.
    pub fn of(code: i64) -> Result<Self, String> {
        let (shape, node_count) = match code {
            15 => (Shape::Line, 1),
            1 => (Shape::Line, 2),
            8 => (Shape::Line, 3),
            2 => (Shape::Triangle, 3),
            9 => (Shape::Triangle, 6),
            3 => (Shape::Quadrangle, 4),
            16 => (Shape::Quadrangle, 8),
            10 => (Shape::Quadrangle, 9),
            4 => (Shape::Tetrahedron, 4),
            11 => (Shape::Tetrahedron, 10),
            7 => (Shape::Tetrahedron, 5),
            19 => (Shape::Tetrahedron, 13),
            14 => (Shape::Tetrahedron, 14),
            5 => (Shape::Hexahedron, 8),
            17 => (Shape::Hexahedron, 20),
            12 => (Shape::Hexahedron, 27),
            6 => (Shape::Prism, 6),
            18 => (Shape::Prism, 15),
            13 => (Shape::Prism, 18),
            _ => return Err(refusal(code)),
        };
        Ok(Self { shape, node_count })
    }

    pub fn dim(self) -> usize {
        self.shape.dim().min(self.node_count - 1)
    }

    pub fn is_pyramid(self) -> bool {
        self.shape == Shape::Tetrahedron && ![4, 10].contains(&self.node_count)
    }

    pub fn corner_count(self) -> usize {
        if self.is_pyramid() { 5 } else { self.shape.corner_count().min(self.node_count) }
    }

    pub fn order(self) -> Order {
        if self.node_count == self.corner_count() { Order::First } else { Order::Second }
    }

    /// For each node in this program's order, its position in Gmsh's.
    pub fn positions(self) -> &'static [usize] {
        const SAME: [usize; 28] =
            [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27];
        let all: &[usize] = match self.shape {
            Shape::Line | Shape::Triangle | Shape::Quadrangle => &SAME,
            Shape::Tetrahedron if self.is_pyramid() => &SAME,
            Shape::Tetrahedron => &[0, 1, 2, 3, 4, 5, 6, 7, 9, 8],
            Shape::Hexahedron => {
                &[0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15, 22, 23, 21, 24, 20, 25, 26]
            }
            Shape::Prism => &[0, 1, 2, 3, 4, 5, 6, 9, 7, 12, 14, 13, 8, 10, 11, 15, 17, 16],
        };
        &all[..self.node_count]
    }
}

fn refusal(code: i64) -> String {
    match code {
        20..=33 | 36..=66 | 71..=75 | 79..=83 | 90..=131 | 137 => {
            format!("element type {code} is of third order or higher; mesh with `-order 1` or `-order 2`")
        }
        _ => {
            format!(
                "element type {code} is not supported; use triangles, quadrangles, tetrahedra, hexahedra, prisms or pyramids"
            )
        }
    }
}
