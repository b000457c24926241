//! Each feature of a part gets a mesh that pays, or a method that suits it, and `check` names it as the reason.

use super::*;
use crate::adviser::Seat;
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
        self.check_on(&vec![Seat::default(); ranks], Conditions::INSTANT)
    }

    fn check_on(&self, seats: &[Seat], conditions: Conditions) -> Overview {
        let machine = Machine { total_memory: self.memory, rank_memory: self.memory };
        let check =
            async |bus: &Bus<'_>| crate::run::check(bus, &Census { machine, seat: seats[bus.rank()] }, &self.job).await;
        let overview = local::simulate(seats.len(), 0, conditions, check).results.swap_remove(0);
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
fn the_faint_tail_of_a_neighbours_source_is_no_peak() {
    let sharp = |centre: f64| {
        let overview = Case::new(&format!(
            "[defaults]\ndiffusion = 1\nsource = 'exp(-2000 * ((x - {centre})^2 + (y - 0.5)^2))'\n[boundary.left]\nvalue = 0
            [subdomain]\na.{SQUARE}\nb.rectangle = [[1, 0], [2, 1]]"
        ))
        .check(1);
        overview
            .advice
            .into_iter()
            .filter(|it| it.reason.contains("sharp source"))
            .flat_map(|it| it.names)
            .collect::<Vec<_>>()
    };
    assert_eq!(sharp(1.2), ["b"]);
    assert_eq!(sharp(1.01), ["a", "b"]);
}

#[test]
fn a_narrow_beam_and_a_narrow_hot_spot_keep_their_heat() {
    let plate = format!("[probe.heat]\nreduce = 'integral'\n[subdomain.a]\n{SQUARE}\ndiffusion = 1\nelement = 'p1'");
    let beam = Case::new(&format!(
        "{plate}\n[boundary]\nbottom.value = 0\ntop.influx = 'exp(-((x - 0.4137) / 0.001)^2) / 0.001 / sqrt(pi)'"
    ));
    assert_near(beam.solve().boundaries["bottom"].flow, 1.0, 1e-3);
    let spot = Case::new(&format!(
        "time = {{ end = 1, step = 1 }}\n{plate}\ncapacity = 1
        initial = 'exp(-((x - 0.4137)^2 + (y - 0.52)^2) / 4e-6) / 4e-6 / pi'"
    ));
    assert_near(spot.solve().probe("heat"), 1.0, 2e-2);
}

#[test]
fn a_narrow_held_strip_and_a_narrow_good_conductor_have_their_spreading_resistance() {
    let plate = format!("[boundary.bottom]\nsubdomain = 'a'\nvalue = 0\n[subdomain.a]\n{SQUARE}\ndiffusion = 1");
    let held = |height: f64| format!("[boundary.hot]\nwhere = 'y == {height} && 0.4995 <= x <= 0.5005'\nvalue = 1");
    let chip = "[subdomain.chip]\nrectangle = [[0.4995, 1], [0.5005, 1.001]]\ndiffusion = 1e4\ncells = [4, 4]";
    let resistance = 1.0 - (std::f64::consts::FRAC_PI_2 * 1e-3).sin().ln() / std::f64::consts::PI;
    for rest in [held(1.0), format!("{chip}\n{}", held(1.001))] {
        let summary = Case::new(&format!("{plate}\n{rest}")).solve();
        assert_near(summary.boundaries["bottom"].flow * resistance, 1.0, 3e-3);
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
    assert!(case().set("subdomain.a.cells=[60, 1]").check(1).warnings.iter().any(|it| it.contains("too coarse")));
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

const LOPSIDED: &str = "[defaults]\ndiffusion = 1\nelement = 'p1'\nsplit = 4\ncells = [4, 4]\n[boundary.left]\nvalue = 0
    [subdomain]\nlarge = { rectangle = [[0, 0], [1, 1]], cells = [60, 60], split = 30 }\nsmall.rectangle = [[1, 0], [2, 1]]";

fn ranks_of_parts(overview: &Overview) -> [Vec<usize>; 2] {
    ["large", "small"].map(|name| overview.subdomains[name].ranks.clone())
}

#[test]
fn a_large_part_spreads_over_the_ranks_in_proportion_to_their_strength() {
    let ranks = |strengths: [f64; 3]| {
        let seats = strengths.map(|strength| Seat { strength, ..Seat::default() });
        ranks_of_parts(&Case::new(LOPSIDED).check_on(&seats, Conditions::INSTANT))
    };
    assert_eq!(ranks([1.0, 1.0, 1.0]), [vec![0, 1, 2], vec![2]]);
    assert_eq!(ranks([1.0, 1.0, 0.001]), [vec![0, 1], vec![1]]);
}

#[test]
fn only_a_long_run_measures_its_ranks_and_spares_the_one_that_proves_slow() {
    let ranks = |steps: usize, slowness: fn(usize, f64) -> f64| {
        let settings = ["defaults.capacity=1", "defaults.initial=0", "time.step=1"];
        let case = settings.iter().fold(Case::new(LOPSIDED), Case::set).set(format!("time.end={steps}"));
        let conditions = Conditions { slowness: Some(slowness), ..Conditions::CLUSTER };
        ranks_of_parts(&case.check_on(&[Seat { has_own_cores: true, ..Seat::default() }; 2], conditions))
    };
    assert_eq!(ranks(5, |rank, _| [1.0, 1e6][rank]), [vec![0, 1], vec![1]]);
    assert_eq!(ranks(40_000, |rank, _| [1.0, 1e6][rank]), [vec![0], vec![0]]);
    assert_eq!(ranks(40_000, |rank, _| [1e6, 1.0][rank]), [vec![1], vec![1]]);
}
