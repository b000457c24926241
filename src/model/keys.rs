//! Checking which keys a table has.

use itertools::Itertools;

use super::item::{Item, Table};
use super::reader::Reader;
use super::vocabulary::HEADER;
use crate::expr::nearest;

/// The keys of one kind of table.
pub struct Keys {
    pub known: &'static [&'static [&'static str]],
    /// Words that users bring from elsewhere, each with the key that it suggests.
    pub synonyms: &'static [(&'static str, &'static str)],
}

impl Keys {
    pub fn known(&self) -> impl Iterator<Item = &'static str> {
        self.known.iter().copied().flatten().copied()
    }

    pub fn has(&self, key: &str) -> bool {
        self.known().any(|known| known == key)
    }

    pub fn check(&self, reader: &mut Reader, item: &Item) -> Option<Table> {
        let Some(table) = item.as_table() else {
            return reader.expected(item, format!("a table with keys such as {}", self.known().take(3).join(", ")));
        };
        Some(self.check_entries(reader, table))
    }

    /// The table with its known keys only. Any other is reported, and stands in for the key that was likely meant.
    pub fn check_entries(&self, reader: &mut Reader, table: &Table) -> Table {
        let entries = table.iter().map(|(key, item)| (key.clone(), item.clone()));
        let (mut checked, others): (Table, Table) =
            entries.partition(|(key, _)| self.known().any(|known| known == key));
        for (key, mut item) in others {
            if let Some(meant) = self.refuse(reader, &key, &item) {
                item.excuse();
                stand_in(&mut checked, meant, item);
            }
        }
        checked
    }

    /// Reports an unknown key, and returns the known key that was likely meant.
    fn refuse(&self, reader: &mut Reader, key: &str, item: &Item) -> Option<&'static str> {
        let synonym = self.synonyms.iter().find(|synonym| synonym.0.eq_ignore_ascii_case(key));
        let meant = synonym.map(|synonym| synonym.1).or_else(|| nearest(key, self.known()));
        let fix = match meant {
            _ if HEADER.contains(&key) => "it belongs at the top of the file, above every [table]".into(),
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("the keys here are {}", self.known().join(", ")),
        };
        reader.report(item, format!("unknown key; {fix}"));
        meant
    }
}

fn stand_in(table: &mut Table, key: &str, item: Item) {
    let present = table.entry(key.into()).or_insert_with(|| item.clone());
    if let (Some(present), Some(entries)) = (present.as_table_mut(), item.as_table()) {
        for (name, entry) in entries {
            present.entry(name.clone()).or_insert_with(|| entry.clone());
        }
    }
}

/// The one of several alternative keys that a table has; any further one is reported.
pub fn one_of<'a>(reader: &mut Reader, table: &'a Table, keys: &[&str]) -> Option<(&'a str, &'a Item)> {
    let mut present = table.iter().filter(|(key, _)| keys.contains(&key.as_str()));
    let (key, first) = present.next()?;
    present.for_each(|(_, other)| reader.contradiction(other, first));
    Some((key, first))
}
