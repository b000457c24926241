//! The factors of a load that depend on time alone. A step may replace each by its mean, so that the load delivers
//! exactly its integral however fast the factor changes.

use super::function::Binary;
use super::interval::Interval;
use super::node::Node;
use super::variable::{Values, Variable};

/// A factor that depends on time alone.
pub struct TimeFactor<'n>(&'n Node);

impl TimeFactor<'_> {
    pub fn at(&self, values: &Values) -> f64 {
        self.0.eval(values)
    }

    pub fn mean(&self, window: Interval) -> f64 {
        self.0.mean_over(window)
    }
}

impl Node {
    pub fn depends_on_time_alone(&self) -> bool {
        let variables = self.variables();
        variables.contains(Variable::T) && variables.is_within(&[Variable::T])
    }

    /// The expression with a number for the time factor of each of its terms.
    pub fn with_time_factors(&self, number: &mut dyn FnMut(TimeFactor) -> f64) -> Self {
        let has_only =
            |links: &[(Binary, Self)], operators: [Binary; 2]| links.iter().all(|it| operators.contains(&it.0));
        match self {
            _ if self.depends_on_time_alone() => Self::Number(number(TimeFactor(self))),
            Self::Negate(a) => Self::Negate(a.with_time_factors(number).into()),
            Self::If(arguments)
                if !arguments[0].variables().contains(Variable::T) || arguments[0].is_piecewise_constant_in_time() =>
            {
                let [then, otherwise] = [1, 2].map(|branch| arguments[branch].with_time_factors(number));
                Self::If([arguments[0].clone(), then, otherwise].into())
            }
            Self::Chain(first, links) if has_only(links, [Binary::Add, Binary::Subtract]) => {
                let first = first.with_time_factors(number);
                Self::chain(first, links.iter().map(|(sign, term)| (*sign, term.with_time_factors(number))).collect())
            }
            Self::Chain(first, links) if has_only(links, [Binary::Multiply, Binary::Divide]) => {
                let all = [(Binary::Multiply, Self::clone(first))].into_iter().chain(links.iter().cloned());
                let (of_time, mut others): (Vec<_>, Vec<_>) = all.partition(|link| link.1.depends_on_time_alone());
                let mut with_time = others.iter_mut().filter(|link| link.1.variables().contains(Variable::T));
                // The mean of a product is not the product of the means, so only one factor is replaced.
                let factor = match (with_time.next(), with_time.next()) {
                    _ if !of_time.is_empty() => number(TimeFactor(&Self::chain(Self::Number(1.0), of_time))),
                    (Some((Binary::Multiply, only)), None) => {
                        *only = only.with_time_factors(number);
                        1.0
                    }
                    _ => 1.0,
                };
                Self::chain(Self::Number(factor), others)
            }
            _ => self.clone(),
        }
    }

    /// The largest parts of the expression that depend on time alone.
    pub fn parts_of_time(&self) -> Vec<&Self> {
        match self.depends_on_time_alone() {
            true => vec![self],
            false => self.operands().into_iter().flat_map(Self::parts_of_time).collect(),
        }
    }
}
