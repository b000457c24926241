//! The physical groups of curves and points that lie in a selection.

use std::cell::LazyCell;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Block, File, Selection};
use crate::mesh::figure::Transform;
use crate::mesh::{Point, Ridge, point};

impl File {
    /// The ridges that have some of these names. A name or number that a group of faces has too means that group.
    pub fn ridges(&self, selection: &Selection, names: &[&String], transform: &Transform) -> Vec<Ridge> {
        let own = LazyCell::new(|| {
            selection.blocks.iter().flat_map(|&block| &self.blocks[block].nodes).collect::<FxHashSet<_>>()
        });
        let place = |node: u32| -> Point {
            let [x, y, z] = self.points[node as usize];
            transform.apply([x, y, if self.dim == 3 { z } else { 0.0 }])
        };
        let ridge = |&name: &&String| {
            let is_called =
                |block: &&Block| block.groups.iter().any(|&it| self.group(block.kind.dim(), it).is_called(name));
            let blocks = self.blocks.iter().filter(|block| block.kind.dim() < self.dim).filter(is_called).collect_vec();
            let dim = blocks.iter().map(|block| block.kind.dim()).max().filter(|dim| dim + 1 < self.dim)?;
            let blocks = blocks.into_iter().filter(|block| block.kind.dim() == dim);
            let elements = blocks.flat_map(|block| block.nodes.chunks(block.kind.node_count));
            let edge = |nodes: &[u32]| {
                let [from, to] = [0, dim].map(|end| place(nodes[end]));
                [from, to, nodes.get(2).map_or(point::mean([from, to]), |&middle| place(middle))]
            };
            let edges = elements.filter(|nodes| nodes.iter().all(|node| own.contains(node))).map(edge).collect_vec();
            (!edges.is_empty()).then(|| Ridge { name: name.clone(), edges })
        };
        names.iter().filter_map(ridge).collect()
    }
}
