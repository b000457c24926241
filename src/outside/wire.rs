//! Messages on a pipe: one line of KQML, and then the bytes of the arrays that it announces, in their order.

use std::io::{BufRead, Read};

use ciborium::Value;

use super::Error;
use crate::protocol::kqml::{Content, Message, Performative};

const LONGEST_LINE: u64 = 64 << 20;
const MOST_ENTRIES: usize = 1 << 32;

/// The content of a request.
#[derive(Default)]
pub struct Outgoing {
    entries: Vec<(Value, Value)>,
    bytes: Vec<u8>,
}

fn announcement(kind: &str, shape: &[usize]) -> Value {
    Value::Map(vec![(kind.into(), Value::Array(shape.iter().map(|&count| (count as u64).into()).collect()))])
}

impl Outgoing {
    fn entry(mut self, key: &str, value: Value) -> Self {
        self.entries.push((key.into(), value));
        self
    }

    pub fn with(self, key: &str, value: impl serde::Serialize) -> Self {
        self.entry(key, Content::of(&value).0)
    }

    pub fn floats(mut self, key: &str, shape: &[usize], numbers: impl IntoIterator<Item = f64>) -> Self {
        self.bytes.extend(numbers.into_iter().flat_map(f64::to_le_bytes));
        self.entry(key, announcement("f64", shape))
    }

    pub fn indices(mut self, key: &str, indices: &[usize]) -> Self {
        self.bytes.extend(indices.iter().flat_map(|&index| (index as i64).to_le_bytes()));
        self.entry(key, announcement("i64", &[indices.len()]))
    }

    /// Adds `rows` as a list of arrays, one for each length of row.
    pub fn blocks(mut self, key: &str, rows: &[Vec<usize>]) -> Self {
        let widths: std::collections::BTreeSet<usize> = rows.iter().map(Vec::len).collect();
        let block = |width: usize| {
            let rows = rows.iter().filter(|row| row.len() == width);
            self.bytes.extend(rows.clone().flatten().flat_map(|&index| (index as i64).to_le_bytes()));
            announcement("i64", &[rows.count(), width])
        };
        let blocks = widths.into_iter().map(block).collect();
        self.entry(key, Value::Array(blocks))
    }

    pub fn nested(mut self, key: &str, inner: Self) -> Self {
        self.bytes.extend(inner.bytes);
        self.entry(key, Value::Map(inner.entries))
    }

    pub fn raw(mut self, key: &str, bytes: &[u8]) -> Self {
        self.bytes.extend(bytes);
        self.entry(key, announcement("u8", &[bytes.len()]))
    }

    pub fn into_bytes(self, verb: &str) -> Vec<u8> {
        let (sender, receiver, content) =
            ("relaxer".to_owned(), "solver".to_owned(), Content(Value::Map(self.entries)));
        let message = Message { performative: Performative::AskOne, sender, receiver, topic: verb, content };
        [format!("{message}\n").into_bytes(), self.bytes].concat()
    }
}

/// The entries of a table whose keys are names, without those that are `nil`.
pub fn entries(table: Value) -> Option<Vec<(String, Value)>> {
    let given = table.into_map().ok()?.into_iter().filter(|entry| !entry.1.is_null());
    given.map(|(key, value)| Some((key.into_text().ok()?, value))).collect()
}

/// The entries of a reply to `verb`. Their arrays are still to be read, in this order.
pub fn read_reply(from: &mut impl BufRead, verb: &str) -> Result<Vec<(String, Value)>, Error> {
    let nonsense = |bytes: &[u8], cause: &str| {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(60)]);
        Error::from(format!("its reply to `{verb}` is nonsense: {cause}; it begins {start:?}"))
    };
    // The first byte is checked at once, since output that is not a message may never end its line.
    let first = from.fill_buf()?;
    if first.first() != Some(&b'(') {
        return Err(nonsense(first, "a message begins with a parenthesis"));
    }
    let mut line = Vec::new();
    from.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    if line.last() != Some(&b'\n') {
        return Err(nonsense(&line, "its line is longer than 64 MiB"));
    }
    let message: Message<String, String> =
        String::from_utf8_lossy(&line).parse().map_err(|cause: String| nonsense(&line, &cause))?;
    match (message.performative, message.topic.as_str(), message.content.0) {
        (Performative::Reply, "error", Value::Text(text)) => Err(format!("it reports: {text}").into()),
        (Performative::Reply, topic, table @ Value::Map(_)) if topic == verb => {
            entries(table).ok_or_else(|| nonsense(&line, "a key is no name"))
        }
        _ => Err(nonsense(&line, &format!("expected a `reply` whose content is `{verb}({{…}})`"))),
    }
}

/// An array that is announced, or written out in the line.
pub struct Array<'v> {
    key: &'v str,
    pub shape: Vec<usize>,
    source: Source<'v>,
}

enum Source<'v> {
    Binary(&'v str),
    Inline(Vec<f64>),
}

pub fn number(value: &Value) -> Option<f64> {
    value.as_float().or_else(|| value.as_integer().map(|whole| i128::from(whole) as f64))
}

impl<'v> Array<'v> {
    /// The array must have this many `axes`, which is one or two.
    pub fn new(key: &'v str, value: &'v Value, axes: usize) -> Result<Self, Error> {
        let numbers = |list: &Value| list.as_array()?.iter().map(number).collect::<Option<Vec<f64>>>();
        let found = || match value {
            Value::Map(entries) if let [(Value::Text(kind), shape)] = &entries[..] => {
                let count = |count: &Value| usize::try_from(count.as_integer()?).ok();
                let shape = shape.as_array()?.iter().map(count).collect::<Option<Vec<_>>>()?;
                ["f64", "i64", "u8"].contains(&kind.as_str()).then_some((shape, Source::Binary(kind)))
            }
            Value::Array(list) if axes == 1 => Some((vec![list.len()], Source::Inline(numbers(value)?))),
            Value::Array(rows) => {
                let rows = rows.iter().map(numbers).collect::<Option<Vec<_>>>()?;
                let width = rows.first()?.len();
                let is_even = rows.iter().all(|row| row.len() == width);
                is_even.then(|| (vec![rows.len(), width], Source::Inline(rows.concat())))
            }
            _ => None,
        };
        let fits = |shape: &[usize]| {
            let entries = shape.iter().try_fold(1_usize, |entries, &count| entries.checked_mul(count));
            shape.len() == axes && shape[1..] != [0] && entries.is_some_and(|entries| entries <= MOST_ENTRIES)
        };
        let what = if axes == 1 { "a list of numbers" } else { "a table of numbers, with rows of one length" };
        let (shape, source) = found().filter(|found| fits(&found.0)).ok_or(format!("its `{key}` must be {what}"))?;
        Ok(Self { key, shape, source })
    }

    /// Reads the array's bytes. Memory is taken only as the bytes come, whatever was announced.
    fn read(&self, from: &mut impl Read, size: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        from.take((size * self.shape.iter().product::<usize>()) as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn floats(self, from: &mut impl Read) -> Result<Vec<f64>, Error> {
        let decode: fn([u8; 8]) -> f64 = match self.source {
            Source::Inline(numbers) => return Ok(numbers),
            Source::Binary("f64") => f64::from_le_bytes,
            Source::Binary("i64") => |bytes| i64::from_le_bytes(bytes) as f64,
            Source::Binary(_) => return Err(format!("its `{}` must be `f64` or `i64`", self.key).into()),
        };
        Ok(self.read(from, 8)?.as_chunks().0.iter().copied().map(decode).collect())
    }

    pub fn rows(self, from: &mut impl Read) -> Result<Vec<Vec<usize>>, Error> {
        let (key, width, numbers) = (self.key, self.shape[1], self.floats(from)?);
        match numbers.iter().find(|&&number| number < 0.0 || number.fract() != 0.0) {
            Some(number) => Err(format!("its `{key}` hold {number}, which is not the number of a point").into()),
            None => Ok(numbers.chunks(width).map(|row| row.iter().map(|&index| index as usize).collect()).collect()),
        }
    }

    pub fn bytes(self, from: &mut impl Read) -> Result<Vec<u8>, Error> {
        match self.source {
            Source::Binary("u8") => self.read(from, 1),
            _ => Err(format!("its `{}` must be `u8`", self.key).into()),
        }
    }
}
