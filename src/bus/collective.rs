//! Collective operations: patterns of messages in which several ranks take part. All of them must make the same calls
//! in the same order.

use std::collections::BTreeMap;

use super::{Bus, Payload, ROOT, Tree};
use crate::fault::{Fault, Result};
use crate::protocol::Topic;
use crate::protocol::kqml::Performative::{self, AskOne, Reply, Tell};

/// A fault that every rank knows of, so that all of them stop at the same point. Only the bus can make one: a rank
/// cannot leave early with a fault of its own while the others wait for it.
#[derive(Clone, Debug)]
pub struct Agreed(Fault);

impl Agreed {
    pub fn fault(&self) -> &Fault {
        &self.0
    }

    pub fn into_fault(self) -> Fault {
        self.0
    }
}

/// Up to this many ranks tell each other directly, which takes one latency where the way through the root takes two.
const FEW: usize = 4;
/// The items in one batch. This many pieces fit in the cache while they are packed.
const LARGE_ITEMS_A_MESSAGE: usize = 4;

impl Bus<'_> {
    /// The ranks' values, merged in rank order on their way to the root; nothing on the others.
    pub async fn fold<T: Payload>(&self, topic: Topic, value: T, merge: impl Fn(T, T) -> T) -> Option<T> {
        self.climb(Tell, topic, value, merge).await
    }

    async fn climb<T: Payload>(
        &self,
        act: Performative,
        topic: Topic,
        mut value: T,
        merge: impl Fn(T, T) -> T,
    ) -> Option<T> {
        for child in &self.tree.children {
            value = merge(value, self.receive(child.start, topic).await);
        }
        self.say(act, self.tree.parent, topic, value);
        self.flush().await;
        if self.is_root() { Some(self.receive(ROOT, topic).await) } else { None }
    }

    /// The root's value, on every rank.
    pub async fn broadcast<T: Payload + Clone>(&self, topic: Topic, value: Option<T>) -> T {
        value.into_iter().for_each(|value| self.say(Reply, ROOT, topic, value));
        let value: T = self.receive(self.tree.parent, topic).await;
        self.tree.children.iter().for_each(|child| self.say(Reply, child.start, topic, value.clone()));
        self.flush().await;
        value
    }

    /// An all-reduce: like `fold`, but every rank gets the result, with the same bits.
    pub async fn combine<T: Payload + Clone>(&self, topic: Topic, value: T, merge: impl Fn(T, T) -> T) -> T {
        if self.ranks <= FEW {
            let values = self.exchange(topic, (0..self.ranks).map(|rank| (rank, value.clone()))).await;
            return values.into_iter().reduce(merge).expect("there are ranks");
        }
        self.broadcast(topic, self.climb(AskOne, topic, value, merge).await).await
    }

    /// The sums of the ranks' lists, entry by entry.
    pub async fn sums(&self, terms: Vec<f64>) -> Vec<f64> {
        let add = |mut sums: Vec<f64>, more: Vec<f64>| {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
            sums
        };
        self.combine(Topic::Sum, terms, add).await
    }

    pub async fn sum(&self, term: f64) -> f64 {
        self.combine(Topic::Sum, term, |sum, term| sum + term).await
    }

    /// Every rank's report, in rank order, on the root; nothing on the others. Where reports can be merged, `fold`
    /// spares the root.
    pub async fn gather<R: Payload>(&self, topic: Topic, report: R) -> Option<Vec<R>> {
        self.fold(topic, vec![report], joined).await
    }

    /// Like `gather`, where an answer will follow.
    async fn ask<R: Payload>(&self, topic: Topic, report: R) -> Option<Vec<R>> {
        self.climb(AskOne, topic, vec![report], joined).await
    }

    /// Scatters the root's `answers`, one to each rank.
    async fn scatter<A: Payload>(&self, topic: Topic, answers: Option<Vec<A>>) -> A {
        answers.into_iter().for_each(|answers| self.say(Reply, ROOT, topic, answers));
        let mut answers: Vec<A> = self.receive(self.tree.parent, topic).await;
        assert_eq!(answers.len(), self.tree.subtree.len(), "one answer a rank");
        for child in self.tree.children.iter().rev() {
            self.say(Reply, child.start, topic, answers.split_off(child.start - self.rank));
        }
        self.flush().await;
        answers.remove(0)
    }

    /// Each rank reports to the root, where `decide` makes one answer for each.
    pub async fn consult<R: Payload, A: Payload>(
        &self,
        topic: Topic,
        report: R,
        decide: impl FnOnce(Vec<R>) -> Vec<A>,
    ) -> A {
        self.scatter(topic, self.ask(topic, report).await.map(decide)).await
    }

    /// Like `consult`, with the same answer for all.
    pub async fn reduce<R: Payload, A: Payload + Clone>(
        &self,
        topic: Topic,
        report: R,
        decide: impl FnOnce(Vec<R>) -> A,
    ) -> A {
        self.broadcast(topic, self.ask(topic, report).await.map(decide)).await
    }

    /// Like `consult`, where any rank, and the decision itself, may fail.
    pub async fn try_consult<R: Payload, A: Payload>(
        &self,
        topic: Topic,
        report: Result<R>,
        decide: impl FnOnce(Vec<R>) -> Result<Vec<A>>,
    ) -> Result<A, Agreed> {
        let answers = self.review(topic, report, |reports| Fault::collect(reports).and_then(decide)).await?;
        Ok(self.scatter(topic, answers).await)
    }

    /// The root examines every rank's report. It alone gets the outcome, but all stop if it finds a fault.
    pub async fn review<R: Payload, A>(
        &self,
        topic: Topic,
        report: R,
        examine: impl FnOnce(Vec<R>) -> Result<A>,
    ) -> Result<Option<A>, Agreed> {
        let outcome = self.ask(topic, report).await.map(examine);
        let fault = outcome.as_ref().map(|outcome| outcome.as_ref().err().cloned());
        self.broadcast(topic, fault).await.map_or_else(|| outcome.transpose(), Err).map_err(Agreed)
    }

    /// This rank's value if no rank failed, else the faults of all that did.
    pub async fn agree<T>(&self, result: Result<T>) -> Result<T, Agreed> {
        let merge = |a: Option<Fault>, b| Fault::any(a.into_iter().chain(b)).err();
        let fault = self.combine(Topic::Faults, result.as_ref().err().cloned(), merge).await;
        fault.map_or(result, Err).map_err(Agreed)
    }

    /// Sends one message to each of some ranks, each of which sends one back. The answers keep the order.
    pub async fn exchange<T: Payload>(&self, topic: Topic, outgoing: impl IntoIterator<Item = (usize, T)>) -> Vec<T> {
        self.exchange_while(topic, outgoing, || ()).await
    }

    /// Like `exchange`, with `work` done while the messages travel.
    pub async fn exchange_while<T: Payload>(
        &self,
        topic: Topic,
        outgoing: impl IntoIterator<Item = (usize, T)>,
        work: impl FnOnce(),
    ) -> Vec<T> {
        let neighbours = self.send_each(topic, outgoing);
        work();
        self.receive_each(topic, neighbours).await
    }

    /// Sends items to ranks that do not expect them, and returns those sent here, in the order of their senders.
    pub async fn deliver<T: Payload>(&self, topic: Topic, items: impl IntoIterator<Item = (usize, T)>) -> Vec<T> {
        let receivers = self.send_each(topic, self.by_receiver(items));
        let senders = self.find_senders(receivers).await;
        self.receive_each::<Vec<T>>(topic, senders).await.into_iter().flatten().collect()
    }

    /// Like `deliver`, for large items. They go a few at a time, so that some are unpacked while the next are packed.
    pub async fn deliver_in_batches<T: Payload>(
        &self,
        topic: Topic,
        items: impl IntoIterator<Item = (usize, T)>,
    ) -> Vec<T> {
        let lots = self.by_receiver(items);
        let senders = self.find_senders(lots.keys().copied().collect()).await;
        for (to, lot) in lots {
            let (batches, mut items) = (lot.len().div_ceil(LARGE_ITEMS_A_MESSAGE).max(1), lot.into_iter());
            for later in (0..batches).rev() {
                let batch: Vec<T> = items.by_ref().take(LARGE_ITEMS_A_MESSAGE).collect();
                self.send(to, topic, (batch, later > 0));
                // This frees the buffers of the batches that have arrived.
                self.transport.is_flushed();
            }
        }
        let mut received = Vec::new();
        for from in senders {
            let mut more_follows = true;
            while more_follows {
                let batch: Vec<T>;
                (batch, more_follows) = self.receive(from, topic).await;
                received.extend(batch);
            }
        }
        self.flush().await;
        received
    }

    /// Sorts items by their receiver. On up to `FEW` ranks, each rank sends to all, if only an empty list.
    fn by_receiver<T>(&self, items: impl IntoIterator<Item = (usize, T)>) -> BTreeMap<usize, Vec<T>> {
        let everyone = (0..self.ranks).take_while(|_| self.ranks <= FEW);
        let mut lots: BTreeMap<usize, Vec<T>> = everyone.map(|rank| (rank, Vec::new())).collect();
        items.into_iter().for_each(|(to, item)| lots.entry(to).or_default().push(item));
        lots
    }

    /// The ranks that have this one among their `receivers`. An address climbs the tree only until its receiver is
    /// below it, so the root sees few of the addresses between neighbours.
    async fn find_senders(&self, receivers: Vec<usize>) -> Vec<usize> {
        if self.ranks <= FEW {
            return receivers;
        }
        let Tree { parent, subtree, children } = &self.tree;
        let mut addresses: Vec<(usize, usize)> = receivers.into_iter().map(|to| (to, self.rank)).collect();
        for child in children {
            addresses.extend(self.receive::<Vec<(usize, usize)>>(child.start, Topic::Addresses).await);
        }
        if !self.is_root() {
            let outward: Vec<_> = addresses.extract_if(.., |(to, _)| !subtree.contains(to)).collect();
            addresses.extend(self.exchange(Topic::Addresses, [(*parent, outward)]).await.remove(0));
        }
        addresses.sort_unstable();
        for child in children.iter().rev() {
            let below = addresses.split_off(addresses.partition_point(|&(to, _)| to < child.start));
            self.send(child.start, Topic::Addresses, below);
        }
        addresses.into_iter().map(|(_, from)| from).collect()
    }

    fn send_each<T: Payload>(&self, topic: Topic, outgoing: impl IntoIterator<Item = (usize, T)>) -> Vec<usize> {
        let mut receivers = Vec::new();
        for (to, value) in outgoing {
            self.send(to, topic, value);
            receivers.push(to);
        }
        receivers
    }

    async fn receive_each<T: Payload>(&self, topic: Topic, senders: Vec<usize>) -> Vec<T> {
        let mut incoming = Vec::with_capacity(senders.len());
        for from in senders {
            incoming.push(self.receive(from, topic).await);
        }
        self.flush().await;
        incoming
    }
}

fn joined<T>(mut items: Vec<T>, more: Vec<T>) -> Vec<T> {
    items.extend(more);
    items
}
