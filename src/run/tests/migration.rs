//! Pieces leave a rank that has become slow: the run ends sooner, with the same answer.

use super::*;
use crate::adviser::Seat;

const MODEL: &str = "[parameters]\npower = 9\n[defaults]\ndiffusion = 1\ncapacity = 1\ninitial = 'x'\nsplit = 6\nelement = 'p1'
    [subdomain.a]\nrectangle = [[0, 0], [1, 1]]\ncells = [8, 8]\nsource = 'power * pulse(t, 0.7, 0.4)'
    [subdomain.b]\nrectangle = [[1, 0], [2, 1]]\ncells = [7, 7]
    [boundary.cold]\nwhere = 'x == 0'\nvalue = 0\n[time]\nend = 1\nstep = 0.025\nwrite_every = 5\n[solve]\ntolerance = 1e-11
    [probe]\nend = { at = [1.3, 0.4] }\nmean = { reduce = 'mean', over_time = 'mean' }
    [watch.early]\nall = { b = 'max_u > 0' }
    [watch.late]\nall = { a = 't > 0.75', b = 'mean_u > 0' }\nthen = { set = { power = 2 } }";

/// The summary, the virtual seconds and the written fields, where the second rank becomes four times slower.
fn beside_laggard(case: &Case) -> (Summary, f64, Vec<f64>) {
    let seat = Seat { has_own_cores: true, ..Seat::default() };
    let census = Census { machine: Machine { total_memory: 8e9, rank_memory: 8e9 }, seat };
    let slowness = |rank: usize, now: f64| if rank == 1 && now > 0.5 { 2e5 } else { 5e4 };
    let (conditions, output) =
        (Conditions { slowness: Some(slowness), ..Conditions::CLUSTER }, case.folder.path().join("out.hdf"));
    let solve = async |bus: &Bus<'_>| crate::run::solve(bus, &census, &case.job, &output).await;
    let mut outcome = local::simulate(case.ranks, 0, conditions, solve);
    let summary = outcome.results.swap_remove(0).unwrap().unwrap();
    assert_eq!(summary.status, Status::Converged, "{:?}", summary.reason);
    let file = hdf5::File::open(&output).unwrap();
    let read = |name: &str| file.dataset(&format!("VTKHDF/PointData/{name}")).unwrap().read_raw::<f64>().unwrap();
    (summary, outcome.seconds(), [read("u"), read("flux")].concat())
}

#[test]
fn a_move_shortens_the_run_and_changes_no_value() {
    let solid = "defaults.elasticity={ young = 1, poisson = 0.3, plane = 'stress', expansion = 0.1, reference = 0 }";
    let variants: [(usize, &[&str]); 5] = [
        (2, &[]),
        (5, &["defaults.diffusion='1 + u / 9'", "time.scheme=backward-euler"]),
        (2, &["subdomain.b.substeps=2"]),
        (3, &[solid, "solve.relaxation=multilevel", "probe.end.of=disp_x"]),
        (2, &["solve.relaxation=robin"]),
    ];
    let mut has_other_ranks = false;
    for (ranks, settings) in variants {
        let mut case = settings.iter().fold(Case::new(MODEL).ranks(ranks), Case::set);
        let (moved, shorter, fields) = beside_laggard(&case);
        case.job.stays_in_place = true;
        let (stayed, longer, same_fields) = beside_laggard(&case);
        assert!(
            moved.migrations > 0 && stayed.migrations == 0 && 1.2 * shorter < longer,
            "{settings:?}: {shorter} {longer}"
        );
        has_other_ranks |= moved.subdomains.values().zip(stayed.subdomains.values()).any(|(a, b)| a.ranks != b.ranks);
        ["end", "mean"].into_iter().for_each(|probe| assert_near(moved.probe(probe), stayed.probe(probe), 1e-8));
        assert_near(moved.boundaries["cold"].flow, stayed.boundaries["cold"].flow, 1e-7);
        assert_eq!(
            ["early", "late"].map(|it| moved.watches[it].time),
            ["early", "late"].map(|it| stayed.watches[it].time)
        );
        itertools::zip_eq(fields, same_fields).for_each(|(value, same)| assert_near(value, same, 1e-5));
    }
    assert!(has_other_ranks);
}
