use super::*;
use crate::mesh::Order;
use crate::mesh::figure::Resolution;
use crate::model::Element;

fn with(overrides: &[&str]) -> Result<Model, Vec<String>> {
    let main = "include = ['part.toml']\nsubdomain.'v1.5' = { rectangle = [[0, 0], [1, 1]], diffusion = '2 * heat' }";
    let part = "parameters.heat = 3
        defaults = { place = { scale = 2 }, element = 'p1' }
        subdomain.rib = { rectangle = [[1, 0], [2, 1]], diffusion = 1, cells = [4, 4] }";
    try_files(&[("m.toml", main), ("part.toml", part)], overrides)
}

#[test]
fn parameters_and_keys_are_set_in_whichever_file_has_them() {
    for (overrides, expected) in [
        (&["heat=4", "heat = 5"][..], &[1.0, 10.0][..]),
        (&["parameters.heat=1/2"], &[1.0, 1.0]),
        (&["subdomain.rib.diffusion=heat + 1"], &[4.0, 6.0]),
        (&["subdomain.v1.5.diffusion=7"], &[1.0, 7.0]),
        (&["subdomain.\"v1.5\".diffusion='7'"], &[1.0, 7.0]),
        (&["subdomain.*.diffusion=9"], &[9.0, 9.0]),
    ] {
        assert_eq!(conductivities(&with(overrides).unwrap()), expected, "{overrides:?}");
    }
}

#[test]
fn the_list_of_includes_can_be_replaced() {
    let model = try_files(&[("m.toml", &format!("include = ['none.toml']\n{PLATE}"))], &["include=[]"]).unwrap();
    assert_eq!(model.files.len(), 1);
}

#[test]
fn tables_are_made_or_amended_as_needed() {
    let overrides = [
        "solve.tolerance=1e-3",
        "title=A = B",
        "defaults.element=p2",
        "subdomain.rib.place.rotate=90",
        "subdomain.rib.size=0.5",
    ];
    let model = with(&overrides).unwrap();
    assert_eq!((model.solve.tolerance, model.title.as_deref()), (1e-3, Some("A = B")));
    assert!(model.subdomains.iter().all(|subdomain| subdomain.element == Some(Element::Lagrange(Order::Second))));
    let rib = &model.subdomains[0];
    assert_eq!((rib.transform.scale, rib.transform.degrees), (2.0, 90.0));
    assert_eq!(rib.resolution.as_ref().unwrap().value, Resolution::Size(0.5));
    assert_eq!(model.overrides, overrides);
}

#[test]
fn faults_are_placed_at_the_argument() {
    for (argument, expected) in [
        ("heat", "expected KEY=VALUE"),
        ("heat=", "expected KEY=VALUE"),
        ("solve..tolerance=1", "expected KEY=VALUE"),
        ("haet=1", "there is no parameter `haet`; did you mean `heat`?"),
        ("heat=1,5", "unexpected `,`"),
        ("tolerance=1e-3", "set solve.tolerance"),
        ("slove.tolerance=1e-3", "did you mean `solve`?"),
        ("solve.accuracy=-0.01", "positive"),
        ("watch.hot.then=stop", "there is no watch `hot`"),
        ("subdomain.rub.size=1", "did you mean `rib`?"),
        ("subdomain.rib.sise=1", "did you mean `size`?"),
        ("subdomain.rib.cells.0=1", "set it as a whole"),
        ("probe.tip.at=[0, 0]", "there is no probe `tip`"),
    ] {
        let messages = with(&[argument]).unwrap_err();
        assert_messages(&messages, &[expected]);
        assert!(messages[0].starts_with(&format!("--set {argument}: ")), "{messages:?}");
    }
}
