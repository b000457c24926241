//! Scores every node, and times the messages between the ranks.

use std::time::Instant;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::census::Resources;
use crate::adviser::experience::Score;
use crate::bus::Bus;
use crate::protocol::Topic;
use crate::store::Notebook;

const LONG_MESSAGE: usize = 1 << 17;
const SECONDS_A_SIZE: f64 = 0.15;

/// The output of `score --json`, field for field.
#[derive(Serialize)]
pub struct Scoreboard {
    pub nodes: Vec<Score>,
    pub links: Vec<Link>,
}

/// The speed of messages between two ranks as a run meets it, packing included.
#[derive(Serialize, Deserialize)]
pub struct Link {
    pub ranks: [usize; 2],
    pub nodes: [String; 2],
    /// The seconds of a short message, one way.
    pub latency: f64,
    /// The bytes a second of a long message.
    pub bandwidth: f64,
}

/// Scores each node on its first rank, and times the links. The root gets the outcome, and keeps it in the `cache`.
pub async fn score(bus: &Bus<'_>, weights: [f64; 3], cache: Option<&Notebook>) -> Option<Scoreboard> {
    let Resources { host, host_cores, host_memory, .. } = Resources::measure();
    let hosts: Vec<String> = bus.reduce(Topic::Census, host.clone(), |hosts| hosts).await;
    let mut links = Vec::new();
    for pairs in rounds(&hosts) {
        if let Some(&ranks) = pairs.iter().find(|pair| pair.contains(&bus.rank())) {
            let (latency, long) = (echo(bus, ranks, 1).await, echo(bus, ranks, LONG_MESSAGE).await);
            let (nodes, bandwidth) = (ranks.map(|rank| hosts[rank].clone()), 8.0 * LONG_MESSAGE as f64 / long);
            links.extend((ranks[0] == bus.rank()).then_some(Link { ranks, nodes, latency, bandwidth }));
        }
        bus.sum(0.0).await;
    }
    let is_first = !hosts[..bus.rank()].contains(&host);
    let own = is_first.then(|| Score::measure(host, host_cores, host_memory, weights));
    let (nodes, links): (Vec<_>, Vec<_>) = bus.gather(Topic::Census, (own, links)).await?.into_iter().unzip();
    let nodes = nodes.into_iter().flatten().collect_vec();
    let renew = |cached: &mut Vec<Score>| {
        cached.retain(|old| nodes.iter().all(|new| new.node != old.node));
        cached.extend_from_slice(&nodes);
    };
    if let Some(Err(complaint)) = cache.map(|cache| cache.update(renew)) {
        log::warn!("{complaint}");
    }
    Some(Scoreboard { nodes, links: links.into_iter().flatten().collect() })
}

/// The pairs of ranks to time: two within each node, and then each node with the next. No rank is in two pairs of one
/// round.
fn rounds(hosts: &[String]) -> [Vec<[usize; 2]>; 3] {
    let nodes = (0..hosts.len()).into_group_map_by(|&rank| &hosts[rank]).into_values().sorted().collect_vec();
    let within = nodes.iter().filter_map(|ranks| ranks.first_chunk().copied()).collect();
    let across = |first: usize| nodes.windows(2).skip(first).step_by(2).map(|two| [two[0][0], two[1][0]]).collect();
    [within, across(0), across(1)]
}

/// The median seconds that a message of `numbers` values takes one way. Only the caller's rank learns them.
async fn echo(bus: &Bus<'_>, [caller, answerer]: [usize; 2], numbers: usize) -> f64 {
    if bus.rank() == answerer {
        while let Some(message) = bus.receive::<Option<Vec<f64>>>(caller, Topic::Values).await {
            bus.send(caller, Topic::Values, message);
            bus.flush().await;
        }
        return f64::NAN;
    }
    let (started, mut message, mut trips) = (Instant::now(), vec![1.0; numbers], Vec::new());
    while trips.len() < 3 || started.elapsed().as_secs_f64() < SECONDS_A_SIZE {
        let sent = Instant::now();
        bus.send(answerer, Topic::Values, Some(message));
        message = bus.receive(answerer, Topic::Values).await;
        bus.flush().await;
        trips.push(sent.elapsed().as_secs_f64());
    }
    bus.send(answerer, Topic::Values, None::<Vec<f64>>);
    trips.sort_by(f64::total_cmp);
    trips[trips.len() / 2] / 2.0
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_node_is_linked_to_itself_and_to_the_next() {
        let hosts = ["a", "b", "c", "a", "b", "d"].map(String::from);
        assert_eq!(super::rounds(&hosts), [vec![[0, 3], [1, 4]], vec![[0, 1], [2, 5]], vec![[1, 2]]]);
    }
}
