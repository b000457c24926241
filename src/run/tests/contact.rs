//! What touches, what overlaps, and what does neither.

use super::{Case, assert_near};

/// Two parts, each with a level of its own.
fn pair(a: &str, b: &str) -> Case {
    Case::new(&format!(
        "[defaults]\ndiffusion = 1\nreaction = 1\nsource = 1\nelement = 'p1'\n[subdomain]\na = {{ {a} }}\nb = {{ {b} }}\n"
    ))
}

const SQUARE: &str = "rectangle = [[0, 0], [1, 1]], cells = [3, 3]";
const CUBE: &str = "box = [[0, 0, 0], [1, 1, 1]], cells = [2, 2, 2]";
const PLATE: &str =
    "rectangle = [[-1, -1], [1, 1]], holes = [{ disk = { center = [0, 0], radius = 0.5 } }], size = 0.1";

#[test]
fn overlaps_of_every_kind_are_refused() {
    for (a, b) in [
        (SQUARE, SQUARE),
        (SQUARE, "rectangle = [[0.99999, 0], [2, 1]], cells = [3, 3]"),
        (SQUARE, "rectangle = [[0.4, 0.4], [0.45, 0.45]], cells = [1, 1]"),
        (SQUARE, "rectangle = [[0.9, 0.9], [5, 5]], cells = [1, 1]"),
        ("rectangle = [[-9, 0], [5, 0.1]], cells = [1, 1]", "rectangle = [[0, -9], [0.1, 5]], cells = [1, 1]"),
        (PLATE, "disk = { center = [0, 0], radius = 0.53 }, size = 0.07"),
        (CUBE, CUBE),
        (CUBE, "box = [[0.2, 0.2, 0.9999], [0.3, 0.3, 2]], cells = [1, 1, 1]"),
        (CUBE, "box = [[-9, 0.1, 0.1], [5, 0.2, 0.2]], cells = [1, 1, 1]"),
    ] {
        let message = pair(a, b).ranks(2).refusal();
        assert!(message.contains("overlap") && message.lines().count() == 1, "{b}: {message}");
    }
}

#[test]
fn parts_that_meet_in_a_point_or_along_an_edge_do_not_touch() {
    for (a, b) in [
        (SQUARE, "rectangle = [[1, 1], [2, 2]], cells = [3, 3]"),
        (SQUARE, "polygon = [[1, 0.5], [2, 0], [2, 1]], size = 0.3"),
        (SQUARE, "disk = { center = [1.5, 0.5], radius = 0.5 }, size = 0.1"),
        (CUBE, "box = [[1, 1, 0], [2, 2, 1]], cells = [2, 2, 2]"),
    ] {
        assert!(pair(a, b).solve().interfaces.is_empty(), "{b}");
    }
}

#[test]
fn round_off_is_closed_a_narrow_gap_is_named_and_a_wide_one_is_meant() {
    let beside = |gap: f64| pair(SQUARE, &format!("rectangle = [['1 + {gap:e}', 0], [2, 1]], cells = [2, 5]")).solve();
    for gap in [1e-11, -1e-11] {
        assert_near(beside(gap).interfaces["a|b"].measure, 1.0, 1e-10);
    }
    let narrow = beside(2e-5);
    assert!(
        narrow.interfaces.is_empty() && narrow.warnings.len() == 1 && narrow.warnings[0].contains("gap of 2e-5"),
        "{narrow:?}"
    );
    assert!(beside(0.1).warnings.iter().all(|warning| warning.contains("touch no other part")));
}

#[test]
fn a_clearance_between_circles_is_a_gap() {
    for (element, radius) in [("p1", 0.496), ("p2", 0.496), ("p1", 0.4997), ("p2", 0.4997)] {
        let case = pair(PLATE, &format!("disk = {{ center = [0, 0], radius = {radius} }}, size = 0.07"));
        let summary = case.set(format!("defaults.element={element}")).solve();
        assert!(summary.warnings.iter().any(|warning| warning.contains("gap")), "{element}, {radius}: {summary:?}");
    }
}

#[test]
fn a_thin_layer_is_no_gap() {
    let model = r#"
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], diffusion = 1 }
        glue = { rectangle = [[1, 0], [1.0001, 1]], diffusion = 1e-4 }
        b = { rectangle = [[1.0001, 0], [2.0001, 1]], diffusion = 1, cells = [9, 11] }
        [boundary]
        left = { value = 3 }
        right = { value = 0 }
    "#;
    let summary = Case::new(model).solve();
    assert_near(summary.boundaries["right"].flow, 1.0, 1e-7);
    assert!(summary.warnings.is_empty() && summary.interfaces.len() == 2);
}

#[test]
fn a_part_smaller_than_the_face_under_it_is_warned_of() {
    let summary = pair(SQUARE, "rectangle = [[0.4, 1], [0.43, 1.03]], cells = [4, 4]").solve();
    assert!(
        summary.warnings[0].contains("\"a|b\" is smaller than the faces of subdomain \"a\""),
        "{:?}",
        summary.warnings
    );
}

#[test]
fn where_sees_only_the_bare_part_of_a_face() {
    let model = r#"
        [defaults]
        diffusion = 1
        reaction = 1
        [subdomain]
        board = { rectangle = [[0, 0], [1, 1]], cells = [1, 1] }
        chip = { rectangle = [[0.3, 1], [0.9, 2]], cells = [2, 2] }
        [boundary.heated]
        where = "y == 1 && x <= 0.3"
        influx = 2
    "#;
    let summary = Case::new(model).solve();
    assert_near(summary.boundaries["heated"].measure, 0.3, 1e-12);
    assert_near(summary.boundaries["heated"].flow, -0.6, 1e-12);
}

#[test]
fn a_body_that_nothing_holds_is_refused_by_name() {
    let case = pair(SQUARE, "rectangle = [[5, 0], [6, 1]], reaction = '0 * x', split = 4").ranks(3);
    let message = case.refusal();
    assert!(
        message.contains("nothing fixes the level") && message.contains("\"b\"") && !message.contains("\"a\""),
        "{message}"
    );
}
