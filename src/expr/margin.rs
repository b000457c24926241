//! The tolerance that is written into one side of a comparison: the `1e-7` of `x > 1 - 1e-7`, of `x > 0.9999999` or of
//! `abs(x - 1) < 1e-7`. The value alone does not show it, since `1 - 1e-12` differs from 1 by less than a mesh does.

use super::function::Binary;
use super::node::Node;

impl Node {
    /// The sum of the node's constant terms.
    pub fn offset(&self) -> f64 {
        match self {
            Self::Number(value) => *value,
            Self::Negate(inner) => -inner.offset(),
            Self::Chain(first, rest) if rest.iter().all(|link| matches!(link.0, Binary::Add | Binary::Subtract)) => {
                rest.iter().fold(first.offset(), |sum, (operator, term)| operator.apply(sum, term.offset()))
            }
            _ => 0.0,
        }
    }
}

/// The least part of an `offset` that may be a tolerance, which is all of it if nothing less is. `offset_with` gives the
/// offset with another value in place of one of the `numbers` that it is written with.
pub(super) fn margin(offset: f64, numbers: &[f64], mut offset_with: impl FnMut(usize, f64) -> f64) -> f64 {
    let smaller = |a: f64, b: f64| if b.is_normal() && b.abs() < a.abs() { b } else { a };
    let mut least = |start: f64, nominal: fn(f64) -> Option<f64>| {
        let changes =
            (0..numbers.len()).filter_map(|index| Some(offset - offset_with(index, nominal(numbers[index])?)));
        changes.fold(start, smaller)
    };
    // A small term says more than the last digits of a number do.
    let term = least(offset, |_| Some(0.0));
    if term.abs() <= 1e-3 * offset.abs() { term } else { least(term, round_number_near) }
}

/// The round number that `value` just misses: 1 for 0.9999, and 2.5 for 2.50001. A value that misses by round-off
/// alone, as `0.1 + 0.2` does, is round itself.
fn round_number_near(value: f64) -> Option<f64> {
    let near = (0..6).find_map(|decimals| {
        let round: f64 = format!("{value:.decimals$e}").parse().ok()?;
        let last_digit = 10_f64.powi(round.abs().log10().floor() as i32 - decimals as i32);
        ((value - round).abs() <= 0.015 * last_digit).then_some(round)
    });
    near.filter(|round| (value - round).abs() > 4.0 * f64::EPSILON * round.abs())
}
