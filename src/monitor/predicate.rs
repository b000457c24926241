//! A conjunction or a disjunction of terms.

use super::{Conjunction, Sighting};
use crate::protocol::Clock;

pub enum Predicate<S> {
    All(Conjunction<S>),
    /// A disjunction, with the first state in which each term held. Any state lies on some consistent cut, so one is
    /// enough.
    Any(Vec<Option<Sighting<S>>>),
}

impl<S> Predicate<S> {
    /// A predicate with a term on each of these ranks.
    pub fn new(needs_all: bool, ranks: impl Iterator<Item = usize>) -> Self {
        if needs_all { Self::All(Conjunction::new(ranks)) } else { Self::Any(ranks.map(|_| None).collect()) }
    }

    /// Records a term's report, which has a `state` if the term holds in it.
    pub fn report(&mut self, term: usize, clock: Clock, state: Option<S>) {
        match self {
            Self::All(conjunction) => conjunction.report(term, clock, state),
            Self::Any(first) => first[term] = first[term].take().or(state.map(|state| Sighting { clock, state })),
        }
    }

    /// The states that make the predicate true; none as long as it is false.
    pub fn witnesses(&self) -> Vec<&Sighting<S>> {
        match self {
            Self::All(conjunction) => conjunction.cut().into_iter().flatten().collect(),
            Self::Any(first) => first.iter().flatten().collect(),
        }
    }
}
