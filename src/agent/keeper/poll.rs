//! Collects the requests to the run (signals, limits and commands) from all ranks of all jobs, and makes orders of
//! them.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::bulletin::bulletin;
use super::{Activity, Keeper, Keeping};
use crate::agent::executive::Executive;
use crate::agent::executive::monitor::Monitor;
use crate::bus::Bus;
use crate::mesh::point::rounded;
use crate::model::Model;
use crate::protocol::{Bulletin, Command, Order, Topic};
use crate::signals;
use crate::store::checkpoint::mailbox::{Answer, Mailbox, Refusal};

/// The seconds between two polls that the root aims for, and the most cuts that it lets pass for that.
const POLL_EVERY: f64 = 0.01;
const MAX_STRIDE: f64 = 16.0;
/// The seconds between two looks at the mailbox, and between two bulletins that nobody has asked for.
const COLLECT_EVERY: f64 = 0.1;
const PUBLISH_EVERY: f64 = 10.0;
/// A resumed run makes at least this many iterations, or a step, whatever its time limit, so that repeated runs finish.
const LEAST_ITERATIONS: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    /// A signal has arrived; the text is the reason for the stop.
    Signal(String),
    TimeLimit(f64),
    Command(Command),
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Decision {
    orders: Vec<Order>,
    /// The jobs whose requests need a save.
    askers: Vec<usize>,
    bulletin: Option<Bulletin>,
    /// The cuts until the next poll.
    stride: u32,
}

/// One rank's check for signals, limits and commands. Times are read from the bus's clock.
#[derive(Default)]
pub struct Poller {
    every: f64,
    time_limit: Option<f64>,
    /// The user's commands. Only a job's head has a mailbox.
    mailbox: Option<Mailbox>,
    pub saved_at: f64,
    collected_at: f64,
    published_at: f64,
    /// The requests that wait for the next poll.
    wishes: Vec<Request>,
}

impl Poller {
    pub fn new(keeping: &Keeping, mailbox: Option<Mailbox>, now: f64) -> Self {
        let (every, time_limit, never) = (keeping.every, keeping.time_limit, f64::NEG_INFINITY);
        Self { every, time_limit, mailbox, saved_at: now, collected_at: never, published_at: never, wishes: Vec::new() }
    }

    fn look(&mut self, model: &Model, now: f64) {
        signals::defer();
        let mut wishes = Vec::from_iter(signals::reason().map(Request::Signal));
        if let Some(mailbox) = &mut self.mailbox {
            wishes.extend(self.time_limit.filter(|&limit| now >= limit).map(Request::TimeLimit));
            wishes.extend((now >= self.saved_at + self.every).then_some(Request::Command(Command::Save)));
            if now >= self.collected_at + COLLECT_EVERY {
                self.collected_at = now;
                for command in mailbox.collect() {
                    match &command {
                        Command::Set(settings) if let Err(fault) = model.steered(settings) => {
                            mailbox.answer(&command, &Err(Refusal::Refused(fault.to_string())));
                        }
                        _ => wishes.push(Request::Command(command)),
                    }
                }
            }
        }
        add_new(&mut self.wishes, wishes);
    }

    pub fn answer(&mut self, command: &Command, answer: &Answer) {
        self.mailbox.iter_mut().for_each(|mailbox| mailbox.answer(command, answer));
    }
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>) {
    for one in more {
        if !known.contains(&one) {
            known.push(one);
        }
    }
}

/// The root's record of the polls.
#[derive(Default)]
pub struct Pace {
    polled_at: f64,
    stride: u32,
    /// The time steps and Newton steps that a resumed run had taken before its checkpoint.
    pub resumed_at: Option<[usize; 2]>,
}

impl Keeper {
    /// Whether this rank has a request that is worth a cut, in an iteration that has no cuts of its own.
    pub fn has_news(&mut self, bus: &Bus<'_>, model: &Model) -> bool {
        self.poller.look(model, bus.seconds());
        let can_wait = |wish: &Request| model.time.is_some() && *wish == Request::Command(Command::Save);
        self.activity != Activity::Ending && !self.poller.wishes.iter().all(can_wait)
    }

    pub async fn poll(&mut self, bus: &Bus<'_>, executive: &mut Executive<'_>, monitor: Option<&Monitor>) {
        let (now, poller) = (bus.seconds(), &mut self.poller);
        poller.look(executive.model, now);
        if poller.mailbox.is_some() && now >= poller.published_at + PUBLISH_EVERY {
            poller.wishes.push(Request::Command(Command::Status));
        }
        let own = poller.wishes.drain(..).map(|wish| (bus.job(), wish)).collect_vec();
        let all = bus.fold(Topic::Control, own, |some, more| itertools::concat([some, more])).await;
        let decision = all.map(|wishes| self.decide(bus, executive, monitor, wishes));
        let Decision { orders, askers, bulletin, stride } = bus.broadcast(Topic::Orders, decision).await;

        self.countdown.set(stride);
        self.has_polled = true;
        self.is_interrupted |= orders.iter().any(Order::ends_run);
        self.askers.extend(askers);
        add_new(&mut executive.observer.orders, orders);
        if let (Some(bulletin), Some(mailbox)) = (bulletin, &mut self.poller.mailbox) {
            mailbox.publish(&bulletin);
            mailbox.answer(&Command::Status, &Ok(String::new()));
            self.poller.published_at = now;
        }
    }

    fn decide(
        &mut self,
        bus: &Bus<'_>,
        executive: &Executive,
        monitor: Option<&Monitor>,
        wishes: Vec<(usize, Request)>,
    ) -> Decision {
        let (now, pace) = (bus.seconds(), &mut self.pace);
        let cuts_a_poll = POLL_EVERY * f64::from(pace.stride) / (now - std::mem::replace(&mut pace.polled_at, now));
        pace.stride = if wishes.is_empty() { (cuts_a_poll.min(MAX_STRIDE) as u32).max(1) } else { 1 };
        let mut decision = Decision { stride: pace.stride, ..Decision::default() };
        for (job, wish) in wishes {
            let order = match wish {
                Request::Signal(reason) => Order::Suspend(reason),
                Request::TimeLimit(_) if !self.has_advanced(executive, monitor) => continue,
                Request::TimeLimit(limit) => {
                    Order::Suspend(format!("the time limit of {} s is reached", rounded(limit)))
                }
                Request::Command(Command::Status) => {
                    decision.bulletin = Some(bulletin(bus, executive, self, monitor));
                    continue;
                }
                Request::Command(Command::Snapshot) => Order::Snapshot,
                Request::Command(Command::Save) => Order::Save,
                Request::Command(Command::Stop) => Order::GlobalStop("`control stop` was given".into()),
                Request::Command(Command::Reset) => Order::GlobalReset,
                Request::Command(Command::Set(settings)) => Order::Set(settings),
            };
            decision.askers.extend((order == Order::Save || order.ends_run()).then_some(job));
            decision.orders.push(order);
        }
        decision
    }

    fn has_advanced(&self, executive: &Executive, monitor: Option<&Monitor>) -> bool {
        let Some([steps, newton_steps]) = self.pace.resumed_at else { return true };
        match self.steps {
            Some((now, _)) => now != steps,
            None if executive.is_nonlinear && self.activity == Activity::Settling => {
                executive.work.newton_steps > newton_steps + 1
            }
            None => monitor.is_some_and(|monitor| monitor.iterations() >= LEAST_ITERATIONS),
        }
    }
}
