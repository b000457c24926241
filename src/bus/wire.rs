//! A letter as bytes between processes. The stamp and the address come after the content, so the content is never
//! copied.

use super::{Letter, Parcel};

pub fn pack(letter: Letter) -> Vec<u8> {
    let (content, is_text) = match letter.parcel {
        Parcel::Serialised(bytes) => (bytes, false),
        Parcel::Text(text) => (text.into_bytes(), true),
        Parcel::Moved(_) => unreachable!("the bus serialises for other processes"),
    };
    let start = content.len();
    let mut bytes = postcard::to_extend(&(letter.stamp, is_text), content).expect("a stamp is plain data");
    bytes.extend(((bytes.len() - start) as u32).to_le_bytes());
    bytes
}

pub fn unpack(from: usize, topic: u16, mut bytes: Vec<u8>) -> Option<Letter> {
    let (rest, length) = bytes.split_last_chunk()?;
    let start = rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?;
    let (stamp, is_text) = postcard::from_bytes(&rest[start..]).ok()?;
    bytes.truncate(start);
    let parcel = if is_text { Parcel::Text(String::from_utf8_lossy(&bytes).into()) } else { Parcel::Serialised(bytes) };
    Some(Letter { from, topic, stamp, parcel, bytes: start })
}

/// The trailer of a letter that other ranks may have to pass on.
pub struct Address {
    pub from: usize,
    pub to: usize,
    pub topic: u16,
}

impl Address {
    pub const BYTES: usize = 10;

    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        bytes.extend([self.from, self.to].into_iter().flat_map(|rank| (rank as u32).to_le_bytes()));
        bytes.extend(self.topic.to_le_bytes());
    }

    pub fn of(bytes: &[u8]) -> Option<Self> {
        let (rest, topic) = bytes.split_last_chunk()?;
        let (rest, to) = rest.split_last_chunk()?;
        let [from, to] = [rest.last_chunk()?, to].map(|rank| u32::from_le_bytes(*rank) as usize);
        Some(Self { from, to, topic: u16::from_le_bytes(*topic) })
    }
}
