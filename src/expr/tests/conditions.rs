use std::f64::consts::TAU;

use super::scope;
use crate::expr::Condition;

const SLACK: f64 = 1e-10;

fn parse(text: &str) -> Condition {
    Condition::parse(text, &scope()).unwrap()
}

fn claims(text: &str, [a, b]: [[f64; 2]; 2]) -> bool {
    parse(text).holds_on(&[[a[0], a[1], 0.0], [b[0], b[1], 0.0]], SLACK)
}

fn bottom(from: f64, to: f64) -> [[f64; 2]; 2] {
    [[from, 0.0], [to, 0.0]]
}

fn x_axis(t: f64) -> [f64; 3] {
    [t, 0.0, 0.0]
}

fn circle(t: f64) -> [f64; 3] {
    [(TAU * t).cos(), (TAU * t).sin(), 0.0]
}

#[track_caller]
fn assert_parameters(found: &[f64], expected: &[f64]) {
    let close = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-14);
    assert!(close, "{found:?} is not {expected:?}");
}

#[test]
fn slack_is_a_distance_at_any_scale() {
    for size in [1e-12, 1.0, 1e12] {
        for text in [format!("x == {size:e}"), format!("1e9 * (x^2 + y^2 - {size:e}^2) == 0")] {
            let holds = |x: f64| parse(&text).holds_on(&[[x * size, 0.0, 0.0]], SLACK * size);
            assert!(holds(1.0 + 0.9 * SLACK) && holds(1.0 - 0.9 * SLACK) && !holds(1.0 + 1.1 * SLACK), "{text}");
        }
    }
    assert!(parse("x + 0.2 == 0.3").holds_on(&[[0.1, 0.0, 0.0]], 0.0));
}

#[test]
fn one_alternative_must_hold_on_the_whole_face() {
    assert!(claims("x == 0 || y == 0", bottom(0.0, 1.0)));
    assert!(!claims("x == 0 || x == 1", bottom(0.0, 1.0)));
    assert!(!claims("!(0 < x < 1)", bottom(0.0, 1.0)));
    assert!(claims("!(x < 1 || y != 0)", bottom(1.0, 2.0)));
    assert!(!claims("y == 0 && x <= 0.3", bottom(0.2, 0.4)));
}

#[test]
fn strict_comparisons_take_faces_that_end_on_the_limit_but_not_those_along_it() {
    assert!(claims("0 < x < 1", bottom(0.0, 0.1)) && claims("0 < x < 1", bottom(0.9, 1.0)));
    assert!(claims("x != 0", bottom(0.0, 0.1)));
    for text in ["y > 0", "y < 0", "y != 0", "!(y <= 0)"] {
        assert!(!claims(text, [[0.0, 1e-17], [1.0, -1e-17]]), "{text}");
    }
}

#[test]
fn a_strict_comparison_takes_a_face_that_spans_it_but_no_chord_of_its_rim() {
    assert!(claims("abs(x - 0.5) < 0.01", bottom(0.49, 0.51)));
    assert!(!claims("abs(x - 0.5) > 0.01", bottom(0.49, 0.51)));
    let chord = [circle(0.1), circle(0.2)];
    assert!(!parse("x^2 + y^2 < 1").holds_on(&chord, SLACK) && parse("x^2 + y^2 <= 1").holds_on(&chord, SLACK));
}

#[test]
fn jumps_and_undefined_points_claim_no_more_than_they_should() {
    assert!(claims("floor(x) == 0", bottom(0.9, 1.0)) && !claims("floor(x) == 2", bottom(1.0, 1.0)));
    assert!(!claims("sqrt(x) < 1", bottom(-0.5, 0.5)) && !claims("!(sqrt(x) < 1)", bottom(-0.5, -0.4)));
    assert!(claims("1 / x > 2", bottom(0.0, 0.5)));
}

#[test]
fn parameters_switch_parts_on_and_off() {
    assert!(!claims("off && y == 0", bottom(0.0, 1.0)) && claims("k_steel > 1 && y == 0", bottom(0.0, 1.0)));
    assert!(claims("if(off, x == 0, y == 0)", bottom(0.0, 1.0)) && claims("1 < 2", bottom(0.0, 1.0)));
}

#[test]
fn formulas_are_not_conditions() {
    for text in ["x", "0.5", "x - 1", "y == 0 && x", "!x", "(x > 0) * 2"] {
        assert!(Condition::parse(text, &scope()).unwrap_err().to_string().contains("is not a condition"), "{text}");
    }
}

#[test]
fn breaks_are_where_the_claim_starts_and_stops() {
    let cases: [(&str, &[f64]); 14] = [
        ("y == 0 && x <= 0.3", &[0.3]),
        ("y == 1 && x <= 0.3", &[]),
        ("x == 0.3", &[]),
        ("0 <= x <= 1", &[]),
        ("x < 0.6 || y == 0", &[]),
        ("x < 0.5 || x >= 0.5", &[0.5]),
        ("0.5 < x < 0.50001", &[0.5, 0.50001]),
        ("abs(x - 0.5) < 1e-5", &[0.49999, 0.50001]),
        ("abs(x - 0.50001) < 1e-5", &[0.5, 0.50002]),
        ("(x - 0.123)^2 > 1e-12", &[0.122999, 0.123001]),
        ("abs(x - 0.0078) < 1e-4 || abs(x - 0.9999) < 1e-4", &[0.0077, 0.0079, 0.9998]),
        ("y == max(0, x - 0.3)", &[0.3]),
        ("y == max(0, 0.5 - x)", &[0.5]),
        ("sqrt(x - 0.2) < 0.5", &[0.2, 0.45]),
    ];
    for (text, expected) in cases {
        assert_parameters(&parse(text).breaks_along(&x_axis, SLACK), expected);
    }
}

#[test]
fn repeating_conditions_break_in_every_period() {
    let expected: Vec<f64> = (1..400).map(|i| f64::from(i) / 400.0).collect();
    assert_parameters(&parse("sin(400 * pi * x) > 0").breaks_along(&x_axis, SLACK), &expected);
    assert_parameters(&parse("mod(x, 0.005) < 0.0025").breaks_along(&x_axis, SLACK), &expected);
}

#[test]
fn breaks_follow_a_circle() {
    assert_parameters(&parse("x > 0.5").breaks_along(&circle, SLACK), &[1.0 / 6.0, 5.0 / 6.0]);
    assert_parameters(&parse("x^2 + y^2 == 1 && y >= 0").breaks_along(&circle, SLACK), &[0.5]);
    assert_parameters(&parse("y < 1").breaks_along(&circle, SLACK), &[]);
}

#[test]
fn crossings_ignore_whether_the_whole_condition_holds() {
    let condition = parse("y == 1 && (0.3 < x < 0.7 || x == 0.1 + 0.2)");
    assert_parameters(&condition.crossings_along(&x_axis, SLACK), &[0.3, 0.7]);
}

fn claims_face(condition: &Condition, [a, b]: [[f64; 2]; 2]) -> bool {
    condition.holds_near(&[[a[0], a[1], 0.0], [b[0], b[1], 0.0]], [1e-7; 2])
}

#[test]
fn a_tolerance_below_the_slack_says_on_which_side_the_rim_is() {
    let side = |x: f64| [[x, 0.0], [x, 0.1]];
    let wide = ["x > pi - 1e-12", "x + 1e-9 > pi", "pi * (1 - 1e-13) < x", "abs(x - pi) < 1e-15", "(x - pi)^2 < 1e-24"];
    let narrow = ["x > pi", "x > pi + 1e-12", "x >= pi + 1e-9", "x - pi >= 1e-9", "!(abs(x - pi) < 1e-9)"];
    for x in [0.0, 1e-9, -1e-9].map(|noise| std::f64::consts::PI + noise) {
        assert_eq!(wide.map(|text| claims_face(&parse(text), side(x))), [true; 5]);
        assert_eq!(narrow.map(|text| claims_face(&parse(text), side(x))), [false; 5]);
    }
    assert!(claims_face(&parse("x > 0.29999999"), side(0.3)) && !claims_face(&parse("x < 0.1 + 0.2"), side(0.3)));
    assert!(claims_face(&parse("x >= cos(pi / 2)"), side(0.0)));
}

#[test]
fn a_tolerance_neither_adds_nor_takes_a_face_that_it_runs_across() {
    let claims = |text: &str, face| claims_face(&parse(text).with_tolerances(|_| true), face);
    assert!(!claims("x < 1e-4", bottom(0.0, 1e-4)) && claims_face(&parse("x < 1e-4"), bottom(0.0, 1e-4)));
    assert!(!claims("abs(x - 1) < 1e-4", bottom(0.9999, 1.0001)));
    assert!(claims("x > 1e-3", bottom(0.0, 0.1)) && !claims("x > 0.01", bottom(0.0, 0.1)));
    assert!(claims("x < 0.5 + 1e-4", bottom(0.4999, 0.5001)) && !claims("x > 0.5 - 1e-4", bottom(0.4999, 0.5001)));
}
