//! `[watch.NAME]`: a predicate over several subdomains, and what to do once it holds.

use itertools::Itertools;

use super::definitions::Definitions;
use super::files::Files;
use super::item::{Item, Value};
use super::keys::one_of;
use super::reader::Reader;
use super::roster::{Field, Roster};
use super::values::Context;
use super::vocabulary::{JOINS, REACTIONS, THEN, WATCH};
use crate::expr::{Expr, Values, Variable, names_in};
use crate::fault::Place;

#[derive(Clone, Debug)]
pub struct Watch {
    pub name: String,
    pub place: Place,
    /// Whether all terms must hold, or any.
    pub needs_all: bool,
    /// Each with its subdomain. At least one.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gauge {
    Min,
    Max,
    Mean,
    Iteration,
    Residual,
}

impl Gauge {
    pub const ALL: [Self; 5] = [Self::Min, Self::Max, Self::Mean, Self::Iteration, Self::Residual];

    pub fn name(self) -> &'static str {
        ["min_u", "max_u", "mean_u", "iteration", "residual"][self as usize]
    }

    /// Gauges borrow variables that no term can name, so that the expressions in hot loops need no more room.
    fn variable(self) -> Variable {
        [Variable::X, Variable::Y, Variable::U, Variable::FluxX, Variable::FluxY][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Term(Expr);

impl Term {
    pub fn uses(&self, gauge: Gauge) -> bool {
        self.0.uses(gauge.variable())
    }

    pub fn holds(&self, time: f64, read: impl Fn(Gauge) -> f64) -> bool {
        let mut values = Values::default().with(Variable::T, time);
        Gauge::ALL.into_iter().for_each(|gauge| values.set(gauge.variable(), read(gauge)));
        self.0.eval(&values).abs() > 0.0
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

/// One for each subdomain that the pattern matches.
fn terms(reader: &mut Reader, pattern: &str, item: &Item, roster: &Roster) -> Option<Vec<(usize, Term)>> {
    let (subdomains, term) = (roster.matching(reader, item, pattern), term(reader, item));
    let (subdomains, term) = (subdomains?, term?);
    let lacks_heat = subdomains.iter().any(|&subdomain| roster.has(subdomain, Field::Heat) == Some(false));
    match [Gauge::Min, Gauge::Max, Gauge::Mean].into_iter().find(|&gauge| lacks_heat && term.uses(gauge)) {
        Some(gauge) => reader.reject(
            item,
            format!("`{}` needs a subdomain with `diffusion`, which `{pattern}` lacks; name another", gauge.name()),
        ),
        None => Some(subdomains.into_iter().map(|subdomain| (subdomain, term.clone())).collect()),
    }
}

fn term(reader: &mut Reader, item: &Item) -> Option<Term> {
    let text = item.as_text().filter(|text| text.contains(['<', '>', '=']));
    let text = text.or_else(|| reader.expected(item, "a comparison in quotes, such as \"max_u > 85\""))?;
    let gauges = Gauge::ALL.map(Gauge::name);
    for name in names_in(text) {
        let is_parameter = reader.scope.parameters.contains_key(name);
        if is_parameter && gauges.contains(&name) {
            return reader
                .reject(item, format!("`{name}` is both a parameter and what a watch reads; rename the parameter"));
        }
        if !is_parameter && name != "t" && Variable::ALL.iter().any(|variable| variable.name() == name) {
            return reader.reject(item, format!("a watch cannot read `{name}`; use {} or t", gauges.join(", ")));
        }
    }
    reader.scope.aliases = Gauge::ALL.map(|gauge| (gauge.name(), gauge.variable())).into();
    let expr = reader.expr(item, Context::PROBE);
    reader.scope.aliases.clear();
    expr.map(Term)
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
