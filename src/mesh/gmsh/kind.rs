//! Gmsh's types of element.

use crate::mesh::{Order, Shape};

#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub shape: Shape,
    /// An incomplete second-order element lacks the middles of its faces and of its volume, which come last.
    pub node_count: usize,
}

impl Kind {
    /// The kind of a Gmsh type code; `None` for a point, which has one node and is of no use here.
    pub fn of(code: i64) -> Result<Option<Self>, String> {
        let (shape, node_count) = match code {
            15 => return Ok(None),
            1 => (Shape::Line, 2),
            8 => (Shape::Line, 3),
            2 => (Shape::Triangle, 3),
            9 => (Shape::Triangle, 6),
            3 => (Shape::Quadrangle, 4),
            16 => (Shape::Quadrangle, 8),
            10 => (Shape::Quadrangle, 9),
            4 => (Shape::Tetrahedron, 4),
            11 => (Shape::Tetrahedron, 10),
            5 => (Shape::Hexahedron, 8),
            17 => (Shape::Hexahedron, 20),
            12 => (Shape::Hexahedron, 27),
            6 => (Shape::Prism, 6),
            18 => (Shape::Prism, 15),
            13 => (Shape::Prism, 18),
            _ => return Err(refusal(code)),
        };
        Ok(Some(Self { shape, node_count }))
    }

    pub fn order(self) -> Order {
        if self.node_count == self.shape.corner_count() { Order::First } else { Order::Second }
    }

    /// For each node in this program's order, its position in Gmsh's.
    pub fn positions(self) -> &'static [usize] {
        let all: &[usize] = match self.shape {
            Shape::Line | Shape::Triangle | Shape::Quadrangle => &[0, 1, 2, 3, 4, 5, 6, 7, 8],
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
        7 | 14 | 19 | 118..=131 => format!(
            "pyramids (element type {code}) are not supported; Gmsh puts them where tetrahedra meet quadrangles, so \
             leave out `Recombine` there"
        ),
        20..=33 | 36..=66 | 71..=75 | 79..=83 | 90..=117 | 137 => {
            format!("element type {code} is of third order or higher; mesh with `-order 1` or `-order 2`")
        }
        _ => {
            format!("element type {code} is not supported; use triangles, quadrangles, tetrahedra, hexahedra or prisms")
        }
    }
}
