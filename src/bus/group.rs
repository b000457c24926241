//! A bus of their own for some neighbouring ranks, so that several runs can go on side by side.

use std::ops::Range;

use super::{Bus, Channel, Letter, Transport};

/// Marks the topic of a letter within a group. It stays below the largest tag that MPI must offer.
pub(super) const OF_GROUP: u16 = 1 << 13;

struct Group<'b> {
    whole: &'b Bus<'b>,
    first: usize,
}

impl Transport for Group<'_> {
    fn carriage(&self) -> Channel {
        self.whole.transport.carriage()
    }

    fn post(&self, to: usize, letter: Letter) {
        let letter = Letter { from: self.whole.rank, topic: letter.topic | OF_GROUP, ..letter };
        self.whole.transport.post(self.first + to, letter);
    }

    fn poll(&self) -> Option<Letter> {
        while self.whole.group_mail.borrow().is_empty() && self.whole.collect_letter() {}
        let letter = self.whole.group_mail.borrow_mut().pop_front()?;
        Some(Letter { from: letter.from - self.first, topic: letter.topic & !OF_GROUP, ..letter })
    }

    fn is_flushed(&self) -> bool {
        self.whole.transport.is_flushed()
    }

    fn gives_way(&self) -> bool {
        self.whole.transport.gives_way()
    }
}

impl Bus<'_> {
    /// Runs `task` on a bus of these `ranks`, among which is this one. All of them make the call, once.
    pub async fn in_group<T>(&self, ranks: Range<usize>, task: impl AsyncFnOnce(&Bus<'_>) -> T) -> T {
        let group = Group { whole: self, first: ranks.start };
        task(&Bus::new(self.rank - ranks.start, ranks.len(), &group)).await
    }
}
