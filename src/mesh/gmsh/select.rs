//! Picks the physical groups that make up a subdomain.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::File;

/// The most groups that a message lists.
const LISTED: usize = 30;

/// A physical group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub number: i64,
    pub name: Option<String>,
    /// Whether a group of the same dimension has this number as its name. The name then wins.
    is_number_taken: bool,
}

impl Group {
    /// Whether `text` is the group's name, or its number in decimal.
    pub fn is_called(&self, text: &str) -> bool {
        self.name.as_deref() == Some(text) || (!self.is_number_taken && text.parse() == Ok(self.number))
    }

    /// The texts that select the group.
    pub fn names(self) -> impl Iterator<Item = String> {
        self.name.into_iter().chain((!self.is_number_taken).then(|| self.number.to_string()))
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "\"{name}\" ({})", self.number),
            None => write!(f, "{}", self.number),
        }
    }
}

/// Some of the cells of one file.
#[derive(Clone, Debug)]
pub struct Selection {
    groups: Vec<Group>,
    pub(super) blocks: Vec<usize>,
}

impl Selection {
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }
}

impl File {
    /// The physical groups that hold cells, by number.
    pub fn cell_groups(&self) -> Vec<Group> {
        self.cell_blocks.keys().map(|&number| self.group(self.dim, number)).collect()
    }

    /// The number of cells that are in no physical group.
    pub fn ungrouped_cells(&self) -> usize {
        let blocks = self.all_cell_blocks().map(|block| &self.blocks[block]);
        blocks.filter(|block| block.groups.is_empty()).map(|block| block.tags.len()).sum()
    }

    pub fn cell_count(&self, selection: &Selection) -> usize {
        selection.blocks.iter().map(|&block| self.blocks[block].tags.len()).sum()
    }

    /// The wanted groups; by default the group named like the subdomain, else a whole file of at most one group.
    pub fn pick(&self, wanted: Option<&[String]>, subdomain_name: &str) -> Result<Selection, String> {
        let mut numbers = Vec::new();
        for text in wanted.unwrap_or_default() {
            match &self.cell_groups_called(text)[..] {
                [] => return Err(self.no_such_group(text)),
                found => numbers.extend(found),
            }
        }
        if wanted.is_none() {
            numbers = self.cell_groups_called(subdomain_name);
            // One of several groups that have lost their cells must not pass for the whole file.
            let is_named = self.names.iter().any(|(&(dim, _), name)| dim == self.dim && name == subdomain_name);
            if is_named && self.cell_blocks.is_empty() && self.named_groups() > 1 {
                return Err(self.no_such_group(subdomain_name));
            }
            if numbers.is_empty() && self.cell_blocks.len() <= 1 {
                return Ok(Selection { groups: self.cell_groups(), blocks: self.all_cell_blocks().collect() });
            }
        }
        if numbers.is_empty() {
            return Err(format!("say with `group` which cells of {} to use; {}", self.source, self.choices()));
        }
        let groups = numbers.into_iter().sorted().dedup().map(|number| self.group(self.dim, number)).collect_vec();
        let blocks = groups.iter().flat_map(|group| &self.cell_blocks[&group.number]).copied();
        Ok(Selection { blocks: blocks.sorted().dedup().collect(), groups })
    }

    pub(super) fn group(&self, dim: usize, number: i64) -> Group {
        let is_number_taken = self.numerals.contains(&(dim, number));
        Group { number, name: self.names.get(&(dim, number)).cloned(), is_number_taken }
    }

    fn named_groups(&self) -> usize {
        self.names.keys().filter(|&&(dim, _)| dim == self.dim).count()
    }

    fn all_cell_blocks(&self) -> impl Iterator<Item = usize> {
        self.blocks.iter().positions(|block| block.kind.dim() == self.dim)
    }

    /// The numbers of the groups of cells that `text` selects. A name that looks like a number wins over that number.
    fn cell_groups_called(&self, text: &str) -> Vec<i64> {
        let named = self.names.iter().filter(|&(&(dim, _), name)| dim == self.dim && name == text);
        let mut numbers = named.map(|(&(_, number), _)| number).collect_vec();
        if numbers.is_empty() {
            numbers.extend(text.parse::<i64>());
        }
        numbers.retain(|number| self.cell_blocks.contains_key(number));
        numbers
    }

    fn no_such_group(&self, text: &str) -> String {
        let namesake = self.names.iter().find(|&(&(dim, _), name)| dim < self.dim && name == text);
        let remark =
            namesake.map(|((dim, _), _)| format!(" (that group has dimension {dim}, and the cells {})", self.dim));
        format!(
            "{} has no group of cells called \"{text}\"{}; {}",
            self.source,
            remark.unwrap_or_default(),
            self.choices()
        )
    }

    fn choices(&self) -> String {
        let groups = self.cell_groups();
        let listed = groups.iter().take(LISTED).join(", ");
        match groups.len() {
            0 if self.named_groups() > 0 => {
                "it names groups but puts no cell in them, as `-save_all` does in format 2.2; save it without that"
                    .into()
            }
            0 => "its cells are in no physical group, so leave out `group`".into(),
            1..=LISTED => format!("its groups of cells are {listed}"),
            count => format!("its groups of cells are {listed} and {} more", count - LISTED),
        }
    }
}
