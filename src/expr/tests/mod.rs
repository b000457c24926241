mod conditions;
mod formulas;

use super::Scope;

fn scope() -> Scope {
    Scope { parameters: [("k_steel".into(), 52.0), ("off".into(), 0.0)].into() }
}
