//! The coupling keeps each element's order in L2.

use super::{Case, assert_near, fitted_order};

#[track_caller]
fn assert_orders(case: impl Fn() -> Case, levels: [std::ops::Range<u32>; 2]) {
    for ((element, order), levels) in [("p1", 2.0), ("p2", 3.0)].into_iter().zip(levels) {
        let error = |level| case().set(format!("defaults.element={element}")).refine(level).solve().error.unwrap().l2;
        assert_near(fitted_order(&levels.map(error).collect::<Vec<_>>()), order, 0.15);
    }
}

#[test]
fn on_non_matching_meshes_in_2d() {
    let model = r#"
        [defaults]
        diffusion = "1 + x * y"
        reaction = 2
        exact = "sin(2 * x) * exp(y)"
        source = "exp(y) * ((3 * (1 + x * y) + 2 - x) * sin(2 * x) - 2 * y * cos(2 * x))"
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], cells = [5, 7] }
        b = { polygon = [[1, 0], [2, 0], [2, 0.8], [1, 0.45]], size = 0.23 }
        c = { polygon = [[1, 0.45], [2, 0.8], [2, 1.3], [1, 1.3]], size = 0.16 }
        [boundary.held]
        rest = true
        value = "sin(2 * x) * exp(y)"
    "#;
    assert_orders(|| Case::new(model), [0..4, 0..4]);
}

#[test]
fn on_non_matching_meshes_in_3d() {
    let model = r#"
        [subdomain]
        a = { box = [[0, 0, 0], [0.5, 1, 1]], cells = [2, 3, 3], diffusion = 1, exact = "sin(5 * (x - 0.5)) * exp(3 * y) * cosh(4 * z)" }
        b = { box = [[0.5, 0, 0], [1, 1, 1]], cells = [2, 4, 5], diffusion = 4, exact = "sin(5 * (x - 0.5)) * exp(3 * y) * cosh(4 * z) / 4" }
        [boundary.held]
        rest = true
        value = "sin(5 * (x - 0.5)) * exp(3 * y) * cosh(4 * z) / if(x < 0.5, 1, 4)"
    "#;
    assert_orders(|| Case::new(model), [1..4, 1..3]);
}

#[test]
fn across_two_facetings_of_a_circle() {
    let model = r#"
        [subdomain.ring]
        disk = { center = [0, 0], radius = 2 }
        holes = [{ disk = { center = [0, 0], radius = 1 } }]
        diffusion = 1
        size = 0.25
        exact = "(x^2 - y^2) * (3 - 2 / (x^2 + y^2)^2)"
        [subdomain.core]
        disk = { center = [0, 0], radius = 1 }
        diffusion = 5
        size = 0.19
        exact = "x^2 - y^2"
        [boundary.held]
        rest = true
        value = "(x^2 - y^2) * (3 - 2 / (x^2 + y^2)^2)"
    "#;
    assert_orders(|| Case::new(model), [0..3, 0..3]);
}

#[test]
fn across_two_facetings_of_a_cylinder() {
    let model = r#"
        [subdomain]
        tube = { mesh = "tube.msh", diffusion = 1, exact = "x * (3 - 2 / (x^2 + y^2))" }
        rod = { mesh = "rod.msh", diffusion = 5, exact = "x" }
        [boundary.held]
        where = "x^2 + y^2 > 3.9"
        value = "x * (3 - 2 / (x^2 + y^2))"
    "#;
    let error = |order: usize, size: f64| {
        let options =
            |size: f64| format!("SetFactory(\"OpenCASCADE\"); Mesh.MeshSizeMax = {size}; Mesh.ElementOrder = {order};");
        let rod = "Cylinder(1) = {0, 0, 0, 0, 0, 0.6, 1};";
        let tube =
            "Cylinder(2) = {0, 0, 0, 0, 0, 0.6, 2}; BooleanDifference{ Volume{2}; Delete; }{ Volume{1}; Delete; }";
        let case =
            Case::new(model).mesh("rod", &(options(0.77 * size) + rod)).mesh("tube", &(options(size) + rod + tube));
        let summary = case.set(format!("defaults.element=p{order}")).solve();
        assert_near(
            summary.interfaces["rod|tube"].measure,
            1.2 * std::f64::consts::PI,
            0.2 * size.powi(2 * order as i32),
        );
        assert_eq!(summary.warnings, [""; 0]);
        summary.error.unwrap().l2
    };
    // The meshes are not nested, so the slopes scatter more.
    for order in [1, 2] {
        let slope = fitted_order(&[0.4, 0.2].map(|size| error(order, size)));
        assert!(slope > order as f64 + 0.6, "order {order} has the slope {slope}");
    }
}

/// `u = sin(2x) exp(y)` on two non-matching rectangles, where `equation` has the source that goes with it.
fn manufactured(head: &str, equation: &str) -> Case {
    let equation = equation.replace('U', "sin(2 * x) * exp(y)").replace("SLOPE", "2 * cos(2 * x) * exp(y)");
    Case::new(&format!(
        "{head}
        [defaults]
        exact = 'sin(2 * x) * exp(y)'
        {equation}
        [subdomain]
        a = {{ rectangle = [[0.5, 0], [1.2, 1]], cells = [4, 7] }}
        b = {{ rectangle = [[1.2, 0.3], [2, 1.2]], cells = [6, 5] }}
        [boundary.held]
        rest = true
        value = 'sin(2 * x) * exp(y)'"
    ))
}

#[test]
fn for_every_equation_and_for_differences() {
    for (head, equation) in [
        ("", "diffusion = '4 + u'\nsource = '3 * U * (4 + U) - (SLOPE)^2 - (U)^2'"),
        ("", "diffusion = 1\nreaction = -30\nsource = '-27 * U'"),
        ("", "diffusion = 1\ncapacity = 2\nvelocity = [2, '-x']\nsource = '(3 - 2 * x) * U + 4 * SLOPE'"),
        ("coordinates = 'axisymmetric'", "diffusion = 1\nsource = '3 * U - SLOPE / x'"),
    ] {
        assert_orders(|| manufactured(head, equation), [3..6, 1..4]);
        for (a, b) in [("fd", "fd"), ("fd", "p2")] {
            let case = || {
                manufactured(head, equation)
                    .set(format!("subdomain.a.element={a}"))
                    .set(format!("subdomain.b.element={b}"))
            };
            let slope = fitted_order(&[1, 2, 3].map(|level| case().refine(level).solve().error.unwrap().l2));
            assert!(slope > 1.85, "{equation} has the slope {slope} with {a} and {b}");
        }
    }
}

#[test]
fn across_a_resistance_in_3d() {
    let model = r#"
        [defaults]
        diffusion = 1
        [subdomain]
        a = { box = [[0, 0, 0], [0.5, 1, 1]], cells = [2, 3, 3], exact = "exp(x - 0.5) * cos(0.6 * y) * cos(0.8 * z)" }
        b = { box = [[0.5, 0, 0], [1, 1, 1]], cells = [2, 4, 5], exact = "(exp(x - 0.5) + 2 * cosh(x - 0.5)) * cos(0.6 * y) * cos(0.8 * z)" }
        [interface."a|b"]
        resistance = 2
        [boundary]
        a = { rest = true, subdomain = "a", value = "exp(x - 0.5) * cos(0.6 * y) * cos(0.8 * z)" }
        b = { rest = true, subdomain = "b", value = "(exp(x - 0.5) + 2 * cosh(x - 0.5)) * cos(0.6 * y) * cos(0.8 * z)" }
    "#;
    assert_orders(|| Case::new(model), [0..3, 0..2]);
    let differences =
        [0, 1, 2].map(|level| Case::new(model).set("defaults.element=fd").refine(level).solve().error.unwrap().l2);
    assert_near(fitted_order(&differences), 2.0, 0.15);
}
