//! Fields that every element can represent come out to round-off, across any interface.

use itertools::iproduct;

use super::{Case, assert_near};

const TIGHT: &str = "solve.tolerance=1e-12";

#[track_caller]
fn assert_exact(case: Case, within: f64) -> super::Summary {
    let summary = case.set(TIGHT).solve();
    let error = summary.error.unwrap();
    assert!(error.max < within && error.l2 < within, "{error:?}");
    assert!(summary.balance < 1e-9, "{}", summary.balance);
    summary
}

#[test]
fn a_kinked_linear_field_crosses_a_tee_junction() {
    let model = r#"
        [defaults]
        exact = "min(3 * x, 2 + x) + 2 * y"
        [subdomain]
        west = { rectangle = [[0, 0], [1, 1]], diffusion = [1, 4], cells = [5, 7] }
        low = { polygon = [[1, 0], [2, 0], [2, 0.7], [1, 0.4]], diffusion = [3, 2], size = 0.17 }
        high = { polygon = [[1, 0.4], [2, 0.7], [2, 1], [1, 1]], diffusion = [3, 2], size = 0.11 }
        [boundary]
        east = { where = "x == 2", convection = 6, ambient = "4.5 + 2 * y" }
        held = { rest = true, value = "min(3 * x, 2 + x) + 2 * y" }
    "#;
    for (west, low, high) in iproduct!(["p1", "p2"], ["p1", "p2"], ["p1", "p2"]) {
        let elements = [("west", west), ("low", low), ("high", high)];
        let case = elements
            .iter()
            .fold(Case::new(model), |case, (name, element)| case.set(format!("subdomain.{name}.element={element}")));
        let summary = assert_exact(case, 1e-11);
        assert_near(summary.interfaces["low|west"].flow, 3.0 * 0.4, 1e-10);
        assert_near(summary.boundaries["east"].flow, -3.0, 1e-10);
    }
}

#[test]
fn a_quadratic_field_crosses_a_rotated_interface_in_3d() {
    let model = r#"
        [defaults]
        element = "p2"
        diffusion = [[2, 0.5, 0], [0.5, 3, 1], [0, 1, 4]]
        source = -19
        exact = "x^2 + y^2 + z^2 + x * y + x * z"
        place = { rotate = 37, axis = [1, 2, 3], translate = [0.3, -1, 2] }
        [subdomain]
        a = { box = [[0, 0, 0], [1, 1, 0.5]], cells = [3, 4, 2] }
        b = { box = [[0.2, -0.3, 0.5], [1.4, 0.7, 1]], cells = [5, 3, 2] }
        [boundary.held]
        rest = true
        value = "x^2 + y^2 + z^2 + x * y + x * z"
    "#;
    assert_near(assert_exact(Case::new(model), 1e-10).interfaces["a|b"].measure, 0.8 * 0.7, 1e-12);
}

#[test]
fn a_value_holds_on_the_bare_part_of_a_covered_face() {
    let model = r#"
        [defaults]
        diffusion = 2
        exact = "1 + x - 2 * y + 3 * z"
        [subdomain]
        board = { box = [[0, 0, 0], [1, 1, 0.2]], cells = [5, 4, 2], element = "p1" }
        chip = { box = [[0.200001, 0.31, 0.2], [0.63, 0.7499999, 0.3]], cells = [4, 3, 2], element = "p2" }
        pin = { box = [[0.65, 0.3, 0.2], [0.78, 0.45, 0.5]], cells = [1, 1, 3], element = "p1" }
        [boundary.held]
        rest = true
        value = "1 + x - 2 * y + 3 * z"
    "#;
    for contrast in ["subdomain.chip.split=3", "subdomain.board.cells=[23, 19, 2]"] {
        assert_exact(Case::new(model).set(contrast), 1e-10);
    }
}

#[test]
fn hexahedra_prisms_and_tetrahedra_meet() {
    let slab = |z: f64, cells: &str| {
        format!(
            "Point(1) = {{0, 0, {z}, 0.4}}; Point(2) = {{1, 0, {z}, 0.3}}; Point(3) = {{1, 1, {z}, 0.5}}; Point(4) = {{0, 1, {z}, 0.4}};
             Line(1) = {{1, 2}}; Line(2) = {{2, 3}}; Line(3) = {{3, 4}}; Line(4) = {{4, 1}};
             Curve Loop(1) = {{1:4}}; Plane Surface(1) = {{1}}; {cells}
             Extrude {{0, 0, 0.5}} {{ Surface{{1}}; Layers{{2}}; Recombine; }}"
        )
    };
    let model = r#"
        [defaults]
        diffusion = 3
        exact = "x + 2 * y - z"
        [subdomain]
        bricks = { mesh = "bricks.msh" }
        prisms = { mesh = "prisms.msh" }
        tetrahedra = { box = [[0, 0, 1], [1, 1, 1.5]], cells = [4, 3, 2] }
        [boundary.held]
        rest = true
        value = "x + 2 * y - z"
    "#;
    // On irregular quadrangles the basis is no polynomial in space, and quadrature is not exact.
    let bricks = [
        ("Transfinite Curve{1:4} = 4; Transfinite Surface{1}; Recombine Surface{1};", 1e-11),
        ("Recombine Surface{1};", 1e-7),
    ];
    for ((bricks, within), element) in iproduct!(bricks, ["p1", "p2"]) {
        let case = Case::new(model).mesh("bricks", &slab(0.0, bricks)).mesh("prisms", &slab(0.5, ""));
        assert_exact(case.set(format!("defaults.element={element}")), within);
    }
}

#[test]
fn no_result_depends_on_the_units() {
    let model = r#"
        [parameters]
        l = 1
        k = 1
        level = 1
        [defaults]
        place = { scale = "l", rotate = 20 }
        source = "level * k / l^2"
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], diffusion = "k", cells = [6, 7], element = "p2", split = 3 }
        b = { rectangle = [[1, 0.3], [2, 0.8]], diffusion = "50 * k", size = "0.13 * l", element = "p1" }
        [boundary]
        left = { value = "level", subdomain = "a" }
        top = { convection = "k / l", ambient = 0 }
        [probe.middle]
        at = ["1.2 * l", "l"]
    "#;
    let reference = Case::new(model).solve();
    for (l, k, level) in [(1e-12, 1e12, 1.0), (1e12, 1e-12, 1e-12), (1e-6, 1e-12, 1e12)] {
        let summary =
            Case::new(model).set(format!("l={l:e}")).set(format!("k={k:e}")).set(format!("level={level:e}")).solve();
        assert_near(summary.probe("middle") / level, reference.probe("middle"), 1e-8);
        assert_near(summary.interfaces["a|b"].flow / (k * level), reference.interfaces["a|b"].flow, 1e-7);
        assert_eq!((summary.unknowns, summary.warnings.len()), (reference.unknowns, 0));
    }
}
