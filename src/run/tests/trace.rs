//! What `--trace` records, and that it changes nothing.

use std::collections::HashMap;

use serde_json::Value;

use super::*;
use crate::protocol::kqml::Message;

const MODEL: &str = "[defaults]\ndiffusion = '1 + u / 10'\ncapacity = 1\ninitial = 0\nsource = 1\nsplit = 2
    elasticity = { young = 1, poisson = 0.3, plane = 'stress', expansion = 0.1, reference = 0 }
    [subdomain]\na = { rectangle = [[0, 0], [1, 1]], cells = [3, 3] }\nb = { rectangle = [[1, 0], [2, 1]], cells = [4, 4] }
    [boundary.cold]\nwhere = 'x == 0'\nvalue = 0\n[time]\nend = 1\nstep = 0.5\n[probe.peak]\nreduce = 'max'
    [watch.warm]\nall = { a = 'max_u > 0', b = 'max_u > 0' }";

/// The count of one rank in a clock such as `{"0-3": 7, "5": 1}`.
fn count(event: &Value, rank: u64) -> u64 {
    let holds = |ranks: &str| {
        let (first, last) = ranks.split_once('-').unwrap_or((ranks, ranks));
        (first.parse().unwrap()..=last.parse().unwrap()).contains(&rank)
    };
    event["clock"].as_object().unwrap().iter().find(|run| holds(run.0)).map_or(0, |run| run.1.as_u64().unwrap())
}

#[test]
fn every_message_is_recorded_with_its_vector_clock() {
    for ranks in [1, 6] {
        let mut case = Case::new(MODEL).ranks(ranks);
        let plain = case.solve();
        let path = case.job.trace.insert(case.folder.path().join("trace.jsonl")).clone();
        let traced = case.solve();
        assert_eq!((traced.probe("peak"), traced.watches["warm"].time), (plain.probe("peak"), Some(0.5)));

        let text = std::fs::read_to_string(path).unwrap();
        let events: Vec<Value> = text.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
        let number = |event: &Value, key: &str| event[key].as_u64().unwrap();
        let place = |event: &Value| (number(event, "rank"), count(event, number(event, "rank")));
        let by_place: HashMap<_, _> = events.iter().map(|event| (place(event), event)).collect();
        let sends = events.iter().filter(|event| event["event"] == "send").count();
        assert!(sends > 100 && events.len() == 2 * sends && by_place.len() == events.len());
        for event in &events {
            let (rank, own) = place(event);
            let send = (event["event"] == "receive").then(|| by_place[&(number(event, "from"), number(event, "sent"))]);
            let causes = || (own > 1).then(|| by_place[&(rank, own - 1)]).into_iter().chain(send);
            for other in (0..ranks as u64).filter(|&other| other != rank) {
                assert_eq!(count(event, other), causes().map(|cause| count(cause, other)).max().unwrap_or(0));
            }
            let message: Message = send.unwrap_or(event)["message"].as_str().unwrap().parse().unwrap();
            assert_eq!(if send.is_some() { message.receiver } else { message.sender } as u64, rank);
        }
    }
}
