//! The ranks on a bus belong to one job, or to several that are bridged. The first rank of each job is its head,
//! which reads and writes that job's files. The first head is the root.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Bus, Payload, ROOT};
use crate::protocol::Topic;
use crate::protocol::consensus::{Action, Event, Federation, Matter, Word};

const ITEMS_A_MESSAGE: usize = 16;

impl Bus<'_> {
    /// The ranks that may host a subdomain.
    pub fn home(&self, subdomain: usize) -> Range<usize> {
        self.homes.get(subdomain).map_or(0..self.ranks, |&job| self.jobs[job].clone())
    }

    pub fn hosts(&self, subdomain: usize) -> bool {
        self.home(subdomain).contains(&self.rank)
    }

    /// The index of this rank's job.
    pub fn job(&self) -> usize {
        self.jobs.partition_point(|ranks| ranks.end <= self.rank)
    }

    pub fn job_ranks(&self) -> Range<usize> {
        self.jobs[self.job()].clone()
    }

    fn head(&self) -> usize {
        self.jobs[self.job()].start
    }

    pub fn is_head(&self) -> bool {
        self.rank == self.head()
    }

    /// The root's value, on every head.
    pub async fn tell_heads<T: Payload + Clone>(&self, topic: Topic, value: Option<T>) -> Option<T> {
        if let Some(value) = &value {
            self.jobs[1..].iter().for_each(|ranks| self.send(ranks.start, topic, value.clone()));
        }
        if self.is_head() && !self.is_root() { Some(self.receive(ROOT, topic).await) } else { value }
    }

    /// A head's part in a consensus. The head does its job's `share` once it `asks` or has heard that another head
    /// does. Returns whether all jobs have succeeded.
    pub async fn confer(&self, matter: Matter, asks: bool, share: impl AsyncFnOnce() -> bool) -> bool {
        let (job, mut share) = (self.job(), Some(share));
        let mut federation = Federation::new(job, self.jobs.len());
        let mut events = VecDeque::from_iter(asks.then_some(Event::Request));
        loop {
            let event = match events.pop_front() {
                Some(event) => event,
                None => self.hear_word(matter, &federation).await,
            };
            for action in federation.handle(event) {
                match action {
                    Action::Tell(side, word) => {
                        self.send(self.jobs[job + 2 * side - 1].start, Topic::Consensus, (matter, word));
                    }
                    Action::Save => events.push_back(Event::Saved(share.take().expect("a job acts once")().await)),
                    Action::Conclude(is_well) => return is_well,
                }
            }
        }
    }

    async fn hear_word(&self, matter: Matter, federation: &Federation) -> Event {
        let side = |from: usize| usize::from(from > self.rank);
        let sender = || {
            let inbox = self.inbox.borrow();
            let words = inbox.iter().filter(|mail| mail.topic == Topic::Consensus as u16);
            words.map(|mail| mail.from).find(|&from| federation.listens_to(side(from)))
        };
        let from = self.wait(sender).await;
        let (about, word): (Matter, Word) = self.receive(from, Topic::Consensus).await;
        assert_eq!(about, matter, "all jobs take the same course");
        Event::Heard(side(from), word)
    }

    /// A barrier across bridged jobs: no rank goes on before all have come here. A single job has nobody to agree with,
    /// and does not wait.
    pub async fn concur(&self, matter: Matter) {
        if self.jobs.len() > 1 && self.is_head() {
            let others = self.job_ranks().skip(1);
            self.confer(matter, true, async || {
                for rank in others.clone() {
                    self.receive::<Matter>(rank, Topic::Control).await;
                }
                true
            })
            .await;
            others.for_each(|rank| self.send(rank, Topic::Control, matter));
        } else if self.jobs.len() > 1 {
            self.send(self.head(), Topic::Control, matter);
            self.receive::<Matter>(self.head(), Topic::Control).await;
        }
        self.flush().await;
    }

    /// Hands every rank's items to `take` on its head, a few at a time and only when the head asks, so that the head
    /// never holds them all.
    pub async fn funnel<T: Payload>(&self, topic: Topic, mut items: impl Iterator<Item = T>, mut take: impl FnMut(T)) {
        let head = self.head();
        if self.rank != head {
            loop {
                let batch: Vec<T> = items.by_ref().take(ITEMS_A_MESSAGE).collect();
                let is_last = batch.is_empty();
                self.receive::<()>(head, topic).await;
                self.send(head, topic, batch);
                self.flush().await;
                if is_last {
                    return;
                }
            }
        }
        items.for_each(&mut take);
        for rank in self.job_ranks().skip(1) {
            loop {
                self.send(rank, topic, ());
                let batch: Vec<T> = self.receive(rank, topic).await;
                if batch.is_empty() {
                    break;
                }
                batch.into_iter().for_each(&mut take);
            }
        }
    }

    /// The head hears and answers its ranks' questions one at a time, in their order.
    pub async fn ask_head<Q: Payload, A: Payload>(
        &self,
        topic: Topic,
        question: Q,
        mut answer: impl FnMut(Q) -> A,
    ) -> A {
        let head = self.head();
        if self.rank != head {
            self.receive::<()>(head, topic).await;
            self.send(head, topic, question);
            self.flush().await;
            return self.receive(head, topic).await;
        }
        let own = answer(question);
        for rank in self.job_ranks().skip(1) {
            self.send(rank, topic, ());
            self.send(rank, topic, answer(self.receive(rank, topic).await));
            self.flush().await;
        }
        own
    }
}
