//! Writes messages as text. Lists are `[a, b]`, records `{key: value}`, and variants `name(value)`. Numbers keep all
//! their digits.

use std::fmt::{Display, Formatter, Result};

use ciborium::Value;
use itertools::Itertools;

use super::{Content, Message, Name, is_name};

impl<Agent: Name, Verb: serde::Serialize> Display for Message<Agent, Verb> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (sender, receiver, content) = (self.sender.word(), self.receiver.word(), &self.content);
        let (performative, verb) = (Content::of(&self.performative), Content::of(&self.topic));
        write!(f, "({performative} :sender {sender} :receiver {receiver} :content({verb}({content})))")
    }
}

impl Display for Content {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        Term(&self.0).fmt(f)
    }
}

struct Term<'v>(&'v Value);

impl Display for Term<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self.0 {
            Value::Bool(flag) => write!(f, "{flag}"),
            Value::Integer(count) => write!(f, "{}", i128::from(*count)),
            Value::Float(number) => write!(f, "{number:?}"),
            Value::Text(text) if is_name(text) => f.write_str(text),
            Value::Text(text) => write!(f, "{}", serde_json::Value::from(text.as_str())),
            Value::Bytes(bytes) => write!(f, "{bytes:?}"),
            Value::Array(items) => write!(f, "[{}]", items.iter().map(Term).format(", ")),
            Value::Map(entries) => match &entries[..] {
                [(Value::Text(name), value)] if is_name(name) => write!(f, "{name}({})", Term(value)),
                _ => {
                    let entries = entries.iter().map(|(key, value)| format!("{}: {}", Term(key), Term(value)));
                    write!(f, "{{{}}}", entries.format(", "))
                }
            },
            _ => f.write_str("nil"),
        }
    }
}
