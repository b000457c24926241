//! Orders in time, and energy over a whole run.

use itertools::iproduct;

use super::{Case, Status, assert_near, fitted_order};

/// The elements hold `u = (1 + x² + y²) cos(3t)` exactly, so all the error is that of the time steps.
const SWING: &str = r#"
    [defaults]
    element = "p2"
    diffusion = 0.1
    capacity = 2
    exact = "(1 + x^2 + y^2) * cos(3 * t)"
    initial = "1 + x^2 + y^2"
    source = "-6 * (1 + x^2 + y^2) * sin(3 * t) - 0.4 * cos(3 * t)"
    [subdomain]
    a = { rectangle = [[0, 0], [1, 1]], cells = [3, 4] }
    b = { rectangle = [[1, 0], [2, 1]], cells = [4, 3], split = 2 }
    [boundary]
    top = { influx = "0.2 * cos(3 * t)" }
    right = { value = "(5 + y^2) * cos(3 * t)" }
    [time]
    end = 1
    step = 0.1
"#;

#[test]
fn each_scheme_has_its_order_with_and_without_substeps() {
    for ((scheme, order), substeps) in iproduct!([("bdf2", 2.0), ("backward-euler", 1.0)], [1, 3]) {
        let error = |steps: u32| {
            let case =
                Case::new(SWING).set(format!("time.scheme={scheme}")).set(format!("subdomain.b.substeps={substeps}"));
            case.set(format!("time.step=1/{steps}")).ranks(2).solve().error.unwrap().l2
        };
        assert_near(fitted_order(&[40, 80, 160].map(error)), order, 0.15);
    }
}

/// Insulated all round. A pulse that no step divides heats a chip, whose stored heat is `stored`.
fn heated(capacity: &str, stored: &str) -> Case {
    Case::new(&format!(
        r#"
        [defaults]
        initial = 20
        element = "p1"
        [subdomain]
        chip = {{ rectangle = [[0.2, 1], [0.7, 1.2]], diffusion = 5, capacity = "{capacity}", cells = [7, 3], total_source = "30 * pulse(t - 0.05, 0.37, 0.11)" }}
        board = {{ rectangle = [[0, 0], [1, 1]], diffusion = 0.5, capacity = 3, cells = [9, 8], split = 3 }}
        [probe]
        chip = {{ reduce = "integral", subdomain = "chip", of = "{stored}" }}
        board = {{ reduce = "integral", subdomain = "board", of = "3 * (u - 20)" }}
        [table.p]
        points = [[0.13, 0], [0.31, 10], [0.77, 0]]
        [time]
        end = 1
        step = 0.07
        "#
    ))
}

#[test]
fn the_energy_of_every_pulse_is_stored() {
    let chips = [("2", "2 * (u - 20)"), ("0.1 * u", "0.05 * (u^2 - 400)")];
    for ((capacity, stored), scheme, substeps) in iproduct!(chips, ["bdf2", "backward-euler"], [1, 4]) {
        let case = heated(capacity, stored)
            .set(format!("time.scheme={scheme}"))
            .set(format!("subdomain.chip.substeps={substeps}"));
        let summary = case.ranks(3).solve();
        assert_near(summary.probe("chip") + summary.probe("board"), 3.0 * 30.0 * 0.11, 2e-5);
        assert!(summary.probe("board") > 1.0 && summary.balance < 1e-5, "{summary:?}");
        assert_eq!(summary.time, Some(1.0));
    }
}

#[test]
fn the_energy_of_a_profile_is_stored_however_long_the_steps() {
    for (scheme, step, substeps) in iproduct!(["bdf2", "backward-euler"], [0.5, 0.07], [1, 3]) {
        let case = heated("2", "2 * (u - 20)");
        let case = case
            .set("subdomain.chip.total_source=p(t) + min(t, 0.5)")
            .set(format!("subdomain.chip.substeps={substeps}"));
        let summary = case.set(format!("time.scheme={scheme}")).set(format!("time.step={step}")).solve();
        assert_near(summary.probe("chip") + summary.probe("board"), 3.2 + 0.375, 2e-5);
    }
}

#[test]
fn substeps_in_a_good_conductor_stay_stable() {
    let model = r#"
        [defaults]
        capacity = 1
        initial = 0
        element = "p1"
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], diffusion = 100, cells = [4, 3] }
        b = { rectangle = [[1, 0], [2, 1]], diffusion = 1, cells = [8, 2] }
        [boundary.left]
        value = 1
        [probe]
        peak = { reduce = "max", over_time = "max" }
        last = { reduce = "min" }
        [time]
        end = 10
        step = 0.25
    "#;
    for (scheme, substeps) in iproduct!(["bdf2", "backward-euler"], [2, 3, 12]) {
        let summary = Case::new(model)
            .set(format!("time.scheme={scheme}"))
            .set(format!("subdomain.a.substeps={substeps}"))
            .solve();
        assert!(summary.probe("peak") < 1.05, "{scheme}, {substeps}: {summary:?}");
        assert_near(summary.probe("last"), 1.0, 1e-6);
    }
}

#[test]
fn a_linear_model_is_factored_only_when_its_step_changes() {
    let summary = Case::new(SWING).set("time.step=0.01").solve();
    // Three pieces, for the first step and for all the others.
    assert_eq!((summary.steps, summary.factorisations), (Some(100), 6));
}

#[test]
fn a_model_at_rest_waits_for_its_source() {
    let model = r#"
        [defaults]
        diffusion = 1
        capacity = 1
        initial = 0
        source = "if(t > 0.55, 2, 0)"
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], cells = [3, 4] }
        b = { rectangle = [[1, 0], [2, 1]], cells = [4, 3] }
        [probe]
        last = { at = [1, 0.5] }
        lowest = { at = [1, 0.5], over_time = "min" }
        supplied = { at = [0, 0], of = "if(t > 0.55, 2, 0)", over_time = "integral" }
        dose = { reduce = "mean", over_time = "integral" }
        [time]
        end = 1
        step = 0.1
    "#;
    let summary = Case::new(model).solve();
    assert_near(summary.probe("last"), 0.9, 1e-8);
    assert_near(summary.probe("supplied"), 0.9, 1e-12);
    assert_near(summary.probe("dose"), 0.45 * 0.45, 1e-8);
    assert_eq!((summary.probe("lowest"), summary.steps), (0.0, Some(11)));
}

#[test]
fn cooling_to_zero_goes_on_past_the_smallest_numbers() {
    let case = Case::new(SWING).set("defaults.source=0").set("boundary.top.influx=0").set("boundary.right.value=0");
    let summary = case.set("time.step=1e4").set("time.end=3e6").set("time.scheme=backward-euler").solve();
    assert!(summary.subdomains["a"].max < 1e-100 && summary.warnings.is_empty(), "{summary:?}");
}

#[test]
fn a_failure_names_its_time_and_keeps_the_steps_before() {
    let case = Case::new(SWING).set("subdomain.b.diffusion=0.1 * (0.55 - t)").ranks(2);
    let summary = case.run().unwrap();
    assert_eq!((summary.status, summary.steps), (Status::Failed, Some(5)));
    let reason = summary.reason.unwrap();
    assert!(reason.contains("`diffusion`") && reason.contains("\"b\" at t = 0.6"), "{reason}");
    assert!(summary.balance < 1e-6 && case.folder.path().join("out.hdf").exists());
}

/// A level body warms evenly, so each step of backward Euler adds its source exactly. Steps that were begun ahead of
/// time must be dropped when the source switches, though the step and the factors stay the same.
#[test]
fn a_step_that_was_begun_early_heeds_a_load_that_has_changed() {
    let summary = Case::new(
        r#"
        [subdomain.slab]
        rectangle = [[0, 0], [1, 1]]
        cells = [6, 6]
        split = 2
        diffusion = 1
        capacity = 1
        initial = 0
        source = "1 + 4 * pulse(t - 0.5, 2, 0.25)"
        [probe]
        mean = { reduce = "mean" }
        [time]
        end = 1.25
        step = 0.0625
        scheme = "backward-euler"
        "#,
    )
    .solve();
    assert_near(summary.probe("mean"), 2.25, 1e-7);
    assert_eq!(summary.factorisations, 2);
}
