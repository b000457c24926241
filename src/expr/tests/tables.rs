use super::parse;
use crate::expr::{Values, Variable};

#[test]
fn tables_are_linear_between_their_knots_and_constant_beyond() {
    let ramp = |u| parse("ramp(u)").eval_with_slope(&Values::default().with(Variable::U, u), &[Variable::U]);
    let expected = [(10.0, 0.0), (10.0, 20.0), (20.0, 20.0), (30.0, -5.0), (20.0, -5.0), (20.0, 0.0)];
    assert_eq!([0.0, 1.0, 1.5, 2.0, 4.0, f64::INFINITY].map(ramp), expected);
    assert!(ramp(f64::NAN).0.is_nan());
    assert_eq!(parse("ramp(3)").as_constant(), Some(25.0));
}

#[test]
fn only_tables_of_the_solution_that_are_read_count_as_exceeded() {
    let exceeded = |text: &str, u: f64| {
        let mut arguments = Vec::new();
        parse(text).tables_exceeded(&Values::default().with(Variable::U, u), &mut |table, argument| {
            assert_eq!((table.name(), table.span()), ("ramp", [1.0, 4.0]));
            arguments.push(argument);
        });
        arguments
    };
    assert_eq!(exceeded("ramp(u) + ramp(2 * u) * ramp(ub) + ramp(x)", 3.0), [6.0, 0.0]);
    assert_eq!(exceeded("ramp(u)", 4.000_001), [0.0; 0]);
    assert_eq!(exceeded("if(u < 4, ramp(u), ramp(u - 2))", 7.0), [5.0]);
    assert!(parse("1 + ramp(ua)").has_table_of_solution() && !parse("u * ramp(t)").has_table_of_solution());
}

#[test]
fn a_table_of_time_is_outlasted_only_where_it_is_read() {
    let reach = |text: &str| {
        let mut reach = [1.0_f64, 4.0];
        parse(text).tables_outlasted([1.0, 9.0], 0.5, &mut |_, at| reach = [reach[0].min(at), reach[1].max(at)]);
        reach
    };
    assert_eq!(reach("x * ramp(t)"), [1.0, 9.0]);
    assert_eq!(reach("if(x > 1, ramp(t / 2), 0)"), [0.5, 4.5]);
    assert_eq!(reach("ramp(1 + mod(t, 4))"), [1.0, 5.0]);
    for text in ["if(t < 4, ramp(t), 0)", "(t < 4) * ramp(t)", "ramp(min(t, 4))", "ramp(1 + mod(t, 3))", "t * ramp(u)"]
    {
        assert_eq!(reach(text), [1.0, 4.0], "{text}");
    }
}
