//! The expression language of model files: formulas, and the conditions that select faces.

mod comparison;
mod condition;
mod crossings;
mod error;
mod function;
mod node;
mod parse;
mod spelling;
#[cfg(test)]
mod tests;
mod token;
mod variable;

use std::sync::Arc;

use indexmap::IndexMap;

pub use condition::Condition;
pub use error::ParseError;
use node::Node;
pub use parse::is_reserved;
pub use spelling::nearest;
pub use token::{is_name, names_in};
use variable::VariableSet;
pub use variable::{Values, Variable};

/// The names that a model adds to the language.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub parameters: IndexMap<String, f64>,
}

/// A formula, with its parameters and constant parts already worked out. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Expr {
    root: Arc<Node>,
    variables: VariableSet,
}

impl Expr {
    pub fn parse(text: &str, scope: &Scope) -> Result<Self, ParseError> {
        parse::parse(text, scope).map(Self::new)
    }

    pub fn constant(value: f64) -> Self {
        Self::new(Node::Number(value))
    }

    fn new(root: Node) -> Self {
        Self { variables: root.variables(), root: Arc::new(root) }
    }

    #[inline]
    pub fn as_constant(&self) -> Option<f64> {
        self.root.as_constant()
    }

    pub fn uses(&self, variable: Variable) -> bool {
        self.variables.contains(variable)
    }

    /// NaN if any part that had to be evaluated is NaN.
    #[inline]
    pub fn eval(&self, values: &Values) -> f64 {
        self.root.eval(values)
    }

    #[inline]
    pub fn at(&self, point: [f64; 3]) -> f64 {
        self.eval(&Values::at(point))
    }
}
