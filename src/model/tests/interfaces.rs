use super::*;
use crate::expr::{Values, Variable};
use crate::model::{Extent, InterfaceId, Joint, ProbeKind};

const PARTS: &str = "defaults = { mesh = 'a.msh', diffusion = 1, elasticity = { young = 1, poisson = 0 } }
    subdomain = { board = {}, die1 = {}, die2 = {}, gas.elasticity = false, rib.diffusion = false }\n";

#[test]
fn sides_and_laws_are_read() {
    let model = model(&format!(
        "{PARTS}[interface]
         glue = {{ between = ['die*', 'board'], where = 'x < 1', gap = 0.1, resistance = 2, mechanical = 'Sliding' }}
         'gas|board' = {{ transfer = 'ua - 2 * ub', source = 'u', relaxation = 'balancing' }}
         rest = {{ between = ['d*', 'die1'], ratio = 3, jump = -4 }}"
    ));
    let [glue, named, rest] = &model.interfaces[..] else { panic!() };
    assert_eq!((&glue.between, glue.gap, glue.mechanical), (&[vec![1, 2], vec![0]], Some(0.1), Joint::Sliding));
    assert_eq!((&named.between, &rest.between), (&[vec![3], vec![0]], &[vec![2], vec![1]]));
    let values = Values::default().with(Variable::Ua, 7.0).with(Variable::Ub, 1.0).with(Variable::U, 4.0);
    let terms = [glue, named, rest].map(|it| it.expressions().map(|term| term.0.eval(&values)).collect::<Vec<_>>());
    assert_eq!(terms, [&[2.0, 1.0, 0.0][..], &[5.0, 4.0], &[0.0, 3.0, -4.0]]);
    let declared = |a, b| model.interfaces_between(a, b).map(|found| found.0).collect::<Vec<_>>();
    assert_eq!([declared(0, 2), declared(2, 0), declared(1, 2), declared(1, 3)], [&[0][..], &[0], &[2], &[]]);
    let names = [InterfaceId::Declared(0), InterfaceId::Found(0, 4)].map(|id| model.interface_name(id));
    assert_eq!(names, ["glue", "board|rib"]);
}

#[test]
fn probes_find_declared_interfaces() {
    for (name, expected) in [
        ("piece", InterfaceId::Declared(0)),
        ("board|die1", InterfaceId::Found(0, 1)),
        ("board|gas", InterfaceId::Declared(1)),
    ] {
        let model = model(&format!(
            "{PARTS}interface.piece = {{ between = ['board', 'die1'], where = 'x < 1' }}
             interface.film = {{ between = ['gas', 'board'] }}
             probe.p = {{ reduce = 'max', interface = '{name}' }}"
        ));
        assert!(
            matches!(model.probes[0].kind, ProbeKind::Reduce { over: Extent::Interface(id), .. } if id == expected)
        );
    }
}

#[test]
fn a_parameter_named_like_a_side_works_everywhere_but_on_interfaces() {
    let start = "parameters.ua = 3\ndefaults = { mesh = 'a', diffusion = 'ua' }\nsubdomain = { a = {}, b = {} }\n";
    assert_eq!(conductivities(&model(&format!("{start}interface.'a|b'.jump = 'ub'"))), [3.0, 3.0]);
    assert_refused(start, &[("interface.'a|b'.transfer = 'ua - ub'", "rename the parameter")]);
}

#[test]
fn bad_interfaces_are_refused() {
    assert_refused(
        &format!("{PARTS}[interface.joint]\n"),
        &[
            ("jump = 1", "m.toml:3: interface.joint: does not say where"),
            ("between = ['board']", "expected two subdomains"),
            ("between = ['bord', 'gas']", "did you mean `board`?"),
            ("between = ['board', 'b*']", "on both sides"),
            ("between = ['board', 'die1']\ngap = 1", "needs `mechanical`"),
            ("between = ['board', 'rib']\njump = 1", "needs `diffusion` on both sides, but `rib` has none"),
        ],
    );
    assert_refused(
        &format!("{PARTS}[interface.'board|gas']\n"),
        &[
            ("between = ['board', 'rib']", "rename the interface"),
            ("where = 'x < 1'", "a name of its own"),
            ("resistance = -1", "cannot be negative"),
            ("gap = -1", "cannot be negative"),
            ("ratio = 0", "must be positive"),
            ("transfer = 0\nratio = 2", "contradicts"),
            ("mechanical = 'free'", "needs `elasticity` on both sides"),
            ("relaxation = 'robbin'", "did you mean \"robin\""),
            ("omega = 1", "name the method with `relaxation`"),
            ("tolerance = 2", "a relative error below 1"),
            ("relaxation = 'multilevel'", "set it in [solve]"),
            ("relaxation = 'robin'\n[solve]\nrelaxation = 'multilevel'", "choose another `solve.relaxation`"),
            ("[solve]\nrelaxation = 'multilevel'\npolicy = 'local'", "solve.policy: \"multilevel\" works on the whole"),
            ("[probe.p]\nreduce = 'max'\ninterface = 'joint'", "there is no interface `joint`"),
        ],
    );
}
