//! The curves of the page: convergence and probes.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1};
use serde_json::{Value, json};

use super::outputs::{entries, short};
use super::spread;
use crate::fault::Result;
use crate::store::Stored;

const MAX_INTERFACES: usize = 40;
const MAX_PROBES: usize = 40;
/// A probe with `each` is drawn for this many parts, from that of the highest value to that of the lowest.
const MAX_PARTS: usize = 8;
/// A line probe is drawn at this many times.
const MAX_PROFILES: usize = 6;
/// The most points of all curves of one kind together, and of one curve.
const POINTS: [usize; 2] = [15_000, 2000];

/// The error curves of the last solve. The interfaces that were slowest come first.
pub fn convergence(stored: &Stored) -> Result<Value> {
    let (names, errors) = (stored.texts("convergence/interfaces")?, stored.table("convergence/interface_error")?);
    let slowness = |errors: &ArrayView1<f64>| errors.iter().map(|error| error.max(1e-20).ln()).sum::<f64>();
    let columns = names.iter().zip(errors.columns()).sorted_by(|a, b| slowness(&b.1).total_cmp(&slowness(&a.1)));
    let most = points_each(names.len().min(MAX_INTERFACES));
    let rounds = |errors: &[f64]| curve(|round| round as f64, errors, most);
    let interface = |(name, errors): (&String, ArrayView1<f64>)| json!([name, rounds(&errors.to_vec())]);
    Ok(json!({
        "overall": rounds(&stored.numbers("convergence/error")?),
        "interfaces": columns.take(MAX_INTERFACES).map(interface).collect_vec(),
        "omitted": names.len().saturating_sub(MAX_INTERFACES),
        "newton": curve(|step| step as f64 + 1.0, &stored.numbers("convergence/newton")?, most),
    }))
}

/// The charts of the probes that have a curve: the lines, and in a transient result all probes.
pub fn probes(stored: &Stored, summary: &Value) -> Result<Value> {
    let times = stored.numbers("times")?;
    let drawn = entries(&summary["probes"]).filter(|(_, value)| value.is_array() || times.len() > 1).collect_vec();
    let charts = drawn.len().min(MAX_PROBES);
    let read = |name: &str| {
        let (values, line) = stored.probe(name)?;
        if values.nrows() != times.len() || values.ncols() == 0 {
            return Err(stored.damaged(format!("probe \"{name}\" lacks values")));
        }
        Ok((values, line))
    };
    let history = |values: &Array2<f64>, most| curve(|row| times[row], &values.column(0).to_vec(), most);
    let chart = |&(name, value): &(&String, &Value)| -> Result<Value> {
        if let Some(parts) = value.as_object() {
            let size = |part: &str| parts[part].as_f64().unwrap_or(f64::NEG_INFINITY);
            let ranked = parts.keys().sorted_by(|a, b| size(b).total_cmp(&size(a))).collect_vec();
            let chosen = spread(ranked.len(), MAX_PARTS).into_iter().map(|rank| ranked[rank]);
            let most = points_each(charts * parts.len().min(MAX_PARTS));
            let curves = chosen.map(|part| Ok(json!([part, history(&read(&format!("{name}.{part}"))?.0, most)])));
            return Ok(json!({ "name": name, "parts": curves.collect::<Result<Value>>()?, "of": parts.len() }));
        }
        let (values, line) = read(name)?;
        let Some(ends) = line else {
            return Ok(json!({ "name": name, "history": history(&values, points_each(charts)) }));
        };
        let rows = spread(times.len(), MAX_PROFILES);
        let (along, most) = (|point| point as f64 / (values.ncols() - 1) as f64, points_each(charts * rows.len()));
        let profile = |&row: &usize| json!([times[row], curve(along, &values.row(row).to_vec(), most)]);
        Ok(json!({ "name": name, "line": ends, "profiles": rows.iter().map(profile).collect_vec() }))
    };
    let charts: Vec<Value> = drawn.iter().take(MAX_PROBES).map(chart).try_collect()?;
    Ok(json!({ "charts": charts, "omitted": drawn.len().saturating_sub(MAX_PROBES) }))
}

fn points_each(curves: usize) -> usize {
    (POINTS[0] / curves.max(1)).min(POINTS[1])
}

/// The indices of about `most` values: the ends, and the lowest and the highest of each stretch.
pub fn peaks(y: &[f64], most: usize) -> Vec<usize> {
    let stretch = if y.len() <= most { 1 } else { (2 * y.len()).div_ceil(most.max(1)) };
    let extremes = (0..y.len()).step_by(stretch).flat_map(|start| {
        let indices = start..y.len().min(start + stretch);
        let (low, high) = indices.minmax_by(|&a, &b| y[a].total_cmp(&y[b])).into_option().expect("it is not empty");
        [low, high]
    });
    let ends = [0, y.len().saturating_sub(1)].into_iter().filter(|_| !y.is_empty());
    extremes.chain(ends).sorted().dedup().collect()
}

/// Thins a curve to about `most` points, and loses no peak.
fn curve(x: impl Fn(usize) -> f64, y: &[f64], most: usize) -> Vec<[f64; 2]> {
    peaks(y, most).into_iter().map(|index| [short(x(index)), short(y[index])]).collect()
}

#[cfg(test)]
mod tests {
    use super::curve;

    #[test]
    fn a_thinned_curve_keeps_its_ends_and_a_spike() {
        let mut values = vec![1.0; 100_000];
        (values[31_415], values[27_182]) = (9.0, -4.0);
        let points = curve(|index| index as f64, &values, 100);
        assert!(points.len() <= 102 && points.is_sorted_by_key(|point| point[0]));
        assert!([[0.0, 1.0], [27_182.0, -4.0], [31_415.0, 9.0], [99_999.0, 1.0]].iter().all(|it| points.contains(it)));
    }
}
