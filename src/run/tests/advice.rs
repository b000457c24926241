//! Each feature of a part gets a mesh that pays, or a method that suits it, and `check` names it as the reason.

use super::*;
use crate::run::Overview;

const SQUARE: &str = "rectangle = [[0, 0], [1, 1]]";
const L_SHAPE: &str = "polygon = [[0, 0], [1, 0], [1, 1], [-1, 1], [-1, -1], [0, -1]]";

/// One part, whose rim is held at its known solution.
fn known(keys: &str, exact: &str) -> Case {
    Case::new(&format!(
        "[subdomain.a]\n{keys}\ndiffusion = 1\nexact = '{exact}'\n[boundary.rim]\nrest = true\nvalue = '{exact}'"
    ))
}

impl Case {
    fn check(&self, ranks: usize) -> Overview {
        let census = Census { machine: Machine { total_memory: 8e9, rank_memory: 8e9 }, seat: Default::default() };
        let overview =
            local::run(ranks, 0, async |bus| crate::run::check(bus, &census, &self.job).await).swap_remove(0);
        overview.unwrap_or_else(|fault| panic!("{fault}")).expect("the root has the overview")
    }

    /// All of its advice, a line each.
    fn advice(&self) -> String {
        self.check(1).advice.iter().map(|it| format!("{} {}: {}\n", it.key, it.value, it.reason)).collect()
    }
}

/// The advised mesh is so many `times` more accurate than one of this uniform `size`, which has no fewer unknowns.
#[track_caller]
fn assert_pays(case: Case, reason: &str, size: f64, times: f64) {
    assert!(case.advice().contains(reason), "{}", case.advice());
    let (advised, uniform) = (case.solve(), case.set(format!("subdomain.a.size={size}")).solve());
    let [own, plain] = [&advised, &uniform].map(|summary| (summary.error.unwrap().l2, summary.unknowns));
    assert!(times * own.0 < plain.0 && own.1 <= plain.1, "{own:?} against {plain:?}");
}

#[test]
fn a_reentrant_corner_is_graded() {
    let exact = "(x^2 + y^2)^(1/3) * sin(2 / 3 * (mod(atan2(y, x) + 0.1, 2 * pi) - 0.1))";
    assert_pays(known(L_SHAPE, exact), "re-entrant corner", 0.038, 10.0);
    assert!(!known("disk = { center = [0, 0], radius = 1 }", "x").advice().contains("corner"));
}

#[test]
fn a_source_far_narrower_than_a_cell_is_found_wherever_the_part_is_placed() {
    let squared = "((x - 0.3037)^2 + (y - 0.6119)^2)";
    let (bump, turned) =
        (format!("exp(-1e5 * {squared})"), "place = { scale = 0.001, rotate = 90, translate = [1, 0] }");
    for shape in [SQUARE.to_owned(), format!("polygon = [[0, 0], [1000, 0], [1000, 1000], [0, 1000]]\n{turned}")] {
        let keys = format!("{shape}\nsource = '(4e5 - 4e10 * {squared}) * {bump}'");
        assert_pays(known(&keys, &bump), "sharp source", 0.012, 30.0);
    }
}

#[test]
fn a_thin_layer_gets_thin_cells_which_refine_still_halves() {
    let case = || known(&format!("{SQUARE}\nreaction = 1e6"), "exp(-1000 * x)");
    assert_pays(case(), "layer is 0.001 thick", 0.015, 30.0);
    let [plain, refined] = [0, 1].map(|times| case().refine(times).solve().error.unwrap().l2);
    assert_near(plain / refined, 8.0, 2.0);
}

#[test]
fn waves_get_enough_cells_or_a_warning() {
    let case = || known("rectangle = [[0, 0], [1, 0.01]]\nreaction = -90000", "sin(300 * x)");
    assert!(case().advice().contains("waves are 0.021 long"));
    let summary = case().solve();
    assert!(summary.error.unwrap().l2 < 1e-3 && summary.warnings.is_empty(), "{summary:?}");
    assert!(case().set("subdomain.a.cells=[60, 1]").check(1).warnings.iter().any(|it| it.contains("unreliable")));
}

#[test]
fn the_method_follows_the_features_and_what_the_user_set_is_not_advised() {
    let block = |keys: &str| known(&format!("box = [[0, 0, 0], [1, 1, 1]]\ncells = [11, 11, 11]\n{keys}"), "0");
    assert!(block("").advice().contains("relaxation multilevel: in 3D"));
    let swift = || block("velocity = [1e5, 0, 0]\ncapacity = 1");
    assert!(
        swift().advice().contains("relaxation balancing: multigrid would be slower, with a cell Peclet number of 4300")
    );
    let given = swift().set("solve.relaxation=multilevel").set("subdomain.a.element=p1").set("subdomain.a.split=3");
    assert_eq!(given.check(1).advice.iter().map(|it| it.key).collect::<Vec<_>>(), ["acceleration"]);
}

#[test]
fn a_large_part_spreads_over_the_ranks_in_proportion_to_their_strength() {
    let case = Case::new(
        "[defaults]\ndiffusion = 1\nelement = 'p1'\nsplit = 4\ncells = [4, 4]\n[boundary.left]\nvalue = 0\n[subdomain]
        large = { rectangle = [[0, 0], [1, 1]], cells = [60, 60], split = 30 }\nsmall.rectangle = [[1, 0], [2, 1]]",
    );
    let ranks = |strengths: [f64; 3]| {
        let check = async |bus: &Bus<'_>| {
            let seat = crate::adviser::Seat { strength: strengths[bus.rank()], ..Default::default() };
            crate::run::check(
                bus,
                &Census { machine: Machine { total_memory: 8e9, rank_memory: 8e9 }, seat },
                &case.job,
            )
            .await
        };
        let overview = local::run(3, 0, check).swap_remove(0).unwrap().unwrap();
        ["large", "small"].map(|name| overview.subdomains[name].ranks.clone())
    };
    assert_eq!(ranks([1.0, 1.0, 1.0]), [vec![0, 1, 2], vec![2]]);
    assert_eq!(ranks([1.0, 1.0, 0.001]), [vec![0, 1], vec![1]]);
}
