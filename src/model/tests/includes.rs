use super::*;
use crate::model::Geometry;

const SHARED: (&str, &str) = ("shared.toml", "subdomain.s.mesh = 's.msh'");

#[test]
fn defaults_and_boundaries_reach_down_but_not_up_or_across() {
    let files = [
        (
            "m.toml",
            "include = ['parts/b.toml', 'd.toml']\ndefaults.diffusion = 1\nsubdomain.a.mesh = 'a'\nboundary.all.value = 0",
        ),
        (
            "parts/b.toml",
            "include = 'c.toml'\ndefaults.diffusion = 'k'\nsubdomain.b.mesh = 'b'\nboundary.some.value = 0",
        ),
        ("parts/c.toml", "subdomain.c.mesh = 'c.msh'"),
        ("d.toml", "parameters.k = 2\nsubdomain.d.mesh = 'd'\nsolve.max_iterations = 7"),
    ];
    let model = try_files(&files, &[]).unwrap();
    assert_eq!((conductivities(&model), model.solve.max_iterations), (vec![1.0, 2.0, 2.0, 1.0], 7));
    let reaches: Vec<_> = model.boundaries.iter().map(|it| (it.name.as_str(), &it.subdomains[..])).collect();
    assert_eq!(reaches, [("some", &[1, 2][..]), ("all", &[0, 1, 2, 3])]);
    assert!(
        matches!(&model.subdomains[2].geometry.value, Geometry::File { path, .. } if path.ends_with("parts/c.msh"))
    );
    assert_eq!((model.files.len(), model.files[0].text.as_str()), (4, files[0].1));
}

#[test]
fn a_file_included_twice_counts_once_unless_its_defaults_are_ambiguous() {
    let diamond = |right: &str| {
        let main = ("m.toml", "include = ['left.toml', 'right.toml']\ndefaults.diffusion = 9");
        let left = ("left.toml", "include = ['shared.toml']\ndefaults.diffusion = 2");
        try_files(&[main, left, ("right.toml", &format!("include = ['./shared.toml']\n{right}")), SHARED], &[])
    };
    assert_eq!(conductivities(&diamond("").unwrap()), [2.0]);
    assert_eq!(conductivities(&diamond("defaults.diffusion = 2.0").unwrap()), [2.0]);
    let expected = "right.toml:2: defaults.diffusion: differs from the default at left.toml:2";
    assert_messages(&diamond("defaults.diffusion = 3").unwrap_err(), &[expected]);
}

#[test]
fn a_name_may_be_defined_twice_only_in_the_same_way() {
    let twice = |name: &str, text: &str| {
        let main = format!("include = ['{name}']\nparameters.k = 1\nsubdomain.a = {{ mesh = 'a', diffusion = 'k' }}");
        try_files(&[("m.toml", &main), (name, text)], &[])
    };
    let same = "parameters.k = 1.0\n[subdomain.a]\ndiffusion = 'k'\nmesh = 'a'";
    assert_eq!(conductivities(&twice("b.toml", same).unwrap()), [1.0]);
    assert_messages(&twice("elsewhere/b.toml", same).unwrap_err(), &["subdomain.a: is defined differently"]);
    let expected = "m.toml:2: parameters.k: is defined differently at b.toml:1";
    assert_messages(&twice("b.toml", "parameters.k = 2").unwrap_err(), &[expected]);
}

#[test]
fn bad_includes_are_refused() {
    for (included, expected) in [
        ("include = ['m.toml']", "b.toml:1: include: m.toml includes itself"),
        ("include = ['none.toml']", "b.toml:1: include: cannot read none.toml"),
        ("boundary.left.value = 0", "neither defines nor includes a subdomain"),
        ("boundary.left = { value = 0, subdomain = 'plate' }", "`plate` is out of this file's reach"),
    ] {
        let files = [("m.toml", &*format!("include = ['b.toml']\n{PLATE}")), ("b.toml", included)];
        assert_messages(&try_files(&files, &[]).unwrap_err(), &[expected]);
    }
}

#[test]
fn nesting_is_limited() {
    let files: Vec<_> = (0..70).map(|i| (format!("{i}.toml"), format!("include = ['{}.toml']", i + 1))).collect();
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    assert_messages(&try_files(&files, &[]).unwrap_err(), &["nested more than 64 deep"]);
}
