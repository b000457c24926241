//! The software bus: the only way in which agents on different ranks reach each other.
//!
//! Each rank runs one `async` task that suspends while it waits for a message. Under MPI a process drives its own task;
//! in process, one thread drives any number of them.

mod collective;
pub mod local;
pub mod mpi;

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::Poll;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use collective::Agreed;

use crate::protocol::Topic;

/// The rank of the executive.
pub const ROOT: usize = 0;

pub trait Payload: Serialize + DeserializeOwned + 'static {}

impl<T: Serialize + DeserializeOwned + 'static> Payload for T {}

enum Parcel {
    Moved(Box<dyn Any>),
    Serialised(Vec<u8>),
}

struct Letter {
    from: usize,
    /// A `Topic`, as its number.
    topic: u16,
    parcel: Parcel,
}

/// Carries letters between ranks. Those from one rank to another arrive in the order in which they were posted.
trait Transport {
    /// Whether values can be handed to other ranks as they are.
    fn shares_memory(&self) -> bool;
    /// Never blocks.
    fn post(&self, to: usize, letter: Letter);
    fn poll(&self) -> Option<Letter>;
    /// Whether all posted letters will arrive without further calls.
    fn is_flushed(&self) -> bool;
}

/// One rank's end of the bus.
pub struct Bus<'t> {
    rank: usize,
    ranks: usize,
    transport: &'t dyn Transport,
    inbox: RefCell<FxHashMap<(usize, u16), VecDeque<Parcel>>>,
}

impl<'t> Bus<'t> {
    fn new(rank: usize, ranks: usize, transport: &'t dyn Transport) -> Self {
        Self { rank, ranks, transport, inbox: RefCell::default() }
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
        let parcel = if to == self.rank || self.transport.shares_memory() {
            Parcel::Moved(Box::new(value))
        } else {
            Parcel::Serialised(postcard::to_stdvec(&value).expect("messages hold plain data"))
        };
        let letter = Letter { from: self.rank, topic: topic as u16, parcel };
        if to == self.rank { self.file(letter) } else { self.transport.post(to, letter) }
    }

    /// The oldest unread message on this topic from this rank.
    pub async fn receive<T: Payload>(&self, from: usize, topic: Topic) -> T {
        let parcel = poll_fn(|_| {
            self.collect_mail();
            let next = self.inbox.borrow_mut().get_mut(&(from, topic as u16)).and_then(VecDeque::pop_front);
            next.map_or(Poll::Pending, Poll::Ready)
        })
        .await;
        let value = match parcel {
            Parcel::Moved(value) => value.downcast().ok().map(|value| *value),
            Parcel::Serialised(bytes) => postcard::from_bytes(&bytes).ok(),
        };
        value.unwrap_or_else(|| panic!("rank {from} sent something else on the topic {topic:?}"))
    }

    /// Waits until what was sent is on its way, so that nobody waits for it while this rank computes.
    pub async fn flush(&self) {
        poll_fn(|_| {
            self.collect_mail();
            if self.transport.is_flushed() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await
    }

    fn collect_mail(&self) {
        while let Some(letter) = self.transport.poll() {
            self.file(letter);
        }
    }

    fn file(&self, letter: Letter) {
        self.inbox.borrow_mut().entry((letter.from, letter.topic)).or_default().push_back(letter.parcel);
    }
}
