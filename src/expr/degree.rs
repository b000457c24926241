//! Whether an expression is constant or affine, judged by how it is written.

use super::function::{Binary, Graph};
use super::node::Node;
use super::variable::Variable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Degree {
    Constant,
    Affine,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum View<'a> {
    /// The expression as a function of these variables, while the others stand still.
    Throughout(&'a [Variable]),
    /// The expression as a function of time alone, from one of its jumps or kinks to the next.
    BetweenEvents,
}

impl Node {
    pub fn degree(&self, view: View) -> Degree {
        let in_pieces = view == View::BetweenEvents;
        let highest = |nodes: Vec<&Self>| nodes.iter().map(|node| node.degree(view)).max().unwrap_or(Degree::Constant);
        match self {
            Self::Variable(variable) => match view {
                View::Throughout(wrt) if wrt.contains(variable) => Degree::Affine,
                View::Throughout(_) => Degree::Constant,
                View::BetweenEvents if *variable == Variable::T => Degree::Affine,
                View::BetweenEvents => Degree::Other,
            },
            Self::Input(_) if in_pieces => Degree::Other,
            Self::Negate(a) | Self::WholePower(a, 1) | Self::Inside(a) => a.degree(view),
            Self::Chain(first, rest) => rest
                .iter()
                .fold(first.degree(view), |a, (operator, b)| combine(*operator, a, b.degree(view), in_pieces)),
            Self::If(arguments) => curved(arguments[0].degree(view)).max(highest(arguments[1..].iter().collect())),
            Self::Lookup(table, a) if in_pieces && table.has_events => a.degree(view),
            Self::Call(function, a) if in_pieces => match function.graph {
                Graph::Kink => a.degree(view),
                Graph::Step | Graph::Stairs => stepped(a.degree(view)),
                Graph::Smooth | Graph::Periodic => curved(a.degree(view)),
            },
            Self::Compare(..) if in_pieces => stepped(highest(self.operands())),
            Self::Pulse(arguments) if in_pieces => {
                stepped(arguments[0].degree(view)).max(curved(highest(arguments[1..].iter().collect())))
            }
            Self::Sawtooth(_) if in_pieces => Degree::Affine,
            _ => curved(highest(self.operands())),
        }
    }

    /// Whether all the node's jumps and kinks can be foreseen, and it is linear in time between them.
    pub fn is_piecewise_linear_in_time(&self) -> bool {
        self.degree(View::BetweenEvents) <= Degree::Affine
    }

    pub fn is_piecewise_constant_in_time(&self) -> bool {
        self.degree(View::BetweenEvents) == Degree::Constant
    }
}

/// The degree of a function that is not affine, given that of its argument.
fn curved(argument: Degree) -> Degree {
    if argument == Degree::Constant { Degree::Constant } else { Degree::Other }
}

/// The degree of a piecewise constant function, given that of its argument.
fn stepped(argument: Degree) -> Degree {
    if argument == Degree::Other { Degree::Other } else { Degree::Constant }
}

fn combine(operator: Binary, a: Degree, b: Degree, in_pieces: bool) -> Degree {
    match operator {
        Binary::Add | Binary::Subtract => a.max(b),
        Binary::Min | Binary::Max if in_pieces => a.max(b),
        Binary::Multiply if a == Degree::Constant => b,
        Binary::Multiply | Binary::Divide if b == Degree::Constant => a,
        _ => curved(a.max(b)),
    }
}
