//! Uniform refinement: the second-order nodes of each cell become the corners of its 4 or 8 children.

use std::sync::LazyLock;

use super::point::{self, Point};
use super::{Facet, Mesh, Order, Shape};

/// The pairs of edge middles that face each other across the octahedron inside a tetrahedron.
const DIAGONALS: [[usize; 2]; 3] = [[4, 9], [5, 7], [6, 8]];

struct Child {
    /// The child's corners, as local nodes of the parent.
    corners: Vec<usize>,
    /// For each middle node, the parent's basis functions that do not vanish there, with their values.
    middles: Vec<Vec<(usize, f64)>>,
    /// Pairs of a side of the parent and the side of the child that lies on it.
    outer_sides: Vec<(u8, u8)>,
}

/// For each shape, the ways to cut it. Only a tetrahedron has several: one for each diagonal.
static CUTS: LazyLock<[Vec<Vec<Child>>; 6]> = LazyLock::new(|| {
    Shape::ALL.map(|shape| {
        let inner = match shape {
            Shape::Triangle => vec![vec![vec![4, 5, 3]]],
            Shape::Prism => vec![vec![vec![7, 8, 6, 16, 17, 15], vec![16, 17, 15, 10, 11, 9]]],
            Shape::Tetrahedron => (0..3).map(tetrahedra_around).collect(),
            Shape::Line | Shape::Quadrangle | Shape::Hexahedron => vec![vec![]],
        };
        let cut = |inner| corner_children(shape).chain(inner).map(|corners| Child::new(shape, corners)).collect();
        inner.into_iter().map(cut).collect()
    })
});

/// The cell shrunk by half towards each of its corners.
fn corner_children(shape: Shape) -> impl Iterator<Item = Vec<usize>> {
    let corners = &shape.nodes()[..shape.corner_count()];
    corners.iter().map(move |&a| corners.iter().filter_map(|&b| shape.node_at(point::between(a, b, 0.5))).collect())
}

fn tetrahedra_around(diagonal: usize) -> Vec<Vec<usize>> {
    let [[top, bottom], [a, c], [b, d]] = [0, 1, 2].map(|step| DIAGONALS[(diagonal + step) % 3]);
    let from_top = |node: usize| point::sub(Shape::Tetrahedron.nodes()[node], Shape::Tetrahedron.nodes()[top]);
    let is_positive = point::dot(from_top(bottom), point::cross(from_top(a), from_top(b))) > 0.0;
    let ring = if is_positive { [a, b, c, d] } else { [d, c, b, a] };
    (0..4).map(|i| vec![top, bottom, ring[i], ring[(i + 1) % 4]]).collect()
}

impl Child {
    fn new(shape: Shape, corners: Vec<usize>) -> Self {
        let middles = shape.middle_nodes().iter().map(|between| {
            let xi = point::mean(between.iter().map(|&corner| shape.nodes()[corners[corner]]));
            shape.basis(Order::Second, xi).values.into_iter().enumerate().filter(|&(_, value)| value != 0.0).collect()
        });
        let sides = || shape.sides().iter().zip(0u8..);
        let outer_sides = itertools::iproduct!(sides(), sides())
            .filter(|((outer, _), (own, _))| {
                own.nodes(Order::First).iter().all(|&corner| outer.nodes(Order::Second).contains(&corners[corner]))
            })
            .map(|((_, outer), (_, own))| (outer, own));
        Self { middles: middles.collect(), outer_sides: outer_sides.collect(), corners }
    }
}

impl Mesh {
    /// Halves every edge. Cell `c` becomes the `2^dim` cells from `c 2^dim` on, which follow its map.
    pub fn refined(&self) -> Mesh {
        let drawn = self.drawn.min(self.points.len() as u32);
        if self.order == Order::First {
            return Mesh { drawn, ..self.clone().elevated().subdivided() };
        }
        let mut fine = Mesh { drawn, ..self.subdivided().elevated() };
        for cell in 0..self.cell_count() {
            let (nodes, shape) = (self.cell(cell), self.shapes[cell]);
            for (child, number) in self.children(cell).iter().zip(cell << self.dim..) {
                for (weights, slot) in child.middles.iter().zip(fine.starts[number] as usize + shape.corner_count()..) {
                    fine.points[fine.nodes[slot] as usize] = self.blend(nodes, weights);
                }
            }
        }
        fine
    }

    /// The first-order mesh on the nodes of this second-order one.
    pub fn subdivided(&self) -> Mesh {
        let mut fine =
            Mesh { points: self.points.clone(), labels: self.labels.clone(), ..Mesh::new(self.dim, Order::First) };
        fine.nodes.reserve(self.shapes.iter().map(|shape| shape.corner_count() << self.dim).sum());
        for cell in 0..self.cell_count() {
            let nodes = self.cell(cell);
            for child in self.children(cell) {
                fine.push_cell(self.shapes[cell], child.corners.iter().map(|&corner| nodes[corner]));
            }
        }
        (fine.skin, fine.inner) = (self.divided(&self.skin), self.divided(&self.inner));
        fine
    }

    /// The sides of the children that lie on these facets.
    fn divided(&self, facets: &[Facet]) -> Vec<Facet> {
        let mut fine = Vec::new();
        for facet in facets {
            let sag = if self.is_curved(facet) { facet.sag.scaled(0.25) } else { facet.sag };
            for (child, cell) in self.children(facet.cell as usize).iter().zip(facet.cell << self.dim..) {
                let sides = child.outer_sides.iter().filter(|&&(outer, _)| outer == facet.side);
                fine.extend(sides.map(|&(_, side)| Facet { cell, side, label: facet.label, sag }));
            }
        }
        fine
    }

    /// The children of a cell. A tetrahedron is cut along its shortest diagonal, which keeps its descendants from
    /// degenerating.
    fn children(&self, cell: usize) -> &'static [Child] {
        let (cuts, nodes) = (&CUTS[self.shapes[cell] as usize], self.cell(cell));
        let length = |cut: usize| {
            let [from, to] = DIAGONALS[cut].map(|end| self.point(nodes[end]));
            point::distance(from, to)
        };
        // The margin keeps round-off from deciding ties.
        &cuts[(1..cuts.len()).fold(0, |best, cut| if length(cut) < 0.999_999 * length(best) { cut } else { best })]
    }

    /// The weighted mean of some nodes. It sums offsets from one node, so that a coordinate which all of them share
    /// stays exact.
    fn blend(&self, nodes: &[u32], weights: &[(usize, f64)]) -> Point {
        let origin = self.point(nodes[weights[0].0]);
        let offset = |&(node, weight): &(usize, f64)| point::scale(point::sub(self.point(nodes[node]), origin), weight);
        point::add(origin, weights[1..].iter().map(offset).fold([0.0; 3], point::add))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn single_cell(shape: Shape, order: Order, map: impl Fn(Point) -> Point) -> Mesh {
        let mut mesh = Mesh::new(shape.dim(), order);
        mesh.points = shape.nodes()[..shape.node_count(order)].iter().map(|&xi| map(xi)).collect();
        mesh.push_cell(shape, 0..mesh.points.len() as u32);
        mesh.skin = mesh.find_skin().unwrap();
        mesh
    }

    #[test]
    fn children_follow_the_map_of_a_curved_parent() {
        for &shape in &Shape::ALL[1..] {
            let parent = single_cell(shape, Order::Second, |[x, y, z]| [x, y + 0.3 * x * x, z]);
            let fine = parent.refined().refined();
            fine.assert_sound();
            assert_eq!(fine.cell_count(), 1 << (2 * shape.dim()));
            assert!((fine.measure(Default::default()) / shape.measure() - 1.0).abs() < 1e-12, "{shape:?}");
            for [x, y, _] in fine.points {
                let eighths = 8.0 * (y - 0.3 * x * x);
                assert!((eighths - eighths.round()).abs() < 1e-12, "{shape:?}");
            }
        }
    }

    #[test]
    fn sag_shrinks_only_where_children_follow_a_curve() {
        let mut mesh = single_cell(Shape::Quadrangle, Order::Second, |[x, y, _]| [x, y * (1.0 + x * (1.0 - x)), 0.0]);
        mesh.skin.iter_mut().for_each(|facet| facet.sag.convex = 1.0);
        for facet in mesh.refined().skin {
            assert_eq!(facet.sag.convex, if facet.side == 2 { 0.25 } else { 1.0 });
        }
    }

    #[test]
    fn tetrahedra_keep_their_quality() {
        let longest_edge = |mesh: &Mesh| {
            let edges = (0..mesh.cell_count()).flat_map(|cell| {
                Shape::Tetrahedron.middle_nodes().iter().map(move |ends| [0, 1].map(|end| mesh.cell(cell)[ends[end]]))
            });
            edges.map(|[a, b]| point::distance(mesh.point(a), mesh.point(b))).fold(0.0, f64::max)
        };
        let coarse = single_cell(Shape::Tetrahedron, Order::First, |[x, y, z]| [x + 0.9 * y, 0.4 * y - z, 0.7 * z]);
        let fine = (0..4).fold(coarse.clone(), |mesh, _| mesh.refined());
        fine.assert_sound();
        assert!(16.0 * longest_edge(&fine) < 1.01 * longest_edge(&coarse));
    }
}
