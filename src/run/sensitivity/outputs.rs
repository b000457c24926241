//! The numbers of a summary that have sensitivities, as one list.

use std::collections::HashMap;

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::linalg::max_abs;
use crate::run::Summary;

/// If doubling a parameter would change an output by less than this fraction, its slope is the noise of the solves.
const RESOLUTION: f64 = 5e-6;

/// A number or a list of them, under the path that it has in `uncertainty`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub path: Vec<String>,
    pub values: Vec<f64>,
    is_list: bool,
    /// The error bar, which is infinite for a singular value, and zero if there is none.
    pub bar: f64,
    /// The size against which a change is small or large: the probe's own, or that of the largest flow or force.
    pub scale: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outputs(pub Vec<Entry>);

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

impl Outputs {
    pub fn of(summary: &Summary) -> Self {
        let (summary, mut all) = (serde_json::to_value(summary).expect("a summary holds plain data"), Self::default());
        let bars = &summary["uncertainty"];
        for (name, value) in entries(&summary["probes"]) {
            let bar = bars["probes"].get(name);
            entries(value).for_each(|(part, value)| all.push(&["probes", name, part], value, bar.map(|it| &it[part])));
            (!value.is_object()).then(|| all.push(&["probes", name], value, bar));
        }
        all.push_group(&[], &summary, "flow", bars);
        for (group, key) in [("forces", "force"), ("moments", "moment"), ("volume_flows", "volume_flow")] {
            all.push_group(&[group], &summary, key, &bars[group]);
        }
        for (name, channel) in entries(&summary["channels"]) {
            for (key, value) in
                entries(channel).filter(|it| ["outlet", "heat", "pressure_drop"].contains(&it.0.as_str()))
            {
                all.push(&["channels", name, key], value, bars["channels"][name].get(key));
            }
        }
        for (name, field) in entries(&summary["fields"]) {
            all.push_group(&["fields", name], field, "flow", &field["uncertainty"]);
        }
        all
    }

    fn push(&mut self, path: &[&str], value: &Value, bar: Option<&Value>) {
        let numbers = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let values = numbers.iter().map(|it| it.as_f64().unwrap_or(f64::NAN)).collect_vec();
        let (path, bar) =
            (path.iter().map(|&it| it.into()).collect(), bar.map_or(0.0, |it| it.as_f64().unwrap_or(f64::INFINITY)));
        self.0.push(Entry { path, scale: max_abs(&values), values, is_list: value.is_array(), bar });
    }

    /// Adds one `key` of all the boundaries and interfaces of its `owner`.
    fn push_group(&mut self, prefix: &[&str], owner: &Value, key: &str, bars: &Value) {
        let first = self.0.len();
        for kind in ["boundaries", "interfaces"] {
            for (name, value) in entries(&owner[kind]).filter_map(|(name, it)| Some((name, it.get(key)?))) {
                self.push(&[prefix, &[kind, name]].concat(), value, bars[kind].get(name));
            }
        }
        let largest = self.0[first..].iter().map(|it| it.scale).fold(0.0, f64::max);
        self.0[first..].iter_mut().for_each(|it| it.scale = largest);
    }

    /// For each number, its entry.
    pub fn each(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().flat_map(|entry| std::iter::repeat_n(entry, entry.values.len()))
    }

    /// The numbers of `other` in the order of these, or `None` if it has other outputs.
    pub fn aligned(&self, other: &Self) -> Option<Vec<f64>> {
        let by_path: HashMap<_, _> = other.0.iter().map(|it| (&it.path, &it.values[..])).collect();
        let found =
            self.0.iter().map(|it| by_path.get(&it.path).copied().filter(|found| found.len() == it.values.len()));
        Some(found.collect::<Option<Vec<_>>>().filter(|_| self.0.len() == other.0.len())?.concat())
    }

    /// Enters into a tree the derivatives by one parameter, which has this size or else zero.
    pub fn enter(&self, tree: &mut Value, (parameter, size): (&str, f64), mut slopes: &[f64]) {
        for Entry { path, values, is_list, bar, .. } in &self.0 {
            let own = slopes.split_off(..values.len()).expect("each number has a slope");
            let known = |(value, &slope): (&f64, &f64)| match () {
                _ if !(value + bar).is_finite() => f64::NAN,
                _ if slope == 0.0 || (size > 0.0 && (slope * size).abs() < RESOLUTION * value.abs()) => 0.0,
                _ => slope,
            };
            let own = izip!(values, own).map(known).collect_vec();
            path.iter().fold(&mut *tree, |tree, key| &mut tree[key])[parameter] =
                if *is_list { own.into() } else { own[0].into() };
        }
    }
}
