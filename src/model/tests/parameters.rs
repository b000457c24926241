use super::*;

const USER: &str = "[subdomain.a]\nmesh = 'a.msh'\ndiffusion = 'k'\n[parameters]\n";

#[test]
fn parameters_come_in_any_order_and_in_long_chains() {
    let chain: String = (0..20_000).map(|i| format!("p{i} = 'p{} + 1'\n", i + 1)).collect();
    assert_eq!(conductivities(&model(&format!("{USER}k = 'p0 + p1'\n{chain}p20000 = 0"))), [39_999.0]);
}

#[test]
fn a_bad_parameter_is_reported_once_however_often_it_is_used() {
    assert_refused(
        USER,
        &[
            ("k = 'a'\na = 'b + 1'\nb = '2 * a'", "m.toml:6: parameters.a: depends on itself in a cycle (a -> b -> a)"),
            ("k = 'k * k'", "(k -> k)"),
            ("k = '2 * t'\nt = 0.1", "parameters.t: this name is reserved"),
            ("k = 1\nheat-flux = 2", "could not use this name"),
            ("k = 'a'\na = 'x'", "cannot depend on `x`"),
            ("k = 'widht'\nwidth = 1", "did you mean `width`?"),
            ("k = 'a'\na = 'sqrt(-1)'", "not a finite number"),
            ("k = [1, 2]", "expected a number"),
            ("k = 1\ninclude = ['other.toml']", "belongs at the top"),
        ],
    );
}
