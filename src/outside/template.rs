//! Text with placeholders such as `{value}` or `{value:16.8}`, for the input and the command of a program in file mode.

use std::fmt::Write;

use itertools::Itertools;

use super::{Data, Error, Request};
use crate::mesh::Point;

pub const AXES: [&str; 3] = ["x", "y", "z"];
const GENERAL: [&str; 5] = ["count", "time", "step", "weight", "old_weight"];
const OF_POINTS: [&str; 5] = ["index", "x", "y", "z", "area"];

enum Chunk {
    Text(String),
    /// A placeholder: its name, and its width and number of decimals. Without those it gets all digits.
    Place(String, Option<[usize; 2]>),
}

pub struct Template {
    /// The lines, each with whether it is written once for each point.
    lines: Vec<(Vec<Chunk>, bool)>,
}

/// The name of each component of a datum, such as `value`, or `value_x` and `value_y`.
pub fn component_names(stem: &str, components: usize) -> Vec<String> {
    if components == 1 {
        vec![stem.into()]
    } else {
        AXES[..components].iter().map(|axis| format!("{stem}_{axis}")).collect()
    }
}

/// The placeholders of the data at one point. Each datum's components stand together.
pub fn data_names(kind: Data, components: usize) -> Vec<String> {
    let stems: &[&str] = match kind {
        Data::Values => &["value"],
        Data::Fluxes => &["flux"],
        Data::Robin => &["conductance", "load"],
    };
    stems.iter().flat_map(|stem| component_names(stem, components)).collect()
}

/// Parses what stands between two braces, if it is a placeholder. Other braces are text.
fn place(inside: &str) -> Option<Chunk> {
    let (name, format) = inside.split_once(':').map_or((inside, None), |(name, format)| (name, Some(format)));
    let digits = |text: &str| text.parse::<u8>().ok().map(usize::from);
    let format = match format.map(|format| format.split_once('.').unwrap_or((format, "0"))) {
        Some((width, decimals)) => Some([digits(width)?, digits(decimals)?]),
        None => None,
    };
    let is_name = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    is_name.then(|| Chunk::Place(name.into(), format))
}

fn chunks(line: &str) -> Vec<Chunk> {
    let mut parts = line.split('{');
    let mut chunks = Vec::from_iter(parts.next().map(|first| Chunk::Text(first.into())));
    for part in parts {
        match part.split_once('}').and_then(|(inside, rest)| Some((place(inside)?, rest))) {
            Some((place, rest)) => chunks.extend([place, Chunk::Text(rest.into())]),
            None => chunks.push(Chunk::Text(format!("{{{part}"))),
        }
    }
    chunks
}

impl Template {
    /// The template must have each of the `data_names`. Without any, it may have no placeholders for points.
    pub fn new(text: &str, data: &[String], parameters: &[&str]) -> Result<Self, Error> {
        let of_points = OF_POINTS.into_iter().filter(|_| !data.is_empty());
        let of_points = of_points.chain(data.iter().map(String::as_str)).collect_vec();
        let known = || of_points.iter().chain(&GENERAL).chain(parameters);
        let lines = text.split_inclusive('\n').map(chunks).collect_vec();
        let names = |line: &[Chunk]| {
            let name = |chunk: &Chunk| if let Chunk::Place(name, _) = chunk { Some(name.clone()) } else { None };
            line.iter().filter_map(name).collect_vec()
        };
        let all = lines.iter().flat_map(|line| names(line)).collect_vec();
        if let Some(name) = all.iter().find(|name| !known().contains(&name.as_str())) {
            return Err(format!("nothing is called {{{name}}} there; use {}", known().join(", ")).into());
        }
        if let Some(name) = data.iter().find(|name| !all.contains(name)) {
            return Err(
                format!("it has no place {{{name}}} for the data; add a line such as {{x}} {{y}} {{{name}}}").into()
            );
        }
        let repeats = |line: &[Chunk]| names(line).iter().any(|name| of_points.contains(&name.as_str()));
        Ok(Self { lines: lines.into_iter().map(|line| (repeats(&line), line)).map(|(a, b)| (b, a)).collect() })
    }

    /// The text for one request. `points` are all the solver's points. Fluxes are multiplied by `sign`.
    pub fn fill(&self, request: &Request, points: &[Point], sign: f64) -> String {
        let (mut text, width) = (String::new(), request.field.components);
        let data = data_names(request.kind, width);
        for (chunks, repeats) in &self.lines {
            for row in 0..if *repeats { request.points.len() } else { 1 } {
                let of_point = |name: &str| match name {
                    "index" => Some(row as f64 + 1.0),
                    "x" | "y" | "z" => Some(points[request.points[row]][usize::from(name.as_bytes()[0] - b'x')]),
                    "area" => Some(request.areas[row]),
                    _ => data.iter().position(|known| known == name).map(|place| match request.kind {
                        Data::Robin if place < width => request.conductances[row * width + place],
                        Data::Fluxes => sign * request.data[row * width + place],
                        _ => request.data[row * width + place % width],
                    }),
                };
                for chunk in chunks {
                    match chunk {
                        Chunk::Text(plain) => text.push_str(plain),
                        Chunk::Place(name, format) => {
                            let number = repeats.then(|| of_point(name)).flatten();
                            write_number(&mut text, number.unwrap_or_else(|| general(request, name)), name, *format);
                        }
                    }
                }
                if *repeats && !text.ends_with('\n') {
                    text.push('\n');
                }
            }
        }
        text
    }
}

fn general(request: &Request, name: &str) -> f64 {
    let of_step = |read: fn(super::Step) -> f64| request.step.map_or(0.0, read);
    match name {
        _ if let Some(&value) = request.parameters.get(name) => value,
        "count" => request.points.len() as f64,
        "time" => of_step(|step| step.time),
        "step" => of_step(|step| step.length),
        "weight" => of_step(|step| step.weights[0]),
        _ => of_step(|step| step.weights[1]),
    }
}

/// Whole numbers have no decimal point, so that they can be read as integers.
fn write_number(text: &mut String, number: f64, name: &str, format: Option<[usize; 2]>) {
    let written = match format {
        Some([width, decimals]) if decimals == 0 || ["index", "count"].contains(&name) => {
            write!(text, "{number:width$.0}")
        }
        Some([width, decimals]) => write!(text, "{number:width$.decimals$E}"),
        None if number.fract() == 0.0 && number.abs() < 1e9 => write!(text, "{}", number as i64),
        None => write!(text, "{number:e}"),
    };
    written.expect("a text can grow");
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn lines_with_a_place_for_points_repeat() {
        let text = "{ {count} k={k}\n{index:3} {x:10.2} {flux}\n{a b} }";
        let request = Request {
            field: &super::super::Field { name: "u".into(), components: 1, initial: Vec::new() },
            points: &[0, 2],
            areas: &[1.0; 2],
            kind: Data::Fluxes,
            data: &[0.25, -3.0],
            conductances: &[],
            step: None,
            parameters: &BTreeMap::from([("k".into(), 1.5)]),
        };
        let template = Template::new(text, &data_names(Data::Fluxes, 1), &["k"]).unwrap();
        let filled = template.fill(&request, &[[0.5; 3], [0.0; 3], [20.0; 3]], -1.0);
        assert_eq!(filled, "{ 2 k=1.5e0\n  1    5.00E-1 -2.5e-1\n  2     2.00E1 3\n{a b} }");
        let refusal = |text| Template::new(text, &data_names(Data::Values, 1), &[]).err().unwrap().to_string();
        assert!(refusal("{valu}").contains("nothing is called {valu}") && refusal("{x}").contains("no place {value}"));
    }
}
