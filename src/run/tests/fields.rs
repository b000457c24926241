//! Coupled fields keep each element's order and the quadratic convergence of Newton's method.

use super::newton::assert_quadratic;
use super::{Case, Summary, assert_near, fitted_order};

/// The exact fields are conjugate harmonic functions, so each one's diffusion may be any function of the other.
fn conjugates(elements: [&str; 2]) -> Case {
    Case::new(&format!(
        "solve.tolerance = 1e-11
        [defaults]
        element = '{}'
        diffusion = '1 + c^2'
        source = 'dissipation(c) - (1 + u^2) * exp(2 * y)'
        exact = 'sin(x) * exp(y)'
        [defaults.field.c]
        element = '{}'
        diffusion = '1 + u^2'
        source = 'sin(x) * cos(x) * exp(2 * y) - u * c'
        exact = 'cos(x) * exp(y)'
        [subdomain]
        a = {{ rectangle = [[0, 0], [0.5, 1]], cells = [3, 5] }}
        b = {{ rectangle = [[0.5, 0], [1, 1]], cells = [4, 7], split = 2 }}
        [boundary.all]
        rest = true
        value = 'sin(x) * exp(y)'
        field.c.value = 'cos(x) * exp(y)'",
        elements[0], elements[1]
    ))
}

fn errors(summary: &Summary) -> [f64; 2] {
    [&summary.error, &summary.fields["c"].error].map(|error| error.as_ref().unwrap().l2)
}

#[test]
fn two_coupled_fields_have_full_order_across_a_non_matching_interface() {
    for (elements, order) in [(["p1", "p1"], 2.0), (["p2", "p2"], 3.0), (["p1", "p2"], 2.0)] {
        let errors: Vec<_> = (0..4).map(|level| errors(&conjugates(elements).refine(level).ranks(2).solve())).collect();
        for field in 0..2 {
            let fitted = fitted_order(&errors.iter().map(|errors| errors[field]).collect::<Vec<_>>());
            // The finer element of a mixed pair is held back by the errors of the coarser one.
            assert!(fitted > order - 0.15, "{elements:?}: {fitted}");
        }
    }
}

#[test]
fn newton_squares_the_error_of_two_coupled_fields() {
    for element in ["p1", "p2"] {
        let summary = conjugates([element; 2]).refine(1).ranks(3).solve();
        assert!(summary.interfaces.contains_key("a|b"));
        assert_quadratic(&summary);
    }
}

#[test]
fn coupled_fields_are_the_same_on_any_ranks_and_by_any_method() {
    let reference = errors(&conjugates(["p2"; 2]).solve());
    for (ranks, relaxation) in [(2, "balancing"), (5, "balancing"), (3, "multilevel"), (2, "dirichlet-neumann")] {
        let found = errors(&conjugates(["p2"; 2]).set(format!("solve.relaxation={relaxation}")).ranks(ranks).solve());
        (0..2).for_each(|field| assert_near(found[field], reference[field], 1e-9));
    }
}

#[test]
fn fields_that_turn_into_each_other_have_second_order_in_time() {
    let error = |steps: u32| {
        let case = Case::new(&format!(
            "time = {{ end = 2, step = {} }}
            probe.p = {{ reduce = 'mean', of = 'p' }}
            [subdomain.cell]
            rectangle = [[0, 0], [1, 1]]
            cells = [2, 2]
            field.p = {{ capacity = 1, initial = 0, source = 'q', diffusion = 1 }}
            field.q = {{ capacity = 1, initial = 1, source = '-p' }}",
            2.0 / f64::from(steps)
        ));
        (case.solve().probe("p") - 2_f64.sin()).abs()
    };
    assert_near(fitted_order(&[40, 80, 160].map(error)), 2.0, 0.15);
}
