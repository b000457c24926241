//! Letters in flight and ranks that wait for their turn, in the order of virtual time.

use std::any::Any;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::conditions::{Conditions, Timeline};
use super::{Tally, Traffic};
use crate::bus::{Channel, Letter, Transport};

/// The time that a look at the mail takes. Without it, a rank that only polls would never let the others' mail arrive.
const GLANCE: f64 = 1e-6;

struct Rank {
    timeline: Timeline,
    mail: VecDeque<Letter>,
    has_turn: bool,
    /// How many of the shared values the rank has taken.
    shares: usize,
    tally: Tally,
}

pub struct Network {
    conditions: Conditions,
    ranks: Vec<Rank>,
    /// The letters in flight, and below the ranks' turns, keyed by the bits of their time, which rise as the time does.
    /// At equal times, letters arrive as they were posted, and turns go by lot.
    in_flight: BTreeMap<(u64, u64), (usize, Letter)>,
    turns: BTreeMap<(u64, u64), usize>,
    posted: u64,
    /// When the last letter from one rank to another arrives.
    last_arrivals: FxHashMap<(usize, usize), f64>,
    last_reading: f64,
    /// The values that all ranks share, each with the seconds that it took to make.
    shared: Vec<(Rc<dyn Any>, f64)>,
    random: Rng,
}

impl Network {
    pub fn new(ranks: usize, seed: u64, conditions: Conditions) -> Self {
        let mut random = Rng::with_seed(seed);
        let rank = |_| Rank {
            timeline: Timeline::new(&conditions, random.fork()),
            mail: VecDeque::new(),
            has_turn: false,
            shares: 0,
            tally: Tally::default(),
        };
        let mut network = Self {
            conditions,
            ranks: (0..ranks).map(rank).collect(),
            in_flight: BTreeMap::new(),
            turns: BTreeMap::new(),
            posted: 0,
            last_arrivals: FxHashMap::default(),
            last_reading: 0.0,
            shared: Vec::new(),
            random,
        };
        (0..ranks).for_each(|rank| network.wake(rank, 0.0));
        network
    }

    /// The rank that runs next, with all its mail up to then. None if nothing is left to happen.
    pub fn begin_turn(&mut self) -> Option<usize> {
        while let Some(letter) = self.in_flight.first_entry()
            && self.turns.first_key_value().is_none_or(|(turn, _)| letter.key().0 <= turn.0)
        {
            let ((arrival, _), (to, letter)) = letter.remove_entry();
            self.ranks[to].mail.push_back(letter);
            self.wake(to, f64::from_bits(arrival));
        }
        let (_, rank) = self.turns.pop_first()?;
        self.ranks[rank].has_turn = false;
        self.lap();
        Some(rank)
    }

    /// Charges a rank for the processor time since the last call.
    pub fn charge(&mut self, rank: usize) {
        let seconds = self.lap();
        self.work(rank, seconds);
    }

    pub fn finish(&mut self, rank: usize) {
        self.ranks[rank].tally.ended = self.ranks[rank].timeline.now;
    }

    pub fn tallies(&self) -> Vec<Tally> {
        self.ranks.iter().map(|rank| rank.tally).collect()
    }

    fn lap(&mut self) -> f64 {
        let reading = self.conditions.stopwatch.map_or(0.0, |read| read());
        reading - std::mem::replace(&mut self.last_reading, reading)
    }

    fn work(&mut self, rank: usize, seconds: f64) {
        let seconds = seconds * self.conditions.slowness.map_or(1.0, |of| of(rank, self.ranks[rank].timeline.now));
        self.ranks[rank].timeline.work(seconds);
        self.ranks[rank].tally.work += seconds;
    }

    fn wake(&mut self, rank: usize, earliest: f64) {
        let Rank { timeline, has_turn, .. } = &mut self.ranks[rank];
        if !std::mem::replace(has_turn, true) {
            timeline.now = timeline.now.max(earliest);
            timeline.work(0.0);
            self.turns.insert((timeline.now.to_bits(), self.random.u64(..)), rank);
        }
    }

    fn handle(&mut self, rank: usize, letter: &Letter, traffic: fn(&mut Tally) -> &mut Traffic) {
        let Rank { timeline, tally, .. } = &mut self.ranks[rank];
        timeline.work(self.conditions.handling(letter.bytes));
        traffic(tally).messages += 1;
        traffic(tally).bytes += letter.bytes;
    }

    fn post(&mut self, to: usize, letter: Letter) {
        self.charge(letter.from);
        self.handle(letter.from, &letter, |tally| &mut tally.sent);
        let delay = self.conditions.latency + self.conditions.jitter * self.random.f64();
        let arrival = self.last_arrivals.entry((letter.from, to)).or_default();
        *arrival = arrival.max(self.ranks[letter.from].timeline.now + delay);
        self.posted += 1;
        self.in_flight.insert((arrival.to_bits(), self.posted), (to, letter));
    }
}

pub struct Port<'n> {
    pub rank: usize,
    pub network: &'n RefCell<Network>,
}

impl Transport for Port<'_> {
    fn carriage(&self) -> Channel {
        if self.network.borrow().conditions.bandwidth.is_finite() { Channel::Weighed } else { Channel::Moved }
    }

    fn post(&self, to: usize, letter: Letter) {
        self.network.borrow_mut().post(to, letter);
    }

    fn poll(&self) -> Option<Letter> {
        let mut network = self.network.borrow_mut();
        let letter = network.ranks[self.rank].mail.pop_front()?;
        network.handle(self.rank, &letter, |tally| &mut tally.received);
        Some(letter)
    }

    fn is_flushed(&self) -> bool {
        true
    }

    fn gives_way(&self) -> bool {
        let mut network = self.network.borrow_mut();
        network.charge(self.rank);
        network.ranks[self.rank].timeline.work(GLANCE);
        network.wake(self.rank, 0.0);
        true
    }

    fn virtual_time(&self) -> Option<f64> {
        let mut network = self.network.borrow_mut();
        network.charge(self.rank);
        network.conditions.bandwidth.is_finite().then_some(network.ranks[self.rank].timeline.now)
    }

    /// Makes the value once, but charges every rank for it, as if each had a process of its own.
    fn share(&self, make: &dyn Fn() -> Rc<dyn Any>) -> Rc<dyn Any> {
        let mut network = self.network.borrow_mut();
        network.charge(self.rank);
        let index = network.ranks[self.rank].shares;
        if index == network.shared.len() {
            let made = (make(), network.lap());
            network.shared.push(made);
        }
        let (value, seconds) = network.shared[index].clone();
        network.ranks[self.rank].shares += 1;
        network.work(self.rank, seconds);
        value
    }

    fn spend(&self, seconds: f64) {
        let mut network = self.network.borrow_mut();
        if network.conditions.stopwatch.is_none() {
            network.work(self.rank, seconds);
        }
    }
}
