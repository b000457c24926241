//! Thin layers converge quickly, and to the right values.

use itertools::iproduct;

use super::{Case, assert_near};

#[test]
fn a_film_between_plates_is_a_resistance_in_series() {
    for (thickness, k, cells, ranks) in iproduct!([1e-4, 1e-6], [1e-6, 1e-3, 1.0, 1e4], [47, 60], [1, 3]) {
        let top = 0.3 + thickness;
        let model = format!(
            "[defaults]\nelement = 'p1'\n[subdomain]\n\
             a = {{ rectangle = [[0, 0], [1, 0.3]], diffusion = 1, cells = [60, 20] }}\n\
             film = {{ rectangle = [[0, 0.3], [1, {top}]], diffusion = {k:e}, cells = [{cells}, 2] }}\n\
             b = {{ rectangle = [[0, {top}], [1, 0.6]], diffusion = 2, cells = [60, 20] }}\n\
             [boundary]\nbottom = {{ subdomain = 'a', value = 0 }}\ntop = {{ subdomain = 'b', value = 1 }}\n\
             [probe.below]\nat = [0.37, 0.2]\n"
        );
        let summary = Case::new(&model).ranks(ranks).solve();
        let exact = 0.2 / (0.3 + thickness / k + (0.6 - top) / 2.0);
        assert_near(summary.probe("below"), exact, 1e-7 * exact);
        assert!(summary.iterations < 40, "{} iterations at {thickness} and {k}", summary.iterations);
    }
}
