use super::*;
use crate::expr::{Values, Variable};
use crate::mesh::Order;
use crate::mesh::figure::{Figure, Outline, Resolution, Transform};
use crate::model::{Element, Geometry, Source};

fn figure(subdomain: &Subdomain) -> &Figure {
    let Geometry::Figure(figure) = &subdomain.geometry.value else { panic!("{subdomain:?} has a file") };
    figure
}

fn resolutions(model: &Model) -> Vec<Option<Resolution>> {
    model.subdomains.iter().map(|subdomain| Some(subdomain.resolution.as_ref()?.value)).collect()
}

#[test]
fn every_key_is_read_from_a_windows_file() {
    let text = r#"title = "Plate"
        format = 1
        coordinates = "Cartesian"
        ignore_groups = ["air", 7]
        solve = { tolerance = "1e-3 / 2", max_iterations = 1_000, relaxation = "Balancing", policy = "GLOBAL" }
        [subdomain.plate]
        rectangle = [[2, 0], [0, "1/2"]]
        cells = ["0.3 / 0.1", 4]
        element = "P2"
        split = 2
        diffusion = 52
        source = "2 * x"
        reaction = 3
        exact = "y"
        place = { scale = 0.5, rotate = 90, translate = [1, 2] }"#;
    let model = model(&format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(
        (model.title.as_deref(), model.solve.tolerance, model.solve.max_iterations),
        (Some("Plate"), 5e-4, 1000)
    );
    assert_eq!(model.ignore_groups.iter().map(|group| &group.value).collect::<Vec<_>>(), ["air", "7"]);
    assert_eq!(resolutions(&model), [Some(Resolution::Cells([3, 4, 1]))]);
    let plate = &model.subdomains[0];
    let outline = Outline::Rectangle { low: [0.0, 0.0], high: [2.0, 0.5] };
    assert_eq!(*figure(plate), Figure::Plane { outline, holes: Vec::new() });
    assert_eq!((plate.element, plate.split.as_ref().unwrap().value), (Some(Element::Lagrange(Order::Second)), 2));
    assert_eq!((plate.place.line, heat(plate).diffusion.place.line), (Some(6), Some(11)));
    assert!(matches!(&heat(plate).source.value, Source::Density(source) if source.at([4.0; 3]) == 8.0));
    assert_eq!(heat(plate).reaction.value.as_constant(), Some(3.0));
    assert_eq!(heat(plate).exact.as_ref().unwrap().value.at([0.0, 7.0, 0.0]), 7.0);
    assert_eq!(
        plate.transform,
        Transform { scale: 0.5, degrees: 90.0, translate: [1.0, 2.0, 0.0], ..Transform::default() }
    );
    assert_eq!(model.dim.unwrap().value, 2);
}

#[test]
fn polygons_lose_their_repeated_points_at_any_scale() {
    for s in [1e-12, 1e12] {
        let model = model(&format!(
            "parameters.s = {s:e}\n[subdomain.a]\ndiffusion = 1\nholes = [{{ disk = {{ center = [0, 's'], radius = 's' }} }}]
             polygon = [['s', 0], [0, 's'], [0, 's'], [0, 0], ['s', 's * sin(2 * pi)']]"
        ));
        let outline = Outline::Polygon(vec![[s, 0.0], [0.0, s], [0.0, 0.0]]);
        let holes = vec![Outline::Disk { centre: [0.0, s], radius: s }];
        assert_eq!(*figure(&model.subdomains[0]), Figure::Plane { outline, holes });
    }
}

#[test]
fn own_keys_win_over_the_material_and_that_over_the_defaults() {
    let model = model(
        "defaults = { diffusion = 1, source = 5, size = 0.1, rectangle = [[0, 0], [1, 1]] }
         material.steel = { diffusion = 2, total_source = 7, cells = [2, 2] }
         [subdomain]
         c = { material = 'steel', diffusion = 3, size = 0.3 }
         b = { material = 'steel' }
         Z = {}",
    );
    assert_eq!(conductivities(&model), [1.0, 2.0, 3.0]);
    assert_eq!(
        resolutions(&model),
        [Resolution::Size(0.1), Resolution::Cells([2, 2, 1]), Resolution::Size(0.3)].map(Some)
    );
    assert!(
        matches!(&heat(&model.subdomains[1]).source.value, Source::Total(total) if total.as_constant() == Some(7.0))
    );
}

#[test]
fn inherited_keys_that_cannot_apply_are_passed_over() {
    let model = model(
        "defaults = { diffusion = 1, size = 0.1, mesh = 'all.msh', group = ['a', 2], material = 'grid' }
         material.grid = { cells = [2, 2] }
         [subdomain]
         file = {}
         triangle = { polygon = [[0, 0], [1, 0], [0, 1]] }",
    );
    assert_eq!(resolutions(&model), [None, Some(Resolution::Size(0.1))]);
    let Geometry::File { path, groups } = &model.subdomains[0].geometry.value else { panic!() };
    assert_eq!(*path, model.files[0].path.with_file_name("all.msh"));
    assert_eq!(groups.as_ref().unwrap().value, ["a", "2"]);
}

#[test]
fn tensors_become_full_symmetric_matrices() {
    let entries = |tensor: &str| {
        let model = model(&format!("[subdomain.a]\nmesh = 'a.msh'\ndiffusion = {tensor}"));
        let Diffusion::Tensor(rows) = &heat(&model.subdomains[0]).diffusion.value else { panic!() };
        assert_eq!(model.dim.unwrap().value, rows.len());
        rows.iter().flatten().map(|entry| entry.at([5.0; 3])).collect::<Vec<_>>()
    };
    assert_eq!(entries("[1e-12, 'x', 3]"), [1e-12, 0.0, 0.0, 0.0, 5.0, 0.0, 0.0, 0.0, 3.0]);
    assert_eq!(entries("[[1, 0.3], ['0.1 + 0.2', 2]]"), [1.0, 0.3, 0.3, 2.0]);
    assert_eq!(entries("[[1e-12, 1e-13], [1e-13, 1e-12]]"), [1e-12, 1e-13, 1e-13, 1e-12]);
}

#[test]
fn bad_diffusion_is_refused() {
    assert_refused(
        "[subdomain.a]\nmesh = 'a.msh'\n",
        &[
            ("", "m.toml:1: subdomain.a: has no `diffusion`"),
            ("diffusion = 0", "m.toml:3: subdomain.a.diffusion: must be positive, but is 0"),
            ("diffusion = [1, -2]", "must be positive, but is -2"),
            ("diffusion = [1]", "a diagonal [kx, ky]"),
            ("diffusion = [[1, 0], [0]]", "a row of 2 entries"),
            ("diffusion = [[1e-12, 1e-13], [0, 1e-12]]", "not symmetric"),
            ("diffusion = [[1, 1], [1, 1]]", "not positive definite"),
            ("diffusion = [[-1, 'x'], ['x', 1]]", "not positive definite"),
            ("diffusion = [[1, -0.6, -0.6], [-0.6, 1, -0.6], [-0.6, -0.6, 1]]", "not positive definite"),
            ("diffusion = nan", "not a finite number"),
            ("diffusion = '1 / 0'", "not a finite number"),
            ("diffusion = 'flux_x'", "cannot depend on `flux_x`"),
        ],
    );
}

#[test]
fn bad_shapes_are_refused() {
    assert_refused(
        "[subdomain.a]\ndiffusion = 1\n",
        &[
            ("", "has no shape"),
            ("rectangle = [[0, 0.3], [1, '0.1 + 0.2']]", "zero extent along y"),
            ("rectangle = [0, 0, 1, 1]", "expected two corners"),
            ("box = [[0, 0, 0], [1, 1]]", "expected [x, y, z], but found a list of 2"),
            ("polygon = [[0, 0], [1, 0], [0, 0]]", "at least 3 different points, but has 2"),
            ("polygon = [\n[0, 0],\n[1, 'x'],\n[0, 1]]", "m.toml:5: subdomain.a.polygon: cannot depend on `x`"),
            ("disk = { center = [0, 0] }", "needs both"),
            ("disk = { centre = [0, 0], radius = 1 }", "did you mean `center`?"),
            ("disk = { center = [0, 0], radius = 1 }\ncells = [2, 2]", "use `size` instead"),
            ("mesh = 'a.msh'\nsize = 1", "brings its own cells"),
            ("mesh = 'a.msh'\nholes = []", "can have holes"),
            ("mesh = 'a.msh'\nplace = { axis = [0, 0, 0] }", "has no direction"),
        ],
    );
    assert_refused(
        PLATE,
        &[
            ("mesh = 'a.msh'", "m.toml:4: subdomain.plate.mesh: contradicts subdomain.plate.rectangle (m.toml:2)"),
            ("size = 1\ncells = [2, 2]", "contradicts"),
            ("source = 1\ntotal_source = 1", "contradicts"),
            ("cells = [2.5, 2]", "whole number, but is 2.5"),
            ("cells = [0, 2]", "at least 1"),
            ("cells = [1e30, 2]", "at most 1e15"),
            ("cells = [2, 2, 2]", "[nx, ny]"),
            ("group = 1", "only a mesh file"),
            ("holes = [{}]", "a hole has no shape"),
            ("place = { scale = -1 }", "must be positive"),
            ("element = 'p4'", "\"p3\""),
        ],
    );
}

#[test]
fn a_steady_equation_may_be_nonlinear_convective_and_indefinite() {
    let moving =
        model(&format!("{PLATE}source = 'u^2'\nreaction = -3\nvelocity = ['u', 4]\ncapacity = 5\ninitial = 6"));
    let values = Values::default().with(Variable::U, 3.0);
    let terms: Vec<_> = moving.expressions().map(|(expr, place)| (expr.eval(&values), place.line.unwrap())).collect();
    assert_eq!(terms, [(1.0, 3), (9.0, 4), (-3.0, 5), (3.0, 6), (4.0, 6), (5.0, 7)]);
    assert!(heat(&model(&format!("{PLATE}capacity = 'u'")).subdomains[0]).capacity.is_none());
    assert_refused(
        PLATE,
        &[
            ("velocity = [1, 0]", "has no `capacity`, which `velocity` needs"),
            ("velocity = 1\ncapacity = 1", "a list of 2 or 3"),
            ("velocity = [1, 0, 0]\ncapacity = 1", "is for 3D"),
            ("capacity = -1", "cannot be negative"),
            ("total_source = 'u'", "cannot depend on `u`"),
            ("exact = 'u'", "cannot depend on `u`"),
            ("source = 't'", "the model is steady"),
            ("substeps = 2", "no effect in a steady model"),
        ],
    );
}

#[test]
fn finite_differences_need_a_grid_along_the_tensor() {
    let start = "[subdomain.a]\nrectangle = [[0, 0], [1, 1]]\nelement = 'FD'\n";
    for text in [
        "diffusion = 'x'\nplace.rotate = 30",
        "diffusion = ['x', 2]\nplace.rotate = 90",
        "diffusion = [[2e-12, 1e-12], [1e-12, 2e-12]]\nplace.rotate = 45",
    ] {
        assert_eq!(model(&format!("{start}{text}")).subdomains[0].element, Some(Element::Differences));
    }
    assert_refused(
        start,
        &[
            ("diffusion = [1e-12, 2e-12]\nplace.rotate = 30", "diagonal along the sides"),
            ("diffusion = [[2, 'x'], ['x', 2]]", "diagonal along the sides"),
            ("diffusion = 1\nholes = [{ disk = { center = [0.5, 0.5], radius = 0.1 } }]", "without holes"),
            ("elasticity = { young = 1, poisson = 0, plane = 'stress' }", "with `diffusion`"),
        ],
    );
    assert_eq!(
        model("defaults.element = 'fd'\nsubdomain.a = { mesh = 'a', diffusion = 1 }").subdomains[0].element,
        None
    );
}

#[test]
fn dimensions_must_agree() {
    assert!(model("[subdomain.a]\nmesh = 'a.msh'\ndiffusion = 1").dim.is_none());
    assert_eq!(model("[subdomain.a]\nmesh = 'a.msh'\ndiffusion = '1 + z'").dim.unwrap().value, 3);
    assert_refused(
        PLATE,
        &[
            (
                "[subdomain.solid]\nbox = [[0, 0, 0], [1, 1, 1]]\ndiffusion = [1, 1, 'z']",
                "solid.box: this shape is for 3D",
            ),
            ("source = 'z'", "`z` is for 3D, but subdomain.plate.rectangle (m.toml:2) makes the model 2D"),
            ("place = { axis = [1, 0, 0] }", "is for 3D"),
            ("[probe.p]\nat = [0, 0, 0]", "[x, y, z] is for 3D"),
            ("[probe.p]\nat = [0, 0]\nof = 'flux_z'", "`flux_z` is for 3D"),
            ("[boundary.b]\nwhere = 'z == 0'\nvalue = 0", "`z` is for 3D"),
        ],
    );
}

#[test]
fn thousands_of_subdomains_keep_their_lines() {
    let lines = (0..5000).map(|i| format!("subdomain.s{i:04} = {{ rectangle = [[{i}, 0], [{}, 1]] }}\n", i + 1));
    let model = model(&(lines.collect::<String>() + "defaults.diffusion = 1"));
    assert!(model.subdomains.iter().map(|subdomain| subdomain.place.line).eq((1..=5000).map(Some)));
}
