//! The local and asynchronous policies, on ranks that are slow, stall and start late.

use std::ops::Range;

use itertools::{Itertools, iproduct};

use super::formulas::{FORMULAS, board, check, difference, exact, models};
use super::{Case, Summary};
use crate::bus::local::{Conditions, Stalls};

#[test]
fn every_formula_reaches_the_solution_of_balancing_under_each_policy() {
    for model in models() {
        let exact = exact(&model);
        for (formula, policy) in iproduct!(FORMULAS.into_iter().chain(["auto"]), ["local", "asynchronous"]) {
            check(&model, &exact, &format!("relaxation = '{formula}', policy = '{policy}'"), 3);
        }
    }
}

/// The board in one piece, which is solved directly.
const WHOLE_BOARD: &str = "
    [subdomain.all]
    rectangle = [[0, 0], [3, 3]]
    cells = [18, 18]
    element = 'p1'
    split = 1
    source = '1 + x * y'
    diffusion = 'if(mod(floor(x)^2 + floor(y), 3) == 0, 1, if(mod(floor(x)^2 + floor(y), 3) == 1, 30, 1e4))'
    [boundary.bottom]
    value = 1
    [probe.cross]
    line = [[0.1, 0.05], [2.9, 2.97]]
    points = 40";

/// Each seed draws the ranks, the formula, the policy, the tolerance, and delays and stalls of up to many solves.
fn try_schedules(seeds: Range<u64>) {
    let (model, local) = (board(0), Case::new(WHOLE_BOARD).solve());
    assert_eq!(local.iterations, 0);
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut solves = |most: f64| 1e-3 * most.powf(2.0 * random.f64() - 1.0);
        let stalls = Some(Stalls { every: 10.0 * solves(10.0), lasting: 3.0 * solves(10.0) });
        let (latency, jitter, latest_start) = (solves(5.0), solves(10.0), solves(100.0));
        let conditions = Conditions { latency, jitter, latest_start, stalls, ..Conditions::INSTANT };
        let formula = if random.bool() { "auto" } else { random.choice(FORMULAS).unwrap() };
        let (policy, tolerance) =
            (if seed % 5 == 0 { "local" } else { "asynchronous" }, 0.1_f64.powi(random.i32(2..11)));
        let solve = format!("solve={{ policy = '{policy}', relaxation = '{formula}', tolerance = {tolerance:e} }}");
        let summary = Case::new(&model).set(&solve).ranks(random.usize(2..=10)).simulate(seed, conditions).0.unwrap();
        assert_eq!(summary.reason, None, "seed {seed}: {solve}");
        assert!(difference(&summary, &local) <= tolerance, "seed {seed}: {solve}: {}", difference(&summary, &local));
    }
}

#[test]
fn no_schedule_hangs_or_converges_falsely() {
    try_schedules(0..60);
}

#[test]
#[ignore = "the rest of a thousand"]
fn no_schedule_of_a_thousand_hangs_or_converges_falsely() {
    try_schedules(60..1000);
}

/// `count` by `count` squares with a `reaction`. Only the corner at the origin is hard: its meshes are finer.
fn hard_corner(count: usize, fine: usize) -> String {
    let mut model = "[defaults]\nelement = 'p1'\ndiffusion = 1\nsource = '1 + x'\nsplit = 1\n\
                     [boundary.rim]\nrest = true\nvalue = 0\n"
        .to_owned();
    for (i, j) in iproduct!(0..count, 0..count) {
        let cells = if i < 2 && j < 2 { fine } else { 4 };
        model += &format!("[subdomain.s{i}_{j}]\nrectangle = [[{i}, {j}], [{}, {}]]\n", i + 1, j + 1);
        model += &format!("cells = [{cells}, {cells}]\n");
    }
    model
}

fn solves(summary: &Summary) -> usize {
    summary.subdomains.values().map(|subdomain| subdomain.solves).sum()
}

/// Under `global` and under `local`.
fn solve_hard_corner() -> [Summary; 2] {
    ["global", "local"].map(|policy| {
        let solve = format!("solve={{ relaxation = 'geometric', acceleration = 'none', policy = '{policy}' }}");
        Case::new(&hard_corner(8, 32)).set(solve).ranks(3).solve()
    })
}

#[test]
fn parts_far_from_a_hard_corner_rest() {
    let [global, local] = solve_hard_corner();
    assert!(2 * solves(&local) <= solves(&global), "{} against {}", solves(&local), solves(&global));
    assert!(3 * local.subdomains["s4_4"].solves <= local.subdomains["s0_0"].solves);
}

/// The median virtual seconds of 64 ranks, one a square, each of which stalls for 10 solves after every 100, on average.
fn seconds_with_stalls(solve: &str, seeds: Range<u64>) -> f64 {
    let conditions = Conditions { stalls: Some(Stalls { every: 0.1, lasting: 0.01 }), ..Conditions::CLUSTER };
    let case = Case::new(&hard_corner(8, 4)).set("subdomain.*.cells=[16, 16]").set(format!("solve={{ {solve} }}"));
    let case = case.ranks(64);
    let seconds = seeds.map(|seed| {
        let summary = case.simulate(seed, conditions).0.unwrap();
        assert_eq!(summary.reason, None);
        summary.seconds.solve
    });
    let sorted = seconds.sorted_by(f64::total_cmp).collect_vec();
    sorted[sorted.len() / 2]
}

#[test]
#[ignore = "a benchmark"]
fn measure() {
    let [global, local] = solve_hard_corner().each_ref().map(solves);
    println!("\nsolves with a hard corner: {global} under `global`, {local} under `local`");
    for formula in ["robin", "dirichlet-neumann"] {
        for (policy, acceleration) in [("global", "none"), ("global", "krylov"), ("asynchronous", "none")] {
            let solve = format!("relaxation = '{formula}', policy = '{policy}', acceleration = '{acceleration}'");
            println!("{solve}: {:.2} virtual s", seconds_with_stalls(&solve, 0..5));
        }
    }
    println!("the default: {:.2} virtual s", seconds_with_stalls("", 0..5));
}

#[test]
fn each_failure_ends_soon_and_names_the_interface() {
    for policy in ["global", "local", "asynchronous"] {
        for (solve, cause, fix, most) in [
            ("relaxation = 'robin', max_iterations = 3", "in 3 iterations", "solve.max_iterations", 3),
            ("relaxation = 'robin', tolerance = 1e-19", "round-off stalled", "solve.tolerance", 400),
            ("relaxation = 'average', omega = 9, acceleration = 'none'", "diverged", "omega", 20),
        ] {
            let case = Case::new(&board(1)).set(format!("solve={{ policy = '{policy}', {solve} }}"));
            let summary = case.ranks(4).run().unwrap();
            let reason = summary.reason.expect("the run fails");
            let parts = [cause, fix, "the worst interface is \"s", "last errors"];
            assert!(parts.iter().all(|part| reason.contains(part)) && summary.iterations <= most, "{policy}: {reason}");
        }
    }
}

#[test]
fn a_watch_stops_an_iteration_under_each_policy() {
    for policy in ["global", "local", "asynchronous"] {
        let model = board(0) + "[watch.warm]\nall = { s11 = 'max_u > 1.1 && iteration >= 1' }\nthen = 'stop'\n";
        let case = Case::new(&model).set("solve.relaxation=geometric").set(format!("solve.policy={policy}"));
        let summary = case.ranks(3).run().unwrap();
        assert_eq!(summary.status, super::Status::Stopped);
        assert!(summary.iterations < 5, "{policy}: {}", summary.iterations);
    }
}

#[test]
fn while_nobody_waits_a_watch_over_several_ranks_fires_at_a_consistent_cut() {
    let watch =
        "[watch.near]\nall = { s00 = 'residual < 1e-3', s22 = 'mean_u > 1', s11 = 'max_u > 1' }\nthen = 'stop'\n";
    let case = || Case::new(&(board(0) + watch)).set("solve.policy=asynchronous").ranks(9);
    let whole = case().set("watch.near.then=log").solve().iterations;
    for seed in 0..10 {
        let summary = case().simulate(seed, Conditions { jitter: 2e-3, ..Conditions::CLUSTER }).0.unwrap();
        assert!(summary.status == super::Status::Stopped && summary.iterations < whole, "seed {seed}");
        let cut = &summary.watches["near"].cut;
        for ((name, own), other) in iproduct!(cut, cut.values()) {
            let rank = summary.subdomains[name].ranks[0];
            assert!(other.clock.of(rank) <= own.clock.of(rank), "seed {seed}: {cut:?}");
        }
    }
}
