//! One bus for the ranks of several jobs, numbered job after job.
//!
//! The jobs form a chain. Within a job, letters travel on its own bus. Its head stands in for the ranks of all other
//! jobs: it takes their letters from its ranks, and passes them along the chain. Between two ranks there is one way
//! only, so letters keep their order.

mod chain;
mod door;
mod frame;

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

pub use chain::{Alarm, Chain};
pub use door::{Connection, Door, call, random};

use super::wire::{self, Address};
use super::{Bus, Channel, Letter, Parcel, Stamp, Transport, pause};
use crate::protocol::Topic;
use crate::protocol::consensus::Matter;

/// One rank's transport to the ranks of all jobs.
pub struct Bridge<'b> {
    own: &'b Bus<'b>,
    jobs: Vec<Range<usize>>,
    /// This job's ranks.
    ranks: Range<usize>,
    /// The connections to the neighbouring jobs, on the head only.
    chain: Option<Chain>,
    /// The letter that ended a pause.
    early: RefCell<Option<Vec<u8>>>,
    last_traffic: Cell<Instant>,
}

impl<'b> Bridge<'b> {
    /// `own` is the bus of the job with the number `job`.
    pub fn new(own: &'b Bus<'b>, jobs: Vec<Range<usize>>, job: usize, chain: Option<Chain>) -> Self {
        let (ranks, last_traffic) = (jobs[job].clone(), Cell::new(Instant::now()));
        Self { own, jobs, ranks, chain, early: RefCell::default(), last_traffic }
    }

    /// Runs `task` on the joint bus, and returns once all jobs have agreed to end. `homes` has each subdomain's job.
    pub fn run<T>(self, homes: Vec<usize>, task: impl AsyncFnOnce(&Bus<'_>) -> T) -> T {
        let result = {
            let bus = Bus::new(self.rank(), self.jobs[self.jobs.len() - 1].end, &self);
            let bus = Bus { jobs: self.jobs.clone(), homes, started: self.own.started, ..bus };
            let mut task = pin!(async {
                let result = task(&bus).await;
                bus.concur(Matter::End).await;
                result
            });
            loop {
                match task.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                    Poll::Ready(result) => break result,
                    Poll::Pending => self.idle(),
                }
            }
        };
        self.chain.into_iter().for_each(Chain::close);
        result
    }

    fn rank(&self) -> usize {
        self.ranks.start + self.own.rank
    }

    fn idle(&self) {
        // A head without other ranks gets letters only from the chain, so it can block on that.
        let pause =
            if self.ranks.len() == 1 { Some(Duration::from_millis(10)) } else { pause(self.last_traffic.get()) };
        match (pause, &self.chain) {
            (None, _) => std::thread::yield_now(),
            (Some(pause), None) => std::thread::sleep(pause),
            (Some(pause), Some(chain)) => {
                let mut early = self.early.borrow_mut();
                *early = early.take().or_else(|| chain.incoming.recv_timeout(pause).ok());
            }
        }
    }

    fn forward(&self, to: usize, bytes: Vec<u8>) {
        self.last_traffic.set(Instant::now());
        let is_own = self.ranks.contains(&to);
        if let Some(chain) = self.chain.as_ref().filter(|_| !is_own) {
            return chain.send(bytes);
        }
        let (stamp, parcel) = (Stamp::default(), Parcel::Serialised(bytes));
        let wrapped = Letter { from: self.own.rank, topic: Topic::Bridge as u16, stamp, parcel, bytes: 0 };
        self.own.transport.post(if is_own { to - self.ranks.start } else { 0 }, wrapped);
    }

    fn next_arrival(&self) -> Option<Vec<u8>> {
        if let Some(bytes) = self.early.take().or_else(|| self.chain.as_ref()?.incoming.try_recv().ok()) {
            return Some(bytes);
        }
        loop {
            if let Some(mail) = self.own.take_mail(|mail| mail.topic == Topic::Bridge as u16) {
                let Parcel::Serialised(bytes) = mail.parcel else { unreachable!("it was wrapped as bytes") };
                return Some(bytes);
            }
            if !self.own.collect_letter() {
                return None;
            }
        }
    }
}

impl Transport for Bridge<'_> {
    fn carriage(&self) -> Channel {
        Channel::Serialised
    }

    fn post(&self, to: usize, letter: Letter) {
        let (address, mut bytes) = (Address { from: letter.from, to, topic: letter.topic }, wire::pack(letter));
        address.append_to(&mut bytes);
        self.forward(to, bytes);
    }

    fn poll(&self) -> Option<Letter> {
        loop {
            let mut bytes = self.next_arrival()?;
            let Address { from, to, topic } = Address::of(&bytes).expect("a letter has an address");
            if to == self.rank() {
                self.last_traffic.set(Instant::now());
                bytes.truncate(bytes.len() - Address::BYTES);
                return Some(wire::unpack(from, topic, bytes).expect("a letter has a stamp"));
            }
            self.forward(to, bytes);
        }
    }

    fn is_flushed(&self) -> bool {
        self.own.transport.is_flushed()
    }
}
