//! Splits the edges of a mesh of triangles or tetrahedra, and with them all cells around, so that it stays conforming.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Facet, Mesh, Order, Point, Shape, point};

const NO_FACET: u32 = u32::MAX;

/// How often to bisect. A cell's edges are halved by as many bisections as it has dimensions.
#[derive(Clone, Debug, Default)]
pub struct Bisections {
    /// The bisections of each cell.
    pub cells: Vec<u8>,
    /// The bisections of the cells that touch some vertices, by vertex.
    pub tips: FxHashMap<u32, u8>,
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub corners: [u32; 4],
    /// For each corner, the facet that the side across from it lies on. The skin's facets count first.
    facets: [u32; 4],
    ancestor: u32,
    depth: u8,
}

/// An edge, by its ends in rising order.
pub type Edge = [u32; 2];

/// A mesh whose edges are being split. Its points keep their numbers.
pub struct Splitter<'m> {
    mesh: &'m Mesh,
    pub points: Vec<Point>,
    pub cells: Vec<Cell>,
    /// Moves a new point of a 2D mesh's facet with this label onto the curve that the facet stands for.
    place: &'m dyn Fn(u32, Point) -> Point,
}

fn corner_across(shape: Shape, side: u8) -> usize {
    let on_side = shape.sides()[usize::from(side)].nodes(Order::First);
    (0..shape.corner_count())
        .find(|corner| !on_side.contains(corner))
        .expect("a simplex has one more corner than its side")
}

impl<'m> Splitter<'m> {
    pub fn new(mesh: &'m Mesh, place: &'m dyn Fn(u32, Point) -> Point) -> Self {
        let start = |cell: usize| {
            let corners = std::array::from_fn(|corner| mesh.cell(cell)[corner.min(mesh.dim)]);
            Cell { corners, facets: [NO_FACET; 4], ancestor: cell as u32, depth: 0 }
        };
        let mut cells = (0..mesh.cell_count()).map(start).collect_vec();
        for (number, facet) in (0..).zip(mesh.skin.iter().chain(&mesh.inner)) {
            cells[facet.cell as usize].facets[corner_across(mesh.shapes[0], facet.side)] = number;
        }
        Self { mesh, points: mesh.points.clone(), cells, place }
    }

    /// The edges of a cell, each with the cell's numbers of its ends.
    pub fn edges(&self, cell: &Cell) -> impl Iterator<Item = (Edge, [usize; 2])> + use<> {
        let corners = cell.corners;
        (0..=self.mesh.dim)
            .array_combinations()
            .map(move |[a, b]| ([corners[a].min(corners[b]), corners[a].max(corners[b])], [a, b]))
    }

    /// Adds the point at a fraction of an edge of a cell.
    pub fn add_point(&mut self, cell: &Cell, ([from, to], ends): (Edge, [usize; 2]), share: f64) -> u32 {
        let at = point::between(self.points[from as usize], self.points[to as usize], share);
        let facet =
            (self.mesh.dim == 2).then(|| self.mesh.skin.get(cell.facets[3 - ends[0] - ends[1]] as usize)).flatten();
        self.points.push(facet.map_or(at, |facet| (self.place)(facet.label, at)));
        self.points.len() as u32 - 1
    }

    /// Splits a cell at a point of the edge between two of its corners.
    pub fn split(&mut self, index: usize, [a, b]: [usize; 2], middle: u32) {
        let [first, second] = [[a, b], [b, a]].map(|[kept, moved]| {
            let mut half = self.cells[index];
            (half.corners[moved], half.facets[kept], half.depth) = (middle, NO_FACET, half.depth.saturating_add(1));
            half
        });
        self.cells[index] = first;
        self.cells.push(second);
    }

    /// Bisects cells by their longest edges, as often as `wanted` and until no vertex hangs. That keeps the angles
    /// bounded. Lengths are those between the points of the `metric`, which gets the new points too.
    pub fn bisect(&mut self, wanted: &Bisections, metric: &mut Vec<Point>) {
        let (mut middles, mut has_split_edge) = (FxHashMap::<Edge, u32>::default(), vec![false; self.points.len()]);
        let mut count = 0;
        while std::mem::replace(&mut count, self.cells.len()) < count {
            let mut index = 0;
            while let Some(&cell) = self.cells.get(index) {
                let is_tip = |corner: &u32| wanted.tips.get(corner).is_some_and(|&deepest| cell.depth < deepest);
                let is_wanted = cell.depth < wanted.cells[cell.ancestor as usize]
                    || cell.corners[..=self.mesh.dim].iter().any(is_tip);
                let hangs = |(edge, _): (Edge, _)| {
                    edge.iter().all(|&end| has_split_edge[end as usize]) && middles.contains_key(&edge)
                };
                if !is_wanted && !self.edges(&cell).any(hangs) {
                    index += 1;
                    continue;
                }
                // In single precision, round-off hardly ever decides between edges of one length.
                let length = |[a, b]: Edge| (point::distance(metric[a as usize], metric[b as usize]) as f32).to_bits();
                let (edge, ends) = self.edges(&cell).max_by_key(|it| (length(it.0), it.0)).expect("a cell has edges");
                let middle = *middles.entry(edge).or_insert_with(|| {
                    metric.push(point::mean(edge.map(|end| metric[end as usize])));
                    edge.iter().for_each(|&end| has_split_edge[end as usize] = true);
                    has_split_edge.push(false);
                    self.add_point(&cell, (edge, ends), 0.5)
                });
                self.split(index, ends, middle);
            }
        }
    }

    /// The first-order mesh of the cells, and for each the cell of the given mesh that it lies in.
    pub fn finish(mut self) -> (Mesh, Vec<u32>) {
        let (Mesh { dim, skin, inner, labels, drawn, .. }, shape) = (self.mesh, self.mesh.shapes[0]);
        let mut fine =
            Mesh { points: self.points, labels: labels.clone(), drawn: *drawn, ..Mesh::new(*dim, Order::First) };
        self.cells.sort_by_key(|cell| cell.ancestor);
        let across = (0..=*dim as u8).map(|side| (side, corner_across(shape, side))).collect_vec();
        for (number, cell) in (0..).zip(&self.cells) {
            fine.push_cell(shape, cell.corners[..=*dim].iter().copied());
            for &(side, corner) in &across {
                let facet = cell.facets[corner] as usize;
                let (list, given) = if facet < skin.len() {
                    (&mut fine.skin, skin.get(facet))
                } else {
                    (&mut fine.inner, inner.get(facet - skin.len()))
                };
                list.extend(given.map(|&given| Facet { cell: number, side, ..given }));
            }
        }
        (fine, self.cells.iter().map(|cell| cell.ancestor).collect())
    }
}

impl Mesh {
    /// This mesh of simplices after some bisections. The new cells follow the maps of the old.
    pub fn bisected(&self, wanted: &Bisections) -> Mesh {
        let (straight, keep) = (self.clone().straightened(), |_, at| at);
        let mut splitter = Splitter::new(&straight, &keep);
        splitter.bisect(wanted, &mut self.points.clone());
        let (mut fine, ancestors) = splitter.finish();
        // The old middle nodes belong to no cell any more.
        let is_node = fine.node_flags(Order::First);
        let numbers = is_node
            .iter()
            .scan(0, |count, &is_node| Some(std::mem::replace(count, *count + u32::from(is_node))))
            .collect_vec();
        fine.drawn = numbers.get(self.points.len().min(self.drawn as usize)).copied().unwrap_or(self.drawn);
        fine.nodes.iter_mut().for_each(|node| *node = numbers[*node as usize]);
        fine.points = fine.points.into_iter().zip(is_node).filter_map(|(at, is_node)| is_node.then_some(at)).collect();
        let mut fine = fine.raised(self.order);
        let flat = fine.points.clone();
        for (cell, &ancestor) in ancestors.iter().enumerate().filter(|it| !self.form(*it.1 as usize).is_affine) {
            let (curved, straight) = (self.cell_map(ancestor as usize), straight.cell_map(ancestor as usize));
            for slot in fine.starts[cell]..fine.starts[cell + 1] {
                let node = fine.nodes[slot as usize] as usize;
                fine.points[node] = curved.position_at(straight.locate(flat[node]));
            }
        }
        // A facet that follows a curve sags less as it shrinks.
        let sizes =
            self.skin.iter().map(|it| (it.cell, self.facet_map(it.cell as usize, it.side.into()).bounds().diagonal()));
        let sizes = sizes.into_grouping_map().min_by(|_, a, b| a.total_cmp(b));
        for index in 0..fine.skin.len() {
            let facet = fine.skin[index];
            let map = fine.facet_map(facet.cell as usize, facet.side.into());
            if map.order == Order::Second {
                let ratio = map.bounds().diagonal() / sizes[&ancestors[facet.cell as usize]];
                fine.skin[index].sag = facet.sag.scaled(ratio.min(1.0).powi(2));
            }
        }
        fine
    }
}
