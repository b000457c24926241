//! `initial` and `given`: an expression, the steady state, or a field of an earlier result.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::item::Item;
use super::reader::Reader;
use super::values::{Context, optional};
use super::vocabulary::EARLIER;
use super::{Field, Model, Placed, ScalarEquation};
use crate::expr::{Expr, Interval, Ranges, Sampled, Scope, Variable, names_in, nearest};
use crate::fault::Result;
use crate::mesh::point::rounded;

const STEADY: &str = "steady";
/// The conditions before the start are read this fraction of a step earlier.
const JUST_BEFORE: f64 = 1e-9;

/// A result file, as far as a model reads it.
pub trait EarlierResult: Debug + Send + Sync {
    fn dim(&self) -> usize;
    /// The times at which fields were written; none in a steady result.
    fn times(&self) -> &[f64];
    /// The names of its scalar values, such as `u` and `vel_x`.
    fn names(&self) -> Vec<&str>;
    fn has_converged(&self) -> bool;
    /// One of the `names` within a range of times, for the subdomain of this name.
    fn field(self: Arc<Self>, name: &str, subdomain: &str, times: Interval) -> Result<Arc<dyn Sampled>>;
}

pub type OpenResult = fn(&Path) -> Result<Arc<dyn EarlierResult>>;

/// The earlier results that a model reads. It keeps them open, so that reading the model again costs little.
#[derive(Clone, Debug, Default)]
pub struct EarlierResults {
    /// `None` where no result can be read.
    pub open: Option<OpenResult>,
    pub opened: Vec<(PathBuf, Arc<dyn EarlierResult>)>,
}

/// Where a field's first values come from.
pub enum Start<T> {
    Steady,
    Given(Placed<T>),
}

impl<T> Start<T> {
    pub fn given(self) -> Option<Placed<T>> {
        if let Self::Given(given) = self { Some(given) } else { None }
    }
}

/// A parameter may be named `steady` too, and then keeps its meaning.
fn is_steady(reader: &Reader, item: &Item) -> bool {
    item.as_text()
        .is_some_and(|it| it.trim().eq_ignore_ascii_case(STEADY) && !reader.scope.parameters.contains_key(it.trim()))
}

/// Reads the `initial` of a scalar field.
pub fn read(reader: &mut Reader, item: &Item) -> Option<Start<Expr>> {
    let (text, Scope { parameters, tables, .. }) = (item.as_text().unwrap_or_default(), &reader.scope);
    let is_slip = nearest(text, [STEADY]).is_some()
        && !names_in(text).any(|name| parameters.contains_key(name) || tables.contains_key(name));
    match () {
        _ if is_steady(reader, item) => Some(Start::Steady),
        _ if is_slip => reader.reject(item, format!("{} is not known; did you mean \"steady\"?", item.describe())),
        _ => read_values(reader, item, true).map(Start::Given),
    }
}

/// Reads a `given`, or an `initial` that is not "steady".
pub fn read_values(reader: &mut Reader, item: &Item, is_initial: bool) -> Option<Placed<Expr>> {
    if item.as_table().is_none() {
        return reader.placed_expr(item, Context::GIVEN);
    }
    let own = reader.scope.field_name(reader.scope.subject).to_owned();
    let source = Source::read(reader, item, is_initial)?;
    let name = optional(source.field.as_ref().map(|item| reader.name(item)))?.unwrap_or(own);
    Some(item.placed(source.field(reader, &name)?))
}

/// Reads the `initial` of a fluid.
pub fn read_velocity(reader: &mut Reader, item: &Item) -> Option<Start<Vec<Expr>>> {
    if is_steady(reader, item) {
        return Some(Start::Steady);
    }
    if item.as_table().is_none() {
        return reader.vector(item, Context::GIVEN).map(Start::Given);
    }
    let source = Source::read(reader, item, true)?;
    if let Some(field) = source.field.as_ref().filter(|it| it.as_text() != Some("velocity")) {
        return reader.reject(field, "a fluid starts from the result's `velocity`; remove this");
    }
    // A field of the user's may have taken the plain name.
    let names = source.result.names();
    let named =
        |name: &&str| Some(format!("fluid.{name}")).filter(|it| names.contains(&&**it)).unwrap_or((*name).into());
    let components = ["vel_x", "vel_y", "vel_z"][..source.result.dim()].iter().map(named);
    Some(Start::Given(item.placed(components.map(|name| source.field(reader, &name)).collect::<Option<_>>()?)))
}

/// The keys of `{ from = "soak.hdf" }`.
struct Source {
    from: Item,
    field: Option<Item>,
    result: Arc<dyn EarlierResult>,
    time: Expr,
    /// The range of `time` over the run.
    times: Interval,
}

impl Source {
    fn read(reader: &mut Reader, owner: &Item, is_initial: bool) -> Option<Self> {
        let table = EARLIER.check(reader, owner)?;
        let Some(from) = table.get("from").cloned() else {
            return reader.reject(owner, "needs `from`; name a result, as in { from = \"soak.hdf\" }");
        };
        let result = open(reader, &from)?;
        reader.implies_dimension(&from, result.dim(), format!("a result in {}D", result.dim()));
        if !result.has_converged() {
            let cause = "is the result of a run that was stopped or has failed, so its fields may not be final";
            reader.warnings.insert(format!("{}: {} {cause}", from.place(), from.describe()));
        }
        let time = match table.get("time") {
            Some(item) if result.times().is_empty() => {
                return reader
                    .reject(item, format!("{} is a steady result, which has no times; remove this", from.describe()));
            }
            Some(item) => reader.expr(item, if is_initial { Context::CONSTANT } else { Context::TIME })?,
            None => Expr::constant(result.times().last().copied().unwrap_or_default()),
        };
        let times = time.enclose(&Ranges::UNKNOWN.with(Variable::T, reader.setting.span)).0;
        if let Some(item) = table.get("time") {
            let doubt = doubt_of_times(result.times(), times).map_or_else(|cause| reader.reject(item, cause), Some)?;
            reader.warnings.extend(doubt.map(|doubt| format!("{}: {doubt}", item.place())));
        }
        Some(Self { from, field: table.get("field").cloned(), result, time, times })
    }

    fn field(&self, reader: &mut Reader, name: &str) -> Option<Expr> {
        let (names, item) = (self.result.names(), self.field.as_ref().unwrap_or(&self.from));
        if !names.contains(&name) {
            let meant =
                nearest(name, names.iter().copied()).map(|it| format!("did you mean `{it}`? ")).unwrap_or_default();
            let (file, names) = (self.from.describe(), names.join(", "));
            return reader.reject(item, format!("{file} has no field `{name}`; {meant}set `field` to one of {names}"));
        }
        match self.result.clone().field(name, &reader.subdomain, self.times) {
            Ok(function) => Some(Expr::of_sampled(function, &self.time)),
            Err(fault) => reader.reject(item, fault),
        }
    }
}

fn open(reader: &mut Reader, item: &Item) -> Option<Arc<dyn EarlierResult>> {
    let path = reader.path(item)?;
    if let Some((_, result)) = reader.earlier.opened.iter().find(|it| it.0 == path) {
        return Some(result.clone());
    }
    let open = reader.earlier.open.or_else(|| reader.reject(item, "no result can be read here"))?;
    let result = open(&path).map_or_else(|fault| reader.reject(item, fault), Some)?;
    reader.earlier.opened.push((path, result.clone()));
    Some(result)
}

/// Refuses `wanted` times beyond those that were `written`, and has a warning for one between two of them.
pub fn doubt_of_times(written: &[f64], wanted: Interval) -> Result<Option<String>, String> {
    let (first, last) = (written[0], written[written.len() - 1]);
    let slack = 1e-9 * (last - first) + 1e-13 * last.abs();
    if let Some(beyond) = [wanted.low, wanted.high].into_iter().find(|it| !(first - slack..=last + slack).contains(it))
    {
        let [beyond, first, last] = [beyond, first, last].map(rounded);
        return Err(format!("the result has no fields at t = {beyond}; give a time from {first} to {last}"));
    }
    let around = written.iter().tuple_windows().find(|&(a, b)| a + slack < wanted.low && wanted.low < b - slack);
    Ok(around.filter(|_| wanted.width() == 0.0).map(|(&before, &after)| {
        let [at, before, after] = [wanted.low, before, after].map(rounded);
        format!(
            "the result has no fields at t = {at}, so they are interpolated between t = {before} and {after}; put {at} \
             in `time.write_at` of its model to have them exactly"
        )
    }))
}

impl Model {
    /// Whether some part starts this field from the steady state.
    pub fn starts_steady_in(&self, field: Field) -> bool {
        self.equations(field).any(|equation| equation.starts_steady)
    }

    pub fn starts_steady(&self) -> bool {
        self.subdomains.iter().flat_map(|it| it.equations.values()).any(|equation| equation.starts_steady)
    }

    /// Whether the first values come from a solve, so that the meshes must serve them too.
    pub fn has_computed_start(&self) -> bool {
        let is_computed = |it: &ScalarEquation| it.initial.as_ref().is_some_and(|it| it.value.as_sampled().is_some());
        self.time.is_some()
            && (self.starts_steady() || self.subdomains.iter().flat_map(|it| it.equations.values()).any(is_computed))
    }

    /// The earliest time at which a condition is read. A steady start reads them before any jump at `time.start`.
    pub fn earliest_time(&self) -> f64 {
        let Some(time) = &self.time else { return 0.0 };
        time.start - if self.starts_steady() { (JUST_BEFORE * time.step).max(1e-12 * time.start.abs()) } else { 0.0 }
    }

    /// The model without storage, whose solution is the steady state at whatever time it is solved for.
    pub fn at_rest(&self) -> Self {
        let mut model = Self { time: None, watches: Vec::new(), ..self.clone() };
        for equation in model.subdomains.iter_mut().flat_map(|it| it.equations.values_mut()) {
            equation.capacity.take_if(|_| equation.velocity.is_none());
            equation.substeps = 1;
        }
        model
    }
}

/// Fits a transient model to `--steady`.
pub fn without_history(mut model: Model) -> Model {
    let is_linear = model.is_linear();
    for (&field, equation) in model.subdomains.iter_mut().flat_map(|it| &mut it.equations) {
        let (source, name) = (equation.source.value.expr(), &model.fields[field.index()].name);
        // A field that only adds up a given source, as a state of charge does, has no steady state.
        let adds_up = !equation.diffuses()
            && equation.reaction.value.as_constant() == Some(0.0)
            && !(source.uses(Variable::U) || source.has_inputs());
        if let Some(Placed { value, place }) = equation.initial.clone().filter(|_| adds_up) {
            let warning = format!("{place}: field {name} has no steady state, so --steady keeps it at its `initial`");
            model.warnings.extend(Some(warning).filter(|it| !model.warnings.contains(it)));
            (equation.source.value, equation.reaction.value) = (super::Source::Density(value), Expr::constant(1.0));
        } else if is_linear && equation.diffuses() && field == Field::U {
            // From a guess, the iteration would never come near enough to a solution that is zero.
            equation.initial = None;
        }
        equation.exact = None;
    }
    model
}

/// Refuses a steady start beside an outside solver, which has a state of its own.
pub fn check(reader: &mut Reader, model: &Model) {
    if let Some(part) = model.subdomains.iter().find(|it| it.solver.is_some()).filter(|_| model.starts_steady()) {
        let cause = "an outside `solver` cannot take part in `initial = \"steady\"`; solve the model with --steady, and \
                     start the other parts `from` that result";
        reader.report_at(part.place.clone(), format!("subdomain.{}: {cause}", part.name));
    }
}
