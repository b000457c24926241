//! Checks suspension, resumption and termination in every order of events, on the state machines that the runs use.
//!
//! Three ranks make a chain. Each has a solver, and the first two the relaxer of their face with the next. The numbers
//! are left out: at each look a relaxer may or may not have converged, until a budget of setbacks is spent.

use std::collections::{BTreeMap, VecDeque};

use stateright::{Checker, Model, Property};

use super::termination::{self, Change, TerminationCounter};
use crate::monitor::Termination;
use crate::protocol::Clock;
use crate::solve::network::relaxer_state::{self, Duty, RelaxerState};

const RANKS: usize = 3;
const SETBACKS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Note {
    Data { side: usize, serial: u32 },
    Answer { side: usize, serial: u32 },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Rank {
    relaxer_state: Option<RelaxerState>,
    /// The serial numbers of the solver's data, by the side of the face that the solver is on.
    serials: [u32; 2],
    has_new_data: bool,
    counter: TerminationCounter,
    clock: Clock,
    /// The reports of rests that are on their way to the executive.
    rests: VecDeque<(Clock, i64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct World {
    ranks: Vec<Rank>,
    /// The notes in flight, by sender and receiver.
    channels: BTreeMap<[usize; 2], VecDeque<(Clock, Note)>>,
    termination: Termination,
    setbacks: usize,
    has_resumed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// A rank reads one note, and does what its agents can do.
    Turn { rank: usize, from: Option<usize>, is_converged: bool },
    /// The executive reads of a rank's rest.
    Hear(usize),
}

impl Rank {
    fn has_work(&self) -> bool {
        self.has_new_data || self.relaxer_state.as_ref().is_some_and(RelaxerState::is_due)
    }

    fn is_idle(&self) -> bool {
        !self.has_work() && self.relaxer_state.as_ref().is_none_or(RelaxerState::is_resting)
    }

    fn tell_counter(&mut self, rank: usize, event: termination::Event) {
        let Some(change) = self.counter.handle(event) else { return };
        self.clock.tick(rank);
        if let Change::Rests { surplus } = change {
            self.rests.push_back((self.clock.clone(), surplus));
        }
    }

    fn hear(&mut self, note: Note) {
        match note {
            Note::Data { side, serial } => (self.serials[side], self.has_new_data) = (serial, true),
            Note::Answer { side, serial } => {
                self.relaxer_state.as_mut().unwrap().handle(relaxer_state::Event::Answer { side, serial });
            }
        }
    }
}

impl World {
    fn send(&mut self, from: usize, to: usize, note: Note) {
        let sender = &mut self.ranks[from];
        if from == to {
            return sender.hear(note);
        }
        sender.tell_counter(from, termination::Event::AboutToSend);
        self.channels.entry([from, to]).or_default().push_back((sender.clock.clone(), note));
    }

    fn read(&mut self, from: usize, to: usize) {
        let (clock, note) = self.channels.get_mut(&[from, to]).and_then(VecDeque::pop_front).unwrap();
        self.channels.retain(|_, channel| !channel.is_empty());
        self.ranks[to].clock.merge(&clock);
        self.ranks[to].tell_counter(to, termination::Event::Read);
        self.ranks[to].hear(note);
    }

    /// One turn of a rank. `None` if `is_converged` is false and the rank's relaxer has no use for that verdict.
    fn work(&mut self, rank: usize, is_converged: bool) -> Option<()> {
        let duty = self.ranks[rank].relaxer_state.as_mut().and_then(|relaxer_state| relaxer_state.check(is_converged));
        if let Some(Duty::Relax | Duty::Resume) = duty {
            (self.setbacks, self.has_resumed) = (self.setbacks + 1, self.has_resumed || duty == Some(Duty::Resume));
            let serial = self.ranks[rank].relaxer_state.as_ref()?.serial();
            (0..2).for_each(|side| self.send(rank, rank + side, Note::Data { side, serial }));
        } else if !is_converged {
            return None;
        }
        if std::mem::take(&mut self.ranks[rank].has_new_data) {
            for side in (0..2).filter(|&side| (side..RANKS - 1 + side).contains(&rank)) {
                self.send(rank, rank - side, Note::Answer { side, serial: self.ranks[rank].serials[side] });
            }
        }
        if self.ranks[rank].is_idle() {
            self.ranks[rank].tell_counter(rank, termination::Event::Idle);
        }
        Some(())
    }
}

struct Chain {
    counts_letters: bool,
}

const SOUND: &str = "the end is announced only when all rest and no note is in flight";

impl Model for Chain {
    type State = World;
    type Action = Step;

    fn init_states(&self) -> Vec<World> {
        let rank = |rank| Rank {
            relaxer_state: (rank + 1 < RANKS).then(RelaxerState::default),
            has_new_data: true,
            ..Rank::default()
        };
        let (ranks, termination) = ((0..RANKS).map(rank).collect(), Termination::new(RANKS));
        vec![World { ranks, channels: BTreeMap::new(), termination, setbacks: 0, has_resumed: false }]
    }

    fn actions(&self, world: &World, steps: &mut Vec<Step>) {
        if world.termination.is_reached() {
            return;
        }
        let readers = world.channels.keys().map(|&[from, to]| (to, Some(from)));
        let workers = (0..RANKS).filter(|&rank| world.ranks[rank].has_work()).map(|rank| (rank, None));
        for (rank, from) in readers.chain(workers) {
            steps.push(Step::Turn { rank, from, is_converged: true });
            steps.extend((world.setbacks < SETBACKS).then_some(Step::Turn { rank, from, is_converged: false }));
        }
        steps.extend((0..RANKS).filter(|&rank| !world.ranks[rank].rests.is_empty()).map(Step::Hear));
    }

    fn next_state(&self, world: &World, step: Step) -> Option<World> {
        let mut world = world.clone();
        match step {
            Step::Turn { rank, from, is_converged } => {
                from.into_iter().for_each(|from| world.read(from, rank));
                world.work(rank, is_converged)?;
            }
            Step::Hear(rank) => {
                let (clock, surplus) = world.ranks[rank].rests.pop_front()?;
                world.termination.rests(rank, clock, if self.counts_letters { surplus } else { 0 });
            }
        }
        Some(world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always(SOUND, |_, world: &World| {
                !world.termination.is_reached() || (world.channels.is_empty() && world.ranks.iter().all(Rank::is_idle))
            }),
            Property::eventually("the end is announced", |_, world: &World| world.termination.is_reached()),
            Property::sometimes("a suspended relaxer resumes before the end", |_, world: &World| {
                world.has_resumed && world.termination.is_reached()
            }),
        ]
    }
}

#[test]
fn the_end_is_always_announced_and_never_too_soon() {
    let checker = Chain { counts_letters: true }.checker().spawn_dfs().join();
    checker.assert_properties();
    assert!(checker.unique_state_count() > 1000, "{} states", checker.unique_state_count());
}

#[test]
fn without_counting_letters_the_end_is_announced_while_one_is_in_flight() {
    let checker = Chain { counts_letters: false }.checker().spawn_bfs().join();
    let world = checker.assert_any_discovery(SOUND).last_state().clone();
    assert!(!world.channels.is_empty() && world.ranks.iter().all(Rank::is_idle));
}
