//! A sweep as a table, with a row for each run and a column for each output.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::{clipped, tally};
use crate::report::outputs::{Output, entries, items, outputs};

/// The most outputs, and the most values of all runs together.
const MAX_COLUMNS: usize = 200;
const MAX_CELLS: usize = 70_000;

/// Whether a run's numbers may be compared. One that a watch has stopped ended where its model asked.
fn is_answer(summary: &Value) -> bool {
    let has_fired = entries(&summary["watches"]).any(|(_, watch)| watch["fired"] == true);
    summary["status"] == "converged" || (summary["status"] == "stopped" && has_fired)
}

fn reason(summary: &Value) -> Option<&str> {
    (!is_answer(summary)).then(|| summary["reason"].as_str().unwrap_or("no reason is given"))
}

pub fn data(sets: &[Map<String, Value>], summaries: &[Value]) -> Value {
    let mut columns: IndexMap<(String, String), Vec<(usize, Output)>> = IndexMap::new();
    for (run, summary) in summaries.iter().enumerate().filter(|(_, summary)| is_answer(summary)) {
        for output in outputs(summary) {
            columns.entry((output.kind.clone(), output.name.clone())).or_default().push((run, output));
        }
    }
    columns.retain(|_, column| !column.iter().all(|(_, output)| output.is_idle()));
    let most = (MAX_CELLS / summaries.len().max(1)).clamp(1, MAX_COLUMNS);
    let column = |column: &Vec<(usize, Output)>| {
        let (first, mut cells) = (&column[0].1, vec![Value::Null; summaries.len()]);
        column.iter().for_each(|(run, output)| cells[*run] = output.reading.cell());
        json!({ "name": first.title(), "unit": first.unit, "cells": cells })
    };

    let varied: IndexSet<&String> = sets.iter().flat_map(Map::keys).collect();
    let setting = |value: Option<&Value>| match value {
        Some(value @ (Value::Number(_) | Value::String(_))) => value.clone(),
        other => other.map_or("–".into(), Value::to_string).into(),
    };

    let reasons: IndexSet<&str> = summaries.iter().filter_map(reason).collect();
    let run = |(set, summary): (&Map<String, Value>, &Value)| {
        json!({
            "set": varied.iter().map(|&name| setting(set.get(name))).collect_vec(),
            "reason": reason(summary).and_then(|reason| reasons.get_index_of(reason)),
            "status": summary["status"],
            "warnings": items(&summary["warnings"]).len(),
        })
    };
    json!({
        "runs": sets.iter().zip(summaries).map(run).collect_vec(),
        "varied": varied,
        "reasons": reasons.iter().map(|reason| clipped(reason)).collect_vec(),
        "failures": tally(summaries.iter().map(reason)),
        "outputs": columns.values().take(most).map(column).collect_vec(),
        "omitted": columns.len().saturating_sub(most),
    })
}
