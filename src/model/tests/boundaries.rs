use super::*;
use crate::expr::Field;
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
    assert!(matches!(left.laws.get(&Field::U), Some(Law::Value(value)) if value.value.at([0.0, 3.0, 0.0]) == 6.0));
    let Selector::Faces { on: Some(on), condition: Some(condition) } = &some.selector else { panic!() };
    assert_eq!(on.value, ["top", "3"]);
    assert!(condition.holds_on(&[[0.4; 3]], 0.0) && !condition.holds_on(&[[0.6; 3]], 0.0));
    assert!(matches!(others.selector, Selector::Rest));
    let (Some(Law::Flux(some)), Some(Law::Flux(others))) = (some.laws.get(&Field::U), others.laws.get(&Field::U))
    else {
        panic!()
    };
    assert_eq!((some.influx.as_ref().map(constant), some.convection.is_none()), (Some(4.0), true));
    assert_eq!(others.convection.as_ref().unwrap().each_ref().map(constant), [5.0, 6.0]);
}

#[test]
fn radiation_shares_the_ambient_unless_it_has_its_own() {
    let model = model(&format!(
        "absolute_zero = -273.15\n{PLATE}[boundary]
         top = {{ radiation = 1, ambient = -20 }}
         left = {{ radiation = 2, ambient = 20, convection = 'abs(u)', radiation_ambient = -270 }}"
    ));
    let radiation = model.boundaries.iter().map(|boundary| {
        let Some(Law::Flux(law)) = boundary.laws.get(&Field::U) else { panic!() };
        law.radiation.as_ref().unwrap().each_ref().map(constant)
    });
    assert_eq!(radiation.collect::<Vec<_>>(), [[1.0, -20.0], [2.0, -270.0]]);
    assert_eq!(model.absolute_zero, Some(-273.15));
    assert_refused(
        &format!("absolute_zero = 0\n{PLATE}[boundary.b]\n"),
        &[
            ("radiation = 1", "needs `ambient`"),
            ("radiation = -1\nambient = 1", "cannot be negative"),
            ("radiation = 1\nambient = -1\nconvection = 1", "-1 is below `absolute_zero`"),
            ("influx = 1\nradiation_ambient = 1", "without `radiation`"),
            ("value = 1\nradiation = 1", "contradicts"),
        ],
    );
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
            ("radiation = 1\nambient = 1", "needs `absolute_zero`"),
            ("value = 'u'", "cannot depend on `u`"),
            ("value = 0\npressure = 1", "none of the boundary's subdomains has `elasticity`"),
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
