//! Newton's method needs no first guess, and squares its error.

use super::{Case, Summary, assert_near};

#[track_caller]
pub fn assert_quadratic(summary: &Summary) {
    let changes = &summary.newton_changes;
    let near = changes.windows(2).filter(|pair| pair[0] < 0.03 && pair[0] > 1e-6).collect::<Vec<_>>();
    assert!(!near.is_empty() && near.iter().all(|pair| pair[1] < 20.0 * pair[0] * pair[0]), "{changes:?}");
}

fn slabs(a: &str, b: &str, rest: &str) -> Case {
    Case::new(&format!(
        "absolute_zero = 0
        [solve]
        tolerance = 1e-11
        [subdomain]
        a = {{ rectangle = [[0, 0], [1, 0.5]], cells = [24, 3], element = 'p2', split = 2, {a} }}
        b = {{ rectangle = [[1, 0], [2, 0.5]], cells = [24, 4], element = 'p2', {b} }}
        [probe.joint]
        at = [1, 0.2]
        subdomain = 'a'
        {rest}"
    ))
    .ranks(2)
}

#[test]
fn diffusion_that_grows_a_hundredfold() {
    // Kirchhoff: exp(u) is linear in x.
    let ends = "[boundary]\nleft = { value = 3 }\nright = { value = 'ln(100) + 3' }";
    let summary = slabs("diffusion = 'exp(u - 3)'", "diffusion = 'exp(u - 3)'", ends).solve();
    assert_near(summary.probe("joint"), 50.5_f64.ln() + 3.0, 2e-3);
    assert_quadratic(&summary);
}

#[test]
fn radiation_alone_into_empty_space() {
    let ends = "[boundary]\nleft = { influx = 1e5 }\nright = { radiation = 5.67e-8, ambient = 0 }";
    let summary = slabs("diffusion = 400", "diffusion = 200", ends).solve();
    assert_near(summary.probe("joint"), (1e5_f64 / 5.67e-8).powf(0.25) + 500.0, 1e-6);
    assert_quadratic(&summary);
    // Only the part that radiates is factored again.
    assert_eq!(summary.factorisations, 2 + summary.newton_steps.unwrap());
}

#[test]
fn natural_convection_alone_fixes_the_level() {
    let ends = "[boundary]\nleft = { influx = 32 }\nright = { convection = '(u - 20)^0.25', ambient = 20 }";
    assert_near(slabs("diffusion = 1", "diffusion = 8", ends).solve().probe("joint"), 40.0, 1e-8);
}

#[test]
fn every_law_of_an_interface_has_its_true_slope() {
    let ends = "[boundary]\nleft = { influx = 3 }\nright = { value = 1 }\n[interface.law]\nbetween = ['a', 'b']\n";
    // Three units cross, so side b is at 2.5.
    for (law, on_a) in [
        ("transfer = 'ua^3 - ub^3'", (3.0 + 2.5_f64.powi(3)).cbrt()),
        ("transfer = '3 * (ua - ub) * abs(ua - ub)^0.25'", 3.5),
        ("resistance = '2 / ua'", 4.0),
        ("ratio = 'ub', jump = '0.1 * ua'", 6.25 / 0.9),
    ] {
        for diffusion in ["diffusion = 0.1", "diffusion = '20 + u'"] {
            let summary = slabs(diffusion, "diffusion = 2", &(ends.to_owned() + &law.replace(", ", "\n"))).solve();
            assert_near(summary.probe("joint"), on_a, 1e-5);
            assert_quadratic(&summary);
        }
    }
}

#[test]
fn a_source_that_is_affine_in_u_takes_no_newton_steps() {
    let summary = slabs("diffusion = 1, source = '4 * (7 - u)'", "diffusion = 2", "").solve();
    assert_near(summary.probe("joint"), 7.0, 1e-9);
    assert_eq!(summary.newton_steps, None);
}

#[test]
fn a_model_without_a_solution_fails_and_says_where() {
    let ends = "[boundary]\nleft = { value = 0 }\nright = { value = 0 }";
    let runaway = slabs("diffusion = 1, source = '9 * exp(u)'", "diffusion = 1", ends).failure();
    assert!(runaway.contains("Newton's method failed") && runaway.contains("in subdomain \""), "{runaway}");
    let melted = slabs("diffusion = '1 - u', source = 40", "diffusion = 1", ends).failure();
    assert!(melted.contains("subdomain \"a\""), "{melted}");
}

#[test]
fn leaving_a_table_is_a_warning() {
    let rest = "[table.k]\npoints = [[0, 1], [1, 2]]\n[boundary]\nleft = { value = 0 }\nright = { value = 5 }";
    let warnings = slabs("diffusion = 1", "diffusion = 'k(u)'", rest).solve().warnings;
    assert!(
        warnings.len() == 1 && warnings[0].contains("table \"k\"") && warnings[0].contains("reaches 5"),
        "{warnings:?}"
    );
}
