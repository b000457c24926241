//! All that a model says, key by key, so that two models can be compared whatever their comments and layout.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};

use super::item::{Item, Value, shortened};
use super::reader::Reader;
use super::{Model, load};
use crate::expr::names_in;

/// How many differences a message names.
const SHOWN: usize = 6;
const END: &str = "time.end";

/// Each value by its dotted path, with the number of its file if that is not the main one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts(BTreeMap<String, String>);

impl Model {
    /// The facts of this model. Mesh files count by their names alone.
    pub fn facts(&self, refinements: u32) -> Facts {
        let mut reader = Reader::default();
        reader.kept = self.files.clone();
        let files = load(&mut reader, &self.files[0].path, &self.overrides).expect("these texts were read before");
        let mut facts = Facts::default();
        for (index, file) in files.all.iter().enumerate() {
            let suffix = if index == files.main() { String::new() } else { format!(" in included file {}", index + 1) };
            file.top.iter().for_each(|(key, item)| facts.note(key, item, &suffix));
        }
        for (index, table) in self.files[files.all.len()..].iter().enumerate() {
            let name = table.path.file_name().unwrap_or_default().display();
            facts.note_content(format!("table file {} ({name})", index + 1), blake3::hash(table.text.as_bytes()));
        }
        for (index, series) in self.series.iter().enumerate().filter(|it| it.1.columns.is_some()) {
            let name = series.path.file_name().unwrap_or_default().display();
            facts.note_content(format!("the columns of table {} ({name})", index + 1), series.knots.digest);
        }
        // Agents know the entries of these lists by index, so their order matters.
        let lists = [
            ("boundaries", self.boundaries.iter().map(|it| &it.name).join(", ")),
            ("interfaces", self.interfaces.iter().map(|it| &it.name).join(", ")),
            ("probes", self.probes.iter().map(|it| &it.name).join(", ")),
            ("watches", self.watches.iter().map(|it| &it.name).join(", ")),
        ];
        facts.0.extend(lists.map(|(what, names)| (format!("the list of {what}"), format!("[{names}]"))));
        facts.0.insert("--refine".into(), refinements.to_string());
        facts.0.extend(self.overrides.iter().find(|it| *it == super::STEADY).map(|it| (it.clone(), "given".into())));
        facts
    }
}

impl Facts {
    fn note(&mut self, path: &str, item: &Item, suffix: &str) {
        match &item.value {
            Value::Table(table) => {
                table.iter().for_each(|(key, item)| self.note(&format!("{path}.{key}"), item, suffix))
            }
            _ => drop(self.0.insert(format!("{path}{suffix}"), spelled(item))),
        }
    }

    pub fn note_content(&mut self, file: String, digest: blake3::Hash) {
        self.0.insert(format!("the checksum of {file}"), digest.to_hex()[..16].to_owned());
    }

    /// Drops the facts that a resumed run may change: the end, a parameter that only the end uses, and
    /// `max_iterations`.
    pub fn without_limits(mut self) -> Self {
        let path = |key: &str| key.split(" in included file ").next().unwrap_or_default().to_owned();
        let ends = self.0.extract_if(.., |key, _| path(key) == END).map(|(_, end)| end).join(" ").replace('"', " ");
        let words = |text: &str, name: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').contains(&name);
        let unused = names_in(&ends).filter(|name| !self.0.values().any(|value| words(value, name)));
        let free = unused.map(|name| format!("parameters.{name}")).chain(["solve.max_iterations".into()]).collect_vec();
        self.0.retain(|key, _| !free.contains(&path(key)));
        self
    }

    /// The differences from `other` for a message, which calls the two `here` and `there`. None if they agree.
    pub fn differences(&self, other: &Self, [here, there]: [&str; 2]) -> Option<String> {
        let describe = |pair: EitherOrBoth<(&String, &String)>| {
            let key = pair.into_left().0;
            let (own, theirs) = pair.map_any(|own| own.1, |theirs| theirs.1).left_and_right();
            let shown = |value: Option<&String>| value.map_or("not given".to_owned(), |value| shortened(value));
            (own != theirs).then(|| format!("{key} is {} {here} and {} {there}", shown(own), shown(theirs)))
        };
        let all = self.0.iter().merge_join_by(&other.0, |a, b| a.0.cmp(b.0)).filter_map(describe).collect_vec();
        let more = if all.len() > SHOWN { format!("; and {} more", all.len() - SHOWN) } else { String::new() };
        (!all.is_empty()).then(|| all.iter().take(SHOWN).join("; ") + &more)
    }
}

fn spelled(item: &Item) -> String {
    match &item.value {
        Value::Number(number) if number.fract() == 0.0 && number.abs() < 1e15 => number.to_string(),
        Value::Number(number) => format!("{number:?}"),
        Value::Text(text) => format!("\"{text}\""),
        Value::Flag(flag) => flag.to_string(),
        Value::List(items) => format!("[{}]", items.iter().map(spelled).join(", ")),
        Value::Table(table) => {
            format!(
                "{{ {} }}",
                table.iter().map(|(key, item)| format!("{key} = {}", spelled(item))).sorted().join(", ")
            )
        }
    }
}
