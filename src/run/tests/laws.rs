//! Interface laws, on fields that the elements hold exactly, with either side assembling them.

use itertools::iproduct;

use super::{Case, assert_near};

/// Two units enter `a` on the left; `b` conducts with 4 and is held at 1 on the right.
fn bars(dim: usize, diffusion: f64, gap: f64, law: &str) -> Case {
    let (shape, low, high, [a, b]) = match dim {
        2 => ("rectangle", "0", "1", ["[3, 4]", "[2, 5]"]),
        _ => ("box", "0, 0", "1, 1", ["[2, 3, 2]", "[2, 2, 4]"]),
    };
    Case::new(&format!(
        "[subdomain]
        a = {{ {shape} = [[0, {low}], [1, {high}]], cells = {a}, diffusion = {diffusion}, element = 'p1' }}
        b = {{ {shape} = [[{}, {low}], [{}, {high}]], cells = {b}, diffusion = 4, element = 'p2' }}
        [boundary]
        left = {{ influx = 2, subdomain = 'a' }}
        right = {{ value = 1, subdomain = 'b' }}
        [probe]
        a = {{ reduce = 'mean', interface = 'law', subdomain = 'a' }}
        b = {{ reduce = 'mean', interface = 'law', subdomain = 'b' }}
        [interface.law]
        between = ['a', 'b']
        {law}",
        1.0 + gap,
        2.0 + gap
    ))
}

#[test]
fn every_law_holds_exactly() {
    for (dim, diffusion) in iproduct!([2, 3], [0.1, 1e3]) {
        for (law, gap, on_a, on_b) in [
            ("", 0.0, 1.5, 1.5),
            ("resistance = 3", 0.0, 7.5, 1.5),
            ("resistance = 3\ngap = 0.05", 0.05, 7.5, 1.5),
            ("source = 6", 0.0, 3.0, 3.0),
            ("resistance = 0.5\nratio = 3\njump = -2\nsource = 6", 0.0, 8.0, 3.0),
            ("transfer = '4 * (ua - ub)'\nsource = 6", 0.0, 3.5, 3.0),
        ] {
            let summary = bars(dim, diffusion, gap, law).ranks(2).solve();
            assert_near(summary.probe("a"), on_a, 1e-7);
            assert_near(summary.probe("b"), on_b, 1e-7);
            assert_near(summary.interfaces["law"].flow, 2.0, 1e-6);
            assert!(summary.balance < 1e-7 && summary.warnings.is_empty(), "{law}: {summary:?}");
        }
    }
}

#[test]
fn a_law_across_a_curved_gap_is_for_the_area_of_its_first_side() {
    let model = r#"
        coordinates = "axisymmetric"
        [subdomain]
        inner = { rectangle = [[0.5, 0], [1, 1]], diffusion = 1, cells = [3, 2] }
        outer = { rectangle = [[1.2, 0], [2, 1]], diffusion = 1, cells = [3, 3] }
        [interface.air]
        between = ["inner", "outer"]
        gap = 0.2
        resistance = 3
        [boundary]
        left = { influx = 2 }
        right = { value = 0 }
        [probe]
        inner = { at = [1, 0.5] }
        outer = { at = [1.2, 0.5] }
    "#;
    for side in ["inner", "outer"] {
        let summary = Case::new(model).set(format!("subdomain.{side}.diffusion=1e3")).solve();
        assert_near(summary.probe("inner") - summary.probe("outer"), 3.0, 2e-3);
    }
}

#[test]
fn one_pair_has_several_interfaces() {
    let model = r#"
        [defaults]
        diffusion = 1
        size = 0.13
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], total_source = 5 }
        b = { rectangle = [[1, 0], [2, 1]] }
        [boundary.right]
        value = 0
        [interface]
        void = { between = ["a", "b"], where = "y <= 0.3", transfer = 0 }
        glued = { between = ["b", "a"], where = "y >= 0.8", resistance = 0.5 }
    "#;
    let interfaces = Case::new(model).ranks(2).solve().interfaces;
    for (name, measure) in [("void", 0.3), ("a|b", 0.5), ("glued", 0.2)] {
        assert_near(interfaces[name].measure, measure, 1e-12);
    }
    assert_near(interfaces["a|b"].flow - interfaces["glued"].flow, 5.0, 1e-7);
    assert!(interfaces["void"].flow == 0.0 && interfaces["glued"].flow < -0.01);
}

#[test]
fn a_gap_does_not_reach_through_a_part() {
    for cells in ["[1, 2]", "[1, 3]"] {
        let model = format!(
            "[defaults]\ndiffusion = 1\nreaction = 1\ncells = [2, 4]\n[subdomain]
            a = {{ rectangle = [[0, 0], [1, 1]] }}
            spacer = {{ rectangle = [[1, 0], [1.1, 0.5]], cells = {cells} }}
            b = {{ rectangle = [[1.1, 0], [2, 1]] }}
            [interface.'a|b']\ngap = 0.11"
        );
        assert!(Case::new(&model).refusal().contains("reaches past another part"));
    }
}

#[test]
fn an_interface_between_parts_that_do_not_touch_is_refused() {
    let message = bars(2, 1.0, 0.1, "gap = 0.05").refusal();
    assert!(message.contains("interface \"law\"") && message.contains("do not touch"), "{message}");
}
