//! `sciagents probe`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use itertools::Itertools;

use super::text;
use crate::fault::{Fault, Place, Result};
use crate::mesh::point::rounded;
use crate::run::{Answer, Inquiry};

const EXAMPLES: &str = "\
Examples:
  sciagents probe plate.hdf --at 0.1,0.02 --at -0.1,0.02
  sciagents probe plate.hdf --line 0,0 0.1,0 --points 11 --of 'u - 273.15' --time 60 --json";

#[derive(Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("where").required(true).args(["at", "line"])))]
pub struct Arguments {
    /// The result file of a run
    #[arg(allow_hyphen_values = true)]
    result: PathBuf,
    /// A point; repeat it for more
    #[arg(long, value_name = "X,Y[,Z]", allow_hyphen_values = true)]
    at: Vec<String>,
    /// The two ends of a line: X0,Y0 X1,Y1 or X0,Y0:X1,Y1
    #[arg(long, value_name = "FROM TO", allow_hyphen_values = true)]
    line: Option<String>,
    // An option with an optional second value that may start with `-` would swallow the next option.
    #[arg(hide = true, allow_hyphen_values = true, value_name = "TO")]
    end: Option<String>,
    /// The points on the line
    #[arg(long, value_name = "N", default_value_t = 101, conflicts_with = "at", value_parser = clap::value_parser!(u32).range(2..=1_000_000))]
    points: u32,
    /// An expression of the fields, as in a probe
    #[arg(long, value_name = "EXPRESSION", default_value = "u", allow_hyphen_values = true)]
    of: String,
    /// The time [default: the last]
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    time: Option<f64>,
    /// Read only in these parts; `*` is a wildcard
    #[arg(long, value_name = "PATTERN")]
    subdomain: Vec<String>,
    /// Print the values as JSON
    #[arg(long)]
    json: bool,
}

/// The numbers in a text, which may have the brackets of a model file.
fn numbers(text: &str) -> Option<Vec<f64>> {
    let words = text.split([',', ':', ';', ' ', '[', ']', '(', ')']).filter(|word| !word.is_empty());
    words.map(|word| word.replace('−', "-").parse().ok().filter(|it: &f64| it.is_finite())).collect()
}

fn refusal(option: &str, text: &str, form: &str) -> Fault {
    Fault::input(&Place { source: format!("{option} {text}"), line: None }, format!("expected {form}"))
}

fn along(line: &str, count: u32) -> Result<Vec<Vec<f64>>> {
    let ends = numbers(line).filter(|it| matches!(it.len(), 4 | 6) && it[..it.len() / 2] != it[it.len() / 2..]);
    let ends = ends.ok_or_else(|| refusal("--line", line, "two different ends, such as 0,0 1,0.5"))?;
    let (from, to) = ends.split_at(ends.len() / 2);
    let point = |share: f64| from.iter().zip(to).map(|(from, to)| from + share * (to - from)).collect();
    Ok((0..count).map(|index| point(f64::from(index) / f64::from(count - 1))).collect())
}

pub fn execute(
    Arguments { mut result, at, line, mut end, points, of, time, subdomain, json }: Arguments,
) -> Result<String> {
    // After `--line FROM TO RESULT`, the two that stand alone come in the other order.
    if let Some(end) = end.as_mut().filter(|end| numbers(end).is_none() && !result.exists()) {
        result = std::mem::replace(end, result.display().to_string()).into();
    }
    let stray = end.clone().filter(|end| line.is_none() || end.starts_with("--"));
    if let Some(source) = Some(result.display().to_string()).filter(|it| it.starts_with("--")).or(stray) {
        return Err(Fault::input(&Place { source, line: None }, "unexpected argument; see `sciagents probe --help`"));
    }
    let point = |text: &String| {
        numbers(text).filter(|it| matches!(it.len(), 2 | 3)).ok_or_else(|| refusal("--at", text, "X,Y or X,Y,Z"))
    };
    let points = match &line {
        Some(line) => along(&[line].into_iter().chain(&end).join(" "), points)?,
        None => Fault::collect(at.iter().map(point))?,
    };
    let answer = Inquiry { points, is_line: line.is_some(), of, time, subdomains: subdomain }.answer(&result)?;
    Ok(if json { serde_json::to_string_pretty(&answer).expect("it holds plain data") } else { readable(&answer) })
}

fn readable(Answer { of, time, points, values, subdomains, warnings }: &Answer) -> String {
    let header = time.map_or(of.clone(), |time| format!("{of} at t = {}", rounded(time)));
    let rows = itertools::izip!(points, values, subdomains).map(|(point, &value, part)| {
        let value = if part.is_some() { rounded(value) } else { "-".into() };
        [format!("({})", point.iter().map(|&x| rounded(x)).join(", ")), value, part.clone().unwrap_or("-".into())]
    });
    text::paragraphs([text::table(["point", &header, "subdomain"], rows)], warnings)
}
