//! Watches, in transient, steady and nonlinear runs.

use super::*;

/// Two insulated blocks warm evenly, so `u = t` until something is set.
const BLOCKS: &str = "[defaults]\ndiffusion = 1\ncapacity = 2\ninitial = 0\nsource = 'power'\ncells = [4, 4]\nsplit = 3
    [subdomain]\na.rectangle = [[0, 0], [1, 1]]\nb.rectangle = [[1, 0], [2, 1]]
    [parameters]\npower = 2\n[time]\nend = 1\nstep = 0.05\n[probe.mean]\nreduce = 'mean'
    [probe.supplied]\nreduce = 'mean'\nof = 'power'\nover_time = 'integral'\n[watch]\n";

/// A row of unlike parts that takes several iterations. With `slope = 0`, `u` is proportional to `power`.
fn row(watches: &str) -> Case {
    let part = |i: usize| format!("s{i} = {{ rectangle = [[{i}, 0], [{}, 1]], cells = [5, {}] }}\n", i + 1, 4 + i);
    Case::new(&format!(
        "[parameters]\npower = 1\nslope = 0\nh = 3\n[defaults]\ndiffusion = '1 + x * y + slope * u'\nsource = 'power'
        [subdomain]\n{}[boundary.cold]\nwhere = 'x == 0'\nconvection = 'h'\nambient = 0
        [probe.peak]\nreduce = 'max'\n[watch]\n{watches}",
        (0..4).map(part).collect::<String>()
    ))
}

#[test]
fn terms_must_hold_in_one_step_on_any_ranks() {
    let watches = "hot = { all = { a = 'max_u > 0.32', b = 'mean_u > 0.52' }, then = 'stop' }
        either.any = { a = 'min_u > 0.42', b = 't >= 0.15' }
        adjacent.all = { a = 'max_u < 0.22', b = 'min_u > 0.22' }
        reversed.all = { b = 'max_u < 0.22', a = 'min_u > 0.22' }
        late.all.a = 't > 0.56'";
    for ranks in [1, 2, 5, 12] {
        let summary = Case::new(&format!("{BLOCKS}{watches}")).ranks(ranks).run().unwrap();
        let times: Vec<_> = summary.watches.values().map(|firing| firing.time).collect();
        assert_eq!(times, [Some(0.55), Some(0.15), None, None, None]);
        assert_eq!((summary.status, summary.steps), (Status::Stopped, Some(11)));
        assert_near(summary.watches["hot"].cut["b"].gauges["mean_u"], 0.55, 1e-8);
        assert_near(summary.probe("mean"), 0.55, 1e-8);
        assert!(summary.watches["either"].cut.keys().eq(["b"]));
    }
}

#[test]
fn a_parameter_that_is_set_acts_from_that_step_on() {
    let watches = "off = { all.'*' = 'mean_u > 0.28', then.set.power = '-power' }
        on = { all.b = 't > 0.3 && max_u < 0.12', then.set.power = '-3 * power' }
        last = { all.b = 't >= 1', then.set.power = 9 }";
    for (ranks, substeps) in [(1, 1), (4, 1), (2, 3)] {
        let case = Case::new(&format!("{BLOCKS}{watches}")).set(format!("subdomain.a.substeps={substeps}"));
        let summary = case.ranks(ranks).solve();
        assert_eq!((summary.watches["on"].time, summary.watches["on"].set["power"]), (Some(0.5), 6.0));
        assert_eq!(summary.steps, Some(20));
        assert_near(summary.probe("mean"), 0.3 - 0.2 + 3.0 * 0.5, 1e-6);
        assert_near(summary.probe("supplied"), 2.0 * 1.6, 1e-9);
    }
}

#[test]
fn a_steady_run_is_watched_in_each_iteration() {
    for (ranks, slope) in [(1, 0.0), (6, 0.0), (3, 0.2)] {
        let run = |watches: &str| row(watches).set(format!("slope={slope}")).ranks(ranks).run().unwrap();
        let plain = run("");
        let watched = run("near.all = { s1 = 'residual < 1e-3', s3 = 'max_u > 1' }\nnever.any.'*' = 'residual < 0'");
        assert_eq!((watched.iterations, watched.probe("peak")), (plain.iterations, plain.probe("peak")));
        let near = &watched.watches["near"];
        assert!(near.iteration.is_some_and(|iteration| 0 < iteration && iteration <= plain.iterations));
        assert_near(near.cut["s3"].gauges["max_u"], plain.probe("peak"), 1e-2 * plain.probe("peak"));
        assert!(!watched.watches["never"].fired);

        let stopped = run("soon = { all.s0 = 'iteration >= 2', then = 'stop' }");
        assert!(plain.iterations > 2);
        assert_eq!((stopped.status, stopped.iterations), (Status::Stopped, 2));
    }
}

#[test]
fn an_iterate_fires_only_a_watch_about_the_iteration() {
    // The first steps of Newton's method overshoot the peak of 683 by far.
    let model = "absolute_zero = 0\n[defaults]\ncells = [4, 4]\n[subdomain]
        a = { rectangle = [[0, 0], [0.1, 0.1]], diffusion = 50 }
        b = { rectangle = [[0.1, 0], [0.2, 0.1]], diffusion = 5 }
        [boundary]\nleft = { subdomain = 'a', influx = 5000 }
        right = { subdomain = 'b', radiation = 5e-8, ambient = 293 }
        [probe.peak]\nreduce = 'max'\n[watch]
        alone = { any.a = 'max_u > 720', then = 'stop' }
        beside.any = { a = 'max_u > 720', b = 'iteration > 1e6' }
        or.any.a = 'max_u > 720 || iteration > 1e6'
        guarded.any.a = 'max_u > 720 && residual < 1e-4'
        warm.any.a = 'max_u > 600'
        asked.any.a = 'max_u > 720 && residual > 1e-2'
        late.any.a = 'max_u > 0 || iteration >= 2'";
    for (ranks, policy) in [(1, "global"), (3, "global"), (2, "asynchronous")] {
        let summary = Case::new(model).set(format!("solve.policy={policy}")).ranks(ranks).solve();
        let fired = summary.watches.iter().filter(|(_, firing)| firing.fired).map(|(name, _)| name);
        assert_eq!(fired.collect::<Vec<_>>(), ["warm", "asked", "late"]);
        assert_near(summary.watches["warm"].cut["a"].gauges["max_u"], summary.probe("peak"), 1e-9);
        assert!(summary.watches["late"].iteration.is_some_and(|at| (2..summary.iterations).contains(&at)));
    }
}

#[test]
fn a_steady_run_solves_the_model_that_a_watch_has_set() {
    let watch = "dim = { any.s3 = 'max_u > 1', then.set = { power = 0.5, slope = 0.1 } }";
    let local = row("").set("power=0.5").set("slope=0.1").solve();
    assert_near(row(watch).ranks(3).solve().probe("peak"), local.probe("peak"), 1e-7);
}

#[test]
fn a_change_that_leaves_a_body_floating_fails_the_run() {
    let reason = row("off = { any.s3 = 'max_u > 1', then.set.h = 0 }").ranks(2).failure();
    assert!(reason.contains("cannot set `h`") && reason.contains("nothing fixes the level"), "{reason}");
}
