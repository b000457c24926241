use super::*;
use crate::expr::Field;
use crate::model::Gauge;

const PARTS: &str = "[parameters]\npower = 2\nwidth = 1\nr = 0\nlimit = '40 + power'
[defaults]\ndiffusion = 'power'
[subdomain]\ndie1.rectangle = [[0, 0], [1, 1]]\ndie2.rectangle = [[1, 0], ['1 + width', 1]]
[subdomain.frame]\nrectangle = [[0, 1], [1, 2]]\ndiffusion = false\nelasticity = { young = 1, poisson = 0, plane = 'strain' }
[interface.'die1|die2']\nresistance = 'r'\n[watch.hot]\n";

#[test]
fn a_pattern_gives_a_term_to_each_subdomain() {
    let model = model(&format!("{PARTS}any = {{ 'die*' = 'max_u > limit && residual < 1', frame = 'iteration > 2' }}"));
    let terms = &model.watches[0].terms;
    assert_eq!(terms.iter().map(|term| term.0).collect::<Vec<_>>(), [0, 1, 2]);
    let holds = |max: f64| terms[1].1.holds(0.0, |gauge| if gauge == Gauge::Max(Field::U) { max } else { 0.0 });
    assert_eq!([41.0, 43.0, f64::NAN].map(holds), [false, true, false]);
}

#[test]
fn slips_are_named() {
    assert_refused(
        PARTS,
        &[
            ("all.dye1 = 'max_u > 1'", "there is no subdomain `dye1`; did you mean `die1`?"),
            ("all.die1 = 'maxu > 1'", "did you mean `max_u`?"),
            ("all.die1 = 'u > 1'", "cannot read `u`; use min_u, max_u"),
            ("all.die1 = 't > 1'", "the model is steady"),
            ("all.die1 = 'max_u'", "expected a comparison"),
            ("all.frame = 'mean_u > 1'", "needs a subdomain with `diffusion`"),
            ("all = {}", "expected conditions by subdomain"),
            ("then = 'stop'", "does not say what to watch"),
            ("all.die1 = 'max_u > 1'\nany.die1 = 'max_u > 1'", "contradicts"),
            ("all.die1 = 'max_u > 1'\nthen = 'halt'", "expected \"log\" or \"save\" or \"stop\""),
            ("all.die1 = 'max_u > 1'\nthen.set.powr = 0", "there is no parameter `powr`; did you mean `power`?"),
            ("all.die1 = 'max_u > 1'\nthen.set.power = 'max_u'", "unknown name `max_u`"),
            ("all.die1 = 'max_u > 1'\nthen = {}", "expected new values of parameters"),
        ],
    );
}

#[test]
fn a_change_needs_no_file_and_reaches_what_depends_on_it() {
    // The folder is gone by now.
    let changed = model(&format!("{PARTS}all.die1 = 'max_u > limit'"))
        .changed(&crate::model::as_settings(&[("power".into(), 5.0)]))
        .unwrap();
    assert_eq!(conductivity(&changed.subdomains[0]), 5.0);
    assert!(!changed.watches[0].terms[0].1.holds(0.0, |_| 44.0));
}

#[test]
fn what_a_running_job_cannot_change_is_refused_at_the_start() {
    for (change, expected) in [
        ("width = 2", "the shape, the mesh or the `substeps` of subdomain \"die2\""),
        ("r = 0.1", "interface \"die1|die2\" has no jump at the start"),
        ("power = 0", "must be positive"),
    ] {
        let fault = model(&format!("{PARTS}all.die1 = 'max_u > 1'\nthen.set.{change}")).check_reactions().unwrap_err();
        assert_eq!(fault.blame, Blame::Input);
        assert!(
            fault.to_string().contains("watch \"hot\" cannot apply") && fault.to_string().contains(expected),
            "{fault}"
        );
    }
}
