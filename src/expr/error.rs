//! Why a text is not an expression, and where in it.

use std::fmt;

/// Characters quoted on either side of the fault.
const CONTEXT: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    message: String,
}

impl ParseError {
    /// An error at one place in the text. `offset` is in bytes.
    pub(super) fn at(text: &str, offset: usize, cause: impl fmt::Display, fix: impl fmt::Display) -> Self {
        let column = text[..offset].chars().count();
        let position = if offset == text.len() { "the end".into() } else { format!("character {}", column + 1) };
        Self { message: format!("{cause} at {position} of \"{}\"; {fix}", excerpt(text, column)) }
    }

    pub(super) fn whole(text: &str, cause: &str, fix: &str) -> Self {
        Self { message: format!("\"{}\" {cause}; {fix}", excerpt(text, CONTEXT)) }
    }
}

/// The text around a column, on one line.
fn excerpt(text: &str, column: usize) -> String {
    let start = column.saturating_sub(CONTEXT);
    let mut rest = text.chars().skip(start).map(|c| if c.is_control() { ' ' } else { c });
    let shown: String = rest.by_ref().take(2 * CONTEXT).collect();
    let dots = |cut: bool| if cut { "..." } else { "" };
    format!("{}{shown}{}", dots(start > 0), dots(rest.next().is_some()))
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ParseError {}
