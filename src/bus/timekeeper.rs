//! Keeps one rank's vector clock. A letter carries only the counts that its receiver has not had from this rank yet.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::protocol::Clock;

#[derive(Default)]
pub struct VectorClockState {
    now: Rc<Clock>,
    /// The clock of the last letter to each rank, and below of the last letter from each.
    told: FxHashMap<usize, Rc<Clock>>,
    heard: FxHashMap<usize, Rc<Clock>>,
}

impl VectorClockState {
    pub fn tick(&mut self, rank: usize) -> &Clock {
        Rc::make_mut(&mut self.now).tick(rank);
        &self.now
    }

    /// What to stamp on the next letter to a rank.
    pub fn news_for(&mut self, to: usize) -> Clock {
        if self.now.is_zero() {
            return Clock::default();
        }
        match self.told.insert(to, self.now.clone()) {
            Some(told) if Rc::ptr_eq(&told, &self.now) => Clock::default(),
            Some(told) => self.now.news(&told),
            None => Clock::clone(&self.now),
        }
    }

    /// Rebuilds the sender's whole clock from the `news` on its letter. Letters must come here in the order in which
    /// they arrive, however they are read.
    pub fn complete(&mut self, from: usize, news: &Clock) -> Option<Rc<Clock>> {
        if !news.is_zero() {
            Rc::make_mut(self.heard.entry(from).or_default()).merge(news);
        }
        self.heard.get(&from).cloned()
    }

    /// Merges the clock of a letter that is being read.
    pub fn learn(&mut self, clock: Option<Rc<Clock>>) {
        if let Some(news) = clock.map(|clock| clock.news(&self.now)).filter(|news| !news.is_zero()) {
            Rc::make_mut(&mut self.now).merge(&news);
        }
    }
}
