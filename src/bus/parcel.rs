//! The content of a letter: the value itself within a process, and its bytes between processes.

use std::any::{Any, TypeId};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::protocol::kqml::Message;

pub trait Payload: Serialize + DeserializeOwned + 'static {}

impl<T: Serialize + DeserializeOwned + 'static> Payload for T {}

/// Room for a stamp without news, which the transport appends.
const SPARE: usize = 16;

pub enum Parcel {
    Moved(Box<dyn Any>),
    Serialised(Vec<u8>),
    /// A whole message in KQML.
    Text(String),
}

impl Parcel {
    /// Serialises a value. Values on interfaces are most of the traffic, so a `Vec<f64>` is copied whole rather than
    /// number by number.
    pub fn serialised<T: Payload>(value: &T) -> Self {
        let Some(numbers) = (value as &dyn Any).downcast_ref::<Vec<f64>>() else {
            let bytes = postcard::to_extend(value, Vec::with_capacity(4 * SPARE));
            return Self::Serialised(bytes.expect("messages hold plain data"));
        };
        let mut bytes = Vec::with_capacity(size_of_val(&numbers[..]) + SPARE);
        bytes.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        Self::Serialised(bytes)
    }

    /// The value in the parcel, or none if it is of another type.
    pub fn open<T: Payload>(self) -> Option<T> {
        let value: Box<dyn Any> = match self {
            Self::Moved(value) => value,
            Self::Serialised(bytes) if TypeId::of::<T>() == TypeId::of::<Vec<f64>>() => {
                Box::new(bytes.as_chunks().0.iter().map(|&number| f64::from_le_bytes(number)).collect::<Vec<_>>())
            }
            Self::Serialised(bytes) => return postcard::from_bytes(&bytes).ok(),
            Self::Text(text) => return text.parse::<Message>().ok()?.content.read(),
        };
        value.downcast().ok().map(|value| *value)
    }
}

/// The bytes that a value takes between processes.
pub fn weigh(value: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default()).expect("messages hold plain data")
}
