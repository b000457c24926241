//! The mesh of one subdomain, or of one piece of it.

use serde::{Deserialize, Serialize};

use super::point::{Bounds, Point, distance};
use super::shape::{Order, Shape, Side};

/// Cells of any mix of shapes and one order. Every Jacobian is positive and every point belongs to a cell.
///
/// The cells' maps are of second order at most. A cell of third order lists its second-order nodes after its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mesh {
    pub dim: usize,
    pub order: Order,
    #[serde(with = "super::bulk::bytes")]
    pub points: Vec<Point>,
    #[serde(with = "super::bulk::runs")]
    pub shapes: Vec<Shape>,
    /// Cell `c` has the nodes `nodes[starts[c]..starts[c + 1]]`.
    #[serde(with = "super::bulk::bytes")]
    pub starts: Vec<u32>,
    #[serde(with = "super::bulk::bytes")]
    pub nodes: Vec<u32>,
    /// The boundary facets: all sides that belong to one cell only.
    pub skin: Vec<Facet>,
    /// The sides between two cells that bear a name, each as one of the two cells has it.
    pub inner: Vec<Facet>,
    /// Points from this number on were added by refinement, which does not know the true surface.
    pub drawn: u32,
    /// The sets of names that facets go by; a physical group is there by name and by number. Set 0 is empty.
    pub labels: Vec<Vec<String>>,
}

/// One side of one cell.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facet {
    pub cell: u32,
    pub side: u8,
    /// An index into `Mesh::labels`.
    pub label: u32,
    pub sag: Sag,
}

/// How far the smooth surface that a facet stands for may lie from the flat facet through its corners. Both fields are
/// zero on a flat face, and both are positive on a saddle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sag {
    /// The surface bulges out of the body, as the edge of a disk does.
    pub convex: f64,
    /// The surface dips into the body, as the wall of a hole does.
    pub concave: f64,
}

impl Mesh {
    pub fn new(dim: usize, order: Order) -> Self {
        let (points, shapes, nodes, skin, inner) = Default::default();
        Self {
            dim,
            order,
            points,
            shapes,
            starts: vec![0],
            nodes,
            skin,
            inner,
            drawn: u32::MAX,
            labels: vec![Vec::new()],
        }
    }

    #[inline]
    pub fn push_cell(&mut self, shape: Shape, nodes: impl IntoIterator<Item = u32>) {
        self.shapes.push(shape);
        self.nodes.extend(nodes);
        self.starts.push(self.nodes.len() as u32);
    }

    /// Adds the cells and the skin of another mesh of the same order, with its points in their `place`.
    pub fn append(&mut self, other: &Self, place: impl Fn(Point) -> Point) {
        let [points, cells, labels] = [self.points.len(), self.cell_count(), self.labels.len()].map(|it| it as u32);
        self.points.extend(other.points.iter().map(|&at| place(at)));
        self.labels.extend_from_slice(&other.labels);
        self.skin.extend(other.skin.iter().map(|it| Facet { cell: it.cell + cells, label: it.label + labels, ..*it }));
        for (cell, &shape) in other.shapes.iter().enumerate() {
            self.push_cell(shape, other.cell(cell).iter().map(|node| node + points));
        }
    }

    #[inline]
    pub fn cell_count(&self) -> usize {
        self.shapes.len()
    }

    /// The order of the cells' maps, which is also that of the cells in a result.
    #[inline(always)]
    pub fn geometry(&self) -> Order {
        self.order.min(Order::Second)
    }

    /// Whether an element of this order has a node at every point.
    #[inline]
    pub fn is_filled_by(&self, element: Order) -> bool {
        element == self.order && element != Order::Third
    }

    pub fn has_only_simplices(&self) -> bool {
        self.shapes.iter().all(|shape| shape.is_simplex())
    }

    /// How many points carry an element of this order.
    pub fn node_count(&self, order: Order) -> usize {
        if self.is_filled_by(order) {
            return self.points.len();
        }
        self.node_flags(order).into_iter().filter(|&is_node| is_node).count()
    }

    /// For each point, whether an element of this order has a node there.
    pub fn node_flags(&self, order: Order) -> Vec<bool> {
        let mut is_node = vec![false; self.points.len()];
        let nodes = (0..self.cell_count()).flat_map(|cell| self.cell_nodes(cell, order));
        nodes.for_each(|&node| is_node[node as usize] = true);
        is_node
    }

    #[inline]
    pub fn cell(&self, cell: usize) -> &[u32] {
        &self.nodes[self.starts[cell] as usize..self.starts[cell + 1] as usize]
    }

    /// The nodes that carry an element of this order, which is at most the mesh's own.
    #[inline(always)]
    pub fn cell_nodes(&self, cell: usize, order: Order) -> &[u32] {
        let (nodes, shape) = (self.cell(cell), self.shapes[cell]);
        match (self.order, order) {
            (Order::Third, Order::Second) => &nodes[shape.node_count(Order::Third)..],
            _ => &nodes[..shape.node_count(order)],
        }
    }

    #[inline]
    pub fn point(&self, node: u32) -> Point {
        self.points[node as usize]
    }

    #[inline]
    pub fn side(&self, facet: &Facet) -> &'static Side {
        &self.shapes[facet.cell as usize].sides()[facet.side as usize]
    }

    pub fn facet_nodes(&self, facet: &Facet, order: Order) -> impl Iterator<Item = u32> + Clone + use<'_> {
        let cell = self.cell_nodes(facet.cell as usize, order);
        self.side(facet).nodes(order).iter().map(move |&local| cell[local])
    }

    pub fn shortest_edge(&self, cell: usize) -> f64 {
        let (nodes, edges) = (self.cell(cell), self.shapes[cell].middle_nodes().iter().filter(|ends| ends.len() == 2));
        let length = |ends: &&[usize]| distance(self.point(nodes[ends[0]]), self.point(nodes[ends[1]]));
        edges.map(length).fold(f64::INFINITY, f64::min)
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::of(self.points.iter().copied())
    }
}
