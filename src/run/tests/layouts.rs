//! Models as engineers draw them.

use std::f64::consts::PI;

use super::{Case, assert_near};

#[test]
fn a_hole_cuts_a_ball_in_half_for_axisymmetry() {
    let case = Case::new(
        "coordinates = 'axisymmetric'\nboundary.skin = { rest = true, value = 0 }\nprobe.core.at = [0, 0]
        [subdomain.ball]\ndisk = { center = [0, 0], radius = 1 }\nholes = [{ rectangle = [[-1, -1], [0, 1]] }]
        diffusion = 1\nsource = 6\nsize = 0.3",
    );
    let summary = case.solve();
    assert_near(summary.probe("core"), 1.0, 1e-3);
    assert_near(summary.boundaries["skin"].flow, 8.0 * PI, 1e-3);
}

#[test]
fn a_thin_ring_fits_both_its_neighbours() {
    let circle = |radius: f64| format!("disk = {{ center = [0, 0], radius = {radius} }}");
    let case = |core: f64| {
        Case::new(&format!(
            "defaults = {{ diffusion = 1, reaction = 1, element = 'p1', size = 0.3 }}
            subdomain.core = {{ {} }}\nsubdomain.ring = {{ {}, holes = [{{ {} }}] }}",
            circle(core),
            circle(1.04),
            circle(1.0)
        ))
    };
    assert_eq!(case(1.0).solve().warnings, [""; 0]);
    let loose = case(0.9999).solve();
    assert!(loose.warnings.concat().contains("a gap of 0.0001 separates") && loose.interfaces.is_empty());
}

#[test]
fn one_pattern_on_both_sides_joins_its_subdomains_in_byte_order() {
    let case = Case::new(
        "defaults = { diffusion = 1, cells = [1, 1] }\ninterface.pads = { between = ['c*', 'c*'], resistance = 1, jump = 2 }
        boundary = { hot = { where = 'x == 0', value = 14 }, cold = { where = 'x == 3', value = 0 } }
        [subdomain]\nc1.rectangle = [[0, 0], [1, 1]]\nc2.rectangle = [[1, 0], [2, 1]]\nc3.rectangle = [[2, 0], [3, 1]]",
    );
    let summary = case.ranks(2).solve();
    assert_near(summary.boundaries["cold"].flow, 2.0, 1e-7);
    assert_near(summary.interfaces["pads"].flow, 4.0, 1e-7);
}

#[test]
fn a_chosen_grid_follows_the_jumps_of_an_expression() {
    let case = Case::new(
        "subdomain.wall = { rectangle = [[0, 0], [1, 0.001]], diffusion = 'if(0.3101 < x < 0.3111, 0.001, 1)' }
        boundary = { left.value = 1, right.value = 0 }",
    );
    assert_near(case.solve().boundaries["right"].flow, 0.001 / 1.999, 1e-9);
}

#[test]
fn a_where_finds_the_curves_of_a_mesh_file_after_refinement() {
    let case = Case::new(
        "subdomain.a = { mesh = 'a.msh', diffusion = 1, element = 'p1' }
        boundary.arc = { where = 'x^2 + y^2 == 1 && y >= 0', value = 1 }",
    );
    let case = case.mesh("a", "SetFactory(\"OpenCASCADE\"); Disk(1) = {0, 0, 0, 1}; Transfinite Curve{1} = 13;");
    assert_near(case.refine(1).solve().boundaries["arc"].measure, 12.0 * (PI / 12.0).sin(), 1e-7);
}

#[test]
fn far_finer_faces_follow_coarse_ones_without_locking_them() {
    let case = Case::new(
        "defaults = { diffusion = 1, exact = 'sin(x) * exp(y)' }\nboundary.rim = { rest = true, value = 'sin(x) * exp(y)' }
        subdomain.block = { rectangle = [[0, 0], [1, 1]], cells = [3, 3] }
        subdomain.film = { rectangle = [[0, 1], [1, 1.01]], cells = [100, 1] }",
    );
    let unlike = case.solve().error.unwrap().l2;
    let matching = case.set("subdomain.film.cells=[3, 1]").solve().error.unwrap().l2;
    assert_near(unlike / matching, 1.0, 0.02);
}

#[test]
fn groups_that_gmsh_saved_without_their_cells_are_explained() {
    let case = Case::new("defaults = { mesh = 'a.msh', diffusion = 1 }\nsubdomain = { p = {}, q = {} }").mesh(
        "a",
        "SetFactory(\"OpenCASCADE\"); Disk(1) = {0, 0, 0, 1}; Disk(2) = {3, 0, 0, 1}; Physical Surface(\"p\") = {1};
        Physical Surface(\"q\") = {2}; Mesh.SaveAll = 1; Mesh.MshFileVersion = 2.2;",
    );
    assert!(case.refusal().contains("`-save_all`"));
}

#[test]
fn a_chosen_grid_is_graded_towards_a_well() {
    let case = Case::new(
        "coordinates = 'axisymmetric'\nsubdomain.aquifer = { rectangle = [[0.1, 0], [1000, 1]], diffusion = 1 }
        boundary = { left.value = 1, right.value = 0 }",
    );
    assert_near(case.solve().boundaries["right"].flow, 2.0 * PI / 1e4_f64.ln(), 2e-3);
}
