//! Every kind of probe, on a field that the elements hold exactly.

use super::{Case, assert_near};

/// `u = x² + y` on two unit squares, the second with a hole.
fn with_probes(probes: &str) -> Case {
    let model = r#"
        [defaults]
        diffusion = 2
        source = -4
        element = "p2"
        split = 3
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], cells = [4, 5] }
        b = { rectangle = [[1, 0], [2, 1]], holes = [{ rectangle = [[1.4, 0.4], [1.6, 0.6]] }], size = 0.15 }
        [boundary]
        top = { influx = 2 }
        held = { rest = true, value = "x^2 + y" }
        [solve]
        tolerance = 1e-12
        [probe]
    "#;
    Case::new(&format!("{model}\n{probes}")).ranks(4)
}

#[test]
fn points_and_reductions() {
    let expected = [
        ("at = [0.3, 0.7]", 0.79),
        ("at = [1, 0.5], of = 'flux_x'", -4.0),
        ("at = [2, 1], of = 'u * x + flux_y'", 8.0),
        ("reduce = 'integral', subdomain = 'a'", 5.0 / 6.0),
        ("reduce = 'integral', of = '1'", 1.96),
        ("reduce = 'mean', boundary = 'top'", 7.0 / 3.0),
        ("reduce = 'mean', boundary = 'top', subdomain = 'b'", 10.0 / 3.0),
        ("reduce = 'integral', interface = 'a|b', of = 'flux_x'", -4.0),
        ("reduce = 'max', interface = 'a|b', subdomain = 'b'", 2.0),
        ("reduce = 'min', of = 'flux_x'", -8.0),
        ("reduce = 'max'", 5.0),
    ];
    let probes: Vec<_> = expected.iter().enumerate().map(|(i, (probe, _))| format!("p{i} = {{ {probe} }}")).collect();
    let summary = with_probes(&probes.join("\n")).solve();
    expected.iter().enumerate().for_each(|(i, (_, value))| assert_near(summary.probe(&format!("p{i}")), *value, 1e-9));
    assert_eq!(summary.locations["p10"], [2.0, 1.0]);
}

#[test]
fn a_line_has_no_values_in_a_hole() {
    let summary = with_probes("across = { line = [[0, 0.5], [2, 0.5]], points = 9 }").solve();
    for (i, &value) in summary.probes["across"].values().iter().enumerate() {
        let x = i as f64 / 4.0;
        assert!(if x == 1.5 { value.is_nan() } else { (value - x * x - 0.5).abs() < 1e-10 }, "{value} at {x}");
    }
    assert!(summary.warnings[0].contains("across"));
}

#[test]
fn a_probe_outside_is_refused() {
    for probe in ["at = [1.5, 0.5]", "at = [2.001, 0.5]", "at = [0.5, 0.5], subdomain = 'b'", "line = [[0, 2], [1, 2]]"]
    {
        assert!(with_probes(&format!("lost = {{ {probe} }}")).refusal().contains("outside"), "{probe}");
    }
}

#[test]
fn a_point_on_a_circle_belongs_to_its_faceted_disk() {
    let model = r#"
        [subdomain.disk]
        disk = { center = [0, 0], radius = 1 }
        diffusion = 1
        element = "p1"
        size = 0.3
        [boundary.rim]
        rest = true
        value = 4
        [probe.rim]
        at = ["cos(1)", "sin(1)"]
    "#;
    assert_near(Case::new(model).solve().probe("rim"), 4.0, 1e-12);
}
