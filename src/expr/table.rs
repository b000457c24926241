//! Functions given by points: linear between them, and constant beyond their ends.

use std::fmt;
use std::sync::Arc;

use super::eventless::Integrals;
use super::function::Binary;
use super::knots::Knots;
use super::node::{Node, branch};
use super::variable::{Values, Variable};

/// The fraction of its span by which an argument may leave a table unremarked.
const MARGIN: f64 = 1e-6;

pub struct Table {
    name: String,
    pub(super) knots: Arc<Knots>,
    /// Whether time steps land on the knots.
    pub(super) has_events: bool,
    pub(super) integrals: Integrals,
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple(&self.name).field(&self.knots).field(&self.has_events).finish()
    }
}

impl Table {
    /// There must be at least two points, and their first coordinates must increase.
    pub fn new(name: &str, points: Vec<[f64; 2]>) -> Self {
        Self::of_knots(name, Knots::new(points).into())
    }

    pub fn of_knots(name: &str, knots: Arc<Knots>) -> Self {
        Self { name: name.into(), knots, has_events: true, integrals: Integrals::default() }
    }

    pub fn with_events(self, has_events: bool) -> Self {
        Self { has_events, ..self }
    }

    pub fn count(&self) -> usize {
        self.knots.count()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn span(&self) -> [f64; 2] {
        [self.knots.points[0][0], self.knots.points[self.knots.points.len() - 1][0]]
    }

    /// The table's value and slope. At a knot, the slope is that on its right, or at the last knot that on its left.
    pub(super) fn eval_with_slope(&self, argument: f64) -> (f64, f64) {
        let after =
            self.knots.points.partition_point(|point| point[0] <= argument).clamp(1, self.knots.points.len() - 1);
        let ([x0, y0], [x1, y1]) = (self.knots.points[after - 1], self.knots.points[after]);
        let slope = (y1 - y0) / (x1 - x0);
        if argument < x0 {
            (y0, 0.0)
        } else if argument >= x1 {
            (y1, if argument == x1 { slope } else { 0.0 })
        } else {
            (y0 + slope * (argument - x0), slope)
        }
    }

    pub(super) fn knots_between(&self, [low, high]: [f64; 2]) -> impl Iterator<Item = f64> {
        let first = self.knots.points.partition_point(|point| point[0] < low);
        self.knots.points[first..].iter().map(|point| point[0]).take_while(move |&knot| knot <= high)
    }

    fn is_exceeded_by(&self, argument: f64) -> bool {
        let [low, high] = self.span();
        (low - argument).max(argument - high) > MARGIN * (high - low)
    }
}

impl Node {
    /// The table and its argument, if the node is a lookup.
    pub fn as_lookup(&self) -> Option<(&Table, &Node)> {
        if let Self::Lookup(table, argument) = self { Some((table, argument)) } else { None }
    }

    pub fn as_table_of_time(&self) -> Option<(&Table, &Node)> {
        self.as_lookup().filter(|(_, argument)| argument.variables().is_within(&[Variable::T]))
    }

    /// Reports the tables of time that are read beyond their ends. Only the time is known, so both branches of an `if`
    /// on anything else count.
    pub fn tables_outlasted(&self, values: &Values, report: &mut dyn FnMut(&Table, f64)) {
        if let Some((table, argument)) = self.as_table_of_time() {
            let argument = argument.eval(values);
            if table.is_exceeded_by(argument) {
                report(table, argument);
            }
        }
        let is_off = |factor: &Self| factor.variables().is_within(&[Variable::T]) && factor.eval(values) == 0.0;
        let is_switch = |factor: &Self| matches!(factor, Self::Inside(_) | Self::Number(_) | Self::All(_));
        let read = match self {
            Self::If(arguments) if arguments[0].variables().is_within(&[Variable::T]) => {
                [&arguments[0]].into_iter().chain(branch(arguments, values)).collect()
            }
            // A product that is switched off reads no table, as in `(t < 10) * power(t)`.
            Self::Chain(_, links)
                if links.iter().all(|link| matches!(link.0, Binary::Multiply | Binary::Divide))
                    && self.operands().into_iter().any(|factor| is_switch(factor) && is_off(factor)) =>
            {
                Vec::new()
            }
            _ => self.operands(),
        };
        read.into_iter().for_each(|operand| operand.tables_outlasted(values, report));
    }

    pub fn as_table_of_solution(&self) -> Option<(&Table, &Node)> {
        let (table, argument) = self.as_lookup()?;
        let variables = argument.variables();
        let is_solved =
            variables.has_input() || Variable::SOLUTION.iter().any(|&variable| variables.contains(variable));
        is_solved.then_some((table, argument))
    }

    pub fn tables_exceeded(&self, values: &Values, report: &mut dyn FnMut(&Table, f64)) {
        if let Some((table, argument)) = self.as_table_of_solution() {
            let argument = argument.eval(values);
            if table.is_exceeded_by(argument) {
                report(table, argument);
            }
        }
        let read = match self {
            Self::If(arguments) => [&arguments[0]].into_iter().chain(branch(arguments, values)).collect(),
            _ => self.operands(),
        };
        read.into_iter().for_each(|operand| operand.tables_exceeded(values, report));
    }
}
