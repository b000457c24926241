use itertools::Itertools;

use super::parse;
use crate::expr::{Values, Variable};

/// The times of the jumps and those of the kinks, from 0 to `end`.
fn events(text: &str, end: f64) -> [Vec<f64>; 2] {
    let events = parse(text).events([0.0, end], 100).unwrap();
    assert!(events.is_sorted_by(|a, b| a.time < b.time));
    [true, false].map(|jumps| events.iter().filter(|event| event.is_jump == jumps).map(|event| event.time).collect())
}

#[test]
fn every_switch_of_time_alone_is_found() {
    let cases: [(&str, &[f64], &[f64]); 17] = [
        ("x * pulse(t, 4, 1)", &[1.0, 4.0, 5.0], &[]),
        ("pulse(2 * (t - 1), 8, 2)", &[1.0, 2.0, 5.0, 6.0], &[]),
        ("pulse(t, 1e-9, 1) + pulse(t, 1e-9, 0)", &[], &[]),
        ("ramp(t) + ramp(8 - t)", &[], &[1.0, 2.0, 4.0, 6.0, 7.0]),
        ("ramp(mod(t, 4))", &[4.0], &[1.0, 2.0, 5.0, 6.0]),
        ("if(t < 5 && x > 0, 1, 0)", &[5.0], &[]),
        ("2 < t <= 3", &[2.0, 3.0], &[]),
        ("mod(t, 3) < 1", &[1.0, 3.0, 4.0, 6.0, 7.0], &[]),
        ("sign(3 - t) + floor(t / 4)", &[3.0, 4.0], &[]),
        ("abs(t - 3) + max(1, t, 2 * t - 6)", &[], &[1.0, 3.0, 6.0]),
        ("abs(t - 3) < 1", &[2.0, 4.0], &[3.0]),
        ("min(t, 5) >= 5", &[5.0], &[]),
        ("if(t < 2.5, pulse(t, 1, 0.5), 0)", &[0.5, 1.0, 1.5, 2.0, 2.5], &[]),
        ("ramp(t) + (t > 2)", &[2.0], &[1.0, 4.0]),
        ("(x < t) + ramp(u) + pulse(t - x, 2, 1)", &[], &[]),
        ("mod(t, 0)", &[], &[]),
        ("t > 0 && t < 8", &[], &[]),
    ];
    for (text, jumps, kinks) in cases {
        assert_eq!(events(text, 8.0), [jumps, kinks], "{text}");
    }
}

#[test]
fn comparisons_of_curves_switch_where_they_cross() {
    let (pi, rise) = (std::f64::consts::PI, 0.9_f64.asin());
    let cases = [
        ("x * if(sin(t) > 0.9, 1, 0)", vec![rise, pi - rise, 2.0 * pi + rise]),
        ("sign(cos(t))", vec![0.5 * pi, 1.5 * pi, 2.5 * pi]),
        ("3 < t^2 <= 5", vec![3_f64.sqrt(), 5_f64.sqrt()]),
        ("mod(t, 5)^2 > 2", vec![2_f64.sqrt(), 5.0, 5.0 + 2_f64.sqrt()]),
        ("exp(-t) > 2", vec![]),
    ];
    for (text, expected) in cases {
        let [jumps, _] = events(text, 8.0);
        assert!(jumps.iter().zip_eq(expected).all(|(a, b)| (a - b).abs() < 1e-12), "{text}: {jumps:?}");
    }
    assert_eq!(parse("t^2 < 4").eval(&Values::default().when(2.0, 1.5)), 1.0);
}

#[test]
fn round_off_adds_no_events_at_any_scale() {
    for s in [1e-12, 1.0, 1e12] {
        let text = format!("pulse(t / {s:e}, 0.1, 0.03) + pulse(t, 0.3 * {s:e}, 0.1 * {s:e})");
        assert_eq!(events(&text, 0.9 * s)[0].len(), 17);
    }
    assert_eq!(events("t < 1e-9", 1e9)[0], [1e-9]);
}

#[test]
fn too_many_events_are_refused_at_once() {
    assert_eq!(parse("floor(t)").events([0.0, 11.0], 10).unwrap().len(), 10);
    for text in ["floor(1.1 * t)", "pulse(t, 1e-300, 1e-301)", "floor(t) + floor(t + 0.5)"] {
        assert!(parse(text).events([0.0, 11.0], 10).unwrap_err().contains("more than 10"), "{text}");
    }
}

#[test]
fn a_step_sees_jumps_from_inside_and_smooth_terms_at_its_end() {
    for (text, expected) in [
        ("t * pulse(t, 4, 2)", 2.0),
        ("if(t < 2, t^2, 0)", 4.0),
        ("floor(t) + sign(t - 2)", 0.0),
        ("mod(t, 2)", 2.0),
        ("ramp(mod(t, 2))", 30.0),
        ("mod(t, 2) > 0", 1.0),
        ("x + 1.9 < t", 1.0),
    ] {
        let expr = parse(text);
        assert_eq!(expr.eval(&Values::default().when(2.0, 1.5)), expected, "{text}");
        assert!(expr.uses(Variable::T));
    }
    assert_eq!(parse("floor(t)").eval(&Values::default().with(Variable::T, 2.0)), 2.0);
}

#[test]
fn deep_nesting_stays_cheap() {
    let expr = parse(&format!("{}t{}", "mod(".repeat(100), ", 4)".repeat(100)));
    assert_eq!(expr.eval(&Values::default().when(4.0, 3.0)), 4.0);
    assert_eq!(expr.events([0.0, 6.0], 10).unwrap().len(), 1);
}
