//! The page that compares the runs of a sweep or a fit.

mod fit;
mod sweep;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::outputs::{entries, items};
use crate::fault::{Fault, Place, Result};

const VERSION: u64 = 1;
/// The most different warnings or reasons that a page lists, and the most letters of each.
const MAX_MESSAGES: usize = 100;
const MAX_LETTERS: usize = 1000;

const SCRIPTS: [&str; 2] = [include_str!("../page/sweep.js"), include_str!("../page/fit.js")];

#[derive(Deserialize)]
struct Run {
    set: Map<String, Value>,
    summary: Map<String, Value>,
}

/// The page of a sweep or a fit, from the JSON that it stores.
pub fn study_page(study: &Value) -> Result<String> {
    page(study).map_err(|cause| Fault::run(format!("cannot make the report: {cause}")))
}

/// Whether a file starts as JSON does, and so is no result.
pub fn is_study(path: &Path) -> bool {
    let starts_so = |file| Some(without_mark(BufReader::new(file).fill_buf().ok()?).trim_ascii().starts_with(b"{"));
    path.is_file() && fs::File::open(path).ok().and_then(starts_so) == Some(true)
}

/// The page of the sweep or the fit that is stored in a file.
pub fn stored_page(path: &Path) -> Result<String> {
    let refusal = |cause: String| Fault::input(&Place { source: path.display().to_string(), line: None }, cause);
    let bytes = fs::read(path).map_err(|error| refusal(format!("cannot read it: {error}; check the path")))?;
    page(&serde_json::from_slice(without_mark(&bytes)).map_err(damaged).map_err(refusal)?).map_err(refusal)
}

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("the study is damaged: {cause}; copy it again, or run the study again")
}

fn page(study: &Value) -> Result<String, String> {
    let is_fit = match study["format"].as_str() {
        Some("sciagents-sweep") => false,
        Some("sciagents-fit") => true,
        _ => return Err("not a result or a study; name a run's .hdf file, or a sweep.json or fit.json".into()),
    };
    match study["version"].as_u64() {
        Some(VERSION) => {}
        Some(version) if version > VERSION => {
            return Err(format!("its format {version} is newer than {VERSION}; update the program"));
        }
        _ => return Err(damaged("it has no valid `version`")),
    }
    let runs: Vec<Run> = entry(study, "runs")?;
    if let Some(index) = runs.iter().position(|run| !run.summary.get("status").is_some_and(Value::is_string)) {
        return Err(damaged(format!("run {} has no status", index + 1)));
    }
    let (sets, summaries): (Vec<_>, Vec<_>) = runs.into_iter().map(|run| (run.set, Value::Object(run.summary))).unzip();
    let mut data = if is_fit { fit::data(study)? } else { sweep::data(&sets, &summaries) };
    data["title"] = json!(study["title"].as_str());
    data["runWarnings"] = tally(summaries.iter().map(|it| items(&it["warnings"]).iter().filter_map(Value::as_str)));
    for key in ["labels", "units"] {
        let texts = summaries.iter().flat_map(|summary| entries(&summary[key])).filter(|(_, text)| text.is_string());
        data[key] = texts.map(|(name, text)| (name.clone(), text.clone())).collect();
    }
    Ok(super::assembled(data, SCRIPTS[usize::from(is_fit)]))
}

fn entry<'s, T: Deserialize<'s>>(study: &'s Value, key: &str) -> Result<T, String> {
    T::deserialize(&study[key]).map_err(|error| damaged(format!("`{key}`: {error}")))
}

fn clipped(text: &str) -> String {
    text.char_indices().nth(MAX_LETTERS).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// The different messages of the runs, each with the runs that gave it.
fn tally<'s>(messages: impl Iterator<Item = impl IntoIterator<Item = &'s str>>) -> Value {
    let mut runs: IndexMap<&str, Vec<usize>> = IndexMap::new();
    for (run, messages) in messages.enumerate() {
        messages.into_iter().for_each(|message| runs.entry(message).or_default().push(run));
    }
    runs.sort_by_key(|_, runs| std::cmp::Reverse(runs.len()));
    let listed: Vec<_> = runs.iter().take(MAX_MESSAGES).map(|(message, runs)| (clipped(message), runs)).collect();
    json!({ "listed": listed, "omitted": runs.len().saturating_sub(MAX_MESSAGES) })
}
