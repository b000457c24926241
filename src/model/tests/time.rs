use super::*;
use crate::model::{Reduction, Scheme};

#[test]
fn time_is_read_from_any_file_and_can_be_overridden() {
    let main = format!(
        "include = ['b.toml']\ntime = {{ end = 5, scheme = 'Backward-Euler', write_every = 3 }}
         probe.p = {{ at = [0, 0], of = 'u * t', over_time = 'max' }}
         {PLATE}capacity = 2\ninitial = 'x + t'\nsubsteps = 4\ntotal_source = 'pulse(t, 2, 1)'"
    );
    let files = [("m.toml", &*main), ("b.toml", "time = { start = -1, step = 0.5 }")];
    let model = try_files(&files, &["time.step=0.25"]).unwrap();
    let time = model.time.unwrap();
    assert_eq!([time.start, time.end, time.step], [-1.0, 5.0, 0.25]);
    assert_eq!((time.scheme, time.write_every), (Scheme::BackwardEuler, Some(3)));
    let heat = heat(&model.subdomains[0]);
    assert_eq!((heat.capacity.as_ref().map(constant), heat.substeps), (Some(2.0), 4));
    assert_eq!(model.probes[0].over_time, Some(Reduction::Max));
}

#[test]
fn bad_times_are_refused() {
    assert_refused(
        &format!("{PLATE}capacity = 1\ninitial = 0\n[time]\n"),
        &[
            ("step = 1", "m.toml:6: time: needs `end`"),
            ("end = 1\ndt = 1", "did you mean `step`?"),
            ("end = 1\nstep = 0", "must be positive"),
            ("end = 1\nstep = 't'", "cannot depend on `t`"),
            ("end = 1\nstep = 1\nstart = 1", "must be after the start"),
            ("end = 1\nstep = 1e-8", "the limit is 10000000"),
            ("start = 1e15\nend = '1e15 + 1'\nstep = 0.01", "round-off"),
            ("end = 1\nstep = 1\nscheme = 'euler'", "did you mean \"backward-euler\"?"),
        ],
    );
    assert_refused(
        &format!("time = {{ end = 1, step = 1 }}\n{PLATE}"),
        &[
            ("initial = 0", "m.toml:2: subdomain.plate: has no `capacity`"),
            ("capacity = 1", "has no `initial`"),
            ("capacity = 0\ninitial = 0", "must be positive"),
            ("capacity = 1\ninitial = 'u'", "cannot depend on `u`"),
            ("capacity = 1\ninitial = 0\nsubsteps = 0", "at least 1"),
        ],
    );
}
