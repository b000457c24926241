//! Flows come from the residual, so they are right where the field is, and balance where it is not.

use super::{Case, assert_near};

#[test]
fn flows_are_exact_where_held_boundaries_and_matching_interfaces_meet() {
    let model = r#"
        [defaults]
        diffusion = 2
        cells = [3, 3]
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]] }
        b = { rectangle = [[1, 0], [3, 1]] }
        c = { rectangle = [[0, 1], [1, 2]] }
        d = { rectangle = [[1, 1], [3, 2]] }
        [boundary]
        left = { value = "x + 5 * y" }
        right = { value = "x + 5 * y" }
        bottom = { value = "x + 5 * y" }
        top = { value = "x + 5 * y" }
    "#;
    for element in ["p1", "p2"] {
        let summary =
            Case::new(model).set(format!("defaults.element={element}")).set("solve.tolerance=1e-12").ranks(3).solve();
        for (boundary, flow) in [("left", 4.0), ("right", -4.0), ("bottom", 30.0), ("top", -30.0)] {
            assert_near(summary.boundaries[boundary].flow, flow, 1e-9);
        }
        for (interface, flow) in [("a|b", -2.0), ("c|d", -2.0), ("a|c", -10.0), ("b|d", -20.0)] {
            assert_near(summary.interfaces[interface].flow, flow, 1e-9);
        }
        assert_eq!(summary.interfaces.len(), 4);
    }
}

#[test]
fn every_subdomain_balances_on_coarse_meshes_of_both_kinds() {
    let model = r#"
        [defaults]
        element = "p1"
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], diffusion = 1, cells = [2, 2], total_source = 3 }
        b = { rectangle = [[1, 0], [2, 1]], diffusion = 1e4, cells = [3, 2], source = "2 * x" }
        c = { rectangle = [[0, 1], [1.7, 2]], diffusion = 0.1, cells = [4, 3], source = -1 }
        [boundary]
        left = { value = 7, subdomain = "a" }
        bottom = { value = 5, subdomain = "a" }
        top = { value = 1, subdomain = "b" }
        right = { convection = 2, ambient = 0, subdomain = "c" }
    "#;
    let summary = Case::new(model).solve();
    let (out, across) = (|name: &str| summary.boundaries[name].flow, |name: &str| summary.interfaces[name].flow);
    assert_near(out("left") + out("bottom") + across("a|b") + across("a|c"), 3.0, 1e-6);
    assert_near(out("top") - across("a|b") + across("b|c"), 3.0, 1e-6);
    assert_near(out("right") - across("a|c") - across("b|c"), -1.7, 1e-6);
    assert!(summary.balance < 1e-8);
}

#[test]
fn a_good_conductor_far_from_zero_still_has_its_flow() {
    let model = r#"
        [subdomain]
        metal = { rectangle = [[0, 0], [1, 1]], diffusion = 1e6, cells = [40, 40], element = "p1", split = 9 }
        foam = { rectangle = [[1, 0], [2, 1]], diffusion = 1, cells = [17, 23], element = "p1", split = 4 }
        [boundary]
        left = { value = 301 }
        right = { value = 300 }
    "#;
    let summary = Case::new(model).solve();
    assert_near(summary.boundaries["left"].flow, -1.0 / (1.0 + 1e-6), 1e-4);
    assert_near(summary.boundaries["right"].flow, 1.0 / (1.0 + 1e-6), 1e-5);
}

#[test]
fn a_model_at_rest_balances_and_needs_no_iteration() {
    let model = r#"
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], diffusion = 3, cells = [5, 4] }
        b = { rectangle = [[1, 0], [2, 1]], diffusion = 1, cells = [3, 7] }
        [boundary]
        left = { value = "level" }
        right = { convection = 4, ambient = "level" }
        [parameters]
        level = 0
    "#;
    for level in [0.0, 293.15] {
        let summary = Case::new(model).set(format!("level={level}")).solve();
        assert_near(summary.subdomains["b"].max, level, 1e-10);
        assert!(summary.balance < 1e-10 && summary.iterations <= 1 && summary.warnings.is_empty(), "{summary:?}");
    }
}

#[test]
fn where_two_values_meet_the_node_takes_their_mean() {
    let model = r#"
        [defaults]
        diffusion = 1
        cells = [2, 2]
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]] }
        b = { rectangle = [[1, 0], [2, 1]] }
        [boundary]
        cold = { on = "bottom", subdomain = "a", value = 10 }
        warm = { on = "bottom", subdomain = "b", value = 30 }
        [probe.between]
        at = [1, 0]
    "#;
    assert_near(Case::new(model).ranks(2).solve().probe("between"), 20.0, 1e-12);
}
