//! Every formula converges as its theory says, and to the solution of `balancing`, alone or mixed.

use itertools::iproduct;

use super::{Case, Summary, assert_near};

pub const FORMULAS: [&str; 8] =
    ["robin", "dirichlet-neumann", "average", "geometric", "interface-newton", "schur", "shooting", "steklov-poincare"];

/// `-(k u')' + 4 k u = 1` on two lengths that are held at their far ends. Each has the stiffness `2 k coth(2 length)`.
fn rod(conductivities: [f64; 2], lengths: [f64; 2]) -> (Case, [f64; 2]) {
    let ([k0, k1], [l0, l1]) = (conductivities, lengths);
    let model = format!(
        "defaults = {{ element = 'fd', cells = [200, 1], source = 1, initial = 0, split = 1 }}
         subdomain.a = {{ rectangle = [[-{l0}, 0], [0, 100]], diffusion = {k0}, reaction = '4 * {k0}' }}
         subdomain.b = {{ rectangle = [[0, 0], [{l1}, 100]], diffusion = {k1}, reaction = '4 * {k1}' }}
         boundary.ends = {{ where = 'x == -{l0} || x == {l1}', value = 0 }}
         probe.joint = {{ at = [0, 50] }}"
    );
    (Case::new(&model), [0, 1].map(|side| 2.0 * conductivities[side] / (2.0 * lengths[side]).tanh()))
}

/// The error on the rod's joint after some plain iterations.
fn errors<const N: usize>(rod: impl Fn() -> Case, formula: &str, omega: f64, iterations: [usize; N]) -> [f64; N] {
    let exact = rod().set("solve.tolerance=1e-13").solve().probe("joint");
    iterations.map(|count| {
        let solve = format!(
            "solve={{ relaxation = '{formula}', omega = {omega}, acceleration = 'none', max_iterations = {count} }}"
        );
        (rod().set(solve).run().unwrap().probe("joint") / exact - 1.0).abs()
    })
}

#[test]
fn each_linear_formula_has_its_known_convergence_factor() {
    let (equal, unequal) = (([1.0, 1.0], [0.5, 0.5]), ([3.0, 1.0], [0.5, 1.0]));
    let ([s, _], [stiff, soft]) = (rod(equal.0, equal.1).1, rod(unequal.0, unequal.1).1);
    for (formula, (conductivities, lengths), omega, factor) in [
        ("robin", equal, 1.0, (1.0 - s) / (1.0 + s)),
        ("robin", equal, 9.0, (9.0 - s) / (9.0 + s)),
        ("geometric", equal, 0.1, 1.0 - 2.0 * 0.1 * s),
        ("geometric", unequal, 0.15, 1.0 - 0.15 * (stiff + soft)),
        ("dirichlet-neumann", unequal, 1.0, soft / stiff),
        ("dirichlet-neumann", unequal, 0.4, 1.0 - 0.4 * (1.0 + soft / stiff)),
        ("schur", unequal, 0.4, 1.0 - 0.4 * (1.0 + soft / stiff)),
        ("average", unequal, 0.6, 0.4),
        ("balancing", unequal, 1.5, 0.5),
        ("steklov-poincare", unequal, 1.0, 1.0 - (stiff + soft).powi(2) / (4.0 * stiff * soft)),
    ] {
        let [early, late] = errors(|| rod(conductivities, lengths).0, formula, omega, [2, 6]);
        assert_near((late / early).powf(0.25), factor.abs(), 2e-3);
    }
}

#[test]
fn a_secant_step_is_exact_on_one_mode_and_a_damped_one_leaves_the_rest() {
    for formula in ["shooting", "interface-newton"] {
        let rod = || rod([3.0, 1.0], [0.5, 1.0]).0;
        assert!(errors(rod, formula, 1.0, [3])[0] < 1e-4, "{formula}");
        let [early, late] = errors(rod, formula, 0.25, [3, 7]);
        assert_near((late / early).powf(0.25), 0.75, 2e-3);
    }
}

/// Nine squares of three conductivities, held on one side, so that most float. With `odd`, no meshes match.
pub fn board(odd: usize) -> String {
    let mut model = "[defaults]\nelement = 'p1'\nsource = '1 + x * y'\n[boundary.foot]\nwhere = 'y == 0'\nvalue = 1\n\
                     [probe.cross]\nline = [[0.1, 0.05], [2.9, 2.97]]\npoints = 40\n"
        .to_owned();
    for (i, j) in iproduct!(0..3, 0..3) {
        let (cells, k) = (6 + odd * ((i + 2 * j) % 4), [1.0, 30.0, 1e4][(i * i + j) % 3]);
        model += &format!("[subdomain.s{i}{j}]\nrectangle = [[{i}, {j}], [{}, {}]]\n", i + 1, j + 1);
        model += &format!("cells = [{cells}, {cells}]\ndiffusion = {k}\n");
    }
    model
}

const BLOCKS: &str = "
    defaults = { element = 'p1', source = 1 }
    subdomain.base = { box = [[0, 0, 0], [2, 1, 0.5]], cells = [8, 4, 3], diffusion = 1, split = 2 }
    subdomain.chip = { box = [[0.3, 0.1, 0.5], [1.4, 0.8, 0.9]], cells = [5, 3, 2], diffusion = 50 }
    boundary.bottom = { subdomain = 'base', value = 0 }
    probe.cross = { line = [[0.4, 0.2, 0], [1.3, 0.7, 0.9]], points = 20 }";

const BEAM: &str = "
    defaults = { element = 'p2' }
    subdomain.a = { rectangle = [[0, 0], [2, 0.5]], cells = [6, 2], elasticity = { young = 200, poisson = 0.3, plane = 'stress' } }
    subdomain.b = { rectangle = [[2, 0], [4, 0.5]], cells = [6, 3], elasticity = { young = 3, poisson = 0.3, plane = 'stress' } }
    subdomain.c = { rectangle = [[0, 0.5], [4, 0.8]], cells = [10, 2], elasticity = { young = 70, poisson = 0.2, plane = 'stress' } }
    interface.'b|c'.mechanical = 'sliding'
    boundary.wall = { where = 'x == 0', displacement = { x = 0, y = 0 } }
    boundary.load = { where = 'y == 0.8', pressure = 0.01 }
    probe.cross = { line = [[0.1, 0.1], [3.9, 0.7]], points = 20, of = 'disp_y' }";

const WARMING: &str = "
    defaults = { element = 'p1', capacity = 1, initial = 1 }
    subdomain.a = { rectangle = [[0, 0], [1, 1]], cells = [6, 6], diffusion = '1 + u^2', source = '5 * y' }
    subdomain.b = { rectangle = [[1, 0], [2.5, 1]], cells = [7, 9], diffusion = 4, velocity = [3, 0], split = 2 }
    interface.'a|b'.resistance = 0.05
    boundary.cold = { where = 'x == 2.5', value = 1 }
    time = { end = 0.3, step = 0.1 }
    probe.cross = { line = [[0, 0.1], [2.5, 0.9]], points = 20 }";

pub fn models() -> [String; 5] {
    [board(0), board(1), BLOCKS.to_owned(), BEAM.to_owned(), WARMING.to_owned()]
}

/// The largest difference along the line `cross`, relative to the largest value there.
pub fn difference(summary: &Summary, exact: &Summary) -> f64 {
    let [found, exact] = [summary, exact].map(|summary| summary.probes["cross"].values());
    let largest = exact.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    found.iter().zip(exact.iter()).map(|(found, exact)| (found - exact).abs() / largest).fold(0.0, f64::max)
}

/// Solves with these settings, and compares with the solution of `balancing`.
pub fn check(model: &str, exact: &Summary, solve: &str, ranks: usize) -> Summary {
    let summary = Case::new(model)
        .set(format!("solve={{ {solve}, max_iterations = 3000, accuracy = false }}"))
        .ranks(ranks)
        .run()
        .unwrap();
    assert_eq!(summary.reason, None, "{solve} on {model}");
    assert!(difference(&summary, exact) <= 1e-8, "{solve} is off by {} on {model}", difference(&summary, exact));
    summary
}

pub fn exact(model: &str) -> Summary {
    Case::new(model).set("solve.tolerance=1e-11").solve()
}

#[test]
fn every_formula_and_acceleration_reaches_the_solution_of_balancing() {
    for model in models() {
        let exact = exact(&model);
        let formulas = FORMULAS.into_iter().chain(["balancing"]);
        for (formula, acceleration) in iproduct!(formulas, ["auto", "none", "aitken", "anderson"]) {
            let summary =
                check(&model, &exact, &format!("relaxation = '{formula}', acceleration = '{acceleration}'"), 1);
            assert!(summary.interfaces.values().all(|interface| interface.relaxation == formula));
        }
    }
}

#[test]
fn formulas_and_accelerations_mix_and_no_count_depends_on_the_ranks() {
    let (mut random, plain) = (fastrand::Rng::with_seed(1), board(1));
    let exact = exact(&plain);
    for _ in 0..8 {
        let mut model = plain.clone();
        let chosen = exact.interfaces.keys().map(|_| random.choice(FORMULAS).unwrap()).collect::<Vec<_>>();
        for (name, formula) in exact.interfaces.keys().zip(&chosen).skip(2) {
            let acceleration = random.choice(["none", "aitken", "anderson", "krylov"]).unwrap();
            model += &format!("[interface.'{name}']\nrelaxation = '{formula}'\nacceleration = '{acceleration}'\n");
        }
        let summary = check(&model, &exact, "policy = 'global'", 4);
        for (index, (name, formula)) in exact.interfaces.keys().zip(chosen).enumerate() {
            assert_eq!(summary.interfaces[name].relaxation, if index < 2 { "balancing" } else { formula });
        }
    }
    let iterations = |ranks| check(&plain, &exact, "relaxation = 'robin', acceleration = 'none'", ranks).iterations;
    assert_eq!([iterations(2), iterations(7)], [iterations(1); 2]);
}

#[test]
fn a_short_step_does_not_pass_for_convergence_and_a_long_one_diverges() {
    let reason = |omega: f64| {
        let interface = format!("interface.'s11|s21'={{ relaxation = 'geometric', omega = {omega:e} }}");
        let case = Case::new(&board(0)).set(interface).set("solve.acceleration=none").ranks(3);
        let summary = case.run().unwrap();
        assert!(summary.iterations < 150, "{}", summary.iterations);
        summary.reason.expect("the run fails")
    };
    for (omega, cause) in [(1e-12, "the iteration stalled"), (50.0, "the iteration diverged")] {
        let reason = reason(omega);
        assert!(["\"s11|s21\"", cause, "last errors", "`omega`"].iter().all(|part| reason.contains(part)), "{reason}");
    }
}

#[test]
fn an_interface_may_have_a_tolerance_of_its_own() {
    let (model, tight) = (board(1), "interface.'s11|s21'.tolerance=1e-9");
    let exact = exact(&model);
    for solve in ["relaxation=balancing", "relaxation=robin", "policy=local"] {
        let case = || Case::new(&model).set(format!("solve.{solve}")).set("solve.tolerance=1e-2");
        let [loose, tight] = [case().solve(), case().set(tight).solve()];
        let error =
            |summary: &Summary| (summary.interfaces["s11|s21"].flow / exact.interfaces["s11|s21"].flow - 1.0).abs();
        assert!(loose.iterations < tight.iterations && error(&tight) < 1e-2 * error(&loose), "{solve}");
    }
}
