//! What crosses a bridge once both ends have proved themselves. There is no socket here, only bytes.
//!
//! A frame is the length of its body in four bytes, the body, and a tag. The tag is keyed for one direction of one
//! connection and covers the frame's number, so a frame cannot be forged, repeated or left out.

use crate::bus::wire::Address;

const MAX_BODY: usize = 1 << 20;
/// A letter takes as many frames as it needs, up to this many bytes.
const MAX_LETTER: u64 = 1 << 32;
const TAG: usize = 16;

const PULSE: u8 = 0;
const LETTER_GOES_ON: u8 = 1;
const LETTER_ENDS: u8 = 2;
const LOST: u8 = 3;
const FAREWELL: u8 = 4;

pub type Key = [u8; 32];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// A heartbeat: the sender lives.
    Pulse,
    /// A letter, which ends with its `Address`.
    Letter(Vec<u8>),
    /// The sender is giving up for this reason.
    Lost(String),
    /// Nothing will follow.
    Farewell,
}

struct Seal {
    key: Key,
    frames: u64,
}

impl Seal {
    fn next_tag(&mut self, body: &[u8]) -> [u8; TAG] {
        self.frames += 1;
        let digest = blake3::Hasher::new_keyed(&self.key).update(&self.frames.to_le_bytes()).update(body).finalize();
        *digest.as_bytes().first_chunk().expect("a digest is longer")
    }
}

pub struct Encoder(Seal);

impl Encoder {
    pub fn new(key: Key) -> Self {
        Self(Seal { key, frames: 0 })
    }

    pub fn frames<'a>(&'a mut self, message: &'a Message) -> impl Iterator<Item = Vec<u8>> + 'a {
        let (kind, content): (u8, &[u8]) = match message {
            Message::Pulse => (PULSE, &[]),
            Message::Letter(bytes) => (LETTER_ENDS, bytes),
            Message::Lost(reason) => (LOST, &reason.as_bytes()[..reason.floor_char_boundary(MAX_BODY - 1)]),
            Message::Farewell => (FAREWELL, &[]),
        };
        let (early, last) = content.split_at(content.len().saturating_sub(1) / (MAX_BODY - 1) * (MAX_BODY - 1));
        let parts = early.chunks(MAX_BODY - 1).map(|part| (LETTER_GOES_ON, part)).chain([(kind, last)]);
        parts.map(|(kind, part)| self.frame(kind, part))
    }

    fn frame(&mut self, kind: u8, content: &[u8]) -> Vec<u8> {
        let mut frame = Vec::with_capacity(5 + content.len() + TAG);
        frame.extend((1 + content.len() as u32).to_le_bytes());
        frame.push(kind);
        frame.extend_from_slice(content);
        frame.extend(self.0.next_tag(&frame[4..]));
        frame
    }
}

/// What is wrong with the bytes received. A connection cannot go on after a flaw.
pub type Flaw = &'static str;

pub struct Decoder {
    seal: Seal,
    /// The number of ranks in all jobs.
    ranks: usize,
    /// The frames so far of an unfinished letter.
    letter: Vec<u8>,
}

impl Decoder {
    pub fn new(key: Key, ranks: usize) -> Self {
        Self { seal: Seal { key, frames: 0 }, ranks, letter: Vec::new() }
    }

    /// Takes whole frames off the front of `input` until they make a message. None if more bytes are needed.
    pub fn decode(&mut self, input: &mut &[u8]) -> Result<Option<Message>, Flaw> {
        while let Some((length, rest)) = input.split_first_chunk() {
            let length = u32::from_le_bytes(*length) as usize;
            if length > MAX_BODY {
                return Err("a frame is longer than 1 MiB");
            }
            let Some((frame, rest)) = rest.split_at_checked(length + TAG) else { break };
            let (body, tag) = frame.split_at(length);
            // This comparison need not take constant time, since a sender gets no second try.
            if tag != self.seal.next_tag(body) {
                return Err("a frame was changed on its way");
            }
            *input = rest;
            if let Some(message) = self.read_body(body)? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    fn read_body(&mut self, body: &[u8]) -> Result<Option<Message>, Flaw> {
        match body {
            [LETTER_GOES_ON | LETTER_ENDS, part @ ..] if (self.letter.len() + part.len()) as u64 > MAX_LETTER => {
                Err("a message is longer than 4 GiB")
            }
            [LETTER_GOES_ON, part @ ..] => {
                self.letter.extend_from_slice(part);
                Ok(None)
            }
            [LETTER_ENDS, part @ ..] => {
                self.letter.extend_from_slice(part);
                let letter = std::mem::take(&mut self.letter);
                match Address::of(&letter) {
                    Some(Address { from, to, .. }) if from.max(to) < self.ranks => Ok(Some(Message::Letter(letter))),
                    _ => Err("a message names no rank"),
                }
            }
            _ if !self.letter.is_empty() => Err("a message breaks off"),
            [PULSE] => Ok(Some(Message::Pulse)),
            [LOST, reason @ ..] => Ok(Some(Message::Lost(String::from_utf8_lossy(reason).into()))),
            [FAREWELL] => Ok(Some(Message::Farewell)),
            _ => Err("a frame is of no known kind"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: Key = [7; 32];

    fn letter(length: usize, to: usize) -> Message {
        let mut bytes = vec![9; length - Address::BYTES];
        Address { from: 0, to, topic: 3 }.append_to(&mut bytes);
        Message::Letter(bytes)
    }

    fn encode(messages: &[Message]) -> Vec<Vec<u8>> {
        let mut encoder = Encoder::new(KEY);
        messages.iter().flat_map(|message| encoder.frames(message).collect::<Vec<_>>()).collect()
    }

    /// Decodes the bytes as they would come in, `stride` at a time.
    fn decode(bytes: &[u8], stride: usize) -> Result<Vec<Message>, Flaw> {
        let (mut decoder, mut messages, mut start) = (Decoder::new(KEY, 2), Vec::new(), 0);
        for end in (0..bytes.len()).step_by(stride).chain([bytes.len()]) {
            let mut input = &bytes[start..end];
            while let Some(message) = decoder.decode(&mut input)? {
                messages.push(message);
            }
            start = end - input.len();
        }
        Ok(messages)
    }

    #[test]
    fn messages_of_any_length_arrive_however_the_bytes_are_cut() {
        let letters = [10, MAX_BODY - 1, MAX_BODY, 2 * MAX_BODY - 2].map(|length| letter(length, 1));
        let messages = [&[Message::Pulse, Message::Lost("gone".into())][..], &letters, &[Message::Farewell]].concat();
        let frames = encode(&messages);
        assert_eq!(frames.len(), 9);
        for stride in [997, usize::MAX] {
            assert!(decode(&frames.concat(), stride) == Ok(messages.clone()));
        }
    }

    #[test]
    fn no_changed_bit_and_no_frame_out_of_turn_passes() {
        let frames = encode(&[letter(20, 1), letter(20, 0)]);
        for bit in 0..8 * frames[0].len() {
            let mut bytes = frames.concat();
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(decode(&bytes, 1).unwrap_or_default(), []);
        }
        assert!(decode(&frames[1], 1).is_err() && decode(&frames[0].repeat(2), 1).is_err());
    }

    #[test]
    fn limits_hold_before_anything_is_stored() {
        assert_eq!(decode(&(MAX_BODY as u32 + 1).to_le_bytes(), 1), Err("a frame is longer than 1 MiB"));
        assert_eq!(decode(&encode(&[letter(10, 2)]).concat(), 1), Err("a message names no rank"));
    }

    #[test]
    fn any_body_gives_a_flaw_or_a_letter_that_can_be_routed() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut decoder, mut letters) = (Decoder::new(KEY, 2), 0);
        for _ in 0..20_000 {
            let mut body: Vec<u8> = (0..random.usize(..16)).map(|_| u8::from(random.u8(..8) == 0)).collect();
            body.iter_mut().take(1).for_each(|kind| *kind = random.u8(..6));
            if let Ok(Some(Message::Letter(bytes))) = decoder.read_body(&body) {
                assert!(Address::of(&bytes).is_some_and(|address| address.to < 2));
                letters += 1;
            }
        }
        assert!(letters > 100);
    }
}
