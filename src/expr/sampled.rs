//! Functions of place and time that are known by their values on some mesh.

use std::fmt::Debug;
use std::sync::Arc;

use super::Expr;
use super::interval::Interval;
use super::node::Node;
use super::variable::Variable;

pub trait Sampled: Debug + Send + Sync {
    /// The value at a point, or at the nearest one that has a value.
    fn at(&self, point: [f64; 3], time: f64) -> f64;
    /// Why the point has no value of its own, if it has none.
    fn objection(&self, point: [f64; 3]) -> Option<String>;
    /// A range that holds all values.
    fn range(&self) -> Interval;
}

impl Expr {
    /// The function, read at this `time`.
    pub fn of_sampled(function: Arc<dyn Sampled>, time: &Self) -> Self {
        let [x, y, z] = Variable::POSITION.map(Node::Variable);
        Self::new(Node::Sampled(function, [x, y, z, Node::clone(&time.root)].into()))
    }

    pub fn as_sampled(&self) -> Option<&dyn Sampled> {
        if let Node::Sampled(function, _) = &*self.root { Some(&**function) } else { None }
    }
}
