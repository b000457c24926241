//! Reading numbers, expressions, names and lists out of items.

use std::path::PathBuf;

use itertools::Itertools;

use super::Placed;
use super::item::{Item, Value};
use super::reader::Reader;
use super::vocabulary::{LATER_COEFFICIENT_VARIABLES, LATER_QUANTITIES, LATER_VARIABLES};
use crate::expr::{Condition, Expr, ParseError, Scope, Variable, names_in, nearest};
use crate::mesh::Point;
use crate::mesh::point::rounded;

/// Whole numbers up to here are exact in floating point.
pub const MAX_COUNT: usize = 1_000_000_000_000_000;

/// The variables that an expression may use in some position.
#[derive(Clone, Copy)]
pub struct Context {
    allowed: &'static [Variable],
    later: &'static [Variable],
}

impl Context {
    pub const CONSTANT: Self = Self { allowed: &[], later: &[] };
    pub const TOTAL: Self = Self { allowed: &[], later: LATER_VARIABLES };
    pub const POSITION: Self = Self { allowed: &Variable::POSITION, later: &[] };
    pub const COEFFICIENT: Self = Self { allowed: &Variable::POSITION, later: LATER_COEFFICIENT_VARIABLES };
    pub const EXACT: Self = Self { allowed: &Variable::POSITION, later: LATER_VARIABLES };
    pub const PROBE: Self = Self { allowed: &Variable::ALL, later: LATER_VARIABLES };
}

/// The words that a key accepts, in lower case, and those that it will.
pub struct Choices<T: 'static> {
    pub known: &'static [(&'static str, T)],
    pub later: &'static [&'static str],
}

impl Reader {
    /// Reads every item, so that each reports its faults.
    pub fn each<T>(&mut self, items: &[Item], mut read: impl FnMut(&mut Self, &Item) -> Option<T>) -> Option<Vec<T>> {
        let values: Vec<T> = items.iter().filter_map(|item| read(self, item)).collect();
        (values.len() == items.len()).then_some(values)
    }

    pub fn expr(&mut self, item: &Item, context: Context) -> Option<Expr> {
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
        Some(expr)
    }

    /// An optional coefficient, which is zero if `owner` leaves it out.
    pub fn coefficient(&mut self, item: Option<&Item>, owner: &Item) -> Option<Placed<Expr>> {
        match item {
            Some(item) => Some(item.placed(self.expr(item, Context::COEFFICIENT)?)),
            None => Some(owner.placed(Expr::constant(0.0))),
        }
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
        if let Some(name) = names_in(text).find(|name| LATER_QUANTITIES.contains(name)) {
            return self.unsupported(item, format!("`{name}`"), "use u or its flux");
        }
        parse(text, &self.scope).map_or_else(|error| self.reject(item, error), Some)
    }

    fn check_variables(&mut self, item: &Item, context: Context, uses: impl Fn(Variable) -> bool) -> Option<()> {
        for variable in Variable::ALL.into_iter().filter(|&variable| uses(variable)) {
            let name = variable.name();
            if context.later.contains(&variable) {
                return self.unsupported(item, format!("depending on `{name}`"), "models are steady and linear");
            }
            if !context.allowed.contains(&variable) {
                let allowed = ["numbers", "parameters"].into_iter().chain(context.allowed.iter().map(|v| v.name()));
                return self.reject(item, format!("cannot depend on `{name}`; use only {}", allowed.format(", ")));
            }
            if matches!(variable, Variable::Z | Variable::FluxZ) {
                self.implies_dimension(item, 3, if variable == Variable::Z { "`z`" } else { "`flux_z`" });
            }
        }
        Some(())
    }

    pub fn number(&mut self, item: &Item) -> Option<f64> {
        self.expr(item, Context::CONSTANT)?.as_constant()
    }

    pub fn positive(&mut self, item: &Item) -> Option<f64> {
        let value = self.number(item)?;
        self.check_positive(item, value)
    }

    pub fn check_positive(&mut self, item: &Item, value: f64) -> Option<f64> {
        if value > 0.0 {
            Some(value)
        } else {
            self.reject(item, format!("must be positive, but is {}", rounded(value)))
        }
    }

    pub fn count(&mut self, item: &Item, least: usize, most: usize) -> Option<usize> {
        let value = self.number(item)?;
        let whole = value.round();
        if (value - whole).abs() > 1e-12 * whole.abs() {
            self.reject(item, format!("must be a whole number, but is {value}; floor(...) rounds down"))
        } else if whole < least as f64 {
            self.reject(item, format!("must be at least {least}, but is {}", rounded(whole)))
        } else if whole > most as f64 {
            self.reject(item, format!("must be at most {}, but is {}", rounded(most as f64), rounded(whole)))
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

    pub fn choice<T: Copy>(&mut self, item: &Item, choices: &Choices<T>) -> Option<T> {
        let word = item.as_text().unwrap_or_default().to_lowercase();
        if let Some(&(_, value)) = choices.known.iter().find(|choice| choice.0 == word) {
            return Some(value);
        }
        let known = choices.known.iter().map(|choice| choice.0);
        let options = known.clone().map(|word| format!("{word:?}")).join(" or ");
        if choices.later.contains(&word.as_str()) {
            return self.unsupported(item, item.describe(), format!("use {options}"));
        }
        let guess = nearest(&word, known).map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default();
        self.reject(item, format!("expected {options}, but found {}{guess}", item.describe()))
    }
}
