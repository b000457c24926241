//! Termination detection for an asynchronous computation: a consistent cut with every rank at rest and no message in
//! flight.

use super::Conjunction;
use crate::protocol::Clock;

/// Detects termination by counting messages. A rank begins a state when it comes to rest, and another before it next
/// sends a message that counts. Without the second state, a message that was read at the cut could hide one that was
/// still in flight.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Termination(Conjunction<i64>);

impl Termination {
    pub fn new(ranks: usize) -> Self {
        Self(Conjunction::new(0..ranks))
    }

    /// Records that a rank is at rest, having sent `surplus` more messages than it has read. Only its newest state can
    /// be final.
    pub fn rests(&mut self, rank: usize, clock: Clock, surplus: i64) {
        self.0.discard(rank);
        self.0.report(rank, clock, Some(surplus));
    }

    /// Records that a rank is at work again.
    pub fn resumes(&mut self, rank: usize) {
        self.0.discard(rank);
    }

    pub fn is_reached(&self) -> bool {
        self.0.cut().is_some_and(|cut| cut.map(|sighting| sighting.state).sum::<i64>() == 0)
    }
}
