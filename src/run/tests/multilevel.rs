//! `multilevel` reaches the solution of `balancing`, in a number of iterations that does not grow with the mesh.

use super::{Case, Summary, assert_near};

/// A good conductor that floats in poor ones, with meshes that match on one side of it and not on the other.
const BLOCKS: &str = "[parameters]\nn = 4\nk = 1e5\nlength = 1\n\
    [defaults]\ncells = ['n', 'n', 'n']\nplace = { scale = 'length' }\n[subdomain]\n\
    a = { box = [[0, 0, 0], [1, 1, 1]], diffusion = 1, source = '(1 + z / length) / length^2' }\n\
    b = { box = [[1, 0, 0], [2, 1, 1]], diffusion = 'k' }\n\
    c = { box = [[2, 0.2, 0], [3, 1, 0.7]], diffusion = [3, 1, 0.1], cells = ['n + 1', 'n', 'n - 1'] }\n\
    [boundary]\nleft = { subdomain = 'a', value = 0 }\nright = { subdomain = 'c', convection = '2 / length', ambient = 1 }\n\
    [probe.along]\nline = [[0, '0.4 * length', '0.3 * length'], ['3 * length', '0.9 * length', '0.6 * length']]\npoints = 13\n";

const BRACKET: &str = "[parameters]\nn = 3\npoisson = 0.3\n\
    [defaults]\nelasticity = { young = 2e11, poisson = 'poisson' }\n[subdomain]\n\
    a = { box = [[0, 0, 0], [2, 1, 1]], cells = ['2 * n', 'n', 'n'] }\n\
    b = { box = [[2, 0, 0], [3, 1, 2]], cells = ['n', 'n + 1', '2 * n + 1'], elasticity = { young = 7e9 } }\n\
    [boundary]\nleft = { subdomain = 'a', displacement = { x = 0 } }\nfront = { displacement = { y = 0 } }\n\
    bottom = { subdomain = 'a', displacement = { z = 0 } }\ntop = { subdomain = 'b', traction = [1e6, 0, 2e6] }\n\
    [probe.along]\nline = [[0, 0.4, 0.3], [3, 0.9, 0.9]]\npoints = 13\nof = 'disp_x + disp_z'\n";

const PLATES: &str = "[defaults]\nsize = 0.08\n[subdomain]\n\
    a = { polygon = [[1, 0], [2, 0], [2, 1], [1.3, 1]], diffusion = 1, source = 1 }\n\
    b = { rectangle = [[2, 0], [3, 1]], diffusion = 30, size = 0.11 }\n\
    [boundary.base]\nwhere = 'y == 0'\nvalue = 0\n\
    [probe.along]\nline = [[1.4, 0.1], [3, 0.9]]\npoints = 13\n";

/// The summary of `multilevel`, once its probe is found within the tolerance of a far more accurate `balancing`.
#[track_caller]
fn compare(model: &str, changes: &[&str], ranks: usize) -> Summary {
    let case = || changes.iter().fold(Case::new(model), Case::set);
    let wanted = case().set("solve.relaxation=balancing").set("solve.tolerance=1e-10").solve();
    let got = case().set("solve.relaxation=multilevel").ranks(ranks).solve();
    assert_same(&got, &wanted);
    assert!(got.interfaces.values().all(|interface| interface.relaxation == "multilevel"));
    assert!(got.factorisations == 0 && got.balance < 1e-6, "{changes:?}: a balance of {}", got.balance);
    got
}

#[track_caller]
fn assert_same(got: &Summary, wanted: &Summary) {
    let [got, wanted] = [got, wanted].map(|summary| summary.probes["along"].values());
    got.iter().zip(wanted).for_each(|(&got, &one)| assert_near(got, one, 1e-8 * crate::linalg::max_abs(wanted)));
}

#[test]
fn heat_agrees_in_any_order_units_and_number_of_ranks() {
    for (changes, ranks) in [
        (["defaults.element=p1", "n=8"], 1),
        (["defaults.element=p1", "defaults.split=5"], 7),
        (["defaults.element=p2", "length=1e-9"], 2),
        (["defaults.element=p2", "defaults.split=9"], 30),
        (["subdomain.b.element=p1", "k=1e-6"], 3),
        (["subdomain.a.element=fd", "length=1e9"], 3),
    ] {
        let iterations = compare(BLOCKS, &changes, ranks).iterations;
        assert!(iterations <= 32, "{changes:?}: {iterations} iterations");
    }
}

#[test]
fn solids_on_rollers_agree() {
    for (changes, ranks) in [(["defaults.element=p1", "n=5"], 1), (["defaults.element=p2", "defaults.split=3"], 4)] {
        let iterations = compare(BRACKET, &changes, ranks).iterations;
        assert!(iterations <= 45, "{changes:?}: {iterations} iterations");
    }
    let solid = "defaults.elasticity={ young = 1, poisson = 0.3, expansion = 1, reference = 0 }";
    let stress = [solid, "probe.along.of=disp_x", "defaults.elasticity.plane=stress"];
    compare(PLATES, &stress, 3);
    compare(PLATES, &[solid, "probe.along.of=disp_x", "coordinates=axisymmetric"], 2);
}

#[test]
fn time_steps_newton_and_convection_agree() {
    let transient = ["time={ end = 1, step = 0.05 }", "defaults.capacity=1", "defaults.initial=0"];
    let steps = compare(PLATES, &transient, 2);
    assert!(steps.iterations < 7 * 20, "earlier solutions leave {} iterations", steps.iterations);
    compare(PLATES, &["subdomain.a.diffusion=1 + 20 * u"], 3);
    compare(PLATES, &["subdomain.b.velocity=[0, 900]", "defaults.capacity=1"], 2);
    compare(&format!("{PLATES}[interface.joint]\nbetween = ['a', 'b']\nratio = 2\nresistance = 0.1"), &[], 2);
}

#[test]
fn iterations_do_not_grow_with_the_mesh() {
    let on = |n: usize| {
        Case::new(BLOCKS).set("defaults.element=p1").set("solve.relaxation=multilevel").set(format!("n={n}"))
    };
    let [coarse, fine] = [8, 32].map(|n| on(n).ranks(2).solve().iterations);
    assert!(fine <= coarse + 6, "{coarse} iterations became {fine}");
}

#[test]
fn large_3d_models_get_multilevel_and_balancing_takes_over_where_it_is_slow() {
    let method = |summary: &Summary| summary.interfaces[0].relaxation;
    assert_eq!(method(&Case::new(BLOCKS).solve()), "balancing");
    assert_eq!(method(&Case::new(BLOCKS).set("n=8").solve()), "multilevel");

    let rubber = || Case::new(BRACKET).set("n=5").set("poisson=0.49999");
    let rescued = rubber().ranks(3).solve();
    assert!(method(&rescued) == "balancing" && rescued.iterations < 150, "{} iterations", rescued.iterations);
    assert_same(&rescued, &rubber().set("solve.relaxation=balancing").solve());
    assert!(
        rubber().set("solve={ relaxation = 'multilevel', max_iterations = 30 }").failure().contains("no convergence")
    );
}

#[test]
fn multilevel_is_refused_for_one_interface() {
    let refusal =
        Case::new(&format!("{PLATES}[interface.joint]\nbetween = ['a', 'b']\nrelaxation = 'multilevel'")).refusal();
    assert!(refusal.contains("multilevel") && refusal.contains("[solve]"), "{refusal}");
}
