//! The expression language of model files: formulas, and the conditions that select faces.

mod antiderivative;
mod border;
mod comparison;
mod condition;
mod crossings;
mod degree;
mod error;
mod eventless;
mod events;
mod function;
mod input;
mod interval;
mod knots;
mod many;
mod margin;
mod node;
mod panels;
mod parse;
mod rewrite;
mod sampled;
mod slope;
mod spelling;
mod switch;
mod table;
#[cfg(test)]
mod tests;
mod time_factors;
mod token;
mod variable;

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

pub use antiderivative::Antiderivative;
pub use border::Border;
pub use condition::{Condition, Margin};
use degree::{Degree, View};
pub use error::ParseError;
pub use eventless::Departure;
pub use events::Event;
use function::Binary;
pub use input::{Field, Input, InputReader};
pub use interval::{Interval, Ranges, Roughness};
pub use knots::Knots;
pub use many::Varying;
use node::Node;
pub use parse::is_reserved;
pub use sampled::Sampled;
pub use spelling::nearest;
pub use switch::Switch;
pub use table::Table;
pub use time_factors::TimeFactor;
pub use token::{is_name, names_in};
use variable::VariableSet;
pub use variable::{Values, Variable};

/// The names that a model adds to the language.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub parameters: IndexMap<String, f64>,
    pub tables: IndexMap<String, Arc<Table>>,
    /// The fields other than `u` that the user has named.
    pub fields: IndexMap<String, Field>,
    /// The field whose equation is being read. Its name stands for `Variable::U`, and all others for inputs.
    pub subject: Field,
    pub probes: IndexSet<String>,
    /// Further names for inputs.
    pub aliases: IndexSet<String>,
}

impl Scope {
    pub fn field_named(&self, name: &str) -> Option<Field> {
        if name == "u" { Some(Field::U) } else { self.fields.get(name).copied() }
    }

    /// A name such as `Va`, as its field and its side.
    pub fn side_named(&self, name: &str) -> Option<(Field, u8)> {
        (0..).zip(['a', 'b']).find_map(|(side, letter)| Some((self.field_named(name.strip_suffix(letter)?)?, side)))
    }

    pub fn field_name(&self, field: Field) -> &str {
        let built_in = if field.is_scalar() { "u" } else { "displacement" };
        self.fields.get_index(field.index().wrapping_sub(Field::FIRST_NAMED)).map_or(built_in, |entry| entry.0)
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.fields.keys().map(String::as_str).chain(["u"])
    }
}

/// A formula, with its parameters and constant parts already worked out. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Expr {
    root: Arc<Node>,
    variables: VariableSet,
    inputs: Arc<[Input]>,
    has_table_of_solution: bool,
}

impl Expr {
    pub fn parse(text: &str, scope: &Scope) -> Result<Self, ParseError> {
        parse::parse(text, scope).map(Self::new)
    }

    pub fn constant(value: f64) -> Self {
        Self::new(Node::Number(value))
    }

    pub fn of_input(input: Input) -> Self {
        Self::new(Node::Input(input))
    }

    fn new(root: Node) -> Self {
        let has_table_of_solution = root.descendants().any(|node| node.as_table_of_solution().is_some());
        let inputs = root.inputs().sorted().dedup().collect();
        Self { variables: root.variables(), inputs, has_table_of_solution, root: Arc::new(root) }
    }

    #[inline]
    pub fn as_constant(&self) -> Option<f64> {
        self.root.as_constant()
    }

    /// Whether the expression is its equation's unknown and nothing else.
    pub fn is_unknown(&self) -> bool {
        matches!(*self.root, Node::Variable(Variable::U))
    }

    /// Whether the expression is a comparison, or several that are joined.
    pub fn is_condition(&self) -> bool {
        matches!(*self.root, Node::Compare(..) | Node::Not(_) | Node::All(_) | Node::Any(_))
    }

    pub fn uses(&self, variable: Variable) -> bool {
        self.variables.contains(variable)
    }

    /// Whether the expression varies with its equation's unknown, and with nothing else.
    pub fn is_law_of_unknown(&self) -> bool {
        self.uses(Variable::U) && self.variables.is_within(&[Variable::U]) && !self.has_inputs()
    }

    /// Whether the expression jumps or has a kink at some value of the solution.
    pub fn switches_with_solution(&self) -> bool {
        !self.root.switches_along(&Variable::SOLUTION).is_empty()
    }

    /// Whether the expression jumps or has a kink at some value of another field or of a probe.
    pub fn switches_with_inputs(&self) -> bool {
        let reads_input = |node: &Node| node.descendants().any(|node| matches!(node, Node::Input(_)));
        self.has_inputs() && self.root.descendants().flat_map(Node::switches).any(|it| it.nodes().any(reads_input))
    }

    /// Whether the expression jumps at some value of its equation's unknown.
    pub fn jumps_with_unknown(&self) -> bool {
        self.root.switches_along(&[Variable::U]).iter().any(|switch| switch.is_jump)
    }

    /// A range of the unknown that just covers all jumps and kinks, if there are some and their arguments are straight.
    pub fn span_of_switches(&self) -> Option<Interval> {
        let origin = Values::default().with(Variable::U, 0.0);
        let mut span = Interval::EMPTY;
        for switch in self.root.switches_along(&[Variable::U]) {
            let (value, slope) = switch.line(&origin, Variable::U);
            let places =
                switch.levels.around([-1e30, 1e30], &origin).take(1 << 16).map(|level| (level - value) / slope);
            span = places.filter(|place| place.is_finite()).map(Interval::point).fold(span, Interval::hull);
        }
        let margin = 1e-3 * span.width();
        (margin > 0.0).then(|| Interval::between(span.low - margin, span.high + margin))
    }

    pub fn uses_any(&self, variables: &[Variable]) -> bool {
        variables.iter().any(|&variable| self.uses(variable))
    }

    /// The inputs that the expression reads, in rising order.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    pub fn reads_contact_pressure(&self) -> bool {
        self.inputs().contains(&Input::ContactPressure)
    }

    /// Whether the expression reads the displacement, or anything that follows from it.
    pub fn reads_solid(&self) -> bool {
        self.uses_any(&Variable::DISPLACEMENT) || self.uses_any(&Variable::STRESS) || self.reads_contact_pressure()
    }

    #[inline]
    pub fn has_inputs(&self) -> bool {
        self.variables.has_input()
    }

    /// Whether the expression is written as `a + b * v` with `a` and `b` free of `wrt`, or as a sum of such terms.
    pub fn is_affine_in(&self, wrt: &[Variable]) -> bool {
        self.root.degree(View::Throughout(wrt)) <= Degree::Affine
    }

    /// The expression's value. It is NaN if any part that had to be evaluated is NaN.
    #[inline]
    pub fn eval(&self, values: &Values) -> f64 {
        self.root.eval(values)
    }

    #[inline]
    pub fn at(&self, point: [f64; 3]) -> f64 {
        self.eval(&Values::at(point))
    }

    /// The value, and its derivative as all of `wrt` rise at rate 1. A vertical tangent, like that of `sqrt(u)` at 0,
    /// is of no use to Newton's method and counts as zero.
    #[inline]
    pub fn eval_with_slope(&self, values: &Values, wrt: &[Variable]) -> (f64, f64) {
        if !self.uses_any(wrt) {
            return (self.eval(values), 0.0);
        }
        let (value, slope) = self.root.eval_with_slope(values, wrt);
        (value, if slope.is_finite() { slope } else { 0.0 })
    }

    /// The value, and its derivative as the inputs move along their reader's direction, and `u`, `ua` and `ub` at
    /// these `rates`.
    pub fn eval_along(&self, values: &Values, rates: [f64; 3]) -> (f64, f64) {
        let (value, slope) = self.root.eval_with_slope(values, &rates);
        (value, if slope.is_finite() { slope } else { 0.0 })
    }

    /// Whether the argument of a table uses a field or a probe.
    pub fn has_table_of_solution(&self) -> bool {
        self.has_table_of_solution
    }

    /// The name of each table that the expression reads, with each variable of the argument. The expression was parsed
    /// for this `subject`, but here `Variable::U` is the field `u`.
    pub fn table_arguments(&self, subject: Field) -> impl Iterator<Item = (&str, Variable)> {
        self.root.descendants().filter_map(Node::as_lookup).flat_map(move |(table, argument)| {
            let variables = argument.variables();
            let counts = move |it: &Variable| subject == Field::U || !Variable::SOLUTION.contains(it);
            let own = Variable::ALL.into_iter().filter(counts).filter(move |&it| variables.contains(it));
            let of_u = argument.inputs().filter(|&input| input == Input::Value(Field::U)).map(|_| Variable::U);
            own.chain(of_u).map(|it| (table.name(), it))
        })
    }

    /// Reports each table of `t` alone that is read beyond its ends within a window, with its argument. Between two
    /// events an argument is mostly straight, so a few samples do.
    pub fn tables_outlasted(&self, window: [f64; 2], step: f64, report: &mut dyn FnMut(&Table, f64)) {
        const MOST_SAMPLES: f64 = 256.0;
        const MOST_EVENTS: usize = 1_000_000;
        if !self.root.descendants().any(|node| node.as_table_of_time().is_some()) {
            return;
        }
        for [from, to] in events::stretches(&self.events(window, MOST_EVENTS).unwrap_or_default(), window) {
            let count = ((to - from) / step).ceil().clamp(1.0, MOST_SAMPLES);
            for time in (0..=count as usize).map(|sample| from + (to - from) * sample as f64 / count) {
                self.root.tables_outlasted(&Values::default().when(time, from.midpoint(to)), report);
            }
        }
    }

    /// Bounds on the expression within some ranges, and what is rough about it there.
    pub fn enclose(&self, ranges: &Ranges) -> (Interval, Roughness) {
        let mut rough = Roughness::default();
        (self.root.enclose(ranges, &mut rough).0, rough)
    }

    /// The jumps and kinks whose places are known before the solve. Each comes after those that its place depends on.
    pub fn switches_in_space(&self) -> Vec<Switch<'_>> {
        self.root.switches_along(&Variable::POSITION)
    }

    /// The surfaces at which the expression jumps: those that stay in place, or else those that `travel`.
    pub fn borders(&self, travel: bool) -> impl Iterator<Item = Border<'_>> {
        let jumps = self.switches_in_space().into_iter().filter(move |it| it.is_jump && it.uses(Variable::T) == travel);
        jumps.map(|switch| Border(border::Source::Jump(switch)))
    }

    /// Whether the expression jumps at some value of a field or a probe.
    pub fn jumps_with_solution(&self) -> bool {
        let reads = |node: &Node| {
            node.descendants().any(|it| matches!(it, Node::Input(_)))
                || Variable::SOLUTION.iter().any(|&it| node.variables().contains(it))
        };
        self.root.descendants().flat_map(Node::switches).any(|it| it.is_jump && it.nodes().any(reads))
    }

    /// Visits the points and the weights of a rule for the expression's mean over a range of `u`, at the position and
    /// the time of `values`. The rule follows jumps, kinks and narrow peaks.
    pub fn each_point_of_mean(&self, range: Interval, values: &Values, visit: impl FnMut(f64, f64)) {
        self.root.each_point_of_mean(Variable::U, range, values, visit);
    }

    /// The expression with a number in place of each term's factor that depends on time alone.
    pub fn with_time_factors(&self, mut number: impl FnMut(TimeFactor) -> f64) -> Self {
        Self::new(self.root.with_time_factors(&mut number))
    }

    /// The largest parts of the expression that depend on time alone.
    pub fn parts_of_time(&self) -> impl Iterator<Item = Self> {
        self.root.parts_of_time().into_iter().map(|part| Self::new(part.clone()))
    }

    /// Whether some function or switch has both the position and the time in its arguments, as a moving spot has.
    pub fn moves(&self) -> bool {
        let is_arithmetic = |node: &Node| match node {
            Node::Chain(_, links) => {
                links.iter().all(|it| it.0.is_polynomial() || (it.0 == Binary::Divide && it.1.as_constant().is_some()))
            }
            _ => matches!(node, Node::Negate(_) | Node::If(_)),
        };
        let is_mixed = |node: &Node| {
            let variables = node.variables();
            variables.contains(Variable::T) && Variable::POSITION.iter().any(|&it| variables.contains(it))
        };
        self.root.descendants().any(|node| !is_arithmetic(node) && is_mixed(node))
    }

    /// The expression with `u` kept within a range.
    pub fn clamped(&self, range: Interval) -> Self {
        Self::new(self.root.clamped(range))
    }

    /// The expression at one time.
    pub fn at_time(&self, time: f64) -> Self {
        Self::new(self.root.at_time(time))
    }

    pub fn plus(&self, number: f64) -> Self {
        Self::new(Node::chain(Node::clone(&self.root), vec![(function::Binary::Add, Node::Number(number))]))
    }

    /// The expression plus a plateau over a range of `u`, whose integral is `area`.
    pub fn with_plateau(&self, area: f64, range: Interval) -> Self {
        Self::new(self.root.with_plateau(Node::Number(area / range.width()), range))
    }

    /// The expression with a ramp in place of each jump where a field or a probe passes a threshold. `width` gives the
    /// ramp's width for that input, or for the expression's own unknown, and for the threshold if it is a constant.
    pub fn ramped(&self, width: impl Fn(Option<Input>, Option<f64>) -> Option<f64>) -> Self {
        let of_sides = |left: &Node, right: &Node| {
            [(left, right), (right, left)].into_iter().find_map(|(solved, threshold)| match *solved {
                Node::Variable(variable) if Variable::SOLUTION.contains(&variable) => {
                    width(None, threshold.as_constant())
                }
                Node::Input(input) => width(Some(input), threshold.as_constant()),
                _ => None,
            })
        };
        Self::new(self.root.ramped(&of_sides))
    }

    /// The expression with a straight foot on each root of the solution, whose slope would be infinite. The foot reaches
    /// to this `share` of the largest argument within the `ranges`.
    pub fn with_finite_slopes(&self, share: f64, ranges: &Ranges) -> Self {
        Self::new(self.root.with_finite_slopes(share, ranges))
    }

    /// Reports each table of the solution that is read beyond its ends, with its argument.
    pub fn tables_exceeded(&self, values: &Values, report: &mut dyn FnMut(&Table, f64)) {
        if self.has_table_of_solution {
            self.root.tables_exceeded(values, report);
        }
    }

    /// Whether the expression divides by a function of `u` alone that has opposite signs at these two values. What an
    /// `if` guards does not count.
    pub fn has_pole_between(&self, ends: [f64; 2]) -> bool {
        self.root.has_pole_between(ends)
    }

    /// The expression's comparisons and pulses of the position alone, such as the one in `if(x < 0.3, 1, 50)`.
    pub fn jumps_in_space(&self) -> impl Iterator<Item = Condition> {
        self.root.descendants().filter_map(Condition::of_position)
    }

    /// The expression's jumps and kinks strictly between two times, in rising order. They are found wherever what
    /// switches is a piecewise linear function of `t` alone, and in any comparison of `t` alone.
    pub fn events(&self, window: [f64; 2], limit: usize) -> Result<Vec<Event>, String> {
        events::Search::new(window, limit).within(&self.root, window)
    }
}
