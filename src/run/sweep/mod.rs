//! Runs a model for all combinations of some values. Groups of ranks take the runs side by side, and each run starts from
//! the baseline of the one before.

mod axis;
mod order;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::{Itertools, izip};
use serde_json::{Value, json};

pub use axis::Axis;
use axis::{MAX_RUNS, number};
use order::Common;

use super::baseline::solve_after;
use super::sensitivity::check_parameters;
use super::{Census, Job};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Place, Result};
use crate::model::Model;
use crate::protocol::Topic;
use crate::store::Stored;

/// A sweep is refused if the model cannot be read for any of this many runs, spread over it.
const TRIED_ROWS: usize = 50;
const LONGEST_NAME: usize = 120;

/// For each axis, the index of its value in one run.
type Row = Vec<usize>;

pub struct Sweep {
    pub job: Job,
    pub axes: Vec<Axis>,
    pub folder: PathBuf,
    /// The least ranks for each run.
    pub ranks_a_run: usize,
    /// Whether the results of an earlier sweep are solved again.
    pub is_fresh: bool,
}

/// A sweep whose model has been read, with what the root has found of it.
pub struct Plan {
    pub title: Option<String>,
    common: Vec<Common>,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

impl Sweep {
    fn rows(&self) -> impl Iterator<Item = Row> {
        self.axes.iter().map(|axis| 0..axis.values.len()).multi_cartesian_product()
    }

    fn settings<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = String> {
        izip!(&self.axes, row).map(|(axis, &index)| format!("{}={}", axis.key, axis.values[index]))
    }

    fn job_of(&self, row: &Row) -> Job {
        let overrides = self.job.overrides.iter().cloned().chain(self.settings(row)).collect();
        Job { overrides, is_in_study: true, stays_in_place: true, history: None, ..self.job.clone() }
    }

    fn model_of(&self, row: &Row) -> Result<Model> {
        self.job_of(row).read_model()
    }

    /// The name of a run's result: its settings, as far as any file system and any shell can take them.
    fn name_of(&self, row: &Row) -> String {
        let text = self.settings(row).join(",");
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_=,.+-".contains(letter);
        let name: String = text.chars().map(|it| if is_plain(it) { it } else { '_' }).take(LONGEST_NAME).collect();
        let mark = if name == text { String::new() } else { format!("-{:.8}", blake3::hash(text.as_bytes()).to_hex()) };
        format!("{name}{mark}.hdf")
    }

    fn inspect(&self) -> Result<(Option<String>, Vec<Common>)> {
        let place = |key: &str| Place { source: format!("--vary {key}"), line: None };
        if let Some(axis) = self.axes.iter().duplicates_by(|it| it.key.trim_start_matches("parameters.")).next() {
            return Err(Fault::input(&place(&axis.key), "this key is varied twice; list all its values in one --vary"));
        }
        let is_set = |axis: &&Axis| self.job.overrides.iter().any(|it| it.split('=').next() == Some(&axis.key));
        self.axes.iter().filter(is_set).for_each(|it| log::warn!("--vary {0} takes the place of --set {0}", it.key));
        let count: f64 = self.axes.iter().map(|axis| axis.values.len() as f64).product();
        if count > MAX_RUNS as f64 {
            let cause = format!("the values make {count} runs, and the limit is {MAX_RUNS}; vary fewer");
            return Err(Fault::input(&place(&self.axes[0].key), cause));
        }
        let mut first_fault = None;
        for row in self.rows().step_by((count as usize).div_ceil(TRIED_ROWS)) {
            match self.model_of(&row) {
                Ok(model) => {
                    check_parameters(&model, &self.job.sensitivities)?;
                    return Ok((model.title.clone(), self.classify(&row, &model)));
                }
                Err(fault) => _ = first_fault.get_or_insert(self.reworded(&row, fault)),
            }
        }
        Err(first_fault.expect("a sweep has runs"))
    }

    /// A run's fault, which speaks of the option that the user has typed.
    fn reworded(&self, row: &Row, mut fault: Fault) -> Fault {
        for message in &mut fault.messages {
            self.settings(row)
                .for_each(|it| *message = message.replace(&format!("--set {it}:"), &format!("--vary {it}:")));
        }
        fault
    }

    /// Refuses a sweep none of whose runs could start.
    pub async fn plan(&self, bus: &Bus<'_>) -> Result<Plan> {
        let found = bus.agree(bus.is_root().then(|| self.inspect()).transpose()).await.map_err(Agreed::into_fault)?;
        let (title, common) = bus.broadcast(Topic::Survey, found).await;
        Ok(Plan { title, common })
    }

    /// The summary of a run that an earlier sweep has finished, if nothing has changed since. Nobody can tell that of an
    /// outside solver, whose runs are kept only from a sweep that did not come to its end.
    fn finished(&self, row: &Row) -> Option<Value> {
        let path = self.folder.join(self.name_of(row));
        let (written, model) = (modified(&path).filter(|_| !self.is_fresh)?, self.model_of(row).ok()?);
        let is_older = |file: &Path| modified(file).is_some_and(|it| it < written);
        let record = self.folder.join("sweep.json");
        let is_current = model.large_files().into_iter().all(is_older)
            && (!model.has_outside_parts() || !record.exists() || is_older(&record));
        let stored =
            Stored::open(&path).ok().filter(|it| is_current && it.is_finished_run_of(&model, self.job.refinements))?;
        let mut summary: Value = serde_json::from_str(&stored.texts("summary").ok()?.concat()).ok()?;
        let known =
            summary["sensitivities"]["parameters"].as_object().map(|it| it.keys().collect_vec()).unwrap_or_default();
        let is_whole = known.into_iter().eq(self.job.sensitivities.iter().unique()) && summary["status"] != "failed";
        is_whole.then(|| summary.take())
    }

    /// Solves these rows in turn. The group's root gets their summaries as JSON.
    async fn solve(&self, bus: &Bus<'_>, census: &Census, rows: Vec<Row>, common: &[Common]) -> Vec<(Row, String)> {
        let (mut summaries, mut baseline) = (Vec::new(), None);
        for (index, row) in rows.iter().enumerate() {
            let is_alike =
                |last: &Row| izip!(last, row, common).all(|(a, b, &common)| a == b || common > Common::Nothing);
            baseline.take_if(|_| !rows[..index].last().is_some_and(is_alike));
            let (job, path) = (self.job_of(row), self.folder.join(self.name_of(row)));
            let summary = match solve_after(bus, census, (&job, &path), &mut baseline).await {
                Ok(summary) => summary.map(|summary| json!(summary)),
                Err(fault) => Some(json!({ "status": "failed", "reason": self.reworded(row, fault).to_string() })),
            };
            if let Some(summary) = summary.filter(|_| bus.is_root()) {
                let (settings, status) =
                    (self.settings(row).join(", "), summary["status"].as_str().unwrap_or_default());
                log::info!("{settings}: {status} ({} of {})", index + 1, rows.len());
                summaries.push((row.clone(), summary.to_string()));
            }
        }
        summaries
    }

    /// Solves the runs that are still to do. The root gets the record of all runs.
    pub async fn carry_out(&self, bus: &Bus<'_>, census: &Census, Plan { title, common }: Plan) -> Option<Value> {
        let mut known = std::collections::HashMap::new();
        if bus.is_root() {
            known.extend(self.rows().filter_map(|row| Some((self.finished(&row)?, row))).map(|(it, row)| (row, it)));
            (!known.is_empty()).then(|| log::info!("{} run(s) are kept from an earlier sweep", known.len()));
        }
        let open = bus.is_root().then(|| self.rows().filter(|row| !known.contains_key(row)).collect_vec());
        let outdated = open.iter().flatten().filter(|row| self.folder.join(self.name_of(row)).exists()).count();
        (outdated > 0).then(|| log::info!("{outdated} earlier result(s) of other files or options are solved again"));
        let open: Vec<Row> = bus.broadcast(Topic::Survey, open).await;
        let groups = (bus.ranks() / self.ranks_a_run).min(open.len()).max(1);
        let first = |group: usize| group * bus.ranks() / groups;
        let group = (0..groups).rfind(|&group| first(group) <= bus.rank()).expect("the first group starts at the root");
        let rows = self.share(open, &common, [group, groups]);
        let solve =
            async |own: &Bus<'_>| self.solve(own, &census.of_group(own, bus.ranks()).await, rows, &common).await;
        let solved = bus.in_group(first(group)..first(group + 1), solve).await;

        let solved = bus.gather(Topic::Readings, solved).await?.into_iter().flatten();
        known.extend(solved.map(|(row, text)| (row, serde_json::from_str(&text).expect("it was written as JSON"))));
        let runs = self.rows().map(|row| {
            let value =
                |text: &str| number(text).map_or_else(|| text.trim_matches(['"', '\'']).into(), whole_if_possible);
            let set: Value =
                izip!(&self.axes, &row).map(|(axis, &index)| (&axis.key, value(&axis.values[index]))).collect();
            match known.remove(&row).expect("every run has a summary") {
                summary if summary["status"] == "failed" => json!({ "set": set, "summary": summary }),
                summary => json!({ "set": set, "result": self.name_of(&row), "summary": summary }),
            }
        });
        Some(json!({ "format": "sciagents-sweep", "version": 1, "title": title, "runs": runs.collect_vec() }))
    }
}

fn whole_if_possible(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 1e15 { (number as i64).into() } else { number.into() }
}
