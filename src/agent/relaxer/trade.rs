//! One round of messages between all twin subrelaxers.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::agent::part::Part;
use crate::bus::{Bus, Payload};
use crate::protocol::Topic;

/// `outgoing` has one message for each neighbour of each part, and the twins' messages come back in the same shape. All
/// messages for one rank travel together.
pub async fn trade<T: Payload>(bus: &Bus<'_>, topic: Topic, parts: &[Part<'_>], outgoing: Vec<Vec<T>>) -> Vec<Vec<T>> {
    let mut batches = BTreeMap::<usize, Vec<([usize; 2], T)>>::new();
    for (part, messages) in parts.iter().zip(outgoing) {
        for (neighbour, message) in part.brief.neighbours.iter().zip(messages) {
            batches.entry(neighbour.lead).or_default().push(([part.index(), neighbour.subdomain], message));
        }
    }
    let mut incoming: FxHashMap<_, _> = bus.exchange(topic, batches).await.into_iter().flatten().collect();
    let mut take = |from: usize, to: usize| incoming.remove(&[from, to]).expect("neighbourhood is mutual");
    parts
        .iter()
        .map(|part| part.brief.neighbours.iter().map(|twin| take(twin.subdomain, part.index())).collect())
        .collect()
}
