//! `[watch.NAME]`: a predicate over several subdomains, and what to do once it holds.

use indexmap::IndexSet;
use itertools::Itertools;

use super::definitions::Definitions;
use super::fields;
use super::files::Files;
use super::item::{Item, Value};
use super::keys::one_of;
use super::reader::Reader;
use super::roster::Roster;
use super::values::Context;
use super::vocabulary::{JOINS, REACTIONS, THEN, WATCH};
use crate::expr::{Expr, Field, Input, Scope, Values, Variable, names_in};
use crate::fault::Place;

#[derive(Clone, Debug)]
pub struct Watch {
    pub name: String,
    pub place: Place,
    /// Whether all terms must hold, or any.
    pub needs_all: bool,
    /// The terms, each with its subdomain. At least one.
    pub terms: Vec<(usize, Term)>,
    pub then: Reaction,
}

#[derive(Clone, Debug)]
pub enum Reaction {
    Log,
    Save,
    Stop,
    /// Parameters, with their new values.
    Set(Vec<(String, f64)>),
}

/// What a term may ask of its subdomain, apart from the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gauge {
    Min(Field),
    Max(Field),
    Mean(Field),
    Iteration,
    Residual,
}

impl Gauge {
    pub fn field(self) -> Option<Field> {
        if let Self::Min(field) | Self::Max(field) | Self::Mean(field) = self { Some(field) } else { None }
    }

    fn named(name: &str, scope: &Scope) -> Option<Self> {
        match name.split_once('_') {
            Some(("min", field)) => scope.field_named(field).map(Self::Min),
            Some(("max", field)) => scope.field_named(field).map(Self::Max),
            Some(("mean", field)) => scope.field_named(field).map(Self::Mean),
            _ => [("iteration", Self::Iteration), ("residual", Self::Residual)]
                .into_iter()
                .find_map(|(known, gauge)| (known == name).then_some(gauge)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Term {
    expr: Expr,
    /// The gauges that the term reads, in rising order, each with its name and its number as an alias.
    gauges: Vec<(Gauge, String, usize)>,
}

impl Term {
    /// The gauges that the term reads, with their names.
    pub fn gauges(&self) -> impl Iterator<Item = (Gauge, &str)> {
        self.gauges.iter().map(|(gauge, name, _)| (*gauge, name.as_str()))
    }

    pub fn reads_a_field(&self) -> bool {
        self.gauges().any(|(gauge, _)| gauge.field().is_some())
    }

    pub fn reads_the_iteration(&self) -> bool {
        self.gauges().any(|(gauge, _)| gauge.field().is_none())
    }

    pub fn holds(&self, time: f64, read: impl Fn(Gauge) -> f64) -> bool {
        let reader = |input: Input| {
            let gauge = self.gauges.iter().find(|known| Input::Alias(known.2) == input);
            (gauge.map_or(f64::NAN, |known| read(known.0)), 0.0)
        };
        self.expr.eval(&Values::default().with(Variable::T, time).reading(&reader)).abs() > 0.0
    }
}

pub fn read_all(reader: &mut Reader, files: &Files, roster: &Roster) -> Vec<Watch> {
    let definitions = Definitions::of_parts(reader, files, "watch");
    definitions.by_name.iter().filter_map(|(name, watch)| read(reader, name, &watch.item, roster)).collect()
}

fn read(reader: &mut Reader, name: &str, owner: &Item, roster: &Roster) -> Option<Watch> {
    let table = WATCH.check(reader, owner)?;
    let then = table.get("then").map_or(Some(Reaction::Log), |item| reaction(reader, item));
    let Some((key, item)) = one_of(reader, &table, JOINS) else {
        return reader
            .reject(owner, "does not say what to watch; give `all` or `any`, as in all = { chip = \"max_u > 85\" }");
    };
    let entries = item.as_table().filter(|entries| !entries.is_empty());
    let entries =
        entries.or_else(|| reader.expected(item, "conditions by subdomain, such as { chip = \"max_u > 85\" }"))?;
    let terms = entries.iter().map(|(pattern, item)| terms(reader, pattern, item, roster)).collect_vec();
    let terms = terms.into_iter().collect::<Option<Vec<_>>>()?.concat();
    Some(Watch { name: name.into(), place: owner.place(), needs_all: key == "all", terms, then: then? })
}

/// Reads a term, and repeats it for each subdomain that the pattern matches.
fn terms(reader: &mut Reader, pattern: &str, item: &Item, roster: &Roster) -> Option<Vec<(usize, Term)>> {
    let (subdomains, term) = (roster.matching(reader, item, pattern), term(reader, item));
    let (subdomains, term) = (subdomains?, term?);
    let is_lacking = |field: Field| subdomains.iter().any(|&subdomain| roster.has(subdomain, field) == Some(false));
    let lacking = term.gauges().find_map(|(gauge, name)| Some((gauge.field().filter(|&it| is_lacking(it))?, name)));
    if let Some((field, name)) = lacking {
        let key = fields::key(reader, field);
        return reader
            .reject(item, format!("`{name}` needs a subdomain with `{key}`, which `{pattern}` lacks; name another"));
    }
    Some(subdomains.into_iter().map(|subdomain| (subdomain, term.clone())).collect())
}

fn term(reader: &mut Reader, item: &Item) -> Option<Term> {
    let text = item.as_text().filter(|text| text.contains(['<', '>', '=']));
    let text = text.or_else(|| reader.expected(item, "a comparison in quotes, such as \"max_u > 85\""))?;
    let of_field = |field: &str| ["min", "max", "mean"].map(|kind| format!("{kind}_{field}"));
    let aliases = reader.scope.field_names().flat_map(of_field).chain(["iteration".into(), "residual".into()]);
    let aliases: IndexSet<String> = aliases.collect();
    for name in names_in(text) {
        let is_parameter = reader.scope.parameters.contains_key(name);
        if is_parameter && aliases.contains(name) {
            return reader
                .reject(item, format!("`{name}` is both a parameter and what a watch reads; rename the parameter"));
        }
        let is_variable = Variable::ALL.iter().any(|variable| variable.name() == name);
        if !is_parameter
            && name != "t"
            && (is_variable || reader.scope.fields.contains_key(name))
            && !aliases.contains(name)
        {
            let known =
                of_field(reader.scope.field_name(reader.scope.field_named(name).unwrap_or_default())).join(", ");
            return reader.reject(item, format!("a watch cannot read `{name}`; use {known}, iteration, residual or t"));
        }
    }
    reader.scope.aliases = aliases;
    let expr = reader.expr(item, Context::WATCH);
    let (aliases, expr) = (std::mem::take(&mut reader.scope.aliases), expr?);
    let gauge = |input: &Input| {
        let Input::Alias(alias) = *input else { return None };
        Some((Gauge::named(&aliases[alias], &reader.scope)?, aliases[alias].clone(), alias))
    };
    Some(Term { gauges: expr.inputs().iter().filter_map(gauge).sorted().collect(), expr })
}

fn reaction(reader: &mut Reader, item: &Item) -> Option<Reaction> {
    if !matches!(item.value, Value::Table(_)) {
        if item.as_text().is_some_and(|word| word.eq_ignore_ascii_case("set")) {
            return reader.reject(item, "does not say what to set; write then = { set = { power = 0 } }");
        }
        return reader.choice(item, REACTIONS).cloned();
    }
    let table = THEN.check(reader, item)?;
    let item = table.get("set").unwrap_or(item);
    let entries = item.as_table().filter(|entries| table.contains_key("set") && !entries.is_empty());
    let entries = entries.or_else(|| reader.expected(item, "new values of parameters, as in set = { power = 0 }"))?;
    let changes = entries.iter().map(|(name, item)| change(reader, name, item)).collect_vec();
    changes.into_iter().collect::<Option<_>>().map(Reaction::Set)
}

fn change(reader: &mut Reader, name: &str, item: &Item) -> Option<(String, f64)> {
    if !reader.scope.parameters.contains_key(name) {
        let known = reader.scope.parameters.keys().cloned().collect_vec();
        return reader.no_such(item, "parameter", name, known.iter().map(String::as_str));
    }
    Some((name.into(), reader.number(item)?))
}

impl Watch {
    /// Whether the watch changes what is solved, and not only how.
    pub fn alters_run(&self, model: &super::Model) -> bool {
        matches!(self.then, Reaction::Set(_)) || (matches!(self.then, Reaction::Stop) && model.time.is_some())
    }
}
