//! The parameters of a fit, and its residuals by probe.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::entry;
use crate::mesh::point::with_bar;
use crate::report::charts::peaks;
use crate::report::outputs::{items, short};
use crate::report::spread;

const MAX_PROBES: usize = 40;
/// The most measurements that are drawn of all probes together, and of one.
const POINTS: [usize; 2] = [30_000, 3000];
/// More series than there are colours are drawn as one.
const MAX_SERIES: usize = 8;

#[derive(Deserialize, Serialize)]
struct Parameter {
    value: Option<f64>,
    standard_error: Option<f64>,
    model_error: Option<f64>,
    start: Option<f64>,
    bounds: [Option<f64>; 2],
    at_bound: bool,
}

#[derive(Deserialize)]
struct Residual {
    probe: String,
    line: usize,
    t: Option<f64>,
    #[serde(default)]
    set: Map<String, Value>,
    measured: f64,
    computed: Option<f64>,
}

impl Residual {
    fn value(&self) -> f64 {
        self.computed.map_or(f64::NAN, |computed| computed - self.measured)
    }

    /// The time, or the value of a parameter.
    fn number(&self, name: &str) -> Option<f64> {
        if name == "t" { self.t } else { self.set.get(name)?.as_f64() }
    }
}

pub fn data(study: &Value) -> Result<Value, String> {
    let (parameters, residuals): (IndexMap<String, Parameter>, Vec<Residual>) =
        (entry(study, "parameters")?, entry(study, "residuals")?);
    let mut probes: IndexMap<&str, Vec<&Residual>> = IndexMap::new();
    residuals.iter().for_each(|row| probes.entry(&row.probe).or_default().push(row));
    let most = (POINTS[0] / probes.len().clamp(1, MAX_PROBES)).min(POINTS[1]);
    let parameter = |(name, found): (&String, &Parameter)| json!({ "name": name, "printed": found.value.map(|it| with_bar(it, found.standard_error)), "found": found });
    Ok(json!({
        "status": entry::<String>(study, "status")?,
        "reason": entry::<Option<String>>(study, "reason")?,
        "warnings": entry::<Vec<String>>(study, "warnings")?,
        "parameters": parameters.iter().map(parameter).collect_vec(),
        "correlation": entry::<Option<Vec<Vec<Option<f64>>>>>(study, "correlation")?,
        "measurements": residuals.len(),
        "runs": items(&study["runs"]).len(),
        "probes": probes.iter().take(MAX_PROBES).map(|(name, rows)| probe(name, rows, most)).collect_vec(),
        "omitted": probes.len().saturating_sub(MAX_PROBES),
    }))
}

/// The statistics of all of a probe's residuals, and about `most` of them to draw.
fn probe(name: &str, rows: &[&Residual], most: usize) -> Value {
    // The abscissa is whichever number takes the most values, or else the line of the data file.
    let values = |name: &str| {
        let numbers: Option<Vec<f64>> = rows.iter().map(|row| row.number(name)).collect();
        numbers.map_or(0, |numbers| numbers.iter().map(|it| it.to_bits()).unique().count())
    };
    let names = rows[0].set.keys().map(String::as_str).chain(["t"]);
    let along = names.max_by_key(|name| values(name)).filter(|name| values(name) > 1);
    let x = |row: &Residual| along.and_then(|name| row.number(name)).unwrap_or(row.line as f64);

    let has_times = values("t") > 1;
    let mut series: IndexMap<String, Vec<&Residual>> = IndexMap::new();
    for &row in rows {
        let time = row.t.filter(|_| has_times).map(|time| ("t", json!(time)));
        let others = row.set.iter().map(|(name, value)| (name.as_str(), value.clone())).chain(time);
        let others = others.filter(|(name, _)| Some(*name) != along).collect_vec();
        series.entry(json!(others).to_string()).or_default().push(row);
    }
    let is_mixed = series.len() > MAX_SERIES;
    if is_mixed {
        series = IndexMap::from([("[]".to_owned(), rows.to_vec())]);
    }
    let most = most / series.len();
    let thinned = |(set, mut rows): (String, Vec<&Residual>)| {
        rows.sort_by(|a, b| x(a).total_cmp(&x(b)));
        // An even sample shows the scatter, and the peaks show the outliers.
        let outliers = peaks(&rows.iter().map(|row| row.value()).collect_vec(), most / 20);
        let kept = spread(rows.len(), most).into_iter().chain(outliers).sorted().dedup().map(|index| rows[index]);
        let point = |row: &Residual| [x(row), row.measured, row.computed.unwrap_or(f64::NAN), row.value()].map(short);
        json!({ "set": set.parse::<Value>().ok(), "points": kept.map(point).collect_vec() })
    };

    let known = || rows.iter().filter(|row| row.computed.is_some());
    let mean = |power: i32| known().map(|row| row.value().powi(power)).sum::<f64>() / known().count() as f64;
    let largest = known().max_by(|a, b| a.value().abs().total_cmp(&b.value().abs()));
    json!({
        "name": name,
        "count": rows.len(),
        "mean": mean(1),
        "rms": mean(2).sqrt(),
        "largest": largest.map(|row| row.value()),
        "line": largest.map(|row| row.line),
        "along": along,
        "isMixed": is_mixed,
        "series": series.into_iter().map(thinned).collect_vec(),
    })
}
