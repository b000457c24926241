//! Convection that dominates diffusion.

use itertools::iproduct;

use super::{Case, assert_near};

#[test]
fn an_unresolved_layer_at_the_outlet_does_not_oscillate() {
    let model = r#"
        [defaults]
        diffusion = 1e-5
        capacity = 2
        velocity = [1, 0]
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], cells = [11, 9], split = 3 }
        b = { rectangle = [[1, 0], [2, 1]], cells = [14, 13], split = 4 }
        [boundary]
        left = { value = 0 }
        right = { value = 1 }
        [probe.upstream]
        at = [1.6, 0.5]
    "#;
    for element in ["p1", "p2", "fd"] {
        let summary = Case::new(model).set(format!("defaults.element={element}")).ranks(3).solve();
        let range = &summary.subdomains["b"];
        assert!(range.min > -0.02 && range.max < 1.02, "{element}: {range:?}");
        assert_near(summary.probe("upstream"), 0.0, 1e-3);
    }
}

#[test]
fn an_inlet_without_a_value_is_warned_of() {
    let model = "[subdomain.a]\nrectangle = [[0, 0], [1, 1]]\ndiffusion = 1e-4\ncapacity = 1\nvelocity = [0, 1]\nreaction = 1\n";
    assert!(Case::new(model).solve().warnings[0].contains("give that inlet a `value`"));
    assert!(Case::new(&format!("{model}[boundary.bottom]\nvalue = 1")).solve().warnings.is_empty());
}

#[test]
fn what_enters_is_carried_across_an_interface_from_either_side() {
    let model = r#"
        [defaults]
        diffusion = 1e-4
        capacity = 2
        velocity = [3, 0]
        source = 12
        exact = "2 * x + y"
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], cells = [5, 4] }
        b = { rectangle = [[1, 0], [2, 1]] }
        [boundary]
        left = { value = "y" }
        right = { value = "4 + y" }
        top = { influx = 1e-4 }
        bottom = { influx = -1e-4 }
    "#;
    for (element, cells) in iproduct!(["p1", "p2"], ["[3, 3]", "[9, 7]"]) {
        let summary = Case::new(model)
            .set(format!("defaults.element={element}"))
            .set(format!("subdomain.b.cells={cells}"))
            .solve();
        assert!(summary.error.unwrap().max < 1e-7 && summary.balance < 1e-7, "{element}, {cells}: {summary:?}");
        assert_near(summary.interfaces["a|b"].flow, -2e-4, 1e-8);
    }
}
