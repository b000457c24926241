//! Time steps that reuse a matrix or combine earlier loads reach the solution of steps that assemble everything.

use super::{Case, Summary, assert_near};

const STRIP: &str = "absolute_zero = -273\n[defaults]\ncells = [8, 6]\ncapacity = 2\ninitial = 20\nsplit = 3\n[subdomain]\n\
    a = { rectangle = [[0, 0], [1, 1]], diffusion = 5, source = 400 }\n\
    b = { rectangle = [[1, 0], [2, 1]], diffusion = 0.5, cells = [7, 5] }\n\
    [boundary]\nright = { subdomain = 'b', value = 20 }\nair = { rest = true, convection = 1, ambient = 20 }\n\
    [time]\nend = 2\nstep = 0.025\n[probe]\njoint.at = [0.9, 0.4]\nfar = { at = [1.8, 0.9], over_time = 'integral' }\n";

/// The run with these changes, once it agrees with that of a formula, which reuses no matrix.
#[track_caller]
fn compare(changes: &[&str], ranks: usize) -> Summary {
    let case = || changes.iter().fold(Case::new(STRIP), Case::set);
    let (got, wanted) = (case().ranks(ranks).solve(), case().set("solve.relaxation=steklov-poincare").solve());
    for name in ["joint", "far"] {
        assert_near(got.probe(name), wanted.probe(name), 1e-6 * wanted.probe(name));
    }
    assert!(got.balance < 1e-6, "{changes:?}: a balance of {}", got.balance);
    got
}

#[test]
fn gentle_laws_take_few_factorisations_under_either_scheme() {
    for (changes, ranks) in [
        (["subdomain.b.diffusion=0.5 + 0.002 * u", "time.scheme=backward-euler"], 1),
        (["subdomain.a.capacity=2 + 0.004 * u", "time.scheme=bdf2"], 3),
        (["boundary.air.radiation=1e-8", "time.scheme=backward-euler"], 2),
        (["boundary.air.convection=1 + 0.3 * sin(t)", "time.scheme=bdf2"], 2),
    ] {
        let factorisations = compare(&changes, ranks).factorisations;
        assert!(factorisations <= 6 * 20, "{changes:?}: {factorisations} for 80 steps of 6 pieces");
    }
}

#[test]
fn a_coefficient_that_jumps_in_time_gets_a_new_matrix() {
    compare(&["boundary.air.convection=if(t < 1, 1e7, 1)", "time.scheme=backward-euler"], 2);
    compare(&["subdomain.b.diffusion=(0.5 + 0.001 * u) * if(t < 1, 1e6, 1)", "time.scheme=backward-euler"], 1);
}

#[test]
fn coupled_fields_agree() {
    let wired = ["defaults.field.V.diffusion=50 / (1 + 0.002 * u)", "subdomain.b.source=dissipation(V)"];
    let held = "boundary={ right = { subdomain = 'b', value = 20, field.V.value = 2 }, left = { subdomain = 'a', field.V.value = 0 } }";
    compare(&[&wired[..], &[held]].concat(), 2);
}

#[test]
fn loads_that_are_combined_equal_those_that_are_assembled() {
    // `max(t, x - 9)` is no function of time alone, so its loads are assembled in each step.
    let solve = |time: &str| {
        let case = Case::new(STRIP).ranks(2).set(format!("boundary.right.value=20 + y * sin(3 * {time})"));
        case.set(format!("boundary.air.ambient=20 + x * sqrt({time}) + 1e-9 * cos({time})")).solve()
    };
    let (combined, assembled) = (solve("t"), solve("max(t, x - 9)"));
    assert_near(combined.probe("far"), assembled.probe("far"), 1e-7 * assembled.probe("far"));
    assert_near(combined.probe("joint"), assembled.probe("joint"), 1e-7 * assembled.probe("joint"));
}

#[test]
fn a_combined_source_delivers_its_integral() {
    let case = Case::new(STRIP).set("boundary={}").set("subdomain.a.source=x * sin(5 * t) + 3 * y * t^2");
    let stored =
        case.set("probe={ heat = { reduce = 'integral', of = '2 * (u - 20) + 0 * x' } }").solve().probe("heat");
    assert_near(stored, 0.1 * (1.0 - 10_f64.cos()) + 4.0, 2e-5);
}

#[test]
fn matrices_that_are_combined_equal_those_that_are_assembled() {
    // A `capacity` that mentions `t` is assembled anew for each step. A `diffusion` would change Nitsche's penalty too.
    let rows = "time.write_at=[0.11, 0.23, 0.42, 0.58, 0.77, 0.91, 1.13, 1.29, 1.44, 1.61, 1.78, 1.93]";
    for change in [
        "boundary.right.value=70 + 30 * y",
        "boundary.right.value=20 + y * sin(3 * t)",
        "boundary.right={ subdomain = 'b', uniform = true, total_influx = 50 }",
        "subdomain.a.velocity=[0, 40]",
        "subdomain.b.element=fd",
    ] {
        let solve = |factor: &str| {
            let case = Case::new(STRIP).ranks(2).set(rows).set(change);
            case.set(format!("defaults.capacity=2{factor}")).set("solve.tolerance=1e-11").solve()
        };
        let (combined, assembled) = (solve(""), solve(" * max(1, t - 9)"));
        for name in ["joint", "far"] {
            assert_near(combined.probe(name), assembled.probe(name), 1e-7 * assembled.probe(name));
        }
    }
}

#[test]
fn steps_of_changing_lengths_start_from_earlier_solutions() {
    for (method, ranks) in [("balancing", 2), ("multilevel", 1), ("multilevel", 3)] {
        // The steps land on the table's rows, so they change their length again and again.
        let rows = "time.write_at=[0.11, 0.23, 0.42, 0.58, 0.77, 0.91, 1.13, 1.29, 1.44, 1.61, 1.78, 1.93]";
        let changes = ["defaults.cells=[40, 30]", rows, &format!("solve.relaxation={method}")];
        let uneven = compare(&changes, ranks).iterations;
        let even = compare(&[changes[0], changes[2]], ranks).iterations;
        assert!(uneven < 2 * even, "{method}: {uneven} iterations against {even}");
    }
}
