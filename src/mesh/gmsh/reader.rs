//! The sections of a mesh file, and what the two versions of the format have in common.

use std::collections::{BTreeMap, VecDeque};

use super::cursor::{Cursor, excerpt};
use super::numbering::Numbering;
use super::version4::Entities;
use super::{Block, Kind, version2, version4};
use crate::mesh::{Point, point};

#[derive(Default)]
pub struct Contents {
    pub points: Vec<Point>,
    pub blocks: Vec<Block>,
    /// The names of the physical groups, by dimension and number.
    pub names: BTreeMap<(usize, i64), String>,
    pub is_periodic: bool,
}

pub struct Reader<'a> {
    pub cursor: Cursor<'a>,
    contents: Contents,
    has_patches: bool,
    nodes_by_tag: Numbering,
    /// Points still to be read whose tags were given before: the new index, the earlier one, and the tag.
    redefined: VecDeque<(u32, u32, u64)>,
    /// Names of groups by number alone, since format 2.0 does not say of which dimension a named group is.
    names_of_any_dimension: BTreeMap<i64, String>,
}

/// Gmsh prints 16 digits, so a text copy of a binary mesh differs from it by this fraction.
const PRINTING_ERROR: f64 = 1e-15;
const CONVERT: &str = "convert it with `gmsh FILE -save -format msh41 -o new.msh`, or export it as Gmsh 2.2 or 4.1";

#[derive(Clone, Copy)]
enum Version {
    Two,
    Four,
}

/// Only a file that `has_patches` may hold elements of the kind `Kind::PATCH`.
pub fn read(source: &str, bytes: &[u8], has_patches: bool) -> Result<Contents, String> {
    let mut reader = Reader::new(source, bytes, has_patches)?;
    let mut version = reader.first_format()?;
    let mut entities = Entities::default();
    while let Some(name) = reader.cursor.heading() {
        match (name, version) {
            (b"MeshFormat", _) if !reader.contents.blocks.is_empty() && reader.skip_view()? => continue,
            (b"MeshFormat", _) => version = reader.format()?,
            (b"PhysicalNames", _) => reader.names()?,
            (b"Nodes", Version::Two) => version2::nodes(&mut reader, false)?,
            (b"ParametricNodes", Version::Two) => version2::nodes(&mut reader, true)?,
            (b"Elements", Version::Two) => version2::elements(&mut reader)?,
            (b"Entities", Version::Four) => entities.read(&mut reader.cursor, false)?,
            (b"PartitionedEntities", Version::Four) => entities.read(&mut reader.cursor, true)?,
            (b"Nodes", Version::Four) => version4::nodes(&mut reader)?,
            (b"Elements", Version::Four) => version4::elements(&mut reader, &entities)?,
            _ if name.starts_with(b"End") => {
                return Err(reader.cursor.damaged(format!("expected a section but found `${}`", excerpt(name))));
            }
            _ => {
                reader.contents.is_periodic |=
                    name == b"Periodic" && has_periodic_links(reader.cursor.clone(), version);
                reader.cursor.skip_section(name)?;
                continue;
            }
        }
        reader.cursor.end_section(name)?;
    }
    Ok(reader.finish())
}

/// The names of the physical groups, which come before the nodes.
pub fn read_names(source: &str, bytes: &[u8]) -> Result<BTreeMap<(usize, i64), String>, String> {
    let mut reader = Reader::new(source, bytes, false)?;
    reader.first_format()?;
    while let Some(name) = reader.cursor.heading() {
        if name == b"PhysicalNames" {
            reader.names()?;
            break;
        }
        reader.cursor.skip_section(name)?;
    }
    Ok(reader.contents.names)
}

/// Whether a `$Periodic` section has links. It starts with their number, which may be zero.
fn has_periodic_links(mut cursor: Cursor, version: Version) -> bool {
    let count = match version {
        Version::Two => cursor.written("a count"),
        Version::Four => cursor.size("a count"),
    };
    count != Ok(0)
}

fn unsupported(version: &str) -> String {
    format!("version `{version}` of the format is not supported; {CONVERT}")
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

impl<'a> Reader<'a> {
    fn new(source: &'a str, bytes: &'a [u8], has_patches: bool) -> Result<Self, String> {
        if let Some(cause) = editors_mark(bytes) {
            return Err(format!("{source}: {cause}; save it as UTF-8 with the line ends of Unix or Windows"));
        }
        Ok(Self {
            cursor: Cursor::new(source, bytes),
            contents: Contents::default(),
            has_patches,
            nodes_by_tag: Numbering::new(bytes.len() / 4),
            redefined: VecDeque::new(),
            names_of_any_dimension: BTreeMap::new(),
        })
    }

    /// Reads the first `$MeshFormat` section. Other formats, such as Nastran's, have comments that look like sections,
    /// so nothing before it counts.
    fn first_format(&mut self) -> Result<Version, String> {
        let start = self.cursor.clone();
        while let Some(name) = self.cursor.heading() {
            match name {
                b"MeshFormat" => {
                    let version = self.format()?;
                    return self.cursor.end_section(name).map(|()| version);
                }
                b"PhysicalNames" => self.names()?,
                b"NOD" => return Err(self.cursor.error(unsupported("1"))),
                _ => {}
            }
        }
        Err(start.error(format!("not a Gmsh mesh file, which starts with $MeshFormat; {CONVERT}")))
    }

    /// Passes over the sections up to the next `$MeshFormat`, if they hold a view. Gmsh writes a mesh before each view
    /// that it appends to a file, and may number its nodes anew.
    fn skip_view(&mut self) -> Result<bool, String> {
        let (mut end, mut has_view) = (self.cursor.clone(), false);
        end.skip_section(b"MeshFormat")?;
        let mut ahead = end.clone();
        while let Some(name) = ahead.heading().filter(|&name| name != b"MeshFormat") {
            has_view |= matches!(name, b"NodeData" | b"ElementData" | b"ElementNodeData");
            ahead.skip_section(name)?;
            end = ahead.clone();
        }
        if has_view {
            self.cursor = end;
        }
        Ok(has_view)
    }

    fn finish(mut self) -> Contents {
        for Block { kind, groups, .. } in &self.contents.blocks {
            for (&number, name) in groups.iter().filter_map(|number| self.names_of_any_dimension.get_key_value(number))
            {
                self.contents.names.entry((kind.dim(), number)).or_insert_with(|| name.clone());
            }
        }
        self.contents
    }

    fn format(&mut self) -> Result<Version, String> {
        let cursor = &mut self.cursor;
        let written = excerpt(cursor.word());
        let version = match written.parse::<f32>() {
            // Converters still write the earlier version numbers, whose nodes and elements are the same.
            Ok(2.0..3.0) => Version::Two,
            Ok(4.1) => Version::Four,
            _ => return Err(cursor.error(unsupported(&written))),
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
            let first: u32 = self.cursor.written("the dimension of a physical group")?;
            let line = String::from_utf8_lossy(self.cursor.rest_of_line());
            let (second, rest) = line.split_at(line.find([' ', '\t', '"']).unwrap_or(line.len()));
            let unquoted = |name: &str| Some(name.trim().trim_matches('"').to_owned()).filter(|name| !name.is_empty());
            match second.parse() {
                Ok(number) => self.contents.names.extend(unquoted(rest).map(|name| ((first as usize, number), name))),
                Err(_) => self.names_of_any_dimension.extend(unquoted(&line).map(|name| (first.into(), name))),
            }
        }
        Ok(())
    }

    /// Gives a tag to the point that comes after `waiting` more.
    #[inline]
    pub fn tag_node(&mut self, tag: u64, waiting: u64) -> Result<(), String> {
        let fresh = u32::try_from(self.contents.points.len() as u64 + waiting).ok().filter(|&fresh| fresh < u32::MAX);
        let fresh = fresh.ok_or_else(|| self.cursor.error("the file has over 4e9 nodes; use a coarser mesh"))?;
        let number = self.nodes_by_tag.number(tag, fresh);
        if number != fresh {
            self.redefined.push_back((fresh, number, tag));
        }
        Ok(())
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
        let points = &mut self.contents.points;
        if let Some((_, earlier, tag)) = self.redefined.pop_front_if(|node| node.0 as usize == points.len())
            && point::distance(points[earlier as usize], at) > PRINTING_ERROR * point::norm(at)
        {
            return Err(self.cursor.error(format!(
                "node {tag} is defined twice, at different places; the file is damaged or holds several meshes, so \
                 export each to a file of its own"
            )));
        }
        points.push(at);
        Ok(())
    }

    pub fn kind(&mut self) -> Result<Kind, String> {
        let code = self.cursor.int("an element type")?;
        if self.has_patches && code == Kind::PATCH.0 {
            return Ok(Kind::PATCH.1);
        }
        Kind::of(code).map_err(|message| self.cursor.error(message))
    }

    /// Starts a block and returns its number.
    pub fn block(&mut self, kind: Kind, groups: Vec<i64>) -> usize {
        self.contents.blocks.push(Block { kind, groups, tags: Vec::new(), nodes: Vec::new() });
        self.contents.blocks.len() - 1
    }

    pub fn drop_last_block(&mut self) {
        self.contents.blocks.pop();
    }

    pub fn reserve_points(&mut self, count: u64) {
        // A count that is wrong is refused when the data end. No node takes fewer than eight bytes.
        self.contents.points.reserve((count as usize).min(self.cursor.bytes_left() / 8));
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

    /// Reads an element's nodes into a block.
    #[inline]
    pub fn element(
        &mut self,
        block: usize,
        tag: u64,
        read_tag: impl Fn(&mut Cursor, &str) -> Result<u64, String>,
    ) -> Result<(), String> {
        let block = &mut self.contents.blocks[block];
        let mut nodes = [0; Kind::PATCH.1.node_count];
        for node in &mut nodes[..block.kind.node_count] {
            let node_tag = read_tag(&mut self.cursor, "an element's node")?;
            *node = self.nodes_by_tag.get(node_tag).ok_or_else(|| {
                self.cursor.damaged(format!("element {tag} uses node {node_tag}, which is not defined"))
            })?;
        }
        block.tags.push(tag);
        block.nodes.extend(block.kind.positions().iter().map(|&position| nodes[position]));
        self.cursor.end_record()
    }
}
