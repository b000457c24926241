//! Reading numbers, expressions, names and lists out of items.

use std::path::PathBuf;

use itertools::Itertools;

use super::Placed;
use super::header::{Headers, Quantity};
use super::item::{Item, Value};
use super::reader::Reader;
use crate::expr::Variable::*;
use crate::expr::{Condition, Expr, Input, ParseError, Scope, Variable, names_in, nearest};
use crate::mesh::Point;
use crate::mesh::point::{rounded, significant};

/// The largest count. Whole numbers up to here are exact in floating point.
pub const MAX_COUNT: usize = 1_000_000_000_000_000;

/// The variables and the inputs that an expression may use in some position.
#[derive(Clone, Copy)]
pub struct Context(&'static [Variable], fn(Input) -> bool);

impl Context {
    pub const CONSTANT: Self = Self(&[], |_| false);
    pub const TOTAL: Self = Self(&[T], |input| matches!(input, Input::Probe(_)));
    pub const TIME: Self = Self(&[T], |_| false);
    pub const POSITION: Self = Self(&Variable::POSITION, |_| false);
    /// The context of data that is known before anything is solved.
    pub const GIVEN: Self = Self(&[X, Y, Z, T], |_| false);
    pub const DIRICHLET: Self = Self(&[X, Y, Z, T], |input| matches!(input, Input::Value(_) | Input::Probe(_)));
    /// The context of data that a controller may set.
    pub const CONTROLLED: Self = Self(Self::GIVEN.0, Self::TOTAL.1);
    pub const VISCOSITY: Self = Self(Self::GIVEN.0, Self::DIFFUSION.1);
    pub const COEFFICIENT: Self =
        Self(&[X, Y, Z, T, U], |input| !matches!(input, Input::Side(..) | Input::ContactPressure));
    /// A flux is made of the diffusion, which therefore cannot be made of a flux.
    pub const DIFFUSION: Self =
        Self(Self::COEFFICIENT.0, |input| matches!(input, Input::Value(_) | Input::Gradient(..) | Input::Probe(_)));
    /// An interface law cannot read a gradient, which differs between the sides, or the dissipation, which is made of
    /// the law.
    pub const INTERFACE: Self =
        Self(&[X, Y, Z, T, U, Ua, Ub], |input| !matches!(input, Input::Gradient(..) | Input::Dissipation(_)));
    pub const INTERFACE_SOURCE: Self = Self(Self::INTERFACE.0, |input| !matches!(input, Input::Gradient(..)));
    pub const PROBE: Self = Self(
        &[
            X, Y, Z, T, U, FluxX, FluxY, FluxZ, DispX, DispY, DispZ, StressXx, StressYy, StressZz, StressXy, StressXz,
            StressYz, VonMises,
        ],
        |input| !matches!(input, Input::Side(..) | Input::Probe(_)),
    );
    /// The context of `time_when`, in which the probe's value is the subject.
    pub const CRITERION: Self = Self(&[T, U], |_| false);
    pub const WATCH: Self = Self(&[T], |input| matches!(input, Input::Alias(_)));

    /// The context of elasticity's data, which may use `u` only if the part has it.
    pub fn mechanical(has_heat: bool) -> Self {
        if has_heat { Self::COEFFICIENT } else { Self(Self::GIVEN.0, Self::COEFFICIENT.1) }
    }
}

/// The values that a constant may have.
pub struct Range {
    pub contains: fn(f64) -> bool,
    pub rule: &'static str,
}

impl Range {
    pub const POSITIVE: Self = Self { contains: |value| value > 0.0, rule: "must be positive" };
    pub const NOT_NEGATIVE: Self = Self { contains: |value| value >= 0.0, rule: "cannot be negative" };
}

/// The outcome of reading an optional key, turned so that the outer `None` is a fault and the inner one its absence.
pub fn optional<T>(read: Option<Option<T>>) -> Option<Option<T>> {
    read.map_or(Some(None), |value| value.map(Some))
}

/// The words that a key accepts, in lower case.
pub type Choices<T> = &'static [(&'static str, T)];

impl Reader {
    /// Reads every item, so that each reports its faults.
    pub fn each<T>(&mut self, items: &[Item], mut read: impl FnMut(&mut Self, &Item) -> Option<T>) -> Option<Vec<T>> {
        let values: Vec<T> = items.iter().filter_map(|item| read(self, item)).collect();
        (values.len() == items.len()).then_some(values)
    }

    pub fn expr(&mut self, item: &Item, context: Context) -> Option<Expr> {
        self.check_unshadowed(item, context)?;
        let expr = match &item.value {
            Value::Number(number) => Expr::constant(*number),
            Value::Text(text) => self.parsed(item, text, Expr::parse)?,
            _ => return self.expected(item, "a number, or an expression in quotes"),
        };
        let expr = match self.setting.frozen_at {
            Some(time) if expr.uses(T) && context.0.contains(&T) => expr.at_time(time),
            _ => expr,
        };
        if expr.as_constant().is_some_and(|value| !value.is_finite()) {
            let fix = "look for a division by zero, an overflow, or a function outside its domain";
            return self.reject(item, format!("{} is not a finite number; {fix}", item.describe()));
        }
        self.check_variables(item, context, |variable| expr.uses(variable))?;
        self.check_inputs(item, context, expr.inputs())?;
        for (table, variable) in expr.table_arguments(self.scope.subject) {
            if let Some(Headers { arguments, .. }) = self.headers.get_mut(table) {
                arguments.extend(Quantity::of(variable).filter(|quantity| !arguments.contains(quantity)));
            }
        }
        Some(expr)
    }

    pub fn placed_expr(&mut self, item: &Item, context: Context) -> Option<Placed<Expr>> {
        Some(item.placed(self.expr(item, context)?))
    }

    /// An expression that is `default` if `owner` leaves it out.
    pub fn expr_or(
        &mut self,
        item: Option<&Item>,
        context: Context,
        default: f64,
        owner: &Item,
    ) -> Option<Placed<Expr>> {
        item.map_or_else(|| Some(owner.placed(Expr::constant(default))), |item| self.placed_expr(item, context))
    }

    /// An expression that, if it is constant, lies in a range.
    pub fn limited(&mut self, item: &Item, context: Context, range: &Range) -> Option<Placed<Expr>> {
        let expr = self.placed_expr(item, context)?;
        match expr.value.as_constant() {
            Some(value) if !(range.contains)(value) => {
                self.reject(item, format!("{}, but is {}", range.rule, rounded(value)))
            }
            _ => Some(expr),
        }
    }

    /// Reads a vector of as many expressions as the model has dimensions.
    pub fn vector(&mut self, item: &Item, context: Context) -> Option<Placed<Vec<Expr>>> {
        let Some(entries) = item.as_list().filter(|entries| matches!(entries.len(), 2 | 3)) else {
            return self.expected(item, "a list of 2 or 3 components, such as [1, 0]");
        };
        let what = if entries.len() == 2 { "a vector of size 2" } else { "a vector of size 3" };
        self.implies_dimension(item, entries.len(), what);
        Some(item.placed(self.each(entries, |reader, entry| reader.expr(entry, context))?))
    }

    pub fn condition(&mut self, item: &Item) -> Option<Condition> {
        let text = item.as_text().or_else(|| self.expected(item, "a condition in quotes, such as \"y == 0\""))?;
        let condition = self.parsed(item, text, Condition::parse)?;
        self.check_variables(item, Context::POSITION, |variable| condition.uses(variable))?;
        self.check_inputs(item, Context::POSITION, Expr::parse(text, &self.scope).as_ref().map_or(&[], Expr::inputs))?;
        Some(condition)
    }

    fn parsed<T>(&mut self, item: &Item, text: &str, parse: fn(&str, &Scope) -> Result<T, ParseError>) -> Option<T> {
        if self.is_full() || names_in(text).any(|name| self.excused_names.contains(name)) {
            return None;
        }
        self.used_names.extend(names_in(text).map(String::from));
        parse(text, &self.scope).map_or_else(|error| self.reject(item, error), Some)
    }

    fn check_variables(&mut self, item: &Item, context: Context, uses: impl Fn(Variable) -> bool) -> Option<()> {
        for variable in Variable::ALL.into_iter().filter(|&variable| uses(variable)) {
            let name = self.variable_name(variable);
            if !context.0.contains(&variable) {
                return self.refuse_name(item, context, &name);
            }
            if variable == T && !self.setting.is_transient {
                return self.reject(item, "depends on `t`, but the model is steady; add [time], or remove `t`");
            }
            if matches!(variable, Z | FluxZ | DispZ | StressXz | StressYz) {
                self.implies_dimension(item, 3, format!("`{name}`"));
            }
        }
        Some(())
    }

    /// A variable's name as the user writes it in the equation that is being read.
    fn variable_name(&self, variable: Variable) -> String {
        match variable {
            U | Ua | Ub => variable.name().replacen('u', self.scope.field_name(self.scope.subject), 1),
            _ => variable.name().into(),
        }
    }

    fn input_name(&self, input: Input) -> String {
        let field = self.scope.field_name(input.field().unwrap_or_default());
        match input {
            Input::Side(_, side) => format!("{field}{}", ["a", "b"][usize::from(side)]),
            Input::ContactPressure => Input::CONTACT_PRESSURE.into(),
            Input::Probe(index) => format!("probe({})", self.scope.probes[index]),
            _ => input.operator().map_or_else(|| field.into(), |operator| format!("{operator}({field})")),
        }
    }

    fn refuse_name(&mut self, item: &Item, Context(variables, allows): Context, name: &str) -> Option<()> {
        let field = self.scope.subject;
        let kinds = [
            (Input::Value(field), "other fields"),
            (Input::Gradient(field, 0), "grad_x(NAME)"),
            (Input::Flux(field, 0), "flux_x(NAME)"),
            (Input::Dissipation(field), "dissipation(NAME)"),
            (Input::Probe(0), "probe(NAME)"),
        ];
        let inputs = kinds.into_iter().filter(|kind| allows(kind.0)).map(|kind| kind.1.to_owned());
        let variables = variables.iter().map(|&variable| self.variable_name(variable));
        let allowed = ["numbers".into(), "parameters".into()].into_iter().chain(variables).chain(inputs).join(", ");
        self.reject(item, format!("cannot depend on `{name}`; use only {allowed}"))
    }

    fn check_inputs(&mut self, item: &Item, context: Context, inputs: &[Input]) -> Option<()> {
        for &input in inputs {
            let name = self.input_name(input);
            if !context.1(input) {
                return self.refuse_name(item, context, &name);
            }
            if matches!(input, Input::Gradient(_, 2) | Input::Flux(_, 2)) {
                self.implies_dimension(item, 3, format!("`{name}`"));
            }
        }
        Some(())
    }

    /// A parameter may be named like `ua`, but must not pass for a side of an interface.
    fn check_unshadowed(&mut self, item: &Item, context: Context) -> Option<()> {
        let names = names_in(item.as_text().filter(|_| context.0.contains(&Ua)).unwrap_or_default());
        let mut parameters = names.filter(|&name| self.scope.parameters.contains_key(name));
        let Some((name, (field, _))) = parameters.find_map(|name| Some((name, self.scope.side_named(name)?))) else {
            return Some(());
        };
        let cause =
            format!("`{name}` is both a parameter and {} on one side of the interface", self.scope.field_name(field));
        self.reject(item, format!("{cause}; rename the parameter"))
    }

    pub fn number(&mut self, item: &Item) -> Option<f64> {
        self.expr(item, Context::CONSTANT)?.as_constant()
    }

    pub fn number_in(&mut self, item: &Item, range: &Range) -> Option<f64> {
        self.limited(item, Context::CONSTANT, range)?.value.as_constant()
    }

    pub fn positive(&mut self, item: &Item) -> Option<f64> {
        self.number_in(item, &Range::POSITIVE)
    }

    pub fn count(&mut self, item: &Item, least: usize, most: usize) -> Option<usize> {
        let value = self.number(item)?;
        let whole = value.round();
        if (value - whole).abs() > 1e-12 * whole.abs() {
            self.reject(item, format!("must be a whole number, but is {value}; floor(...) rounds down"))
        } else if whole < least as f64 {
            self.reject(item, format!("must be at least {least}, but is {}", rounded(whole)))
        } else if whole > most as f64 {
            self.reject(
                item,
                format!("must be at most {}, but is {}", significant(most as f64, 16), significant(whole, 16)),
            )
        } else {
            Some(whole as usize)
        }
    }

    /// A list of exactly `length` items; `form` shows it to the user.
    pub fn tuple<'a>(&mut self, item: &'a Item, length: usize, form: &str) -> Option<&'a [Item]> {
        item.as_list().filter(|items| items.len() == length).or_else(|| self.expected(item, form))
    }

    /// A point with exactly `dim` coordinates.
    pub fn coordinates(&mut self, item: &Item, dim: usize) -> Option<Point> {
        let items = self.tuple(item, dim, if dim == 2 { "[x, y]" } else { "[x, y, z]" })?;
        let numbers = self.each(items, Self::number)?;
        Some(std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(0.0)))
    }

    /// A point with as many coordinates as the model has dimensions.
    pub fn point(&mut self, item: &Item) -> Option<Point> {
        let Some(dim @ (2 | 3)) = item.as_list().map(<[Item]>::len) else {
            return self.expected(item, "[x, y] or [x, y, z]");
        };
        self.implies_dimension(item, dim, if dim == 2 { "[x, y]" } else { "[x, y, z]" });
        self.coordinates(item, dim)
    }

    pub fn flag(&mut self, item: &Item) -> Option<bool> {
        if let Value::Flag(flag) = item.value {
            Some(flag)
        } else {
            self.expected(item, "true or false, without quotes")
        }
    }

    pub fn path(&mut self, item: &Item) -> Option<PathBuf> {
        item.as_path().or_else(|| self.expected(item, "the path of a file, in quotes"))
    }

    /// A text of one line, which is shown as it is.
    pub fn caption(&mut self, item: &Item) -> Option<String> {
        let text = item.as_text().filter(|text| !text.contains(char::is_control));
        text.map(|text| text.trim().into()).or_else(|| self.expected(item, "one line of text in quotes"))
    }

    /// A text, or a whole number written in decimal.
    pub fn name(&mut self, item: &Item) -> Option<String> {
        match &item.value {
            Value::Text(text) => Some(text.to_string()),
            Value::Number(number) if number.fract() == 0.0 => Some(number.to_string()),
            _ => self.expected(item, "a name in quotes"),
        }
    }

    /// One name, or a list of at least one.
    pub fn names(&mut self, item: &Item) -> Option<Placed<Vec<String>>> {
        match item.one_or_many() {
            [] => self.reject(item, "the list is empty; name at least one, or remove the key"),
            items => Some(item.placed(self.each(items, Self::name)?.into_iter().unique().collect())),
        }
    }

    pub fn choice<T: Copy>(&mut self, item: &Item, choices: Choices<T>) -> Option<T> {
        let word = item.as_text().unwrap_or_default().to_lowercase();
        if let Some(&(_, value)) = choices.iter().find(|choice| choice.0 == word) {
            return Some(value);
        }
        let known = choices.iter().map(|choice| choice.0);
        let options = known.clone().map(|word| format!("{word:?}")).join(" or ");
        let guess = nearest(&word, known).map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default();
        self.reject(item, format!("expected {options}, but found {}{guess}", item.describe()))
    }
}
