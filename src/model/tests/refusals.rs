use super::*;

#[test]
fn faults_come_together_in_the_order_of_their_lines() {
    let text = format!("[boundary.left]\nvalu = 0\n{PLATE}sorce = 1\nsize = -1\n[material.unused]\ncolour = 'red'");
    let expected = [
        "m.toml:2: boundary.left.valu: unknown key; did you mean `value`?",
        "m.toml:6: subdomain.plate.sorce: unknown key; did you mean `source`?",
        "m.toml:7: subdomain.plate.size: must be positive",
        "m.toml:9: material.unused.colour: unknown key; the keys here are rectangle, box",
    ];
    assert_messages(&faults(&text), &expected);
}

#[test]
fn one_slip_gives_one_message() {
    assert_refused(
        "",
        &[
            ("", "m.toml: the model has no subdomain"),
            ("[subdomain.a]\nmesh = 'a'\nconductivity = 1", "did you mean `diffusion`?"),
            ("[subdomain.a]\nrectangel = [[0, 0], [1, 1]]\ndiffusion = 1", "did you mean `rectangle`?"),
            ("[subdomains.a]\nmesh = 'a'\ndiffusion = 1", "did you mean `subdomain`?"),
            ("[subdomain]\nmesh = 'a'\ndiffusion = 1", "put its keys under [subdomain.NAME]"),
            ("[[subdomain]]\nmesh = 'a'\ndiffusion = 1", "single brackets"),
            ("[subdomain.'a|b']\nmesh = 'a'\ndiffusion = 1", "a name cannot"),
            ("parameter.k = 1\nsubdomain.a = { mesh = 'a', diffusion = 'k' }", "did you mean `parameters`?"),
            ("material.steel.diffusion = 1\nsubdomain.a = { mesh = 'a', material = 'stel' }", "did you mean `steel`?"),
            (
                "defaults = { mesh = 'a', diffusion = -1 }\nsubdomain = { a = {}, b = {} }",
                "defaults.diffusion: must be",
            ),
        ],
    );
    assert_refused(
        PLATE,
        &[
            ("title = 'Plate'", "belongs at the top of the file"),
            ("source = 2 * x", "m.toml:4: not valid TOML"),
            ("```", "remove the lines of backticks"),
            ("size = 1\rsplit = 2", "the line ends of Unix or Windows"),
            ("diffusion = 2", "m.toml:4: not valid TOML: duplicate key"),
            ("[solve]\ntolerance = 1", "below 1"),
            ("[solve]\naccuracy = 0", "positive"),
            ("[solve]\naccuracy = 1e-4\ntolerance = 1e-3", "a larger error than `accuracy`"),
            ("[solve]\nmax_iterations = 0", "at least 1"),
        ],
    );
    assert_messages(&faults(&format!("format = 2\n{PLATE}")), &["reads format 1 only"]);
}

#[test]
fn a_flood_of_faults_is_cut_short() {
    let messages = faults(&(0..500).map(|i| format!("subdomain.s{i}.mesh = 'a'\n")).collect::<String>());
    assert_eq!((messages.len(), messages[100].as_str()), (101, "only the first 100 errors are shown"));
}

#[test]
fn unreadable_files_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.toml");
    assert_messages(&read(&path, &[], None).unwrap_err().messages, &["m.toml: cannot read the model"]);
    fs::write(&path, b"\n# 20 \xb0C").unwrap();
    assert_messages(&read(&path, &[], None).unwrap_err().messages, &["m.toml:2: the file is not UTF-8"]);
    fs::File::create(&path).unwrap().set_len(33 << 20).unwrap();
    assert_messages(&read(&path, &[], None).unwrap_err().messages, &["32 MiB at most"]);
}

#[test]
fn characters_that_cannot_be_seen_are_named() {
    const NO_BREAK: &str = "a no-break space (U+00A0)";
    assert_refused(
        PLATE,
        &[
            ("\u{a0}\u{a0}size = 1", NO_BREAK),
            ("size\u{a0}= 1", NO_BREAK),
            ("size = 1\u{a0}", NO_BREAK),
            ("\u{a0}", NO_BREAK),
            ("source = '1\u{a0}000'", NO_BREAK),
            ("element = 'p1\u{a0}'", NO_BREAK),
            ("'size\u{a0}' = 1", NO_BREAK),
            ("\u{feff}size = 1", "byte order mark (U+FEFF)"),
            ("source = '2 *\u{200b} x'", "zero-width space (U+200B)"),
            ("source = '2 * \u{445}'", "type the Latin `x`"),
            ("source = \u{2212}1", "minus sign (U+2212)"),
            ("source = \u{201c}x\u{201d}", "type plain quotes"),
        ],
    );
    for setting in ["subdomain.plate.source=1\u{202f}000", "subdomain.plate\u{202f}.source=1"] {
        assert_messages(&try_files(&[("m.toml", PLATE)], &[setting]).unwrap_err(), &["a no-break space (U+202F)"]);
    }
}
