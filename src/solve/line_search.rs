//! Backtracking line search: shortens a step until its end is acceptable.

pub enum Trial<T> {
    Accept(T),
    /// Shorten the step by this factor.
    Shorten(f64),
}

/// `attempt` gets the part of the step to try, which is 1 at first. Returns the part that it has accepted, if it has
/// within so many `trials`.
pub async fn backtrack<T>(trials: usize, mut attempt: impl AsyncFnMut(f64) -> Trial<T>) -> Option<(f64, T)> {
    let mut part = 1.0;
    for _ in 0..trials {
        match attempt(part).await {
            Trial::Accept(outcome) => return Some((part, outcome)),
            Trial::Shorten(factor) => part *= factor,
        }
    }
    None
}
