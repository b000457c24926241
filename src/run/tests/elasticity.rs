//! Stress, against closed forms.

use itertools::iproduct;

use super::{Case, assert_near, fitted_order};

/// Two blocks, the second on top of the first.
fn stack(dim: usize, material: &str, rest: &str) -> Case {
    let blocks = match dim {
        2 => ["rectangle = [[0, 0], [1, 1]], cells = [4, 3]", "rectangle = [[0, 1], [1, 2]], cells = [5, 4]"],
        _ => ["box = [[0, 0, 0], [1, 1, 1]], cells = [3, 2, 2]", "box = [[0, 1, 0], [1, 2, 1]], cells = [2, 2, 3]"],
    };
    let [low, high] = blocks;
    Case::new(&format!(
        "{rest}
        [defaults]
        elasticity = {{ young = 200, poisson = 0.25, {material} }}
        split = 3
        [subdomain]
        low = {{ {low}, element = 'p2' }}
        high = {{ {high}, element = 'p1' }}"
    ))
    .ranks(3)
}

fn name(how: &str, of: &str) -> String {
    format!("{how} {}", of.replace('*', "times"))
}

fn extremes(quantities: &[&str]) -> String {
    let probe = |(of, how): (&&str, &str)| format!("'{}' = {{ reduce = '{how}', of = '{of}' }}\n", name(how, of));
    "[probe]\n".to_owned() + &iproduct!(quantities, ["min", "max"]).map(probe).collect::<String>()
}

#[track_caller]
fn assert_uniform(case: &Case, expected: &[(&str, f64)], within: f64) {
    let summary = case.solve();
    for ((of, value), how) in iproduct!(expected, ["min", "max"]) {
        let got = summary.probe(&name(how, of));
        assert!((got - value).abs() <= within, "{how} {of} is {got}, not {value}");
    }
}

#[test]
fn a_free_body_under_balanced_loads_has_no_mean_motion() {
    for (dim, material, lateral, axial, across) in [
        (2, "plane = 'stress'", 0.0125, -0.05, 0.0),
        (2, "plane = 'strain'", 0.015625, -0.046875, -2.5),
        (3, "", 0.0125, -0.05, 0.0),
    ] {
        let (sideways, lengthways) = (format!("disp_x - {lateral} * (x - 0.5)"), format!("disp_y - {axial} * (y - 1)"));
        let expected =
            [("stress_yy", -10.0), ("stress_xy", 0.0), ("stress_zz", across), (&sideways, 0.0), (&lengthways, 0.0)];
        let rest = "[boundary.ends]\nwhere = 'y == 0 || y == 2'\npressure = 10\n".to_owned()
            + &extremes(&expected.map(|known| known.0));
        assert_uniform(&stack(dim, material, &rest), &expected, 1e-6);
    }
}

#[test]
fn loads_that_do_not_balance_are_refused() {
    for load in ["on = 'top'\npressure = 1", "where = 'y == 0 || y == 2'\ntraction = ['y - 1', 0]"] {
        let message = stack(2, "plane = 'stress'", &format!("[boundary.load]\n{load}")).refusal();
        assert!(message.contains("do not balance") && message.contains("\"high\", \"low\""), "{message}");
    }
}

#[test]
fn a_large_load_that_is_borne_does_not_hide_a_small_one_that_is_not() {
    let rest = "[boundary]\nbottom = { displacement = { y = 0 } }\ntop = { traction = [0.5, -1e4] }";
    assert!(stack(2, "plane = 'stress'", rest).refusal().contains("do not balance"));
}

#[test]
fn a_point_cannot_contradict_a_face() {
    let rest =
        "[boundary]\nleft = { displacement = { x = 0, y = 0 } }\npin = { at = [0, 0.4], displacement = { x = 1 } }";
    assert!(stack(2, "plane = 'stress'", rest).refusal().contains("already held"));
}

#[test]
fn each_body_of_a_subdomain_has_its_own_joint() {
    let pads = "SetFactory(\"OpenCASCADE\"); Mesh.MeshSizeMax = 0.3; Rectangle(1) = {0, 1, 0, 1, 1}; Rectangle(2) = {2, 1, 0, 1, 1};";
    let model = r#"
        [defaults]
        elasticity = { young = 100, poisson = 0.3, plane = "stress" }
        [subdomain]
        pads = { mesh = "pads.msh" }
        base = { rectangle = [[0, 0], [3, 1]], size = 0.25 }
        [interface.loose]
        between = ["pads", "base"]
        where = "x >= 2"
        mechanical = "sliding"
        [boundary]
        bottom = { displacement = { x = 0, y = 0 } }
        load = { where = "y == 2", pressure = 1 }
        [probe.drift]
        reduce = "integral"
        subdomain = "pads"
        of = "if(x > 1.5, disp_x, 0)"
    "#;
    for young in [1.0, 1e4] {
        let case = Case::new(model).mesh("pads", pads).set(format!("subdomain.pads.elasticity.young={young}"));
        assert_near(case.solve().probe("drift"), 0.0, 1e-9);
    }
}

#[test]
fn warming_swells_a_free_body_and_stresses_a_held_one() {
    let warm = "[boundary.skin]\nrest = true\nvalue = 70\n";
    for (dim, head, plane, held) in
        [(2, "", ", plane = 'stress'", -10.0), (3, "", "", -10.0), (2, "coordinates = 'axisymmetric'\n", "", -10.0)]
    {
        let material = format!("expansion = 1e-3, reference = 20{plane}");
        let case = |supports: &str, of: &[&str]| {
            stack(dim, &material, &format!("{head}{warm}{supports}\n{}", extremes(of))).set("defaults.diffusion=1")
        };
        assert_uniform(
            &case("", &["von_mises", "disp_y - 0.05 * (y - 1)"]),
            &[("von_mises", 0.0), ("disp_y - 0.05 * (y - 1)", 0.0)],
            1e-6,
        );
        let ends = "[boundary.ends]\nwhere = 'y == 0 || y == 2'\ndisplacement = { y = 0 }";
        assert_uniform(
            &case(ends, &["stress_yy", "von_mises", "stress_xx"]),
            &[("stress_yy", held), ("von_mises", -held), ("stress_xx", 0.0)],
            1e-6,
        );
    }
}

#[test]
fn a_sliding_joint_passes_pressure_and_no_shear() {
    for (dim, plane, floor) in [(2, "plane = 'stress'", "bottom"), (3, "", "front")] {
        let rest = format!(
            "[boundary]
            floor = {{ on = '{floor}', displacement = {{ y = 0 }} }}
            load = {{ where = 'y == 2', pressure = 10 }}
            [interface.joint]
            between = ['low', 'high']
            mechanical = 'sliding'\n"
        );
        let case = stack(dim, plane, &(rest + &extremes(&["stress_yy", "stress_xx", "stress_xy"])))
            .set("subdomain.high.elasticity.young=7");
        assert_uniform(&case, &[("stress_yy", -10.0), ("stress_xx", 0.0), ("stress_xy", 0.0)], 1e-5);
        assert!(case.set("interface.joint.mechanical=free").refusal().contains("do not balance"));
    }
}

#[test]
fn points_hold_a_body_between_its_nodes() {
    let supports = "[boundary]
        pin = { at = [0.3, 0.4], displacement = { x = 1, y = 2 } }
        roller = { at = [0.3, 1.7], displacement = { x = 1 } }
        ends = { where = 'y == 0 || y == 2', pressure = 10 }\n";
    let expected = [("disp_x - 0.0125 * (x - 0.3)", 1.0), ("disp_y + 0.05 * (y - 0.4)", 2.0)];
    assert_uniform(
        &stack(2, "plane = 'stress'", &(supports.to_owned() + &extremes(&expected.map(|known| known.0)))),
        &expected,
        1e-6,
    );
}

/// The displacement is `field`, whose squared error is the probe.
fn orders(head: &str, parts: &str, elasticity: &str, field: &[&str], levels: [std::ops::Range<u32>; 2]) {
    let components = || ["x", "y", "z"].into_iter().zip(field);
    let held: Vec<_> = components().map(|(axis, value)| format!("{axis} = '{value}'")).collect();
    let squares: Vec<_> = components().map(|(axis, value)| format!("(disp_{axis} - ({value}))^2")).collect();
    let model = format!(
        "{head}\n[defaults]\nelasticity = {{ young = 2.5, poisson = 0.25, {elasticity} }}\n[subdomain]\n{parts}
        [boundary.held]\nrest = true\ndisplacement = {{ {} }}\n[probe.error]\nreduce = 'integral'\nof = '{}'",
        held.join(", "),
        squares.join(" + ")
    );
    for ((element, order), levels) in [("p1", 2.0), ("p2", 3.0)].into_iter().zip(levels) {
        let error = |level| {
            Case::new(&model).set(format!("defaults.element={element}")).refine(level).solve().probe("error").sqrt()
        };
        let slope = fitted_order(&levels.map(error).collect::<Vec<_>>());
        assert!(slope > order - 0.15 && slope < order + 0.5, "{element} has the slope {slope}");
    }
}

#[test]
fn displacements_keep_the_order_across_non_matching_meshes() {
    // Both of Lamé's constants are 1.
    let plane = "a = { rectangle = [[1, 0], [2, 1]], cells = [3, 4] }\nb = { rectangle = [[2, 0.3], [3, 1.2]], cells = [5, 3] }";
    let force = "body_force = ['11 * sin(2 * x) * exp(y)', '-4 * cos(2 * x) * exp(y)']";
    orders("", plane, &format!("plane = 'strain', {force}"), &["sin(2 * x) * exp(y)", "0"], [1..4, 0..3]);
    orders(
        "coordinates = 'axisymmetric'",
        plane,
        "body_force = [0, 'sin(2 * y) * 12']",
        &["x + 3 / x", "sin(2 * y)"],
        [1..4, 0..3],
    );
    let solid = "a = { box = [[0, 0, 0], [1, 1, 1]], cells = [2, 2, 3] }\nb = { box = [[1, 0, 0], [2, 1, 1]], cells = [2, 3, 2] }";
    orders(
        "",
        solid,
        "body_force = ['11 * sin(2 * x) * exp(y)', '-4 * cos(2 * x) * exp(y)', 'cos(x + y) * 2']",
        &["sin(2 * x) * exp(y)", "0", "cos(x + y)"],
        [1..3, 0..2],
    );
}

#[test]
fn a_slender_cantilever_converges() {
    let model = r#"
        [defaults]
        elasticity = { young = 1.2e10, poisson = 0, plane = "stress" }
        element = "p2"
        split = 12
        [subdomain]
        root = { rectangle = [[0, 0], [200, 1]], cells = [200, 2] }
        tip = { rectangle = [[200, 0], [400, 1]], cells = [170, 3] }
        [boundary]
        left = { displacement = { x = 0, y = 0 } }
        right = { traction = [0, 3] }
        [probe.tip]
        at = [400, 0.5]
        of = "disp_y"
    "#;
    // Beam theory: F L³ / (3 E I).
    assert_near(Case::new(model).ranks(2).solve().probe("tip"), 0.064, 1e-5);
}

#[test]
fn a_faceted_bearing_carries_its_shaft_along() {
    let disk = "SetFactory(\"OpenCASCADE\"); Disk(1) = {0, 0, 0, 1};";
    let ring = "Mesh.MeshSizeMax = 0.45; Disk(2) = {0, 0, 0, 2}; BooleanDifference{ Surface{2}; Delete; }{ Surface{1}; Delete; }";
    let model = r#"
        [defaults]
        elasticity = { young = 200, poisson = 0.3, plane = "strain" }
        [subdomain]
        shaft = { mesh = "shaft.msh" }
        ring = { mesh = "ring.msh" }
        [interface."ring|shaft"]
        mechanical = "sliding"
        [boundary.rim]
        rest = true
        displacement = { x = 0, y = 0.1 }
        [probe.lift]
        at = [0, 0]
        of = "disp_y"
    "#;
    for level in [0, 2] {
        let case = Case::new(model)
            .mesh("shaft", &format!("{disk} Mesh.MeshSizeMax = 0.35;"))
            .mesh("ring", &format!("{disk} {ring}"));
        let summary = case.refine(level).solve();
        assert_near(summary.probe("lift"), 0.1, 1e-6);
        assert!(summary.warnings[0].contains("second-order cells"));
    }
}

#[test]
fn a_sleeve_slides_on_a_pin() {
    // Lamé's thick cylinder: one material, so the pressure outside reaches the pin unchanged.
    let model = r#"
        [defaults]
        elasticity = { young = 200, poisson = 0.3, plane = "stress" }
        [subdomain]
        pin = { disk = { center = [0, 0], radius = 1 }, size = 0.17 }
        sleeve = { disk = { center = [0, 0], radius = 2 }, holes = [{ disk = { center = [0, 0], radius = 1 } }], size = 0.23 }
        [interface."pin|sleeve"]
        mechanical = "sliding"
        [boundary.outside]
        rest = true
        pressure = 10
        [probe]
        stress = { at = [0.3, 0.2], of = "stress_xx" }
        turn = { at = [1.5, 0], of = "disp_y" }
    "#;
    for element in ["p1", "p2"] {
        let summary = Case::new(model).set(format!("defaults.element={element}")).ranks(2).solve();
        assert_near(summary.probe("stress"), -10.0, 0.1);
        assert_near(summary.probe("turn"), 0.0, 1e-3);
    }
}
