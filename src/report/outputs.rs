//! The numbers of a summary that a design is judged by, in one list.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::mesh::point::{significant, with_bar};

pub struct Output<'s> {
    /// What the number is, such as "flow out of". A probe's own value has none.
    pub kind: String,
    pub name: String,
    pub rank: Rank,
    pub unit: Option<&'s str>,
    pub reading: Reading,
    /// The derivative by each parameter, where the summary has it.
    pub slopes: Vec<Option<f64>>,
}

/// How much an output matters to a reader, from most to least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Probe,
    Other,
    /// One value of a probe with `each`.
    OfOnePart,
}

#[derive(Clone, Copy)]
pub struct Reading {
    pub value: Option<f64>,
    /// Infinite for a singular value.
    pub bar: Option<f64>,
}

impl Reading {
    pub fn new(value: &Value, bar: Option<&Value>) -> Self {
        Self { value: value.as_f64(), bar: bar.map(|bar| bar.as_f64().unwrap_or(f64::INFINITY)) }
    }

    /// The value, its bar, and their text as the terminal has it. Null if there is no value.
    pub fn cell(self) -> Value {
        json!(self.value.map(|value| (short(value), self.bar.map(|bar| rounded(bar, 3)), with_bar(value, self.bar))))
    }
}

fn rounded(value: f64, digits: usize) -> f64 {
    significant(value, digits).parse().unwrap_or(value)
}

/// A number without the digits that no chart can show.
pub fn short(value: f64) -> f64 {
    rounded(value, 10)
}

/// The entries of an object. Anything else has none.
pub fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flat_map(Map::iter)
}

/// The items of a list. Anything else has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The keys of the highest and the lowest of some values.
fn ends<'v, K: Copy>(values: impl Iterator<Item = (K, &'v Value)>) -> impl Iterator<Item = (&'static str, K)> {
    let known = values.filter_map(|(key, value)| Some((value.as_f64()?, key)));
    let ends = known.minmax_by(|a, b| a.0.total_cmp(&b.0)).into_option();
    ends.into_iter().flat_map(|(low, high)| [("highest", high.1), ("lowest", low.1)])
}

struct Collector<'s> {
    parameters: Vec<&'s String>,
    outputs: Vec<Output<'s>>,
}

impl<'s> Collector<'s> {
    /// `component` picks from derivatives that are lists.
    fn add(
        &mut self,
        kind: &str,
        name: &str,
        reading: Reading,
        slopes: &Value,
        component: Option<usize>,
    ) -> &mut Output<'s> {
        let slope = |parameter: &&String| component.map_or(&slopes[parameter], |it| &slopes[parameter][it]).as_f64();
        let slopes = self.parameters.iter().map(slope).collect();
        self.outputs.push_mut(Output {
            kind: kind.into(),
            name: name.into(),
            rank: Rank::Other,
            unit: None,
            reading,
            slopes,
        })
    }

    fn probes(&mut self, summary: &'s Value) {
        for (name, value) in entries(&summary["probes"]) {
            let (bar, slopes) = (summary["uncertainty"]["probes"].get(name), &summary["sensitivities"]["probes"][name]);
            let first = self.outputs.len();
            let mut members = Vec::new();
            match value {
                Value::Object(parts) => {
                    let reading = |part: &str| Reading::new(&parts[part], bar.and_then(|bars| bars.get(part)));
                    for (end, part) in ends(parts.iter()) {
                        self.add(&format!("{end} of"), name, reading(part), &slopes[part], None);
                    }
                    members.extend(parts.keys().map(|part| (format!("{name}.{part}"), reading(part), &slopes[part])));
                }
                Value::Array(line) => {
                    for (end, point) in ends(line.iter().enumerate()) {
                        self.add(&format!("{end} along"), name, Reading::new(&line[point], bar), slopes, Some(point));
                    }
                }
                _ => _ = self.add("", name, Reading::new(value, bar), slopes, None),
            }
            self.outputs[first..].iter_mut().for_each(|output| output.rank = Rank::Probe);
            for (name, reading, slopes) in members {
                self.add("", &name, reading, slopes, None).rank = Rank::OfOnePart;
            }
            self.outputs[first..].iter_mut().for_each(|output| output.unit = summary["units"][name].as_str());
        }
    }

    /// The entry `key` of each boundary and interface of `owner`. A vector gives an output for each component.
    fn surfaces(&mut self, what: &str, owner: &Value, key: &str, bars: &Value, slopes: &Value) {
        for (table, of_flow, of_load) in [("boundaries", "out of", "on"), ("interfaces", "across", "across")] {
            for (name, value) in entries(&owner[table]).filter_map(|(name, row)| Some((name, row.get(key)?))) {
                let (bar, slopes) = (bars[table].get(name), &slopes[table][name]);
                if !value.is_array() {
                    self.add(&format!("{what} {of_flow}"), name, Reading::new(value, bar), slopes, None);
                }
                for (component, (axis, value)) in "xyz".chars().zip(items(value)).enumerate() {
                    let kind = format!("{axis} {what} {of_load}");
                    self.add(&kind, name, Reading::new(value, bar), slopes, Some(component));
                }
            }
        }
    }
}

/// The outputs in the order of their ranks.
pub fn outputs(summary: &Value) -> Vec<Output<'_>> {
    let (bars, slopes) = (&summary["uncertainty"], &summary["sensitivities"]);
    let parameters = entries(&slopes["parameters"]).map(|(name, _)| name).collect();
    let mut all = Collector { parameters, outputs: Vec::new() };
    all.probes(summary);
    for (name, watch) in entries(&summary["watches"]).filter(|(_, watch)| watch["time"].is_number()) {
        all.add("time of the watch", name, Reading::new(&watch["time"], None), &Value::Null, None);
    }
    for (name, channel) in entries(&summary["channels"]) {
        for (key, kind) in
            [("outlet", "outlet of"), ("heat", "heat taken up by"), ("pressure_drop", "pressure drop in")]
        {
            let Some(value) = channel.get(key) else { continue };
            let reading = Reading::new(value, bars["channels"][name].get(key));
            all.add(kind, name, reading, &slopes["channels"][name][key], None);
        }
    }
    all.surfaces("flow", summary, "flow", bars, slopes);
    for (name, field) in entries(&summary["fields"]) {
        all.surfaces(&format!("flow of {name}"), field, "flow", &field["uncertainty"], &slopes["fields"][name]);
    }
    for (what, key) in [("volume flow", "volume_flow"), ("force", "force"), ("moment", "moment")] {
        let table = format!("{key}s");
        all.surfaces(what, summary, key, &bars[&table], &slopes[&table]);
    }
    all.outputs.sort_by_key(|output| output.rank);
    all.outputs
}

impl Output<'_> {
    /// A name that tells it from all others, such as "flow out of base".
    pub fn title(&self) -> String {
        if self.kind.is_empty() { self.name.clone() } else { format!("{} {}", self.kind, self.name) }
    }

    /// Whether it is a flow or a force that nothing crosses or bears, as most are.
    pub fn is_idle(&self) -> bool {
        self.rank == Rank::Other && self.reading.value.is_none_or(|value| value == 0.0)
    }
}
