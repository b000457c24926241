//! Neither the ranks nor the cuts change the answer.

use super::{Case, Summary, assert_near};

const PLANE: &str = r#"
    [defaults]
    source = "1 + x * y"
    [subdomain]
    a = { rectangle = [[0, 0], [1, 1]], diffusion = 1, cells = [70, 70], element = "p1" }
    b = { rectangle = [[1, 0], [2, 1]], diffusion = 300, cells = [50, 70], element = "p1" }
    c = { rectangle = [[0, 1], [1.6, 2]], holes = [{ disk = { center = [0.8, 1.5], radius = 0.3 } }], diffusion = [2, 9], size = 0.04 }
    d = { disk = { center = [0.8, 1.5], radius = 0.3 }, diffusion = 0.01, reaction = 1, size = 0.05, element = "p1" }
    [boundary]
    left = { value = "y" }
    top = { convection = 3, ambient = 1 }
    [probe]
    corner = { at = [1, 1] }
    slope = { at = [0.5, 0.5], of = "flux_x" }
    peak = { reduce = "max" }
    across = { reduce = "mean", interface = "c|d" }
"#;

const SOLID: &str = r#"
    [subdomain]
    a = { box = [[0, 0, 0], [1, 1, 0.5]], diffusion = 1, cells = [9, 9, 4], element = "p2" }
    b = { box = [[0, 1, 0], [1, 2, 0.5]], diffusion = 40, cells = [9, 5, 4], element = "p2" }
    c = { box = [[0.3, 0.6, 0.5], [0.8, 1.3, 0.7]], diffusion = 1e3, total_source = 2, cells = [7, 8, 3], element = "p1" }
    [boundary]
    bottom = { value = 0 }
    top = { convection = 1, ambient = 3 }
    [probe]
    inside = { at = [0.5, 1, 0.25] }
    total = { reduce = "integral" }
"#;

/// Every kind of physics at once.
const EVERYTHING: &str = r#"
    absolute_zero = -273.15
    [defaults]
    capacity = 5
    initial = 20
    elasticity = { young = "1e3 - u", poisson = 0.3, expansion = 1e-4, reference = 20, plane = "strain" }
    split = 3
    [subdomain]
    a = { rectangle = [[0, 0], [1, 1]], diffusion = "1 + u / 100", cells = [9, 8], total_source = "900 * pulse(t, 1, 0.25)", substeps = 2 }
    b = { rectangle = [[1, 0], [2, 1]], diffusion = 3, cells = [7, 6], element = "p1" }
    c = { rectangle = [[0, 1], [2, 1.3]], diffusion = 0.1, velocity = [4, 0], cells = [15, 4], element = "fd" }
    [interface."a|b"]
    resistance = 0.1
    mechanical = "sliding"
    [boundary]
    left = { value = 20, subdomain = "c" }
    bottom = { radiation = 1e-8, ambient = 0 }
    [probe]
    peak = { reduce = "max", over_time = "max" }
    stress = { at = [0.7, 0.4], of = "von_mises" }
    swelling = { at = [2, 0.5], of = "1e3 * disp_x" }
    [time]
    end = 0.4
    step = 0.1
"#;

#[track_caller]
fn assert_same(got: &Summary, wanted: &Summary, within: f64) {
    let numbers = |summary: &Summary| {
        let probes = summary.probes.values().map(|probe| probe.values()[0]);
        let flows = summary
            .boundaries
            .values()
            .map(|out| out.flow)
            .chain(summary.interfaces.values().map(|across| across.flow));
        probes
            .chain(flows)
            .chain(summary.subdomains.values().flat_map(|range| [range.min, range.max]))
            .collect::<Vec<_>>()
    };
    assert_eq!((got.unknowns, numbers(got).len()), (wanted.unknowns, numbers(wanted).len()));
    numbers(got)
        .into_iter()
        .zip(numbers(wanted))
        .for_each(|(got, wanted)| assert_near(got, wanted, within * wanted.abs().max(1.0)));
}

#[test]
fn one_to_seven_ranks_and_many_more_agree() {
    for model in [PLANE, SOLID] {
        let alone = Case::new(model).solve();
        for ranks in [2, 3, 4, 5, 6, 7, 64] {
            let summary = Case::new(model).ranks(ranks).solve();
            assert_same(&summary, &alone, 1e-9);
            assert_eq!(summary.iterations, alone.iterations);
            assert!(ranks < 7 || summary.subdomains["a"].ranks.len() > 1, "a large subdomain is spread");
        }
    }
}

#[test]
fn all_physics_together_agrees_on_any_ranks() {
    let alone = Case::new(EVERYTHING).solve();
    [2, 3, 7].into_iter().for_each(|ranks| assert_same(&Case::new(EVERYTHING).ranks(ranks).solve(), &alone, 1e-6));
    assert_same(&Case::new(EVERYTHING).set("defaults.split=1").solve(), &alone, 1e-5);
}

#[test]
fn any_split_agrees() {
    for model in [PLANE, SOLID] {
        let split = |pieces: usize| {
            Case::new(model).set(format!("defaults.split={pieces}")).set("solve.tolerance=1e-10").ranks(3).solve()
        };
        let whole = split(1);
        [2, 7, 150].into_iter().for_each(|pieces| assert_same(&split(pieces), &whole, 1e-8));
    }
}
