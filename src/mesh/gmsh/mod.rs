//! Reads Gmsh's files, in versions 2.2 and 4.1, as text or binary, and makes meshes of their physical groups.

mod build;
mod cursor;
mod kind;
mod numbering;
mod order;
mod reader;
mod select;
#[cfg(test)]
mod tests;
mod version2;
mod version4;

use std::collections::BTreeMap;
use std::path::Path;

pub use select::{Group, Selection};

use super::Point;
use super::buckets::{Buckets, lowest_and_rest};
use kind::Kind;
use reader::Contents;

/// Elements of one kind that are in the same physical groups.
#[derive(Debug)]
struct Block {
    kind: Kind,
    groups: Vec<i64>,
    tags: Vec<u64>,
    /// Indices into the file's points, in this program's order.
    nodes: Vec<u32>,
}

impl Block {
    fn element(&self, element: usize) -> &[u32] {
        &self.nodes[element * self.kind.node_count..][..self.kind.node_count]
    }

    fn corners(&self, element: usize) -> impl Iterator<Item = u32> {
        self.element(element)[..self.kind.shape.corner_count()].iter().copied()
    }
}

/// A mesh file. Its cells are the elements of its highest dimension.
#[derive(Debug)]
pub struct File {
    /// The path, for messages.
    source: String,
    dim: usize,
    /// Whether a cell in several groups is there once for each.
    repeats_cells: bool,
    points: Vec<Point>,
    blocks: Vec<Block>,
    /// By dimension and number.
    names: BTreeMap<(usize, i64), String>,
    /// The blocks in each physical group of cells.
    cell_blocks: BTreeMap<i64, Vec<usize>>,
    /// The elements one dimension below the cells, by their lowest corner: the other corners, and the block.
    facets: Buckets<([u32; 3], u32)>,
}

impl File {
    pub fn read(path: &Path) -> Result<File, String> {
        let source = path.display().to_string();
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(format!("{source} is not a regular file; name a .msh file"));
        }
        let unreadable = |error| format!("cannot read the mesh file {source}: {error}");
        let file = std::fs::File::open(path).map_err(unreadable)?;
        // SAFETY: the bytes are only read, each with its bounds checked, and no reference to them outlives this call.
        // Only a program that shortens the file at this very moment can do harm: that ends the run with a signal.
        match unsafe { memmap2::Mmap::map(&file) } {
            Ok(bytes) => Self::parse(source, &bytes),
            Err(_) => Self::parse(source.clone(), &std::fs::read(path).map_err(unreadable)?),
        }
    }

    pub fn parse(source: String, bytes: &[u8]) -> Result<File, String> {
        let Contents { points, mut blocks, names, repeats_cells } = reader::read(&source, bytes)?;
        blocks.retain(|block| !block.tags.is_empty());
        let dim = blocks.iter().map(|block| block.kind.shape.dim()).max().filter(|&dim| dim >= 2).ok_or_else(|| {
            format!(
                "{source} holds no 2D or 3D cells; mesh it with `gmsh -2` or `gmsh -3`, and put the surfaces or \
                 volumes in a physical group, since Gmsh saves nothing else once there is one"
            )
        })?;
        let of_dim = |dim| blocks.iter().enumerate().filter(move |(_, block)| block.kind.shape.dim() == dim);
        let mut cell_blocks = BTreeMap::<i64, Vec<usize>>::new();
        for (number, block) in of_dim(dim) {
            block.groups.iter().for_each(|&group| cell_blocks.entry(group).or_default().push(number));
        }
        let facets = of_dim(dim - 1).flat_map(|(number, block)| {
            let keys = (0..block.tags.len()).map(|element| lowest_and_rest(block.corners(element)));
            keys.map(move |(lowest, rest)| (lowest, (rest, number as u32)))
        });
        let facets = Buckets::new(points.len(), facets);
        Ok(File { source, dim, repeats_cells, points, blocks, names, cell_blocks, facets })
    }
}
