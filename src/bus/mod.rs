//! The software bus: the only way in which agents on different ranks reach each other.
//!
//! Each rank runs one `async` task that suspends while it waits for a message. Under MPI a process drives its own task;
//! in process, one thread drives any number of them.

mod collective;
pub mod local;
pub mod mpi;
mod parcel;
#[cfg(test)]
mod tests;
mod timekeeper;
mod tree;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

pub use collective::Agreed;
use parcel::Parcel;
pub use parcel::Payload;
use timekeeper::Timekeeper;
use tree::Tree;

use crate::protocol::{Clock, Topic};

/// The rank of the executive.
pub const ROOT: usize = 0;

struct Letter {
    from: usize,
    /// A `Topic`, as its number.
    topic: u16,
    /// The counts of the sender's clock that are new since its last letter to this rank.
    news: Clock,
    parcel: Parcel,
    /// Its size between processes, if the transport asks for it.
    bytes: usize,
}

/// A letter that has arrived and is not read yet.
struct Mail {
    from: usize,
    topic: u16,
    clock: Option<Rc<Clock>>,
    parcel: Parcel,
}

#[derive(Clone, Copy, PartialEq)]
enum Carriage {
    /// Values are handed over as they are.
    Moved,
    /// The same, with their size.
    Weighed,
    Serialised,
}

/// Carries letters between ranks. Those from one rank to another arrive in the order in which they were posted.
trait Transport {
    fn carriage(&self) -> Carriage;
    /// Never blocks.
    fn post(&self, to: usize, letter: Letter);
    fn poll(&self) -> Option<Letter>;
    /// Whether all posted letters will arrive without further calls.
    fn is_flushed(&self) -> bool;
    /// Whether the task must suspend once so that other ranks get their turn. If so, it is resumed without mail.
    fn gives_way(&self) -> bool {
        false
    }
    fn spend(&self, _seconds: f64) {}
}

/// One rank's end of the bus.
pub struct Bus<'t> {
    rank: usize,
    ranks: usize,
    tree: Tree,
    transport: &'t dyn Transport,
    /// In the order of arrival.
    inbox: RefCell<VecDeque<Mail>>,
    timekeeper: RefCell<Timekeeper>,
}

impl<'t> Bus<'t> {
    fn new(rank: usize, ranks: usize, transport: &'t dyn Transport) -> Self {
        let tree = Tree::new(rank, ranks);
        Self { rank, ranks, tree, transport, inbox: RefCell::default(), timekeeper: RefCell::default() }
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn ranks(&self) -> usize {
        self.ranks
    }

    pub fn is_root(&self) -> bool {
        self.rank == ROOT
    }

    pub fn send<T: Payload>(&self, to: usize, topic: Topic, value: T) {
        let (from, topic) = (self.rank, topic as u16);
        if to == self.rank {
            let parcel = Parcel::Moved(Box::new(value));
            return self.inbox.borrow_mut().push_back(Mail { from, topic, clock: None, parcel });
        }
        let news = self.timekeeper.borrow_mut().news_for(to);
        let (bytes, parcel) = match self.transport.carriage() {
            Carriage::Moved => (0, Parcel::Moved(Box::new(value))),
            Carriage::Weighed => (parcel::weigh(&(&news, &value)), Parcel::Moved(Box::new(value))),
            Carriage::Serialised => (0, Parcel::serialised(&value)),
        };
        self.transport.post(to, Letter { from, topic, news, parcel, bytes });
    }

    /// The oldest unread message on this topic from this rank.
    pub async fn receive<T: Payload>(&self, from: usize, topic: Topic) -> T {
        let take = || {
            let mut inbox = self.inbox.borrow_mut();
            let position = inbox.iter().position(|mail| mail.from == from && mail.topic == topic as u16)?;
            inbox.remove(position)
        };
        let mail = self.wait(take).await;
        self.timekeeper.borrow_mut().learn(mail.clock);
        mail.parcel.open().unwrap_or_else(|| panic!("rank {from} sent something else on the topic {topic:?}"))
    }

    /// Waits until what was sent is on its way, so that nobody waits for it while this rank computes.
    pub async fn flush(&self) {
        self.wait(|| self.transport.is_flushed().then_some(())).await
    }

    async fn wait<T>(&self, attempt: impl Fn() -> Option<T>) -> T {
        poll_fn(|_| {
            loop {
                if let Some(found) = attempt() {
                    return Poll::Ready(found);
                }
                if !self.collect_letter() {
                    return Poll::Pending;
                }
            }
        })
        .await
    }

    fn collect_letter(&self) -> bool {
        let Some(Letter { from, topic, news, parcel, .. }) = self.transport.poll() else { return false };
        let clock = self.timekeeper.borrow_mut().complete(from, &news);
        self.inbox.borrow_mut().push_back(Mail { from, topic, clock, parcel });
        true
    }
}

/// For agents that do not move in step.
#[allow(dead_code)]
impl Bus<'_> {
    /// Waits for a message from any rank on one of these topics, and says what to `receive`: the oldest of them.
    pub async fn wait_for_mail(&self, topics: &[Topic]) -> (usize, Topic) {
        self.transport.is_flushed();
        self.wait(|| self.oldest_mail(topics)).await
    }

    /// Like `wait_for_mail`, but only for what has arrived by now.
    pub async fn check_mail(&self, topics: &[Topic]) -> Option<(usize, Topic)> {
        if let Some(found) = self.oldest_mail(topics) {
            return Some(found);
        }
        let mut suspends = self.transport.gives_way();
        poll_fn(|_| if std::mem::take(&mut suspends) { Poll::Pending } else { Poll::Ready(()) }).await;
        // A rank that never waits must still help its own long messages along.
        self.transport.is_flushed();
        while self.collect_letter() {}
        self.oldest_mail(topics)
    }

    fn oldest_mail(&self, topics: &[Topic]) -> Option<(usize, Topic)> {
        let wanted = |mail: &Mail| Some((mail.from, *topics.iter().find(|&&topic| topic as u16 == mail.topic)?));
        self.inbox.borrow().iter().find_map(wanted)
    }

    /// Begins a new state of this rank, as predicates see it, and returns its clock. The state lasts until the next
    /// call. Nothing else makes the clock tick, so ranks that nobody watches cost nothing.
    pub fn begin_state(&self) -> Clock {
        self.timekeeper.borrow_mut().tick(self.rank).clone()
    }

    /// Declares that the work just done takes this long. Only a simulation that does not measure work takes note.
    pub fn spend(&self, seconds: f64) {
        self.transport.spend(seconds);
    }
}
