//! What went wrong, and where in the user's files.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::characters;

/// Where something was written: a line of a file, or an argument on the command line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub source: String,
    pub line: Option<usize>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.source),
            None => f.write_str(&self.source),
        }
    }
}

/// Ordered so that, of several faults, bad input decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Blame {
    Run,
    Input,
}

/// One or more messages, each of which names its place, its cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub blame: Blame,
    pub messages: Vec<String>,
}

pub type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    /// If the message quotes a character that cannot be seen for what it is, that is named.
    pub fn input(place: &Place, message: impl fmt::Display) -> Self {
        let mut message = format!("{place}: {message}");
        if let Some(remark) = characters::remark(&message).filter(|remark| !message.contains(remark)) {
            message = format!("{message}; {remark}");
        }
        Self { blame: Blame::Input, messages: vec![message] }
    }

    pub fn run(message: impl fmt::Display) -> Self {
        Self { blame: Blame::Run, messages: vec![message.to_string()] }
    }

    /// `Ok` if there are no faults, else all of them as one, without repeats.
    pub fn any(faults: impl IntoIterator<Item = Fault>) -> Result<()> {
        let mut blame = None;
        let mut messages = indexmap::IndexSet::new();
        for fault in faults {
            blame = blame.max(Some(fault.blame));
            messages.extend(fault.messages);
        }
        blame.map_or(Ok(()), |blame| Err(Self { blame, messages: messages.into_iter().collect() }))
    }

    /// All the values, or all the faults.
    pub fn collect<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let mut values = Vec::new();
        Self::any(results.into_iter().filter_map(|result| result.map(|value| values.push(value)).err()))?;
        Ok(values)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.messages.join("\n"))
    }
}
