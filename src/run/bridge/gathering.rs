//! A head's wait for the other jobs, until it is connected to its neighbours in the chain.

use std::collections::BTreeMap;
use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use itertools::Itertools;

use super::roster::{Card, Roster, review};
use super::{Halt, Joining};
use crate::bus::bridge::{Alarm, Chain, Connection, Door, call};
use crate::model::Model;
use crate::store::meeting::Rendezvous;

/// The jobs of an earlier run may take this many seconds to notice that one of them was killed.
const EARLIER_RUN: f64 = 7.0;

pub struct Gathering<'a> {
    pub model: &'a Model,
    pub joining: &'a Joining,
    pub meeting: &'a Rendezvous,
    pub door: Door,
    /// The seconds since the job began.
    pub timer: &'a dyn Fn() -> f64,
    /// Why the job must stop now, if it must.
    pub interruption: &'a dyn Fn() -> Option<String>,
}

impl Gathering<'_> {
    /// Waits for jobs that together host every subdomain once, and returns their cards in the order of the chain.
    pub fn collect(&mut self, own: Card) -> Result<Vec<Card>, Halt> {
        let (mut known, mut announced) = (BTreeMap::new(), Vec::new());
        loop {
            let attendance = self.attempt(self.meeting.attendance())?;
            let count = known.len();
            known.retain(|id, _| attendance.waiting.contains(id));
            let mut has_changed = known.len() != count || announced.is_empty();
            for id in &attendance.waiting {
                if !known.contains_key(id)
                    && let Some(card) = self.attempt(self.meeting.card::<Card>(id))?
                {
                    known.insert(id.clone(), card);
                    has_changed = true;
                }
            }
            if has_changed {
                let cards = known.values().chain([&own]).cloned();
                let cards = cards.sorted_by_key(|card| (card.hosted[0], card.id.clone())).collect_vec();
                announced = review(self.model, &cards).map_err(|cause| self.refuse_all(known.keys(), cause))?;
                if announced.is_empty() {
                    return Ok(cards);
                }
                log::info!("waiting for a job to host {}", self.model.list_subdomains(&announced));
            }
            if let Some(id) = attendance.running.first().filter(|_| (self.timer)() > EARLIER_RUN)
                && let Some(Card { name, .. }) = self.attempt(self.meeting.card(id))?
            {
                return Err(self.joining.refusal(format!(
                    "{name} is already part of a run that hosts every subdomain; give each run its own folder"
                )));
            }
            self.pause(|timeout| {
                let missing = self.model.list_subdomains(&announced);
                let fix = "start one with --only and this folder, or raise --join-timeout";
                self.joining.refusal(format!("no job has come to host {missing} within {timeout} s; {fix}"))
            })?;
            self.door.attend();
        }
    }

    /// Connects this job to its neighbours in the chain. Each job calls the one before it.
    pub fn connect(&mut self, cards: &[Card], roster: &Roster, alarm: Alarm) -> Result<Chain, Halt> {
        let (own, secret, ids) = (roster.own, self.meeting.secret, cards.iter().map(|card| &card.id).join(" "));
        let occasion = |caller: usize| blake3::hash(format!("{caller} of {ids}").as_bytes()).into();
        let mut chain = Chain::new(roster.jobs[own].clone(), roster.jobs[cards.len() - 1].end, alarm);
        let mut calling: Option<JoinHandle<io::Result<Connection>>> = chain.lacks(0).then(|| {
            let (address, occasion) = (cards[own - 1].address.clone(), occasion(own));
            thread::spawn(move || call(&address, secret, occasion))
        });
        loop {
            if let Some(call) = calling.take_if(|call| call.is_finished()) {
                let Card { name, address, .. } = &cards[own - 1];
                let connected = call.join().expect("a panic ends the run");
                connected.and_then(|connection| chain.connect(0, connection, name.clone())).map_err(|error| {
                    self.give_up(format!("cannot reach {name} at {address}: {error}; check its log and its --listen"))
                })?;
            }
            self.door.attend();
            let admitted = self.door.admit(occasion(own + 1));
            if let Some(connection) = self.attempt(admitted)? {
                self.attempt(chain.connect(1, connection, cards[own + 1].name.clone()))?;
            }
            let Some(side) = (0..2).find(|&side| chain.lacks(side)) else { return Ok(chain) };
            let Card { id, name, .. } = &cards[own + 2 * side - 1];
            let attendance = self.attempt(self.meeting.attendance())?;
            if !attendance.waiting.contains(id) {
                return Err(self.give_up(format!("lost {name} before it was connected; see its log")));
            }
            self.pause(|timeout| self.give_up(format!("{name} has not connected within {timeout} s; see its log")))?;
        }
    }

    fn attempt<T>(&self, outcome: io::Result<T>) -> Result<T, Halt> {
        outcome.map_err(|error| self.joining.refusal(error))
    }

    /// Refuses the run and leaves the other jobs the reason, since they may never see this job's card.
    fn refuse_all<'i>(&self, others: impl Iterator<Item = &'i String>, cause: String) -> Halt {
        others.for_each(|id| self.meeting.refuse(id, &cause));
        self.joining.refusal(cause)
    }

    /// Fails with `cause`, unless another job has left a refusal, which is the better explanation.
    fn give_up(&self, cause: String) -> Halt {
        self.heed_refusal().err().unwrap_or(Halt::Failed(cause))
    }

    fn heed_refusal(&self) -> Result<(), Halt> {
        self.attempt(self.meeting.refusal::<String>())?.map_or(Ok(()), |cause| Err(self.joining.refusal(cause)))
    }

    /// Sleeps between two polls, or fails on a refusal, an interruption or the timeout. `too_late` makes the error from
    /// the timeout.
    fn pause(&self, too_late: impl FnOnce(f64) -> Halt) -> Result<(), Halt> {
        self.heed_refusal()?;
        if let Some(reason) = (self.interruption)() {
            return Err(Halt::Suspended(format!("{reason} while it waited for the other jobs")));
        }
        let waited = (self.timer)();
        if waited > self.joining.timeout {
            return Err(too_late(self.joining.timeout));
        }
        // A job that has waited long polls less often, to spare a shared file system.
        thread::sleep(Duration::from_secs_f64((waited / 20.0).clamp(0.005, 0.25)));
        Ok(())
    }
}
