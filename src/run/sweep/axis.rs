//! `--vary K=V1,V2`: a key of the model, and the values that a sweep gives it.

use std::str::FromStr;

use itertools::Itertools;

use crate::mesh::point::significant;

pub const MAX_RUNS: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Axis {
    pub key: String,
    /// The values as `--set` takes them.
    pub values: Vec<String>,
}

/// Cuts a text at the commas that are in no brackets and no quotes.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quote) = (0, None);
    text.split(move |letter: char| {
        match (letter, quote) {
            ('"' | '\'', None) => quote = Some(letter),
            (_, Some(open)) => quote = (letter != open).then_some(open),
            ('(' | '[' | '{', None) => depth += 1,
            (')' | ']' | '}', None) => depth -= 1,
            _ => {}
        }
        letter == ',' && depth == 0 && quote.is_none()
    })
}

pub fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|it: &f64| it.is_finite())
}

/// One value, or those of `LOW:HIGH:COUNT`.
fn expanded(text: &str) -> Result<Vec<String>, String> {
    let Some(numbers) = text.split(':').map(number).collect::<Option<Vec<_>>>().filter(|it| it.len() > 1) else {
        return if text.is_empty() { Err("a value is empty".into()) } else { Ok(vec![text.to_owned()]) };
    };
    match numbers[..] {
        [low, high, count] if count.fract() == 0.0 && (2.0..=MAX_RUNS as f64).contains(&count) => {
            // Twelve digits leave out the round-off, which would show in the names of the results.
            let value = |index: usize| (low * (count - 1.0 - index as f64) + high * index as f64) / (count - 1.0);
            let cleaned = |value: f64| if value.abs() < 1e-13 * (high - low).abs() { 0.0 } else { value };
            Ok((0..count as usize).map(|index| significant(cleaned(value(index)), 12)).collect())
        }
        _ => Err(format!("`{text}` is not LOW:HIGH:COUNT, with a whole COUNT from 2 to {MAX_RUNS}, such as 10:50:5")),
    }
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, values) =
            text.split_once('=').ok_or("expected K=V1,V2 or K=LOW:HIGH:COUNT, such as power=60,90,120")?;
        let values: Vec<_> = split(values).map(|it| expanded(it.trim())).flatten_ok().try_collect()?;
        let same = |value: &String| number(value).map(f64::to_bits).ok_or_else(|| value.clone());
        Ok(Self { key: key.trim().to_owned(), values: values.into_iter().unique_by(same).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_ranges_mix_and_brackets_keep_their_commas() {
        let values = |text: &str| text.parse::<Axis>().map(|axis| axis.values.join(" "));
        assert_eq!(values("k=-0.3:0.3:3, 1,1.0,0.1:0.4:4").unwrap(), "-0.3 0 0.3 1 0.1 0.2 0.4");
        assert_eq!(values("a.cells=[2,2],max(1,2),'x,y'").unwrap(), "[2,2] max(1,2) 'x,y'");
        assert!(["k", "k=", "k=1,,2", "k=1:2", "k=1:2:0.5", "k=1:2:1e9"].iter().all(|text| values(text).is_err()));
    }
}
