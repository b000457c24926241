//! Evaluates the user's expressions, and says where and when they go wrong.

use itertools::Itertools;

use super::inputs::{Locus, PointReader, Surroundings};
use super::{Dual, State};
use crate::expr::{Expr, Field, Input, InputReader, Table, Values, Variable};
use crate::fault::{Fault, Place, Result};
use crate::mesh::point::{self, Point};
use crate::model::{Model, Placed, ScalarEquation, Subdomain};
use crate::protocol::TimeLevel;
use crate::space::Layout;

/// What a value must be, besides finite.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Any,
    NotNegative,
    Positive,
}

impl Sign {
    #[inline(always)]
    pub fn admits(self, value: f64) -> bool {
        let lowest = match self {
            Self::Any => f64::MIN,
            Self::NotNegative => 0.0,
            Self::Positive => 0_f64.next_up(),
        };
        (lowest <= value) & (value <= f64::MAX)
    }

    /// What a message asks a value to be.
    pub fn wanted(self) -> &'static str {
        match self {
            Self::Any => "a finite number",
            Self::NotNegative => "zero or more",
            Self::Positive => "positive",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Evaluator<'m> {
    pub model: &'m Model,
    pub subdomain: &'m Subdomain,
    /// The field whose equation is evaluated.
    pub field: Field,
    pub dim: usize,
    pub time_level: TimeLevel,
    /// Where the inputs are read. With `None`, they have their typical values.
    pub(super) surroundings: Option<Surroundings<'m>>,
}

impl<'m> Layout<'m> {
    /// An evaluator for expressions that read no inputs, and for messages.
    #[inline]
    pub fn evaluator(&self, time_level: TimeLevel) -> Evaluator<'m> {
        Evaluator::new(self.model, self.subdomain, self.space.dim, time_level).of(self.field)
    }

    #[inline]
    pub fn evaluator_at<'a>(&'a self, state: &State<'a>, locus: Locus<'a>) -> Evaluator<'a> {
        let surroundings =
            state.inputs.map(|inputs| Surroundings { layout: self, inputs, tangent: state.tangent, locus });
        Evaluator { surroundings, ..self.evaluator(state.time_level) }
    }
}

/// A position at which an evaluator reads, with the solution there. On an interface, `sides` has `ua` and `ub`.
#[derive(Clone, Copy)]
pub struct MaterialPoint<'m> {
    pub evaluator: Evaluator<'m>,
    pub x: Point,
    pub u: Dual,
    sides: Option<[Dual; 2]>,
}

impl<'m> Evaluator<'m> {
    #[inline]
    pub fn new(model: &'m Model, subdomain: &'m Subdomain, dim: usize, time_level: TimeLevel) -> Self {
        Self { model, subdomain, field: Field::U, dim, time_level, surroundings: None }
    }

    /// This evaluator for another field. Elasticity's expressions are read like those of `u`.
    #[inline]
    pub fn of(self, field: Field) -> Self {
        Self { field: if field.is_scalar() { field } else { Field::U }, ..self }
    }

    /// Whether expressions are linearised along a `Tangent`. They then need not keep the signs required of their
    /// values.
    pub(super) fn is_linearised(&self) -> bool {
        self.surroundings.is_some_and(|surroundings| surroundings.tangent.is_some())
    }

    pub fn at_start(model: &'m Model, subdomain: &'m Subdomain, dim: usize) -> Self {
        let start = model.time.as_ref().map_or(0.0, |time| time.start);
        Self::new(model, subdomain, dim, TimeLevel { time: start, inside: start, ..TimeLevel::default() })
    }

    #[inline]
    pub fn at(self, x: Point, u: impl Into<Dual>) -> MaterialPoint<'m> {
        MaterialPoint { evaluator: self, x, u: u.into(), sides: None }
    }

    pub fn between(self, x: Point, sides: [Dual; 2]) -> MaterialPoint<'m> {
        MaterialPoint { sides: Some(sides), ..self.at(x, (sides[0] + sides[1]) * 0.5) }
    }

    /// A point that may lie on a cell's side, moved a hair towards the cell's `middle`, so that a coefficient which
    /// jumps along that side is read on this side of the jump.
    pub fn beside(self, x: Point, middle: Point, u: impl Into<Dual>) -> MaterialPoint<'m> {
        let step = 1e-11 + 1e-14 * point::norm(x) / point::distance(x, middle);
        self.at(point::between(x, middle, step.min(1e-3)), u)
    }
}

impl MaterialPoint<'_> {
    #[inline]
    pub fn values(&self) -> Values<'static> {
        let mut values = Values::at(self.x).when(self.evaluator.time_level.time, self.evaluator.time_level.inside);
        values.set(Variable::U, self.u.value);
        if let Some([a, b]) = self.sides {
            values.set(Variable::Ua, a.value);
            values.set(Variable::Ub, b.value);
        }
        values
    }

    #[inline]
    pub fn unchecked(&self, expr: &Expr) -> Dual {
        if let Some(constant) = expr.as_constant() {
            return constant.into();
        }
        if expr.has_inputs() { self.with_inputs(expr, self.values()) } else { self.with_slopes(expr, &self.values()) }
    }

    /// Evaluates an expression that reads other fields or probes. `values` has at least this point's own variables.
    #[inline(never)]
    pub fn with_inputs(&self, expr: &Expr, values: Values) -> Dual {
        let reader = PointReader::new(self.evaluator, self.x);
        let values = values.reading(&reader);
        let Some(tangent) = self.evaluator.surroundings.and_then(|surroundings| surroundings.tangent) else {
            return self.with_slopes(expr, &values);
        };
        let (value, rate) = expr.eval_along(&values, [0.0; 3]);
        // Only the residual is needed here, and it does not depend on derivatives with respect to the own unknown.
        (value + tangent.step * rate).into()
    }

    /// Reports each table that the solution reads beyond its ends here.
    pub fn tables_exceeded(&self, expr: &Expr, report: &mut dyn FnMut(&Table, f64)) {
        expr.tables_exceeded(&self.values().reading(&PointReader::new(self.evaluator, self.x)), report);
    }

    #[inline]
    fn with_slopes(&self, expr: &Expr, values: &Values) -> Dual {
        let along = |variable: Variable, of: Dual| {
            (expr.uses(variable) && of.slopes != [0.0; 3]).then(|| {
                let (value, slope) = expr.eval_with_slope(values, &[variable]);
                of.mapped(value, slope)
            })
        };
        let [a, b] = self.sides.unwrap_or_default();
        let parts = [along(Variable::U, self.u), along(Variable::Ua, a), along(Variable::Ub, b)];
        let sum =
            parts.into_iter().flatten().reduce(|sum, part| Dual { slopes: point::add(sum.slopes, part.slopes), ..sum });
        sum.unwrap_or_else(|| expr.eval(values).into())
    }

    /// Evaluates an expression and checks its sign. `key` is its name in the model, for the message.
    #[inline]
    pub fn read(&self, key: &str, expr: &Placed<Expr>, sign: Sign) -> Result<Dual> {
        self.read_at(key, &expr.value, &expr.place, sign)
    }

    #[inline]
    pub fn read_at(&self, key: &str, expr: &Expr, place: &Place, sign: Sign) -> Result<Dual> {
        let read = self.unchecked(expr);
        let wanted = match sign {
            _ if sign.admits(read.value) => return Ok(read),
            _ if read.value.is_finite() && self.evaluator.is_linearised() => return Ok(read),
            _ if read.value.is_finite() => sign.wanted(),
            _ => Sign::Any.wanted(),
        };
        Err(self.unfit(key, place, &point::rounded(read.value), wanted, [expr]))
    }

    /// Evaluates a vector of expressions. The entries beyond the model's dimension are zero.
    pub fn read_vector(&self, key: &str, vector: &Placed<Vec<Expr>>) -> Result<[Dual; 3]> {
        let mut read = [Dual::default(); 3];
        for (entry, expr) in read.iter_mut().zip(&vector.value) {
            *entry = self.read_at(key, expr, &vector.place, Sign::Any)?;
        }
        Ok(read)
    }

    /// The subdomain's capacity times its velocity, unchecked.
    pub fn carriage(&self) -> [Dual; 3] {
        let equation = self.evaluator.subdomain.equations.get(&self.evaluator.field);
        let Some(ScalarEquation { velocity: Some(velocity), capacity: Some(capacity), .. }) = equation else {
            return Default::default();
        };
        let capacity = self.unchecked(&capacity.value);
        std::array::from_fn(|axis| velocity.value.get(axis).map(|it| self.unchecked(it) * capacity).unwrap_or_default())
    }

    /// The place and time for a message, such as `at (1, 0) in subdomain "a" at t = 2`.
    pub fn describe(&self) -> String {
        let Evaluator { model, subdomain, dim, time_level, .. } = self.evaluator;
        let when =
            if model.time.is_some() { format!(" at t = {}", point::rounded(time_level.time)) } else { String::new() };
        format!("at {} in subdomain \"{}\"{when}", point::describe(self.x, dim), subdomain.name)
    }

    #[cold]
    pub fn unfit<'e>(
        &self,
        key: &str,
        place: &Place,
        is: &str,
        wanted: &str,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Fault {
        let (model, reader) = (self.evaluator.model, PointReader::new(self.evaluator, self.x));
        let fields = |expr: &'e Expr| {
            let values = expr.inputs().iter().filter(|input| matches!(input, Input::Value(_)));
            let others = values.filter_map(|&input| Some((input.field()?, reader.read(input).0)));
            expr.uses(Variable::U).then_some((self.evaluator.field, self.u.value)).into_iter().chain(others)
        };
        let shown = exprs.into_iter().flat_map(fields).unique_by(|read| read.0);
        let shown =
            shown.map(|(field, value)| format!("{} = {}", model.name_of(field), point::rounded(value))).join(" and ");
        let level = if shown.is_empty() { shown } else { format!(", where {shown}") };
        Fault::run(format!("{place}: `{key}` is {is} {}{level}; make it {wanted} wherever it applies", self.describe()))
    }
}
