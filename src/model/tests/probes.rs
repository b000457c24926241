use super::*;
use crate::expr::{Values, Variable};
use crate::model::{Extent, InterfaceId, ProbeKind, Reduction};

const PARTS: &str = "defaults = { mesh = 'a.msh', diffusion = 1 }
    subdomain = { a = {}, b = {}, c = {} }
    boundary = { top.value = 0, left.value = 0 }\n";

#[test]
fn every_kind_is_read() {
    let model = model(&format!(
        "{PARTS}[probe]
         point = {{ at = [1, '2 * 3'], subdomain = 'b' }}
         path = {{ line = [[0, 0], [1, 2]], of = 'flux_x * 2' }}
         whole = {{ reduce = 'Max' }}
         side = {{ reduce = 'mean', boundary = 'left' }}
         joint = {{ reduce = 'integral', interface = 'c|a' }}"
    ));
    let [point, path, whole, side, joint] = &model.probes[..] else { panic!() };
    let values = Values::default().with(Variable::U, 3.0).with(Variable::FluxX, 5.0);
    assert_eq!((point.of.eval(&values), path.of.eval(&values)), (3.0, 10.0));
    assert_eq!((&point.subdomains, &path.subdomains), (&Some(vec![1]), &None));
    assert!(matches!(point.kind, ProbeKind::At([1.0, 6.0, 0.0])));
    assert!(matches!(path.kind, ProbeKind::Line { from: [0.0, 0.0, 0.0], to: [1.0, 2.0, 0.0], points: 101 }));
    assert!(matches!(whole.kind, ProbeKind::Reduce { how: Reduction::Max, over: Extent::Cells }));
    assert!(matches!(side.kind, ProbeKind::Reduce { how: Reduction::Mean, over: Extent::Boundary(1) }));
    assert!(matches!(
        joint.kind,
        ProbeKind::Reduce { how: Reduction::Integral, over: Extent::Interface(InterfaceId::Found(0, 2)) }
    ));
}

#[test]
fn bad_probes_are_refused() {
    assert_refused(
        &format!("{PARTS}[probe.p]\n"),
        &[
            ("of = 'u'", "give `at`, `line` or `reduce`"),
            ("at = [0, 0]\nreduce = 'max'", "contradicts"),
            ("at = [0, 0]\nover_time = 'max'", "steady model"),
            ("at = [0, 0]\nof = 'ua'", "cannot depend on `ua`"),
            ("at = [0, 0]\nof = 'von_mises'", "no subdomain has `elasticity`"),
            ("at = [0]", "[x, y] or [x, y, z]"),
            ("at = [0, 0]\npoints = 5", "only to a probe with `line`"),
            ("at = [0, 0]\nboundary = 'top'", "only to a probe with `reduce`"),
            ("line = [[0, 0], [0, 0]]", "both ends at one point"),
            ("line = [[0, 0], [1, 0]]\npoints = 1e12", "at most 1000000"),
            ("reduce = 'maximum'", "did you mean \"max\"?"),
            ("reduce = 'max'\nboundary = 'lfet'", "did you mean `left`?"),
            ("reduce = 'max'\nboundary = 'top'\ninterface = 'a|b'", "contradicts"),
            ("reduce = 'max'\ninterface = 'a'", "as in \"a|b\""),
            ("reduce = 'max'\ninterface = 'a|a'", "two different"),
            ("reduce = 'max'\ninterface = 'a|b'\nsubdomain = 'c'", "neither side"),
        ],
    );
}
