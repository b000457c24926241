//! Cells that are assembled in bundles give what they give one at a time.

use super::{Case, assert_near};

/// A coefficient that names `u` makes the cells go one at a time.
#[test]
fn batches_agree_with_single_cells() {
    let shapes = [
        ("disk = { center = [0, 0], radius = 1 }\nsize = 0.3", "[[\"2 + x\", \"y / 3\"], [\"y / 3\", 1]]"),
        ("box = [[0, 0, 0], [1, 2, 1]]\ncells = [3, 2, 3]", "[[3, 1, 0], [1, 2, 0.5], [0, 0.5, 1]]"),
        ("box = [[0, 0, 0], [1, 2, 1]]\ncells = [3, 2, 3]", "\"2 + sin(x * z + y)\""),
    ];
    for ((shape, diffusion), element) in itertools::iproduct!(shapes, ["p1", "p2"]) {
        let [bundled, single] = ["", "+ 0 * u"].map(|suffix| {
            let model = format!(
                "[subdomain.a]\n{shape}\nelement = '{element}'\ndiffusion = {diffusion}\nsource = 'exp(x) + t'\n\
                 capacity = '2 + y'\ninitial = 'x'\nreaction = '1 + x^2 {suffix}'\n\
                 [boundary.held]\nwhere = 'x > 0.5'\nvalue = 'y'\n[time]\nend = 0.3\nstep = 0.1\n\
                 [solve]\ntolerance = 1e-11\n[probe.squares]\nreduce = 'integral'\nof = 'u^2'"
            );
            Case::new(&model).solve()
        });
        assert_near(bundled.probe("squares") / single.probe("squares"), 1.0, 1e-9);
        assert_near(bundled.boundaries["held"].flow / single.boundaries["held"].flow, 1.0, 1e-9);
    }
}
