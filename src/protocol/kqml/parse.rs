//! Reads what `print` writes, with any spacing and with a message's fields in any order.

use std::str::FromStr;

use ciborium::Value;
use serde::de::DeserializeOwned;

use super::{Content, Message, Name};

/// The limit on nesting. No real message nests so deep, and unlimited nesting would overflow the stack.
const MAX_DEPTH: usize = 64;

impl<Agent: Name, Verb: DeserializeOwned> FromStr for Message<Agent, Verb> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut cursor = Cursor { rest: text };
        let message = cursor.message();
        message.map_err(|wanted| format!("expected {wanted} at byte {} of the message", text.len() - cursor.rest.len()))
    }
}

/// The error names what the parser expected.
type Parsed<T> = Result<T, &'static str>;

struct Cursor<'t> {
    rest: &'t str,
}

impl<'t> Cursor<'t> {
    fn message<Agent: Name, Verb: DeserializeOwned>(&mut self) -> Parsed<Message<Agent, Verb>> {
        self.expect("(")?;
        let performative = self.known("a performative")?;
        let (mut sender, mut receiver, mut content) = (None, None, None);
        while self.takes(":") {
            match self.word() {
                "sender" => sender = Some(self.agent()?),
                "receiver" => receiver = Some(self.agent()?),
                "content" => {
                    self.expect("(")?;
                    content = Some((self.known("a verb")?, self.argument(0)?));
                    self.expect(")")?;
                }
                // Other fields, such as :language or :ontology, are skipped.
                _ => _ = self.term(0)?,
            }
        }
        self.expect(")")?;
        self.rest.trim().is_empty().then_some(()).ok_or("the end")?;
        let (topic, content) = content.ok_or(":content")?;
        let (sender, receiver) = (sender.ok_or(":sender")?, receiver.ok_or(":receiver")?);
        Ok(Message { performative, sender, receiver, topic, content: Content(content) })
    }

    fn takes(&mut self, symbol: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: &'static str) -> Parsed<()> {
        self.takes(symbol).then_some(()).ok_or(symbol)
    }

    /// Takes a name or a number.
    fn word(&mut self) -> &'t str {
        let rest = self.rest.trim_start();
        let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_-+.".contains(c)).unwrap_or(rest.len());
        self.rest = &rest[length..];
        &rest[..length]
    }

    fn known<T: DeserializeOwned>(&mut self, what: &'static str) -> Parsed<T> {
        let name = Some(self.word()).filter(|word| super::is_name(word)).ok_or(what)?;
        Value::from(name).deserialized().map_err(|_| what)
    }

    fn agent<Agent: Name>(&mut self) -> Parsed<Agent> {
        Agent::from_word(self.word()).ok_or("an agent")
    }

    fn argument(&mut self, depth: usize) -> Parsed<Value> {
        self.expect("(")?;
        let value = self.term(depth + 1)?;
        self.expect(")").map(|()| value)
    }

    fn term(&mut self, depth: usize) -> Parsed<Value> {
        if depth > MAX_DEPTH {
            Err("less nesting")
        } else if self.takes("[") {
            self.items("]", |cursor| cursor.term(depth + 1)).map(Value::Array)
        } else if self.takes("{") {
            let entry = |cursor: &mut Self| {
                Ok((cursor.term(depth + 1)?, cursor.expect(":").and_then(|()| cursor.term(depth + 1))?))
            };
            self.items("}", entry).map(Value::Map)
        } else if self.rest.starts_with('"') {
            let mut texts = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
            let text = texts.next().and_then(Result::ok).ok_or("a text in quotes")?;
            self.rest = &self.rest[texts.byte_offset()..];
            Ok(Value::Text(text))
        } else {
            self.atom(depth)
        }
    }

    fn atom(&mut self, depth: usize) -> Parsed<Value> {
        Ok(match self.word() {
            "nil" => Value::Null,
            flag @ ("true" | "false") => Value::Bool(flag == "true"),
            name if name.starts_with(char::is_alphabetic) && !super::LITERALS.contains(&name) => {
                let is_call = self.rest.starts_with('(');
                if is_call { Value::Map(vec![(name.into(), self.argument(depth)?)]) } else { name.into() }
            }
            number => match number.parse::<i128>() {
                Ok(count) => count.into(),
                Err(_) => Value::Float(number.parse().map_err(|_| "a value")?),
            },
        })
    }

    fn items<T>(&mut self, end: &'static str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.takes(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}
