//! The places at which an operation jumps or has a kink.

use std::iter::once;

use itertools::Itertools;

use super::function::{Binary, Graph};
use super::interval::{Interval, Ranges, Roughness};
use super::node::Node;
use super::table::Table;
use super::variable::{Values, Variable};

/// An operation jumps or has a kink whenever `argument - origin` meets one of the levels.
#[derive(Clone, Copy, Debug)]
pub struct Switch<'a> {
    argument: &'a Node,
    origin: Option<&'a Node>,
    pub(super) levels: Levels<'a>,
    pub is_jump: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Levels<'a> {
    Zero,
    WholeNumbers,
    Multiples { period: &'a Node },
    Edges { period: &'a Node, width: &'a Node },
    Knots(&'a Table),
}

impl Node {
    /// The two arguments, if the node is a `mod`.
    pub fn as_modulo(&self) -> Option<[&Self; 2]> {
        let Self::Chain(a, rest) = self else { return None };
        if let [(Binary::Modulo, period)] = &rest[..] { Some([a, period]) } else { None }
    }

    /// The switches of the node's own operation.
    pub fn switches(&self) -> Vec<Switch<'_>> {
        let one = |argument, origin, levels, is_jump| vec![Switch { argument, origin, levels, is_jump }];
        match self {
            Self::Call(function, a) => match function.graph {
                Graph::Kink => one(&**a, None, Levels::Zero, false),
                Graph::Step => one(a, None, Levels::Zero, true),
                Graph::Stairs => one(a, None, Levels::WholeNumbers, true),
                Graph::Smooth | Graph::Periodic => Vec::new(),
            },
            Self::Chain(a, rest) if let [(Binary::Min | Binary::Max, b)] = &rest[..] => {
                one(a, Some(b), Levels::Zero, false)
            }
            Self::Compare(..) => {
                let pairs = self.operands().into_iter().tuple_windows();
                pairs.flat_map(|(a, b)| one(a, Some(b), Levels::Zero, true)).collect()
            }
            Self::Pulse(arguments) => {
                let [time, period, width] = &**arguments;
                one(time, None, Levels::Edges { period, width }, true)
            }
            Self::Sawtooth(arguments) => one(&arguments[0], None, Levels::Multiples { period: &arguments[1] }, true),
            Self::Lookup(table, a) => one(a, None, Levels::Knots(table), false),
            _ if let Some([a, period]) = self.as_modulo() => one(a, None, Levels::Multiples { period }, true),
            _ => Vec::new(),
        }
    }

    /// The switches of this node and all below it that move with one of the `varying` variables, and depend on no
    /// others but the position and the time. A switch comes after those in its arguments.
    pub fn switches_along(&self, varying: &[Variable]) -> Vec<Switch<'_>> {
        let known = [varying, &Variable::POSITION, &[Variable::T]].concat();
        let is_wanted = |switch: &Switch| {
            let parts = || switch.nodes().map(Node::variables);
            parts().all(|it| it.is_within(&known)) && parts().any(|it| varying.iter().any(|&one| it.contains(one)))
        };
        let mut switches = self.descendants().flat_map(Self::switches).filter(is_wanted).collect_vec();
        switches.reverse();
        switches
    }
}

impl Switch<'_> {
    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> {
        let of_levels = match self.levels {
            Levels::Multiples { period } => [Some(period), None],
            Levels::Edges { period, width } => [Some(period), Some(width)],
            _ => [None; 2],
        };
        once(self.argument).chain(self.origin).chain(of_levels.into_iter().flatten())
    }

    pub fn uses(&self, variable: Variable) -> bool {
        self.nodes().any(|node| node.variables().contains(variable))
    }

    /// The value of the function whose levels are the switch's places.
    pub fn value(&self, values: &Values) -> f64 {
        self.argument.eval(values) - self.origin.map_or(0.0, |origin| origin.eval(values))
    }

    /// That function's value and its slope along a variable.
    pub fn line(&self, values: &Values, along: Variable) -> (f64, f64) {
        let eval = |node: &Node| node.eval_with_slope(values, &[along][..]);
        let (argument, origin) = (eval(self.argument), self.origin.map_or((0.0, 0.0), eval));
        (argument.0 - origin.0, argument.1 - origin.1)
    }

    pub fn range(&self, ranges: &Ranges) -> Interval {
        let enclose = |node: &Node| node.enclose(ranges, &mut Roughness::default()).0;
        enclose(self.argument).minus(self.origin.map_or(Interval::point(0.0), enclose))
    }

    /// The levels strictly within a range, in rising order.
    pub fn levels_within(&self, range: Interval, values: &Values) -> impl Iterator<Item = f64> {
        let ends = if range.width().is_finite() { [range.low, range.high] } else { [0.0; 2] };
        self.levels.around(ends, values).filter(move |&level| ends[0] < level && level < ends[1])
    }

    /// A level strictly within a range. Of a table's knots it is the middle one, so that few cuts part them all.
    pub(super) fn level_to_cut(&self, range: Interval, values: &Values) -> Option<f64> {
        let Levels::Knots(table) = self.levels else { return self.levels_within(range, values).next() };
        let inside = &table.knots.points[table.knots.inside(range)];
        inside.get(inside.len() / 2).map(|point| point[0]).filter(|_| range.width().is_finite())
    }
}

impl Levels<'_> {
    /// All levels within the range, and perhaps a few beside it.
    pub fn around(&self, range: [f64; 2], values: &Values) -> Box<dyn Iterator<Item = f64> + '_> {
        match *self {
            Self::Zero => Box::new(once(0.0)),
            Self::WholeNumbers => Box::new(multiples(1.0, range)),
            Self::Multiples { period } => Box::new(multiples(period.eval(values).abs(), range)),
            Self::Edges { period, width } => {
                let (period, width) = (period.eval(values), width.eval(values));
                let rises = (0.0 < width && width < period).then(|| multiples(period, range));
                Box::new(rises.into_iter().flatten().flat_map(move |rise| [rise, rise + width]))
            }
            Self::Knots(table) => Box::new(table.knots_between(range)),
        }
    }
}

fn multiples(period: f64, [low, high]: [f64; 2]) -> impl Iterator<Item = f64> {
    let first = (low / period).floor();
    let count = if period > 0.0 { (high / period).ceil() - first + 1.0 } else { 0.0 };
    (0..count as u64).map(move |i| (first + i as f64) * period)
}
