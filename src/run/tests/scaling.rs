//! The real agents on many simulated ranks, with the same work on each.

use itertools::Itertools;

use super::*;
use crate::bus::local::{Conditions, Outcome, Tally};

/// A square of `side` by `side` subdomains with a contrast of 1000, each of `cells` by `cells`.
fn checkerboard(side: usize, cells: usize) -> Case {
    let square = |(i, j): (usize, usize)| {
        let diffusion = if (i + j) % 2 == 0 { 1 } else { 1000 };
        format!("s{i}_{j} = {{ rectangle = [[{i}, {j}], [{}, {}]], diffusion = {diffusion} }}\n", i + 1, j + 1)
    };
    let squares: String = (0..side).cartesian_product(0..side).map(square).collect();
    Case::new(&format!(
        "[defaults]\nsource = 1\nelement = 'p1'\ncells = [{cells}, {cells}]\n[subdomain]\n{squares}
        [boundary.rim]\nrest = true\nvalue = 0\n[probe.total]\nreduce = 'integral'"
    ))
}

fn simulate(case: &Case, ranks: usize, conditions: Conditions) -> (Summary, Vec<Tally>) {
    let census = Census { machine: Machine { total_memory: 1e12, rank_memory: 8e9 }, seat: Default::default() };
    let output = case.folder.path().join("out.hdf");
    let Outcome { mut results, tallies } =
        local::simulate(ranks, 0, conditions, async |bus| crate::run::solve(bus, &census, &case.job, &output).await);
    let summary = results.swap_remove(0).unwrap().expect("the root has the summary");
    assert_eq!(summary.status, Status::Converged, "{:?}", summary.reason);
    (summary, tallies)
}

#[test]
fn neither_iterations_nor_a_ranks_messages_grow_with_the_ranks() {
    let counts = |side: usize| {
        let (summary, tallies) = simulate(&checkerboard(side, 4), side * side, Conditions::CLUSTER);
        assert!(summary.iterations <= 15 && summary.balance < 1e-6, "{summary:?}");
        let busiest = tallies[1..].iter().map(|tally| tally.sent.messages).max().unwrap();
        busiest as f64 / (summary.iterations + 10) as f64
    };
    let [few, many] = [10, 24].map(counts);
    assert!(many < 1.3 * few, "{few} messages a round become {many}");
}

#[test]
fn ranks_may_start_in_any_order_and_stall() {
    let case = checkerboard(3, 6);
    let rough = Conditions {
        jitter: 1e-3,
        latest_start: 1.0,
        stalls: Some(local::Stalls { every: 1e-2, lasting: 1e-2 }),
        ..Conditions::CLUSTER
    };
    let [calm, rough] = [Conditions::CLUSTER, rough].map(|conditions| simulate(&case, 11, conditions).0);
    assert_eq!((calm.probe("total"), calm.iterations), (rough.probe("total"), rough.iterations));
    assert!(rough.seconds.total > 10.0 * calm.seconds.total);
}

/// Prints one line of JSON for `scripts/scaling.py`, which sets `SCALING` to a side, cells, ranks and overrides.
#[test]
#[ignore = "a benchmark"]
fn measure() {
    let arguments = std::env::var("SCALING").expect("scripts/scaling.py runs this");
    let mut words = arguments.split_whitespace();
    let [side, cells, ranks] = [(); 3].map(|()| words.next().unwrap().parse().unwrap());
    let case = words.fold(checkerboard(side, cells), Case::set);
    // The thread's own time, so that other programs do not stall the simulated ranks.
    let stopwatch = || cpu_time::ThreadTime::now().as_duration().as_secs_f64();
    let conditions = Conditions { stopwatch: Some(stopwatch), ..Conditions::CLUSTER };
    crate::linalg::use_one_lapack_thread();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(8 << 20).build().unwrap();
    let (summary, tallies) = pool.install(|| simulate(&case, ranks, conditions));
    let column = |of: fn(&Tally) -> f64| tallies.iter().map(of).collect_vec();
    let figures = serde_json::json!({
        "network": { "latency": conditions.latency, "overhead": conditions.overhead, "bandwidth": conditions.bandwidth },
        "ranks": ranks,
        "unknowns": summary.unknowns,
        "iterations": summary.iterations,
        "seconds": summary.seconds,
        "messages": column(|tally| (tally.sent.messages + tally.received.messages) as f64),
        "bytes": column(|tally| (tally.sent.bytes + tally.received.bytes) as f64),
        "work": column(|tally| tally.work),
    });
    println!("\n{figures}");
}
