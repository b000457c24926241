//! The software bus: the only way in which agents on different ranks reach each other.
//!
//! Each rank runs one `async` task that suspends while it waits for a message. Under MPI a process drives its own task;
//! in process, one thread drives any number of them.

pub mod bridge;
mod collective;
mod group;
mod jobs;
pub mod local;
pub mod mpi;
mod parcel;
#[cfg(test)]
mod tests;
mod timekeeper;
mod trace;
mod tree;
mod wire;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::ops::Range;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use collective::Agreed;
use parcel::Parcel;
pub use parcel::Payload;
use timekeeper::VectorClockState;
use trace::Trace;
pub use tree::Tree;

use crate::protocol::kqml::Performative;
use crate::protocol::{Clock, Topic};

/// The rank of the executive.
pub const ROOT: usize = 0;
/// What a simulation that does not measure work charges for one solve of one piece.
const SOLVE_SECONDS: f64 = 1e-3;

/// The counts of the sender's two clocks that are new since its last letter to the same rank.
#[derive(Default, Serialize, Deserialize)]
struct Stamp {
    states: Clock,
    events: Clock,
}

struct Letter {
    from: usize,
    /// A `Topic`, as its number.
    topic: u16,
    stamp: Stamp,
    parcel: Parcel,
    /// The letter's size between processes, if the transport asks for it.
    bytes: usize,
}

/// A letter that has arrived and is not read yet.
struct Mail {
    from: usize,
    topic: u16,
    states: Option<Rc<Clock>>,
    events: Option<Rc<Clock>>,
    parcel: Parcel,
}

#[derive(Clone, Copy, PartialEq)]
enum Channel {
    /// Values are handed over as they are.
    Moved,
    /// Values are handed over as they are, and their serialised size is counted.
    Weighed,
    Serialised,
}

/// Carries letters between ranks. Letters from one rank to another arrive in the order in which they were posted.
trait Transport {
    fn carriage(&self) -> Channel;
    /// Sends a letter, and never blocks.
    fn post(&self, to: usize, letter: Letter);
    fn poll(&self) -> Option<Letter>;
    /// Whether all posted letters will arrive without further calls.
    fn is_flushed(&self) -> bool;
    /// Whether the task must suspend once so that other ranks get their turn. If so, it is resumed without mail.
    fn gives_way(&self) -> bool {
        false
    }
    fn spend(&self, _seconds: f64) {}
    fn virtual_time(&self) -> Option<f64> {
        None
    }
    /// What `make` gave the first rank of this process that came to the same call.
    fn share(&self, make: &dyn Fn() -> Rc<dyn Any>) -> Rc<dyn Any> {
        make()
    }
}

/// How long a waiting process sleeps: not at all while an answer may be near, and then for a twentieth of the wait so
/// far, to spare a shared core.
fn pause(last_traffic: Instant) -> Option<Duration> {
    let waited = last_traffic.elapsed();
    (waited >= Duration::from_millis(2)).then(|| (waited / 20).min(Duration::from_micros(500)))
}

/// One rank's end of the bus.
pub struct Bus<'t> {
    rank: usize,
    ranks: usize,
    jobs: Vec<Range<usize>>,
    /// The job of each subdomain, if jobs are bridged.
    homes: Vec<usize>,
    tree: Tree,
    transport: &'t dyn Transport,
    /// The unread mail, in the order of arrival.
    inbox: RefCell<VecDeque<Mail>>,
    /// The letters that have come for the bus of this rank's group.
    group_mail: RefCell<VecDeque<Letter>>,
    /// The vector clock that predicates need, and below that of the trace. They are apart because tracing must not
    /// change which cuts are consistent.
    states: RefCell<VectorClockState>,
    events: RefCell<VectorClockState>,
    trace: RefCell<Option<Trace>>,
    started: Instant,
    waited: Cell<f64>,
}

impl<'t> Bus<'t> {
    fn new(rank: usize, ranks: usize, transport: &'t dyn Transport) -> Self {
        let (inbox, group_mail, states, events, trace) = Default::default();
        Self {
            rank,
            ranks,
            jobs: std::iter::once(0..ranks).collect(),
            homes: Vec::new(),
            tree: Tree::new(rank, ranks),
            transport,
            inbox,
            group_mail,
            states,
            events,
            trace,
            started: Instant::now(),
            waited: Cell::new(0.0),
        }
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

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// The seconds since the bus started. In a simulation, they are virtual.
    pub fn seconds(&self) -> f64 {
        self.transport.virtual_time().unwrap_or_else(|| self.started.elapsed().as_secs_f64())
    }

    /// The seconds in which this rank had nothing to do but wait for others.
    pub fn seconds_waited(&self) -> f64 {
        self.waited.get()
    }

    /// Makes a value that is the same on every rank, such as the model. Ranks in one process make it once.
    pub fn shared<T: 'static>(&self, make: impl Fn() -> T) -> Rc<T> {
        self.transport.share(&|| Rc::new(make())).downcast().expect("all ranks make the same calls")
    }

    pub fn send<T: Payload>(&self, to: usize, topic: Topic, value: T) {
        self.say(Performative::Tell, to, topic, value);
    }

    fn say<T: Payload>(&self, performative: Performative, to: usize, topic: Topic, value: T) {
        let text = self.trace_send(performative, to, topic, &value);
        let [states, events] = [&self.states, &self.events].map(|clock| clock.borrow_mut().news_for(to));
        let stamp = Stamp { states, events };
        let carriage = if to == self.rank { Channel::Moved } else { self.transport.carriage() };
        let bytes = if carriage == Channel::Weighed { parcel::weigh(&(&stamp, &value)) } else { 0 };
        let parcel = text.unwrap_or_else(|| match carriage {
            Channel::Serialised => Parcel::serialised(&value),
            _ => Parcel::Moved(Box::new(value)),
        });
        let letter = Letter { from: self.rank, topic: topic as u16, stamp, parcel, bytes };
        if to == self.rank { self.file(letter) } else { self.transport.post(to, letter) }
    }

    /// The oldest unread message on this topic from this rank.
    pub async fn receive<T: Payload>(&self, from: usize, topic: Topic) -> T {
        let mail = self.wait(|| self.take_mail(|mail| mail.from == from && mail.topic == topic as u16)).await;
        self.trace_receipt(&mail);
        self.states.borrow_mut().learn(mail.states);
        mail.parcel.open().unwrap_or_else(|| panic!("rank {from} sent something else on the topic {topic:?}"))
    }

    fn take_mail(&self, is_wanted: impl Fn(&Mail) -> bool) -> Option<Mail> {
        let mut inbox = self.inbox.borrow_mut();
        inbox.iter().position(is_wanted).and_then(|position| inbox.remove(position))
    }

    /// Waits until what was sent is on its way, so that nobody waits for it while this rank computes.
    pub async fn flush(&self) {
        self.wait(|| self.transport.is_flushed().then_some(())).await
    }

    async fn wait<T>(&self, attempt: impl Fn() -> Option<T>) -> T {
        let mut idle_since = None;
        poll_fn(|_| {
            loop {
                if let Some(found) = attempt() {
                    idle_since.into_iter().for_each(|since| self.waited.update(|sum| sum + self.seconds() - since));
                    return Poll::Ready(found);
                }
                if !self.collect_letter() {
                    idle_since.get_or_insert_with(|| self.seconds());
                    return Poll::Pending;
                }
            }
        })
        .await
    }

    fn collect_letter(&self) -> bool {
        self.transport.poll().map(|letter| self.file(letter)).is_some()
    }

    fn file(&self, letter: Letter) {
        if letter.topic & group::OF_GROUP != 0 {
            return self.group_mail.borrow_mut().push_back(letter);
        }
        let Letter { from, topic, stamp, parcel, .. } = letter;
        let states = self.states.borrow_mut().complete(from, &stamp.states);
        let events = self.events.borrow_mut().complete(from, &stamp.events);
        self.inbox.borrow_mut().push_back(Mail { from, topic, states, events, parcel });
    }
}

/// Messages and clocks for agents that do not move in step.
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
        self.states.borrow_mut().tick(self.rank).clone()
    }

    /// Declares that the work just done takes this long. Only a simulation that does not measure work takes note.
    pub fn spend(&self, seconds: f64) {
        self.transport.spend(seconds);
    }

    /// Like `spend`, for this many solves of a piece.
    pub fn charge_solves(&self, count: usize) {
        self.spend(SOLVE_SECONDS * count as f64);
    }
}
