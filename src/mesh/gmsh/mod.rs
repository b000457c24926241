//! Reads Gmsh's files, in versions 2.2 and 4.1, as text or binary, and makes meshes of their physical groups.
#![allow(unsafe_code, reason = "maps the file, so that the ranks of a node share one copy of it")]

mod build;
mod cursor;
mod kind;
mod numbering;
mod order;
mod patches;
mod pyramids;
mod reader;
mod ridges;
mod select;
#[cfg(test)]
mod tests;
mod version2;
mod version4;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub use patches::Patches;
pub use select::{Group, Selection};

use super::Point;
use super::buckets::{Buckets, lowest_and_rest};
use super::untangle::untangle;
use kind::Kind;
use reader::Contents;

/// Elements of one kind that are in the same physical groups.
#[derive(Debug)]
struct Block {
    kind: Kind,
    groups: Vec<i64>,
    tags: Vec<u64>,
    /// The elements' nodes, as indices into the file's points, in this program's order.
    nodes: Vec<u32>,
}

impl Block {
    fn element(&self, element: usize) -> &[u32] {
        &self.nodes[element * self.kind.node_count..][..self.kind.node_count]
    }

    fn corners(&self, element: usize) -> impl Iterator<Item = u32> {
        self.element(element)[..self.kind.corner_count()].iter().copied()
    }
}

/// A mesh file. Its cells are the elements of its highest dimension.
#[derive(Debug)]
pub struct File {
    /// The path, for messages.
    source: String,
    dim: usize,
    is_periodic: bool,
    /// How many cells were tangled in the file.
    pub straightened: usize,
    points: Vec<Point>,
    blocks: Vec<Block>,
    /// The names of the physical groups, by dimension and number.
    names: BTreeMap<(usize, i64), String>,
    /// The names that are written like numbers, each with its group's dimension.
    numerals: BTreeSet<(usize, i64)>,
    /// The blocks in each physical group of cells.
    cell_blocks: BTreeMap<i64, Vec<usize>>,
    /// The elements one dimension below the cells, by their lowest corner: the other corners, and the block.
    facets: Buckets<([u32; 3], u32)>,
}

impl File {
    pub fn read(path: &Path) -> Result<File, String> {
        Self::parse(path.display().to_string(), &Self::map(path)?)
    }

    /// The names of the physical groups of the highest dimension, from the start of a file alone.
    pub fn cell_group_names(path: &Path) -> Result<Vec<String>, String> {
        let names = reader::read_names(&path.display().to_string(), &Self::map(path)?)?;
        let dim = names.keys().map(|key| key.0).max();
        Ok(names.into_iter().filter(|((own, _), _)| Some(*own) == dim).map(|it| it.1).collect())
    }

    fn map(path: &Path) -> Result<memmap2::Mmap, String> {
        let source = path.display();
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(format!("{source} is not a regular file; name a .msh file"));
        }
        // SAFETY: the map is only read, and ends with the parse. The parser checks every length against the map's.
        let bytes = std::fs::File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
        if bytes.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::OutOfMemory) {
            crate::memory::exhausted(path.metadata().map_or(0, |metadata| metadata.len() as usize), "the model");
        }
        bytes.map_err(|error| format!("cannot read the mesh file {source}: {error}"))
    }

    /// Whether the file pairs the nodes of some sides with those of others.
    pub fn is_periodic(&self) -> bool {
        self.is_periodic
    }

    pub fn parse(source: String, bytes: &[u8]) -> Result<File, String> {
        let Contents { mut points, mut blocks, names, is_periodic } = reader::read(&source, bytes, false)?;
        blocks.retain(|block| !block.tags.is_empty());
        if blocks.iter().any(|block| block.kind.is_pyramid()) {
            pyramids::cut_all(&mut blocks, &mut points);
        }
        let dim = blocks.iter().map(|block| block.kind.dim()).max().filter(|&dim| dim >= 2).ok_or_else(|| {
            format!(
                "{source} holds no 2D or 3D cells; mesh it with `gmsh -2` or `gmsh -3`, and put the surfaces or \
                 volumes in a physical group, since Gmsh saves nothing else once there is one"
            )
        })?;
        let of_dim = |dim| blocks.iter().enumerate().filter(move |(_, block)| block.kind.dim() == dim);
        let mut cell_blocks = BTreeMap::<i64, Vec<usize>>::new();
        for (number, block) in of_dim(dim) {
            block.groups.iter().for_each(|&group| cell_blocks.entry(group).or_default().push(number));
        }
        let facets = of_dim(dim - 1).flat_map(|(number, block)| {
            let keys = (0..block.tags.len()).map(|element| lowest_and_rest(block.corners(element)));
            keys.map(move |(lowest, rest)| (lowest, (rest, number as u32)))
        });
        let facets = Buckets::new(points.len(), facets);
        let numeral = |name: &String| name.parse().ok().filter(|number: &i64| number.to_string() == *name);
        let numerals = names.iter().filter_map(|(&(dim, _), name)| Some((dim, numeral(name)?))).collect();
        // The one subdomain of a file without several groups does this for itself.
        let straightened = untangle_all(&mut points, of_dim(dim).map(|it| it.1).filter(|_| cell_blocks.len() > 1));
        Ok(File { source, dim, is_periodic, straightened, points, blocks, names, numerals, cell_blocks, facets })
    }
}

/// Straightens tangled cells throughout the file, so that subdomains which share faces go on sharing them.
fn untangle_all<'b>(points: &mut [Point], blocks: impl Iterator<Item = &'b Block>) -> usize {
    let is_complete = |block: &&Block| block.kind.node_count == block.kind.shape.node_count(super::Order::Second);
    let blocks: Vec<&Block> = blocks.filter(is_complete).collect();
    let ends: Vec<usize> =
        blocks.iter().scan(0, |end, block| Some(*end + block.tags.len()).inspect(|it| *end = *it)).collect();
    untangle(points, ends.last().copied().unwrap_or(0), |cell| {
        let block = ends.partition_point(|&end| end <= cell);
        (blocks[block].kind.shape, blocks[block].element(cell + blocks[block].tags.len() - ends[block]))
    })
}
