//! Warnings about models that can be solved but are hardly meant, each beside one that gets none.

use super::*;

/// A unit square, and a second part. Each holds its own level.
fn beside_a_square(rectangle: &str) -> Case {
    Case::new(&format!(
        "[defaults]\ndiffusion = 1\nreaction = 1\nsource = 1\ncells = [2, 2]\nelement = 'p1'
        [subdomain]\nbase.rectangle = [[0, 0], [1, 1]]\nlid.rectangle = {rectangle}"
    ))
}

fn warnings_with(case: &Case, words: &str) -> Vec<String> {
    case.solve().warnings.into_iter().filter(|warning| warning.contains(words)).collect()
}

#[test]
fn a_part_that_touches_nothing_is_named() {
    let with_stray = |rectangle| beside_a_square(&format!("[[0, 1], [1, 2]]\nstray.rectangle = {rectangle}"));
    for case in [with_stray("[[1, 2], [2, 3]]").ranks(3), with_stray("[[5, 0], [6, 1]]")] {
        let [warning] = &case.solve().warnings[..] else { panic!() };
        assert!(warning.starts_with("subdomain \"stray\" touches no other part"), "{warning}");
    }
    assert_eq!(beside_a_square("[[0, 1], [1, 2]]").solve().warnings, [""; 0]);
}

#[test]
fn millimetres_beside_metres_are_noticed_at_any_scale() {
    for scale in [1e-6, 1.0, 1e4] {
        let count =
            |lid| warnings_with(&beside_a_square(lid).set(format!("defaults.place.scale={scale}")), "millim").len();
        assert_eq!(
            [count("[[0, 1000], [1000, 1100]]"), count("[[0, -500], [1000, 0]]"), count("[[0, 100], [90, 190]]")],
            [1; 3]
        );
        // A small chip on a board, and a thin coat.
        assert_eq!([count("[[0, 1], [0.01, 1.01]]"), count("[[0, 1], [1, 1.0001]]")], [0; 2]);
    }
}

#[test]
fn a_mesh_too_coarse_for_its_waves_is_noticed() {
    let case = |element: &str, cells: usize, reaction: &str| {
        Case::new(&format!(
            "[subdomain.duct]\nrectangle = [[0, 0], [1, '1 / {cells}']]\ncells = [{cells}, 1]\nelement = '{element}'
            diffusion = 4\nreaction = '{reaction}'\n[boundary.left]\nvalue = 1"
        ))
    };
    let (waves, half) = ("-4 * (2 * pi / 0.2)^2", "if(x > 0.5, -4 * (2 * pi / 0.2)^2, 0)");
    for coarse in [case("p1", 40, waves), case("fd", 40, half), case("p2", 15, waves).ranks(2)] {
        assert_eq!(warnings_with(&coarse, "too coarse for the wavelength 0.2 ").len(), 1);
    }
    for fine in [case("p1", 40, waves).refine(1), case("p2", 25, half), case("p1", 4, "1e3 * x")] {
        assert_eq!(fine.solve().warnings, [""; 0]);
    }
}

#[test]
fn a_parameter_or_a_table_that_nothing_uses_is_named_with_its_line() {
    let case = Case::new(
        "[parameters]\nk = 2\ntwice = '2 * k'\nspare = 7\n[table.curve]\npoints = [[0, 1], [1, 2]]
        [subdomain.plate]\nrectangle = [[0, 0], [1, 1]]\ncells = [2, 2]\ndiffusion = 'twice'\nreaction = 1",
    );
    let [parameter, table] = &case.solve().warnings[..] else { panic!() };
    assert!(parameter.contains("model.toml:4: nothing uses the parameter `spare`"), "{parameter}");
    assert!(table.contains("model.toml:5: nothing uses the table `curve`"), "{table}");
    assert_eq!(case.set("subdomain.plate.source=curve(spare * x)").solve().warnings, [""; 0]);
}

#[test]
fn a_where_that_runs_through_faces_claims_its_part_of_them() {
    let case = |condition: &str| {
        Case::new(&format!(
            "[subdomain.a]\nbox = [[0, 0, 0], [1, 1, 0.1]]\ncells = [4, 4, 1]\nelement = 'p1'\ndiffusion = 1\nreaction = 1
            [boundary.spot]\nwhere = 'z == 0 && {condition}'\ninflux = 1"
        ))
    };
    for end in [0.48, 0.51] {
        let summary = case(&format!("x <= {end}")).solve();
        assert!((summary.boundaries["spot"].flow + end).abs() < 1e-9 && summary.warnings.is_empty());
    }
}

#[test]
fn a_mesh_file_whose_shapes_overlap_is_noticed() {
    let case = |cut: &str| {
        Case::new("[subdomain.a]\nmesh = 'a.msh'\ndiffusion = 1\nreaction = 1\nelement = 'p1'").mesh(
            "a",
            &format!(
                "SetFactory(\"OpenCASCADE\"); Rectangle(1) = {{0, 0, 0, 1, 1}}; Disk(2) = {{0.5, 0.5, 0, 0.2}}; {cut}"
            ),
        )
    };
    assert_eq!(warnings_with(&case(""), "cells of subdomain \"a\" overlap").len(), 1);
    assert_eq!(case("BooleanDifference{ Surface{1}; Delete; }{ Surface{2}; Delete; }").solve().warnings, [""; 0]);
}

#[test]
fn a_solution_beyond_the_pole_of_its_law_is_noticed() {
    let case = |sink: f64| {
        Case::new(&format!(
            "[subdomain.tissue]\nrectangle = [[0, 0], [1, 1]]\ncells = [20, 1]\ndiffusion = 1
            source = '-5 * u / (0.001 + u) - {sink}'\n[boundary.left]\nvalue = 0.2"
        ))
    };
    assert_eq!(warnings_with(&case(1.0), "model.toml:5: the expression divides by zero").len(), 1);
    // Without the sink, the maximum principle keeps `u` from the pole.
    assert_eq!(case(0.0).solve().warnings, [""; 0]);
}
