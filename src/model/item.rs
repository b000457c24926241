//! What the user wrote, as a tree in which every value knows where it came from.

use std::path::PathBuf;
use std::rc::Rc;

use indexmap::IndexMap;

use super::Placed;
use crate::fault::Place;
use crate::mesh::point::rounded;

pub type Table = IndexMap<String, Item>;

/// A file, or an argument on the command line.
#[derive(Debug)]
pub struct Origin {
    pub name: String,
    /// The folder that paths from this origin are relative to.
    pub folder: PathBuf,
}

#[derive(Clone, Debug)]
pub enum Value {
    Number(f64),
    Text(Rc<str>),
    Flag(bool),
    List(Rc<[Item]>),
    Table(Rc<Table>),
}

/// A value with the place and the key where it was written. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Item {
    pub value: Value,
    pub origin: Rc<Origin>,
    pub line: Option<usize>,
    /// The dotted path of its key, such as `subdomain.rib.size`.
    pub path: Rc<str>,
    /// Whether the item stands in for a key that was already reported, so that further complaints would be noise.
    pub excused: bool,
    /// Whether this table only leads to a key of `--set`, and so amends another table rather than replacing it.
    pub partial: bool,
}

impl Item {
    pub fn new(value: Value, origin: &Rc<Origin>, line: Option<usize>, path: Rc<str>) -> Self {
        Self { value, origin: origin.clone(), line, path, excused: false, partial: false }
    }

    pub fn place(&self) -> Place {
        Place { source: self.origin.name.clone(), line: self.line }
    }

    pub fn placed<T>(&self, value: T) -> Placed<T> {
        Placed { value, place: self.place() }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Item]> {
        if let Value::List(items) = &self.value { Some(items) } else { None }
    }

    pub fn as_table(&self) -> Option<&Table> {
        if let Value::Table(table) = &self.value { Some(table) } else { None }
    }

    pub fn as_table_mut(&mut self) -> Option<&mut Table> {
        if let Value::Table(table) = &mut self.value { Some(Rc::make_mut(table)) } else { None }
    }

    pub fn as_path(&self) -> Option<PathBuf> {
        self.as_text().filter(|text| !text.is_empty()).map(|text| self.origin.folder.join(text))
    }

    /// The entries of a list, or else the item itself.
    pub fn one_or_many(&self) -> &[Item] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    /// The value, for a message.
    pub fn describe(&self) -> String {
        match &self.value {
            Value::Number(number) => rounded(*number),
            Value::Text(text) => format!("{:?}", shortened(text)),
            Value::Flag(flag) => flag.to_string(),
            Value::List(items) => format!("a list of {}", items.len()),
            Value::Table(_) => "a table".into(),
        }
    }

    /// Whether two items say the same, wherever they stand and in whatever order their keys come.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Value::Number(a), Value::Number(b)) => a == b,
            (Value::Text(a), Value::Text(b)) => a == b,
            (Value::Flag(a), Value::Flag(b)) => a == b,
            (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| a.agrees_with(b)),
            (Value::Table(a), Value::Table(b)) => {
                a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| a.agrees_as(key, b)))
            }
            _ => false,
        }
    }

    /// Whether two values of `key` agree. A `mesh`, a `cad` or a `file` is compared by its resolved path, since the same text
    /// means another file in another folder.
    pub fn agrees_as(&self, key: &str, other: &Self) -> bool {
        let file = |item: &Self| item.as_path().map(|path| path.canonicalize().unwrap_or(path));
        if matches!(key, "mesh" | "cad" | "file") && self.as_text().is_some() {
            file(self) == file(other)
        } else {
            self.agrees_with(other)
        }
    }

    pub fn excuse(&mut self) {
        self.excused = true;
        match &mut self.value {
            Value::List(items) => Rc::make_mut(items).iter_mut().for_each(Self::excuse),
            Value::Table(table) => Rc::make_mut(table).values_mut().for_each(Self::excuse),
            _ => {}
        }
    }
}

pub fn child_path(parent: &str, key: &str) -> Rc<str> {
    if parent.is_empty() { shortened(key).into() } else { format!("{parent}.{}", shortened(key)).into() }
}

/// The start of a text, short enough for a message.
pub fn shortened(text: &str) -> String {
    text.char_indices().nth(100).map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}
