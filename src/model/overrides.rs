//! `--set K=V`: changes to the files' tables, made before anything is read from them.

use std::path::PathBuf;
use std::rc::Rc;

use itertools::Itertools;

use super::files::Files;
use super::item::{Item, Origin, Table, Value, shortened};
use super::reader::Reader;
use super::roster::Pattern;
use super::syntax::parse_value;
use super::vocabulary::{ALTERNATIVES, IN_ANY_FILE, PARAMETERS, SECTIONS, SOLVE, TOP};
use crate::fault::Place;

/// The most keys in a dotted path: far more than the deepest key of the format has.
const MAX_SEGMENTS: usize = 32;

pub struct Override {
    /// The keys of the dotted path; never empty.
    keys: Vec<String>,
    item: Item,
}

impl Override {
    pub fn parse(reader: &mut Reader, argument: &str) -> Option<Self> {
        let origin = Rc::new(Origin { name: format!("--set {}", shortened(argument)), folder: PathBuf::new() });
        let parts = argument.split_once('=').filter(|(_, value)| !value.trim().is_empty());
        let parsed = parts.and_then(|(path, value)| {
            let keys = split_path(path)?;
            Some(Self { item: parse_value(value.trim(), &origin, keys.join(".").into()), keys })
        });
        if parsed.is_none() {
            let message = "expected KEY=VALUE, such as power=120 or solve.tolerance=1e-6";
            reader.report_at(Place { source: origin.name.clone(), line: None }, message.into());
        }
        parsed
    }

    /// Whether this override sets `include`. That decides which files there are, so it cannot wait until they are
    /// loaded.
    pub fn sets_includes(&self) -> bool {
        self.keys == ["include"]
    }

    pub fn value(&self) -> Item {
        self.item.clone()
    }

    pub fn apply(&self, reader: &mut Reader, files: &mut Files) {
        match &self.keys[..] {
            [name] if names(files, PARAMETERS.0).contains(name.as_str()) => {
                self.apply_to_entries(reader, files, PARAMETERS, &self.keys);
            }
            [name] if SOLVE.has(name) => reader.report(&self.item, format!("is not a parameter; set solve.{name}")),
            [name] if !TOP.has(name) => self.apply_to_entries(reader, files, PARAMETERS, &self.keys),
            [first, rest @ ..]
                if !rest.is_empty()
                    && let Some(section) = SECTIONS.into_iter().find(|section| section.0 == first) =>
            {
                self.apply_to_entries(reader, files, section, rest);
            }
            _ => self.apply_at_top(reader, files),
        }
    }

    /// Changes a named entry in every file that defines it.
    fn apply_to_entries(&self, reader: &mut Reader, files: &mut Files, (section, kind): (&str, &str), keys: &[String]) {
        // A name may have dots of its own.
        let defined = |length: &usize| names(files, section).contains(keys[..*length].join(".").as_str());
        let length = (2..=keys.len()).rev().find(defined).unwrap_or(1);
        let name = keys[..length].join(".");
        let pattern = Pattern::new(&name);
        let is_found_interface = section == "interface" && name.contains('|') && !name.contains('*');
        if is_found_interface && !names(files, section).contains(name.as_str()) {
            let (main, empty) = (files.main(), || Value::Table(Table::new().into()));
            let item = |path: String| Item::new(empty(), &self.item.origin, None, path.into());
            let entries = files.all[main].top.entry(section.into()).or_insert_with(|| item(section.into()));
            entries.as_table_mut().map(|entries| entries.insert(name.clone(), item(format!("{section}.{name}"))));
        }
        if !names(files, section).any(|name| pattern.matches(name)) {
            reader.no_such::<()>(&self.item, kind, &name, names(files, section));
        }
        let change = self.nested(keys.len() - length);
        for entries in files.all.iter_mut().filter_map(|file| file.top.get_mut(section)?.as_table_mut()) {
            for (_, entry) in entries.iter_mut().filter(|(name, _)| pattern.matches(name)) {
                amend(reader, entry, &change);
            }
        }
    }

    fn apply_at_top(&self, reader: &mut Reader, files: &mut Files) {
        let Some(changes) = TOP.check(reader, &self.nested(self.keys.len())) else { return };
        let main = files.main();
        for (key, change) in changes.iter().filter(|(_, change)| !change.excused) {
            // An included file's own value would win over the main file's, or contradict it.
            let first = if IN_ANY_FILE.contains(&key.as_str()) { 0 } else { main };
            files.all[first..].iter_mut().for_each(|file| set(reader, &mut file.top, key, change));
        }
    }

    /// The value inside partial tables for the last `depth` keys.
    fn nested(&self, depth: usize) -> Item {
        (self.keys.len() - depth..self.keys.len()).rev().fold(self.item.clone(), |inner, level| {
            let table = Value::Table(Table::from([(self.keys[level].clone(), inner)]).into());
            Item { partial: true, ..Item::new(table, &self.item.origin, None, self.keys[..level].join(".").into()) }
        })
    }
}

fn names<'a>(files: &'a Files, section: &'a str) -> impl Iterator<Item = &'a str> + Clone {
    files.all.iter().filter_map(move |file| file.top.get(section)?.as_table()).flatten().map(|entry| entry.0.as_str())
}

/// Replaces `target`, or if the change is partial, only the keys that it has.
pub fn amend(reader: &mut Reader, target: &mut Item, change: &Item) {
    let Some(changes) = change.as_table().filter(|_| change.partial) else {
        *target = change.clone();
        return;
    };
    match target.as_table_mut() {
        Some(table) => changes.iter().for_each(|(key, change)| set(reader, table, key, change)),
        None => reader.report(change, format!("is {}, which has no keys; set it as a whole", target.describe())),
    }
}

fn set(reader: &mut Reader, table: &mut Table, key: &str, change: &Item) {
    if let Some(alternatives) = ALTERNATIVES.into_iter().find(|keys| keys.contains(&key)) {
        table.retain(|other, _| other == key || !alternatives.contains(&other.as_str()));
    }
    match table.get_mut(key) {
        Some(target) => amend(reader, target, change),
        None => drop(table.insert(key.into(), change.clone())),
    }
}

/// The keys of a dotted path, in which quotes may surround a key.
pub fn split_path(path: &str) -> Option<Vec<String>> {
    let mut keys = Vec::new();
    let mut rest = path.trim();
    while keys.len() < MAX_SEGMENTS {
        let (key, after) = match rest.chars().next()? {
            quote @ ('"' | '\'') => rest[1..].split_once(quote)?,
            '.' => return None,
            _ => rest.split_at(rest.find('.').unwrap_or(rest.len())),
        };
        keys.push(key.to_owned());
        if after.is_empty() {
            return Some(keys);
        }
        rest = after.strip_prefix('.')?;
    }
    None
}
