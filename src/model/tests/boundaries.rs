use super::*;
use crate::model::{Law, Selector};

#[test]
fn selectors_and_laws_are_read() {
    let model = model(&format!(
        "{PLATE}[boundary]
         left = {{ value = '2 * y', rest = false }}
         some = {{ on = ['top', 3], where = 'x < 0.5', influx = 4 }}
         others = {{ rest = true, convection = 5, ambient = 6 }}"
    ));
    let [left, some, others] = &model.boundaries[..] else { panic!() };
    assert!(matches!(&left.selector, Selector::Faces { on: Some(on), condition: None } if on.value == ["left"]));
    assert!(matches!(&left.law, Law::Value(value) if value.value.at([0.0, 3.0, 0.0]) == 6.0));
    let Selector::Faces { on: Some(on), condition: Some(condition) } = &some.selector else { panic!() };
    assert_eq!(on.value, ["top", "3"]);
    assert!(condition.holds_on(&[[0.4; 3]], 0.0) && !condition.holds_on(&[[0.6; 3]], 0.0));
    assert!(matches!(others.selector, Selector::Rest));
    for (boundary, expected) in [(some, [4.0, 0.0, 0.0]), (others, [0.0, 5.0, 6.0])] {
        let Law::Flux { influx, convection, ambient } = &boundary.law else { panic!() };
        assert_eq!([influx, convection, ambient].map(|term| term.value.as_constant().unwrap()), expected);
    }
}

#[test]
fn only_the_star_is_a_wildcard() {
    let selected = |names: &str| {
        let parts = "subdomain = { 'die?' = {}, die1 = {}, die2 = {}, lid1 = {} }";
        let text = format!(
            "defaults = {{ mesh = 'a', diffusion = 1 }}\n{parts}\n[boundary.b]\nvalue = 0\nsubdomain = {names}"
        );
        model(&text).boundaries[0].subdomains.clone()
    };
    assert_eq!(selected("'die*'"), [0, 1, 2]);
    assert_eq!(selected("['*1', 'die1']"), [0, 3]);
    assert_eq!(selected("'d*?'"), [2]);
}

#[test]
fn bad_boundaries_are_refused() {
    assert_refused(
        &format!("{PLATE}[boundary.b]\n"),
        &[
            ("on = 'left'", "m.toml:4: boundary.b: sets no condition"),
            ("value = 0\nconvection = 1\nambient = 2", "contradicts boundary.b.value"),
            ("convection = 1", "needs `ambient`"),
            ("influx = 1\nambient = 1", "without `convection`"),
            ("convection = -1\nambient = 1", "cannot be negative"),
            ("value = 0\nrest = true\nwhere = 'x == 0'", "contradicts boundary.b.rest"),
            ("value = 0\nrest = 'yes'", "true or false"),
            ("value = 0\nwhere = 'x'", "not a condition"),
            ("value = 0\nwhere = 'u > 0'", "cannot depend on `u`"),
            ("value = 0\non = []", "is empty"),
            ("value = 0\nsubdomain = 'plat'", "there is no subdomain `plat`; did you mean `plate`?"),
            ("value = 0\nsubdomain = 'q*'", "the model has plate"),
        ],
    );
}
