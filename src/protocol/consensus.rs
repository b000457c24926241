//! One job's part in a save across bridges, as a state machine: the two-phase scheme of Chang, Cheng, Kumari and Luo,
//! "Investigating the Consensus Problem in HLA Bridge".
//!
//! The jobs form a chain, and each has a surrogate for all that lies to either side. A surrogate cannot wait until the
//! federation across has saved, since that waits for its own surrogate. It asks instead to hear when all *but* that
//! one have. Both ends of a bridge ask so, and two requests that cross thus become one save.
//!
//! The other matters that need consensus take the same course, and "saved" stands for them too.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Matter {
    Save,
    Restore,
    TimeAdvance,
    End,
}

/// A side of a job in the chain: 0 is towards the first job, and 1 towards the last.
pub type Side = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Word {
    /// This word is also the request to save, for a job that has had none.
    LetMeKnowWhenAllButMeHaveSaved,
    /// The flag says whether all those jobs succeeded.
    AllButYouHaveSaved(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// This job wants a save.
    Request,
    Heard(Side, Word),
    /// This job's own agents have saved, or failed to.
    Saved(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Tell(Side, Word),
    /// Save this job, and answer with `Event::Saved`.
    Save,
    /// Every job has had its turn. The checkpoint counts if all succeeded.
    Conclude(bool),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Federation {
    has_begun: bool,
    own: Option<bool>,
    /// For each side, whether all the jobs there have succeeded, once that is known. A side without jobs has succeeded.
    beyond: [Option<bool>; 2],
    /// By side, whether a job there waits to hear.
    is_owed: [bool; 2],
    has_bridge: [bool; 2],
    has_concluded: bool,
    /// Selects the scheme that the paper refutes: a job reports only once its whole federation has saved, surrogates
    /// included.
    #[cfg(test)]
    is_naive: bool,
}

impl Federation {
    pub fn new(job: usize, jobs: usize) -> Self {
        let has_bridge = [job > 0, job + 1 < jobs];
        Self {
            has_begun: false,
            own: None,
            beyond: has_bridge.map(|has_bridge| (!has_bridge).then_some(true)),
            is_owed: [false; 2],
            has_bridge,
            has_concluded: false,
            #[cfg(test)]
            is_naive: false,
        }
    }

    pub fn handle(&mut self, event: Event) -> Vec<Action> {
        match event {
            Event::Request => {}
            Event::Heard(side, Word::LetMeKnowWhenAllButMeHaveSaved) => self.is_owed[side] = true,
            Event::Heard(side, Word::AllButYouHaveSaved(is_well)) => self.beyond[side] = Some(is_well),
            Event::Saved(is_well) => self.own = Some(is_well),
        }
        let mut actions = Vec::new();
        if !std::mem::replace(&mut self.has_begun, true) {
            let sides = (0..2).filter(|&side| self.has_bridge[side]);
            actions.extend(sides.map(|side| Action::Tell(side, Word::LetMeKnowWhenAllButMeHaveSaved)));
            actions.push(Action::Save);
        }
        for side in 0..2 {
            if let Some(is_well) = self.report_for(side).filter(|_| self.is_owed[side]) {
                self.is_owed[side] = false;
                actions.push(Action::Tell(side, Word::AllButYouHaveSaved(is_well)));
            }
        }
        if let Some(is_well) = self.all().filter(|_| !self.has_concluded) {
            self.has_concluded = true;
            actions.push(Action::Conclude(is_well));
        }
        actions
    }

    /// Whether more is to be heard from a side. Whatever follows its last word is about the next matter.
    pub fn listens_to(&self, side: Side) -> bool {
        self.beyond[side].is_none()
    }

    fn all(&self) -> Option<bool> {
        Some(self.own? & self.beyond[0]? & self.beyond[1]?)
    }

    fn report_for(&self, side: Side) -> Option<bool> {
        #[cfg(test)]
        if self.is_naive {
            return self.all();
        }
        Some(self.own? & self.beyond[1 - side]?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use stateright::{Checker, Model, Property};

    use super::*;

    /// A chain of jobs for the model checker. Any job may ask at any time before it hears of a save, and any may fail
    /// to save.
    struct Chain {
        jobs: usize,
        is_naive: bool,
    }

    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
    struct Job {
        federation: Federation,
        /// By side, the words on their way here.
        mail: [VecDeque<Word>; 2],
        has_asked: bool,
        saves: u8,
        conclusion: Option<bool>,
    }

    fn is_over(jobs: &[Job]) -> bool {
        jobs.iter().all(|job| job.conclusion.is_some() && job.mail.iter().all(VecDeque::is_empty))
    }

    impl Model for Chain {
        type State = Vec<Job>;
        type Action = (usize, Event);

        fn init_states(&self) -> Vec<Vec<Job>> {
            let job = |job| Job {
                federation: Federation { is_naive: self.is_naive, ..Federation::new(job, self.jobs) },
                mail: Default::default(),
                has_asked: false,
                saves: 0,
                conclusion: None,
            };
            vec![(0..self.jobs).map(job).collect()]
        }

        fn actions(&self, jobs: &Vec<Job>, actions: &mut Vec<(usize, Event)>) {
            for (index, job) in jobs.iter().enumerate() {
                let sides = (0..2).filter(|&side| job.federation.listens_to(side));
                let heard = sides.filter_map(|side| Some(Event::Heard(side, *job.mail[side].front()?)));
                let is_saving = job.saves > 0 && job.federation.own.is_none();
                let saved = [true, false].map(Event::Saved).into_iter().filter(|_| is_saving);
                let events = heard.chain(saved).chain((job.saves == 0).then_some(Event::Request));
                actions.extend(events.map(|event| (index, event)));
            }
        }

        fn next_state(&self, jobs: &Vec<Job>, (index, event): (usize, Event)) -> Option<Vec<Job>> {
            let mut jobs = jobs.clone();
            jobs[index].has_asked |= event == Event::Request;
            if let Event::Heard(side, _) = event {
                jobs[index].mail[side].pop_front();
            }
            for action in jobs[index].federation.handle(event) {
                match action {
                    Action::Tell(side, word) => jobs[index + 2 * side - 1].mail[1 - side].push_back(word),
                    Action::Save => jobs[index].saves += 1,
                    Action::Conclude(is_well) => jobs[index].conclusion = Some(is_well),
                }
            }
            Some(jobs)
        }

        fn properties(&self) -> Vec<Property<Self>> {
            vec![
                Property::always("no deadlock", |chain: &Self, jobs| {
                    let mut actions = Vec::new();
                    chain.actions(jobs, &mut actions);
                    !actions.is_empty() || is_over(jobs)
                }),
                Property::eventually("all conclude, and no word is left", |_, jobs: &Vec<Job>| is_over(jobs)),
                Property::always("none saves twice", |_, jobs: &Vec<Job>| jobs.iter().all(|job| job.saves <= 1)),
                Property::always("a conclusion is true of all", |_, jobs: &Vec<Job>| {
                    let truth = jobs.iter().try_fold(true, |all, job| Some(all & job.federation.own?));
                    jobs.iter().all(|job| job.conclusion.is_none() || job.conclusion == truth)
                }),
                Property::sometimes("both ends ask at once", |_, jobs: &Vec<Job>| {
                    is_over(jobs) && jobs[0].has_asked && jobs[jobs.len() - 1].has_asked
                }),
                Property::sometimes("only the last asks", |_, jobs: &Vec<Job>| {
                    is_over(jobs) && jobs.iter().rev().skip(1).all(|job| !job.has_asked)
                }),
            ]
        }
    }

    #[test]
    fn the_naive_save_deadlocks_with_every_job_saved() {
        for jobs in [2, 3] {
            let checker = Chain { jobs, is_naive: true }.checker().spawn_bfs().join();
            let stuck = checker.discovery("no deadlock").expect("the paper's deadlock").last_state().clone();
            assert!(stuck.iter().all(|job| job.federation.own.is_some() && job.conclusion.is_none()));
        }
    }

    #[test]
    fn the_two_phase_save_always_ends_and_agrees() {
        for jobs in 1..=4 {
            Chain { jobs, is_naive: false }.checker().spawn_bfs().join().assert_properties();
        }
    }
}
