//! The summary of a run, for people.

use indexmap::IndexMap;
use itertools::Itertools;

use super::text;
use crate::mesh::point::{rounded, significant, vector_with_bar, with_bar};
use crate::run::{Bars, BoundaryFlow, FieldSummary, InterfaceFlow, Load, ProbeValue, Status, Summary, Uncertainty};

pub fn readable(summary: &Summary, output: &str) -> String {
    let mut paragraphs = vec![Some(summary.title.iter().chain([&headline(summary, output)]).join("\n"))];
    if !summary.balance.is_nan() {
        paragraphs.extend(readings(summary));
        paragraphs.push(channels(summary));
        let has_u = summary.subdomains.values().any(|range| !range.min.is_nan())
            || summary.interfaces.values().any(|across| across.flow != 0.0);
        if has_u && summary.fields.is_empty() {
            paragraphs.extend(u_alone(summary));
        } else {
            paragraphs.extend(parts(summary));
            paragraphs.extend(has_u.then(|| FieldTables::of_u(summary).paragraphs()).into_iter().flatten());
            paragraphs.extend(summary.fields.iter().flat_map(|(name, it)| FieldTables::named(name, it).paragraphs()));
        }
        paragraphs.extend(volume_flows(summary));
        paragraphs.extend(loads(summary));
        paragraphs.push(summary.sensitivities.as_ref().and_then(super::sensitivities::table));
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

fn readings(summary: &Summary) -> [Option<String>; 3] {
    let probes = summary.probes.iter().map(|(name, value)| [name.clone(), probe(summary, name, value)]);
    let labels = summary.labels.iter().map(|(name, label)| [name.clone(), label.clone()]);
    let watches = (summary.watches.iter())
        .map(|(name, firing)| [name.clone(), if firing.fired { firing.describe() } else { "no".to_owned() }]);
    [
        text::table(["probe", "value"], probes),
        text::table(["watch", "fired"], watches),
        text::table(["name", "stands for"], labels),
    ]
}

fn channels(summary: &Summary) -> Option<String> {
    let rows = summary.channels.iter().map(|(name, it)| {
        let bars = summary.uncertainty.as_ref().map(|all| all.channels[name]);
        let [reynolds, drop] =
            [it.reynolds, it.pressure_drop].map(|it| it.map_or("-".to_owned(), |it| significant(it, 3)));
        let (outlet, heat) = (with_bar(it.outlet, bars.map(|it| it.outlet)), with_bar(it.heat, bars.map(|it| it.heat)));
        [name.clone(), outlet, heat, significant(it.length, 4), reynolds, drop]
    });
    text::table(["channel", "outlet", "heat taken up", "length", "Reynolds number", "pressure drop"], rows)
}

fn probe(summary: &Summary, name: &str, value: &ProbeValue) -> String {
    let bar = summary.uncertainty.as_ref().and_then(|bars| bars.probes.as_ref()?.get(name).copied());
    let unit = summary.units.get(summary.probes.stem(name)).map(|unit| format!(" {unit}")).unwrap_or_default();
    match value {
        ProbeValue::One(value) if value.is_nan() => "none".into(),
        ProbeValue::One(value) => {
            let part = summary.parts.get(name).filter(|_| summary.subdomains.len() > 1);
            let at = summary.locations.get(name).map(|at| at.iter().map(|&x| rounded(x)).join(", "));
            let words = [
                Some(with_bar(*value, bar) + &unit),
                part.map(|part| format!(" in {part}")),
                at.map(|at| format!(" at ({at})")),
                summary.times.get(name).map(|&time| format!(", at t = {}", rounded(time))),
            ];
            words.into_iter().flatten().collect()
        }
        ProbeValue::Line(values) => {
            let [least, greatest] =
                [f64::min, f64::max].map(|pick| with_bar(values.iter().copied().fold(f64::NAN, pick), bar));
            format!("{} values from {least} to {greatest}{unit}; --json lists them", values.len())
        }
    }
}

/// The ranges and flows of a model whose one scalar field is `u`.
fn u_alone(summary: &Summary) -> [Option<String>; 4] {
    let subdomains = summary.subdomains.iter().map(|(name, range)| {
        [name.clone(), extreme(range.min), extreme(range.max), range.unknowns.to_string(), text::ranks(&range.ranks)]
    });
    let [boundaries, interfaces] = flows("", &summary.boundaries, &summary.interfaces, summary.uncertainty.as_ref());
    [
        text::table(["subdomain", "min", "max", "unknowns", "ranks"], subdomains),
        boundaries,
        interfaces,
        Some(format!("Flows and sources balance to {}", significant(summary.balance, 2))),
    ]
}

fn extreme(value: f64) -> String {
    if value.is_nan() { "-".to_owned() } else { rounded(value) }
}

/// What is shown of each scalar field in a model with named fields. `u` is then one field among the others.
struct FieldTables<'s> {
    name: &'s str,
    ranges: Vec<(&'s String, [f64; 2])>,
    boundaries: &'s IndexMap<String, BoundaryFlow>,
    interfaces: &'s IndexMap<String, InterfaceFlow>,
    uncertainty: Option<&'s Uncertainty>,
    balance: f64,
}

impl<'s> FieldTables<'s> {
    fn of_u(Summary { subdomains, boundaries, interfaces, uncertainty, balance, .. }: &'s Summary) -> Self {
        let ranges = subdomains.iter().filter(|(_, it)| !it.min.is_nan()).map(|(part, it)| (part, [it.min, it.max]));
        Self {
            name: "u",
            ranges: ranges.collect(),
            boundaries,
            interfaces,
            uncertainty: uncertainty.as_ref(),
            balance: *balance,
        }
    }

    fn named(
        name: &'s str,
        FieldSummary { subdomains, boundaries, interfaces, uncertainty, balance, .. }: &'s FieldSummary,
    ) -> Self {
        let ranges = subdomains.iter().map(|(part, it)| (part, [it.min, it.max])).collect();
        Self { name, ranges, boundaries, interfaces, uncertainty: uncertainty.as_ref(), balance: *balance }
    }

    /// Boundaries and interfaces that the field does not cross are left out, since most of them serve other fields.
    fn paragraphs(self) -> [Option<String>; 4] {
        let Self { name, ranges, .. } = self;
        let ranges = ranges.into_iter().map(|(part, [min, max])| [part.clone(), extreme(min), extreme(max)]);
        let (mut boundaries, mut interfaces) = (self.boundaries.clone(), self.interfaces.clone());
        boundaries.retain(|_, out| out.flow != 0.0 || out.carried != 0.0);
        interfaces.retain(|_, across| across.flow != 0.0);
        let [boundaries, interfaces] = flows(&format!(" of {name}"), &boundaries, &interfaces, self.uncertainty);
        [
            Some(format!("Field {name}: flows and sources balance to {}", significant(self.balance, 2))),
            text::table(["subdomain", &format!("min {name}"), &format!("max {name}")], ranges),
            boundaries,
            interfaces,
        ]
    }
}

/// The tables of one field's boundaries and interfaces. `owner` follows the word "flow" in their headers.
fn flows(
    owner: &str,
    all: &IndexMap<String, BoundaryFlow>,
    interfaces: &IndexMap<String, InterfaceFlow>,
    bars: Option<&Uncertainty>,
) -> [Option<String>; 2] {
    let (flow, flow_out) = (format!("flow{owner}"), format!("flow{owner} out"));
    let boundaries = all.iter();
    let boundaries = match all.values().any(|out| out.carried != 0.0) {
        true => text::table(
            ["boundary", &flow_out, "carried out", "measure"],
            boundaries.map(|(name, out)| {
                [
                    name.clone(),
                    with_bar(out.flow, bars.map(|bars| bars.boundaries[name])),
                    rounded(out.carried),
                    rounded(out.measure),
                ]
            }),
        ),
        false => text::table(
            ["boundary", &flow_out, "measure"],
            boundaries.map(|(name, out)| {
                [name.clone(), with_bar(out.flow, bars.map(|bars| bars.boundaries[name])), rounded(out.measure)]
            }),
        ),
    };
    let interfaces = interfaces.iter().map(|(name, across)| {
        [
            name.clone(),
            format!("{} -> {}", across.from, across.to),
            with_bar(across.flow, bars.map(|bars| bars.interfaces[name])),
            rounded(across.measure),
        ]
    });
    [boundaries, text::table(["interface", "direction", &flow, "measure"], interfaces)]
}

fn volume_flows(summary: &Summary) -> [Option<String>; 2] {
    let bars = summary.uncertainty.as_ref().and_then(|it| it.volume_flows.as_ref());
    let crossed =
        summary.boundaries.iter().filter_map(|(name, it)| Some((name, it.volume_flow.filter(|&it| it != 0.0)?)));
    let rows = crossed.map(|(name, volume)| [name.clone(), with_bar(volume, bars.map(|bars| bars.boundaries[name]))]);
    let numbers = summary.fluid.map(|it| {
        let of_buoyancy =
            it.rayleigh.map(|it| format!(", and its Rayleigh number {}", significant(it, 3))).unwrap_or_default();
        format!("The fluid's Reynolds number is {}{of_buoyancy}", significant(it.reynolds, 3))
    });
    [text::table(["boundary", "volume flow out"], rows), numbers]
}

/// The tables of the forces on boundaries and across interfaces, without those that have none.
fn loads(summary: &Summary) -> [Option<String>; 2] {
    let bars = summary.uncertainty.as_ref().and_then(|it| it.forces.as_ref().zip(it.moments.as_ref()));
    let row = |name: &String, load: &Option<Load>, pick: fn(&Bars) -> &IndexMap<String, f64>| {
        let Load { force, moment } =
            load.as_ref().filter(|it| it.force.iter().chain(&it.moment).any(|it| it.abs() > 0.0))?;
        let [of_force, of_moment] = [bars.map(|it| pick(it.0)[name]), bars.map(|it| pick(it.1)[name])];
        let moment = if force.len() == 2 { &moment[2..] } else { moment };
        Some([name.clone(), vector_with_bar(force, of_force), vector_with_bar(moment, of_moment)])
    };
    let boundaries = summary.boundaries.iter().filter_map(|(name, it)| row(name, &it.load, |bars| &bars.boundaries));
    let interfaces = summary.interfaces.iter().filter_map(|(name, it)| row(name, &it.load, |bars| &bars.interfaces));
    [
        text::table(["boundary", "force on the model", "moment about the origin"], boundaries),
        text::table(["interface", "force on its second side", "moment about the origin"], interfaces),
    ]
}

/// The sizes and ranks of the parts, where they cannot stand beside the range of `u`.
fn parts(summary: &Summary) -> [Option<String>; 2] {
    let parts = summary.subdomains.iter();
    let rows = parts.map(|(name, part)| [name.clone(), part.unknowns.to_string(), text::ranks(&part.ranks)]);
    let hint = "No part has `u`. Probes and `sciagents report` show displacements and stresses";
    [
        text::table(["subdomain", "unknowns", "ranks"], rows),
        (summary.fields.is_empty() && summary.fluid.is_none()).then(|| hint.to_owned()),
    ]
}

fn errors(summary: &Summary) -> [Option<String>; 2] {
    let estimate = summary.estimated_error.filter(|error| !error.is_nan());
    let of_u = (if summary.fields.is_empty() { String::new() } else { " of u".to_owned() }, summary.error);
    let named = summary.fields.iter().map(|(name, field)| (format!(" of {name}"), field.error));
    let known = [of_u].into_iter().chain(named).filter_map(|(owner, error)| {
        let [l2, max] = [error?.l2, error?.max].map(|size| significant(size, 3));
        Some(format!("Error{owner} against `exact`: {l2} in L2 (relative), {max} at the nodes"))
    });
    let unknown =
        "No error is estimated, since that runs the outside solvers again; set `solve.accuracy` to ask for it";
    let unknown = summary.estimated_error.is_none().then_some(unknown).filter(|_| !summary.unestimated.is_empty());
    let except = match summary.unestimated.len() {
        0 => String::new(),
        count => format!(", without that of {count} outside part(s)"),
    };
    [
        estimate
            .map(|error| format!("Estimated error: {} in L2 (relative){except}", significant(error, 2)))
            .or(unknown.map(str::to_owned)),
        known.reduce(|lines, line| format!("{lines}\n{line}")),
    ]
}
