//! The bus inside one process: a run without a launcher, and any number of simulated ranks.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::task::{Context, Poll, Waker};

use indexmap::IndexSet;

use super::{Bus, Letter, Transport};

struct Network {
    mail: Vec<VecDeque<Letter>>,
    /// The ranks that have not started yet or have new mail.
    runnable: IndexSet<usize>,
}

struct Port<'n> {
    rank: usize,
    network: &'n RefCell<Network>,
}

impl Transport for Port<'_> {
    fn shares_memory(&self) -> bool {
        true
    }

    fn post(&self, to: usize, letter: Letter) {
        let mut network = self.network.borrow_mut();
        network.mail[to].push_back(letter);
        network.runnable.insert(to);
    }

    fn poll(&self) -> Option<Letter> {
        self.network.borrow_mut().mail[self.rank].pop_front()
    }

    fn is_flushed(&self) -> bool {
        true
    }
}

/// Runs `task` as each of `ranks` ranks, which take turns on this thread in an order drawn from `seed`.
pub fn run<T>(ranks: usize, seed: u64, task: impl AsyncFn(&Bus<'_>) -> T) -> Vec<T> {
    let mail = (0..ranks).map(|_| VecDeque::new()).collect();
    let network = RefCell::new(Network { mail, runnable: (0..ranks).collect() });
    let ports: Vec<_> = (0..ranks).map(|rank| Port { rank, network: &network }).collect();
    let buses: Vec<_> = ports.iter().map(|port| Bus::new(port.rank, ranks, port)).collect();
    let mut tasks: Vec<_> = buses.iter().map(|bus| Box::pin(task(bus))).collect();
    let mut results: Vec<Option<T>> = (0..ranks).map(|_| None).collect();

    let mut random = fastrand::Rng::with_seed(seed);
    let mut next_turn = || {
        let runnable = &mut network.borrow_mut().runnable;
        runnable.swap_remove_index(random.usize(..runnable.len().max(1)))
    };
    while let Some(rank) = next_turn() {
        if results[rank].is_none()
            && let Poll::Ready(result) = tasks[rank].as_mut().poll(&mut Context::from_waker(Waker::noop()))
        {
            results[rank] = Some(result);
        }
    }
    let finished = |(rank, result): (usize, Option<T>)| result.unwrap_or_else(|| panic!("deadlock: rank {rank} waits"));
    results.into_iter().enumerate().map(finished).collect()
}
