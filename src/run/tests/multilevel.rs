//! `multilevel` reaches the solution of `balancing`, in a number of iterations that does not grow with the mesh.

use itertools::{Itertools, iproduct};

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

const SLAB: &str = "[parameters]\nheight = 1\n[subdomain.a]\nbox = [[0, 0, 0], [1, 1, 'height']]\ncells = [8, 8, 4]\n\
    element = 'p2'\ndiffusion = 1\nsource = '1 + x * y'\n[boundary.left]\nvalue = 0\n\
    [probe.along]\nline = [[0, 0.1, 0], [1, 0.8, 'height']]\npoints = 13\n";

#[test]
fn stretched_cells_and_laminates_take_few_iterations() {
    for (change, ranks) in [
        ("height=0.002", 1),
        ("height=0.002", 3),
        ("subdomain.a.diffusion=[1, 1, 1e4]", 2),
        ("subdomain.a.diffusion=[1e4, 1e4, 1]", 1),
    ] {
        let iterations = compare(SLAB, &[change, "subdomain.a.split=6"], ranks).iterations;
        assert!(iterations <= 20, "{change} on {ranks}: {iterations} iterations");
    }
}

/// A cube of `n` cubes along each edge, each cut into six tetrahedra. Some inner nodes lie all but in the plane of a face
/// across from them, which leaves slivers.
fn slivered_mesh(n: usize) -> String {
    let number = |[i, j, k]: [usize; 3]| 1 + i + (n + 1) * (j + (n + 1) * k);
    let nodes = iproduct!(0..=n, 0..=n, 0..=n).map(|(k, j, i)| {
        let is_moved = [i, j, k].iter().all(|it| it % 4 == 2);
        let [dx, dy] = if is_moved { [0.499_99, -0.499_99] } else { [0.0; 2] };
        let [x, y, z] = [i as f64 + dx, j as f64 + dy, k as f64].map(|it| it / n as f64);
        format!("{} {x} {y} {z}\n", number([i, j, k]))
    });
    let cells = iproduct!(0..n, 0..n, 0..n, (0..3).permutations(3)).zip(1..).map(|((i, j, k, axes), tag)| {
        let later = axes.into_iter().scan([i, j, k], |corner, axis: usize| {
            corner[axis] += 1;
            Some(number(*corner))
        });
        format!("{tag} 4 2 1 1 {} {}\n", number([i, j, k]), later.format(" "))
    });
    let (nodes, cells) = (nodes.collect_vec(), cells.collect_vec());
    let counted = |lines: Vec<String>| format!("{}\n{}", lines.len(), lines.concat());
    format!(
        "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{}$EndNodes\n$Elements\n{}$EndElements\n",
        counted(nodes),
        counted(cells)
    )
}

#[test]
fn slivers_take_few_iterations_on_any_number_of_ranks() {
    let model = "[subdomain.a]\nmesh = 'a.msh'\nelement = 'p2'\nsplit = 8\ndiffusion = 1\nsource = '1 + x * y'\n\
        [boundary.base]\nwhere = 'x == 0'\nvalue = 0\n[probe.along]\nline = [[0, 0.1, 0], [1, 0.8, 1]]\npoints = 13\n";
    let solve = |method: &str, ranks: usize| {
        let case = Case::new(model).set(format!("solve.relaxation={method}")).ranks(ranks);
        std::fs::write(case.folder.path().join("a.msh"), slivered_mesh(12)).unwrap();
        case.solve()
    };
    let wanted = solve("balancing", 1);
    for got in [1, 8].map(|ranks| solve("multilevel", ranks)) {
        assert_same(&got, &wanted);
        assert!(got.iterations <= 25, "{} iterations", got.iterations);
    }
}

#[test]
fn strong_convection_converges() {
    let flow = ["subdomain.a.diffusion=1e-3", "subdomain.a.capacity=1", "subdomain.a.velocity=[1, 0, 0]"];
    let iterations = compare(SLAB, &[&flow[..], &["subdomain.a.split=4"]].concat(), 2).iterations;
    assert!(iterations <= 80, "{iterations} iterations");
}

#[test]
fn round_off_in_a_thin_plate_fails_only_a_stated_tolerance() {
    let plate = "[subdomain.a]\nbox = [[0, 0, 0], [1, 1, 0.004]]\ncells = [8, 8, 1]\nelement = 'p3'\nsplit = 8\n\
        elasticity = { young = 1e9, poisson = 0 }\n[boundary]\nleft.displacement = { x = 0, y = 0, z = 0 }\n\
        top.pressure = 1e-4\n[probe.tip]\nat = [1, 0.5, 0]\nof = 'disp_z'\n";
    // A cantilever's tip sinks by `p l^4 / (8 E I)`.
    assert_near(Case::new(plate).solve().probe("tip"), -2.34375e-6, 5e-9);
    let strict = Case::new(plate).set("solve.tolerance=1e-12");
    assert!(strict.failure().contains("round-off stalled"));
}
