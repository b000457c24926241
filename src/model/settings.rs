//! What concerns the model as a whole: the keys at the top of a file, and `[solve]`.

use super::definitions::Definitions;
use super::files::Files;
use super::item::{Item, Value};
use super::methods::read_wishes;
use super::reader::Reader;
use super::values::MAX_COUNT;
use super::vocabulary::{COORDINATES, POLICIES, SOLVE};
use super::{Placed, Solve, Wishes};
use crate::expr::Interval;

const FORMAT: f64 = 1.0;

/// What decides how the parts of a model are read.
pub struct Setting {
    pub is_transient: bool,
    /// The start of a `[time]` that `--steady` leaves out, which `t` then stands for.
    pub frozen_at: Option<f64>,
    /// The range of `t`.
    pub span: Interval,
    pub is_axisymmetric: bool,
    /// The value of `absolute_zero`; `Some(None)` if it is given but faulty.
    pub absolute_zero: Option<Option<f64>>,
    pub stefan_boltzmann: Option<f64>,
}

impl Default for Setting {
    fn default() -> Self {
        let (span, absolute_zero, stefan_boltzmann) = (Interval::point(0.0), None, None);
        Self { is_transient: false, frozen_at: None, span, is_axisymmetric: false, absolute_zero, stefan_boltzmann }
    }
}

/// The main file's title, and the groups that any file ignores.
pub fn read_headers(reader: &mut Reader, files: &Files) -> (Option<String>, Vec<Placed<String>>) {
    let mut title = None;
    let mut ignored = Vec::new();
    for file in &files.all {
        title = file.top.get("title").and_then(|item| match item.value {
            Value::Text(ref text) => Some(text.to_string()),
            Value::Number(number) => Some(number.to_string()),
            _ => reader.expected(item, "a text in quotes"),
        });
        if let Some(item) = file.top.get("format")
            && reader.number(item).is_some_and(|format| format != FORMAT)
        {
            reader.report(
                item,
                format!("this program reads format {FORMAT} only; check the file, or update the program"),
            );
        }
        let groups = file.top.get("ignore_groups").into_iter().flat_map(Item::one_or_many);
        ignored.extend(groups.filter_map(|item| Some(item.placed(reader.name(item)?))));
    }
    (title, ignored)
}

pub fn read_setting(reader: &mut Reader, files: &Files, leaves_time_out: bool) -> Setting {
    let mut keys = Definitions::default();
    for (index, file) in files.all.iter().enumerate() {
        let entries = ["coordinates", "absolute_zero", "stefan_boltzmann"]
            .into_iter()
            .filter_map(|key| file.top.get_key_value(key));
        entries.for_each(|(key, item)| keys.add(reader, key, item, index));
    }
    let item = |key: &str| keys.by_name.get(key).map(|definition| &definition.item);
    let axisymmetric = item("coordinates").filter(|item| reader.choice(item, COORDINATES) == Some(true));
    if let Some(item) = axisymmetric {
        reader.implies_dimension(item, 2, "\"axisymmetric\"");
    }
    let has_time = files.all.iter().any(|file| file.top.contains_key("time"));
    let time = Definitions::merged(reader, files, "time");
    let [start, end] = ["start", "end"].map(|key| time.get(key).and_then(|item| reader.number(item)).unwrap_or(0.0));
    Setting {
        is_transient: has_time && !leaves_time_out,
        frozen_at: (has_time && leaves_time_out).then_some(start),
        span: Interval::between(start, end),
        is_axisymmetric: axisymmetric.is_some(),
        absolute_zero: item("absolute_zero").map(|item| reader.number(item)),
        stefan_boltzmann: item("stefan_boltzmann").and_then(|item| reader.positive(item)),
    }
}

pub fn read_solve(reader: &mut Reader, files: &Files) -> Solve {
    let table = Definitions::merged(reader, files, "solve");
    let table = SOLVE.check_entries(reader, &table);
    let policy = table.get("policy").and_then(|item| reader.choice(item, POLICIES)).unwrap_or_default();
    let Wishes { relaxation, acceleration, omega, tolerance } = read_wishes(reader, &table, policy, None);
    let max_iterations = table.get("max_iterations").and_then(|item| reader.count(item, 1, MAX_COUNT));
    let stated = table.get("accuracy").map(|item| match item.value {
        Value::Flag(is_on) => Solve::default().accuracy.filter(|_| is_on),
        _ => reader.positive(item),
    });
    let accuracy = stated.unwrap_or(Solve::default().accuracy);
    if tolerance.zip(stated.flatten()).is_some_and(|(tolerance, accuracy)| tolerance > accuracy.max(1e-8)) {
        reader.report(&table["tolerance"], "leaves a larger error than `accuracy` allows; lower it, or remove it");
    }
    let default = Solve::reaching(accuracy);
    Solve {
        tolerance: tolerance.unwrap_or(default.tolerance),
        is_tolerance_stated: tolerance.is_some(),
        max_iterations: max_iterations.unwrap_or(default.max_iterations),
        relaxation,
        acceleration,
        omega,
        policy,
        accuracy,
        is_accuracy_stated: stated.is_some(),
        max_unknowns: table.get("max_unknowns").and_then(|item| reader.count(item, 1, MAX_COUNT)),
    }
}
