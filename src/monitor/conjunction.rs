//! Garg and Waldecker's detector of weak conjunctive predicates: the first consistent cut at which all terms hold.
//!
//! Each term queues the states in which it held. The head of a queue goes once another head has heard of its end, since
//! no cut that is still possible can contain it.

use std::collections::{BTreeSet, VecDeque};

use crate::protocol::Clock;

/// A term keeps no more states than this while it waits for the others. Beyond it the newest replaces the one before,
/// so a cut may be missed but none is invented. Ranks that hear from each other never come near the limit.
pub const BACKLOG: usize = 256;

/// A state in which a term held.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sighting<S> {
    pub clock: Clock,
    pub state: S,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Term<S> {
    rank: usize,
    queue: VecDeque<Sighting<S>>,
    /// The clock of the term's last report. The states that are still to come have heard at least as much.
    latest: Clock,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Conjunction<S> {
    terms: Vec<Term<S>>,
    /// The rank and the index of each term whose queue has a head.
    waiting: BTreeSet<(usize, usize)>,
    /// The clock that every cut that is still possible has reached.
    frontier: Clock,
}

impl<S> Conjunction<S> {
    /// A conjunction with a term on each of these ranks, which may repeat.
    pub fn new(ranks: impl IntoIterator<Item = usize>) -> Self {
        let term = |rank| Term { rank, queue: VecDeque::new(), latest: Clock::default() };
        Self { terms: ranks.into_iter().map(term).collect(), waiting: BTreeSet::new(), frontier: Clock::default() }
    }

    /// Records a term's report. A term's reports must come in order. A report without a state, where the term does not
    /// hold, only frees memory.
    pub fn report(&mut self, term: usize, clock: Clock, state: Option<S>) {
        let Term { queue, latest, .. } = &mut self.terms[term];
        if let Some(state) = state {
            queue.truncate(BACKLOG - 1);
            queue.push_back(Sighting { clock: clock.clone(), state });
        }
        *latest = clock;
        self.eliminate(term);
    }

    /// Gives up a term's states so far.
    pub fn discard(&mut self, term: usize) {
        self.terms[term].queue.clear();
        self.eliminate(term);
    }

    /// Each term's state at the first cut, once there is one.
    pub fn cut(&self) -> Option<impl Iterator<Item = &Sighting<S>>> {
        (self.waiting.len() == self.terms.len()).then(|| self.terms.iter().map(|term| &term.queue[0]))
    }

    #[cfg(test)]
    pub fn backlog(&self) -> usize {
        self.terms.iter().map(|term| term.queue.len()).sum()
    }

    /// Drops the states that no consistent cut can contain. It looks again only at the terms on ranks of which the
    /// frontier has news.
    fn eliminate(&mut self, changed: usize) {
        let mut doubtful = vec![changed];
        while let Some(index) = doubtful.pop() {
            let Term { rank, queue, latest } = &mut self.terms[index];
            while queue.pop_front_if(|head| head.clock.of(*rank) < self.frontier.of(*rank)).is_some() {}
            if queue.is_empty() {
                self.waiting.remove(&(*rank, index));
            } else {
                self.waiting.insert((*rank, index));
            }
            let news = queue.front().map_or(&*latest, |head| &head.clock).news(&self.frontier);
            self.frontier.merge(&news);
            for (ranks, _) in news.runs() {
                doubtful.extend(self.waiting.range((ranks.start, 0)..(ranks.end, 0)).map(|&(_, index)| index));
            }
        }
    }
}
