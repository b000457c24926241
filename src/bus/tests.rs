use itertools::Itertools;

use super::local::{self, Conditions, Stalls};
use crate::fault::Fault;
use crate::protocol::Topic;

const ROUGH: Conditions = Conditions {
    jitter: 1e-3,
    latest_start: 1e-2,
    stalls: Some(Stalls { every: 1e-3, lasting: 1e-3 }),
    ..Conditions::CLUSTER
};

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
fn batches_arrive_whole_and_in_the_order_of_their_senders() {
    for ranks in [1, 3, 11] {
        let sent_by = |rank: usize| (0..4 * rank + rank / 2).map(move |item| (rank % 2, (rank, item)));
        let outcome = local::simulate(ranks, 3, ROUGH, async |bus| {
            bus.deliver_in_batches(Topic::Pieces, sent_by(bus.rank())).await
        });
        for (rank, received) in outcome.results.into_iter().enumerate() {
            assert!((0..ranks).flat_map(sent_by).filter(|item| item.0 == rank).map(|item| item.1).eq(received));
        }
    }
}

#[test]
fn a_fault_on_some_ranks_reaches_all_once() {
    let results =
        local::run(5, 1, async |bus| bus.agree(if bus.rank() >= 3 { Err(Fault::run("broken")) } else { Ok(()) }).await);
    assert!(results.into_iter().all(|result| result.unwrap_err().into_fault().messages == ["broken"]));
}

#[test]
#[should_panic(expected = "deadlock")]
fn ranks_that_wait_for_each_other_are_reported() {
    local::run(2, 0, async |bus| bus.receive::<()>(1 - bus.rank(), Topic::Sum).await);
}

#[test]
fn every_rank_count_keeps_the_order_of_the_ranks_and_gets_the_same_bits() {
    for ranks in [1, 2, 4, 5, 9, 10, 74, 75] {
        let outcome = local::simulate(ranks, 7, ROUGH, async |bus| {
            let reversed = bus.consult(Topic::Census, bus.rank(), |all| all.into_iter().rev().collect()).await;
            let received = bus.deliver(Topic::Pieces, [(ranks - 1, bus.rank())]).await;
            (reversed, received, bus.sum(1.0 / (bus.rank() + 3) as f64).await)
        });
        assert!(outcome.results.iter().map(|result| result.0).eq((0..ranks).rev()));
        assert_eq!(outcome.results[ranks - 1].1, (0..ranks).collect_vec());
        assert!(outcome.results.iter().map(|result| result.2.to_bits()).all_equal());
    }
}

#[test]
fn a_sum_costs_no_rank_more_than_a_few_messages() {
    let outcome = local::simulate(4096, 0, Conditions::CLUSTER, async |bus| bus.sum(1.0).await);
    assert_eq!(outcome.tallies.iter().map(|tally| tally.sent.messages).sum::<usize>(), 2 * 4095);
    assert!(outcome.tallies.iter().all(|tally| tally.received.messages <= 9));
}

#[test]
fn virtual_time_adds_up_work_latency_and_bytes() {
    let conditions = Conditions { latency: 2.0, overhead: 0.25, bandwidth: 803.0, ..Conditions::CLUSTER };
    let outcome = local::simulate(2, 0, conditions, async |bus| {
        if bus.is_root() {
            bus.spend(10.0);
            bus.send(1, Topic::Values, vec![0.0; 100]);
        } else {
            bus.receive::<Vec<f64>>(0, Topic::Values).await;
        }
    });
    assert_eq!(outcome.tallies[1].received.bytes, 803);
    assert_eq!((outcome.tallies[0].ended, outcome.seconds()), (11.25, 14.5));
}

#[test]
fn stalls_slow_a_rank_by_their_share_of_the_time() {
    let conditions = Conditions { stalls: Some(Stalls { every: 1.0, lasting: 0.5 }), ..Conditions::CLUSTER };
    let seconds = |seed| local::simulate(1, seed, conditions, async |bus| bus.spend(1e4)).seconds();
    assert!((seconds(1) / 1.5e4 - 1.0).abs() < 0.02, "{}", seconds(1));
    assert_eq!(seconds(1), seconds(1));
    assert_ne!(seconds(1), seconds(2));
}

#[test]
fn mail_from_any_rank_keeps_each_senders_order() {
    let arrivals = |seed| {
        let mut outcome = local::simulate(4, seed, ROUGH, async |bus| {
            let mut arrivals = Vec::new();
            (0..20).for_each(|number| bus.send(0, [Topic::Values, Topic::Coarse][number % 2], number));
            while bus.is_root() && arrivals.len() < 80 {
                let topics = [Topic::Values, Topic::Coarse];
                let (from, topic) = match bus.check_mail(&topics).await {
                    Some(found) => found,
                    None => bus.wait_for_mail(&topics).await,
                };
                arrivals.push((from, bus.receive::<usize>(from, topic).await));
            }
            arrivals
        });
        outcome.results.swap_remove(0)
    };
    assert!(arrivals(0).into_iter().into_group_map().into_values().all(|numbers| numbers.into_iter().eq(0..20)));
    assert!(!(0..5).map(arrivals).all_equal());
}

#[test]
fn a_rank_that_never_waits_sees_mail_only_once_it_has_arrived() {
    let outcome = local::simulate(2, 0, Conditions { latency: 5.5, ..Conditions::CLUSTER }, async |bus| {
        bus.send(1 - bus.rank(), Topic::Values, ());
        let mut rounds = 0;
        while bus.check_mail(&[Topic::Values]).await.is_none() {
            bus.spend(1.0);
            rounds += 1;
        }
        rounds
    });
    assert_eq!(outcome.results, [6, 6]);
}

#[test]
fn a_clock_counts_what_was_read_in_any_order() {
    let clocks = local::run(2, 0, async |bus| {
        if bus.is_root() {
            for topic in [Topic::Values, Topic::Coarse, Topic::Sum] {
                if topic != Topic::Coarse {
                    bus.begin_state();
                }
                bus.send(1, topic, ());
            }
            return Vec::new();
        }
        let mut seen = Vec::new();
        for topic in [Topic::Coarse, Topic::Sum, Topic::Values] {
            bus.receive::<()>(0, topic).await;
            seen.push(bus.begin_state().of(0));
        }
        seen
    });
    assert_eq!(clocks[1], [1, 2, 2]);
}

#[test]
fn clocks_of_thousands_of_ranks_add_few_bytes_to_a_sum() {
    let outcome = local::simulate(2000, 0, Conditions::CLUSTER, async |bus| {
        bus.begin_state();
        bus.sum(1.0).await;
        bus.begin_state()
    });
    assert!(outcome.results.iter().all(|clock| clock.of(0) >= 1 && clock.of(1999) >= 1));
    assert!(outcome.tallies.iter().all(|tally| tally.sent.bytes <= 22 * tally.sent.messages));
}
