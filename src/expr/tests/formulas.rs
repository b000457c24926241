use std::f64::consts::{E, FRAC_PI_2, FRAC_PI_4, PI};

use super::{parse, scope};
use crate::expr::parse::MAX_NESTING;
use crate::expr::{Expr, Values, Variable, is_name, is_reserved, names_in, nearest};

fn error(text: &str) -> String {
    Expr::parse(text, &scope()).unwrap_err().to_string()
}

/// Checks each text with `x` as a variable, and again with its value written in, where everything folds.
fn assert_values(x: f64, cases: &[(&str, f64)]) {
    for &(text, expected) in cases {
        let folded = parse(&text.replace('#', &format!("({x})"))).as_constant().unwrap();
        for value in [parse(&text.replace('#', "x")).at([x, 0.0, 0.0]), folded] {
            let agrees = (value - expected).abs() <= 1e-15 * expected.abs() || (value.is_nan() && expected.is_nan());
            assert!(agrees, "{text} is {value}, not {expected}");
        }
    }
}

#[test]
fn operators_bind_as_in_mathematics() {
    assert_values(3.0, &[("-#^2", -9.0), ("2^#^2", 512.0), ("2**#", 8.0), ("#^-2", 1.0 / 9.0), ("(-#)^3", -27.0)]);
    assert_values(2.0, &[("1/#", 0.5), ("8/#/2", 2.0), ("1 - # - 3", -4.0), ("1 + # * 3", 7.0), ("2 * -#", -4.0)]);
    assert_values(4.0, &[("#^0.5", 2.0), ("#^0", 1.0), (".5e1 + 1. + +#", 10.0), ("k_steel /\n#", 13.0)]);
}

#[test]
fn comparisons_chain_and_combine() {
    assert_values(2.0, &[("0 < # < 1", 0.0), ("3 > # >= 2", 1.0), ("# != 2", 0.0), ("!(# == 2) * 5 + 1", 1.0)]);
    assert_values(2.0, &[("# > 1 || # > 5 && # > 6", 1.0), ("if(# <= 2, 7, 8)", 7.0), ("if(# - 2, 7, 8)", 8.0)]);
}

#[test]
fn functions_have_their_usual_values() {
    assert_values(1.0, &[("sin(# * pi / 2)", 1.0), ("cos(# * pi)", -1.0), ("tan(atan(#))", 1.0), ("exp(#)", E)]);
    assert_values(1.0, &[("asin(#)", FRAC_PI_2), ("acos(-#)", PI), ("atan2(#, -1)", 3.0 * FRAC_PI_4)]);
    assert_values(1.0, &[("sinh(#) + cosh(#)", E), ("tanh(#)", (E * E - 1.0) / (E * E + 1.0))]);
    assert_values(1.0, &[("erf(#)", 0.842_700_792_949_714_9), ("erfc(#)", 0.157_299_207_050_285_13)]);
    assert_values(100.0, &[("log10(#)", 2.0), ("ln(exp(#))", 100.0), ("log(exp(#))", 100.0), ("sqrt(#)", 10.0)]);
    assert_values(-1.5, &[("abs(#)", 1.5), ("sign(#)", -1.0), ("sign(0 * #)", 0.0), ("floor(#)", -2.0)]);
    assert_values(-1.5, &[("mod(#, 2)", 0.5), ("mod(-#, -2)", -0.5), ("min(1, #, 0)", -1.5), ("max(#, -1)", -1.0)]);
    assert_values(0.3, &[("pulse(#, 0.1, 0.05)", 1.0), ("pulse(#, 0.2, 0.1)", 0.0), ("pulse(-#, 1, 0.8)", 1.0)]);
}

#[test]
fn nan_is_never_hidden() {
    let hiders = ["min(?, 1)", "max(1, ?)", "if(? > 0, 1, 2)", "?^0", "1^?", "sign(?)", "!(?)", "? || 1", "1 && ?"];
    for text in hiders.into_iter().chain(["0 * ?", "pulse(1, 2, ?)", "mod(?, 1)", "2 < 1 < ?"]) {
        assert_values(-1.0, &[(&text.replace('?', "sqrt(#)"), f64::NAN)]);
    }
}

#[test]
fn guarded_parts_are_not_evaluated() {
    assert_values(-1.0, &[("if(# > 0, sqrt(#), 4)", 4.0), ("# > 0 && ln(#) < 1", 0.0)]);
}

#[test]
fn variables_take_their_own_values() {
    let expr = parse("x + 10 * z + 100 * u + 1000 * flux_y");
    let values = Values::at([1.0, 9.0, 2.0]).with(Variable::U, 3.0).with(Variable::FluxY, 4.0);
    assert_eq!(expr.eval(&values), 4321.0);
    assert_eq!(expr.as_constant(), None);
    let used: Vec<_> = Variable::ALL.into_iter().filter(|&variable| expr.uses(variable)).map(Variable::name).collect();
    assert_eq!(used, ["x", "z", "u", "flux_y"]);
    assert_eq!(parse("if(off, x, 3)").as_constant(), Some(3.0));
}

#[test]
fn slips_are_placed_and_explained() {
    for (text, expected) in [
        ("2 * k_stel", "unknown name `k_stel` at character 5 of \"2 * k_stel\"; did you mean `k_steel`?"),
        ("rho", "define it under [parameters]"),
        ("X", "did you mean `x`?"),
        ("sqr(2)", "did you mean `sqrt`?"),
        ("rmap(2)", "did you mean `ramp`?"),
        ("k_wool(2)", "define [table.k_wool]"),
        ("2 * ramp", "write ramp(a)"),
        ("ramp(1, 2)", "wrong number of arguments for `ramp`"),
        ("2x", "products with `*`, as in 2 * x"),
        ("2(x)", "missing operator at character 2"),
        ("x(1)", "to multiply"),
        ("1,5", "1200.5"),
        ("sin(1,5)", "decimals with a point"),
        ("x = 0", "`==`"),
        ("x == 0 and y == 0", "`&&`"),
        ("(x > 0) or (y > 0)", "`||`"),
        ("not x", "!(...)"),
        ("!x < 1", "!(x < 1)"),
        ("é − 1", "at character 3 of \"é − 1\"; it only looks like a minus"),
        ("5 mm", "without units"),
        ("2 * (x + 1", "unclosed `(` at character 5"),
        ("x)", "unopened"),
        ("x +", "missing value at the end"),
        ("sin", "write sin(a)"),
        ("max(1)", "max(a, b, ...)"),
        ("1.2.3", "malformed number"),
        ("1e999", "above 1e308"),
        (" ", "is empty"),
    ] {
        assert!(error(text).contains(expected), "{text}: {}", error(text));
    }
}

#[test]
fn long_chains_need_no_stack() {
    assert_eq!(parse(&["x"; 100_000].join(" + ")).at([1.0; 3]), 1e5);
    assert_eq!(parse(&["x > 0"; 100_000].join(" && ")).at([1.0; 3]), 1.0);
    assert!(error(&("x + ".repeat(100_000) + "?")).len() < 200);
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: usize| format!("{}x{}", "abs(1 + ".repeat(depth), ")".repeat(depth));
    assert_eq!(parse(&nested(MAX_NESTING)).at([0.0; 3]), MAX_NESTING as f64);
    for text in [nested(MAX_NESTING + 1), "(".repeat(100_000), "-".repeat(100_000), "2^".repeat(100_000)] {
        assert!(error(&text).contains("levels of nesting"));
    }
}

#[test]
fn random_texts_parse_or_name_a_place() {
    let pieces = ["x", "1", "e", ".", "(", ")", ",", "-", "^", "!", "<", "=", "&&", "if(", "min(", " ", "é", "²"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        if let Err(error) = Expr::parse(&text, &scope()) {
            assert!(error.to_string().contains(&format!("\"{text}\"")), "{error}");
        }
    }
}

#[test]
fn names_are_recognised() {
    assert!(is_name("λ_2") && !is_name("2a") && !is_name("a-b") && !is_name(""));
    assert!(["pi", "t", "erf", "if", "flux_x", "von_mises"].into_iter().all(is_reserved));
    assert!(!["e", "ua", "ub"].into_iter().any(is_reserved));
    assert_eq!(names_in("a * sin(1e3 * b2)").collect::<Vec<_>>(), ["a", "sin", "b2"]);
    assert_eq!(nearest("reactoin", ["source", "reaction"]), Some("reaction"));
    assert_eq!(nearest("colour", ["source", "reaction"]), None);
}

#[test]
fn many_points_at_once_get_the_values_of_each_alone() {
    let (xs, ys) = ([-1.5, 0.0, 0.25, 3.0], [2.0, 0.0, -1.0, 0.5]);
    let common = Values::at([0.0, 0.0, 7.0]).when(2.0, 1.5);
    for text in [
        "sin(t) * z - 2",
        "1 - x / (y + t) * -z + x^2 - y^3",
        "2^x + ramp(x + 1) * max(x, y, t) + atan2(y, x)",
        "ln(x) + sqrt(t)",
        "if(x > 0 && ln(x) < 1, y, z) + pulse(t, 1, 0.2) + mod(t + x, 2)",
    ] {
        let expr = parse(text);
        let alone = [0, 1, 2, 3].map(|i| expr.eval(&common.with(Variable::X, xs[i]).with(Variable::Y, ys[i])));
        let variables = &[(Variable::X, &xs), (Variable::Y, &ys)];
        let at_once = expr.eval_many(&common, crate::expr::Varying { variables, rates: &[0.0; 4], inputs: &[] });
        assert_eq!(format!("{at_once:?}"), format!("{alone:?}"), "{text}");
    }
}
