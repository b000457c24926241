//! Cutting a text into numbers, names and symbols.

use super::error::ParseError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Name(&'a str),
    Symbol(&'static str),
    End,
}

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 18] =
    ["**", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "^", "<", ">", "!", "(", ")", ","];

/// The tokens with their byte offsets; the last is `End`.
pub(super) fn tokens(text: &str) -> Result<Vec<(Token<'_>, usize)>, ParseError> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let offset = text.len() - rest.len();
        let (token, length) = if first.is_ascii_digit() || first == '.' {
            let digits = &rest[..number_length(rest)];
            let fault = |cause| ParseError::at(text, offset, cause, "write numbers like 1200, 0.5 or 1.5e-3");
            let value: f64 = digits.parse().map_err(|_| fault("malformed number"))?;
            if value.is_infinite() {
                return Err(fault("number above 1e308"));
            }
            (Token::Number(value), digits.len())
        } else if starts_name(first) {
            let length = rest.find(|c| !continues_name(c)).unwrap_or(rest.len());
            (Token::Name(&rest[..length]), length)
        } else if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
            (Token::Symbol(symbol), symbol.len())
        } else {
            return Err(ParseError::at(text, offset, format!("unexpected `{}`", first.escape_debug()), advice(first)));
        };
        tokens.push((token, offset));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, text.len()));
    Ok(tokens)
}

fn number_length(text: &str) -> usize {
    let mantissa = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let Some(exponent) = text[mantissa..].strip_prefix(['e', 'E']) else { return mantissa };
    let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    let after = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    if after.len() == digits.len() { mantissa } else { text.len() - after.len() }
}

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

fn continues_name(c: char) -> bool {
    starts_name(c) || c.is_ascii_digit()
}

/// What to write instead of a character that the language does not have.
fn advice(c: char) -> &'static str {
    match c {
        '=' => "compare with `==`, `<=` or `>=`",
        '&' | '∧' => "write `&&` for \"and\"",
        '|' | '∨' => "write `||` for \"or\", and abs(a) for a magnitude",
        '−' | '–' | '—' | '‐' | '‑' => "it only looks like a minus sign: type a plain `-`",
        '×' | '·' | '⋅' | '∗' => "multiply with `*`",
        '÷' => "divide with `/`",
        '²' | '³' => "write powers with `^`, as in x^2",
        '≤' | '≥' | '≠' => "compare with `<=`, `>=` or `!=`",
        '%' => "write mod(a, b) for a remainder, and 0.05 for 5%",
        '[' | ']' | '{' | '}' => "group with round brackets, and write lists outside the quotes",
        '?' | ':' => "choose with if(condition, a, b)",
        '~' => "negate with `!`",
        ';' => "separate arguments with commas",
        '°' => "write numbers without units; functions take angles in radians, as in 30 * pi / 180",
        _ => "an expression holds numbers, names, brackets and + - * / ^ < <= > >= == != && || !",
    }
}

/// Whether an expression would read all of `text` as one name.
pub fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && text.chars().all(continues_name)
}

/// The names that a text mentions; none if it cannot be cut into tokens.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).into_iter().flatten().filter_map(|(token, _)| match token {
        Token::Name(name) => Some(name),
        _ => None,
    })
}
