use super::parse;
use crate::expr::function::{FUNCTIONS, Function};
use crate::expr::{Values, Variable};

fn at(u: f64) -> Values<'static> {
    Values::default().with(Variable::U, u)
}

fn slope(text: &str, u: f64) -> f64 {
    parse(text).eval_with_slope(&at(u), &[Variable::U]).1
}

#[test]
fn slopes_agree_with_differences() {
    let calls = FUNCTIONS.iter().filter(|entry| matches!(entry.1, Function::Unary(_)));
    let others = [
        "-u^2 + u^5 - u^-3",
        "(1 + u) / (2 - u) * u",
        "u^u + 2^u + (-u)^20",
        "atan2(u, 1 - u)",
        "mod(7 * u, 1 + u)",
        "min(1, 3 * u, u^2) + max(u, -u)",
        "if(u > 0, 3 * u, u) + (u < 1) + pulse(u, 1, 0.5)",
        "ramp(4 * u)",
    ];
    for text in calls.map(|entry| format!("{}(2 * u)", entry.0)).chain(others.map(String::from)) {
        let (expr, u, h) = (parse(&text), 0.37, 1e-6);
        let difference = (expr.eval(&at(u + h)) - expr.eval(&at(u - h))) / (2.0 * h);
        let (value, slope) = expr.eval_with_slope(&at(u), &[Variable::U]);
        assert_eq!(value, expr.eval(&at(u)), "{text}");
        assert!((slope - difference).abs() <= 1e-7 * difference.abs(), "{text}: {slope}, not {difference}");
    }
}

#[test]
fn singular_points_do_not_spoil_the_slope() {
    for text in ["sqrt(x) * u", "x^0.5 * u", "u^2", "abs(u)^1.5", "abs(u)^0.25 * u", "u^0", "x^(1 + u)"] {
        assert_eq!(slope(&format!("{text} + 3 * u"), 0.0), 3.0, "{text}");
    }
    assert_eq!(slope("sqrt(u)", 0.0), 0.0);
    assert_eq!([slope("max(0, u)", 0.0), slope("min(u, 0)", 0.0)], [1.0, 0.0]);
}

#[test]
fn several_variables_rise_together() {
    let expr = parse("ua^2 - 3 * ub + 10 * u");
    let values = Values::default().with(Variable::Ua, 4.0);
    assert_eq!(expr.eval_with_slope(&values, &Variable::SIDES), (16.0, 5.0));
    assert_eq!(expr.eval_with_slope(&values, &[Variable::Ub]), (16.0, -3.0));
    assert_eq!(expr.eval_with_slope(&values, &[Variable::X]), (16.0, 0.0));
}

#[test]
fn affine_forms_are_recognised() {
    let affine = ["3", "sin(x)", "-(u - 2) * ramp(t) / y", "x * (ua - ub)", "if(t < 1, u, 2 * u^1)", "mod(t, 2) * u"];
    let others = ["u * u", "ua * ub", "1 / u", "u^2", "abs(u)", "ramp(u)", "if(u > 0, 1, 2)", "max(u, 0)", "u > 0"];
    for (texts, expected) in [(&affine[..], true), (&others, false)] {
        texts.iter().for_each(|text| assert_eq!(parse(text).is_affine_in(&Variable::SOLUTION), expected, "{text}"));
    }
}
