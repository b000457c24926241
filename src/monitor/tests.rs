use std::collections::VecDeque;

use fastrand::Rng;
use itertools::Itertools;

use super::conjunction::BACKLOG;
use super::*;
use crate::protocol::Clock;

/// One rank's event in a random run.
#[derive(Clone, Copy)]
enum Event {
    /// A new state begins, in which the rank's term holds or not.
    Tick(bool),
    Send,
    /// The receipt of a message, with the sender's rank and the index of its `Send`.
    Receive(usize, usize),
}

struct RandomRun {
    events: Vec<Vec<Event>>,
    /// For each rank, the clock of each state and whether its term holds there.
    states: Vec<Vec<(Clock, bool)>>,
}

impl RandomRun {
    fn new(ranks: usize, random: &mut Rng) -> Self {
        let (mut events, mut states) = (vec![Vec::new(); ranks], vec![Vec::new(); ranks]);
        let (mut clocks, mut mail) = (vec![Clock::default(); ranks], vec![VecDeque::new(); ranks]);
        for _ in 0..36 {
            let rank = random.usize(..ranks);
            let event = if let Some((from, event, clock)) = mail[rank].pop_front_if(|_| random.u8(..4) > 0) {
                clocks[rank].merge(&clock);
                Event::Receive(from, event)
            } else if random.bool() {
                mail[(rank + random.usize(1..ranks)) % ranks].push_back((
                    rank,
                    events[rank].len(),
                    clocks[rank].clone(),
                ));
                Event::Send
            } else {
                let holds = random.bool();
                clocks[rank].tick(rank);
                states[rank].push((clocks[rank].clone(), holds));
                Event::Tick(holds)
            };
            events[rank].push(event);
        }
        Self { events, states }
    }

    /// Tries every global state, with no clock. Returns each rank's count of ticks at the least cut that satisfies all
    /// terms.
    fn search_lattice(&self) -> Option<Vec<u64>> {
        let satisfied = |cut: Vec<usize>| {
            let done = || self.events.iter().zip(&cut).map(|(events, &count)| &events[..count]);
            let is_orphan = |event: &Event| matches!(*event, Event::Receive(from, sent) if sent >= cut[from]);
            let ticks_if_true = |events: &[Event]| {
                let ticks =
                    events.iter().filter_map(|event| if let Event::Tick(holds) = event { Some(*holds) } else { None });
                ticks.clone().next_back()?.then(|| ticks.count() as u64)
            };
            if done().flatten().any(is_orphan) { None } else { done().map(ticks_if_true).collect::<Option<Vec<_>>>() }
        };
        self.events.iter().map(|events| 0..=events.len()).multi_cartesian_product().filter_map(satisfied).min()
    }

    /// Runs the detector. The reports reach it in a random order, and of those in which a term does not hold, only some
    /// do.
    fn detect(&self, random: &mut Rng) -> Option<Vec<u64>> {
        let mut detector = Conjunction::new(0..self.states.len());
        let mut order =
            self.states.iter().enumerate().flat_map(|(rank, states)| vec![rank; states.len()]).collect_vec();
        random.shuffle(&mut order);
        let mut unreported = self.states.iter().map(|states| states.iter()).collect_vec();
        order.into_iter().find_map(|rank| {
            let (clock, holds) = unreported[rank].next()?;
            if *holds || random.bool() {
                detector.report(rank, clock.clone(), holds.then_some(clock.of(rank)));
            }
            detector.cut().map(|cut| cut.map(|sighting| sighting.state).collect())
        })
    }
}

#[test]
fn the_detector_finds_the_first_cut_of_the_state_lattice() {
    let (mut found, mut inconsistent) = (0, 0);
    for seed in 0..600 {
        let mut random = Rng::with_seed(seed);
        let run = RandomRun::new(random.usize(2..=4), &mut random);
        let first = run.search_lattice();
        assert_eq!(run.detect(&mut random), first, "seed {seed}");
        found += usize::from(first.is_some());
        inconsistent += usize::from(first.is_none() && run.states.iter().all(|states| states.iter().any(|it| it.1)));
    }
    assert!(found > 100 && inconsistent > 10, "{found} runs have a cut, and {inconsistent} only inconsistent ones");
}

#[test]
fn a_term_that_always_holds_beside_one_that_never_does_takes_bounded_memory() {
    for (are_in_touch, bound) in [(true, 1), (false, BACKLOG)] {
        let (mut detector, [mut always, mut never]) = (Conjunction::new(0..2), [Clock::default(), Clock::default()]);
        for _ in 0..2000 {
            always.tick(0);
            detector.report(0, always.clone(), Some(()));
            if are_in_touch {
                never.merge(&always);
            }
            never.tick(1);
            detector.report(1, never.clone(), None);
            assert!(detector.backlog() <= bound && detector.cut().is_none());
        }
    }
}

#[test]
fn rest_is_no_termination_while_a_message_is_in_flight_or_the_cut_is_inconsistent() {
    let (mut termination, mut clocks) = (Termination::new(3), vec![Clock::default(); 3]);
    let mut rest = |clocks: &mut [Clock], rank: usize, surplus| {
        clocks[rank].tick(rank);
        termination.rests(rank, clocks[rank].clone(), surplus);
        termination.is_reached()
    };
    assert!(!rest(&mut clocks, 0, 0) && !rest(&mut clocks, 1, 0));
    assert!(!rest(&mut clocks, 2, 1), "rank 2 has written to rank 0");
    // Rank 0 reads that, resumes, and writes to rank 1. The surpluses then cancel, but not at one cut.
    clocks[0].tick(0);
    let letter = clocks[0].clone();
    clocks[1].merge(&letter);
    assert!(!rest(&mut clocks, 1, -1));
    assert!(rest(&mut clocks, 0, 0));
}
