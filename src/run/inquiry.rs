//! Reads an expression off a finished result, at some points.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::{Itertools, chain};
use serde::Serialize;

use crate::expr::{Expr, Field, Input, InputReader, Interval, Scope, Values, Variable, nearest};
use crate::fault::{Fault, Place, Result};
use crate::mesh::point::{self, Point, rounded, significant};
use crate::model::{Pattern, SourceFile, doubt_of_times, names_of};
use crate::store::{Found, Part, PointValues, StoredFields};

/// Two parts agree at a point if their values differ by less than this fraction of their size.
const SAME: f64 = 1e-3;

pub struct Inquiry {
    pub points: Vec<Vec<f64>>,
    /// A line may cross a hole.
    pub is_line: bool,
    pub of: String,
    pub time: Option<f64>,
    /// Names or patterns; none for all.
    pub subdomains: Vec<String>,
}

/// The fields of `probe --json`. A point that lies outside has no value and no subdomain.
#[derive(Serialize)]
pub struct Answer {
    pub of: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    pub points: Vec<Vec<f64>>,
    pub values: Vec<f64>,
    pub subdomains: Vec<Option<String>>,
    pub warnings: Vec<String>,
}

fn refusal(option: impl Into<String>, message: impl std::fmt::Display) -> Fault {
    Fault::input(&Place { source: option.into(), line: None }, message)
}

/// An expression with all that it reads of a result at one time.
struct Quantity {
    expr: Expr,
    scope: Scope,
    time: f64,
    /// By name, the values of each written step that counts, with its weight.
    columns: BTreeMap<String, Vec<(PointValues, f64)>>,
}

fn stored_variables() -> impl Iterator<Item = Variable> {
    chain!([Variable::U], Variable::FLUX, Variable::DISPLACEMENT, Variable::STRESS)
}

fn flux_name(scope: &Scope, field: Field, axis: u8) -> String {
    let flux = Variable::FLUX[usize::from(axis)].name();
    if field == Field::U { flux.into() } else { format!("{flux}({})", scope.field_name(field)) }
}

impl Quantity {
    fn new(result: &StoredFields, text: &str, time: f64) -> Result<Self> {
        let [paths, texts, overrides] =
            ["paths", "texts", "overrides"].map(|it| result.stored.texts(&format!("model/{it}")));
        let files = paths?.into_iter().zip(texts?).map(|(path, text)| SourceFile { path: path.into(), text });
        let fields = result.named.iter().cloned().zip((Field::FIRST_NAMED as u16..).map(Field)).collect();
        let scope = Scope { fields, ..names_of(files.collect(), &overrides?) };
        let expr = Expr::parse(text, &scope).map_err(|error| refusal("--of", error))?;
        let of_input = |&input: &Input| match input {
            Input::Value(field) | Input::Gradient(field, _) => vec![scope.field_name(field).into()],
            Input::Flux(field, axis) => vec![flux_name(&scope, field, axis)],
            Input::Dissipation(field) => {
                (0..3).map(|axis| flux_name(&scope, field, axis)).chain([scope.field_name(field).into()]).collect()
            }
            Input::ContactPressure => vec![Input::CONTACT_PRESSURE.into()],
            _ => vec!["the sides of an interface".into()],
        };
        let variables = stored_variables().chain(Variable::SIDES).filter(|&it| expr.uses(it));
        let mut columns = BTreeMap::new();
        for name in variables.map(|it| it.name().to_owned()).chain(expr.inputs().iter().flat_map(of_input)) {
            if !result.has(&name) {
                let known = chain!(["u"], result.named.iter().map(String::as_str), ["disp_x", "von_mises"]);
                let known = known.filter(|name| result.has(name)).join(", ");
                return Err(refusal(
                    "--of",
                    format!("the result does not hold `{name}`; name what it has, such as {known}"),
                ));
            }
            let of_step = |(step, weight)| Ok::<_, Fault>((result.values(&name, step)?, weight));
            columns.insert(name.clone(), result.steps_at(time).map(of_step).try_collect()?);
        }
        Ok(Self { expr, scope, time, columns })
    }

    fn is_in(&self, part: &Part) -> bool {
        self.columns.values().flatten().all(|(values, _)| part.has(values))
    }

    fn at(&self, found: Found, point: Point) -> f64 {
        let (reader, mut values) = (Site { quantity: self, found }, Values::at(point).with(Variable::T, self.time));
        stored_variables().filter(|&it| self.expr.uses(it)).for_each(|it| values.set(it, reader.column(it.name()).0));
        self.expr.eval(&values.reading(&reader))
    }
}

struct Site<'a> {
    quantity: &'a Quantity,
    found: Found<'a>,
}

impl Site<'_> {
    /// The value and the gradient.
    fn column(&self, name: &str) -> (f64, Point) {
        self.quantity.columns[name].iter().fold((0.0, [0.0; 3]), |sum, (values, weight)| {
            let (value, gradient) = self.found.read(values);
            (sum.0 + weight * value, point::add(sum.1, point::scale(gradient, *weight)))
        })
    }
}

impl InputReader for Site<'_> {
    fn read(&self, input: Input) -> (f64, f64) {
        let scope = &self.quantity.scope;
        let own = |field: Field| self.column(scope.field_name(field));
        let flux = |field: Field, axis: u8| self.column(&flux_name(scope, field, axis)).0;
        let value = match input {
            Input::Value(field) => own(field).0,
            Input::Gradient(field, axis) => own(field).1[usize::from(axis)],
            Input::Flux(field, axis) => flux(field, axis),
            Input::Dissipation(field) => -point::dot([0, 1, 2].map(|axis| flux(field, axis)), own(field).1),
            _ => f64::NAN,
        };
        (value, 0.0)
    }
}

impl Inquiry {
    pub fn answer(self, path: &Path) -> Result<Answer> {
        let result = StoredFields::open(path)?;
        let unfinished = "the run was stopped or has failed, so its fields may not be final";
        let mut warnings = Vec::from_iter((!result.has_converged).then(|| unfinished.to_owned()));
        if let Some(time) = self.time {
            let doubt = match result.times.is_empty() {
                true => Err("the result is steady, and has no times; leave this out".into()),
                false => doubt_of_times(&result.times, Interval { low: time, high: time }),
            };
            warnings.extend(doubt.map_err(|cause| refusal("--time", cause))?);
        }
        let time = self.time.or(result.times.last().copied());
        let quantity = Quantity::new(&result, &self.of, time.unwrap_or_default())?;
        let (parts, option) = (self.parts(&result, &quantity)?, if self.is_line { "--line" } else { "--at" });
        if self.points.iter().any(|point| point.len() != result.dim) {
            let form = if result.dim == 2 { "X,Y" } else { "X,Y,Z" };
            return Err(refusal(option, format!("the result is in {}D; give each point as {form}", result.dim)));
        }

        let (mut values, mut subdomains) = (Vec::new(), Vec::new());
        let (mut outside, mut jumps, mut near) = (Vec::new(), Vec::new(), Vec::new());
        for given in &self.points {
            let point: Point = std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(0.0));
            let found = parts.iter().filter(|part| part.may_hold(point)).filter_map(|part| result.find(part, point));
            let found = found.filter(|it| it.is_within(0.0)).min_set_by(|a, b| a.miss().total_cmp(&b.miss()));
            let read = found.iter().map(|&it| (&it.part.name, quantity.at(it, point))).collect_vec();
            values.push(read.first().map_or(f64::NAN, |it| it.1));
            subdomains.push(read.first().map(|it| it.0.clone()));
            let at = point::describe(point, result.dim);
            let differs = |it: &(_, f64)| (it.1 - read[0].1).abs() > SAME * it.1.abs().max(read[0].1.abs());
            match found.first() {
                None => outside.push(at),
                Some(_) if read.iter().any(differs) => jumps.push(format!(
                    "{at} lies on a jump: the value is {}; the first is given, and --subdomain picks a side",
                    read.iter().map(|(name, value)| format!("{} in \"{name}\"", rounded(*value))).join(" and ")
                )),
                Some(found) if found.miss() > 0.0 => near.push(format!(
                    "{at} lies {} outside the cells of \"{}\", and has the value of the nearest point in them",
                    significant(found.miss(), 2),
                    found.part.name
                )),
                Some(_) => {}
            }
        }
        if let Some(first) = outside.first() {
            let bounds =
                parts.iter().map(|it| it.bounds).reduce(|some, more| some.union(more)).expect("there is a part");
            let [low, high] = [bounds.low, bounds.high].map(|corner| point::describe(corner, result.dim));
            let scope = if parts.len() == result.parts.len() { "the model" } else { "the parts that are read" };
            if !self.is_line || outside.len() == values.len() {
                let what = if self.is_line { "the whole line" } else { first };
                let cause = format!("{what} lies outside {scope}; give a point in a part, between {low} and {high}");
                return Err(refusal(option, cause));
            }
            warnings.push(format!(
                "{} of the points, the first at {first}, lie outside {scope} and have no value",
                outside.len()
            ));
        }
        if values.iter().filter(|it| !it.is_finite()).count() > outside.len() {
            warnings.push("the expression is not finite at some points; check --of".into());
        }
        for remarks in [jumps, near] {
            let more = if remarks.len() > 1 {
                format!(" (and so for {} more points)", remarks.len() - 1)
            } else {
                String::new()
            };
            warnings.extend(remarks.first().map(|first| format!("{first}{more}")));
        }
        Ok(Answer { of: self.of, time, points: self.points, values, subdomains, warnings })
    }

    /// The parts that are asked for and have what the quantity reads; at least one.
    fn parts<'r>(&self, result: &'r StoredFields, quantity: &Quantity) -> Result<Vec<&'r Part>> {
        let (names, patterns) = (
            result.parts.iter().map(|it| it.name.as_str()),
            self.subdomains.iter().map(|it| Pattern::new(it)).collect_vec(),
        );
        if let Some((text, _)) =
            self.subdomains.iter().zip(&patterns).find(|it| !names.clone().any(|name| it.1.matches(name)))
        {
            let fix = match nearest(text, names.clone()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("the result has {}", names.take(20).join(", ")),
            };
            return Err(refusal("--subdomain", format!("there is no subdomain `{text}`; {fix}")));
        }
        let is_asked = |part: &&Part| patterns.is_empty() || patterns.iter().any(|it| it.matches(&part.name));
        let parts = result.parts.iter().filter(is_asked).filter(|part| quantity.is_in(part)).collect_vec();
        let needed = quantity.columns.keys().join(" and ");
        let lack =
            || refusal("--of", format!("none of the parts has {needed}; choose other parts, or another expression"));
        Some(parts).filter(|parts| !parts.is_empty()).ok_or_else(lack)
    }
}
