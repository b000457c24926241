//! The bus inside one process: a run without a launcher, and any number of simulated ranks in virtual time.

mod conditions;
mod network;

use std::cell::RefCell;
use std::task::{Context, Poll, Waker};

pub use conditions::Conditions;
#[cfg(test)]
pub use conditions::Stalls;
use network::{Network, Port};

use super::Bus;

/// The count and the size of the letters to or from other ranks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub messages: usize,
    pub bytes: usize,
}

/// What one rank did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub sent: Traffic,
    pub received: Traffic,
    /// The seconds of work, measured or declared, without those spent on letters.
    pub work: f64,
    /// The virtual time at which the rank's task returned.
    pub ended: f64,
}

/// The results and tallies of a simulation, by rank.
pub struct Outcome<T> {
    pub results: Vec<T>,
    #[cfg_attr(not(test), expect(dead_code, reason = "only tests and benchmarks count"))]
    pub tallies: Vec<Tally>,
}

#[cfg(test)]
impl<T> Outcome<T> {
    /// The virtual time at which the last rank ended.
    pub fn seconds(&self) -> f64 {
        self.tallies.iter().map(|tally| tally.ended).fold(0.0, f64::max)
    }
}

/// Runs `task` as each of `ranks` ranks, which take turns on this thread in an order drawn from `seed`.
pub fn run<T>(ranks: usize, seed: u64, task: impl AsyncFn(&Bus<'_>) -> T) -> Vec<T> {
    simulate(ranks, seed, Conditions::INSTANT, task).results
}

/// Like `run`, where letters and work take virtual time. Panics if ranks are left waiting.
pub fn simulate<T>(ranks: usize, seed: u64, conditions: Conditions, task: impl AsyncFn(&Bus<'_>) -> T) -> Outcome<T> {
    let network = RefCell::new(Network::new(ranks, seed, conditions));
    let ports: Vec<_> = (0..ranks).map(|rank| Port { rank, network: &network }).collect();
    let buses: Vec<_> = ports.iter().map(|port| Bus::new(port.rank, ranks, port)).collect();
    let mut tasks: Vec<_> = buses.iter().map(|bus| Box::pin(task(bus))).collect();
    let mut results: Vec<Option<T>> = (0..ranks).map(|_| None).collect();

    let next_turn = || network.borrow_mut().begin_turn();
    while let Some(rank) = next_turn() {
        if results[rank].is_some() {
            continue;
        }
        let step = tasks[rank].as_mut().poll(&mut Context::from_waker(Waker::noop()));
        network.borrow_mut().charge(rank);
        if let Poll::Ready(result) = step {
            results[rank] = Some(result);
            network.borrow_mut().finish(rank);
        }
    }
    let finished = |(rank, result): (usize, Option<T>)| result.unwrap_or_else(|| panic!("deadlock: rank {rank} waits"));
    Outcome { results: results.into_iter().enumerate().map(finished).collect(), tallies: network.borrow().tallies() }
}
