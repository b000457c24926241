//! `[time]`: the span, the step and the scheme of a transient model.

use super::definitions::Definitions;
use super::files::Files;
use super::item::Item;
use super::reader::Reader;
use super::values::MAX_COUNT;
use super::vocabulary::{SCHEMES, TIME};
use super::{Scheme, Time};
use crate::mesh::point::rounded;

const MAX_STEPS: f64 = 1e7;
/// Without `step`, a run takes at least this many steps if they adapt, and else this many equal ones.
const LONGEST_STEPS: f64 = 20.0;
const FIXED_STEPS: f64 = 100.0;
/// The shortest time step, relative to the magnitude of the start and the end.
const SHORTEST_STEP: f64 = 1e-12;

/// Reads `[time]`; `None` for a steady model as well as after a fault. `adapts` tells whether the steps do.
pub fn read(reader: &mut Reader, files: &Files, adapts: bool) -> Option<Time> {
    let owner = files.all.iter().rev().find_map(|file| file.top.get("time"))?;
    let table = Definitions::merged(reader, files, "time");
    let table = TIME.check_entries(reader, &table);
    let scheme = table.get("scheme").and_then(|item| reader.choice(item, SCHEMES)).unwrap_or(Scheme::Bdf2);
    let write_every = table.get("write_every").and_then(|item| reader.count(item, 1, MAX_COUNT));
    let start = table.get("start").map_or(Some(0.0), |item| reader.number(item));
    let end = table.get("end").map(|item| reader.number(item));
    let step = table.get("step").map(|item| reader.positive(item));
    let Some(end) = end else {
        // A `time` that is no table has been reported already.
        owner.as_table()?;
        return reader.reject(owner, "needs `end`; give the last time");
    };
    let (start, end, has_step) = (start?, end?, step.is_some());
    let step = step.unwrap_or(Some((end - start) / if adapts { LONGEST_STEPS } else { FIXED_STEPS }))?;
    let mut time = Time { start, end, step, has_step, scheme, write_every, write_at: Vec::new(), landings: Vec::new() };
    if time.end <= time.start {
        let (start, end) = (rounded(time.start), rounded(time.end));
        return reader.reject(&table["end"], format!("must be after the start at {start}, but is {end}"));
    }
    check_step(reader, table.get("step").unwrap_or(&table["end"]), &time)?;
    for item in table.get("write_at").into_iter().flat_map(Item::one_or_many) {
        // A time after the end is kept for a run that is extended.
        match reader.number(item)? {
            at if at < start => return reader.reject(item, format!("is before the start at {}", rounded(start))),
            at => time.write_at.push(at),
        }
    }
    Some(time)
}

fn check_step(reader: &mut Reader, item: &Item, time: &Time) -> Option<()> {
    let steps = ((time.end - time.start) / time.step).round();
    if steps > MAX_STEPS {
        let cause = format!("gives {} steps, and the limit is {MAX_STEPS}", rounded(steps));
        reader.reject(item, format!("{cause}; use a longer step or an earlier end"))
    } else if time.step < SHORTEST_STEP * time.start.abs().max(time.end.abs()) {
        reader.reject(item, "is lost in the round-off of such large times; count time from a later origin")
    } else {
        Some(())
    }
}
