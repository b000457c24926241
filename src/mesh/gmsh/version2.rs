//! The nodes and elements of format 2.2. An element in several physical groups is written once for each.

use rustc_hash::FxHashMap;

use super::Kind;
use super::cursor::Cursor;
use super::reader::Reader;

fn count(cursor: &mut Cursor, items: &str) -> Result<u64, String> {
    let count = cursor.written(&format!("the number of {items}"))?;
    cursor.rest_of_line();
    cursor.plausible(count, items)
}

pub fn nodes(reader: &mut Reader, is_parametric: bool) -> Result<(), String> {
    for _ in 0..count(&mut reader.cursor, "nodes")? {
        let tag = reader.cursor.natural("a node's tag")?;
        reader.tag_node(tag, 0)?;
        reader.point()?;
        if is_parametric {
            let dim = reader.cursor.natural("an entity's dimension")?;
            reader.cursor.int("an entity's tag")?;
            reader.cursor.skip_reals(if dim < 3 { dim } else { 0 }, "a node's parameter")?;
        }
        reader.cursor.end_record()?;
    }
    Ok(())
}

pub fn elements(reader: &mut Reader) -> Result<(), String> {
    let mut blocks = FxHashMap::default();
    let mut element = |reader: &mut Reader, tag: u64, kind: Kind, attributes: u64| {
        // The first attribute is the physical group, or 0. The entity and the partitions follow.
        let mut group = 0;
        for attribute in 0..attributes {
            let value = reader.cursor.int("an element's group or entity")?;
            if attribute == 0 {
                group = value.saturating_abs();
            }
        }
        let start = || reader.block(kind, (group != 0).then_some(group).into_iter().collect());
        let block = *blocks.entry((kind.shape, kind.node_count, group)).or_insert_with(start);
        reader.element(block, tag, |cursor, what| cursor.natural(what))
    };
    let mut left = count(&mut reader.cursor, "elements")?;
    while left > 0 {
        if reader.cursor.is_binary {
            let kind = reader.kind()?;
            let run = reader.cursor.natural("a number of elements")?;
            left = left
                .checked_sub(run)
                .ok_or_else(|| reader.cursor.damaged("more elements follow than were announced"))?;
            let attributes = reader.cursor.natural("an element's number of tags")?;
            for _ in 0..run {
                let tag = reader.cursor.natural("an element's tag")?;
                element(reader, tag, kind, attributes)?;
            }
        } else {
            let tag = reader.cursor.natural("an element's tag")?;
            let kind = reader.kind()?;
            let attributes = reader.cursor.natural("an element's number of tags")?;
            element(reader, tag, kind, attributes)?;
            left -= 1;
        }
    }
    Ok(())
}
