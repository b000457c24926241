//! The entries of one section, gathered from all files.

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::files::Files;
use super::item::{Item, Table};
use super::reader::Reader;
use crate::mesh::Point;

#[derive(Clone)]
pub struct Definition {
    pub item: Item,
    /// The files that define this entry, all in the same words.
    pub files: Vec<usize>,
    /// For a subdomain that `repeat` has made: the name of the original, and the way from that one to this.
    pub copy: Option<(String, Point)>,
}

#[derive(Default)]
pub struct Definitions {
    pub by_name: IndexMap<String, Definition>,
}

impl Definitions {
    pub fn gather(reader: &mut Reader, files: &Files, section: &str) -> Self {
        let mut definitions = Self::default();
        for (index, file) in files.all.iter().enumerate() {
            let Some(item) = file.top.get(section) else { continue };
            let entries = item.as_table().or_else(|| reader.expected(item, "a table, with single brackets"));
            for (name, item) in entries.into_iter().flatten() {
                definitions.add(reader, name, item, index);
            }
        }
        definitions
    }

    /// The keys of a section such as `[solve]`. Any file may set one, as long as none sets it differently.
    pub fn merged(reader: &mut Reader, files: &Files, section: &str) -> Table {
        Self::gather(reader, files, section).by_name.into_iter().map(|(key, it)| (key, it.item)).collect()
    }

    /// Gathers subdomains, boundaries, probes or watches, and checks their names, which go into results and patterns.
    pub fn of_parts(reader: &mut Reader, files: &Files, section: &str) -> Self {
        let mut definitions = Self::gather(reader, files, section);
        definitions.keep_tables(reader, section);
        for (name, definition) in &definitions.by_name {
            // The name of a subdomain may be a pattern, which `families` replaces.
            check_name(reader, &definition.item, &name.replace('*', if section == "subdomain" { "_" } else { "*" }));
        }
        definitions
    }

    /// Drops the entries that are not tables. Keys straight under a heading that lacks its name are one slip, and are
    /// reported once.
    pub fn keep_tables(&mut self, reader: &mut Reader, section: &str) {
        if let Some(stray) = self.by_name.values().find(|definition| definition.item.as_table().is_none()) {
            reader.report(&stray.item, format!("a {section} needs a name; put its keys under [{section}.NAME]"));
        }
        self.by_name.retain(|_, definition| definition.item.as_table().is_some());
    }

    pub fn add(&mut self, reader: &mut Reader, name: &str, item: &Item, file: usize) {
        match self.by_name.entry(name.into()) {
            Entry::Vacant(entry) => {
                entry.insert(Definition { item: item.clone(), files: vec![file], copy: None });
            }
            Entry::Occupied(entry) => {
                let first = entry.into_mut();
                first.files.push(file);
                if !first.item.agrees_with(item) {
                    let fix = "make the two agree, or remove or rename one";
                    reader.report(item, format!("is defined differently at {}; {fix}", first.item.place()));
                }
            }
        }
    }

    /// Sorts the definitions in byte order of their names.
    pub fn sorted(mut self) -> Self {
        self.by_name.sort_unstable_keys();
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.by_name.keys().map(String::as_str)
    }
}

pub fn check_name(reader: &mut Reader, item: &Item, name: &str) -> Option<()> {
    if name.is_empty() || name.contains(['|', '/', '*', '\0']) {
        return reader.reject(item, "a name cannot be empty or contain `|`, `/` or `*`; rename it");
    }
    Some(())
}
