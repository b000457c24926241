//! The ranks on a bus belong to one job, or to several that are bridged. The first rank of each job is its head,
//! which reads and writes that job's files. The first head is the root.

use std::ops::Range;

use super::{Bus, Payload, ROOT};
use crate::protocol::Topic;

const ITEMS_A_MESSAGE: usize = 16;

impl Bus<'_> {
    /// The ranks of each.
    pub fn jobs(&self) -> &[Range<usize>] {
        &self.jobs
    }

    /// The place of this rank's job among them.
    pub fn job(&self) -> usize {
        self.jobs.partition_point(|ranks| ranks.end <= self.rank)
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

    /// Hands every rank's items to `take` on its head, a few at a time and only when it asks, so that it never holds
    /// them all.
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
        for rank in self.jobs[self.job()].clone().skip(1) {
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
        for rank in self.jobs[self.job()].clone().skip(1) {
            self.send(rank, topic, ());
            self.send(rank, topic, answer(self.receive(rank, topic).await));
            self.flush().await;
        }
        own
    }
}
