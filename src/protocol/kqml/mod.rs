//! The text form of messages: KQML, whose content is a call in S-KIF.
//!
//! `(tell :sender rank_1 :receiver rank_0 :content(done_iteration([0.5, -1.25])))`

mod parse;
mod print;
#[cfg(test)]
mod tests;

use ciborium::Value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Topic;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Performative {
    Tell,
    /// The sender waits for a `Reply`.
    AskOne,
    Reply,
}

/// A KQML message. It prints with `Display`, and parses with `FromStr`.
#[derive(Clone, Debug, PartialEq)]
pub struct Message<Agent = usize, Verb = Topic> {
    pub performative: Performative,
    pub sender: Agent,
    pub receiver: Agent,
    pub topic: Verb,
    pub content: Content,
}

/// The name of a sender or receiver: a rank, or an agent that goes by a word.
pub trait Name: Sized {
    fn from_word(word: &str) -> Option<Self>;

    fn word(&self) -> String;
}

impl Name for usize {
    fn from_word(word: &str) -> Option<Self> {
        word.strip_prefix("rank_")?.parse().ok()
    }

    fn word(&self) -> String {
        format!("rank_{self}")
    }
}

impl Name for String {
    fn from_word(word: &str) -> Option<Self> {
        (!word.is_empty()).then(|| word.into())
    }

    fn word(&self) -> String {
        self.clone()
    }
}

/// Any typed value, as a tree of numbers, words, lists and records.
#[derive(Clone, Debug, PartialEq)]
pub struct Content(pub Value);

impl Content {
    pub fn of(value: &impl Serialize) -> Self {
        Self(Value::serialized(value).expect("messages hold plain data"))
    }

    /// The content as a `T`, or none if it is of another type.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        self.0.deserialized().ok()
    }
}

/// Words that are not names, and so need quotes as texts.
const LITERALS: [&str; 5] = ["nil", "true", "false", "NaN", "inf"];

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        && !LITERALS.contains(&text)
}
