//! `sciagents fit`.

use std::path::PathBuf;

use clap::Args;
use itertools::{Itertools, chain};
use serde_json::Value;

use super::study::{self, Files, Table};
use super::{Common, Exit, text};
use crate::bus::Bus;
use crate::fault::Result;
use crate::mesh::point::{rounded, significant, with_bar};
use crate::run::{Fit, Free};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// The parameters to find, each perhaps with bounds: h or h=1:100. Their values in the model are the first guess
    #[arg(long, value_name = "K[=LOW:HIGH]", required = true, num_args = 1.., value_delimiter = ',')]
    free: Vec<Free>,
    /// The measurements: a table whose columns are named for probes, for t, or for parameters that differ from row to row
    #[arg(long, value_name = "FILE")]
    data: PathBuf,
    /// Say what a column of the data is: --column "TC 1=core"
    #[arg(long, value_name = "HEADER=NAME", value_parser = renaming)]
    column: Vec<(String, String)>,
    /// Leave a column of the data out
    #[arg(long, value_name = "HEADER")]
    ignore: Vec<String>,
    /// The folder for the fitted results, the residuals and the report [default: the model's stem plus .fit]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

fn renaming(text: &str) -> Result<(String, String), &'static str> {
    let (header, name) = text.rsplit_once('=').ok_or("expected HEADER=NAME, such as \"TC 1=core\"")?;
    Ok((header.trim().to_owned(), name.trim().to_owned()))
}

fn table(record: &Value) -> Table {
    let (rows, runs) = (record["residuals"].as_array().expect("a fit has residuals"), &record["runs"]);
    let set = || runs[0]["set"].as_object().into_iter().flatten().map(|it| it.0);
    let keys =
        ["line", "probe", "t", "measured", "computed", "residual"].into_iter().filter(|key| rows[0].get(key).is_some());
    let header = chain!(["result".to_owned()], set().map(|key| format!("set.{key}")), keys.clone().map(String::from));
    let of_run = |(run, rows): (usize, &[Value])| {
        let result = &record["runs"][run]["result"];
        let cells = |row: &Value| {
            chain!([result], set().map(|key| &row["set"][key]), keys.clone().map(|key| &row[key])).cloned().collect()
        };
        rows.iter().map(cells).collect_vec()
    };
    (header.collect(), rows.chunk_by(|a, b| a["set"] == b["set"]).enumerate().flat_map(of_run).collect())
}

fn readable(record: &Value, files: &Files) -> String {
    let entries = |key: &str| record[key].as_object().into_iter().flatten();
    let short = |value: &Value, digits: usize| value.as_f64().map_or("-".to_owned(), |it| significant(it, digits));
    let parameters = entries("parameters").map(|(name, it)| {
        let value = it["value"].as_f64().unwrap_or(f64::NAN);
        let found = match it["standard_error"].as_f64() {
            _ if it["at_bound"] == true => format!("{} (at its bound)", rounded(value)),
            None => format!("{} (no standard error)", rounded(value)),
            error => with_bar(value, error),
        };
        [name.clone(), found, short(&it["model_error"], 1), short(&it["start"], 6)]
    });
    let misses = entries("rms").map(|(name, it)| [name.clone(), short(it, 3)]);
    let count = record["residuals"].as_array().map_or(0, Vec::len);
    let verb = if record["status"] == "failed" { "FAILED to fit" } else { "Fitted" };
    let headline = format!("{verb} {count} measurement(s). The report is in {}", files.page.display());
    let paragraphs = [
        Some(record["title"].as_str().into_iter().chain([headline.as_str()]).join("\n")),
        text::table(["parameter", "value ± standard error", "model's error", "first guess"], parameters),
        text::table(["probe", "root mean square of the residuals"], misses),
    ];
    text::paragraphs(paragraphs, &warnings(record))
}

fn warnings(record: &Value) -> Vec<String> {
    serde_json::from_value(record["warnings"].clone()).unwrap_or_default()
}

pub async fn execute(bus: &Bus<'_>, Arguments { common, free, data, column, ignore, output }: Arguments) -> Exit {
    let census = study::start(bus, common.threads, "to go on, give the last values above with --set").await;
    let folder = output.unwrap_or_else(|| super::named_after(&common.model, "fit"));
    let fit = Fit { job: common.job(), free, data, renamed: column, ignored: ignore, folder };
    let outcome: Result<Exit> = async {
        let plan = fit.plan(bus).await?;
        let files = Files::claim(bus, &fit.folder, "fit").await?;
        let Some((record, files)) = Box::pin(fit.carry_out(bus, &census, plan)).await?.zip(files) else {
            return Ok(Exit::Solved);
        };
        let printed = if common.json { format!("{record:#}") } else { readable(&record, &files) };
        files.write(&record, table(&record))?;
        warnings(&record).iter().filter(|_| common.json).for_each(|warning| log::warn!("{warning}"));
        let failure = record["reason"].as_str().inspect(|reason| log::error!("{reason}"));
        Ok(text::print(&printed, if failure.is_some() { Exit::Failed } else { Exit::Solved }))
    }
    .await;
    outcome.unwrap_or_else(|fault| study::fail(bus, &fault))
}
