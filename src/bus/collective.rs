//! Patterns of messages in which several ranks take part. All of them must make the same calls in the same order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Bus, Payload, ROOT};
use crate::fault::{Fault, Result};
use crate::protocol::Topic;

/// A fault that every rank knows of, so that all of them stop at the same point. Only the bus can make one: a rank
/// cannot leave early with a fault of its own while the others wait for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Agreed(Fault);

impl Agreed {
    pub fn fault(&self) -> &Fault {
        &self.0
    }

    pub fn into_fault(self) -> Fault {
        self.0
    }
}

impl Bus<'_> {
    /// Every rank's report, in rank order, on the root; nothing on the others.
    pub async fn gather<R: Payload>(&self, topic: Topic, report: R) -> Option<Vec<R>> {
        self.send(ROOT, topic, report);
        if !self.is_root() {
            self.flush().await;
            return None;
        }
        let mut reports = Vec::with_capacity(self.ranks);
        for rank in 0..self.ranks {
            reports.push(self.receive(rank, topic).await);
        }
        Some(reports)
    }

    /// Each rank reports to the root, where `decide` makes one answer for each.
    pub async fn consult<R: Payload, A: Payload>(
        &self,
        topic: Topic,
        report: R,
        decide: impl FnOnce(Vec<R>) -> Vec<A>,
    ) -> A {
        if let Some(reports) = self.gather(topic, report).await {
            let answers = decide(reports);
            assert_eq!(answers.len(), self.ranks, "one answer a rank");
            answers.into_iter().enumerate().for_each(|(rank, answer)| self.send(rank, topic, answer));
            self.flush().await;
        }
        self.receive(ROOT, topic).await
    }

    /// Like `consult`, with the same answer for all.
    pub async fn reduce<R: Payload, A: Payload + Clone>(
        &self,
        topic: Topic,
        report: R,
        decide: impl FnOnce(Vec<R>) -> A,
    ) -> A {
        self.consult(topic, report, |reports| vec![decide(reports); self.ranks]).await
    }

    /// Sums in rank order, so that every rank gets the same bits.
    pub async fn sum(&self, term: f64) -> f64 {
        self.reduce(Topic::Sum, term, |terms| terms.iter().sum()).await
    }

    /// Like `consult`, where any rank, and the decision itself, may fail.
    pub async fn try_consult<R: Payload, A: Payload>(
        &self,
        topic: Topic,
        report: Result<R>,
        decide: impl FnOnce(Vec<R>) -> Result<Vec<A>>,
    ) -> Result<A, Agreed> {
        self.consult(topic, report, |reports| match Fault::collect(reports).and_then(decide) {
            Ok(answers) => answers.into_iter().map(Ok).collect(),
            Err(fault) => (0..self.ranks).map(|_| Err(Agreed(fault.clone()))).collect(),
        })
        .await
    }

    /// The root examines every rank's report. It alone gets the outcome, but all stop if it finds a fault.
    pub async fn review<R: Payload, A>(
        &self,
        topic: Topic,
        report: R,
        examine: impl FnOnce(Vec<R>) -> Result<A>,
    ) -> Result<Option<A>, Agreed> {
        let mut outcome = None;
        let decide = |reports| {
            outcome = Some(examine(reports)?);
            Ok(vec![(); self.ranks])
        };
        self.try_consult(topic, Ok(report), decide).await?;
        Ok(outcome)
    }

    /// This rank's value if no rank failed, else the faults of all that did.
    pub async fn agree<T>(&self, result: Result<T>) -> Result<T, Agreed> {
        let report = result.as_ref().map(|_| ()).map_err(Fault::clone);
        self.try_consult(Topic::Faults, report, Ok).await?;
        result.map_err(Agreed)
    }

    /// Sends one message to each of some ranks, each of which sends one back. The answers keep the order.
    pub async fn exchange<T: Payload>(&self, topic: Topic, outgoing: impl IntoIterator<Item = (usize, T)>) -> Vec<T> {
        let neighbours = self.send_each(topic, outgoing);
        self.receive_each(topic, neighbours).await
    }

    /// Sends items to ranks that do not expect them, and returns those sent here, in the order of their senders.
    /// Only the addresses pass through the root.
    pub async fn deliver<T: Payload>(&self, topic: Topic, items: impl IntoIterator<Item = (usize, T)>) -> Vec<T> {
        let mut batches = BTreeMap::<usize, Vec<T>>::new();
        items.into_iter().for_each(|(to, item)| batches.entry(to).or_default().push(item));
        let receivers = self.send_each(topic, batches);
        let find_senders = |receivers: Vec<Vec<usize>>| {
            let mut senders = vec![Vec::new(); self.ranks];
            for (from, receivers) in receivers.into_iter().enumerate() {
                receivers.into_iter().for_each(|to| senders[to].push(from));
            }
            senders
        };
        let senders = self.consult(Topic::Addresses, receivers, find_senders).await;
        self.receive_each::<Vec<T>>(topic, senders).await.into_iter().flatten().collect()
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

#[cfg(test)]
mod tests {
    use super::super::local;
    use super::*;

    #[test]
    fn a_thousand_ranks_deliver_and_sum_in_any_order() {
        for seed in 0..3 {
            let results = local::run(1000, seed, async |bus| {
                let received = bus.deliver(Topic::Pieces, [(bus.rank() / 2, bus.rank())]).await;
                (received, bus.sum(bus.rank() as f64).await)
            });
            for (rank, (received, sum)) in results.into_iter().enumerate() {
                assert_eq!(received, if rank < 500 { vec![2 * rank, 2 * rank + 1] } else { Vec::new() });
                assert_eq!(sum, 499_500.0);
            }
        }
    }

    #[test]
    fn a_fault_on_some_ranks_reaches_all_once() {
        let results = local::run(5, 1, async |bus| {
            bus.agree(if bus.rank() >= 3 { Err(Fault::run("broken")) } else { Ok(()) }).await
        });
        assert!(results.into_iter().all(|result| result.unwrap_err().into_fault().messages == ["broken"]));
    }

    #[test]
    #[should_panic(expected = "deadlock")]
    fn ranks_that_wait_for_each_other_are_reported() {
        local::run(2, 0, async |bus| bus.receive::<()>(1 - bus.rank(), Topic::Sum).await);
    }
}
