//! Gives cells the nodes that higher orders need.

use rustc_hash::FxHashMap;

use super::buckets::Buckets;
use super::point::{self, Point};
use super::skin::Flaw;
use super::{Mesh, Order, Shape, lattice};

/// Stands for a middle node that is yet to be made.
pub(super) const MISSING: u32 = u32::MAX;

impl Mesh {
    /// The same cells at second order, with straight edges. Any other mesh comes back as it is.
    pub fn elevated(self) -> Mesh {
        if self.order >= Order::Second {
            return self;
        }
        let mut mesh = Mesh::new(self.dim, Order::Second);
        mesh.nodes.reserve(self.shapes.iter().map(|shape| shape.node_count(Order::Second)).sum());
        for (cell, &shape) in self.shapes.iter().enumerate() {
            mesh.push_incomplete_cell(shape, self.cell(cell));
        }
        let Mesh { points, skin, inner, drawn, labels, .. } = self;
        let mut mesh = Mesh { points, skin, inner, drawn, labels, ..mesh };
        mesh.complete().expect("cells without middle nodes cannot disagree about them");
        mesh
    }

    /// The same cells with the nodes of this order, unless they have them already. The points keep their numbers.
    pub fn raised(self, order: Order) -> Mesh {
        if order <= self.order {
            return self;
        }
        let curved = self.elevated();
        if order == Order::Second {
            return curved;
        }
        assert_eq!(curved.order, Order::Second, "a mesh is raised from its geometry");
        let (mut mesh, mut numbers) = (Mesh::new(curved.dim, order), FxHashMap::default());
        mesh.points.clone_from(&curved.points);
        for (cell, &shape) in curved.shapes.iter().enumerate() {
            let (nodes, map) = (curved.cell(cell), curved.cell_map(cell));
            let kept = if order == Order::Third { shape.corner_count() } else { nodes.len() };
            mesh.nodes.extend(&nodes[..kept]);
            for (index, &xi) in lattice::indices(shape, order).iter().zip(shape.nodes_of(order)).skip(kept) {
                // The corners that a node lies between, with its shares of them, are the same in all its cells.
                let mut key = [0, 1, 2, 3]
                    .map(|i| if index[i] == 0 { 0 } else { u64::from(nodes[i]) << 3 | u64::from(index[i]) });
                key.sort_unstable();
                mesh.nodes.push(*numbers.entry(key).or_insert_with(|| {
                    mesh.points.push(map.position_at(xi));
                    mesh.points.len() as u32 - 1
                }));
            }
            mesh.push_cell(shape, nodes.iter().copied().filter(|_| order == Order::Third));
        }
        let Mesh { skin, inner, drawn, labels, .. } = curved;
        Mesh { skin, inner, drawn, labels, ..mesh }
    }

    /// The same cells with straight edges. The facets keep their sag.
    pub fn straightened(mut self) -> Mesh {
        for cell in (0..self.cell_count()).take_while(|_| self.order == Order::Second) {
            let (shape, first) = (self.shapes[cell], self.starts[cell] as usize);
            for (corners, slot) in shape.middle_nodes().iter().zip(first + shape.corner_count()..) {
                let middle = point::mean(corners.iter().map(|&corner| self.point(self.nodes[first + corner])));
                self.points[self.nodes[slot] as usize] = middle;
            }
        }
        self
    }

    /// Adds a cell that may lack its last nodes. `complete` makes them.
    #[inline]
    pub(super) fn push_incomplete_cell(&mut self, shape: Shape, nodes: &[u32]) {
        let lacking = std::iter::repeat_n(MISSING, shape.node_count(self.order) - nodes.len());
        nodes.iter().for_each(|&node| self.nodes.push(node));
        self.push_cell(shape, lacking);
    }

    /// Makes the middle nodes that cells of a second-order mesh lack, or takes them from neighbours that have them.
    pub(super) fn complete(&mut self) -> Result<(), Flaw> {
        let given = self.points.len();
        self.number_shared_middles()?;
        if self.points.len() == given && !self.nodes.contains(&MISSING) {
            return Ok(());
        }
        let mut is_placed = vec![false; self.points.len()];
        is_placed[..given].fill(true);
        for cell in 0..self.cell_count() {
            let shape = self.shapes[cell];
            for (corners, slot) in shape.middle_nodes().iter().zip(self.starts[cell] as usize + shape.corner_count()..)
            {
                if self.nodes[slot] == MISSING {
                    self.nodes[slot] = self.points.len() as u32;
                    self.points.push(self.middle(cell, corners));
                } else if !std::mem::replace(&mut is_placed[self.nodes[slot] as usize], true) {
                    self.points[self.nodes[slot] as usize] = self.middle(cell, corners);
                }
            }
        }
        Ok(())
    }

    /// Gives each middle node that cells share one number. An edge or a quadrangular face is known by its lowest corner
    /// and the corner opposite that one.
    fn number_shared_middles(&mut self) -> Result<(), Flaw> {
        // A node that is given for the same edge again tells nothing new.
        let (mut middles, mut edge_of) = (Vec::new(), vec![(MISSING, 0); self.points.len()]);
        for cell in 0..self.cell_count() {
            let (shape, nodes) = (self.shapes[cell], self.cell(cell));
            let slots = shape.middle_nodes().iter().zip(self.starts[cell] + shape.corner_count() as u32..);
            for (corners, slot) in slots.filter(|(corners, _)| corners.len() < shape.corner_count()) {
                let ends = |one: usize, other: usize| (nodes[one].min(nodes[other]), nodes[one].max(nodes[other]));
                let edge @ (lowest, opposite) = match **corners {
                    [a, b, c, d] => ends(a, c).min(ends(b, d)),
                    _ => ends(corners[0], corners[1]),
                };
                let known = edge_of.get_mut(self.nodes[slot as usize] as usize);
                if known.is_none_or(|known| std::mem::replace(known, edge) != edge) {
                    // One integer sorts fastest. Its high half is the key, and its low half the slot.
                    middles.push((
                        lowest,
                        u64::from(opposite) << 33 | u64::from(corners.len() == 4) << 32 | u64::from(slot),
                    ));
                }
            }
        }
        for run in Buckets::new(self.points.len(), middles.iter().copied()).runs(|middle| middle >> 32) {
            let slots = run.iter().map(|&middle| middle as u32 as usize);
            let mut given = slots.clone().filter(|&slot| self.nodes[slot] != MISSING);
            let node = match given.next() {
                None => {
                    self.points.push([0.0; 3]);
                    self.points.len() as u32 - 1
                }
                Some(slot) => match given.find(|&other| self.nodes[other] != self.nodes[slot]) {
                    None => self.nodes[slot],
                    Some(other) => return Err(self.unjoined([slot, other])),
                },
            };
            slots.for_each(|slot| self.nodes[slot] = node);
        }
        Ok(())
    }

    fn unjoined(&self, slots: [usize; 2]) -> Flaw {
        let cells = slots.map(|slot| self.starts.partition_point(|&start| start as usize <= slot) as u32 - 1);
        Flaw { cells: cells.to_vec(), problem: "share the corners of an edge or a face, but not its middle node" }
    }

    /// The image of the middle of some corners under the serendipity map, which follows the curved edges among them.
    fn middle(&self, cell: usize, corners: &[usize]) -> Point {
        let (shape, nodes) = (self.shapes[cell], self.cell(cell));
        let mean = |corners: &[usize]| point::mean(corners.iter().map(|&corner| self.point(nodes[corner])));
        if corners.len() == 2 {
            return mean(corners);
        }
        let bulge = (shape.middle_nodes().iter().zip(&nodes[shape.corner_count()..]))
            .filter(|(ends, _)| ends.len() == 2 && ends.iter().all(|end| corners.contains(end)))
            .map(|(ends, &node)| point::sub(self.point(node), mean(ends)))
            .fold([0.0; 3], point::add);
        point::add(mean(corners), point::scale(bulge, 2.0 / corners.len() as f64))
    }
}
