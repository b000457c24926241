//! `sciagents sweep`.

use std::path::PathBuf;

use clap::Args;
use indexmap::{IndexMap, IndexSet};
use itertools::{Itertools, chain};
use serde_json::Value;

use super::study::{self, Files, Table};
use super::{Common, Exit, text};
use crate::bus::Bus;
use crate::fault::Result;
use crate::mesh::point::{rounded, with_bar};
use crate::run::{Axis, Job, Sweep};

/// The terminal shows this many outputs and warnings at most. The table and the report have all.
const MOST_SHOWN: [usize; 2] = [5, 10];

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// A parameter or any key of the model, and its values: k=1,2,4 or k=LOW:HIGH:COUNT. Repeat it for all combinations
    #[arg(long, value_name = "K=VALUES", required = true, num_args = 1..)]
    vary: Vec<Axis>,
    /// The folder for the results, the table and the report [default: the model's stem plus .sweep]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Differentiate the outputs of every run by these parameters
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = super::trimmed)]
    sensitivity: Vec<String>,
    /// Give each run at least this many ranks, as a large model needs for its memory
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    ranks_per_run: u32,
    /// Solve all runs again, also those that an earlier sweep has finished
    #[arg(long)]
    fresh: bool,
}

/// A run's numbers, each under its dotted path in the summary.
type Numbers = IndexMap<String, Value>;

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Adds the numbers at and below a value. Lists count only if they are vectors.
fn flatten(path: String, value: &Value, numbers: &mut Numbers) {
    match value {
        Value::Object(inner) => inner.iter().for_each(|(key, value)| flatten(format!("{path}.{key}"), value, numbers)),
        Value::Array(list) if list.len() <= 3 && !path.contains("probes.") => {
            numbers.extend(
                ["x", "y", "z"].iter().zip(list).map(|(axis, value)| (format!("{path}.{axis}"), value.clone())),
            );
        }
        Value::Array(_) => {}
        _ => _ = numbers.insert(path, value.clone()),
    }
}

/// The outputs of a summary, and then their error bars and sensitivities.
fn numbers(summary: &Value) -> Numbers {
    let mut numbers = Numbers::new();
    let mut add = |path: &str, value: &Value| (!value.is_null()).then(|| flatten(path.to_owned(), value, &mut numbers));
    ["probes", "times", "parts", "channels"].into_iter().for_each(|key| _ = add(key, &summary[key]));
    let has_u = entries(&summary["subdomains"]).any(|(_, part)| !part["min"].is_null());
    let named = entries(&summary["fields"]).map(|(name, field)| (format!("fields.{name}."), field, true));
    for (prefix, owner, has_flows) in chain!([(String::new(), summary, has_u)], named) {
        for kind in ["boundaries", "interfaces"] {
            for (name, row) in entries(&owner[kind]) {
                let keys = ["flow", "volume_flow", "force"].into_iter().skip(usize::from(!has_flows));
                keys.for_each(|key| _ = add(&format!("{prefix}{kind}.{name}.{key}"), &row[key]));
            }
        }
        ["error", "uncertainty"].into_iter().for_each(|key| _ = add(&format!("{prefix}{key}"), &owner[key]));
    }
    for (key, slopes) in entries(&summary["sensitivities"]).filter(|it| it.0 != "parameters") {
        add(&format!("sensitivities.{key}"), slopes);
    }
    ["estimated_error", "unknowns", "iterations"].into_iter().for_each(|key| _ = add(key, &summary[key]));
    add("seconds", &summary["seconds"]["total"]);
    numbers
}

fn warnings(run: &Value) -> impl Iterator<Item = &str> {
    run["summary"]["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn table(runs: &[Value]) -> Table {
    let all = runs.iter().map(|run| numbers(&run["summary"])).collect_vec();
    let columns: IndexSet<&String> = all.iter().flat_map(IndexMap::keys).collect();
    let set = entries(&runs[0]["set"]).map(|(key, _)| format!("set.{key}"));
    let header = chain!(
        ["result".into()],
        set,
        ["status".into()],
        columns.iter().map(|&it| it.clone()),
        ["warnings", "reason"].map(String::from)
    );
    let row = |(run, numbers): (&Value, &Numbers)| {
        let (set, summary) = (entries(&run["set"]).map(|it| it.1.clone()), &run["summary"]);
        let outputs = columns.iter().map(|&column| numbers.get(column).cloned().unwrap_or_default());
        let remarks = [warnings(run).join("\n").into(), summary["reason"].clone()];
        chain!([run["result"].clone()], set, [summary["status"].clone()], outputs, remarks).collect()
    };
    (header.collect(), runs.iter().zip(&all).map(row).collect())
}

fn shown(value: &Value) -> String {
    value.as_f64().map_or_else(|| value.as_str().unwrap_or("-").to_owned(), rounded)
}

fn settings(run: &Value) -> String {
    entries(&run["set"]).map(|(key, value)| format!("{key} = {}", shown(value))).join(", ")
}

fn readable(runs: &[Value], files: &Files) -> String {
    let all = runs.iter().map(|run| numbers(&run["summary"])).collect_vec();
    let with =
        |test: fn(&str) -> bool| all.iter().flat_map(IndexMap::keys).filter(|it| test(it)).unique().collect_vec();
    let (probes, flows) =
        (with(|it| it.starts_with("probes.")), with(|it| it.starts_with("boundaries.") && it.ends_with(".flow")));
    let columns = probes.into_iter().chain(flows).take(MOST_SHOWN[0]).collect_vec();
    let unit = |column: &str| {
        let probe = column.strip_prefix("probes.")?;
        let mut units = runs.iter().flat_map(|run| entries(&run["summary"]["units"]));
        units
            .find(|it| probe.strip_prefix(it.0.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))?
            .1
            .as_str()
    };
    let title = |column: &&String| {
        let name = column.trim_start_matches("probes.").trim_start_matches("boundaries.");
        unit(column).map_or_else(|| name.to_owned(), |unit| format!("{name}, {unit}"))
    };
    let header =
        chain!(entries(&runs[0]["set"]).map(|it| it.0.clone()), columns.iter().map(title), ["status".to_owned()]);
    let rows = runs.iter().zip(&all).map(|(run, numbers)| {
        let output = |column: &&String| {
            let bar = numbers.get(&format!("uncertainty.{}", column.strip_suffix(".flow").unwrap_or(column)));
            let value = numbers.get(*column).and_then(Value::as_f64);
            value.map_or("-".to_owned(), |value| with_bar(value, bar.map(|it| it.as_f64().unwrap_or(f64::INFINITY))))
        };
        let set = entries(&run["set"]).map(|it| shown(it.1));
        chain!(set, columns.iter().map(output), [shown(&run["summary"]["status"])]).collect()
    });
    let places = format!("The table is in {}, and the report in {}", files.table.display(), files.page.display());
    text::paragraphs([text::table_of_any_width(header.collect(), rows), Some(places)], &[])
}

/// Logs each warning and each failure once, with the first run that has it.
fn complain(runs: &[Value]) {
    let of_runs = |texts: fn(&Value) -> Vec<&str>| {
        let mut all = IndexMap::<&str, Vec<&Value>>::new();
        runs.iter().for_each(|run| texts(run).into_iter().for_each(|text| all.entry(text).or_default().push(run)));
        let more = all.len().checked_sub(MOST_SHOWN[1] + 1).map(|more| format!("the table has {} more", more + 1));
        let lines = all.into_iter().take(MOST_SHOWN[1]).map(|(text, with)| match with.len() {
            1 => format!("with {}: {text}", settings(with[0])),
            count if count == runs.len() => format!("in all runs: {text}"),
            count => format!("with {}, and in {} more run(s): {text}", settings(with[0]), count - 1),
        });
        lines.chain(more).collect_vec()
    };
    of_runs(|run| warnings(run).collect()).iter().for_each(|line| log::warn!("{line}"));
    let failures = of_runs(|run| run["summary"]["reason"].as_str().into_iter().filter(|_| has_failed(run)).collect());
    failures.iter().for_each(|line| log::error!("{line}"));
}

fn has_failed(run: &Value) -> bool {
    run["summary"]["status"] == "failed"
}

pub async fn execute(bus: &Bus<'_>, arguments: Arguments) -> Exit {
    let Arguments { common, vary: axes, output, sensitivity: sensitivities, ranks_per_run, fresh: is_fresh } =
        arguments;
    let census = study::start(bus, common.threads, "run the same command again to go on").await;
    let folder = output.unwrap_or_else(|| super::named_after(&common.model, "sweep"));
    let sweep = Sweep {
        job: Job { sensitivities, ..common.job() },
        axes,
        folder,
        ranks_a_run: ranks_per_run as usize,
        is_fresh,
    };
    let outcome: Result<Exit> = async {
        let plan = sweep.plan(bus).await?;
        let files = Files::claim(bus, &sweep.folder, "sweep").await?;
        let Some((record, files)) = Box::pin(sweep.carry_out(bus, &census, plan)).await.zip(files) else {
            return Ok(Exit::Solved);
        };
        let runs = record["runs"].as_array().expect("a sweep has runs");
        let printed = if common.json { format!("{record:#}") } else { readable(runs, &files) };
        files.write(&record, table(runs))?;
        complain(runs);
        Ok(text::print(&printed, if runs.iter().any(has_failed) { Exit::Failed } else { Exit::Solved }))
    }
    .await;
    outcome.unwrap_or_else(|fault| study::fail(bus, &fault))
}
