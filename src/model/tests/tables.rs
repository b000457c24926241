use super::*;

const USER: &str = "subdomain.a = { mesh = 'a', diffusion = 'k(x)' }\n";

/// The table's values at 0, 1000 and 2000.
fn sampled(csv: &str) -> Result<[f64; 3], Vec<String>> {
    let model = try_files(&[("m.toml", &format!("{USER}table.k.file = 'k.csv'")), ("k.csv", csv)], &[])?;
    let (expr, _) = model.expressions().next().unwrap();
    Ok([0.0, 1000.0, 2000.0].map(|x| expr.at([x; 3])))
}

#[test]
fn tables_and_parameters_use_each_other_across_files() {
    let main = "include = ['lib/b.toml']\nparameters = { mid = 'k(1)', top = 'f(3)' }
        table.k.points = [[0, 2], [2, 'top']]\nsubdomain.a = { mesh = 'a', diffusion = 'mid' }";
    let files = [("m.toml", main), ("lib/b.toml", "table.f.file = 'f.csv'"), ("lib/f.csv", "0,0\n4,8")];
    let model = try_files(&files, &[]).unwrap();
    assert_eq!((conductivities(&model), model.files[2].text.as_str()), (vec![4.0], files[2].1));
    assert_eq!(conductivities(&try_files(&files, &["table.f.points=[[0, 8], [1, 8]]"]).unwrap()), [5.0]);
}

#[test]
fn bad_tables_are_refused() {
    assert_refused(
        &format!("{USER}[table.k]\n"),
        &[
            ("", "has no data"),
            ("points = [[0, 1]]", "fewer than two points"),
            ("points = [0, 1]", "a list of pairs"),
            ("points = [[0, 1], [1, 2, 3]]", "expected a pair"),
            ("points = [[0, 1],\n[0, 2]]", "m.toml:4: table.k.points: the first column must increase"),
            ("points = [[0, 1], [1, 'k(0)']]", "in a cycle"),
            ("points = [[0, 1], [1, 2]]\nfile = 'k.csv'", "contradicts"),
            ("file = 'k.csv'", "cannot read k.csv"),
            ("points = [[0, 1], [1, 2]]\n[parameters]\nk = 1", "has the name of the parameter"),
            ("points = [[0, 1], [1, 2]]\n[table.sin]", "reserved"),
        ],
    );
}

#[test]
fn files_are_read_as_spreadsheets_and_instruments_save_them() {
    for csv in [
        "0,0.5\n2000,2.5",
        "\u{feff}0,0.5\r\n2000,2.5\r\n",
        "0,0.5\r2000,2.5\r",
        "Wool, 2024 batch,,\nRate,100\n,,\n\"T,\nin C\",k,\n0,0.5,\n\n,,\n2000,2.5,\nEnd of data\n",
        "T;k\n0;0,5\n2000;2,5",
        ";0;0,5;;\n;2.000;2,5;;",
        "0;0,500\n2\u{a0}000;2,500",
        "0\t0,5\n2000\t2,5",
        "\"0\",\"0,5\"\n\"2000\",\"2,5\"",
        "0,0.5\n\"2,000\",2.5",
        "304 stainless steel\n  0   5.0E-01\n# hot\n\t+2e3 \t 2.5 ",
        "−2000 , −1.5\n2000 , 2.5",
    ] {
        assert_eq!(sampled(csv), Ok([0.5, 1.5, 2.5]), "{csv:?}");
    }
    assert_eq!(sampled("0,1\n2000,3"), Ok([1.0, 2.0, 3.0]));
    assert_eq!(sampled("0,1.125\n2000,3.125"), Ok([1.125, 2.125, 3.125]));
}

#[test]
fn headings_may_be_in_any_encoding() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.toml");
    fs::write(&path, "table.k.file = 'k.csv'\nsubdomain.a = { mesh = 'a', diffusion = 'k(1)' }").unwrap();
    let wide = "\u{feff}°C\tk\n0\t1\n2\t3".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [b"\xb0C,k\n0,1\n2,3".to_vec(), wide] {
        fs::write(path.with_file_name("k.csv"), bytes).unwrap();
        assert_eq!(conductivities(&read(&path, &[], None).unwrap()), [2.0]);
    }
}

#[test]
fn doubtful_files_are_refused_at_their_line() {
    for (csv, line, expected) in [
        ("T,k\r\n\r\n2,1\r\n\r\n1,1", ":5", "must increase, but 1 follows 2"),
        ("k,T\n52,0\n43,400", ":3", "put the argument first"),
        ("0,5,1,5\n1,5,2,5", ":1", "ambiguous separator"),
        ("0,1\n1,2,5\n2,3", ":2", "ambiguous separator"),
        ("1 100,5\n2 200,5", ":1", "ambiguous separator"),
        ("0\t1\n1,500\t2", ":2", "is ambiguous"),
        ("0;1\n1.500;2", ":2", "is ambiguous"),
        ("0;0.5\n1;0,5", ":2", "mixes decimal points and commas"),
        ("0;1;2\n1;2;3", ":1", "more than two columns"),
        ("0;1\n1,2\n2,3", ":1", "another separator"),
        ("0,1\noops\n2,3", ":2", "`oops` is not two numbers"),
        ("T,k\n0,\n1,2\n2,3", ":2", "not two numbers"),
        ("T,k\nn/a,1\n20,2\n30,3", ":2", "not two numbers"),
        ("0,1\n1,2\n2,nan", ":3", "not two numbers"),
        ("0,1\n1,2\n#N/A,3", ":3", "not two numbers"),
        ("T,k\n", "", "no row holds just two numbers"),
    ] {
        let messages = sampled(csv).unwrap_err();
        assert_messages(&messages, &[expected]);
        assert!(messages[0].starts_with(&format!("k.csv{line}: table.k.file: ")), "{messages:?}");
    }
}

#[test]
fn a_header_that_shows_swapped_columns_is_refused() {
    let read = |call: &str, header: &str| {
        let name = call.split('(').next().unwrap();
        let text = format!(
            "time = {{ end = 1, step = 1 }}\ntable.{name}.file = 'k.csv'\n{PLATE}capacity = 1\ninitial = 0\nsource = '{call}'"
        );
        let rows = if header.contains(',') { "1,100\n2,200" } else { "1 100\n2 200" };
        try_files(&[("m.toml", &text), ("k.csv", &format!("{header}\n{rows}"))], &[])
    };
    for (call, header) in [
        ("k(u)", "k,T"),
        ("k(300)", "k,T"),
        ("steel(u + 273)", "Conductivity (W/m K),Temperature (°C)"),
        ("steel(u)", "Steel,304\nlambda,T\nW/mK,K"),
        ("k_steel(u)", "# k [W/m K] T [K]"),
        ("D(u)", "D,c"),
        ("T(t)", "T,t"),
        ("load(t / 60)", "power_W,time_min"),
        ("soil(y)", "Temperature,Depth"),
    ] {
        assert_messages(&read(call, header).unwrap_err(), &["the columns are swapped"]);
    }
    for (call, header) in [
        ("k(u)", "T,k"),
        ("k(u)", "TEMP,K"),
        ("k(u)", "x,y"),
        ("alpha(u)", "T,alpha\nK,1/K"),
        ("k(u)", "# k, measured in 2020"),
        ("k(u)", "# k against"),
        ("k(u)", "k,T\nT,k"),
        ("T(t)", "t,T"),
        ("T_air(t)", "T,value"),
        ("air(t)", "Stunde,T"),
        ("air(t)", "time,temperature"),
        ("air(t)", "n,t (°C)"),
        ("temperature(u)", "enthalpy,temperature"),
        ("f(y)", "x,y"),
    ] {
        assert!(read(call, header).is_ok(), "{call} {header}");
    }
}
