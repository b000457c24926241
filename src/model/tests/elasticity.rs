use super::*;
use crate::model::{Plane, Selector};

const SQUARE: &str = "[subdomain.a]\nrectangle = [[0, 0], [1, 1]]\n";
const STEEL: &str = "elasticity = { young = 1, poisson = 0.3, plane = 'strain' }\n";

const MIXED: &str = "[defaults]
    mesh = 'a'
    diffusion = 1
    source = 5
    elasticity = { young = 1, poisson = 0.1, expansion = 7, reference = 20, plane = 'Stress' }
    [material.steel]
    elasticity = { young = 2, poisson = 0.2 }
    [subdomain]
    both = { material = 'steel', elasticity = { young = 3, body_force = [0, -9] } }
    cold = { diffusion = false }
    fluid = { elasticity = false }\n";

#[test]
fn keys_are_inherited_one_by_one() {
    let model = model(MIXED);
    let [both, cold, fluid] = &model.subdomains[..] else { panic!() };
    let terms = |subdomain: &Subdomain| -> Vec<f64> {
        subdomain.elasticity.as_ref().unwrap().expressions().map(|term| term.0.as_constant().unwrap()).collect()
    };
    assert_eq!((terms(both), terms(cold)), (vec![3.0, 0.2, 7.0, 20.0, 0.0, -9.0], vec![1.0, 0.1]));
    assert_eq!(both.elasticity.as_ref().unwrap().plane.as_ref().unwrap().value, Plane::Stress);
    assert!(both.heat().is_some() && cold.heat().is_none() && fluid.elasticity.is_none());
}

#[test]
fn probes_are_narrowed_to_the_parts_that_have_their_fields() {
    let model = model(&format!(
        "{MIXED}[probe]
         u = {{ reduce = 'max' }}
         stress = {{ reduce = 'max', of = 'stress_zz', subdomain = '*' }}
         mixed = {{ reduce = 'max', of = 'disp_x * flux_x' }}
         volume = {{ reduce = 'integral', of = 1 }}"
    ));
    let narrowed: Vec<_> = model.probes.iter().map(|probe| probe.subdomains.as_deref()).collect();
    assert_eq!(narrowed, [Some(&[0, 2][..]), Some(&[0, 1]), Some(&[0]), None]);
    assert_refused(MIXED, &[("[probe.p]\nat = [0, 0]\nsubdomain = 'cold'", "`cold` does not have `diffusion`")]);
}

#[test]
fn supports_are_read() {
    let model = model(&format!(
        "{SQUARE}{STEEL}[boundary]
         pin = {{ at = [1, 0], displacement.y = 2 }}
         top = {{ displacement.x = 3, traction = [0, 4], pressure = 5 }}"
    ));
    let [pin, top] = &model.boundaries[..] else { panic!() };
    assert!(matches!(pin.selector, Selector::At([1.0, 0.0, 0.0])) && pin.laws.is_empty());
    let displacement = &pin.support.as_ref().unwrap().displacement;
    assert_eq!(displacement.each_ref().map(|it| it.as_ref().map(constant)), [None, Some(2.0), None]);
    let terms = top.support.as_ref().unwrap().expressions().map(|term| term.0.as_constant().unwrap());
    assert_eq!(terms.collect::<Vec<_>>(), [3.0, 0.0, 4.0, 5.0]);
}

#[test]
fn plane_belongs_to_cartesian_2d() {
    let without = "elasticity = { young = 1, poisson = 0.3 }";
    let cube = "[subdomain.a]\nbox = [[0, 0, 0], [1, 1, 1]]\n";
    let round = "coordinates = 'axisymmetric'\n";
    assert!(model(&format!("{round}{SQUARE}{without}")).is_axisymmetric);
    assert!(model(&format!("[subdomain.a]\nmesh = 'a'\n{without}")).dim.is_none());
    assert_refused(SQUARE, &[(without, "needs `plane` in 2D")]);
    assert_refused(cube, &[(STEEL, "`plane` is for 2D")]);
    assert_refused(&format!("{round}{SQUARE}"), &[(STEEL, "does not apply in axisymmetric")]);
    assert_refused(&format!("{round}{cube}"), &[(without, "\"axisymmetric\" is for 2D")]);
}

#[test]
fn bad_elasticity_is_refused() {
    assert_refused(
        &format!("{SQUARE}elasticity.plane = 'stress'\n"),
        &[
            ("elasticity.young = 1", "has no `poisson`"),
            ("elasticity.young = 1\nelasticity.nu = 0.3", "did you mean `poisson`?"),
            ("elasticity.young = 0\nelasticity.poisson = 0", "must be positive"),
            ("elasticity.young = 1\nelasticity.poisson = 0.5", "below 0.5, but is 0.5"),
            ("elasticity.young = 'u'\nelasticity.poisson = 0", "cannot depend on `u`"),
        ],
    );
    assert_refused(
        &format!("[defaults]\n{STEEL}{SQUARE}"),
        &[
            ("source = 1", "no effect on a purely elastic part"),
            ("elasticity.expansion = 1", "no effect on a purely elastic part"),
            ("diffusion = 1\nelasticity.expansion = 1", "has no `reference`"),
            ("diffusion = 1\nelasticity.reference = 1", "without `expansion`"),
            ("elasticity = true", "a table in braces, or false"),
            ("diffusion = false\nelasticity = false", "give it one of the two"),
            ("[subdomain.b]\nmesh = 'b'\ndiffusion = 1", "subdomain.a: has no `diffusion`"),
            ("[probe.p]\nat = [0, 0]", "no subdomain has `diffusion`"),
            ("[probe.p]\nat = [0, 0]\nof = 'disp_z'", "is for 3D"),
        ],
    );
    assert_refused(
        &format!("{SQUARE}{STEEL}[boundary.b]\n"),
        &[
            ("value = 0", "none of the boundary's subdomains has `diffusion`"),
            ("displacement = 0", "as in { x = 0, y = 0 }"),
            ("displacement.z = 0", "is for 3D"),
            ("pressure = 'u'", "cannot depend on `u`"),
            ("pressure = 1\ndisplacement = { x = 0, y = 0 }", "fixes every component"),
            ("at = [0, 0]\ntraction = [1, 0]", "takes only `displacement`"),
            ("at = [0, 0]\non = 'top'\ndisplacement.x = 0", "contradicts"),
        ],
    );
}
