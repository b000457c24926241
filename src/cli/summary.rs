//! The summary of a run, for people.

use indexmap::IndexMap;
use itertools::Itertools;

use super::text;
use crate::mesh::point::{rounded, significant};
use crate::run::{BoundaryFlow, FieldSummary, InterfaceFlow, ProbeValue, Status, Summary};

pub fn readable(summary: &Summary, output: &str) -> String {
    let mut paragraphs = vec![Some(summary.title.iter().chain([&headline(summary, output)]).join("\n"))];
    if !summary.balance.is_nan() {
        paragraphs.extend(readings(summary));
        let has_u = summary.subdomains.values().any(|range| !range.min.is_nan())
            || summary.interfaces.values().any(|across| across.flow != 0.0);
        if has_u {
            paragraphs.extend(ranges_and_flows(summary));
        } else {
            paragraphs.extend(parts_without_u(summary));
        }
        paragraphs.extend(summary.fields.iter().flat_map(|(name, field)| named_field(name, field)));
        paragraphs.extend(errors(summary));
    }
    text::paragraphs(paragraphs, &summary.warnings)
}

fn headline(summary: &Summary, output: &str) -> String {
    let Summary { iterations, unknowns, ranks, .. } = summary;
    let steps = summary
        .steps
        .zip(summary.time)
        .map_or_else(String::new, |(steps, time)| format!("{steps} step(s) to t = {}, ", rounded(time)));
    let counts = format!(
        "{steps}{iterations} iteration(s): {unknowns} unknowns on {ranks} rank(s), {:.2} s",
        summary.seconds.total
    );
    match summary.status {
        Status::Converged => format!("Converged in {counts}. The result is in {output}"),
        Status::Stopped if *unknowns == 0 => "STOPPED before the start".to_owned(),
        Status::Stopped => format!("STOPPED after {counts}. The result so far is in {output}"),
        Status::Failed if *unknowns == 0 => "FAILED".to_owned(),
        Status::Failed => format!("FAILED after {counts}"),
    }
}

fn readings(summary: &Summary) -> [Option<String>; 2] {
    let probes = summary.probes.iter().map(|(name, value)| [name.clone(), probe(value, summary.locations.get(name))]);
    let watches = (summary.watches.iter())
        .map(|(name, firing)| [name.clone(), if firing.fired { firing.describe() } else { "no".to_owned() }]);
    [text::table(["probe", "value"], probes), text::table(["watch", "fired"], watches)]
}

fn probe(value: &ProbeValue, location: Option<&Vec<f64>>) -> String {
    match (value, location) {
        (ProbeValue::One(value), None) => rounded(*value),
        (ProbeValue::One(value), Some(at)) => {
            format!("{} at ({})", rounded(*value), at.iter().map(|&x| rounded(x)).join(", "))
        }
        (ProbeValue::Line(values), _) => {
            let extreme = |pick: fn(f64, f64) -> f64| rounded(values.iter().copied().fold(f64::NAN, pick));
            format!("{} values from {} to {}; --json lists them", values.len(), extreme(f64::min), extreme(f64::max))
        }
    }
}

fn ranges_and_flows(summary: &Summary) -> [Option<String>; 4] {
    let subdomains = summary.subdomains.iter().map(|(name, range)| {
        let [min, max] =
            [range.min, range.max].map(|value| if value.is_nan() { "-".to_owned() } else { rounded(value) });
        [name.clone(), min, max, range.unknowns.to_string(), text::ranks(&range.ranks)]
    });
    let [boundaries, interfaces] = flows(&summary.boundaries, &summary.interfaces);
    [
        text::table(["subdomain", "min", "max", "unknowns", "ranks"], subdomains),
        boundaries,
        interfaces,
        Some(format!("Flows and sources balance to {}", significant(summary.balance, 2))),
    ]
}

/// Its flows are shown only where there are any.
fn named_field(name: &str, field: &FieldSummary) -> [Option<String>; 5] {
    let ranges = field.subdomains.iter().map(|(part, range)| [part.clone(), rounded(range.min), rounded(range.max)]);
    let (mut boundaries, mut interfaces) = (field.boundaries.clone(), field.interfaces.clone());
    boundaries.retain(|_, out| out.flow != 0.0 || out.carried != 0.0);
    interfaces.retain(|_, across| across.flow != 0.0);
    let [boundaries, interfaces] = flows(&boundaries, &interfaces);
    let error = field.error.map(|error| [error.l2, error.max].map(|size| significant(size, 3)));
    [
        Some(format!("Field {name}, whose flows and sources balance to {}", significant(field.balance, 2))),
        text::table(["subdomain", "min", "max"], ranges),
        boundaries,
        interfaces,
        error.map(|[l2, max]| format!("Error of {name} against `exact`: {l2} in L2 (relative), {max} at the nodes")),
    ]
}

fn flows(all: &IndexMap<String, BoundaryFlow>, interfaces: &IndexMap<String, InterfaceFlow>) -> [Option<String>; 2] {
    let boundaries = all.iter();
    let boundaries = match all.values().any(|out| out.carried != 0.0) {
        true => text::table(
            ["boundary", "flow out", "carried out", "measure"],
            boundaries.map(|(name, out)| [name.clone(), rounded(out.flow), rounded(out.carried), rounded(out.measure)]),
        ),
        false => text::table(
            ["boundary", "flow out", "measure"],
            boundaries.map(|(name, out)| [name.clone(), rounded(out.flow), rounded(out.measure)]),
        ),
    };
    let interfaces = interfaces.iter().map(|(name, across)| {
        [name.clone(), format!("{} -> {}", across.from, across.to), rounded(across.flow), rounded(across.measure)]
    });
    [boundaries, text::table(["interface", "direction", "flow", "measure"], interfaces)]
}

fn parts_without_u(summary: &Summary) -> [Option<String>; 2] {
    let parts = summary.subdomains.iter();
    let rows = parts.map(|(name, part)| [name.clone(), part.unknowns.to_string(), text::ranks(&part.ranks)]);
    let hint = "No part has `u`. Probes and `sciagents report` show displacements and stresses";
    [text::table(["subdomain", "unknowns", "ranks"], rows), summary.fields.is_empty().then(|| hint.to_owned())]
}

fn errors(summary: &Summary) -> [Option<String>; 2] {
    let estimate = summary.estimated_error.filter(|error| !error.is_nan());
    let known = summary.error.map(|error| [error.l2, error.max].map(|size| significant(size, 3)));
    [
        estimate.map(|error| format!("Estimated error: {} in L2 (relative)", significant(error, 2))),
        known.map(|[l2, max]| format!("Error against `exact`: {l2} in L2 (relative), {max} at the nodes")),
    ]
}
