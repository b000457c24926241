//! Finding subdomains by name, by pattern and by file.

use itertools::Itertools;

use super::Subdomain;
use super::definitions::Definitions;
use super::files::Files;
use super::item::Item;
use super::reader::Reader;
use crate::expr::Field;

/// A name pattern. `*` is the only wildcard: the one for a single character is set to what no name contains.
pub type Pattern = wildmatch::WildMatchPattern<'*', '\0'>;

pub struct Roster<'a> {
    subdomains: &'a Definitions,
    /// The subdomains as read; `None` for one that is faulty.
    read: &'a [Option<Subdomain>],
    files: &'a Files,
    /// The subdomains that each file defines itself.
    by_file: Vec<Vec<usize>>,
}

impl<'a> Roster<'a> {
    /// `subdomains` must be in byte order of their names.
    pub fn new(subdomains: &'a Definitions, read: &'a [Option<Subdomain>], files: &'a Files) -> Self {
        let mut by_file = vec![Vec::new(); files.all.len()];
        for (index, definition) in subdomains.by_name.values().enumerate() {
            definition.files.iter().for_each(|&file| by_file[file].push(index));
        }
        Self { subdomains, read, files, by_file }
    }

    /// The subdomains that match one name or pattern, in rising order; at least one.
    pub fn matching(&self, reader: &mut Reader, item: &Item, text: &str) -> Option<Vec<usize>> {
        let by_name = &self.subdomains.by_name;
        let found: Vec<usize> = match text.split_once('*') {
            None => by_name.get_index_of(text).into_iter().collect(),
            Some((prefix, _)) => {
                let pattern = Pattern::new(text);
                let first = by_name.partition_point(|name, _| name.as_str() < prefix);
                let candidates =
                    (first..).zip(by_name[first..].keys()).take_while(|(_, name)| name.starts_with(prefix));
                candidates.filter(|(_, name)| pattern.matches(name)).map(|(index, _)| index).collect()
            }
        };
        if found.is_empty() { reader.no_such(item, "subdomain", text, self.subdomains.names()) } else { Some(found) }
    }

    /// The subdomains that a `subdomain` key names and that qualify, in rising order. Each entry must name one that
    /// does, or else it is reported with `objection`.
    pub fn select(
        &self,
        reader: &mut Reader,
        item: &Item,
        qualifies: impl Fn(usize) -> bool,
        objection: &str,
    ) -> Option<Vec<usize>> {
        let texts = reader.names(item)?.value;
        let each = texts.iter().map(|text| {
            let mut found = self.matching(reader, item, text)?;
            found.retain(|&subdomain| qualifies(subdomain));
            if found.is_empty() { reader.reject(item, format!("`{text}` {objection}")) } else { Some(found) }
        });
        let found: Vec<Vec<usize>> = each.collect_vec().into_iter().collect::<Option<_>>()?;
        Some(found.into_iter().flatten().sorted_unstable().dedup().collect())
    }

    /// Whether a subdomain has the field; `None` if the subdomain is faulty.
    pub fn has(&self, subdomain: usize, field: Field) -> Option<bool> {
        self.read[subdomain].as_ref().map(|subdomain| subdomain.has(field))
    }

    /// Whether it is certain that the field diffuses in none of these subdomains.
    pub fn none_diffuses(&self, subdomains: &[usize], field: Field) -> bool {
        let is_pointwise = |&subdomain: &usize| self.read[subdomain].as_ref().is_some_and(|it| !it.ties(field));
        !subdomains.is_empty() && subdomains.iter().all(is_pointwise)
    }

    /// Whether `subdomains` is not empty, and it is certain that none of them has the field.
    pub fn all_lack(&self, subdomains: &[usize], field: Field) -> bool {
        !subdomains.is_empty() && subdomains.iter().all(|&subdomain| self.has(subdomain, field) == Some(false))
    }

    pub fn reaches(&self, files: &[usize], subdomain: usize) -> bool {
        let homes = &self.subdomains.by_name[subdomain].files;
        files.iter().any(|&file| homes.iter().any(|home| self.files.all[file].reach.contains(home)))
    }

    /// The subdomains of these files and of all that they include, in rising order.
    pub fn within(&self, files: &[usize]) -> Vec<usize> {
        let reached = files.iter().flat_map(|&file| &self.files.all[file].reach);
        reached.flat_map(|&file| &self.by_file[file]).copied().sorted_unstable().dedup().collect()
    }

    pub fn name(&self, subdomain: usize) -> &str {
        self.subdomains.by_name.get_index(subdomain).expect("the index is one of the roster").0
    }

    pub fn count(&self) -> usize {
        self.read.len()
    }
}
