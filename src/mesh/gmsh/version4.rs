//! The entities, nodes and elements of format 4.1.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cursor::Cursor;
use super::reader::Reader;

/// A file's entities, each known by its dimension and tag.
#[derive(Default)]
pub struct Entities {
    groups: FxHashMap<(u64, i64), Vec<i64>>,
    /// The entities that hold copies of the cells of neighbouring partitions.
    ghosts: FxHashSet<(u64, i64)>,
}

fn tags(cursor: &mut Cursor) -> Result<Vec<i64>, String> {
    (0..cursor.count("tags")?).map(|_| cursor.int("a tag")).collect()
}

impl Entities {
    pub fn read(&mut self, cursor: &mut Cursor, are_partitioned: bool) -> Result<(), String> {
        let mut ghosts = Vec::new();
        if are_partitioned {
            cursor.size("the number of partitions")?;
            for _ in 0..cursor.count("ghost entities")? {
                ghosts.push(cursor.int("a ghost entity")?);
                cursor.int("a ghost entity's partition")?;
            }
        }
        let counts: Vec<u64> = (0..4).map(|_| cursor.count("entities")).try_collect()?;
        let cell_dim = counts.iter().rposition(|&count| count > 0).unwrap_or(0) as u64;
        self.ghosts.extend(ghosts.into_iter().map(|tag| (cell_dim, tag)));
        for (dim, count) in (0..).zip(counts) {
            for _ in 0..count {
                self.read_one(cursor, dim, are_partitioned)?;
            }
        }
        Ok(())
    }

    fn read_one(&mut self, cursor: &mut Cursor, dim: u64, is_partitioned: bool) -> Result<(), String> {
        let tag = cursor.int("an entity's tag")?;
        let mut parent_dim = dim;
        if is_partitioned {
            parent_dim = cursor.natural("the dimension of an entity's parent")?;
            cursor.int("an entity's parent")?;
            tags(cursor)?;
        }
        cursor.skip_reals(if dim == 0 { 3 } else { 6 }, "an entity's bounds")?;
        let groups = tags(cursor)?;
        if dim > 0 {
            tags(cursor)?;
        }
        // A cut between partitions lists the groups of the entity that it cuts, which are of another dimension.
        if parent_dim == dim {
            self.groups.insert((dim, tag), groups.into_iter().map(i64::saturating_abs).sorted().dedup().collect());
        }
        Ok(())
    }
}

/// Reads a section's header, and then blocks that each return how many items they held.
fn blocks(
    reader: &mut Reader,
    items: &str,
    mut block: impl FnMut(&mut Reader, (u64, i64)) -> Result<u64, String>,
) -> Result<(), String> {
    let block_count = reader.cursor.count("blocks")?;
    let announced = reader.cursor.count(items)?;
    reader.cursor.size("the lowest tag")?;
    reader.cursor.size("the highest tag")?;
    let mut found = 0;
    for _ in 0..block_count {
        let dim = reader.cursor.natural("an entity's dimension")?;
        if dim > 3 {
            return Err(reader.cursor.damaged(format!("a block of {items} has dimension {dim}")));
        }
        let entity = (dim, reader.cursor.int("an entity's tag")?);
        found += block(reader, entity)?;
    }
    if found == announced {
        return Ok(());
    }
    Err(reader.cursor.damaged(format!("the section announces {announced} {items} but its blocks hold {found}")))
}

pub fn nodes(reader: &mut Reader) -> Result<(), String> {
    blocks(reader, "nodes", |reader, (dim, _)| {
        let is_parametric = reader.cursor.int("0, or 1 for parametric nodes")? != 0;
        let count = reader.cursor.count("nodes")?;
        reader.reserve_points(count);
        for waiting in 0..count {
            let tag = reader.cursor.size("a node's tag")?;
            reader.tag_node(tag, waiting)?;
        }
        for _ in 0..count {
            reader.point()?;
            reader.cursor.skip_reals(if is_parametric { dim } else { 0 }, "a node's parameter")?;
        }
        Ok(count)
    })
}

pub fn elements(reader: &mut Reader, entities: &Entities) -> Result<(), String> {
    blocks(reader, "elements", |reader, entity| {
        let groups = entities.groups.get(&entity).cloned().unwrap_or_default();
        let block = reader.kind().map(|kind| reader.block(kind, groups))?;
        let count = reader.cursor.count("elements")?;
        for _ in reader.binary_elements(block, count)..count {
            let tag = reader.cursor.size("an element's tag")?;
            reader.element(block, tag, |cursor, what| cursor.size(what))?;
        }
        if entities.ghosts.contains(&entity) {
            reader.drop_last_block();
        }
        Ok(count)
    })
}
