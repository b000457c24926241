//! The sensitivities of a run, for people.

use itertools::Itertools;
use serde_json::Value;

use super::text;
use crate::mesh::point::{rounded, significant};

/// A row for each output and parameter, but for those whose derivative is zero.
pub fn table(tree: &Value) -> Option<String> {
    let mut outputs = Vec::new();
    let groups = tree.as_object()?.iter().filter(|it| it.0 != "parameters");
    groups.for_each(|(group, tree)| collect(group.clone(), tree, &mut outputs));
    let rows = outputs.into_iter().flat_map(|(output, slopes)| {
        slopes.iter().filter(|it| numbers(it.1).iter().any(|&slope| slope != 0.0)).map(move |(name, slope)| {
            let (slopes, value) = (numbers(slope), tree["parameters"][name].as_f64().unwrap_or(f64::NAN));
            let for_percent = slopes.iter().map(|slope| 0.01 * value * slope).collect_vec();
            [output.clone(), format!("{name} = {}", rounded(value)), shown(&slopes), shown(&for_percent)]
        })
    });
    text::table(["sensitivity of", "to", "derivative", "change for 1% more"], rows)
        .or_else(|| Some("All sensitivities are zero".to_owned()))
}

fn collect<'a>(path: String, tree: &'a Value, outputs: &mut Vec<(String, &'a serde_json::Map<String, Value>)>) {
    match tree.as_object() {
        Some(slopes) if slopes.values().any(|it| !it.is_object()) => outputs.push((path, slopes)),
        inner => inner.into_iter().flatten().for_each(|(key, tree)| collect(format!("{path}.{key}"), tree, outputs)),
    }
}

fn numbers(value: &Value) -> Vec<f64> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().map(|it| it.as_f64().unwrap_or(f64::NAN)).collect()
}

fn shown(numbers: &[f64]) -> String {
    let one = |number: f64| if number.is_nan() { "not known".to_owned() } else { significant(number, 4) };
    let extreme = |pick: fn(f64, f64) -> f64| one(numbers.iter().copied().fold(f64::NAN, pick));
    match numbers {
        [alone] => one(*alone),
        [_, _] | [_, _, _] => format!("({})", numbers.iter().copied().map(one).join(", ")),
        _ => format!("{} to {}", extreme(f64::min), extreme(f64::max)),
    }
}
