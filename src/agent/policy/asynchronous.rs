//! `policy = "asynchronous"`: a rank reads what mail has come, does what its agents can do, and posts the results.
//!
//! There is no sum over the ranks. A solver uses the newest data and coarse values that it has, and a relaxer acts as
//! soon as its own two solvers have answered, so a slow rank delays only the faces that it touches.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::control::{RelaxationControl, goal};
use super::coordinator::AsyncCoordinator;
use super::termination::{Change, Event, TerminationCounter};
use crate::bus::{Bus, ROOT};
use crate::protocol::{Advice, Brief, Clock, Halt, Letter, Observation, Report, Spreads, Standing, Topic};
use crate::solve::network::Network;
use crate::solve::network::relaxer_state::RelaxerState;

const MAIL: [Topic; 1] = [Topic::Letters];
/// A pause makes the relaxers start afresh, so a pass gets this many iterations first.
const BEFORE_PAUSE: usize = 20;

struct Rank<'a> {
    bus: &'a Bus<'a>,
    network: &'a mut Network,
    /// Present only on the root.
    coordinator: Option<AsyncCoordinator>,
    counter: TerminationCounter,
    goal: f64,
    owes_reply: bool,
    /// The last standing that the executive has heard, and whether all relaxers were suspended.
    reported: Option<(Standing, bool)>,
    /// The serial number of each relaxer's data when all relaxers had last made a step.
    serials: Vec<u32>,
    /// The statistics of the rank's watched pieces, as they were last solved.
    spreads: BTreeMap<usize, Spreads>,
    halt: Option<Halt>,
    farewells: usize,
    /// On the root: whether any rank's keeper has a request that needs a cut.
    is_nudged: bool,
}

/// One asynchronous pass, until the root halts it. `glance` measures the rank's watched pieces.
pub async fn pass(
    bus: &Bus<'_>,
    network: &mut Network,
    control: &mut RelaxationControl<'_, '_>,
    brief: &Brief,
    glance: impl Fn(&Network, &mut RelaxationControl) -> BTreeMap<usize, Spreads>,
) -> Halt {
    let mut rank = Rank {
        bus,
        serials: network.relaxer_states().map(RelaxerState::serial).collect(),
        network,
        coordinator: bus.is_root().then(|| AsyncCoordinator::new(bus.ranks(), brief)),
        counter: TerminationCounter::default(),
        goal: goal(brief.error),
        owes_reply: false,
        reported: None,
        spreads: BTreeMap::new(),
        halt: None,
        farewells: 0,
        is_nudged: false,
    };
    let (model, earliest_pause, mut has_nudged) =
        (control.supervisor.model, control.monitor.iterations() + BEFORE_PAUSE, false);
    loop {
        if rank.work().await {
            rank.spreads = glance(rank.network, control);
            if !rank.spreads.is_empty() {
                rank.show(bus.begin_state());
            }
        }
        if rank.is_suspended() && !rank.has_work() {
            rank.tell_counter(Event::Idle);
        }
        if let Some(halt) = rank.coordinator.as_mut().and_then(|coordinator| coordinator.judge(control)) {
            return rank.leave(halt).await;
        }
        if !has_nudged && control.supervisor.keeper.as_mut().is_some_and(|keeper| keeper.has_news(bus, model)) {
            rank.send(ROOT, Letter::Nudge);
            has_nudged = true;
        }
        if rank.is_nudged && control.monitor.iterations() >= earliest_pause {
            return rank.leave(Halt::Paused).await;
        }
        if !rank.has_work() {
            bus.wait_for_mail(&MAIL).await;
        }
        while let Some((from, _)) = bus.check_mail(&MAIL).await {
            rank.read(from, bus.receive(from, Topic::Letters).await);
        }
        if let Some(halt) = rank.halt {
            return rank.leave(halt).await;
        }
    }
}

impl Rank<'_> {
    fn has_work(&self) -> bool {
        self.network.has_work() || self.owes_reply
    }

    fn is_suspended(&self) -> bool {
        self.network.relaxer_states().all(RelaxerState::is_resting)
    }

    /// Does all that the rank's agents can do now, and tells whether a piece was solved.
    async fn work(&mut self) -> bool {
        let standing = self.network.measure();
        self.network.decide(Some(self.goal));
        let echoes = self.network.echo();
        self.network.relax_apart().await;
        let solves = self.network.solve();
        self.bus.charge_solves(echoes + solves);

        self.report(standing, solves > 0);
        let advice = self.coordinator.as_mut().map(|coordinator| coordinator.advise(self.network.coarse_system()));
        advice.into_iter().flatten().for_each(|(to, advice)| self.send(to, Letter::Advice(advice)));
        self.network.answer();
        let notes = self.network.take_notes().into_iter().filter(|(_, notes)| !notes.is_empty());
        notes.for_each(|(to, notes)| self.send(to, Letter::Notes(notes)));
        solves > 0
    }

    /// Sends the root an observation of the watched pieces. The state that `clock` stamps lasts until the rank next
    /// solves, rests or wakes.
    fn show(&mut self, clock: Clock) {
        if !self.spreads.is_empty() {
            let observation = Observation { rank: self.bus.rank(), clock, spreads: self.spreads.clone() };
            self.send(ROOT, Letter::Observation(observation));
        }
    }

    /// Tells the executive what is new, if anything is.
    fn report(&mut self, standing: Standing, has_solved: bool) {
        let relaxer_states = || self.network.relaxer_states().zip(&self.serials);
        let has_swept = relaxer_states().any(|(relaxer_state, &last)| relaxer_state.serial() > last)
            && relaxer_states()
                .all(|(relaxer_state, &last)| relaxer_state.serial() > last || relaxer_state.is_suspended());
        if has_swept {
            self.serials = self.network.relaxer_states().map(RelaxerState::serial).collect();
        }
        let is_suspended = self.network.relaxer_states().all(RelaxerState::is_suspended);
        let (is_reply, state) = (std::mem::take(&mut self.owes_reply), Some((standing.clone(), is_suspended)));
        let is_first = self.reported.is_none();
        if has_solved || has_swept || is_reply || state != self.reported {
            let load = (has_solved || is_first).then(|| self.network.coarse_load());
            self.reported = state;
            self.send(ROOT, Letter::Report(Report { load, standing, has_swept, is_suspended, is_reply }));
        }
    }

    fn send(&mut self, to: usize, letter: Letter) {
        if letter.is_counted() {
            self.tell_counter(Event::AboutToSend);
        }
        if to == self.bus.rank() { self.read(to, letter) } else { self.bus.send(to, Topic::Letters, letter) }
    }

    fn tell_counter(&mut self, event: Event) {
        match self.counter.handle(event) {
            Some(Change::Wakes) => drop(self.bus.begin_state()),
            Some(Change::Rests { surplus }) => {
                let clock = self.bus.begin_state();
                self.show(clock.clone());
                self.send(ROOT, Letter::Rest { clock, surplus });
            }
            None => {}
        }
    }

    fn read(&mut self, from: usize, letter: Letter) {
        if letter.is_counted() {
            self.tell_counter(Event::Read);
        }
        match (letter, &mut self.coordinator) {
            (Letter::Notes(notes), _) => notes.into_iter().for_each(|note| self.network.hear(note)),
            (Letter::Advice(Advice { coarse, goal }), _) => {
                self.network.take_coarse(&coarse);
                if std::mem::replace(&mut self.goal, goal) > goal {
                    self.network.change_goal();
                }
                self.owes_reply = true;
            }
            (Letter::Report(report), Some(coordinator)) => coordinator.hear(from, report),
            (Letter::Rest { clock, surplus }, Some(coordinator)) => coordinator.termination.rests(from, clock, surplus),
            (Letter::Observation(observation), Some(coordinator)) => coordinator.observations.push(observation),
            (Letter::Report(_) | Letter::Rest { .. } | Letter::Observation(_), None) => {
                unreachable!("reports go to the root")
            }
            (Letter::Nudge, _) => self.is_nudged = true,
            (Letter::Farewell(halt), _) => (self.halt, self.farewells) = (Some(halt), self.farewells + 1),
        }
    }

    /// Sends a farewell to every rank that this one writes to, and reads until each has sent its own, so that no
    /// message outlives the pass.
    async fn leave(mut self, halt: Halt) -> Halt {
        let (bus, neighbours) = (self.bus, self.network.take_notes().into_iter().map(|(rank, _)| rank));
        let all =
            if bus.is_root() { (1..bus.ranks()).collect_vec() } else { neighbours.chain([ROOT]).unique().collect() };
        all.iter().for_each(|&to| bus.send(to, Topic::Letters, Letter::Farewell(halt)));
        while self.farewells < all.len() {
            let (from, _) = bus.wait_for_mail(&MAIL).await;
            self.farewells += usize::from(matches!(bus.receive(from, Topic::Letters).await, Letter::Farewell(_)));
        }
        bus.flush().await;
        halt
    }
}
