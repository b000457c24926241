//! `accuracy`: the true error is below the request, and the estimate is within three times the true error.

use super::Case;
use crate::run::Summary;

const L_SHAPE: &str = "polygon = [[0, 0], [1, 0], [1, 1], [-1, 1], [-1, -1], [0, -1]]";
const ANGLE: &str = "mod(atan2(y, x) + 0.1, 2 * pi) - 0.1";

/// A model whose rim is held at its known solution.
fn known(parts: &str, exact: &str, defaults: &str) -> Case {
    let rim = format!("[boundary.rim]\nrest = true\nvalue = '{exact}'");
    Case::adaptive(&format!("[defaults]\ndiffusion = 1\nexact = '{exact}'\n{defaults}\n[subdomain]\n{parts}\n{rim}"))
}

fn waves(parts: &str) -> Case {
    known(parts, "sin(3 * x) * cos(2 * y)", "source = '13 * sin(3 * x) * cos(2 * y)'")
}

fn corner() -> Case {
    known(&format!("plate = {{ {L_SHAPE} }}"), &format!("(x^2 + y^2)^(1/3) * sin(2 / 3 * ({ANGLE}))"), "")
}

#[track_caller]
fn assert_honest(summary: &Summary) {
    let (error, estimate) = (summary.error.unwrap().l2, summary.estimated_error.unwrap());
    assert!((1.0..=3.0).contains(&(estimate / error)), "{estimate} stands for {error}");
}

#[track_caller]
fn assert_met(case: Case, accuracy: f64, most_unknowns: usize) -> Summary {
    let summary = case.set(format!("solve.accuracy={accuracy}")).solve();
    assert_honest(&summary);
    assert!(summary.estimated_error.unwrap() <= accuracy && summary.warnings.is_empty(), "{:?}", summary.warnings);
    assert!(summary.error.unwrap().l2 <= accuracy, "{:?}", summary.error);
    assert!(summary.unknowns <= most_unknowns, "{} unknowns", summary.unknowns);
    summary
}

#[track_caller]
fn assert_limited(summary: &Summary, cause: &str) {
    assert_honest(summary);
    assert!(
        summary.warnings.iter().any(|it| it.contains("is not met") && it.contains(cause)),
        "{:?}",
        summary.warnings
    );
}

#[test]
fn smooth_solutions_are_reached_with_every_element() {
    for (element, accuracy) in [("p2", 5e-6), ("p1", 3e-4), ("fd", 3e-4)] {
        assert_met(
            waves("a.rectangle = [[0, 0], [2, 1]]").set(format!("defaults.element={element}")),
            accuracy,
            70_000,
        );
    }
    assert_met(waves("a.disk = { center = [0, 0], radius = 1 }"), 3e-5, 25_000);
}

#[test]
fn only_the_part_with_a_sharp_source_is_refined_and_every_rank_count_gets_the_same_meshes() {
    let bump = "exp(-400 * ((x - 1.5)^2 + (y - 0.5)^2))";
    let source = format!("source = '(1600 - 640000 * ((x - 1.5)^2 + (y - 0.5)^2)) * {bump}'");
    let parts = "calm.rectangle = [[0, 0], [1, 1]]\nsharp.rectangle = [[1, 0], [2, 1]]";
    let [alone, shared] =
        [1, 3].map(|ranks| assert_met(known(parts, &format!("x + {bump}"), &source).ranks(ranks), 2e-5, 20_000));
    assert!(alone.subdomains["sharp"].unknowns > 2 * alone.subdomains["calm"].unknowns);
    assert_eq!(alone.unknowns, shared.unknowns);
}

#[test]
fn thin_layers_get_thin_cells() {
    let layer = |shape: &str, width: f64| {
        known(&format!("a.{shape}"), &format!("exp(-x / {width})"), &format!("reaction = '1 / {width}^2'"))
    };
    assert_met(layer("rectangle = [[0, 0], [1, 1]]", 1e-4), 1e-3, 25_000);
    assert_met(layer("box = [[0, 0, 0], [1, 1, 1]]", 4e-2), 2e-2, 12_000);
}

#[test]
fn meshes_are_graded_towards_a_reentrant_corner() {
    // A uniform mesh needs a million unknowns.
    assert_met(corner(), 5e-6, 25_000);
}

fn part(name: &str, x: i32, y: i32, diffusion: f64) -> String {
    format!("{name} = {{ rectangle = [[{x}, {y}], [{}, {}]], diffusion = {diffusion} }}\n", x + 1, y + 1)
}

#[test]
fn a_cross_that_no_mesh_resolves_keeps_its_wide_bar() {
    let parts = [part("a", 0, 0, 40.0), part("b", 1, 0, 0.025), part("c", 0, 1, 0.025), part("d", 1, 1, 40.0)].concat();
    let summary = Case::adaptive(&format!("[subdomain]\n{parts}[boundary]\nleft.value = 1\nright.value = 0")).solve();
    // By Keller's theorem, the board conducts as the geometric mean of its two materials.
    assert!((summary.boundaries["right"].flow - 1.0).abs() < summary.uncertainty.unwrap().boundaries["right"]);
}

#[test]
fn the_slow_error_at_a_cross_of_materials_is_not_underrated() {
    // With the contrast 1 / tan(pi p / 4)^2, u is r^p times a cosine about the diagonal in good conductors, and a sine in poor.
    let (power, quarter) = (0.25, std::f64::consts::FRAC_PI_4);
    let (radial, turn) = (format!("(x^2 + y^2)^({power} / 2)"), format!("{power} * (atan2(abs(y), abs(x)) - pi / 4)"));
    let slope = (power * quarter).tan();
    let exact = format!("{radial} * if(x * y >= 0, sign(x + y) * cos({turn}), sign(y) * sin({turn}) / {slope})");
    let good = slope.powi(-2);
    let parts = [part("a", 0, 0, good), part("b", -1, 0, 1.0), part("c", -1, -1, good), part("d", 0, -1, 1.0)].concat();
    let rough = assert_met(known(&parts, &exact, ""), 1e-2, 15_000);
    assert!((rough.interfaces["a|b"].flow * slope.powi(2) / (power * quarter).sin() - 1.0).abs() < 1e-2);
    let adapted = known(&parts, &exact, "").set("solve.accuracy=1e-3").solve();
    assert_honest(&adapted);
    assert!(adapted.estimated_error.unwrap() < 1e-3);
    for element in ["p1", "p2"] {
        let given = known(&parts, &exact, &format!("cells = [8, 8]\nelement = '{element}'"));
        assert_limited(&given.set("solve.accuracy=1e-3").solve(), "the given mesh");
    }
}

#[test]
fn a_given_mesh_stays_and_is_named_as_the_limit() {
    let parts =
        "given = { rectangle = [[0, 0], [1, 1]], cells = [6, 6], element = 'p1' }\nopen.rectangle = [[1, 0], [2, 1]]";
    let summary = waves(parts).set("solve.accuracy=1e-5").solve();
    assert_limited(&summary, "the given mesh of \"given\";");
    assert_eq!(summary.subdomains["given"].unknowns, 49);
    assert!(summary.unknowns < 5000);
}

#[test]
fn a_mesh_file_is_judged_as_it_is() {
    let geometry =
        "SetFactory(\"OpenCASCADE\"); Disk(1) = {0, 0, 0, 1}; Mesh.MeshSizeMax = 0.2; Mesh.RecombineAll = 1;";
    let case = || waves("a.mesh = 'a.msh'").mesh("a", geometry);
    assert_limited(&case().set("solve.accuracy=1e-6").solve(), "the given mesh");
    assert_met(case().refine(1), 1e-3, 5000);
}

#[test]
fn memory_is_named_as_the_limit() {
    let summary = corner().set("solve.accuracy=1e-9").memory(6e7).solve();
    assert_limited(&summary, "limited by memory");
    assert!(summary.estimated_error.unwrap() < 1e-4);
}

#[test]
fn a_transient_run_counts_the_error_of_its_time_steps() {
    let case = |step: f64| {
        let (exact, rest) =
            ("exp(-13 * t) * sin(3 * x) * cos(2 * y)", "capacity = 1\ninitial = 'sin(3 * x) * cos(2 * y)'");
        known("a.rectangle = [[0, 0], [2, 1]]", exact, rest).set("time.end=0.02").set(format!("time.step={step}"))
    };
    assert_met(case(5e-4), 1e-4, 10_000);
    let divided = assert_met(case(1e-2), 1e-4, 10_000);
    assert!(divided.steps == Some(2) && divided.inner_steps > Some(10));
}

#[test]
fn the_meshes_do_not_depend_on_exact() {
    let unknowns =
        |exact: &str| corner().set("solve.accuracy=1e-4").set(format!("defaults.exact={exact}")).solve().unknowns;
    assert_eq!(unknowns("0"), unknowns("sin(50 * x)"));
}

#[test]
fn a_displacement_is_refined_too() {
    let model = format!(
        "[subdomain.bracket]\n{L_SHAPE}\nelasticity = {{ young = 1, poisson = 0.3, plane = 'strain' }}
        [boundary.wall]\nwhere = 'y == -1'\ndisplacement = {{ x = 0, y = 0 }}
        [boundary.load]\nwhere = 'x == 1'\ntraction = [0, -1]
        [probe.sag]\nat = [1, 1]\nof = 'disp_y'"
    );
    let [rough, fine] =
        [1e-3, 5e-5].map(|accuracy| Case::adaptive(&model).set(format!("solve.accuracy={accuracy}")).solve());
    assert!(fine.estimated_error.unwrap() <= 5e-5 && fine.unknowns > rough.unknowns);
    let error = (rough.probe("sag") / fine.probe("sag") - 1.0).abs();
    assert!(error < 1e-3 && rough.estimated_error.unwrap() < 4.0 * error, "{error}");
}
