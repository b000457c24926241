//! `--trace`: every message as a line of JSON, with a vector clock that ticks at each send and receipt.
//!
//! Ranks hand their lines to the root in batches, on a topic that is not traced. Short messages travel as the very
//! text that the trace shows.

use std::io::{self, Write};

use serde::Serialize;

use super::parcel::{Parcel, weigh};
use super::{Bus, Mail, Payload, ROOT};
use crate::protocol::kqml::{Content, Message, Performative};
use crate::protocol::{Clock, Topic};

/// The trace's format version, raised whenever a reader of the earlier format could misread the new one.
const FORMAT_VERSION: u32 = 1;
/// For a content longer than this, such as a mesh, the trace gives only the size.
const MAX_SHOWN_BYTES: usize = 2048;
const BATCH_BYTES: usize = 1 << 16;

#[derive(Serialize)]
struct Event {
    rank: usize,
    seconds: f64,
    #[serde(serialize_with = "Clock::by_rank")]
    clock: Clock,
    #[serde(flatten)]
    deed: Action,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Action {
    Send {
        to: usize,
        bytes: usize,
        message: String,
    },
    /// `sent` is the sender's own count when it sent the message.
    Receive {
        from: usize,
        sent: u64,
    },
}

pub(super) struct Trace {
    lines: String,
    /// The trace file, on the root only, or the error of the write that failed.
    file: io::Result<Option<Box<dyn Write>>>,
    /// On the root: how many ranks have sent their last batch.
    finished: usize,
}

impl Trace {
    fn write(&mut self, action: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        if let Ok(Some(file)) = &mut self.file
            && let Err(error) = action(file)
        {
            self.file = Err(error);
        }
    }
}

impl Bus<'_> {
    /// All ranks must start and end the trace together. The root gives the file.
    pub fn start_trace(&self, file: Option<Box<dyn Write>>) {
        let header = serde_json::json!({ "format": "sciagents-trace", "version": FORMAT_VERSION, "ranks": self.ranks });
        let mut trace = Trace { lines: String::new(), file: Ok(file), finished: 0 };
        trace.write(|file| writeln!(file, "{header}"));
        self.trace.replace(Some(trace));
    }

    /// Writes the remaining lines. Only the root can fail.
    pub async fn end_trace(&self) -> io::Result<()> {
        let Some(mut trace) = self.trace.take() else { return Ok(()) };
        self.send(ROOT, Topic::Trace, (std::mem::take(&mut trace.lines), true));
        self.flush().await;
        while self.is_root() && trace.finished < self.ranks {
            self.wait_for_mail(&[Topic::Trace]).await;
            self.write_batches(&mut trace);
        }
        trace.write(|file| file.flush());
        trace.file.map(drop)
    }

    /// Records a send. Returns the KQML text that is to travel instead of the value, if it stands for the value
    /// exactly.
    pub(super) fn trace_send<T: Payload>(
        &self,
        performative: Performative,
        to: usize,
        topic: Topic,
        value: &T,
    ) -> Option<Parcel> {
        self.trace.borrow().as_ref()?;
        let bytes = weigh(value);
        let is_short = bytes <= MAX_SHOWN_BYTES;
        let content = if is_short { Content::of(value) } else { Content::of(&format!("<{bytes} bytes>")) };
        let message = Message { performative, sender: self.rank, receiver: to, topic, content }.to_string();
        let parcel = || Parcel::Text(message.clone());
        let bits = |value: &T| postcard::to_stdvec(value).ok();
        let is_exact = is_short && parcel().open::<T>().is_some_and(|read| bits(&read) == bits(value));
        let text = is_exact.then(parcel);
        self.record(Action::Send { to, bytes, message });
        text
    }

    pub(super) fn trace_receipt(&self, mail: &Mail) {
        if let Some(clock) = mail.events.as_ref().filter(|_| self.trace.borrow().is_some()) {
            self.events.borrow_mut().learn(Some(clock.clone()));
            self.record(Action::Receive { from: mail.from, sent: clock.of(mail.from) });
        }
    }

    /// Adds an event to the trace. The trace is taken out of the bus meanwhile, so that its own batches are not traced.
    fn record(&self, deed: Action) {
        let Some(mut trace) = self.trace.take() else { return };
        let clock = self.events.borrow_mut().tick(self.rank).clone();
        let event = Event { rank: self.rank, seconds: self.seconds(), clock, deed };
        trace.lines += &(serde_json::to_string(&event).expect("an event is plain data") + "\n");
        if trace.lines.len() >= BATCH_BYTES {
            self.send(ROOT, Topic::Trace, (std::mem::take(&mut trace.lines), false));
        }
        self.write_batches(&mut trace);
        self.trace.replace(Some(trace));
    }

    fn write_batches(&self, trace: &mut Trace) {
        while let Some(mail) = self.take_mail(|mail| mail.topic == Topic::Trace as u16) {
            let (lines, is_last): (String, bool) = mail.parcel.open().expect("a batch is lines");
            trace.write(|file| file.write_all(lines.as_bytes()));
            trace.finished += usize::from(is_last);
        }
    }
}
