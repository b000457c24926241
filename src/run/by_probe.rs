//! Something for each probe, in the shape of the summary.

use std::ops::Deref;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use crate::model::Probe;

/// Entries by the probe's whole name, such as `peak.cell_1`. In JSON, those of a probe with `each` form one object.
#[derive(Clone, Debug)]
pub struct ByProbe<T> {
    entries: IndexMap<String, T>,
    /// As in `Probe`, for each entry.
    stem_lengths: Vec<Option<usize>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Entry<'a, T> {
    One(&'a T),
    Each(IndexMap<&'a str, &'a T>),
}

impl<T> ByProbe<T> {
    /// `entry` gets each probe with its index. Those of one `each` end up side by side.
    pub fn new(probes: &[Probe], mut entry: impl FnMut(usize, &Probe) -> Option<T>) -> Self {
        let mut groups = IndexMap::<&str, Vec<usize>>::new();
        probes.iter().enumerate().for_each(|(index, it)| groups.entry(it.stem_and_part().0).or_default().push(index));
        let of_probe = |index: usize| {
            let probe = &probes[index];
            Some(((probe.name.clone(), entry(index, probe)?), probe.stem_length))
        };
        let (entries, stem_lengths) = groups.into_values().flatten().filter_map(of_probe).unzip();
        Self { entries, stem_lengths }
    }

    /// The name under which the model defines the probe of an entry.
    pub fn stem<'n>(&self, name: &'n str) -> &'n str {
        self.entries.get_index_of(name).and_then(|index| self.stem_lengths[index]).map_or(name, |it| &name[..it])
    }
}

impl<T> Default for ByProbe<T> {
    fn default() -> Self {
        Self { entries: IndexMap::new(), stem_lengths: Vec::new() }
    }
}

impl<T> Deref for ByProbe<T> {
    type Target = IndexMap<String, T>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

impl<T: Serialize> Serialize for ByProbe<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut nested = IndexMap::new();
        for ((name, value), &length) in self.entries.iter().zip(&self.stem_lengths) {
            let Some(length) = length else {
                nested.insert(&name[..], Entry::One(value));
                continue;
            };
            if let Entry::Each(parts) = nested.entry(&name[..length]).or_insert(Entry::Each(IndexMap::new())) {
                parts.insert(&name[length + 1..], value);
            }
        }
        nested.serialize(serializer)
    }
}
