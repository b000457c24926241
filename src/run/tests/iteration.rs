//! The iteration scales, and stops when the error is small, not before.

use itertools::iproduct;

use super::{Case, Summary};

/// `count` by `count` squares held around the rim, with a probe in each. Unless they match, no neighbours' meshes do.
fn board(count: usize, matching: bool, diffusion: impl Fn(usize, usize) -> f64) -> String {
    let mut model = "[defaults]\nelement = 'p1'\nsource = 1\n[boundary.rim]\nrest = true\nvalue = 0\n".to_owned();
    for (i, j) in iproduct!(0..count, 0..count) {
        let (cells, k) = (if matching { 8 } else { 7 + (i + 2 * j) % 4 }, diffusion(i, j));
        model += &format!("[subdomain.s{i}_{j}]\nrectangle = [[{i}, {j}], [{}, {}]]\n", i + 1, j + 1);
        model += &format!("cells = [{cells}, {cells}]\ndiffusion = {k:e}\n[probe.s{i}_{j}]\nat = [{i}.13, {j}.94]\n");
    }
    model
}

fn scattered(i: usize, j: usize) -> f64 {
    10_f64.powf(6.0 * fastrand::Rng::with_seed((100 * i + j) as u64).f64())
}

#[test]
fn iterations_stay_flat_as_parts_are_added_at_any_contrast() {
    let patterns: [fn(usize, usize) -> f64; 3] =
        [|_, _| 1.0, |i, j| if (i + j) % 2 == 0 { 1.0 } else { 1e6 }, scattered];
    for (pattern, (matching, most), count) in iproduct!(patterns, [(true, 12), (false, 22)], [4, 8, 24]) {
        let iterations = Case::new(&board(count, matching, pattern)).solve().iterations;
        assert!(iterations <= most, "{iterations} iterations on {count} by {count}, matching: {matching}");
    }
}

#[test]
fn the_tolerance_bounds_the_true_error_in_every_subdomain() {
    for matching in [true, false] {
        let solve = |tolerance: f64| {
            Case::new(&board(6, matching, scattered)).set(format!("solve.tolerance={tolerance:e}")).solve()
        };
        let exact = solve(1e-12);
        let largest = exact.subdomains.values().map(|range| range.max).fold(0.0, f64::max);
        let worst = |summary: &Summary| {
            let errors = exact
                .subdomains
                .iter()
                .map(|(name, range)| (summary.probe(name) - exact.probe(name)).abs() / range.max.max(1e-6 * largest));
            errors.fold(0.0, f64::max)
        };
        for tolerance in [1e-2, 1e-4, 1e-6, 1e-8] {
            let summary = solve(tolerance);
            assert!(
                worst(&summary) <= tolerance && summary.iterations < exact.iterations,
                "{} at {tolerance}",
                worst(&summary)
            );
        }
    }
}

#[test]
fn failing_to_converge_names_the_worst_interface() {
    let case = |change: &str| Case::new(&board(4, false, |_, _| 1.0)).set(change).ranks(3);
    let reason = case("solve.max_iterations=2").failure();
    assert!(reason.contains("in 2 iterations") && reason.contains("worst interface is \"s"), "{reason}");
    let reason = case("solve.tolerance=1e-19").failure();
    assert!(reason.contains("stalled") && reason.contains("solve.tolerance"), "{reason}");
}

#[test]
fn a_coefficient_that_goes_wrong_is_named_once_with_its_place() {
    let model = "[subdomain.a]\nrectangle = [[0, 0], [1, 1]]\ndiffusion = 1\nsplit = 8\n[boundary.left]\nvalue = 0\n";
    for (key, expression) in [("diffusion", "0.5 - x"), ("source", "sqrt(0.5 - x)")] {
        let reason = Case::new(model).set(format!("subdomain.a.{key}={expression}")).ranks(4).failure();
        assert!(reason.contains(key) && reason.contains("subdomain \"a\"") && reason.lines().count() == 1, "{reason}");
    }
}
