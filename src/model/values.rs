//! Reading numbers, expressions, names and lists out of items.

use std::path::PathBuf;

use itertools::Itertools;

use super::Placed;
use super::header::{Headers, Quantity};
use super::item::{Item, Value};
use super::reader::Reader;
use crate::expr::Variable::*;
use crate::expr::{Condition, Expr, ParseError, Scope, Variable, names_in, nearest};
use crate::mesh::Point;
use crate::mesh::point::{rounded, significant};

/// Whole numbers up to here are exact in floating point.
pub const MAX_COUNT: usize = 1_000_000_000_000_000;

/// The variables that an expression may use in some position.
#[derive(Clone, Copy)]
pub struct Context(&'static [Variable]);

impl Context {
    pub const CONSTANT: Self = Self(&[]);
    pub const TOTAL: Self = Self(&[T]);
    pub const POSITION: Self = Self(&Variable::POSITION);
    /// What is known before anything is solved.
    pub const GIVEN: Self = Self(&[X, Y, Z, T]);
    pub const COEFFICIENT: Self = Self(&[X, Y, Z, T, U]);
    pub const INTERFACE: Self = Self(&[X, Y, Z, T, U, Ua, Ub]);
    pub const PROBE: Self = Self(&[
        X, Y, Z, T, U, FluxX, FluxY, FluxZ, DispX, DispY, DispZ, StressXx, StressYy, StressZz, StressXy, StressXz,
        StressYz, VonMises,
    ]);

    /// For the data of elasticity.
    pub fn mechanical(has_heat: bool) -> Self {
        if has_heat { Self::COEFFICIENT } else { Self::GIVEN }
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
        if expr.as_constant().is_some_and(|value| !value.is_finite()) {
            let fix = "look for a division by zero, an overflow, or a function outside its domain";
            return self.reject(item, format!("{} is not a finite number; {fix}", item.describe()));
        }
        self.check_variables(item, context, |variable| expr.uses(variable))?;
        for (table, variable) in expr.table_arguments() {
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

    /// As many expressions as the model has dimensions.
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
            let name = variable.name();
            if !context.0.contains(&variable) {
                let allowed = ["numbers", "parameters"].into_iter().chain(context.0.iter().map(|v| v.name()));
                return self.reject(item, format!("cannot depend on `{name}`; use only {}", allowed.format(", ")));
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

    /// Older models have parameters named `ua` and `ub`, which must not pass for the two sides of an interface.
    fn check_unshadowed(&mut self, item: &Item, context: Context) -> Option<()> {
        let sides = Variable::SIDES.into_iter().filter(|side| context.0.contains(side)).map(Variable::name);
        let mut shadowed = sides.filter(|&name| self.scope.parameters.contains_key(name));
        match shadowed.find(|&name| names_in(item.as_text().unwrap_or_default()).any(|used| used == name)) {
            Some(name) => self.reject(
                item,
                format!("`{name}` is both a parameter and u on one side of the interface; rename the parameter"),
            ),
            None => Some(()),
        }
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
