mod conditions;
mod events;
mod formulas;
mod slopes;
mod tables;

use super::{Expr, Scope, Table};

fn scope() -> Scope {
    let ramp = Table::new("ramp", vec![[1.0, 10.0], [2.0, 30.0], [4.0, 20.0]]);
    Scope {
        parameters: [("k_steel".into(), 52.0), ("off".into(), 0.0)].into(),
        tables: [("ramp".into(), ramp.into())].into(),
        ..Scope::default()
    }
}

fn parse(text: &str) -> Expr {
    Expr::parse(text, &scope()).unwrap()
}
