//! `repeat`: copies of a hole or a subdomain, in a row or a grid.

use itertools::Itertools;

use super::item::Item;
use super::reader::Reader;
use super::vocabulary::REPEAT;
use crate::mesh::{Point, point};

const MAX_COPIES: usize = 100_000;

/// The way from the original to each copy. The first row counts fastest.
pub fn offsets(reader: &mut Reader, item: &Item) -> Option<Vec<Point>> {
    let rows = item.one_or_many();
    if !(1..=3).contains(&rows.len()) {
        return reader.expected(item, "{ count = n, step = [dx, dy] }, or a list of two or three of those for a grid");
    }
    let rows = reader.each(rows, row)?;
    if rows.iter().map(|row| row.0 as f64).product::<f64>() > MAX_COPIES as f64 {
        return reader.reject(item, format!("makes more than {MAX_COPIES} copies; make fewer"));
    }
    let along = |&(count, step): &(usize, Point)| (0..count).map(move |index| point::scale(step, index as f64));
    Some(
        rows.iter()
            .rev()
            .map(along)
            .multi_cartesian_product()
            .map(|ways| ways.into_iter().fold([0.0; 3], point::add))
            .collect(),
    )
}

fn row(reader: &mut Reader, item: &Item) -> Option<(usize, Point)> {
    let table = REPEAT.check(reader, item)?;
    let (Some(count), Some(step)) = (table.get("count"), table.get("step")) else {
        return reader.reject(item, "needs both `count` and `step`; write { count = n, step = [dx, dy] }");
    };
    let (count, dim) = (reader.count(count, 1, MAX_COPIES), step.as_list().map_or(2, |it| it.len().clamp(2, 3)));
    let way = reader.coordinates(step, dim)?;
    if way[2] != 0.0 {
        reader.implies_dimension(step, 3, "a step along z");
    }
    if way == [0.0; 3] && count? > 1 {
        return reader
            .reject(step, "is zero, so the copies would lie on each other; give the way from one to the next");
    }
    Some((count?, way))
}
