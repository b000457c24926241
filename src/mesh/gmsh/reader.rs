//! The sections of a mesh file, and what the two versions of the format have in common.

use std::collections::BTreeMap;

use super::cursor::{Cursor, excerpt};
use super::numbering::Numbering;
use super::version4::Entities;
use super::{Block, Kind, version2, version4};
use crate::mesh::{MAX_NODES, Point};

#[derive(Default)]
pub struct Contents {
    pub points: Vec<Point>,
    pub blocks: Vec<Block>,
    /// By dimension and number.
    pub names: BTreeMap<(usize, i64), String>,
    pub repeats_cells: bool,
}

pub struct Reader<'a> {
    pub cursor: Cursor<'a>,
    contents: Contents,
    nodes_by_tag: Numbering,
}

#[derive(Clone, Copy)]
enum Version {
    Two,
    Four,
}

pub fn read(source: &str, bytes: &[u8]) -> Result<Contents, String> {
    if let Some(cause) = editors_mark(bytes) {
        return Err(format!("{source}: {cause}; save it as UTF-8 with the line ends of Unix or Windows"));
    }
    let cursor = Cursor::new(source, bytes);
    let mut reader = Reader { cursor, contents: Contents::default(), nodes_by_tag: Numbering::new(bytes.len() / 4) };
    let (mut version, mut entities) = (None, Entities::default());
    loop {
        let line = reader.cursor.line();
        let name = line.strip_prefix(b"$").filter(|name| !name.starts_with(b"End"));
        match (name, version) {
            (Some(b"MeshFormat"), _) => version = Some(reader.format()?),
            (None | Some(b"NOD" | b"Nodes" | b"Elements"), None) => {
                let advice = "save the mesh from Gmsh with `-format msh41` or `-format msh22`";
                return Err(reader
                    .cursor
                    .error(format!("not a Gmsh mesh file, which starts with $MeshFormat; {advice}")));
            }
            (None, _) if line.is_empty() => {
                return Ok(Contents { repeats_cells: matches!(version, Some(Version::Two)), ..reader.contents });
            }
            (None, _) => {
                return Err(reader.cursor.damaged(format!("expected a section but found `{}`", excerpt(line))));
            }
            (Some(b"PhysicalNames"), _) => reader.names()?,
            (Some(b"Nodes"), Some(Version::Two)) => version2::nodes(&mut reader, false)?,
            (Some(b"ParametricNodes"), Some(Version::Two)) => version2::nodes(&mut reader, true)?,
            (Some(b"Elements"), Some(Version::Two)) => version2::elements(&mut reader)?,
            (Some(b"Entities"), Some(Version::Four)) => entities.read(&mut reader.cursor, false)?,
            (Some(b"PartitionedEntities"), Some(Version::Four)) => entities.read(&mut reader.cursor, true)?,
            (Some(b"Nodes"), Some(Version::Four)) => version4::nodes(&mut reader)?,
            (Some(b"Elements"), Some(Version::Four)) => version4::elements(&mut reader, &entities)?,
            (Some(name), _) => {
                reader.cursor.skip_section(name)?;
                continue;
            }
        }
        reader.cursor.end_section(&line[1..])?;
    }
}

/// What a text editor may have done to a file that Gmsh itself could then not read.
fn editors_mark(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some("the file is UTF-16 text"),
        _ if bytes.starts_with(b"$MeshFormat\r") && bytes.get(12).is_some_and(u8::is_ascii_digit) => {
            Some("its lines end in a carriage return alone")
        }
        _ => None,
    }
}

impl Reader<'_> {
    fn format(&mut self) -> Result<Version, String> {
        let cursor = &mut self.cursor;
        let version = match cursor.word() {
            // Converters still write the earlier numbers, whose nodes and elements are the same.
            b"2" | b"2.0" | b"2.1" | b"2.2" => Version::Two,
            b"4.1" => Version::Four,
            other => {
                return Err(cursor.error(format!(
                    "version `{}` of the format is not supported; save the mesh with `-format msh41` or `msh22`",
                    excerpt(other)
                )));
            }
        };
        cursor.is_binary = cursor.written::<u8>("0 for text or 1 for binary")? != 0;
        let word_size: u8 = cursor.written("the size of a number")?;
        cursor.rest_of_line();
        if cursor.is_binary && (cursor.int("the number 1")? != 1 || word_size != 8) {
            return Err(
                cursor.error("this is not binary data of a 64-bit little-endian machine; save the mesh as text")
            );
        }
        Ok(version)
    }

    fn names(&mut self) -> Result<(), String> {
        for _ in 0..self.cursor.written::<u64>("the number of physical names")? {
            let dim = self.cursor.written("the dimension of a physical group")?;
            let number = self.cursor.written("the number of a physical group")?;
            let name = String::from_utf8_lossy(self.cursor.rest_of_line()).trim_matches('"').to_string();
            if !name.is_empty() {
                self.contents.names.insert((dim, number), name);
            }
        }
        Ok(())
    }

    /// Gives a tag to the point that comes after `waiting` more.
    #[inline]
    pub fn tag_node(&mut self, tag: u64, waiting: u64) -> Result<(), String> {
        let fresh = u32::try_from(self.contents.points.len() as u64 + waiting).ok().filter(|&fresh| fresh < u32::MAX);
        let fresh = fresh.ok_or_else(|| self.cursor.error("the file has over 4e9 nodes; use a coarser mesh"))?;
        if self.nodes_by_tag.number(tag, fresh) == fresh {
            return Ok(());
        }
        Err(self.cursor.damaged(format!("node {tag} is defined twice")))
    }

    #[inline]
    pub fn point(&mut self) -> Result<(), String> {
        let mut at = [0.0; 3];
        for coordinate in &mut at {
            *coordinate = self.cursor.real("a node's coordinate")?;
            if !coordinate.is_finite() {
                return Err(self
                    .cursor
                    .error(format!("a node has the coordinate {coordinate}; repair the geometry and mesh it again")));
            }
        }
        self.contents.points.push(at);
        Ok(())
    }

    pub fn kind(&mut self) -> Result<Option<Kind>, String> {
        let code = self.cursor.int("an element type")?;
        Kind::of(code).map_err(|message| self.cursor.error(message))
    }

    /// Starts a block and returns its number.
    pub fn block(&mut self, kind: Kind, groups: Vec<i64>) -> usize {
        self.contents.blocks.push(Block { kind, groups, tags: Vec::new(), nodes: Vec::new() });
        self.contents.blocks.len() - 1
    }

    pub fn reserve_points(&mut self, count: u64) {
        // A count that is wrong is refused when the data end.
        _ = self.contents.points.try_reserve(count as usize);
    }

    /// Reads up to `count` elements of format 4.1 in one sweep, and returns how many. It stops before any that is amiss,
    /// and reads none from a text file.
    pub fn binary_elements(&mut self, block: usize, count: u64) -> u64 {
        let Block { kind, tags, nodes, .. } = &mut self.contents.blocks[block];
        let (positions, words) = (kind.positions(), self.cursor.words_ahead());
        let records = words.chunks_exact(1 + kind.node_count).take(count as usize);
        tags.reserve_exact(records.len());
        nodes.resize(records.len() * kind.node_count, 0);
        'records: for (record, nodes) in records.zip(nodes.chunks_exact_mut(kind.node_count)) {
            for (node, &position) in nodes.iter_mut().zip(positions) {
                let Some(number) = self.nodes_by_tag.get(u64::from_le_bytes(record[1 + position])) else {
                    break 'records;
                };
                *node = number;
            }
            tags.push(u64::from_le_bytes(record[0]));
        }
        nodes.truncate(tags.len() * kind.node_count);
        self.cursor.skip_words(tags.len() * (1 + kind.node_count));
        tags.len() as u64
    }

    /// Reads an element's nodes into a block, or passes over a point's one node.
    #[inline]
    pub fn element(
        &mut self,
        block: Option<usize>,
        tag: u64,
        read_tag: impl Fn(&mut Cursor, &str) -> Result<u64, String>,
    ) -> Result<(), String> {
        let block = block.map(|block| &mut self.contents.blocks[block]);
        let mut nodes = [0; MAX_NODES];
        for node in &mut nodes[..block.as_ref().map_or(1, |block| block.kind.node_count)] {
            let node_tag = read_tag(&mut self.cursor, "an element's node")?;
            *node = self.nodes_by_tag.get(node_tag).ok_or_else(|| {
                self.cursor.damaged(format!("element {tag} uses node {node_tag}, which is not defined"))
            })?;
        }
        if let Some(block) = block {
            block.tags.push(tag);
            block.nodes.extend(block.kind.positions().iter().map(|&position| nodes[position]));
        }
        self.cursor.end_record()
    }
}
