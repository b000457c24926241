//! `[probe.NAME]`: what to measure, and where.

use super::definitions::Definitions;
use super::files::Files;
use super::item::{Item, Table, Value};
use super::keys::one_of;
use super::reader::Reader;
use super::roster::Roster;
use super::values::Context;
use super::vocabulary::{PROBE, PROBE_KINDS, REDUCTIONS};
use super::{Extent, Probe, ProbeKind};

const DEFAULT_POINTS: usize = 101;
const MAX_POINTS: usize = 1_000_000;

/// Keys that make sense only beside another.
const COMPANIONS: [(&str, &str); 3] = [("points", "line"), ("boundary", "reduce"), ("interface", "reduce")];

pub fn read_all(reader: &mut Reader, files: &Files, roster: &Roster, boundaries: &Definitions) -> Vec<Probe> {
    let definitions = Definitions::of_parts(reader, files, "probe");
    definitions.by_name.iter().filter_map(|(name, probe)| read(reader, name, &probe.item, roster, boundaries)).collect()
}

fn read(reader: &mut Reader, name: &str, owner: &Item, roster: &Roster, boundaries: &Definitions) -> Option<Probe> {
    let table = PROBE.check(reader, owner)?;
    let default_of = Item { value: Value::Text("u".into()), ..owner.clone() };
    let of = reader.expr(table.get("of").unwrap_or(&default_of), Context::PROBE);
    let subdomains = table.get("subdomain").and_then(|item| roster.select(reader, item, None));
    let Some((key, item)) = one_of(reader, &table, PROBE_KINDS) else {
        return reader.reject(owner, "does not say where to measure; give `at`, `line` or `reduce`");
    };
    for (key, needed) in COMPANIONS {
        if let Some(item) = table.get(key).filter(|_| !table.contains_key(needed)) {
            reader.report(item, format!("applies only to a probe with `{needed}`; remove it"));
        }
    }
    let kind = match key {
        "at" => ProbeKind::At(reader.point(item)?),
        "line" => line(reader, item, &table)?,
        _ => {
            let how = reader.choice(item, &REDUCTIONS);
            let over = match one_of(reader, &table, &["boundary", "interface"]) {
                Some(("boundary", item)) => boundary(reader, item, boundaries)?,
                Some((_, item)) => interface(reader, item, roster, subdomains.as_deref())?,
                None => Extent::Cells,
            };
            ProbeKind::Reduce { how: how?, over }
        }
    };
    Some(Probe { name: name.into(), place: owner.place(), of: of?, subdomains, kind })
}

fn line(reader: &mut Reader, item: &Item, table: &Table) -> Option<ProbeKind> {
    let points = table.get("points").map_or(Some(DEFAULT_POINTS), |points| reader.count(points, 2, MAX_POINTS));
    let ends = reader.tuple(item, 2, "two ends, [[x0, y0], [x1, y1]]")?;
    let ends = reader.each(ends, Reader::point)?;
    if ends[0] == ends[1] {
        return reader.reject(item, "has both ends at one point; move one, or use `at`");
    }
    Some(ProbeKind::Line { from: ends[0], to: ends[1], points: points? })
}

fn boundary(reader: &mut Reader, item: &Item, boundaries: &Definitions) -> Option<Extent> {
    let name = reader.name(item)?;
    let index = boundaries.by_name.get_index_of(&name);
    index.or_else(|| reader.no_such(item, "boundary", &name, boundaries.names())).map(Extent::Boundary)
}

fn interface(reader: &mut Reader, item: &Item, roster: &Roster, narrowed: Option<&[usize]>) -> Option<Extent> {
    if item.as_text().is_some_and(|name| reader.excused_names.contains(name)) {
        return None;
    }
    let names = item.as_text().and_then(|text| text.split_once('|'));
    let (a, b) = names.or_else(|| reader.expected(item, "the names of two subdomains, as in \"a|b\""))?;
    let [a, b] = [a, b].map(|name| roster.matching(reader, item, name));
    match (&a?[..], &b?[..]) {
        (&[a], &[b]) if a != b => {
            if narrowed.is_some_and(|subdomains| !subdomains.contains(&a) && !subdomains.contains(&b)) {
                return reader
                    .reject(item, "has neither side in the probe's `subdomain`; name one of its two sides there");
            }
            Some(Extent::Interface(a.min(b), a.max(b)))
        }
        _ => reader.expected(item, "exactly two different subdomains, as in \"a|b\""),
    }
}
