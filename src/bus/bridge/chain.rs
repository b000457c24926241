//! A head's connections to the jobs before and after it. Threads serve them, so that letters pass through and a loss
//! is noticed however long the head computes.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Once};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::door::Connection;
use super::frame::{Decoder, Encoder, Message};
use crate::bus::wire::Address;
use crate::protocol::consensus::Side;

const PULSE_EVERY: Duration = Duration::from_secs(1);
/// A job that is silent for this long is lost, since a node that fails closes no connection.
const SILENCE: Duration = Duration::from_secs(6);
/// The time that the news of a loss gets to leave this process.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// A callback that is told why a job is lost, on any thread. It must end the process.
pub type Alarm = Arc<dyn Fn(&str) + Send + Sync>;

struct Switch {
    /// This job's ranks.
    ranks: Range<usize>,
    outgoing: [Sender<Message>; 2],
    incoming: Sender<Vec<u8>>,
    alarm: Alarm,
    has_lost: Once,
}

impl Switch {
    /// Hands a letter to this job, or passes it along the chain. A connection that has failed takes nothing, and its
    /// reader reports the loss.
    fn route(&self, letter: Vec<u8>) {
        let to = Address::of(&letter).expect("a letter has an address").to;
        if self.ranks.contains(&to) {
            _ = self.incoming.send(letter);
        } else {
            _ = self.outgoing[usize::from(to >= self.ranks.end)].send(Message::Letter(letter));
        }
    }

    fn lose(&self, side: Side, reason: &str) {
        self.has_lost.call_once(|| {
            _ = self.outgoing[1 - side].send(Message::Lost(reason.into()));
            thread::sleep(LAST_WORDS);
            (self.alarm)(reason);
        });
    }
}

pub struct Chain {
    switch: Arc<Switch>,
    all_ranks: usize,
    /// For each side that is not connected yet, the messages that wait for the connection.
    queues: [Option<Receiver<Message>>; 2],
    pub(super) incoming: Receiver<Vec<u8>>,
    threads: Vec<JoinHandle<()>>,
}

impl Chain {
    /// `ranks` are this job's ranks among those of all jobs.
    pub fn new(ranks: Range<usize>, all_ranks: usize, alarm: Alarm) -> Self {
        let ([before, after], (sender, incoming)) = ([mpsc::channel(), mpsc::channel()], mpsc::channel());
        let queues = [(ranks.start > 0).then_some(before.1), (ranks.end < all_ranks).then_some(after.1)];
        let switch = Switch { ranks, outgoing: [before.0, after.0], incoming: sender, alarm, has_lost: Once::new() };
        Self { switch: Arc::new(switch), all_ranks, queues, incoming, threads: Vec::new() }
    }

    /// Whether there is a job on this side that is not connected yet.
    pub fn lacks(&self, side: Side) -> bool {
        self.queues[side].is_some()
    }

    /// `name` is what error messages call the job on that side.
    pub fn connect(&mut self, side: Side, connection: Connection, name: String) -> io::Result<()> {
        let Connection { stream, sending, receiving } = connection;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(SILENCE))?;
        let (out, queue) = (stream.try_clone()?, self.queues[side].take().expect("a side is connected once"));
        let (switch, decoder) = (self.switch.clone(), Decoder::new(receiving, self.all_ranks));
        self.threads.push(thread::Builder::new().spawn(move || _ = speak(out, Encoder::new(sending), &queue))?);
        self.threads.push(thread::Builder::new().spawn(move || match listen(stream, decoder, &switch) {
            Ok(None) => {}
            Ok(Some(reason)) => switch.lose(side, &reason),
            Err(error) => switch.lose(side, &format!("lost {name}: {}; see its log", explain(&error))),
        })?);
        Ok(())
    }

    pub(super) fn send(&self, letter: Vec<u8>) {
        self.switch.route(letter);
    }

    /// Says farewell, and waits until the neighbours have closed too.
    pub(super) fn close(self) {
        self.switch.outgoing.iter().for_each(|side| _ = side.send(Message::Farewell));
        self.threads.into_iter().for_each(|thread| thread.join().expect("a panic ends the run"));
    }
}

fn speak(mut stream: TcpStream, mut encoder: Encoder, queue: &Receiver<Message>) -> io::Result<()> {
    loop {
        let message = match queue.recv_timeout(PULSE_EVERY) {
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            next => next.unwrap_or(Message::Pulse),
        };
        encoder.frames(&message).try_for_each(|frame| stream.write_all(&frame))?;
        if message == Message::Farewell {
            return Ok(());
        }
    }
}

/// Routes incoming letters. Returns after a farewell, or with the reason why the other end gives up.
fn listen(mut stream: TcpStream, mut decoder: Decoder, switch: &Switch) -> io::Result<Option<String>> {
    let (mut arrived, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
    loop {
        match stream.read(&mut buffer) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(length) => arrived.extend_from_slice(&buffer[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        let mut rest = &arrived[..];
        while let Some(message) = decoder.decode(&mut rest).map_err(io::Error::other)? {
            match message {
                Message::Pulse => {}
                Message::Letter(letter) => switch.route(letter),
                Message::Lost(reason) => return Ok(Some(reason)),
                Message::Farewell => return Ok(None),
            }
        }
        arrived.drain(..arrived.len() - rest.len());
    }
}

fn explain(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => "it has ended".into(),
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => format!("it was silent for {} s", SILENCE.as_secs()),
        _ => error.to_string(),
    }
}
